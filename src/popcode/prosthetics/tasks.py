"""Targets to reach and hold."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..core.checks import check_count, check_number


@dataclass(frozen=True, kw_only=True)
class CursorTask(ABC):
    """A trial succeeds when the cursor has stayed in the target for an unbroken hold.

    The next target appears at once. After a failure, the cursor is first put on the missed one.

    Parameters
    ----------
    distance, radius : float
        In cm. The screen reaches twice ``distance`` from its center, and the cursor stops at its edge.
    hold, time_limit : float
        In seconds. The hold must end within the limit.
    """

    distance: float = 8.0
    radius: float = 1.0
    hold: float = 0.5
    time_limit: float = 8.0

    def __post_init__(self) -> None:
        radius = check_number("radius", self.radius, 0, above=True)
        check_number("distance", self.distance, 2 * radius)
        check_number("time_limit", self.time_limit, check_number("hold", self.hold, 0), 3600, above=True)

    @abstractmethod
    def targets(self, rng: np.random.Generator) -> Iterator[complex]:
        """Each target's center as x + iy, without end. The cursor starts at 0."""


@dataclass(frozen=True, kw_only=True)
class CenterOut(CursorTask):
    """Reaches out to ``n_targets`` points on a circle, in shuffled rounds, and back to the center.

    Each way is a trial. ``distance`` is the circle's radius, and ``radius`` a target's, in cm. ``hold``
    and ``time_limit`` are in seconds.
    """

    n_targets: int = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("n_targets", self.n_targets)

    def targets(self, rng: np.random.Generator) -> Iterator[complex]:
        while True:
            for turn in rng.permutation(self.n_targets) / self.n_targets:
                yield complex(self.distance * np.exp(2j * np.pi * turn))
                yield 0j


@dataclass(frozen=True, kw_only=True)
class RandomTargets(CursorTask):
    """Targets anywhere within ``distance`` cm of the center along each axis, clear of the last one.

    ``radius`` is a target's, in cm. ``hold`` and ``time_limit`` are in seconds.
    """

    def targets(self, rng: np.random.Generator) -> Iterator[complex]:
        last = 0j
        while True:
            target = complex(*rng.uniform(-self.distance, self.distance, 2))
            if abs(target - last) > 2 * self.radius:
                yield (last := target)
