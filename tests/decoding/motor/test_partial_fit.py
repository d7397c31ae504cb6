import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy import signal
from sklearn.base import clone
from sklearn.linear_model import Ridge

import popcode as pc

DECODERS = [pc.MovementDecoder(), pc.KalmanDecoder(), pc.LinearDecoder(2), pc.PopulationVectorDecoder()]
RNG = np.random.default_rng(0)
Y = signal.lfilter([0.2], np.poly([0.85, 0.5]), RNG.normal(size=(4000, 2)), axis=0) + np.array([0.3, 0])
X = RNG.poisson((3 + Y @ RNG.normal(0, 0.8, (2, 24))).clip(0)).astype(float)
CHANGED, TEST = X[:, ::-1] + np.arange(24) % 2, slice(3000, None)


@pytest.fixture(scope="module", params=DECODERS, ids=repr)
def fitted(request):
    return clone(request.param).fit(X[:600], Y[:600])


def taught(decoder, X, start, stop, size=300, **settings):
    decoder = pickle.loads(pickle.dumps(decoder)).set_params(**settings)
    for at in range(start, stop, size):
        decoder.partial_fit(X[at : at + size], Y[at : at + size])
    return decoder


@pytest.mark.parametrize("half_life", [None, 70])
def test_the_linear_decoder_is_weighted_ridge_regression(half_life):
    moved = X + (np.arange(4000) >= 200)[:, None]
    decoder = taught(pc.LinearDecoder(alpha=5.0, half_life=half_life), moved, 0, 500, 50)
    weights = 0.5 ** ((450 - np.arange(500) // 50 * 50) / (half_life or np.inf))
    whole, part = (Ridge(5.0).fit(x[:500], Y[:500], weights).predict(x[TEST]) for x in (moved, moved[:, 3:]))
    np.testing.assert_allclose(decoder.predict(moved[TEST]), whole, atol=1e-9)
    np.testing.assert_allclose(
        decoder.predict(np.where(np.arange(24) < 3, np.nan, moved[TEST])), part, atol=1e-9
    )


@pytest.mark.parametrize("period", [None, 2 * np.pi])
def test_the_population_vector_has_the_tuning_of_one_fit(period):
    y, gappy = np.arctan2(*Y.T) if period else Y, np.where(X == 9, np.nan, X)
    whole, parts = pc.PopulationVectorDecoder(period).fit(gappy, y), pc.PopulationVectorDecoder(period)
    for rows in np.split(np.arange(4000), 8):
        parts.partial_fit(gappy[rows], y[rows])
    for name in ("preferred_", "depth_", "baseline_", "center_"):
        np.testing.assert_allclose(getattr(parts, name), getattr(whole, name), atol=1e-6)
    np.testing.assert_allclose(parts.weights_, whole.weights_, rtol=0.03)


def test_batches_give_about_what_one_fit_does(fitted):
    parts, whole = taught(fitted, X, 600, 1800), clone(fitted).fit(X[:1800], Y[:1800])
    assert parts.score(X[TEST], Y[TEST]) == pytest.approx(whole.score(X[TEST], Y[TEST]), abs=0.01)
    assert len(pickle.dumps(parts.experience_)) < 1.05 * len(pickle.dumps(fitted.experience_))


def test_forgetting_follows_a_change_of_tuning(fitted):
    forgets, remembers = (taught(fitted, CHANGED, 600, 2400, half_life=bins) for bins in (300, None))
    before, stale, mixed, after = (
        each.score(x[TEST], Y[TEST])
        for each, x in [(fitted, X), (fitted, CHANGED), (remembers, CHANGED), (forgets, CHANGED)]
    )
    assert stale < 0.3 < mixed < after
    assert after > before - 0.03
    if hasattr(forgets, "posterior"):
        assert 0.85 < forgets.posterior(CHANGED[TEST]).coverage(Y[TEST]) < 0.97


def test_a_few_bins_at_rest_do_no_harm(fitted):
    decoder, rest = taught(fitted, X, 0, 0), np.argsort(np.abs(Y).sum(axis=1))[:5]
    decoder.partial_fit(X[rest], np.zeros((5, 2)))
    assert decoder.score(X[TEST], Y[TEST]) == pytest.approx(fitted.score(X[TEST], Y[TEST]), abs=0.01)


def test_an_artifact_in_a_batch_is_left_out(fitted):
    spoiled = X.copy()
    spoiled[630] = 255
    clean, decoder = (taught(fitted, x, 600, 660, 60) for x in (X, spoiled))
    assert decoder.left_out_.artifacts.tolist() == [30]
    assert decoder.score(X[TEST], Y[TEST]) == pytest.approx(clean.score(X[TEST], Y[TEST]), abs=0.01)


def test_a_saved_decoder_goes_on_as_it_would_have(fitted, tmp_path):
    decoder = taught(fitted, np.where(X == 9, np.nan, X), 600, 900, half_life=500)
    pc.save(decoder, tmp_path / "model.h5")
    loaded, kept = (taught(each, X, 900, 1200) for each in (pc.load(tmp_path / "model.h5"), decoder))
    np.testing.assert_allclose(loaded.predict(X[:100]), kept.predict(X[:100]), atol=1e-6)


def test_an_open_stream_keeps_its_weights(fitted):
    decoder = taught(fitted, X, 0, 0)
    live = decoder.stream()
    decoder.partial_fit(CHANGED[:300], Y[:300])
    np.testing.assert_allclose([live.step(x) for x in X[:50]], fitted.predict(X[:50]), atol=1e-6)


@pytest.mark.parametrize(
    ("decoder", "change", "y", "message"),
    [
        (pc.LinearDecoder(), {"history": 2}, Y, "history has changed"),
        (pc.KalmanDecoder(), {"lead": 9}, Y, "lead has changed"),
        (pc.KalmanDecoder(), {"half_life": 0}, Y, "half_life must be"),
        (pc.LinearDecoder(), {}, Y[:, 0], r"the fit's shape \(2,\)"),
    ],
)
def test_what_can_not_go_on_is_refused(decoder, change, y, message):
    decoder = clone(decoder).fit(X[:200], Y[:200]).set_params(**change)
    with pytest.raises(ValueError, match=message):
        decoder.partial_fit(X[:200], y[:200])


def test_a_file_of_format_1_has_no_sums():
    decoder = pc.load(Path(__file__).parents[2] / "io/version_1/linear.h5")
    with pytest.raises(ValueError, match="Call fit"):
        decoder.partial_fit(X[:50, : decoder.n_features_in_], Y[:50])
