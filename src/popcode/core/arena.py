"""An open floor with walls: square cells, and the shortest ways between them."""

import math
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph

from .checks import Floats, Indices, check_number, check_range
from .grids import Grid, Line
from .mazes import Maze, check_size, read_only, read_pairs, read_positions
from .parallel import tile_rows

# A way around a wall is made of straight strides of up to this many cells along each axis. That gives 32
# headings, and a length within 1.4% of the true one.
_STRIDE = 3
_STRIDES = [
    (x, y)
    for x, y in product(range(-_STRIDE, _STRIDE + 1), repeat=2)
    if math.gcd(x, y) == 1 and (x, y) > (0, 0)
]


class Arena(Maze):
    """The floor that an animal can reach, as square cells. Distances go around walls.

    Make one with `from_positions`, or draw the floor yourself.

    Parameters
    ----------
    floor : (nx, ny) array_like of bool
        Whether each cell of a grid is floor. The first axis is x.
    origin : (2,) array_like
        The center of the cell ``floor[0, 0]``.
    spacing : float
        The side of a cell.
    walls : (walls, 2) array_like, optional
        Pairs of ``points``, by number, that lie side by side but have a thin wall between them.

    Attributes
    ----------
    points : (points, 2) array
        The centers of the floor's cells, in the order of ``np.argwhere(floor)``.
    neighbors : (4, points + 1) array
        The point to the right of, left of, above and below each, or -1 beyond a wall.

    Examples
    --------
    >>> floor = np.ones((20, 20), dtype=bool)
    >>> floor[10, :15] = False  # a wall, with a door at its far end
    >>> rooms = Arena(floor, spacing=3.0)
    >>> rooms.distance([[27, 0], [27, 57]], [[33, 0], [33, 57]]).round()
    array([92.,  6.])
    """

    def __init__(
        self, floor: ArrayLike, origin: ArrayLike = (0.0, 0.0), spacing: float = 3.0, walls: ArrayLike = ()
    ) -> None:
        self.floor = read_only(check_range("floor", floor, 0, 1) > 0)
        self.origin = read_only(check_range("origin", origin))
        self.spacing = check_number("spacing", spacing, 0, above=True)
        if self.floor.ndim != 2 or self.floor.sum() < 2:
            raise ValueError(
                f"floor must be a grid, (nx, ny), with at least two true cells, but has shape "
                f"{self.floor.shape} and {self.floor.sum()} of them."
            )
        if self.origin.shape != (2,):
            raise ValueError(f"origin must be one position, (x, y), but has shape {self.origin.shape}.")
        check_size(self.floor.sum(), self.spacing)
        self._cells = np.argwhere(self.floor)
        self.points = read_only(self.origin + self._cells * self.spacing)
        self.cell_sizes = read_only(np.full(self.size, self.spacing**2))
        self.walls = read_only(read_pairs("walls", walls, self.size, "points"))
        self.neighbors = neighbors_of(self.floor, self.walls)
        n_pieces, piece = pieces_of(self.neighbors)
        if n_pieces > 1:
            raise ValueError(
                f"The arena is disconnected: no way leads from {self.points[0].tolist()} to "
                f"{self.points[(piece != piece[0]).argmax()].tolist()}. Cells join by their sides, not their "
                "corners."
            )

    @classmethod
    def from_positions(cls, positions: ArrayLike, spacing: float = 3.0) -> "Arena":
        """The floor that (samples, 2) positions cover, with NaN where tracking was lost.

        A gap among them is a wall unless it is small enough to have been missed by chance. Rows in the order
        of time tell more, since the way between them is floor too. Look at the result with
        `popcode.plots.plot_maze`.
        """
        from .floor import find_floor

        spacing = check_number("spacing", spacing, 0, above=True)
        floor, origin, walls = find_floor(read_positions(positions), spacing)
        return cls(floor, origin, spacing, walls)

    @cached_property
    def grid(self) -> Grid:
        """The grid of all cells, floor or not. It has at least two points along each axis."""
        sizes = np.maximum(self.floor.shape, 2).tolist()
        across, up = (
            Line(low, low + (n - 1) * self.spacing, n) for low, n in zip(self.origin, sizes, strict=True)
        )
        return across * up

    def on_grid(self, values: Floats, elsewhere: float) -> Floats:
        """(..., points) values at the points of `grid`, with ``elsewhere`` where there is no floor."""
        spread = np.full((*values.shape[:-1], self.grid.size), elsewhere)
        spread[..., self.grid.index(self.points)] = values
        return spread

    def locate(self, values: ArrayLike) -> tuple[Indices, np.ndarray]:
        nearest = self._nearest(self._finite_columns(values))
        return nearest, np.ones(len(nearest), dtype=bool)

    @cached_property
    def distances(self) -> Floats:
        """Straight lines, plus what the walls add to a way that is made of strides."""
        distances = csgraph.dijkstra(self._strides(), directed=False)
        excess, step = _excess_of_strides(*self.floor.shape), tile_rows(self.size)
        x, y = self._cells.T
        for start in range(0, self.size, step):
            rows = slice(start, start + step)
            distances[rows] -= excess[np.abs(x[rows, None] - x), np.abs(y[rows, None] - y)]
        distances *= self.spacing
        return distances

    def _nearest(self, positions: Floats) -> Indices:
        cells = np.rint((positions - self.origin) / self.spacing).clip(-1, self.floor.shape).astype(np.intp)
        nearest = _numbered(self.floor)[cells[:, 0] + 1, cells[:, 1] + 1]
        if (is_off := nearest < 0).any():
            nearest[is_off] = self._tree.query(positions[is_off].clip(-1e100, 1e100))[1]
        return nearest

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.points)

    def _project(self, positions: Floats) -> Floats:
        return self._into_cells(positions, self._nearest(positions))

    def _into_cells(self, positions: Floats, points: Indices) -> Floats:
        half = self.spacing / 2 * (1 - 1e-9)  # a cell's very edge might be taken for its neighbor's
        return positions.clip(self.points[points] - half, self.points[points] + half)

    def _distance(self, a: Floats, b: Floats) -> Floats:
        start, stop = self._nearest(a), self._nearest(b)
        detour = self.distances[start, stop] - np.hypot(*(self.points[start] - self.points[stop]).T)
        return np.hypot(*(self._into_cells(a, start) - self._into_cells(b, stop)).T) + np.maximum(detour, 0)

    def _strides(self) -> sparse.csr_array:
        """The length, in cells, of each stride that no wall blocks."""
        (right, _, up, down), every = self.neighbors, np.arange(self.size)
        lengths, starts, stops = [], [], []
        for x, y in _STRIDES:
            at, sideways, n_moves = every, up if y > 0 else down, max(x, abs(y))
            line = np.rint(np.outer(np.arange(n_moves + 1), (x, abs(y))) / n_moves)
            for across, along in np.diff(line, axis=0):
                if across and along:  # either way around a corner
                    at = np.maximum(sideways[right[at]], right[sideways[at]])
                else:
                    at = (right if across else sideways)[at]
            starts.append(every[at >= 0])
            stops.append(at[at >= 0])
            lengths.append(np.full(len(stops[-1]), math.hypot(x, y)))
        places = np.concatenate(starts).astype(np.int32), np.concatenate(stops).astype(np.int32)
        return sparse.csr_array((np.concatenate(lengths), places), (self.size,) * 2)

    def _definition(self) -> tuple[Any, ...]:
        return self.floor, self.origin, self.spacing, self.walls

    def __repr__(self) -> str:
        return f"<Arena of {self.size:,} points, {self.spacing:g} apart>"


