"""The schemas of the fusion models, their cues and percepts, and `AudiovisualDecoder`."""

from typing import Any

from ...core.estimate import Estimate
from ...decoding.audiovisual import AudiovisualDecoder
from ...decoding.continuous import ContinuousDecoder
from ...fusion.causal import CausalInference
from ...fusion.criterion import FixedCriterion
from ...fusion.forced import ForcedFusion
from ...fusion.model import FusionModel
from ...fusion.percept import Percept
from ...fusion.ridge import RidgePrior
from ...fusion.segregation import Segregation
from .fields import Fields, Group, arguments, attributes
from .guards import restore_left_out, store_left_out
from .parts import by_arguments
from .schema import Schema


def _store(decoder: AudiovisualDecoder, _keep_rows: bool) -> dict[str, Any]:
    if not hasattr(decoder, "model_"):
        return arguments(decoder)
    senses = "audio_decoder_", "visual_decoder_", "audio_columns_", "visual_columns_"
    others = zip(decoder.other_decoders_, decoder.other_columns_, strict=True)
    return (
        arguments(decoder)
        | {"other_senses_": [Group(decoder_=single, columns_=columns) for single, columns in others]}
        | attributes(decoder, "model_", *senses, "space_", "n_features_in_", "neuron_labels_")
        | store_left_out(decoder)
    )


def _sense(fields: Fields, prefix: str = "") -> tuple[ContinuousDecoder, Any]:
    single = fields.get(f"{prefix}decoder_", ContinuousDecoder)
    return single, fields.indices(f"{prefix}columns_", str(single.n_features_in_), into="neurons")


def _restore(fields: Fields) -> AudiovisualDecoder:
    decoder = fields.construct(AudiovisualDecoder)
    if fields.has("model_"):
        fields.label_neurons(decoder)
        restore_left_out(decoder, fields)
        decoder.model_ = fields.get("model_", FusionModel)
        others = fields.groups("other_senses_") if fields.has("other_senses_") else []
        senses = [_sense(fields, "audio_"), _sense(fields, "visual_"), *map(_sense, others)]
        decoder.audio_decoder_, decoder.visual_decoder_, *decoder.other_decoders_ = (
            each for each, _ in senses
        )
        decoder.audio_columns_, decoder.visual_columns_, *decoder.other_columns_ = (
            each for _, each in senses
        )
        decoder.space_ = decoder.audio_decoder_.space_
        if any(each.space_ != decoder.space_ for each, _ in senses):
            raise ValueError(f"{fields.path} has two senses with different spaces")
    return decoder


SCHEMAS = [
    Schema(AudiovisualDecoder, _store, _restore),
    *by_arguments(ForcedFusion, Segregation, RidgePrior, CausalInference, FixedCriterion, Estimate, Percept),
]
