"""Count spikes, and average sampled values, in windows of time."""

import numpy as np

from . import Floats, Indices
from .compiled import compiled

_FEW_SPIKES = 64  # a bin; with fewer, placing each spike by division beats a search for each edge
_SAME_EDGE = 1e-10  # seconds; two bins that share an edge may differ in it by rounding


@compiled
def count_in_windows(
    times: Floats, offsets: Indices, starts: Floats, stops: Floats, counts: np.ndarray
) -> None:
    """``counts[w, u] = sum((starts[w] <= t) & (t < stops[w]))``, where ``counts`` comes as zeros.

    ``t`` is unit ``u``'s sorted spike times, ``times[offsets[u]:offsets[u + 1]]``.
    """
    n_windows = len(starts)
    begin, end = starts[0], stops[-1]
    width = (end - begin) / n_windows
    are_bins = width > 0
    for row in range(n_windows):
        begin, end = min(begin, starts[row]), max(end, stops[row])
        are_bins &= abs(starts[row] - starts[0] - row * width) < width / 4
        are_bins &= row == 0 or abs(starts[row] - stops[row - 1]) < _SAME_EDGE
    per_second = 1 / width
    for unit in range(counts.shape[1]):
        first = _first_from(times, offsets[unit], offsets[unit + 1], begin)
        last = _first_from(times, first, offsets[unit + 1], end)
        if are_bins and last - first < _FEW_SPIKES * n_windows:
            # Division finds the bin to within one, and the edges themselves settle it.
            for time in times[first:last]:
                row = min(int((time - begin) * per_second), n_windows - 1)
                if time < starts[row]:
                    row -= 1
                elif time >= stops[row]:
                    row += 1
                counts[row, unit] += 1
        else:
            before = first
            for row in range(n_windows):
                is_later = starts[row] >= starts[row - 1]
                before = _first_from(times, before if is_later else first, last, starts[row])
                counts[row, unit] = _first_from(times, before, last, stops[row]) - before


@compiled
def find_in_windows(
    times: Floats, offsets: Indices, starts: Floats, stops: Floats, wanted: np.ndarray
) -> Indices:
    """The columns ``(w, u, k)`` with ``wanted[w, u]`` and ``starts[w] <= times[k] < stops[w]``.

    They are sorted by u, w and k. Unit ``u`` has the sorted ``times[offsets[u]:offsets[u + 1]]``.
    """
    found = np.empty((3, 0), dtype=np.intp)
    for is_counted in range(2):
        n_found = 0
        for unit in range(len(offsets) - 1):
            first, end = offsets[unit], offsets[unit + 1]
            for row in range(len(starts)):
                if starts[row] < starts[row - 1]:
                    first = offsets[unit]
                if first < end and times[first] < starts[row]:
                    first = _first_from(times, first, end, starts[row])
                spike = first
                while spike < end and times[spike] < stops[row] and wanted[row, unit]:
                    if is_counted:
                        found[0, n_found], found[1, n_found], found[2, n_found] = row, unit, spike
                    n_found += 1
                    spike += 1
        if not is_counted:
            found = np.empty((3, n_found), dtype=np.intp)
    return found


@compiled
def last_before(times: Floats, offsets: Indices, edges: Floats) -> Floats:
    """``max(t[t < edges[w]], initial=min(times))``, (edges, units), where ``t`` is unit ``u``'s sorted times.

    Every unit has a spike.
    """
    latest, earliest = np.empty((len(edges), len(offsets) - 1)), np.inf
    for first in offsets[:-1]:
        earliest = min(earliest, times[first])
    for unit in range(len(offsets) - 1):
        first, end = offsets[unit], offsets[unit + 1]
        for row in range(len(edges)):
            if edges[row] < edges[row - 1]:
                first = offsets[unit]
            if first < end and times[first] < edges[row]:
                first = _first_from(times, first, end, edges[row])
            latest[row, unit] = times[first - 1] if first > offsets[unit] else earliest
    return latest


@compiled
def mean_in_windows(
    times: Floats, values: np.ndarray, starts: Floats, stops: Floats, longest_step: float, means: Floats
) -> None:
    """``means[w] = nanmean(values[(starts[w] <= times) & (times < stops[w])], axis=0)``, for sorted times.

    A window that holds no sample gets ``interp(its middle, times, values)`` if the samples on its two sides
    are at most ``longest_step`` apart, and otherwise NaN.
    """
    n_times, last = len(times), 0
    for row in range(len(starts)):
        start, stop = starts[row], stops[row]
        first = last  # right as it is, where this window follows the one before
        if first > 0 and times[first - 1] >= start:
            first = _first_from(times, 0, first, start)
        elif first < n_times and times[first] < start:
            first = _first_from(times, first, n_times, start)
        for column in range(values.shape[1]):
            last, total, n_known = first, 0.0, 0
            while last < n_times and times[last] < stop:
                if not np.isnan(values[last, column]):
                    total += values[last, column]
                    n_known += 1
                last += 1
            if last > first:
                means[row, column] = total / n_known
            elif 0 < first < n_times and times[first] - times[first - 1] <= longest_step:
                share = ((start + stop) / 2 - times[first - 1]) / (times[first] - times[first - 1])
                means[row, column] = (1 - share) * values[first - 1, column] + share * values[first, column]
            else:
                means[row, column] = np.nan


@compiled
def _first_from(times: Floats, low: int, high: int, edge: float) -> int:
    """``low + searchsorted(times[low:high], edge)``, by a galloping search that is quickest near ``low``."""
    size = 8
    while low + size <= high and times[low + size - 1] < edge:
        low += size
        size *= 2
    size = min(size, high - low)
    while size > 1:
        half = size >> 1
        low += half * (times[low + half - 1] < edge)
        size -= half
    return low + (size == 1 and times[low] < edge)
