"""Training bins as a worker sees them: all of them, or the stretch that one chunk's sums need."""

from dataclasses import dataclass

import numpy as np

from ...core.activity import Activity
from ...core.checks import Floats, Indices
from ...kernels.compiled import compiled

Gaps = dict[int, np.ndarray]  # for each neuron that has NaN in a piece, where it has them


@dataclass
class Bins:
    """Activity with its targets ``y`` (bins, dims). Methods take the rows of a piece: rising, and close.

    ``known`` marks the bins that have a target, and ``edges`` has the first row of each run and the end of
    the last. In a stretch, rows keep their numbers: ``y`` and ``known`` begin at the row ``first``, and
    ``activity`` at ``first_read``.
    """

    activity: Activity
    y: Floats
    known: np.ndarray
    edges: Indices
    mean: Floats
    first: int = 0
    first_read: int = 0

    def stretch(self, start: int, stop: int, reach: int, history: int) -> "Bins":
        """For work on these rows, which looks at targets within ``reach``. It has no activity yet."""
        low, runs = max(start - reach, 0), self.edges.searchsorted([start - reach, stop + reach])
        own = slice(low, stop + reach)
        edges = self.edges[max(runs[0] - 1, 0) : runs[1] + 1]
        return Bins(
            Activity(np.empty((0, 0))),
            self.y[own],
            self.known[own],
            edges,
            self.mean,
            low,
            max(start - history, 0),
        )

    def rows(self, start: int, stop: int) -> Indices:
        """The rows in a range that have a target."""
        return start + self.known[start - self.first : stop - self.first].nonzero()[0]

    def run(self, rows: Indices) -> Indices:
        """Each row's place in ``edges``."""
        return self.edges.searchsorted(rows, side="right") - 1

    def age(self, rows: Indices) -> Indices:
        """How many bins of its run come before each row."""
        return rows - self.edges[self.run(rows)]

    def shifted(self, rows: Indices, shifts: Indices) -> Indices:
        """Each row plus each shift, (rows, shifts), held at the ends of its run."""
        run = self.run(rows)[:, None]
        return np.clip(rows[:, None] + shifts, self.edges[run], self.edges[run + 1] - 1)

    def targets(self, rows: Indices) -> Floats:
        """``y`` at rows of any shape, with a row for each of their first axis."""
        return self.y.take(rows - self.first, axis=0).reshape(len(rows), -1)

    def read(self, rows: Indices) -> Floats:
        """A piece's activity. It may be the user's own array."""
        span = self.activity.take(slice(rows[0] - self.first_read, rows[-1] + 1 - self.first_read))
        return span if len(span) == len(rows) else span[rows - rows[0]]

    def centered(self, rows: Indices) -> tuple[Floats, Gaps]:
        """A piece's activity less its mean, with 0 for NaN."""
        values = self.read(rows)
        centered, gaps = np.empty(values.shape), np.zeros(values.shape[1])
        _center(values, self.mean, centered, gaps)
        return centered, {neuron: np.isnan(values[:, neuron]) for neuron in gaps.nonzero()[0].tolist()}


@compiled
def _center(values: Floats, mean: Floats, out: Floats, gaps: Floats) -> None:
    for t in range(len(values)):
        for i in range(len(mean)):
            x = values[t, i] - mean[i]
            out[t, i] = x if abs(x) < np.inf else 0.0
            gaps[i] += 0.0 if x == x else 1.0
