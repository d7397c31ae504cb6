"""The person at the screen. Points and velocities are complex numbers, x + iy."""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.checks import check_number

LEARNING_INTERVAL = 1.0  # seconds between updates of the forward model
MEMORY = 30.0  # seconds over which experience fades
PRIOR_WEIGHT = 20.0  # cm²: about a second of movement


@dataclass(frozen=True)
class User:
    """Someone who sees the cursor late, guesses where it is by now, and pushes it toward the target.

    The guess comes from a forward model: the cursor's travel during the delay, as a linear function of
    its last seen velocity and the user's own pushes since. The user learns it by watching, anew in each
    session, and is told nothing of the decoder, the gain or the neurons.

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


class Frame(NamedTuple):
    """What the screen shows in one step."""

    position: complex
    velocity: complex
    target: complex


class Pilot:
    """A user during one session. The frames of one delay are answered by the intentions of the next."""

    def __init__(self, user: User, step: float, learns: bool) -> None:
        self.user, self.step, self.learns = user, step, learns
        self.n_frames = max(round(user.delay / step), 1)
        self.pushes = deque([0j] * self.n_frames, self.n_frames)
        # travel = coast * (velocity × delay) + push * (sum of pushes) + skew * (its mirror image)
        self.prior = np.array([0.5, 0.5, 0], dtype=complex)
        self.model = self.prior.tolist()
        self.gram, self.cross = np.zeros((3, 3), dtype=complex), np.zeros(3, dtype=complex)
        self.seen: list[tuple[complex, complex]] = []

    def respond(self, frames: list[Frame]) -> list[complex]:
        """The intended velocity in each of the next steps, one delay after its frame."""
        (coast, push, skew), user, step = self.model, self.user, self.step
        pushed, intentions = sum(self.pushes), []
        for position, velocity, target in frames:
            coasted = velocity * step * self.n_frames
            self.seen.append((coasted, pushed))
            gap = target - (position + coast * coasted + push * pushed + skew * pushed.conjugate())
            speed = user.top_speed * min(abs(gap) / user.slowing_distance, 1)
            aim = push.conjugate() * gap - skew * gap.conjugate() if user.reaim else gap
            intentions.append(speed * aim / (abs(aim) or 1))
            pushed += intentions[-1] * step - self.pushes[0]
            self.pushes.append(intentions[-1] * step)
        if self.learns and (len(self.seen) - self.n_frames) * step >= LEARNING_INTERVAL:
            self._learn()
        return intentions

    def _learn(self) -> None:
        """Regress the travel that has since been seen on what was known before it."""
        (coasted, pushed), n = np.array(self.seen).T, self.n_frames
        path = np.cumsum(coasted) / n
        known, travel = np.column_stack([coasted, pushed, pushed.conj()])[:-n], path[n:] - path[:-n]
        keep = np.exp(-len(travel) * self.step / MEMORY)
        self.gram = keep * self.gram + known.conj().T @ known
        self.cross = keep * self.cross + known.conj().T @ travel
        weight = PRIOR_WEIGHT * (n * self.step / 0.2) ** 2 * 0.02 / self.step
        self.model = np.linalg.solve(
            self.gram + weight * np.eye(3), self.cross + weight * self.prior
        ).tolist()
        del self.seen[:-n]
