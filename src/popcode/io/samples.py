"""From any of a lab's files to activity and targets."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import listed
from ..recordings import names
from ..recordings.recording import Recording
from ..recordings.samples import Samples
from ..recordings.signal import Signal
from ..recordings.spikes import Spikes
from .array_samples import samples_in_arrays
from .columns import TIME_NAMES, check_numbers
from .selection import Selection
from .spike_lists import spike_array, spike_columns
from .spikes import as_recording, read_contents
from .table_samples import samples_in_table
from .tables import read_table

DEFAULT_BIN_WIDTH = 0.1
_QUALITY_NAMES = ("group", "quality", "KSLabel", "label")
_FOR_SPIKES = ("bin_width", "window", "align", "intervals", "trials", "behavior", "time_unit", "sample_rate")


def read_samples(
    path: str | os.PathLike, target: str | Sequence[str] | None = None, **options: Any
) -> Samples:
    """Read activity and a target that are ready for a decoder, as the commands do.

    Parameters
    ----------
    path : path
        A table with a row for each sample, a file of named arrays, or anything that
        `read_spikes` reads.
    target : str or list of str, optional
        Columns, arrays or behavior series. By default, ``"y"``. Rows where it is missing are left out.
    activity : str, optional
        The array of activity or of spike times, if it is not ``"X"``.
    neurons : list, optional
        Labels or patterns (``"unit_*"``). For spikes, also a quality (``"good"``) or ``"column=value"``.
        By default, every column that looks like a neuron, and every unit that is not labeled noise.
    where : mapping of column to value or values, optional
        The rows or trials to keep.
    groups : str, optional
        The column or array that tells trials, runs or sessions apart.
    duration : float or str, optional
        The seconds that a row covers, or the column or array that has them.
    period : float, optional
        The period of an angle.
    window, align, intervals : optional
        For spikes: see `Recording.by_trial`.
    bin_width : float, optional
        For spikes: count in time bins of this many seconds. A behavior series has 0.1 by default.
    trials, behavior : path, optional
        For spikes: a table of trials, or one with a ``time`` column and a column for each series.
    sheet : str, optional
        A workbook's sheet.
    time_unit, sample_rate : optional
        See `read_spikes`.

    Returns
    -------
    Samples
        Its ``notes`` and ``left_out`` say what was assumed and dropped.
    """
    return select_samples(path, Selection(target, **options))


def select_samples(
    path: str | os.PathLike, selection: Selection, fitted: Mapping[str, Any] | None = None
) -> Samples:
    """As `read_samples`. ``fitted`` has a fit's options, which are defaults where they can apply."""
    contents = read_contents(path, sheet=selection.sheet, sample_rate=selection.sample_rate)
    defaults = {name: value for name, value in (fitted or {}).items() if getattr(selection, name) is None}
    if isinstance(contents, dict) and names.look_up(defaults.get("activity"), contents):
        selection.activity = defaults["activity"]
    selection.axes = selection.axes or defaults.get("axes")
    if selection.fitted_neurons is None and isinstance(contents, dict) and defaults.get("neurons"):
        selection.neurons = defaults["neurons"]
    if holds_spikes(contents, selection):
        vars(selection).update({name: defaults[name] for name in _FOR_SPIKES if name in defaults})
        recording = as_recording(
            path, contents, selection.activity, selection.time_unit, selection.sample_rate
        )
        return _samples_in_recording(recording, selection)
    if unused := [name for name in _FOR_SPIKES if getattr(selection, name) is not None]:
        raise ValueError(
            f"{listed(unused)} can be set only for spike times, and {path} has rows that are already counted."
        )
    samples = (samples_in_arrays if isinstance(contents, dict) else samples_in_table)(contents, selection)  # type: ignore[arg-type]
    return samples.with_target_only() if selection.needs_target else samples


