"""Each noise model's log-likelihood as a `Readout`.

Rates are (neurons, points) in Hz, and a variance is that of a one-second count. Simulated noise and
noise learned from recordings are both scored here. The independent models broadcast over leading axes.
"""

import numpy as np

from ..core.checks import Floats
from ..core.readout import Readout, SharedCovariance, SharedGain


def _log_ratio(rates: Floats) -> Floats:
    """log(rates), less a constant for each neuron that would only cost precision."""
    return np.log(rates / rates.max(axis=-1, keepdims=True))


def poisson(rates: Floats, fano: Floats | float = 1.0) -> Readout:
    """``(x log m - m) / fano`` for a count x with mean m."""
    return Readout({"rate": _log_ratio(rates) / fano, "second": -rates / fano})


def negative_binomial(rates: Floats, shape: Floats, duration: float, fano: Floats | float = 1.0) -> Readout:
    """``(x log m - (x + shape) log(m + shape)) / fano``, for windows of ``duration``."""
    excess = np.log1p(rates * duration / shape)
    return Readout({"rate": (_log_ratio(rates) - excess) / fano, "second": -shape / duration * excess / fano})


def shared_gain(rates: Floats, fano: Floats) -> Readout:
    """Poisson counts under one unknown gain for each sample: multinomial, given the population's total."""
    shares = rates / fano / (rates / fano).sum(axis=0)
    weights = {"rate": _log_ratio(shares) / fano, "second": np.zeros_like(shares)}
    return Readout(weights, gains=[SharedGain(shares, 1 / fano[:, 0])])


def gaussian(rates: Floats, variance: Floats, center: Floats) -> Readout:
    """``-(T (r - rate)² / variance + log variance) / 2``, expanded around each neuron's ``center``."""
    offset = rates - center[..., None]
    slope = offset / variance
    weights = {"rate": slope, "second": -slope * (center[..., None] + offset / 2)}
    if variance.shape[-1] == 1:
        return Readout(weights)
    return Readout(weights | {"square": -0.5 / variance, "constant": -0.5 * np.log(variance)}, center)


def correlated(shared: SharedCovariance) -> Readout:
    """``-T (z - mean)ᵀ precision (z - mean) / 2``, where z is the rate or its root."""
    slope, bias = shared.terms
    return Readout({shared.feature: slope, "second": bias}, covariances=[shared])
