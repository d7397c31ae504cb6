import numpy as np
import pytest
from scipy.signal import lfilter

from popcode.kernels.movement import remember, run_networks

RNG = np.random.default_rng(0)


def test_remember():
    signals, states, rates = RNG.normal(size=(12, 3)), RNG.normal(size=(12, 5)), np.array([1, 0.3])
    taps, out, starts = np.zeros((3, 3)), np.empty((12, 11), np.float32), np.arange(12) == 7
    for rows in slice(4), slice(4, 12):
        remember(signals[rows], states[rows], starts[rows], rates, taps, out[rows])
    for run in slice(7), slice(7, 12):
        chain = [signals[run]]
        for rate in rates:
            chain.append(lfilter([0, rate], [1, rate - 1], chain[-1], axis=0))
        np.testing.assert_allclose(out[run], np.hstack([*chain, states[run, :2]]), atol=1e-6)


@pytest.mark.parametrize("n_features", [3, 8, 21])
def test_run_networks(n_features):
    shapes = (5, n_features), (2, n_features + 1, 7), (2, 8, 4)
    features, first, second = (RNG.normal(size=shape).astype(np.float32) for shape in shapes)
    last, out = RNG.normal(size=(3, 9)), np.empty((5, 3))
    run_networks(features, first, second, last, out)
    lower = np.maximum(features @ first[:, :-1] + first[:, -1:], 0)
    upper = np.maximum(lower @ second[:, :-1] + second[:, -1:], 0)
    np.testing.assert_allclose(out, np.hstack([*upper, np.ones((5, 1))]) @ last.T, atol=1e-4)
