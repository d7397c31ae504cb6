"""Folds that keep a group, or neighboring time bins, on one side of a split."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .checks import Indices

_MOST_CONDITIONS = 16  # more runs of one stimulus each are trials cut into bins, and blocks suit those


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


def sorted_strata(values: np.ndarray, points: Indices) -> Indices | None:
    """``points`` as strata, if the (samples, dims) stimuli are trials sorted by stimulus; else None.

    Contiguous blocks of such trials would each hold stimuli that no other block has.
    """
    steps = np.diff(values, axis=0)
    rising, falling = (steps > 0).any(axis=0), (steps < 0).any(axis=0)
    if (rising != falling).any():
        return points
    changes = np.flatnonzero(steps.any(axis=1)) + 1
    runs = values[np.r_[0, changes]]
    in_blocks = np.diff(changes, prepend=0, append=len(values)).min() > 1
    few = len(runs) <= _MOST_CONDITIONS and len(np.unique(runs, axis=0)) == len(runs)
    return points if in_blocks and few else None
