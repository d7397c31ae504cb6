"""Cues as log-likelihoods of any shape on a line or a circle, where the models' integrals become sums."""

from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from ..core.checks import Floats
from ..core.estimate import Estimate
from ..core.grids import Axis
from ..core.naive_bayes import posterior as bayes_rule
from ..core.parallel import allocate, tile_rows
from ..core.posterior import Posterior, without_prior
from ..core.spaces import Space
from .percept import Percept, fill_by_tile


def deviations(space: Axis, mean: Floats) -> Floats:
    """Each point less each trial's mean, the short way around a circle: (trials, points)."""
    return space.difference(space.points, mean[:, None])


def percept_of(
    audio: Posterior, visual: Posterior, covariance: Floats | float, p_common: Floats | float
) -> Percept:
    """The percept whose estimates are the two posteriors' means."""
    fields = np.array(np.broadcast_arrays(audio.mean, visual.mean, audio.sd, visual.sd, covariance, p_common))
    return Percept(*fields, audio, visual)  # type: ignore[call-arg, arg-type]


class GridCues:
    """Each cue's (trials, points) log-likelihood on one axis. A decoder's own prior is left behind."""

    def __init__(self, cues: Sequence[Estimate | Posterior], space: Space | None) -> None:
        spaces = [cue.space for cue in cues if isinstance(cue, Posterior)] + ([space] if space else [])
        if any(each != spaces[0] for each in spaces):
            different = sorted(set(map(repr, spaces)))
            raise ValueError(f"The cues must share one grid, but got {' and '.join(different)}.")
        if not isinstance(spaces[0], Axis):
            raise ValueError(f"Cues are combined on a Line or a Circle, but got {spaces[0]!r}.")
        self.space = spaces[0]
        given = [cue.log_likelihood if isinstance(cue, Posterior) else self._on_grid(cue) for cue in cues]
        lengths = [len(each) for each in given]
        if len(set(lengths) - {1}) > 1:
            raise ValueError(f"The cues must have the same number of trials, or one, but have {lengths}.")
        self.shape = np.broadcast_shapes(*lengths)
        self.log_likelihoods = [
            each if len(each) == len(self) else np.broadcast_to(each, (len(self), self.space.n))
            for each in given
        ]

    def __len__(self) -> int:
        return self.shape[0]

    def _on_grid(self, cue: Estimate) -> Floats:
        if cue.mean.ndim > 1:
            raise ValueError(f"An Estimate on a grid must have shape (trials,), but has {cue.mean.shape}.")
        mean, sd = cue.mean.reshape(-1, 1), cue.sd.reshape(-1, 1)

        def gaussian(trials: slice) -> list[Floats]:
            z = self.space.difference(self.space.points, mean[trials]) / sd[trials]
            return [np.where(np.isnan(mean[trials]), 0, -(z**2) / 2)]

        log_likelihood = allocate(len(mean), self.space.n)
        fill_by_tile([log_likelihood], gaussian, tile_rows(self.space.n))
        return log_likelihood

    def source_prior(self, mu_p: float, sigma_p: float) -> Floats:
        """The log of a Gaussian prior that sums to 1 on the grid, (points,)."""
        log_prior = -((self.space.difference(self.space.points, mu_p) / sigma_p) ** 2) / 2
        return log_prior - bayes_rule(np.zeros((1, self.space.n)), log_prior)[1]

    def one_source(self, log_likelihoods: Sequence[Floats], log_prior: Floats) -> Posterior:
        """p(s | r) ∝ p(s) Π L(s), for the source behind some of the cues."""

        def posterior(trials: slice) -> tuple[Floats]:
            return bayes_rule(reduce(np.add, [each[trials] for each in log_likelihoods]), log_prior)[:1]

        probability = allocate(len(self), self.space.n)
        fill_by_tile([probability], posterior, tile_rows(self.space.n))
        return Posterior(self.space, probability, partial(np.sum, log_likelihoods, axis=0))

    def percept(self, equations: Callable[..., tuple], log_prior: Floats, *per_trial: Floats) -> Percept:
        """Apply ``equations(log_a, log_v, *per_trial)`` to every trial.

        They return the two estimates, the two posteriors, their covariance and the probability of one source.
        ``log_prior`` is either source's prior, which is divided out if its posterior is fused again.
        """
        inputs = [*self.log_likelihoods, *per_trial]
        senses = allocate(len(self), self.space.n), allocate(len(self), self.space.n)
        mean_a, mean_v, covariance, p_common = np.empty((4, len(self)))
        fill_by_tile(
            [mean_a, mean_v, *senses, covariance, p_common],
            lambda trials: equations(*(each[trials] for each in inputs)),
            tile_rows(self.space.n),
        )
        audio, visual = (Posterior(self.space, p, partial(without_prior, p, log_prior)) for p in senses)
        return Percept(mean_a, mean_v, audio.sd.copy(), visual.sd.copy(), covariance, p_common, audio, visual)
