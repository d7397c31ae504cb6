"""Samples from a file of named arrays."""

from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import check_number, listed
from ..recordings import names
from ..recordings.samples import Samples
from .selection import Selection
from .table_samples import regular_step

ACTIVITY_NAMES = ("X", "counts", "spike_counts", "spikes", "activity", "rates", "firing_rates", "responses")
_LABEL_NAMES = ("neurons", "neuron_ids", "units", "unit_ids")


def samples_in_arrays(arrays: dict[str, Any], selection: Selection) -> Samples:
    notes: list[str] = []
    target = []
    if selection.needs_target:
        if not selection.target and "y" not in arrays:
            raise ValueError(f"There is no array 'y'. Say which to decode (--target): {listed(arrays)}.")
        target = [names.find(name, arrays, "array") for name in selection.target or ["y"]]
    name = activity_array(arrays, selection.activity, target)
    targets = {each: _loaded(_array(arrays, each)) for each in target}
    X = _as_rows(_array(arrays, name), name, targets, selection, notes)
    n_rows, n_columns = X.shape

    labels = _optional(arrays, None, *_LABEL_NAMES)
    labels = _loaded(labels).tolist() if np.shape(labels) == (n_columns,) else None
    kept, left_out = None, {}
    if labels is not None and selection.fitted_neurons is not None:
        kept, labels = np.array(selection.pick(labels)), list(selection.fitted_neurons)
    elif selection.neurons is not None:
        shown = np.array(labels or range(n_columns))
        chosen = names.matching(selection.neurons, shown.tolist(), "neuron")
        kept, left_out = np.flatnonzero(chosen), dict.fromkeys(shown[~chosen].tolist(), "not chosen")
        labels = labels and shown[chosen].tolist()
    X = X if kept is None else X[:, kept]
    if labels is not None and isinstance(X, np.ndarray):
        X = pd.DataFrame(X, columns=labels)

    samples = Samples(X, labels, notes=notes, left_out=left_out)
    samples.groups = _per_row(_optional(arrays, selection.groups, "groups"), "groups", n_rows)
    samples.duration = _duration(arrays, selection.duration, n_rows, notes)
    period = selection.period or _optional(arrays, None, "period")
    if period is not None and np.size(period) != 1:
        raise ValueError(f"period must be one number, but has shape {np.shape(period)}.")
    samples.period = None if period is None else check_number("period", np.ravel(period)[0], 0, above=True)
    if targets:
        samples.set_target({each: _per_row(values, each, n_rows, ndim=2) for each, values in targets.items()})
    if selection.where:
        table = {each: _per_row(_loaded(_optional(arrays, each)), each, n_rows) for each in selection.where}
        chosen = names.rows_where(pd.DataFrame(table), selection.where)
        notes.append(f"Kept {chosen.sum():,} of {n_rows:,} rows.")
        samples = samples.take(chosen)
    return samples


def activity_array(arrays: dict[str, Any], name: str | None, target: list[str]) -> str:
    """The array named, or the one with a usual name, or else the only matrix that could be counts."""
    if name is not None:
        return names.find(name, arrays, "array")
    if "X" in arrays and "X" not in target:
        return "X"
    matrices = [each for each, value in arrays.items() if each not in target and len(shape_of(value)) > 1]
    counts = [
        each for each in matrices if not isinstance(arrays[each], list) and arrays[each].dtype.kind in "iu"
    ]
    stacks = [each for each in matrices if len(shape_of(arrays[each])) == 3]
    if usual := names.first_of(ACTIVITY_NAMES, matrices):
        return usual
    if only := [found[0] for found in (matrices, counts + stacks) if len(set(found)) == 1]:
        return only[0]
    raise ValueError(
        f"There is no array 'X'. Say which has the activity (--activity): {listed(matrices or arrays)}."
    )


def shape_of(value: Any) -> tuple[int, ...]:
    """An array's shape. A cell array has that of its stacked cells, or its length where they differ."""
    if not isinstance(value, list):
        return np.shape(value)
    shapes = set(map(np.shape, value))
    return (len(value), *(shapes.pop() if len(shapes) == 1 else ()))


def _array(arrays: dict[str, Any], name: str) -> Any:
    value = arrays[name]
    if value is None:
        raise ValueError(
            f"{name!r} is a pickled object or a MATLAB string, which is not plain data. Save labels "
            "with .astype(str) in NumPy, or with cellstr in MATLAB."
        )
    if isinstance(value, list):
        if len(set(map(np.shape, value))) > 1:
            raise ValueError(f"The cells of {name!r} differ in shape, so they are not one array.")
        value = np.array(value)
    return value


def _loaded(value: Any) -> np.ndarray:
    """An array in memory. HDF5 keeps text as bytes, and MATLAB pads it to one length."""
    value = _squeezed(np.asarray(value))
    if value.dtype.kind not in "OSU":
        return value
    labels = np.unique(value)
    text = [(label.decode() if isinstance(label, bytes) else str(label)).strip() for label in labels]
    return np.array(text, dtype=object)[np.searchsorted(labels, value)]


def _optional(arrays: dict[str, Any], name: str | None, *usual: str) -> Any:
    found = names.first_of(usual, arrays) if name is None else names.find(name, arrays, "array")
    return None if found is None else _array(arrays, found)


def _squeezed(values: Any) -> Any:
    return np.ravel(values) if values.ndim == 2 and 1 in values.shape else values


def _as_rows(
    X: Any, name: str, targets: dict[str, np.ndarray], selection: Selection, notes: list[str]
) -> Any:
    """``X`` as samples × neurons. MATLAB's habit is the other way around."""
    if X.dtype.kind not in "biuf" or not 1 <= X.ndim <= 3 or not all(X.shape):
        raise ValueError(f"{name!r} must be numbers, samples × neurons, but is {X.dtype} of shape {X.shape}.")
    if name != "X":
        notes.append(f"The activity is the array {name!r}.")
    if X.ndim == 3:
        notes.append(f"Took {name!r} as trials × neurons × time bins, {X.shape}, and summed over time.")
        X = np.asarray(X).sum(axis=2, dtype=np.float64)
    X = np.asarray(X)[:, None] if X.ndim == 1 else X
    if targets:
        n_rows = max(next(iter(targets.values())).shape, default=1)
        is_sideways = X.shape[0] != n_rows == X.shape[1]
    else:
        is_sideways = X.shape[1] != selection.n_fitted == X.shape[0]
    if is_sideways:
        notes.append(f"Took {name!r} as neurons × samples, {X.shape}.")
    return X.T if is_sideways else X


def _per_row(values: Any, name: str, n_rows: int, ndim: int = 1) -> Any:
    if values is None:
        return None
    values = _squeezed(values)
    if values.ndim == 2 and values.shape[0] != n_rows == values.shape[1]:
        values = values.T
    if not 1 <= values.ndim <= ndim or len(values) != n_rows:
        raise ValueError(f"The activity has {n_rows:,} rows, but {name!r} has shape {values.shape}.")
    return values


def _duration(arrays: dict[str, Any], given: float | str | None, n_rows: int, notes: list[str]) -> Any:
    if isinstance(given, int | float):
        return given
    duration = _optional(arrays, given, "duration")
    if duration is not None:
        return (
            check_number("duration", np.ravel(duration)[0], 0, above=True)
            if max(duration.shape, default=1) == 1
            else _per_row(duration, "duration", n_rows)
        )
    time = names.first_of(("time", "times", "t"), arrays)
    if time is None or shape_of(arrays[time]) != (n_rows,) or isinstance(arrays[time], list):
        return None
    return regular_step(arrays[time][:10_000], time, notes)
