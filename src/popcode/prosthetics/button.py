"""From a decoder's last output to clicks."""

import math

import numpy as np
from scipy.signal import lfilter

from ..core.checks import Floats

SMOOTHING = 0.1  # seconds
# From the smoothed output's level at rest (0) to its level in a press (1). The gap keeps a press one click.
DOWN, UP = 0.65, 0.35


class Button:
    """Clicks when its smoothed input rises most of the way from ``rest`` to ``pressed``."""

    def __init__(self, rest: float, pressed: float, step: float) -> None:
        self.down, self.up = (rest + share * (pressed - rest) for share in (DOWN, UP))
        self.inertia, self.level, self.is_down = math.exp(-step / SMOOTHING), rest, False

    def clicks(self, outputs: Floats) -> list[int]:
        """Which of the next steps have a click."""
        steps = []
        for step, output in enumerate(outputs.tolist()):
            self.level = output + self.inertia * (self.level - output)
            was_down, self.is_down = self.is_down, self.level > (self.up if self.is_down else self.down)
            if self.is_down and not was_down:
                steps.append(step)
        return steps


def find_levels(outputs: Floats, is_cued: np.ndarray, bin_width: float) -> tuple[float, float]:
    """The median of the smoothed output in the bins without a cue to press, and in those with one."""
    if is_cued.all() or not is_cued.any():
        raise ValueError("No bin shows a press apart from a reach. Use a longer hold or narrower bins.")
    inertia = math.exp(-bin_width / SMOOTHING)
    smoothed = lfilter([1 - inertia], [1, -inertia], outputs)
    return float(np.median(smoothed[~is_cued])), float(np.median(smoothed[is_cued]))
