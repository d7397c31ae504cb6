"""Maximum-likelihood fits, from several starts and from the fits of the models that a model contains."""

from dataclasses import dataclass

import numpy as np

from ..core.checks import Floats
from ..fusion.causal import CausalInference
from ..fusion.forced import ForcedFusion
from ..fusion.ridge import RidgePrior
from .likelihood import ReportLikelihood
from .optimizer import maximize
from .parameters import FAMILIES, ObserverSpec
from .search import SearchSpace
from .trials import Answers

NUDGE = 1e-6  # the step of the finite differences, in search coordinates
_TOLERANCE = 2e-4  # nats, far below any difference that matters in a comparison
# A subclass's estimate may jump, and its likelihood then has a small step wherever a node of the quadrature
# crosses the jump. A wide, central difference spans many such steps, and gains of their size mean nothing.
_WIDE_NUDGE, _WIDE_TOLERANCE = 0.03, 0.02


class Objective:
    """The log-likelihood of trials that count ``weights`` times, in the free parameters' search space."""

    def __init__(self, spec: ObserverSpec, answers: Answers, weights: np.ndarray) -> None:
        self.likelihood, self.weights = ReportLikelihood(spec, answers), weights
        self.layout, self.counts = self.likelihood.layout, answers.counts(weights)
        self.tolerance = _TOLERANCE if spec.is_built_in else _WIDE_TOLERANCE
        self._given = self.layout.given(spec)
        self.free = np.flatnonzero(np.isnan(self._given))  # places in the layout's names
        # Which conditions each free parameter governs, (free, conditions)
        self.governs = (self.layout.index == self.free[:, None, None]).any(axis=2)
        self._governs_answer = self.governs[:, answers.condition]
        names = [self.layout.names[k] for k in self.free]
        self.space = SearchSpace(names, self._governs_answer, answers, self.counts, spec.responses)

        # A condition has one parameter of each family, so a whole family can be nudged at once. The first
        # table is the point's own, and each further one takes a family from a second row of values.
        families = [name for name in FAMILIES if name in self.space.families]
        is_nudged = np.equal.outer(["", *families], FAMILIES)[:, None] & (self.layout.index >= 0)
        self._tables_index = self.layout.index + len(self._given) * is_nudged
        self._table_of = np.array([1 + families.index(name) for name in self.space.families], dtype=np.intp)
        # The lapse's table is the last, and its attentive observer is that of the first.
        self._n_attentive = 1 + len(families) - ("lapse" in families)
        self._attentive_of = np.arange(1 + len(families)) % self._n_attentive

    def __call__(self, point: Floats) -> tuple[float, Floats, Floats]:
        """The log-likelihood, its gradient, and the sum of the outer products of the answers' gradients."""
        log_p, scores = self.scores(point)
        return float(log_p @ self.counts), scores @ self.counts, (scores * self.counts) @ scores.T

    def complete(self, free_values: Floats) -> Floats:
        """All of the parameters, from the free ones. There may be several rows of them."""
        values = np.empty((*free_values.shape[:-1], len(self._given)))
        values[...] = self._given
        values[..., self.free] = free_values
        return values

    def scores(self, point: Floats) -> tuple[Floats, Floats]:
        """Each answer's log-probability, and its gradient: (free, answers)."""
        if self.likelihood.spec.is_built_in:
            log_p, rise = self._changes(point, point + NUDGE)
            return log_p, rise / NUDGE
        up, down = np.clip([point + _WIDE_NUDGE, point - _WIDE_NUDGE], self.space.low, self.space.high)
        (log_p, rise), (_, fall) = self._changes(point, up), self._changes(point, down)
        return log_p, (rise - fall) / (up - down)[:, None]

    def _changes(self, point: Floats, nudged: Floats) -> tuple[Floats, Floats]:
        """The log-probabilities at ``point``, and their changes as each coordinate alone is nudged."""
        values = self.complete(self.space.values(np.array([point, nudged])))
        tables = self.layout.table(values, self._tables_index)
        attentive = self.likelihood.attentive(tables[: self._n_attentive])
        log_p = self.likelihood.with_lapses(attentive[self._attentive_of], tables)
        return log_p[0], (log_p[self._table_of] - log_p[0]) * self._governs_answer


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


def fit(spec: ObserverSpec, answers: Answers, weights: np.ndarray, n_starts: int, seed: int) -> BestFit:
    """The best of ``n_starts`` searches. It is never below the same fit of a model that ``spec`` contains."""
    done: dict[str, BestFit] = {}

    def solve(spec: ObserverSpec) -> BestFit:
        key = repr((type(spec.model), sorted(spec.values.items()), spec.by))
        if key not in done:
            simpler = sorted(map(solve, spec.contained()), key=lambda each: -each.log_likelihood)
            done[key] = _search(Objective(spec, answers, weights), simpler, n_starts, seed)
        return done[key]

    return solve(spec)


def _search(objective: Objective, simpler: list[BestFit], n_starts: int, seed: int) -> BestFit:
    """Climb from near each ``simpler`` fit, best first, then from the default start and random ones."""
    space, rng = objective.space, np.random.default_rng(seed)
    equals = [_values_that_equal(each, objective) for each in simpler]
    starts = [*map(space.moderate, equals), space.start]
    if isinstance(objective.likelihood.spec.model, CausalInference) and "sigma_p" in space.families:
        starts.insert(2, space.with_narrow_prior(starts[0]))
    starts = starts[:n_starts] + [space.scattered(rng) for _ in range(n_starts - len(starts))]
    maxima = maximize(objective, starts, space.low, space.high)
    best = max(maxima, key=lambda end: end.value + 0.01 * end.converged)  # a near tie goes to the converged

    # A simpler fit that is still ahead lies on or beyond the bounds. Climb from there, or take it as it is.
    if simpler and simpler[0].log_likelihood > best.value:
        nearby = maximize(objective, [space.inside(equals[0])], space.low, space.high)
        best = max([best, *nearby], key=lambda end: end.value)
    fits = [BestFit(objective, objective.complete(space.values(best.point)), best.value, best.converged)]
    for contained, values in zip(simpler, map(objective.complete, equals), strict=True):
        if contained.log_likelihood > best.value:
            log_likelihood = float(objective.likelihood(values) @ objective.counts)
            fits.append(BestFit(objective, values, log_likelihood, contained.converged))
    return max(fits, key=lambda each: each.log_likelihood)


def _values_that_equal(simpler: BestFit, objective: Objective) -> Floats:
    """The values of the objective's free parameters at which its observer is the simpler one."""
    table, model = simpler.objective.layout.table(simpler.values), simpler.objective.likelihood.spec.model
    if isinstance(model, ForcedFusion):  # its estimates are equal, so they meet any criterion
        table["sigma_d"], table["criterion"] = table["sigma_p"] * 2**0.5, np.nan
    elif not isinstance(model, RidgePrior):
        table["sigma_d"] = table["sigma_o"] = table["sigma_p"]
    space = objective.space
    values = [table[name][own.argmax()] for name, own in zip(space.families, objective.governs, strict=True)]
    return np.where(np.isnan(values), space.values(space.start), values)
