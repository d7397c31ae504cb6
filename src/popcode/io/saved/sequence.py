"""The schemas of `SequenceDecoder` and its dynamics."""

import numbers
from typing import Any

import numpy as np
from scipy import sparse

from ...core.checks import check_range
from ...core.likelihood import check_likelihood
from ...decoding.sequence import SequenceDecoder
from ...dynamics.hmm import HiddenMarkovModel, InverseTemperatures
from ...dynamics.momentum import MomentumWalk
from ...dynamics.switching import Switching
from ...dynamics.track_walk import TrackWalk
from ...dynamics.transitions import RandomWalk, Transitions, check_transitions
from .fields import Fields, Group, arguments, attributes
from .guards import restore_left_out, store_left_out
from .parts import by_arguments
from .schema import Schema

_TEMPERATURES = "filter_inverse_temperatures_", "smoother_inverse_temperatures_"


def _store(decoder: SequenceDecoder, _keep_rows: bool) -> dict[str, Any]:
    if not hasattr(decoder, "model_"):
        return arguments(decoder)
    fitted = attributes(decoder, "decoder_", "dynamics_", "space_") | store_left_out(decoder)
    fitted["likelihood_"] = None if decoder.likelihood_ is decoder.decoder_ else decoder.likelihood_
    fitted["prior_"] = decoder.model_.prior
    fitted |= {name: getattr(decoder, name, None) for name in ("n_features_in_", "neuron_labels_")}
    return arguments(decoder) | fitted | {name: tuple(getattr(decoder, name)) for name in _TEMPERATURES}


def _restore(fields: Fields) -> SequenceDecoder:
    decoder = fields.construct(SequenceDecoder)
    if not fields.has("decoder_"):
        return decoder
    single = check_likelihood(fields.get("decoder_"), "SequenceDecoder/decoder_")
    fields.size("points", single.space_.size)
    fields.size("neurons", single.n_features_in_)
    fields.label_neurons(decoder)
    restore_left_out(decoder, fields)
    if fields.get("space_") != single.space_:
        raise ValueError("SequenceDecoder/space_ is not that of its decoder_")
    prior = _probabilities(fields, "prior_", "points")
    dynamics = fields.get("dynamics_", RandomWalk, Transitions, Switching, MomentumWalk, TrackWalk)
    model, likelihood = HiddenMarkovModel(dynamics, single.space_, prior), None
    if fields.has("likelihood_"):
        likelihood = check_likelihood(fields.get("likelihood_"), "SequenceDecoder/likelihood_")
        fields.size("neurons", likelihood.n_features_in_)
        fields.size("states", model.chain.start.size)
        fields.size("states", likelihood.space_.size)
    of_filter, of_smoother = (_inverse_temperatures(fields, name) for name in _TEMPERATURES)
    return decoder._adopt(single, model, of_filter, of_smoother, likelihood)


def _inverse_temperatures(fields: Fields, name: str) -> InverseTemperatures:
    pair = fields.get(name, tuple)
    if len(pair) != 2 or not all(
        isinstance(each, numbers.Real) and 0 < float(each) < np.inf for each in pair
    ):
        raise ValueError(f"{fields.path}/{name} must be two positive numbers")
    return InverseTemperatures(*pair)


def _probabilities(fields: Fields, name: str, shape: str) -> Any:
    """An array that sums to 1 over its first axis."""
    array = fields.array(name, shape)
    if (array < 0).any() or not np.allclose(array.sum(axis=0), 1):
        raise ValueError(f"{fields.path}/{name} must hold probabilities that sum to 1")
    return array


def _restore_walk(fields: Fields) -> MomentumWalk:
    return MomentumWalk(
        fields.array("drift", "regimes dims"),
        check_range("MomentumWalk/sd", fields.array("sd", "regimes dims"), 0),
        check_transitions("MomentumWalk/switch", fields.array("switch", "regimes regimes")),
        _probabilities(fields, "preference", "regimes points"),
        fields.number("jump", 0, 1),
        fields.number("bin_width", 1e-300) if fields.has("bin_width") else None,
    )


def _restore_track_walk(fields: Fields) -> TrackWalk:
    drift = fields.array("drift", "speeds")
    fields.size("regimes", 2 * len(drift))
    switch = fields.array("switch", "regimes regimes points")
    if (switch < 0).any() or not np.allclose(switch.sum(axis=1), 1):
        raise ValueError("TrackWalk/switch must hold probabilities that sum to 1")
    return TrackWalk(
        drift,
        check_range("TrackWalk/sd", fields.array("sd", "speeds"), 0),
        switch,
        check_range("TrackWalk/choices", fields.array("choices", "ways ways"), 0),
        _probabilities(fields, "preference", "regimes points"),
        fields.number("jump", 0, 1),
        fields.number("bin_width", 0) if fields.has("bin_width") else None,
        int(fields.number("repeats", 1, 2**16)),
    )


def _store_transitions(dynamics: Transitions, _keep_rows: bool) -> dict[str, Any]:
    if not sparse.issparse(dynamics.matrix):
        return arguments(dynamics)
    entries = sparse.coo_array(dynamics.matrix)
    return arguments(dynamics) | {
        "matrix": Group(
            n_points=entries.shape[0], row=entries.row, column=entries.col, chance=1.0 * entries.data
        )
    }


def _restore_transitions(fields: Fields) -> Transitions:
    if not isinstance(fields.get("matrix"), dict):
        return fields.construct(Transitions)
    stored = fields.group("matrix")
    chance = stored.array("chance", "entries")
    stored.size("points", n_points := stored.number("n_points", 1, len(chance)))  # each row has an entry
    places = tuple(stored.indices(name, "entries", into="points") for name in ("row", "column"))
    return Transitions(
        sparse.csr_array((chance, places), (n_points, n_points)), bin_width=fields.get("bin_width")
    )


SCHEMAS = [
    Schema(SequenceDecoder, _store, _restore),
    Schema(MomentumWalk, arguments, _restore_walk),
    Schema(Transitions, _store_transitions, _restore_transitions),
    Schema(TrackWalk, arguments, _restore_track_walk),
    *by_arguments(RandomWalk, Switching),
]
