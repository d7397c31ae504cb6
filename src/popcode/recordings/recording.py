"""A session's spikes, trials and behavior, and the two ways to cut them into samples."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import Floats, as_floats, check_range, listed
from . import names
from .samples import MOST_CLASSES, Samples
from .signal import Signal
from .spikes import Spikes
from .windows import EDGE, time_bins

START_NAMES = ("start_time", "start", "onset", "trial_start", "t_start", "time", "timestamp")
STOP_NAMES = ("stop_time", "stop", "end", "end_time", "offset", "trial_end", "t_end", "t_stop")
_LEAST_OVERLAP = 0.5  # the share of windows that must lie among the spikes
_CLOCK_FACTOR = 300  # spikes that last this many times longer than the windows are on another clock


class Recording:
    """Spikes with the trials and the behavior that were recorded beside them.

    Parameters
    ----------
    spikes : Spikes or pynapple TsGroup
    intervals : mapping of name to DataFrame or pynapple IntervalSet, optional
        Tables such as ``"trials"``, with ``start_time``, ``stop_time`` and the lab's own columns.
    signals : mapping of name to Signal, or to pynapple Tsd or TsdFrame, optional

    Attributes
    ----------
    notes : list of str
        What was assumed in reading the file.

    Examples
    --------
    >>> trials = pd.DataFrame({"start_time": [0.0, 2.0], "side": ["left", "right"]})
    >>> recording = Recording(Spikes({7: [0.1, 0.2, 2.4]}), {"trials": trials})
    >>> recording.by_trial("side", window=(0, 0.5)).X[7].tolist()
    [2, 1]
    """

    def __init__(
        self,
        spikes: Any,
        intervals: Mapping[str, Any] | None = None,
        signals: Mapping[str, Any] | None = None,
    ) -> None:
        self.spikes: Spikes = spikes if isinstance(spikes, Spikes) else Spikes.from_pynapple(spikes)
        self.intervals: dict[str, pd.DataFrame] = {
            name: table if isinstance(table, pd.DataFrame) else table.as_dataframe()
            for name, table in (intervals or {}).items()
        }
        self.signals: Mapping[str, Any] = {} if signals is None else signals
        self.notes: list[str] = []

    def table(self, name: str | None = None) -> pd.DataFrame:
        """An interval table: by default ``"trials"``, or the only one."""
        if not self.intervals:
            raise ValueError(
                "The recording has no trials. Give a table of them (--trials), or bins (--bin, --behavior)."
            )
        if name is None and "trials" not in self.intervals and len(self.intervals) > 1:
            raise ValueError(f"Say which interval table to use (--intervals): {listed(self.intervals)}.")
        default = "trials" if "trials" in self.intervals else next(iter(self.intervals))
        return self.intervals[names.find(name or default, self.intervals, "interval table")]

    def signal(self, name: str) -> Signal:
        """A behavior series, by its name or the last part of its path."""
        signal = self.signals[names.find(name, self.signals, "behavior series")]
        return signal if isinstance(signal, Signal) else Signal.from_pynapple(signal)

    def by_trial(
        self,
        target: str | Sequence[str] | None = None,
        *,
        window: Sequence[float] | None = None,
        align: str | None = None,
        where: Mapping[str, Any] | None = None,
        intervals: str | None = None,
        groups: str | None = None,
        period: float | None = None,
    ) -> Samples:
        """Count spikes in one window for each trial.

        Parameters
        ----------
        target : str or list of str, optional
            Columns of the table, or behavior series, which are averaged over the window.
        window : (start, stop), optional
            Seconds from each trial's event. By default, the whole trial.
        align : str, optional
            The column with the event's times. By default, the trial's start.
        where : mapping of column to value or values, optional
            The trials to keep, as in ``{"response": "correct"}``.
        intervals : str, optional
            Which of the interval tables holds the trials.
        groups : str, optional
            A column that tells blocks or sessions apart.
        period : float, optional
            The target's period, if it is an angle.
        """
        trials, starts, stops, notes = self._trials(intervals, where, window, align)
        return self._samples(starts, stops, trials, target, period, notes, _column(trials, groups))

    def by_time(
        self,
        width: float,
        target: str | Sequence[str] | None = None,
        *,
        window: Sequence[float] | None = None,
        align: str | None = None,
        where: Mapping[str, Any] | None = None,
        intervals: str | None = None,
        groups: str | None = None,
        period: float | None = None,
    ) -> Samples:
        """Count spikes in consecutive bins of ``width`` seconds.

        The bins cover the time that the spikes and the target's series share. If the target is a column, or
        trials are named in any way, they cover each trial's window instead. Arguments are as in
        `by_trial`. ``groups`` numbers the trials, or the runs between gaps in the target.
        """
        wanted = [] if target is None else names.as_list(target)
        trials = None
        notes: list[str] = []
        if (
            intervals
            or where
            or align
            or groups
            or window is not None
            or not all(names.look_up(name, self.signals) for name in wanted)
        ):
            trials, starts, stops, notes = self._trials(intervals, where, window, align)
            spans = np.column_stack([starts, stops])
        else:
            spans = self.spikes.recorded_intervals()
            for name in wanted:
                times = self.signal(name).times
                self._check_clock(times, times, f"the series {name!r}")
                spans = spans.clip(times[0], times[-1])
        bins = [time_bins(start, stop, width) for start, stop in spans]
        starts, stops = map(np.concatenate, zip(*bins, strict=True))
        if not len(starts):
            raise ValueError(
                f"No bin of {width:g} s fits: the longest span is {np.ptp(spans, axis=1).max():g} s."
            )
        if (rest := np.ptp(spans, axis=1).sum() - len(starts) * width) > 1e-5 * len(spans):
            notes.append(f"Left out {rest:.3g} s in all, too short for a whole bin at the end of a run.")
        runs = np.repeat(np.arange(len(spans)), [len(own) for own, _ in bins])
        rows = None if trials is None else trials.iloc[runs]
        return self._samples(
            starts, stops, rows, target, period, notes, _column(rows, groups) if groups else runs
        )

    def _trials(
        self,
        intervals: str | None,
        where: Mapping[str, Any] | None,
        window: Sequence[float] | None,
        align: str | None,
    ) -> tuple[pd.DataFrame, Floats, Floats, list[str]]:
        """The chosen trials in order of time, the starts and stops of their windows, and notes."""
        table = self.table(intervals)
        trials = table[names.rows_where(table, where)]
        notes = [f"Kept {len(trials):,} of {len(table):,} trials."] if where else []
        event = names.find(align, table, "column") if align else names.first_of(START_NAMES, table)
        stop = names.first_of(STOP_NAMES, table)
        if event is None:
            raise ValueError(f"Say which column has the trials' times (--align): {listed(table.columns)}.")
        events = as_floats(f"The column {event!r}", trials[event])
        if window is not None:
            offsets = check_range("window", window)
            if offsets.shape != (2,) or offsets[0] >= offsets[1]:
                raise ValueError(f"window must be a start and a later stop, in seconds, but got {window}.")
            starts, stops = events + offsets[:, None]
            notes.append(f"Counted spikes from {offsets[0]:g} to {offsets[1]:g} s after {event}.")
        elif stop is None:
            raise ValueError(
                f"The trials have no stop_time, so give a window around {event} (--window START STOP)."
            )
        else:
            starts, stops = events, as_floats(f"The column {stop!r}", trials[stop])
            notes.append(f"Counted spikes from {event} to {stop}.")
        is_timed = stops > starts
        if not is_timed.any():
            raise ValueError(
                f"None of the {len(trials):,} trials has a window: {event} is missing, or after the stop."
            )
        if not is_timed.all():
            notes.append(f"Left out {(~is_timed).sum():,} trials whose times are missing or out of order.")
        order = np.flatnonzero(is_timed)[np.argsort(starts[is_timed], kind="stable")]
        starts, stops = starts[order], stops[order]
        self._check_clock(starts, stops, "the trials")
        if overlaps := (starts[1:] < stops[:-1] - EDGE).sum():
            notes.append(f"{overlaps:,} windows run into the next one, so these trials share spikes.")
        return trials.iloc[order], starts, stops, notes

    def _check_clock(self, starts: Floats, stops: Floats, what: str) -> None:
        """Refuse windows that the spikes miss, whose counts would all be zeros."""
        first, last = self.spikes.span
        begin, end = starts.min(), stops.max()
        overlap = np.mean((stops > first) & (starts <= last))
        if overlap < _LEAST_OVERLAP or (
            0 < end < last / _CLOCK_FACTOR and end - begin < (last - first) / _CLOCK_FACTOR
        ):
            raise ValueError(
                f"The spikes miss {what}: they run from {first:g} to {last:g} s, against {begin:g} to "
                f"{end:g} s. Both must be on one clock, in seconds; --time-unit or --sample-rate converts "
                "spike times."
            )

    def _samples(
        self,
        starts: Floats,
        stops: Floats,
        rows: pd.DataFrame | None,
        target: str | Sequence[str] | None,
        period: float | None,
        notes: list[str],
        groups: np.ndarray | None,
    ) -> Samples:
        counts = self.spikes.count(starts, stops)
        if np.isnan(counts).all():
            raise ValueError("No window lies wholly in the time that was recorded. Choose a shorter one.")
        if not np.nansum(counts):
            raise ValueError(f"The spikes miss every window: none falls in the {len(starts):,} of them.")
        lengths = (stops - starts).round(9)
        duration = float(lengths[0]) if np.ptp(lengths) < 1e-6 else lengths
        X = pd.DataFrame(counts, columns=self.spikes.units, copy=False)
        notes = [*self.notes, *notes]
        samples = Samples(
            X, list(X), groups=groups, duration=duration, period=period, starts=starts, notes=notes
        )
        if target is None:
            return samples
        columns = {}
        for name in names.as_list(target):
            name = names.find(
                name, [*([] if rows is None else rows.columns), *self.signals], "column or series"
            )
            if rows is not None and name in rows:
                columns[name] = rows[name].to_numpy()
                continue
            signal = self.signal(name)
            samples.period = period or signal.period
            means = Signal(signal.times, signal.values, period=samples.period).average(starts, stops)
            columns[name] = means if samples.period else _without_blends(means, signal.values, notes)
        samples.set_target(columns)
        first, last = self.spikes.span
        is_bounded = any(own is None or np.isinf(own).any() for own in self.spikes.observed)
        is_recorded = ~np.isnan(counts).all(axis=1) & ~(is_bounded & ((stops <= first) | (starts > last)))
        if not is_recorded.all():
            notes.append(
                f"Left out {(~is_recorded).sum():,} of {len(starts):,} rows, in which nothing was recorded."
            )
        return samples.take(is_recorded).with_target_only()

    def __repr__(self) -> str:
        return f"Recording({self.spikes}, intervals={list(self.intervals)}, signals={list(self.signals)})"


def _without_blends(means: Floats, values: Floats, notes: list[str]) -> Floats:
    """A series that holds one of a few states at a time has no value in a window where the state changes."""
    if values.ndim > 1 or len(states := pd.unique(values[~np.isnan(values)])) > MOST_CLASSES:
        return means
    matches = np.isclose(means[:, None], states)
    is_pure = matches.any(axis=1)
    n_blends = (~is_pure & ~np.isnan(means)).sum()
    if 4 * n_blends > is_pure.sum() or not matches.any(axis=0).all():
        return means
    if n_blends:
        notes.append(f"The target changes its state within {n_blends:,} windows, so these have none.")
    return np.where(is_pure, states[matches.argmax(axis=1)], np.nan)


def _column(table: pd.DataFrame, name: str | None) -> np.ndarray | None:
    return None if name is None else table[names.find(name, table, "column")].to_numpy()
