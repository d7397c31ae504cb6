"""Point estimates and spreads of probabilities on a grid.

Each function takes a space and (rows, points) probabilities, and returns (rows, dims). They work on
one tile as well as on a whole posterior.
"""

import string
from collections.abc import Callable

import numpy as np

from .checks import Floats, Indices
from .compiled import compiled
from .softmax import larger
from .spaces import Axis, Space, wrap

_TIE = 1 - 1e-10  # probabilities this close to the largest differ from it by rounding alone


def marginals(space: Space, probability: Floats) -> list[tuple[Axis, Floats]]:
    """Each axis with its own (rows, n) probabilities."""
    if space.ndim == 1:
        return [(space.axes[0], probability)]
    grid = probability.reshape(-1, *space.shape)
    every = string.ascii_letters[: space.ndim + 1]
    return [(axis, np.einsum(f"{every}->a{every[k]}", grid)) for k, axis in enumerate(space.axes, 1)]


def _by_axis(space: Space, probability: Floats, summary: Callable[[Axis, Floats], Floats]) -> Floats:
    columns = [summary(axis, marginal) for axis, marginal in marginals(space, probability)]
    return columns[0][:, None] if len(columns) == 1 else np.stack(columns, axis=1)


def _on_circle(angle: Floats, period: float) -> Floats:
    angle = angle % period
    return np.where(angle > period * (1 - 1e-12), 0.0, angle)


def _resultant(axis: Axis, probability: Floats) -> np.ndarray:
    return (probability @ axis.phasors).view(np.complex128)[:, 0]


def _axis_mean(axis: Axis, probability: Floats) -> Floats:
    if not axis.period:
        return probability @ axis.points
    return _on_circle(np.angle(_resultant(axis, probability)) * (axis.period / (2 * np.pi)), axis.period)


def _axis_sd(axis: Axis, probability: Floats) -> Floats:
    if not axis.period:
        return np.sqrt(_variance(probability, axis.points.copy(), probability @ axis.points))
    length = np.abs(_resultant(axis, probability)).clip(1e-16, 1)
    return np.sqrt(2 * np.log(1 / length)) * (axis.period / (2 * np.pi))


def mean(space: Space, probability: Floats) -> Floats:
    """The mean; on a circle, the direction of the mean resultant vector."""
    return _by_axis(space, probability, _axis_mean)


def sd(space: Space, probability: Floats) -> Floats:
    """The standard deviation; on a circle, sqrt(-2 log R) for a resultant of length R."""
    return _by_axis(space, probability, _axis_sd)


def quantile(space: Space, probability: Floats, fraction: float) -> Floats:
    """A quantile of each axis, with mass even within a cell. A circle is cut opposite its mean."""

    def axis_quantile(axis: Axis, marginal: Floats) -> Floats:
        if not axis.period:
            cells = _cells_below(marginal, np.zeros(len(marginal), dtype=np.intp), fraction)
            return np.interp(cells, np.arange(axis.n + 1), axis.edges)
        first = axis.index(_axis_mean(axis, marginal) + axis.period / 2)
        return _on_circle((first + _cells_below(marginal, first, fraction) - 0.5) * axis.step, axis.period)

    return _by_axis(space, probability, axis_quantile)


def median(space: Space, probability: Floats) -> Floats:
    """The median of each axis."""
    return quantile(space, probability, 0.5)


def mode(space: Space, probability: Floats) -> Floats:
    """The most probable point. A flat peak gives its middle; separate ones, the one nearest their middle."""
    points = space.points.reshape(space.size, space.ndim)
    best, ties = _peaks(probability)
    estimate, rows = points[best], np.flatnonzero(ties > 1)
    if rows.size:
        tied = probability[rows] >= _TIE * probability[rows].max(axis=1, keepdims=True)
        middle = mean(space, tied / tied.sum(axis=1, keepdims=True))
        distance = np.zeros(tied.shape)
        for k, axis in enumerate(space.axes):
            offset = points[:, k] - middle[:, k, None]
            distance += (wrap(offset, axis.period) if axis.period else offset) ** 2
        nearest = points[np.where(tied, distance, np.inf).argmin(axis=1)]
        on_peak = tied[np.arange(rows.size), space.index(middle)]
        estimate[rows] = np.where(on_peak[:, None], middle, nearest)
    return estimate


ESTIMATES = {"mean": mean, "median": median, "mode": mode}


@compiled(fastmath=("contract", "reassoc", "nsz"))
def _variance(probability: Floats, points: Floats, means: Floats) -> Floats:
    variance = np.empty(len(means))
    for i in range(len(means)):
        total = 0.0
        for j in range(len(points)):
            total += probability[i, j] * (points[j] - means[i]) ** 2
        variance[i] = total
    return variance


@compiled
def _peaks(probability: Floats) -> tuple[Indices, Indices]:
    """Each row's most probable point, if there is just one, and how many there are."""
    best, ties = np.empty(len(probability), dtype=np.intp), np.empty(len(probability), dtype=np.intp)
    for i in range(len(probability)):
        peak, places, count = 0.0, 0, 0
        for j in range(probability.shape[1]):
            peak = larger(peak, probability[i, j])
        for j in range(probability.shape[1]):
            tied = probability[i, j] >= _TIE * peak
            places += j if tied else 0
            count += tied
        best[i], ties[i] = places // max(count, 1), count
    return best, ties


@compiled
def _cells_below(probability: Floats, first: Indices, fraction: float) -> Floats:
    """How many cells, counted from ``first``, hold ``fraction`` of each row. A gap gives its middle."""
    n = probability.shape[1]
    cells = np.empty(len(first))
    for i in range(len(first)):
        left, reached = fraction, -1.0
        cells[i] = n
        for k in range(n):
            j = first[i] + k
            mass = probability[i, j - n if j >= n else j]
            if reached < 0 and mass > 0 and mass >= left - 1e-12:
                reached = cells[i] = k + min(max(left / mass, 0.0), 1.0)
            if mass > left + 1e-12:
                cells[i] = (reached + k + max(left / mass, 0.0)) / 2
                break
            left -= mass
    return cells


@compiled(fastmath=("reassoc", "nsz"))
def mass_above(probability: Floats, index: Indices) -> Floats:
    """The mass of the points more probable than each row's ``index``, and of those just as probable."""
    masses = np.empty((len(index), 2))
    for i in range(len(index)):
        own, above, level = probability[i, index[i]], 0.0, 0.0
        for j in range(probability.shape[1]):
            value = probability[i, j]
            above += value if value * _TIE > own else 0.0
            level += value if value >= own * _TIE else 0.0
        masses[i, 0], masses[i, 1] = above, level - above
    return masses
