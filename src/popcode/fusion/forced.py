"""The two extremes: cues that always share a source, and cues that never do."""

import numpy as np

from ..core.spaces import Space
from . import gaussian
from .grid import GridCues
from .model import Cue, Cues, FusionModel, read_cues
from .percept import Percept, constant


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

    def __init__(self, sigma_p: float | None = np.inf, mu_p: float | None = None) -> None:
        self.sigma_p = sigma_p
        self.mu_p = mu_p
        self.parameters()

    def _combine(self, cues: Cues) -> Percept:
        known = self._known(cues)
        return segregate(cues, known["mu_p"], known["sigma_p"])


def fuse(cues: Cues, mu_p: float, sigma_p: float) -> Percept:
    """The percept of one source behind all the cues."""
    if isinstance(cues, GridCues):
        return cues.one_source(cues.log_likelihoods, mu_p, sigma_p)
    fields = cues.apply(gaussian.fuse, 3, (mu_p, sigma_p), 1)
    mean, sd = fields[0], fields[1]
    return Percept(mean, mean, sd, sd, fields[2], constant(1.0, cues.shape))


def segregate(cues: Cues, mu_p: float, sigma_p: float) -> Percept:
    """The percept of an independent source behind each of two cues."""
    zero = constant(0.0, cues.shape)
    if isinstance(cues, GridCues):
        a, v = (cues.one_source([each], mu_p, sigma_p) for each in cues.log_likelihoods)
        return Percept(
            a.audio, v.visual, a.audio_sd, v.visual_sd, zero, zero, a.audio_posterior, v.visual_posterior
        )
    fields = cues.apply(gaussian.segregate, 4, (mu_p, sigma_p), 2)
    return Percept(fields[0], fields[1], fields[2], fields[3], zero, zero)
