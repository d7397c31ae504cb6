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
from .fields import Fields, arguments, attributes
from .guards import restore_left_out, store_left_out
from .parts import by_arguments
from .schema import Schema


def _store(decoder: AudiovisualDecoder, _keep_rows: bool) -> dict[str, Any]:
    if not hasattr(decoder, "model_"):
        return arguments(decoder)
    senses = "audio_decoder_", "visual_decoder_", "audio_columns_", "visual_columns_"
    return (
        arguments(decoder)
        | attributes(decoder, "model_", *senses, "space_", "n_features_in_", "neuron_labels_")
        | store_left_out(decoder)
    )


def _restore(fields: Fields) -> AudiovisualDecoder:
    decoder = fields.construct(AudiovisualDecoder)
    if fields.has("model_"):
        fields.label_neurons(decoder)
        restore_left_out(decoder, fields)
        decoder.model_ = fields.get("model_", FusionModel)
        for sense in ("audio", "visual"):
            single = fields.get(f"{sense}_decoder_", ContinuousDecoder)
            columns = fields.indices(f"{sense}_columns_", str(single.n_features_in_), into="neurons")
            vars(decoder).update({f"{sense}_decoder_": single, f"{sense}_columns_": columns})
        decoder.space_ = decoder.audio_decoder_.space_
        if decoder.visual_decoder_.space_ != decoder.space_:
            raise ValueError(f"{fields.path} has two senses with different spaces")
    return decoder


SCHEMAS = [
    Schema(AudiovisualDecoder, _store, _restore),
    *by_arguments(ForcedFusion, Segregation, RidgePrior, CausalInference, FixedCriterion, Estimate, Percept),
]
