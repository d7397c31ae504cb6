"""The schemas of the movement decoders."""

from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from ...decoding.kalman import KalmanDecoder
from ...decoding.linear import LinearDecoder
from ...decoding.motor.kalman_fit import MovementSums
from ...decoding.motor.kalman_readout import SpeedReadout
from ...decoding.motor.movement_stream import count_features
from ...decoding.motor.networks import Networks
from ...decoding.motor.pooling import Spread
from ...decoding.motor.signals import LONGEST_STRIDE, Signals, SignalSums, count_targets
from ...decoding.movement import MovementDecoder
from ...decoding.population_vector import PopulationVectorDecoder
from ...dynamics.kalman import StateSpaceModel
from .experience import restore_experience, restore_regression, store_experience, store_regression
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
_MOVEMENT_SUMS = {"steps": "two_states two_states", "firsts": "terms terms", "fourths": "neurons"}
_MOVEMENT = {"axes_": "components dims", "patterns_": "targets signals", "feature_scale_": "features"}
_SIGNALS = {
    "mean": "neurons",
    "weights": "signals neurons",
    "precision": "neurons neurons",
    "offset": "signals",
}
_LAYERS = {"first": "4 features+1 lower", "second": "4 lower+1 upper", "last": "4 upper+1 dims"}
_SPREAD = {"weights": "dims 6", "lowest": "dims", "correlation": "dims dims"}


def _fitted(decoder: Any, *names: str) -> dict[str, Any]:
    """What all of them have, and these attributes."""
    return attributes(decoder, *_FITTED, *names) | store_guards(decoder)


def _start(cls: type, fields: Fields) -> Any:
    """The decoder with what all of them have, and the sizes "neurons" and "dims"."""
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


def _store_kalman(decoder: KalmanDecoder, _keep_rows: bool) -> dict[str, Any]:
    if not hasattr(decoder, "model_"):
        return arguments(decoder)
    parts = attributes(decoder, "model_", "readout_", "smoothed_readout_")
    groups = {name: part and Group(asdict(part)) for name, part in parts.items()}
    groups |= store_experience(decoder, _name_kalman_sums)
    return arguments(decoder) | _fitted(decoder, "lead_", "window_", "usual_speed_") | groups


def _name_kalman_sums(movement: MovementSums, noise: tuple[Any, float]) -> dict[str, Any]:
    return (
        store_regression(movement.regression)
        | attributes(movement, *_MOVEMENT_SUMS)
        | {"noise": noise[0], "n_pairs": noise[1]}
    )


def _read_kalman_sums(n_moving: int, fields: Fields) -> tuple[Any, ...]:
    fields.size("two_states", 2 * n_moving + 1)
    movement = MovementSums(restore_regression(fields, n_moving), **fields.arrays(_MOVEMENT_SUMS))
    return movement, (fields.array("noise", "3 neurons neurons"), fields.number("n_pairs", 0))


def _restore_kalman(fields: Fields) -> KalmanDecoder:
    decoder = _start(KalmanDecoder, fields)
    if not fields.has("target_shape_"):
        return decoder
    decoder.lead_, decoder.window_ = fields.number("lead_"), fields.array("window_", "shifts", int)
    decoder.model_ = model = StateSpaceModel(**fields.group("model_").arrays(_STATE_SPACE))
    # The movement's states come first. Any others are factors of noise, each of which follows only itself.
    n_moving = len(decoder.window_) * (fields.sizes["dims"] + 1)
    if not 0 < n_moving <= len(model.transition) or np.tril(model.transition, -1)[n_moving:].any():
        raise ValueError("KalmanDecoder/model_ doesn't have the states of its window_ and dimensions")
    decoder.readout_, decoder.smoothed_readout_ = _readout(fields, "readout_"), None
    if fields.get("smoothed_readout_") is not None:
        decoder.smoothed_readout_ = _readout(fields, "smoothed_readout_")
    decoder.experience_ = restore_experience(fields, partial(_read_kalman_sums, n_moving))
    decoder.usual_speed_ = fields.number("usual_speed_", 0) if decoder.experience_ else 0.0
    return decoder


def _readout(fields: Fields, name: str) -> SpeedReadout:
    return SpeedReadout(**fields.group(name).arrays(_READOUT))


