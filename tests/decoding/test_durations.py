"""Time is explicit: rows are decoded by their own length, wherever that is stated."""

import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB

import popcode as pc
from popcode.core.durations import own_duration
from popcode.core.signatures import accepted

LINE = pc.Line(0, 100, 51)
POPULATION = pc.Population(pc.GaussianTuning.tile(LINE, 12, amplitude=12, baseline=0.5))
PLACE = 50 + 48 * np.sin(np.arange(20_000) * 0.02 * 0.8)
FINE = POPULATION.sample(PLACE, 0.02, random_state=0)
WIDE, WIDE_PLACE = FINE.reshape(-1, 10, 12).sum(axis=1), PLACE.reshape(-1, 10).mean(axis=1)


@pytest.fixture(scope="module")
def nap():
    return pytest.importorskip("pynapple")


@pytest.fixture(scope="module")
def fitted():
    return pc.SequenceDecoder(pc.ContinuousDecoder(LINE, duration=0.2)).fit(WIDE[:1500], WIDE_PLACE[:1500])


def binned(nap, X, width, start=0.0):
    support = nap.IntervalSet(start, start + len(X) * width)
    return nap.TsdFrame(start + (np.arange(len(X)) + 0.5) * width, X, time_support=support)


def unequal_trials(n=300):
    rng = np.random.default_rng(0)
    y, seconds = rng.integers(2, size=n), rng.uniform(0.1, 1, n)
    return rng.poisson(np.where(y, 5, 3)[:, None] * seconds[:, None], (n, 10)), y, seconds


def test_one_fit_decodes_narrower_and_wider_bins_as_a_refit_does(fitted):
    fine = clone(fitted).set_params(decoder__duration=0.02).fit(FINE[:15_000], PLACE[:15_000])
    tests = [(FINE[15_000:], PLACE[15_000:], 0.02), (WIDE[1500:], WIDE_PLACE[1500:], 0.2)]
    for (X, y, width), own, other in zip(tests, [fine, fitted], [fitted, fine], strict=True):
        expected, found = own.posterior(X), other.posterior(X, duration=width)
        assert np.abs(found.mean - y).mean() < 1.25 * np.abs(expected.mean - y).mean()
        assert 0.82 < found.coverage(y) < 0.97


def test_each_run_has_the_dynamics_of_its_own_width(fitted):
    X, widths = np.vstack([WIDE[:40], FINE[:300]]), np.repeat([0.2, 0.02], [40, 300])
    for decode in fitted.predict, fitted.most_likely_path, lambda *a, **k: fitted.posterior(*a, **k).mean:
        expected = np.r_[decode(WIDE[:40]), decode(FINE[:300], duration=0.02)]
        np.testing.assert_allclose(decode(X, groups=widths, duration=widths), expected)


def test_a_stream_takes_its_width_as_predict_does(fitted, nap):
    causal = pc.SequenceDecoder.from_parts(fitted.decoder_, fitted.dynamics_, smooth=False)
    for decoder in causal, fitted.decoder_:
        expected, live = decoder.predict(FINE[:50], duration=0.02), decoder.stream(duration=0.02)
        np.testing.assert_allclose([live.step(x) for x in FINE[:50]], expected)
        np.testing.assert_allclose(decoder.stream().step(binned(nap, FINE[:50], 0.02)), expected)


def test_a_saved_decoder_keeps_its_dynamics_per_second(fitted, tmp_path):
    pc.save(fitted, tmp_path / "model.h5")
    found = pc.load(tmp_path / "model.h5").predict(FINE[:200], duration=0.02)
    np.testing.assert_array_equal(found, fitted.predict(FINE[:200], duration=0.02))


def test_given_dynamics_are_per_step_unless_they_have_a_width(fitted):
    def decode(walk):
        return pc.SequenceDecoder.from_parts(fitted.decoder_, walk).predict(FINE[:200], duration=0.02)

    np.testing.assert_allclose(decode(pc.RandomWalk(20, bin_width=2)), decode(pc.RandomWalk(2)))


