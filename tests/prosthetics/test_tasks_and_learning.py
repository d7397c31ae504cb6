from itertools import islice

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from sklearn.linear_model import Ridge
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import popcode as pc
from popcode.prosthetics import CenterOut, ChoiceTask, ClosedLoop, Drift, RandomTargets, User, VelocityTuning


class Script:
    def __init__(self, outputs):
        self.outputs, self.lessons = outputs, []

    def stream(self):
        self.remaining = iter(self.outputs)
        return self

    def step(self, x):
        return next(self.remaining, np.zeros(len(self.outputs[0])))

    def partial_fit(self, counts, labels):
        self.lessons.append((counts, labels))


@pytest.mark.parametrize("n_targets", [8, 20])
def test_targets_in_space_are_spread_over_a_sphere(n_targets):
    task = CenterOut(dims=3, n_targets=n_targets)
    targets = np.array(list(islice(task.targets(np.random.default_rng(0)), 0, 2 * n_targets, 2)))
    np.testing.assert_allclose(np.linalg.norm(targets, axis=1), 8)
    np.testing.assert_allclose(targets.T @ targets / n_targets, 64 / 3 * np.eye(3), atol=1.5)
    assert pdist(targets).min() > 5


@pytest.mark.parametrize(
    "task", [CenterOut(dims=3), RandomTargets(dims=3, click=True), CenterOut(click=True)]
)
def test_a_user_reaches_in_space_and_clicks(task):
    loop = ClosedLoop(task=task, user=User(reaim=True))
    session = loop.run(loop.calibrate(pc.LinearDecoder(), 32), 12, gain=2.5)
    assert session.summary()["success_rate"] > 0.8
    assert session.position.shape[1] == task.dims
    for k in np.flatnonzero(session.trials["success"]):
        assert np.linalg.norm(session.path(k)[-1] - session.target[session.outcomes[k].first]) <= 1


def test_only_a_fresh_click_on_the_target_succeeds():
    reach, rest, press = (20, 0, 0), (0, 0, 0), (0, 0, 1)
    script = Script([reach] * 20 + [rest] * 40 + [press] * 40 + [rest] * 20 + [press] * 10)
    loop = ClosedLoop(2, task=CenterOut(n_targets=1, click=True, time_limit=2))
    session = loop.run(script, 3, smoothing=0, click_levels=(0, 1))
    # The first step is at rest, and a press of 1 takes six more to pass 0.65 with a time constant of five.
    assert session.trials["duration"].tolist() == pytest.approx([67 * 0.02, 60 * 0.02, 2])
    assert session.trials["success"].tolist() == [True, False, False]
    assert session.trials["false_click"].tolist() == [False, True, False]
    assert session.trials["time_to_target"][0] == pytest.approx(67 * 0.02)


@pytest.mark.parametrize("dims", [3, 4])
def test_directions_are_uniform_and_turn_by_the_stated_angle(dims):
    before = VelocityTuning.random(4000, dims=dims)
    np.testing.assert_allclose(np.cov(before.preferred.T), np.eye(dims) / dims, atol=0.02)
    after = Drift(degrees=10).apply(pc.Population(before)).tuning
    turns = np.degrees(np.arccos((before.preferred * after.preferred).sum(axis=1).clip(max=1)))
    assert np.sqrt(np.mean(turns**2)) == pytest.approx(10, rel=0.05)


@pytest.mark.parametrize("bin_width", [0.02, 0.06])
def test_a_learner_gets_each_bin_once_with_a_velocity_toward_its_target(bin_width):
    script = Script([(1, 2)] * 999)
    session = ClosedLoop(4, task=CenterOut(time_limit=1.5), bin_width=bin_width).run(script, 5, learn_every=2)
    assert not script.lessons and len(session.decoder.lessons) == 2
    counts, labels = map(np.vstack, zip(*session.decoder.lessons, strict=True))
    np.testing.assert_array_equal(counts, session.counts[: len(counts)])
    gap = session.target - session.position
    is_late = np.arange(len(gap)) % 75 >= 10
    expected = session.binned(10 * gap / np.linalg.norm(gap, axis=1, keepdims=True) * is_late[:, None])
    np.testing.assert_allclose(labels, expected[: len(labels)], atol=1e-9)


