"""Spike times in a table: a row for each spike, or a list of them for each trial or unit."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ...core.checks import Floats, as_floats, listed
from ...recordings import names
from ...recordings.recording import Recording
from ...recordings.spikes import Spikes, trains_by_unit
from ...recordings.time_units import first_time_of, stated_unit
from ...recordings.trials import START_NAMES
from ..columns import MOST_LONG_COLUMNS, TRIAL_NAMES, UNIT_NAME, check_numbers
from ..selection import Selection
from ..tables.tidying import has_lists
from .by_trial import laid_end_to_end, restart_in_each, time_around
from .clocks import TIME_NAME, ticks_per_second, unit_in_name

_VAGUE_UNIT = ("id", "ids", "channel", "electrode")
_POPULATIONS = ("population", "area", "region", "probe", "shank", "tetrode")
_SITES = ("electrode", "channel")  # one unit may be seen on several, so these count only without the above


def spike_columns(table: pd.DataFrame) -> tuple[Any, Any] | None:
    """The columns of time and of unit, if the table has spike times. Lists of times need no unit."""
    unit = next((name for name in table if UNIT_NAME.fullmatch(names.key(name))), None)
    for name, dtype in table.dtypes.items():
        if dtype == np.dtype(object) and re.search("spike|time", names.key(name)) and has_lists(table[name]):
            return name, unit
    if table.shape[1] > MOST_LONG_COLUMNS:
        return None
    if list(table) == [0, 1]:
        is_unit = [column.dtype.kind != "f" or not (column % 1).any() for _, column in table.items()]
        if not any(is_unit):
            return None
        unit = int(table.nunique().idxmin()) if all(is_unit) else is_unit.index(True)
        return 1 - unit, unit
    time = next((name for name in table if TIME_NAME.fullmatch(names.key(name))), None)
    if unit is None and table.shape[1] <= 3:  # in a wider table, an id may number the trials
        unit = names.first_of(_VAGUE_UNIT, table)
    return None if time is None or unit is None else (time, unit)


def spikes_in_table(table: pd.DataFrame, selection: Selection, notes: list[str]) -> Recording:
    if (found := spike_columns(table)) is None:
        raise ValueError(
            f"a table of spikes needs columns such as 'unit' and 'time', but it has {listed(table)}"
        )
    time, unit = found
    notes += table.attrs.get("notes", [])
    per_second = ticks_per_second(time, unit_in_name(time) or stated_unit(table, time), selection, notes)
    if has_lists(table[time]):
        table, unit = _with_units_and_trials(table, time, unit, selection, notes)
        trains = [as_floats(f"The column {time!r}", cell).ravel() for cell in table[time]]
        return recording_of_rows(
            table.drop(columns=time), unit, [train / per_second for train in trains], notes
        )
    check_numbers(table[time])
    times = as_floats(f"The column {time!r}", table[time]) / per_second
    return _recording(table.drop(columns=time), unit, times, np.arange(len(table)), notes)


def recording_of_rows(table: pd.DataFrame, unit: Any, trains: list[Floats], notes: list[str]) -> Recording:
    """From a spike train for each row of a table, which says its unit and perhaps its trial."""
    rows = np.repeat(np.arange(len(table)), list(map(len, trains)))
    return _recording(table, unit, np.concatenate(trains), rows, notes, is_complete=True)


def _recording(
    table: pd.DataFrame,
    unit: Any,
    times: Floats,
    rows: np.ndarray,
    notes: list[str],
    is_complete: bool = False,
) -> Recording:
    """From each spike's time and row. A row with no time stands for a unit or a trial with no spikes."""
    if (is_blank := np.isnan(times)).any():
        if is_blank.all():
            raise ValueError("none of its rows has a time")
        notes.append(f"Took the {is_blank.sum():,} missing times for no spike.")
        times, rows = times[~is_blank], rows[~is_blank]
    trials, recorded = None, None
    trial = names.first_of(TRIAL_NAMES, table)
    if trial is not None and table[trial].nunique() > 1 and len(times):
        trial_of_row = pd.factorize(table[trial], sort=True, use_na_sentinel=False)[0]
        trials = _constant_within(table.drop(columns=unit), trial_of_row)
        if restart_in_each(times, trial_of_row[rows]):
            trials = laid_end_to_end(trials, times)
            times, recorded = times + trials["start_time"].to_numpy()[trial_of_row[rows]], time_around(trials)
            notes.append("Spike times restart in each trial, so the trials were laid end to end.")
            notes += [] if is_complete else ["A trial with no spikes is not in the file."]
        elif first_time_of(START_NAMES, trials) is None:
            trials = None

    unit_of_row, units = pd.factorize(_unit_labels(table, unit, notes), sort=not is_complete)
    if (unit_of_row < 0).any():
        raise ValueError(f"row {np.argmin(unit_of_row) + 1} has no unit")
    is_whole = units.dtype.kind == "f" and not (units.to_numpy() % 1).any()
    labels = (units.astype(np.int64) if is_whole else units).tolist()
    trains = trains_by_unit(times, unit_of_row[rows]) if len(times) else {}
    of_trials = [] if trials is None else table.columns.intersection(trials.columns)
    spikes = Spikes(
        {label: trains.get(at, ()) for at, label in enumerate(labels)},
        observed=None if recorded is None else dict.fromkeys(labels, recorded),
        info=_constant_within(table.drop(columns=[unit, *of_trials]), unit_of_row),
    )
    return Recording(spikes, None if trials is None else {"trials": trials})