@pytest.mark.parametrize("start", [0, 1.6e9])
def test_a_tsdframe_is_decoded_by_its_own_bins(fitted, nap, start):
    X = binned(nap, FINE[:500], 0.02, start)
    for decoder in fitted, fitted.decoder_:
        np.testing.assert_allclose(decoder.predict(X), decoder.predict(FINE[:500], duration=0.02), atol=1e-3)


def test_a_fit_learns_its_width_from_a_tsdframe(fitted, nap):
    found = pc.SequenceDecoder(pc.ContinuousDecoder(LINE)).fit(
        binned(nap, WIDE[:1500], 0.2), WIDE_PLACE[:1500]
    )
    for X, width in (WIDE[:50], None), (FINE[:50], 0.02):
        np.testing.assert_allclose(found.predict(X, duration=width), fitted.predict(X, duration=width))


def test_both_senses_are_decoded_by_a_tsdframes_bins(nap):
    decoder = pc.AudiovisualDecoder(slice(0, 12, 2), slice(1, 12, 2), model=pc.ForcedFusion())
    decoder.fit(binned(nap, WIDE, 0.2), np.c_[WIDE_PLACE, WIDE_PLACE])
    assert decoder.audio_decoder_.duration_ == 0.2
    expected = decoder.predict(FINE[:50], duration=0.02)
    np.testing.assert_allclose(decoder.predict(binned(nap, FINE[:50], 0.02)), expected)


def test_timestamps_are_ignored_where_the_fit_was_not_in_their_seconds(nap):
    sliding = binned(nap, WIDE, 0.05)
    for decoder in (
        pc.ContinuousDecoder().fit(WIDE, WIDE_PLACE),
        pc.ContinuousDecoder(duration=0.2).fit(sliding, WIDE_PLACE),
    ):
        np.testing.assert_array_equal(decoder.predict(sliding), decoder.predict(WIDE))


def test_which_timestamps_give_a_width(nap):
    rng, X = np.random.default_rng(0), np.zeros((200, 1))
    assert own_duration(binned(nap, X, 0.1)[rng.random(200) < 0.2]) == 0.1
    assert own_duration(binned(nap, X, 2.0)) == 2
    frames = nap.TsdFrame(np.arange(200) / 30 + rng.normal(0, 2e-4, 200), X)
    assert own_duration(frames) == pytest.approx(1 / 30, rel=1e-3)
    for onsets in np.arange(200), 3.5 * np.arange(200), rng.uniform(0.2, 0.9, 200).cumsum():
        assert own_duration(nap.TsdFrame(onsets, X)) is None


def test_unequal_rows_are_never_decoded_without_their_durations(nap):
    X, y, seconds = unequal_trials()
    decoder = pc.DiscreteDecoder().fit(X, y, duration=seconds)
    assert decoder.score(X, y, duration=seconds) > 0.8
    with (
        sklearn.config_context(enable_metadata_routing=True),
        pytest.raises(ValueError, match="unequal length"),
    ):
        cross_val_predict(pc.DiscreteDecoder(), X, y, params={"duration": seconds})
    np.testing.assert_array_equal(decoder.set_params(duration=0.5).predict(X), decoder.predict(X, 0.5))

    samples = pc.recordings.Samples(X, None, duration=seconds)
    assert np.mean(cross_val_predict(pc.DiscreteDecoder(), samples, y) == y) > 0.8
    starts = 2.0 * np.arange(len(X))
    trials = nap.TsdFrame(starts + seconds / 2, X, time_support=nap.IntervalSet(starts, starts + seconds))
    assert np.mean(cross_val_predict(pc.DiscreteDecoder(), trials, y) == y) > 0.8


def test_one_short_last_bin_leaves_the_others_their_length():
    seconds = np.r_[np.full(1999, 0.2), 0.06]
    decoder = pc.ContinuousDecoder().fit(WIDE, WIDE_PLACE, duration=seconds)
    np.testing.assert_array_equal(decoder.predict(WIDE), decoder.predict(WIDE, 0.2))


