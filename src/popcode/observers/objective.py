"""The log-likelihood as a search sees it: a function of the free parameters' coordinates."""

from copy import copy
from typing import Self

import numpy as np

from ..core.checks import Floats
from .answers import Answers
from .likelihood import ReportLikelihood
from .search import SearchSpace
from .spec import ObserverSpec

NUDGE = 1e-6  # the step of the finite differences, in search coordinates
# Nats, for closed forms, the quadrature and its coarse form. Smaller gains are within the quadrature's own
# error.
_EXACT_TOLERANCE, _TOLERANCE, _ROUGH_TOLERANCE = 2e-4, 0.01, 0.02
# A subclass's estimate may jump, and its likelihood then has a small step wherever a node of the quadrature
# crosses the jump. A wide, central difference spans many such steps.
_WIDE_NUDGE = 0.03


class Objective:
    """The log-likelihood of trials that count ``weights`` times."""

    def __init__(self, spec: ObserverSpec, answers: Answers, weights: np.ndarray) -> None:
        self.spec, self.likelihood, self.weights = spec, ReportLikelihood(spec, answers), weights
        self.layout, self.counts = self.likelihood.layout, answers.counts(weights)
        self.is_coarse, self.tolerance = False, _TOLERANCE if spec.is_built_in else _ROUGH_TOLERANCE
        if self.likelihood.is_closed_form:
            self.tolerance = _EXACT_TOLERANCE
        self._given = self.layout.given(spec)
        self.free = np.flatnonzero(np.isnan(self._given))  # places in the layout's names
        self.governs = self.layout.governs(self.free)
        self._affects = self.governs[:, answers.condition]
        names = [self.layout.names[k] for k in self.free]
        self.space = SearchSpace(spec, names, self._affects, answers, self.counts)

        # A condition has one parameter of each family, so a whole family can be nudged at once. That fails
        # under recalibration, which carries a parameter's effect on to later trials.
        together = names if spec.recalibration else self.space.families
        self._affects = self._affects | bool(spec.recalibration)
        self._set_of = 1 + np.unique(together, return_inverse=True)[1]  # the first set is not nudged
        self._is_nudged = np.arange(1 + len(set(together)))[:, None] == self._set_of

    def __call__(self, point: Floats) -> tuple[float, Floats, Floats]:
        """The log-likelihood, its gradient, and the sum of the outer products of the answers' gradients."""
        log_p, scores = self.scores(point)
        return float(log_p @ self.counts), scores @ self.counts, (scores * self.counts) @ scores.T

    def coarse(self) -> Self:
        """The objective by a coarser quadrature, which is much faster; or itself, if it has none."""
        if self.likelihood.is_closed_form or not self.spec.is_built_in:
            return self
        coarse = copy(self)
        coarse.is_coarse, coarse.tolerance = True, _ROUGH_TOLERANCE
        return coarse

    def log_likelihood(self, free_values: Floats) -> float:
        """At values of the free parameters, which need not be within the search's bounds."""
        return float(self.likelihood(self.complete(free_values), self.is_coarse) @ self.counts)

    def complete(self, free_values: Floats) -> Floats:
        """All of the parameters, from the free ones. There may be several rows of them."""
        values = np.empty((*free_values.shape[:-1], len(self._given)))
        values[...] = self._given
        values[..., self.free] = free_values
        return values

    def scores(self, point: Floats) -> tuple[Floats, Floats]:
        """Each answer's log-probability, and its gradient: (free, answers)."""
        if self.spec.is_built_in:
            log_p, rise = self._changes(point, point + NUDGE)
            return log_p, rise / NUDGE
        up, down = np.clip([point + _WIDE_NUDGE, point - _WIDE_NUDGE], self.space.low, self.space.high)
        (log_p, rise), (_, fall) = self._changes(point, up), self._changes(point, down)
        return log_p, (rise - fall) / (up - down)[:, None]

    def _changes(self, point: Floats, nudged: Floats) -> tuple[Floats, Floats]:
        """The log-probabilities at ``point``, and their changes as each coordinate alone is nudged."""
        here, there = self.space.values(np.array([point, nudged]))
        log_p = self.likelihood(self.complete(np.where(self._is_nudged, there, here)), self.is_coarse)
        return log_p[0], (log_p[self._set_of] - log_p[0]) * self._affects
