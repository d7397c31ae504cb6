"""Behavior that was sampled on its own clock, and its average in windows of time."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.checks import Floats, as_floats, check_number, check_option, check_range
from .time_units import in_seconds
from .windows import check_windows, just_after, just_before

LONGEST_STEP = 2.5  # usual steps; a longer one between samples is a gap
MOST_CLASSES = 32  # numbers with more distinct values are taken as continuous
MOST_DIMENSIONS = 16  # a wider series is a recording of the brain, and not behavior
_CONTINUITIES = ("continuous", "step", "instantaneous")


class Signal:
    """A measurement over time, such as a position or a head direction.

    Parameters
    ----------
    times : (samples,) array_like
        In seconds, in any order.
    values : (samples,) or (samples, dims) array_like
        NaN where tracking was lost.
    period : float, optional
        The period, if the values are angles.
    continuity : {"continuous", "step", "instantaneous"}
        What holds between two samples, in NWB's words: a value between theirs, the earlier one, or none.
    unit : str, optional
        What the values are measured in.

    Attributes
    ----------
    labels : array or None
        For a series of words, what the values 0, 1, ... stand for.
    question : str or None
        What a file left unclear about the period. `average` asks it, until `with_period` answers.

    Examples
    --------
    >>> Signal([0.2, 0.7, 1.5], [350, 30, np.nan], period=360).average([0, 1], [1, 2]).round()
    array([10., nan])
    """

    continuity: str = "continuous"
    unit: str | None = None
    labels: np.ndarray | None = None
    question: str | None = None

    def __init__(
        self,
        times: ArrayLike,
        values: ArrayLike,
        *,
        period: float | None = None,
        continuity: str = "continuous",
        unit: str | None = None,
    ) -> None:
        times, values = check_range("A signal's times", in_seconds(times)), as_floats("A signal", values)
        if times.ndim != 1 or values.ndim not in (1, 2) or len(values) != len(times) or len(times) < 2:
            raise ValueError(
                "A signal needs two or more times, each with a value or a row of them, but the times have "
                f"shape {times.shape} and the values {values.shape}."
            )
        order = np.argsort(times, kind="stable")
        self.times, self.values = times[order], values[order]
        self.period = None if period is None else check_number("period", period, 0, above=True)
        self.continuity, self.unit = check_option("continuity", continuity, _CONTINUITIES), unit

    @classmethod
    def from_pynapple(cls, series: Any, *, period: float | None = None) -> Self:
        """From a ``Tsd`` or a ``TsdFrame``."""
        return cls(series.t, series.values, period=period)

    @classmethod
    def from_labels(cls, times: ArrayLike, labels: ArrayLike) -> Self:
        """From a word at each time, such as ``"left"``, which holds until the next."""
        codes, distinct = pd.factorize(np.asarray(labels, dtype=object), sort=True)
        signal = cls(times, np.where(codes < 0, np.nan, codes), continuity="step")
        signal.labels = distinct
        return signal

    def with_period(self, period: float | None) -> Self:
        """The same values as angles with this period, or with None as plain numbers."""
        return type(self)(self.times, self.values, period=period, continuity=self.continuity, unit=self.unit)

    @property
    def span(self) -> tuple[float, float]:
        """The time for which there is a value. The last step holds from then on."""
        return float(self.times[0]), np.inf if self.continuity == "step" else float(self.times[-1])

    @cached_property
    def usual_step(self) -> float:
        """The median time from one sample to the next."""
        return float(np.median(np.diff(self.times)))

    @cached_property
    def states(self) -> Floats | None:
        """The values of a series that takes only a few, one at a time; otherwise None."""
        states = pd.unique(self.values[~np.isnan(self.values)])
        return states if self.values.ndim == 1 and 0 < len(states) <= MOST_CLASSES else None

    def average(self, starts: ArrayLike, stops: ArrayLike) -> Floats:
        """The mean in each window [start, stop): (windows,) or (windows, dims). Angles average as angles.

        A window that is too short to hold a sample takes the value between its two neighbors. One that
        lies in a gap gets NaN. Steps are weighted by the time for which they hold.
        """
        if self.question:
            raise ValueError(self.question)
        starts, stops = check_windows(starts, stops)
        if self.continuity == "step":
            means = _mean_of_steps(self.times, self._points(self.values), starts, stops)
        else:
            from .counting import average_samples

            longest_step = LONGEST_STEP * self.usual_step if self.continuity == "continuous" else 0.0
            means = average_samples(*self._known, starts, stops, longest_step)
        if self.period:
            means = np.arctan2(*np.hsplit(means, 2)) * self.period / (2 * np.pi) % self.period
        return means.reshape(len(means), *self.values.shape[1:])

    def labels_in(self, starts: ArrayLike, stops: ArrayLike) -> np.ndarray:
        """For a series of words, the one that holds throughout each window, or else None."""
        assert self.labels is not None
        powers = np.column_stack([self.values, self.values**2])
        mean, square = _mean_of_steps(self.times, powers, *check_windows(starts, stops)).T
        return np.where(square == mean**2, self.labels[np.nan_to_num(mean).astype(np.intp)], np.array(None))

    @cached_property
    def _known(self) -> tuple[Floats, Floats]:
        """The times that have a value, and those values as `_points`."""
        is_known = np.isfinite(self.values.reshape(len(self.times), -1)).all(axis=1)
        return self.times[is_known], self._points(self.values[is_known])

    def _points(self, values: Floats) -> Floats:
        """Values as columns that can be averaged: angles as their sines and cosines."""
        points = values if values.ndim == 2 else values[:, None]
        if self.period:
            points = np.hstack([wave(2 * np.pi / self.period * points) for wave in (np.sin, np.cos)])
        return np.ascontiguousarray(points)

    def __repr__(self) -> str:
        angle = f", period {self.period:g}" if self.period else ""
        return f"Signal(shape {self.values.shape}, from {self.times[0]:g} to {self.times[-1]:g} s{angle})"


def _mean_of_steps(times: Floats, points: Floats, starts: Floats, stops: Floats) -> Floats:
    """The mean over each window of values that hold until the next. NaN if part of it has no value."""
    changes = np.append(True, (points[1:] != points[:-1]).any(axis=1))
    times, points = times[changes], points[changes]
    is_missing = ~np.isfinite(points).all(axis=1)
    points = np.where(is_missing[:, None], 0, points)
    first = np.searchsorted(times, just_after(starts), side="right") - 1
    last = np.maximum(np.searchsorted(times, just_before(stops)) - 1, first)

    areas = np.cumsum(np.diff(times, prepend=times[0])[:, None] * np.roll(points, 1, axis=0), axis=0)
    to_start = areas[first] + (starts - times[first])[:, None] * points[first]
    to_stop = areas[last] + (stops - times[last])[:, None] * points[last]
    means = np.divide(
        to_stop - to_start, (stops - starts)[:, None], out=points[first], where=(last > first)[:, None]
    )
    n_missing = np.cumsum(is_missing)
    means[(first < 0) | is_missing[first] | (n_missing[last] > n_missing[first])] = np.nan
    return means
