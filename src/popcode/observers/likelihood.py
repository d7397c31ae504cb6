"""The log-probability of each answer in the data, as a function of an observer's parameters."""

from functools import partial

import numpy as np

from ..core.checks import Floats
from ..core.parallel import run_tiles
from ..fusion.causal import STRATEGIES, CausalInference
from ..fusion.ridge import RidgePrior
from ..kernels.reports import causal_reports, linear_reports
from .any_model import any_reports
from .parameters import ObserverSpec, ParameterLayout
from .trials import Answers

_IMPOSSIBLE = 1e-300  # the probability of a report that the model rules out, so that its log is a number


class ReportLikelihood:
    """p(answer) = (1 - lapse) × p(answer | the stimuli, for an attentive observer) + lapse × p(guess)."""

    def __init__(self, spec: ObserverSpec, answers: Answers) -> None:
        self.spec, self.answers, self.layout = spec, answers, ParameterLayout(spec, answers.conditions)
        # The answers to one question in one condition share a distribution.
        cell = answers.question * len(answers.conditions) + answers.condition
        first = np.flatnonzero(np.diff(cell, prepend=-1))
        end = np.append(first[1:], len(cell))
        self._cells = np.column_stack([answers.question[first], answers.condition[first], first, end])

    def __call__(self, values: Floats) -> Floats:
        """Each answer's log-probability, given a value for each of the layout's parameters."""
        tables = self.layout.table(values)[None]
        return self.with_lapses(self.attentive(tables), tables)[0]

    def attentive(self, tables: np.ndarray) -> Floats:
        """Each answer's probability, or density, on a trial with no lapse: (tables, answers)."""
        model, on_posterior = self.spec.model, self.spec.on_posterior
        cells, spans = self._cells, self.answers.spans
        out = np.empty((len(tables), len(spans)))
        if not self.spec.is_built_in:
            any_reports(model, on_posterior, tables, cells, spans, out)
        elif isinstance(model, CausalInference):
            work = partial(causal_reports, STRATEGIES.index(model.strategy), on_posterior, tables)
            tile = max(len(cells) // 8, 8)  # cells differ in cost, so there are several tiles for each core
            run_tiles(lambda start, stop: work(cells[start:stop], spans, out), len(cells), tile)
        else:
            linear_reports(isinstance(model, RidgePrior), on_posterior, tables, cells, spans, out)
        return out

    def with_lapses(self, attentive: Floats, tables: np.ndarray) -> Floats:
        """The log-probabilities, (tables, answers)."""
        lapse = tables["lapse"].take(self.answers.condition, axis=1)
        return np.log(np.maximum((1 - lapse) * attentive + lapse * self.answers.guess, _IMPOSSIBLE))
