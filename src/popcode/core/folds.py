"""Folds that keep a group, or neighboring time bins, on one side of a split."""

import numbers
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import check_cv

from .checks import Indices, check_count

_LONGEST_RUN = 2 / 3  # a run with more of the rows would leave too few to train on, and is cut
_LARGEST_GROUP = 0.55  # leaving out a larger share of the rows would leave too little to learn from
_SERIES = 0.5  # targets that repeat this much more than by chance are time bins, not trials


def check_groups(groups: Any, n_rows: int) -> Any:
    if groups.shape != (n_rows,):
        raise ValueError(f"groups must have one value for each of the {n_rows} rows, but has {groups.shape}.")
    return groups


def group_codes(groups: ArrayLike, n_rows: int) -> Indices:
    """Groups as 0, 1, 2, ... in order of appearance."""
    return pd.factorize(check_groups(np.asarray(groups), n_rows), use_na_sentinel=False)[0]


def assign_folds(
    n_rows: int, n_folds: int, *, strata: ArrayLike | None = None, groups: ArrayLike | None = None
) -> Indices:
    """A fold for each row, with no randomness: each fold is a contiguous block of every stratum.

    ``strata`` (class labels) are spread over all folds, so trials may be sorted by class. A group is never
    split, and counts toward the stratum of its first row. With too few groups, some folds stay empty.
    """
    # A unit is what must stay whole: a group, or else a row.
    stratum = np.zeros(n_rows, dtype=np.intp) if strata is None else group_codes(strata, n_rows)
    unit, sizes = np.arange(n_rows), np.ones(n_rows, dtype=np.intp)
    if groups is not None:
        unit = group_codes(groups, n_rows)
        stratum, sizes = stratum[first_rows(unit)], np.bincount(unit)
    order = np.argsort(stratum, kind="stable")
    stratum, sizes = stratum[order], sizes[order]
    rows_in = np.bincount(stratum, sizes)
    middle = sizes.cumsum() - sizes / 2 - (rows_in.cumsum() - rows_in)[stratum]  # within its stratum
    # Strata too small to reach every fold take turns, so that no fold is left out by all of them.
    is_small = (np.bincount(stratum) <= n_folds)[stratum]
    folds = np.empty(len(order), dtype=np.intp)
    folds[order] = np.where(is_small, np.arange(len(order)) % n_folds, n_folds * middle / rows_in[stratum])
    return folds[unit]


def first_rows(units: Indices) -> Indices:
    """The first row of each of the units 0, 1, 2, ... that has any."""
    firsts = np.full(units.max() + 1, len(units))
    np.minimum.at(firsts, units, np.arange(len(units)))
    return firsts[firsts < len(units)]


def is_constant_within(groups: Indices, values: np.ndarray) -> bool:
    """Whether each group has one value."""
    return bool((values == values[first_rows(groups)[groups]]).all())


def ranks_within(groups: Indices) -> Indices:
    """For each row, how many earlier rows its group has."""
    counts, ranks = np.bincount(groups), np.empty(len(groups), dtype=np.intp)
    ranks[np.argsort(groups, kind="stable")] = np.arange(len(groups)) - np.repeat(
        counts.cumsum() - counts, counts
    )
    return ranks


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


def group_keys(groups: Any, n_rows: int) -> np.ndarray:
    """A number for each row's group that is the same in every batch."""
    codes = group_codes(groups, n_rows)
    names = np.asarray(groups)[first_rows(codes)]
    return pd.util.hash_array(names.astype(str).astype(object)).take(codes)


def inner_folds(
    cv: Any, points: Indices, strata: Indices | None, groups: np.ndarray | None, classes: bool
) -> tuple[Indices, int]:
    """The folds inside a fit, which choose its smoothing and calibrate it: each row's, and their number.

    ``points`` are the rows' targets, which are ``classes`` or not. Each of ``strata`` reaches every fold.
    """
    if not isinstance(cv, numbers.Number):
        return _from_splitter(cv, points, groups)
    n_folds = check_count("cv", cv, 2)
    if groups is not None:
        folds = assign_folds(len(points), n_folds, strata=strata, groups=groups)
        if _leaves_enough(folds, points * classes):
            return folds, n_folds
    if (classes or strata is None) and repeat_rate(points) > _SERIES:
        folds = time_folds(n_folds, number_runs(points), strata)
        if _leaves_enough(folds, points * classes):
            return folds, n_folds
    return assign_folds(len(points), n_folds, strata=strata), n_folds


def _leaves_enough(folds: Indices, classes: Indices) -> bool:
    confined = np.count_nonzero(~spans_folds(folds, classes)[classes])
    return bool(max(np.bincount(folds).max(), confined) <= _LARGEST_GROUP * len(folds))


def _from_splitter(cv: Any, points: Indices, groups: np.ndarray | None) -> tuple[Indices, int]:
    tests = [test for _, test in check_cv(cv).split(points[:, None], points, groups)]
    if len(tests) < 2 or not np.array_equal(np.sort(np.concatenate(tests)), np.arange(len(points))):
        raise ValueError(f"cv must be a number of folds, or hold each row out exactly once, but got {cv!r}.")
    folds = np.empty(len(points), dtype=np.intp)
    for fold, test in enumerate(tests):
        folds[test] = fold
    return folds, len(tests)
