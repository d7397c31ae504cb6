"""The loops that count spikes, and add up behavior, in windows of time."""

import numpy as np

from ..core.checks import Floats, Indices
from ..core.parallel import run_tiles, tile_rows
from ..kernels.compiled import compiled
from .windows import EDGE


def count_spikes(times: Floats, offsets: Indices, starts: Floats, stops: Floats) -> np.ndarray:
    """(windows, units) counts. Unit ``u`` has the sorted ``times[offsets[u]:offsets[u + 1]]``."""
    counts = np.zeros((len(starts), len(offsets) - 1), dtype=np.int32)
    lows, highs = starts - EDGE, stops - EDGE

    def count_tile(first: int, last: int) -> None:
        _count(times, offsets, lows[first:last], highs[first:last], counts[first:last])

    run_tiles(count_tile, len(starts), 4 * tile_rows(counts.shape[1]))
    return counts


def average_points(
    times: Floats, points: Floats, starts: Floats, stops: Floats, longest_step: float
) -> Floats:
    """(windows, dims) means. An empty window is interpolated, unless its step is over ``longest_step``."""
    means = np.empty((len(starts), points.shape[1]))

    def average_tile(first: int, last: int) -> None:
        _average(times, points, starts[first:last], stops[first:last], longest_step, means[first:last])

    run_tiles(average_tile, len(starts), tile_rows(4 * points.shape[1]))
    return means


@compiled
def _first_from(times: Floats, low: int, high: int, edge: float) -> int:
    """The first index in [low, high] whose time is not before ``edge``. It is found soonest near ``low``."""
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


@compiled
def _count(times: Floats, offsets: Indices, lows: Floats, highs: Floats, counts: np.ndarray) -> None:
    n_windows = len(lows)
    begin, end = lows[0], highs[-1]
    width = (end - begin) / n_windows
    are_bins = width > 0
    for row in range(n_windows):
        begin, end = min(begin, lows[row]), max(end, highs[row])
        are_bins &= abs(lows[row] - lows[0] - row * width) < width / 4
        are_bins &= row == 0 or abs(lows[row] - highs[row - 1]) < EDGE / 8
    per_second = 1 / width
    for unit in range(counts.shape[1]):
        first = _first_from(times, offsets[unit], offsets[unit + 1], begin)
        last = _first_from(times, first, offsets[unit + 1], end)
        if are_bins and last - first < 64 * n_windows:
            # Division finds the bin to within one, and the edges themselves settle it.
            for time in times[first:last]:
                row = min(int((time - begin) * per_second), n_windows - 1)
                if time < lows[row]:
                    row -= 1
                elif time >= highs[row]:
                    row += 1
                counts[row, unit] += 1
        else:
            before = first
            for row in range(n_windows):
                before = _first_from(times, before if lows[row] >= lows[row - 1] else first, last, lows[row])
                counts[row, unit] = _first_from(times, before, last, highs[row]) - before


@compiled
def _average(
    times: Floats, points: Floats, starts: Floats, stops: Floats, longest_step: float, means: Floats
) -> None:
    n_times, last = len(times), 0
    for row in range(len(starts)):
        low, high = starts[row] - EDGE, stops[row] - EDGE
        first = last  # right as it is, where this window follows the one before
        if first > 0 and times[first - 1] >= low:
            first = _first_from(times, 0, first, low)
        elif first < n_times and times[first] < low:
            first = _first_from(times, first, n_times, low)
        for axis in range(points.shape[1]):
            last, total = first, 0.0
            while last < n_times and times[last] < high:
                total += points[last, axis]
                last += 1
            if last > first:
                means[row, axis] = total / (last - first)
            elif 0 < first < n_times and times[first] - times[first - 1] <= longest_step:
                share = ((low + high) / 2 - times[first - 1]) / (times[first] - times[first - 1])
                means[row, axis] = (1 - share) * points[first - 1, axis] + share * points[first, axis]
            else:
                means[row, axis] = np.nan
