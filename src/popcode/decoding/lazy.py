"""Lazy estimates for the rows of a Dask array."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ..core.activity import Activity
from ..core.checks import Floats, Indices
from ..core.cluster import Span, delayed_blocks, delayed_rows
from .runs import Runs


def by_chunk(activity: Activity, shape: tuple[int, ...], task: Callable[[slice, Any], Any]) -> Any:
    """Join what ``task(rows, delayed activity)`` delays for each chunk. A row has ``shape``."""
    blocks = delayed_blocks(activity)
    parts = [task(slice(*span), rows)[None] for span, rows in blocks.items()]
    return _joined(parts, list(blocks), 1, shape)[0]


def by_runs(runs: Runs, estimates: Callable[[Runs], Floats], n_outputs: int, shape: tuple[int, ...]) -> Any:
    """(outputs, rows, *shape), from a task for the runs that begin in each chunk.

    A run much longer than a chunk may not fit in memory, so its task reads it, a chunk at a time.
    """
    import dask

    activity, spans = runs.activity, list(pairwise(_borders(runs).tolist()))
    job, longest = dask.delayed(estimates, traverse=False), _most_rows(activity)
    parts = []
    for (start, stop), rows in zip(spans, delayed_rows(activity, spans), strict=True):
        if stop - start > longest:
            own = Activity(dask.optimize(activity.values[start:stop])[0], activity.columns)
            parts.append(job(dask.delayed(partial(runs.cut(start, stop), own))()))
        else:
            parts.append(job(dask.delayed(runs.cut(start, stop))(rows)))
    return _joined(parts, spans, n_outputs, shape)


def in_turn(
    runs: Runs, state: Any, advance: Callable[[Any, Runs], tuple[Any, Floats]], shape: tuple[int, ...]
) -> Any:
    """As `by_runs`, for a causal decoder. In a long run, each task hands its ``state`` to the next."""
    import dask

    borders, edges = _borders(runs), runs.activity.block_edges()
    is_long = np.diff(borders) > _most_rows(runs.activity)
    inside = edges[:-1][is_long[borders.searchsorted(edges[:-1], side="right") - 1]]
    spans = list(pairwise(np.union1d(borders, inside).tolist()))
    fresh, parts = dask.delayed(state, traverse=False), []
    for (start, stop), rows in zip(spans, delayed_rows(runs.activity, spans), strict=True):
        own = dask.delayed(runs.cut(start, stop))(rows)
        state, estimates = dask.delayed(advance, nout=2)(fresh if start in borders else state, own)
        parts.append(estimates[None])
    return _joined(parts, spans, 1, shape)


def _most_rows(activity: Activity) -> int:
    """The most rows that are handed to one task."""
    return 2 * max(activity.values.chunks[0])


def _borders(runs: Runs) -> Indices:
    """The first start of a run in each chunk, and the end of the last run."""
    starts = np.append(runs.starts, len(runs.activity))
    return np.unique(starts[starts.searchsorted(runs.activity.block_edges())])


def _joined(parts: list[Any], spans: list[Span], n_outputs: int, shape: tuple[int, ...]) -> Any:
    import dask.array as da

    arrays = [
        da.from_delayed(part, (n_outputs, stop - start, *shape), np.float64)
        for part, (start, stop) in zip(parts, spans, strict=True)
    ]
    return da.concatenate(arrays, axis=1)
