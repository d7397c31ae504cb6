"""How long rows last: as the caller says, or as the input itself does."""

from typing import Any

import numpy as np

from .checks import Floats

SAME_LENGTH = 0.02  # windows within this share of each other count as equally long, for clocks that jitter
_UNEVEN = 0.1  # the sd of log lengths beyond which no one length can stand for all rows
_OFF_GRID = 0.1  # of a bin, by which a timestamp may miss its place


def is_samples(X: Any) -> bool:
    """Whether this is popcode's `Samples`, which has the activity as ``X`` and says what its rows are."""
    return hasattr(type(X), "usual_duration")


def own_duration(X: Any) -> float | Floats | None:
    """The seconds in the rows of an input that knows them, such as `Samples` or a TsdFrame. Else None."""
    if hasattr(X, "iloc"):  # a DataFrame's attributes are its columns
        return None
    if hasattr(X, "time_support"):
        return _from_timestamps(X.t, X.time_support)
    return getattr(X, "duration", None)


def duration_for(likelihood: Any, X: Any, duration: Any) -> Any:
    """The caller's ``duration``, or else that of ``X``, unless the likelihood's fit was not in seconds."""
    if duration is not None or getattr(likelihood, "timing_", None) == "unknown":
        return duration
    return own_duration(X)


def are_uneven(seconds: Floats) -> bool:
    """Whether rows differ so much in length that each needs its own. One short last bin doesn't count."""
    return bool(np.log(seconds).std() > _UNEVEN)


def is_same_length(seconds: Any, usual: float) -> Any:
    return abs(seconds - usual) <= SAME_LENGTH * usual


def _from_timestamps(times: Floats, epochs: Any) -> float | Floats | None:
    """The width of bins that are evenly spaced, but for gaps, or the length of epochs that hold a row each.

    Other timestamps, such as trials' onsets or row numbers, say nothing about a row's length.
    """
    epoch = np.searchsorted(epochs.start, times, side="right") - 1
    steps = np.diff(times)[np.diff(epoch) == 0]
    if not len(steps):
        starts, lengths = epochs.start[epoch], (epochs.end - epochs.start)[epoch]
        is_centered = np.abs(times - starts - lengths / 2) < 1e-3 * lengths
        return lengths if len(times) and is_centered.all() else None
    if not steps.min() > 0:
        return None
    width = float(f"{steps[steps < 1.5 * steps.min()].mean():.6g}")  # a large clock rounds the last digits
    is_on_grid = np.abs(steps / width - np.rint(steps / width)) < _OFF_GRID
    if width >= 1:  # onsets and row numbers may be even too, but unlike bins they start with their epoch
        is_on_grid = np.abs((times - epochs.start[epoch]) / width % 1 - 0.5) < 1e-3
    return width if is_on_grid.mean() >= 0.95 else None
