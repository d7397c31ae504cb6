"""Stretches of the rows of a Dask array, for tasks that run where its chunks are."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from .activity import Activity, dense
from .checks import Indices

Span = tuple[int, int]


def delayed_rows(activity: Activity, spans: Iterable[Span]) -> list[Any]:
    """A delayed `Activity` for each (start, stop). Of a neighboring chunk, only the rows needed travel."""
    from dask import delayed

    chunks, edges = activity.values.to_delayed(), np.cumsum((0, *activity.values.chunks[0])).tolist()

    def parts(start: int, stop: int) -> list[list[Any]]:
        first, last = np.searchsorted(edges, [start, stop - 1], side="right") - 1
        return [
            [
                chunk if start <= low and high <= stop else chunk[max(start - low, 0) : stop - low]
                for chunk in chunks[k]
            ]
            for k, (low, high) in enumerate(pairwise(edges[first : last + 2]), first)
        ]

    return [delayed(_joined)(parts(*span), activity.columns) for span in spans]


def delayed_blocks(activity: Activity) -> dict[Span, Any]:
    """Each chunk's (start, stop), with its delayed `Activity`."""
    spans = list(pairwise(activity.block_edges().tolist()))
    return dict(zip(spans, delayed_rows(activity, spans), strict=True))


def _joined(parts: list[list[Any]], columns: Indices | None) -> Activity:
    if len(parts) == len(parts[0]) == 1:
        return Activity(parts[0][0], columns)
    return Activity(np.block([[dense(each) for each in row] for row in parts]), columns)
