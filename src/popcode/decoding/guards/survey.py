"""One pass over the training rows, in blocks that don't depend on how the rows are stored."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ...core.activity import Activity
from ...core.checks import Floats, Indices
from ...core.parallel import run_tiles, tile_rows
from ...kernels.guards import WINDOW, measure_channels, measure_rows

_N_BLOCKS, _MOST_BLOCK_ROWS = 64, 2048  # an absence is seen if it reaches from one block into the next
_STRETCHES, _STRETCH_ROWS = 32, 16  # that set the scale: many, for an artifact's sake; few, for a disk's
_BULK = 0.8  # the quantile that is a channel's reach. Up to a fifth of the rows may be artifacts
_LEAST_VALUES = 5  # off the median, for that quantile to leave out the largest


class Scale(NamedTuple):
    """Each channel's median, and the ``reach`` within which most of its other values lie.

    For a sparse channel that is the size of an event, which an sd is not. One with too few events to be
    ``sure`` has the other channels' reach.
    """

    center: Floats
    reach: Floats
    sure: np.ndarray

    @classmethod
    def of(cls, x: Floats) -> "Scale":
        """From some (rows, neurons)."""
        x = np.array(x.T, order="C")
        x[np.isinf(x)] = np.nan
        x.sort()  # NaN comes last
        neurons, n_values = np.arange(len(x)), np.count_nonzero(x == x, axis=1)
        center = np.nan_to_num(x[neurons, n_values // 2])
        are_counts = not (x - np.rint(x) > 0).any() and not (x < 0).any()
        x -= center[:, None]
        np.abs(x, out=x).sort()
        n_off = np.count_nonzero(x > 0, axis=1)
        reach = x[neurons, n_values - n_off + np.floor(_BULK * (n_off - 1)).astype(np.intp)]
        typical = np.median(reach[n_off > 0]) if n_off.any() else np.inf
        sure = n_off >= _LEAST_VALUES
        return cls(center, np.where(sure, reach, typical), sure | are_counts)

    def measure(self, x: Floats) -> Floats:
        """How many reaches each row lies from the center, (rows, 2): in the mean channel, and the worst."""
        distances = np.empty((len(x), 2))
        measure_rows(x, self.center, 1 / self.reach, 1.0 * self.sure, distances)
        return distances


def spread_rows(activity: Activity, usable: Indices) -> Floats:
    """Short stretches of the ``usable`` rows, from all over the recording."""
    if len(usable) > _STRETCHES * _STRETCH_ROWS:
        firsts = np.arange(_STRETCHES) * len(usable) // _STRETCHES
        usable = usable[firsts[:, None] + np.arange(_STRETCH_ROWS)].ravel()
    if activity.in_memory or activity.is_dask:
        return activity.take(usable)
    stretches = np.split(usable, np.flatnonzero(np.diff(usable) > _STRETCH_ROWS) + 1)
    return np.concatenate([activity.take(slice(rows[0], rows[-1] + 1))[rows - rows[0]] for rows in stretches])


@dataclass(frozen=True)
class Survey:
    """What the pass found.

    Attributes
    ----------
    distances : (rows, 2) array
        As `Scale.measure` gives them.
    changes : (blocks, 3, neurons) array
        The first and the last row of each block in which a channel's value changed, or -1; and the longest
        wait between two changes within the block.
    extremes : (4, neurons) array
        The least and the greatest value, and the least and the greatest mean of a window.
    """

    distances: np.ndarray
    changes: np.ndarray
    extremes: Floats

    @classmethod
    def of(cls, activity: Activity, scale: Scale) -> "Survey":
        n_rows = len(activity)
        size = min(WINDOW * -(-n_rows // (WINDOW * _N_BLOCKS)), _MOST_BLOCK_ROWS)

        def job_for(start: int, stop: int) -> Callable[[Activity], list[Survey]]:
            """A block goes with the chunk in which it ends."""
            rows = range(start - start % size, stop if stop == n_rows else stop - stop % size)
            return partial(_survey_rows, scale, size, rows, max(start - size, 0))

        parts = activity.reduce(job_for, list.__add__, overlap=size)
        lows, highs = (f.reduce([each.extremes for each in parts]) for f in (np.minimum, np.maximum))
        return cls(
            np.concatenate([each.distances for each in parts]),
            np.concatenate([each.changes for each in parts]),
            np.array([lows[0], highs[1], lows[2], highs[3]]),
        )

    @cached_property
    def silences(self) -> tuple[Indices, Indices]:
        """The starts and stops of the stretches of one value that end in each block, or with the last row.

        Both are (blocks + 1, neurons). A block without a change has an empty one.
        """
        first, last = self.changes[:, 0], self.changes[:, 1]
        starts = np.maximum.accumulate(np.vstack([np.zeros_like(last[0]), last]))
        stops = np.vstack([first, np.full_like(first[0], len(self.distances))])
        return starts, np.maximum(stops, starts)

    @property
    def longest_within_blocks(self) -> Indices:
        """Each channel's longest silence that is not one of `silences`, in rows."""
        return self.changes[:, 2].max(axis=0)


def _survey_rows(scale: Scale, size: int, rows: range, offset: int, activity: Activity) -> list[Survey]:
    """A survey of each tile of the ``rows``, in blocks of ``size``. ``activity`` starts at row ``offset``."""
    n_neurons = activity.shape[1]

    def survey_tile(start: int, stop: int) -> Survey:
        start, stop = rows.start + start, rows.start + stop
        x = activity.take(slice(max(start - 1, 0) - offset, stop - offset))
        before, x = (x[0], x[1:]) if start else (np.full(n_neurons, np.nan), x)
        firsts, sums = range(0, len(x), size), np.empty(n_neurons)
        waits = np.zeros((len(firsts), 3, n_neurons))
        extremes = np.full((4, n_neurons), np.inf) * [[1], [-1], [1], [-1]]
        for block, first in zip(waits, firsts, strict=True):
            measure_channels(
                x[first : first + size], x[first - 1] if first else before, block, extremes, sums
            )
        begins = start + np.array(firsts)[:, None]
        ends = np.minimum(begins + size, stop)
        first, last, changes = begins + waits[:, 0], ends - 1 - waits[:, 1], waits.astype(np.int32)
        changes[:, 0], changes[:, 1] = np.where(first < ends, [first, last], -1)
        return Survey(scale.measure(x).astype(np.float32), changes, extremes)

    return run_tiles(survey_tile, len(rows), size * max(2 * tile_rows(n_neurons) // size, 1))
