"""A person's reports beside an observer's predictions for the same trials, as tables to plot."""

import numpy as np
import pandas as pd

from ..core.checks import Floats, check_count
from .observer import Observer
from .responses import ChoiceReports, Responses, as_numbers
from .trials import REPORTS, STIMULI, answered, condition_numbers, label, position_reports

_BINS, _POINTS_IN_A_BIN = 40, 9


def report_histograms(observer: Observer, trials: pd.DataFrame, max_groups: int = 7) -> pd.DataFrame:
    """The ``observed`` and ``predicted`` share of each ``value`` of a position ``report``, by stimulus pair.

    ``audio`` and ``visual`` are ordered categories, and include "absent". A stimulus with more than
    ``max_groups`` values is cut into that many ranges. Levels are pooled. Continuous reports are binned, and
    ``value`` is then the middle of a bin.
    """
    responses = observer._spec_for(trials).responses
    scored = answered(trials)
    groups = pd.DataFrame(
        {name: _grouped(trials[name], check_count("max_groups", max_groups)) for name in STIMULI}
    )
    tables = []
    for k in np.flatnonzero(scored[:2].any(axis=1)):
        own, report = trials[scored[k]], REPORTS[k]
        points, predicted = _predicted(observer, responses, trials, own, report)
        if isinstance(responses, ChoiceReports):
            values, index = np.array(responses.choices), responses.index(own[report])
        else:
            values = points.reshape(_BINS, -1).mean(axis=1)
            predicted = predicted.reshape(len(own), _BINS, -1).sum(axis=2)
            index = np.searchsorted((values[1:] + values[:-1]) / 2, as_numbers(own[report]))
        for (audio, visual), rows in groups[scored[k]].groupby(list(STIMULI), observed=True).indices.items():
            shares = np.bincount(index[rows], minlength=len(values)) / len(rows)
            columns = {
                "audio": audio,
                "visual": visual,
                "report": report,
                "n_trials": len(rows),
                "value": values,
            }
            tables.append(
                pd.DataFrame(columns | {"observed": shares, "predicted": predicted[rows].mean(axis=0)})
            )
    if not tables:
        return pd.DataFrame(columns=[*STIMULI, "report", "n_trials", "value", "observed", "predicted"])
    return pd.concat(tables, ignore_index=True).astype(groups.dtypes.to_dict())


def disparity_curves(observer: Observer, trials: pd.DataFrame, max_groups: int = 11) -> pd.DataFrame:
    """Each ``report``'s ``observed`` mean, its ``error`` and the ``predicted`` mean by ``disparity``.

    ``error`` is the mean's standard error. Disparity is visual less audio,
    cut into ranges if it has more than ``max_groups`` values. For a position
    the mean is the bias: the report less the correct one. For ``report_common`` it is the share of "same".
    Stimuli that are labels or lie on an axis of categories have no disparity, and give an empty table.
    """
    spec, scored = observer._spec_for(trials), answered(trials)
    stimuli = trials[list(STIMULI)].apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    disparity = (stimuli[:, 1] - stimuli[:, 0]).round(9)
    scored &= ~np.isnan(disparity) & (not spec.responses.sets_the_axis)
    tables = []
    for k in np.flatnonzero(scored.any(axis=1)):
        own, report = trials[scored[k]], REPORTS[k]
        if report == "report_common":
            observed, predicted = as_numbers(own[report]), observer.distribution(own, report, [1])[:, 0]
        else:
            points, shares = _predicted(observer, spec.responses, trials, own, report)
            reported, correct = _reported_and_correct(spec.responses, own[report], stimuli[scored[k], k])
            observed, predicted = reported - correct, shares @ points / shares.sum(axis=1) - correct
        table = pd.DataFrame(
            {"disparity": disparity[scored[k]], "observed": observed, "predicted": predicted}
        )
        groups = table.groupby(
            _grouped(table["disparity"], check_count("max_groups", max_groups)), observed=True
        )
        tables.append(
            groups.mean().assign(error=groups["observed"].sem(), n_trials=groups.size(), report=report)
        )
    columns = ["report", "disparity", "n_trials", "observed", "error", "predicted"]
    return pd.concat(tables, ignore_index=True)[columns] if tables else pd.DataFrame(columns=columns)


def _predicted(
    observer: Observer, responses: Responses, trials: pd.DataFrame, own: pd.DataFrame, report: str
) -> tuple[Floats, Floats]:
    """Positions that span the reports of ``trials``, and their probabilities on each trial of ``own``."""
    _, examples, condition = np.unique(
        condition_numbers(own, observer._columns()), return_index=True, return_inverse=True
    )
    if isinstance(responses, ChoiceReports):
        return responses.positions, observer.distribution(own.iloc[examples], report, responses.choices)[
            condition
        ]
    reports = np.concatenate([*map(as_numbers, position_reports(trials))])
    margin = 0.05 * np.ptp(reports) or 1.0
    points, step = np.linspace(
        reports.min() - margin, reports.max() + margin, _BINS * _POINTS_IN_A_BIN, retstep=True
    )
    return points, step * observer.distribution(own.iloc[examples], report, points)[condition]


def _reported_and_correct(responses: Responses, reports: pd.Series, stimuli: Floats) -> tuple[Floats, Floats]:
    if not isinstance(responses, ChoiceReports):
        return as_numbers(reports), stimuli
    # A stimulus on a boundary has two correct choices.
    nearest = [
        responses.positions[np.searchsorted(responses.edges[1:-1], stimuli, side)]
        for side in ("left", "right")
    ]  # type: ignore[call-overload]
    return responses.positions[responses.index(reports)], np.mean(nearest, axis=0)


def _grouped(column: pd.Series, most: int) -> pd.Categorical:
    """A column's values as ordered categories, or ranges of them if there are many."""
    codes, values = pd.factorize(column, sort=True)
    names = [f"{each:.3g}" if isinstance(each, float) else label(each) for each in values]
    if pd.api.types.is_numeric_dtype(column) and len(values) > most:
        codes = pd.factorize(pd.cut(column.astype(float), most, labels=False), sort=True)[0]
        ends = [(column[codes == k].min(), column[codes == k].max()) for k in range(codes.max() + 1)]
        names = [f"{low:.3g}" + f" to {high:.3g}" * bool(high > low) for low, high in ends]
    names = np.array([*names, "absent"])  # type: ignore[assignment]
    return pd.Categorical(names[codes], categories=pd.unique(names), ordered=True).remove_unused_categories()
