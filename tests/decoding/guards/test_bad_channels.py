"""Predictions take a silent or wild channel as not recorded, and give a faint row a wide likelihood."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

import popcode as pc

RNG = np.random.default_rng(0)
PATH = np.sin(np.arange(2400) / 9) + 0.5 * np.sin(np.arange(2400) / 23)
COUNTS = RNG.poisson(2 * np.exp(PATH[:, None] * RNG.normal(0, 0.25, 24))).astype(float)
X, Y, LATER, TRUTH = COUNTS[:1500], PATH[:1500], COUNTS[1500:], PATH[1500:]
TRIALS = np.arange(900) // 15


@pytest.fixture(
    scope="module",
    params=[
        pc.KalmanDecoder(),
        pc.LinearDecoder(3),
        pc.SequenceDecoder(pc.ContinuousDecoder(pc.Line(-1.5, 1.5, 31)), smooth=False),
    ],
    ids=lambda decoder: type(decoder).__name__,
)
def fitted(request):
    return clone(request.param).fit(X, Y)


def broken(value, rows=slice(None)):
    values = LATER.copy()
    values[rows, :5] = value
    return values


@pytest.mark.parametrize("groups", [None, TRIALS], ids=["one run", "short trials"])
@pytest.mark.parametrize("value", [0, 3, 255, 5 * LATER[:, :5]], ids=["dead", "stuck", "saturated", "noisy"])
def test_a_bad_channel_soon_counts_as_missing(fitted, value, groups):
    found, expected = (fitted.predict(broken(each), groups)[200:] for each in (value, np.nan))
    assert np.abs(found - expected).mean() < 0.02


def test_a_channel_is_trusted_again_once_it_behaves(fitted):
    found = fitted.predict(broken(0, slice(100, 400)))
    np.testing.assert_allclose(found[:100], fitted.predict(LATER)[:100])
    np.testing.assert_allclose(found[600:], fitted.predict(LATER)[600:], atol=1e-3)


def test_streams_and_saved_models_agree_with_predict(fitted, tmp_path):
    values = broken(0, slice(50, None))[:300]
    values[120] = 255
    pc.save(fitted, tmp_path / "model.h5")
    live, estimates = pc.load(tmp_path / "model.h5").stream(), []
    for trial in np.split(values, 20):
        estimates += [live.step(x) for x in trial]
        live.reset()
    np.testing.assert_allclose(estimates, fitted.predict(values, TRIALS[:300]), atol=1e-9)
    assert np.flatnonzero(live.watch.bad[-1]).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("decoder", [pc.KalmanDecoder(), pc.KalmanDecoder(smooth=True), pc.SequenceDecoder()])
def test_uncertainty_grows(decoder):
    decoder, values = clone(decoder).fit(X, Y), np.where(np.arange(24) < 12, 0, LATER)
    healthy, found = decoder.posterior(LATER), decoder.posterior(values)
    assert found.sd.mean() > 1.05 * healthy.sd.mean()
    assert np.mean(found.contains(TRUTH, 0.9)[100:]) > 0.8


@given(st.integers(0, 10**6))
def test_healthy_poisson_channels_are_next_to_never_left_out(seed):
    rng = np.random.default_rng(seed)
    values = rng.poisson(10 ** rng.uniform(-2, 2, 20), (1500, 20)).astype(float)
    bad = pc.PopulationVectorDecoder().fit(values[:500], Y[:500]).channel_guard_.watch().find(values[500:])
    assert bad is None or bad.mean() < 0.005


def test_a_target_may_go_further_than_it_did_in_training():
    rng, wider = np.random.default_rng(0), PATH * np.repeat([1, 2], [1500, 900])
    values = wider[:, None] * rng.normal(size=12) + rng.normal(0, 0.1, (2400, 12))
    assert pc.LinearDecoder(1).fit(values[:1500], Y).score(values[1500:], wider[1500:]) > 0.99


@pytest.mark.parametrize(
    "decoder", [pc.ContinuousDecoder(), pc.LinearDecoder(), pc.PopulationVectorDecoder()]
)
def test_a_row_wise_predict_stays_row_wise(decoder):
    decoder, order = clone(decoder).fit(X, Y), np.random.default_rng(0).permutation(900)
    values = broken(0, slice(450, None))
    np.testing.assert_allclose(decoder.predict(values[order]), decoder.predict(values)[order], atol=1e-9)


def test_silence_stays_evidence_for_given_parts():
    single, values = pc.ContinuousDecoder().fit(X, Y), broken(0)
    anywhere = pc.RandomWalk(1, jump=1)
    found = pc.SequenceDecoder.from_parts(single, anywhere, smooth=False).posterior(values, duration=0.1)
    expected = pc.Posterior.from_log_likelihood(single.space_, single.log_likelihood(values, 0.1))
    np.testing.assert_allclose(found.mean[1:], expected.mean[1:], atol=0.02)


def test_classes_may_come_in_long_blocks():
    rng, rates = np.random.default_rng(0), np.array([[8, 0.01], [0.01, 8]])
    classes = rng.integers(2, size=300)
    guard = pc.DiscreteDecoder().fit(rng.poisson(rates[classes]), classes).channel_guard_
    assert guard.watch().find(rng.poisson(rates[np.repeat([0, 1], 150)]).astype(float)) is None


@pytest.mark.parametrize("decoder", [pc.KalmanDecoder(), pc.LinearDecoder(2), pc.SequenceDecoder()])
def test_a_long_stay_in_one_place_is_no_fault(decoder):
    rng, laps = np.random.default_rng(0), np.abs(np.arange(2000) / 40 % 2 - 1)
    stay, fields = np.r_[laps[:64], np.full(600, 0.6)], np.linspace(0, 1, 30)
    first, later = (rng.poisson(3 * np.exp(-(((s[:, None] - fields) / 0.06) ** 2))) for s in (laps, stay))
    guarded, plain = (clone(decoder).set_params(robust=on).fit(first, laps) for on in (True, False))
    assert np.abs(guarded.predict(later) - plain.predict(later)).mean() < 0.005


def test_predict_does_not_depend_on_earlier_calls(fitted):
    expected = fitted.predict(LATER)
    fitted.predict(broken(0))
    fitted.stream().step(broken(255))
    np.testing.assert_array_equal(fitted.predict(LATER), expected)


def test_dead_channels_in_real_movement(shared_data):
    data = np.load(shared_data / "recordings/hand_long.npz")
    decoder = pc.KalmanDecoder().fit(data["X"][:4800], data["y"][:4800])
    later, truth = data["X"][4800:7000], data["y"][4800:7000]
    is_busiest = np.argsort(np.argsort(-later.mean(axis=0))) < 5
    dead, missing = (np.where(is_busiest, value, later) for value in (0, np.nan))
    assert decoder.score(dead, truth) == pytest.approx(decoder.score(missing, truth), abs=0.01)
    assert decoder.posterior(dead).contains(truth, 0.9).mean() > 0.88
    assert decoder.posterior(dead).sd.mean() > decoder.posterior(later).sd.mean()


def test_a_faint_cue_is_decoded_as_if_training_had_seen_one():
    rng, preferred = np.random.default_rng(0), np.linspace(-60, 60, 40)
    ear, eye = (pc.Population(pc.GaussianTuning(preferred, *shape, 1)) for shape in [(20, 10), (8, 30)])

    def trials(n, gain):
        s = rng.normal(0, 12, (n, 2)).clip(-44, 44)
        s[: n // 2, 1] = s[: n // 2, 0]
        s = rng.permutation(s)
        return np.hstack(
            [ear.sample(s[:, 0], 0.2, random_state=rng), eye.sample(s[:, 1], 0.2, gain, random_state=rng)]
        ), s

    decoder = pc.AudiovisualDecoder(slice(40), slice(40, 80), pc.ContinuousDecoder(duration=0.2))
    values, stimuli = trials(800, 0.05)
    percept, of_mixed = (
        decoder.fit(*trials(2000, gain)).percept(values) for gain in (1, rng.choice([0.05, 1], 2000))
    )
    assert np.std(percept.visual - stimuli[:, 1]) < 1.05 * np.std(of_mixed.visual - stimuli[:, 1])
    assert 0.86 < percept.visual_posterior.coverage(stimuli[:, 1]) < 0.94


def test_a_run_without_some_channels_does_not_depend_on_earlier_calls():
    decoder, values = pc.KalmanDecoder().fit(X, Y), broken(np.nan)
    first = decoder.posterior(values)
    decoder.predict(np.where(np.arange(24) == 9, np.nan, LATER))
    again = decoder.posterior(values[:200])
    np.testing.assert_allclose([again.mean, again.sd], [first.mean[:200], first.sd[:200]], atol=1e-12)