@pytest.mark.parametrize(("kind", "gain"), [(pc.LinearDecoder, 3), (pc.KalmanDecoder, 1)])
def test_learning_during_a_run_undoes_drift(kind, gain):
    loop = ClosedLoop(96)
    decoder = loop.calibrate(kind(half_life=800), 32)
    later = ClosedLoop(Drift(degrees=70, hz=3).apply(loop.population))
    learned = later.run(decoder, 32, gain=gain, learn_every=4).decoder
    first, frozen, last = (
        each.run(d, 16, gain=gain).summary()["throughput"]
        for each, d in [(loop, decoder), (later, decoder), (later, learned)]
    )
    assert frozen < 0.3 * first and last > 0.75 * first


def test_a_decoder_on_a_grid_learns_velocities_beyond_its_calibration():
    decoder = ClosedLoop(24, task=CenterOut(n_targets=3)).calibrate(pc.ContinuousDecoder(noise="poisson"), 6)
    learned = ClosedLoop(24, task=CenterOut(time_limit=2)).run(decoder, 8, learn_every=8).decoder
    assert not np.allclose(learned.rates_, decoder.rates_)


class Plain(Ridge):
    """Without memory, unless a subclass's ``after`` adds some."""

    def predict(self, X):
        return self.after(super().predict(X))

    def after(self, y):
        return y


class Smoothing(Plain):
    def after(self, y):
        return pd.DataFrame(y).ewm(alpha=0.9).mean().to_numpy()


class CarriesOver(Plain):
    def after(self, y):
        y, self.last = y + 0.1 * getattr(self, "last", 0), y[-1]
        return y


class LooksAhead(Plain):
    def after(self, y):
        return (y + np.roll(y, -2, axis=0)) / 2


class Noisy(Plain):
    def after(self, y):
        return y + np.random.default_rng().normal(size=y.shape)


@pytest.mark.parametrize(
    "decoder",
    [
        Smoothing(),
        CarriesOver(),
        LooksAhead(),
        MultiOutputRegressor(pc.KalmanDecoder()),
        make_pipeline(
            FunctionTransformer(lambda X: np.hstack([X, np.roll(X, 1, axis=0)])), pc.LinearDecoder()
        ),
    ],
)
def test_memory_without_a_stream_is_refused(decoder):
    loop = ClosedLoop(12)
    fitted = loop.calibrate(decoder, 4)
    for call in loop.run, loop.tune:
        with pytest.raises(ValueError, match=r"has memory.*stream\(\)"):
            call(fitted)


@pytest.mark.parametrize("decoder", [Plain(), Noisy()])
def test_a_decoder_without_memory_runs_even_if_it_is_random(decoder):
    loop = ClosedLoop(12, task=CenterOut(time_limit=1))
    assert len(loop.run(loop.calibrate(decoder, 4), 2).trials) == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: CenterOut(dims=4), "dims must be"),
        (lambda: CenterOut(click="yes"), "click must be"),
        (lambda: ClosedLoop(VelocityTuning.random(8), task=CenterOut(click=True)), r"random\(dims=3\)"),
        (lambda: ClosedLoop(2, task=CenterOut(click=True)).run(Script([(0, 0)])), "velocity and a press"),
        (lambda: ClosedLoop(2).run(Script([(0, 0)]), click_levels=(0, 1)), "a task with a click"),
        (lambda: ClosedLoop(2).run(Ridge(), learn_every=4), "partial_fit"),
        (lambda: ClosedLoop(2).run(Script([(0, 0)]), learn_every=0), "learn_every must be"),
        (
            lambda: ChoiceTask().run(
                8, pc.SequenceDecoder(pc.DiscreteDecoder(), pc.Transitions([[0.9, 0.1], [0.1, 0.9]]))
            ),
            "has memory",
        ),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