def holds_spikes(contents: Any, selection: Selection) -> bool:
    """Whether a file's contents are spike times, and not rows of counts."""
    is_cut = any(getattr(selection, name) is not None for name in _FOR_SPIKES)
    if isinstance(contents, pd.DataFrame):
        # Two columns with no header could also be a target and a neuron, or two neurons.
        may_be_rows = selection.target in (["0"], ["1"]) or (selection.n_fitted == 2 and not is_cut)
        return spike_columns(contents) is not None and not (list(contents) == [0, 1] and may_be_rows)
    if isinstance(contents, dict):
        if selection.activity is None:
            return "X" not in contents and spike_array(contents) is not None
        found = spike_array(contents, selection.activity)
        return found is not None and (is_cut or isinstance(contents[found], list))
    return True


def _samples_in_recording(recording: Recording, selection: Selection) -> Samples:
    if selection.trials is not None:
        recording.intervals["trials"] = trials = read_table(selection.trials)
        recording.notes += trials.attrs["notes"]
    if selection.behavior is not None:
        recording.signals = _read_behavior(selection.behavior)
    if selection.duration is not None:
        raise ValueError(
            "Spike times have no duration to set. Give a window (--window) or a bin width (--bin)."
        )
    target = selection.target if selection.needs_target else None
    if selection.needs_target and not target:
        known = [*(column for table in recording.intervals.values() for column in table), *recording.signals]
        raise ValueError(
            f"Say what to decode (--target): {listed(known, 20) or 'a column of --trials or --behavior'}."
        )
    all_units = recording.spikes.units.tolist()
    recording.spikes, reason = _choose_units(recording.spikes, selection)

    cut = {name: getattr(selection, name) for name in ("window", "align", "where", "intervals", "period")}
    is_series = bool(target) and all(names.look_up(name, recording.signals) for name in target or ())
    if selection.bin_width is None and is_series and selection.window is None:
        selection.bin_width = DEFAULT_BIN_WIDTH
    if selection.bin_width is None:
        samples = recording.by_trial(target, groups=selection.groups, **cut)
    else:
        samples = recording.by_time(selection.bin_width, target, groups=selection.groups, **cut)
    kept = set(recording.spikes.units.tolist())
    samples.left_out = {unit: reason for unit in all_units if unit not in kept}
    if selection.fitted_neurons is not None:
        samples.neurons = list(selection.fitted_neurons)
        samples.X = samples.X.iloc[:, selection.pick(list(samples.X))].set_axis(samples.neurons, axis=1)
    return samples


def _choose_units(spikes: Spikes, selection: Selection) -> tuple[Spikes, str]:
    """The units to count, and why the others are left out."""
    if selection.fitted_neurons is not None:
        return spikes, ""
    quality = names.first_of(_QUALITY_NAMES, spikes.info.select_dtypes(exclude="number"))
    grades = [] if quality is None else spikes.info[quality].unique().tolist()
    if selection.neurons is None:
        has_noise = "noise" in grades and len(grades) > 1
        return spikes.select(
            **{quality: np.setdiff1d(grades, "noise")}
        ) if has_noise else spikes, "labeled noise"
    labels = []
    where: dict[str, list[str]] = {}
    for wanted in map(str, selection.neurons):
        column, _, value = wanted.rpartition("=")
        if column or names.look_up(value, grades):
            where.setdefault(column or quality, []).append(value)
        else:
            labels.append(wanted)
    return spikes.select(labels or None, **where), "not chosen"


def _read_behavior(path: str | os.PathLike) -> dict[str, Signal]:
    table = read_table(path)
    time = names.first_of(TIME_NAMES, table)
    if time is None:
        raise ValueError(f"{path} needs a column 'time', in seconds, but has {listed(table)}.")
    table = table.dropna(subset=time)
    for _, column in table.items():
        check_numbers(column, unless_text=column.name != time)
    return {
        str(name): Signal(table[time], table[name]) for name in table.select_dtypes("number") if name != time
    }
