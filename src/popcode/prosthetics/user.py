"""The person at the screen."""

from dataclasses import dataclass

import numpy as np

from ..core.checks import Floats, check_number
from ..kernels.closed_loop import intend
from .tasks import PRESS, PRESSING_DISTANCE, CursorTask

LEARNING_INTERVAL = 1.0  # seconds between updates of the forward model
MEMORY = 30.0  # seconds over which experience fades
PRIOR_WEIGHT = 10.0  # cm² along each axis: about a second of movement


@dataclass(frozen=True)
class User:
    """Someone who sees the cursor late, guesses where it is by now, and pushes it toward the target.

    The guess comes from a forward model: the cursor's travel during the delay, as a linear function of
    its last seen velocity and the user's own pushes since. The user learns it by watching, anew in each
    session, and is told nothing of the decoder, the gain or the neurons. In a task with a click, the user
    presses while the guess is well inside the target.

    Parameters
    ----------
    delay : float
        Seconds from the screen to the neurons. It is rounded to steps of the loop, at least one.
    top_speed : float
        The intended speed far from the target, in cm/s.
    slowing_distance : float
        The distance in cm within which the intended speed falls in proportion.
    reaim : bool
        Whether to push in the direction that, by the forward model, moves the cursor straight.
    """

    delay: float = 0.2
    top_speed: float = 15.0
    slowing_distance: float = 4.0
    reaim: bool = False

    def __post_init__(self) -> None:
        check_number("delay", self.delay, 0, 10)
        check_number("top_speed", self.top_speed, 0, above=True)
        check_number("slowing_distance", self.slowing_distance, 0, above=True)


class Pilot:
    """A user during one session. The frames of one delay are answered by the intentions of the next."""

    aim: Floats

    def __init__(self, user: User, task: CursorTask, step: float, learns: bool) -> None:
        self.user, self.task, self.step, self.learns = user, task, step, learns
        self.n_frames, dims = max(round(user.delay / step), 1), task.dims
        self.pushes = np.zeros((self.n_frames, dims))
        # travel = [velocity × delay, sum of pushes] @ model
        self.model = self.prior = 0.5 * np.vstack([np.eye(dims)] * 2)
        self.gram, self.cross, self.aim = (
            np.zeros((2 * dims, 2 * dims)),
            np.zeros((2 * dims, dims)),
            np.eye(dims),
        )
        self.known: list[Floats] = []
        self.has_begun = False

    def respond(self, frames: Floats) -> Floats:
        """The intended velocity, and any press, in each of the next steps, one delay after its frame."""
        user, dims = self.user, self.task.dims
        known, answers = np.empty((self.n_frames, 2 * dims)), np.empty((self.n_frames, dims + 1))
        habits = float(user.top_speed), float(user.slowing_distance)
        intend(frames, self.model, self.aim, self.pushes, self.step, *habits, known, answers)
        if self.learns:
            self.known.append(known)
            if (len(self.known) - 1) * self.n_frames * self.step >= LEARNING_INTERVAL:
                self._learn()
        if not self.task.click:
            return answers[:, :dims]
        is_near = answers[:, dims] <= PRESSING_DISTANCE * self.task.radius
        answers[:, dims], self.has_begun = (
            PRESS * is_near * self.has_begun,
            True,
        )  # the first frames are blank
        return answers

    def _learn(self) -> None:
        """Regress the travel that has since been seen on what was known before it."""
        known, n, dims = np.concatenate(self.known), self.n_frames, self.task.dims
        path = np.cumsum(known[:, :dims], axis=0) / n
        known, travel = known[:-n], path[n:] - path[:-n]
        keep = np.exp(-len(travel) * self.step / MEMORY)
        self.gram = keep * self.gram + known.T @ known
        self.cross = keep * self.cross + known.T @ travel
        weight = PRIOR_WEIGHT * (n * self.step / 0.2) ** 2 * 0.02 / self.step
        self.model = np.linalg.solve(self.gram + weight * np.eye(2 * dims), self.cross + weight * self.prior)
        if self.user.reaim:
            self.aim = np.linalg.pinv(self.model[dims:]).astype(float)
        del self.known[:-1]
