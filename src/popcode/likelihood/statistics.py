"""Sufficient statistics: sums of activity at each point.

They add over chunks, workers and batches, and a fold is left out of them by subtraction.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ..core.activity import Activity, infinite_activity
from ..core.checks import Floats, Indices
from ..core.parallel import run_tiles, tile_rows
from ..kernels.likelihood import add_moments
from .matrix_form import negative_activity

_TRUSTED_SPIKES = 3.0  # a neuron with this many spikes in all has its tuning shrunk by half


def ratio(top: Any, bottom: Any) -> Floats:
    """``top / bottom``, or zero where there is nothing below."""
    return top / np.where(bottom > 0, bottom, np.inf)


def over_points(sums: Floats) -> Floats:
    """The total of (..., neurons, points) sums, as (..., neurons, 1)."""
    return np.add.reduce(sums, -1, keepdims=True)


@dataclass(frozen=True)
class Moments:
    """Sums of a feature z, the rate or its root, over the rows at each point: (..., neurons, points).

    For rows of weight w and length T, ``n_rows`` is Σw and ``exposure`` is ΣwT. Their neuron axis has length
    1 unless values were missing. ``first`` is ΣwT(z - shift) and ``second`` is ΣwT(z - shift)², where
    ``shift``, (neurons, 1), keeps a large offset from swallowing the variance. ``scatter``, (neurons,
    neurons), is ΣwT(z - shift)(z - shift)ᵀ over all points, if it was wanted and no value was missing.
    """

    n_rows: Floats
    exposure: Floats
    first: Floats
    second: Floats
    shift: Floats
    scatter: Floats | None = None

    @cached_property
    def grand_mean(self) -> Floats:
        """Each neuron's mean over all points, (..., neurons, 1)."""
        return self.shift + ratio(over_points(self.first), over_points(self.exposure))

    @cached_property
    def means(self) -> Floats:
        """The mean at each point, or the grand mean where there were no rows."""
        return np.where(self.exposure > 0, self.shift + ratio(self.first, self.exposure), self.grand_mean)

    def squares_about(self, means: Floats) -> Floats:
        """ΣwT(z - means)² at each point."""
        offset = means - self.shift
        return np.maximum(self.second - offset * (2 * self.first - offset * self.exposure), 0)

    @cached_property
    def overall_variance(self) -> Floats:
        """The variance of a one-second window about the grand mean, tuning included: (..., neurons, 1)."""
        squares = over_points(self.second) - (self.grand_mean - self.shift) * over_points(self.first)
        return ratio(np.maximum(squares, 0), over_points(self.n_rows))

    @cached_property
    def degrees_of_freedom(self) -> Floats:
        """The rows that are left once each point has a mean."""
        return over_points(np.maximum(self.n_rows - 1, 0))

    @cached_property
    def noise_variance(self) -> Floats:
        """The variance at a fixed stimulus. Two rows' worth of the overall variance keep it above zero."""
        squares = over_points(self.squares_about(self.means))
        return (squares + 2 * self.overall_variance) / (self.degrees_of_freedom + 2)

    @cached_property
    def reliability(self) -> Floats:
        """Near 0 for a neuron with a spike or two in all, and 1 for one with dozens, in any unit."""
        n_spikes = ratio(over_points(self.exposure) * self.grand_mean**2, self.overall_variance)
        return 1 - 1 / (1 + (n_spikes / _TRUSTED_SPIKES) ** 3)

    def about(self, shift: Floats) -> "Moments":
        """The same sums about another shift."""
        change, scatter = self.shift - shift, self.scatter
        if not change.any():
            return self
        first = self.first + change * self.exposure
        if scatter is not None:
            cross = change @ over_points(first + self.first).T / 2
            scatter = scatter + cross + cross.T
        second = self.second + change * (first + self.first)
        return Moments(self.n_rows, self.exposure, first, second, shift, scatter)


def stacked(several: Sequence[Moments]) -> Moments:
    """Several sets' moments along a new first axis, without their scatter."""
    names = "n_rows", "exposure", "first", "second", "shift"
    return Moments(*(np.array([getattr(each, name) for each in several]) for name in names))


# The moments of "rate" and, if a covariance of roots is wanted, of "root".
Statistics = dict[str, Moments]


def combine(parts: Sequence[Statistics], factors: Sequence[float] | None = None) -> Statistics:
    """The statistics of several sets of rows together. A set counts ``factors`` times, so -1 takes it out."""
    if len(parts) == 1 and factors is None:
        return parts[0]
    combined = {}
    for feature, first in parts[0].items():
        moments = [part[feature] for part in parts]
        shift = first.shift
        if any(
            each.shift is not shift for each in moments
        ):  # take the lowest among those that saw the neuron
            seen = [np.where(over_points(each.exposure) > 0, each.shift, np.nan) for each in moments]
            shift = np.nan_to_num(np.fmin.reduce(seen))
            moments = [each.about(shift) for each in moments]
        sums: dict[str, Any] = {}
        for name in ("n_rows", "exposure", "first", "second", "scatter"):
            terms = [getattr(each, name) for each in moments]
            if all(term is not None for term in terms):
                terms = terms if factors is None else list(map(np.multiply, factors, terms))
                sums[name] = sum(terms[1:], terms[0])
        combined[feature] = Moments(shift=shift, **sums)
    return combined


