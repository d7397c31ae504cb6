"""The ways through a track: its arms, and the routes that are made of them."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .checks import Floats, Indices

Arm = tuple[int, ...]  # the nodes from one end or junction to the next
Legs = list[tuple[int, bool]]  # arms in turn, and whether each is run forward

MAX_WAYS = 200_000  # that are tried. Their number grows exponentially with a track's loops


@dataclass(frozen=True, eq=False, repr=False)
class Route:
    """One way along a `Track`, which passes no point twice.

    Attributes
    ----------
    nodes : tuple of int
        The nodes that it passes, in order. A loop's last is its first.
    points : (n,) array
        The numbers of the track's points on it, in order.
    along : (n,) array
        Each of those points' distance from the route's start.
    forward : (n,) array
        Whether the route runs through each point in the direction of the point's arm.
    length : float
    """

    nodes: tuple[int, ...]
    points: Indices
    along: Floats
    forward: np.ndarray
    length: float

    @property
    def is_loop(self) -> bool:
        """Whether it ends where it starts, so that ``along`` has the period ``length``."""
        return self.nodes[0] == self.nodes[-1]

    @property
    def name(self) -> str:
        """Its nodes, as in ``"0-1-3"``."""
        return "-".join(map(str, self.nodes))

    def reversed(self) -> "Route":
        """The same way, from its other end."""
        along = self.length - self.along[::-1]
        return Route(self.nodes[::-1], self.points[::-1], along, ~self.forward[::-1], self.length)

    def __repr__(self) -> str:
        return f"<Route {self.name}, {self.length:.4g} long>"


def find_arms(edges: Indices) -> list[Arm]:
    """Edges joined up through the nodes at which just two meet. Each arm runs the way of its first edge."""
    neighbors: dict[int, set[int]] = defaultdict(set)
    for a, b in edges.tolist():
        neighbors[a].add(b)
        neighbors[b].add(a)
    arms, used = [], set()
    for arm in edges.tolist():
        if frozenset(arm) in used:
            continue
        for _ in "onward", "back":
            while len(neighbors[arm[-1]]) == 2 and arm[-1] != arm[0]:
                arm += neighbors[arm[-1]] - {arm[-2]}
            arm.reverse()
        used |= set(map(frozenset, pairwise(arm)))
        arms.append(tuple(arm))
    return arms


def find_routes(arms: list[Arm], lengths: Floats) -> list[Legs]:
    """All ways between ends and all loops, and then the longest way through each arm that those miss."""
    exits: dict[int, list[tuple[int, bool, int]]] = defaultdict(list)
    for number, arm in enumerate(arms):
        exits[arm[0]].append((number, True, arm[-1]))
        exits[arm[-1]].append((number, False, arm[0]))
    whole: dict[frozenset[int], Legs] = {}
    others: list[Legs] = []
    ways: list[tuple[list[int], Legs]] = [([node], []) for node in sorted(exits, reverse=True)]
    while ways:
        passed, legs = ways.pop()
        taken = frozenset(arm for arm, _ in legs)
        if legs and (passed[0] == passed[-1] or len(exits[passed[0]]) == len(exits[passed[-1]]) == 1):
            whole.setdefault(taken, legs)
            continue
        others.append(legs)
        if len(others) > MAX_WAYS:
            raise ValueError(f"This track has too many loops to list its routes: over {MAX_WAYS:,} ways.")
        if passed[-1] not in passed[:-1]:
            onward = [each for each in reversed(exits[passed[-1]]) if each[0] not in taken]
            ways += [([*passed, to], [*legs, (arm, is_forward)]) for arm, is_forward, to in onward]
    routes, covered = list(whole.values()), set().union(*whole)
    for legs in sorted(others, key=lambda legs: -sum(lengths[arm] for arm, _ in legs)):
        if not covered >= (taken := frozenset(arm for arm, _ in legs)):
            routes.append(legs)
            covered |= taken
    return routes


def linear_positions(arms: list[Route], gap: float) -> Floats:
    """Each point's place on one axis, along which the arms are laid end to end with a gap between them."""
    starts = np.cumsum([0, *(arm.length + gap for arm in arms[:-1])])
    return np.concatenate([start + arm.along for start, arm in zip(starts, arms, strict=True)])
