"""What tracks and arenas share: positions in a plane, and distances that go around walls."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .checks import Floats, as_floats
from .spaces import TIE, Space

MAX_POINTS = 8192  # the distances between all pairs then take 512 MiB
# Shares of a maze's diagonal. On a W maze 1 m across, half of a rat's positions are 2.5 cm or more off it.
_FAR, _SPECK = 0.12, 0.03


class Maze(Space):
    """A `Track` or an `Arena`. Any position stands for the nearest place in it.

    Attributes
    ----------
    points : (points, 2) array
    spacing : float
    """

    spacing: float

    @abstractmethod
    def _project(self, positions: Floats) -> Floats:
        """`project`, for finite (samples, 2) positions."""

    @abstractmethod
    def _distance(self, a: Floats, b: Floats) -> Floats:
        """`distance`, for as many finite positions in ``a`` as in ``b``."""

    @abstractmethod
    def _definition(self) -> tuple[Any, ...]:
        """The constructor's arguments, as checked."""

    @cached_property
    def extent(self) -> float:
        """The greatest distance between two points."""
        return float(self.distances.max())

    def project(self, positions: ArrayLike) -> Floats:
        """The nearest place in the maze to each position, (samples, 2). NaN stays NaN."""
        columns = self.as_columns(positions)
        known, projected = np.isfinite(columns).all(axis=1), np.full(columns.shape, np.nan)
        projected[known] = self._project(columns[known])
        return projected

    def distance(self, a: ArrayLike, b: ArrayLike) -> Floats:
        """The length of the shortest way between the projections of (..., 2) positions, which broadcast."""
        start, stop = np.broadcast_arrays(as_floats("a", a), as_floats("b", b))
        if start.shape[-1:] != (2,):
            raise ValueError(f"Positions on {self} must have shape (samples, 2), but have {start.shape}.")
        known = np.isfinite(start).all(axis=-1) & np.isfinite(stop).all(axis=-1)
        distance = np.full(known.shape, np.nan)
        distance[known] = self._distance(start[known], stop[known])
        return distance[()]

    def mode(self, probability: Floats) -> Floats:
        """The most probable point. Of several, it is the one nearest to their middle."""
        best = probability.argmax(axis=1)
        at_peak = probability >= TIE * probability[np.arange(len(best)), best, None]
        if np.count_nonzero(at_peak) > len(best):
            tied = np.flatnonzero(at_peak.sum(axis=1) > 1)
            best[tied] = np.where(at_peak[tied], at_peak[tied] @ self._squared_distances, np.inf).argmin(
                axis=1
            )
        return self.points[best]

    def is_far(self, positions: Floats) -> np.ndarray:
        """Whether each of (samples, 2) positions lies farther from the maze than an animal leans."""
        return np.hypot(*(positions - self.project(positions)).T) > self._far

    @cached_property
    def _across(self) -> float:
        return float(np.hypot(*np.ptp(self.points, axis=0)) + self.spacing)

    @property
    def _far(self) -> float:
        return max(_FAR * self._across, 2 * self.spacing)

    def check_values(self, values: Floats, is_all: bool = True) -> None:
        """Refuse positions of which most lie far from the maze, or that all lie in one speck of it."""
        n_far = np.count_nonzero(self.is_far(values))
        spans = f"y spans {_box(values)}, and {self} spans {_box(self.points)}"
        if is_all and n_far > len(values) / 2:
            raise ValueError(
                f"{n_far:,} of {len(values):,} positions lie far from the maze, over {self._far:.3g} away: "
                f"{spans}. Are they in other units, or from another maze?"
            )
        if is_all and len(values) > 100 and 0 < np.hypot(*np.ptp(values, axis=0)) < _SPECK * self._across:
            raise ValueError(f"All positions lie in one speck of the maze: {spans}. Are they in other units?")

    @cached_property
    def _key(self) -> tuple[Any, ...]:
        return type(self), *((np.shape(each), np.asarray(each).tobytes()) for each in self._definition())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Maze) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __deepcopy__(self, _memo: Any) -> "Maze":
        return self  # it never changes, so each clone of a decoder can share its distances

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._definition()


def check_size(n_points: float, spacing: float) -> None:
    """Refuse a maze whose distances would take too much memory."""
    if n_points > MAX_POINTS:
        raise ValueError(
            f"A spacing of {spacing:g} gives this maze {n_points:,.0f} points, and the limit is "
            f"{MAX_POINTS:,}. Give a larger spacing, in the units of the positions."
        )


def read_only(array: np.ndarray) -> np.ndarray:
    array = array.copy()
    array.flags.writeable = False
    return array


def read_positions(positions: ArrayLike) -> Floats:
    """(samples, 2) positions from which a maze is drawn, with NaN for each one that isn't finite."""
    xy = as_floats("positions", positions)
    if xy.ndim != 2 or xy.shape[1] != 2:
        raise ValueError(f"positions must have shape (samples, 2), but have {xy.shape}.")
    known = np.asarray(np.isfinite(xy).all(axis=1))
    if not known.any() or not np.ptp(xy[known], axis=0).any():
        raise ValueError("positions must hold at least two different places that are not NaN.")
    return np.where(known[:, None], xy, np.nan)


def read_pairs(name: str, pairs: ArrayLike, n: int, what: str) -> np.ndarray:
    """(pairs, 2) numbers that each name one of ``n`` things."""
    array = as_floats(name, pairs)
    if array.size and (array.ndim != 2 or array.shape[1] != 2):
        raise ValueError(f"{name} must be pairs of {what}' numbers, (pairs, 2), but has shape {array.shape}.")
    if not (is_valid := np.isin(array, np.arange(n))).all():
        raise ValueError(
            f"{name} must number the {n} {what} from 0 to {n - 1}, but holds {array[~is_valid][0]:g}."
        )
    return array.astype(np.intp).reshape(-1, 2)


def _box(positions: Floats) -> str:
    (left, bottom), (right, top) = positions.min(axis=0), positions.max(axis=0)
    return f"{left:.4g} to {right:.4g} by {bottom:.4g} to {top:.4g}"
