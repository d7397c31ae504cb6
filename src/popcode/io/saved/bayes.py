"""The schema of `DiscreteDecoder` and `ContinuousDecoder`."""

from typing import Any

import numpy as np

from ...core.categories import Categories
from ...core.checks import check_option
from ...core.directed import DirectedTrack
from ...core.spaces import Space
from ...decoding.bayes import NOISES, BayesDecoder
from ...decoding.continuous import ContinuousDecoder
from ...decoding.directions import Directions
from ...decoding.discrete import DiscreteDecoder
from ...encoding.noise import Noise
from ...likelihood.faint import UsualTotal
from ...likelihood.given_noise import GivenNoise
from ...likelihood.matrix_form import MatrixForm, SharedCovariance, SharedGain
from ...likelihood.model import EncodingModel
from ...likelihood.statistics import Moments, Rows, Statistics, Wanted
from ...likelihood.training import Sample, Training
from .fields import Fields, Group, arguments, attributes
from .guards import restore_guards, store_guards
from .schema import Schema

_WEIGHTS = ("rate", "root", "square", "exposure", "constant")


def _store(decoder: Any, keep_rows: bool) -> dict[str, Any]:
    members = arguments(decoder)
    if not hasattr(decoder, "model_"):
        return members
    if hasattr(
        decoder.tuning, "coords"
    ):  # an array's own coordinates aren't stored, so put it in their order
        members["tuning"] = decoder.rates_
    if isinstance(decoder, DiscreteDecoder):
        members["classes_"] = decoder.classes_
    else:
        members |= attributes(decoder, "space_", "reached_")
        members |= {name: getattr(decoder, name, None) for name in ("smoothing_", "n_without_target_")}
        if decoder._directions is not None:
            members["directions"] = attributes(decoder._directions, "decoder", "differ")
    training = getattr(decoder, "training_", None)
    if training is not None:
        training = _store_training(training if keep_rows else training.without_rows())
    return members | {
        **attributes(
            decoder, "n_features_in_", "neuron_labels_", "fit_duration_", "timing_", "absent_values_"
        ),
        **store_guards(decoder),
        "model_": _store_model(decoder.model_),
        "training_": training,
    }


def _restore_discrete(fields: Fields) -> DiscreteDecoder:
    decoder = fields.construct(DiscreteDecoder)
    if fields.has("model_"):
        decoder.classes_ = fields.array("classes_", "points", object)
        decoder.space_ = Categories(decoder.classes_)
        _restore_fit(decoder, fields)
    return decoder


def _restore_continuous(fields: Fields) -> ContinuousDecoder:
    decoder = fields.construct(ContinuousDecoder)
    if fields.has("model_"):
        decoder.space_ = fields.get("space_", Space)
        fields.size("points", decoder.space_.size)
        decoder.reached_ = fields.array("reached_", "points")
        if fields.has("smoothing_"):
            decoder.smoothing_ = fields.array("smoothing_", str(len(decoder.space_.shape)))
        if fields.has("n_without_target_"):
            decoder.n_without_target_ = fields.number("n_without_target_", 0)
        _restore_fit(decoder, fields)
        if fields.has("directions"):
            decoder._directions = _restore_directions(fields.group("directions"), decoder)
    return decoder


def _restore_directions(fields: Fields, pooled: Any) -> Directions:
    directed: Any = fields.get("decoder", ContinuousDecoder)
    if getattr(directed, "space_", None) != DirectedTrack(pooled.space_) or not hasattr(
        directed, "training_"
    ):
        raise ValueError(f"{fields.path}/decoder must be fitted on both directions of the same track")
    fields.size("neurons", directed.n_features_in_)
    return Directions(directed, fields.get("differ", bool))


def _restore_fit(decoder: BayesDecoder, fields: Fields) -> None:
    fields.label_neurons(decoder)
    decoder.fit_duration_ = fields.number("fit_duration_", 0)
    decoder.timing_ = check_option("timing_", fields.get("timing_"), ("even", "uneven", "unknown"))
    has_absent = fields.has("absent_values_")
    decoder.absent_values_ = fields.array("absent_values_", "neurons", finite=False) if has_absent else None
    restore_guards(decoder, fields)
    decoder.model_ = _restore_model(fields.group("model_"))
    if fields.get("training_") is not None:
        decoder.training_ = _restore_training(fields.group("training_"), decoder.model_.counts_only)


def _store_model(model: EncodingModel) -> Group:
    noise: Any = model.noise
    if isinstance(noise, GivenNoise):
        noise = noise.noise
    else:
        noise = Group(
            weights=Group({name: noise.weights.get(name) for name in _WEIGHTS}),
            center=noise.center,
            origin=noise.origin,
            gains=[attributes(each, "shares", "scale") for each in noise.gains],
            covariances=[
                Group(
                    attributes(each, "feature", "means", "diagonal", "factor", "root_per_rate"),
                    rank=each.factor.shape[1],
                )
                for each in noise.covariances
            ],
        )
    names = "rates", "possible", "occupancy", "family", "candidates", "inverse_temperatures", "calibrated"
    usual_total = model.usual_total and attributes(model.usual_total, "weights", "sd", "seconds")
    return Group(
        attributes(model, *names, "counts_only", "only_length"), noise=noise, usual_total=usual_total
    )


