"""Parallel work: threads over the tiles of one array, and joblib over independent jobs."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

TILE_CELLS = 2**16  # float64 values that one thread works on at a time: about a core's L2 cache


@cache
def n_threads() -> int:
    """The cores that we may use. joblib and Dask set ``OMP_NUM_THREADS`` in their workers."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(int(limit), joblib.cpu_count()) if limit.isdigit() and int(limit) else joblib.cpu_count()


class _Threads:
    """The process's pool, and a count of the callers that need BLAS to stay on one thread."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(n_threads(), "popcode")
        self.busy = threading.Lock()
        self.guard = threading.Lock()
        self.blas = ThreadpoolController().select(user_api="blas")
        self.blas_holders = 0
        self.blas_limit: Any = None


_threads = cache(_Threads)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_threads.cache_clear)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS on one thread. The setting is global, so the last caller to leave restores it."""
    threads = _threads()
    with threads.guard:
        if not threads.blas_holders:
            threads.blas_limit = threads.blas.limit(limits=1)
        threads.blas_holders += 1
    try:
        yield
    finally:
        with threads.guard:
            threads.blas_holders -= 1
            if not threads.blas_holders:
                threads.blas_limit.restore_original_limits()


def tile_rows(width: int) -> int:
    """How many rows of ``width`` values make a tile."""
    return max(TILE_CELLS // max(width, 1), 1)


def run_tiles(work: Callable[[int, int], Result], n_rows: int, rows_per_tile: int) -> list[Result]:
    """Call ``work(start, stop)`` for each tile of rows, on all cores, and return the results in order.

    ``work`` should release the GIL. A call that finds the pool in use, nested or from another
    thread, does its own tiles.
    """
    tiles = [(start, min(start + rows_per_tile, n_rows)) for start in range(0, n_rows, rows_per_tile)]
    if len(tiles) < 2 or n_threads() < 2 or not (threads := _threads()).busy.acquire(blocking=False):
        return [work(*tile) for tile in tiles]
    results: list[Any] = [None] * len(tiles)
    # Threads start far apart, so that they don't wait on each other's page faults in the output.
    n_workers = min(n_threads(), len(tiles))
    share = -(-len(tiles) // n_workers)
    queues = [iter(range(first, min(first + share, len(tiles)))) for first in range(0, len(tiles), share)]
    failed = threading.Event()

    def drain(own: int) -> None:
        try:
            for queue in queues[own:] + queues[:own]:
                for index in queue:
                    if failed.is_set():
                        return
                    results[index] = work(*tiles[index])
        except BaseException:
            failed.set()
            raise

    try:
        with single_threaded_blas():
            others = [threads.pool.submit(drain, own) for own in range(1, len(queues))]
            try:
                drain(0)
            finally:
                wait(others)
        for other in others:
            other.result()
    finally:
        threads.busy.release()
    return results


def track(items: Iterable[Item], total: int, description: str, progress: bool = True) -> Iterable[Item]:
    """``items``, with a progress bar on standard error if that is a terminal or a notebook."""
    if not progress or not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        return items
    from rich.console import Console
    from rich.progress import track as rich_track

    return rich_track(items, description, total, console=Console(stderr=True), transient=True)


def parallel_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    n_jobs: int | None = None,
    progress: bool = True,
    description: str = "Working",
) -> list[Result]:
    """``function`` of each item, in order, on joblib's current backend (processes, or a Dask cluster)."""
    jobs = [joblib.delayed(function)(item) for item in items]
    results = joblib.Parallel(n_jobs=n_jobs, return_as="generator")(jobs)
    return list(track(results, len(jobs), description, progress))
