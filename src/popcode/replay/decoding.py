"""What an event shows: its posterior bin by bin, and the path that fits it best."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.checks import Floats, Indices, check_number
from ..core.posterior import Posterior
from ..core.spaces import Space
from .crossings import fit_crossing
from .events import Event, Versions
from .fields import fields_of
from .lines import Course, courses_of

BIN_WIDTH = 0.01
_FRINGE = 0.1  # of an event's spikes, at each end


@dataclass(frozen=True)
class Path:
    """The path at a steady speed under which an event's spikes are most likely.

    It runs over the event's ``bins`` that it explains, through the space's ``points``. On a
    ``course``, ``along`` is its distance from the course's start, which goes on growing around a loop.
    ``facts`` are its columns in `score_events`.
    """

    bins: Indices
    points: Indices
    course: Course | None = None
    along: Floats | None = None
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class DecodedEvent:
    """One event, as `popcode.plots.plot_event` draws it.

    Attributes
    ----------
    edges : (bins + 1,) array
        The bins' borders in seconds.
    posterior : Posterior
        Each bin's, from its own spikes alone, so that no model of movement makes it look like a path.
    spike_times, spike_sources : (spikes,) arrays
        The second numbers each spike's unit or electrode, in the order of the decoder's fit.
    spike_maps : (spikes, points) array
        How likely each spike is at each point, relative to its mean.
    path : Path or None
        None if fewer than two bins hold a spike.
    """

    edges: Floats
    posterior: Posterior
    spike_times: Floats
    spike_sources: Indices
    spike_maps: Floats
    path: Path | None

    def __repr__(self) -> str:
        return f"<DecodedEvent of {len(self.spike_times):,} spikes, from {self.edges[0]:.10g} s>"


def decode_events(
    decoder: Any, spikes: Any, starts: ArrayLike, stops: ArrayLike, *, bin_width: float = BIN_WIDTH
) -> list[DecodedEvent]:
    """Each event's spikes, posterior and path, as `score_events` sees them. The arguments are the same."""
    fields = fields_of(decoder)
    space, courses, decoded = fields.space, courses_of(fields.states), []
    for event in fields.events(spikes, starts, stops, check_number("bin_width", bin_width, 0, above=True)):
        recorded = fields.as_recorded(event)
        n_headings = fields.states.size // space.size
        probability = recorded.posteriors().reshape(-1, n_headings, space.size).sum(axis=1)
        maps = recorded.maps[recorded.firsts.T + np.arange(fields.states.size)]
        decoded.append(
            DecodedEvent(
                np.linspace(event.start, event.stop, event.n_bins + 1),
                Posterior(space, probability),
                event.times,
                event.sources,
                maps.reshape(-1, n_headings, space.size).mean(axis=1),
                fit_path(space, courses, event, recorded),
            )
        )
    return decoded


def fit_path(space: Space, courses: list[Course], event: Event, recorded: Versions) -> Path | None:
    """The event's path, unless fewer than two bins hold a spike."""
    if len(np.unique(recorded.bins)) < 2:
        return None
    posteriors, (first, last) = recorded.posteriors(), _core(recorded.bins[0])
    visited = recorded.maps.reshape(-1, recorded.n_states).any(axis=0)
    logs = np.log(np.maximum(posteriors[0] * visited.sum(), 1e-300))
    logs[:, ~visited] = logs[:, visited].mean(axis=1, keepdims=True)  # a path may cross a gap in the fields
    if not courses:
        bins = np.arange(first, last + 1)
        points, seconds = fit_crossing(space, logs[bins]), (last - first) * event.bin_width
        origin, destination = space.points[points[[0, -1]]]
        distance = float(np.ravel(space.distance(origin[None], destination[None]))[0])
        facts = _travel(origin, destination, distance, seconds)
        if space.ndim == 2 and distance and not any(space.periods):
            facts["direction"] = np.degrees(np.arctan2(*(destination - origin)[::-1])) % 360
        return Path(bins, points, facts=facts)

    course, _, origin, slope, faces_back = max(
        (course.most_likely_line(logs, first, last) for course in courses),
        key=lambda each: each.log_likelihood,
    )
    bins, has_spikes = np.arange(recorded.bins.min(), recorded.bins.max() + 1), recorded.has_spikes()
    along = origin + slope * bins
    if not course.period:
        on_course = np.isclose(along, along.clip(*course.along[[0, -1]]), 0, 1e-6 * course.band)
        bins, along = bins[on_course], along[on_course]
    points = course.points[np.abs(course.offsets(along)).argmin(axis=1)]
    seconds = (len(bins) - 1) * event.bin_width
    facts = _travel(space.points[points[0]], space.points[points[-1]], abs(along[-1] - along[0]), seconds) | {
        "correlation": course.correlation(posteriors, has_spikes)[0],
        "line_score": course.line_score(posteriors, has_spikes)[0],
        "direction": np.sign(slope),
        "route": course.name,
    }
    if len(course.headings) == 2 and slope:
        facts["order"] = "forward" if (slope < 0) == faces_back else "reverse"
    return Path(bins, points, course, along, facts)


def _core(bins: Indices) -> tuple[int, int]:
    """The first and last bin of an event without its outermost spikes, which may be strays beside it."""
    first, last = np.quantile(bins, [_FRINGE, 1 - _FRINGE], method="nearest").tolist()
    return (first, last) if first < last else (bins.min(), bins.max())


def place_columns(name: str, ndim: int) -> list[str]:
    """The columns of a place: ``origin``, or ``origin_x`` and ``origin_y``."""
    return [name] if ndim == 1 else [f"{name}_{axis}" for axis in ("xyz"[:ndim] if ndim < 4 else range(ndim))]


def _travel(origin: Floats, destination: Floats, distance: float, seconds: float) -> dict[str, Any]:
    names = place_columns("origin", origin.size) + place_columns("destination", origin.size)
    ends = dict(zip(names, np.append(origin, destination), strict=True))
    return ends | {"distance": distance, "speed": distance / seconds}
