"""The Kalman, linear and population-vector decoders, and the latency of every stream."""

import time
from collections.abc import Iterator
from functools import partial
from itertools import cycle

import numpy as np
import pandas as pd
from filterpy.kalman import KalmanFilter
from scipy import signal, sparse
from sklearn.linear_model import Ridge, RidgeCV

import popcode as pc
from popcode.core.activity import Activity
from popcode.dynamics.kalman import estimate_states, join_states
from popcode.prosthetics import VelocityTuning

from .harness import Comparison, Figure

N_CHANNELS, HISTORY, BIN_WIDTH = 192, 7, 0.05
PEER_BINS = 100  # filterpy's time is the same for every bin


def recording(n_bins):
    """Neurons that lead the hand by two bins, under a gain that they share and that wanders."""
    rng = np.random.default_rng(0)
    paths = signal.lfilter([1], np.poly([0.85, 0.5]), rng.normal(size=(n_bins + 2, 3)), axis=0)
    paths /= paths.std()
    population, gain = pc.Population(VelocityTuning.random(N_CHANNELS)), np.exp(0.15 * paths[2:, 2])
    return population.sample(8 * paths[2:, :2], BIN_WIDTH, gain, random_state=0), 8 * paths[:-2, :2]


def close(ours, theirs):
    np.testing.assert_allclose(np.asarray(ours)[: len(theirs)], theirs, atol=1e-6)


def lagged(X, mean):
    padded = np.vstack([np.tile(mean, (HISTORY, 1)), X])
    return np.hstack([padded[HISTORY - lag : len(padded) - lag] for lag in range(HISTORY + 1)])


def filterpy_filter(model):
    peer = KalmanFilter(*model.tuning.shape[::-1])
    peer.F, peer.Q, peer.H, peer.R = model.transition, model.process_noise, model.tuning, model.noise
    peer.x, peer.P = model.initial_mean, model.initial_covariance
    return peer


def filterpy_estimates(decoder, X):
    peer, states = filterpy_filter(decoder.model_), []
    for x in X[:PEER_BINS] - decoder.model_.baseline:
        peer.update(x)
        states.append(peer.x)
        peer.predict()
        peer.x = peer.x + decoder.model_.drift
    return decoder.readout_.mean(np.array(states))


def filterpy_smoother(model, X):
    peer = filterpy_filter(model)
    return peer.rts_smoother(*peer.batch_filter(X[:PEER_BINS] - model.baseline, update_first=True)[:2])


def textbook_step(model):
    """The least state that a Kalman decoder of velocity has, which is filterpy's best case."""
    peer = KalmanFilter(2, N_CHANNELS)
    peer.F, peer.H, peer.R = 0.9 * np.eye(2), model.tuning[:, :2].copy(), model.noise
    return partial(filterpy_step, peer)


def filterpy_step(peer, x):
    peer.predict()
    peer.update(x)


def plain_population_vector(X, y):
    X, y = X - X.mean(axis=0), y - y.mean(axis=0)
    votes = np.linalg.solve(y.T @ y, y.T @ X) / X.var(axis=0)
    vectors = X @ votes.T
    return np.linalg.norm(votes, axis=0) * np.vdot(vectors, y) / np.vdot(vectors, vectors)


def latencies(name, live, X):
    live.step(X[:2])
    live.reset()
    times = []
    for x in X:
        start = time.perf_counter()
        live.step(x)
        times.append(time.perf_counter() - start)
    for label, percent in [("median", 50), ("99th percentile", 99)]:
        yield Figure(
            f"{name} stream, 192 channels: {label} latency", 1e6 * np.percentile(times, percent), "µs"
        )


def live_comparisons(kalman, X, y):
    live, x, bins = kalman.stream(), X[0], cycle(X)  # one bin over and over would be 192 stuck channels
    peers = {"the same matrices": partial(filterpy_step, filterpy_filter(kalman.model_))}
    peers["a state of 2"] = textbook_step(kalman.model_)
    for name, step in peers.items():
        work = f"Kalman live step, 192 channels, beside {name}"
        yield Comparison(work, "filterpy", lambda: live.step(next(bins)), partial(step, x), 50, None)

    X, y = X[:3000], y[:3000]
    direction, circle = np.arctan2(y[:, 1], y[:, 0]), pc.Circle(2 * np.pi)
    single = pc.ContinuousDecoder(circle, noise="poisson", duration=BIN_WIDTH).fit(X, direction)
    decoders = {
        "KalmanDecoder": kalman,
        "LinearDecoder": pc.LinearDecoder(alpha=1.0).fit(X, y),
        "LinearDecoder(history=7)": pc.LinearDecoder(HISTORY, alpha=1.0).fit(X, y),
        "PopulationVectorDecoder": pc.PopulationVectorDecoder().fit(X, y),
        "DiscreteDecoder (8 classes)": pc.DiscreteDecoder().fit(X, circle.with_points(8).index(direction)),
        "ContinuousDecoder (120 points)": single,
        "SequenceDecoder (120 points)": pc.SequenceDecoder.from_parts(
            single, pc.RandomWalk(0.2), smooth=False
        ),
    }
    for name, decoder in decoders.items():
        yield from latencies(name, decoder.stream(), X)
    yield from latencies(
        "KalmanDecoder (a dead channel)", kalman.stream(), np.where(np.arange(192) == 5, np.nan, X)
    )


