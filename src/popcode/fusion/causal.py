"""Causal inference: the cues have one source or two, and the observer works out which."""

import math
import zlib

import numpy as np

from ..core.checks import Floats, check_option
from ..core.softmax import check_possible, normalize_into
from ..kernels.compiled import compiled
from . import equations, gaussian
from .forced import fuse
from .grid import GridCues, Ruler, co_moment, moment, unknown
from .model import Cues, FusionModel
from .percept import Percept

STRATEGIES = ("averaging", "selection", "matching")


class CausalInference(FusionModel):
    """Either one source causes both cues, or two independent sources cause one each (Körding et al. 2007).

    Parameters
    ----------
    p_common : float or None
        The prior probability of one source.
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
        sigma_p: float | None = None,
        mu_p: float | None = None,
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

    def parameters(self) -> dict[str, float | None]:
        """The numerical parameters by name, checked. ``None`` marks one that a fit learns."""
        check_option("strategy", self.strategy, STRATEGIES)
        return super().parameters()

    def _combine(self, cues: Cues) -> Percept:
        known = self._known(cues)
        mu_p, sigma_p, p_common = known["mu_p"], known["sigma_p"], known["p_common"]
        if p_common == 1:
            return fuse(cues, mu_p, sigma_p)
        if isinstance(cues, GridCues):
            return _on_grid(cues, cues.source_prior(mu_p, sigma_p), p_common, self._thresholds(cues))
        check_proper(sigma_p)
        fields = cues.apply(gaussian.infer_cause, 6, (mu_p, sigma_p, p_common, self._thresholds(cues)))
        return Percept(*fields)

    def _thresholds(self, cues: Cues) -> Floats:
        """What p(one source) must exceed on each trial for the fused estimate. Averaging has none."""
        n_trials = math.prod(cues.shape)
        if self.strategy != "matching":
            return np.full(n_trials, 0.5) if self.strategy == "selection" else np.empty(0)
        seed = self.random_state
        if isinstance(seed, int | np.integer):
            # Otherwise trials combined one at a time would all get the same draw.
            arrays = cues.log_likelihoods if isinstance(cues, GridCues) else cues.columns
            seed = np.random.default_rng([seed, *(zlib.crc32(each[:1].tobytes()) for each in arrays)])
        return np.random.default_rng(seed).random(n_trials)


def check_proper(sigma_p: float | None) -> None:
    """Refuse a flat prior on an unbounded line."""
    if sigma_p == np.inf:
        raise ValueError(
            "CausalInference needs a finite sigma_p unless the cues are on a grid, but got inf: two sources "
            "that may be anywhere would never give nearby cues."
        )


def _on_grid(cues: GridCues, log_prior: Floats, p_common: float, thresholds: Floats) -> Percept:
    audio, visual = cues.allocate(), cues.allocate()

    def work(rows: slice) -> tuple[Floats, ...]:
        a, v = audio[rows], visual[rows]
        parts, log_evidence, common = np.empty((3, *a.shape)), np.empty((3, len(a))), np.empty(len(a))
        _weigh_causes(*cues.tile(rows), log_prior, p_common, parts, log_evidence, common, a, v)
        check_possible(log_evidence)
        means = cues.mean(a), cues.mean(v)
        covariance = _covariance(common, parts, *means, cues.ruler) if cues.spread else unknown(a)
        if thresholds.size:
            together, *apart = map(cues.mean, parts)
            means = tuple(np.where(common > thresholds[rows], together, apart))
        return *means, cues.sd(a), cues.sd(v), covariance, common

    fields = cues.by_tile(work)
    return Percept(*fields, cues.posterior(audio, log_prior), cues.posterior(visual, log_prior))  # type: ignore


@compiled
def _weigh_causes(
    log_a: Floats, log_v: Floats, log_prior: Floats, p_common: float,
    parts: Floats, log_evidence: Floats, common: Floats, audio: Floats, visual: Floats,
) -> None:  # fmt: skip
    """Fill ``parts`` with the fused and the two separate posteriors, and the rest with their mixture."""
    fused, a, v = parts[0], parts[1], parts[2]
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            a[i, j], v[i, j] = log_a[i, j], log_v[i, j]
            fused[i, j] = max(a[i, j] + v[i, j], -1e100)  # cues that exclude each other rule out one source
    zeros = np.empty(len(a), dtype=np.intp)
    for k in range(3):
        normalize_into(parts[k], log_prior, log_evidence[k], zeros)
    prior_odds = math.log(p_common) - math.log1p(-p_common)
    for i in range(len(common)):
        log_odds = prior_odds + log_evidence[0, i] - log_evidence[1, i] - log_evidence[2, i]
        common[i] = c = 1 / (1 + math.exp(-log_odds))
        for j in range(a.shape[1]):
            audio[i, j] = equations.mix(c, fused[i, j], a[i, j])
            visual[i, j] = equations.mix(c, fused[i, j], v[i, j])


@compiled
def _covariance(common: Floats, parts: Floats, mean_a: Floats, mean_v: Floats, ruler: Ruler) -> Floats:
    covariance = co_moment(parts[0], mean_a, mean_v, ruler)
    shift_a, shift_v = moment(parts[1], mean_a, ruler), moment(parts[2], mean_v, ruler)
    for i in range(len(common)):
        covariance[i] = equations.mix(common[i], covariance[i], shift_a[i] * shift_v[i])
    return covariance
