"""The migration from format 1, which stored each object's attributes under the name of its class.

The classes that were private then are read as plain groups. The public ones' members are renamed and
rearranged to those of format 2, and then checked as any others are.
"""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from . import schema

Members = dict[str, Any]

_PRIVATE_CLASSES = {
    *(
        "Model",
        "Readout",
        "SharedGain",
        "SharedCovariance",
        "Training",
        "Summer",
        "Frame",
        "Sums",
        "Sample",
        "Rows",
    ),
    *("Chain", "Powers", "StateSpaceModel", "SpeedReadout"),
    *("TrialAnswers", "TrialConditions", "ChoiceReports", "ContinuousReports"),
}
_RENAMED = {"SwitchingWalk": "MomentumWalk"}


def restore(kind: str, members: Members) -> Any:
    """The object that a group of a version 1 file stands for."""
    if kind in _PRIVATE_CLASSES:
        return members
    kind = _RENAMED.get(kind, kind)
    members = _MIGRATIONS.get(kind, dict)(members)
    if found := schema.find_schema(kind):  # an argument that came later has its default
        parameters = inspect.signature(found.cls).parameters.values()
        members = {each.name: each.default for each in parameters if each.default is not each.empty} | members
    return schema.restore(kind, members)


def _bayes_decoder(old: Members) -> Members:
    if "model_" not in old:
        return old
    model, training = old["model_"], old.get("training_")
    new = {"fit_duration_": 1.0, "reached_": np.ones(len(model["possible"]))} | old
    is_in_seconds = old["duration"] != 1 or new["fit_duration_"] != 1 or training is None
    new["timing_"] = "even" if is_in_seconds else "unknown"
    return new | {"model_": _encoding_model(model, old), "training_": training and _training(training)}


def _encoding_model(old: Members, decoder: Members) -> Members:
    noise, names, family = old["likelihood"], old["names"], "given"
    if isinstance(noise, dict):
        weights = dict.fromkeys(("rate", "root", "square", "constant")) | noise["weights"]
        covariances = [each | {"rank": each["factor"].shape[-1]} for each in noise["covariances"]]
        noise = noise | {"weights": weights | {"exposure": weights["second"]}, "covariances": covariances}
        had_too_few_rows = (
            isinstance(decoder["noise"], str)
            and decoder["noise"] == "auto"
            and decoder["training_"]["n_rows"] < 8
        )
        family = "auto" if len(set(names)) > 1 or had_too_few_rows else names[0]
    return old | {
        "noise": noise,
        "family": family,
        "candidates": names,
        "inverse_temperatures": old["powers"],
        "calibrated": bool(decoder["calibrate"]),
    }


def _training(old: Members) -> Members:
    frame, sums, sample = old["summer"]["frame"], old["sums"], old["sample"]
    origin, shared = frame["lowest"] * frame["signed"], frame["shared"]
    shifts = {"rate": frame["lowest"], "root": np.sqrt(np.maximum(frame["lowest"] - origin, 0))}

    def moments(fold: int, feature: str) -> Members:
        prefix, has_scatter = "root_" * (feature == "root"), feature == shared and sums["scatter"] is not None
        return {
            "n_rows": sums["rows"][fold],
            "exposure": sums["seconds"][fold],
            "first": sums[f"{prefix}first"][fold],
            "second": sums[f"{prefix}second"][fold],
            "shift": shifts[feature][:, None],
            "scatter": sums["scatter"][fold] if has_scatter else None,
        }

    features, n_folds = ("rate", "root") if shared == "root" else ("rate",), old["summer"]["n_folds"]
    if any(each is not None and len(each) != n_folds for each in sums.values()):
        raise ValueError(f"training_/sums must have {n_folds} folds")
    return old | {
        "origin": origin,
        "shared": shared,
        "statistics": [{feature: moments(fold, feature) for feature in features} for fold in range(n_folds)],
        "sample": sample | sample["rows"] | {"groups": old.get("groups")},
    }


def _sequence_decoder(old: Members) -> Members:
    if "chain_" not in old:
        return old
    new = {f"{name}_": old["chain_"][name] for name in ("dynamics", "space", "prior")}
    if old["dynamics"] is None:  # they were learned, on the bins of the fit
        new["dynamics_"] = replace(new["dynamics_"], bin_width=old["decoder_"].duration_)
    for method in "filter", "smoother":
        powers = old[f"{method}_powers_"]
        new[f"{method}_inverse_temperatures_"] = powers["evidence"], powers["posterior"]
    return old | new


def _former_defaults(observer: Members) -> Members:
    """The arguments with which an observer fits and scores as it did in 0.1.0."""
    choices = observer["choices"]
    are_two_numbers = np.shape(choices) == (2,) and not isinstance(choices[0], str)
    old_rules: dict[str, dict[str, Any]] = {
        "ForcedFusion": {"criterion": np.inf},
        "Segregation": {"criterion": 0.0},
        "CausalInference": {"p_same": "p_common"},
    }
    for_same = old_rules.get(type(observer["model"]).__name__, {})
    return {
        "veridical": True,
        "joint": False,
        "boundary": float(np.mean(choices)) if are_two_numbers else None,
        "parameters": dict(observer["parameters"] or {}) | for_same or None,
    }


def _observer(old: Members) -> Members:
    """Format 1 kept each trial's condition and answers as numbers. Format 2 keeps the distinct trials."""
    old = old | _former_defaults(old)
    if "answers_" not in old:
        return old
    answers, responses = old["answers_"], old["responses_"]
    conditions, choices = answers["conditions"], responses.get("choices")
    columns = {
        name: (np.asarray(values), codes[conditions["condition"]] - 1)
        for name, (values, codes) in conditions["levels"].items()
    }
    for question, name in enumerate(("report_audio", "report_visual", "report_common")):
        # An answer was the (low, high) of the positions that give it. Labels lie one unit apart around 0.
        reports = answers["rows"][:, 0]
        if choices and name != "report_common":
            labeled = isinstance(choices[0], str)
            positions = np.arange(len(choices)) - (len(choices) - 1) / 2 if labeled else choices
            reports = np.array(choices).take(np.searchsorted(positions, reports), mode="clip")
        if (own := answers["question"] == question).any():
            values = np.unique(reports[own])
            columns[name] = values, np.append(values.searchsorted(reports), -1)[answers["answer"][question]]
    distinct, counts = np.unique([index for _, index in columns.values()], axis=1, return_counts=True)
    return old | {
        "choices_": choices and list(choices),
        "boundary_": old["boundary"] or 0.0,
        "ignored_": [],
        "lapse_range_": None if choices else np.array([responses["low"], responses["high"]], dtype=float),
        "trial_counts_": counts,
        "trials_": [
            {"name": name, "values": columns[name][0], "index": index}
            for name, index in zip(columns, distinct, strict=True)
        ],
    }


_MIGRATIONS: dict[str, Callable[[Members], Members]] = {
    "DiscreteDecoder": _bayes_decoder,
    "ContinuousDecoder": _bayes_decoder,
    "SequenceDecoder": _sequence_decoder,
    "Observer": _observer,
    "LinearDecoder": lambda old: old | {"n_lags": old["history"] + 1 if "coef_" in old else None},
    "PseudoPopulation": lambda old: old | {"activity": old["_activity"], "trials": old["_trials"]},
    "Posterior": lambda old: old | {"log_likelihood": old["_log_likelihood"]},
}