@dataclass(frozen=True)
class Rows:
    """What is known of each training row besides its activity."""

    point: Indices
    fold: Indices
    weight: Floats
    seconds: Floats

    def __getitem__(self, rows: Any) -> "Rows":
        return Rows(self.point[rows], self.fold[rows], self.weight[rows], self.seconds[rows])


class Wanted(NamedTuple):
    """Which statistics a fit needs.

    ``shared`` is the feature whose covariance it will learn, if any. Roots are taken of rates above
    ``origin``.
    """

    n_folds: int
    n_points: int
    origin: Floats
    shared: str | None
    with_scatter: bool
    counts_only: bool


def summarize(activity: Activity, rows: Rows, in_hz: bool, wanted: Wanted) -> list[Statistics]:
    """Each fold's statistics of some rows in memory, on all cores."""
    # Each share of the rows has sums of its own, so it must be large beside them.
    own_size = wanted.n_folds * (wanted.n_points + wanted.with_scatter * activity.shape[1])
    share = max(-(-len(activity) // 8), 4 * own_size, 4 * tile_rows(activity.shape[1]))
    shares = run_tiles(partial(_summarize_share, activity, rows, in_hz, wanted), len(activity), share)
    return [combine(fold) for fold in zip(*shares, strict=True)]


def _summarize_share(
    activity: Activity, rows: Rows, in_hz: bool, wanted: Wanted, start: int, stop: int
) -> list[Statistics]:
    n_neurons, n_cells = activity.shape[1], wanted.n_folds * wanted.n_points
    rates, roots, lost = np.zeros((3, 2, n_cells, n_neurons))  # each a pair of sums
    scatter = np.zeros((wanted.n_folds, n_neurons, n_neurons)) if wanted.with_scatter else None
    shift, zeros, present = np.full(n_neurons, np.inf), np.zeros(n_neurons), np.zeros((2, n_cells, 1))
    step, has_gaps = max(4 * tile_rows(n_neurons), 1024), False
    for first in range(start, stop, step):
        span = slice(first, min(first + step, stop))
        x, own = activity.take(span), rows[span]
        if not own.weight.all():
            x, own = x[own.weight > 0], own[own.weight > 0]
        cell, exposure, ones = (
            own.fold * wanted.n_points + own.point,
            own.weight * own.seconds,
            np.ones(len(x)),
        )
        to_hz = ones if in_hz else 1 / own.seconds
        present[..., 0] += [np.bincount(cell, each, n_cells) for each in (own.weight, exposure)]
        shift = np.where(np.isinf(shift), _early_lowest(x, to_hz), shift) if np.isinf(shift).any() else shift
        n_skipped, n_negative = add_moments(x, to_hz, shift, exposure, cell, *rates)
        if n_negative and wanted.counts_only:
            raise negative_activity(np.nanmin(x))
        if n_skipped:
            if np.isinf(x).any():
                raise infinite_activity()
            has_gaps, scatter = True, None
            # With z = T where a value is missing, Σ(w/T)z and Σ(w/T)z² are the rows and the exposure lost.
            add_moments(
                np.isnan(x).astype(np.float64), own.seconds, zeros, own.weight / own.seconds, cell, *lost
            )
        if wanted.shared == "root":
            z = root(x * to_hz[:, None] - wanted.origin) - root(shift - wanted.origin)
            add_moments(z, ones, zeros, exposure, cell, *roots)
        if scatter is not None:
            z = (z if wanted.shared == "root" else x * to_hz[:, None] - shift) * np.sqrt(exposure)[:, None]
            for fold in np.unique(own.fold):
                in_fold = z[own.fold == fold]
                scatter[fold] += in_fold.T @ in_fold
    if has_gaps:
        present = np.where(lost < present * (1 - 1e-9), present - lost, 0)
    shift = np.where(np.isinf(shift), 0, shift)[:, None]
    features = {"rate": (rates, shift)}
    if wanted.shared == "root":
        features["root"] = roots, root(shift - wanted.origin[:, None])
    folds: list[Statistics] = [{} for _ in range(wanted.n_folds)]
    for fold, statistics in enumerate(folds):
        cells = slice(fold * wanted.n_points, (fold + 1) * wanted.n_points)
        for feature, (sums, own_shift) in features.items():
            own_scatter = scatter[fold] if scatter is not None and feature == wanted.shared else None
            statistics[feature] = Moments(*present[:, cells].mT, *sums[:, cells].mT, own_shift, own_scatter)  # type: ignore[call-arg]
    return folds


def _early_lowest(x: Floats, to_hz: Floats) -> Floats:
    """Each neuron's lowest rate in the first few rows, or in any if it has none there. Else infinity."""
    lowest = np.fmin.reduce(x[:64] * to_hz[:64, None], axis=0, initial=np.inf)
    late = np.isinf(lowest)
    lowest[late] = np.fmin.reduce(x[:, late] * to_hz[:, None], axis=0, initial=np.inf)
    return lowest


def root(rates: Floats) -> Floats:
    """The feature whose noise is nearly the same at every rate. A rate below zero counts as zero."""
    return np.sqrt(np.maximum(rates, 0))
