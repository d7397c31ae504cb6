"""The ridge prior: two sources that are probably close together."""

import numpy as np

from ..core.checks import Floats
from ..core.softmax import normalize
from . import gaussian
from .forced import constant, fuse, segregate
from .grid import GridCues, expect
from .model import Cues, FusionModel
from .percept import Percept

MAX_POINTS = 4096  # the prior on a grid is a (points, points) array
_NEGLIGIBLE = 1e-130  # dropped before a product of two, which would be subnormal and slow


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
        if isinstance(cues, GridCues):
            return _on_grid(cues, mu_p, sigma_o, sigma_d)
        audio, visual, audio_sd, visual_sd, covariance = cues.apply(gaussian.ridge, 5, mu_p, sigma_o, sigma_d)
        return Percept(audio, visual, audio_sd, visual_sd, covariance, constant(np.nan, cues))


def _log_prior(cues: GridCues, mu_p: float, sigma_o: float, sigma_d: float) -> Floats:
    """The log prior of each pair of sources, (points, points), with its peak at 0."""
    if cues.axis.n > MAX_POINTS:
        raise ValueError(f"The ridge prior takes grids of up to {MAX_POINTS:,} points, but got {cues.axis}.")
    offset = cues.axis.difference(cues.axis.points, mu_p)
    across, along = cues.deviations(cues.axis.ticks()), offset[:, None] + offset
    log_prior = -((across / sigma_o) ** 2 + (along / sigma_d) ** 2) / 4
    return log_prior - log_prior.max()


def _on_grid(cues: GridCues, mu_p: float, sigma_o: float, sigma_d: float) -> Percept:
    log_prior = _log_prior(cues, mu_p, sigma_o, sigma_d)
    prior, flat = np.exp(log_prior), np.zeros(cues.axis.n)
    prior[prior < _NEGLIGIBLE] = 0
    audio, visual = cues.allocate(), cues.allocate()

    def joint_in_logs(trial: int) -> Floats:
        joint = log_prior + np.add.outer(*(each[trial] for each in cues.log_likelihoods))
        normalize(joint.reshape(1, -1), np.zeros(joint.size))
        return joint

    def work(rows: slice) -> tuple[Floats, ...]:
        a, v = (np.array(each[rows], order="C") for each in cues.log_likelihoods)
        for likelihood in a, v:
            normalize(likelihood, flat)
            likelihood[likelihood < _NEGLIGIBLE] = 0
        total = np.multiply(a, v @ prior, out=audio[rows]).sum(axis=1)
        far_apart = np.flatnonzero(total < 1e20 * _NEGLIGIBLE)
        total[far_apart] = 1
        audio[rows] /= total[:, None]
        a /= total[:, None]
        np.multiply(v, a @ prior, out=visual[rows])
        mean_a, mean_v = cues.mean(audio[rows]), cues.mean(visual[rows])
        covariance = expect((a * cues.deviations(mean_a)) @ prior, v * cues.deviations(mean_v))
        for i in far_apart:
            joint = joint_in_logs(rows.start + i)
            marginals = np.array([joint.sum(axis=1), joint.sum(axis=0)])
            audio[rows][i], visual[rows][i] = marginals
            mean_a[i], mean_v[i] = means = cues.mean(marginals)
            from_a, from_v = cues.deviations(means)
            covariance[i] = from_a @ joint @ from_v
        return mean_a, mean_v, cues.sd(audio[rows]), cues.sd(visual[rows]), covariance

    mean_a, mean_v, sd_a, sd_v, covariance = cues.by_tile(work)
    marginal = normalize(log_prior.copy(), flat)
    posteriors = cues.posterior(audio, marginal), cues.posterior(visual, marginal)
    return Percept(mean_a, mean_v, sd_a, sd_v, covariance, constant(np.nan, cues), *posteriors)
