"""Probabilities under a mixture of Gaussians. A mixture is three rows: weights, means, and 1 / sd."""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from . import Floats
from .compiled import SUMS, compiled
from .simd import exp

# With t = 4 / (4 + z), the normal tail beyond z is exp(-z² / 2) t times this polynomial in t, to 10 digits.
# Unlike the C library's erfc, it lets a loop use SIMD.
_TAIL = Chebyshev.interpolate(lambda t: erfcx((4 / t - 4) / math.sqrt(2)) / (2 * t), 13, domain=(0, 1))
_TAIL_COEFFICIENTS = tuple(_TAIL.convert(kind=Polynomial).coef[::-1].tolist())


@compiled
def normal_pdf(z: float) -> float:
    """The standard normal density."""
    return exp(-0.5 * z * z) * (1 / math.sqrt(2 * math.pi))


@compiled
def normal_cdf(z: float) -> float:
    """The standard normal distribution function Φ, with full relative accuracy in the lower tail."""
    t, polynomial = 4 / (4 + abs(z)), 0.0
    for k in range(len(_TAIL_COEFFICIENTS)):
        polynomial = polynomial * t + _TAIL_COEFFICIENTS[k]
    tail = exp(-0.5 * z * z) * t * polynomial
    return tail if z < 0 else 1 - tail


@compiled
def normal_mass(low: float, high: float) -> float:
    """Φ(high) - Φ(low). A span above zero is mirrored into the lower tail, where Φ keeps its digits."""
    low, high = min(low, -high), min(high, -low)
    return normal_cdf(high) - (normal_cdf(low) if low > -math.inf else 0.0)


@compiled
def mixture_probabilities(mixture: Floats, spans: Floats, origin: float, out: Floats) -> None:
    """Σ weight × (Φ((high - mean) / sd) - Φ((low - mean) / sd)) for each (low, high) of ``spans - origin``.

    Where the two are equal, it is the density there. A mass is a difference of the two upper tails for a span
    above the middle component, and of the lower ones otherwise. Neighboring spans share a tail.
    """
    last_edge = last_side = last_tail = math.nan
    for i in range(len(spans)):
        low, high = spans[i, 0] - origin, spans[i, 1] - origin
        if low == high:
            out[i] = _density(mixture, low)
            continue
        side = 1.0 if high == math.inf or low > mixture[1, mixture.shape[1] // 2] else -1.0
        first_tail = last_tail if low == last_edge and side == last_side else _tail(mixture, low, side)
        last_edge, last_side, last_tail = high, side, _tail(mixture, high, side)
        out[i] = side * (first_tail - last_tail)


@compiled
def _density(mixture: Floats, value: float) -> float:
    weights, means, inverse_sds = mixture[0], mixture[1], mixture[2]
    terms = np.empty(len(weights))
    for i in range(len(terms)):
        terms[i] = weights[i] * inverse_sds[i] * normal_pdf((value - means[i]) * inverse_sds[i])
    return total(terms)


@compiled
def _tail(mixture: Floats, edge: float, side: float) -> float:
    """The mass above ``edge`` for the ``side`` 1, and below it for -1."""
    if math.isinf(edge):
        return 0.0
    weights, means, inverse_sds = mixture[0], mixture[1], mixture[2]
    terms = np.empty(len(weights))
    for i in range(len(terms)):
        terms[i] = weights[i] * normal_cdf(side * (means[i] - edge) * inverse_sds[i])
    return total(terms)


@compiled(fastmath=SUMS)
def total(terms: Floats) -> float:
    """The sum. It stands apart because the reordering that it allows would undo the rounding in ``exp``."""
    result = 0.0
    for i in range(len(terms)):
        result += terms[i]
    return result
