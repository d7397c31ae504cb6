"""Maximum-likelihood fits, from several starts and from the fits of the models that a model contains."""

from dataclasses import dataclass

import numpy as np

from ..core.checks import Floats
from ..core.parallel import run_tiles
from . import likelihood as slots
from .optimizer import maximize, maximize_from
from .parameters import SLOTS, ObserverSpec, ParameterLayout
from .search import SearchSpace
from .trials import TrialAnswers

NUDGE = 1e-6  # the step of the finite differences, in search coordinates


class ReportLikelihood:
    """The log-probability of each answer in the data, as a function of an observer's parameters."""

    def __init__(self, spec: ObserverSpec, data: TrialAnswers) -> None:
        self.spec, self.data, self.layout = spec, data, ParameterLayout(spec, data.conditions)
        cell = data.question * len(data.conditions.present[0]) + data.condition
        bounds = np.concatenate([[0], (cell[1:] != cell[:-1]).nonzero()[0] + 1, [len(cell)]])
        firsts = bounds[:-1]
        self._cells = np.array([data.question[firsts], data.condition[firsts], firsts, bounds[1:]]).T.copy()

    def __call__(self, values: Floats) -> Floats:
        return self.with_changes(values, self.layout.index, np.empty(0))[0]

    def with_changes(self, values: Floats, free: np.ndarray, nudged: Floats) -> tuple[Floats, Floats]:
        """Also how each log-probability changes as each free parameter alone takes its ``nudged`` value."""
        spec, data = self.spec, self.data
        log_p, changes = np.empty(len(data.rows)), np.zeros((len(data.rows), len(nudged)))
        table, cells = self.layout.table(values), self._cells

        def work(start: int, stop: int) -> None:
            arrays = cells[start:stop], data.rows, table, free, nudged, log_p, changes
            slots.log_probabilities(spec.kind, spec.on_posterior, *arrays)

        run_tiles(work, len(cells), max(len(cells) // 8, 8) if spec.kind >= slots.AVERAGING else 2000)
        return log_p, changes


class Objective:
    """The log-likelihood of answers given ``counts`` times, over the search space of the free parameters."""

    def __init__(self, likelihood: ReportLikelihood, counts: Floats) -> None:
        self.likelihood, self.counts, layout = likelihood, counts, likelihood.layout
        self._given = layout.given(likelihood.spec)
        self.free = np.flatnonzero(np.isnan(self._given))
        self.space = SearchSpace(layout, self.free, likelihood.data, counts, likelihood.spec.responses)
        places = np.full(len(layout.names) + 1, -1, dtype=np.intp)
        places[self.free] = np.arange(len(self.free))
        self._places = places[layout.index]

    def complete(self, free_values: Floats) -> Floats:
        """All of the parameters, from the free ones."""
        values = self._given.copy()
        values[self.free] = free_values
        return values

    def scores(self, point: Floats) -> tuple[Floats, Floats]:
        """Each answer's log-probability, and its gradient."""
        here, nudged = self.space.values(point), self.space.values(point + NUDGE)
        log_p, changes = self.likelihood.with_changes(self.complete(here), self._places, nudged)
        return log_p, changes / NUDGE

    def __call__(self, point: Floats) -> tuple[float, Floats, Floats]:
        log_p, scores = self.scores(point)
        return float(self.counts @ log_p), self.counts @ scores, (scores.T * self.counts) @ scores

    def taken_from(self, table: Floats, changes: dict) -> Floats:
        """The free parameters that equal a simpler fit, given its table of slots and how the two relate."""
        values = self.space.values(self.space.start)
        for i, name in enumerate(self.space.families):
            row = table[np.argmax(self._places[:, SLOTS[name]] == i)]
            value = changes.get(
                name, values[i] if name == "criterion" and not row[slots.CRITERION] else row[SLOTS[name]]
            )
            values[i] = value(row[slots.PRIOR]) if callable(value) else value
        return values


@dataclass
class BestFit:
    """The parameters with the highest likelihood."""

    objective: Objective
    values: Floats
    log_likelihood: float
    converged: bool

    def predictions(self) -> Floats:
        """Each answer's log-probability on new trials.

        Having seen no lapse does not rule one out, so a fitted rate counts as at least half of one.
        Otherwise a single stray report could decide a comparison.
        """
        objective, values = self.objective, self.values.copy()
        lapses = objective.free[[name == "lapse" for name in objective.space.families]]
        values[lapses] = np.maximum(values[lapses], 0.5 / (objective.counts.sum() + 1))
        return objective.likelihood(values)


def fit(spec: ObserverSpec, data: TrialAnswers, counts: Floats, n_starts: int, seed: int) -> BestFit:
    """The best of ``n_starts`` searches. It is never below the same fit of a model that ``spec`` contains."""
    done: dict[str, BestFit] = {}

    def solve(spec: ObserverSpec) -> BestFit:
        key = repr((spec.kind, sorted(spec.values.items()), spec.by))
        if key not in done:
            simpler = [(solve(each), changes) for each, changes in spec.contained()]
            done[key] = _search(Objective(ReportLikelihood(spec, data), counts), simpler, n_starts, seed)
        return done[key]

    return solve(spec)


def _search(objective: Objective, simpler: list[tuple[BestFit, dict]], n_starts: int, seed: int) -> BestFit:
    space, likelihood, rng = objective.space, objective.likelihood, np.random.default_rng(seed)
    simpler.sort(key=lambda each: -each[0].log_likelihood)
    equals = [
        objective.taken_from(each.objective.likelihood.layout.table(each.values), changes)
        for each, changes in simpler
    ]
    starts = [*map(space.moderate, equals), space.start]
    if likelihood.spec.kind >= slots.AVERAGING and "sigma_p" in space.families:
        starts.insert(2, space.with_narrow_prior(starts[0]))
    del starts[n_starts:]
    starts += [space.scattered(rng) for _ in range(n_starts - len(starts))]
    maxima = maximize_from(objective, starts, space.low, space.high)
    best = max(maxima, key=lambda found: found.value + 0.01 * found.converged)
    if simpler and simpler[0][0].log_likelihood > best.value:
        nearby = maximize(objective, space.inside(equals[0]), space.low, space.high)
        best = max(best, nearby, key=lambda found: found.value)
    result = BestFit(objective, objective.complete(space.values(best.point)), best.value, best.converged)
    for (contained, _), values in zip(simpler, map(objective.complete, equals), strict=True):
        if contained.log_likelihood > result.log_likelihood:
            exact = BestFit(
                objective, values, float(objective.counts @ likelihood(values)), contained.converged
            )
            result = max(result, exact, key=lambda each: each.log_likelihood)
    return result
