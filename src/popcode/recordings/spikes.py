"""The spike times of a set of units."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.checks import Floats, Indices, as_floats, check_number, near_names, require
from .neurons import Neurons
from .time_units import in_seconds
from .windows import are_within, check_size, check_windows, just_after, merge, time_bins, with_ends


class Spikes(Neurons):
    """Spike times in seconds, by unit.

    Parameters
    ----------
    trains : mapping of unit to (spikes,) array_like
        Times in any order. A unit is a number or a name, and may have no spikes. neo's spike trains are
        converted to seconds, and were recorded from their ``t_start`` to their ``t_stop``.
    observed : mapping of unit to (intervals, 2) array_like, optional
        When each unit was recorded. A unit that is not in it was recorded throughout.
    info : DataFrame or mapping of columns, optional
        Facts about the units, such as their quality or ``area``, in the order of ``trains``.
    copy : bool
        If False, trains that are consecutive slices of one array keep sharing its memory.

    Attributes
    ----------
    units : (units,) array
        The units' own labels, which are not row numbers.
    info : DataFrame
        Indexed by unit.

    Examples
    --------
    >>> spikes = Spikes({6: [0.3, 0.05], 191: []}, observed={191: [[0.0, 0.2]]})
    >>> spikes.count([0.0, 0.1 * 3], [0.1, 0.4])
    array([[ 1.,  0.],
           [ 1., nan]], dtype=float32)
    """

    def __init__(
        self,
        trains: Mapping[Any, ArrayLike],
        *,
        observed: Mapping[Any, ArrayLike] | None = None,
        info: pd.DataFrame | Mapping[str, Any] | None = None,
        copy: bool = True,
    ) -> None:
        super().__init__(list(trains), info)
        parts = [_sorted_times(unit, times) for unit, times in trains.items()]
        self.spike_times: Any = (
            parts[0].base if not copy and _tile_one_array(parts) else np.concatenate(parts)
        )
        self.offsets = np.cumsum([0, *map(len, parts)], dtype=np.intp)
        self.observed: list[Floats | None] = list(map(_neo_span, trains.values()))
        for unit, intervals in (observed or {}).items():
            self.observed[self._position(unit)] = merge(intervals)

    @classmethod
    def from_events(cls, times: ArrayLike, units: ArrayLike) -> Self:
        """From a time and a unit for each spike. The units come out sorted."""
        return cls(trains_by_unit(times, units))

    @classmethod
    def from_neo(cls, trains: Iterable[Any]) -> Self:
        """From neo's ``SpikeTrain`` objects, labeled by their names if these differ, or else from 0."""
        given, trains = trains, list(trains) if isinstance(trains, Iterable) else [trains]
        if not all(hasattr(train, "annotations") for train in trains):
            raise ValueError(
                f"Expected Spikes, a TsGroup or neo's spike trains, but got {type(given).__name__}. "
                "For spike times, give pc.Spikes({unit: times, ...})."
            )
        labels: Sequence[Any] = [train.name for train in trains]
        if None in labels or len(set(labels)) < len(labels):
            labels = range(len(trains))
        facts = [{name: fact for name, fact in t.annotations.items() if np.isscalar(fact)} for t in trains]
        return cls(dict(zip(labels, trains, strict=True)), info=pd.DataFrame(facts))

    @classmethod
    def from_pynapple(cls, group: Any) -> Self:
        """From a ``TsGroup``. Time outside its ``time_support`` was not recorded."""
        return cls(
            {unit: group[unit].t for unit in group},
            observed=dict.fromkeys(group, with_ends(group.time_support.values)),
            info=group.metadata.drop(columns="rate"),
        )

    def to_pynapple(self) -> Any:
        """A ``TsGroup``. Its keys must be integers, so named units are numbered, with a ``label`` each."""
        nap = require("pynapple", "pynapple")
        is_numbered = self.units.dtype.kind in "iu"
        keys = self.units.tolist() if is_numbered else list(range(len(self)))
        info = self.info if is_numbered else self.info.assign(label=self.units)
        support = nap.IntervalSet(self.recorded_intervals())
        trains = {
            key: nap.Ts(times, time_support=support) for key, times in zip(keys, self._trains(), strict=True)
        }
        metadata = info.drop(columns="rate", errors="ignore").set_axis(keys)
        return nap.TsGroup(trains, time_support=support, metadata=metadata if len(metadata.columns) else None)

    @property
    def n_spikes(self) -> int:
        """The number of spikes of all units."""
        return len(self.spike_times)

    @property
    def span(self) -> tuple[float, float]:
        """The times of the first spike and the last."""
        if not self.n_spikes:
            raise ValueError("There are no spikes.")
        edges = np.unique(self.offsets)
        return float(self.spike_times[edges[:-1]].min()), float(self.spike_times[edges[1:] - 1].max())

    def recorded_intervals(self) -> Floats:
        """(intervals, 2): when any unit was recorded. Where the file doesn't say, the spikes' span."""
        intervals = np.concatenate([[[-np.inf, np.inf]] if own is None else own for own in self.observed])
        ends = np.where(np.isinf(intervals), np.add(self.span, [0, 1e-6]), intervals)
        return merge(ends[ends[:, 0] < ends[:, 1]])

    def times(self, unit: Any) -> Floats:
        """The sorted spike times of the unit with this label."""
        at = self._position(unit)
        return self.spike_times[self.offsets[at] : self.offsets[at + 1]].copy()

    def count(self, starts: ArrayLike, stops: ArrayLike) -> np.ndarray:
        """Count each unit's spikes in the windows [start, stop), which may overlap and be in any order.

        A spike within a nanosecond of an edge is on it, or within the rounding of a large clock.

        Returns
        -------
        (windows, units) array
            int32; or float32 with NaN, where a unit was not recorded for the whole of a window.
        """
        from .counting import count_spikes

        starts, stops = check_windows(starts, stops)
        check_size(len(starts), len(self))
        counts = count_spikes(self.spike_times, self.offsets, starts, stops)
        sharing: dict[bytes, list[int]] = {}
        for column, intervals in enumerate(self.observed):
            if intervals is not None:
                sharing.setdefault(intervals.tobytes(), []).append(column)
        for shared, columns in sharing.items():
            missed = ~are_within(starts, stops, np.frombuffer(shared).reshape(-1, 2))
            if missed.any():
                counts = counts.astype(np.float32, copy=False)
                counts[np.ix_(missed, np.array(columns))] = np.nan
        return counts

    def bin(self, width: float, start: float | None = None, stop: float | None = None) -> pd.DataFrame:
        """Counts in bins of ``width`` seconds, indexed by each bin's start, with a column for each unit.

        By default the bins start at a multiple of ``width``, and cover every spike. With ``stop``, only
        whole bins are made, so the last may end before it.
        """
        width = check_number("The bin width", in_seconds(width), 0, above=True)
        if start is None:
            start = np.floor(just_after(self.span[0]) / width) * width
        starts, stops = time_bins(start, self.span[1] + width if stop is None else stop, width)
        return pd.DataFrame(
            self.count(starts, stops), pd.Index(starts, name="start"), self.info.index, copy=False
        )

    def take(self, chosen: np.ndarray) -> Self:
        """The units where ``chosen`` is true."""
        if chosen.all():
            return self
        labels, trains = self.units.tolist(), self._trains()
        kept = np.flatnonzero(chosen).tolist()
        return type(self)(
            {labels[at]: trains[at] for at in kept},
            observed={labels[at]: own for at in kept if (own := self.observed[at]) is not None},
            info=self.info[chosen],
        )

    def _trains(self) -> Sequence[Floats]:
        return np.split(self.spike_times, self.offsets[1:-1])

    def _position(self, unit: Any) -> int:
        found = np.flatnonzero(self.units == unit)
        if not found.size:
            raise ValueError(f"There is no unit {unit!r}. {near_names(unit, self.units.tolist())}")
        return int(found[0])

    def __repr__(self) -> str:
        span = ", from {:g} to {:g} s".format(*self.span) if self.n_spikes else ""
        return f"Spikes({len(self):,} units, {self.n_spikes:,} spikes{span})"


