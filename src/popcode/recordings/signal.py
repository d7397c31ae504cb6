"""Behavior that was sampled on its own clock, and its average in windows of time."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..core.checks import Floats, as_floats, check_number, check_range
from .windows import EDGE, check_windows

LONGEST_STEP = 2.5  # usual steps; a longer one between samples is a gap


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

    Examples
    --------
    >>> Signal([0.2, 0.7, 1.5], [350, 30, np.nan], period=360).average([0, 1], [1, 2]).round()
    array([10., nan])
    """

    def __init__(self, times: ArrayLike, values: ArrayLike, *, period: float | None = None) -> None:
        times, values = check_range("A signal's times", times), as_floats("A signal", values)
        if times.ndim != 1 or values.ndim not in (1, 2) or len(values) != len(times) or len(times) < 2:
            raise ValueError(
                "A signal needs two or more times, each with a value or a row of them, but the times have "
                f"shape {times.shape} and the values {values.shape}."
            )
        order = np.argsort(times, kind="stable")
        self.times, self.values = times[order], values[order]
        self.period = None if period is None else check_number("period", period, 0, above=True)

    @classmethod
    def from_pynapple(cls, series: Any, *, period: float | None = None) -> Self:
        """From a ``Tsd`` or a ``TsdFrame``."""
        return cls(series.t, series.values, period=period)

    def average(self, starts: ArrayLike, stops: ArrayLike) -> Floats:
        """The mean in each window [start, stop): (windows,) or (windows, dims). Angles average as angles.

        A window that is too short to hold a sample takes the value between its two neighbors. One that
        lies in a gap gets NaN.
        """
        starts, stops = check_windows(starts, stops)
        values = self.values.reshape(len(self.times), -1)
        known = np.isfinite(values).all(axis=1)
        times, points = self.times[known], values[known]
        if len(times) < 2:
            return np.full((len(starts), *self.values.shape[1:]), np.nan)
        if self.period:
            points = np.exp(2j * np.pi / self.period * points)
        first, last = np.searchsorted(times, starts - EDGE), np.searchsorted(times, stops - EDGE)
        sums = np.cumsum(np.concatenate([points[:1], points]) - points[0], axis=0)
        means = points[0] + (sums[last] - sums[first]) / np.maximum(last - first, 1)[:, None]

        empty = np.flatnonzero(first == last)
        after = first[empty].clip(1, len(times) - 1)
        step = np.maximum(times[after] - times[after - 1], EDGE)
        share = ((starts[empty] + stops[empty]) / 2 - times[after - 1]) / step
        means[empty] = points[after - 1] + share[:, None] * (points[after] - points[after - 1])
        if empty.size:
            in_gap = (after != first[empty]) | (step > LONGEST_STEP * np.median(np.diff(self.times)))
            means[empty[in_gap]] = np.nan
        if self.period:
            means = np.angle(means) * self.period / (2 * np.pi) % self.period
        return means.reshape(len(starts), *self.values.shape[1:])

    def __repr__(self) -> str:
        angle = f", period {self.period:g}" if self.period else ""
        return f"Signal(shape {self.values.shape}, from {self.times[0]:g} to {self.times[-1]:g} s{angle})"
