"""The schema of `AdaptiveDecoder`. What it has found is not stored, since it follows from its sums."""

from dataclasses import asdict
from typing import Any

import numpy as np

from ...decoding.adaptive import AdaptiveDecoder
from ...decoding.bayes import BayesDecoder
from ...decoding.drift.adaptation import Adaptation, curve_tracker, single_bin_decoder
from ...decoding.drift.curves import CurveReference, CurveSums, CurveTracker
from ...decoding.drift.factor_model import FactorReference, FactorSums
from ...decoding.drift.factors import FactorTracker, Landmark
from ...decoding.drift.tracker import BLOCK, Bins, Silence, Tracker
from .fields import Fields, Group, arguments, attributes
from .schema import Schema

_FACTOR_REFERENCE = dict.fromkeys(["mean", "scale", "variance", "noise"], "neurons") | {
    "loadings": "neurons factors",
    "wander": "3 neurons",
    "readout": "outputs factors",
}
_FACTOR_SUMS = dict.fromkeys(["n", "uu", "n_level", "u"], "neurons") | {
    "zz": "neurons factors factors",
    "zu": "neurons factors",
    "z": "neurons factors",
    "lean": "neurons factors",
}
_CURVE_SUMS = {
    "seen": "2 neurons points",
    "time": "2 neurons points",
    "expected": "neurons points",
    "expected_time": "neurons points",
    "squares": "neurons",
    "label_variance": "2",
}


def store_adaptation(adaptation: Adaptation) -> Group:
    tracker = adaptation.tracker
    return Group(
        attributes(tracker, "is_idle", "strays"),
        follows="curves" if isinstance(tracker, CurveTracker) else "factors",
        reference=Group(asdict(tracker.reference)),
        sums=Group(tracker.sums._asdict()),
        landmark=Group(tracker.landmark._asdict()) if isinstance(tracker, FactorTracker) else None,
        silence=Group(asdict(tracker.silence)),
        waiting=Group(adaptation.waiting._asdict()) if adaptation.n_waiting else None,
    )


def restore_adaptation(adaptive: AdaptiveDecoder, decoder: Any, fields: Fields) -> AdaptiveDecoder:
    """Make ``adaptive`` the fitted wrapper of ``decoder``."""
    if not hasattr(decoder, "predict") or not hasattr(decoder, "n_features_in_"):
        raise ValueError(f"{fields.path} belongs to no fitted decoder")
    fields.size("neurons", decoder.n_features_in_)
    tracker = _curves(decoder, fields) if fields.get("follows", str) == "curves" else _factors(fields)
    silence, waiting = fields.group("silence"), None
    limit = silence.array("limit", "neurons", finite=False)
    tracker.silence = Silence(limit, *(silence.array(name, "neurons") for name in ("span", "held", "length")))
    tracker.is_idle, tracker.strays = fields.get("is_idle", bool), fields.array("strays", "neurons", bool)
    tracker.solve()
    if fields.has("waiting"):
        bins = fields.group("waiting")
        x = bins.array("x", "bins neurons", finite=False)
        if len(x) >= BLOCK or np.isinf(x).any():
            raise ValueError(f"{bins.path}/x must have under {BLOCK} bins, and no infinity")
        waiting = Bins(x, bins.array("starts", "bins", bool), bins.array("lengths", "bins"))
    return adaptive._adopt(decoder, Adaptation(decoder, tracker, waiting))


def _arrays(fields: Fields, shapes: dict[str, str]) -> dict[str, Any]:
    return {name: fields.array(name, shape) for name, shape in shapes.items()}


def _factors(fields: Fields) -> Tracker:
    tracker, stored = FactorTracker(), fields.group("reference")
    tracker.reference = FactorReference(
        is_positive=stored.get("is_positive", bool),
        is_rooted=stored.get("is_rooted", bool),
        is_balanced=stored.get("is_balanced", bool),
        window=int(stored.number("window", 1, BLOCK)),
        signal=stored.number("signal"),
        **_arrays(stored, _FACTOR_REFERENCE),
    )
    tracker.sums = FactorSums(**_arrays(fields.group("sums"), _FACTOR_SUMS))
    stored = fields.group("landmark")
    tracker.landmark = Landmark(
        stored.array("loadings", "neurons factors"), stored.number("alignment", 0, 1), stored.number("age", 0)
    )
    return tracker


def _curves(decoder: Any, fields: Fields) -> Tracker:
    if not isinstance(single_bin_decoder(decoder), BayesDecoder):
        raise ValueError(f"{fields.path} follows tuning curves, which a {type(decoder).__name__} lacks")
    tracker, stored = curve_tracker(decoder), fields.group("reference")
    fields.size("points", tracker.space.size)
    per_neuron = (stored.array(name, "neurons") for name in ("fano", "tolerance"))
    tracker.reference = CurveReference(stored.number("signal"), *per_neuron)
    tracker.sums = CurveSums(**_arrays(fields.group("sums"), _CURVE_SUMS))
    return tracker


def _store(adaptive: AdaptiveDecoder, _keep_rows: bool) -> dict[str, Any]:
    if not hasattr(adaptive, "adaptation_"):
        return arguments(adaptive)
    fitted = {"decoder_": adaptive.decoder_, "adaptation_": store_adaptation(adaptive.adaptation_)}
    return arguments(adaptive) | fitted


def _restore(fields: Fields) -> AdaptiveDecoder:
    adaptive = fields.construct(AdaptiveDecoder)
    if not fields.has("decoder_"):
        return adaptive
    return restore_adaptation(adaptive, fields.get("decoder_"), fields.group("adaptation_"))


SCHEMAS = [Schema(AdaptiveDecoder, _store, _restore)]
