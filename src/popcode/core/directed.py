"""A track on which running one way and running the other are different states."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .checks import Floats, Indices, check_count
from .routes import Route
from .spaces import Space
from .track import Track

WINDOW = 0.2  # seconds on each side over which a velocity is taken, so that the tracker's jitter averages out
# The borders between speeds, as shares of the running speed. An animal below the first still faces the way
# that it last went.
_SPEEDS = (0.06, 0.3, 0.7)
_LEAP = 4.0  # times a running step


class DirectedTrack(Space):
    """Each point of a `Track` twice: forward along its arm, and then backward.

    A value is ``(x, y, direction)``, where the direction is 1 or -1. With several ``n_speeds`` it ends in the
    number of a speed, from 0, and all of that comes once for each speed. Distances are the track's.

    Examples
    --------
    >>> both_ways = DirectedTrack(Track([[0, 0], [6, 0]], [[0, 1]]))
    >>> both_ways.points[both_ways.along(both_ways.track.routes[0].reversed())]
    array([[ 5.,  0., -1.],
           [ 3.,  0., -1.],
           [ 1.,  0., -1.]])
    """

    def __init__(self, track: Track, n_speeds: int = 1) -> None:
        if not isinstance(track, Track):
            raise ValueError(f"track must be a Track, but got {track!r}.")
        self.track, self.n_speeds = track, check_count("n_speeds", n_speeds)
        self.size = 2 * self.n_speeds * track.size

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.n_speeds,) * (self.n_speeds > 1) + (2, self.track.size)

    @cached_property
    def points(self) -> Floats:  # type: ignore[override]
        speed, backward, point = np.indices((self.n_speeds, 2, self.track.size)).reshape(3, -1)
        return np.column_stack([self.track.points[point], 1 - 2 * backward, speed])[:, : len(self.shape) + 1]

    @cached_property
    def cell_sizes(self) -> Floats:
        return np.tile(self.track.cell_sizes, 2 * self.n_speeds)

    def along(self, route: Route) -> Indices:
        """The numbers of the points that are passed in running a route from its start."""
        return route.points + self.track.size * ~route.forward

    def distance(self, a: ArrayLike, b: ArrayLike) -> Floats:
        return self.track.distance(np.asarray(a)[..., :2], np.asarray(b)[..., :2])

    def locate(self, values: ArrayLike) -> tuple[Indices, np.ndarray]:
        columns = self._finite_columns(values)
        speed = columns[:, 3:].sum(axis=1).clip(0, self.n_speeds - 1).astype(np.intp)
        point, inside = self.track.locate(columns[:, :2])
        return (2 * speed + (columns[:, 2] < 0)) * self.track.size + point, inside

    def check_values(self, values: Floats, is_all: bool = True) -> None:
        """Any position is projected, and any direction has a sign."""

    def blur(self, kernel: Floats, n_pooled: int = 0) -> Callable[[Floats], Floats]:
        """Sums neighbors in the same direction of travel, by a kernel between the track's points.

        It also sums over the first ``n_pooled`` axes of ``shape``, and keeps the shape of what it gets.
        """
        signed = np.where(self.keeps_direction, kernel, -kernel) if n_pooled < len(self.shape) - 1 else None

        def blur(sums: Floats) -> Floats:
            split = sums.reshape(-1, *self.shape)
            pooled = split.sum(axis=tuple(range(1, 1 + n_pooled)), keepdims=True)
            if signed is None:
                blurred = np.tensordot(pooled, kernel, 1)
            else:  # blur the directions' sum, and their difference, whose sign may turn at a junction
                forward, backward = pooled[..., :1, :], pooled[..., 1:, :]
                total, excess = (
                    np.tensordot(forward + backward, kernel, 1),
                    np.tensordot(forward - backward, signed, 1),
                )
                blurred = np.maximum(np.concatenate([total + excess, total - excess], axis=-2) / 2, 0)
            return np.broadcast_to(blurred, split.shape).reshape(sums.shape)

        return blur

    @cached_property
    def keeps_direction(self) -> np.ndarray:
        """Whether the way between two of the track's points is forward at both or at neither."""
        arm, along = self.track.places
        _, leaves, arrives = self.track.between(arm[:, None], along[:, None], arm, along)
        return np.equal(leaves, arrives)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DirectedTrack) and (self.track, self.n_speeds) == (
            other.track,
            other.n_speeds,
        )

    def __hash__(self) -> int:
        return hash((self.track, self.n_speeds))

    def __reduce__(self) -> tuple[Any, ...]:
        return DirectedTrack, (self.track, self.n_speeds)

    def __repr__(self) -> str:
        return f"DirectedTrack({self.track}{f', n_speeds={self.n_speeds}' * (self.n_speeds > 1)})"


