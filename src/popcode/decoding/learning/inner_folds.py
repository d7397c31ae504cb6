"""The folds inside a fit, which choose its smoothing and calibrate it."""

import numbers
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv

from ...core.checks import Indices, check_count
from ...core.splits import (
    assign_folds,
    first_rows,
    group_codes,
    number_runs,
    repeat_rate,
    spans_folds,
    time_folds,
)

_LARGEST_GROUP = 0.55  # leaving out a larger share of the rows would leave too little to learn from
_SERIES = 0.5  # targets that repeat this much more than by chance are time bins, not trials


def group_keys(groups: Any, n_rows: int) -> np.ndarray:
    """A number for each row's group that is the same in every batch."""
    codes = group_codes(groups, n_rows)
    names = np.asarray(groups)[first_rows(codes)]
    return pd.util.hash_array(names.astype(str).astype(object)).take(codes)


def inner_folds(
    cv: Any, points: Indices, strata: Indices | None, groups: np.ndarray | None, classes: bool
) -> tuple[Indices, int]:
    """Each row's fold, and the number of folds."""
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


def later_folds(first: int, n_rows: int, n_folds: int, groups: np.ndarray | None, block: int) -> Indices:
    """Folds for a batch that follows ``first`` earlier rows: by group, or in blocks of time."""
    units = (first + np.arange(n_rows)) // block if groups is None else groups
    return (units % n_folds).astype(np.intp)


def _from_splitter(cv: Any, points: Indices, groups: np.ndarray | None) -> tuple[Indices, int]:
    tests = [test for _, test in check_cv(cv).split(points[:, None], points, groups)]
    if len(tests) < 2 or not np.array_equal(np.sort(np.concatenate(tests)), np.arange(len(points))):
        raise ValueError(f"cv must be a number of folds, or hold each row out exactly once, but got {cv!r}.")
    folds = np.empty(len(points), dtype=np.intp)
    for fold, test in enumerate(tests):
        folds[test] = fold
    return folds, len(tests)
