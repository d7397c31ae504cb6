"""95% intervals for averages over rows that come in clusters: trials, groups or blocks of time."""

import numpy as np
from scipy.special import stdtrit

from ..core.checks import Floats, Indices

CONFIDENCE = 0.95


def mean_interval(terms: Floats, units: Indices) -> tuple[float, float]:
    """Student's interval with a cluster-robust standard error."""
    variance, n_units = _variance_of_mean(terms, units)
    half = _quantile(n_units) * np.sqrt(variance)
    return terms.mean() - half, terms.mean() + half


def share_interval(terms: Floats, units: Indices) -> tuple[float, float]:
    """Wilson's interval for a mean between 0 and 1, at the sample size that gives its variance."""
    variance, n_units = _variance_of_mean(terms, units)
    share = float(np.clip(terms.mean(), 0, 1))
    n = min(share * (1 - share) / variance, len(terms)) if variance > 1e-20 else n_units
    spread = _quantile(max(n_units, 2)) ** 2 / n
    half = np.sqrt(spread * share * (1 - share) + spread**2 / 4)
    low, high = (share + spread / 2 + np.array([-half, half])) / (1 + spread)
    return float(np.clip(low, 0, share)), float(np.clip(high, share, 1))


def median_interval(values: Floats, units: Indices) -> tuple[float, float]:
    """Woodruff's interval: that of the share below the median, read through the quantiles."""
    low, high = mean_interval((values <= np.median(values)).astype(float), units)
    if np.isnan(low):
        return low, high
    return tuple(np.quantile(values, np.clip(0.5 + np.array([-0.5, 0.5]) * (high - low), 0, 1)))


def _variance_of_mean(terms: Floats, units: Indices) -> tuple[float, int]:
    n_units = int(np.count_nonzero(np.bincount(units)))
    totals = np.bincount(units, terms - terms.mean())
    return (totals**2).sum() / len(terms) ** 2 * n_units / max(n_units - 1, 1), n_units


def _quantile(n_units: int) -> float:
    return stdtrit(n_units - 1, (1 + CONFIDENCE) / 2)
