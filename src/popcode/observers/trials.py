"""A table of trials, grouped so that each different trial and answer is computed once."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import Floats, Indices, listed, near_names
from ..core.compiled import compiled
from .likelihood import REPORT_COMMON
from .responses import ChoiceReports, Column, Responses, as_numbers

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


def _are_numbers(column: Any) -> bool:
    """Whether a column is a plain array of numbers, which needs none of pandas's slower functions."""
    return type(column) is np.ndarray and column.dtype.kind in "iuf"


def _given(column: Any) -> np.ndarray:
    """Where a column is not blank."""
    return column == column if _are_numbers(column) else np.asarray(pd.notna(column))


def answerable(trials: Columns | pd.DataFrame) -> np.ndarray:
    """Which questions each trial has the cues for, (3, trials)."""
    audio, visual = _given(trials["audio"]), _given(trials["visual"])
    return np.concatenate([audio, visual, audio & visual]).reshape(3, -1)


def answered(trials: Columns | pd.DataFrame) -> np.ndarray:
    """Which reports are scored, (3, trials). A report of an absent cue is not."""
    scored = answerable(trials)
    for question, name in enumerate(REPORTS):
        if name in trials:
            scored[question] &= _given(trials[name])
        else:
            scored[question] = False
    return scored


def position_reports(trials: Columns) -> list[Column]:
    """The scored reports of each sense's position."""
    scored = zip(REPORTS[:2], answered(trials), strict=False) if trials.keys() & REPORTS else ()
    return [Column(name, trials[name][rows]) for name, rows in scored if rows.any()]


def with_reports(
    trials: pd.DataFrame, names: list[str], reports: Floats, responses: Responses
) -> pd.DataFrame:
    """A copy of ``trials`` with each row of ``reports`` as a column, and labels for their positions."""
    labeled = isinstance(responses, ChoiceReports) and responses.labeled
    if labeled or not names or any(name in trials for name in names):
        columns = dict(zip(names, reports, strict=True))
        if labeled:
            columns |= {name: responses.labels(columns[name]) for name in REPORTS[:2] if name in names}  # type: ignore[union-attr]
        return trials.assign(**columns)
    # Joined at once, which takes a third of the time that assign would
    added = pd.DataFrame(reports.T, trials.index, _index(tuple(names), trials.columns.name), copy=False)
    return pd.concat([trials, added], axis=1).__finalize__(trials)


@lru_cache(maxsize=8)
def _index(labels: tuple[str, ...], name: Hashable) -> pd.Index:
    return pd.Index(labels, name=name)


def group_rows(*codes: Indices) -> tuple[Indices, Indices]:
    """The group of each row of codes that are at least 0, and a row of each group, in the codes' order."""
    groups, n_groups = np.zeros(len(codes[0]), dtype=np.intp), 1
    for code in codes:
        n_groups = _subdivide(groups, n_groups, code.view(np.uint8) if code.dtype == bool else code)
        if n_groups > 4 * len(groups) + 256:
            distinct, groups = np.unique(groups, return_inverse=True)
            n_groups = len(distinct)
    return groups, _renumber(groups, n_groups)


@compiled
def _subdivide(groups: Indices, n_groups: int, codes: np.ndarray) -> int:
    """Split the groups by their rows' codes, in place. Returns how many there may now be."""
    largest = codes.dtype.type(0)
    for row in range(len(codes)):
        largest = max(largest, codes[row])
    smallest = largest
    for row in range(len(codes)):
        smallest = min(smallest, codes[row])
    if smallest == largest:
        return n_groups
    n_codes = int(largest) + 1
    for row in range(len(codes)):
        groups[row] = groups[row] * n_codes + codes[row]
    return n_groups * n_codes


