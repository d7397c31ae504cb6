"""NWB 2 files, read as the HDF5 files that they are."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from ..recordings.recording import Recording
from ..recordings.signal import Signal
from ..recordings.spikes import Spikes
from ..recordings.windows import subtract
from .errors import reading
from .spike_lists import split_ragged

MOST_DIMENSIONS = 16  # a wider series is a recording of the brain, and not behavior
_NEURAL_SERIES = ("ElectricalSeries", "SpikeEventSeries")


def read_nwb_spikes(path: str | os.PathLike) -> Spikes:
    """The units table, with the file's invalid times taken out of every unit's observed intervals."""
    with _open(path) as file:
        table = file.get("units") or next(
            (group for _, group in _groups(file) if _type(group) == "Units"), None
        )
        if table is None or "spike_times" not in table:
            raise ValueError("it has no table of units with spike times")
        units = table["id"][()].tolist()
        if len(set(units)) < len(units):
            raise ValueError("the ids of its units repeat")
        observed = _ragged(table, "obs_intervals", units) if "obs_intervals" in table else {}
        if (invalid := file.get("intervals/invalid_times")) is not None:
            gaps = np.column_stack([invalid["start_time"], invalid["stop_time"]])
            observed = {unit: subtract(observed.get(unit, [-np.inf, np.inf]), gaps) for unit in units}
        return Spikes(_ragged(table, "spike_times", units), observed=observed, info=_columns(table))


def read_nwb(path: str | os.PathLike) -> Recording:
    """The units, every interval table and every behavior series. A series is read when it is used."""
    spikes = read_nwb_spikes(path)
    intervals, series = {}, []
    with _open(path) as file:
        for name, group in _groups(file):
            if "start_time" in group and "stop_time" in group and name != "intervals/invalid_times":
                intervals[name.removeprefix("intervals/")] = pd.DataFrame(
                    _columns(group), pd.Index(group["id"][()], name="id")
                )
            elif _is_behavior(group):
                series.append(name)
    return Recording(spikes, intervals, _SeriesOnDisk(Path(path), series))


class _SeriesOnDisk(Mapping[str, Signal]):
    def __init__(self, path: Path, names: list[str]) -> None:
        self.path, self.names = path, names

    def __getitem__(self, name: str) -> Signal:
        if name not in self.names:
            raise KeyError(name)
        with _open(self.path) as file:
            return _signal(file[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


@contextmanager
def _open(path: str | os.PathLike) -> Iterator[h5py.File]:
    with reading(path, "NWB 2"), h5py.File(path, "r") as file:
        if _type(file) != "NWBFile":
            raise ValueError("it has no NWBFile at its root. It may be NWB 1, which must be converted first")
        yield file


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _type(group: h5py.Group) -> str:
    return _text(group.attrs.get("neurodata_type", ""))


def _groups(file: h5py.File) -> Iterator[tuple[str, h5py.Group]]:
    names: list[str] = []
    file.visit(names.append)
    for name in names:
        if not name.startswith(("specifications", "general")) and file.get(name, getclass=True) is h5py.Group:
            yield name, file[name]


def _ragged(table: h5py.Group, name: str, rows: list[Any]) -> dict[Any, np.ndarray]:
    """A column in which each row has its own number of values. Its index holds each row's end."""
    values, ends = table[name][()], table[f"{name}_index"][()]
    if len(ends) != len(rows):
        raise ValueError(f"{name}_index has {len(ends)} entries for {len(rows)} units")
    return dict(zip(rows, split_ragged(name, values, ends), strict=False))


def _columns(table: h5py.Group) -> dict[str, np.ndarray]:
    """The columns that have one number or one text in each row. Lists of text, such as tags, are joined."""
    ids = table["id"][()].tolist()
    columns = {}
    for name in map(_text, table.attrs.get("colnames", list(table))):
        column = table.get(name)
        if name == "id" or not isinstance(column, h5py.Dataset) or column.ndim != 1:
            continue
        is_text = h5py.check_string_dtype(column.dtype) is not None
        if f"{name}_index" in table:
            if is_text:
                lists = _ragged(table, name, list(range(len(ids)))).values()
                columns[name] = np.array([",".join(map(_text, cells)) for cells in lists], dtype=object)
        elif is_text or column.dtype.kind in "biuf":
            if len(column) != len(ids):
                raise ValueError(f"{column.name} has {len(column)} values for {len(ids)} rows")
            columns[name] = column.asstr("utf-8")[()] if is_text else column[()]
    return columns


def _is_behavior(group: h5py.Group) -> bool:
    data = group.get("data")
    return (
        isinstance(data, h5py.Dataset)
        and ("timestamps" in group or "starting_time" in group)
        and data.dtype.kind in "biuf"
        and (data.ndim == 1 or (data.ndim == 2 and data.shape[1] <= MOST_DIMENSIONS))
        and _type(group) not in _NEURAL_SERIES
    )


def _signal(group: h5py.Group) -> Signal:
    data = group["data"]
    values = data[()].astype(np.float64) * data.attrs.get("conversion", 1) + data.attrs.get("offset", 0)
    if values.shape[1:] == (1,):
        values = values[:, 0]
    if "timestamps" in group:
        times = group["timestamps"][()]
    else:
        start = group["starting_time"]
        times = float(start[()]) + np.arange(len(values)) / float(start.attrs["rate"])
    # Degrees also measure gaze and screens, so they are an angle only where the file says it is a direction.
    unit = _text(data.attrs.get("unit", "")).lower()
    period = None
    if values.ndim == 1 and unit in ("radians", "radian", "rad"):
        period = 2 * np.pi
    elif values.ndim == 1 and unit.startswith("deg") and _type(group.parent) == "CompassDirection":
        period = 360.0
    is_timed = ~np.isnan(times) if len(times) == len(values) else slice(None)
    return Signal(times[is_timed], values[is_timed], period=period)
