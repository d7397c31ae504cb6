"""Where one run of consecutive time bins ends and the next begins."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.splits import run_starts


def runs_of(X: Any, groups: ArrayLike | None) -> ArrayLike | None:
    """``groups``, or without them the epoch of each row of a TsdFrame."""
    if groups is None and hasattr(X, "time_support"):
        return np.searchsorted(X.time_support.start, X.t, side="right")
    return groups


def mark_starts(groups: ArrayLike | None, n_rows: int) -> np.ndarray:
    """Whether each row is the first of a run."""
    starts = np.zeros(n_rows, dtype=bool)
    starts[run_starts(groups, n_rows)] = True
    return starts