def _with_units_and_trials(
    table: pd.DataFrame, time: Any, unit: Any, selection: Selection, notes: list[str]
) -> tuple[pd.DataFrame, Any]:
    """A table of lists with a column for the unit, and one for the trial if its rows are trials."""
    has_trial = names.first_of(TRIAL_NAMES, table) is not None
    if unit is not None:
        if not has_trial and not table[unit].is_unique and not _places(table, unit):
            table = table.assign(trial=table.groupby(unit).cumcount())  # each unit's trials, in order
        return table, unit
    labels = table.drop(columns=time)
    has_labels = has_trial or any(not column.is_unique for _, column in labels.items())
    selection.axes = selection.axes or ["trials" if has_labels else "neurons"]
    notes.append(f"Took the rows as {selection.axes[0]}; --axes trials or neurons changes that.")
    if selection.axes == ["trials"]:
        return table.assign(unit=0, **({} if has_trial else {"trial": range(len(table))})), "unit"
    is_named = labels.shape[1] and labels.iloc[:, 0].is_unique
    return (table, labels.columns[0]) if is_named else (table.assign(unit=range(len(table))), "unit")


def _unit_labels(table: pd.DataFrame, unit: Any, notes: list[str]) -> pd.Series:
    """Each row's unit. Where ids repeat across probes or populations, those become part of the label."""
    if table[unit].dtype.kind == "f":
        ids = [str(each) for each in table[unit].dropna().unique()]
        if any(each.endswith(".9") or len(each.partition(".")[2]) > 1 for each in ids):
            raise ValueError(
                f"its unit ids are decimals, such as {listed(ids, 3)}, so 1.10 would merge with 1.1. "
                "Write them as 1_10, or give the tetrode a column of its own"
            )
    if not (places := _places(table, unit)):
        return table[unit]
    notes.append(f"Unit ids repeat, so units are named {'/'.join([*places, unit])}.")
    return table[places[0]].astype(str).str.cat(table[[*places[1:], unit]].astype(str), sep="/")


def _places(table: pd.DataFrame, unit: Any) -> list[Any]:
    """The columns, such as the probe, across which unit ids repeat."""
    others = table.columns.drop(unit)
    known = [found for name in _POPULATIONS for found in names.look_up(name, others)]
    places: list[Any] = []
    for place in known or [found for name in _SITES for found in names.look_up(name, others)]:
        if table.groupby([*places, unit])[place].nunique().max() > 1:
            places.append(place)
    return places


def _constant_within(table: pd.DataFrame, codes: np.ndarray) -> pd.DataFrame:
    """A row for each code, with the columns that have one value for it."""
    firsts = np.unique(codes, return_index=True)[1] if table.shape[1] else np.arange(codes.max() + 1)
    constant = {}
    for name, column in table.items():
        values = None if has_lists(column) else pd.factorize(column)[0]
        if values is not None and (values == values[firsts][codes]).all():
            constant[name] = column.iloc[firsts].reset_index(drop=True)
    result = pd.DataFrame(constant, index=range(len(firsts)))
    result.attrs["units"] = table.attrs.get("units", {})
    return result
