"""Candidate events: the spikes in a span of time, and their shuffles."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.checks import Floats, Indices
from ..kernels.replay import bin_likelihoods, walk_evidence
from ..recordings.spikes import Spikes
from ..recordings.windows import are_within, check_windows, just_after, just_before
from .walk import Walk

MAX_BINS = 2000  # of one event
_SILENCE = 1.0  # seconds by which an event may reach beyond the first spike or the last


@dataclass(frozen=True)
class Event:
    """The spikes from ``start`` to ``stop``, in ``n_bins`` equal bins.

    ``sources`` numbers each spike's unit or electrode, and ``recorded`` says which of those were recorded.
    """

    start: float
    stop: float
    n_bins: int
    times: Floats
    sources: Indices
    recorded: np.ndarray
    marks: Any = None

    @property
    def bin_width(self) -> float:
        return (self.stop - self.start) / self.n_bins

    @property
    def bins(self) -> Indices:
        """Each spike's bin."""
        bins = (just_after(self.times) - self.start) / (self.bin_width or 1)
        return bins.astype(np.intp).clip(0, self.n_bins - 1)

    def reordered_bins(self, n: int, rng: np.random.Generator) -> Indices:
        """A time shuffle, (n, spikes): the bins change places, which keeps the cells that fire together."""
        return rng.permuted(np.tile(np.arange(self.n_bins), (n, 1)), axis=1).take(self.bins, axis=1)

    def rotated_bins(self, n: int, rng: np.random.Generator) -> Indices:
        """Another: each source's train is rotated by a shift of its own, which keeps its bursts."""
        return (self.bins + draw_by_source(self.sources, self.n_bins, n, rng)) % self.n_bins


@dataclass(frozen=True)
class Versions:
    """An event as it was recorded, or shuffles of it.

    A spike's map says how likely it is in each state. In version v, spike k falls in ``bins[v, k]``, and its
    map is the ``n_states`` values of the flat array ``maps`` from ``firsts[v, k]`` on.
    """

    maps: Floats
    firsts: Indices
    bins: Indices
    n_bins: int
    n_states: int

    def __len__(self) -> int:
        return len(self.bins)

    def evidence(self, walk: Walk) -> Floats:
        """The log-likelihood of each version under a walk that starts anywhere."""
        evidence = np.empty(len(self))
        walk_evidence(self.maps, self.firsts, self.bins, self.n_bins, self.n_states, *walk, evidence)
        return evidence

    def posteriors(self) -> Floats:
        """Each bin's own posterior under a uniform prior, (versions, bins, states)."""
        likelihoods = np.empty((self.n_bins, len(self), self.n_states))
        bin_likelihoods(self.maps, self.firsts, self.bins, likelihoods)
        return (likelihoods / likelihoods.sum(axis=2, keepdims=True)).swapaxes(0, 1)

    def has_spikes(self) -> np.ndarray:
        """(versions, bins)."""
        found = np.zeros((len(self), self.n_bins), dtype=bool)
        np.put_along_axis(found, self.bins, True, axis=1)
        return found

    def with_bins(self, bins: Indices) -> "Versions":
        """The same maps, in other (versions, spikes) bins."""
        return replace(self, bins=bins, firsts=self.firsts.repeat(len(bins), axis=0))

    def with_maps(self, firsts: Indices) -> "Versions":
        """The same spike times, with other (versions, spikes) maps."""
        return replace(self, bins=self.bins.repeat(len(firsts), axis=0), firsts=np.ascontiguousarray(firsts))


def draw_by_source(sources: Indices, high: int, n: int, rng: np.random.Generator) -> Indices:
    """(n, spikes) whole numbers under ``high``, in which the spikes of one source get the same."""
    active, source = np.unique(sources, return_inverse=True)
    return rng.integers(high, size=(n, len(active))).take(source, axis=1)


def as_spikes(spikes: Any) -> Spikes:
    """`Spikes`, from those or from pynapple's ``TsGroup``."""
    if hasattr(spikes, "time_support"):
        return Spikes.from_pynapple(spikes)
    if not isinstance(spikes, Spikes):
        raise ValueError(
            f"spikes must be Spikes, as from pc.read_spikes or pc.Spikes, but got {type(spikes).__name__}."
        )
    return spikes


def cut_events(
    spikes: Spikes, units: Indices, starts: ArrayLike, stops: ArrayLike, bin_width: float
) -> list[Event]:
    """The events' spikes. ``units`` has each source's place in ``spikes``, or -1 for one that it lacks."""
    starts, stops = check_windows(starts, stops)
    recorded = _recorded(spikes, units, starts, stops)
    n_bins = _count_bins(starts, stops, bin_width)
    bounds = np.zeros((len(units), 2, len(starts)), dtype=np.intp)
    for source in np.flatnonzero(units >= 0):
        first, last = spikes.offsets[units[source] : units[source] + 2]
        bounds[source] = first + spikes.spike_times[first:last].searchsorted(
            just_before(np.array([starts, stops]))
        )
    events, marks = [], getattr(spikes, "marks", None)
    for k, is_recorded in enumerate(recorded):
        sources = np.flatnonzero(is_recorded)
        firsts, lasts = bounds[sources, :, k].T
        own, sources = np.concatenate(list(map(np.arange, firsts, lasts))), sources.repeat(lasts - firsts)
        times, own_marks = spikes.spike_times[own], None if marks is None else marks[own]
        events.append(Event(starts[k], stops[k], n_bins[k], times, sources, is_recorded, own_marks))
    return events


def _recorded(spikes: Spikes, units: Indices, starts: Floats, stops: Floats) -> np.ndarray:
    """(events, sources): whether each was recorded throughout. An event in which none was is refused."""
    span = np.add(spikes.span, [-_SILENCE, _SILENCE])
    observed = [span[None] if own is None else np.where(np.isinf(own), span, own) for own in spikes.observed]
    recorded = np.column_stack([are_within(starts, stops, observed[unit]) for unit in units]) & (units >= 0)
    if (outside := np.flatnonzero(~recorded.any(axis=1))).size:
        (first, last), at = spikes.recorded_intervals().flat[[0, -1]], outside[0]
        where = "a gap in" if first <= starts[at] and stops[at] <= last else "time outside"
        raise ValueError(
            f"{len(outside):,} of {len(starts):,} events lie outside the recording. Event {at}, from "
            f"{starts[at]:.10g} to {stops[at]:.10g} s, covers {where} the recording, which runs from "
            f"{first:.10g} to {last:.10g} s. Are the events in seconds, and on the spikes' clock?"
        )
    return recorded


def _count_bins(starts: Floats, stops: Floats, bin_width: float) -> Indices:
    n_bins = np.maximum(np.rint((stops - starts) / bin_width), 1)
    if (n_bins > MAX_BINS).any():
        at = n_bins.argmax()
        raise ValueError(
            f"Event {at} lasts {stops[at] - starts[at]:g} s, which is {n_bins[at]:,.0f} bins of "
            f"{bin_width:g} s, and the limit is {MAX_BINS:,}. Give a larger bin_width, or shorter events."
        )
    return n_bins.astype(np.intp)
