"""Maximum-likelihood fits, from several starts and from the fits of the models that a model contains."""

from typing import NamedTuple

import numpy as np

from ..core.checks import Floats
from ..fusion.causal import CausalInference
from ..fusion.forced import ForcedFusion
from ..fusion.ridge import RidgePrior
from .answers import Answers
from .objective import Objective
from .optimizer import Maximum, maximize
from .spec import ObserverSpec

# The standard error, in search coordinates, within which a design identifies a parameter. That is a quarter
# of the stimuli's sd for an offset, and about a third for a gain.
_IDENTIFIED = 0.25
_CLOSE = 0.5  # nats. A coarse maximum this near to the best may pass it when both are refined


class BestFit(NamedTuple):
    """The parameters with the highest likelihood."""

    objective: Objective
    values: Floats
    log_likelihood: float
    converged: bool


def identifiable(spec: ObserverSpec, answers: Answers, weights: np.ndarray) -> list[str]:
    """The optional parameters that these trials can tell from each other, and from the free ones.

    The information is that of a middling observer, not of a fit, which might lie where it has none.
    """
    if not spec.optional:
        return []
    objective = Objective(spec.freeing(spec.optional), answers, weights)
    families, information = objective.space.families, objective.coarse()(objective.space.start)[2]
    free, chosen = [k for k, name in enumerate(families) if name not in spec.optional], list[int]()
    for k in (families.index(name) for name in spec.optional if name in families):
        tried = [*chosen, k, *free]
        covariance = np.linalg.inv(information[np.ix_(tried, tried)] + 1e-3 * np.eye(len(tried)))
        if (np.diag(covariance)[: len(chosen) + 1] < _IDENTIFIED**2).all():
            chosen.append(k)
    return [families[k] for k in chosen]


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
    if isinstance(objective.spec.model, CausalInference) and "sigma_p" in space.families:
        starts.insert(2, space.with_narrow_prior(starts[0]))
    best = _climb(
        objective, starts[:n_starts] + [space.scattered(rng) for _ in range(n_starts - len(starts))]
    )

    # A simpler fit that is still ahead lies on or beyond the bounds. Climb from there, or take it as it is.
    if simpler and simpler[0].log_likelihood > best.value:
        best = max(best, _climb(objective, [space.inside(equals[0])]), key=lambda end: end.value)
    fits = [BestFit(objective, objective.complete(space.values(best.point)), best.value, best.converged)]
    for contained, values in zip(simpler, equals, strict=True):
        if contained.log_likelihood > best.value:
            log_likelihood = objective.log_likelihood(values)
            fits.append(BestFit(objective, objective.complete(values), log_likelihood, contained.converged))
    return max(fits, key=lambda each: each.log_likelihood)


def _climb(objective: Objective, starts: list[Floats]) -> Maximum:
    """The highest of the maxima uphill of the starts. They are found coarsely, and the best are refined."""
    space, coarse = objective.space, objective.coarse()
    maxima = maximize(coarse, starts, space.low, space.high)
    if coarse is not objective:
        maxima = [end._replace(value=objective.log_likelihood(space.values(end.point))) for end in maxima]
        maxima.sort(key=lambda end: -end.value)
        close = [end.point for end in maxima if end.value >= maxima[0].value - _CLOSE]
        maxima = maximize(objective, close, space.low, space.high)
    return max(maxima, key=lambda end: end.value + 0.01 * end.converged)  # a near tie goes to the converged


def _values_that_equal(simpler: BestFit, objective: Objective) -> Floats:
    """The values of the objective's free parameters at which its observer is the simpler one."""
    table, model = simpler.objective.layout.table(simpler.values), simpler.objective.spec.model
    if type(model) is not type(objective.spec.model):
        fuses, same = isinstance(model, ForcedFusion), table["criterion"]
        table |= {"p_common": float(fuses), "criterion_same": same}
        table["sigma_d"], table["sigma_o"] = (
            (table["sigma_p"] * 2**0.5, 0.0) if fuses else [table["sigma_p"]] * 2
        )
        if not isinstance(objective.spec.model, RidgePrior):
            table["criterion"] = np.inf if fuses else 0.0
    space, n_conditions = objective.space, objective.governs.shape[1]
    values = [
        np.broadcast_to(table[name], n_conditions)[own.argmax()]
        for name, own in zip(space.families, objective.governs, strict=True)
    ]
    return np.where(np.isnan(values), space.values(space.start), values)
