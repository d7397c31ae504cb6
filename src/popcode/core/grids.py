"""Regular grids of stimulus values: lines, circles and their products."""

import math
import operator
import string
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from numpy.typing import ArrayLike

from .checks import Floats, Indices, check_count, check_number
from .spaces import TIE, Space

MAX_POINTS = 2**22
_ROUNDING = 1e-12


def wrap(angle: ArrayLike, period: float) -> Floats:
    """The equivalent angle in [-period / 2, period / 2)."""
    return (np.asarray(angle, dtype=np.float64) + period / 2) % period - period / 2


def circular_mean(angles: Floats, period: float, weights: Floats | None = None) -> float:
    """The direction of the mean resultant vector, within half a period of zero."""
    resultant = np.average(np.exp(2j * np.pi * angles / period), weights=weights)
    return float(np.angle(resultant)) * period / (2 * np.pi)


class Grid(Space):
    """Evenly spaced points along one or more axes. Multiply grids for more dimensions."""

    @property
    @abstractmethod
    def axes(self) -> tuple["Axis", ...]:
        """The lines and circles that span the grid."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.n for axis in self.axes)

    @property
    def periods(self) -> tuple[float | None, ...]:
        return tuple(axis.period for axis in self.axes)

    @cached_property
    def ndim(self) -> int:
        return len(self.axes)

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def points(self) -> Floats:  # type: ignore[override]
        """The grid: (points,) for one axis, otherwise (points, dims) in C order."""
        coordinates = np.meshgrid(*(axis.ticks() for axis in self.axes), indexing="ij")
        points = self.from_columns(np.stack(coordinates, axis=-1).reshape(self.size, self.ndim))
        points.flags.writeable = False
        return points

    @cached_property
    def cell_sizes(self) -> Floats:
        """The length or area that is nearest to each point, (points,). A line's end cells are halves."""
        return reduce(np.multiply.outer, [np.diff(axis.edges) for axis in self.axes]).ravel()

    def difference(self, a: ArrayLike, b: ArrayLike) -> Floats:
        """``a - b``, the short way around any circle. With several axes, the last dimension is theirs."""
        difference = np.asarray(np.subtract(a, b, dtype=np.float64))
        for k, period in enumerate(self.periods):
            if period:
                where = (..., k) if self.ndim > 1 else (...,)
                difference[where] = wrap(difference[where], period)
        return difference

    def distance(self, a: ArrayLike, b: ArrayLike) -> Floats:
        """The Euclidean length of `difference`."""
        difference = self.difference(a, b)
        return np.abs(difference) if self.ndim == 1 else np.linalg.norm(difference, axis=-1)

    def median(self, probability: Floats) -> Floats:
        """The median along each axis."""
        return self.quantile(probability, 0.5)

    def mode(self, probability: Floats) -> Floats:
        """The most probable point. A flat peak gives its middle; separate ones, that nearest their middle."""
        best = probability.argmax(axis=1)
        at_peak = probability >= TIE * probability[np.arange(len(best)), best, None]
        modes = self.points[best]
        if np.count_nonzero(at_peak) > len(best):
            tied = np.flatnonzero(at_peak.sum(axis=1) > 1)
            peaks = at_peak[tied]
            middle = self.mean(peaks / peaks.sum(axis=1, keepdims=True))
            distances = np.where(peaks, self.distance(self.points, middle[:, None]), np.inf)
            is_flat = peaks[np.arange(len(tied)), self.index(middle)]
            modes[tied] = self.points[distances.argmin(axis=1)]
            modes[tied[is_flat]] = middle[is_flat]
        return modes

    def marginals(self, probability: Floats) -> list[Floats]:
        """For each axis, its own (samples, n) probabilities."""
        on_grid, every = probability.reshape(-1, *self.shape), string.ascii_letters[: self.ndim + 1]
        return [np.einsum(f"{every}->a{kept}", on_grid) for kept in every[1:]]

    def with_points(self, n: int) -> "Grid":
        """The same space with ``n`` points along each axis."""
        return reduce(operator.mul, [replace(axis, n=n) for axis in self.axes])  # type: ignore[type-var]

    def __mul__(self, other: "Grid") -> "ProductSpace":
        return ProductSpace(self.axes + other.axes) if isinstance(other, Grid) else NotImplemented

    def __post_init__(self) -> None:
        if self.size > MAX_POINTS:
            raise ValueError(
                f"A grid of {self.size:,} points is too large for memory; the limit is {MAX_POINTS:,}. "
                "Use fewer points along each axis."
            )


