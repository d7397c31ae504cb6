"""Counts and means in windows of time, on all cores. Importing this loads Numba, so do it late."""

import numpy as np

from ..core.checks import Floats, Indices
from ..core.parallel import run_tiles, tile_rows
from ..kernels.windows import count_in_windows, find_in_windows, last_before, mean_in_windows
from .windows import just_before


def count_spikes(times: Floats, offsets: Indices, starts: Floats, stops: Floats) -> np.ndarray:
    """(windows, units) counts. Unit ``u`` has the sorted ``times[offsets[u]:offsets[u + 1]]``."""
    counts = np.zeros((len(starts), len(offsets) - 1), dtype=np.int32)
    starts, stops = just_before(starts), just_before(stops)

    def count_tile(first: int, last: int) -> None:
        count_in_windows(times, offsets, starts[first:last], stops[first:last], counts[first:last])

    run_tiles(count_tile, len(starts), 4 * tile_rows(counts.shape[1]))
    return counts


def find_spikes(
    times: Floats, offsets: Indices, starts: Floats, stops: Floats, wanted: np.ndarray
) -> tuple[Indices, Indices, Indices]:
    """The window, the unit and the number of each spike in the ``wanted`` (windows, units), unit by unit."""
    windows, units, spikes = find_in_windows(times, offsets, just_before(starts), just_before(stops), wanted)
    return windows, units, spikes


def time_since_spike(times: Floats, offsets: Indices, starts: Floats, stops: Floats) -> Floats:
    """(windows, units): each start, less the unit's last spike before the stop, or else the first of any."""
    return starts[:, None] - last_before(times, offsets, just_before(stops))


def average_samples(
    times: Floats, values: np.ndarray, starts: Floats, stops: Floats, longest_step: float
) -> Floats:
    """(windows, columns) means. An empty window is interpolated, unless its step is over ``longest_step``."""
    means = np.empty((len(starts), values.shape[1]))
    starts, stops = just_before(starts), just_before(stops)

    def average_tile(first: int, last: int) -> None:
        rows = slice(first, last)
        mean_in_windows(times, values, starts[rows], stops[rows], longest_step, means[rows])

    run_tiles(average_tile, len(starts), tile_rows(4 * values.shape[1]))
    return means
