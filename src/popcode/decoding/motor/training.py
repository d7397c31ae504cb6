"""Training data for decoders of movement: folds, made of blocks of bins, which are summed in pieces."""

from collections.abc import Callable
from copy import copy
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils import check_array

from ...core.activity import Activity, infinite_activity
from ...core.checks import Floats, Indices, check_paired
from ...core.folds import assign_folds
from ...core.parallel import run_tiles
from ..guards.left_out import LeftOut
from ..guards.screening import Screening
from ..guards.tracking import without_lost
from ..runs import Runs
from .bins import Bins, Sums, Work, add, by_piece, total

N_FOLDS = 4
N_BLOCKS = 5 * N_FOLDS  # folds take blocks in turn, so that trials may be sorted by target

Span = tuple[int, int, int]  # a fold, a first row, and the row after the last


def each_fold(work: Callable[[int], Sums]) -> list[Sums]:
    """``work`` of each fold, on all cores."""
    return run_tiles(lambda fold, _: work(fold), N_FOLDS, 1)


def chunk_rows(n_neurons: int) -> int:
    """How many rows to work on at a time: few for the cache, but enough to pay for neurons × neurons sums."""
    return min(max(2**18 // n_neurons, 2 * n_neurons), 2048)


class TrainingSet:
    """Activity, the movement ``y`` as (bins, dims), and the runs that they come in.

    ``known`` marks the bins that have a ``y``. Elsewhere ``y`` is interpolated, for its neighbors' sake.
    ``mean`` is each neuron's, over the known bins. If ``robust``, what ``screening`` found is NaN in the
    ``activity``, and an artifact's bin is not known.
    """

    def __init__(self, runs: Runs, y: Any, decoder_name: str, robust: bool) -> None:
        if y is None:
            raise ValueError(f"{decoder_name} requires y to be passed, but the target y is None.")
        y = check_array(y, dtype=np.float64, ensure_2d=False, ensure_all_finite="allow-nan", input_name="y")
        check_paired(y, len(runs.X))
        self.activity, self.borders, self.target_shape = runs.X, runs.borders, y.shape[1:]
        self.y = np.array(y.reshape(len(y), -1), order="C")
        self.screening, self.left_out = None, LeftOut()
        if robust:
            self.y, stand_ins = without_lost(self.y)
        self.known = np.asarray(~np.isnan(self.y).any(axis=1))
        lost = np.flatnonzero(~self.known)
        if robust:
            self.screening = Screening(self.activity, self.y, False, self.known.copy())
            self.left_out = self.screening.left_out(stand_ins)
            self.activity, self.known[self.left_out.artifacts] = self.left_out.blank(self.activity), False
        known = np.flatnonzero(self.known)
        if len(known) < N_FOLDS:
            raise ValueError(f"A fit needs {N_FOLDS} samples where y is known, but got {len(known)} samples.")
        for column in self.y.T if len(lost) else []:
            column[lost] = np.interp(lost, known, column[known])
        self.n_without_target, self.edges = len(lost), np.flatnonzero(runs.borders)
        self.n_known = len(known)
        self.blocks = _blocks(known, self.edges)
        self.mean = np.empty(0)
        mean = self.screening.plain_mean() if self.screening else None
        self.mean = self.sum(by_piece(_Levels.of), self.y).mean() if mean is None else mean

    def known_part(self, values: Floats) -> Floats:
        """The rows of ``values`` that have a ``y``."""
        return values if self.known.all() else values[self.known]

    def with_targets(self, y: Floats) -> Self:
        """The same bins with another ``y``, (bins, dims)."""
        other = copy(self)
        other.y, other.target_shape = y, y.shape[1:]
        return other

    def bins(self) -> Bins:
        return Bins(self.activity, self.mean, self.y, self.known, self.edges)

    def sum(self, work: Work[Sums], y: Floats) -> Sums:
        """``work`` over all bins, with ``y`` as their targets."""
        return total(self.sum_folds(work, y))

    def sum_folds(self, work: Work[Sums], y: Floats, reach: int = 0) -> list[Sums]:
        """As `sum`, for each fold. ``work`` may look at earlier activity, and at targets, within ``reach``.

        A piece is summed whole, with the chunk of ``X`` in which it ends, so chunks don't affect the sums.
        """
        step = chunk_rows(self.activity.shape[1])
        cuts = [
            (fold, at, min(at + step, stop))
            for fold, start, stop in self.blocks
            for at in range(start, stop, step)
        ]
        pieces = np.array([each for each in cuts if self.known[each[1] : each[2]].any()])

        def job_for(start: int, stop: int) -> Callable[[Activity], dict[int, Sums]]:
            """The job gets only what it needs, in rows that count from the first that it is given."""
            first = max(start - step - reach, 0)
            rows = slice(first, stop + reach)
            own = pieces[slice(*pieces[:, 2].searchsorted([start, stop], side="right"))] - [0, first, first]
            low, high = self.edges.searchsorted([first, stop], side="right")
            edges = self.edges[low - 1 : high + 1] - first
            return partial(_sum_pieces, work, own, self.mean, y[rows], self.known[rows], edges)

        sums = self.activity.reduce(job_for, add, overlap=step + reach)
        return [sums[fold] for fold in range(N_FOLDS)]


def _sum_pieces(
    work: Work[Sums],
    pieces: Indices,
    mean: Floats,
    y: Floats,
    known: np.ndarray,
    edges: Indices,
    activity: Activity,
) -> dict[int, Sums]:
    """The sums of each fold that has any of the pieces, whose rows are a `Span` each."""
    bins, folds = Bins(activity, mean, y, known, edges), np.unique(pieces[:, 0]).tolist()

    def sum_fold(k: int, _: int) -> Sums:
        return work(bins, (bins.known_rows(start, stop) for fold, start, stop in pieces if fold == folds[k]))

    return dict(zip(folds, run_tiles(sum_fold, len(folds), 1), strict=True))


def _blocks(known: Indices, edges: Indices) -> list[Span]:
    """Blocks with about equally many known rows, which start at one. Of many short runs, none is cut."""
    firsts = np.unique(known.searchsorted(edges))  # of each run, counting known rows alone
    if (sizes := np.diff(firsts)).max() <= len(known) / N_BLOCKS:
        block = (N_BLOCKS * (firsts[:-1] + sizes / 2) / len(known)).astype(np.intp)  # by its middle
        firsts = firsts[:-1][np.diff(block, prepend=-1) > 0]
    else:  # up to 250 rows each, until there are N_BLOCKS
        n_blocks = min(N_FOLDS * (1 + len(known) // 1000), N_BLOCKS)
        firsts = assign_folds(len(known), n_blocks).searchsorted(np.arange(n_blocks))
    spans = pairwise([*known[firsts].tolist(), int(known[-1]) + 1])
    return [(k % N_FOLDS, start, stop) for k, (start, stop) in enumerate(spans)]


class _Levels(NamedTuple):
    """Each neuron's total and number of recorded values, and the least and the greatest of them."""

    total: Floats
    number: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, bins: Bins, rows: Indices) -> "_Levels":
        x = bins.read(rows)
        low, high, number = np.fmin.reduce(x), np.fmax.reduce(x), np.full(x.shape[1], len(x))
        if np.isinf([low, high]).any():
            raise infinite_activity()
        if np.isnan(sums := x.sum(axis=0)).any():
            sums, number = np.nansum(x, axis=0), number - np.isnan(x).sum(axis=0)
        return cls(sums, number, low, high)

    def merge(self, other: "_Levels") -> "_Levels":
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return _Levels(self.total + other.total, self.number + other.number, low, high)

    def mean(self) -> Floats:
        """0 for a neuron that was never recorded. A constant one's is exact, so that it leaves no noise."""
        return np.where(self.low == self.high, self.low, self.total / np.maximum(self.number, 1))