class Axis(Grid):
    """A grid of one dimension: ``n`` points, ``step`` apart, from ``start``."""

    n: int
    period: float | None

    @property
    @abstractmethod
    def start(self) -> float:
        """The first point."""

    @property
    @abstractmethod
    def step(self) -> float:
        """The distance between neighboring points."""

    @abstractmethod
    def ticks(self) -> Floats:
        """The points, made anew."""

    @property
    def axes(self) -> tuple["Axis", ...]:
        return (self,)

    @property
    def edges(self) -> Floats:
        """The borders of the points' cells, (n + 1,)."""
        edges = self.start + (np.arange(self.n + 1) - 0.5) * self.step
        return edges if self.period else edges.clip(self.points[0], self.points[-1])


@dataclass(frozen=True)
class Line(Axis):
    """``n`` evenly spaced points from ``low`` to ``high``, both included.

    Examples
    --------
    >>> Line(0, 1, 5).points
    array([0.  , 0.25, 0.5 , 0.75, 1.  ])
    >>> (Line(0, 100, 50) * Line(0, 80, 40)).points.shape
    (2000, 2)
    """

    low: float
    high: float
    n: int = 121
    period = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "low", check_number("low", self.low))
        object.__setattr__(self, "high", check_number("high", self.high, self.low, above=True))
        object.__setattr__(self, "n", check_count("n", self.n, 2))
        super().__post_init__()

    @property
    def start(self) -> float:
        return self.low

    @property
    def step(self) -> float:
        return (self.high - self.low) / (self.n - 1)

    def ticks(self) -> Floats:
        return np.linspace(self.low, self.high, self.n)

    def locate(self, values: ArrayLike) -> tuple[Indices, np.ndarray]:
        places = self._finite_columns(values)[:, 0]
        nearest = np.rint((places - self.low) / self.step).clip(0, self.n - 1).astype(np.intp)
        slack = min(1e-6 * max(abs(self.low), abs(self.high)), self.step / 2)  # float32's rounding of an end
        return nearest, (self.low - slack <= places) & (places <= self.high + slack)

    def mean(self, probability: Floats) -> Floats:
        """The expected value."""
        return probability @ self.points

    def sd(self, probability: Floats) -> Floats:
        """The standard deviation."""
        deviations = self.points - self.mean(probability)[:, None]
        return np.sqrt(np.einsum("ij,ij,ij->i", probability, deviations, deviations))

    def quantile(self, probability: Floats, fraction: float) -> Floats:
        """The value below which ``fraction`` of the probability lies, if that is even within a cell."""
        return np.interp(_cells_below(probability, fraction), np.arange(self.n + 1), self.edges)


