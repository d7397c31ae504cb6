"""Threads over the tiles of an array. A tile is as many rows as fit in a core's cache."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import joblib
import numpy as np
import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded to be limited
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")

TILE_CELLS = 2**16  # float64 values that one thread works on at a time: about a core's L2 cache


@cache
def n_threads() -> int:
    """The cores that we may use. joblib and Dask set ``OMP_NUM_THREADS`` in their workers."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(int(limit), joblib.cpu_count()) if limit.isdigit() and int(limit) else joblib.cpu_count()


class _Threads:
    """What the callers in one process share."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(n_threads(), thread_name_prefix="popcode")
        self.pool_in_use = threading.Lock()
        self.blas = ThreadpoolController().select(user_api="blas")
        self.blas_is_limited = threading.Lock()


_threads = cache(_Threads)
if hasattr(os, "register_at_fork"):  # a forked child has none of its parent's threads
    os.register_at_fork(after_in_child=_threads.cache_clear)
_threads()  # now, so that two first callers can't each make their own


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS on one thread, since its idle threads spin and would slow ours.

    The setting belongs to the whole process, and threadpoolctl lets only the thread that changed it change it
    back. So the first caller sets and restores it, and callers that come meanwhile leave it alone.
    """
    threads = _threads()
    if not threads.blas_is_limited.acquire(blocking=False):
        yield
        return
    try:
        with threads.blas.limit(limits=1):
            yield
    finally:
        threads.blas_is_limited.release()


def tile_rows(width: int) -> int:
    """How many rows of ``width`` values make a tile."""
    return max(TILE_CELLS // max(width, 1), 1)


def allocate(n_rows: int, n_points: int, dtype: Any = np.float64) -> np.ndarray:
    """An empty (rows, points) result for tiles to fill, unless it is larger than this machine's memory."""
    size = 8 * n_rows * n_points
    if size > 2**30 and hasattr(os, "sysconf"):
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        if size > memory:
            raise ValueError(
                f"{n_rows:,} samples × {n_points:,} points need {size / 2**30:,.0f} GiB, and this machine's "
                f"memory is {memory / 2**30:.0f} GiB. Use a coarser grid, fewer rows at a time, or predict."
            )
    return np.empty((n_rows, n_points), dtype)


def on_a_cache_line(matrix: np.ndarray) -> np.ndarray:
    """A C-ordered copy that starts on a multiple of 64 bytes, from which SIMD loads are a fifth faster."""
    memory = np.empty(matrix.size + 8)
    aligned = memory[-memory.ctypes.data % 64 // 8 :][: matrix.size].reshape(matrix.shape)
    aligned[...] = matrix
    return aligned


def run_tiles(work: Callable[[int, int], Result], n_rows: int, rows_per_tile: int) -> list[Result]:
    """Call ``work(start, stop)`` for each tile of rows, on all cores, and return the results in order.

    ``work`` should release the GIL. The tiles don't depend on the number of threads, so neither does a
    result's rounding. A call that finds the pool in use, nested or from another thread, does its own tiles.
    """
    tiles = [(start, min(start + rows_per_tile, n_rows)) for start in range(0, n_rows, rows_per_tile)]
    threads, n_shares = _threads(), min(n_threads(), len(tiles))
    if n_shares < 2 or not threads.pool_in_use.acquire(blocking=False):
        return [work(*tile) for tile in tiles]
    results: dict[tuple[int, int], Result] = {}
    # Each thread starts in a stretch of its own, so that they don't wait on each other's page faults.
    shares = [
        iter(tiles[k * len(tiles) // n_shares : (k + 1) * len(tiles) // n_shares]) for k in range(n_shares)
    ]
    failed = threading.Event()

    def do_tiles(own: int) -> None:
        try:
            for share in shares[own:] + shares[:own]:
                while not failed.is_set() and (tile := next(share, None)):
                    results[tile] = work(*tile)
        except BaseException:
            failed.set()
            raise

    try:
        with single_threaded_blas():
            helpers = [threads.pool.submit(do_tiles, own) for own in range(1, n_shares)]
            try:
                do_tiles(0)
            finally:
                wait(helpers)
    finally:
        threads.pool_in_use.release()
    for helper in helpers:
        helper.result()  # raises what the helper raised
    return [results[tile] for tile in tiles]
