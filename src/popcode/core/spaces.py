"""A space: the states that a stimulus can take, and the distances between them."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .checks import Floats, Indices, as_floats, check_range, check_stimuli
from .parallel import tile_rows

MAX_PAIRED_POINTS = 4096  # the distances between all pairs then take 128 MiB
TIE = 1 - 1e-10  # probabilities this close to the largest differ from it by rounding alone
ESTIMATES = ("mean", "median", "mode")


class Space(ABC):
    """The states that a decoder tells apart, with a distance between any two.

    `Line`, `Circle` and their products are regular grids, `Track` and `Arena` have walls, and `Categories`
    are unordered labels. For another shape, subclass this with ``points`` and `distance`. Smoothing, dynamics
    and errors then follow that distance, and every estimate is one of the points.

    Attributes
    ----------
    points : (points,) or (points, dims) array

    Examples
    --------
    >>> class CityBlocks(Space):
    ...     points = np.array([[0.0, 0], [0, 1], [1, 1]])
    ...
    ...     def distance(self, a, b):
    ...         return np.abs(np.subtract(a, b)).sum(axis=-1)
    >>> CityBlocks().mean(np.array([[0.5, 0, 0.5]]))
    array([[0., 1.]])
    """

    points: np.ndarray

    @abstractmethod
    def distance(self, a: ArrayLike, b: ArrayLike) -> Floats:
        """The distance from each value in ``a`` to its partner in ``b``. Both are shaped like ``points``."""

    @cached_property
    def size(self) -> int:
        """The number of points."""
        return len(self.points)

    @cached_property
    def ndim(self) -> int:
        """The number of coordinates of a point."""
        return np.size(self.points[0])

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of points along each axis. Only a grid has more than one."""
        return (self.size,)

    @property
    def periods(self) -> tuple[float | None, ...]:
        """For each coordinate, its period if it is an angle."""
        return (None,) * self.ndim

    @cached_property
    def cell_sizes(self) -> Floats:
        """The length or area that each point stands for, (points,). It turns probability into density."""
        return np.ones(self.size)

    @cached_property
    def distances(self) -> Floats:
        """The distance between every two points, (points, points)."""
        if self.size > MAX_PAIRED_POINTS:
            raise ValueError(
                f"This needs the distances between all {self.size:,} points of the space, and the limit is "
                f"{MAX_PAIRED_POINTS:,}. Use fewer points."
            )
        return self._distances_from(self.points)

    def as_columns(self, values: ArrayLike) -> Floats:
        """Values of this space as (samples, dims)."""
        return check_stimuli(as_floats("A stimulus", values), self.ndim, self)

    def from_columns(self, columns: Floats) -> Floats:
        """The reverse of `as_columns`: (samples,) for one coordinate."""
        return columns[:, 0] if self.ndim == 1 else columns

    def locate(self, values: ArrayLike) -> tuple[Indices, np.ndarray]:
        """The nearest point to each value, and whether the value lies in the space. Both are (samples,)."""
        places, step = self.from_columns(self._finite_columns(values)), tile_rows(self.size)
        nearest = np.empty(len(places), dtype=np.intp)
        for start in range(0, len(places), step):
            nearest[start : start + step] = self._distances_from(places[start : start + step]).argmin(axis=1)
        return nearest, np.ones(len(places), dtype=bool)

    def index(self, values: ArrayLike) -> Indices:
        """The nearest point to each value, (samples,). Beyond a line, that is its end."""
        return self.locate(values)[0]

    def covers(self, values: ArrayLike) -> np.ndarray:
        """Whether each value lies in the space, up to rounding, (samples,)."""
        columns = self.as_columns(values)
        inside = np.asarray(np.isfinite(columns).all(axis=1))
        inside[inside] = self.locate(self.from_columns(columns[inside]))[1]
        return inside

    def check_values(self, values: Floats, is_all: bool = True) -> None:
        """Refuse finite (samples, dims) targets that don't belong here. ``is_all`` is false for a batch."""
        if outside := np.count_nonzero(~self.covers(values)):
            raise ValueError(
                f"y has {outside} samples that lie outside {self}. Give a space that holds them."
            )

    def mean(self, probability: Floats) -> Floats:
        """For each row of (samples, points) probabilities, the point of least expected squared distance."""
        return self.points[(probability @ self._squared_distances).argmin(axis=1)]

    def median(self, probability: Floats) -> Floats:
        """The point of least expected distance."""
        return self.points[(probability @ self.distances).argmin(axis=1)]

    def mode(self, probability: Floats) -> Floats:
        """The most probable point."""
        return self.points[probability.argmax(axis=1)]

    def sd(self, probability: Floats) -> Floats:
        """The root mean squared distance from the `mean`, (samples,)."""
        return np.sqrt((probability @ self._squared_distances).min(axis=1))

    def quantile(self, probability: Floats, fraction: float) -> Floats:
        """The value below which ``fraction`` of the probability lies. Only a grid has an order for that."""
        raise ValueError(f"A {type(self).__name__} has no axes, so no intervals. Use contains or coverage.")

    @cached_property
    def _squared_distances(self) -> Floats:
        return self.distances**2

    def _finite_columns(self, values: ArrayLike) -> Floats:
        return check_range("A stimulus", self.as_columns(values))

    def _distances_from(self, places: np.ndarray) -> Floats:
        place, point = np.divmod(np.arange(len(places) * self.size), self.size)
        return np.reshape(self.distance(places[place], self.points[point]), (len(places), self.size))


def check_space(space: object) -> Space:
    """``space``, if it is one."""
    if not isinstance(space, Space):
        raise ValueError(
            f"space must be a Line, a Circle, a product of them, a Track, an Arena or a Space, but got "
            f"{space!r}."
        )
    return space
