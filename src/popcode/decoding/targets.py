"""Targets: the space around them, whether they fit a given one, and how well they were decoded."""

from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from ..core.checks import Floats, Indices, as_floats, check_paired, listed, row_weights
from ..core.grids import Axis, Grid, Line, circular_mean
from ..core.mazes import Maze
from ..core.spaces import Space, check_space

_POINTS_PER_AXIS = {1: 121, 2: 32, 3: 12, 4: 7, 5: 5}
_MOST_TURNS = 3  # that angles may span, unless they move smoothly


def space_around(values: Floats) -> Space:
    """Lines over the range of (samples, dims) values."""
    if not len(values):
        raise ValueError("There is nothing to fit: every row has a sample_weight of zero, or a y of NaN.")
    if values.shape[1] not in _POINTS_PER_AXIS:
        raise ValueError(
            f"y has {values.shape[1]} dimensions, and a grid can have 1 to {max(_POINTS_PER_AXIS)}. "
            "For more, use MovementDecoder, KalmanDecoder or LinearDecoder."
        )
    low, high = values.min(axis=0), values.max(axis=0)
    margin = np.where(high > low, 0, np.maximum(np.abs(low) * 1e-6, 0.5))
    n = _POINTS_PER_AXIS[values.shape[1]]
    return reduce(Grid.__mul__, [Line(a, b, n) for a, b in zip(low - margin, high + margin, strict=True)])  # type: ignore[arg-type]


def read_stimuli(
    space: Space | None, y: ArrayLike, weights: Floats, is_all: bool = True
) -> tuple[Space, Indices, np.ndarray]:
    """The space (by default, lines around ``y``), each row's point in it, and whether its ``y`` is known.

    Without ``is_all``, these rows are a later batch.
    """
    values = as_floats("y", y).reshape(len(weights), -1)
    if np.isinf(values).any():
        raise ValueError("y holds infinity. A target must be finite, or NaN where it is not known.")
    known = np.asarray(~np.isnan(values).any(axis=1))
    is_used = known & (weights > 0)
    used, points = values if is_used.all() else values[is_used], np.zeros(len(values), dtype=np.intp)
    space = space_around(used) if space is None else check_space(space)
    check_targets(space, used, is_all)
    points[is_used] = space.index(used)
    return space, points, known


def check_targets(space: Space, values: Floats, is_all: bool = True) -> None:
    """Refuse (samples, dims) values that aren't really values of ``space``.

    Without ``is_all`` they are a later batch, which may cover as little of a circle as it likes.
    """
    columns = space.as_columns(values)
    if not len(columns):
        return
    if not isinstance(space, Grid):
        space.check_values(columns, is_all)
        return
    for axis, column in zip(space.axes, columns.T, strict=True):
        if axis.period:
            _check_period(axis, axis.period, column, is_all)
        elif outside := np.count_nonzero(~axis.covers(column)):
            raise ValueError(
                f"{_span(column)}, so {outside} samples lie outside {axis}. Give a space that spans them."
            )


def _span(column: Floats) -> str:
    return f"y runs from {column.min():.6g} to {column.max():.6g}"


def _check_period(axis: Axis, period: float, angles: Floats, is_all: bool) -> None:
    """Refuse degrees taken for radians, and the reverse. An unwrapped path may span any number of turns."""
    extent, steps = np.ptp(angles), np.abs(np.diff(angles, prepend=angles[0]))
    # Degrees taken for radians can move smoothly too, until they come around and drop by 360.
    in_jumps = np.mean(steps > period / 2) > 0.1 or steps.max() > max(0.9 * extent, 12 * period)
    moves = steps[steps > 0]
    only_jumps = moves.size > 1 and moves.min() > period
    if extent > _MOST_TURNS * period and (in_jumps or only_jumps):
        raise ValueError(
            f"{_span(angles)}: {extent / period:.0f} turns, in jumps, of a circle whose period is "
            f"{period:.6g}. Are these degrees with a period in radians? Give the period in the units of y."
        )
    like_radians = extent > 0.7 * np.pi and np.abs(angles).max() <= 2 * np.pi + 1e-6
    if is_all and like_radians and period >= 90 and extent < 20 * axis.step:
        raise ValueError(
            f"{_span(angles)}, a sliver of a circle whose period is {period:.6g}. Are these radians with a "
            "period in degrees? Give the period in the units of y, or use a Line."
        )


def accuracy(
    classes: np.ndarray, y: ArrayLike, predicted: ArrayLike, sample_weight: ArrayLike | None = None
) -> float:
    """The weighted share of rows whose label was predicted."""
    labels, truth = np.asarray(predicted), np.asarray(y).ravel()
    check_paired(truth, len(labels))
    if isinstance(truth[0], str) != isinstance(labels[0], str):
        raise ValueError(f"y has labels such as {listed(truth, 1)}, but the fit had {listed(classes)}.")
    return float(np.average(labels == truth, weights=row_weights(sample_weight, len(truth))))


def r_squared(
    space: Space, y: ArrayLike, estimates: ArrayLike, sample_weight: ArrayLike | None = None
) -> float:
    """R² averaged over axes. On a circle, errors wrap and the baseline is the circular mean.

    In a space without axes, errors are distances and the baseline is the best single point.
    """
    truth, guess = space.as_columns(y), space.as_columns(estimates)
    check_paired(truth, len(guess))
    known = ~np.isnan(truth).any(axis=1)
    weights = row_weights(sample_weight, len(truth))[known]
    if not weights.any():
        raise ValueError("There is nothing to score: every row has a sample_weight of zero, or a y of NaN.")
    if not isinstance(space, Grid):
        true, estimate = (space.from_columns(each[known]) for each in (truth, guess))
        if isinstance(space, Maze):
            space.check_values(true)
        middle = space.mean(np.bincount(space.index(true), weights, space.size)[None] / weights.sum())
        error, spread = (
            weights @ space.distance(true, each) ** 2 for each in (estimate, middle.repeat(len(true), 0))
        )
        return float(1 - error / spread if spread else not error)
    scores = []
    for axis, true, estimate in zip(space.axes, truth[known].T, guess[known].T, strict=True):
        if axis.period:
            center = circular_mean(true, axis.period, weights)
        else:
            center = np.average(true, weights=weights)
        error, spread = (weights @ axis.difference(true, each) ** 2 for each in (estimate, center))
        scores.append(float(1 - error / spread if spread else not error))
    return float(np.mean(scores))