def _restore_model(fields: Fields) -> EncodingModel:
    family, candidates = fields.get("family", str), fields.get("candidates", list)
    if family not in (*NOISES, "given") or not candidates:
        raise ValueError(f"{fields.path} names no noise model that popcode has")
    rates, beta = (
        fields.array("rates", "neurons points"),
        fields.array("inverse_temperatures", str(len(candidates))),
    )
    noise: MatrixForm | GivenNoise
    length = usual_total = None
    if family == "given":
        noise = GivenNoise(fields.get("noise", Noise), rates, float(beta[0]))
    else:
        noise = _restore_matrix_form(fields.group("noise"))
        length = fields.number("only_length", 0) if fields.has("only_length") else None
        if fields.has("usual_total"):
            usual = fields.group("usual_total")
            usual_total = UsualTotal(
                usual.array("weights", "neurons"), usual.number("sd", 0), usual.number("seconds", 1e-300)
            )
    return EncodingModel(
        rates=rates,
        possible=fields.array("possible", "points", bool),
        occupancy=fields.array("occupancy", "points"),
        noise=noise,
        family=family,
        candidates=candidates,
        inverse_temperatures=beta,
        calibrated=fields.get("calibrated", bool),
        counts_only=fields.get("counts_only", bool),
        only_length=length,
        usual_total=usual_total,
    )


def _restore_matrix_form(fields: Fields) -> MatrixForm:
    stored = fields.group("weights")
    weights = {name: stored.array(name, "neurons points", optional=name != "exposure") for name in _WEIGHTS}
    return MatrixForm(
        {name: each for name, each in weights.items() if each is not None},
        fields.array("center", "neurons", optional=weights["square"] is None),
        fields.array("origin", "neurons"),
        [
            SharedGain(each.array("shares", "neurons points"), each.array("scale", "neurons"))
            for each in fields.groups("gains")
        ],
        [
            SharedCovariance(
                _feature(each, "feature"),
                each.array("means", "neurons points"),
                each.array("diagonal", "neurons"),
                each.array("factor", f"neurons {each.get('rank', int)}"),
                each.array("root_per_rate", "neurons") if each.has("root_per_rate") else None,
            )
            for each in fields.groups("covariances")
        ],
    )


def _feature(fields: Fields, name: str) -> str:
    if fields.get(name, str) not in ("rate", "root"):
        raise ValueError(f"{fields.path}/{name} must be 'rate' or 'root'")
    return fields.get(name)


def _store_training(training: Training) -> Group:
    sample = None
    if training.samples:
        sample = Group(attributes(training.sample, "rates", "position"), groups=training.groups)
        sample.update(attributes(training.sample.rows, "point", "fold", "weight", "seconds"))
    return Group(
        n_rows=training.n_rows,
        visits=training.visits,
        origin=training.wanted.origin,
        shared=training.wanted.shared,
        spike_size=None if training.samples else training.spike_size,
        statistics=[
            Group({feature: _store_moments(each) for feature, each in fold.items()})
            for fold in training.folds
        ],
        sample=sample,
    )


def _store_moments(moments: Moments) -> Group:
    return attributes(moments, "n_rows", "exposure", "first", "second", "shift", "scatter")


def _restore_training(fields: Fields, counts_only: bool) -> Training:
    visits, shared = fields.array("visits", "folds points"), None
    if fields.get("shared") is not None:
        shared = _feature(fields, "shared")
    folds = [_restore_statistics(each, shared) for each in fields.groups("statistics")]
    has_rows, with_scatter = (
        fields.get("sample") is not None,
        any(each.scatter is not None for each in folds[0].values()),
    )
    fields.size("sets of statistics", len(visits) if has_rows else 1)
    fields.size("sets of statistics", len(folds))
    wanted = Wanted(*visits.shape, fields.array("origin", "neurons"), shared, with_scatter, counts_only)  # type: ignore[call-arg]
    n_rows = fields.number("n_rows", 1)
    if not has_rows:
        return Training(wanted, folds, visits, n_rows, (), None, fields.array("spike_size", "neurons 1"))
    stored = fields.group("sample")
    rows = Rows(
        stored.indices("point", "rows", into="points"),
        stored.indices("fold", "rows", into="folds"),
        stored.array("weight", "rows"),
        stored.array("seconds", "rows"),
    )
    sample = Sample(
        stored.array("rates", "rows neurons", finite=False), rows, stored.array("position", "rows", int)
    )
    return Training(
        wanted, folds, visits, n_rows, (sample,), stored.array("groups", "rows", object, optional=True)
    )


def _restore_statistics(fields: Fields, shared: str | None) -> Statistics:
    statistics = {}
    for feature in ("rate", "root") if shared == "root" else ("rate",):
        stored = fields.group(feature)
        by_neuron = "1 points" if np.shape(stored.get("n_rows"))[:1] == (1,) else "neurons points"
        statistics[feature] = Moments(
            *(stored.array(name, by_neuron) for name in ("n_rows", "exposure")),
            *(stored.array(name, "neurons points") for name in ("first", "second")),
            shift=stored.array("shift", "neurons 1"),  # type: ignore[misc]
            scatter=stored.array("scatter", "neurons neurons", optional=True),
        )
    return statistics


SCHEMAS = [
    Schema(DiscreteDecoder, _store, _restore_discrete),
    Schema(ContinuousDecoder, _store, _restore_continuous),
]
