"""Samples from a file of named arrays."""

from typing import Any

import numpy as np
import pandas as pd

from ...core.checks import Floats, check_number, listed
from ...recordings import names
from ...recordings.behavior import is_derivable
from ...recordings.neurons import AREA_NAMES, reasons_to_leave_out
from ...recordings.samples import Samples
from ..arrays import Arrays, shape_of, size_of
from ..columns import TRIAL_NAMES
from ..selection import Selection
from .activity import FIRST_ROWS, activity_array, as_rows, clock_of
from .rows import RowValues, activity_unit, regular_step
from .trial_numbers import use_trial_numbers

_LABEL_NAMES = ("neurons", "neuron_ids", "units", "unit_ids", "columns")


def samples_in_arrays(arrays: Arrays, selection: Selection) -> Samples:
    wanted = list(selection.target or []) if selection.needs_target else []
    stored = [name for name in wanted if names.look_up(name, arrays) or not is_derivable(name)]
    targets = [names.find(name, arrays, "array") for name in stored]
    activity = activity_array(arrays, selection.activity, targets or names.look_up("y", arrays))
    arrays.used.add(activity)
    if not targets and (y := arrays.nearest(["y"], activity)) is not None:
        targets = [y]
    if selection.needs_target and not (wanted := wanted or targets):
        raise ValueError(f"There is no array 'y'. Say which to decode (--target): {listed(arrays)}.")

    notes = [] if activity == "X" else [f"The activity is the array {activity!r}."]
    X, duration = as_rows(arrays, activity, targets[0] if targets else None, selection, notes)
    beside = _Beside(arrays, activity, *X.shape)
    X, labels, left_out = _neurons(X, beside, selection, notes)
    samples = Samples(
        X,
        labels,
        groups=beside.groups(selection.groups),
        duration=beside.duration(selection.duration, duration, notes),
        times=beside.times(),
        activity_unit=activity_unit(selection.units or arrays.units.get(activity)),
        notes=notes,
        left_out=left_out,
    )
    values = RowValues(samples, [name for name in arrays if name != activity], beside.per_row, targets)
    if not selection.needs_target:
        return values.meeting(selection.conditions, "array")
    period = beside.period()
    values.set_target(wanted, period if selection.period is None else selection.period, "array")
    trial = arrays.nearest(TRIAL_NAMES, activity)
    if trial is not None and trial not in targets and shape_of(arrays[trial]) == (beside.n_rows,):
        use_trial_numbers(samples, trial, arrays.use(trial), None, may_group=samples.groups is None)
    samples = values.meeting(selection.conditions, "array")
    samples.notes += arrays.unused_note()
    return samples


class _Beside:
    """The arrays that describe the rows and the columns of the activity."""

    def __init__(self, arrays: Arrays, activity: str, n_rows: int, n_columns: int) -> None:
        self.arrays, self.activity, self.n_rows, self.n_columns = arrays, activity, n_rows, n_columns
        clock = clock_of(arrays, activity)
        self.clock = clock if clock is not None and shape_of(arrays[clock]) == (n_rows,) else None

    def per_row(self, name: str, most_axes: int = 2) -> np.ndarray:
        values = self.arrays.use(name)
        if isinstance(self.arrays[self.activity], list) and values.size == self.n_rows:
            values = values.ravel(order="F")  # a matrix of labels in the shape of a cell or struct array
        if values.ndim == 2 and values.shape[0] != self.n_rows == values.shape[1]:
            values = values.T
        if values.ndim > most_axes or len(values) != self.n_rows:
            raise ValueError(f"The activity has {self.n_rows:,} rows, but {name!r} has shape {values.shape}.")
        return values

    def per_column(self, usual: tuple[str, ...]) -> list[Any] | None:
        for each in usual:
            found = self.arrays.nearest([each], self.activity)
            if found is not None and np.prod(shape_of(self.arrays[found])) == self.n_columns > 1:
                return self.arrays.use(found).tolist()
        return None

    def groups(self, given: str | None) -> np.ndarray | None:
        name = self._find(given, "groups")
        return None if name is None else self.per_row(name, most_axes=1)

    def times(self) -> Any:
        if self.clock is None:
            return None
        self.arrays.used.add(self.clock)
        return self.arrays.stacked(self.clock)

    def period(self) -> float | None:
        """A file that is written alike for every target has NaN or 0 where there is no angle."""
        if (name := self._find(None, "period")) is None:
            return None
        if size_of(self.arrays[name]) != 1:
            raise ValueError(f"period must be one number, but has shape {shape_of(self.arrays[name])}.")
        period = self.arrays.use(name)[0]
        return None if pd.isna(period) or not period else check_number("period", period, 0, above=True)

    def duration(self, given: float | str | None, of_bins: Any, notes: list[str]) -> float | Floats | None:
        """The one given, or an array's, or that of the time bins that were summed, or the clock's step."""
        if isinstance(given, int | float):
            return given
        if (name := self._find(given, "duration", "duration_s", "duration_ms")) is not None:
            per_second = self.arrays.per_second(name) or 1
            if size_of(self.arrays[name]) > 1:
                return self.per_row(name, most_axes=1) / per_second
            return check_number("duration", self.arrays.use(name)[0], 0, above=True) / per_second
        if of_bins is not None or self.clock is None:
            return of_bins
        stated = self.arrays.per_second(self.clock)
        times = self.arrays[self.clock][:FIRST_ROWS] / (stated or 1)
        return regular_step(times, self.clock, notes, is_stated=stated is not None)

    def _find(self, name: str | None, *usual: str) -> str | None:
        """The array named, or else one with a usual name. MATLAB's ``[]`` stands for none."""
        if name is not None:
            return self.arrays.nearest([name], self.activity) or names.find(name, self.arrays, "array")
        found = self.arrays.nearest(usual, self.activity)
        return found if found is not None and size_of(self.arrays[found]) else None


def _neurons(
    X: Any, beside: _Beside, selection: Selection, notes: list[str]
) -> tuple[Any, list[Any] | None, dict[Any, str]]:
    """The chosen columns of ``X``, their labels if they have any, and why the others are left out."""
    everyone = list(range(X.shape[1]))
    labels, areas = beside.per_column(_LABEL_NAMES), beside.per_column(AREA_NAMES)
    if labels is not None and len(set(labels)) < len(labels):
        notes.append("The neurons' labels repeat, so neurons are told apart by position.")
        labels, areas = None, areas or labels
    selection.columns, selection.is_labeled = labels or everyone, labels is not None

    fitted, left_out = selection.fitted, {}
    if fitted is not None and fitted.columns is None:
        selection.inherit("neurons")  # a model of 0.1.0 has the patterns that chose its columns
    if fitted is not None and fitted.names is not None and labels is not None:
        kept, labels = fitted.by_label(labels, trust_numbers=selection.neurons is not None), fitted.names
    elif fitted is not None and selection.neurons is None:
        positions = fitted.by_position(len(everyone)) if selection.is_like_the_fit else None
        kept, labels = positions or everyone, None
    else:
        info = pd.DataFrame({} if areas is None else {"area": areas}, index=selection.columns)
        reasons = reasons_to_leave_out(info, selection.neurons)
        kept = np.flatnonzero(reasons == "").tolist()
        left_out = {label: reason for label, reason in zip(info.index, reasons, strict=True) if reason}
        labels = labels and [labels[at] for at in kept]
    X = X if kept == everyone else X[:, np.array(kept)]
    return pd.DataFrame(X, columns=labels) if labels and isinstance(X, np.ndarray) else X, labels, left_out
