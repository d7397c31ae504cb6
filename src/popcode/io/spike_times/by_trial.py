"""Spike times that count from each trial's own zero, put on one clock."""

from typing import Any

import numpy as np
import pandas as pd

from ...core.checks import Floats
from ...recordings.time_units import column_in_seconds, first_time_of
from ...recordings.trials import LAID_END_TO_END, START_NAMES, STOP_NAMES

_TRIALS_APART = 10  # times the longest trial, so that no window of one reaches the next


def restart_in_each(times: Floats, trials: np.ndarray) -> bool:
    """Whether times count from each trial's zero. On one clock, trials follow each other."""
    spans = pd.Series(times).groupby(trials).agg(["min", "max"])
    by_start = spans.sort_values("min").to_numpy()
    if len(spans) < 2 or np.mean(by_start[1:, 0] < by_start[:-1, 1]) >= 0.5:
        return True
    are_lone_spikes = (spans["min"] == spans["max"]).mean() >= 0.5  # which can't overlap
    return bool(are_lone_spikes and not spans["min"].is_monotonic_increasing)


def laid_end_to_end(trials: pd.DataFrame, times: Floats) -> pd.DataFrame:
    """The trials on one clock, each from its zero to its own stop, or else to the last spike of any."""
    start, stop = first_time_of(START_NAMES, trials), first_time_of(STOP_NAMES, trials)
    lengths: Any = max(times.max(), 0) + 1e-6
    if stop is not None and trials[stop].dtype.kind in "iuf":
        zeros = 0 if start is None else column_in_seconds(trials, start).clip(0)
        lengths = column_in_seconds(trials, stop) - zeros
    elif (duration := first_time_of(["duration"], trials)) is not None:
        lengths = column_in_seconds(trials, duration)
    starts = np.arange(len(trials)) * _TRIALS_APART * np.ceil(np.abs(times).max() or 1)
    laid = trials.assign(start_time=starts, stop_time=starts + lengths)
    laid.attrs = trials.attrs | {LAID_END_TO_END: True}
    return laid


def time_around(trials: pd.DataFrame) -> Floats:
    """The one interval that holds all laid-out trials, so that a silent first or last one was recorded."""
    starts = trials["start_time"].to_numpy()
    return np.array([[-starts[1] / 2, starts[-1] + starts[1] / 2]])
