"""The cursor and the referee."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..core.checks import Floats
from ..kernels.closed_loop import move_cursor
from .tasks import CursorTask


class Trial(NamedTuple):
    """A finished trial: its steps are ``first`` up to ``stop``, and ``held`` of the last are its hold."""

    first: int
    stop: int
    start: Floats
    success: bool
    held: int
    clicked: bool = False


class Screen:
    """Moves the cursor, and keeps every trial's outcome.

    ``frame`` is what it shows now, (3, dims): the cursor's position and velocity, and the target.
    """

    held: int

    def __init__(self, task: CursorTask, targets: Iterator[Floats], step: float, smoothing: float) -> None:
        self.task, self.targets, self.step = task, targets, step
        inertia = math.exp(-step / smoothing) if smoothing else 0.0
        self._physics = inertia, step, 2.0 * task.distance, float(task.radius)
        self.hold_steps = math.ceil(task.hold / step - 1e-9)
        self.limit_steps = max(round(task.time_limit / step), 1)
        self.trials: list[Trial] = []
        self.frame, self.n_steps = np.zeros((3, task.dims)), 0
        self._begin_trial()

    def move(self, commands: Floats, clicks: list[int] | None = None) -> Floats:
        """The frame after each velocity command. ``clicks``, if given, end trials in place of holds."""
        frames, done = np.empty((len(commands), *self.frame.shape)), 0
        hold_steps = self.hold_steps if clicks is None else self.limit_steps
        while done < len(commands):
            click = min((each for each in clicks if each >= done), default=None) if clicks else None
            stop = min(
                done + self.first + self.limit_steps - self.n_steps,
                len(commands) if click is None else click + 1,
            )
            taken, self.held = move_cursor(
                commands[done:stop], self.frame, *self._physics, self.held, hold_steps, frames[done:]
            )
            done, self.n_steps = done + taken, self.n_steps + taken
            if done - 1 == click:
                self._end_trial(self.held > 0, min(self.held, 1), clicked=True)
            elif self.held > hold_steps or self.n_steps - self.first >= self.limit_steps:
                self._end_trial(self.held > hold_steps, self.held, clicked=False)
        return frames

    def _end_trial(self, success: bool, held: int, clicked: bool) -> None:
        self.trials.append(Trial(self.first, self.n_steps, self.start, success, held, clicked))
        if not success:
            self.frame[0], self.frame[1] = self.frame[2], 0
        self._begin_trial()

    def _begin_trial(self) -> None:
        self.first, self.start, self.held = self.n_steps, self.frame[0].copy(), 0
        self.frame[2] = next(self.targets)