def trains_by_unit(times: ArrayLike, units: ArrayLike) -> dict[Any, Floats]:
    """Each unit's spike times, from a time and a unit for each spike. The units come out sorted."""
    times = as_floats("Spike times", in_seconds(times)).ravel()
    labels, order, offsets = group_by_label(units, len(times), "unit")
    return dict(zip(labels, np.split(times[order], offsets[1:-1]), strict=False))


def group_by_label(given: ArrayLike, n_spikes: int, noun: str) -> tuple[list[Any], Indices, Indices]:
    """The spikes' distinct labels, sorted; the order that groups them; and where each group starts."""
    given = np.asarray(given).ravel()
    if n_spikes != len(given):
        raise ValueError(f"There are {n_spikes:,} spike times, but {len(given):,} {noun} labels for them.")
    codes, labels = pd.factorize(given, sort=True)
    if (codes < 0).any():
        raise ValueError(f"Spike {np.argmin(codes) + 1} has no {noun}.")
    if labels.dtype.kind == "f" and not (labels % 1).any():
        labels = labels.astype(np.int64)
    order = np.argsort(codes.astype(np.min_scalar_type(len(labels))), kind="stable")  # a radix sort
    return labels.tolist(), order, np.append(0, np.cumsum(np.bincount(codes)))


def _tile_one_array(parts: list[Floats]) -> bool:
    """Whether some vectors are the whole of another, cut up in order."""
    whole = parts[0].base
    if (
        not isinstance(whole, np.ndarray)
        or whole.shape != (sum(map(len, parts)),)
        or whole.dtype != np.float64
    ):
        return False
    places = whole.ctypes.data + whole.itemsize * np.cumsum([0, *map(len, parts[:-1])])
    return all(not len(part) or part.ctypes.data == at for part, at in zip(parts, places, strict=True))


def _neo_span(train: Any) -> Floats | None:
    if not hasattr(train, "t_stop"):
        return None
    return with_ends(np.array([[in_seconds(train.t_start), in_seconds(train.t_stop)]]))


def _sorted_times(unit: Any, times: ArrayLike) -> Floats:
    times = as_floats(f"The spike times of unit {unit!r}", in_seconds(times)).ravel()
    if not (times[1:] >= times[:-1]).all():
        times = np.sort(times)
    if len(times) and not np.isfinite(times[[0, -1]]).all():
        raise ValueError(f"Spike times must be finite, but unit {unit!r} has NaN or infinity.")
    return times
