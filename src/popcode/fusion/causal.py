"""Causal inference: the cues have one source (C=1) or two (C=2), and the observer works out which.

    c = p(C=1 | x) = p_common p(x | C=1) / (p_common p(x | C=1) + (1 - p_common) p(x | C=2))
    p(s_a | x) = c × the fused posterior + (1 - c) × the posterior from the audio cue alone

On a grid, p(x | C=1) = Σ L_a L_v p(s) and p(x | C=2) = Σ L_a p(s) × Σ L_v p(s). For Gaussian cues these have
closed forms (Körding et al. 2007), which `popcode.kernels.causal` writes out for one trial.
"""

from functools import partial

import numpy as np
from scipy.special import expit, logit

from ..core.checks import Floats, check_option
from ..core.grids import Axis
from ..core.naive_bayes import posterior as bayes_rule
from ..kernels.causal import causal_percepts
from .forced import fuse
from .gaussian import Gaussian, variance_of
from .grid import GridCues, deviations
from .model import Cues, FusionModel, random_generator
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
            log_prior = cues.source_prior(mu_p, sigma_p)
            equations = partial(_on_grid, cues.space, log_prior, p_common)
            return cues.percept(equations, log_prior, self._thresholds(cues))
        check_proper(sigma_p)
        return cues.percept(partial(_gaussian, variance_of(sigma_p), p_common), mu_p, self._thresholds(cues))

    def _thresholds(self, cues: Cues) -> Floats:
        """The fused estimate is taken where c is above these. Averaging, which takes both, has NaN."""
        if self.strategy == "matching":
            return random_generator(self.random_state, cues).random(len(cues))
        return np.full(len(cues), 0.5 if self.strategy == "selection" else np.nan)


def check_proper(sigma_p: float | None) -> None:
    """Refuse a flat prior on an unbounded line."""
    if sigma_p == np.inf:
        raise ValueError(
            "CausalInference needs a finite sigma_p unless the cues are on a grid, but got inf: two sources "
            "that may be anywhere would never give nearby cues."
        )


def _gaussian(p: float, p_common: float, audio: Gaussian, visual: Gaussian, threshold: Floats) -> Floats:
    return causal_percepts(*audio, *visual, p, p_common, threshold)


def _on_grid(
    space: Axis, log_prior: Floats, p_common: float, log_a: Floats, log_v: Floats, threshold: Floats
) -> tuple:
    # The floor gives cues that exclude each other c = 0, where an evidence of exactly 0 would be an error.
    fused, log_evidence_one = bayes_rule(np.maximum(log_a + log_v, -1e100), log_prior)
    alone_a, log_evidence_a = bayes_rule(log_a, log_prior)
    alone_v, log_evidence_v = bayes_rule(log_v, log_prior)
    c = expit(logit(p_common) + log_evidence_one - log_evidence_a - log_evidence_v)

    one, two = c[:, None] * fused, (1 - c)[:, None]
    audio, visual = one + two * alone_a, one + two * alone_v
    mean_a, mean_v = space.mean(audio), space.mean(visual)
    from_a, from_v = deviations(space, mean_a), deviations(space, mean_v)
    covariance = np.vecdot(one, from_a * from_v)
    covariance += (1 - c) * np.vecdot(alone_a, from_a) * np.vecdot(alone_v, from_v)
    if not np.isnan(threshold).any():
        apart = space.mean(alone_a), space.mean(alone_v)
        mean_a, mean_v = np.where(c > threshold, space.mean(fused), apart)
    return mean_a, mean_v, audio, visual, covariance, c
