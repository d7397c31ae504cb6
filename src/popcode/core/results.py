"""Large results: room for them, and their rows made a tile at a time."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from .checks import Floats
from .parallel import run_tiles


def allocate(n_rows: int, n_points: int, dtype: Any = np.float64) -> Floats:
    """An empty (rows, points) result, unless it is larger than this machine's memory."""
    size = 8 * n_rows * n_points
    if size > 2**30 and hasattr(os, "sysconf"):
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        if size > memory:
            raise ValueError(
                f"{n_rows:,} samples × {n_points:,} points need {size / 2**30:,.0f} GiB, and this machine's "
                f"memory is {memory / 2**30:.0f} GiB. Use a coarser grid, fewer rows at a time, or predict."
            )
    return np.empty((n_rows, n_points), dtype)


def fill_rows(rows_of: Callable[[int, int], np.ndarray], n_rows: int, rows_per_tile: int) -> np.ndarray:
    """The rows that ``rows_of(start, stop)`` makes, in cache-sized tiles on all cores."""
    if n_rows <= rows_per_tile:
        return rows_of(0, n_rows)
    example = np.asarray(rows_of(0, 1))
    out = allocate(n_rows, example.size, example.dtype).reshape(n_rows, *example.shape[1:])

    def work(start: int, stop: int) -> None:
        out[start:stop] = rows_of(start, stop)

    run_tiles(work, n_rows, rows_per_tile)
    return out
