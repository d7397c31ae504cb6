"""The schema of `Observer`."""

from dataclasses import asdict
from typing import Any

from ...observers.observer import Observer
from ...observers.responses import ChoiceReports, ContinuousReports
from ...observers.trials import TrialAnswers, TrialConditions
from .fields import Fields, Group, arguments, attributes
from .schema import Schema

_FITTED = (
    "names_",
    "params_",
    "free_",
    "log_likelihood_",
    "converged_",
    "n_reports_",
    "aic_",
    "bic_",
    "unconstrained_",
)


def _store(observer: Observer, _keep_rows: bool) -> dict[str, Any]:
    if not hasattr(observer, "params_"):
        return arguments(observer)
    answers = Group(vars(observer.answers_), conditions=Group(vars(observer.answers_.conditions)))
    parts = {"responses_": Group(asdict(observer.responses_)), "answers_": answers}
    return arguments(observer) | attributes(observer, *_FITTED) | parts


def _restore(fields: Fields) -> Observer:
    observer = fields.construct(Observer)
    if fields.has("params_"):
        vars(observer).update({name: fields.get(name) for name in _FITTED})
        responses, answers = fields.get("responses_", dict), fields.get("answers_", dict)
        observer.responses_ = (ChoiceReports if "choices" in responses else ContinuousReports)(**responses)
        observer.answers_ = TrialAnswers(**answers | {"conditions": TrialConditions(**answers["conditions"])})
    return observer


SCHEMAS = [Schema(Observer, _store, _restore)]
