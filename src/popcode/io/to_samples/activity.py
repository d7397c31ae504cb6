"""Which of a file's arrays has the activity, and which way around it is."""

from typing import Any, NamedTuple

import numpy as np

from ...core.checks import listed
from ...recordings import names
from ...recordings.time_units import CLOCK_NAMES, first_time_of
from ..arrays import Arrays, is_vector, shape_of, size_of
from ..selection import Selection
from .rasters import sum_over_time

ACTIVITY_NAMES = ("X", "counts", "spike_counts", "spikes", "activity", "rates", "firing_rates", "responses")
FIRST_ROWS = 10_000  # of an array that may be on disk; enough to show what it holds


class Rows(NamedTuple):
    """Activity as samples × neurons, and the seconds in a row if its time bins give them."""

    X: Any
    duration: Any = None


def activity_array(arrays: Arrays, name: str | None, target: list[str]) -> str:
    """The array named, or the one with a usual name, or else the only matrix that could be counts."""
    if name is not None:
        return names.find(name, arrays, "array")
    if "X" in arrays and "X" not in target:
        return "X"
    matrices = [each for each, value in arrays.items() if each not in target and _n_axes(value) > 1]
    for choice in (*(names.look_up(each, matrices) for each in ACTIVITY_NAMES), matrices):
        if len(choice) == 1:
            return choice[0]
    counts = [each for each in matrices if _n_axes(arrays[each]) == 3 or _are_counts(arrays[each])]
    if len(counts) == 1:
        return counts[0]
    raise ValueError(
        f"There is no array 'X'. Say which has the activity (--activity): {listed(matrices or arrays)}."
    )


def clock_of(arrays: Arrays, activity: str) -> str | None:
    """The vector of times that is nearest to the activity."""
    beside = first_time_of(CLOCK_NAMES, arrays.beside(activity))
    found = arrays.nearest(CLOCK_NAMES if beside is None else [beside], activity)
    return found if found is not None and is_vector(arrays[found]) else None


def as_rows(arrays: Arrays, name: str, target: str | None, selection: Selection, notes: list[str]) -> Rows:
    """The activity by sample. The lengths of the target and of a clock tell its axes apart."""
    stored, clock = arrays[name], clock_of(arrays, name)
    is_uneven = _n_axes(stored) == 3 and len(shape_of(stored)) == 1
    X = stored if is_uneven else _numbers(arrays, name)
    n_rows = None if target is None else _n_rows(arrays[target], stored)
    n_fitted = None if selection.fitted is None else selection.fitted.n_neurons

    n_times = None if clock is None else size_of(arrays[clock])
    may_be_one_neuron = name != "X" and not is_uneven and X.ndim == 2 and 1 < len(X) != n_times == X.shape[1]
    if may_be_one_neuron and (n_rows == len(X) if selection.needs_target else n_fitted == 1):
        X = np.asarray(X)[:, None]  # its trials × time
    if is_uneven or X.ndim == 3:
        selection.settle_layout("time bins", "axes", "window", "baseline", "sample_rate")
        times = None if clock is None else arrays.use(clock) / (arrays.per_second(clock) or 1)
        return Rows(*sum_over_time(X, name, n_rows, times, selection, notes))

    selection.settle_layout("rows", "axes")
    reason = f"can be set only for spike times, traces or time bins, and {name!r} has none"
    selection.refuse(["window", "baseline", "sample_rate"], reason)
    if selection.axes is not None:
        if sorted(selection.axes) != ["neurons", "trials"]:
            raise ValueError(f"The axes of {name!r} (--axes) are trials and neurons, in either order.")
        is_sideways = selection.axes[0] == "neurons"
    elif selection.needs_target:
        is_sideways = len(X) != n_rows == X.shape[1]
    else:
        is_sideways = n_rows != len(X) == n_fitted != X.shape[1]
    if is_sideways:
        notes.append(f"Took {name!r} as neurons × samples, {X.shape}.")
    return Rows(X.T if is_sideways else X)


def _numbers(arrays: Arrays, name: str) -> Any:
    X = arrays.stacked(name)
    if X.dtype.kind not in "biuf" or not 1 <= X.ndim <= 3 or not all(X.shape):
        raise ValueError(f"{name!r} must be numbers, samples × neurons, but is {X.dtype} of shape {X.shape}.")
    return np.asarray(X)[:, None] if X.ndim == 1 else X


def _n_rows(target: Any, activity: Any) -> int:
    """A target's longest axis; or all its values, if it has one for each cell of the activity."""
    has_one_for_each = isinstance(activity, list) and size_of(target) == len(activity)
    return len(activity) if has_one_for_each else max(shape_of(target), default=1)


def _n_axes(value: Any) -> int:
    """The dimensions of an array, or of a list of matrices whose shapes may differ."""
    is_stack = isinstance(value, list) and len(value) > 0 and all(np.ndim(cell) == 2 for cell in value)
    return 3 if is_stack else len(shape_of(value))


def _are_counts(value: Any) -> bool:
    if isinstance(value, list) or value.dtype.kind not in "iuf":
        return False
    head = np.asarray(value[:FIRST_ROWS])
    return value.dtype.kind != "f" or bool((head == np.abs(head).round()).all())
