"""The behavior and the trials that a file of arrays has beside its spike times."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ...core.checks import Floats, as_floats
from ...recordings.signal import MOST_DIMENSIONS, Signal
from ...recordings.spikes import Spikes
from ...recordings.time_units import CLOCK_NAMES, first_time_of
from ...recordings.trials import START_NAMES
from ..arrays import Arrays, is_vector, parent_of, shape_of, short_name, size_of


def signals_in(arrays: Arrays, spikes: Spikes, per_second: float) -> dict[str, Signal]:
    """The arrays of numbers that are as long as a clock beside them."""
    signals = {}
    for clock in [*time_vectors(arrays, CLOCK_NAMES), *_clocks_of_series(arrays)]:
        times = _in_seconds(arrays, clock, spikes, per_second)
        series = _as_long_as(arrays, clock, MOST_DIMENSIONS) if (np.diff(times) >= 0).all() else {}
        for name, values in series.items():
            if values.dtype.kind in "biuf":
                signals[name] = Signal(times, values, unit=arrays.units.get(name))
                arrays.used |= {clock, name}
    return signals


def trial_tables_in(arrays: Arrays, spikes: Spikes, per_second: float) -> dict[str, pd.DataFrame]:
    """The vectors that are as long as a start time beside them, as a table named for their struct."""
    tables = {}
    for start in time_vectors(arrays, START_NAMES):
        columns = _as_long_as(arrays, start, 1)
        table = pd.DataFrame({short_name(name): values for name, values in columns.items()})
        table["start_time"] = _in_seconds(arrays, start, spikes, per_second)
        if table["start_time"].max() < np.nanmax(arrays.in_memory(start)):  # its other times are in ticks too
            unit = {1e3: "ms", 1e6: "us"}.get(arrays.per_second(start) or per_second, "samples")
            table.attrs["units"] = dict.fromkeys(table.columns.drop("start_time"), unit)
        tables[parent_of(start)[:-1] or "trials"] = table
        arrays.used |= {start, *columns}
    return tables


def time_vectors(arrays: Arrays, usual: Iterable[str]) -> list[str]:
    """The unused vectors of numbers, one in each struct or group at most, with one of some usual names."""
    found = []
    for parent in dict.fromkeys(map(parent_of, arrays)):
        free = {short: name for short, name in arrays.beside(parent).items() if name not in arrays.used}
        name = free.get(first_time_of(usual, free), "")
        is_vector = name and arrays.is_plain(name) and len(shape_of(arrays[name])) == 1
        if is_vector and size_of(arrays[name]) > 1 and arrays.stacked(name).dtype.kind in "iuf":
            found.append(name)
    return found


def _clocks_of_series(arrays: Arrays) -> list[str]:
    """The unused vectors that are named for another array, as ``position_time`` is for ``position``."""
    clocks = [f"{name}_{clock}" for name in arrays.unused() for clock in CLOCK_NAMES]
    return [
        clock
        for clock in clocks
        if clock in arrays
        and clock not in arrays.used
        and arrays.is_plain(clock)
        and is_vector(arrays[clock])
    ]


def _as_long_as(arrays: Arrays, vector: str, most_columns: int) -> dict[str, np.ndarray]:
    """The unused arrays beside a vector that have a value, or a row of a few, for each of its own."""
    n_rows, found = size_of(arrays[vector]), {}
    for name in arrays.beside(vector).values():
        shape = shape_of(arrays[name])
        fits = n_rows in shape and len(shape) <= 2 and np.prod(shape) <= n_rows * most_columns
        if fits and name not in {vector, *arrays.used} and (len(shape) == 2 or arrays.is_plain(name)):
            values = arrays.in_memory(name)
            found[name] = values if len(values) == n_rows else values.T
    return found


def _in_seconds(arrays: Arrays, name: str, spikes: Spikes, per_second: float) -> Floats:
    """Times with no stated unit are in seconds or in the spikes' unit, whichever ends nearer to those."""
    times = as_floats(name, arrays.in_memory(name))
    if (stated := arrays.per_second(name)) or not spikes.n_spikes:
        return times / (stated or 1)
    is_in_ticks = abs(np.nanmax(times)) > abs(spikes.span[1]) * np.sqrt(per_second)
    return times / per_second if is_in_ticks else times
