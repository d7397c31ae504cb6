"""What each group of cues says about a source that they share: its posterior, and the group's evidence.

    p(x_group) = ∫ p(s) Π p(x_i | s) ds        p(s | x_group) = p(s) Π p(x_i | s) / p(x_group)

The two classes have the same methods. Means, sds and moments are (trials, dims).
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from ..core.checks import Floats, Indices
from ..core.grids import Grid
from ..core.naive_bayes import posterior as bayes_rule
from .gaussian import INFINITE, Gaussian
from .grid import moment
from .partitions import Group

EXCLUDED = -1e100  # the log evidence of cues that exclude each other, where -inf would be an error


class GaussianSources:
    """Each group's source along one axis, under the prior N(mu_p, p). The cues are measured from mu_p."""

    def __init__(self, cues: Sequence[Gaussian], groups: Sequence[Group], mu_p: float, p: float) -> None:
        # By the chain rule, each cue multiplies the evidence by its density given the cues before it.
        known: dict[Group, tuple[Any, Any, Any]] = {(): (0.0, p, 0.0)}
        for group in sorted(groups, key=len):
            (mean, variance, log_evidence), (x, own) = known[group[:-1]], cues[group[-1]]
            total = variance + own
            log_density = -((x - mean) ** 2 / total + np.log(2 * np.pi * total)) / 2
            log_evidence = log_evidence + np.where(own < INFINITE / 2, log_density, 0)
            known[group] = (mean * own + x * variance) / total, variance * own / total, log_evidence
        means, variances, self.log_evidence = np.stack([known[group] for group in groups], axis=1)
        self.means, self.variances = means[..., None] + mu_p, variances[..., None]

    def mean(self, group: int) -> Floats:
        """The mean of a group's source."""
        return self.means[group]

    def mixture(self, groups: Indices, shares: Floats) -> tuple[Floats, Floats, None]:
        """The mean and sd of some groups' sources, mixed in the (groups, trials) ``shares``."""
        weights, means = shares[..., None], self.means[groups]
        mean = (weights * means).sum(axis=0)
        return mean, np.sqrt((weights * (self.variances[groups] + (means - mean) ** 2)).sum(axis=0)), None

    def moment(self, group: int, *centers: Floats) -> Floats:
        """E[s - a], or E[(s - a)(s - b)], of a group's source."""
        product = np.prod([self.means[group] - each for each in centers], axis=0)
        return product + self.variances[group] if len(centers) == 2 else product


class GridSources:
    """Each group's source on a grid."""

    def __init__(
        self, cues: Sequence[Floats], groups: Sequence[Group], space: Grid, log_prior: Floats
    ) -> None:
        self.space, self.probabilities, log_evidence = space, [], []
        for group in groups:
            log_likelihood = reduce(np.add, [cues[cue] for cue in group])
            if len(group) > 1:
                np.maximum(log_likelihood, EXCLUDED, out=log_likelihood)
            probability, own = bayes_rule(log_likelihood, log_prior)
            self.probabilities.append(probability)
            log_evidence.append(own)
        self.log_evidence = np.array(log_evidence)

    def mean(self, group: int) -> Floats:
        """The mean of a group's source."""
        return self.space.as_columns(self.space.mean(self.probabilities[group]))

    def mixture(self, groups: Indices, shares: Floats) -> tuple[Floats, Floats, Floats]:
        """The mean, sd and distribution of some groups' sources, mixed in the (groups, trials) ``shares``."""
        terms = (
            share[:, None] * self.probabilities[group] for group, share in zip(groups, shares, strict=True)
        )
        mixed, space = reduce(np.add, terms), self.space
        return space.as_columns(space.mean(mixed)), space.as_columns(space.sd(mixed)), mixed

    def moment(self, group: int, *centers: Floats) -> Floats:
        """E[s - a], or E[(s - a)(s - b)], of a group's source."""
        return moment(self.space, self.probabilities[group], *centers)


Sources = GaussianSources | GridSources
