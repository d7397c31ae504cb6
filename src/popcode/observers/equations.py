"""The fusion models' equations for Gaussian cues, one trial at a time.

``x`` and ``y`` are the audio and visual cues less the prior's mean. ``a``, ``v`` and ``p`` are the
precisions (one over the variance) of the two cues and of the source prior, so that an absent cue or a flat
prior is simply a zero. Each function is symmetric: swap ``x, a`` with ``y, v`` for the other sense.
"""

import math

from ..kernels.compiled import compiled
from ..kernels.simd import exp


@compiled
def precision(sd: float) -> float:
    """One over the variance, kept small enough that two of them can be multiplied."""
    return min(1 / (sd * sd), 1e150)


@compiled
def alone(x: float, a: float, p: float) -> tuple[float, float]:
    """The mean and variance of a source, from one cue and the prior."""
    variance = 1 / (a + p)
    return a * variance * x, variance


@compiled
def fused(x: float, y: float, a: float, v: float, p: float) -> tuple[float, float]:
    """The mean and variance of one source behind both cues (Ernst & Banks 2002)."""
    variance = 1 / (a + v + p)
    return a * variance * x + v * variance * y, variance


@compiled
def ridge(
    x: float, y: float, a: float, v: float, sigma_o: float, sigma_d: float
) -> tuple[float, float, float]:
    """The audio source's mean and variance, and its covariance with the visual one, under the ridge prior."""
    if sigma_o == sigma_d == math.inf:
        mean, variance = alone(x, a, 0.0)
        return mean, variance, 0.0
    # The prior's precision is across / unit on the sources' difference, and along on their sum.
    # As a fraction, it is exact for a sigma_o of both zero and infinity.
    across, along = 1 / (1 + 2 * sigma_o**2), precision(sigma_d) / 2
    unit = 1.0 if sigma_o == math.inf else 2 * sigma_o**2 * across
    own = across + along * unit
    scale = 1 / (a * v * unit + (a + v) * own + 4 * across * along)
    variance, covariance = (v * unit + own) * scale, (across - along * unit) * scale
    return a * variance * x + v * covariance * y, variance, covariance


@compiled
def conflict(x: float, y: float, a: float, v: float, p: float) -> float:
    """The exponent of p(x | two sources) / p(x | one source) (Körding et al. 2007)."""
    separate = x * x * (p * (1 / (a + p))) + y * y * (p * (1 / (v + p)))
    return ((x - y) ** 2 - separate) * (0.5 * a * v * (1 / (a + v + p)))


@compiled
def common_weight(a: float, v: float, p: float, p_common: float) -> float:
    """``p_common`` times p(x | one source) / p(x | two sources), for cues with no conflict."""
    return p_common * math.sqrt(1 + a * v * (1 / (a + v + p)) / p)


@compiled
def common_cause(x: float, y: float, a: float, v: float, p: float, p_common: float) -> float:
    """p(one source | x, y). The two densities underflow for cues far apart, so only their ratio is formed."""
    common = common_weight(a, v, p, p_common)
    return common / (common + (1 - p_common) * exp(min(max(conflict(x, y, a, v, p), -600.0), 700.0)))


@compiled
def mix(weight: float, common: float, separate: float) -> float:
    """A quantity averaged over the two causal structures."""
    return weight * common + (1 - weight) * separate
