"""Targets to reach and hold."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from ..core.checks import Floats, check_count, check_flag, check_number

PRESS = 15.0  # a press drives the neurons as much as this speed in cm/s does
PRESSING_DISTANCE = 0.6  # target radii, within which the user should press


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
    dims : 2 or 3
        Whether the cursor moves in a plane or in space.
    click : bool
        A click ends the trial, in place of the hold: on the target it succeeds, and elsewhere it fails.
        ``hold`` is then how long the user presses in calibration.
    """

    distance: float = 8.0
    radius: float = 1.0
    hold: float = 0.5
    time_limit: float = 8.0
    dims: int = 2
    click: bool = False

    def __post_init__(self) -> None:
        radius = check_number("radius", self.radius, 0, above=True)
        check_number("distance", self.distance, 2 * radius)
        check_number("time_limit", self.time_limit, check_number("hold", self.hold, 0), 3600, above=True)
        check_number("dims", check_count("dims", self.dims, 2), high=3)
        check_flag("click", self.click)

    @property
    def n_outputs(self) -> int:
        """How many numbers the user intends, and a decoder gives: the velocity, and then any press."""
        return self.dims + self.click

    @property
    def wanted(self) -> str:
        """The `outputs` in words."""
        return f"a {self.dims}-D velocity" + " and a press" * self.click

    def outputs(self, velocity: Floats, is_pressed: np.ndarray) -> Floats:
        """What a decoder should give for these, (rows, `n_outputs`)."""
        return np.column_stack([velocity, PRESS * is_pressed]) if self.click else velocity

    @abstractmethod
    def targets(self, rng: np.random.Generator) -> Iterator[Floats]:
        """Each target's center, (dims,), without end. The cursor starts at 0."""


@dataclass(frozen=True, kw_only=True)
class CenterOut(CursorTask):
    """Reaches out to ``n_targets`` points on a circle, in shuffled rounds, and back to the center.

    In 3-D they lie on a sphere, and eight are a cube's corners. Each way is a trial.
    ``distance`` is the circle's radius, and ``radius`` a target's, in cm. ``hold``
    and ``time_limit`` are in seconds.
    """

    n_targets: int = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("n_targets", self.n_targets)

    def targets(self, rng: np.random.Generator) -> Iterator[Floats]:
        points = self.distance * self._directions()
        while True:
            for k in rng.permutation(self.n_targets):
                yield points[k]
                yield np.zeros(self.dims)

    def _directions(self) -> Floats:
        k, n = np.arange(self.n_targets), self.n_targets
        if self.dims == 2:
            return np.column_stack([np.cos(2 * np.pi * k / n), np.sin(2 * np.pi * k / n)])
        if n == 8:
            return np.array(list(product([1, -1], repeat=3))) / np.sqrt(3)
        height, angle = 1 - (2 * k + 1) / n, np.pi * (3 - np.sqrt(5)) * k  # a Fibonacci lattice
        return np.column_stack([np.sqrt(1 - height**2) * wave(angle) for wave in (np.cos, np.sin)] + [height])


@dataclass(frozen=True, kw_only=True)
class RandomTargets(CursorTask):
    """Targets anywhere within ``distance`` cm of the center along each axis, clear of the last one.

    ``radius`` is a target's, in cm. ``hold`` and ``time_limit`` are in seconds.
    """

    def targets(self, rng: np.random.Generator) -> Iterator[Floats]:
        last = np.zeros(self.dims)
        while True:
            target = rng.uniform(-self.distance, self.distance, self.dims)
            if np.linalg.norm(target - last) > 2 * self.radius:
                yield (last := target)
