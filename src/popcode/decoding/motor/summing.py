"""Sums over pieces of the training bins, on this machine's cores or on a cluster."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial, reduce
from itertools import groupby
from typing import Any, TypeVar

import numpy as np

from ...core.activity import Activity, merged_in_pairs
from ...core.checks import Indices
from ...core.cluster import Span, delayed_rows
from ...core.parallel import run_tiles
from .bins import Bins

FEW_CELLS = 2**17  # too little activity to wake a thread for

Result = TypeVar("Result")
Work = Callable[[Bins, Iterable[Indices]], Result]  # from the rows of some pieces to their sums


def add(a: Any, b: Any) -> Any:
    """Add sums: arrays, or tuples and dicts of them. A class may say how with ``merge``."""
    if hasattr(a, "merge"):
        return a.merge(b)
    if isinstance(a, tuple):
        return getattr(a, "_make", tuple)(map(add, a, b))
    if isinstance(a, dict):
        return a | b | {key: a[key] + b[key] for key in a.keys() & b.keys()}
    return a + b


def total(folds: list[Result], without: int | None = None) -> Result:
    """The sums of every fold, or of all but one."""
    return reduce(add, (sums for fold, sums in enumerate(folds) if fold != without))


def by_piece(sums_of: Callable[[Bins, Indices], Result]) -> Work[Result]:
    """The work of adding up each piece's sums."""
    return partial(_add_pieces, sums_of)


def _add_pieces(sums_of: Callable[[Bins, Indices], Result], bins: Bins, pieces: Iterable[Indices]) -> Result:
    return reduce(add, (sums_of(bins, rows) for rows in pieces))


def sum_parts(
    work: Work[Result], bins: Bins, parts: list[list[Span]], reach: int, history: int
) -> list[Result]:
    """``work`` on each part's pieces. ``reach`` and ``history`` are as in `Bins.stretch`."""
    if bins.activity.is_dask:
        return _on_cluster(work, bins, parts, reach, history)
    if np.prod(bins.activity.shape) <= FEW_CELLS:
        return [_on_pieces(work, bins, pieces) for pieces in parts]
    return run_tiles(lambda k, _: _on_pieces(work, bins, parts[k]), len(parts), 1)


def _on_cluster(
    work: Work[Result], bins: Bins, parts: list[list[Span]], reach: int, history: int
) -> list[Result]:
    """A piece goes whole to the chunk in which it starts, so that the sums don't depend on the chunks."""
    import dask

    edges = bins.activity.block_edges()
    tasks = [
        (k, list(own))
        for k, part in enumerate(parts)
        for _, own in groupby(part, lambda piece: edges.searchsorted(piece[0], side="right"))
    ]
    stretches = [bins.stretch(own[0][0], own[-1][1], reach, history) for _, own in tasks]
    spans = [(stretch.first_read, own[-1][1]) for stretch, (_, own) in zip(stretches, tasks, strict=True)]
    sums: list[list[Any]] = [[] for _ in parts]
    for (k, own), stretch, rows in zip(tasks, stretches, delayed_rows(bins.activity, spans), strict=True):
        sums[k].append(dask.delayed(partial(_on_stretch, work, stretch, own))(rows))
    return list(dask.compute(*(merged_in_pairs(each, add) for each in sums)))


def _on_pieces(work: Work[Result], bins: Bins, pieces: list[Span]) -> Result:
    return work(bins, (bins.rows(*piece) for piece in pieces))


def _on_stretch(work: Work[Result], stretch: Bins, pieces: list[Span], activity: Activity) -> Result:
    return _on_pieces(work, replace(stretch, activity=activity), pieces)
