"""One block of trials, while it runs."""

import math
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from ..core.checks import Floats
from ..core.signatures import takes
from ..encoding.population import Population
from .aims import GUIDE_SPEED, aims, bin_means, guide
from .button import Button
from .neurons import Drift
from .plugging import connect
from .screen import Screen
from .session import Session
from .tasks import CursorTask
from .user import Pilot, User

LONGEST_STEP = 0.02
LEAST_BINS = 20  # in a lesson of a decoder that learns
SETTLING_TIME = 1.2  # seconds of a trial that are taught, beyond the computer's time for the distance


class _Mark(NamedTuple):
    """How far a run has come."""

    trials: int
    passes: int
    bins: int


class Run:
    """The user, the neurons and the screen. Without a ``decoder``, the computer moves the cursor.

    Nothing on the screen reaches the neurons within one delay, so each pass does that many steps.
    """

    def __init__(
        self,
        population: Population,
        task: CursorTask,
        user: User,
        bin_width: float,
        random_state: Any,
        decoder: Any = None,
        gain: float = 1.0,
        smoothing: float = 0.0,
        click_levels: tuple[float, float] | None = None,
    ) -> None:
        self.population, self.task, self.bin_width = population, task, bin_width
        self.decoder, self.gain, self.smoothing, self.click_levels = decoder, gain, smoothing, click_levels
        self.per_bin = math.ceil(bin_width / LONGEST_STEP - 1e-9)
        self.step = bin_width / self.per_bin
        target_rng, self.spike_rng, self.drift_rng = np.random.default_rng(random_state).spawn(3)
        self.screen = Screen(task, task.targets(target_rng), self.step, smoothing)
        self.pilot = Pilot(user, task, self.step, learns=decoder is not None)
        self.decode = None if decoder is None else connect(decoder, task)
        self.button = Button(*click_levels, self.step) if click_levels else None
        # The outputs of finished bins that the cursor has yet to follow, and the steps of the unfinished one.
        self.outputs = np.zeros((self.per_bin, task.n_outputs))
        self.outputs[:, task.dims :] = click_levels[0] if click_levels else 0
        self.waiting = np.empty((0, population.n_neurons), dtype=int)
        self.frames: list[Floats] = []
        self.intentions: list[Floats] = []
        self.counts: list[np.ndarray] = []

    def play(
        self,
        n_trials: int,
        drift: Drift | None = None,
        learn_every: int | None = None,
        patience: float = math.inf,
    ) -> Session:
        """Go on for ``n_trials``, or until ``patience`` steps have passed."""
        screen, drifted, taught = self.screen, 0, _Mark(0, 0, 0)
        seen = np.zeros((self.pilot.n_frames, 3, self.task.dims))
        if learn_every:
            self.decoder = deepcopy(self.decoder)
        while len(screen.trials) < n_trials and screen.n_steps <= patience:
            self.intentions.append(self.pilot.respond(seen))
            self.counts.append(self._spikes(self.intentions[-1]))
            seen = self._steer(self.counts[-1]) if self.decode else self._show()
            self.frames.append(seen)
            if drift and screen.first > drifted:
                seconds, drifted = (screen.first - drifted) * self.step, screen.first
                self.population = drift.apply(self.population, seconds, random_state=self.drift_rng)
            if learn_every and len(screen.trials) >= taught.trials + learn_every:
                taught = self._teach(taught)
        return self._session(n_trials)

    def _spikes(self, intentions: Floats) -> np.ndarray:
        """The counts of the bins that end in these steps."""
        population = self.population
        counts = population.noise.sample(population.rates(intentions) * self.step, self.step, self.spike_rng)
        if self.per_bin == 1:
            return counts
        counts = np.vstack([self.waiting, counts])
        counts, self.waiting = np.split(counts, [len(counts) // self.per_bin * self.per_bin])
        return counts.reshape(-1, self.per_bin, population.n_neurons).sum(axis=1)

    def _steer(self, counts: np.ndarray) -> Floats:
        if self.decode and len(counts):
            self.outputs = np.concatenate([self.outputs, self.decode(counts).repeat(self.per_bin, axis=0)])
        outputs, self.outputs = self.outputs[: self.pilot.n_frames], self.outputs[self.pilot.n_frames :]
        clicks = self.button.clicks(outputs[:, -1]) if self.button else None
        return self.screen.move(self.gain * outputs[:, : self.task.dims], clicks)

    def _show(self) -> Floats:
        screen, frames = self.screen, []
        for _ in range(self.pilot.n_frames):
            velocity = guide(screen.frame[2] - screen.frame[0], (screen.n_steps - screen.first) * self.step)
            frames.append(screen.move(velocity[None]))
        return np.concatenate(frames)

    def _teach(self, since: _Mark) -> _Mark:
        """Give the decoder the bins since its last lesson, with what the user should have meant in them.

        Only the start of a long trial is used. A stuck cursor gives seconds of labels that all point one way,
        and a decoder that learned their mean would drift the other way from then on.
        """
        counts, first = np.vstack(self.counts[since.passes :]), since.bins * self.per_bin
        passes, skipped = divmod(first, self.pilot.n_frames)
        frames = np.concatenate(self.frames[passes:])[skipped:][: len(counts) * self.per_bin]
        meant = aims(frames[:, 2] - frames[:, 0], first, self.screen.trials, self.task.radius, self.step)
        is_early = meant.waited[:: self.per_bin] < self.task.distance / GUIDE_SPEED + SETTLING_TIME
        if is_early.sum() < LEAST_BINS:
            return since
        labels = bin_means(self.task.outputs(meant.velocity, meant.is_cued), self.per_bin)
        if hasattr(self.decoder, "space_"):  # a grid that spans the calibration's velocities and no more
            labels = labels.clip(
                self.decoder.space_.points.min(axis=0), self.decoder.space_.points.max(axis=0)
            )
        runs = (
            {"groups": np.cumsum(~is_early)[is_early]} if takes(self.decoder, "partial_fit", "groups") else {}
        )
        self.decoder.partial_fit(counts[is_early], labels[is_early], **runs)
        self.decode = connect(self.decoder, self.task)
        return _Mark(len(self.screen.trials), len(self.counts), since.bins + len(counts))

    def _session(self, n_trials: int) -> Session:
        outcomes = self.screen.trials[:n_trials]
        n_steps = outcomes[-1].stop if len(outcomes) == n_trials else self.screen.n_steps
        position, velocity, target = np.concatenate(self.frames)[:n_steps].swapaxes(0, 1).copy()
        record = (
            position,
            velocity,
            target,
            np.vstack(self.intentions)[:n_steps],
            np.vstack(self.counts)[: n_steps // self.per_bin],
        )
        settings = self.task, self.step, self.bin_width, self.gain, self.smoothing
        return Session(*settings, *record, self.population, outcomes, self.decoder, self.click_levels)
