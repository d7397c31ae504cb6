"""Paths at a steady speed across a plane: the shortest way between two points, around any walls."""

from itertools import product

import numpy as np

from ..core.checks import Floats, Indices
from ..core.mazes import Maze
from ..core.spaces import Space

_SPLITS = 1, 3, 7  # an event is cut into so many parts
_NEARBY = 21  # points that an end of the path may move to in one try: all within √5 cells


def fit_crossing(space: Space, logs: Floats) -> Indices:
    """Each bin's point, on the most likely shortest way through (bins, points) log-likelihoods.

    Its ends start at the best two of the modes of the event's parts, and move for as long as that helps.
    """
    shares = np.linspace(0, 1, len(logs))[:, None]
    parts = [part for n in _SPLITS for part in np.array_split(logs, min(n, len(logs)))]
    modes = sorted({int(part.sum(axis=0).argmax()) for part in parts})
    distances: dict[int, Floats] = {}

    def squared_from(point: int) -> Floats:
        if point not in distances:
            distances[point] = _distances_from(space, point) ** 2
        return distances[point]

    def path(first: int, last: int) -> Indices:
        """A share u of the way, ``(1 - u) d(first, x)² + u d(last, x)²`` is least."""
        return ((1 - shares) * squared_from(first) + shares * squared_from(last)).argmin(axis=1)

    def log_likelihood(ends: tuple[int, int]) -> float:
        return logs[np.arange(len(logs)), path(*ends)].sum()

    ends = max(product(modes, modes), key=log_likelihood)
    while True:
        first, last = (squared_from(end).argsort()[:_NEARBY] for end in ends)
        tries = [ends, *((each, ends[1]) for each in first), *((ends[0], each) for each in last)]
        if (better := max(tries, key=log_likelihood)) == ends:
            return path(*ends)
        ends = better


def _distances_from(space: Space, point: int) -> Floats:
    if isinstance(space, Maze):
        return space.distances[point]
    return space.distance(space.points[np.full(space.size, point)], space.points)
