"""Find rows that are copies of others, as in a table that was oversampled or joined twice."""

from typing import Any

import numpy as np
import pandas as pd

from ..core.activity import Activity, as_activity
from ..core.checks import Floats, Indices
from ..core.folds import first_rows, ranks_within
from ..recordings.marked import without_marks
from .targets import Targets

_FEWEST_DISTINCT = 20  # that this many distinct rows all come an even number of times is a 1e-6 chance
_FEWEST_COPIES, _LEAST_SHARE = 3, 0.01  # of rare rows; chance makes about one such copy in a table


def find_originals(X: Any, targets: Targets, groups: Indices | None) -> Indices | None:
    """For each row, the earlier row that it copies, or itself. None if chance explains all repeats.

    Sparse counts repeat by nature, but then so do their parts. So a repeat is taken for a copy only if the
    row is rare: no different row agrees with it in half of the neurons.
    """
    activity = activity_in(X)
    if activity is None or not activity.in_memory:
        return None
    even, odd = np.concatenate(activity.each_tile(_hash_halves, None, 2)).T
    kinds = pd.factorize(even + odd + targets.levels().astype(np.uint64))[0]
    firsts, counts, rows = first_rows(kinds), np.bincount(kinds), np.arange(len(kinds))
    n_classes = 0 if targets.classes is None else len(targets.classes)
    if len(firsts) == len(rows) or len(firsts) <= n_classes:  # the latter is activity without noise
        return None
    if len(firsts) >= _FEWEST_DISTINCT and (times := np.gcd.reduce(counts)) > 1:  # the whole table repeats
        original = ranks_within(kinds) % (counts // times)[kinds]
        originals = np.argsort(kinds, kind="stable")[(counts.cumsum() - counts)[kinds] + original]
    else:
        is_rare = [~pd.Series(half[firsts]).duplicated(keep=False).to_numpy() for half in (even, odd)]
        if (counts - 1)[is_rare[0] & is_rare[1]].sum() < max(_FEWEST_COPIES, _LEAST_SHARE * len(rows)):
            return None
        originals = np.where((is_rare[0] | is_rare[1])[kinds], firsts[kinds], rows)
    if groups is not None:  # a row leaves its group only if the group as a whole is a copy
        is_elsewhere = groups[originals] != groups
        is_copied_group = np.bincount(groups, is_elsewhere) > np.bincount(groups) / 2
        originals = np.where(is_elsewhere & ~is_copied_group[groups], rows, originals)
    return originals if (originals != rows).any() else None


def activity_in(X: Any) -> Activity | None:
    """The numbers in any estimator's input, as rows × neurons. A trial's bins are averaged."""
    X = without_marks(X)
    if isinstance(X, pd.DataFrame):
        X = X.select_dtypes(["number", "bool"])
    elif isinstance(X, np.ndarray) and X.dtype.kind not in "biuf":
        return None
    return as_activity(X.mean(axis=tuple(range(2, X.ndim))) if X.ndim > 2 else X)[0] if all(X.shape) else None


def _hash_halves(_rows: slice, x: Floats, _duration: None) -> np.ndarray:
    """A hash of each row's even columns and one of its odd columns, (rows, 2)."""
    bits: Any = x.view(np.uint64)
    bits = bits ^ (bits >> 32)  # a small count has only high bits, which a product would push out
    factors: Any = np.random.default_rng(0).integers(2**64, size=x.shape[1], dtype=np.uint64) | 1
    return np.column_stack([bits[:, half::2] @ factors[half::2] for half in (0, 1)])
