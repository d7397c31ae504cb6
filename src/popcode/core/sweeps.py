"""Tells trials that were sorted by their stimulus from a stimulus that moved about."""

from collections.abc import Iterable

import numpy as np

from .checks import Floats, Indices
from .grids import wrap
from .spaces import Space

_MOST_CONDITIONS = 16  # more runs of one stimulus each are trials cut into bins, and blocks suit those
_SWEEP_CORRELATION = 0.98  # with time, which a random walk seldom reaches
_MOST_ROWS = 999_983  # enough to show their order; a prime, so that no cycle hides


def is_sweep(values: Floats, periods: Iterable[float | None]) -> bool:
    """Whether some dimension of (samples, dims) stimuli passes once over its range, up to jitter."""
    time = np.arange(len(values)) - (len(values) - 1) / 2
    for column, period in zip(values.T, periods, strict=True):
        steps = np.diff(column)
        if (steps > 0).any() != (steps < 0).any():
            return True
        path = np.r_[0, np.cumsum(wrap(steps, period) if period else steps)]
        path -= path.mean()
        has_trend = (path @ time) ** 2 > _SWEEP_CORRELATION**2 * (path @ path) * (time @ time)
        if has_trend and np.ptp(path) < 1.2 * (period or np.inf):
            return True
    return False


def is_sorted(values: Floats, periods: Iterable[float | None]) -> bool:
    """Whether (samples, dims) stimuli are trials sorted by stimulus.

    Contiguous blocks of such trials would each hold stimuli that no other block has.
    """
    changes = np.flatnonzero(np.diff(values, axis=0).any(axis=1)) + 1
    runs = values[np.r_[0, changes]]
    in_blocks = np.diff(changes, prepend=0, append=len(values)).min() > 1
    few = len(runs) <= _MOST_CONDITIONS and len(np.unique(runs, axis=0)) == len(runs)
    return (in_blocks and few) or is_sweep(values, periods)


def is_sorted_on(space: Space, points: Indices) -> bool:
    """`is_sorted`, for stimuli that are given as the numbers of a space's points."""
    some = np.linspace(0, len(points) - 1, min(len(points), _MOST_ROWS)).round().astype(np.intp)
    return is_sorted(space.as_columns(space.points[points[some]]), space.periods)
