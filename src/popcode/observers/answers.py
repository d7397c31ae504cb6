"""The reports in a table, grouped so that each different answer in each condition is scored once."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ..core.checks import Floats, listed
from ..kernels.mixture import ANSWER
from ..kernels.reports import CELL
from .responses import as_numbers
from .spec import ObserverSpec
from .trials import REPORTS, Conditions, answered, coded, group_rows, unused_columns


class Answers:
    """An answer is all of a trial's reports, or one of them if the observer doesn't score them jointly.

    Attributes
    ----------
    conditions : Conditions
    cells, records : arrays
        As in `popcode.kernels.reports`. There is a record for each different answer.
    condition : (answers,) array
    positions : (answers, 2) array
        Each answer's first and second report of a position, or NaN.
    """

    def __init__(self, trials: pd.DataFrame, spec: ObserverSpec) -> None:
        asked = answered(trials)
        if not asked.any():
            others = f" It has {listed(unused)}." if (unused := unused_columns(trials, spec.columns)) else ""
            raise ValueError(
                f"trials has no report of a cue that was present, in any of {listed(REPORTS)}.{others}"
            )
        self.conditions = Conditions(trials, asked, spec.columns, bool(spec.recalibration))
        if spec.joint:
            trial = np.flatnonzero(asked.any(axis=0))
            asks = asked[:, trial]
        else:
            question, trial = np.nonzero(asked)
            asks = np.arange(3)[:, None] == question

        # Each report as its place among the different ones, whose position, low, high and guess are in `read`
        codes, read = np.full(asked.shape, -1), np.empty((0, 4))
        for sense in np.flatnonzero(asked[:2].any(axis=1)):
            own, values = coded(trials[REPORTS[sense]].values[asked[sense]])
            codes[sense, asked[sense]] = own + len(read)
            read = np.vstack([read, spec.responses.read(pd.Series(values, name=REPORTS[sense]))])
        if asked[2].any():
            codes[2, asked[2]] = _same_or_different(trials[REPORTS[2]][asked[2]])
        audio, visual, same = np.where(asks, codes[:, trial], -1)

        cell = self.conditions.of_trial[trial] * 8 + [1, 2, 4] @ asks
        answer, examples = group_rows(cell, same, audio, visual)
        self._given_on = csr_array((np.ones(len(trial)), (answer, trial)), (len(examples), len(trials)))
        self.condition = cell[examples] // 8
        self.cells = _cells(cell[examples], asks[:, examples], same[examples])
        reports = np.where(audio >= 0, [audio, visual], [visual, audio])[:, examples].T
        fields = np.vstack([read, np.full(4, np.nan)]).T[:, reports]
        self.positions, self.records = fields[0], np.empty(len(examples), ANSWER)
        self.records["low"], self.records["high"], self.records["guess"] = fields[1:]
        self.records["choice"] = reports

    def counts(self, weights: np.ndarray) -> Floats:
        """How often each answer is given, if each trial counts ``weights`` times."""
        return self._given_on @ weights

    def per_trial(self, values: Floats) -> Floats:
        """The sum over each trial's answers, of values whose last axis is the answers'."""
        return values @ self._given_on


def _cells(cell: np.ndarray, asks: np.ndarray, same: np.ndarray) -> np.ndarray:
    """From each answer in order: its cell's number, its three questions, and whether it is "same"."""
    start = np.flatnonzero(np.diff(cell, prepend=-1))
    cells, (audio, visual, common) = np.empty(len(start), CELL), asks[:, start]
    cells["condition"], cells["asks_same"] = cell[start] // 8, common
    cells["first"], cells["second"] = np.select([audio, visual], [0, 1], -1), np.where(audio & visual, 1, -1)
    cells["start"], cells["end"] = start, np.append(start[1:], len(cell))
    cells["split"] = cells["end"] - np.add.reduceat(same == 1, start, dtype=np.intp)
    return cells


def _same_or_different(reports: pd.Series) -> Floats:
    values = as_numbers(reports)
    if (wrong := ~np.isin(values, (0, 1))).any():
        raise ValueError(
            f"report_common must be 1 for same and 0 for different, but has {listed(set(values[wrong]))}."
        )
    return values
