import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, Ridge

import popcode as pc

RNG = np.random.default_rng(0)
X = RNG.poisson(RNG.gamma(2, size=(400, 1)), (400, 7)).astype(float)
Y = (X + np.roll(X, 2, axis=0)) @ RNG.normal(size=(7, 2)) + RNG.normal(size=(400, 2))


@pytest.mark.parametrize("run_length", [400, 37, 2])
@pytest.mark.parametrize("history", [0, 3])
def test_equals_ridge_on_lagged_bins(history, run_length):
    age, y = np.arange(400) % run_length, Y.copy()
    y[[0, 50, 51, 90, 399]] = np.nan
    known = ~np.isnan(y[:, 0])
    lags = [
        np.where(age[:, None] < k, X[known].mean(axis=0), np.roll(X, k, axis=0)) for k in range(history + 1)
    ]
    design, groups = np.hstack(lags), np.arange(400) // run_length
    expected = Ridge(5.0).fit(design[known], y[known]).predict(design)
    np.testing.assert_allclose(
        pc.LinearDecoder(history, alpha=5.0).fit(X, y, groups).predict(X, groups), expected
    )


def test_a_missing_neuron_equals_a_fit_without_it():
    gappy = np.where(np.arange(7) < 2, np.nan, X)
    expected = LinearRegression().fit(X[:, 2:], Y).predict(X[:, 2:])
    np.testing.assert_allclose(pc.LinearDecoder(alpha=0).fit(X, Y).predict(gappy), expected, atol=1e-6)


def test_the_penalty_follows_the_noise():
    exact = X @ np.arange(7.0)
    np.testing.assert_allclose(pc.LinearDecoder().fit(X, exact).predict(X), exact, atol=1e-4)
    rng = np.random.default_rng(1)
    wide = rng.normal(size=(1000, 80))
    y = wide.sum(axis=1) + rng.normal(0, 9, 1000)
    best = max(Ridge(a).fit(wide[:100], y[:100]).score(wide[100:], y[100:]) for a in np.geomspace(1, 1e4, 9))
    assert pc.LinearDecoder().fit(wide[:100], y[:100]).score(wide[100:], y[100:]) > best - 0.05
