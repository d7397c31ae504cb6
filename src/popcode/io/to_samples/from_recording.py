"""Samples from spikes or traces: a row for each trial, or for each time bin."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...core.checks import listed
from ...recordings import names
from ...recordings.behavior import Behavior
from ...recordings.recording import Recording
from ...recordings.samples import Samples
from ...recordings.traces import Traces
from ...recordings.trial_bins import TrialBins
from ..selection import Selection
from ..spike_times.marks import MARKS
from .added_tables import add_tables

DEFAULT_BIN_WIDTH = 0.1
_CUT = ("window", "align", "where", "intervals", "groups", "period", "baseline")


def samples_in_recording(recording: Recording, selection: Selection) -> Samples:
    selection.refuse(["duration"], "can't be set for spike times or traces. Give a --window or a --bin")
    if names.key(selection.units) != "counts":
        selection.refuse(
            ["units"], "is for tables and arrays. Spike times are counted, and traces have a unit"
        )
    add_tables(recording, selection)
    if selection.needs_target:
        _settle_cut(recording, selection)
    else:
        _inherit_cut(selection)

    fitted, selection.columns = selection.fitted, recording.activity.units.tolist()
    if fitted is None or fitted.names is None:
        recording = recording.select(selection.neurons)
    target = selection.target if selection.needs_target else None
    cut = {name: getattr(selection, name) for name in _CUT}
    if selection.bin_width is None:
        samples = recording.by_trial(target, **cut)
    else:
        samples = recording.by_time(selection.bin_width, target, **cut)

    if samples.has_marks:
        selection.layout = MARKS
    if fitted is None:
        return samples
    if samples.has_marks and fitted.names is not None:
        samples.X = samples.X[:, fitted.by_label(selection.columns, trust_numbers=True)]
        samples.neurons = samples.X.marked.units.tolist()
        return samples
    if fitted.names is not None:
        columns = fitted.by_label(selection.columns, trust_numbers=selection.neurons is not None)
        samples.X, samples.neurons = samples.X.iloc[:, columns].set_axis(fitted.names, axis=1), fitted.names
    return _for_every_trial(samples, recording, selection) if selection.bin_width is None else samples


def trial_bins_in_recording(
    recording: Recording, selection: Selection, usual_width: float, step: float | None
) -> TrialBins:
    """Bins around each trial's event, of about ``usual_width`` seconds unless the selection has a width."""
    add_tables(recording, selection)
    if selection.window is None:
        raise ValueError("Say which seconds around the event to decode (--window START STOP).")
    _settle_cut(recording, selection)
    width = selection.bin_width or _default_width(recording, usual_width)
    cut = {name: getattr(selection, name) for name in _CUT}
    return recording.select(selection.neurons).by_trial_and_time(width, selection.target, step=step, **cut)


def series_in_recording(recording: Recording, selection: Selection) -> tuple[Recording, Samples]:
    """The chosen neurons, and their time bins. The target is the position, unless the selection has one."""
    add_tables(recording, selection)
    selection.target = selection.target or Behavior(recording.signals).positions()
    _settle_cut(recording, selection)
    chosen, cut = recording.select(selection.neurons), {name: getattr(selection, name) for name in _CUT}
    return chosen, chosen.by_time(selection.bin_width or _default_width(recording), selection.target, **cut)


def _settle_cut(recording: Recording, selection: Selection) -> None:
    """Choose bins for a series, or else the table that has the target, so that a fit can remember them."""
    if not selection.target:
        known = [*(column for table in recording.intervals.values() for column in table), *recording.signals]
        raise ValueError(
            f"Say what to decode (--target): {listed(known, 20) or 'a column of --trials or --behavior'}."
        )
    columns = [name for name in selection.target if not recording.is_series(name)]
    if selection.bin_width is not None:
        return
    if not columns and selection.window is None:
        selection.bin_width = _default_width(recording)
    elif columns and selection.intervals is None and len(recording.intervals) > 1:
        table = recording.table(having=columns)
        selection.intervals = next(name for name, each in recording.intervals.items() if each is table)


def _inherit_cut(selection: Selection) -> None:
    selection.inherit("align", "baseline")
    if selection.window is None and selection.bin_width is None:
        selection.inherit("window", "bin_width")
    if selection.trials is None:
        selection.inherit("intervals")


def _default_width(recording: Recording, usual: float = DEFAULT_BIN_WIDTH) -> float:
    """For traces, the whole number of frames that is nearest to the usual width."""
    if not isinstance(recording.activity, Traces):
        return usual
    step = recording.activity.frame_step
    return round(step * max(round(usual / step), 1), 12)


def _for_every_trial(samples: Samples, recording: Recording, selection: Selection) -> Samples:
    """A row for each trial that was asked for, in the table's order. One with no window has no activity."""
    assert samples.rows is not None
    if selection.conditions:
        rows = np.sort(samples.rows)
    else:
        having = [selection.align] if selection.align else []
        rows = np.arange(len(recording.table(selection.intervals, having)))

    def in_order(values: Any, fill: Any) -> Any:
        if not np.ndim(values):
            return values
        return pd.Series(values, samples.rows).reindex(rows, fill_value=fill).to_numpy()

    return replace(
        samples,
        X=samples.X.set_axis(samples.rows).reindex(rows).reset_index(drop=True),
        rows=rows,
        starts=in_order(samples.starts, np.nan),
        duration=in_order(samples.duration, samples.usual_duration),
        groups=in_order(None if samples.groups is None else pd.factorize(samples.groups)[0], -1),
    )
