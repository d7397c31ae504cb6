"""Paths at a steady speed along a route, and the two classic scores of a sequence.

An event's path is the line, in time and distance along a route, under which its spikes are most likely. With
each bin's own posterior p_t(x), a route has the scores:

    weighted correlation    Pearson's r between t and x, with the weights p_t(x)
    line score              the greatest mean, over all lines, of the probability in a band around the line

Bins without a spike count in neither.
"""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from ..core.checks import Floats, Indices
from ..core.directed import DirectedTrack
from ..core.grids import Axis, wrap
from ..core.spaces import Space
from ..core.track import Track
from ..kernels.replay import best_lines
from .walk import extent

_PATH_PLACES, _BAND_PLACES = 120, 40  # along a route, between which a path's and a line score's lines run
_TURNS = 2  # the most that a line may go around a loop
_BAND = 0.075  # of the space's extent, on each side of a line: 15 cm on a track of 2 m


class Course:
    """A route of a track, or a whole line or circle.

    ``points`` are the space's, at the distances ``along`` it. ``headings`` has the states that stand for
    them: one row, or one for facing along the course and one for facing back.
    """

    def __init__(
        self,
        name: str | None,
        points: Indices,
        along: Floats,
        period: float | None,
        headings: Indices,
        band: float,
    ) -> None:
        self.name, self.points, self.along, self.period, self.headings = name, points, along, period, headings
        self.band = max(band, np.diff(along).max(initial=0) / 2)

    def places(self, n: int) -> Floats:
        """``n`` evenly spaced distances along the course."""
        if self.period:
            return self.along[0] + np.arange(n) * self.period / n
        return np.linspace(self.along[0], self.along[-1], n)

    @cached_property
    def interpolation(self) -> Floats:
        """(points, places): from values at the points to values at a path's places."""
        places, spots = self.places(_PATH_PLACES), np.eye(len(self.points))
        return np.array([np.interp(places, self.along, each, period=self.period) for each in spots])

    @cached_property
    def within_band(self) -> Floats:
        """(points, places): whether a point is within the band around each of a line score's places."""
        return (np.abs(self.offsets(self.places(_BAND_PLACES)).T) <= self.band).astype(np.float64)

    def offsets(self, centers: Floats) -> Floats:
        """(centers, points): how far along each point is from a center, the short way around a loop."""
        offsets = self.along - centers[:, None]
        return wrap(offsets, self.period) if self.period else offsets

    def best_lines(self, values: Floats, first: int, last: int) -> tuple[Floats, Floats, Floats]:
        """For (versions, bins, places): the greatest sum along a line, and the line's origin and slope.

        A line is on the course from the bin ``first`` to ``last``. In other bins it may leave, and adds 0.
        """
        n_bins, n = values.shape[1:]
        travels, shifts = _slopes(n_bins, n, first, last, bool(self.period))
        padded = np.tile(values, 2) if self.period else np.zeros((len(values), n_bins, 3 * n))
        if not self.period:
            padded[:, first : last + 1] = -np.inf
            padded[..., n : 2 * n] = values
        best, where = np.empty(len(values)), np.zeros((len(values), 2), dtype=np.intp)
        best_lines(padded, shifts, n, best, where)
        places = self.places(n)
        slope = (places[1] - places[0]) * travels[where[:, 0]] / (last - first)
        return best, places[where[:, 1]] - first * slope, slope

    def most_likely_line(self, logs: Floats, first: int, last: int) -> "Sweep":
        """Through (bins, states) log-likelihoods, which are 0 for what is no more likely than anywhere."""
        by_heading = logs[:, self.headings].swapaxes(0, 1)
        best, origin, slope = self.best_lines(by_heading @ self.interpolation, first, last)
        heading = best.argmax()
        return Sweep(self, best[heading], origin[heading], slope[heading], bool(heading))

    def correlation(self, posteriors: Floats, has_spikes: np.ndarray) -> Floats:
        """For (versions, bins, states). A loop is cut opposite the mean of each version's probability."""
        t = np.arange(has_spikes.shape[1])
        sums = (has_spikes[:, None] * t ** np.arange(3.0)[:, None]) @ posteriors  # Σ_t p_t(x) × 1, t and t²
        weights, by_t, by_t2 = sums[..., self.headings].sum(axis=2).swapaxes(0, 1)
        middle = np.zeros(1)
        if self.period:
            turns = np.angle(weights @ np.exp(2j * np.pi * self.along / self.period)) / (2 * np.pi)
            middle = turns * self.period
        total, x = np.maximum(weights.sum(axis=1), 1e-300), self.offsets(middle)
        x = x - (np.vecdot(weights, x) / total)[:, None]
        spreads = (by_t2.sum(axis=1) - by_t.sum(axis=1) ** 2 / total) * np.vecdot(weights, x**2)
        return np.divide(np.vecdot(by_t, x), np.sqrt(np.abs(spreads)), out=0 * total, where=spreads > 1e-12)

    def line_score(self, posteriors: Floats, has_spikes: np.ndarray) -> Floats:
        """For (versions, bins, states)."""
        mass = posteriors[..., self.headings].sum(axis=2) * has_spikes[..., None]
        n_bins = mass.shape[1]
        return self.best_lines(mass @ self.within_band, n_bins // 4, n_bins - 1 - n_bins // 4)[
            0
        ] / has_spikes.sum(axis=1)


class Sweep(NamedTuple):
    """A path that is ``origin + slope × t`` along a course in the bin t."""

    course: Course
    log_likelihood: float
    origin: float
    slope: float
    faces_back: bool


@lru_cache(maxsize=64)
def _slopes(n_bins: int, n_places: int, first: int, last: int, is_loop: bool) -> tuple[Indices, Indices]:
    """The places that a line may travel between two bins, slowest first, and its shift in every bin."""
    # Around a loop, a large part of a turn from one bin to the next would look like a turn the other way.
    most = int(n_places * min(_TURNS, (last - first) / 3)) if is_loop else n_places - 1
    travels = np.array(sorted(range(-most, most + 1), key=abs))
    shifts = np.rint(np.outer(travels, (np.arange(n_bins) - first) / (last - first))).astype(np.intp)
    return travels, shifts % n_places if is_loop else n_places + shifts.clip(-n_places, n_places)


def courses_of(states: Space) -> list[Course]:
    """The courses through a space. A plane has none."""
    if isinstance(states, Axis):
        every = np.arange(states.size)
        return [Course(None, every, states.points, states.period, every[None], _BAND * extent(states))]
    track = states.track if isinstance(states, DirectedTrack) else states
    if not isinstance(track, Track):
        return []
    courses = []
    for route in track.routes:
        headings = route.points[None]
        if isinstance(states, DirectedTrack):
            headings = np.stack([states.along(route), states.along(route.reversed())[::-1]])
        period = route.length if route.is_loop else None
        courses.append(Course(route.name, route.points, route.along, period, headings, _BAND * extent(track)))
    return courses
