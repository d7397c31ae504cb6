"""The folds inside a fit, which choose its smoothing and calibrate it."""

import numbers
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv

from ...core.checks import Indices, check_count
from ...core.splits import assign_folds, group_codes

_LARGEST_GROUP = 0.55  # leaving out a larger share of the rows would leave too little to learn from


def group_keys(groups: Any, n_rows: int) -> np.ndarray:
    """A number for each row's group that is the same in every batch."""
    codes = group_codes(groups, n_rows)
    names = np.asarray(groups)[np.unique(codes, return_index=True)[1]]
    return pd.util.hash_array(names.astype(str).astype(object))[codes]


def inner_folds(
    cv: Any, points: Indices, strata: Indices | None, groups: np.ndarray | None, classes: bool
) -> tuple[Indices, int]:
    """Each row's fold, and the number of folds."""
    if not isinstance(cv, numbers.Number):
        return _from_splitter(cv, points, groups)
    n_folds = check_count("cv", cv, 2)
    if groups is not None:
        folds = assign_folds(len(points), n_folds, strata=strata, groups=groups)
        table = np.zeros((n_folds, points.max() + 1 if classes else 1))
        np.add.at(table, (folds, points * classes), 1)
        # A class that is all in one group can't be both learned and held out.
        confined = table.sum(axis=0)[np.count_nonzero(table, axis=0) < 2].sum()
        if max(table.sum(axis=1).max(), confined) <= _LARGEST_GROUP * len(points):
            return folds, n_folds
    return assign_folds(len(points), n_folds, strata=strata), n_folds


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
