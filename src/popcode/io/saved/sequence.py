"""The schemas of `SequenceDecoder` and its dynamics."""

from typing import Any

from ...decoding.continuous import ContinuousDecoder
from ...decoding.dynamics import RandomWalk, SwitchingWalk
from ...decoding.markov.chain import Chain
from ...decoding.markov.tempering import Powers
from ...decoding.sequence import SequenceDecoder
from .fields import Fields, arguments, attributes
from .parts import by_arguments
from .schema import Schema

_POWERS = "filter_powers_", "smoother_powers_"


def _store(decoder: SequenceDecoder, _keep_rows: bool) -> dict[str, Any]:
    if not hasattr(decoder, "decoder_"):
        return arguments(decoder)
    fitted = attributes(decoder, "decoder_", "dynamics_", "space_", "n_features_in_", "neuron_labels_")
    powers = {name: tuple(map(float, getattr(decoder, name))) for name in _POWERS}
    return arguments(decoder) | fitted | powers | {"prior_": decoder.chain_.prior}


def _restore(fields: Fields) -> SequenceDecoder:
    decoder = fields.construct(SequenceDecoder)
    if not fields.has("decoder_"):
        return decoder
    single, dynamics = (
        fields.get("decoder_", ContinuousDecoder),
        fields.get("dynamics_", RandomWalk, SwitchingWalk),
    )
    fields.size("points", single.space_.size)
    if any(len(fields.get(name, tuple)) != 2 for name in _POWERS):
        raise ValueError("SequenceDecoder must have two powers for its filter, and two for its smoother")
    chain = Chain(dynamics, single.space_, fields.array("prior_", "points"))
    return decoder._adopt(single, chain, *(Powers(*fields.get(name)) for name in _POWERS))


def _restore_walk(fields: Fields) -> SwitchingWalk:
    shapes = {
        "drift": "modes dims",
        "sd": "modes dims",
        "switch": "modes modes",
        "preference": "modes points",
    }
    arrays = {name: fields.array(name, shape) for name, shape in shapes.items()}
    return SwitchingWalk(**arrays, jump=fields.number("jump", 0, 1))


SCHEMAS = [
    Schema(SequenceDecoder, _store, _restore),
    Schema(SwitchingWalk, arguments, _restore_walk),
    *by_arguments(RandomWalk),
]