def comparisons() -> Iterator[Comparison | Figure]:
    long_X, long_y = recording(100_000)
    X, y = long_X[:10_000], long_y[:10_000]
    kalman, vector = pc.KalmanDecoder().fit(X, y), pc.PopulationVectorDecoder().fit(X, y)
    linear, wiener = (pc.LinearDecoder(history, alpha=100.0).fit(X, y) for history in (0, HISTORY))
    ridge, lagged_ridge = Ridge(100.0).fit(X, y), Ridge(100.0).fit(lagged(X, wiener.mean_), y)
    yield from live_comparisons(kalman, X, y)

    for n in (1, 10_000, 100_000):
        rows, size = long_X[:n], f"{n:,} × 192"
        share, theirs = min(PEER_BINS / n, 1), partial(filterpy_estimates, kalman, rows)
        yield Comparison(
            f"Kalman predict, {size}", "filterpy", partial(kalman.predict, rows), theirs, None, close, share
        )
        yield Comparison(
            f"Linear predict, {size}",
            "Ridge",
            partial(linear.predict, rows),
            partial(ridge.predict, rows),
            None,
            close,
        )
        yield Comparison(
            f"Wiener predict, 8 lags, {size}",
            "Ridge on lagged bins",
            partial(wiener.predict, rows),
            lambda rows=rows: lagged_ridge.predict(lagged(rows[:10_000], wiener.mean_)),
            check=close,
            peer_share=min(10_000 / n, 1),
        )
        if n == 1:
            continue
        yield Comparison(
            f"Population vector predict, {size}",
            "NumPy",
            partial(vector.predict, rows),
            lambda rows=rows: (
                (rows - vector.baseline_) @ (vector.weights_[:, None] * vector.preferred_) + vector.center_
            ),
        )
        yield Comparison(
            f"Linear fit, {size}",
            "Ridge",
            lambda n=n: pc.LinearDecoder(alpha=100.0).fit(long_X[:n], long_y[:n]).coef_[0],
            lambda n=n: Ridge(100.0).fit(long_X[:n], long_y[:n]).coef_,
        )
        yield Comparison(
            f"Kalman fit with calibration, {size}",
            "Ridge on lagged bins",
            partial(pc.KalmanDecoder().fit, rows, long_y[:n]),
            lambda: Ridge(100.0).fit(lagged(X, wiener.mean_), y),
            check=None,
            peer_share=10_000 / n,
        )

    wide = np.random.default_rng(0).poisson(2, (10_000, 1000))
    for rows in wide[:50, :5], wide[:1000, :50].copy(), wide:
        yield Comparison(
            "Linear fit, {:,} × {:,}".format(*rows.shape),
            "Ridge",
            lambda rows=rows: pc.LinearDecoder(alpha=100.0).fit(rows, y[: len(rows)]).coef_[0],
            lambda rows=rows: Ridge(100.0).fit(rows, y[: len(rows)]).coef_,
        )
    yield Comparison(
        "Wiener fit, 8 lags, 10,000 × 192",
        "Ridge on lagged bins",
        lambda: np.hstack(pc.LinearDecoder(HISTORY, alpha=100.0).fit(X, y).coef_),
        lambda: Ridge(100.0).fit(lagged(X, wiener.mean_), y).coef_,
    )
    yield Comparison(
        "Linear fit, automatic penalty, 10,000 × 192",
        "RidgeCV",
        partial(pc.LinearDecoder().fit, X, y),
        partial(RidgeCV().fit, X, y),
        check=None,
    )
    yield Comparison(
        "Population vector fit, 10,000 × 192",
        "NumPy",
        lambda: pc.PopulationVectorDecoder().fit(X, y).weights_,
        partial(plain_population_vector, X, y),
    )
    model, starts = kalman.model_, np.arange(len(X)) == 0
    yield Comparison(
        "Kalman smoother, 10,000 × 192",
        "filterpy",
        lambda: join_states(estimate_states(model, Activity(X), starts, 2048, 3, True)),
        partial(filterpy_smoother, model, X),
        check=None,
        peer_share=PEER_BINS / len(X),
    )
    gappy = np.where(np.random.default_rng(0).random(X.shape) < 0.01, np.nan, X)[:500]
    yield Comparison(
        "Kalman predict, 1% NaN, 500 × 192",
        "filterpy without NaN",
        partial(kalman.predict, gappy),
        partial(filterpy_estimates, kalman, X),
        None,
        None,
        PEER_BINS / 500,
    )
    kinds = {
        "float64": X.astype(float),
        "float32": X.astype(np.float32),
        "uint8": X.astype(np.uint8),
        "Fortran order": np.asfortranarray(X, float),
        "DataFrame": pd.DataFrame(X),
        "sparse": sparse.csr_array(X),
    }
    for kind, values in kinds.items():
        yield Comparison(
            f"Linear predict, {kind}, 10,000 × 192",
            "Ridge",
            partial(linear.predict, values),
            partial(ridge.predict, values),
            None,
            close,
        )
