"""Independent jobs, such as folds or people, on joblib's workers and with a progress bar."""

import sys
from collections.abc import Callable, Iterable
from typing import TypeVar

import joblib

Item = TypeVar("Item")
Result = TypeVar("Result")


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
