"""Causal inference: the cues have one source (C=1) or two (C=2), and the observer works out which.

    c = p(C=1 | x) = p_common p(x | C=1) / (p_common p(x | C=1) + (1 - p_common) p(x | C=2))
    p(s_a | x) = c × the fused posterior + (1 - c) × the posterior from the audio cue alone

For two Gaussian cues, p(x | C) has a closed form (Körding et al. 2007), which `popcode.kernels.causal` writes
out for one trial. In general, C runs over the partitions of the cues into groups that share a source:

    p(x | C) = Π_groups Π_dimensions p(x_group)
    p(s_i | x) = Σ_C p(C | x) p(s | the cues in i's group)
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..core.checks import Floats, Indices, check_option
from ..core.naive_bayes import posterior as bayes_rule
from ..core.parallel import allocate, tile_rows
from ..kernels.causal import causal_percepts
from .cues import Cues, random_generator
from .forced import fuse
from .gaussian import Gaussian, GaussianCues, variance_of
from .grid import GridCues
from .model import FusionModel, Known, Setting
from .partitions import Partitions, partitions_of
from .percept import Percept, fill_by_tile
from .sources import EXCLUDED, GaussianSources, GridSources, Sources

STRATEGIES = ("averaging", "selection", "matching")


class CausalInference(FusionModel):
    """Either one source causes both cues, or two independent sources cause one each (Körding et al. 2007).

    With more cues, every way to group them is weighed. In several dimensions, such as place and time, a
    conflict in one loosens the binding in all.

    Parameters
    ----------
    p_common : float or None
        The prior probability that two cues share a source.
    sigma_p, mu_p : float or None
        The sd and mean of the Gaussian prior on each source, in the stimulus's units. A fit learns what is
        None. Without a fit, ``mu_p=None`` means 0, and on a circle ``sigma_p=None`` means uniform.
    strategy : {"averaging", "selection", "matching"}
        How the fused and the separate estimate become one: weighted by their probabilities (the least
        squared error), the more probable of them, or one drawn with its probability. The posterior, and so
        each sd, is the same mixture under all three.
    random_state : int, Generator or None
        For matching's draws. With an integer, the same cues give the same percept.

    Examples
    --------
    >>> import popcode as pc
    >>> model = pc.CausalInference(p_common=0.5, sigma_p=15)
    >>> percept = model.combine(pc.Estimate([5, 30], sd=6), pc.Estimate(0, sd=2))
    >>> print(percept.p_common.round(2), percept.audio.round(1))
    [0.66 0.  ] [ 1.8 25.9]
    """

    def __init__(
        self,
        p_common: float | None = None,
        sigma_p: Setting = None,
        mu_p: Setting = None,
        strategy: str = "averaging",
        *,
        random_state: int | np.random.Generator | None = 0,
    ) -> None:
        self.p_common = p_common
        self.sigma_p = sigma_p
        self.mu_p = mu_p
        self.strategy = strategy
        self.random_state = random_state
        self.parameters()

    def parameters(self) -> dict[str, Any]:
        """The numerical parameters by name, checked. ``None`` marks one that a fit learns."""
        check_option("strategy", self.strategy, STRATEGIES)
        return super().parameters()

    def _combine(self, cues: Cues, known: Known) -> Percept:
        return self._combine_dimensions([cues], [known])

    def _combine_dimensions(self, parts: list[Cues], known: list[Known]) -> Percept:
        cues, p_common = parts[0], known[0]["p_common"]
        if p_common == 1 and len(parts) == 1 and np.all(np.isinf(known[0]["sigma_p"])):
            return fuse(cues, known[0]["mu_p"], np.inf)
        for part, own in zip(parts, known, strict=True):
            if isinstance(part, GaussianCues):
                check_proper(own["sigma_p"])
        if len(parts) == 1 and cues.n_cues == 2 and isinstance(cues, GaussianCues):
            return _closed_form(cues, known[0], self._thresholds(cues))
        return _sum_over_partitions(parts, known, self.strategy, self._thresholds(cues))

    def _thresholds(self, cues: Cues) -> Floats:
        """The fused estimate is taken where c is above these. Averaging, which takes both, has NaN."""
        if self.strategy == "matching":
            return random_generator(self.random_state, cues).random(len(cues))
        return np.full(len(cues), 0.5 if self.strategy == "selection" else np.nan)


def check_proper(sigma_p: Any) -> None:
    """Refuse a flat prior on an unbounded line."""
    if sigma_p == np.inf:
        raise ValueError(
            "CausalInference needs a finite sigma_p unless the cues are on a grid, but got inf: two sources "
            "that may be anywhere would never give nearby cues."
        )


def _closed_form(cues: GaussianCues, known: Known, thresholds: Floats) -> Percept:
    def equations(pair: list[Gaussian], threshold: Floats) -> tuple:
        results = causal_percepts(
            *pair[0], *pair[1], variance_of(known["sigma_p"]), known["p_common"], threshold
        )
        return results[:2], results[2:4], *results[4:]

    log_evidence = np.empty((2, len(cues)))
    percept = cues.percept(equations, known["mu_p"], thresholds, extra=list(log_evidence))
    percept.log_evidence = log_evidence.T.reshape(*cues.shape, 2)
    return percept


def _sum_over_partitions(parts: list[Cues], known: list[Known], strategy: str, draws: Floats) -> Percept:
    first, partitions = parts[0], partitions_of(parts[0].n_cues)
    log_prior = partitions.log_prior(known[0]["p_common"])
    sources_of = list(map(partial(_sources, partitions), parts, known))
    posteriors = None
    if isinstance(first, GridCues):
        posteriors = first.posteriors(first.source_prior(known[0]["mu_p"], known[0]["sigma_p"]))

    def results(trials: slice) -> list[Any]:
        sources = [each(trials) for each in sources_of]
        log_evidence = np.sum([each.log_evidence for each in sources], axis=0).T @ partitions.holds.T
        log_evidence[log_evidence <= EXCLUDED / 2] = -np.inf
        probability = bayes_rule(log_evidence, log_prior)[0]
        chosen = None  # the partition whose estimates are taken. Averaging takes them all
        if strategy == "selection":
            present = np.any([part.present(trials) for part in parts], axis=0)
            chosen = _most_probable(probability, partitions, present)
        elif strategy == "matching":
            chosen = (
                (probability.cumsum(axis=1) <= draws[trials, None]).sum(axis=1).clip(max=len(log_prior) - 1)
            )
        *summaries, mixtures = zip(
            *(_mix(each, partitions, probability, chosen) for each in sources), strict=True
        )
        joined = [np.concatenate(each, axis=-1) for each in summaries]
        return [log_evidence, probability, *joined, *(mixtures[0] if posteriors else [])]

    ndim = sum(part.ndim for part in parts)
    log_evidence, probability = allocate(len(first), len(log_prior)), allocate(len(first), len(log_prior))
    estimates, sds = np.empty((2, first.n_cues, len(first), ndim))
    covariance = np.empty((len(first), ndim))
    outputs = [log_evidence, probability, estimates.swapaxes(0, 1), sds.swapaxes(0, 1), covariance]
    n_points = sum(part.space.size if isinstance(part, GridCues) else 1 for part in parts)
    n_rows = tile_rows(max(n_points * len(partitions.groups) // 3, len(log_prior)))
    fill_by_tile(outputs + [each.probability for each in posteriors or []], results, n_rows)

    shape = first.shape if ndim == 1 else (*first.shape, ndim)
    estimates, sds = estimates.reshape(first.n_cues, *shape), sds.reshape(first.n_cues, *shape)
    p_common = probability[:, 0].copy().reshape(first.shape)
    percept = Percept.of(estimates, sds, covariance.reshape(shape), p_common, posteriors)
    percept.log_evidence = log_evidence.reshape(*first.shape, len(log_prior))
    percept.partition_probability = probability if first.n_cues > 2 else None
    return percept


def _sources(partitions: Partitions, cues: Cues, known: Known) -> Callable[[slice], Sources]:
    """A function from some trials to their groups' sources."""
    groups, mu_p, sigma_p = partitions.groups, known["mu_p"], known["sigma_p"]
    if isinstance(cues, GaussianCues):
        return lambda trials: GaussianSources(
            cues.measured_from(mu_p, trials), groups, mu_p, variance_of(sigma_p)
        )
    log_prior = cues.source_prior(mu_p, sigma_p)
    return lambda trials: GridSources(
        [each[trials] for each in cues.log_likelihoods], groups, cues.space, log_prior
    )