def neighbors_of(floor: np.ndarray, walls: Indices) -> Indices:
    """The point to the right of, left of, above and below each: (4, points + 1).

    It is -1 beyond a wall, and so is the last column, so that a way which has met a wall stays there.
    """
    number, (x, y) = _numbered(floor), np.argwhere(floor).T + 1
    neighbors = np.full((4, len(x) + 1), -1)
    neighbors[:, :-1] = number[x + 1, y], number[x - 1, y], number[x, y + 1], number[x, y - 1]
    pairs = np.vstack([walls, walls[:, ::-1]])
    is_parted = neighbors[:, pairs[:, 0]] == pairs[:, 1]
    if not (are_neighbors := is_parted.any(axis=0)).all():
        raise ValueError(f"walls must part points that lie side by side, unlike {pairs[~are_neighbors][0]}.")
    neighbors[is_parted.argmax(axis=0), pairs[:, 0]] = -1
    return neighbors


def pieces_of(neighbors: Indices) -> tuple[int, Indices]:
    """How many separate pieces a floor has, and each point's."""
    side, point = np.nonzero(neighbors >= 0)
    joins = sparse.coo_array(
        (np.ones(len(point)), (point, neighbors[side, point])), (neighbors.shape[1] - 1,) * 2
    )
    return csgraph.connected_components(joins, directed=False)


def _numbered(floor: np.ndarray) -> Indices:
    """Each cell's point, or -1, with a margin of one cell."""
    padded = np.pad(floor, 1)
    return np.where(padded, padded.cumsum().reshape(padded.shape) - 1, -1)


def _excess_of_strides(nx: int, ny: int) -> Floats:
    """How much longer than a straight line the best strides are, to each (x, y) on a floor without walls."""
    strides = np.array(
        sorted([each for each in _STRIDES if each[1] >= 0], key=lambda each: math.atan2(*each))
    )
    places, length = np.indices((nx, ny)).transpose(1, 2, 0), np.zeros((nx, ny))
    for pair in np.stack([strides[:-1], strides[1:]], axis=1):  # the best way mixes two neighboring headings
        length = np.maximum(length, places @ np.linalg.solve(pair, np.hypot(*pair.T)))
    return length - np.hypot(*np.indices((nx, ny)))
