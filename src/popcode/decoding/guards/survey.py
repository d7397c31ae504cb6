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
_LEAST_ALIKE = 8  # channels, for one value in all of them to be no accident
_FARTHEST = 1e30  # reaches, to stay within single precision
_GAP = 3.0  # times the distance of the farthest real row. A heavy tail has no such gap
_MOST_ARTIFACTS = 0.2  # of the rows
_APART = 10.0  # times a typical row's summed distance from the medians


class Scale(NamedTuple):
    """Each channel's median, and the ``reach`` within which most of its other values lie.

    For a sparse channel that is the size of an event, which an sd is not. One with too few events to be
    ``sure`` has the other channels' reach. ``bounds`` are the least and the greatest value of any channel.
    """

    center: Floats
    reach: Floats
    sure: np.ndarray
    bounds: tuple[float, float]

    @classmethod
    def of(cls, x: Floats) -> "Scale":
        """From some (rows, neurons), but for any that stand apart: they would be a sparse unit's events."""
        is_apart = _stands_apart(x)
        x = np.array((x[~is_apart] if 0 < is_apart.mean() < 0.5 else x).T, order="C")
        x[np.isinf(x)] = np.nan
        x.sort()  # NaN comes last
        neurons, n_values = np.arange(len(x)), np.count_nonzero(x == x, axis=1)
        center = np.nan_to_num(x[neurons, n_values // 2])
        bounds = np.fmin.reduce(x[:, 0]), np.fmax.reduce(x[neurons, n_values - 1])
        are_counts = not (bounds[0] < 0 or (x > np.floor(x)).any())
        x -= center[:, None]
        np.abs(x, out=x).sort()
        n_off = np.count_nonzero(x > 0, axis=1)
        reach = x[neurons, n_values - n_off + np.floor(_BULK * (n_off - 1)).astype(np.intp)]
        typical = np.median(reach[n_off > 0]) if n_off.any() else np.inf
        sure = n_off >= _LEAST_VALUES
        return cls(center, np.where(sure, reach, typical), sure | are_counts, bounds)

    def measure(self, x: Floats) -> Floats:
        """How many reaches each row lies from the center, (rows, 2): in the mean channel, and the worst.

        Both are infinite for a row that is filled with one value beyond the bounds, such as -1 among counts.
        """
        distances = np.empty((len(x), 2))
        measure_rows(x, self.center, 1 / self.reach, 1.0 * self.sure, distances)
        np.minimum(distances, _FARTHEST, out=distances)
        is_beyond = (x[:, 0] < self.bounds[0]) | (x[:, 0] > self.bounds[1])
        if (rows := np.flatnonzero(is_beyond)).size:
            distances[rows[_is_filled(x[rows])]] = np.inf
        return distances


def _stands_apart(x: Floats) -> np.ndarray:
    """The rows that are filled, or far from the medians in sum, by a measure that needs no reaches."""
    some = np.sort(x[::_STRETCH_ROWS], axis=0)
    offsets = x - np.nan_to_num(some[len(some) // 2], posinf=0, neginf=0)
    offsets[~np.isfinite(offsets)] = 0
    totals = np.abs(offsets, out=offsets).sum(axis=1)
    limit = below_the_gap(totals, _APART * np.median(totals[totals > 0])) if totals.any() else np.inf
    return _is_filled(x) | (totals > limit)


def _is_filled(x: Floats) -> np.ndarray:
    """The rows with one finite value in every channel. Zero is silence, which is real."""
    first = x[:, 0]
    return (x == x[:, :1]).all(axis=1) & (first != 0) & np.isfinite(first) & (x.shape[1] >= _LEAST_ALIKE)


def below_the_gap(distances: Floats, gross: float) -> float:
    """A limit within the lowest gap that has only a few distances above it, all gross. Else infinity."""
    far = np.sort(distances[distances > gross / _GAP])
    is_first = (far > gross) & (far > _GAP * np.r_[0, far[:-1]])
    is_first[: max(len(far) - int(_MOST_ARTIFACTS * len(distances)), 0)] = False
    return max(far[is_first.argmax()] / _GAP, gross) if is_first.any() else np.inf


def spread_rows(activity: Activity, usable: Indices) -> tuple[Indices, Floats]:
    """Short stretches of the ``usable`` rows, from all over the recording, and their activity."""
    if len(usable) > _STRETCHES * _STRETCH_ROWS:
        firsts = np.arange(_STRETCHES) * len(usable) // _STRETCHES
        usable = usable[firsts[:, None] + np.arange(_STRETCH_ROWS)].ravel()
    if activity.in_memory or activity.is_dask:
        return usable, activity.take(usable)
    stretches = np.split(usable, np.flatnonzero(np.diff(usable) > _STRETCH_ROWS) + 1)
    parts = [activity.take(slice(rows[0], rows[-1] + 1))[rows - rows[0]] for rows in stretches]
    return usable, np.concatenate(parts)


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
    totals : (blocks, neurons) array
    """

    distances: np.ndarray
    changes: np.ndarray
    extremes: Floats
    totals: Floats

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
            np.concatenate([each.totals for each in parts]),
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
        waits, totals = np.zeros((len(firsts), 3, n_neurons)), np.zeros((len(firsts), n_neurons))
        extremes = np.full((4, n_neurons), np.inf) * [[1], [-1], [1], [-1]]
        for block, total, first in zip(waits, totals, firsts, strict=True):
            measure_channels(
                x[first : first + size], x[first - 1] if first else before, block, extremes, total, sums
            )
        begins = start + np.array(firsts)[:, None]
        ends = np.minimum(begins + size, stop)
        first, last, changes = begins + waits[:, 0], ends - 1 - waits[:, 1], waits.astype(np.int32)
        changes[:, 0], changes[:, 1] = np.where(first < ends, [first, last], -1)
        return Survey(scale.measure(x).astype(np.float32), changes, extremes, totals)

    return run_tiles(survey_tile, len(rows), size * max(2 * tile_rows(n_neurons) // size, 1))
