"""A maze of narrow paths: straight segments that meet at nodes."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph

from .checks import Floats, Indices, check_number, check_range, listed
from .mazes import Maze, check_size, read_only, read_pairs, read_positions
from .parallel import tile_rows
from .routes import Arm, Route, find_arms, find_routes


class _Segments(NamedTuple):
    """The edges, arm by arm. ``begins`` is how far along its arm each one starts."""

    start: Floats
    unit: Floats
    length: Floats
    arm: Indices
    begins: Floats


class Track(Maze):
    """Straight segments that meet at nodes, with junctions and loops. Distances are measured along it.

    An arm is a stretch between ends and junctions, around any corners. Each is cut into equal cells, and the
    ``points`` are the cells' centers, arm after arm.

    Parameters
    ----------
    nodes : (nodes, 2) array_like
        The positions of the ends, corners and junctions.
    edges : (edges, 2) array_like
        The pairs of nodes that a segment joins, numbered from 0. Segments that cross without a node don't
        meet.
    spacing : float
        The greatest length of a cell, in the nodes' units.

    Attributes
    ----------
    points : (points, 2) array
    places : two (points,) arrays
        Each point's `place`.
    length : float
        That of all segments together.
    arms : list of Route
        Their direction is the track's "forward".

    Examples
    --------
    >>> t_maze = Track([[0, 0], [0, 60], [-40, 60], [40, 60]], [[0, 1], [1, 2], [1, 3]], spacing=2.0)
    >>> t_maze
    <Track of 3 arms, 140 long, with 70 points>
    >>> t_maze.distance([[3, 10]], [[30, 58]])
    array([80.])
    >>> [route.nodes for route in t_maze.routes]
    [(0, 1, 2), (0, 1, 3), (2, 1, 3)]
    """

    def __init__(self, nodes: ArrayLike, edges: ArrayLike, spacing: float = 2.0) -> None:
        self.nodes = read_only(check_range("nodes", nodes))
        if self.nodes.ndim != 2 or self.nodes.shape[1] != 2:
            raise ValueError(f"nodes must be positions, (nodes, 2), but has shape {self.nodes.shape}.")
        self.edges = read_only(read_pairs("edges", edges, len(self.nodes), "nodes"))
        self.spacing = check_number("spacing", spacing, 0, above=True)
        _check_edges(self.nodes, self.edges)

        self._arms = find_arms(self.edges)
        self._segments = segments = _segments_of(self.nodes, self._arms)
        self._lengths: Any = np.bincount(segments.arm, segments.length)
        self.length = float(self._lengths.sum())
        n_cells = np.ceil(self._lengths / self.spacing * (1 - 1e-12))
        check_size(n_cells.sum(), self.spacing)
        if n_cells.sum() < 2:
            raise ValueError(
                f"spacing is {self.spacing:g}, but the whole track is {self.length:g} long. "
                "Give it in the units of the nodes."
            )
        self._firsts = np.r_[0, n_cells.cumsum()].astype(np.intp)  # each arm's first point
        arm = np.repeat(np.arange(len(n_cells)), np.diff(self._firsts))
        self.cell_sizes = read_only((self._lengths / n_cells)[arm])
        self.places = arm, (np.arange(len(arm)) - self._firsts[arm] + 0.5) * self.cell_sizes
        self.points = read_only(self._position(*self.places))

    @classmethod
    def from_positions(
        cls, positions: ArrayLike, spacing: float = 2.0, *, width: float | None = None
    ) -> "Track":
        """Propose the track that runs along the middle of (samples, 2) positions.

        It is a guess, so look at it with `popcode.plots.plot_maze`, and correct its ``nodes`` and ``edges``.

        Parameters
        ----------
        positions : (samples, 2) array_like
            NaN where tracking was lost.
        spacing : float
        width : float, optional
            About how wide the paths are: by default, a tenth of the positions' extent. Paths that are closer
            merge, and dead ends under about twice this are left out.
        """
        from .skeleton import propose_track

        width = None if width is None else check_number("width", width, 0, above=True)
        return cls(*propose_track(read_positions(positions), width), spacing)

    @cached_property
    def arms(self) -> list[Route]:
        return [self._route([(arm, True)]) for arm in range(len(self._arms))]

    @cached_property
    def routes(self) -> list[Route]:
        """Every way from one end to another, and every loop. Each is listed in one of its two directions.

        Where those miss an arm, as they do the stem of a loop, the longest way through that arm is added.
        """
        return [self._route(legs) for legs in find_routes(self._arms, self._lengths)]

    @cached_property
    def cell_ends(self) -> Floats:
        """Where each point's cell begins and ends, (points, 2, 2)."""
        (arm, along), half = self.places, self.cell_sizes / 2
        return np.stack([self._position(arm, np.maximum(along + side * half, 0)) for side in (-1, 1)], axis=1)

    def locate(self, values: ArrayLike) -> tuple[Indices, np.ndarray]:
        arm, along = self.place(self._finite_columns(values))
        first = self._firsts[arm]
        point = np.minimum(
            first + (along / self.cell_sizes[first]).astype(np.intp), self._firsts[arm + 1] - 1
        )
        return point, np.ones(len(point), dtype=bool)

    @cached_property
    def distances(self) -> Floats:
        arm, along = self.places
        return self.between(arm[:, None], along[:, None], arm, along)[0]

    def _project(self, positions: Floats) -> Floats:
        return self._position(*self.place(positions))

    def _distance(self, a: Floats, b: Floats) -> Floats:
        return self.between(*self.place(a), *self.place(b))[0]

    def place(self, positions: Floats) -> tuple[Indices, Floats]:
        """The arm that is nearest to each of (samples, 2) finite positions, and how far along that arm."""
        segments, step = self._segments, tile_rows(len(self._segments.arm))
        (left, bottom), (right, up) = segments.start.T, segments.unit.T
        nearest, along = np.empty(len(positions), dtype=np.intp), np.empty(len(positions))
        for start in range(0, len(positions), step):
            rows = slice(start, start + step)
            x, y = positions[rows, :1] - left, positions[rows, 1:] - bottom
            reach = (x * right + y * up).clip(0, segments.length)
            nearest[rows] = ((x - reach * right) ** 2 + (y - reach * up) ** 2).argmin(axis=1)
            along[rows] = reach[np.arange(len(reach)), nearest[rows]]
        return segments.arm[nearest], segments.begins[nearest] + along

    def _position(self, arm: Indices, along: Floats) -> Floats:
        """The reverse of `place`."""
        segments, gap = self._segments, 2 * self.length  # which keeps the arms apart on one axis
        own = (segments.arm * gap + segments.begins).searchsorted(arm * gap + along, side="right") - 1
        return segments.start[own] + (along - segments.begins[own])[:, None] * segments.unit[own]

    def between(
        self, arm: Indices, along: Floats, to_arm: Indices, to_along: Floats
    ) -> tuple[Floats, np.ndarray, np.ndarray]:
        """The shortest way between places, and whether it leaves the first and reaches the second forward."""
        distance = np.where(arm == to_arm, np.abs(to_along - along), np.inf)
        leaves = arrives = np.broadcast_to(to_along >= along, distance.shape)
        tips, apart = self._between_tips
        for by_last, out in enumerate([along, self._lengths[arm] - along]):
            for to_last, back in enumerate([to_along, self._lengths[to_arm] - to_along]):
                through = apart[tips[arm, by_last], tips[to_arm, to_last]] + (out + back)
                is_shorter = through < distance * (1 - 1e-12)
                leaves = np.where(is_shorter, bool(by_last), leaves)
                arrives = np.where(is_shorter, not to_last, arrives)
                np.copyto(distance, through, where=is_shorter)
        return distance, leaves, arrives

    @cached_property
    def _between_tips(self) -> tuple[Indices, Floats]:
        """A number for each arm's first and last node, (arms, 2), and the distances between those nodes."""
        tips = np.unique([(arm[0], arm[-1]) for arm in self._arms], return_inverse=True)[1].reshape(-1, 2)
        direct = np.full((tips.max() + 1,) * 2, np.inf)
        np.minimum.at(direct, tuple(tips.T), self._lengths)
        return tips, csgraph.dijkstra(direct, directed=False)

    def _route(self, legs: list[tuple[int, bool]]) -> Route:
        """The route over some arms, each forward or not."""
        nodes: list[int] = []
        points, forward = [], []
        for arm, is_forward in legs:
            order = slice(None, None, 1 if is_forward else -1)
            nodes[-1:] = self._arms[arm][order]
            points.append(np.arange(self._firsts[arm], self._firsts[arm + 1])[order])
            forward.append(np.full(len(points[-1]), is_forward))
        sizes = self.cell_sizes[np.concatenate(points)]
        along = sizes.cumsum() - sizes / 2
        return Route(tuple(nodes), np.concatenate(points), along, np.concatenate(forward), float(sizes.sum()))

    def _definition(self) -> tuple[Any, ...]:
        return self.nodes, self.edges, self.spacing

    def __repr__(self) -> str:
        n_arms = len(self._arms)
        return (
            f"<Track of {n_arms} arm{'s' * (n_arms > 1)}, {self.length:.4g} long, with {self.size:,} points>"
        )


