"""The live step of the movement decoder: its memory of the last bins, and its networks."""

import numpy as np

from . import Floats
from .compiled import SUMS, compiled
from .kalman import apply_gain, filter_means
from .linear import project


@compiled
def remember(
    signals: Floats, states: Floats, starts: np.ndarray, rates: Floats, taps: Floats, out: np.ndarray
) -> None:
    """``out[t]`` is the flat ``taps`` after bin t, and then the first of ``states[t]``.

    taps[0] = signals[t]        taps[k] += rates[k - 1] * (taps[k - 1] - taps[k]), from the bin before

    ``taps`` are zeroed where ``starts`` is true, and carry on to the next call.
    """
    n_taps, n = taps.shape
    for t in range(len(signals)):
        keep = 0.0 if starts[t] else 1.0
        for k in range(n_taps - 1, 0, -1):
            for i in range(n):
                taps[k, i] = keep * (taps[k, i] + rates[k - 1] * (taps[k - 1, i] - taps[k, i]))
                out[t, k * n + i] = taps[k, i]
        for i in range(n):
            out[t, i] = taps[0, i] = signals[t, i]
        for i in range(out.shape[1] - n_taps * n):
            out[t, n_taps * n + i] = states[t, i]


@compiled(fastmath=SUMS)
def _layer(x: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """``out = max(0, x @ weights[:-1] + weights[-1])``, four inputs at a time."""
    n, zero = len(x), np.float32(0)
    for j in range(len(out)):
        out[j] = weights[n, j]
    for i in range(0, n - n % 4, 4):
        a, b, c, d = x[i], x[i + 1], x[i + 2], x[i + 3]
        wa, wb, wc, wd = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        for j in range(len(out)):
            out[j] += a * wa[j] + b * wb[j] + c * wc[j] + d * wd[j]
    for i in range(n - n % 4, n):
        for j in range(len(out)):
            out[j] += x[i] * weights[i, j]
    for j in range(len(out)):
        out[j] = out[j] if out[j] > zero else zero


@compiled(fastmath=SUMS)
def run_networks(
    features: np.ndarray, first: np.ndarray, second: np.ndarray, last: Floats, out: Floats
) -> None:
    """``out = [h[0], h[1], ..., 1] @ last.T``, where for each network k, in float32,

    h[k] = relu([relu([features, 1] @ first[k]), 1] @ second[k])
    """
    width = second.shape[2]
    lower, upper = np.empty(first.shape[2], np.float32), np.empty(len(first) * width, np.float32)
    for t in range(len(features)):
        for k in range(len(first)):
            _layer(features[t], first[k], lower)
            _layer(lower, second[k], upper[k * width : (k + 1) * width])
        for d in range(len(last)):
            total = last[d, -1]
            for j in range(len(upper)):
                total += last[d, j] * upper[j]
            out[t, d] = total


@compiled
def step_movement(
    x: Floats,
    missing: np.ndarray,
    mean: Floats,
    weights: Floats,
    offset: Floats,
    transition: Floats,
    drift: Floats,
    information: Floats,
    covariances: Floats,
    readout_offset: Floats,
    gain: Floats,
    limits: Floats,
    rates: Floats,
    taps: Floats,
    first: np.ndarray,
    second: np.ndarray,
    last: Floats,
    from_kalman: Floats,
    predicted: Floats,
    age: int,
    out: Floats,
) -> bool:
    """Decode ``x``, (1, neurons). Unless it is finite but for NaN at ``missing``, only return False.

    ``weights @ (x - mean)`` is the filter's evidence, and then the signals less ``offset``. Those go through
    `filter_means` at this ``age``, `apply_gain`, `remember` and `run_networks`, and

    out = the networks' output + the Kalman estimate @ from_kalman
    """
    n_states, n_wrong = len(drift), 0
    filled, sums = np.empty((1, len(mean))), np.empty((1, len(weights)))
    for i in range(len(mean)):
        n_wrong += (x[0, i] != x[0, i]) != missing[i]
        filled[0, i] = mean[i] if missing[i] else x[0, i]
    if n_wrong or not project(filled, mean, weights, sums):
        return False
    evidence, states, signals = np.empty((1, n_states)), np.empty((1, n_states)), np.empty((1, len(offset)))
    for i in range(n_states):
        evidence[0, i] = sums[0, i]
    for i in range(len(offset)):
        signals[0, i] = sums[0, n_states + i] + offset[i]
    filter_means(
        transition,
        drift,
        information,
        covariances[min(age, len(covariances) - 1) :],
        predicted,
        evidence,
        states,
    )
    features, kalman = np.empty((1, first.shape[1] - 1), np.float32), np.empty((1, len(gain)))
    remember(signals, states, np.zeros(1, np.bool_), rates, taps, features)
    run_networks(features, first, second, last, out)
    apply_gain(states, readout_offset, gain, limits, kalman)
    for k in range(len(gain)):
        for d in range(out.shape[1]):
            out[0, d] += kalman[0, k] * from_kalman[k, d]
    return True
