"""Activity and targets that are ready for a decoder, with an account of how they were made."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..core.checks import Floats, Indices, check_option, listed, require
from .stability import unstable_units

MOST_CLASSES = 32  # numbers with more distinct values are taken as continuous
_PLACES = 8  # along each axis of a continuous target, when looking for drift


@dataclass(repr=False, eq=False)
class Samples:
    """Rows of activity, in the order in which they were recorded, and what goes with them.

    Attributes
    ----------
    X : (samples, neurons) DataFrame or array
        An array may still be on disk.
    neurons : list or None
        The label of each column, if they have labels.
    y : (samples,) or (samples, dims) array, or None
    target : list of str
        The name of each dimension of ``y``.
    groups : (samples,) array or None
        Each row's trial, or unbroken run of time bins.
    duration : float, (samples,) array or None
        The seconds that a row covers, if that is known.
    period : float or None
        The period of ``y``, if it is an angle.
    starts : (samples,) array or None
        The time at which each row starts, if it was counted from spikes.
    notes : list of str
        What was assumed, changed or dropped on the way.
    left_out : dict
        The columns and units that are not in ``X``, each with the reason.
    """

    X: Any
    neurons: list[Any] | None = None
    y: np.ndarray | None = None
    target: list[str] = field(default_factory=list)
    groups: Any = None
    duration: Any = None
    period: float | None = None
    starts: Floats | None = None
    notes: list[str] = field(default_factory=list)
    left_out: dict[Any, str] = field(default_factory=dict)

    @property
    def usual_duration(self) -> float | None:
        """The seconds that a row covers, or their median where rows differ."""
        return (
            None
            if self.duration is None
            else float(np.median(self.duration[:100_000] if np.ndim(self.duration) else self.duration))
        )

    def set_target(self, parts: Mapping[Any, np.ndarray]) -> None:
        """Make ``y`` and ``target`` from named arrays, each (samples,) or (samples, dims)."""
        self.y = np.column_stack(list(parts.values()))
        self.target = [
            f"{name}[{axis}]" if values.ndim > 1 else str(name)
            for name, values in parts.items()
            for axis in range(values[:1].size)
        ]
        if len(self.target) > 1 and self.y.dtype.kind not in "biuf":
            raise ValueError(
                f"A target with several columns must be numbers, but {listed(self.target)} are not."
            )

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

    def take(self, chosen: np.ndarray) -> Self:
        """The rows where ``chosen`` is true. An ``X`` on disk stays there.

        In a time series, each gap starts a new group, so that no decoder carries its state over it.
        """
        if chosen.all():
            return self
        rows = np.flatnonzero(chosen)
        per_row = {name: getattr(self, name) for name in ("y", "groups", "duration", "starts")}
        kept = {name: np.asarray(values)[rows] for name, values in per_row.items() if np.ndim(values)}
        if (runs := self._runs_among(rows)) is not None:
            kept["groups"] = runs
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
        return replace(samples, y=y, target=target[moves].tolist())

    def _runs_among(self, rows: Indices) -> Indices | None:
        """The unbroken runs that these rows make, if the target moves smoothly, as in a time series."""
        if self.y is None or self.y.dtype.kind != "f":
            return None
        path = self.y.reshape(len(self.y), -1)[rows, 0]
        path = path[~np.isnan(path)]
        if len(np.unique(path)) <= MOST_CLASSES or np.var(np.diff(path)) >= np.var(path):
            return None
        is_first = np.diff(rows) > 1
        if self.groups is not None:
            is_first |= np.diff(pd.factorize(np.asarray(self.groups)[rows])[0]) != 0
        return np.append(0, np.cumsum(is_first))

    def unstable_units(self) -> dict[Any, str]:
        """The units that appear, vanish or drift, beyond what their tuning to the target explains."""
        if self.y is None or self.kind() == "classes":
            return unstable_units(self.X, self.y)
        columns = self.y.reshape(len(self.y), -1)[:, :2]
        places = np.argsort(np.argsort(columns, axis=0), axis=0) * _PLACES // len(columns)
        return unstable_units(self.X, places @ _PLACES ** np.arange(places.shape[1]))

    def to_pynapple(self) -> Any:
        """``X`` as a ``TsdFrame``, with each row at the middle of its window."""
        if self.starts is None:
            raise ValueError("These rows were not counted from spikes, so they have no times.")
        nap = require("pynapple", "pynapple")
        return nap.TsdFrame(self.starts + self.duration / 2, self.X.to_numpy(), columns=list(self.X.columns))

    def __repr__(self) -> str:
        target = f", target {listed(self.target)}" if self.target else ""
        return f"{type(self).__name__}({self.X.shape[0]:,} samples × {self.X.shape[1]:,} neurons{target})"
