"""Causal inference: the cues have one source or two, and the observer works out which."""

import math
import zlib

import numpy as np

from ..core.checks import Floats, check_option
from ..core.compiled import compiled
from ..core.softmax import check_possible, normalize_into
from . import equations, gaussian
from .forced import fuse
from .grid import GridCues, unknown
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
        fields = cues.apply(gaussian.infer_cause, 6, mu_p, sigma_p, p_common, self._thresholds(cues))
        return Percept(*fields)  # type: ignore[arg-type]

    def _thresholds(self, cues: Cues) -> Floats:
        """What p(one source) must exceed on each trial for the fused estimate. Averaging has none."""
        n_trials = math.prod(cues.shape)
        if self.strategy != "matching":
            return np.full(n_trials if self.strategy == "selection" else 0, 0.5)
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
        a[:], v[:] = (each[rows] for each in cues.log_likelihoods)
        fused, log_evidence, common = np.empty_like(a), np.empty((3, len(a))), np.empty(len(a))
        _weigh_causes(a, v, log_prior, p_common, fused, log_evidence, common)
        check_possible(log_evidence)
        estimates, covariance = [], unknown(a)
        if thresholds.size:
            one_source, together = common > thresholds[rows], cues.mean(fused)
            estimates = [np.where(one_source, together, cues.mean(each)) for each in (a, v)]
        apart = (a.copy(), v.copy()) if cues.spread else ()
        _mix(common, fused, a)
        _mix(common, fused, v)
        means = [cues.mean(a), cues.mean(v)]
        if apart:
            covariance = _covariance(common, fused, *apart, *map(cues.deviations, means))
        return *(estimates or means), cues.sd(a), cues.sd(v), covariance, common

    fields = cues.by_tile(work)
    return Percept(*fields, cues.posterior(audio, log_prior), cues.posterior(visual, log_prior))  # type: ignore


@compiled
def _weigh_causes(
    a: Floats,
    v: Floats,
    log_prior: Floats,
    p_common: float,
    fused: Floats,
    log_evidence: Floats,
    common: Floats,
) -> None:
    """Turn two log-likelihoods into posteriors; fill in that of one source, and its probability."""
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            fused[i, j] = max(a[i, j] + v[i, j], -1e100)  # cues that exclude each other rule out one source
    zeros = np.empty(len(a), dtype=np.intp)
    normalize_into(fused, log_prior, log_evidence[0], zeros)
    normalize_into(a, log_prior, log_evidence[1], zeros)
    normalize_into(v, log_prior, log_evidence[2], zeros)
    prior_odds = math.log(p_common) - math.log1p(-p_common)
    for i in range(len(common)):
        log_odds = prior_odds + log_evidence[0, i] - log_evidence[1, i] - log_evidence[2, i]
        common[i] = 1 / (1 + math.exp(-log_odds))


@compiled
def _mix(common: Floats, fused: Floats, alone: Floats) -> None:
    for i in range(fused.shape[0]):
        weight = common[i]
        for j in range(fused.shape[1]):
            alone[i, j] = equations.mix(weight, fused[i, j], alone[i, j])


@compiled(fastmath=("contract", "reassoc", "nsz"))
def _covariance(
    common: Floats, fused: Floats, a: Floats, v: Floats, from_a: Floats, from_v: Floats
) -> Floats:
    covariance = np.empty(len(common))
    for i in range(fused.shape[0]):
        together = shift_a = shift_v = 0.0
        for j in range(fused.shape[1]):
            together += fused[i, j] * from_a[i, j] * from_v[i, j]
            shift_a += a[i, j] * from_a[i, j]
            shift_v += v[i, j] * from_v[i, j]
        covariance[i] = equations.mix(common[i], together, shift_a * shift_v)
    return covariance
