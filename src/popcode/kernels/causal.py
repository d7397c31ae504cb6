"""Causal inference for Gaussian cues, one trial at a time (Körding et al. 2007).

``x_a`` and ``x_v`` are the cues, measured from the prior's mean. ``a``, ``v`` and ``p`` are the variances of
the two cues and of the prior. With D = a v + a p + v p:

    p(x | C=1) = exp(-((x_v - x_a)² p + x_v² a + x_a² v) / 2D) / (2π √D)
    p(x | C=2) = N(x_a; 0, a + p) N(x_v; 0, v + p)

Both underflow for cues far apart, so only their ratio is formed: `ratio_without_conflict` × exp(-`conflict`).
A cue is multiplied by its weight, and never divided, so that a loop over cues can make each weight once.
"""

import math

import numpy as np

from . import Floats
from .compiled import compiled
from .simd import exp, log


@compiled
def fused(x_a: float, x_v: float, a: float, v: float, p: float) -> tuple[float, float]:
    """The mean (x_a/a + x_v/v) / (1/a + 1/v + 1/p) and the variance of one source behind both cues."""
    share = p * (1 / (a * v + a * p + v * p))
    return x_a * (v * share) + x_v * (a * share), a * v * share


@compiled
def alone(x_a: float, a: float, p: float) -> tuple[float, float]:
    """The mean (x_a/a) / (1/a + 1/p) and the variance of a source behind one cue."""
    weight = p * (1 / (a + p))
    return x_a * weight, a * weight


@compiled
def conflict(x_a: float, x_v: float, a: float, v: float, p: float) -> float:
    """The exponent of p(x | C=2) less that of p(x | C=1). It grows as the cues move apart."""
    squares = (x_v - x_a) ** 2 - x_a**2 * (a * (1 / (a + p))) - x_v**2 * (v * (1 / (v + p)))
    return squares * (p * (1 / (a * v + a * p + v * p)) / 2)


@compiled
def ratio_without_conflict(a: float, v: float, p: float) -> float:
    """p(x | C=1) / p(x | C=2) where `conflict` is 0: the root of (a + p)(v + p) / D."""
    return math.sqrt((a + p) * (v + p) * (1 / (a * v + a * p + v * p)))


@compiled
def common_cause(x_a: float, x_v: float, a: float, v: float, p: float, p_common: float) -> float:
    """c = p(C=1 | x) = p_common p(x | C=1) / (p_common p(x | C=1) + (1 - p_common) p(x | C=2))."""
    one = p_common * ratio_without_conflict(a, v, p)
    two = (1 - p_common) * exp(min(max(conflict(x_a, x_v, a, v, p), -600.0), 700.0))  # within a float's range
    return one / (one + two)


@compiled
def log_density(x: float, variance: float) -> float:
    """log N(x; 0, variance). An absent cue, whose variance stands in for infinity, gives 0."""
    return -(x**2 * (1 / variance) + log(2 * math.pi * variance)) / 2 * (variance < 5e99)


@compiled
def causal_percepts(
    x_a: Floats, a: Floats, x_v: Floats, v: Floats, p: float, p_common: float, threshold: Floats
) -> Floats:
    """The two estimates, their variances, their covariance, c, and log p(x | C=1 and 2): (8, trials).

    The posterior is the mixture c × fused + (1 - c) × alone. The estimate is its mean where ``threshold`` is
    NaN. Elsewhere it is the fused one if c is above the threshold, and the one alone if not.
    """
    out = np.empty((8, len(x_a)))
    for i in range(len(x_a)):
        c = common_cause(x_a[i], x_v[i], a[i], v[i], p, p_common)
        mean, variance = fused(x_a[i], x_v[i], a[i], v[i], p)
        alone_a, var_a = alone(x_a[i], a[i], p)
        alone_v, var_v = alone(x_v[i], v[i], p)
        weight = c if math.isnan(threshold[i]) else 1.0 * (c > threshold[i])
        out[0, i] = weight * mean + (1 - weight) * alone_a
        out[1, i] = weight * mean + (1 - weight) * alone_v
        out[2, i] = c * variance + (1 - c) * var_a + c * (1 - c) * (mean - alone_a) ** 2
        out[3, i] = c * variance + (1 - c) * var_v + c * (1 - c) * (mean - alone_v) ** 2
        out[4, i] = c * variance + c * (1 - c) * (mean - alone_a) * (mean - alone_v)
        out[5, i] = c
        out[7, i] = log_density(x_a[i], a[i] + p) + log_density(x_v[i], v[i] + p)
        out[6, i] = (
            out[7, i] + log(ratio_without_conflict(a[i], v[i], p)) - conflict(x_a[i], x_v[i], a[i], v[i], p)
        )
    return out