@compiled
def _renumber(groups: Indices, n_groups: int) -> Indices:
    """Close the gaps between the groups' numbers, in place. Returns a row of each group."""
    if n_groups == 1:
        return np.full(min(len(groups), 1), 0)
    examples, numbers, count = np.full(n_groups, -1), np.empty(n_groups, dtype=np.intp), 0
    for row in range(len(groups)):
        examples[np.uintp(groups[row])] = row
    for group in range(n_groups):
        if examples[group] >= 0:
            examples[count], numbers[group] = examples[group], count
            count += 1
    for row in range(len(groups)):
        groups[row] = numbers[np.uintp(groups[row])]
    return examples[:count]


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
            name: (_given(trials[name]), np.zeros(1)) if name in at_zero else coded(trials[name])
            for name in dict.fromkeys([*STIMULI, *LEVELS, *columns])
            if name in trials
        }
        condition, examples = group_rows(*(codes for codes, _ in read.values()))
        levels = {name: (values, codes[examples].astype(np.intp)) for name, (codes, values) in read.items()}
        stimuli, present = np.empty((2, len(examples))), np.empty((2, len(examples)), dtype=bool)
        for k, name in enumerate(STIMULI):
            values, codes = levels[name]
            stimuli[k], present[k] = np.concatenate([_BLANK, _positions(Column(name, values))])[codes], codes
        return cls(condition, _any_in_group(asked, condition, len(examples)), present, stimuli, levels)


@compiled
def _any_in_group(marks: np.ndarray, groups: Indices, n_groups: int) -> np.ndarray:
    found = np.zeros((len(marks), n_groups), dtype=np.bool_)
    for k in range(len(marks)):
        n_marked = n_found = 0
        for row in range(len(groups)):
            n_marked += marks[k, row]
        for row in range(len(groups) if n_marked else 0):
            if marks[k, row] and not found[k, groups[row]]:
                found[k, groups[row]] = True
                n_found += 1
                if n_found == n_groups:
                    break
    return found


def conditions(trials: pd.DataFrame, columns: Collection[str]) -> Indices:
    """A number for each trial's condition."""
    table = read_columns(trials, columns)
    return TrialConditions.read(table, answered(table), columns).condition


def coded(column: Any) -> tuple[Indices, Any]:
    """Each row's place among the column's sorted values, from 1, with 0 for a blank; and those values."""
    if _are_numbers(column):
        numbers = np.ascontiguousarray(column, dtype=np.float64).view()
        numbers.setflags(write=False)  # as pandas may, and each kind of array would be compiled for
        codes, values = _few_codes(numbers)
        if len(codes):
            return codes, values.astype(column.dtype, copy=False)
    codes, values = pd.factorize(column)
    places, values = pd.factorize(values, sort=True)
    return np.append(places + 1, 0).take(codes), values


@compiled
def _few_codes(numbers: Floats) -> tuple[np.ndarray, Floats]:
    """`coded` for up to 255 different numbers, by a hash table. With more, there are no codes."""
    codes, slots = np.empty(len(numbers), dtype=np.uint8), np.zeros(2048, dtype=np.uint8)
    seen, count = np.empty(256), 0
    for i in range(len(numbers)):
        value, code = numbers[i] + 0.0, np.uint8(0)  # the sum turns -0.0 into 0.0
        if value == value:
            bits = np.float64(value).view(np.uint64)
            slot = (bits ^ bits >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(53)
            while slots[slot] and seen[slots[slot]] != value:
                slot = (slot + np.uint64(1)) & np.uint64(2047)
            if not slots[slot]:
                if count == 255:
                    return codes[:0], seen[:0]
                count += 1
                slots[slot], seen[count] = count, value
            code = slots[slot]
        codes[i] = code
    places, values = np.zeros(256, dtype=np.uint8), np.empty(count)
    for k in range(1, count + 1):
        for other in range(1, count + 1):
            places[k] += seen[other] <= seen[k]
        values[places[k] - 1] = seen[k]
    for i in range(len(codes)):
        codes[i] = places[codes[i]]
    return codes, values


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
        grouped, answer = (
            TrialConditions.read(trials, asked, columns),
            np.full(asked.shape, -1, dtype=np.int32),
        )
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
