"""A person's reports and an observer's in one long table, with a row for each report."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .observer import Observer
from .responses import ChoiceReports, choice_reports, few_values
from .trials import (
    LEVELS,
    REPORTS,
    STIMULI,
    answered,
    check_table,
    label,
    position_reports,
    stimulus_positions,
)

# An observer repeats the trials until it has about this many, within limits. The noise in its curves is then
# about a tenth of that in the person's.
_SIMULATED, _FEWEST_REPEATS, _MOST_REPEATS = 300_000, 10, 200
_TRIALS_IN_A_CALL = 20_000


def long_table(observer: Any, trials: pd.DataFrame) -> pd.DataFrame:
    """Each ``report`` of the person (``is_observed``) and the observer, with its ``value`` and ``level``."""
    check_table(trials)
    simulated = [] if observer is None else [observer]
    if hasattr(observer, "simulate"):
        simulated = _repeats(observer, trials)
    elif not isinstance(observer, pd.DataFrame | None):
        raise ValueError(
            f"observer must have simulate(trials, random_state), or be a table of reports, but got "
            f"{observer!r}."
        )
    used = ["subject", *STIMULI, *LEVELS, *REPORTS]
    wide = pd.concat(
        [each.filter(used) for each in (trials, *map(check_table, simulated))], ignore_index=True
    )
    wide = wide.reindex(columns=used).assign(trial=wide.index, is_observed=wide.index < len(trials))
    wide["subject"] = wide["subject"] if "subject" in trials else "all"
    wide["level"] = _levels(wide)
    parts = [
        wide[rows].assign(report=name, value=wide[name][rows])
        for name, rows in zip(REPORTS, answered(wide), strict=True)
    ]
    long = pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)
    return long.drop(columns=list(REPORTS))


def _repeats(observer: Any, trials: pd.DataFrame) -> list[pd.DataFrame]:
    """Simulations of the trials. An observer that is known to have no memory does several in one call."""
    n_trials = max(len(trials), 1)
    n_repeats = np.clip(_SIMULATED // n_trials, _FEWEST_REPEATS, _MOST_REPEATS)
    forgets = type(observer) is Observer and not observer.recalibration
    together = np.clip(_TRIALS_IN_A_CALL // n_trials, 1, n_repeats) if forgets else 1
    run = trials.iloc[np.tile(np.arange(len(trials)), together)]
    return [observer.simulate(run, random_state=seed) for seed in range(round(n_repeats / together))]


def _levels(wide: pd.DataFrame) -> pd.Categorical:
    """The reliabilities that vary, such as "visual level 2", or "" if none does. Each column becomes text."""
    varying = []
    for sense, name in zip(STIMULI, LEVELS, strict=True):
        wide[name] = grouped(wide[name].where(wide[sense].notna()), np.inf)
        varying += [name] * (wide.loc[wide[sense].notna(), name].nunique() > 1)
    if not varying:
        return pd.Categorical.from_codes(np.zeros(len(wide), int), [""], ordered=True)
    groups = wide.groupby(varying, observed=True)
    names = [
        ", ".join(
            f"{name.replace('_', ' ')} {value}"
            for name, value in zip(varying, key, strict=True)
            if value != "absent"
        )
        for key in groups.size().index.to_frame().itertuples(index=False)
    ]
    return pd.Categorical.from_codes(groups.ngroup(), names, ordered=True)


def choices_of(observer: Any, trials: pd.DataFrame, given: Sequence | None) -> ChoiceReports | None:
    """As given, or the observer's, or as the reports show. None for continuous reports."""
    given = (
        getattr(observer, "choices", None)
        if given is None and not isinstance(observer, pd.DataFrame)
        else given
    )
    if given is None and (reports := position_reports(trials)):
        values = pd.concat(reports, ignore_index=True)
        if pd.to_numeric(values, errors="coerce").isna().any():
            raise ValueError("The reports are labels, so their order is unknown. Give it as choices.")
        simulated = position_reports(observer) if isinstance(observer, pd.DataFrame) else []
        given = few_values(pd.concat([values, *simulated]).astype(float))
    if given is None or isinstance(given, str) or len(given) < 2:
        return None
    stimuli = stimulus_positions(trials)
    return choice_reports(
        given, getattr(observer, "boundary", None), period_of(observer), stimuli[~np.isnan(stimuli)]
    )


def period_of(observer: Any) -> float:
    """That of the observer's ``space``, or 0."""
    return getattr(getattr(observer, "space", None), "period", None) or 0.0


def left_or_right(table: pd.DataFrame, responses: ChoiceReports | None) -> pd.DataFrame:
    """The reports of a side, each with its ``condition``, ``stimulus``, and ``right`` as 0 or 1."""
    table = table[table["report"] != "report_common"].copy()
    audio, visual = stimulus_positions(table)
    stimulus = np.where(table["report"] == "report_audio", audio, visual)
    if not responses or len(responses.choices) != 2 or np.isnan(stimulus).any():
        raise ValueError(
            "Psychometric functions need stimuli that are numbers, and reports with two choices."
        )
    conflicts = grouped(pd.Series(visual - audio).round(9), 9).rename_categories(
        lambda each: f"conflict {each}"
    )
    conflicts = conflicts.add_categories(["audio alone", "visual alone"])
    conflicts[np.isnan(visual)], conflicts[np.isnan(audio)] = "audio alone", "visual alone"
    right = responses.index(table["value"]).astype(float)
    return table.assign(
        audio=audio,
        visual=visual,
        stimulus=stimulus,
        condition=conflicts.remove_unused_categories(),
        right=right,
    )


def grouped(column: pd.Series, most: float) -> pd.Categorical:
    """A column's values as ordered categories, or ranges of them if there are many."""
    codes, values = pd.factorize(column, sort=True)
    names = [f"{each:.3g}" if isinstance(each, float) else label(each) for each in values]
    if len(set(names)) < len(names):
        names = list(map(label, values))
    if pd.api.types.is_numeric_dtype(column) and len(values) > most:
        ranges = pd.Series(values, dtype=float).groupby(
            pd.cut(np.array(values, float), int(most)), observed=True
        )
        names = [
            f"{low:.3g}" + f" to {high:.3g}" * bool(high > low)
            for low, high in zip(ranges.min(), ranges.max(), strict=True)
        ]
        codes = np.append(ranges.ngroup(), -1)[codes]
    unique, names = pd.factorize(np.array([*names, "absent"]))  # type: ignore[assignment]
    return pd.Categorical.from_codes(unique[codes], names, ordered=True).remove_unused_categories()
