"""The ridge prior: sources that are probably close together (Lindborg & Andersen 2021)."""

from functools import partial

import numpy as np

from .cues import Cues
from .forced import fuse
from .gaussian import Gaussian, variance_of
from .grid import GridCues
from .model import FusionModel, Known, Setting
from .percept import Percept
from .ridge_grid import ridge_on_grid
from .segregation import segregate


class RidgePrior(FusionModel):
    """A Gaussian prior on the sources, stretched along the line where they are equal.

    From Lindborg & Andersen (2021). The prior's covariance is ``[[d + o, d - o], [d - o, d + o]] / 2``, with
    ``o = sigma_o²`` and ``d = sigma_d²``, so the difference of the sources has the variance ``2 sigma_o²``.
    For n cues it is ``d J + o (I - J)``, where every entry of ``J`` is ``1 / n``.

    Parameters
    ----------
    sigma_o : float or None
        The sd across the ridge, in the stimulus's units. 0 is forced fusion; infinity leaves each cue alone.
    sigma_d : float or None
        The sd along the ridge.
    mu_p : float or None
        The prior mean of every source. A fit learns what is None. Without a fit, ``mu_p=None`` means 0.

    Examples
    --------
    >>> import popcode as pc
    >>> percept = pc.RidgePrior(sigma_o=1).combine(pc.Estimate(4, sd=1), pc.Estimate(0, sd=1))
    >>> print(percept.audio.round(2), percept.visual.round(2), percept.covariance.round(2))
    3.0 1.0 0.25
    """

    def __init__(self, sigma_o: Setting = None, sigma_d: Setting = np.inf, mu_p: Setting = None) -> None:
        self.sigma_o = sigma_o
        self.sigma_d = sigma_d
        self.mu_p = mu_p
        self.parameters()

    def _combine(self, cues: Cues, known: Known) -> Percept:
        mu_p, sigma_o, sigma_d = known["mu_p"], known["sigma_o"], known["sigma_d"]
        if np.all(sigma_o == 0):
            return fuse(cues, mu_p, sigma_d / np.sqrt(cues.n_cues))
        if np.all(np.isinf(sigma_o) & np.isinf(sigma_d)):
            return segregate(cues, mu_p, np.inf)
        if isinstance(cues, GridCues):
            return ridge_on_grid(cues, mu_p, sigma_o, sigma_d)
        equations = _two_gaussians if cues.n_cues == 2 else _gaussians
        return cues.percept(partial(equations, o=variance_of(sigma_o), d=variance_of(sigma_d)), mu_p)


def _two_gaussians(cues: list[Gaussian], o: float, d: float) -> tuple:
    """The Gaussian posterior of two sources. ``own_a`` is the audio cue's weight for the audio source."""
    (x_a, a), (x_v, v) = cues
    k = 1 / (2 * d * o + 2 * a * v + (a + v) * (d + o))
    own_a, own_v = k * (2 * d * o + v * (d + o)), k * (2 * d * o + a * (d + o))
    mean_a = x_a * own_a + x_v * k * a * (d - o)
    mean_v = x_v * own_v + x_a * k * v * (d - o)
    return (mean_a, mean_v), (a * own_a, v * own_v), k * (d - o) * a * v, np.nan


def _gaussians(cues: list[Gaussian], o: float, d: float) -> tuple:
    """The same for any number, by the Sherman-Morrison formula: the covariance is diag(g) + k g gᵀ."""
    x, variance = np.stack(cues, axis=1)
    weight = o / (variance + o)
    g, others = variance * weight, 1 - np.eye(len(x))
    total = weight.sum(axis=0) + g.sum(axis=0) / d
    k = (1 / o - 1 / d) / total
    widening = (weight.sum(axis=0) + others @ g / d + g / o) / total  # 1 + k g, without cancellation
    means = widening * weight * x + k * g * (others @ (weight * x))
    return means, g * widening, k * g[0] * g[1], np.nan
