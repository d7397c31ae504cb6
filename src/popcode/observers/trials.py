"""A table of trials, grouped so that each different trial and answer is computed once."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..core.checks import Floats, Indices, listed, near_names
from .likelihood import REPORT_COMMON
from .responses import Responses, as_numbers

STIMULI = ("audio", "visual")
LEVELS = ("audio_level", "visual_level")
REPORTS = ("report_audio", "report_visual", "report_common")


def usual_name(column: Hashable) -> Hashable:
    """The spelling that a column with a meaning needs: ``report_audio`` for "Report Audio"."""
    plain = str(column).strip().lower().replace(" ", "_")
    return plain if plain in ("subject", *STIMULI, *LEVELS, *REPORTS) else column


def check_table(trials: object, columns: Iterable[str] = ()) -> pd.DataFrame:
    """``trials``, if it is a table with both stimuli and with ``columns``."""
    if not isinstance(trials, pd.DataFrame):
        raise ValueError(
            f"trials must be a pandas DataFrame with one row a trial, but got {type(trials).__name__}."
        )
    if trials.columns.has_duplicates:
        raise ValueError(
            f"trials has more than one column named {listed(trials.columns[trials.columns.duplicated()])}."
        )
    for name in (*STIMULI, *columns):
        if name not in trials:
            raise ValueError(f"trials needs a column {name!r}. {near_names(name, trials.columns)}")
    for name in trials.columns:
        if (meant := usual_name(name)) != name:
            raise ValueError(f"The column {name!r} would be ignored. Name it {meant!r} to use it.")
    return trials


def answerable(trials: pd.DataFrame) -> np.ndarray:
    """Which questions each trial has the cues for, (3, trials)."""
    audio, visual = (pd.notna(trials[name].array) for name in STIMULI)
    return np.array([audio, visual, audio & visual])


def answered(trials: pd.DataFrame) -> np.ndarray:
    """Which reports are scored, (3, trials). A report of an absent cue is not."""
    scored = answerable(trials)
    for question, name in enumerate(REPORTS):
        scored[question] &= pd.notna(trials[name].array) if name in trials else False
    return scored


def position_reports(trials: pd.DataFrame) -> list[pd.Series]:
    """The scored reports of each sense's position."""
    return [
        trials[name][rows] for name, rows in zip(REPORTS[:2], answered(trials), strict=False) if rows.any()
    ]


def group_rows(*codes: Indices) -> tuple[Indices, Indices]:
    """The group of each row of codes that are at least 0, and a row of each group, in the codes' order."""
    groups = np.zeros(len(codes[0]), dtype=np.intp)
    for code in codes:
        groups = groups * (code.max(initial=0) + 1) + code
        if groups.max(initial=0) > 4 * len(groups):
            groups = np.unique(groups, return_inverse=True)[1]
    examples = np.full(groups.max(initial=-1) + 1, -1)
    examples[groups] = np.arange(len(groups))
    return (np.cumsum(examples >= 0) - 1)[groups], examples[examples >= 0]


def label(value: object) -> str:
    """A condition's value as it appears in a parameter's name: 1, 1.0 and True are all "1"."""
    return f"{float(value):.12g}" if isinstance(value, int | float | np.number | np.bool_) else str(value)


