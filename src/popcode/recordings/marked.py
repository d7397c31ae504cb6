"""Unsorted spikes, each with the features of its waveform, and windows of time over them."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.checks import Floats, Indices, as_floats, listed
from .spikes import Spikes, group_by_label
from .time_units import in_seconds
from .windows import EDGE, are_within, check_windows, merge


class MarkedSpikes(Spikes):
    """Threshold crossings that were never sorted: a time, an electrode and a mark for each.

    These are `Spikes` whose ``units`` are the electrodes, so ``count`` gives the multiunit activity.

    Parameters
    ----------
    times : (spikes,) array_like
        Seconds, in any order.
    electrodes : (spikes,) array_like
        The number or name of each spike's tetrode, shank or channel.
    marks : (spikes, features) array_like
        Any features of the waveform, in any units: peak amplitudes, principal components, or its samples.
    observed : mapping of electrode to (intervals, 2) array_like, optional
        When each electrode was recorded. One that is not in it was recorded throughout.
    info : DataFrame, optional
        Facts about the electrodes, such as their ``area``, indexed by electrode.

    Attributes
    ----------
    units : (electrodes,) array
        The electrodes' labels, sorted.
    spike_times, marks : (spikes,) and (spikes, features) arrays
        Electrode by electrode, and within each in the order of time.

    Examples
    --------
    >>> marked = MarkedSpikes([0.3, 0.1, 0.7], [5, 8, 5], [[80, 20], [35, 90], [75, 25]])
    >>> marked.windows([0.0, 0.5], [0.5, 1.0]).counts()
       5  8
    0  1  1
    1  1  0
    """

    def __init__(
        self,
        times: ArrayLike,
        electrodes: ArrayLike,
        marks: ArrayLike,
        *,
        observed: Mapping[Any, ArrayLike] | None = None,
        info: pd.DataFrame | None = None,
    ) -> None:
        times = as_floats("Spike times", in_seconds(times)).ravel()
        if not np.isfinite(times).all():
            raise ValueError(
                f"Spike times must be finite, but spike {np.argmin(np.isfinite(times)) + 1}'s isn't."
            )
        labels, order, self.offsets = group_by_label(electrodes, len(times), "electrode")
        marks, self.units = _checked_marks(marks, np.ravel(electrodes)), np.array(labels)
        for first, last in zip(self.offsets, self.offsets[1:], strict=False):
            order[first:last] = order[first:last][np.argsort(times[order[first:last]], kind="stable")]
        self.spike_times, self.marks = times[order], marks[order]
        self.observed = [None] * len(labels)
        for electrode, intervals in (observed or {}).items():
            self.observed[self._position(electrode)] = merge(intervals)
        if info is not None:
            self.info = info.reindex(self.info.index)

    @cached_property
    def info(self) -> pd.DataFrame:  # type: ignore[override]
        """Made late, since a table takes longer to make than a live bin does to decode."""
        return pd.DataFrame(index=pd.Index(self.units, name="unit"))

    @property
    def electrodes(self) -> np.ndarray:
        """Each spike's electrode."""
        return self.units.repeat(np.diff(self.offsets))

    def windows(self, starts: ArrayLike, stops: ArrayLike) -> "MarkedWindows":
        """The ``X`` of a `ClusterlessDecoder`: a row for each window [start, stop), in any order."""
        starts, stops = check_windows(starts, stops)
        if (empty := np.flatnonzero(stops - starts < EDGE)).size:
            raise ValueError(f"A window must have a length, but the one at {starts[empty[0]]:g} s has none.")
        return MarkedWindows(self, starts.copy(), stops.copy())

    def take(self, chosen: np.ndarray) -> Self:
        """The electrodes where ``chosen`` is true."""
        if chosen.all():
            return self
        kept = chosen.repeat(np.diff(self.offsets))
        observed = {
            electrode: own
            for electrode, own, is_chosen in zip(self.units.tolist(), self.observed, chosen, strict=True)
            if is_chosen and own is not None
        }
        return type(self)(
            self.spike_times[kept], self.electrodes[kept], self.marks[kept], observed=observed, info=self.info
        )

    def __repr__(self) -> str:
        span = ", from {:g} to {:g} s".format(*self.span) if self.n_spikes else ""
        sizes = f"{len(self):,} electrodes, {self.n_spikes:,} spikes of {self.marks.shape[1]} features"
        return f"MarkedSpikes({sizes}{span})"


