"""Behavior that was sampled on its own clock, and its average in windows of time."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..core.checks import Floats, as_floats, check_number, check_range
from .windows import check_windows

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
        from .counting import average_points

        times, points, usual_step = self._known
        means = average_points(times, points, *check_windows(starts, stops), LONGEST_STEP * usual_step)
        if self.period:
            means = np.arctan2(*np.hsplit(means, 2)) * self.period / (2 * np.pi) % self.period
        return means.reshape(len(means), *self.values.shape[1:])

    @cached_property
    def _known(self) -> tuple[Floats, Floats, float]:
        """The times that have a value, those values (angles as sines and cosines), and the usual step."""
        values = self.values.reshape(len(self.times), -1)
        is_known = np.isfinite(values).all(axis=1)
        points = values[is_known]
        if self.period:
            points = np.hstack([wave(2 * np.pi / self.period * points) for wave in (np.sin, np.cos)])
        return self.times[is_known], np.ascontiguousarray(points), float(np.median(np.diff(self.times)))

    def __repr__(self) -> str:
        angle = f", period {self.period:g}" if self.period else ""
        return f"Signal(shape {self.values.shape}, from {self.times[0]:g} to {self.times[-1]:g} s{angle})"
