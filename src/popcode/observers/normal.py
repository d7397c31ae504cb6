"""Mixtures of Gaussians, in SIMD loops. A mixture is three rows: weights, means, and one over each sd."""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from ..core.checks import Floats
from ..kernels.compiled import SUMS, compiled
from ..kernels.simd import exp

_HEIGHT = 1 / math.sqrt(2 * math.pi)


def _tail_polynomial() -> tuple[float, ...]:
    """With t = 4 / (4 + u), the normal tail is exp(-u² / 2) t times a polynomial in t, to 10 digits."""
    series = Chebyshev.interpolate(lambda t: erfcx((4 / t - 4) / math.sqrt(2)) / (2 * t), 13, domain=(0, 1))
    return tuple(series.convert(kind=Polynomial).coef[::-1].tolist())


_TAIL = _tail_polynomial()


@compiled
def normal_pdf(u: float) -> float:
    """The standard normal density."""
    return _HEIGHT * exp(-0.5 * u * u)


@compiled
def normal_cdf(u: float) -> float:
    """The standard normal distribution function, with full relative accuracy in the lower tail."""
    t, polynomial = 4 / (4 + abs(u)), 0.0
    for k in range(len(_TAIL)):
        polynomial = polynomial * t + _TAIL[k]
    tail = exp(-0.5 * u * u) * t * polynomial
    return tail if u < 0 else 1 - tail


@compiled
def smaller_tails(low: float, high: float) -> tuple[float, float]:
    """The span, or its mirror image if that is further down, where the distribution function is precise."""
    return min(low, -high), min(high, -low)


@compiled
def normal_mass(low: float, high: float) -> float:
    """The standard normal mass from ``low`` to ``high``."""
    low, high = smaller_tails(low, high)
    return normal_cdf(high) - (normal_cdf(low) if low > -math.inf else 0.0)


@compiled
def density(mixture: Floats, value: float) -> float:
    """The mixture's density at ``value``."""
    weights, means, sharpness = mixture[0], mixture[1], mixture[2]
    terms = np.empty(len(weights))
    for i in range(len(terms)):
        terms[i] = weights[i] * sharpness[i] * normal_pdf((value - means[i]) * sharpness[i])
    return total(terms)


@compiled
def _tail(mixture: Floats, edge: float, side: float) -> float:
    if math.isinf(edge):
        return 0.0
    weights, means, sharpness = mixture[0], mixture[1], mixture[2]
    terms = np.empty(len(weights))
    for i in range(len(terms)):
        terms[i] = weights[i] * normal_cdf(side * (means[i] - edge) * sharpness[i])
    return total(terms)


@compiled
def probabilities(mixture: Floats, spans: Floats, origin: float, out: Floats) -> None:
    """The mixture's mass in each span (low, high) less ``origin``, or its density where the two are equal.

    A mass is a difference of the smaller tails, and neighboring spans share one.
    """
    edge = side = beyond = math.nan
    for i in range(len(spans)):
        low, high = spans[i, 0] - origin, spans[i, 1] - origin
        if low == high:
            out[i] = density(mixture, low)
            continue
        own = 1.0 if high == math.inf or low > mixture[1, mixture.shape[1] // 2] else -1.0
        before = beyond if low == edge and own == side else _tail(mixture, low, own)
        edge, side, beyond = high, own, _tail(mixture, high, own)
        out[i] = side * (before - beyond)


@compiled(fastmath=SUMS)
def total(terms: Floats) -> float:
    """The sum. It stands apart because reordering would undo the rounding trick in ``exp``."""
    result = 0.0
    for i in range(len(terms)):
        result += terms[i]
    return result
