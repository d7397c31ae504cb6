"""Training data for decoders of movement, cut into folds and pieces."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array

from ...core.activity import infinite_activity
from ...core.checks import Floats, Indices, check_paired
from ...core.cluster import Span
from ...core.folds import assign_folds
from ...core.parallel import run_tiles
from ...kernels.compiled import compiled
from ..runs import Runs
from .bins import Bins
from .summing import FEW_CELLS, Result, Work, by_piece, sum_parts, total

N_FOLDS = 4
N_BLOCKS = 5 * N_FOLDS  # folds take blocks in turn, so that trials may be sorted by target


def each_fold(work: Callable[[int], Result]) -> list[Result]:
    """``work`` of each fold, on all cores."""
    return run_tiles(lambda fold, _: work(fold), N_FOLDS, 1)


def chunk_rows(n_neurons: int) -> int:
    """How many rows to work on at a time."""
    return min(max(2**18 // n_neurons, 256), 2048)


class TrainingSet:
    """Activity, the movement ``y`` as (bins, dims), and the runs that they come in.

    ``known`` marks the bins that have a ``y``. Elsewhere ``y`` is interpolated, for its neighbors' sake.
    """

    def __init__(self, runs: Runs, y: Any, decoder_name: str) -> None:
        if y is None:
            raise ValueError(f"{decoder_name} requires y to be passed, but the target y is None.")
        is_plain = type(y) is np.ndarray and y.dtype.kind in "iuf" and y.ndim in (1, 2) and y.size
        if not (is_complete := is_plain and np.isfinite(y).all()):
            y = check_array(
                y, dtype=np.float64, ensure_2d=False, ensure_all_finite="allow-nan", input_name="y"
            )
        check_paired(y, n_rows := len(runs.activity))
        self.runs, self.target_shape = runs, y.shape[1:]
        self.y = np.array(y.reshape(n_rows, -1), dtype=np.float64, order="C")
        self.known = np.ones(n_rows, dtype=bool) if is_complete else np.asarray(~np.isnan(self.y).any(axis=1))
        self.n_known = int(np.count_nonzero(self.known))
        if self.n_known < N_FOLDS:
            raise ValueError(
                f"A fit needs {N_FOLDS} samples where y is known, but got {self.n_known} samples."
            )
        if self.n_known < n_rows:
            lost, known = np.flatnonzero(~self.known), np.flatnonzero(self.known)
            for column in self.y.T:
                column[lost] = np.interp(lost, known, column[known])
        self.bins = Bins(runs.activity, self.y, self.known, np.append(runs.starts, n_rows), np.empty(0))
        self.mean = self.bins.mean = self.sum(by_piece(_Levels.of), self.y).mean()

    def known_part(self, values: Floats) -> Floats:
        """The rows of ``values`` that have a ``y``."""
        return values if self.n_known == len(values) else values[self.known]

    def center(self, values: Floats) -> Floats:
        """The mean of each column's `known_part`."""
        return np.array([column.sum() for column in self.known_part(values).T]) / self.n_known

    @cached_property
    def blocks(self) -> list[tuple[int, Span]]:
        """Each block's fold and its rows, from one with a ``y``. Where there are many runs, none is cut."""
        known = np.flatnonzero(self.known)
        firsts = np.unique(known.searchsorted(self.bins.edges))  # of each run, counting known rows alone
        if (sizes := np.diff(firsts)).max() <= len(known) / N_BLOCKS:
            block = (N_BLOCKS * (firsts[:-1] + sizes / 2) / len(known)).astype(np.intp)  # by its middle
            firsts = firsts[:-1][np.diff(block, prepend=-1) > 0]
        else:
            n_blocks = min(N_FOLDS * (1 + len(known) // 1000), N_BLOCKS)
            firsts = assign_folds(len(known), n_blocks).searchsorted(np.arange(n_blocks))
        spans = pairwise([*known[firsts].tolist(), int(known[-1]) + 1])
        return [(k % N_FOLDS, span) for k, span in enumerate(spans)]

    def sum(self, work: Work[Result], y: Floats, history: int = 0) -> Result:
        """``work`` over all bins, with ``y`` as their targets. It may read ``history`` bins back."""
        n_rows, n_neurons = self.runs.activity.shape
        n_parts = 1 if n_rows * n_neurons <= FEW_CELLS else 2 if n_rows * n_neurons <= 16 * FEW_CELLS else 4
        edges = [n_rows * k // n_parts for k in range(n_parts + 1)]
        # Enough rows to pay for neurons × neurons sums
        step = max(FEW_CELLS // n_neurons, min(2 * n_neurons, 2048))
        parts = [pieces for span in pairwise(edges) if (pieces := self._pieces(span, step))]
        return total(sum_parts(work, replace(self.bins, y=y), parts, 0, history))

    def sum_folds(self, work: Work[Result], y: Floats, reach: int = 0, history: int = 0) -> list[Result]:
        """As `sum`, for each fold. ``work`` may look at the targets within ``reach`` of a bin."""
        step = chunk_rows(self.runs.activity.shape[1])
        folds = [
            [piece for own, span in self.blocks if own == fold for piece in self._pieces(span, step)]
            for fold in range(N_FOLDS)
        ]
        return sum_parts(work, replace(self.bins, y=y), folds, reach, history)

    def _pieces(self, span: Span, step: int) -> list[Span]:
        cuts = pairwise([*range(*span, step), span[1]])
        return [(start, stop) for start, stop in cuts if self.known[start:stop].any()]


class _Levels(NamedTuple):
    """Each neuron's total and number of recorded values, and the least and the greatest of them."""

    total: Floats
    number: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, bins: Bins, rows: Indices) -> "_Levels":
        return cls(*_column_levels(bins.read(rows)))

    def merge(self, other: "_Levels") -> "_Levels":
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return _Levels(self.total + other.total, self.number + other.number, low, high)

    def mean(self) -> Floats:
        """0 for a neuron that was never recorded. A constant one's centers it to exactly 0."""
        if not np.isfinite(self.total).all():
            raise infinite_activity()
        return np.where(self.low == self.high, self.low, self.total / np.maximum(self.number, 1))


@compiled
def _column_levels(values: Floats) -> Floats:
    levels = np.zeros((4, values.shape[1]))
    levels[2], levels[3] = np.inf, -np.inf
    for t in range(len(values)):
        for i in range(values.shape[1]):
            x = values[t, i]
            levels[0, i] += x if x == x else 0.0
            levels[1, i] += 1.0 if x == x else 0.0
            levels[2, i] = x if x < levels[2, i] else levels[2, i]
            levels[3, i] = x if x > levels[3, i] else levels[3, i]
    return levels
