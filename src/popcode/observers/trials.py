"""A table of trials, grouped so that each different condition and answer is computed once."""

import re
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import Floats, Indices, listed, near_names
from .responses import as_numbers

STIMULI = ("audio", "visual")
LEVELS = ("audio_level", "visual_level")
REPORTS = ("report_audio", "report_visual", "report_common")  # the answers to the questions 0, 1 and 2
_MEANINGFUL = re.compile(
    "report|resp(?!.*(time|rt|latency))|answer|choice|judg|same|common|unity|reliab|level|coheren|contrast|blur"
    "|audi|sound|visu|vision|tactile|touch|haptic|vestib|proprio",
    re.IGNORECASE,
)


def usual_name(column: Hashable) -> Hashable:
    """The spelling that a column with a meaning needs: ``report_audio`` for "Report Audio"."""
    plain = str(column).strip().lower().replace(" ", "_")
    return plain if plain in ("subject", *STIMULI, *LEVELS, *REPORTS) else column


def check_table(trials: Any, columns: Iterable[str] = ()) -> pd.DataFrame:
    """``trials``, if it is a table with both stimuli and with ``columns``."""
    if not isinstance(trials, pd.DataFrame):
        raise ValueError(
            f"trials must be a pandas DataFrame with one row a trial, but got {type(trials).__name__}."
        )
    names = trials.columns
    if names.has_duplicates:
        raise ValueError(f"trials has more than one column named {listed(names[names.duplicated()])}.")
    for name in (*STIMULI, *columns):
        if name not in names:
            raise ValueError(f"trials needs a column {name!r}. {near_names(name, names)}")
    for name in names:
        if (meant := usual_name(name)) != name:
            raise ValueError(f"The column {name!r} would be ignored. Name it {meant!r} to use it.")
    return trials


def split_subjects(trials: pd.DataFrame) -> dict[Hashable, pd.DataFrame]:
    """Each person's trials. Without a ``subject`` column there is one person, "all"."""
    if "subject" not in trials or trials.empty:
        return {"all": trials}
    if blank := trials["subject"].isna().sum():
        raise ValueError(
            f"subject is blank in {blank} of the {len(trials)} trials. Fill it in, or drop those rows."
        )
    return dict(list(trials.groupby("subject", sort=False, observed=True)))


def unused_columns(trials: pd.DataFrame, by: Iterable[str]) -> list[Hashable]:
    """The columns that an observer doesn't read, and that aren't blank."""
    used = {"subject", *STIMULI, *LEVELS, *REPORTS, *by}
    return [name for name in trials if name not in used and trials[name].notna().any()]


def looks_meant(column: Hashable) -> bool:
    """Whether a column's name suggests a cue, a reliability or a report."""
    return bool(_MEANINGFUL.search(str(column)))


def answerable(trials: pd.DataFrame) -> np.ndarray:
    """Which questions each trial has the cues for, (3, trials)."""
    audio, visual = (_is_filled(trials, name) for name in STIMULI)
    return np.array([audio, visual, audio & visual])


def answered(trials: pd.DataFrame) -> np.ndarray:
    """Which reports are scored, (3, trials). A report of an absent cue is not."""
    return answerable(trials) & np.array([_is_filled(trials, name) for name in REPORTS])


def _is_filled(trials: pd.DataFrame, name: str) -> np.ndarray:
    return pd.notna(trials[name].values) if name in trials else np.zeros(len(trials), bool)


def stimulus_positions(trials: pd.DataFrame) -> Floats:
    """Each trial's stimuli as numbers, (2, trials). NaN for an absent cue or a label."""
    columns = (pd.to_numeric(trials[name], errors="coerce") for name in STIMULI)
    return np.array([column.to_numpy(np.float64, na_value=np.nan) for column in columns])


def position_reports(trials: pd.DataFrame) -> list[pd.Series]:
    """The scored reports of each sense's position."""
    asked = zip(REPORTS[:2], answered(trials)[:2], strict=True)
    return [pd.Series(trials[name].array[rows], name=name) for name, rows in asked if rows.any()]