@dataclass
class TrialConditions:
    """The different combinations of stimuli, levels and the columns that parameters differ by.

    Attributes
    ----------
    condition : (trials,) array
    asked : (3, conditions) array
        Whether any trial of the condition asks each question.
    present : (2, conditions) array
        Whether there is an audio and a visual cue.
    stimuli : (2, conditions) array
        Their values; NaN for an absent cue or a label.
    levels : dict
        For each column, its different values as text, and which of them each condition has.
    """

    condition: Indices
    asked: np.ndarray
    present: np.ndarray
    stimuli: Floats
    levels: dict[str, tuple[list[str], Indices]]

    @classmethod
    def read(cls, trials: pd.DataFrame, asked: np.ndarray, columns: Iterable[str]) -> "TrialConditions":
        """The conditions of trials that ask the questions marked in ``asked``, (3, trials)."""
        names = [name for name in dict.fromkeys([*STIMULI, *LEVELS, *columns]) if name in trials]
        coded = {name: pd.factorize(trials[name], sort=True) for name in names}
        condition, examples = group_rows(*(codes + 1 for codes, _ in coded.values()))
        levels = {
            name: (["blank", *map(label, values)], codes[examples] + 1)
            for name, (codes, values) in coded.items()
        }
        stimuli = [
            np.append(np.nan, _positions(pd.Series(coded[name][1], name=name)))[levels[name][1]]
            for name in STIMULI
        ]
        present = [levels[name][1] > 0 for name in STIMULI]
        any_asks = [np.bincount(condition[rows], minlength=len(examples)) > 0 for rows in asked]
        return cls(condition, np.array(any_asks), np.array(present), np.array(stimuli), levels)


def conditions(trials: pd.DataFrame, columns: Iterable[str]) -> Indices:
    """A number for each trial's condition."""
    return TrialConditions.read(trials, answered(trials), columns).condition


def _positions(stimuli: pd.Series) -> Floats:
    """Numbers, or all NaN for labels. A mix of the two is a typing error."""
    if pd.api.types.is_numeric_dtype(stimuli) or pd.to_numeric(stimuli, errors="coerce").notna().any():
        return as_numbers(stimuli)
    return np.full(len(stimuli), np.nan)


@dataclass
class TrialAnswers:
    """The different answers to each question in each condition, in that order.

    Attributes
    ----------
    conditions : TrialConditions
    rows : (answers, 3) array
        The low and high end of each answer, and its probability under a lapse.
    question, condition : (answers,) arrays
    answer : (3, trials) array
        Each trial's answer to each question; -1 where there is none.
    """

    conditions: TrialConditions
    rows: Floats
    question: Indices
    condition: Indices
    answer: Indices

    @classmethod
    def read(cls, trials: pd.DataFrame, responses: Responses, columns: Iterable[str]) -> "TrialAnswers":
        """The scored reports of ``trials``."""
        asked = answered(trials)
        if not asked.any():
            raise ValueError(f"trials has no report of a cue that was present, in any of {listed(REPORTS)}.")
        grouped, answer, parts = TrialConditions.read(trials, asked, columns), np.full(asked.shape, -1), []
        for k in np.flatnonzero(asked.any(axis=1)):
            condition = grouped.condition[asked[k]]
            codes, values = pd.factorize(trials[REPORTS[k]].to_numpy()[asked[k]], sort=True)
            reports = pd.Series(values, name=REPORTS[k])
            rows = _same_or_different(reports) if k == REPORT_COMMON else responses.answers(reports)
            groups, examples = group_rows(condition, codes)
            answer[k, asked[k]] = groups + answer.max() + 1
            parts.append((rows[codes[examples]], np.full(len(examples), k), condition[examples]))
        rows, question, condition = map(np.concatenate, zip(*parts, strict=True))
        return cls(grouped, rows, question, condition, answer)

    def counts(self, trials: np.ndarray | slice = slice(None)) -> Floats:
        """How often the given trials have each answer."""
        return np.bincount(self.answer[:, trials].ravel() + 1, minlength=len(self.rows) + 1)[1:].astype(float)

    def per_trial(self, values: Floats, trials: np.ndarray | slice = slice(None)) -> Floats:
        """The sum, over each trial's answers, of a value or a row of values for each answer."""
        return np.concatenate([values, np.zeros_like(values[:1])])[self.answer[:, trials]].sum(axis=0)


def _same_or_different(column: pd.Series) -> Floats:
    values = as_numbers(column)
    if (wrong := ~np.isin(values, (0, 1))).any():
        raise ValueError(
            f"report_common must be 1 for same and 0 for different, but has {listed(set(values[wrong]))}."
        )
    return np.column_stack([values, values, np.full(len(values), 0.5)])
