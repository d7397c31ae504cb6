"""What each spike of an event says about the state, by the fields that a decoder learned.

Cells fire several times faster in a burst than in running, by a gain that is not known. So the likelihood is
that of which cell fired, given that one did. A spike of cell i has the map

    p(i | s) = f_i(s) / Σ_j f_j(s)

The sum is over all recorded cells, so one that stays silent counts against its field.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy

from ..core.activity import match_labels
from ..core.categories import Categories
from ..core.checks import Floats, Indices, listed
from ..core.likelihood import check_likelihood
from ..core.spaces import Space
from ..decoding.clusterless import ClusterlessDecoder
from ..recordings.marked import MarkedSpikes
from ..recordings.spikes import Spikes
from .events import Event, Versions, as_spikes, cut_events, draw_by_source

_STRAY = 0.005  # of a strong field's peak rate: any cell may fire this often outside its field
_UNTUNED = 0.1  # of a sharp field's information: a cell with less, such as an interneuron, keeps its own map


class Fields(ABC):
    """A decoder's fields over its ``states``: the ``space``, in each direction if the fields differ by it."""

    def __init__(self, decoder: Any) -> None:
        self.space: Space = decoder.space_
        self.states: Space = _directed(decoder).space_
        self.labels = getattr(decoder, "neuron_labels_", None)

    def events(self, spikes: Any, starts: ArrayLike, stops: ArrayLike, bin_width: float) -> list[Event]:
        """The spikes of each event."""
        spikes = as_spikes(spikes)
        return cut_events(spikes, self.sources_in(spikes), starts, stops, bin_width)

    @abstractmethod
    def sources_in(self, spikes: Spikes) -> Indices:
        """Where each of the fit's units or electrodes is among those of ``spikes``, or -1."""

    @abstractmethod
    def as_recorded(self, event: Event) -> Versions:
        """The event's spikes with their maps, each of which has the mean 1."""

    @abstractmethod
    def other_maps(self, event: Event, n: int, rng: np.random.Generator) -> Indices:
        """The cell shuffle: ``n`` other ``firsts`` for `as_recorded`."""

    def _versions(self, event: Event, maps: Floats, firsts: Indices) -> Versions:
        maps = maps / maps.mean(axis=1, keepdims=True, where=maps.any(axis=0))
        return Versions(maps.ravel(), firsts[None], event.bins[None], event.n_bins, self.states.size)


class UnitFields(Fields):
    """The tuning curves of sorted units."""

    def __init__(self, decoder: Any) -> None:
        super().__init__(decoder)
        rates = _directed(decoder).rates_
        self.possible = ~np.isnan(rates).any(axis=0)
        rates = np.where(self.possible, rates, 0)
        if not rates.max() > 0 or rates.min() < -_STRAY * rates.max():
            raise ValueError(
                "Replay needs a decoder that was fitted on spike counts, but this one's rates run from "
                f"{rates.min():.3g} to {rates.max():.3g}."
            )
        self.rates = _with_strays(rates)
        relative = self.rates[:, self.possible] / self.rates[:, self.possible].mean(axis=1, keepdims=True)
        information = xlogy(relative, relative).mean(axis=1)  # in nats a spike
        self.is_tuned = information >= _UNTUNED * np.quantile(information[rates.any(axis=1)], 0.9)

    def sources_in(self, spikes: Spikes) -> Indices:
        if self.labels is not None:
            return match_labels(spikes.units, self.labels)
        if len(spikes) != len(self.rates):
            raise ValueError(
                f"The decoder was fitted on {len(self.rates)} neurons, but spikes has {len(spikes)} units. "
                "Select the same ones, or fit on a DataFrame whose columns are the units' labels."
            )
        return np.arange(len(spikes))

    def as_recorded(self, event: Event) -> Versions:
        active, row = np.unique(event.sources, return_inverse=True)
        maps = self.rates[active] * (self.possible / (event.recorded @ self.rates))
        return self._versions(event, maps, row * self.states.size)

    def other_maps(self, event: Event, n: int, rng: np.random.Generator) -> Indices:
        """The tuned cells that fired exchange their fields, so that only their order is put to the test."""
        active, row = np.unique(event.sources, return_inverse=True)
        rows, is_tuned = np.tile(np.arange(len(active)), (n, 1)), self.is_tuned[active]
        rows[:, is_tuned] = rng.permuted(rows[:, is_tuned], axis=1)
        return rows.take(row, axis=1) * self.states.size


class MarkFields(Fields):
    """The fields of clusters of marks. A spike's log map is the mean of theirs, by its share in each."""

    def __init__(self, decoder: ClusterlessDecoder) -> None:
        super().__init__(decoder)
        model = _directed(decoder).model_
        self.clusters, self.reliability, rates = model.clusters, model.reliability, _with_strays(model.rates)
        self.log_rates, self.ground = np.log(rates), model.by_electrode(self.reliability[:, None] * rates)

    def sources_in(self, spikes: Spikes) -> Indices:
        if not isinstance(spikes, MarkedSpikes):
            raise ValueError("A ClusterlessDecoder needs MarkedSpikes, but these spikes have no marks.")
        if spikes.marks.shape[1] != (n_features := self.clusters.projections.shape[2]):
            raise ValueError(
                f"The decoder was fitted on marks of {n_features} features, but these have "
                f"{spikes.marks.shape[1]}."
            )
        position = {str(label): at for at, label in enumerate(spikes.units)}
        sources = np.array([position.get(str(label), -1) for label in np.asarray(self.labels)])
        if (sources < 0).all():
            raise ValueError(
                f"spikes has none of the decoder's electrodes, {listed(np.asarray(self.labels))}. It has "
                f"{listed(spikes.units)}."
            )
        return sources

    def as_recorded(self, event: Event) -> Versions:
        every = np.arange(len(event.times))
        shares = np.zeros((len(every), self.clusters.size))
        shares = self.clusters.add(event.marks, every, event.sources, every, shares) * self.reliability
        ground = np.maximum(event.recorded @ self.ground, 1e-300)
        logs = shares @ self.log_rates - np.outer(shares.sum(axis=1), np.log(ground))
        maps = np.exp(logs - logs.max(axis=1, keepdims=True))
        # Each map comes twice, so that a rotation is just a later start.
        return self._versions(event, np.tile(maps, 2), every * 2 * self.states.size)

    def other_maps(self, event: Event, n: int, rng: np.random.Generator) -> Indices:
        """Each electrode's maps are rotated by a shift of its own, since a cell spans several clusters."""
        shifts = draw_by_source(event.sources, self.states.size, n, rng)
        return np.arange(len(event.times)) * 2 * self.states.size + shifts


def fields_of(decoder: Any) -> Fields:
    """The fields of a fitted decoder, or of the one inside a `SequenceDecoder`."""
    decoder = check_likelihood(getattr(decoder, "decoder_", decoder), "decoder")
    if isinstance(decoder.space_, Categories) or not hasattr(decoder, "rates_"):
        raise ValueError(
            "Replay needs the fields of a continuous space, as a ContinuousDecoder or a ClusterlessDecoder "
            f"has them, but got {decoder!r}."
        )
    return MarkFields(decoder) if isinstance(decoder, ClusterlessDecoder) else UnitFields(decoder)


def _with_strays(rates: Floats) -> Floats:
    peaks = rates.max(axis=1)
    return rates.clip(0) + _STRAY * np.quantile(peaks[peaks > 0], 0.9)


def _directed(decoder: Any) -> Any:
    return getattr(decoder, "directed_", None) or decoder
