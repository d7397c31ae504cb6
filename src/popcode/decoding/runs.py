"""Runs of consecutive time bins."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..core.durations import is_samples
from ..core.runs import mark_borders, run_starts


def runs_of(X: Any, groups: ArrayLike | None) -> ArrayLike | None:
    """``groups``, or without them those of `Samples`, or the epoch of each row of a TsdFrame."""
    if groups is None and is_samples(X):
        return X.groups
    if groups is None and hasattr(X, "time_support"):
        return np.searchsorted(X.time_support.start, X.t, side="right")
    return groups


def borders_of(X: Any, groups: ArrayLike | None, n_rows: int) -> np.ndarray:
    """(rows + 1,), true before the first row of each run and after the last row."""
    return mark_borders(run_starts(runs_of(X, groups), n_rows), n_rows)


class Runs(NamedTuple):
    """Time bins, with their `borders_of` and any durations.

    ``X`` is an `Activity`, unless a user's own likelihood reads it.
    """

    X: Any
    borders: np.ndarray
    duration: Any = None
