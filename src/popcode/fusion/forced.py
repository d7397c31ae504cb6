"""Forced fusion: one source causes every cue (Ernst & Banks 2002)."""

from functools import partial
from typing import Any

import numpy as np

from ..core.spaces import Space
from .cues import Cue, Cues
from .gaussian import Gaussian, variance_of
from .grid import GridCues, moment, percept_of
from .model import FusionModel, Known, Setting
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

    def __init__(self, sigma_p: Setting = np.inf, mu_p: Setting = None) -> None:
        self.sigma_p = sigma_p
        self.mu_p = mu_p
        self.parameters()

    def combine(
        self, audio: Cue, visual: Cue | None = None, *others: Cue, space: Space | None = None
    ) -> Percept:
        """The percept of the one source, as in `FusionModel.combine`. One cue alone meets the prior."""
        return self._percept((audio, *others) if visual is None else (audio, visual, *others), space)

    def _combine(self, cues: Cues, known: Known) -> Percept:
        return fuse(cues, known["mu_p"], known["sigma_p"])


def fuse(cues: Cues, mu_p: Any, sigma_p: Any) -> Percept:
    """The percept of one source behind all the cues."""
    if not isinstance(cues, GridCues):
        return cues.percept(partial(_gaussian, p=variance_of(sigma_p)), mu_p)
    space, posterior = cues.space, cues.one_source(cues.log_likelihoods, cues.source_prior(mu_p, sigma_p))
    if any(space.periods):  # a circular sd is not the root of the mean squared deviation
        mean = space.as_columns(posterior.mean)
        variance = space.from_columns(moment(space, posterior.probability, mean, mean))
    else:
        variance = posterior.sd**2
    return percept_of([posterior] * max(cues.n_cues, 2), covariance=variance, p_common=1)


def _gaussian(cues: list[Gaussian], p: float) -> tuple:
    """Precisions add, and each cue is weighted by its own. The prior counts as one more cue, at 0."""
    variance = 1 / (sum(1 / own for _, own in cues) + 1 / p)
    fused = variance * sum(x / own for x, own in cues)
    n_sources = max(len(cues), 2)
    return [fused] * n_sources, [variance] * n_sources, variance, 1
