import numpy as np
import pytest

from popcode.kernels.linear import project, sum_lags

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("n_outputs", [1, 2, 5])
def test_project(n_outputs):
    X, mean, weights = RNG.normal(size=(6, 21)), RNG.normal(size=21), RNG.normal(size=(n_outputs, 21))
    out = np.empty((6, n_outputs))
    assert project(X, mean, weights, out)
    np.testing.assert_allclose(out, (X - mean) @ weights.T)
    weights[:, 3] = 0
    for X[4, 3] in np.nan, np.inf:
        assert not project(X, mean, weights, out)


def test_sum_lags():
    shares, center, starts = RNG.normal(size=(10, 3, 2)), RNG.normal(size=2), np.arange(10) == 6
    pending, out = np.zeros(6), np.empty((10, 2))
    for rows in slice(4), slice(4, 10):
        sum_lags(shares[rows].reshape(-1, 6), starts[rows], center, pending, out[rows])
    expected = [center + sum(shares[t - lag, lag] for lag in range(min(t % 6 + 1, 3))) for t in range(10)]
    np.testing.assert_allclose(out, expected)
