"""Spike times in tables and in files of arrays, where only names say what is what."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import Floats, as_floats, check_number, check_option, listed
from ..recordings import names
from ..recordings.recording import Recording
from ..recordings.spikes import Spikes
from .arrays import loaded, shape_of, siblings
from .columns import MOST_LONG_COLUMNS, TRIAL_NAMES, UNIT_NAME, check_numbers

_PER_SECOND = {
    spelling: 1e3**power
    for power, spellings in enumerate(
        ["s sec secs seconds", "ms msec milliseconds", "us μs usec microseconds", "ns nanoseconds"]
    )
    for spelling in spellings.split()
}
_TIME = re.compile(
    r"(?:(?:spike|spk)?(?:times?|timestamps?|samples?)|t|ts|st)"
    rf"(?:[(\[]?(?:in)?(?P<unit>{'|'.join(_PER_SECOND)}|samples?)[)\]]?)?"
)
_VAGUE_UNIT = ("id", "ids", "channel", "electrode")
_SPIKE_LABELS = ("spike_ids", "spike_labels", "ids", "id", "labels")
_POPULATIONS = ("population", "area", "region", "probe", "shank", "tetrode")
_SITES = ("electrode", "channel")  # one unit may be seen on several, so these count only without the above
_RATE_NAMES = ("sample_rate", "sampling_rate", "sampling_frequency", "fs")


def spike_columns(table: pd.DataFrame) -> tuple[Any, Any] | None:
    """The columns of time and of unit, if the table has a row for each spike."""
    if table.shape[1] > MOST_LONG_COLUMNS:
        return None
    if list(table) == [0, 1]:
        is_unit = [column.dtype.kind != "f" or not (column % 1).any() for _, column in table.items()]
        unit = (
            int(table.nunique().idxmin()) if all(is_unit) else is_unit.index(True) if any(is_unit) else None
        )
        return None if unit is None else (1 - unit, unit)
    time = next((name for name in table if _TIME.fullmatch(names.key(name))), None)
    vague = names.first_of(_VAGUE_UNIT, table) if table.shape[1] <= 3 else None  # or it may number trials
    unit = next((name for name in table if UNIT_NAME.fullmatch(names.key(name))), vague)
    return None if time is None or unit is None else (time, unit)


def spikes_in_table(
    table: pd.DataFrame, time_unit: str | None, sample_rate: float | None, notes: list[str]
) -> Recording:
    if (found := spike_columns(table)) is None:
        raise ValueError(
            f"a table of spikes needs columns such as 'unit' and 'time', but it has {listed(table)}"
        )
    time, unit = found
    units = _unit_labels(table, unit, notes)
    per_second = _per_second(time, time_unit, sample_rate, notes, table.attrs.get("units", {}).get(time))
    check_numbers(table[time])
    times, trials = _lay_out_trials(table, as_floats(f"The column {time!r}", table[time]) / per_second)
    if trials is not None:
        notes.append(
            "Spike times restart in each trial, so the trials were laid end to end. "
            "A trial with no spikes is not in the file."
        )
    return Recording(Spikes.from_events(times, units), None if trials is None else {"trials": trials})


def _unit_labels(table: pd.DataFrame, unit: Any, notes: list[str]) -> pd.Series:
    """Each spike's unit. Where ids repeat across probes or populations, those become part of the label."""
    if table[unit].dtype.kind == "f":
        ids = [str(each) for each in table[unit].dropna().unique()]
        if any(each.endswith(".9") or len(each.partition(".")[2]) > 1 for each in ids):
            raise ValueError(
                f"its unit ids are decimals, such as {listed(ids, 3)}, so 1.10 would merge with 1.1. "
                "Write them as 1_10, or give the tetrode a column of its own"
            )
    others = table.columns.drop(unit)
    places = [found for name in _POPULATIONS for found in names.look_up(name, others)]
    parts = [unit]
    for place in places or [found for name in _SITES for found in names.look_up(name, others)]:
        if table.groupby(parts)[place].nunique().max() > 1:
            parts.insert(-1, place)
    if len(parts) == 1:
        return table[unit]
    notes.append(f"Unit ids repeat, so units are named {'/'.join(parts)}.")
    return table[parts[0]].astype(str).str.cat(table[parts[1:]].astype(str), sep="/")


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
    trains = [name for name, value in arrays.items() if _holds_trains(value)]
    found = [name for name in trains if _is_named_as_spikes(arrays, name)]
    if not found and all(len(shape_of(value)) < 2 for value in arrays.values()):
        cells = [name for name in trains if isinstance(arrays[name], list)]
        found = [name for name in cells if len(set(map(np.size, arrays[name]))) > 1]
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
    value, beside = arrays[name], siblings(arrays, name)
    rate = beside.get(names.first_of(_RATE_NAMES, beside))
    trains = value if isinstance(value, list) else [value]  # a cell with one unit comes as a bare array
    is_unstated = not (time_unit or sample_rate or _stated_unit(_last(name)) in _PER_SECOND)
    if (
        is_unstated
        and rate is not None
        and np.size(rate) == 1
        and not any(np.any(np.mod(own, 1)) for own in trains)
    ):
        sample_rate = np.ravel(rate)[0]
        notes.append(f"Took {name!r} as sample numbers, at the file's rate of {sample_rate} Hz.")
    per_second = _per_second(_last(name), time_unit, sample_rate, notes)
    trains = [as_floats(name, train).ravel() / per_second for train in trains]
    if (ends := arrays.get(f"{name}_index")) is not None:
        trains = split_ragged(name, trains[0], np.ravel(ends))
    labels = _unit_arrays(beside, *_SPIKE_LABELS)
    if len(trains) == 1 and (per_spike := [each for each in labels if np.prod(each.shape) > 1]):
        units = min(per_spike, key=lambda each: np.prod(each.shape) != len(trains[0]))
        return Spikes.from_events(trains[0], loaded(units))
    for units in (loaded(each).ravel().tolist() for each in labels if np.prod(each.shape) == len(trains) > 1):
        if len(set(units)) == len(trains):
            return Spikes(dict(zip(units, trains, strict=True)))
    notes.append(
        f"Took {name!r} as the spike times of {'one unit' if len(trains) == 1 else 'units numbered from 0'}."
    )
    return Spikes(dict(enumerate(trains)))


