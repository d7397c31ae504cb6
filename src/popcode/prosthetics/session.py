"""What happened in one block of trials, and how well it went."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..core.checks import Floats
from ..encoding.population import Population
from .neurons import as_pairs
from .screen import Trial
from .tasks import CursorTask


@dataclass(frozen=True, eq=False, repr=False)
class Session:
    """The record of a block of trials. Lengths are in cm, and times in seconds.

    Attributes
    ----------
    position, velocity, target, intention : (steps, 2) arrays
        The cursor and the target after each step, and the velocity that the user meant during it.
    counts : (bins, neurons) array
    step, bin_width, gain, smoothing : float
    population : Population
        The neurons as they were at the end, after any drift.
    """

    task: CursorTask
    step: float
    bin_width: float
    gain: float
    smoothing: float
    position: Floats
    velocity: Floats
    target: Floats
    intention: Floats
    counts: np.ndarray
    population: Population
    outcomes: list[Trial]

    @cached_property
    def trials(self) -> pd.DataFrame:
        """A row for each trial.

        ``time_to_target`` runs until the successful hold begins, and ``dial_in_time`` is the part of it
        after the first touch. ``path_efficiency`` is the straight distance over the path's length in that
        time. These three are NaN for a failure. ``difficulty`` is Fitts's index in Shannon's form,
        ``log2(1 + distance / diameter)`` bits, from the cursor's start to the target's center.
        """
        return pd.DataFrame([self._measure(k) for k in range(len(self.outcomes))]).rename_axis("trial")

    def summary(self) -> dict[str, float]:
        """Means over trials.

        ``throughput`` is the bits of the successes over all time but their holds, and ``throughput_se`` is
        its standard error over trials, for this calibration and gain.
        """
        trials = self.trials
        means = trials[["time_to_target", "dial_in_time", "path_efficiency"]].mean()
        bits = trials["difficulty"] * trials["success"]
        seconds = trials["time_to_target"].fillna(trials["duration"])
        throughput = bits.sum() / seconds.sum()
        return {
            "success_rate": float(trials["success"].mean()),
            **{str(name): float(mean) for name, mean in means.items()},
            "throughput": float(throughput),
            "throughput_se": float((bits - throughput * seconds).sem() / seconds.mean()),
        }

    def path(self, trial: int) -> Floats:
        """The cursor from its start to the end of one trial, (steps + 1, 2)."""
        outcome = self.outcomes[trial]
        return np.vstack([as_pairs([outcome.start]), self.position[outcome.first : outcome.stop]])

    def binned(self, values: Floats) -> Floats:
        """The mean of (steps, 2) values in each bin of ``counts``."""
        steps = round(self.bin_width / self.step)
        return values[: len(self.counts) * steps].reshape(len(self.counts), steps, 2).mean(axis=1)

    def turned_velocity(self) -> Floats:
        """The cursor's velocity, turned toward the target and zero on it: ReFIT's guess of the intention."""
        gap = self.target - self.position
        distance, speed = np.hypot(*gap.T), np.hypot(*self.velocity.T)
        return gap * (speed / np.where(distance > self.task.radius, distance, np.inf))[:, None]

    def _measure(self, trial: int) -> dict[str, float]:
        outcome, path = self.outcomes[trial], self.path(trial)
        target = self.target[outcome.first]
        distances = np.hypot(*(path - target).T)
        arrival = touch = efficiency = np.nan
        if outcome.success:
            arrival, touch = len(path) - outcome.held, 1 + int(np.argmax(distances[1:] <= self.task.radius))
            legs = np.diff(path[: int(arrival) + 1], axis=0)
            efficiency = min(np.hypot(*legs.sum(axis=0)) / (np.hypot(*legs.T).sum() or 1), 1)
        return {
            "start_time": outcome.first * self.step,
            "target_x": target[0],
            "target_y": target[1],
            "success": outcome.success,
            "duration": (outcome.stop - outcome.first) * self.step,
            "time_to_target": arrival * self.step,
            "dial_in_time": (arrival - touch) * self.step,
            "path_efficiency": efficiency,
            "difficulty": np.log2(1 + distances[0] / (2 * self.task.radius)),
        }

    def __repr__(self) -> str:
        hits, seconds = sum(outcome.success for outcome in self.outcomes), len(self.position) * self.step
        return f"<Session of {seconds:.0f} s: {hits} of {len(self.outcomes)} targets>"
