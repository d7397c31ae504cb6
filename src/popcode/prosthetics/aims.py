"""What the user should intend, judging by the screen alone. Decoders are trained on this."""

from typing import NamedTuple

import numpy as np

from ..core.checks import Floats
from .screen import Trial
from .tasks import PRESSING_DISTANCE

GUIDE_SPEED, GUIDE_BRAKING, REACTION_TIME = 10.0, 0.2, 0.2  # cm/s, s, s


def guide(gap: Floats, waited: float | Floats) -> Floats:
    """The computer's velocity: it waits a reaction time, goes straight, and brakes near the target.

    ``gap`` runs from the cursor to a target that appeared ``waited`` seconds ago, and is (..., dims).
    """
    time = np.maximum(np.sqrt((gap * gap).sum(axis=-1)) / GUIDE_SPEED, GUIDE_BRAKING)
    return gap * ((waited >= REACTION_TIME) / time)[..., None]


class Aims(NamedTuple):
    """For each step: the `guide`'s velocity, the cue to press, and the seconds since the trial began.

    The cue is on while the cursor is well inside the target, and for a reaction time after a success.
    """

    velocity: Floats
    is_cued: np.ndarray
    waited: Floats


def aims(gaps: Floats, first: int, trials: list[Trial], radius: float, step: float) -> Aims:
    """For the ``gaps`` from the cursor to the target, in the steps from ``first`` on."""
    steps, starts = first + np.arange(len(gaps)), np.array([0, *(trial.stop for trial in trials)])
    number = starts.searchsorted(steps, side="right") - 1
    waited, after_success = (steps - starts[number]) * step, np.array([False, *(t.success for t in trials)])
    is_near = np.linalg.norm(gaps, axis=1) <= PRESSING_DISTANCE * radius
    return Aims(guide(gaps, waited), is_near | (after_success[number] & (waited < REACTION_TIME)), waited)


def bin_means(values: Floats, steps_per_bin: int) -> Floats:
    """The mean of (steps, columns) values in each whole bin."""
    n_bins = len(values) // steps_per_bin
    return values[: n_bins * steps_per_bin].reshape(n_bins, steps_per_bin, values.shape[1]).mean(axis=1)
