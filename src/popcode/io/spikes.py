"""Spike times and imaging traces from any of the files that hold them."""

import os
from collections.abc import Sequence
from typing import Any

from ..recordings.marked import MarkedSpikes
from ..recordings.recording import Recording
from ..recordings.spikes import Spikes
from .contents import read_contents
from .selection import Selection
from .spike_times.marks import MARKS


def read_spikes(
    path: Any,
    *,
    name: str | None = None,
    time_unit: str | None = None,
    sample_rate: float | None = None,
    axes: str | Sequence[str] | None = None,
) -> Spikes:
    """Read sorted spike times. No code in the file is run, and nothing is written.

    Parameters
    ----------
    path : path, NWBFile or list of neo SpikeTrain
        An NWB 2 file, a Phy or Kilosort folder, a MAT, NPZ or HDF5 file, or a table of spike times.
    name : str, optional
        The array of spike times, as in ``"cell_metrics.spikes.times"``, or one of NWB's tables of units.
        By default, the array is found by its name, and every table is read.
    time_unit : {"s", "ms", "us"}, optional
        The unit of the times in a table or an array. By default, the one that it states, or else seconds.
    sample_rate : float, optional
        In Hz, where times are sample numbers. A Phy folder's ``params.py`` gives its own.
    axes : str, optional
        What the cells of a cell array, or a table's rows of times, stand for: ``"neurons"``, ``"trials"``,
        ``"neurons,trials"`` or ``"trials,neurons"``.
    """
    return read_recording(path, name=name, time_unit=time_unit, sample_rate=sample_rate, axes=axes).spikes


def read_marks(path: Any, *, time_unit: str | None = None, sample_rate: float | None = None) -> MarkedSpikes:
    """Read unsorted spikes, with the features of their waveforms.

    Parameters
    ----------
    path : path or NWBFile
        An NWB 2 file with a ``FeatureExtraction`` or a ``SpikeEventSeries`` for each electrode, a table with
        a row for each spike, or a MAT, NPZ or HDF5 file with arrays of times, electrodes and marks.
    time_unit, sample_rate : optional
        As in `read_spikes`.
    """
    marked = read_recording(path, name=MARKS, time_unit=time_unit, sample_rate=sample_rate).activity
    assert isinstance(marked, MarkedSpikes)
    return marked


def read_recording(
    path: Any,
    *,
    name: str | None = None,
    time_unit: str | None = None,
    sample_rate: float | None = None,
    axes: str | Sequence[str] | None = None,
    frame_times: str | os.PathLike | None = None,
) -> Recording:
    """As `read_spikes`, or imaging traces from NWB or suite2p, with the file's trials and behavior.

    Every unit and imaged region is read; `Recording.select` drops the noise. For imaging, ``name`` chooses
    the traces, and suite2p's frames are timed by their ``sample_rate`` or by a file of ``frame_times``.
    """
    selection = Selection(
        activity=name, time_unit=time_unit, sample_rate=sample_rate, axes=axes, frame_times=frame_times
    )
    recording = read_contents(path, selection, wants_recording=True)
    assert isinstance(recording, Recording)
    return recording