def _check_edges(nodes: Floats, edges: Indices) -> None:
    if not len(edges):
        raise ValueError("edges is empty, and a track needs at least one segment.")
    if (is_flat := (nodes[edges[:, 0]] == nodes[edges[:, 1]]).all(axis=1)).any():
        raise ValueError(f"The edge {edges[is_flat][0].tolist()} has no length: its nodes are in one place.")
    joins = sparse.coo_array((np.ones(len(edges)), tuple(edges.T)), (len(nodes),) * 2)
    n_pieces, piece = csgraph.connected_components(joins, directed=False)
    if n_pieces > 1:
        apart = piece != np.bincount(piece).argmax()
        raise ValueError(
            f"The track is disconnected: no edges lead from node {apart.argmin()} to "
            f"{listed(np.flatnonzero(apart))}. Segments meet only where they share a node."
        )


def _segments_of(nodes: Floats, arms: list[Arm]) -> _Segments:
    parts = []
    for number, arm in enumerate(arms):
        corners = nodes[list(arm)]
        steps = np.diff(corners, axis=0)
        length = np.hypot(*steps.T)
        begins = np.r_[0, length.cumsum()[:-1]]
        parts.append((corners[:-1], steps / length[:, None], length, np.full(len(length), number), begins))
    return _Segments(*map(np.concatenate, zip(*parts, strict=True)))
