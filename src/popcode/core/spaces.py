"""Grids of stimulus values: lines, circles and their products."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from numpy.typing import ArrayLike

from ..kernels.compiled import compiled
from .checks import Floats, Indices, as_floats, check_count, check_number, check_range, check_stimuli

MAX_POINTS = 2**22


def wrap(angle: ArrayLike, period: float) -> Floats:
    """The equivalent angle in [-period / 2, period / 2)."""
    return (np.asarray(angle, dtype=np.float64) + period / 2) % period - period / 2


def circular_mean(angles: Floats, period: float, weights: Floats | None = None) -> float:
    """The direction of the mean resultant vector, within half a period of zero."""
    resultant = np.average(np.exp(2j * np.pi * angles / period), weights=weights)
    return float(np.angle(resultant)) * period / (2 * np.pi)


class Space(ABC):
    """A grid over the values that a stimulus can take. Multiply spaces for more dimensions."""

    @property
    @abstractmethod
    def axes(self) -> tuple["Axis", ...]:
        """The lines and circles that span the space."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of points along each axis."""
        return tuple(axis.n for axis in self.axes)

    @cached_property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.axes)

    @cached_property
    def size(self) -> int:
        """The number of points."""
        return math.prod(self.shape)

    @cached_property
    def points(self) -> Floats:
        """The grid: (points,) for one axis, otherwise (points, dims) in C order."""
        grids = np.meshgrid(*(axis.ticks() for axis in self.axes), indexing="ij")
        points = self.from_columns(np.stack(grids, axis=-1).reshape(self.size, self.ndim))
        points.flags.writeable = False
        return points

    @cached_property
    def cell_sizes(self) -> Floats:
        """The length or area that is nearest to each point, (points,). A line's end cells are halves."""
        return reduce(np.multiply.outer, [np.diff(axis.edges) for axis in self.axes]).ravel()

    @cached_property
    def moment_weights(self) -> Floats:
        """For each axis, the two functions of a point whose means give its mean and sd: (dims, 2, points)."""
        places = np.unravel_index(np.arange(self.size), self.shape)
        return np.array([axis.moments()[:, own] for axis, own in zip(self.axes, places, strict=True)])

    def as_columns(self, values: ArrayLike) -> Floats:
        """Values of this space as (samples, dims)."""
        return check_stimuli(as_floats("A stimulus", values), self.ndim, self)

    def from_columns(self, columns: Floats) -> Floats:
        """The reverse of `as_columns`: (samples,) for one axis."""
        return columns[:, 0] if self.ndim == 1 else columns

    def locate(self, values: ArrayLike, *, finite: bool = True) -> tuple[Indices, np.ndarray]:
        """`index` and `covers` at once. Without ``finite``, NaN and infinity get some point, not an error."""
        columns = np.ascontiguousarray(self.as_columns(values))
        index, inside = np.zeros(len(columns), dtype=np.intp), np.ones(len(columns), dtype=bool)
        for k, axis in enumerate(self.axes):
            _locate(columns, k, axis.start, axis.step, axis.n, *axis.reach, index, inside)
        if finite and not inside.all():
            check_range("A stimulus", columns)
        return index, inside

    def covers(self, values: ArrayLike) -> np.ndarray:
        """Whether each value lies in the space, up to rounding, (samples,)."""
        return self.locate(values, finite=False)[1]

    def index(self, values: ArrayLike) -> Indices:
        """The nearest point to each value, (samples,). Beyond a line, that is its end."""
        return self.locate(values)[0]

    def difference(self, a: ArrayLike, b: ArrayLike) -> Floats:
        """``a - b``, the short way around any circle. With several axes, the last dimension is theirs."""
        difference = np.asarray(np.subtract(a, b, dtype=np.float64))
        for k, axis in enumerate(self.axes):
            if axis.period:
                where = (..., k) if self.ndim > 1 else (...,)
                difference[where] = wrap(difference[where], axis.period)
        return difference

    def distance(self, a: ArrayLike, b: ArrayLike) -> Floats:
        """The Euclidean length of `difference`."""
        difference = self.difference(a, b)
        return np.abs(difference) if self.ndim == 1 else np.linalg.norm(difference, axis=-1)

    def with_points(self, n: int) -> "Space":
        """The same space with ``n`` points along each axis."""
        return reduce(Space.__mul__, [replace(axis, n=n) for axis in self.axes])  # type: ignore

    def __mul__(self, other: "Space") -> "ProductSpace":
        return ProductSpace(self.axes + other.axes) if isinstance(other, Space) else NotImplemented

    def _check_size(self) -> None:
        if self.size > MAX_POINTS:
            raise ValueError(
                f"A grid of {self.size:,} points is too large for memory; the limit is {MAX_POINTS:,}. "
                "Use fewer points along each axis."
            )


