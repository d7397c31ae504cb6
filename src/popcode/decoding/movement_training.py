"""Training data for decoders of movement, read a piece at a time and cut into folds."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.utils import check_array

from ..core.activity import Activity
from ..core.checks import Floats, Indices
from ..core.splits import assign_folds

N_FOLDS = 4
N_BLOCKS = 5 * N_FOLDS  # folds take blocks in turn, so that trials may be sorted by target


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
        if len(y) != len(activity):
            raise ValueError(f"y must have a value for each of the {len(activity)} rows, but has {len(y)}.")
        self.activity, self.starts, self.target_shape = activity, starts, y.shape[1:]
        columns = y.reshape(len(y), -1)
        self.known = ~np.isnan(columns).any(axis=1)
        rows, known = np.arange(len(y)), np.flatnonzero(self.known)
        if len(known) < N_FOLDS:
            raise ValueError(f"A fit needs {N_FOLDS} samples where y is known, but got {len(known)} samples.")
        self.y = np.column_stack([np.interp(rows, known, column[known]) for column in columns.T])
        self.run = np.cumsum(starts) - 1
        self.edges = np.append(np.flatnonzero(starts), len(y))

    def shifted(self, rows: Indices, shifts: Indices) -> Indices:
        """Each row plus each shift, (rows, shifts), held at the ends of its run."""
        run = self.run[rows, None]
        return np.clip(rows[:, None] + shifts, self.edges[run], self.edges[run + 1] - 1)

    @cached_property
    def blocks(self) -> list[tuple[int, Indices]]:
        """Each block's fold and its known rows. Where there are many runs, none is cut."""
        known = np.flatnonzero(self.known)
        runs = self.run[known]
        whole = np.bincount(runs).max() <= len(known) / N_BLOCKS
        n_blocks = N_BLOCKS if whole else min(N_FOLDS * (1 + len(known) // 1000), N_BLOCKS)
        block = assign_folds(len(known), n_blocks, groups=runs if whole else None)
        cuts = [0, *np.flatnonzero(np.diff(block)) + 1, len(known)]
        return [(k % N_FOLDS, known[start:stop]) for k, (start, stop) in enumerate(pairwise(cuts))]

    def pieces(self) -> Iterator[tuple[int, Indices]]:
        """The same as :attr:`blocks`, cut so that the span of each piece is small in memory."""
        step = chunk_rows(self.activity.shape[1])
        for fold, rows in self.blocks:
            for piece in np.split(rows, np.flatnonzero(np.diff((rows - rows[0]) // step)) + 1):
                yield fold, piece

    def read(self, rows: Indices) -> Floats:
        """The activity in a piece's rows. It may be the user's own array."""
        span = self.activity.rows(rows[0], rows[-1] + 1)
        return span if len(span) == len(rows) else span[rows - rows[0]]

    @cached_property
    def mean(self) -> Floats:
        """Each neuron's mean over the known bins, or 0 if it was never recorded."""
        total, count = np.zeros((2, self.activity.shape[1]))
        low, high = total + np.inf, total - np.inf
        for _, rows in self.pieces():
            values = self.read(rows)
            low, high = np.fmin(low, np.fmin.reduce(values)), np.fmax(high, np.fmax.reduce(values))
            count += len(rows)
            if np.isnan(sums := values.sum(axis=0)).any():
                sums, count = np.nansum(values, axis=0), count - np.isnan(values).sum(axis=0)
            total += sums
        return np.where(low == high, low, total / np.maximum(count, 1))  # a constant centers to exactly 0

    def centered(self, rows: Indices) -> tuple[Floats, np.ndarray]:
        """A piece's activity less its mean, with 0 where it was not recorded; and where that is."""
        values = self.read(rows) - self.mean
        missing = np.isnan(values)
        if missing.any():
            values[missing] = 0
        return values, missing


def leave_out(sums: np.ndarray, fold: int | None) -> np.ndarray:
    """The total of sums kept for each fold, without one fold's."""
    return sums.sum(axis=0, where=np.arange(N_FOLDS).reshape(-1, *[1] * (sums.ndim - 1)) != fold)


class NeuronRegression:
    """Sums for regressing each neuron on the same predictors, over the bins where it was recorded."""

    def __init__(self, n_neurons: int, n_predictors: int) -> None:
        self.gram = np.zeros((N_FOLDS, n_predictors + 1, n_predictors + 1))
        self.cross = np.zeros((N_FOLDS, n_neurons, n_predictors + 1))
        self.missed: dict[int, Floats] = {}  # a neuron's share of ``gram`` from bins without it

    def add(self, fold: int, predictors: Floats, centered: Floats, missing: np.ndarray) -> None:
        design = np.column_stack([predictors, np.ones(len(predictors))])
        self.gram[fold] += design.T @ design
        self.cross[fold] += centered.T @ design
        for neuron in np.flatnonzero(missing.any(axis=0)).tolist():
            absent = design[missing[:, neuron]]
            self.missed.setdefault(neuron, np.zeros_like(self.gram))[fold] += absent.T @ absent

    def solve(self, ridge: float, without: int | None = None) -> tuple[Floats, Floats]:
        """Slopes, (neurons, predictors), and intercepts. ``ridge`` is a share of each predictor's power."""
        gram, cross = leave_out(self.gram, without), leave_out(self.cross, without)
        power = np.where(np.diag(gram) > 0, np.diag(gram), 1)
        penalty = np.diag(np.append(ridge * power[:-1], 1e-9))
        weights = np.linalg.solve(gram + penalty, cross.T).T
        for neuron, missed in self.missed.items():
            weights[neuron] = np.linalg.solve(gram - leave_out(missed, without) + penalty, cross[neuron])
        return weights[:, :-1], weights[:, -1]
