"""The normal distribution in one and two dimensions."""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx, roots_sh_legendre

from .compiled import compiled
from .simd import exp

# With t = 4 / (4 + z), the normal tail beyond z is exp(-z² / 2) t times this polynomial in t, to 10 digits.
# Unlike the C library's erfc, it lets a loop use SIMD.
_TAIL = Chebyshev.interpolate(lambda t: erfcx((4 / t - 4) / math.sqrt(2)) / (2 * t), 13, domain=(0, 1))
_TAIL_COEFFICIENTS = tuple(_TAIL.convert(kind=Polynomial).coef[::-1].tolist())
_NODES, _WEIGHTS = map(np.array, roots_sh_legendre(12))  # enough to give Owen's T to 10 digits as well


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
def bivariate_cdf(h: float, k: float, correlation: float) -> float:
    """p(X < h and Y < k) for two standard normals, by Owen's (1956) formula."""
    below_h, below_k, residual = normal_cdf(h), normal_cdf(k), 1 - correlation * correlation
    if max(abs(h), abs(k)) > 7:  # one of the two is all but certain, or all but impossible
        return below_h * below_k
    if residual < 1e-12:
        return min(below_h, below_k) if correlation > 0 else max(below_h + below_k - 1, 0.0)
    h, k, scale = h or 1e-100, k or 1e-100, 1 / math.sqrt(residual)
    wedges = _owens_t(h, (k - correlation * h) * scale) + _owens_t(k, (h - correlation * k) * scale)
    return (below_h + below_k - ((h < 0) != (k < 0))) / 2 - wedges


@compiled
def _owens_t(h: float, g: float) -> float:
    """T(h, g / h), where T(h, a) = ∫ exp(-h² (1 + x²) / 2) / (2π (1 + x²)) dx from 0 to a."""
    larger, smaller = max(abs(h), abs(g)), min(abs(h), abs(g))
    a, t = smaller / larger, 0.0
    for i in range(len(_NODES)):
        square = 1 + (a * _NODES[i]) ** 2
        t += _WEIGHTS[i] * exp(-0.5 * larger * larger * square) / square
    t *= a / (2 * math.pi)
    if abs(g) > abs(h):  # the long integral follows from the short one, with h and g swapped
        tail_h, tail_g = normal_cdf(-abs(h)), normal_cdf(-abs(g))
        t = (tail_h + tail_g) / 2 - tail_h * tail_g - t
    return math.copysign(t, h * g)
