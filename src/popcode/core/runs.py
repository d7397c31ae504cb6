"""Runs of consecutive time bins."""

from typing import Any

import numpy as np

from .checks import Indices
from .folds import check_groups, group_codes

_BLOCK_ROWS = 2**18


def run_starts(groups: Any, n_rows: int) -> Indices:
    """The first row of each run of consecutive time bins. A new value in ``groups`` starts a new run.

    ``groups`` may be on disk, and is read in blocks.
    """
    if groups is None:
        return np.zeros(min(n_rows, 1), dtype=np.intp)
    is_array = isinstance(getattr(groups, "dtype", None), np.dtype) and not any(
        hasattr(groups, name) for name in ("values", "dask")
    )
    values = check_groups(groups if is_array else np.asarray(groups), n_rows)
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
