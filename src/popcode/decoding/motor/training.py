"""Training data for decoders of movement, read a piece at a time and cut into folds."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from sklearn.utils import check_array

from ...core.activity import Activity, infinite_activity
from ...core.checks import Floats, Indices, check_paired
from ...core.compiled import compiled
from ...core.parallel import run_tiles
from ...core.splits import assign_folds

N_FOLDS = 4
N_BLOCKS = 5 * N_FOLDS  # folds take blocks in turn, so that trials may be sorted by target


Result = TypeVar("Result")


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

    def __init__(self, activity: Activity, y: Any, starts: np.ndarray, decoder_name: str) -> None:
        if y is None:
            raise ValueError(f"{decoder_name} requires y to be passed, but the target y is None.")
        y = check_array(y, dtype=np.float64, ensure_2d=False, ensure_all_finite="allow-nan", input_name="y")
        check_paired(y, len(activity))
        self.activity, self.starts, self.target_shape = activity, starts, y.shape[1:]
        columns = y.reshape(len(y), -1)
        self.known = ~np.isnan(columns).any(axis=1)
        lost, known = np.flatnonzero(~self.known), np.flatnonzero(self.known)
        if len(known) < N_FOLDS:
            raise ValueError(f"A fit needs {N_FOLDS} samples where y is known, but got {len(known)} samples.")
        self.y = columns.copy()
        for column in self.y.T:
            column[lost] = np.interp(lost, known, column[known])
        self.run = np.cumsum(starts) - 1
        self.edges = np.append(np.flatnonzero(starts), len(y))
        self.blocks = self._cut_blocks()
        self.mean = self._find_mean()

    def shifted(self, rows: Indices, shifts: Indices) -> Indices:
        """Each row plus each shift, (rows, shifts), held at the ends of its run."""
        run = self.run[rows, None]
        return np.clip(rows[:, None] + shifts, self.edges[run], self.edges[run + 1] - 1)

    def around(self, values: Floats, rows: Indices, shifts: Indices) -> Floats:
        """(bins, dims) values at `shifted` rows, as (rows, shifts × dims)."""
        return values.take(self.shifted(rows, shifts), axis=0).reshape(len(rows), -1)

    def _cut_blocks(self) -> list[tuple[int, Indices]]:
        """Each block's fold and its known rows. Where there are many runs, none is cut."""
        known = np.flatnonzero(self.known)
        runs = self.run[known]
        whole = np.bincount(runs).max() <= len(known) / N_BLOCKS
        n_blocks = N_BLOCKS if whole else min(N_FOLDS * (1 + len(known) // 1000), N_BLOCKS)
        block = assign_folds(len(known), n_blocks, groups=runs if whole else None)
        return [
            (k % N_FOLDS, rows) for k, rows in enumerate(np.split(known, np.flatnonzero(np.diff(block)) + 1))
        ]

    def pieces(self, fold: int) -> Iterator[Indices]:
        """One fold's rows, cut so that the span of each piece is small in memory."""
        step = chunk_rows(self.activity.shape[1])
        for rows in (rows for own, rows in self.blocks if own == fold):
            cuts = rows.searchsorted(np.arange(rows[0], rows[-1] + step + 1, step)).tolist()
            yield from (rows[start:stop] for start, stop in pairwise(cuts) if start < stop)

    def visit(self, work: Callable[[int, Indices], object]) -> None:
        """Call ``work(fold, rows)`` for every piece. Folds run side by side, so each needs its own sums."""
        each_fold(lambda fold: [work(fold, rows) for rows in self.pieces(fold)])

    def read(self, rows: Indices) -> Floats:
        """The activity in a piece's rows. It may be the user's own array."""
        span = self.activity.take(slice(rows[0], rows[-1] + 1))
        return span if len(span) == len(rows) else span[rows - rows[0]]

    def _find_mean(self) -> Floats:
        """Each neuron's mean over the known bins, or 0 if it was never recorded."""
        sums = np.zeros((N_FOLDS, 4, self.activity.shape[1])) + np.array([[0], [0], [np.inf], [-np.inf]])
        self.visit(lambda fold, rows: _add_columns(self.read(rows), *sums[fold]))
        (total, count), low, high = sums[:, :2].sum(axis=0), sums[:, 2].min(axis=0), sums[:, 3].max(axis=0)
        if not np.isfinite(total).all():
            raise infinite_activity()
        return np.where(low == high, low, total / np.maximum(count, 1))  # a constant centers to exactly 0

    def centered(self, rows: Indices) -> tuple[Floats, dict[int, np.ndarray]]:
        """A piece's activity less its mean, with 0 for NaN; and where each neuron that has NaN has them."""
        values = self.read(rows)
        centered, gaps = np.empty(values.shape), np.zeros(values.shape[1])
        _center(values, self.mean, centered, gaps)
        return centered, {neuron: np.isnan(values[:, neuron]) for neuron in np.flatnonzero(gaps).tolist()}


@compiled
def _add_columns(values: Floats, total: Floats, count: Floats, low: Floats, high: Floats) -> None:
    for t in range(len(values)):  # in one loop, so many arrays that might overlap would rule out SIMD
        row = values[t]
        for i in range(len(row)):
            total[i] += row[i] if row[i] == row[i] else 0.0
        for i in range(len(row)):
            count[i] += row[i] == row[i]
        for i in range(len(row)):
            low[i] = np.fmin(low[i], row[i])
        for i in range(len(row)):
            high[i] = np.fmax(high[i], row[i])


@compiled
def _center(values: Floats, mean: Floats, out: Floats, gaps: Floats) -> None:
    for t in range(len(values)):
        for i in range(len(mean)):
            x = values[t, i] - mean[i]
            out[t, i] = x if abs(x) < np.inf else 0.0
            gaps[i] += 0.0 if x == x else 1.0


def leave_out(sums: np.ndarray, fold: int | None) -> np.ndarray:
    """The total of sums kept for each fold, without one fold's."""
    return sums.sum(axis=0, where=np.arange(N_FOLDS).reshape(-1, *[1] * (sums.ndim - 1)) != fold)


class NeuronRegression:
    """Sums for regressing each neuron on the same predictors, over the bins where it was recorded."""

    def __init__(self, n_neurons: int, n_predictors: int) -> None:
        self.gram = np.zeros((N_FOLDS, n_predictors + 1, n_predictors + 1))
        self.cross = np.zeros((N_FOLDS, n_neurons, n_predictors + 1))
        self.counts, self.squares = np.zeros((2, N_FOLDS, n_neurons))
        self.missed: dict[int, Floats] = {}  # a neuron's share of ``gram`` from bins without it

    def add(self, fold: int, predictors: Floats, centered: Floats, gaps: dict[int, np.ndarray]) -> None:
        design = np.column_stack([predictors, np.ones(len(predictors))])
        self.gram[fold] += design.T @ design
        self.cross[fold] += (design.T @ centered).T
        self.squares[fold] += np.einsum("ti,ti->i", centered, centered)
        self.counts[fold] += len(design)
        for neuron, missing in gaps.items():
            absent = design[missing]
            self.missed.setdefault(neuron, np.zeros_like(self.gram))[fold] += absent.T @ absent
            self.counts[fold, neuron] -= len(absent)

    def solve(self, ridge: float, without: int | None = None) -> tuple[Floats, Floats]:
        """Slopes, (neurons, predictors), and intercepts. ``ridge`` is a share of each predictor's power."""
        gram, cross = leave_out(self.gram, without), leave_out(self.cross, without)
        power = np.where(np.diag(gram) > 0, np.diag(gram), 1)
        penalty = np.diag(np.append(ridge * power[:-1], 1e-9))
        weights = np.linalg.solve(gram + penalty, cross.T).T
        for neuron, missed in self.missed.items():
            weights[neuron] = np.linalg.solve(gram - leave_out(missed, without) + penalty, cross[neuron])
        return weights[:, :-1], weights[:, -1]