@dataclass(frozen=True, repr=False)
class Circle(Axis):
    """``n`` evenly spaced angles from 0 up to ``period`` (such as 360, 180 or 2π). Any angle wraps.

    ``offset`` is added to every point, as for the centers of bins whose edges start at 0.

    Examples
    --------
    >>> Circle(360, 4).points
    array([  0.,  90., 180., 270.])
    >>> float(Circle(360).difference(10, 350))
    20.0
    """

    period: float
    n: int = 120
    offset: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "period", check_number("period", self.period, 0, above=True))
        object.__setattr__(self, "n", check_count("n", self.n, 2))
        object.__setattr__(self, "offset", check_number("offset", self.offset) % self.step)
        super().__post_init__()

    @property
    def start(self) -> float:
        return self.offset

    @property
    def step(self) -> float:
        return self.period / self.n

    def ticks(self) -> Floats:
        return self.offset + np.arange(self.n) * self.period / self.n

    def locate(self, values: ArrayLike) -> tuple[Indices, np.ndarray]:
        steps = np.rint((self._finite_columns(values)[:, 0] - self.offset) / self.step)
        return (steps % self.n).astype(np.intp), np.ones(len(steps), dtype=bool)

    def mean(self, probability: Floats) -> Floats:
        """The direction of the mean resultant vector."""
        x, y = self._resultant(probability)
        return self._from_turns(np.arctan2(y, x) / (2 * np.pi))

    def sd(self, probability: Floats) -> Floats:
        """``sqrt(-2 log R)`` radians, where R is the length of the mean resultant vector."""
        length = np.hypot(*self._resultant(probability)).clip(1e-16, 1)
        return np.sqrt(2 * np.log(1 / length)) * self.period / (2 * np.pi)

    def quantile(self, probability: Floats, fraction: float) -> Floats:
        """As on a line, once the circle is cut opposite the mean."""
        first = self.index(self.mean(probability) + self.period / 2)
        twice = np.lib.stride_tricks.sliding_window_view(np.tile(probability, 2), self.n, axis=1)
        cells = _cells_below(twice[np.arange(len(first)), first], fraction)
        return self._from_turns((first - 0.5 + cells) / self.n + self.offset / self.period)

    @cached_property
    def _unit_vectors(self) -> tuple[Floats, Floats]:
        radians = 2 * np.pi * self.points / self.period
        return np.cos(radians), np.sin(radians)

    def _resultant(self, probability: Floats) -> tuple[Floats, Floats]:
        cosines, sines = self._unit_vectors
        return probability @ cosines, probability @ sines

    def _from_turns(self, turns: Floats) -> Floats:
        """Angles in [0, period). One that rounding put just below zero is zero."""
        return np.maximum(turns - np.floor(turns + _ROUNDING), 0) * self.period

    def __repr__(self) -> str:
        return f"Circle(period={self.period}, n={self.n}{f', offset={self.offset}' if self.offset else ''})"


@dataclass(frozen=True, repr=False)
class ProductSpace(Grid):
    """Every combination of the points of several lines or circles. Make one with ``*``."""

    factors: tuple[Axis, ...]

    @property
    def axes(self) -> tuple[Axis, ...]:
        return self.factors

    def locate(self, values: ArrayLike) -> tuple[Indices, np.ndarray]:
        columns = self.as_columns(values).T
        nearest, inside = zip(
            *(axis.locate(own) for axis, own in zip(self.axes, columns, strict=True)), strict=True
        )
        return np.ravel_multi_index(nearest, self.shape), np.all(inside, axis=0)  # type: ignore[return-value]

    def mean(self, probability: Floats) -> Floats:
        """The mean along each axis."""
        return self._along_each_axis(probability, lambda axis, marginal: axis.mean(marginal))

    def sd(self, probability: Floats) -> Floats:
        """The standard deviation along each axis."""
        return self._along_each_axis(probability, lambda axis, marginal: axis.sd(marginal))

    def quantile(self, probability: Floats, fraction: float) -> Floats:
        """The quantile along each axis."""
        return self._along_each_axis(probability, lambda axis, marginal: axis.quantile(marginal, fraction))

    def _along_each_axis(self, probability: Floats, summary: Callable[[Axis, Floats], Floats]) -> Floats:
        return np.stack(list(map(summary, self.axes, self.marginals(probability))), axis=1)

    def __repr__(self) -> str:
        return " * ".join(map(repr, self.factors))


def check_grid(space: Space, purpose: str) -> Grid:
    """``space``, if it has axes."""
    if not isinstance(space, Grid):
        raise ValueError(f"{purpose} needs a Line, a Circle or a product of them, but got {space!r}.")
    return space


def _cells_below(probability: Floats, fraction: float) -> Floats:
    """How many cells hold ``fraction`` of each row. Where that falls in a gap, it is the gap's middle."""
    cumulative, rows = probability.cumsum(axis=1), np.arange(len(probability))
    sides = []
    for level in np.clip([fraction - _ROUNDING, fraction + _ROUNDING], 1e-300, 1 - _ROUNDING):
        cell = (cumulative >= level * cumulative[:, -1:]).argmax(axis=1)
        beyond = (cumulative[rows, cell] - fraction) / probability[rows, cell]
        sides.append(cell + 1 - beyond.clip(0, 1))
    return (sides[0] + sides[1]) / 2
