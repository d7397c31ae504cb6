"""Spike times in tables and in files of arrays, where only names say what is what."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import Floats, as_floats, check_number, check_option, listed
from ..recordings import names
from ..recordings.recording import Recording
from ..recordings.spikes import Spikes
from .columns import TRIAL_NAMES, check_numbers

SECONDS = {"s": 1.0, "ms": 1e3, "us": 1e6}
_MOST_COLUMNS = 10  # a wider table has a column for each neuron
_TIME = re.compile(
    r"(?:(?:spike|spk)?(?:times?|timestamps?|samples?)|t|ts|st)[(\[]?(?P<unit>s|secs?|seconds|ms|msec|us|μs|samples?)?[)\]]?"
)
_UNIT = re.compile(
    r"(spike)?(unit|neuron|cluster|cell|node|template)s?(ids?|number|no|label|name)?|clu|gid|senders?"
)
_VAGUE_UNIT = ("id", "ids", "channel", "electrode")
_POPULATION = ("population", "probe", "shank", "tetrode", "electrode", "channel", "area", "region")


def spike_columns(table: pd.DataFrame) -> tuple[Any, Any] | None:
    """The columns of time and of unit, if the table has a row for each spike."""
    if table.shape[1] > _MOST_COLUMNS:
        return None
    if list(table) == [0, 1]:
        is_unit = [column.dtype.kind != "f" or not (column % 1).any() for _, column in table.items()]
        unit = (
            int(table.nunique().idxmin()) if all(is_unit) else is_unit.index(True) if any(is_unit) else None
        )
        return None if unit is None else (1 - unit, unit)
    time = next((name for name in table if _TIME.fullmatch(names.key(name))), None)
    vague = names.first_of(_VAGUE_UNIT, table) if table.shape[1] <= 3 else None  # or it may number trials
    unit = next((name for name in table if _UNIT.fullmatch(names.key(name))), vague)
    return None if time is None or unit is None else (time, unit)


def spikes_in_table(
    table: pd.DataFrame, time_unit: str | None, sample_rate: float | None, notes: list[str]
) -> Recording:
    if (found := spike_columns(table)) is None:
        raise ValueError(
            f"a table of spikes needs columns such as 'unit' and 'time', but it has {listed(table)}"
        )
    time, unit = found
    units = table[unit]
    population = names.first_of(_POPULATION, table.columns.drop(unit))
    if population is not None and table.groupby(unit)[population].nunique().max() > 1:
        units = table[population].astype(str) + "/" + units.astype(str)
        notes.append(f"Unit ids repeat, so units are named {population}/{unit}.")
    per_second = _per_second(time, time_unit, sample_rate, notes, table.attrs.get("units", {}).get(time))
    check_numbers(table[time])
    times, trials = _lay_out_trials(table, as_floats(f"The column {time!r}", table[time]) / per_second)
    if trials is not None:
        notes.append(
            "Spike times restart in each trial, so the trials were laid end to end. "
            "A trial with no spikes is not in the file."
        )
    return Recording(Spikes.from_events(times, units), None if trials is None else {"trials": trials})


def _lay_out_trials(table: pd.DataFrame, times: Floats) -> tuple[Floats, pd.DataFrame | None]:
    """Where times restart in each trial, lay the trials end to end. Gives the times, and the trials."""
    trial = names.first_of(TRIAL_NAMES, table)
    if trial is None or table[trial].nunique() < 2 or not np.isfinite(times).all():
        return times, None
    codes = pd.factorize(table[trial], sort=True, use_na_sentinel=False)[0]
    spans = pd.Series(times).groupby(codes).agg(["min", "max"]).sort_values("min")
    if np.mean(spans["min"].to_numpy()[1:] < spans["max"].to_numpy()[:-1]) < 0.5:
        return times, None
    trials = table.groupby(codes).first().loc[:, table.groupby(codes).nunique(dropna=False).max() <= 1]
    # Trials lie far enough apart that no window of one reaches the next.
    zeros = np.arange(len(trials)) * 10 * np.ceil(np.abs(times).max())
    return times + zeros[codes], trials.assign(start_time=zeros)


def spike_array(arrays: dict[str, Any], name: str | None = None) -> str | None:
    """The array of spike times: ``name`` if it can be one, or else the one whose own name says so."""
    if name is not None:
        name = names.find(name, arrays, "array")
        return name if _holds_trains(arrays[name]) else None
    found = [
        name
        for name, value in arrays.items()
        if _holds_trains(value)
        and (
            (
                _TIME.fullmatch(_last(name))
                and (re.search("spike|spk|unit", name.lower()) or _unit_array(arrays, name))
            )
            or (isinstance(value, list) and re.fullmatch("spikes|spiketrains?|units", _last(name)))
        )
    ]
    best = [name for name in found if _last(name) in ("times", "spiketimes")] or found
    if len(best) > 1:
        raise ValueError(f"Several arrays may be the spike times: {listed(best)}. Name one (--activity).")
    return best[0] if best else None


def spikes_in_arrays(
    arrays: dict[str, Any],
    name: str | None,
    time_unit: str | None,
    sample_rate: float | None,
    notes: list[str],
) -> Spikes:
    if (name := spike_array(arrays, name)) is None:
        raise ValueError(
            f"it has no cell array or vector of spike times. Name one (--activity) among {listed(arrays)}"
        )
    per_second = _per_second(_last(name), time_unit, sample_rate, notes)
    value = arrays[name]
    if not isinstance(value, list) and (units := _unit_array(arrays, name)):
        return Spikes.from_events(as_floats(name, value) / per_second, arrays[units])
    trains = value if isinstance(value, list) else [value]  # a cell with one unit comes as a bare array
    notes.append(
        f"Took {name!r} as the spike times of {'one unit' if len(trains) == 1 else 'units numbered from 0'}."
    )
    return Spikes({unit: as_floats(name, train) / per_second for unit, train in enumerate(trains)})


def _last(name: str) -> str:
    return names.key(re.split(r"[./]", name)[-1])


def _holds_trains(value: Any) -> bool:
    trains = value if isinstance(value, list) else [value]
    return all(
        isinstance(train, int | float)
        or (
            hasattr(train, "dtype")
            and train.dtype.kind in "iuf"
            and sum(size > 1 for size in train.shape) <= 1
        )
        for train in trains
    )


def _unit_array(arrays: dict[str, Any], times: str) -> str | None:
    """The array beside ``times`` that has each spike's unit. pynapple calls it ``index``."""
    parent = re.sub(r"[^./]*$", "", times)
    for name, value in arrays.items():
        is_named = _UNIT.fullmatch(_last(name)) or _last(name) == "index"
        if (
            is_named
            and re.sub(r"[^./]*$", "", name) == parent
            and np.ndim(value if not isinstance(value, list) else 0)
        ):
            return name
    return None


def _per_second(
    name: Any, time_unit: str | None, sample_rate: float | None, notes: list[str], stated: str | None = None
) -> float:
    """How many of the file's units of time make a second."""
    if sample_rate is not None:
        return check_number("The sample rate", sample_rate, 0, above=True)
    if time_unit is not None:
        return SECONDS[check_option("The time unit", time_unit, SECONDS)]
    if "sample" in names.key(name):
        raise ValueError(f"{name!r} holds sample numbers. Give the rate in Hz (--sample-rate)")
    match = _TIME.fullmatch(names.key(name))
    unit = (match["unit"] if match else None) or stated
    if not unit or unit == "-":
        notes.append(
            "The file doesn't state the unit of its spike times. "
            "Took them as seconds; --time-unit changes that."
        )
    return {"ms": 1e3, "msec": 1e3, "us": 1e6, "μs": 1e6}.get(unit or "s", 1.0)