def label(value: object) -> str:
    """A condition's value as it appears in a parameter's name: 1, 1.0 and True are all "1"."""
    return f"{float(value):.12g}" if isinstance(value, int | float | np.number | np.bool_) else str(value)


def coded(column: pd.Series | np.ndarray) -> tuple[Indices, np.ndarray]:
    """Each row's place among the column's sorted values, or -1 for a blank; and those values."""
    codes, values = pd.factorize(getattr(column, "values", column), sort=True)  # quicker than a Series
    return codes, np.asarray(values)


def group_rows(*codes: Indices) -> tuple[Indices, Indices]:
    """Number the different rows of some `coded` columns in order. Returns those, and an example of each."""
    groups = np.zeros(len(codes[0]), dtype=np.intp)
    for code in codes:
        n_codes = int(code.max(initial=0)) + 2
        if int(groups.max(initial=0)) * n_codes > 2**62:  # renumber, or the product would overflow
            groups = pd.factorize(groups, sort=True)[0]
        groups = groups * n_codes + code
    groups, distinct = pd.factorize(groups)
    groups = distinct.argsort().argsort()[groups]  # several times quicker than factorize's own sort
    examples = np.empty(len(distinct), dtype=np.intp)
    examples[groups] = np.arange(len(groups))
    return groups, examples


def distinct_trials(trials: pd.DataFrame, by: Iterable[str], in_order: bool) -> tuple[pd.DataFrame, Indices]:
    """The different rows of the columns that an observer reads, and how often each occurs.

    Where the trials' order matters, every row is different.
    """
    used = {name: trials[name].array for name in (*STIMULI, *LEVELS, *by, *REPORTS) if name in trials}
    codes = [np.arange(len(trials))] if in_order else [column.factorize()[0] for column in used.values()]
    groups, examples = group_rows(*codes)
    return pd.DataFrame({name: column.take(examples) for name, column in used.items()}), np.bincount(groups)


class Conditions:
    """The different combinations of stimuli, levels and the columns ``by`` which parameters differ.

    With ``in_order``, each trial is a condition of its own.

    Attributes
    ----------
    of_trial : (trials,) array
        Each trial's condition.
    asked : (3, conditions) array
        Whether any trial of the condition asks each question, as marked in the (3, trials) argument.
    present, stimuli : (2, conditions) arrays
        Whether there is an audio and a visual cue, and their values: NaN for an absent cue or a label.
    levels : dict
        For each column, the conditions' codes and the values that these stand for, as from `coded`.
    """

    def __init__(
        self, trials: pd.DataFrame, asked: np.ndarray, by: Iterable[str], in_order: bool = False
    ) -> None:
        columns = {name: coded(trials[name]) for name in (*STIMULI, *LEVELS, *by) if name in trials}
        keys = [np.arange(len(trials))] if in_order else [codes for codes, _ in columns.values()]
        self.of_trial, examples = group_rows(*keys)
        self.levels = {name: (codes[examples], values) for name, (codes, values) in columns.items()}
        self.asked = np.array([np.bincount(self.of_trial, each, len(examples)) > 0 for each in asked])
        self.present = np.array([self.levels[name][0] >= 0 for name in STIMULI])
        self.stimuli = np.array([_positions(name, *self.levels[name]) for name in STIMULI])

    def __len__(self) -> int:
        return self.asked.shape[1]


def condition_numbers(trials: pd.DataFrame, by: Iterable[str]) -> Indices:
    """A number for each trial's condition."""
    return Conditions(trials, answered(trials), by).of_trial


def _positions(name: str, codes: Indices, values: np.ndarray) -> Floats:
    """Stimuli as numbers, or all NaN if they are labels. A mix of the two is a typing error."""
    positions = pd.to_numeric(values, errors="coerce").astype(np.float64)
    if not (np.isnan(positions).all() or np.isfinite(positions).all()):
        as_numbers(pd.Series(values, name=name))  # which raises, and names the wrong ones
    return np.append(positions, np.nan)[codes]
