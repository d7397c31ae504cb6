"""Folds that keep a group, or neighboring time bins, on one side of a split."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .checks import Floats, Indices
from .spaces import wrap

_MOST_CONDITIONS = 16  # more runs of one stimulus each are trials cut into bins, and blocks suit those
_LONGEST_RUN = 2 / 3  # a run with more of the rows would leave too few to train on, and is cut
_SWEEP_CORRELATION = 0.98  # with time, which a random walk seldom reaches


def group_codes(groups: ArrayLike, n_rows: int) -> Indices:
    """Groups as 0, 1, 2, ... in order of appearance."""
    values = np.asarray(groups)
    if values.shape != (n_rows,):
        raise ValueError(f"groups must have one value for each of the {n_rows} rows, but has {values.shape}.")
    return pd.factorize(values, use_na_sentinel=False)[0]


def run_starts(groups: ArrayLike | None, n_rows: int) -> Indices:
    """The first row of each run of consecutive time bins. A new value in ``groups`` starts a new run."""
    if groups is None:
        return np.zeros(min(n_rows, 1), dtype=np.intp)
    return np.flatnonzero(np.diff(group_codes(groups, n_rows), prepend=-1))


def assign_folds(
    n_rows: int, n_folds: int, *, strata: ArrayLike | None = None, groups: ArrayLike | None = None
) -> Indices:
    """A fold for each row, with no randomness: each fold is a contiguous block of every stratum.

    ``strata`` (class labels) are spread over all folds, so trials may be sorted by class. A group is never
    split, and counts toward the stratum of its first row. With too few groups, some folds stay empty.
    """
    unit = np.arange(n_rows) if groups is None else group_codes(groups, n_rows)
    sizes = np.bincount(unit)
    stratum = np.zeros(n_rows, dtype=np.intp) if strata is None else group_codes(strata, n_rows)
    if groups is not None:
        stratum = stratum[np.unique(unit, return_index=True)[1]]
    order = np.argsort(stratum, kind="stable")
    rows_in, units_in = np.bincount(stratum, sizes), np.bincount(stratum)
    own = stratum[order]
    middle = np.cumsum(sizes[order]) - sizes[order] / 2 - (np.cumsum(rows_in) - rows_in)[own]
    blocks = (n_folds * middle / rows_in[own]).astype(np.intp)
    # Strata too small to reach every fold take turns, so that no fold is left out by all of them.
    folds = np.empty_like(blocks)
    folds[order] = np.where(units_in[own] <= n_folds, np.arange(len(order)) % n_folds, blocks)
    return folds[unit]


def time_folds(n_folds: int, runs: Indices, classes: Indices | None, balanced: bool = False) -> Indices:
    """Blocks of time that end where ``runs`` do, so that the bins of a trial stay together.

    Each class has blocks of its own if ``balanced``, or if that lets more be both learned and held out.
    """
    if has_long_run(runs):
        return assign_folds(len(runs), n_folds, strata=classes)
    folds = assign_folds(len(runs), n_folds, groups=runs)
    if classes is None:
        return folds
    by_class = assign_folds(len(runs), n_folds, strata=classes, groups=runs)
    return by_class if balanced else max(folds, by_class, key=lambda folds: spans_folds(folds, classes).sum())


def spans_folds(folds: Indices, classes: Indices) -> np.ndarray:
    """Whether each class lies in more than one fold, as it must to be both learned and held out."""
    present = np.zeros((folds.max() + 1, classes.max() + 1), dtype=bool)
    present[folds, classes] = True
    return present.sum(axis=0) > 1


def has_long_run(runs: Indices) -> bool:
    return np.bincount(runs).max() > _LONGEST_RUN * len(runs)


def number_runs(values: np.ndarray) -> Indices:
    """The number of each row's run of equal values."""
    return np.concatenate([[0], np.cumsum(values[1:] != values[:-1])])


def repeat_rate(classes: Indices) -> float:
    """How often a class follows itself: 0 in a random order, and near 1 in a slow series."""
    by_chance = ((np.bincount(classes) / len(classes)) ** 2).sum()
    return ((np.diff(classes) == 0).mean() - by_chance) / (1 - by_chance) if by_chance < 1 else 0.0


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
