"""Activity around an event, as trials × neurons × time bins."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import Floats, check_number
from .samples import Samples
from .time_units import in_seconds
from .windows import EDGE, check_offsets, time_bins


@dataclass(repr=False, eq=False, kw_only=True)
class TrialBins(Samples):
    """`Samples` whose ``X`` is a (trials, neurons, bins) array. `Recording.by_trial_and_time` makes them.

    Attributes
    ----------
    centers : (bins,) array
        The middle of each bin, in seconds from the event. ``duration`` is a bin's width.
    areas : Series
        Each neuron's brain area.
    """

    centers: Floats
    areas: pd.Series

    def __repr__(self) -> str:
        return "TrialBins({:,} trials × {:,} neurons × {:,} bins)".format(*self.X.shape)


def bin_starts(window: Any, width: float, step: float | None) -> Floats:
    """Where each whole bin of a window starts, in seconds from the event."""
    first, last = check_offsets("window", window)
    step = width if step is None else check_number("The step", in_seconds(step), 0, above=True)
    if width > last - first + EDGE:
        raise ValueError(f"No bin of {width:g} s fits in the window from {first:g} to {last:g} s.")
    return time_bins(first, max(last - width, first) + step, step)[0]


def as_trials_neurons_bins(rows: Any, n_bins: int) -> np.ndarray:
    """From a row for each bin of each trial."""
    return np.asarray(rows).reshape(-1, n_bins, rows.shape[1]).swapaxes(1, 2)
