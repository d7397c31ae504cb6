"""How slowly targets change, and the stretches of time in which they have no trend."""

import numpy as np
import pandas as pd

from ..core.checks import Floats, Indices
from .targets import Targets

_MOST_INDICATORS = 16  # more classes share their columns, which hardly changes a time scale
_LONGEST_WINDOW = 0.2  # of the recording; five windows keep 96% of a linear trend's variance
_SHORTEST_WINDOW = 8  # rows; a shift within fewer would leave most of the evidence in place
_FEWEST_WINDOWS = 3  # fewer would too often all fall near their real alignment


def as_signal(targets: Targets, sessions: Indices | None = None) -> Floats:
    """Targets as (rows, columns) numbers, less their mean in each session."""
    if targets.classes is None:
        signal = targets.as_regressors()
        signal = signal / np.maximum(signal.std(axis=0), 1e-300)
    else:
        signal = np.eye(min(len(targets.classes), _MOST_INDICATORS))[targets.values % _MOST_INDICATORS]
    if sessions is None:
        return signal - signal.mean(axis=0)
    return signal - pd.DataFrame(signal).groupby(sessions).transform("mean").to_numpy()


def autocorrelation(signal: Floats, lag: int = 1) -> float:
    """0 for targets in a random order, and near 1 for a slow series."""
    return float(np.vdot(signal[lag:], signal[:-lag]) / (np.vdot(signal, signal) or 1))


def correlation_time(signal: Floats) -> int:
    """The lag at which the autocorrelation has fallen to 1/e, to within a tenth."""
    lag = 1
    while lag < len(signal) and autocorrelation(signal, lag) > 1 / np.e:
        lag += 1 + lag // 10
    return lag


def window_length(signal: Floats) -> int:
    """Long beside the correlation time, so that a shift keeps it, and short beside the recording."""
    n, time = len(signal), correlation_time(signal)
    return int(max(min(max(1.5 * np.sqrt(n * time), 4 * time), n * _LONGEST_WINDOW), _SHORTEST_WINDOW))


def shift_windows(signal: Floats, sessions: Indices | None = None) -> list[Indices]:
    """The rows of each window of time in which to shift the targets, or none if there are too few."""
    sessions = np.zeros(len(signal), dtype=np.intp) if sessions is None else sessions
    rows_by_session = np.split(np.argsort(sessions, kind="stable"), np.bincount(sessions).cumsum()[:-1])
    longest = window_length(signal)
    for length in (longest, max(longest // 2, _SHORTEST_WINDOW)):
        windows = [
            rows[each]
            for rows in rows_by_session
            for each in _windows_without_trend(signal[rows], min(length, len(rows)))
        ]
        if len(windows) >= _FEWEST_WINDOWS:
            return windows
    return []


def _windows_without_trend(signal: Floats, length: int) -> list[slice]:
    """Consecutive windows of about ``length`` rows, in each of which the targets vary but have no trend.

    Drift is nearly linear within a window. A trend in the targets would line up with it as they are, and in
    no shifted copy. So each window ends where its trend is least, and one whose trend is still larger than
    that of its own shifts is passed over.
    """
    windows, start, shortest = [], 0, max(2 * length // 3, 3)
    while start + shortest <= len(signal):
        ahead = signal[start : start + 3 * length // 2]
        stop = start + shortest + int(_share_of_trend(ahead)[shortest - 1 :].argmin())
        if _is_typical_of_its_shifts(signal[start:stop]):
            windows.append(slice(start, stop))
            start = stop
        else:
            start += max(length // 8, 1)
    return windows


def _share_of_trend(signal: Floats) -> Floats:
    """The share of variance that a straight line explains in the first 1, 2, 3, ... rows; 1 if none."""
    signal, n = signal - signal[0], np.arange(1.0, len(signal) + 1)
    sums = signal.cumsum(axis=0)
    products = (n[:, None] * signal).cumsum(axis=0) - sums * (n[:, None] + 1) / 2
    squares = (signal**2).sum(axis=1).cumsum() - (sums**2).sum(axis=1) / n
    most = squares * n * (n**2 - 1) / 12
    return np.divide((products**2).sum(axis=1), most, out=np.ones(len(n)), where=most > 0)


def _is_typical_of_its_shifts(window: Floats) -> bool:
    if not np.ptp(window, axis=0).any():
        return False
    centered = window - window.mean(axis=0)
    trends = np.arange(len(window)) @ centered + len(window) * centered.cumsum(axis=0)  # the last is its own
    squares = (trends**2).sum(axis=1)
    return bool(squares[-1] <= squares.mean() * (1 + 1e-9))
