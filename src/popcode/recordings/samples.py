"""Activity and targets that are ready for a decoder, with an account of how they were made."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..core.checks import Floats, Indices, check_option, listed, require
from .marked import MarkedWindows, without_marks
from .signal import MOST_CLASSES
from .stability import unstable_units
from .windows import merge

_PLACES = 8  # along each axis of a continuous target, when looking for drift


@dataclass(repr=False, eq=False)
class Samples:
    """Rows of activity, and what goes with them.

    Attributes
    ----------
    X : (samples, neurons) DataFrame or array
        An array may still be on disk. Unsorted spikes give `MarkedWindows`, whose neurons are electrodes.
    neurons : list or None
        The label of each column, if they have labels.
    y : (samples,) or (samples, dims) array, or None
    target : list of str
        The name of each dimension of ``y``.
    groups : (samples,) array or None
        Each row's trial, or unbroken run of time bins.
    duration : float, (samples,) array or None
        The seconds that a row covers, if that is known.
    period : float, tuple or None
        The period of ``y``, if it is an angle. A position with a heading has a tuple, one for each dimension.
    starts : (samples,) array or None
        The time at which each row starts, if it was cut from spikes or traces.
    notes : list of str
        What was assumed, changed or dropped on the way.
    left_out : dict
        The columns and units that are not in ``X``, each with the reason.
    rows : (samples,) array or None
        Each sample's row in the file, or in the table of trials, from 0. None if they are simply 0, 1, 2, ...
    times : (samples,) array or None
        The file's own time for each row, if it has one.
    ordered : True or (samples,) array
        For the evaluation functions: each row's trial number, if the rows are not in the order of those.
    activity_unit : str or None
        ``"counts"``, ``"Hz"`` or the traces' own unit, if that is known.
    states : dict
        For each dimension of ``y`` that has only two values, such as a running direction beside a position:
        what those numbers stand for.
    """

    X: Any
    neurons: list[Any] | None = None
    y: np.ndarray | None = None
    target: list[str] = field(default_factory=list)
    groups: Any = None
    duration: Any = None
    period: Any = None
    starts: Floats | None = None
    notes: list[str] = field(default_factory=list)
    left_out: dict[Any, str] = field(default_factory=dict)
    rows: Indices | None = None
    times: Any = None
    activity_unit: str | None = None
    states: dict[str, dict[float, Any]] = field(default_factory=dict)
    ordered: Any = True

    def __post_init__(self) -> None:
        if self.are_traces and isinstance(self.X, pd.DataFrame):
            self.X.attrs["unit"] = self.activity_unit  # so that figures of X never say Hz

    @property
    def are_traces(self) -> bool:
        """Whether the rows hold a level in a unit of its own, and not spikes."""
        return self.activity_unit not in (None, "counts", "Hz")

    @property
    def has_marks(self) -> bool:
        """Whether the rows are windows of unsorted spikes."""
        return isinstance(self.X, MarkedWindows)

    def drop_marks(self) -> None:
        """Count any unsorted spikes by electrode, for a decoder that takes no marks."""
        if self.has_marks:
            self.X = self.X.counts()
            self.notes.append("This decoder takes no marks, so it gets each electrode's count of spikes.")

    @property
    def units(self) -> str:
        """A decoder's ``units`` for these rows. Like a rate, a trace's mean doesn't grow with its window."""
        return "counts" if self.activity_unit in (None, "counts") else "hz"

    @property
    def periods(self) -> tuple[float | None, ...]:
        """The period of each dimension of ``y``; None where it is no angle."""
        return self.period if isinstance(self.period, tuple) else (self.period,) * len(self.target)

    @property
    def usual_duration(self) -> float | None:
        """The seconds that a row covers, or their median where rows differ."""
        return (
            None
            if self.duration is None
            else float(np.median(self.duration[:100_000] if np.ndim(self.duration) else self.duration))
        )

    def set_target(self, parts: Mapping[Any, np.ndarray], periods: Mapping[Any, float | None]) -> None:
        """Make ``y``, ``target`` and ``period`` from named arrays, each (samples,) or (samples, dims)."""
        columns, own_periods = {}, []
        for name, values in parts.items():
            for axis, column in enumerate(values.reshape(len(values), -1).T):
                columns[f"{name}[{axis}]" if values.ndim > 1 else str(name)] = column
                own_periods.append(periods.get(name) or None)
        if len(columns) > 1:
            columns = {name: self._as_numbers(name, column) for name, column in columns.items()}
        self.y, self.target = np.column_stack(list(columns.values())), list(columns)
        self.period = _one_if_same(own_periods)

    def _as_numbers(self, name: str, column: np.ndarray) -> np.ndarray:
        """One dimension of several. Two labels, such as left and right, become 0 and 1."""
        if column.dtype.kind in "iuf":
            return column
        codes, labels = pd.factorize(column, sort=True)
        if len(labels) > 2:
            raise ValueError(
                f"Beside another target, {name!r} must be numbers or two labels, but it has {listed(labels)}."
            )
        self.states[name] = dict(enumerate(labels.tolist()))
        return np.where(codes < 0, np.nan, codes)

    def kind(self, wanted: str | None = None) -> str:
        """Whether the target is "classes" or "continuous". ``wanted`` is checked, and overrides the guess.

        Text is classes. So are numbers without a period, if they have a few values that each recur.
        """
        y = np.asarray(self.y)
        if wanted is not None:
            check_option("kind", wanted, ("classes", "continuous"))
        if y.dtype.kind not in "iuf":
            if wanted == "continuous" or self.period:
                raise ValueError(
                    f"A continuous target must be numbers, but this has {listed(pd.unique(y.ravel()))}."
                )
            return "classes"
        if y.ndim > 1 and wanted == "classes":
            raise ValueError(f"Classes must be one column, but the target has {y.shape[1]}.")
        if wanted or self.period or y.ndim > 1:
            return wanted or "continuous"
        return "classes" if len(pd.unique(y)) <= min(MOST_CLASSES, max(len(y) / 3, 2)) else "continuous"

    def take(self, chosen: np.ndarray, *, is_series: bool = False) -> Self:
        """The rows where ``chosen`` is true. An ``X`` on disk stays there.

        In a time series, each gap starts a new group, so that no decoder carries its state over it. Unless
        ``is_series`` says so, the rows are taken for one if their target moves smoothly.
        """
        if chosen.all():
            return self
        rows = np.flatnonzero(chosen)
        kept = self[rows]
        if is_series or self._moves_smoothly(rows):
            kept.groups = self._runs_among(rows)
        return kept

    @property
    def shape(self) -> tuple[int, ...]:
        """That of ``X``. Decoders take samples in its place, and then know each row's duration."""
        return self.X.shape

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.X, dtype=dtype, copy=copy)

    def __getitem__(self, key: Any) -> Self:
        """Some rows, each with what goes with it, so that durations travel through scikit-learn's splits."""
        if np.ndim(rows := np.arange(len(self))[key]) != 1:
            raise TypeError("Index samples by a slice or an array of rows. The activity itself is their X.")
        per_row = {
            name: getattr(self, name)
            for name in ("y", "groups", "duration", "starts", "rows", "times", "ordered")
        }
        kept = {name: np.asarray(values)[rows] for name, values in per_row.items() if np.ndim(values)}
        kept.setdefault("rows", rows)
        X = self.X.iloc[rows].reset_index(drop=True) if isinstance(self.X, pd.DataFrame) else self.X[rows]
        return replace(self, X=X, **kept)  # type: ignore[arg-type]

    def with_target_only(self) -> Self:
        """Without the rows whose target is missing, and the axes along which it never moves."""
        y = np.asarray(self.y)
        known = ~pd.isna(y).reshape(len(y), -1).any(axis=1)
        if not known.any():
            raise ValueError(f"The target {listed(self.target)} has no values in the rows chosen.")
        if not known.all():
            self.notes.append(f"Left out {(~known).sum():,} of {len(y):,} rows, whose target is missing.")
        samples = self.take(known)
        y = np.asarray(samples.y)
        y = np.array(y.tolist()) if y.dtype == object and not isinstance(y.flat[0], str) else y
        columns = y.reshape(len(y), -1)
        moves = (columns != columns[0]).any(axis=0)
        if not moves.any():
            raise ValueError(
                f"The target {listed(self.target)} is always {listed(columns[0])}: nothing to decode."
            )
        target = np.array(self.target)
        if not moves.all():
            self.notes.append(f"Left out {listed(target[~moves])} from the target, as it never changes.")
        y = columns[:, moves] if moves.sum() > 1 else columns[:, moves.argmax()]
        periods = [period for period, own in zip(self.periods, moves, strict=True) if own]
        return replace(
            samples, y=y, target=target[moves].tolist(), period=_one_if_same(periods)
        )._with_states()

    def _with_states(self) -> Self:
        """Mark the dimensions of two values beside a continuous one. They are states, and no angles."""
        y = np.asarray(self.y)
        if y.ndim == 1:
            labels = self.states.get(self.target[0])
            return replace(self, y=np.array([labels[code] for code in y]) if labels else y, states={})
        values = [pd.unique(column) for column in y.T]
        if not any(len(own) > MOST_CLASSES for own in values) and not self.states:
            return self
        states = {
            name: self.states.get(name) or {value: value for value in sorted(own.tolist())}
            for name, own in zip(self.target, values, strict=True)
            if len(own) == 2
        }
        periods = [
            None if name in states else own for name, own in zip(self.target, self.periods, strict=True)
        ]
        return replace(self, states=states, period=_one_if_same(periods))

    def _moves_smoothly(self, rows: Indices) -> bool:
        if self.y is None or self.y.dtype.kind not in "iuf":
            return False
        for column in self.y.reshape(len(self.y), -1).T:
            path = column[rows].astype(np.float64)
            path = path[~np.isnan(path)]
            if len(pd.unique(path)) > MOST_CLASSES:
                return bool(np.var(np.diff(path)) < np.var(path))
        return False

    def _runs_among(self, rows: Indices) -> Indices:
        """The unbroken runs that these rows make."""
        is_first = np.diff(rows) > 1
        if self.groups is not None:
            is_first |= np.diff(pd.factorize(np.asarray(self.groups)[rows])[0]) != 0
        return np.append(0, np.cumsum(is_first))

    def unstable_units(self) -> dict[Any, str]:
        """The spiking units that appear, vanish or drift, beyond what their tuning to the target explains."""
        if self.are_traces:
            return {}
        X = without_marks(self.X)
        if self.y is None or self.kind() == "classes":
            return unstable_units(X, self.y)
        columns = self.y.reshape(len(self.y), -1)[:, :2]
        places = np.argsort(np.argsort(columns, axis=0), axis=0) * _PLACES // len(columns)
        return unstable_units(X, places @ _PLACES ** np.arange(places.shape[1]))

    def to_pynapple(self) -> Any:
        """``X`` as a ``TsdFrame``, with each row at the middle of its window, and an epoch for each run."""
        if self.starts is None:
            raise ValueError("These rows were not cut from spikes or traces, so they have no times.")
        nap = require("pynapple", "pynapple")
        epochs = nap.IntervalSet(merge(np.column_stack([self.starts, self.starts + self.duration])))
        middles = self.starts + self.duration / 2
        X = without_marks(self.X)
        return nap.TsdFrame(middles, X.to_numpy(), time_support=epochs, columns=list(X.columns))

    def __repr__(self) -> str:
        target = f", target {listed(self.target)}" if self.target else ""
        return f"{type(self).__name__}({self.X.shape[0]:,} samples × {self.X.shape[1]:,} neurons{target})"


def _one_if_same(periods: list[float | None]) -> Any:
    return periods[0] if len(set(periods)) == 1 else tuple(periods)
