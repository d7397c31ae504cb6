"""Training bins, and the sums that are taken over them a piece at a time."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from ...core.activity import Activity
from ...core.checks import Floats, Indices

Sums = TypeVar("Sums")
Gaps = dict[int, np.ndarray]  # for each neuron that has NaN in a piece, where it has them


@dataclass(frozen=True)
class Bins:
    """Activity, its mean, and its targets ``y``, (bins, dims).

    ``known`` marks the bins that have a target, and ``edges`` has the first row of each run and the end of
    the last. Methods take the rows of a piece, which rise and lie close together.
    """

    activity: Activity
    mean: Floats
    y: Floats
    known: np.ndarray
    edges: Indices

    def known_rows(self, start: int, stop: int) -> Indices:
        return start + np.flatnonzero(self.known[start:stop])

    def age(self, rows: Indices) -> Indices:
        """How many bins of its run come before each row."""
        return rows - self.edges[self._run(rows)]

    def shifted(self, rows: Indices, shifts: Indices) -> Indices:
        """Each row plus each shift, (rows, shifts), held at the ends of its run."""
        run = self._run(rows)[:, None]
        return np.clip(rows[:, None] + shifts, self.edges[run], self.edges[run + 1] - 1)

    def targets(self, rows: Indices) -> Floats:
        """``y`` at rows of any shape, with a row for each of their first axis."""
        return self.y.take(rows, axis=0).reshape(len(rows), -1)

    def read(self, rows: Indices) -> Floats:
        """A piece's activity. It may be the user's own array."""
        span = self.activity.take(slice(rows[0], rows[-1] + 1))
        return span if len(span) == len(rows) else span[rows - rows[0]]

    def centered(self, rows: Indices) -> tuple[Floats, Gaps]:
        """A piece's activity less its mean, with 0 for NaN. So is an infinity, in a row without a target."""
        centered, gaps = self.read(rows) - self.mean, {}
        is_finite = np.isfinite(centered)
        if not is_finite.all():
            gaps = {
                neuron: ~is_finite[:, neuron] for neuron in np.flatnonzero(~is_finite.all(axis=0)).tolist()
            }
            centered[~is_finite] = 0
        return centered, gaps

    def _run(self, rows: Indices) -> Indices:
        return self.edges.searchsorted(rows, side="right") - 1


Work = Callable[[Bins, Iterable[Indices]], Sums]  # from the rows of some pieces to their sums


def by_piece(sums_of: Callable[[Bins, Indices], Sums]) -> Work[Sums]:
    """The work of adding up each piece's sums."""
    return partial(_add_pieces, sums_of)


def _add_pieces(sums_of: Callable[[Bins, Indices], Sums], bins: Bins, pieces: Iterable[Indices]) -> Sums:
    return reduce(add, (sums_of(bins, rows) for rows in pieces))


def add(a: Any, b: Any) -> Any:
    """Add sums: arrays, or tuples and dicts of them. A class may say how with ``merge``."""
    if hasattr(a, "merge"):
        return a.merge(b)
    if isinstance(a, tuple):
        return getattr(a, "_make", tuple)(map(add, a, b))
    if isinstance(a, dict):
        return a | b | {key: add(a[key], b[key]) for key in a.keys() & b.keys()}
    return a + b


def times(sums: Any, factor: float) -> Any:
    """Multiply sums: arrays, or tuples and dicts of them."""
    if isinstance(sums, tuple):
        return getattr(sums, "_make", tuple)(times(each, factor) for each in sums)
    if isinstance(sums, dict):
        return {key: times(each, factor) for key, each in sums.items()}
    return sums * factor


def total(folds: list[Sums], without: int | None = None) -> Sums:
    """The sums of every fold, or of all but one."""
    return reduce(add, (sums for fold, sums in enumerate(folds) if fold != without))
