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
from ..core.checks import Floats, Indices
from ..core.likelihood import check_likelihood
from ..core.spaces import Space
from ..recordings.spikes import Spikes
from .events import Event, Versions, check_events, spikes_between

_STRAY = 0.005  # of a strong field's peak rate: any cell may fire this often outside its field
_UNTUNED = 0.1  # of a sharp field's information: a cell with less, such as an interneuron, keeps its own map


class Fields(ABC):
    """A decoder's fields over its ``states``: the ``space``, in each direction if the fields differ by it."""

    def __init__(self, decoder: Any) -> None:
        self.space: Space = decoder.space_
        self.states: Space = _directed(decoder).space_

    @abstractmethod
    def events(self, spikes: Any, starts: ArrayLike, stops: ArrayLike, bin_width: float) -> list[Event]:
        """The spikes of each event."""

    @abstractmethod
    def as_recorded(self, event: Event) -> Versions:
        """The event's spikes with their maps, each of which has the mean 1."""

    @abstractmethod
    def other_maps(self, event: Event, n: int, rng: np.random.Generator) -> Indices:
        """The cell shuffle: ``n`` other ``firsts`` for `as_recorded`."""

    def _versions(self, event: Event, maps: Floats, firsts: Indices) -> Versions:
        maps = maps / maps.mean(axis=1, keepdims=True)
        return Versions(maps.ravel(), firsts[None], event.bins[None], event.n_bins, self.states.size)


class UnitFields(Fields):
    """The tuning curves of sorted units."""

    def __init__(self, decoder: Any) -> None:
        super().__init__(decoder)
        self.labels, rates = getattr(decoder, "neuron_labels_", None), _directed(decoder).rates_
        self.possible = ~np.isnan(rates).any(axis=0)
        rates = np.where(self.possible, rates, 0)
        peaks = rates.max(axis=1)
        if not peaks.any() or rates.min() < -_STRAY * peaks.max():
            raise ValueError(
                "Replay needs a decoder that was fitted on spike counts, but this one's rates run from "
                f"{rates.min():.3g} to {rates.max():.3g}."
            )
        self.rates = rates.clip(0) + _STRAY * np.quantile(peaks[peaks > 0], 0.9)
        relative = self.rates[:, self.possible] / self.rates[:, self.possible].mean(axis=1, keepdims=True)
        information = xlogy(relative, relative).mean(axis=1)  # in nats a spike
        self.is_tuned = information >= _UNTUNED * np.quantile(information[peaks > 0], 0.9)

    def events(self, spikes: Any, starts: ArrayLike, stops: ArrayLike, bin_width: float) -> list[Event]:
        spikes = self._own_units(as_spikes(spikes))
        starts, stops, n_bins, recorded = check_events(spikes, starts, stops, bin_width)
        trains = np.split(spikes.spike_times, spikes.offsets[1:-1])
        stretches = [spikes_between(train, starts, stops) for train in trains]
        events = []
        for k, is_recorded in enumerate(recorded):
            units = np.flatnonzero(is_recorded)
            times = [trains[unit][stretches[unit][k]] for unit in units]
            sources = units.repeat(list(map(len, times)))
            events.append(Event(starts[k], stops[k], n_bins[k], np.concatenate(times), sources, is_recorded))
        return events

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

    def _own_units(self, spikes: Spikes) -> Spikes:
        """The units of the fit, in its order."""
        if self.labels is None:
            if len(spikes) != len(self.rates):
                raise ValueError(
                    f"The decoder was fitted on {len(self.rates)} neurons, but spikes has {len(spikes)} "
                    "units. Select the same ones, or fit on a DataFrame whose columns are the units' labels."
                )
            return spikes
        order = match_labels(spikes.units, self.labels)
        if np.array_equal(order, np.arange(len(spikes))):
            return spikes
        units = spikes.units[order].tolist()
        observed = {unit: spikes.observed[at] for unit, at in zip(units, order, strict=True)}
        return Spikes(
            {unit: spikes.times(unit) for unit in units},
            observed={unit: own for unit, own in observed.items() if own is not None},
        )


def fields_of(decoder: Any) -> Fields:
    """The fields of a fitted decoder, or of the one inside a `SequenceDecoder`."""
    decoder = check_likelihood(getattr(decoder, "decoder_", decoder), "decoder")
    if isinstance(decoder.space_, Categories) or not hasattr(decoder, "rates_"):
        raise ValueError(
            "Replay needs the fields of a continuous space, as a ContinuousDecoder has them, but got "
            f"{decoder!r}."
        )
    return UnitFields(decoder)


def as_spikes(spikes: Any) -> Spikes:
    """`Spikes`, from those or from pynapple's ``TsGroup``."""
    if hasattr(spikes, "time_support"):
        return Spikes.from_pynapple(spikes)
    if not isinstance(spikes, Spikes):
        raise ValueError(
            f"spikes must be Spikes, as from pc.read_spikes or pc.Spikes, but got {type(spikes).__name__}."
        )
    return spikes


def _directed(decoder: Any) -> Any:
    return getattr(decoder, "directed_", None) or decoder
