"""What a file holds, and what could be decoded from it."""

import os
from typing import Any

import numpy as np
import pandas as pd

from ..recordings import names
from ..recordings.recording import STOP_NAMES, Recording
from ..recordings.samples import MOST_CLASSES
from ..recordings.stability import unstable_units
from .array_samples import activity_array
from .arrays import root_attributes, shape_of
from .columns import TIME_NAMES, neuron_columns
from .models import FORMAT
from .samples import holds_spikes
from .saved_decoder import SavedDecoder
from .selection import Selection
from .spikes import as_recording, read_contents

_TARGET_NAMES = (
    "y",
    "target",
    "label",
    "stimulus",
    "side",
    "direction",
    "condition",
    "type",
    "trial_type",
    "choice",
)
_STABILITY_BINS = 100


def describe(path: str | os.PathLike, **options: Any) -> dict[str, Any]:
    """Say what a file holds, as ``popcode inspect`` does. ``options`` are those of `read_samples`.

    Returns
    -------
    dict
        ``holds`` is "spikes", "table", "arrays" or "decoder", and the other keys depend on it. ``options``
        has the arguments of ``popcode decode`` for the likeliest target, or None if there is no target.
    """
    if str(root_attributes(path).get("format")) == FORMAT:
        decoder = SavedDecoder(path).decoder
        facts = {"decoder": type(decoder).__name__, "n_neurons": decoder.n_features_in_}
        return {"holds": "decoder", **facts, "options": None}
    selection = Selection(**options)
    contents = read_contents(path, sheet=selection.sheet, sample_rate=selection.sample_rate)
    if holds_spikes(contents, selection):
        return _describe_recording(
            as_recording(path, contents, selection.activity, selection.time_unit, selection.sample_rate)
        )
    return _describe_arrays(contents) if isinstance(contents, dict) else _describe_table(contents)


def _describe_recording(recording: Recording) -> dict[str, Any]:
    spikes = recording.spikes
    facts = {
        "holds": "spikes",
        "n_units": len(spikes),
        "n_spikes": spikes.n_spikes,
        "units": spikes.units.tolist(),
        "spikes_per_unit": np.diff(spikes.offsets).tolist(),
        "span": list(spikes.span) if spikes.n_spikes else None,
        "unit_info": _columns(spikes.info),
        "unstable_units": {},
        "intervals": {
            name: {"n_rows": len(table), "columns": _columns(table)}
            for name, table in recording.intervals.items()
        },
        "series": list(recording.signals),
        "notes": recording.notes,
        "options": None,
    }
    if spikes.n_spikes:
        edges = np.linspace(*spikes.span, _STABILITY_BINS + 1)
        facts["unstable_units"] = unstable_units(
            pd.DataFrame(spikes.count(edges[:-1], edges[1:]), columns=spikes.units)
        )
    if recording.signals:
        facts["options"] = ["--target", next(iter(recording.signals)), "--bin", "0.1"]
    for name in sorted(recording.intervals, key="trials".__eq__):
        table = recording.intervals[name]
        labels = [
            column for column in table if 1 < table[column].nunique() <= min(MOST_CLASSES, len(table) / 2)
        ]
        if labels:
            window = [] if names.first_of(STOP_NAMES, table) else ["--window", "0", "1"]
            which = [] if name == "trials" else ["--intervals", name]
            facts["options"] = ["--target", _likeliest(labels, table), *which, *window]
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


def _describe_arrays(arrays: dict[str, Any]) -> dict[str, Any]:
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


def _array_options(arrays: dict[str, Any]) -> list[str] | None:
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
        and names.key(name) not in (*TIME_NAMES, "groups", "duration", "units", "neurons")
    ]
    usual = [name for each in _TARGET_NAMES for name in names.look_up(each, fitting)]
    return ["--activity", activity, "--target", (usual + fitting)[0]] if fitting else None


def _likeliest(columns: list[Any], table: pd.DataFrame) -> Any:
    text = [name for name in columns if table[name].dtype.kind not in "biuf"]
    return names.first_of(_TARGET_NAMES, columns) or (text + columns)[0]


def _columns(table: pd.DataFrame) -> dict[str, str]:
    """Each column's values in a few words."""
    words = {}
    for name, column in table.items():
        counts = column.value_counts(sort=False).sort_index()
        if counts.empty:
            words[str(name)] = "empty"
        elif len(counts) == 1 or (len(counts) <= 6 and (column.dtype.kind != "f" or counts.min() > 1)):
            words[str(name)] = ", ".join(f"{value} ({count:,})" for value, count in counts.items())
        elif column.dtype.kind in "iuf":
            words[str(name)] = f"{len(counts):,} values, from {column.min():.6g} to {column.max():.6g}"
        else:
            words[str(name)] = f"{len(counts):,} labels, such as {counts.index[0]}"
    return words
