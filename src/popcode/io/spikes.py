"""Spike times from any of the files that hold them."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from ..recordings.recording import Recording
from ..recordings.spikes import Spikes
from .arrays import ARRAY_SUFFIXES, HDF5_SUFFIXES, read_arrays, root_attributes
from .columns import widened
from .errors import reading
from .phy import phy_folder, read_phy
from .spike_lists import spikes_in_arrays, spikes_in_table
from .tables import read_table


def read_spikes(
    path: str | os.PathLike,
    *,
    name: str | None = None,
    time_unit: str | None = None,
    sample_rate: float | None = None,
) -> Spikes:
    """Read sorted spike times. No code in the file is run, and nothing is written.

    Parameters
    ----------
    path : path
        An NWB 2 file, a Phy or Kilosort folder, a MAT, NPZ or HDF5 file, or a table of unit and time.
    name : str, optional
        The array of spike times in a MAT, NPZ or HDF5 file, as in ``"cell_metrics.spikes.times"``.
        By default it is found by its name.
    time_unit : {"s", "ms", "us"}, optional
        The unit of the times in a table or an array. By default, the one in its name, or else seconds.
    sample_rate : float, optional
        In Hz, where times are sample numbers. A Phy folder's ``params.py`` gives its own.
    """
    if is_nwb(Path(path)):
        from .nwb import read_nwb_spikes

        return read_nwb_spikes(path)
    return read_recording(path, name=name, time_unit=time_unit, sample_rate=sample_rate).spikes


def read_recording(
    path: str | os.PathLike,
    *,
    name: str | None = None,
    time_unit: str | None = None,
    sample_rate: float | None = None,
) -> Recording:
    """As `read_spikes`, with the interval tables and the behavior series that an NWB file has."""
    return as_recording(path, read_contents(path, sample_rate=sample_rate), name, time_unit, sample_rate)


def read_contents(
    path: str | os.PathLike, *, sheet: str | None = None, sample_rate: float | None = None
) -> Recording | pd.DataFrame | dict[str, Any]:
    """What any file holds, by its suffix: a recording, a table, or named arrays."""
    path = Path(path)
    if is_nwb(path):
        from .nwb import read_nwb

        return read_nwb(path)
    if folder := phy_folder(path):
        return Recording(read_phy(folder, sample_rate))
    if path.is_dir() or path.suffix.lower() in ARRAY_SUFFIXES:
        return read_arrays(path)
    return widened(read_table(path, sheet=sheet))


def as_recording(
    path: str | os.PathLike, contents: Any, name: str | None, time_unit: str | None, sample_rate: float | None
) -> Recording:
    """The recording in what `read_contents` found in ``path``."""
    if isinstance(contents, Recording):
        return contents
    notes: list[str] = []
    with reading(path, "spike times"):
        if isinstance(contents, pd.DataFrame):
            recording = spikes_in_table(contents, time_unit, sample_rate, notes)
        else:
            recording = Recording(spikes_in_arrays(contents, name, time_unit, sample_rate, notes))
    recording.notes = notes
    return recording


def is_nwb(path: Path) -> bool:
    if path.suffix.lower() not in HDF5_SUFFIXES:
        return path.suffix.lower() == ".nwb"
    return "nwb_version" in root_attributes(path)
