"""The schemas of the movement decoders."""

from dataclasses import asdict
from typing import Any

import numpy as np

from ...decoding.kalman import KalmanDecoder
from ...decoding.linear import LinearDecoder
from ...decoding.motor.kalman_readout import SpeedReadout
from ...decoding.population_vector import PopulationVectorDecoder
from ...dynamics.kalman import StateSpaceModel
from .fields import Fields, Group, arguments, attributes
from .guards import restore_guards, store_guards
from .schema import Schema

_FITTED = "n_features_in_", "neuron_labels_", "target_shape_", "n_without_target_", "bin_width_"
_LINEAR = {
    "coef_": "lags dims neurons",
    "intercept_": "dims",
    "mean_": "neurons",
    "precision_": "neurons neurons",
}
_VECTOR = {
    "preferred_": "neurons dims",
    "baseline_": "neurons",
    "depth_": "neurons",
    "weights_": "neurons",
    "center_": "dims",
}
_STATE_SPACE = {
    "transition": "states states",
    "drift": "states",
    "process_noise": "states states",
    "tuning": "neurons states",
    "baseline": "neurons",
    "noise": "neurons neurons",
    "initial_mean": "states",
    "initial_covariance": "states states",
}
_READOUT = {"offset": "dims", "gain": "dims 3", "spread": "dims 3", "limits": "2 2"}


def _fitted(decoder: Any, *names: str) -> dict[str, Any]:
    """What all three have, and these attributes."""
    return attributes(decoder, *_FITTED, *names) | store_guards(decoder)


def _start(cls: type, fields: Fields) -> Any:
    """The decoder with what all three have, and the sizes "neurons" and "dims"."""
    decoder = fields.construct(cls)
    if fields.has("target_shape_"):
        fields.label_neurons(decoder)
        restore_guards(decoder, fields)
        decoder.target_shape_ = shape = fields.get("target_shape_", tuple)
        decoder.n_without_target_ = fields.number("n_without_target_", 0)
        decoder.bin_width_ = fields.number("bin_width_", 0) if fields.has("bin_width_") else None
        is_angle = getattr(decoder, "period", None) is not None  # read as a cosine and a sine
        if len(shape) > 1 or not all(type(n) is int and n > 0 for n in shape) or (is_angle and shape > (1,)):
            raise ValueError(f"{fields.path}/target_shape_ can't be {shape}")
        fields.size("dims", 2 if is_angle else shape[0] if shape else 1)
    return decoder


def _arrays(fields: Fields, shapes: dict[str, str]) -> dict[str, Any]:
    return {name: fields.array(name, shape) for name, shape in shapes.items()}


def _store_kalman(decoder: KalmanDecoder, _keep_rows: bool) -> dict[str, Any]:
    if not hasattr(decoder, "model_"):
        return arguments(decoder)
    parts = attributes(decoder, "model_", "readout_", "smoothed_readout_")
    groups = {name: part and Group(asdict(part)) for name, part in parts.items()}
    return arguments(decoder) | _fitted(decoder, "lead_", "window_") | groups


def _restore_kalman(fields: Fields) -> KalmanDecoder:
    decoder = _start(KalmanDecoder, fields)
    if not fields.has("target_shape_"):
        return decoder
    decoder.lead_, decoder.window_ = fields.number("lead_"), fields.array("window_", "shifts", int)
    decoder.model_ = model = StateSpaceModel(**_arrays(fields.group("model_"), _STATE_SPACE))
    # The movement's states come first. Any others are factors of noise, each of which follows only itself.
    n_moving = len(decoder.window_) * (fields.sizes["dims"] + 1)
    if not 0 < n_moving <= len(model.transition) or np.tril(model.transition, -1)[n_moving:].any():
        raise ValueError("KalmanDecoder/model_ doesn't have the states of its window_ and dimensions")
    decoder.readout_, decoder.smoothed_readout_ = _readout(fields, "readout_"), None
    if fields.get("smoothed_readout_") is not None:
        decoder.smoothed_readout_ = _readout(fields, "smoothed_readout_")
    return decoder


def _readout(fields: Fields, name: str) -> SpeedReadout:
    return SpeedReadout(**_arrays(fields.group(name), _READOUT))


def _store_linear(decoder: LinearDecoder, _keep_rows: bool) -> dict[str, Any]:
    if not hasattr(decoder, "coef_"):
        return arguments(decoder)
    return arguments(decoder) | _fitted(decoder, *_LINEAR, "alpha_") | {"n_lags": len(decoder.coef_)}


def _restore_linear(fields: Fields) -> LinearDecoder:
    decoder = _start(LinearDecoder, fields)
    if fields.has("target_shape_"):
        fields.size("lags", fields.number("n_lags", 1))
        vars(decoder).update(_arrays(fields, _LINEAR), alpha_=fields.number("alpha_", 0))
    return decoder


def _store_vector(decoder: PopulationVectorDecoder, _keep_rows: bool) -> dict[str, Any]:
    return arguments(decoder) | (_fitted(decoder, *_VECTOR) if hasattr(decoder, "weights_") else {})


def _restore_vector(fields: Fields) -> PopulationVectorDecoder:
    decoder = _start(PopulationVectorDecoder, fields)
    if fields.has("target_shape_"):
        vars(decoder).update(_arrays(fields, _VECTOR))
    return decoder


SCHEMAS = [
    Schema(KalmanDecoder, _store_kalman, _restore_kalman),
    Schema(LinearDecoder, _store_linear, _restore_linear),
    Schema(PopulationVectorDecoder, _store_vector, _restore_vector),
]
