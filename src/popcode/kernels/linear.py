"""The live step of the decoders that are linear in the activity."""

import numpy as np

from . import Floats
from .compiled import SUMS, compiled


@compiled(fastmath=SUMS)
def project(X: Floats, mean: Floats, weights: Floats, out: Floats) -> bool:
    """``out = (X - mean) @ weights.T``. Stops, and returns False, at a row of ``X`` that is not finite."""
    last = len(weights) - 1
    for t in range(len(X)):
        for k in range(0, last + 1, 2):  # two outputs at a time, so that each load serves two products
            other = min(k + 1, last)
            first, second = 0.0, 0.0
            for i in range(len(mean)):
                x = X[t, i] - mean[i]
                first += x * weights[k, i]
                second += x * weights[other, i]
            out[t, k], out[t, other] = first, second
        if not np.isfinite(out[t, 0]):
            return False
    return True


@compiled
def sum_lags(shares: Floats, starts: np.ndarray, center: Floats, pending: Floats, out: Floats) -> None:
    """``out[t] = center + Σ_lag shares[t - lag, lag]``, back to the last bin where ``starts`` is true.

    A row of ``shares`` is a flat (lags, dims). So is ``pending``, which holds what earlier bins add to the
    next ones, and is updated.
    """
    dims = len(center)
    for t in range(len(shares)):
        if starts[t]:
            for k in range(len(pending)):
                pending[k] = 0.0
        for k in range(dims):
            out[t, k] = center[k] + pending[k] + shares[t, k]
        for k in range(dims, len(pending)):
            pending[k - dims] = pending[k] + shares[t, k]
