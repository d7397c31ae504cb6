"""What any source holds, by its format: a recording, a table, or named arrays."""

import os
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from ..recordings import names
from ..recordings.recording import Recording
from .arrays import ARRAY_SUFFIXES, HDF5_SUFFIXES, Arrays, parent_of, read_arrays, root_attributes, shape_of
from .errors import reading
from .phy import phy_folder, read_phy
from .selection import Selection
from .spike_times.finding import holds_spike_arrays
from .spike_times.in_arrays import spikes_in_arrays
from .spike_times.in_tables import spike_columns, spikes_in_table
from .spike_times.marks import (
    ALSO_MARKS,
    MARKS,
    is_sorted,
    mark_arrays,
    mark_columns,
    marks_in_arrays,
    marks_in_table,
    wants_marks,
)
from .suite2p import is_suite2p, read_suite2p, read_suite2p_mat, suite2p_planes
from .tables.long import widened
from .tables.reading import TableReader

Source: TypeAlias = Any  # a path, an open pynwb.NWBFile, or a list of neo's spike trains
Contents: TypeAlias = Recording | pd.DataFrame | Arrays

# The options that would be ignored in each format, which are refused instead.
_UNUSABLE = {
    "NWB": ("time_unit", "sample_rate", "frame_times", "axes", "absent"),
    "neo": ("activity", "time_unit", "sample_rate", "frame_times", "axes", "absent"),
    "Phy": ("activity", "time_unit", "frame_times", "axes", "absent"),
    "suite2p": ("time_unit", "axes", "absent"),
    "arrays": (),
    "table": ("activity", "frame_times"),
}
_CUTS = ("bin_width", "window", "align", "intervals", "trials", "behavior", "time_unit", "sample_rate")


def read_contents(source: Source, selection: Selection, *, wants_recording: bool = False) -> Contents:
    """Spike times in a table or in arrays become a recording; ``wants_recording`` insists on them."""
    selection.format = form = format_of(source)
    unusable = [
        name
        for name in _UNUSABLE[form]
        if not (form == "table" and name == "activity" and wants_marks(selection))
    ]
    selection.refuse(unusable, f"can't be set for {form} input, where it would have no effect")
    if selection.is_like_the_fit:
        selection.inherit("activity", "absent")
    if selection.fitted is not None and selection.fitted.options.get("layout") == MARKS:
        selection.activity = MARKS  # in whatever format the fit's were
    if form == "NWB":
        from .nwb.recording import read_nwb

        return read_nwb(Path(source) if is_path(source) else source, selection.activity)
    if form == "neo":
        return Recording(source)
    path = Path(source)
    if form == "Phy":
        return Recording(read_phy(phy_folder(path) or path, selection.sample_rate))
    if form == "suite2p":
        return read_suite2p(suite2p_planes(path), selection)

    contents = _read_arrays(path, selection) if form == "arrays" else _table_reader(selection).read(path)
    if isinstance(contents, pd.DataFrame):
        contents = widened(contents, selection.absent)
    elif is_suite2p(contents) and not any(names.look_up(name, contents) for name in selection.target or ()):
        return read_suite2p_mat(path, contents, selection)
    selection.refuse(["frame_times"], "is for suite2p's output")
    if _takes_marks(contents, selection):
        return _as_recording(path, contents, selection, as_marks=True)
    return (
        _as_recording(path, contents, selection)
        if wants_recording or _holds_spikes(contents, selection)
        else contents
    )


def is_path(source: Source) -> bool:
    return isinstance(source, str | os.PathLike)


def format_of(source: Source) -> str:
    """One of "NWB", "neo", "Phy", "suite2p", "arrays" and "table"."""
    if hasattr(source, "session_start_time"):
        return "NWB"
    if not is_path(source):
        if not hasattr(source, "__len__") or not all(hasattr(train, "t_stop") for train in source):
            raise ValueError(
                f"Give a path, an open NWBFile or neo's spike trains, not a {type(source).__name__}."
            )
        return "neo"
    path = Path(source)
    suffix = path.suffix.lower()
    is_hdf5_nwb = suffix in HDF5_SUFFIXES and "nwb_version" in root_attributes(path)
    if suffix == ".nwb" or is_hdf5_nwb or (path / ".zgroup").exists():
        return "NWB"
    if (path / "zarr.json").exists():
        raise ValueError(f"{path} is in version 3 of Zarr, and popcode reads version 2. Export it as HDF5.")
    if phy_folder(path):
        return "Phy"
    if suite2p_planes(path):
        return "suite2p"
    return "arrays" if path.is_dir() or suffix in ARRAY_SUFFIXES else "table"


