import numpy as np
import pytest
from scipy import signal, stats
from sklearn.model_selection import KFold

import popcode as pc


def recording(lead, n_bins=6000, shared_noise=0.0):
    rng = np.random.default_rng(0)

    def wander(n, memory):
        path = signal.lfilter([1], np.poly([memory, memory / 2]), rng.normal(size=(n_bins, n)), axis=0)
        return path / path.std()

    y = wander(2, 0.85)
    drive = np.roll(y, -lead, axis=0) @ rng.normal(0, 0.3, (2, 30))
    drive += wander(2, 0.97) @ rng.normal(0, shared_noise, (2, 30))
    return rng.poisson((2 + drive).clip(0)), y * [3, 40] + [0, 100]


@pytest.mark.parametrize("lead", [-3, 0, 6])
def test_finds_the_lead(lead):
    assert pc.KalmanDecoder().fit(*recording(lead, 2000)).lead_ == lead


def test_matches_a_long_wiener_filter_where_that_is_optimal_and_beats_it_on_little_data():
    X, y = recording(3, shared_noise=0.4)
    for n, margin in [(3000, -0.01), (400, 0.0)]:
        kalman, wiener = (d.fit(X[:n], y[:n]) for d in (pc.KalmanDecoder(), pc.LinearDecoder(10)))
        assert kalman.score(X[3000:], y[3000:]) > wiener.score(X[3000:], y[3000:]) + margin


@pytest.mark.parametrize("smooth", [False, True])
def test_regions_are_calibrated_also_with_most_channels_missing(smooth):
    X, y = recording(2, shared_noise=0.2)
    decoder = pc.KalmanDecoder(smooth=smooth).fit(X[:3000], y[:3000])
    whole, part = (decoder.posterior(np.where(np.arange(30) < n, X[3000:], np.nan)) for n in (30, 8))
    assert part.sd.mean() > 1.2 * whole.sd.mean()
    for posterior in (whole, part):
        assert posterior.coverage(y[3000:], 0.9) == pytest.approx(0.9, abs=0.04)
        assert posterior.coverage(y[3000:], 0.5) == pytest.approx(0.5, abs=0.06)


def test_smoothing_helps_and_its_stream_stays_causal():
    X, y = recording(0, 2000)
    causal, smoother = (pc.KalmanDecoder(smooth=smooth).fit(X[:1000], y[:1000]) for smooth in (False, True))
    assert smoother.score(X[1000:], y[1000:]) > causal.score(X[1000:], y[1000:]) + 0.02
    np.testing.assert_allclose(smoother.stream().step(X), causal.predict(X))


def test_the_posterior_is_scipys_gaussian():
    X, y = recording(0, 300)
    decoder = pc.KalmanDecoder().fit(X, y)
    posterior = decoder.posterior(X)
    np.testing.assert_allclose(decoder.predict(X, return_std=True), [decoder.predict(X), posterior.sd])
    gaussian = stats.multivariate_normal(posterior.mean[9], posterior.covariance[9])
    assert posterior.log_density(y)[9] == pytest.approx(gaussian.logpdf(y[9]))
    assert posterior.entropy[9] == pytest.approx(gaussian.entropy())
    np.testing.assert_allclose(
        posterior.interval(0.8), stats.norm(posterior.mean, posterior.sd).interval(0.8)
    )


@pytest.mark.parametrize(("name", "r2"), [("hand_long", 0.83), ("hand_trials", 0.79)])
def test_real_reaches(shared_data, name, r2):
    with np.load(shared_data / "recordings" / f"{name}.npz") as data:
        X, y, groups = data["X"], data["y"], data["groups"]
    scores, coverages = [], []
    for train, test in KFold(5).split(X):
        decoder = pc.KalmanDecoder().fit(X[train], y[train], 2 * groups[train] + (train > test[0]))
        scores.append(decoder.score(X[test], y[test], groups=groups[test]))
        coverages.append(decoder.posterior(X[test], groups[test]).coverage(y[test]))
    assert np.mean(scores) > r2
    assert 0.87 < np.mean(coverages) < 0.93


def test_the_smoother_is_lazy_on_a_dask_array():
    array, rng = pytest.importorskip("dask.array"), np.random.default_rng(0)
    y = np.sin(np.arange(300) / 9)
    X = rng.poisson(np.exp(np.outer(y, rng.normal(size=8))))
    decoder = pc.KalmanDecoder(smooth=True).fit(X, y)
    lazy = decoder.predict(array.from_array(X, chunks=100))
    np.testing.assert_allclose(lazy.compute(), decoder.predict(X))
