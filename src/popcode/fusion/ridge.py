"""The ridge prior: two sources that are probably close together (Lindborg & Andersen 2021)."""

from functools import partial

import numpy as np

from ..core.checks import Floats
from ..core.grids import Axis
from ..core.naive_bayes import posterior as bayes_rule
from .forced import fuse
from .gaussian import Gaussian, variance_of
from .grid import GridCues, deviations
from .model import Cues, FusionModel
from .percept import Percept
from .segregation import segregate

MAX_POINTS = 4096  # the prior on a grid is a (points, points) array
# Smaller probabilities count as 0. Products of them would be subnormal numbers, which are very slow.
_NEGLIGIBLE = 1e-130


class RidgePrior(FusionModel):
    """A Gaussian prior on the two sources, stretched along the line where they are equal.

    From Lindborg & Andersen (2021). The prior's covariance is ``[[d + o, d - o], [d - o, d + o]] / 2``, with
    ``o = sigma_o²`` and ``d = sigma_d²``, so the difference of the sources has the variance ``2 sigma_o²``.

    Parameters
    ----------
    sigma_o : float or None
        The sd across the ridge, in the stimulus's units. 0 is forced fusion; infinity leaves each cue alone.
    sigma_d : float or None
        The sd along the ridge.
    mu_p : float or None
        The prior mean of both sources. A fit learns what is None. Without a fit, ``mu_p=None`` means 0.

    Examples
    --------
    >>> import popcode as pc
    >>> percept = pc.RidgePrior(sigma_o=1).combine(pc.Estimate(4, sd=1), pc.Estimate(0, sd=1))
    >>> print(percept.audio.round(2), percept.visual.round(2), percept.covariance.round(2))
    3.0 1.0 0.25
    """

    def __init__(
        self, sigma_o: float | None = None, sigma_d: float | None = np.inf, mu_p: float | None = None
    ) -> None:
        self.sigma_o = sigma_o
        self.sigma_d = sigma_d
        self.mu_p = mu_p
        self.parameters()

    def _combine(self, cues: Cues) -> Percept:
        known = self._known(cues)
        mu_p, sigma_o, sigma_d = known["mu_p"], known["sigma_o"], known["sigma_d"]
        if sigma_o == 0:
            return fuse(cues, mu_p, sigma_d / np.sqrt(2))
        if sigma_o == sigma_d == np.inf:
            return segregate(cues, mu_p, np.inf)
        if not isinstance(cues, GridCues):
            return cues.percept(partial(_gaussian, o=variance_of(sigma_o), d=variance_of(sigma_d)), mu_p)
        log_prior = _log_prior(cues.space, mu_p, sigma_o, sigma_d)
        prior = _without_negligible(np.exp(log_prior - log_prior.max()))
        log_marginal = bayes_rule(log_prior, np.zeros(cues.space.n))[1]
        return cues.percept(partial(_on_grid, cues.space, log_prior, prior), log_marginal)


def _gaussian(audio: Gaussian, visual: Gaussian, o: float, d: float) -> tuple:
    """The Gaussian posterior of the two sources. ``own_a`` is the audio cue's weight for the audio source."""
    (x_a, a), (x_v, v) = audio, visual
    k = 1 / (2 * d * o + 2 * a * v + (a + v) * (d + o))
    own_a, own_v = k * (2 * d * o + v * (d + o)), k * (2 * d * o + a * (d + o))
    mean_a = x_a * own_a + x_v * k * a * (d - o)
    mean_v = x_v * own_v + x_a * k * v * (d - o)
    return mean_a, mean_v, a * own_a, v * own_v, k * (d - o) * a * v, np.nan


def _log_prior(space: Axis, mu_p: float, sigma_o: float, sigma_d: float) -> Floats:
    """-(s_a - s_v)² / 4o - (s_a + s_v)² / 4d for each pair of points. It is symmetric."""
    if space.n > MAX_POINTS:
        raise ValueError(f"The ridge prior takes grids of up to {MAX_POINTS:,} points, but got {space}.")
    s = space.difference(space.points, mu_p)
    across, along = abs(s[:, None] - s), abs(s[:, None] + s)
    log_prior = -((across / sigma_o) ** 2 + (along / sigma_d) ** 2) / 4
    if period := space.period:  # the two sources may be closer the other way around the circle
        other_way = -(((period - across) / sigma_o) ** 2 + ((period - along) / sigma_d) ** 2) / 4
        log_prior = np.maximum(log_prior, other_way)
    return log_prior


def _on_grid(space: Axis, log_prior: Floats, prior: Floats, log_a: Floats, log_v: Floats) -> tuple:
    """p(s_a | r) ∝ L_a(s_a) Σ L_v(s_v) prior(s_a, s_v). The sum is a matrix product."""
    flat = np.zeros(space.n)
    L_a, L_v = (_without_negligible(bayes_rule(each, flat)[0]) for each in (log_a, log_v))
    audio, visual = L_a * (L_v @ prior), L_v * (L_a @ prior)
    evidence = np.maximum(audio.sum(axis=1, keepdims=True), _NEGLIGIBLE)
    audio, visual = audio / evidence, visual / evidence
    mean_a, mean_v = space.mean(audio), space.mean(visual)
    from_a, from_v = deviations(space, mean_a), deviations(space, mean_v)
    covariance = np.vecdot((L_a * from_a) @ prior, L_v * from_v) / evidence[:, 0]

    # Where the cues are so far apart that the negligible terms matter, the joint posterior is formed in logs.
    for i in np.flatnonzero(evidence < 1e20 * _NEGLIGIBLE):
        log_likelihood = np.add.outer(log_a[i], log_v[i]).reshape(1, -1)
        joint = bayes_rule(log_likelihood, log_prior.ravel())[0].reshape(prior.shape)
        audio[i], visual[i] = marginals = np.array([joint.sum(axis=1), joint.sum(axis=0)])
        mean_a[i], mean_v[i] = means = space.mean(marginals)
        from_a, from_v = deviations(space, means)
        covariance[i] = from_a @ joint @ from_v
    return mean_a, mean_v, audio, visual, covariance, np.nan


def _without_negligible(probability: Floats) -> Floats:
    return probability * (probability > _NEGLIGIBLE)