class Movement(NamedTuple):
    """How an animal moves along a track, for each row.

    Attributes
    ----------
    direction : (rows,) array
        1 forward along its arm, -1 backward, and NaN if it is not known.
    speed : (rows,) array
        The number of its speed, from 0 for rest up to ``n_speeds - 1``.
    leaves, arrives : (rows,) arrays
        The distance to the next row, which is positive if the way leaves, or arrives, going forward. NaN
        after a run's last row, and before a leap or a gap.
    """

    direction: Floats
    speed: Indices
    leaves: Floats
    arrives: Floats

    @property
    def n_speeds(self) -> int:
        return len(_SPEEDS) + 1

    @property
    def is_onward(self) -> np.ndarray:
        """Whether each row has a direction, and a step to the next."""
        return ~np.isnan(self.direction + self.leaves)

    @classmethod
    def of(cls, track: Track, positions: Floats, borders: np.ndarray, duration: float) -> "Movement":
        """From (rows, 2) positions, ``duration`` seconds apart. ``borders`` is true before each run."""
        known, rows = np.asarray(~np.isnan(positions).any(axis=1)), np.arange(len(positions))
        arm, along = track.place(np.where(known[:, None], positions, track.points[0]))

        def displacement(start: Indices, stop: Indices) -> tuple[Floats, Floats]:
            distance, leaves, arrives = track.between(arm[start], along[start], arm[stop], along[stop])
            return np.where(leaves, distance, -distance), np.where(arrives, distance, -distance)

        following = np.minimum(rows + 1, len(rows) - 1)
        leaves, arrives = displacement(rows, following)
        is_step = known & known[following] & ~borders[1:] & (np.abs(leaves) < track.extent / 3)
        is_step &= np.abs(leaves) <= max(_LEAP * running_step(np.abs(leaves[is_step])), 3 * track.spacing)
        stretch = np.r_[0, np.cumsum(~is_step[:-1])]
        first, last = stretch.searchsorted(stretch), stretch.searchsorted(stretch, "right") - 1

        reach = max(round(WINDOW / duration), 1)
        before, after = np.maximum(rows - reach, first), np.minimum(rows + reach, last)
        velocity = (displacement(before, rows)[1] + displacement(rows, after)[0]) / np.maximum(
            after - before, 1
        )
        speed = np.searchsorted(_SPEEDS, np.abs(velocity) / (running_step(np.abs(velocity)) or 1))

        # Going on through a junction may turn forward into backward. `onward` counts those turns out.
        onward = np.r_[1, np.cumprod(np.where(is_step & (leaves * arrives < 0), -1, 1)[:-1])]
        moved = np.maximum.accumulate(np.where(speed > 0, rows, -1))
        will_move = np.minimum.accumulate(np.where(speed > 0, rows, len(rows))[::-1])[::-1]
        telling = np.where(moved >= first, moved, will_move)
        direction = np.where(
            telling <= last, np.sign(velocity * onward).take(telling, mode="clip") * onward, np.nan
        )
        return cls(direction, speed, np.where(is_step, leaves, np.nan), np.where(is_step, arrives, np.nan))


def running_step(lengths: Floats) -> float:
    """The length of step above which half of all distance is covered, however long the animal rests."""
    rising = np.sort(lengths)
    return float(rising[rising.cumsum().searchsorted(rising.sum() / 2)]) if len(rising) else 0.0
