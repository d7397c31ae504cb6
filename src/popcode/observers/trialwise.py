"""Trials taken one at a time, for work that is too cheap to pay for grouping them by stimuli and reports."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.checks import Floats
from ..core.parallel import run_tiles
from .grouping import coded
from .likelihood import linear_scores
from .parameters import ObserverSpec, ParameterLayout
from .responses import ChoiceReports, Column, Responses, as_numbers
from .trials import REPORTS, STIMULI, Columns, TrialConditions

TILE = 2**14

Values = Callable[[ParameterLayout], Floats]


class TrialParameters:
    """The parameters of each trial that asks the questions marked in ``asked``, (3, trials).

    Attributes
    ----------
    questions : list of int
        Those that any trial asks.
    condition : (trials,) array
        Each trial's row of ``table``.
    table : (conditions, slots) array
        Stimuli that are only positions stay out of it, or it might have a row for each trial.
    """

    def __init__(self, trials: Columns, asked: np.ndarray, spec: ObserverSpec, values: Values) -> None:
        columns, self._shifts = [name for names in spec.by.values() for name in names], {}
        for name in STIMULI:
            if trials[name].dtype.kind in "iuf" and not spec.responses.sets_the_axis and name not in columns:
                self._shifts[name] = as_numbers(Column(name, trials[name]))
        grouped = TrialConditions.read(trials, asked, columns, self._shifts)
        layout, used = ParameterLayout(spec, grouped), grouped.asked.any(axis=0)
        self.questions = [question for question, marks in enumerate(grouped.asked.tolist()) if any(marks)]
        self.condition, self.table = grouped.condition, layout.table(values(layout))
        if 0 < np.count_nonzero(used) < used.size:  # a condition with no question has no parameters
            self.table[~used] = self.table[used.argmax()]

    def stimuli(self, start: int, stop: int) -> Floats:
        """What some trials add to their conditions' stimuli, (2, trials); NaN or 0 for an absent cue."""
        stimuli = np.empty((2, stop - start))
        for k, name in enumerate(STIMULI):
            stimuli[k] = self._shifts[name][start:stop] if name in self._shifts else 0.0
        return stimuli


def score_linear(trials: Columns, asked: np.ndarray, spec: ObserverSpec, values: Values) -> Floats:
    """The log-probability of each trial's reports of position, under a model that is linear in the cues."""
    given = TrialParameters(trials, asked, spec, values)
    scores = np.zeros(len(given.condition))

    def work(start: int, stop: int) -> None:
        tile = given.condition[start:stop], given.stimuli(start, stop)
        for question in given.questions:
            rows: Any = slice(None)
            asks, (condition, stimuli) = asked[question, start:stop], tile
            if np.count_nonzero(asks) < len(asks):
                rows = asks.nonzero()[0]
                condition, stimuli = condition.take(rows), stimuli.take(rows, axis=1)
            answers = _answers(spec.responses, REPORTS[question], trials[REPORTS[question]][start:stop][rows])
            scored = linear_scores(
                spec.kind, spec.on_posterior, question, answers, given.table, condition, stimuli
            )
            scores[start:stop][rows] += scored

    run_tiles(work, len(scores), TILE)
    return scores


def _answers(responses: Responses, name: str, reports: Any) -> Floats:
    if not isinstance(responses, ChoiceReports):
        return responses.answers(Column(name, reports))
    codes, different = coded(reports)
    return responses.answers(Column(name, different)).take(codes - 1, axis=0)
