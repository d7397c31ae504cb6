"""Paths at a steady speed across a plane: the shortest way between two points, around any walls."""

import numpy as np

from ..core.checks import Floats, Indices
from ..core.mazes import Maze
from ..core.spaces import Space

_NEARBY = 21  # points that an end of the path may move to in one try: all within √5 cells


def fit_crossing(space: Space, logs: Floats) -> Indices:
    """Each bin's point, on the most likely shortest way through (bins, points) log-likelihoods.

    Its ends start at the modes of the event's first third and its last, and move for as long as that helps.
    """
    third, shares = max(len(logs) // 3, 1), np.linspace(0, 1, len(logs))[:, None]
    ends = logs[:third].sum(axis=0).argmax(), logs[-third:].sum(axis=0).argmax()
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
