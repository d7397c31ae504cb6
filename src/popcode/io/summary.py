"""What a file holds, and what could be decoded from it."""

from typing import Any

import numpy as np
import pandas as pd

from ..recordings import names
from ..recordings.marked import MarkedSpikes
from ..recordings.recording import Recording
from ..recordings.signal import MOST_CLASSES
from ..recordings.spikes import Spikes
from ..recordings.stability import unstable_units
from ..recordings.time_units import CLOCK_NAMES, first_time_of
from ..recordings.traces import Traces
from ..recordings.trials import STOP_NAMES
from .arrays import Arrays, root_attributes, shape_of
from .columns import TARGET_NAMES, neuron_columns
from .contents import is_path, read_contents
from .outputs import MODEL
from .selection import Selection
from .to_samples.activity import activity_array

_STABILITY_BINS = 100


def describe(path: Any, **options: Any) -> dict[str, Any]:
    """Say what a file holds, as ``popcode inspect`` does. ``options`` are those of `read_samples`.

    Returns
    -------
    dict
        ``holds`` is "spikes", "traces", "table", "arrays" or "decoder", and the other keys depend on it.
        ``options`` has the arguments of ``popcode decode`` for the likeliest target, or None if it has none.
    """
    if is_path(path) and str(root_attributes(path).get("format")) == MODEL:
        from .saved_decoder import SavedDecoder

        decoder = SavedDecoder(path).decoder
        facts = {"decoder": type(decoder).__name__, "n_neurons": decoder.n_features_in_}
        return {"holds": "decoder", **facts, "options": None}
    contents = read_contents(path, Selection(**options))
    if isinstance(contents, Recording):
        return _describe_recording(contents)
    return _describe_arrays(contents) if isinstance(contents, Arrays) else _describe_table(contents)


def _describe_spikes(spikes: Spikes) -> dict[str, Any]:
    unstable = {}
    if spikes.n_spikes:
        edges = np.linspace(*spikes.span, _STABILITY_BINS + 1)
        unstable = unstable_units(pd.DataFrame(spikes.count(edges[:-1], edges[1:]), columns=spikes.units))
    return {
        "holds": "spikes",
        "n_spikes": spikes.n_spikes,
        "spikes_per_unit": np.diff(spikes.offsets).tolist(),
        "span": list(spikes.span) if spikes.n_spikes else None,
        "unstable_units": unstable,
        "n_marks": spikes.marks.shape[1] if isinstance(spikes, MarkedSpikes) else None,
    }


def _describe_traces(traces: Traces) -> dict[str, Any]:
    return {
        "holds": "traces",
        "n_frames": max(len(plane.times) for plane in traces.planes),
        "frame_rate": 1 / traces.frame_step,
        "activity_unit": traces.activity_unit,
        "span": list(traces.span),
    }


def _describe_recording(recording: Recording) -> dict[str, Any]:
    activity = recording.activity
    facts = (_describe_spikes(activity) if isinstance(activity, Spikes) else _describe_traces(activity)) | {
        "n_units": len(activity),
        "units": activity.units.tolist(),
        "areas": recording.areas.value_counts().to_dict(),
        "unit_info": _columns(activity.info),
        "intervals": {
            name: {"n_rows": len(table), "columns": _columns(table)}
            for name, table in recording.intervals.items()
        },
        "series": list(recording.signals),
        "notes": recording.notes,
        "options": None,
    }
    if recording.signals:
        path = next(iter(recording.signals))
        short = path.rpartition("/")[2]
        facts["options"] = ["--target", short if names.look_up(short, recording.signals) == [path] else path]
    for name in sorted(recording.intervals, key="trials".__eq__):
        table = recording.intervals[name]
        labels = [
            column for column in table if 1 < table[column].nunique() <= min(MOST_CLASSES, len(table) / 2)
        ]
        if labels:
            window = [] if first_time_of(STOP_NAMES, table) else ["--window", "0", "1"]
            which = [] if name == "trials" else ["--intervals", name]
            facts["options"] = ["--target", str(_likeliest(labels, table)), *which, *window]
    return facts


def _describe_table(table: pd.DataFrame) -> dict[str, Any]:
    neurons, left_out = neuron_columns(table, [])
    others = [name for name in left_out if table[name].nunique() > 1 and left_out[name] != "counts the rows"]
    others = [name for name in others if table[name].dtype.kind in "biuf" or not table[name].is_unique]
    target = ["x", "y"] if {"x", "y"} <= set(others) else [_likeliest(others, table)] if others else []
    return {
        "holds": "table",
        "n_rows": len(table),
        "n_neurons": len(neurons),
        "neurons": neurons,
        "columns": _columns(table[list(left_out)]),
        "notes": table.attrs["notes"],
        "options": [word for name in target for word in ("--target", str(name))]
        if target and neurons
        else None,
    }


def _describe_arrays(arrays: Arrays) -> dict[str, Any]:
    return {
        "holds": "arrays",
        "arrays": {name: _array(value) for name, value in arrays.items()},
        "notes": [],
        "options": _array_options(arrays),
    }


def _array(value: Any) -> dict[str, Any]:
    kind = "unreadable" if value is None else "cell" if isinstance(value, list) else value.dtype.name
    facts = {
        "shape": list(shape_of(value)),
        "type": "text" if kind.startswith(("str", "bytes", "object")) else kind,
    }
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.ndim > 1:
        facts["sum"] = np.nansum(value, dtype=np.float64 if value.dtype.kind == "f" else np.int64).item()
    return facts


def _array_options(arrays: Arrays) -> list[str] | None:
    if "X" in arrays and "y" in arrays:
        return []
    try:
        activity = activity_array(arrays, None, [])
    except ValueError:
        return None
    sizes = set(shape_of(arrays[activity])[:2])
    fitting = [
        name
        for name, value in arrays.items()
        if name != activity
        and len(shape := shape_of(value)) in (1, 2)
        and max(shape) in sizes
        and (len(shape) == 1 or min(shape) <= 3)
        and names.key(name) not in (*CLOCK_NAMES, "groups", "duration", "units", "neurons")
    ]
    usual = [name for each in TARGET_NAMES for name in names.look_up(each, fitting)]
    return ["--activity", activity, "--target", (usual + fitting)[0]] if fitting else None


def _likeliest(columns: list[Any], table: pd.DataFrame) -> Any:
    text = [name for name in columns if table[name].dtype.kind not in "biuf"]
    return names.first_of(TARGET_NAMES, columns) or (text + columns)[0]


def _columns(table: pd.DataFrame) -> dict[str, str]:
    """Each column's values in a few words."""
    words = {}
    for name, column in table.items():
        counts = column.value_counts(sort=False).sort_index(
            key=None if column.dtype != object else lambda cells: cells.astype(str)
        )
        if counts.empty:
            words[str(name)] = "empty"
        elif len(counts) == 1 or (len(counts) <= 6 and (column.dtype.kind != "f" or counts.min() > 1)):
            words[str(name)] = ", ".join(f"{value} ({count:,})" for value, count in counts.items())
        elif column.dtype.kind in "iuf":
            words[str(name)] = f"{len(counts):,} values, from {column.min():.6g} to {column.max():.6g}"
        else:
            words[str(name)] = f"{len(counts):,} labels, such as {counts.index[0]}"
    return words
