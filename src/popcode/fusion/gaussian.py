"""Cues as Gaussian estimates, for which each model has a closed form."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.checks import Floats
from ..core.estimate import Estimate
from .percept import Percept, fill_by_tile

# An absent cue and a flat prior have an infinite variance, which would turn the equations into inf / inf.
# This stand-in gives the same limits, and the product of three variances still fits in a float.
INFINITE = 1e100
_UNKNOWN_SD = 1e45  # a posterior is this wide only if neither a cue nor a prior says anything
_TILE = 2**15  # trials. With fewer, the threads wait for the GIL between short NumPy calls

Gaussian = tuple[Floats, Floats]  # a cue's distance from the prior's mean, and its variance


def variance_of(sd: Any) -> Any:
    """The variance, with a stand-in for infinity."""
    return np.clip(sd, 1e-75, INFINITE**0.5) ** 2


class GaussianCues:
    """Estimates along one axis, broadcast to ``shape``. ``columns`` holds each one's means and sds, flat."""

    ndim = 1
    periods = (None,)

    def __init__(self, cues: Sequence[Estimate], shape: tuple[int, ...]) -> None:
        self.shape, self.n_cues = shape, len(cues)
        self.columns = [[np.broadcast_to(x, shape).reshape(-1) for x in (cue.mean, cue.sd)] for cue in cues]

    def __len__(self) -> int:
        return math.prod(self.shape)

    def present(self, trials: slice) -> np.ndarray:
        """Which cues say anything, (trials, cues)."""
        return np.transpose(
            [~np.isnan(mean[trials]) & (sd[trials] <= _UNKNOWN_SD) for mean, sd in self.columns]
        )

    def measured_from(self, mu_p: float, trials: slice) -> list[Gaussian]:
        """Each cue's distance from the prior's mean, and its variance."""
        cues = []
        for mean, sd in self.columns:
            x, variance = mean[trials] - mu_p, variance_of(sd[trials])
            absent = np.isnan(x)
            x[absent], variance[absent] = 0, INFINITE
            cues.append((x, variance))
        return cues

    def percept(
        self, equations: Callable[..., Any], mu_p: float, *per_trial: Floats, extra: Sequence[Floats] = ()
    ) -> Percept:
        """Apply ``equations([(x_a, a), (x_v, v), ...], *per_trial)`` to every trial.

        They return the estimates, their variances, the first two's covariance, the probability of one source,
        and a value for each ``extra`` array.
        """

        def results(trials: slice) -> tuple:
            cues = self.measured_from(mu_p, trials)
            means, variances, *rest = equations(cues, *(each[trials] for each in per_trial))
            return *(mean + mu_p for mean in means), *map(np.sqrt, variances), *rest

        n = max(self.n_cues, 2)  # one cue alone gives both the audio and the visual estimate
        fields = np.empty((2 * n + 2, len(self)))
        fill_by_tile([*fields, *extra], results, _TILE)
        estimates, sds, covariance = fields[:n], fields[n : 2 * n], fields[-2]
        if (unknown := sds > _UNKNOWN_SD).any():
            estimates[unknown], sds[unknown] = np.nan, np.inf
            covariance[abs(covariance) > _UNKNOWN_SD**2] *= np.inf
        shaped = fields.reshape(len(fields), *self.shape)
        return Percept.of(shaped[:n], shaped[n : 2 * n], shaped[-2], shaped[-1])