def folders_of(path: Path) -> list[Path]:
    """The file or the folders that reading ``path`` uses, which no output may change."""
    return [phy_folder(path) or path, *suite2p_planes(path)]


def _table_reader(selection: Selection) -> TableReader:
    labels = None if selection.fitted is None else selection.fitted.names
    return TableReader(selection.sheet, selection.decimal, labels, keep_empty_rows=not selection.needs_target)


def _read_arrays(path: Path, selection: Selection) -> Arrays | pd.DataFrame:
    """A file's arrays, or the MATLAB table among them that has the activity."""
    arrays = read_arrays(path)
    is_inherited = selection.fitted is not None and selection.activity == selection.fitted.options.get(
        "activity"
    )
    if (
        is_inherited
        and not wants_marks(selection)
        and not names.look_up(selection.activity, [*arrays, *arrays.tables])
    ):
        selection.activity = None
    if (name := _table_of_activity(arrays, selection)) is None:
        return arrays
    table, others = arrays.tables[name], [each for each in arrays if parent_of(each) != f"{name}."]
    joined = [each for each in others if arrays.is_plain(each) and shape_of(arrays[each]) == (len(table),)]
    table = table.assign(**{each: arrays.in_memory(each) for each in joined})
    with reading(path, "a table"):
        table = _table_reader(selection).from_frame(table)
    table.attrs["left_out"] |= {each: "not in the table" for each in others if each not in joined}
    return table


def _table_of_activity(arrays: Arrays, selection: Selection) -> str | None:
    """The table named; or else the largest, if no other array could be the activity."""
    if not arrays.tables or selection.activity is not None:
        return next(iter(names.look_up(selection.activity, arrays.tables)), None)
    others = Arrays(
        {name: value for name, value in arrays.items() if parent_of(name)[:-1] not in arrays.tables}
    )
    if any(len(shape_of(value)) > 1 for value in others.values()) or holds_spike_arrays(others, selection):
        return None
    return max(arrays.tables, key=lambda name: arrays.tables[name].size)


def _has_marks(contents: pd.DataFrame | Arrays) -> bool:
    return (mark_arrays(contents) if isinstance(contents, Arrays) else mark_columns(contents)) is not None


def _takes_marks(contents: pd.DataFrame | Arrays, selection: Selection) -> bool:
    """Whether marks were asked for, or are all that a file can be read as."""
    if selection.activity is not None or not _has_marks(contents):
        return wants_marks(selection)
    if selection.fitted is not None:
        return False
    if isinstance(contents, Arrays):
        return not is_sorted(contents) and "X" not in contents
    # A table of counts may have a time, a stimulated electrode as its target, and channels as its neurons.
    has_target = any(names.look_up(name, contents) for name in selection.target or ())
    return spike_columns(contents) is None and (not has_target or selection.behavior is not None)


def _holds_spikes(contents: pd.DataFrame | Arrays, selection: Selection) -> bool:
    """Whether a file's contents are spike times, and not rows of counts."""
    if isinstance(contents, Arrays):
        return holds_spike_arrays(contents, selection)
    if list(contents) == [0, 1]:  # with no header, these could also be a target and a neuron, or two neurons
        is_cut = any(getattr(selection, name) is not None for name in _CUTS)
        are_neurons = selection.fitted is not None and selection.fitted.n_neurons <= 2 and not is_cut
        if are_neurons or selection.target in (["0"], ["1"]):
            return False
    return spike_columns(contents) is not None


def _as_recording(
    path: Path, contents: pd.DataFrame | Arrays, selection: Selection, *, as_marks: bool = False
) -> Recording:
    selection.settle_layout(MARKS if as_marks else "spike times", *["axes"] * selection.is_like_the_fit)
    if selection.sample_rate is None:
        selection.inherit("time_unit")
    notes: list[str] = []
    with reading(path, "spike times"):
        if isinstance(contents, Arrays):
            recording = (marks_in_arrays if as_marks else spikes_in_arrays)(contents, selection, notes)
        else:
            recording = (marks_in_table if as_marks else spikes_in_table)(contents, selection, notes)
    recording.notes = notes + [ALSO_MARKS] * (not as_marks and _has_marks(contents))
    return recording
