"""Forced fusion: one source causes every cue (Ernst & Banks 2002)."""

from functools import partial

import numpy as np

from ..core.spaces import Space
from .gaussian import Gaussian, variance_of
from .grid import GridCues, deviations, percept_of
from .model import Cue, Cues, FusionModel, read_cues
from .percept import Percept


class ForcedFusion(FusionModel):
    """One source causes every cue, so their precisions add (Ernst & Banks 2002).

    Parameters
    ----------
    sigma_p, mu_p : float or None
        The sd and mean of the Gaussian prior on the source, in the stimulus's units; flat by default.
        A fit learns what is None. Without a fit, ``mu_p=None`` means 0.

    Examples
    --------
    >>> import popcode as pc
    >>> percept = pc.ForcedFusion().combine(pc.Estimate(10, sd=4), pc.Estimate(0, sd=3))
    >>> print(percept.audio.round(2), percept.audio_sd.round(2))
    3.6 2.4
    """

    def __init__(self, sigma_p: float | None = np.inf, mu_p: float | None = None) -> None:
        self.sigma_p = sigma_p
        self.mu_p = mu_p
        self.parameters()

    def combine(
        self, audio: Cue, visual: Cue | None = None, *others: Cue, space: Space | None = None
    ) -> Percept:
        """The percept of the one source, from any number of cues: each an ``Estimate`` or a ``Posterior``.

        Give ``space`` to put estimates on a grid, such as a ``Circle`` when they are angles.
        """
        cues = (audio,) if visual is None else (audio, visual)
        return self._combine(read_cues(cues + others, space))

    def _combine(self, cues: Cues) -> Percept:
        known = self._known(cues)
        return fuse(cues, known["mu_p"], known["sigma_p"])


def fuse(cues: Cues, mu_p: float, sigma_p: float) -> Percept:
    """The percept of one source behind all the cues."""
    if not isinstance(cues, GridCues):
        return cues.percept(partial(_gaussian, p=variance_of(sigma_p)), mu_p)
    posterior = cues.one_source(cues.log_likelihoods, cues.source_prior(mu_p, sigma_p))
    if cues.space.period:  # a circular sd is not the root of the mean squared deviation
        variance = np.vecdot(posterior.probability, deviations(cues.space, posterior.mean) ** 2)
    else:
        variance = posterior.sd**2
    return percept_of(posterior, posterior, covariance=variance, p_common=1)


def _gaussian(*cues: Gaussian, p: float) -> tuple:
    """Precisions add, and each cue is weighted by its own. The prior counts as one more cue, at 0."""
    variance = 1 / (sum(1 / own for _, own in cues) + 1 / p)
    fused = variance * sum(x / own for x, own in cues)
    return fused, fused, variance, variance, variance, 1