def split_ragged(name: str, values: np.ndarray, ends: np.ndarray) -> list[np.ndarray]:
    """The rows of a flat array, given where each ends."""
    ends = ends.astype(np.int64)
    if (np.diff(ends, prepend=0) < 0).any():
        raise ValueError(f"{name}_index runs backward")
    if len(ends) and ends[-1] != len(values):
        raise ValueError(f"{name}_index ends at {ends[-1]:,}, but {name} has {len(values):,} values")
    return np.split(values, ends[:-1])


def _is_named_as_spikes(arrays: dict[str, Any], name: str) -> bool:
    value = arrays[name]
    if re.fullmatch("spikes|spiketrains?|units", _last(name)):  # one unit's times rise, and its counts don't
        return isinstance(value, list) or (_last(name) != "units" and _rises(value))
    return bool(_TIME.fullmatch(_last(name))) and (
        bool(re.search("spike|spk|unit", name.lower()))
        or any(each.shape == shape_of(value) for each in _unit_arrays(siblings(arrays, name)))
    )


def _rises(times: Any) -> bool:
    return bool((np.diff(np.ravel(times).astype(float)) > 0).all())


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


def _unit_arrays(beside: dict[str, Any], *vague: str) -> list[Any]:
    """The arrays that may label units or spikes. pynapple calls its labels ``index``."""
    found = [name for name in beside if UNIT_NAME.fullmatch(names.key(name)) or name == "index"]
    found += [name for each in vague for name in names.look_up(each, beside)]
    values = [beside[name] for name in found if shape_of(beside[name])]
    return [
        np.array(value) if isinstance(value, list) else value
        for value in values
        if not isinstance(value, list) or not any(map(np.ndim, value))
    ]


def _stated_unit(name: Any) -> str | None:
    match = _TIME.fullmatch(names.key(name))
    return "samples" if "sample" in names.key(name) else match and match["unit"]


def _per_second(
    name: Any, time_unit: str | None, sample_rate: float | None, notes: list[str], stated: str | None = None
) -> float:
    """How many of the file's units of time make a second."""
    if sample_rate is not None:
        return check_number("The sample rate", sample_rate, 0, above=True)
    stated = _stated_unit(name) or names.key(stated or "").strip("-")
    if time_unit is not None:
        per_second = _PER_SECOND[check_option("The time unit", time_unit, ("s", "ms", "us"))]
        if _PER_SECOND.get(stated, per_second) != per_second:
            raise ValueError(f"{name!r} is in {stated}, but the time unit (--time-unit) is {time_unit}")
        return per_second
    if stated and stated not in _PER_SECOND:
        raise ValueError(f"{name!r} is in {stated}. Give how many make a second (--sample-rate)")
    if not stated:
        notes.append(
            "The file doesn't state the unit of its spike times. "
            "Took them as seconds; --time-unit changes that."
        )
    return _PER_SECOND[stated or "s"]