class Axis(Space):
    """A space of one dimension: ``n`` points, ``step`` apart, from ``start``."""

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

    @abstractmethod
    def moments(self) -> Floats:
        """This axis's `moment_weights`, (2, n)."""

    @property
    def reach(self) -> tuple[float, float]:
        """The least and the greatest value that it covers. They are infinite on a circle."""
        return -math.inf, math.inf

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
        self._check_size()

    @property
    def start(self) -> float:
        return self.low

    @property
    def step(self) -> float:
        return (self.high - self.low) / (self.n - 1)

    def ticks(self) -> Floats:
        return np.linspace(self.low, self.high, self.n)

    def moments(self) -> Floats:
        return (self.points - self.middle) ** np.array([[1], [2]])

    @property
    def middle(self) -> float:
        """The value halfway along."""
        return (self.low + self.high) / 2

    @cached_property
    def reach(self) -> tuple[float, float]:
        slack = min(1e-6 * max(abs(self.low), abs(self.high)), self.step / 2)
        return self.low - slack, self.high + slack


@dataclass(frozen=True)
class Circle(Axis):
    """``n`` evenly spaced angles from 0 up to ``period`` (such as 360, 180 or 2π). Any angle wraps.

    Examples
    --------
    >>> Circle(360, 4).points
    array([  0.,  90., 180., 270.])
    >>> float(Circle(360).difference(10, 350))
    20.0
    """

    period: float
    n: int = 120

    def __post_init__(self) -> None:
        object.__setattr__(self, "period", check_number("period", self.period, 0, above=True))
        object.__setattr__(self, "n", check_count("n", self.n, 2))
        self._check_size()

    @property
    def start(self) -> float:
        return 0.0

    @property
    def step(self) -> float:
        return self.period / self.n

    def ticks(self) -> Floats:
        return np.arange(self.n) * self.period / self.n

    def moments(self) -> Floats:
        phase = 2 * np.pi * np.arange(self.n) / self.n
        return np.array([np.cos(phase), np.sin(phase)])


@dataclass(frozen=True, repr=False)
class ProductSpace(Space):
    """Every combination of the points of several lines or circles. Make one with ``*``."""

    factors: tuple[Axis, ...]

    def __post_init__(self) -> None:
        self._check_size()

    @property
    def axes(self) -> tuple[Axis, ...]:
        return self.factors

    def __repr__(self) -> str:
        return " * ".join(map(repr, self.factors))


@compiled
def _locate(
    columns: Floats,
    k: int,
    start: float,
    step: float,
    n: int,
    low: float,
    high: float,
    index: Indices,
    inside: np.ndarray,
) -> None:
    """Take axis ``k`` into each row's ``index`` and ``inside``."""
    for i in range(len(columns)):
        value = columns[i, k]
        steps = np.rint((value - start) / step)
        if high == math.inf:
            steps -= n * np.floor(steps / n)
        index[i] = index[i] * n + (np.int32(min(steps, n - 1)) if steps > 0 else 0)
        inside[i] &= (low <= value) & (value <= high) & (abs(value) < math.inf)


def check_space(space: object) -> Space:
    """``space``, if it is one."""
    if not isinstance(space, Space):
        raise ValueError(f"space must be a Line, a Circle or a product of them, but got {space!r}.")
    return space