@pytest.mark.parametrize("decoder", [pc.KalmanDecoder(), pc.LinearDecoder(2), pc.PopulationVectorDecoder()])
def test_movement_decoders_refuse_a_width_that_they_know_to_differ(decoder, nap, tmp_path):
    pc.save(clone(decoder).fit(binned(nap, WIDE, 0.2), WIDE_PLACE), tmp_path / "model.h5")
    known, fine = pc.load(tmp_path / "model.h5"), binned(nap, FINE[:50], 0.02)
    for use in known.predict, known.stream().step, lambda X: known.score(X.values, PLACE[:50], duration=0.02):
        with pytest.raises(ValueError, match=r"fitted on bins of 0\.2 s, but these have 0\.02 s"):
            use(fine)
    unknown = clone(decoder).fit(WIDE, WIDE_PLACE)
    np.testing.assert_allclose(known.predict(fine.values), unknown.predict(fine))


def test_a_classifier_refuses_a_tsdframe_of_another_width(nap):
    decoder = pc.ClassifierDecoder(LogisticRegression()).fit(WIDE, WIDE_PLACE > 50, duration=0.2)
    with pytest.raises(ValueError, match=r"must cover 0\.2 s"):
        decoder.predict(binned(nap, FINE[:50], 0.02))


@pytest.mark.parametrize(
    "decoder",
    [
        pc.ContinuousDecoder(LINE, "poisson", calibrate=False),
        pc.SequenceDecoder(pc.ContinuousDecoder(LINE, "poisson", calibrate=False)),
        pc.ClassifierDecoder(GaussianNB(), pc.Line(0, 100, 5)),
        pc.KalmanDecoder(),
        pc.LinearDecoder(),
    ],
    ids=lambda decoder: type(decoder).__name__,
)
def test_samples_are_decoded_by_their_own_duration_and_runs(decoder):
    X, y, own = WIDE[:300], WIDE_PLACE[:300], {"duration": 0.2, "groups": np.arange(300) // 100}
    samples = pc.recordings.Samples(X, None, **own)
    by_hand = clone(decoder).fit(X, y, **{name: own[name] for name in accepted(decoder, "fit", own)})
    expected = by_hand.predict(X, **{name: own[name] for name in accepted(decoder, "predict", own)})
    np.testing.assert_allclose(
        clone(decoder).fit(samples, y, groups=samples.groups).predict(samples), expected
    )


@pytest.mark.parametrize("noise", ["auto", "correlated", "gaussian", "negative_binomial", "poisson"])
@pytest.mark.parametrize("gain_shape", [1e6, 4])
def test_a_windows_length_is_no_evidence(noise, gain_shape):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=900)
    seconds = np.where(y, 1, 0.2) * rng.uniform(0.9, 1.1, 900)
    X = rng.poisson(seconds[:, None] * rng.gamma(gain_shape, 1 / gain_shape, (900, 1)), (900, 100))
    decoder = pc.DiscreteDecoder(noise).fit(X[:300], y[:300], duration=seconds[:300])
    assert decoder.score(X[300:], y[300:], duration=seconds[300:]) == pytest.approx(0.5, abs=0.07)


def test_a_fit_at_one_length_favors_no_class_at_another():
    rng, y = np.random.default_rng(0), np.arange(2400) % 2
    rates = np.where(y, 3, 2)[:, None] * rng.gamma(30, 1 / 30, (2400, 1)) * np.ones(30)
    decoder = pc.DiscreteDecoder("correlated").fit(rng.poisson(rates[:400]), y[:400])
    for seconds in 0.2, 5:
        predicted = decoder.predict(rng.poisson(seconds * rates[400:]), duration=seconds)
        assert predicted.mean() == pytest.approx(0.5, abs=0.08)


def test_real_place_cells_at_a_tenth_of_the_fits_width(shared_data):
    data = np.load(shared_data / "recordings/place_track.npz")
    X, y, groups = data["X"], data["y"], data["groups"]
    decoder = pc.SequenceDecoder(pc.ContinuousDecoder(duration=0.2)).fit(X[:1300], y[:1300], groups[:1300])
    fine = np.random.default_rng(0).multinomial(X[1300:], [0.1] * 10).swapaxes(1, 2).reshape(-1, X.shape[1])
    found = decoder.predict(fine, groups[1300:].repeat(10), duration=0.02)[5::10]
    errors = [
        np.median(np.abs(each - y[1300:])) for each in (found, decoder.predict(X[1300:], groups[1300:]))
    ]
    assert errors[0] < 1.25 * errors[1]
