"""Dynamics from a training path: counts for classes, momentum on a grid or in a maze, or a random walk."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from ..core.arena import Arena
from ..core.categories import Categories
from ..core.checks import Floats, Indices
from ..core.directed import WINDOW, Movement
from ..core.grids import Grid
from ..core.mazes import Maze
from ..core.spaces import Space
from ..core.track import Track
from .momentum import MomentumWalk
from .track_walk import TrackWalk
from .transitions import RandomWalk, Transitions, gaussian_steps

_MOST_STEPS, _STRETCHES = 2**19, 128  # of a longer path, evenly spread stretches tell momentum as well


def known_rows(y: Any) -> np.ndarray:
    """Whether each row's target is not NaN or None."""
    missing = np.atleast_1d(pd.isna(np.asarray(y)))
    return np.asarray(~missing.any(axis=tuple(range(1, missing.ndim))))


@dataclass(frozen=True)
class Path:
    """Each bin's target in ``space``, and its nearest point or -1 if it is not known.

    ``borders``, (bins + 1,), is true before each run's first bin and after the last bin. ``bin_width`` is
    in seconds, if it is known.
    """

    space: Space
    values: np.ndarray
    points: Indices
    borders: np.ndarray
    bin_width: float | None = None

    @classmethod
    def of(cls, space: Space, y: Any, borders: np.ndarray, bin_width: float | None = None) -> "Path":
        y, known, points = np.asarray(y), known_rows(y), np.full(len(borders) - 1, -1)
        values = np.ravel(y) if isinstance(space, Categories) else space.from_columns(space.as_columns(y))
        points[known] = space.index(values[known])
        return cls(space, values, points, borders, bin_width)

    def without(self, rows: np.ndarray) -> "Path":
        """The path with the rows that a mask marks as not known."""
        return replace(self, points=np.where(rows, -1, self.points))

    def movement(self) -> Movement:
        """The direction and the speed of a path on a track."""
        assert isinstance(self.space, Track)
        positions = np.where(self.points[:, None] < 0, np.nan, self.values)
        return Movement.of(self.space, positions, self.borders, self.bin_width or 1.0)

    def weights(self, rows: slice) -> Floats:
        """How much each of some rows tells about a decoder. In a maze, that is how fast the animal moves.

        A long rest is one test of one place, many times over, and place cells then stand for other places.
        """
        points = self.points[rows]
        if not isinstance(self.space, Maze):
            return np.ones(len(points))
        reach, now = max(round(WINDOW / (self.bin_width or 1.0)), 1), np.arange(len(points))
        before, after = (points.take(each, mode="clip") for each in (now - reach, now + reach))
        moved = np.where((before < 0) | (after < 0), 0, self.space.distances[before, after])
        return np.minimum(moved, np.quantile(moved, 0.98)) + 1e-3 * self.space.spacing  # a leap is no faster

    def steps(self) -> Indices:
        """The rows that are known, and are followed in their run by one that is."""
        return np.flatnonzero((self.points[:-1] >= 0) & (self.points[1:] >= 0) & ~self.borders[1:-1])


def learn_dynamics(path: Path) -> Transitions | MomentumWalk | TrackWalk | RandomWalk:
    """The dynamics that suit the path's space. They know its bins' width, and so hold per second."""
    if not len(rows := path.steps()):
        raise ValueError(
            "Dynamics are learned from consecutive samples, but every run has just 1 sample with a known y. "
            "Give each run's rows the same value in groups, or give the dynamics, such as RandomWalk(sd)."
        )
    space, now, following = path.space, path.points[rows], path.points[rows + 1]
    if isinstance(space, Track) and (movement := path.movement()).is_onward.sum() > len(rows) / 2:
        # A head that cuts a corner, or leans toward another arm, leaps only in its projection.
        is_long = np.hypot(*(path.values[rows + 1] - path.values[rows]).T) > 3 * space.spacing
        jump = float((np.isnan(movement.leaves[rows]) & is_long).sum() + 1) / (len(rows) + 2)
        return replace(TrackWalk.from_movement(space, movement, path.points, jump), bin_width=path.bin_width)
    if isinstance(space, Grid | Arena):
        return replace(_fit_momentum(space, path, rows), bin_width=path.bin_width)
    if isinstance(space, Categories):
        return _count_transitions(space.size, now, following).set_params(bin_width=path.bin_width)
    return _fit_walk(space.distances, now, following).set_params(bin_width=path.bin_width)


def _count_transitions(n_classes: int, now: Indices, following: Indices) -> Transitions:
    """How often each class follows each. One more step, shared as the classes are, leaves none impossible."""
    counts = np.bincount(now * n_classes + following, minlength=n_classes**2).reshape(n_classes, n_classes)
    chances = counts + (counts.sum(axis=0) + 1) / (len(now) + n_classes)
    return Transitions(chances / chances.sum(axis=1, keepdims=True))


def _fit_momentum(space: Grid | Arena, path: Path, rows: Indices) -> MomentumWalk:
    if len(rows) > _MOST_STEPS:
        firsts = np.arange(_STRETCHES) * len(rows) // _STRETCHES
        rows = rows[(firsts[:, None] + np.arange(_MOST_STEPS // _STRETCHES)).ravel()]
    if isinstance(space, Arena):
        start, stop = (space.project(path.values[each]) for each in (rows, rows + 1))
        steps, lengths = stop - start, space.distance(start, stop) / space.spacing
    else:
        steps = space.difference(path.values[rows + 1], path.values[rows]).reshape(len(rows), -1)
        lengths = np.linalg.norm(steps / [axis.step for axis in space.axes], axis=1)
    is_jump, jump = _find_jumps(lengths)
    steps[is_jump] = np.nan
    gaps = np.flatnonzero(np.diff(rows) > 1) + 1
    steps, targets = np.insert(steps, gaps, np.nan, axis=0), np.insert(path.points[rows + 1], gaps, -1)
    return MomentumWalk.from_steps(space, steps, targets, jump)


def _fit_walk(distances: Floats, now: Indices, following: Indices) -> RandomWalk:
    """The walk whose mean squared step, from the points that the path visited, is the path's own."""
    lengths, apart = distances[now, following], distances[(distances > 0) & (distances < np.inf)]
    spacing = apart.min(initial=np.inf)
    is_jump, jump = _find_jumps(lengths / spacing if len(apart) else lengths)
    if not lengths[~is_jump].any():
        return RandomWalk(0.0, jump)
    visited, visits = np.unique(now[~is_jump], return_counts=True)
    around, wanted = distances[visited], np.mean(lengths[~is_jump] ** 2)
    squares = np.where(around < np.inf, around, 0) ** 2

    def excess(log_sd: float) -> float:
        return np.average(np.vecdot(gaussian_steps(around, np.exp(log_sd)), squares), weights=visits) - wanted

    low, high = np.log(
        np.sqrt(wanted) * np.array([0.01, 10])
    )  # at the upper end, the walk is all but uniform
    return RandomWalk(float(np.exp(brentq(excess, low, high, xtol=0.01) if excess(high) > 0 else high)), jump)


def _find_jumps(lengths: Floats) -> tuple[np.ndarray, float]:
    """Which steps, measured in points, are far longer than the rest, and their share by Laplace's rule."""
    is_jump = lengths > max(5 * np.quantile(np.where(lengths < np.inf, lengths, 0), 0.95), 3)
    return is_jump, float(is_jump.sum() + 1) / (len(lengths) + 2)
