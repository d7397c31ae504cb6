"""Cues as Gaussian estimates, for which each model has a closed form."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.checks import Floats
from ..core.estimate import Estimate
from .percept import COLUMNS, Percept, fill_by_tile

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
    """Estimates that broadcast to one ``shape``. ``columns`` holds each one's means and sds, flattened."""

    def __init__(self, cues: Sequence[Estimate]) -> None:
        shapes = [cue.mean.shape for cue in cues]
        try:
            self.shape = np.broadcast_shapes(*shapes)
        except ValueError:
            raise ValueError(f"The cues must broadcast together, but have the shapes {shapes}.") from None
        self.columns = [
            [np.broadcast_to(x, self.shape).reshape(-1) for x in (cue.mean, cue.sd)] for cue in cues
        ]

    def __len__(self) -> int:
        return math.prod(self.shape)

    def percept(self, equations: Callable[..., Any], mu_p: float, *per_trial: Floats) -> Percept:
        """Apply ``equations((x_a, a), (x_v, v), *per_trial)`` to every trial.

        They return the two estimates, their variances, their covariance and the probability of one source.
        """

        def results(trials: slice) -> tuple:
            cues = []
            for mean, sd in self.columns:
                x, variance = mean[trials] - mu_p, variance_of(sd[trials])
                absent = np.isnan(x)
                x[absent], variance[absent] = 0, INFINITE
                cues.append((x, variance))
            audio, visual, var_a, var_v, *rest = equations(*cues, *(each[trials] for each in per_trial))
            return audio + mu_p, visual + mu_p, np.sqrt(var_a), np.sqrt(var_v), *rest

        fields = np.empty((len(COLUMNS), len(self)))
        fill_by_tile(list(fields), results, _TILE)
        estimates, sds, covariance = fields[:2], fields[2:4], fields[4]
        if (unknown := sds > _UNKNOWN_SD).any():
            estimates[unknown], sds[unknown] = np.nan, np.inf
            covariance[abs(covariance) > _UNKNOWN_SD**2] *= np.inf
        return Percept(*fields.reshape(len(COLUMNS), *self.shape))
