"""The cursor and the referee. Points and velocities are complex numbers, x + iy."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from .tasks import CursorTask
from .user import Frame


class Trial(NamedTuple):
    """A finished trial: its steps are ``first`` up to ``stop``, and ``held`` of the last were on target."""

    first: int
    stop: int
    start: complex
    success: bool
    held: int


class Screen:
    """Moves the cursor a step at a time, and keeps every frame and every trial's outcome."""

    target: complex
    held: int

    def __init__(self, task: CursorTask, targets: Iterator[complex], step: float, smoothing: float) -> None:
        self.task, self.targets, self.step = task, targets, step
        self.inertia = math.exp(-step / smoothing) if smoothing else 0.0
        self.hold_steps = math.ceil(task.hold / step - 1e-9)
        self.limit_steps = max(round(task.time_limit / step), 1)
        self.frames: list[Frame] = []
        self.trials: list[Trial] = []
        self.position = self.velocity = 0j
        self._begin_trial()

    def move(self, command: complex) -> None:
        """One step at the smoothed velocity."""
        self.velocity = command + self.inertia * (self.velocity - command)
        moved, edge = self.position + self.velocity * self.step, 2 * self.task.distance
        if abs(moved.real) > edge or abs(moved.imag) > edge:
            moved = complex(min(max(moved.real, -edge), edge), min(max(moved.imag, -edge), edge))
            self.velocity = (moved - self.position) / self.step
        self.position = moved
        self.frames.append(Frame(moved, self.velocity, self.target))
        self.held = self.held + 1 if abs(moved - self.target) <= self.task.radius else 0
        success = self.held > self.hold_steps
        if success or len(self.frames) - self.first >= self.limit_steps:
            self.trials.append(Trial(self.first, len(self.frames), self.start, success, self.held))
            if not success:
                self.position, self.velocity = self.target, 0j
            self._begin_trial()

    def _begin_trial(self) -> None:
        self.first, self.start, self.held = len(self.frames), self.position, 0
        self.target = next(self.targets)
