"""What is to be decoded: class labels, or values on lines, on circles or in a maze."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from ..core.categories import find_labels
from ..core.checks import Floats, Indices, check_number, check_range
from ..core.grids import Grid, wrap
from ..core.mazes import Maze
from ..core.spaces import Space
from ..decoding.guards.tracking import without_lost
from .routing import parts


@dataclass(frozen=True)
class Targets:
    """Targets in the user's form, ``given``, and as ``values``: class numbers or (rows, dims) floats.

    Indexing with (permutations, rows) numbers puts an axis of permutations in front. ``space`` is a maze or
    any other space without axes. Errors are its distances, and ``values`` are projected onto a maze.
    """

    given: np.ndarray
    values: np.ndarray
    classes: np.ndarray | None = None
    periods: tuple[float | None, ...] = ()
    space: Space | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Indices | slice) -> "Targets":
        return replace(self, given=self.given[rows], values=self.values[rows])

    def along(self, dimensions: list[int]) -> "Targets":
        """Continuous targets in some of their dimensions."""
        if len(dimensions) == len(self.periods):
            return self
        values = self.values[:, dimensions]
        return Targets(values, values, periods=tuple(self.periods[k] for k in dimensions))

    def encode(self, labels: Any) -> Indices:
        """The number of each label among the classes; -1 for a label that is not one."""
        assert self.classes is not None
        return find_labels(self.classes, labels)

    def levels(self) -> Indices:
        """A number for each distinct value, (rows,)."""
        if self.classes is not None:
            return self.values
        levels = np.zeros(len(self), dtype=np.intp)
        for column in self.values.T:
            levels = pd.factorize(levels * len(self) + pd.factorize(column)[0])[0]
        return levels

    def errors(self, estimates: Floats) -> Floats:
        """Estimates less the values, the short way around a circle, (..., rows, dims).

        In a ``space``, they are the distances, (..., rows, 1).
        """
        if self.space is not None:
            pair = np.broadcast_arrays(estimates, self.values)
            flat = (self.space.from_columns(each.reshape(-1, self.space.ndim)) for each in pair)
            return self.space.distance(*flat).reshape(*pair[0].shape[:-1], 1)
        errors = estimates - self.values
        for k, period in enumerate(self.periods):
            if period:
                errors[..., k] = wrap(errors[..., k], period)
        return errors

    def center(self, average: Any = np.mean) -> Floats:
        """The mean, or another average, (..., 1, dims). A circle is cut opposite its mean direction."""
        if (space := self.space) is not None:
            shares = np.bincount(space.index(self.values), minlength=space.size)[None] / len(self)
            return space.as_columns((space.mean if average is np.mean else space.median)(shares))
        mean = self.from_regressors(self.as_regressors().mean(axis=-2, keepdims=True))
        return mean if average is np.mean else mean - average(self.errors(mean), axis=-2, keepdims=True)

    def as_regressors(self) -> Floats:
        """Continuous values as (..., rows, columns), in which an angle is its cosine and its sine."""
        columns = []
        for values, period in zip(np.moveaxis(self.values, -1, 0), self.periods, strict=True):
            angle = 2 * np.pi * values / (period or 1)
            columns += [np.cos(angle), np.sin(angle)] if period else [values]
        return np.stack(columns, axis=-1)

    def from_regressors(self, regressors: Floats) -> Floats:
        """The inverse of `as_regressors`."""
        columns, values = iter(np.moveaxis(regressors, -1, 0)), []
        for period in self.periods:
            first = next(columns)
            values.append(np.arctan2(next(columns), first) * period / (2 * np.pi) if period else first)
        return np.stack(values, axis=-1)


def read_targets(estimator: Any, y: Any, period: float | None = None) -> tuple[Targets, Indices]:
    """The targets that are not missing or, for a robust decoder, lost tracking; and their row numbers."""
    given = np.asarray(y)
    if given.ndim == 2 and given.shape[1] == 1:
        given = given[:, 0]
    if given.ndim not in ((1,) if is_classifier(estimator) else (1, 2)):
        wanted = "(rows,)" if is_classifier(estimator) else "(rows,) or (rows, dims)"
        raise ValueError(f"y must have the shape {wanted}, but has {given.shape}.")
    missing = pd.isna(given)
    flags = [part.robust for part in parts(estimator) if hasattr(part, "robust")]
    if flags and all(flags) and not is_classifier(estimator) and given.dtype.kind in "iuf" and given.size:
        missing[without_lost(given.reshape(len(given), -1).astype(np.float64))[1]] = True
    rows = np.flatnonzero(~(missing.any(axis=1) if given.ndim == 2 else missing))
    given = given[rows]
    if len(rows) < 2:
        raise ValueError(f"y must have at least two values that are not missing, but has {len(rows)}.")
    if is_classifier(estimator):
        if given.dtype == object:
            given = pd.Series(given).infer_objects().to_numpy()
        values, classes = pd.factorize(given, sort=True)
        if len(classes) < 2:
            raise ValueError(f"y has only the class {classes[0]}, so there is nothing to decode.")
        return Targets(given, values, np.asarray(classes)), rows
    given = check_range(f"y for a {type(estimator).__name__}", given)
    values = given.reshape(len(rows), -1)
    if not np.ptp(values, axis=0).any():
        raise ValueError("y has only one value, so there is nothing to decode.")
    periods = _periods(estimator) if period is None else (check_number("period", period, 0, above=True),)
    if len(periods) not in (1, values.shape[1]):
        raise ValueError(f"The decoder's space has {len(periods)} dimensions, but y has {values.shape[1]}.")
    space = _space_of(estimator)
    if isinstance(space, Maze):
        space.check_values(values)
        values = space.project(values)
    periods *= values.shape[1] // len(periods)
    return Targets(given, values, periods=periods, space=None if isinstance(space, Grid) else space), rows


def _space_of(estimator: Any) -> Space | None:
    spaces = (getattr(part, "space", None) for part in parts(estimator))
    return next((space for space in spaces if isinstance(space, Space)), None)


def _periods(estimator: Any) -> tuple[float | None, ...]:
    for part in parts(estimator):
        if isinstance(space := getattr(part, "space", None), Space):
            return space.periods
        if period := getattr(part, "period", None):
            return (period,)
    return (None,)