def _store_linear(decoder: LinearDecoder, _keep_rows: bool) -> dict[str, Any]:
    if not hasattr(decoder, "coef_"):
        return arguments(decoder)
    sums = store_experience(decoder, lambda gram, cross: {"gram": gram, "cross": cross})
    return arguments(decoder) | _fitted(decoder, *_LINEAR, "alpha_") | sums | {"n_lags": len(decoder.coef_)}


def _restore_linear(fields: Fields) -> LinearDecoder:
    decoder = _start(LinearDecoder, fields)
    if fields.has("target_shape_"):
        fields.size("lags", fields.number("n_lags", 1))
        vars(decoder).update(fields.arrays(_LINEAR), alpha_=fields.number("alpha_", 0))
        fields.size("terms", decoder.coef_[:, 0].size + 1)
        decoder.experience_ = restore_experience(
            fields, lambda sums: (sums.array("gram", "terms terms"), sums.array("cross", "terms dims"))
        )
    return decoder


def _store_vector(decoder: PopulationVectorDecoder, _keep_rows: bool) -> dict[str, Any]:
    if not hasattr(decoder, "weights_"):
        return arguments(decoder)
    sums = store_experience(
        decoder, lambda regression, votes: store_regression(regression) | {"votes": votes}
    )
    return arguments(decoder) | _fitted(decoder, *_VECTOR) | sums


def _restore_vector(fields: Fields) -> PopulationVectorDecoder:
    decoder = _start(PopulationVectorDecoder, fields)
    if fields.has("target_shape_"):
        vars(decoder).update(fields.arrays(_VECTOR))
        decoder.experience_ = restore_experience(
            fields, lambda sums: (restore_regression(sums, len(decoder.center_)), sums.array("votes", "2"))
        )
    return decoder


def _store_movement(decoder: MovementDecoder, _keep_rows: bool) -> dict[str, Any]:
    if not hasattr(decoder, "networks_"):
        return arguments(decoder)
    parts = {
        "signals_": attributes(decoder.signals_, *_SIGNALS),
        "networks_": Group(zip(_LAYERS, decoder.networks_.layers, strict=True)),
        "spread_": attributes(decoder.spread_, *_SPREAD),
    }
    sums = store_experience(decoder, lambda signals, agreement: signals._asdict() | {"agreement": agreement})
    return (
        arguments(decoder)
        | _fitted(decoder, *_MOVEMENT, "kalman_", "stride_", "network_weight_")
        | parts
        | sums
    )


def _restore_movement(fields: Fields) -> MovementDecoder:
    decoder = _start(MovementDecoder, fields)
    if not fields.has("target_shape_"):
        return decoder
    decoder.kalman_ = kalman = fields.get("kalman_", KalmanDecoder)
    if not (getattr(kalman, "experience_", None) and fields.has("experience_")):
        raise ValueError("MovementDecoder and its kalman_ must both have their experience_")
    fields.size("neurons", kalman.n_features_in_)
    fields.size("components", len(kalman.readout_.offset))
    vars(decoder).update(fields.arrays(_MOVEMENT))
    sizes = fields.sizes
    fields.size("features", count_features(kalman, sizes["signals"]))
    fields.size("targets", count_targets(sizes["components"], sizes["dims"]))
    decoder.stride_, decoder.network_weight_ = (
        fields.number("stride_", 1, LONGEST_STRIDE),
        fields.number("network_weight_", 0, 1),
    )
    decoder.signals_ = Signals(**fields.group("signals_").arrays(_SIGNALS))
    decoder.spread_ = Spread(**fields.group("spread_").arrays(_SPREAD))
    layers = fields.group("networks_").arrays(_LAYERS).values()
    for name in ("features", "lower", "upper"):
        fields.size(f"{name}+1", sizes[name] + 1)
    decoder.networks_ = Networks(tuple(np.ascontiguousarray(layer, np.float32) for layer in layers))
    fields.size("terms", sizes["neurons"] + sizes["targets"] + 1)
    decoder.experience_ = restore_experience(fields, _read_movement_sums)
    return decoder


def _read_movement_sums(fields: Fields) -> tuple[Any, ...]:
    signals = SignalSums(fields.array("gram", "terms terms"), fields.array("fourths", "neurons"))
    return signals, fields.array("agreement", "6")


SCHEMAS = [
    Schema(MovementDecoder, _store_movement, _restore_movement),
    Schema(KalmanDecoder, _store_kalman, _restore_kalman),
    Schema(LinearDecoder, _store_linear, _restore_linear),
    Schema(PopulationVectorDecoder, _store_vector, _restore_vector),
]
