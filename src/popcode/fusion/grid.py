"""Cues as log-likelihoods of any shape on a line or a circle, where the models' integrals become sums."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np

from ..core import summaries
from ..core.checks import Floats
from ..core.estimate import Estimate, broadcast
from ..core.parallel import run_tiles, tile_rows
from ..core.posterior import Posterior, without_prior
from ..core.results import allocate
from ..core.softmax import normalize
from ..core.spaces import Axis, Space
from ..kernels.compiled import SUMS, compiled
from .gaussian import plain
from .percept import Percept, constant

Ruler = tuple[Floats, float]  # the points and the period, or 0


class GridCues:
    """Each cue's (trials, points) log-likelihood on one axis. A decoder's own prior is left behind.

    Without ``spread``, a percept has only its estimates and ``p_common``, which saves half of the work.
    """

    spread = True

    def __init__(self, cues: Sequence[Estimate | Posterior], space: Space | None) -> None:
        spaces = [cue.space for cue in cues if isinstance(cue, Posterior)] + ([space] if space else [])
        if spaces.count(axis := spaces[0]) < len(spaces):
            different = sorted(map(repr, set(spaces)))
            raise ValueError(f"The cues must share one grid, but got {' and '.join(different)}.")
        if not isinstance(axis, Axis):
            raise ValueError(f"Cues are combined on a Line or a Circle, but got {axis!r}.")
        self.axis, self.ruler = axis, (axis.points, axis.period or 0.0)
        given = [cue.log_likelihood if isinstance(cue, Posterior) else self._on_grid(cue) for cue in cues]
        lengths = list(map(len, given))
        if len(many := set(lengths) - {1}) > 1:
            raise ValueError(f"The cues must have the same number of trials, or one, but have {lengths}.")
        self.shape = (many.pop() if many else 1,)
        self.log_likelihoods = [broadcast(each, (*self.shape, axis.n)) for each in given]

    def _on_grid(self, cue: Estimate) -> Floats:
        if cue.mean.ndim > 1:
            raise ValueError(f"An Estimate on a grid must have shape (trials,), but has {cue.mean.shape}.")
        out = allocate(cue.mean.size, self.axis.n)
        means, sds = cue.mean.flatten(), cue.sd.flatten()
        run_tiles(
            lambda a, b: _gaussians(means[a:b], sds[a:b], self.ruler, out[a:b]),
            len(out),
            4 * tile_rows(self.axis.n),
        )
        return out

    def tile(self, rows: slice) -> list[Floats]:
        """Some trials' log-likelihoods, for a compiled loop to read."""
        return [plain(np.asarray(each[rows], dtype=np.float64)) for each in self.log_likelihoods]

    def source_prior(self, mu_p: float, sigma_p: float) -> Floats:
        """The log of a Gaussian prior that sums to 1 on the grid, (points,)."""
        return _source_prior(self.axis, mu_p, sigma_p).copy()

    def allocate(self) -> Floats:
        """An empty (trials, points) array."""
        return allocate(*self.shape, self.axis.n)

    def by_tile(self, work: Callable[[slice], Sequence[Floats]]) -> Sequence[Floats]:
        """The arrays that ``work`` gives for each tile of trials, joined."""
        if self.shape[0] <= (size := tile_rows(2 * self.axis.n)):
            return work(slice(0, size))
        tiles = run_tiles(lambda start, stop: work(slice(start, stop)), *self.shape, size)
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
            tile[:] = log_likelihoods[0][rows]
            for each in log_likelihoods[1:]:
                tile += each[rows]
            normalize(tile, log_prior)
            mean, sd = self.mean(tile), self.sd(tile)
            wraps = self.axis.period and self.spread
            return mean, sd, co_moment(tile, mean, mean, self.ruler) if wraps else sd * sd

        mean, sd, variance = self.by_tile(work)
        posterior = Posterior(self.axis, probability, partial(_total, log_likelihoods))
        return Percept(mean, mean, sd, sd, variance, constant(1.0, self.shape), posterior, posterior)


def unknown(rows: Floats) -> Floats:
    """NaN for each row."""
    return constant(np.nan, (len(rows),))


@lru_cache(maxsize=8)
def _source_prior(axis: Axis, mu_p: float, sigma_p: float) -> Floats:
    log_prior = -0.5 * (axis.difference(axis.points, mu_p) / sigma_p) ** 2
    log_prior -= log_prior.max()
    return log_prior - np.log(np.exp(log_prior).sum())


def _total(log_likelihoods: Sequence[Floats]) -> Floats:
    return sum(log_likelihoods[1:], log_likelihoods[0])


@compiled
def deviation(point: float, center: float, period: float) -> float:
    """The point less the center, the short way around a circle. A line's period is 0."""
    offset = point - center
    return offset - period * np.floor(offset * (1 / period) + 0.5) if period else offset


@compiled
def _gaussians(means: Floats, sds: Floats, ruler: Ruler, out: Floats) -> None:
    points, period = ruler
    for i in range(len(out)):
        mean, sharpness = (means[i], 1 / sds[i]) if means[i] == means[i] else (0.0, 0.0)
        for j in range(len(points)):
            out[i, j] = -0.5 * (deviation(points[j], mean, period) * sharpness) ** 2


@compiled(fastmath=SUMS)
def moment(weights: Floats, centers: Floats, ruler: Ruler) -> Floats:
    """Each row's weighted sum of the deviations from its center."""
    (points, period), sums = ruler, np.empty(len(weights))
    for i in range(len(weights)):
        total, center = 0.0, centers[i]
        for j in range(len(points)):
            total += weights[i, j] * deviation(points[j], center, period)
        sums[i] = total
    return sums


@compiled(fastmath=SUMS)
def co_moment(weights: Floats, centers: Floats, others: Floats, ruler: Ruler) -> Floats:
    """The same, of the product of the deviations from two centers."""
    (points, period), sums = ruler, np.empty(len(weights))
    for i in range(len(weights)):
        total, one, other = 0.0, centers[i], others[i]
        for j in range(len(points)):
            total += weights[i, j] * deviation(points[j], one, period) * deviation(points[j], other, period)
        sums[i] = total
    return sums
