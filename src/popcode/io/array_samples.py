"""Samples from a file of named arrays."""

from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import check_number, listed
from ..recordings import names
from ..recordings.samples import Samples
from .arrays import loaded, shape_of, siblings
from .columns import TIME_NAMES
from .selection import Selection
from .table_samples import regular_step

ACTIVITY_NAMES = ("X", "counts", "spike_counts", "spikes", "activity", "rates", "firing_rates", "responses")
_LABEL_NAMES = ("neurons", "neuron_ids", "units", "unit_ids")


def samples_in_arrays(arrays: dict[str, Any], selection: Selection) -> Samples:
    notes: list[str] = []
    wanted = selection.target if selection.needs_target else None
    target = [names.find(name, arrays, "array") for name in wanted or []]
    name = activity_array(arrays, selection.activity, target or names.look_up("y", arrays))
    arrays = arrays | siblings(arrays, name)
    if selection.needs_target and not target:
        if (y := names.first_of(["y"], arrays)) is None:
            raise ValueError(f"There is no array 'y'. Say which to decode (--target): {listed(arrays)}.")
        target = [y]
    targets = {each: _vector(_array(arrays, each)) for each in target}
    X = _as_rows(arrays, name, targets, selection, notes)
    n_rows, n_columns = X.shape

    label_names = [each for each, value in arrays.items() if np.prod(shape_of(value)) == n_columns > 1]
    labels = _optional({each: arrays[each] for each in label_names}, None, *_LABEL_NAMES)
    labels = None if labels is None else _vector(labels).tolist()
    if labels is not None and len(set(labels)) < n_columns:
        notes.append("The neurons' labels repeat, so neurons are told apart by position.")
        labels = None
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
    samples.period = selection.period or _period(_optional(arrays, None, "period"))
    if targets:
        samples.set_target({each: _per_row(values, each, n_rows, ndim=2) for each, values in targets.items()})
    if selection.where:
        table = {each: _per_row(_vector(_optional(arrays, each)), each, n_rows) for each in selection.where}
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
    usual = [names.look_up(each, matrices) for each in ACTIVITY_NAMES]
    if only := [found[0] for found in (*usual, matrices, counts + stacks) if len(set(found)) == 1]:
        return only[0]
    raise ValueError(
        f"There is no array 'X'. Say which has the activity (--activity): {listed(matrices or arrays)}."
    )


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
    return value.astype(value.dtype.newbyteorder("="), copy=False) if isinstance(value, np.ndarray) else value


def _optional(arrays: dict[str, Any], name: str | None, *usual: str) -> Any:
    """The array named, or else one with a usual name. MATLAB's ``[]`` stands for none."""
    if name is not None:
        return _array(arrays, names.find(name, arrays, "array"))
    found = names.first_of(usual, arrays)
    return None if found is None or 0 in shape_of(arrays[found]) else _array(arrays, found)


def _vector(values: Any) -> np.ndarray:
    return _squeezed(loaded(values))


def _squeezed(values: Any) -> Any:
    return np.ravel(values) if values.ndim == 2 and 1 in values.shape else values


def _period(stored: Any) -> float | None:
    """A file that is written alike for every target has NaN or 0 where there is no angle."""
    if stored is not None and np.size(stored) != 1:
        raise ValueError(f"period must be one number, but has shape {np.shape(stored)}.")
    period = None if stored is None else np.ravel(stored)[0]
    return None if pd.isna(period) or not period else check_number("period", period, 0, above=True)


def _as_rows(
    arrays: dict[str, Any], name: str, targets: dict[str, np.ndarray], selection: Selection, notes: list[str]
) -> Any:
    """The activity as samples × neurons. The lengths of the target and of a clock tell its axes apart."""
    X = _array(arrays, name)
    if X.dtype.kind not in "biuf" or not 1 <= X.ndim <= 3 or not all(X.shape):
        raise ValueError(f"{name!r} must be numbers, samples × neurons, but is {X.dtype} of shape {X.shape}.")
    if name != "X":
        notes.append(f"The activity is the array {name!r}.")
    X = np.asarray(X)[:, None] if X.ndim == 1 else X
    n_rows = max(next(iter(targets.values())).shape, default=1) if targets else None
    n_times = max(shape_of(arrays.get(names.first_of(TIME_NAMES, arrays))), default=None)
    is_raster = X.ndim == 2 and name != "X" and 1 < len(X) != n_times == X.shape[1]
    if is_raster and (n_rows == len(X) or selection.n_fitted == 1):
        X = np.asarray(X)[:, None]  # one neuron's trials × time
    if X.ndim == 3:
        return _summed_over_time(np.asarray(X), name, n_rows, n_times, selection, notes)
    n_rows = n_rows or max(shape_of(arrays.get("y")), default=None)
    is_sideways = len(X) != n_rows and (
        X.shape[1] == n_rows if targets else X.shape[1] != selection.n_fitted == len(X)
    )
    if is_sideways:
        notes.append(f"Took {name!r} as neurons × samples, {X.shape}.")
    return X.T if is_sideways else X


def _summed_over_time(
    X: np.ndarray, name: str, n_rows: int | None, n_times: int | None, selection: Selection, notes: list[str]
) -> np.ndarray:
    """Of the orders of axes that the lengths allow, take the nearest to trials × neurons × time."""
    wanted = n_rows, selection.n_fitted, n_times

    def fit(order: tuple[int, ...]) -> list[bool]:
        return [X.shape[axis] == size for axis, size in zip(order, wanted, strict=True)]

    selection.axes = order = tuple(selection.axes or max(permutations(range(3)), key=fit))
    layout = " × ".join(("trials", "neurons", "time bins")[role] for role in np.argsort(order))
    notes.append(f"Took {name!r} as {layout}, {X.shape}, and summed over time.")
    return X.transpose(order).sum(axis=2, dtype=np.float64)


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
    time = names.first_of(TIME_NAMES, arrays)
    if time is None or shape_of(arrays[time]) != (n_rows,) or isinstance(arrays[time], list):
        return None
    return regular_step(arrays[time][:10_000], time, notes)
