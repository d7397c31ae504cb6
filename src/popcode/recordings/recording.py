"""A session's activity, trials and behavior, and the ways to cut them into samples."""

import copy
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from ..core.checks import Floats, check_number, listed, near_names
from . import names
from .angles import angles_among
from .behavior import Behavior
from .conditions import Condition, Where, kept_note, parse_conditions, rows_meeting, rows_where
from .marked import MarkedSpikes
from .neurons import reasons_to_leave_out
from .samples import Samples
from .signal import Signal
from .spikes import Spikes
from .time_units import in_seconds
from .traces import Traces
from .trial_bins import TrialBins, as_trials_neurons_bins, bin_starts
from .trials import Windows, cut_into_bins, trial_windows
from .windows import check_offsets, just_after

_LEAST_OVERLAP = 0.5  # the share of windows that must lie within the activity's span
_CLOCK_FACTOR = 300  # activity that lasts this many times longer than the windows is on another clock
_LEAST_FRAMES = 0.95  # in a bin; not 1, so that a rounded frame rate passes


class Recording:
    """Spikes or imaging traces, with the trials and the behavior that were recorded beside them.

    Parameters
    ----------
    spikes : Spikes, MarkedSpikes, Traces, pynapple TsGroup, or list of neo SpikeTrain
    intervals : mapping of name to DataFrame or pynapple IntervalSet, optional
        Tables such as ``"trials"``, with ``start_time``, ``stop_time`` and the lab's own columns.
    signals : mapping of name to Signal, or to pynapple Tsd or TsdFrame, optional

    Attributes
    ----------
    activity : Spikes or Traces
    notes : list of str
        What was assumed in reading the file, and what else it has.
    left_out : dict
        The neurons that `select` dropped, each with the reason.

    Examples
    --------
    >>> trials = pd.DataFrame({"start_time": [0.0, 2.0], "side": ["left", "right"]})
    >>> recording = Recording(Spikes({7: [0.1, 0.2, 2.4]}), {"trials": trials})
    >>> recording.by_trial("side", window=(0, 0.5)).X[7].tolist()
    [2, 1]
    """

    left_out: Mapping[Any, str] = {}

    def __init__(
        self,
        spikes: Any,
        intervals: Mapping[str, Any] | None = None,
        signals: Mapping[str, Any] | None = None,
    ) -> None:
        self.activity = _as_activity(spikes)
        self.intervals: dict[str, pd.DataFrame] = {
            name: table if isinstance(table, pd.DataFrame) else table.as_dataframe()
            for name, table in (intervals or {}).items()
        }
        self.signals: Mapping[str, Any] = {} if signals is None else signals
        self.notes: list[str] = []

    @property
    def spikes(self) -> Spikes:
        """The activity, if it is spikes."""
        if not isinstance(self.activity, Spikes):
            raise ValueError("The recording has imaging traces and no spikes. They are its `activity`.")
        return self.activity

    @spikes.setter
    def spikes(self, spikes: Spikes) -> None:
        self.activity = spikes

    @property
    def areas(self) -> pd.Series:
        """Each neuron's brain area, indexed by its label. It is missing where the file doesn't say."""
        return self.activity.areas

    @property
    def frame_times(self) -> Floats | None:
        """The times of the imaging frames, in the first plane."""
        return self.activity.planes[0].times if isinstance(self.activity, Traces) else None

    def select(self, neurons: Any = None) -> Self:
        """The same recording with some of its neurons, as ``--neurons`` chooses them.

        Parameters
        ----------
        neurons : str or list, optional
            Labels, patterns, brain areas (``"VISp"``), qualities (``"good"``) or conditions (``"snr>2"``).
            By default, all but the units labeled noise and the imaged regions that are not cells.
        """
        reasons = reasons_to_leave_out(self.activity.info, neurons)
        dropped = dict(zip(self.activity.units[reasons != ""].tolist(), reasons[reasons != ""], strict=True))
        part = copy.copy(self)
        part.activity, part.left_out = self.activity.take(reasons == ""), {**self.left_out, **dropped}
        return part

    def table(self, name: str | None = None, having: Iterable[str] = ()) -> pd.DataFrame:
        """An interval table. By default, ``"trials"`` or the only one, of those ``having`` some columns."""
        if not self.intervals:
            raise ValueError(
                "The recording has no trials. Give a table of them (--trials), or bins (--bin, --behavior)."
            )
        if name is not None:
            return self.intervals[names.find(name, self.intervals, "interval table")]
        having = list(having)
        fitting = {
            title: table
            for title, table in self.intervals.items()
            if all(names.look_up(column, table) for column in having)
        } or self.intervals
        if "trials" not in fitting and len(fitting) > 1:
            raise ValueError(f"Say which interval table to use (--intervals): {listed(fitting)}.")
        return fitting["trials" if "trials" in fitting else next(iter(fitting))]

    def signal(self, name: str) -> Signal:
        """A behavior series, by its name or a part of its path."""
        return Behavior(self.signals).signal(name)

    def is_series(self, name: str) -> bool:
        """Whether a name is a recorded series, or one that can be derived and that no table has."""
        is_column = any(names.look_up(name, table) for table in self.intervals.values())
        return bool(names.look_up(name, self.signals)) or (not is_column and name in Behavior(self.signals))

    def by_trial(
        self,
        target: str | Sequence[str] | None = None,
        *,
        window: Sequence[float] | None = None,
        align: str | None = None,
        where: Where = None,
        intervals: str | None = None,
        groups: str | None = None,
        period: float | None = None,
        baseline: Sequence[float] | None = None,
    ) -> Samples:
        """Count spikes, or average traces, in one window for each trial.

        Parameters
        ----------
        target : str or list of str, optional
            Columns of the table, or behavior series, which are averaged over the window. ``"speed"`` and
            ``"direction"`` are derived from the position if the file has neither.
        window : (start, stop), optional
            Seconds from each trial's event. By default, the whole trial.
        align : str, optional
            The column with the event's times. By default, the trial's start.
        where : list of str, or mapping of column to values, optional
            The trials to keep, by columns or series, as in ``["response=correct", "speed>5"]``.
        intervals : str, optional
            Which of the interval tables holds the trials.
        groups : str, optional
            A column that tells blocks or sessions apart.
        period : float, optional
            The target's period, if it is an angle. 0 says that it is none.
        baseline : (start, stop), optional
            For traces: subtract each cell's mean over these seconds from the event.
        """
        targets, notes = _as_names(target), list(self.notes)
        windows, on_series = self._trials(intervals, targets, parse_conditions(where), window, align, notes)
        samples = self._samples(windows, baseline, notes)
        samples.groups = windows.column(groups)[1] if groups else None
        return self._with_marks(self._finish(samples, windows, targets, period, on_series))

    def by_time(
        self,
        width: float,
        target: str | Sequence[str] | None = None,
        *,
        window: Sequence[float] | None = None,
        align: str | None = None,
        where: Where = None,
        intervals: str | None = None,
        groups: str | None = None,
        period: float | None = None,
        baseline: Sequence[float] | None = None,
    ) -> Samples:
        """Count spikes, or average traces, in consecutive bins of ``width`` seconds.

        The bins cover the time that the activity and the target's series share. If the target is a column, or
        trials are named in any way, they cover each trial's window instead. Arguments are as in `by_trial`,
        and a condition on a series chooses bins. ``groups`` numbers the trials, or the runs between gaps.
        """
        width = self._check_width(width)
        targets, conditions, notes = _as_names(target), parse_conditions(where), list(self.notes)
        series = [*targets, *(condition.name for condition in conditions)]
        names_trials = any(each is not None for each in (intervals, align, groups, window, baseline))
        if names_trials or not all(map(self.is_series, series)):
            spans, conditions = self._trials(intervals, targets, conditions, window, align, notes)
        else:
            spans = self._shared_time(series, targets)
        windows, runs = cut_into_bins(spans, width, notes)
        samples = self._samples(windows, baseline, notes)
        samples.groups = windows.column(groups)[1] if groups else runs
        return self._with_marks(self._finish(samples, windows, targets, period, conditions))

    def by_trial_and_time(
        self,
        width: float,
        target: str | Sequence[str] | None = None,
        *,
        window: Sequence[float],
        step: float | None = None,
        baseline: Sequence[float] | None = None,
        **options: Any,
    ) -> TrialBins:
        """Count spikes, or average traces, as trials × neurons × bins of ``width`` seconds around an event.

        The bins start every ``step`` seconds, so a step under their width makes them slide. The other
        arguments are those of `by_trial`, and each trial has one target, for its whole ``window``.

        Examples
        --------
        >>> trials = pd.DataFrame({"go": [1.0, 3.0], "side": ["left", "right"]})
        >>> recording = Recording(Spikes({7: [0.6, 1.1, 1.2, 3.4]}), {"trials": trials})
        >>> bins = recording.by_trial_and_time(0.5, "side", align="go", window=(-0.5, 0.5))
        >>> bins.X[:, 0].tolist(), bins.centers.tolist()
        ([[1, 2], [0, 1]], [-0.25, 0.25])
        """
        width = self._check_width(width)
        offsets = bin_starts(window, width, step)
        trials = self.by_trial(target, window=window, baseline=baseline, **options)
        events = np.repeat(np.asarray(trials.starts) - offsets[0], len(offsets))
        starts = events + np.tile(offsets, len(trials.X))
        rows = self._samples(Windows(starts, starts + width, events=events), baseline, []).X
        trials.X, trials.duration = as_trials_neurons_bins(rows, len(offsets)), width
        return TrialBins(**vars(trials), centers=(offsets + width / 2).round(9) + 0.0, areas=self.areas)

    def _check_width(self, width: float) -> float:
        width = check_number("The bin width", in_seconds(width), 0, above=True)
        if isinstance(self.activity, Traces) and width < _LEAST_FRAMES * self.activity.frame_step:
            raise ValueError(
                f"The frames are {self.activity.frame_step:.4g} s apart, so a bin of {width:g} s may "
                "hold none. Give wider bins (--bin)."
            )
        return width

    def _trials(
        self,
        intervals: str | None,
        targets: list[str],
        conditions: list[Condition],
        window: Sequence[float] | None,
        align: str | None,
        notes: list[str],
    ) -> tuple[Windows, list[Condition]]:
        """The windows of the trials whose columns meet the conditions, and the conditions on series."""
        named = [*targets, *(each.name for each in conditions), *_as_names(align)]
        columns, behavior = [name for name in named if not self.is_series(name)], Behavior(self.signals)
        if columns and self.signals and not self.intervals:
            raise ValueError(
                f"There is no series {columns[0]!r}, and no table of trials (--trials). "
                + near_names(columns[0], self.signals)
            )
        table = self.table(intervals, having=columns)
        on_series = [
            each for each in conditions if not names.look_up(each.name, table) and each.name in behavior
        ]
        on_columns = [each for each in conditions if each not in on_series]
        chosen = rows_where(table, on_columns)
        if on_columns:
            notes.append(kept_note(chosen, "trials", on_columns))
        windows = trial_windows(table, chosen, window, align, self.frame_times, notes)
        self._check_clock(windows.starts, windows.stops, "the trials")
        return windows, on_series

    def _shared_time(self, series: list[str], targets: list[str]) -> Windows:
        """The stretches in which the activity and some series were all recorded."""
        spans, behavior = self.activity.recorded_intervals(), Behavior(self.signals, targets)
        for name in series:
            signal = behavior.source(name)
            holds_until = np.append(signal.times[1:], np.inf) if signal.continuity == "step" else signal.times
            self._check_clock(signal.times, holds_until, f"the series {name!r}")
            spans = spans.clip(*signal.span)
        return Windows(*spans.T)

    def _check_clock(self, starts: Floats, stops: Floats, what: str) -> None:
        """Refuse windows that the activity misses, whose counts would all be zeros."""
        first, last = self.activity.span
        begin, end = starts.min(), stops.max()
        overlap = np.mean((stops > first) & (starts <= last))
        is_a_sliver = 0 < end < last / _CLOCK_FACTOR and end - begin < (last - first) / _CLOCK_FACTOR
        if overlap >= _LEAST_OVERLAP and not is_a_sliver:
            return
        subject, options = (
            ("spikes", "--time-unit or --sample-rate converts spike times")
            if isinstance(self.activity, Spikes)
            else ("frames", "--sample-rate or --frame-times gives a suite2p folder's")
        )
        raise ValueError(
            f"The {subject} miss {what}: they run from {first:g} to {last:g} s, against {begin:g} to "
            f"{end:g} s. Both must be on one clock, in seconds; {options}."
        )

    def _samples(self, windows: Windows, baseline: Sequence[float] | None, notes: list[str]) -> Samples:
        """The activity in each window."""
        starts, stops = windows.starts, windows.stops
        if isinstance(self.activity, Traces):
            values, unit = self.activity.average(starts, stops), self.activity.activity_unit
            if baseline is not None:
                before, after = check_offsets("baseline", baseline)
                values -= self.activity.average(windows.events + before, windows.events + after)
                notes.append(f"Subtracted each trial's mean from {before:g} to {after:g} s after its event.")
        elif baseline is not None:
            raise ValueError(
                "A baseline (--baseline) is for imaging traces. Spike counts are decoded as they are."
            )
        else:
            values, unit = self._counts(starts, stops), "counts"
        if np.isnan(values).all():
            raise ValueError("No window lies wholly in the time that was recorded. Choose a shorter one.")
        lengths, last = stops - starts, stops.max()
        decimals = round(-np.log10(just_after(last) - last))  # those that the clock resolves
        X = pd.DataFrame(values, columns=self.activity.units, copy=False)
        return Samples(
            X,
            list(X),
            duration=float(lengths[0].round(decimals)) if np.ptp(lengths) < 1e-6 else lengths.round(decimals),
            starts=starts,
            rows=windows.rows,
            activity_unit=unit,
            notes=notes,
            left_out=dict(self.left_out),
        )

    def _counts(self, starts: Floats, stops: Floats) -> np.ndarray:
        counts = self.spikes.count(starts, stops)
        if not np.nansum(counts) and not np.isnan(counts).all():
            raise ValueError(f"The spikes miss every window: none falls in the {len(starts):,} of them.")
        return counts

    def _are_recorded(self, windows: Windows) -> np.ndarray:
        """Where a file doesn't say when it recorded, a window beyond all spikes is not taken for silence."""
        if isinstance(self.activity, Spikes) and any(
            own is None or np.isinf(own).any() for own in self.activity.observed
        ):
            first, last = self.activity.span
            return (windows.stops > first) & (windows.starts <= last)
        return np.ones(len(windows.starts), dtype=bool)

    def _finish(
        self,
        samples: Samples,
        windows: Windows,
        targets: list[str],
        period: float | None,
        conditions: list[Condition],
    ) -> Samples:
        """Add the targets, and drop the rows that lack one, were not recorded, or fail a condition."""
        behavior = Behavior(self.signals, targets, samples.notes)
        kept = np.ones(len(windows.starts), dtype=bool)
        if conditions:
            means = [behavior.measure(each.name, windows.starts, windows.stops).values for each in conditions]
            kept = rows_meeting(conditions, means)
            samples.notes.append(kept_note(kept, "rows", conditions))
        are_bins_of_a_series = bool(conditions) and windows.table is None
        if not targets:
            samples.period = period or None
            if not (is_recorded := self._are_recorded(windows)).all():
                samples.X = samples.X.astype(np.float32)
                samples.X[~is_recorded] = np.nan
            return samples.take(kept, is_series=are_bins_of_a_series)

        samples.set_target(*_read_targets(targets, period, windows, behavior))
        is_recorded = self._are_recorded(windows) & ~np.isnan(samples.X.to_numpy()).all(axis=1)
        if n_unrecorded := (kept & ~is_recorded).sum():
            samples.notes.append(
                f"Left out {n_unrecorded:,} of {kept.sum():,} rows, in which nothing was recorded."
            )
        return samples.take(kept & is_recorded, is_series=are_bins_of_a_series).with_target_only()

    def _with_marks(self, samples: Samples) -> Samples:
        """Unsorted spikes stay in their windows, in place of their counts."""
        if isinstance(self.activity, MarkedSpikes):
            assert samples.starts is not None
            samples.X = self.activity.windows(samples.starts, samples.starts + samples.duration)
        return samples

    def __repr__(self) -> str:
        return f"Recording({self.activity}, intervals={list(self.intervals)}, signals={list(self.signals)})"


