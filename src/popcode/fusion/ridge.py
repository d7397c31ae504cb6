"""The ridge prior: two sources that are probably close together."""

from functools import lru_cache

import numpy as np

from ..core.checks import Floats
from ..core.softmax import normalize
from ..core.spaces import Axis
from ..kernels.compiled import SUMS, compiled
from . import gaussian
from .forced import fuse, segregate
from .grid import GridCues, Ruler, deviation, moment
from .model import Cues, FusionModel
from .percept import Percept, constant

MAX_POINTS = 4096  # the prior on a grid is a (points, points) array
_KEPT_POINTS = 1024  # up to here it is small enough to keep for the next call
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
        fields = cues.apply(gaussian.ridge, 5, (mu_p, sigma_o, sigma_d), 2)
        return Percept(fields[0], fields[1], fields[2], fields[3], fields[4], constant(np.nan, cues.shape))


def _grid_prior(axis: Axis, mu_p: float, sigma_o: float, sigma_d: float) -> tuple[Floats, Floats, Floats]:
    """The prior of each pair of sources with its peak at 1, (points, points); its log; and one source's."""
    if axis.n > MAX_POINTS:
        raise ValueError(f"The ridge prior takes grids of up to {MAX_POINTS:,} points, but got {axis}.")
    offset = axis.difference(axis.points, mu_p)
    across, along = abs(offset[:, None] - offset), abs(offset[:, None] + offset)
    log_prior = -((across / sigma_o) ** 2 + (along / sigma_d) ** 2) / 4
    if period := axis.period:  # one source may be a turn further on, which moves both coordinates
        turned = -(((period - across) / sigma_o) ** 2 + ((period - along) / sigma_d) ** 2) / 4
        np.maximum(log_prior, turned, out=log_prior)
    log_prior -= log_prior.max()
    prior = np.exp(log_prior)
    prior[prior < _NEGLIGIBLE] = 0
    return prior, log_prior, normalize(log_prior.copy(), np.zeros(axis.n))


_recent_prior = lru_cache(maxsize=2)(_grid_prior)


def _on_grid(cues: GridCues, mu_p: float, sigma_o: float, sigma_d: float) -> Percept:
    make = _recent_prior if cues.axis.n <= _KEPT_POINTS else _grid_prior
    (prior, log_prior, marginal), flat = make(cues.axis, mu_p, sigma_o, sigma_d), np.zeros(cues.axis.n)
    audio, visual = cues.allocate(), cues.allocate()

    def joint_in_logs(trial: int) -> Floats:
        joint = log_prior + np.add.outer(*(each[trial] for each in cues.log_likelihoods))
        normalize(joint.reshape(1, -1), np.zeros(joint.size))
        return joint

    def work(rows: slice) -> tuple[Floats, ...]:
        own_a, own_v = audio[rows], visual[rows]
        a, v = likelihoods = np.empty((2, *own_a.shape))
        a[:], v[:] = (each[rows] for each in cues.log_likelihoods)
        normalize(both := likelihoods.reshape(-1, cues.axis.n), flat)
        _drop_negligible(both)
        np.matmul(v, prior, out=own_a)
        np.matmul(a, prior, out=own_v)
        total = _condition(own_a, a)
        _condition(own_v, v)
        mean_a, mean_v, covariance = cues.mean(own_a), cues.mean(own_v), np.empty(len(a))
        if cues.spread:
            covariance = _covariance(a, v, mean_a, mean_v, prior, total, cues.ruler)
        for i in (total < 1e20 * _NEGLIGIBLE).nonzero()[0]:  # cues too far apart for plain products
            joint = joint_in_logs(rows.start + i)
            marginals = np.array([joint.sum(axis=1), joint.sum(axis=0)])
            own_a[i], own_v[i] = marginals
            mean_a[i], mean_v[i] = means = cues.mean(marginals)
            from_a, from_v = cues.axis.difference(cues.axis.points, means[:, None])
            covariance[i] = from_a @ joint @ from_v
        return mean_a, mean_v, cues.sd(own_a), cues.sd(own_v), covariance

    mean_a, mean_v, sd_a, sd_v, covariance = cues.by_tile(work)
    posteriors = cues.posterior(audio, marginal), cues.posterior(visual, marginal)
    return Percept(mean_a, mean_v, sd_a, sd_v, covariance, constant(np.nan, cues.shape), *posteriors)


def _covariance(
    a: Floats, v: Floats, mean_a: Floats, mean_v: Floats, prior: Floats, total: Floats, ruler: Ruler
) -> Floats:
    """From the likelihoods, of which ``a`` is used up."""
    _times_deviations(a, mean_a, ruler)
    product = a @ prior
    product *= v
    return moment(product, mean_v, ruler) / np.maximum(total, _NEGLIGIBLE)


@compiled
def _times_deviations(values: Floats, centers: Floats, ruler: Ruler) -> None:
    points, period = ruler
    for i in range(len(values)):
        center = centers[i]
        for j in range(len(points)):
            values[i, j] *= deviation(points[j], center, period)


@compiled
def _drop_negligible(values: Floats) -> None:
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            values[i, j] = values[i, j] * (values[i, j] >= _NEGLIGIBLE)


@compiled(fastmath=SUMS)
def _condition(prior: Floats, likelihood: Floats) -> Floats:
    """Bayes' rule on each row of ``prior``, in place. Returns each row's evidence."""
    evidence = np.empty(len(prior))
    for i in range(prior.shape[0]):
        total = 0.0
        for j in range(prior.shape[1]):
            prior[i, j] *= likelihood[i, j]
            total += prior[i, j]
        evidence[i], scale = total, 1 / max(total, _NEGLIGIBLE)
        for j in range(prior.shape[1]):
            prior[i, j] *= scale
    return evidence
