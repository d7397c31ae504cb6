"""A lazy estimate for each row of a Dask array."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.activity import Activity


def by_chunk(activity: Activity, shape: tuple[int, ...], task: Callable[[slice, Any], Any]) -> Any:
    """Join what ``task(rows, delayed activity)`` delays for each chunk in turn. A row has ``shape``."""
    import dask.array

    parts, first = [], 0
    for block in activity.values.rechunk({1: -1}).blocks:
        if len(block):
            part = task(slice(first, first + len(block)), dask.delayed(Activity)(block, activity.columns))
            parts.append(dask.array.from_delayed(part, (len(block), *shape), np.float64))
            first += len(block)
    return dask.array.concatenate(parts)


def as_one_chunk(shape: tuple[int, ...], estimates: Callable[[], np.ndarray]) -> Any:
    """For estimates that each depend on a whole run. The one task reads ``X`` in blocks."""
    import dask.array

    return dask.array.from_delayed(dask.delayed(estimates)(), shape, np.float64)