def _as_activity(given: Any) -> Spikes | Traces:
    if isinstance(given, Spikes | Traces):
        return given
    if isinstance(given, str | os.PathLike):
        raise ValueError(f"Read the file first: pc.io.read_recording({os.fspath(given)!r}).")
    return Spikes.from_pynapple(given) if hasattr(given, "time_support") else Spikes.from_neo(given)


def _as_names(given: str | Sequence[str] | None) -> list[str]:
    return [] if given is None else names.as_list(given)


def _read_targets(
    targets: list[str], period: float | None, windows: Windows, behavior: Behavior
) -> tuple[dict[Any, np.ndarray], dict[Any, float | None]]:
    """Each target's value in each window, and its period."""
    values, periods = {}, {}
    for target in targets:
        given = period if target in angles_among(targets) else None
        if windows.has(target):
            name, column = windows.column(target)
            values[name], periods[name] = column, given
        elif target in behavior:
            path = behavior.find(target)
            name = next(iter(names.look_up(target, reversed(path.split("/")))), path)  # short, if it was so
            values[name], periods[name] = behavior.measure(path, windows.starts, windows.stops, given)
        else:
            known = [*([] if windows.table is None else windows.table), *behavior.paths]
            raise ValueError(f"There is no column or series {target!r}. {near_names(target, known)}")
    return values, periods
