"""Work on stretches of rows, in this process or, for a Dask array, where its chunks are."""

from collections.abc import Callable, Iterable
from functools import reduce
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from .activity import Activity, dense
from .checks import Indices

Result = TypeVar("Result")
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


def merged(parts: list[Any], merge: Callable[[Result, Result], Result]) -> Any:
    """Delayed results merged in pairs and in order, so that no one worker has to hold them all."""
    from dask import delayed

    while len(parts) > 1:
        pairs = [delayed(merge)(a, b) for a, b in zip(parts[::2], parts[1::2], strict=False)]
        parts = pairs + parts[2 * len(pairs) :]
    return parts[0]


def over_blocks(
    activity: Activity,
    job_for: Callable[[int, int], Callable[[Activity], Result]],
    merge: Callable[[Result, Result], Result],
) -> Result:
    """One pass: ``job_for(start, stop)`` gives the work on a block of rows, and the results are merged."""
    if not activity.is_dask:
        return reduce(
            merge, (job_for(first, first + len(block))(block) for first, block in activity.blocks())
        )
    from dask import delayed

    parts = [delayed(job_for(*span))(rows) for span, rows in delayed_blocks(activity).items()]
    return merged(parts, merge).compute()
