"""The equations applied to arrays of Gaussian estimates, in SIMD loops over tiles."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.checks import Floats
from ..core.compiled import compiled
from ..core.estimate import Estimate
from ..core.parallel import run_tiles
from . import equations

_TILE = 2**14


class GaussianCues:
    """Estimates, broadcast to one shape."""

    def __init__(self, cues: Sequence[Estimate]) -> None:
        shapes = [cue.mean.shape for cue in cues]
        try:
            self.shape = shapes[0] if len(set(shapes)) == 1 else np.broadcast_shapes(*shapes)
        except ValueError:
            raise ValueError(f"The cues must broadcast together, but have the shapes {shapes}.") from None
        self.columns = [
            (column if column.shape == self.shape else np.broadcast_to(column, self.shape)).reshape(-1)
            for cue in cues
            for column in (cue.mean, cue.sd)
        ]

    def apply(self, loop: Callable[..., None], n_results: int, mu_p: float, *parameters: Any) -> list[Floats]:
        """The arrays that one of this module's loops fills."""
        n_trials = math.prod(self.shape)
        results = np.empty((n_results, n_trials))

        def work(start: int, stop: int) -> None:
            tile = np.empty((len(self.columns), stop - start))
            parts = [_plain(column[start:stop]) for column in self.columns]
            for row in range(0, len(tile), 2):
                _to_precisions(parts[row], parts[row + 1], mu_p, tile[row], tile[row + 1])
            loop(tile, results, start, mu_p, *parameters)

        run_tiles(work, n_trials, _TILE)
        return list(results.reshape(n_results, *self.shape))


def _plain(values: Floats) -> Floats:
    """A contiguous, read-only view or copy, since each kind of array would be compiled for."""
    plain = np.ascontiguousarray(values).view()
    plain.setflags(write=False)
    return plain


@compiled
def _to_precisions(means: Floats, sds: Floats, mu_p: float, centered: Floats, precisions: Floats) -> None:
    for i in range(len(means)):
        mean, weight = means[i], equations.precision(sds[i])
        centered[i] = mean - mu_p if mean == mean else 0.0
        precisions[i] = weight if mean == mean else 0.0


@compiled
def fuse(tile: Floats, out: Floats, start: int, mu_p: float, sigma_p: float) -> None:
    """The mean, sd and variance of one source behind any number of cues."""
    x, a = tile[0], tile[1]
    for row in range(2, len(tile) - 2, 2):
        y, v = tile[row], tile[row + 1]
        for i in range(len(x)):
            mean = equations.fused(x[i], y[i], a[i], v[i], 0.0)[0]
            x[i], a[i] = mean if a[i] + v[i] > 0 else 0.0, a[i] + v[i]
    y, v = tile[-2], tile[-1] if len(tile) > 2 else np.zeros(len(x))
    means, sds, variances = out[0, start:], out[1, start:], out[2, start:]
    p = equations.precision(sigma_p)
    for i in range(len(x)):
        mean, variance = equations.fused(x[i], y[i], a[i], v[i], p)
        means[i], sds[i], variances[i] = mean + mu_p, math.sqrt(variance), variance


@compiled
def segregate(tile: Floats, out: Floats, start: int, mu_p: float, sigma_p: float) -> None:
    """The two estimates and their sds, each from its own cue."""
    p = equations.precision(sigma_p)
    for own in range(2):
        x, a, means, sds = tile[2 * own], tile[2 * own + 1], out[own, start:], out[2 + own, start:]
        for i in range(len(x)):
            mean, variance = equations.alone(x[i], a[i], p)
            means[i], sds[i] = mean + mu_p, math.sqrt(variance)


@compiled
def ridge(tile: Floats, out: Floats, start: int, mu_p: float, sigma_o: float, sigma_d: float) -> None:
    """The two estimates, their sds and their covariance under the ridge prior."""
    for own in range(2):
        x, a, y, v = tile[2 * own], tile[2 * own + 1], tile[2 - 2 * own], tile[3 - 2 * own]
        means, sds, covariances = out[own, start:], out[2 + own, start:], out[4, start:]
        for i in range(len(x)):
            mean, variance, covariance = equations.ridge(x[i], y[i], a[i], v[i], sigma_o, sigma_d)
            means[i], sds[i], covariances[i] = mean + mu_p, math.sqrt(variance), covariance


@compiled
def infer_cause(
    tile: Floats, out: Floats, start: int, mu_p: float, sigma_p: float, p_common: float, thresholds: Floats
) -> None:
    """The fields of a percept under causal inference. With no thresholds, estimates are averaged."""
    x, a, y, v = tile[0], tile[1], tile[2], tile[3]
    p, common = equations.precision(sigma_p), out[5, start:]
    for i in range(len(x)):
        common[i] = equations.common_cause(x[i], y[i], a[i], v[i], p, p_common)
    averaging = len(thresholds) == 0
    threshold, covariances = common if averaging else thresholds[start:], out[4, start:]
    for own in range(2):
        x, a, y, v = tile[2 * own], tile[2 * own + 1], tile[2 - 2 * own], tile[3 - 2 * own]
        means, sds = out[own, start:], out[2 + own, start:]
        for i in range(len(x)):
            c = common[i]
            together, fused_variance = equations.fused(x[i], y[i], a[i], v[i], p)
            apart, variance = equations.alone(x[i], a[i], p)
            weight = c if averaging else 1.0 * (c > threshold[i])
            means[i] = equations.mix(weight, together, apart) + mu_p
            between = c * (1 - c) * (together - apart)
            sds[i] = math.sqrt(equations.mix(c, fused_variance, variance) + between * (together - apart))
            covariances[i] = between if own == 0 else c * fused_variance + covariances[i] * (together - apart)