class MarkedWindows:
    """Windows of time over `MarkedSpikes`, as rows. `MarkedSpikes.windows` makes them.

    ``X[rows]`` takes some windows and copies no spikes, and ``X[:, columns]`` takes some electrodes.

    Attributes
    ----------
    marked : MarkedSpikes
    starts, stops : (windows,) arrays
    shape : (windows, electrodes)
    """

    ndim = 2

    def __init__(self, marked: MarkedSpikes, starts: Floats, stops: Floats) -> None:
        self.marked, self.starts, self.stops = marked, starts, stops
        self.shape = len(starts), len(marked)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, key: Any) -> "MarkedWindows":
        rows, columns = key if isinstance(key, tuple) else (key, ...)
        marked = self.marked
        if columns is not ...:
            marked = marked.take(np.isin(marked.units, marked.units[columns]))
        return MarkedWindows(marked, np.atleast_1d(self.starts[rows]), np.atleast_1d(self.stops[rows]))

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        raise ValueError(
            "X holds windows of unsorted spikes, which are no array. Decode them with a ClusterlessDecoder, "
            "alone or in a SequenceDecoder. To ignore the marks, use X.counts()."
        )

    @cached_property
    def duration(self) -> float | Floats:
        """The seconds in each window: one number, if they are equally long."""
        lengths = self.stops - self.starts
        return float(f"{lengths.mean():.7g}") if len(lengths) and np.ptp(lengths) < 1e-6 else lengths

    def counts(self) -> pd.DataFrame:
        """The number of spikes in each window, with a column for each electrode."""
        return pd.DataFrame(self.marked.count(self.starts, self.stops), columns=self.marked.units)

    def recorded(self) -> np.ndarray:
        """Whether each electrode was recorded for the whole of each window, (windows, electrodes)."""
        recorded = np.ones(self.shape, dtype=bool)
        for column, intervals in enumerate(self.marked.observed):
            if intervals is not None:
                recorded[:, column] = are_within(self.starts, self.stops, intervals)
        return recorded

    def spikes(self) -> tuple[Indices, Indices, Indices]:
        """The spikes of the `recorded` windows, electrode by electrode: their rows, columns and numbers.

        The numbers index ``marked.spike_times`` and ``marked.marks``. A spike in two windows comes twice.
        """
        from .counting import find_spikes

        return find_spikes(
            self.marked.spike_times, self.marked.offsets, self.starts, self.stops, self.recorded()
        )

    def silences(self) -> Floats:
        """The seconds from each electrode's last spike to the start of each window, (windows, electrodes).

        They are 0 or less if it fires in the window. Before its first spike they count from the first of any.
        """
        from .counting import time_since_spike

        return time_since_spike(self.marked.spike_times, self.marked.offsets, self.starts, self.stops)

    def __repr__(self) -> str:
        return f"<{len(self):,} windows of {self.marked}>"


def without_marks(X: Any) -> Any:
    """The counts of `MarkedWindows`, and any other ``X`` as it is."""
    return X.counts() if isinstance(X, MarkedWindows) else X


def _checked_marks(given: Any, electrodes: np.ndarray) -> Floats:
    """Finite (spikes, features), which are as many on every electrode."""
    if isinstance(given, list | tuple | pd.Series) or getattr(given, "dtype", None) == np.dtype(object):
        given = list(given)
        if len(given) == len(electrodes):
            _check_widths(np.fromiter(map(np.size, given), np.intp, len(given)), electrodes)
    marks = as_floats("marks", given)
    marks = marks[:, None] if marks.ndim == 1 else marks
    if marks.ndim != 2 or len(marks) != len(electrodes) or not marks.shape[1]:
        raise ValueError(
            f"marks must be (spikes, features), with a row for each of the {len(electrodes):,} spikes, but "
            f"has the shape {marks.shape}."
        )
    if not (is_finite := np.isfinite(marks)).all():
        widths = is_finite.sum(axis=1)
        if pd.Series(widths).groupby(electrodes).nunique().max() == 1:  # NaN only pads the narrower ones
            _check_widths(widths, electrodes)
        at = int(np.argmin(widths))
        raise ValueError(
            f"Marks must be finite, but spike {at + 1}, on electrode {listed(electrodes[[at]])}, has "
            f"{listed(marks[at])}."
        )
    return marks


def _check_widths(widths: Indices, electrodes: np.ndarray) -> None:
    if (other := np.flatnonzero(widths != widths[:1])).size:
        raise mixed_widths(*((electrodes[at], widths[at]) for at in (0, other[0])))


def mixed_widths(one: tuple[Any, int], other: tuple[Any, int]) -> ValueError:
    """The error for two (electrode, width) pairs whose widths differ."""
    return ValueError(
        f"The marks have mixed widths: {one[1]} features on electrode {listed(one[:1])}, and {other[1]} on "
        f"electrode {listed(other[:1])}. Every spike needs as many. Fill a dead channel with zeros."
    )