def _most_probable(probability: Floats, partitions: Partitions, present: np.ndarray) -> Indices:
    """Each trial's most probable way to group the cues that are ``present``, (trials, cues).

    Partitions that differ only in where an absent cue goes count together, or it would change the choice.
    """
    patterns = present @ 2 ** np.arange(present.shape[1])
    chosen = np.empty(len(probability), dtype=np.intp)
    for pattern in np.unique(patterns):
        trials = np.flatnonzero(patterns == pattern)
        own, cues = probability[trials], present[trials[0]]
        if not cues.all():
            grouping = partitions.groupings(cues)
            pooled = own @ (grouping[:, None] == np.arange(grouping.max() + 1))
            own = np.where(grouping == _last_largest(pooled)[:, None], own, -1)
        chosen[trials] = _last_largest(own)
    return chosen


def _last_largest(probability: Floats) -> Indices:
    """A tie goes to more sources."""
    return probability.shape[1] - 1 - probability[:, ::-1].argmax(axis=1)


def _mix(sources: Sources, partitions: Partitions, probability: Floats, chosen: np.ndarray | None) -> tuple:
    """Each cue's estimate and sd as (trials, cues, dims), the first two's covariance, and the posteriors."""
    shares, group_of = (probability @ partitions.holds).T, partitions.group_of
    own_groups = [np.unique(column) for column in group_of.T]
    means, sds, mixtures = zip(
        *(sources.mixture(groups, shares[groups]) for groups in own_groups), strict=True
    )

    # Two cues in different groups have independent sources.
    covariance = np.zeros(means[0].shape)
    pairs, pair_of = np.unique(group_of[:, :2], axis=0, return_inverse=True)
    for (a, v), share in zip(pairs, np.eye(len(pairs))[:, pair_of.ravel()] @ probability.T, strict=True):
        if a == v:
            covariance += share[:, None] * sources.moment(a, means[0], means[1])
        else:
            covariance += share[:, None] * sources.moment(a, means[0]) * sources.moment(v, means[1])

    estimates = np.stack(means, axis=1)
    if chosen is not None:
        group_means = np.array([sources.mean(group) for group in range(len(shares))])
        estimates = group_means[group_of[chosen], np.arange(len(chosen))[:, None]]
    return estimates, np.stack(sds, axis=1), covariance, mixtures
