"""An NWB file as a recording: its units or traces, its tables of trials and events, and its behavior."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from hdmf.common import DynamicTable
from pynwb import NWBFile, TimeSeries
from pynwb.ecephys import SpikeEventSeries
from pynwb.ophys import PlaneSegmentation, RoiResponseSeries

from ...core.checks import Floats, listed, near_names
from ...recordings import names
from ...recordings.behavior import LazySignals
from ...recordings.recording import Recording
from ...recordings.signal import Signal
from ...recordings.spikes import Spikes
from ...recordings.traces import Traces
from ..spike_times.marks import ALSO_MARKS, MARKS
from .columns import as_frame, as_text
from .file import contents, opened
from .imaging import read_traces
from .marks import mark_sources, read_marks
from .series import holds_text, is_behavior, read_signal, times_of
from .units import read_units

_INVALID = "intervals/invalid_times"


def read_nwb(source: Path | NWBFile, activity: str | None = None) -> Recording:
    """``activity`` names a table of units, traces, or "marks". Behavior is read when it is used."""
    notes: list[str] = []
    with opened(source, notes) as file:
        parts = contents(file)
        invalid = _invalid_times(parts.pop(_INVALID, None), notes)
        units = {
            path: part
            for path, part in parts.items()
            if "spike_times" in getattr(part, "colnames", ()) and len(part)
        }
        traces = {path: part for path, part in parts.items() if isinstance(part, RoiResponseSeries)}
        marks = mark_sources(file)
        if names.key(activity) == MARKS or (marks and activity is None and not units and not traces):
            neurons: Spikes | Traces = read_marks(marks, invalid, notes)
        else:
            neurons = _activity(file, units, traces, activity, invalid, notes)
            notes += [ALSO_MARKS] * bool(marks)
        tables = {
            path: table
            for path, part in parts.items()
            if path not in units and (table := _events(part)) is not None
        }
        series = [path for path, part in parts.items() if is_behavior(part)]
    waveforms = [path for path, part in parts.items() if isinstance(part, SpikeEventSeries)]
    used = {*units, *traces, *tables, *series, *waveforms}
    if unused := [
        path for path, part in parts.items() if path not in used and not isinstance(part, PlaneSegmentation)
    ]:
        notes.append(f"Not used: {listed(unused)}.")
    intervals = {
        path.removeprefix("intervals/").removeprefix("events/"): table for path, table in tables.items()
    }
    recording = Recording(neurons, intervals, LazySignals(series, partial(_read_series, source)))
    recording.notes = notes
    return recording


def _read_series(source: Path | NWBFile, path: str) -> Signal:
    with opened(source, []) as file:
        return read_signal(contents(file)[path])


def _activity(
    file: NWBFile,
    units: dict[str, DynamicTable],
    traces: dict[str, RoiResponseSeries],
    name: str | None,
    invalid: Floats,
    notes: list[str],
) -> Spikes | Traces:
    """What ``name`` picks, by any part of its path; or else all the units, or failing those the traces."""
    paths = [*units, *traces]
    if not paths:
        raise ValueError("it has no table of units with spike times, and no imaging traces")
    named = None
    if name is not None:
        by_part = [path for path in paths if names.key(name) in map(names.key, path.split("/"))]
        if not (named := names.look_up(name, paths) or by_part):
            raise ValueError(f"it has no units or traces named {name!r}. {near_names(name, paths)}")
    tables = [path for path in units if named is None or path in named]
    if not tables:
        return read_traces(traces, named, invalid, notes)
    if traces:
        notes.append(f"The file also has imaging, which --activity chooses: {listed(traces)}.")
    titles = [path.rpartition("/")[2] for path in tables]
    titles = (
        titles if len(set(titles)) == len(tables) else [path.removeprefix("processing/") for path in tables]
    )
    return read_units(dict(zip(titles, map(units.get, tables), strict=True)), file.electrodes, invalid, notes)


def _invalid_times(table: DynamicTable | None, notes: list[str]) -> Floats:
    """(intervals, 2). One that lacks a start or a stop is open at that end."""
    if table is None:
        return np.empty((0, 2))
    times = as_frame(table)[["start_time", "stop_time"]].astype(float).dropna(how="all")
    if times.isna().any(axis=None):
        notes.append(
            "An invalid time lacks its start or its stop, so it reaches to that end of the recording."
        )
    return times.fillna({"start_time": -np.inf, "stop_time": np.inf}).to_numpy()


def _events(part: Any) -> pd.DataFrame | None:
    """A table of intervals or events, or a series of annotations as one. None for anything else."""
    if isinstance(part, TimeSeries) and holds_text(part):
        text = as_text(np.asarray(part.data[:]))
        return pd.DataFrame({"timestamp": times_of(part, len(text)), part.name: text})
    if not {"start_time", "timestamp"} & set(getattr(part, "colnames", ())):
        return None
    table = as_frame(part)
    if "timestamp" in table and "duration" in table and "stop_time" not in table:
        table["stop_time"] = table["timestamp"] + table["duration"]
    return table
