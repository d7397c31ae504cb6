"""Cues as log-likelihoods of any shape on a line or a circle, where the models' integrals become sums."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np

from ..core import summaries
from ..core.checks import Floats
from ..core.compiled import compiled
from ..core.estimate import Estimate
from ..core.parallel import run_tiles, tile_rows
from ..core.posterior import Posterior, allocate, without_prior
from ..core.softmax import normalize
from ..core.spaces import Axis, Space
from .percept import Percept


class GridCues:
    """Each cue's (trials, points) log-likelihood on one axis. A decoder's own prior is left behind.

    Without ``spread``, a percept has only its estimates and ``p_common``, which saves half of the work.
    """

    spread = True

    def __init__(self, cues: Sequence[Estimate | Posterior], space: Space | None) -> None:
        spaces = {cue.space for cue in cues if isinstance(cue, Posterior)} | ({space} if space else set())
        if len(spaces) > 1:
            raise ValueError(
                f"The cues must share one grid, but got {' and '.join(sorted(map(repr, spaces)))}."
            )
        if not isinstance(axis := spaces.pop(), Axis):
            raise ValueError(f"Cues are combined on a Line or a Circle, but got {axis!r}.")
        self.axis, self._points = axis, axis.points.copy()
        given = [cue.log_likelihood if isinstance(cue, Posterior) else self._on_grid(cue) for cue in cues]
        lengths = [len(each) for each in given]
        if len(many := set(lengths) - {1}) > 1:
            raise ValueError(f"The cues must have the same number of trials, or one, but have {lengths}.")
        self.shape = (many.pop() if many else 1,)
        self.log_likelihoods = [
            each if len(each) == self.shape[0] else np.broadcast_to(each, (*self.shape, axis.n))
            for each in given
        ]

    def _on_grid(self, cue: Estimate) -> Floats:
        if cue.mean.ndim > 1:
            raise ValueError(f"An Estimate on a grid must have shape (trials,), but has {cue.mean.shape}.")
        absent = np.isnan(cue.mean)
        z = self.deviations(np.where(absent, 0.0, cue.mean).ravel())
        z /= np.where(absent, np.inf, cue.sd).reshape(-1, 1)
        return -0.5 * z * z

    def deviations(self, centers: Floats) -> Floats:
        """Each point less each center, (centers, points), the short way around a circle."""
        return _deviations(self._points, centers, self.axis.period or 0.0)

    def source_prior(self, mu_p: float, sigma_p: float) -> Floats:
        """The log of a Gaussian prior that sums to 1 on the grid, (points,)."""
        return _source_prior(self.axis, mu_p, sigma_p).copy()

    def allocate(self) -> Floats:
        """An empty (trials, points) array."""
        return allocate(*self.shape, self.axis.n)

    def by_tile(self, work: Callable[[slice], Sequence[Floats]]) -> list[Floats]:
        """The arrays that ``work`` gives for each tile of trials, joined."""
        tiles = run_tiles(
            lambda start, stop: work(slice(start, stop)), *self.shape, tile_rows(2 * self.axis.n)
        )
        if len(tiles) < 2:
            return list(tiles[0] if tiles else work(slice(0)))
        return [np.concatenate(parts) for parts in zip(*tiles, strict=True)]

    def mean(self, probability: Floats) -> Floats:
        """The mean of each row, circular on a circle."""
        return summaries.mean(self.axis, probability)[:, 0]

    def sd(self, probability: Floats) -> Floats:
        """The standard deviation of each row, circular on a circle."""
        return summaries.sd(self.axis, probability)[:, 0] if self.spread else unknown(probability)

    def posterior(self, probability: Floats, log_prior: Floats) -> Posterior:
        """A source's posterior, which can be fused again: its likelihood leaves out ``log_prior``."""
        return Posterior(self.axis, probability, partial(without_prior, probability, log_prior))

    def one_source(self, log_likelihoods: Sequence[Floats], mu_p: float, sigma_p: float) -> Percept:
        """The percept of one source behind all of the given cues."""
        log_prior, probability = self.source_prior(mu_p, sigma_p), self.allocate()

        def work(rows: slice) -> tuple[Floats, Floats, Floats]:
            tile = probability[rows]
            tile[:] = _total([each[rows] for each in log_likelihoods])
            normalize(tile, log_prior)
            mean, sd = self.mean(tile), self.sd(tile)
            wraps = self.axis.period and self.spread
            return mean, sd, expect(tile, self.deviations(mean) ** 2) if wraps else sd**2

        mean, sd, variance = self.by_tile(work)
        posterior = Posterior(self.axis, probability, partial(_total, log_likelihoods))
        return Percept(mean, mean, sd, sd, variance, np.ones(self.shape), posterior, posterior)


def expect(probability: Floats, values: Floats) -> Floats:
    """The expectation of ``values`` in each row."""
    return np.einsum("ij,ij->i", probability, values)


def unknown(rows: Floats) -> Floats:
    """NaN for each row."""
    return np.full(len(rows), np.nan)


@lru_cache(maxsize=8)
def _source_prior(axis: Axis, mu_p: float, sigma_p: float) -> Floats:
    log_prior = -0.5 * (axis.difference(axis.points, mu_p) / sigma_p) ** 2
    log_prior -= log_prior.max()
    return log_prior - np.log(np.exp(log_prior).sum())


def _total(log_likelihoods: Sequence[Floats]) -> Floats:
    return sum(log_likelihoods[1:], log_likelihoods[0])


@compiled
def _deviations(points: Floats, centers: Floats, period: float) -> Floats:
    turns = 1 / period if period else 0.0
    deviations = np.empty((len(centers), len(points)))
    for i in range(len(centers)):
        for j in range(len(points)):
            offset = points[j] - centers[i]
            deviations[i, j] = offset - period * np.floor(offset * turns + 0.5)
    return deviations
