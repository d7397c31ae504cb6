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
    """A column's name as it must be spelled, if it is one with a meaning: ``report_audio`` for "Report Audio"."""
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
    """Which questions each trial has the cues for, (trials, 3)."""
    audio, visual = (trials[name].notna().to_numpy() for name in STIMULI)
    return np.column_stack([audio, visual, audio & visual])


def answered(trials: pd.DataFrame) -> np.ndarray:
    """Which reports are scored, (trials, 3). A report of an absent cue is not."""
    given = [
        trials[name].notna().to_numpy() if name in trials else np.zeros(len(trials), bool) for name in REPORTS
    ]
    return np.column_stack(given) & answerable(trials)


def position_reports(trials: pd.DataFrame) -> list[pd.Series]:
    """The scored reports of each sense's position."""
    scored = answered(trials)
    return [trials[name][scored[:, k]] for k, name in enumerate(REPORTS[:2]) if scored[:, k].any()]


def group_rows(*keys: np.ndarray) -> tuple[Indices, Indices]:
    """The group of each row, and a row of each group. Groups are sorted by their keys, the first key first."""
    order = np.lexsort(keys[::-1])
    new = np.arange(len(order)) == 0
    for key in keys:
        new[1:] |= key[order][1:] != key[order][:-1]
    groups = np.empty_like(order)
    groups[order] = np.cumsum(new) - 1
    return groups, order[new]


def conditions(trials: pd.DataFrame, columns: Iterable[str] = ()) -> Indices:
    """A number for each trial's condition: its stimuli, its levels, and its values in ``columns``."""
    names = [name for name in dict.fromkeys([*STIMULI, *LEVELS, *columns]) if name in trials]
    return group_rows(*(pd.factorize(trials[name])[0] for name in names))[0]


def label(value: object) -> str:
    """A condition's value as it appears in a parameter's name: 1, 1.0 and True are all "1"."""
    if pd.isna(value):
        return "blank"
    return f"{float(value):.12g}" if isinstance(value, int | float | np.number | np.bool_) else str(value)


@dataclass
class TrialCells:
    """The different combinations of a condition and a question.

    Attributes
    ----------
    cell : (trials, 3) array
        The cell of each trial and question; -1 where it was not asked.
    questions : (cells,) array
    present : (cells, 2) array
        Whether there is an audio and a visual cue.
    stimuli : (cells, 2) array
        Their values; NaN for an absent cue or a label.
    levels : dict
        For each column that sets a condition, its values as text, and which of them each cell has.
    """

    cell: Indices
    questions: Indices
    present: np.ndarray
    stimuli: Floats
    levels: dict[str, tuple[list[str], Indices]]

    @classmethod
    def read(cls, trials: pd.DataFrame, asked: np.ndarray, columns: Iterable[str]) -> "TrialCells":
        """The cells of the questions that ``asked`` marks. ``columns`` also set the condition."""
        rows, questions = np.nonzero(asked)
        names = [name for name in dict.fromkeys([*STIMULI, *LEVELS, *columns]) if name in trials]
        codes = {name: pd.factorize(trials[name], sort=True, use_na_sentinel=False) for name in names}
        groups, first = group_rows(*(code[rows] for code, _ in codes.values()), questions)
        cell = np.full(asked.shape, -1, dtype=np.intp)
        cell[asked], example = groups, rows[first]
        levels = {
            name: ([label(each) for each in values], code[example]) for name, (code, values) in codes.items()
        }
        stimuli = np.column_stack([_stimulus_values(trials[name])[example] for name in STIMULI])
        return cls(cell, questions[first], answerable(trials)[example, :2], stimuli, levels)


def _stimulus_values(column: pd.Series) -> Floats:
    """Numbers, or all NaN for a column of labels. A mix of the two is a typing error."""
    if (
        pd.api.types.is_numeric_dtype(column)
        or pd.to_numeric(pd.Series(column.unique()), errors="coerce").notna().any()
    ):
        return as_numbers(column)
    return np.full(len(column), np.nan)


@dataclass
class TrialAnswers:
    """The different answers in each cell.

    Attributes
    ----------
    cells : TrialCells
    rows : (answers, 3) array
        The low and high end of each answer, and its probability under a lapse; sorted by cell.
    cell : (answers,) array
    answer : (trials, 3) array
        The answer of each trial and question; -1 where there is none.
    """

    cells: TrialCells
    rows: Floats
    cell: Indices
    answer: Indices

    @classmethod
    def read(cls, trials: pd.DataFrame, responses: Responses, columns: Iterable[str]) -> "TrialAnswers":
        """The scored reports of ``trials``."""
        asked = answered(trials)
        if not asked.any():
            raise ValueError(
                f"trials has no report of a cue that was present, in any of the columns {listed(REPORTS)}."
            )
        cells, rows = TrialCells.read(trials, asked, columns), np.empty((*asked.shape, 3))
        for k in np.flatnonzero(asked.any(axis=0)):
            column = trials[REPORTS[k]][asked[:, k]]
            rows[asked[:, k], k] = (
                _same_or_different(column) if k == REPORT_COMMON else responses.answers(column)
            )
        cell, rows = cells.cell[asked], rows[asked]
        answer = np.full(asked.shape, -1, dtype=np.intp)
        answer[asked], first = group_rows(cell, rows[:, 0])
        return cls(cells, rows[first], cell[first], answer)

    def counts(self, trials: np.ndarray | slice = slice(None)) -> Floats:
        """How often the given trials have each answer."""
        return np.bincount(self.answer[trials].ravel() + 1, minlength=len(self.rows) + 1)[1:].astype(
            np.float64
        )

    def per_trial(self, values: Floats) -> Floats:
        """The sum, over each trial's answers, of a value or a row of values for each answer."""
        return np.concatenate([values, np.zeros_like(values[:1])])[self.answer].sum(axis=1)


def _same_or_different(column: pd.Series) -> Floats:
    values = as_numbers(column)
    if (wrong := ~np.isin(values, (0, 1))).any():
        raise ValueError(
            f"report_common must be 1 for same and 0 for different, but has {listed(np.unique(values[wrong]))}."
        )
    return np.column_stack([values, values, np.full(len(values), 0.5)])
