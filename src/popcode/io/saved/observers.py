"""The schemas of `Observer` and `NeuralObserver`."""

import numbers
from typing import Any

import numpy as np
import pandas as pd

from ...observers.neural import NeuralObserver
from ...observers.observer import Observer
from ...observers.responses import ChoiceReports, ContinuousReports, choice_reports
from ...observers.trials import check_table, coded, label
from .fields import Fields, Group, arguments, attributes
from .parts import by_arguments
from .schema import Schema

_STATISTICS = ("log_likelihood_", "aic_", "bic_", "n_reports_")
_NAMED = {"params_": dict, "names_": dict, "free_": list, "unconstrained_": list, "ignored_": list}


def _store(observer: Observer, _keep_rows: bool) -> dict[str, Any]:
    if not hasattr(observer, "params_"):
        return arguments(observer)
    responses = observer.responses_
    return (
        arguments(observer)
        | attributes(observer, *_NAMED, *_STATISTICS, "converged_", "trial_counts_")
        | {
            "choices_": list(responses.choices) if isinstance(responses, ChoiceReports) else None,
            "boundary_": responses.boundary if isinstance(responses, ChoiceReports) else None,
            "lapse_range_": None
            if isinstance(responses, ChoiceReports)
            else np.array([responses.low, responses.high]),
            "trials_": [_store_column(column) for _, column in observer.trials_.items()],
        }
    )


def _store_column(column: pd.Series) -> Group:
    """A value that is not a number is stored as its text, which is all that an observer reads of it."""
    index, values = coded(column)
    if values.dtype.kind not in "biuf":
        values = np.array(
            [each if isinstance(each, numbers.Real) else label(each) for each in values], object
        )
    return Group(name=column.name, values=values, index=index)


def _restore(fields: Fields) -> Observer:
    observer = fields.construct(Observer)
    if not fields.has("params_"):
        return observer
    vars(observer).update({name: fields.get(name, kind) for name, kind in _NAMED.items()})
    vars(observer).update({name: fields.number(name) for name in _STATISTICS})
    observer.converged_ = fields.get("converged_", bool)
    if list(observer.params_) != list(observer.names_.values()) or set(observer.free_) - set(
        observer.params_
    ):
        raise ValueError(f"{fields.path} has other parameters in params_ than in names_ or free_")
    period = getattr(observer.space, "period", None) or 0.0
    if fields.has("choices_"):
        choices = fields.get("choices_", list)
        boundary = fields.number("boundary_") if len(choices) == 2 else None
        observer.responses_ = choice_reports(choices, boundary, period)
    else:
        low, high = fields.array("lapse_range_", "2").tolist()
        observer.responses_ = ContinuousReports(low, high, period)
    observer.trial_counts_ = fields.array("trial_counts_", "trials", int)
    columns = {column.get("name"): _restore_column(column) for column in fields.groups("trials_")}
    observer.trials_ = check_table(pd.DataFrame(columns), observer._columns())
    return observer


def _restore_column(column: Fields) -> np.ndarray:
    values, index = column.array("values", "values", object), column.array("index", "trials", int)
    if not ((index >= -1) & (index < len(values))).all():
        raise ValueError(f"{column.path}/index points beyond the {len(values)} values")
    return pd.Series(values).reindex(index).to_numpy()


SCHEMAS = [Schema(Observer, _store, _restore), *by_arguments(NeuralObserver)]
