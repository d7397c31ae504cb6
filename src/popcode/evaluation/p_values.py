"""P-values from real and permuted scores, corrected for all the time bins that were tested."""

import numpy as np
from scipy import ndimage

from ..core.checks import Floats

CORRECTIONS = ("max", "cluster")
SIGNIFICANT = 0.05

_TIE = 1e-9
_CLUSTER_THRESHOLD = 1.645  # standard deviations of the null: p = 0.05 in one bin


def p_values(real: Floats, null: Floats, higher_is_better: bool, correction: str = "max") -> Floats:
    """For (populations, bins, ...) scores. The chance of any false positive among them all is p.

    A permutation that ties the real score counts against it.
    """
    if np.isnan(real).all():
        return np.full(real.shape, np.nan)
    z = _standardize(np.concatenate([real[None], null]) * (1 if higher_is_better else -1))
    return _by_cluster(z) if correction == "cluster" else _by_max(z)


def _standardize(scores: Floats) -> Floats:
    """Put the bins on one scale. The real scores, which come first, are treated like any permutation's."""
    sd = scores.std(axis=0)
    # A nearly silent bin has hardly any spread, and its rare steps would swamp the maximum.
    return np.nan_to_num((scores - scores.mean(axis=0)) / np.maximum(sd, max(np.median(sd), _TIE**0.5)))


def _by_max(z: Floats) -> Floats:
    """Westfall and Young's step-down test: a bin against the null's maximum over it and weaker ones."""
    flat = z.reshape(len(z), -1)
    rising = np.argsort(flat[0])
    maxima = np.maximum.accumulate(flat[:, rising], axis=1)
    shares = (maxima >= maxima[0] - _TIE).mean(axis=0)
    p = np.empty(len(rising))
    p[rising] = np.maximum.accumulate(shares[::-1])[::-1]
    return p.reshape(z.shape[1:])


def _by_cluster(z: Floats) -> Floats:
    """Maris and Oostenveld's test: each stretch's summed z against the null's largest. Other bins get 1."""
    in_time = np.zeros((3,) * z.ndim, dtype=bool)  # clusters don't reach across permutations or populations
    in_time[1, 1] = ndimage.generate_binary_structure(z.ndim - 2, 1)
    clusters, _ = ndimage.label(z > _CLUSTER_THRESHOLD, in_time)
    masses = np.bincount(clusters.ravel(), (z * (clusters > 0)).ravel())[clusters]
    largest = np.sort(masses.reshape(len(z), -1).max(axis=1))
    return (len(z) - np.searchsorted(largest, masses[0] - _TIE)) / len(z)
