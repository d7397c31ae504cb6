import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVR

import popcode as pc
from popcode.prosthetics import (
    CenterOut,
    ClosedLoop,
    Drift,
    RandomTargets,
    User,
    VelocityTuning,
    compare,
    sweep,
)


class Scripted:
    """Gives these velocities in turn, whatever the neurons do, and then rests."""

    def __init__(self, velocities):
        self.velocities = velocities

    def stream(self):
        self.remaining = iter(self.velocities)
        return self

    def step(self, x):
        assert x.ndim == 1
        return next(self.remaining, (0, 0))


def test_metrics_of_a_path_that_overshoots_and_returns():
    script = Scripted([(20, 0)] * 25 + [(-20, 0)] * 5)  # out to 10 cm, and back to 8
    session = ClosedLoop(2, task=CenterOut(n_targets=1, time_limit=2)).run(script, 2, smoothing=0)
    first, second = session.trials.itertuples()
    # The first step is at rest; 7.2 cm takes 18 more, and 8.8 cm on the way back 28.
    assert (first.time_to_target, first.dial_in_time, first.duration) == pytest.approx((0.58, 0.2, 1.08))
    assert first.path_efficiency == pytest.approx(8.8 / 11.2)
    assert (second.success, second.duration) == (False, 2)
    assert np.isnan([second.time_to_target, second.path_efficiency]).all()
    assert session.summary()["throughput"] == pytest.approx(np.log2(5) / 2.58)


@pytest.mark.parametrize("delay", [0.1, 0.3])
def test_the_user_knows_only_what_was_on_the_screen_a_delay_ago(delay):
    loop = ClosedLoop(2, user=User(delay=delay, reaim=True))
    still, bumped = (loop.run(Scripted([(0, 0)] * 103 + [(0, push)]), 1) for push in (0, 50))
    seen, felt = (
        np.argmax((getattr(still, a) != getattr(bumped, a)).any(axis=1)) for a in ("position", "intention")
    )
    assert (felt - seen) * 0.02 == pytest.approx(delay)


@pytest.mark.parametrize("bin_width", [0.01, 0.05, 0.3])
def test_the_cursor_follows_each_bin_once_it_has_ended(bin_width):
    loop = ClosedLoop(24, task=RandomTargets(time_limit=2), bin_width=bin_width)
    decoder = loop.calibrate(pc.KalmanDecoder(), 8)
    session = loop.run(decoder, 1, gain=0.5, smoothing=0)
    np.testing.assert_allclose(
        session.binned(session.velocity)[1:], 0.5 * decoder.predict(session.counts)[:-1]
    )


@pytest.mark.parametrize(
    "decoder",
    [
        make_pipeline(StandardScaler(), LinearSVR(loss="squared_epsilon_insensitive", dual=False)),
        pc.SequenceDecoder(
            pc.ContinuousDecoder(pc.Line(-10, 10, 11) * pc.Line(-10, 10, 11), "poisson"), pc.RandomWalk(3)
        ),
    ],
)
def test_other_decoders_plug_in(decoder):
    loop = ClosedLoop()
    assert loop.run(loop.calibrate(decoder, 32), 4, gain=1.5).summary()["success_rate"] >= 0.75


def test_a_pipeline_keeps_its_decoders_memory():
    loop = ClosedLoop(48)
    plain, piped = (
        loop.calibrate(d, 16)
        for d in (pc.KalmanDecoder(), make_pipeline(StandardScaler(), pc.KalmanDecoder()))
    )
    np.testing.assert_allclose(loop.run(piped, 2).position, loop.run(plain, 2).position, atol=1e-6)


def test_drift_acts_on_the_session_and_not_on_the_loop():
    loop = ClosedLoop(48)
    session = loop.run(loop.calibrate(pc.LinearDecoder(), 16), 8, gain=3, drift=Drift(loss=0.9))
    lost = session.population.tuning.depth == 0
    assert 0 < lost.mean() < 1
    assert session.counts[:50].sum(axis=0)[lost].any() and loop.population.tuning.depth.all()
    assert (session.counts[-50:].sum(axis=0)[lost] == 0).mean() > 0.5


def test_a_sweep_depends_on_its_seed_and_not_on_its_workers():
    settings = {"gain": [2, 4], "smoothing": 0.2, "n_neurons": [48, 96], "n_repeats": 2, "n_trials": 2}
    decoders = {"linear": pc.LinearDecoder()}
    table = sweep(decoders, **settings)
    with joblib.parallel_config("threading"):
        pd.testing.assert_frame_equal(sweep(decoders, **settings, n_jobs=2), table)
    assert len(table) == 8 == table["throughput"].nunique()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ClosedLoop(0), "n_neurons must be"),
        (lambda: ClosedLoop(pc.GaussianTuning(0, 1, 1)), "2-D velocity"),
        (lambda: ClosedLoop(bin_width=20), "bin_width must be"),
        (lambda: ClosedLoop(task="center-out"), r"like CenterOut\(\)"),
        (lambda: CenterOut(hold=9), "time_limit must be"),
        (lambda: User(delay=200), "delay must be"),
        (lambda: ClosedLoop(2).run(Scripted([(np.nan, 0)])), "finite velocities"),
        (lambda: ClosedLoop(2).run(Scripted([1.0] * 99)), "2-D velocity a bin"),
        (lambda: ClosedLoop(2).run(pc.KalmanDecoder()), "not fitted"),
        (lambda: ClosedLoop().watch(10**9), "shorter sessions"),
        (lambda: ClosedLoop(2).calibrate(pc.KalmanDecoder), "fit method"),
        (lambda: compare([pc.KalmanDecoder()]), "decoders must be like"),
        (lambda: sweep(n_neurons=500), r"Use ClosedLoop\(500\)"),
        (lambda: VelocityTuning([0, 90], 1), r"shape \(neurons, 2\)"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_an_unfitted_decoder_is_sent_to_calibrate():
    with pytest.raises(ValueError, match=r"loop\.calibrate"):
        ClosedLoop(8).run(pc.KalmanDecoder())


def test_the_standard_error_of_throughput_is_its_spread_between_sessions():
    loop = ClosedLoop(48)
    decoder = loop.calibrate(pc.LinearDecoder(), 32)
    summaries = [loop.run(decoder, 12, gain=4, random_state=seed).summary() for seed in range(30)]
    spread = np.std([each["throughput"] for each in summaries], ddof=1)
    assert np.mean([each["throughput_se"] for each in summaries]) == pytest.approx(spread, rel=0.3)
