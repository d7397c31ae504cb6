"""Segregation: each cue has a source of its own."""

from functools import partial
from typing import Any

import numpy as np

from .cues import Cues
from .gaussian import Gaussian, variance_of
from .grid import GridCues, percept_of
from .model import FusionModel, Known, Setting
from .percept import Percept


class Segregation(FusionModel):
    """Each cue has its own source, and meets only the prior.

    Parameters
    ----------
    sigma_p, mu_p : float or None
        The sd and mean of the Gaussian prior on each source, in the stimulus's units; flat by default.
        A fit learns what is None. Without a fit, ``mu_p=None`` means 0.

    Examples
    --------
    >>> import popcode as pc
    >>> percept = pc.Segregation(sigma_p=4).combine(pc.Estimate(10, sd=4), pc.Estimate(0, sd=3))
    >>> print(percept.audio, percept.visual)
    5.0 0.0
    """

    def __init__(self, sigma_p: Setting = np.inf, mu_p: Setting = None) -> None:
        self.sigma_p = sigma_p
        self.mu_p = mu_p
        self.parameters()

    def _combine(self, cues: Cues, known: Known) -> Percept:
        return segregate(cues, known["mu_p"], known["sigma_p"])


def segregate(cues: Cues, mu_p: Any, sigma_p: Any) -> Percept:
    """The percept of an independent source behind each cue."""
    if not isinstance(cues, GridCues):
        return cues.percept(partial(_gaussian, p=variance_of(sigma_p)), mu_p)
    log_prior = cues.source_prior(mu_p, sigma_p)
    posteriors = [cues.one_source([own], log_prior) for own in cues.log_likelihoods]
    return percept_of(posteriors, covariance=0, p_common=0)


def _gaussian(cues: list[Gaussian], p: float) -> tuple:
    """Each cue is weighted against the prior alone."""
    return [x * p / (own + p) for x, own in cues], [own * p / (own + p) for _, own in cues], 0, 0
