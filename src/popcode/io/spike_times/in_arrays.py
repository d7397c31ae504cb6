"""Spike times in a file of named arrays, in the layouts that labs and sorters write."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...core.checks import Floats, as_floats
from ...recordings import names
from ...recordings.recording import Recording
from ...recordings.spikes import Spikes, trains_by_unit
from ...recordings.time_units import PER_SECOND
from ...recordings.windows import with_ends
from ..arrays import Arrays, size_of, split_ragged
from ..selection import Selection
from .beside import signals_in, trial_tables_in
from .clocks import ticks_per_second, unit_in_name
from .finding import SONATA, is_padded, is_wave_clus, label_arrays, spike_arrays
from .in_cells import recording_of_cells

_RATE_NAMES = ("sample_rate", "sampling_rate", "sampling_frequency", "fs")


def spikes_in_arrays(arrays: Arrays, selection: Selection, notes: list[str]) -> Recording:
    """The spikes, with the behavior and the trials that lie beside them."""
    found = spike_arrays(arrays, selection.activity)
    name = found[0]
    if is_wave_clus(arrays, name):
        per_second = ticks_per_second(name, "ms", selection, notes)
        recording = Recording(_wave_clus(arrays.use(name), per_second, notes))
    else:
        ticks = {each: _trains(arrays, each) for each in found}
        per_second = ticks_per_second_of(arrays, name, ticks[name], selection, notes)
        trains = {each: [train / per_second for train in own] for each, own in ticks.items()}
        if len(found) > 1:
            recording = Recording(_joined(arrays, {each: own[0] for each, own in trains.items()}))
        elif len(trains[name]) == 1 and (by_unit := _by_unit(arrays, name, trains[name][0])):
            recording = Recording(Spikes(by_unit, observed=_time_support(arrays, name, by_unit)))
        else:
            recording = recording_of_cells(arrays, name, trains[name], selection, notes)
    recording.signals = signals_in(arrays, recording.spikes, per_second)
    recording.intervals = recording.intervals or trial_tables_in(arrays, recording.spikes, per_second)
    notes += arrays.unused_note()
    return recording


def _trains(arrays: Arrays, name: str) -> list[Floats]:
    """The times in a vector; or in each cell, each row of a padded matrix, or each stretch of an index."""
    arrays.used.add(name)
    value = arrays[name]
    if is_padded(arrays, name):
        return _unpadded(as_floats(name, value))
    trains = [as_floats(name, train).ravel() for train in (value if isinstance(value, list) else [value])]
    index = f"{name}_index"
    return split_ragged(name, trains[0], arrays.use(index)) if index in arrays else trains


def _unpadded(matrix: Floats) -> list[Floats]:
    """Trains lie along the axis in which times rise, and their padding is at the end."""
    matrix = np.where(matrix == 0, np.nan, matrix) if not np.isnan(matrix).any() else matrix
    rows = min(matrix, matrix.T, key=lambda turned: np.count_nonzero(np.diff(turned, axis=1) < 0))
    return [row[~np.isnan(row)] for row in rows]


def ticks_per_second_of(
    arrays: Arrays, name: str, trains: list[Floats], selection: Selection, notes: list[str]
) -> float:
    """By the unit that the array, its name or its format states, or by a sample rate beside whole numbers."""
    stated = arrays.units.get(name) or unit_in_name(names.last_part(name))
    if stated is None and (unit := arrays.nearest(["time_unit", "time_units"], name)):
        stated = str(arrays.use(unit)[0])
    if selection.time_unit or selection.sample_rate or stated in PER_SECOND:
        return ticks_per_second(name, stated, selection, notes)
    rate = arrays.nearest(_RATE_NAMES, name)
    if SONATA.fullmatch(name) and arrays.nearest(["node_ids", "gids"], name):
        stated = stated or "ms"
    elif _is_pynapple(arrays, name):
        stated = "s"
    elif rate and size_of(arrays[rate]) == 1 and not any((train % 1).any() for train in trains):
        selection = replace(selection, sample_rate=float(arrays.use(rate)[0]))
        notes.append(f"Took {name!r} as sample numbers, at the file's rate of {selection.sample_rate:g} Hz.")
    return ticks_per_second(name, stated, selection, notes)


def _by_unit(arrays: Arrays, name: str, times: Floats) -> dict[Any, Floats]:
    """Each unit's times, if a vector beside these has a unit for each spike."""
    labels = [each for each in label_arrays(arrays, name) if size_of(arrays[each]) > 1 or len(times) == 1]
    if not labels:
        return {}
    per_spike = min(labels, key=lambda each: size_of(arrays[each]) != len(times))
    trains = trains_by_unit(times, arrays.use(per_spike))
    roll = arrays.nearest(["keys", "unit_ids", "cluster_ids"], name)  # has the silent units too
    if roll is None or roll == per_spike or not set(trains) <= set(everyone := arrays.use(roll).tolist()):
        return trains
    return {unit: trains.get(unit, times[:0]) for unit in everyone}


def _joined(arrays: Arrays, trains: dict[str, Floats]) -> Spikes:
    """An array for each unit, or for each of SONATA's populations."""
    matches = {name: match for name in trains if (match := SONATA.fullmatch(name))}
    if not matches:
        return Spikes(trains)
    by_unit = {
        f"{match['population']}/{unit}": times
        for name, match in matches.items()
        for unit, times in _by_unit(arrays, name, trains[name]).items()
    }
    return Spikes(by_unit, info={"area": [label.partition("/")[0] for label in by_unit]})


def _wave_clus(rows: np.ndarray, per_second: float, notes: list[str]) -> Spikes:
    """wave_clus has a row for each spike: its cluster, or 0 for none, and its time."""
    clusters, times = rows.T
    if n_unsorted := np.count_nonzero(clusters == 0):
        notes.append(f"Left out {n_unsorted:,} spikes that wave_clus put in no cluster.")
    return Spikes.from_events(times[clusters != 0] / per_second, clusters[clusters != 0])


def _is_pynapple(arrays: Arrays, name: str) -> bool:
    return name == "t" and {"type", "index", "start", "end"} <= set(arrays)


def _time_support(arrays: Arrays, name: str, units: Any) -> dict[Any, Floats] | None:
    """``TsGroup.save`` also writes when the units were recorded."""
    if not _is_pynapple(arrays, name):
        return None
    arrays.used.add("type")
    return dict.fromkeys(units, with_ends(np.column_stack([arrays.use("start"), arrays.use("end")])))
