"""A table of trials, grouped so that each different trial and answer is computed once."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import Floats, Indices, listed, near_names
from ..kernels.compiled import compiled
from .grouping import any_in_group, coded, group_rows, is_given
from .likelihood import REPORT_COMMON
from .responses import Column, Responses, as_numbers

STIMULI = ("audio", "visual")
LEVELS = ("audio_level", "visual_level")
REPORTS = ("report_audio", "report_visual", "report_common")
_BLANK = np.array([np.nan])

Columns = dict[str, Any]  # each column's array


def usual_name(column: Hashable) -> Hashable:
    """The spelling that a column with a meaning needs: ``report_audio`` for "Report Audio"."""
    plain = str(column).strip().lower().replace(" ", "_")
    return plain if plain in ("subject", *STIMULI, *LEVELS, *REPORTS) else column


def check_table(trials: Any, columns: Iterable[str] = ()) -> pd.DataFrame:
    """``trials``, if it is a table with both stimuli and with ``columns``."""
    _checked_names(trials, columns)
    return trials


def _checked_names(trials: object, columns: Iterable[str]) -> list[Hashable]:
    if not isinstance(trials, pd.DataFrame):
        raise ValueError(
            f"trials must be a pandas DataFrame with one row a trial, but got {type(trials).__name__}."
        )
    names = np.asarray(trials.columns).tolist()
    if len(set(names)) < len(names):
        raise ValueError(
            f"trials has more than one column named {listed(trials.columns[trials.columns.duplicated()])}."
        )
    for name in (*STIMULI, *columns):
        if name not in names:
            raise ValueError(f"trials needs a column {name!r}. {near_names(name, names)}")
    for name in names:
        if (meant := usual_name(name)) != name:
            raise ValueError(f"The column {name!r} would be ignored. Name it {meant!r} to use it.")
    return names


def read_columns(trials: Any, columns: Collection[str] = ()) -> Columns:
    """The checked table's columns that have a meaning, and ``columns``."""
    names = _checked_names(trials, columns)
    return {name: trials[name].values for name in (*STIMULI, *LEVELS, *columns, *REPORTS) if name in names}


def answerable(trials: Columns | pd.DataFrame) -> np.ndarray:
    """Which questions each trial has the cues for, (3, trials)."""
    audio, visual = is_given(trials["audio"]), is_given(trials["visual"])
    return np.concatenate([audio, visual, audio & visual]).reshape(3, -1)


def answered(trials: Columns | pd.DataFrame) -> np.ndarray:
    """Which reports are scored, (3, trials). A report of an absent cue is not."""
    scored = answerable(trials)
    for question, name in enumerate(REPORTS):
        if name in trials:
            scored[question] &= is_given(trials[name])
        else:
            scored[question] = False
    return scored


def position_reports(trials: Columns) -> list[Column]:
    """The scored reports of each sense's position."""
    if not trials.keys() & REPORTS:
        return []
    return [
        Column(name, trials[name] if count == len(rows) else trials[name][rows])
        for name, rows in zip(REPORTS[:2], answered(trials), strict=False)
        if (count := np.count_nonzero(rows))
    ]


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
        For each column, its different values, and which of them each condition has, from 1; 0 is blank.
    """

    condition: Indices
    asked: np.ndarray
    present: np.ndarray
    stimuli: Floats
    levels: dict[str, tuple[Any, Indices]]

    @classmethod
    def read(
        cls, trials: Columns, asked: np.ndarray, columns: Iterable[str], at_zero: Collection[str] = ()
    ) -> "TrialConditions":
        """The conditions of trials that ask the questions marked in ``asked``, (3, trials).

        The stimuli named in ``at_zero`` count as 0 wherever they are present.
        """
        read = {
            name: (is_given(trials[name]), np.zeros(1)) if name in at_zero else coded(trials[name])
            for name in dict.fromkeys([*STIMULI, *LEVELS, *columns])
            if name in trials
        }
        condition, examples = group_rows(*(codes for codes, _ in read.values()))
        levels = {name: (values, codes[examples].astype(np.intp)) for name, (codes, values) in read.items()}
        stimuli, present = np.empty((2, len(examples))), np.empty((2, len(examples)), dtype=bool)
        for k, name in enumerate(STIMULI):
            values, codes = levels[name]
            stimuli[k], present[k] = np.concatenate([_BLANK, _positions(Column(name, values))])[codes], codes
        return cls(condition, any_in_group(asked, condition, len(examples)), present, stimuli, levels)


def conditions(trials: pd.DataFrame, columns: Collection[str]) -> Indices:
    """A number for each trial's condition."""
    table = read_columns(trials, columns)
    return TrialConditions.read(table, answered(table), columns).condition


def _positions(stimuli: Column) -> Floats:
    """Numbers, or all NaN for labels. A mix of the two is a typing error."""
    if stimuli.values.dtype.kind in "biuf" or pd.notna(pd.to_numeric(stimuli.values, errors="coerce")).any():
        return as_numbers(stimuli)
    return np.full(len(stimuli.values), np.nan)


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
    answer: np.ndarray

    @classmethod
    def read(cls, trials: Columns, responses: Responses, columns: Iterable[str]) -> "TrialAnswers":
        """The scored reports of ``trials``."""
        asked = answered(trials)
        if not asked.any():
            raise ValueError(f"trials has no report of a cue that was present, in any of {listed(REPORTS)}.")
        grouped, answer = TrialConditions.read(trials, asked, columns), np.full(asked.shape, -1, np.int32)
        parts: list[tuple[Floats, Indices, Indices]] = []
        for k in np.flatnonzero(asked.any(axis=1)):
            own = slice(None) if asked[k].all() else asked[k]
            condition, (codes, values) = grouped.condition[own], coded(trials[REPORTS[k]][own])
            reports = Column(REPORTS[k], values)
            rows = _same_or_different(reports) if k == REPORT_COMMON else responses.answers(reports)
            groups, examples = group_rows(condition, codes)
            groups += sum(len(part[0]) for part in parts)
            answer[k, own] = groups
            parts.append((rows[codes[examples] - 1], np.full(len(examples), k), condition[examples]))
        rows, question, condition = map(np.concatenate, zip(*parts, strict=True))
        return cls(grouped, rows, question, condition, answer)

    def counts(self, trials: np.ndarray | slice = slice(None)) -> Floats:
        """How often the given trials have each answer."""
        return np.bincount(self.answer[:, trials].ravel() + 1, minlength=len(self.rows) + 1)[1:].astype(float)

    def per_trial(self, values: Floats, trials: np.ndarray | slice = slice(None)) -> Floats:
        """The sum, over each trial's answers, of a value or a row of values for each answer."""
        columns = values if values.ndim == 2 else values[:, None]
        sums = _sums(np.ascontiguousarray(columns), np.ascontiguousarray(self.answer[:, trials], np.int32))
        return sums if values.ndim == 2 else sums[:, 0]


@compiled
def _sums(values: Floats, answer: np.ndarray) -> Floats:
    sums = np.zeros((answer.shape[1], values.shape[1]))
    for j in range(values.shape[1]):
        for i in range(answer.shape[1]):
            for k in range(3):
                if answer[k, i] >= 0:
                    sums[i, j] += values[np.uintp(answer[k, i]), j]
    return sums


def _same_or_different(column: Column) -> Floats:
    values = as_numbers(column)
    if (wrong := ~np.isin(values, (0, 1))).any():
        raise ValueError(
            f"report_common must be 1 for same and 0 for different, but has {listed(set(values[wrong]))}."
        )
    return np.column_stack([values, values, np.full(len(values), 0.5)])
