"""What happened in one block of trials, and how well it went."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.linalg import norm

from ..core.checks import Floats
from ..encoding.population import Population
from .aims import aims, bin_means
from .screen import Trial
from .tasks import CursorTask


@dataclass(frozen=True, eq=False, repr=False)
class Session:
    """The record of a block of trials. Lengths are in cm, and times in seconds.

    Attributes
    ----------
    position, velocity, target : (steps, dims) arrays
        The cursor and the target after each step.
    intention : (steps, outputs) array
        What drove the neurons in each step: the velocity that the user meant, and then any press.
    counts : (bins, neurons) array
    step, bin_width, gain, smoothing : float
    population : Population
        The neurons as they were at the end, after any drift.
    decoder : fitted estimator or None
        As it was at the end, after any learning.
    click_levels : (float, float) or None
        The decoder's last output at rest and in a press, which set the click's threshold.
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
    decoder: Any = None
    click_levels: tuple[float, float] | None = None

    @cached_property
    def trials(self) -> pd.DataFrame:
        """A row for each trial.

        ``time_to_target`` runs until the successful hold begins, or the click, and ``dial_in_time`` is the
        part of it after the first touch. ``path_efficiency`` is the straight distance over the path's length
        in that time. These three are NaN for a failure. ``difficulty`` is Fitts's index in Shannon's form,
        ``log2(1 + distance / diameter)`` bits, from the cursor's start to the target's center. In a task
        with a click, ``false_click`` says whether one off the target ended the trial.
        """
        return pd.DataFrame([self._measure(k) for k in range(len(self.outcomes))]).rename_axis("trial")

    def summary(self) -> dict[str, float]:
        """Means over trials.

        ``throughput`` is the bits of the successes over all time but their holds, and ``throughput_se`` is
        its standard error over trials, for this calibration and gain. A task with a click adds
        ``false_click_rate``.
        """
        trials = self.trials
        means = trials[["time_to_target", "dial_in_time", "path_efficiency"]].mean()
        bits = trials["difficulty"] * trials["success"]
        seconds = trials["time_to_target"].fillna(trials["duration"])
        throughput = bits.sum() / seconds.sum()
        return {
            "success_rate": float(trials["success"].mean()),
            **({"false_click_rate": float(trials["false_click"].mean())} if self.task.click else {}),
            **{str(name): float(mean) for name, mean in means.items()},
            "throughput": float(throughput),
            "throughput_se": float((bits - throughput * seconds).sem() / seconds.mean()),
        }

    def path(self, trial: int) -> Floats:
        """The cursor from its start to the end of one trial, (steps + 1, dims)."""
        outcome = self.outcomes[trial]
        return np.vstack([outcome.start, self.position[outcome.first : outcome.stop]])

    def binned(self, values: Floats) -> Floats:
        """The mean of (steps, columns) values in each bin of ``counts``."""
        return bin_means(values, round(self.bin_width / self.step))[: len(self.counts)]

    def labels(self, velocity: Floats) -> Floats:
        """What a decoder learns for each bin: this (steps, dims) velocity, and any cue to press."""
        is_cued = aims(self.target - self.position, 0, self.outcomes, self.task.radius, self.step).is_cued
        return self.binned(self.task.outputs(velocity, is_cued))

    def turned_velocity(self) -> Floats:
        """The cursor's velocity, turned toward the target and zero on it: ReFIT's guess of the intention."""
        gap = self.target - self.position
        distance, speed = norm(gap, axis=1), norm(self.velocity, axis=1)
        return gap * (speed / np.where(distance > self.task.radius, distance, np.inf))[:, None]

    def _measure(self, trial: int) -> dict[str, float]:
        outcome, path = self.outcomes[trial], self.path(trial)
        target = self.target[outcome.first]
        distances = norm(path - target, axis=1)
        arrival = touch = efficiency = np.nan
        if outcome.success:
            arrival, touch = len(path) - outcome.held, 1 + int(np.argmax(distances[1:] <= self.task.radius))
            legs = np.diff(path[: int(arrival) + 1], axis=0)
            efficiency = min(float(norm(legs.sum(axis=0))) / (norm(legs, axis=1).sum() or 1), 1)
        return {
            "start_time": outcome.first * self.step,
            **{f"target_{axis}": value for axis, value in zip("xyz", target, strict=False)},
            "success": outcome.success,
            **({"false_click": outcome.clicked and not outcome.success} if self.task.click else {}),
            "duration": (outcome.stop - outcome.first) * self.step,
            "time_to_target": arrival * self.step,
            "dial_in_time": (arrival - touch) * self.step,
            "path_efficiency": efficiency,
            "difficulty": np.log2(1 + distances[0] / (2 * self.task.radius)),
        }

    def __repr__(self) -> str:
        hits, seconds = sum(outcome.success for outcome in self.outcomes), len(self.position) * self.step
        return f"<Session of {seconds:.0f} s: {hits} of {len(self.outcomes)} targets>"
