"""Folds that keep a group, or neighboring time bins, on one side of a split."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..kernels.compiled import compiled
from .checks import Floats, Indices
from .spaces import wrap

_BLOCK_ROWS = 2**18
_MOST_CONDITIONS = 16  # more runs of one stimulus each are trials cut into bins, and blocks suit those
_LONGEST_RUN = 2 / 3  # a run with more of the rows would leave too few to train on, and is cut
_SWEEP_CORRELATION = 0.98  # with time, which a random walk seldom reaches


def _paired_groups(groups: Any, n_rows: int) -> Any:
    if groups.shape != (n_rows,):
        raise ValueError(f"groups must have one value for each of the {n_rows} rows, but has {groups.shape}.")
    return groups


def group_codes(groups: ArrayLike, n_rows: int) -> Indices:
    """Groups as 0, 1, 2, ... in order of appearance."""
    return pd.factorize(_paired_groups(np.asarray(groups), n_rows), use_na_sentinel=False)[0]


def run_starts(groups: Any, n_rows: int) -> Indices:
    """The first row of each run of consecutive time bins. A new value in ``groups`` starts a new run.

    ``groups`` may be on disk, and is read in blocks.
    """
    if groups is None:
        return np.zeros(min(n_rows, 1), dtype=np.intp)
    is_array = isinstance(getattr(groups, "dtype", None), np.dtype) and not any(
        hasattr(groups, name) for name in ("values", "dask")
    )
    values = _paired_groups(groups if is_array else np.asarray(groups), n_rows)
    starts = [run_starts(None, n_rows)]
    for first in range(0, n_rows, _BLOCK_ROWS):
        block = np.asarray(values[first : first + _BLOCK_ROWS + 1])
        codes = block if block.dtype.kind in "biu" else group_codes(block, len(block))
        starts.append(first + 1 + np.flatnonzero(codes[1:] != codes[:-1]))
    return np.concatenate(starts)


def mark_borders(starts: Indices, n_rows: int) -> np.ndarray:
    """(rows + 1,), true at each of the runs' ``starts`` and after the last row."""
    borders = np.zeros(n_rows + 1, dtype=bool)
    borders[starts] = borders[-1] = True
    return borders


def assign_folds(
    n_rows: int, n_folds: int, *, strata: ArrayLike | None = None, groups: ArrayLike | None = None
) -> Indices:
    """A fold for each row, with no randomness: each fold is a contiguous block of every stratum.

    ``strata`` (class labels) are spread over all folds, so trials may be sorted by class. A group is never
    split, and counts toward the stratum of its first row. With too few groups, some folds stay empty.
    """
    if groups is None:
        stratum = np.zeros(n_rows, dtype=np.intp) if strata is None else group_codes(strata, n_rows)
        return deal_units(stratum, stratum[:0], n_folds)
    unit = group_codes(groups, n_rows)
    firsts = first_rows(unit)
    stratum = np.zeros_like(firsts) if strata is None else group_codes(strata, n_rows)[firsts]
    return deal_units(stratum, np.bincount(unit), n_folds)[unit]


def first_rows(units: Indices) -> Indices:
    """The first row of each of the units 0, 1, 2, ... that has any."""
    firsts = np.full(units.max() + 1, len(units))
    np.minimum.at(firsts, units, np.arange(len(units)))
    return firsts[firsts < len(units)]


@compiled
def deal_units(stratum: Indices, sizes: Indices, n_folds: int) -> Indices:
    """Write each unit's fold over its ``stratum``. Without ``sizes``, a unit is one row."""
    n_strata = 0
    for own in stratum:
        n_strata = max(n_strata, own + 1)
    counts = np.zeros((4, n_strata), dtype=np.intp)
    rows_in, units_in, rows_before, turn = counts[0], counts[1], counts[2], counts[3]
    for i in range(len(stratum)):
        rows_in[stratum[i]] += sizes[i] if len(sizes) else 1
        units_in[stratum[i]] += 1
    for own in range(1, n_strata):
        turn[own] = turn[own - 1] + units_in[own - 1]
    for i in range(len(stratum)):
        own, size = stratum[i], sizes[i] if len(sizes) else 1
        # Strata too small to reach every fold take turns, so that no fold is left out by all of them.
        is_small = units_in[own] <= n_folds
        stratum[i] = (
            turn[own] % n_folds if is_small else int(n_folds * (rows_before[own] + size / 2) / rows_in[own])
        )
        rows_before[own] += size
        turn[own] += 1
    return stratum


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
    numbers = np.zeros(len(values), dtype=np.intp)
    numbers[1:] = values[1:] != values[:-1]
    return numbers.cumsum(out=numbers)


def repeat_rate(classes: Indices) -> float:
    """How often a class follows itself: 0 in a random order, and near 1 in a slow series."""
    by_chance = ((np.bincount(classes) / len(classes)) ** 2).sum()
    return ((classes[1:] == classes[:-1]).mean() - by_chance) / (1 - by_chance) if by_chance < 1 else 0.0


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
