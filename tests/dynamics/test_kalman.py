import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from popcode.core.activity import Activity
from popcode.decoding.runs import borders_of
from popcode.dynamics.kalman import StateSpaceModel, estimate_states, join_states


def random_model(rng, n_states=3, n_channels=6):
    def covariance(n):
        root = rng.normal(size=(n, n + 2))
        return root @ root.T / n

    rotation = np.linalg.qr(rng.normal(size=(n_states, n_states)))[0]
    return StateSpaceModel(
        transition=0.95 * rotation,
        drift=rng.normal(size=n_states),
        process_noise=covariance(n_states) / 10,
        tuning=rng.normal(size=(n_channels, n_states)),
        baseline=rng.normal(size=n_channels),
        noise=covariance(n_channels) * 4,
        initial_mean=rng.normal(size=n_states),
        initial_covariance=covariance(n_states),
    )


def ours(model, X, groups=None, chunk=64, smooth=False):
    starts = borders_of(X, groups, len(X))
    return join_states(estimate_states(model, Activity(X), starts, chunk, len(model.drift), smooth))


def test_filter_and_smoother_equal_filterpy():
    kalman = pytest.importorskip("filterpy.kalman")
    rng = np.random.default_rng(0)
    model, X = random_model(rng), rng.normal(size=(300, 6))
    model.drift[:] = 0
    peer = kalman.KalmanFilter(3, 6)
    peer.F, peer.Q, peer.H, peer.R = model.transition, model.process_noise, model.tuning, model.noise
    peer.x, peer.P = model.initial_mean, model.initial_covariance
    filtered = peer.batch_filter(X - model.baseline, update_first=True)[:2]
    for smooth, expected in [(False, filtered), (True, peer.rts_smoother(*filtered)[:2])]:
        for result, wanted in zip(ours(model, X, smooth=smooth), expected, strict=True):
            np.testing.assert_allclose(result, wanted, atol=1e-8)


def condition(model, X):
    """Every state given every recorded value, from their joint Gaussian."""
    n, size = len(X), len(model.drift)
    carry = sum(np.kron(np.eye(n, k=-k), np.linalg.matrix_power(model.transition, k)) for k in range(n))
    shocks = np.kron(np.eye(n), model.process_noise)
    shocks[:size, :size] = model.initial_covariance
    mean = carry @ np.concatenate([model.initial_mean, *[model.drift] * (n - 1)])
    covariance, seen = carry @ shocks @ carry.T, ~np.isnan(X).ravel()
    H, R = np.kron(np.eye(n), model.tuning)[seen], np.kron(np.eye(n), model.noise)[seen][:, seen]
    gain = covariance @ H.T @ np.linalg.inv(H @ covariance @ H.T + R)
    mean = mean + gain @ ((X - model.baseline).ravel()[seen] - H @ mean)
    covariance = (covariance - gain @ H @ covariance).reshape(n, size, n, size)
    return mean.reshape(n, size), np.einsum("titj->tij", covariance)


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 999), st.sampled_from([0, 0.1, 0.5, 1]), st.integers(1, 20), st.booleans())
def test_missing_channels_and_runs_equal_conditioning_the_joint_gaussian(seed, lost, chunk, dead):
    rng = np.random.default_rng(seed)
    model, X = random_model(rng), rng.normal(size=(18, 6))
    X[rng.random(X.shape) < lost] = np.nan
    X[: 12 * dead, 2] = np.nan
    groups = np.repeat([0, 1, 2, 0], [5, 1, 6, 6])
    filtered, smoothed = (ours(model, X, groups, chunk, smooth) for smooth in (False, True))
    for start, stop in [(0, 5), (5, 6), (6, 12), (12, 18)]:
        for k, expected in enumerate(condition(model, X[start:stop])):
            np.testing.assert_allclose(smoothed[k][start:stop], expected, atol=1e-8)
        middle = (start + stop) // 2
        for k, expected in enumerate(condition(model, X[start : middle + 1])):
            np.testing.assert_allclose(filtered[k][middle], expected[-1], atol=1e-8)
