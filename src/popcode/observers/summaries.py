"""A person's reports beside an observer's for the same trials, as tables to plot.

An observer here is anything with ``simulate(trials, random_state)``, a table of reports that one gave, or
None. Its reports go through the same steps as the person's, so no summary knows how they came about.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import Floats, check_count
from ..core.grids import wrap
from .long_table import choices_of, grouped, left_or_right, long_table, period_of
from .psychometric import has_a_curve, psychometric
from .responses import ChoiceReports, as_numbers
from .trials import STIMULI, stimulus_positions

_BINS = 40


def report_histograms(
    observer: Any, trials: pd.DataFrame, max_groups: int = 7, *, choices: Sequence | None = None
) -> pd.DataFrame:
    """The ``observed`` and ``predicted`` share of each ``value`` of a position ``report``.

    There is a histogram for each ``audio``, ``visual`` and ``level``. The stimuli are ordered categories, and
    include "absent". One with more than ``max_groups`` values is cut into that many ranges. Continuous
    reports are binned, and ``value`` is then the middle of a bin.

    Parameters
    ----------
    observer : Observer, any object with ``simulate(trials, random_state)``, DataFrame or None
        What predicts the reports. A table holds reports that are already simulated, such as many runs of
        ``trials``. With None, ``predicted`` is NaN.
    trials : DataFrame
        One person's, or several people's, which are pooled.
    choices : list, optional
        The possible reports, in order. By default they are the observer's ``choices``, or those that were
        given.
    """
    table, responses = long_table(observer, trials), choices_of(observer, trials, choices)
    table, most = table[table["report"] != "report_common"].copy(), check_count("max_groups", max_groups)
    keys = [*STIMULI, "level", "report"]
    if table.empty:
        return pd.DataFrame(columns=[*keys, "n_trials", "value", "observed", "predicted"])
    if responses:
        values, index = np.array(responses.choices), responses.index(table["value"])
    else:
        values, index = _bins(
            as_numbers(table["value"]), table["is_observed"].to_numpy(), period_of(observer)
        )
    for name in STIMULI:
        table[name] = grouped(table[name], most)
    tables, is_observed = [], table["is_observed"].to_numpy()
    for key, rows in table.groupby(keys, observed=True).indices.items():
        if (seen := is_observed[rows]).any():
            observed, predicted = (_shares(index[own], len(values)) for own in (rows[seen], rows[~seen]))
            columns = {"n_trials": seen.sum(), "value": values, "observed": observed, "predicted": predicted}
            tables.append(pd.DataFrame(dict(zip(keys, key, strict=True)) | columns))
    return pd.concat(tables, ignore_index=True).astype(table[keys[:3]].dtypes.to_dict())


def disparity_curves(
    observer: Any,
    trials: pd.DataFrame,
    max_groups: int = 11,
    *,
    choices: Sequence | None = None,
    period: float | None = None,
) -> pd.DataFrame:
    """Each ``report``'s ``observed`` mean, its standard ``error`` and the ``predicted`` mean.

    There is a row for each ``level`` and ``disparity``: visual less audio, cut into ranges if it has more
    than ``max_groups`` values. For a position the mean is the bias: the report less the correct one. For
    ``report_common`` it is the share of "same". Labeled stimuli, or an axis of categories, give an empty
    table. ``period`` is that of angles, which by default is that of the observer's ``space``. The other
    arguments are as for `report_histograms`.
    """
    table = long_table(observer, trials)
    responses = choices_of(observer, trials, choices)
    period = period or period_of(observer)
    audio, visual = stimulus_positions(table)

    def difference(a: Floats, b: Floats) -> Floats:
        return wrap(a - b, period) if period else a - b

    table["disparity"] = difference(visual, audio).round(9)
    kept = table["disparity"].notna().to_numpy() & (not (responses and responses.sets_the_axis))
    table, stimuli = table[kept].copy(), np.where(table["report"] == "report_audio", audio, visual)[kept]
    is_position, values = (table["report"] != "report_common").to_numpy(), np.empty(len(table))
    values[~is_position] = as_numbers(table["value"][~is_position])
    values[is_position] = difference(
        *_reported_and_correct(responses, table["value"][is_position], stimuli[is_position])
    )
    table["value"] = values
    table["range"] = grouped(table["disparity"], check_count("max_groups", max_groups))
    return _means(table, ["report", "level", "range"], "disparity").drop(columns="range")


def psychometric_curves(
    observer: Any, trials: pd.DataFrame, max_groups: int = 15, *, choices: Sequence | None = None
) -> pd.DataFrame:
    """The ``observed`` share of "right", its standard ``error`` and the ``predicted`` share, by ``stimulus``.

    There is a curve for each ``report``, ``level`` and ``condition``: "audio alone", "visual alone", or a
    conflict (visual less audio) such as "conflict 5". The stimulus is that of the sense which is reported,
    cut into ranges if a curve has more than ``max_groups``. With no ``observer``, each curve's own
    psychometric fit predicts it. The other arguments are as for `report_histograms`.
    """
    table = left_or_right(long_table(observer, trials), choices_of(observer, trials, choices))
    keys, most = ["report", "level", "condition"], check_count("max_groups", max_groups)
    table["range"] = table.groupby(keys, observed=True)["stimulus"].transform(
        lambda own: grouped(own, most).codes
    )
    curves = _means(table.assign(value=table["right"]), [*keys, "range"], "stimulus").drop(columns="range")
    if observer is None:
        for key, own in table.groupby(keys, observed=True):
            if has_a_curve(own["stimulus"], own["right"]):
                rows = (curves[keys] == list(key)).all(axis=1)
                fit, _ = psychometric(own["stimulus"], own["right"])
                curves.loc[rows, "predicted"] = fit(curves.loc[rows, "stimulus"])
    return curves


def _bins(reports: Floats, is_observed: np.ndarray, period: float) -> tuple[Floats, np.ndarray]:
    """The middles of bins that span the person's reports, and each report's bin, or -1 beyond them."""
    margin = 0.05 * np.ptp(reports[is_observed]) or 1.0
    low, high = (
        (0, period) if period else (reports[is_observed].min() - margin, reports[is_observed].max() + margin)
    )
    edges = np.linspace(low, high, _BINS + 1)
    index = edges.searchsorted(reports % period if period else reports, "right") - 1
    return (edges[1:] + edges[:-1]) / 2, np.where(index < _BINS, index, -1)


def _shares(index: np.ndarray, n_values: int) -> Floats:
    return np.bincount(index + 1, minlength=n_values + 1)[1:] / (len(index) or np.nan)


def _reported_and_correct(
    responses: ChoiceReports | None, reports: pd.Series, stimuli: Floats
) -> tuple[Floats, Floats]:
    if responses is None:
        return as_numbers(reports), stimuli
    # A stimulus on a boundary has two correct choices.
    step = 1e-9 * np.ptp(responses.positions)
    nearest = [responses.positions[responses.nearest(stimuli + side)] for side in (-step, step)]
    return responses.positions[responses.index(reports)], np.mean(nearest, axis=0)


def _means(table: pd.DataFrame, keys: list[str], x: str) -> pd.DataFrame:
    """The mean of ``x`` and of the person's and the observer's ``value``, for each of the person's groups."""
    person = table[table["is_observed"]].groupby(keys, observed=True)
    predicted = table[~table["is_observed"]].groupby(keys, observed=True)["value"].mean()
    columns = {"n_trials": ("value", "size"), "observed": ("value", "mean"), "error": ("value", "sem")}
    return person.agg(**{x: (x, "mean")} | columns).join(predicted.rename("predicted")).reset_index()
