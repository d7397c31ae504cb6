"""Cues as log-likelihoods of any shape on a grid, where the models' integrals become sums."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from ..core.checks import Floats
from ..core.estimate import Estimate
from ..core.grids import Axis, Grid
from ..core.naive_bayes import posterior as bayes_rule
from ..core.parallel import allocate, tile_rows
from ..core.posterior import Posterior, without_prior
from .percept import Percept, fill_by_tile

_LONGEST_STEP = 1.5  # in sds. Beyond it, the product of two estimates snaps to the points


def deviations(axis: Axis, mean: Floats) -> Floats:
    """Each point less each trial's mean, the short way around a circle: (trials, points)."""
    return axis.difference(axis.points, mean[:, None])


def moment(space: Grid, probability: Floats, *centers: Floats) -> Floats:
    """E[s - a], or E[(s - a)(s - b)], along each axis. The centers and the result are (trials, dims)."""
    along_axes = zip(space.axes, space.marginals(probability), *(each.T for each in centers), strict=True)
    return np.column_stack(
        [
            np.vecdot(marginal, reduce(np.multiply, [deviations(axis, each) for each in own]))
            for axis, marginal, *own in along_axes
        ]
    )


def sum_over_axes(terms: Sequence[Floats]) -> Floats:
    """The (trials, points) sum on a grid of one (trials, n) term for each of its axes."""
    return reduce(lambda a, b: (a[:, :, None] + b[:, None]).reshape(len(a), a.shape[1] * b.shape[1]), terms)


def percept_of(posteriors: Sequence[Posterior], covariance: Any, p_common: Any) -> Percept:
    """The percept whose estimates are the posteriors' means."""
    estimates, sds = np.array([each.mean for each in posteriors]), np.array([each.sd for each in posteriors])
    covariance, p_common = np.full(estimates.shape[1:], covariance), np.full(estimates.shape[1], p_common)
    return Percept.of(estimates, sds, covariance.astype(float), p_common.astype(float), posteriors)


def _check_resolution(cues: Sequence[Any], space: Grid) -> None:
    """Refuse estimates that would fall between the grid's points."""
    sds = [np.where(np.isnan(cue.mean), np.inf, cue.sd).reshape(-1, space.ndim) for cue in cues]
    for axis, sd in zip(space.axes, np.vstack(sds).min(axis=0, initial=np.inf), strict=True):
        if axis.step > _LONGEST_STEP * sd:
            raise ValueError(
                f"{axis} has a step of {axis.step:.3g}, too long for an estimate whose sd is {sd:.3g}. "
                f"Give it at least {np.ceil(axis.n * axis.step / sd):,.0f} points."
            )


class GridCues:
    """Each cue's (trials, points) log-likelihood on one grid. A decoder's own prior is left behind."""

    def __init__(self, cues: Sequence[Estimate | Posterior], space: Grid, shape: tuple[int, ...]) -> None:
        self.space, self.shape, self.n_cues = space, shape, len(cues)
        self.ndim, self.periods = space.ndim, space.periods
        self.is_decoded = any(isinstance(cue, Posterior) for cue in cues)
        if not self.is_decoded:  # a posterior's grid is not the caller's to choose
            _check_resolution(cues, space)
        given = [cue.log_likelihood if isinstance(cue, Posterior) else self._on_grid(cue) for cue in cues]
        self.log_likelihoods = [
            each if len(each) == len(self) else np.broadcast_to(each, (len(self), space.size))
            for each in given
        ]

    def __len__(self) -> int:
        return self.shape[0]

    def present(self, trials: slice) -> np.ndarray:
        """Which cues say anything, (trials, cues). An absent one has a flat likelihood."""
        return np.transpose([np.ptp(each[trials], axis=1) > 0 for each in self.log_likelihoods])

    def _on_grid(self, cue: Estimate) -> Floats:
        means, sds = (each.reshape(-1, self.ndim) for each in (cue.mean, cue.sd))

        def along(axis: Axis, mean: Floats, sd: Floats) -> Floats:
            present = ~np.isnan(mean) & (sd < np.inf)
            sd = np.where(present, sd, 1)[:, None]
            log_density = -((deviations(axis, mean) / sd) ** 2) / 2 - np.log(sd * np.sqrt(2 * np.pi))
            return np.where(present[:, None], log_density, 0)

        def gaussian(trials: slice) -> list[Floats]:
            return [sum_over_axes(list(map(along, self.space.axes, means[trials].T, sds[trials].T)))]

        log_likelihood = allocate(len(means), self.space.size)
        fill_by_tile([log_likelihood], gaussian, tile_rows(self.space.size))
        return log_likelihood

    def source_prior(self, mu_p: Any, sigma_p: Any) -> Floats:
        """The log of a Gaussian prior that sums to 1 on the grid, (points,)."""
        z = self.space.as_columns(self.space.difference(self.space.points, mu_p) / sigma_p)
        log_prior = -(z**2).sum(axis=1) / 2
        return log_prior - bayes_rule(np.zeros((1, self.space.size)), log_prior)[1]

    def one_source(self, log_likelihoods: Sequence[Floats], log_prior: Floats) -> Posterior:
        """p(s | r) ∝ p(s) Π L(s), for the source behind some of the cues."""

        def posterior(trials: slice) -> tuple[Floats]:
            return bayes_rule(reduce(np.add, [each[trials] for each in log_likelihoods]), log_prior)[:1]

        probability = allocate(len(self), self.space.size)
        fill_by_tile([probability], posterior, tile_rows(self.space.size))
        return Posterior(self.space, probability, partial(np.sum, log_likelihoods, axis=0))

    def posteriors(self, log_prior: Floats) -> list[Posterior]:
        """An empty posterior for each cue. ``log_prior`` is divided out if one of them is fused again."""
        empty = [allocate(len(self), self.space.size) for _ in range(self.n_cues)]
        return [Posterior(self.space, each, partial(without_prior, each, log_prior)) for each in empty]

    def percept(self, equations: Callable[..., tuple], log_prior: Floats, width: int = 0) -> Percept:
        """Apply ``equations([log_a, log_v, ...])``, which hold ``width`` values a trial, to every trial.

        They return each source's posterior, and the first two's (trials, dims) covariance.
        """
        posteriors, covariance = self.posteriors(log_prior), np.empty((len(self), self.ndim))
        fill_by_tile(
            [*(each.probability for each in posteriors), covariance],
            lambda trials: equations([each[trials] for each in self.log_likelihoods]),
            tile_rows(width or self.space.size),
        )
        return percept_of(posteriors, self.space.from_columns(covariance), np.nan)
