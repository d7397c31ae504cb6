"""Sums of activity at each point. They add over chunks and workers, and subtract for cross-validation."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from ...core.activity import Activity, infinite_activity
from ...core.checks import Floats, Indices
from ...core.parallel import run_tiles, tile_rows
from ...core.readout import root
from ...kernels.compiled import compiled
from .moments import Moments


@dataclass(frozen=True)
class Frame:
    """How activity is measured before it is summed.

    ``lowest`` is about each neuron's lowest rate. If any is negative, rates count from there, so that
    z-scored spikes look like spikes again. ``shared`` is the feature whose covariance is needed, if any.
    """

    lowest: Floats
    signed: bool
    shared: str | None

    @property
    def origin(self) -> Floats:
        return self.lowest * self.signed

    def shift(self, feature: str | None) -> Floats:
        above = self.lowest - self.origin
        return root(above) if feature == "root" else above

    def can_stand_for(self, other: "Frame", rates: Floats) -> bool:
        """Whether sums in this frame give the model that ``other``, the frame of ``rates``, would."""
        if self.signed or other.signed or self.shared != other.shared:
            return False
        spread = np.nan_to_num(np.fmax.reduce(rates, axis=0)) - other.lowest
        return bool((np.abs(self.lowest - other.lowest) <= 10 * spread).all())

    def shared_feature(self, rates: Floats) -> Floats:
        return root(rates - self.origin) if self.shared == "root" else rates - self.origin


@dataclass(frozen=True)
class Sums:
    """`Moments` of the rate and, where needed, of its root, with a leading axis for folds.

    ``scatter`` is ΣwT(z - shift)(z - shift)ᵀ of the shared feature. It is None once a value is missing.
    """

    rows: Floats
    seconds: Floats
    first: Floats
    second: Floats
    root_first: Floats | None = None
    root_second: Floats | None = None
    scatter: Floats | None = None

    def combine(self, operation: Callable[[Floats], Floats]) -> "Sums":
        parts: Any = {name: own if own is None else operation(own) for name, own in vars(self).items()}
        return Sums(**parts)

    def _pair(self, operation: Callable[[Floats, Floats], Floats], other: "Sums") -> "Sums":
        pairs = ((name, own, getattr(other, name)) for name, own in vars(self).items())
        return Sums(**{name: None if a is None or b is None else operation(a, b) for name, a, b in pairs})  # type: ignore[arg-type]

    def __add__(self, other: "Sums") -> "Sums":
        return self._pair(operator.add, other)

    def total(self) -> "Sums":
        return self.combine(lambda sums: sums.sum(axis=0)) if len(self.rows) > 1 else self.fold(0)

    def fold(self, fold: int) -> "Sums":
        return self.combine(lambda sums: sums[fold])

    def __sub__(self, other: "Sums") -> "Sums":
        return self._pair(operator.sub, other)

    def moments(self, frame: Frame, feature: str | None = "rate") -> Moments:
        first, second = (
            (self.root_first, self.root_second) if feature == "root" else (self.first, self.second)
        )
        assert first is not None and second is not None
        return Moments(self.rows, self.seconds, first, second, frame.shift(feature)[:, None])


@dataclass(frozen=True)
class Rows:
    """What is known of each training row besides its activity."""

    point: Indices
    fold: Indices
    weight: Floats
    seconds: Floats

    def __getitem__(self, rows: Any) -> "Rows":
        return Rows(self.point[rows], self.fold[rows], self.weight[rows], self.seconds[rows])

    @classmethod
    def join(cls, *parts: "Rows") -> "Rows":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


class Tally(NamedTuple):
    """What a pass over some rows found."""

    sums: Sums
    visits: Floats  # the weight at each point, (folds, points), whatever values were missing
    lowest: float  # a negative value if there are any, or else zero
    picked: tuple[Floats, ...] = ()  # rows that were kept on the way

    def merge(self, later: "Tally") -> "Tally":
        lowest, picked = min(self.lowest, later.lowest), self.picked + later.picked
        return Tally(self.sums + later.sums, self.visits + later.visits, lowest, picked)


@dataclass(frozen=True)
class Summer:
    """Sums a block of activity, on all cores."""

    frame: Frame
    n_folds: int
    n_points: int
    with_scatter: bool

    def __call__(self, activity: Activity, rows: Rows, in_hz: bool) -> Tally:
        # Each share has sums of its own, so it must be large beside them.
        own_size = self.n_folds * (self.n_points + self.with_scatter * activity.shape[1])
        share = max(-(-len(activity) // 8), 4 * own_size, 4 * tile_rows(activity.shape[1]))
        return reduce(
            Tally.merge, run_tiles(partial(self._share, activity, rows, in_hz), len(activity), share)
        )

    def _count(self, rows: Rows, weights: Floats) -> Floats:
        """The rows' ``weights`` summed at each point, (folds, points)."""
        cells = rows.fold * self.n_points + rows.point
        return np.bincount(cells, weights, self.n_folds * self.n_points).reshape(self.n_folds, -1)  # type: ignore[return-value]

    def _share(self, activity: Activity, rows: Rows, in_hz: bool, start: int, stop: int) -> Tally:
        frame, n_neurons, n_cells = self.frame, activity.shape[1], self.n_folds * self.n_points
        rate, roots, lost = (np.zeros((2, n_cells, n_neurons)) for _ in range(3))
        scatter = np.zeros((self.n_folds, n_neurons, n_neurons)) if self.with_scatter else None
        any_missing, lowest = False, 0.0
        step = max(4 * tile_rows(n_neurons), 1024)
        for first in range(start, stop, step):
            span = slice(first, min(first + step, stop))
            x, own = activity.take(span), rows[span]
            cell, exposure = own.fold * self.n_points + own.point, own.weight * own.seconds
            ones = np.ones(len(x))
            to_hz = ones if in_hz else 1 / own.seconds
            not_finite, negative = _add_moments(x, to_hz, frame.lowest, exposure, cell, rate)
            lowest = np.nanmin(x) if negative and not lowest else lowest
            if not_finite:
                if np.isinf(x).any():
                    raise infinite_activity()
                any_missing, scatter = True, None
                # With z = T where a value is missing, Σ(w/T)z and Σ(w/T)z² are the rows and the time lost.
                gaps = np.isnan(x).astype(np.float64)
                _add_moments(gaps, own.seconds, np.zeros(n_neurons), own.weight / own.seconds, cell, lost)
            if frame.shared == "root" or scatter is not None:
                z = frame.shared_feature(x * to_hz[:, None]) - frame.shift(frame.shared)
                if frame.shared == "root":
                    _add_moments(z, ones, np.zeros(n_neurons), exposure, cell, roots)
                if scatter is not None:
                    z *= np.sqrt(exposure)[:, None]
                    for fold in np.unique(own.fold):
                        part = z[own.fold == fold]
                        scatter[fold] += part.T @ part
        own = rows[start:stop]
        visits = np.array([self._count(own, w) for w in (own.weight, own.weight * own.seconds)])
        present = visits.reshape(2, -1, 1)
        if any_missing:
            present = np.where(lost < present * (1 - 1e-9), present - lost, 0)

        def by_fold(pair: Floats) -> Floats:
            return pair.reshape(2, self.n_folds, self.n_points, -1).swapaxes(2, 3)

        of_roots = by_fold(roots) if frame.shared == "root" else (None, None)
        return Tally(Sums(*by_fold(present), *by_fold(rate), *of_roots, scatter), visits[0], lowest)  # type: ignore[call-arg]


@compiled
def _add_moments(
    x: Floats, scale: Floats, shift: Floats, weight: Floats, cell: Indices, sums: Floats
) -> tuple[int, int]:
    """Add each row's finite ``x * scale - shift``, and its square, to its cell. Counts the odd values."""
    not_finite = negative = 0
    for i in range(len(x)):
        first, second, factor, w = sums[0, cell[i]], sums[1, cell[i]], scale[i], weight[i]
        for k in range(x.shape[1] if w > 0 else 0):
            z = x[i, k] * factor - shift[k]
            finite = abs(z) < np.inf
            z = z if finite else 0.0
            first[k] += w * z
            second[k] += w * z * z
            not_finite += not finite
            negative += x[i, k] < 0
    return not_finite, negative
