"""Parallel work: threads over the tiles of one array, and joblib over independent jobs."""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from itertools import chain
from queue import SimpleQueue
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
    """The process's helper threads, and a count of the callers that need BLAS to stay on one thread."""

    def __init__(self) -> None:
        # An executor's futures would add 40 µs to every call, which is much of a usual one.
        self.jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.n_helpers = 0
        self.busy = threading.Lock()
        self.guard = threading.Lock()
        self.blas = ThreadpoolController().select(user_api="blas").lib_controllers
        self.blas_holders = 0
        self.blas_threads: list[int] = []

    def start(self, job: Callable[[], None], n_copies: int) -> None:
        while self.n_helpers < n_copies:
            threading.Thread(target=self._serve, name="popcode", daemon=True).start()
            self.n_helpers += 1
        for _ in range(n_copies):
            self.jobs.put(job)

    def _serve(self) -> None:
        while True:
            self.jobs.get()()

    def __enter__(self) -> None:
        with self.guard:
            if not self.blas_holders:
                self.blas_threads = [library.num_threads for library in self.blas]
                for library in self.blas:
                    library.set_num_threads(1)
            self.blas_holders += 1

    def __exit__(self, *_: object) -> None:
        with self.guard:
            self.blas_holders -= 1
            if not self.blas_holders:
                for library, count in zip(self.blas, self.blas_threads, strict=True):
                    library.set_num_threads(count)


_threads = cache(_Threads)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_threads.cache_clear)


def single_threaded_blas() -> AbstractContextManager[None]:
    """Keep BLAS on one thread. The setting is global, so the last caller to leave restores it."""
    return _threads()


def tile_rows(width: int) -> int:
    """How many rows of ``width`` values make a tile."""
    return max(TILE_CELLS // max(width, 1), 1)


def even_tiles(n_rows: int, least: int, most: int) -> int:
    """Rows for each of an even number of tiles, of at most ``most``. Up to ``least`` rows are one tile.

    It doesn't depend on the number of threads, so neither does a result's rounding.
    """
    if n_rows <= min(least, most):
        return max(n_rows, 1)
    return -(-n_rows // (2 * -(-n_rows // (2 * most))))


def run_tiles(
    work: Callable[[int, int], Result], n_rows: int, rows_per_tile: int, uses_blas: bool = True
) -> list[Result]:
    """Call ``work(start, stop)`` for each tile of rows, on all cores, and return the results in order.

    ``work`` should release the GIL. A call that finds the helpers in use, nested or from another
    thread, does its own tiles.
    """
    if 0 < n_rows <= rows_per_tile:
        return [work(0, n_rows)]
    starts = range(0, n_rows, rows_per_tile)
    if not starts or n_threads() < 2 or not (threads := _threads()).busy.acquire(blocking=False):
        return [work(start, min(start + rows_per_tile, n_rows)) for start in starts]
    results: list[Any] = [None] * len(starts)
    # Threads start far apart, so that they don't wait on each other's page faults in the output.
    share = -(-len(starts) // n_threads())
    queues = [iter(starts[first : first + share]) for first in range(0, len(starts), share)]
    places, errors, finished = list(range(1, len(queues))), list[BaseException](), SimpleQueue[None]()

    def drain(own: int) -> None:
        try:
            for start in chain(*queues[own:], *queues[:own]):
                if errors:
                    return
                results[start // rows_per_tile] = work(start, min(start + rows_per_tile, n_rows))
        except BaseException as error:
            errors.append(error)

    def assist() -> None:
        with suppress(IndexError):  # it woke too late
            drain(places.pop())
            finished.put(None)

    try:
        with threads if uses_blas else nullcontext():
            threads.start(assist, n_waited := len(places))
            drain(0)
            with suppress(IndexError):
                while places.pop():
                    n_waited -= 1
            for _ in range(n_waited):
                finished.get()
    finally:
        threads.busy.release()
    if errors:
        raise errors[0]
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
