"""The equations applied to arrays of Gaussian estimates, in SIMD loops over tiles."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.checks import Floats
from ..core.compiled import compiled
from ..core.estimate import Estimate, broadcast
from ..core.parallel import run_tiles
from . import equations

_TILE = 2**14


class GaussianCues:
    """Estimates, broadcast to one shape. ``columns`` has each one's means and sds, flattened."""

    def __init__(self, cues: Sequence[Estimate]) -> None:
        shape, alike = cues[0].mean.shape, True
        columns: list[Floats] = []
        for cue in cues:
            columns += cue.mean, cue.sd
            alike &= cue.mean.shape == cue.sd.shape == shape
        if not alike:
            try:
                shape = np.broadcast_shapes(*(column.shape for column in columns))
            except ValueError:
                shapes = [cue.mean.shape for cue in cues]
                raise ValueError(f"The cues must broadcast together, but have the shapes {shapes}.") from None
            columns = [broadcast(column, shape) for column in columns]
        self.shape = shape
        self.columns = columns if len(shape) == 1 else [column.reshape(-1) for column in columns]

    def apply(self, loop: Callable[..., None], n_results: int, *parameters: Any) -> Floats:
        """What one of this module's loops makes of the cues, (results, *shape)."""
        columns = self.columns
        results = np.empty((n_results, n_trials := len(columns[0])))
        if n_trials <= _TILE:
            _on_tile(loop, columns, results, 0, parameters)
        else:

            def work(start: int, stop: int) -> None:
                _on_tile(loop, [column[start:stop] for column in columns], results, start, parameters)

            run_tiles(work, n_trials, _TILE)
        return results if len(self.shape) == 1 else results.reshape(n_results, *self.shape)


def _on_tile(
    loop: Callable[..., None], columns: list[Floats], out: Floats, start: int, parameters: tuple
) -> None:
    """Run a loop on two cues. One cue gets an absent partner, and of more, all but the last are fused."""
    if len(columns) == 2:
        columns = columns + [np.full(len(columns[0]), np.nan)] * 2
    elif len(columns) > 4:
        _on_tile(fuse, columns[:-2], first := np.empty((3, len(columns[0]))), 0, (0.0, math.inf))
        columns = [first[0], first[1], *columns[-2:]]
    loop(*map(plain, columns), out, start, *parameters)


def plain(values: Floats) -> Floats:
    """The array or a copy, contiguous and writable, since each kind of array would be compiled for."""
    return values if values.flags.carray else values.copy()


@compiled
def _cue(mean: float, sd: float, mu_p: float) -> tuple[float, float, float]:
    """The mean less the prior's, and the precision as a fraction, which is 0 / 1 for an absent cue.

    Divisions take most of a loop's time, and the equations allow all precisions a common denominator.
    """
    present = (mean == mean) & (sd < math.inf)
    variance = min(max(sd * sd, 1e-150), 1e100)  # so that products with other variances stay in range
    return mean - mu_p if present else 0.0, 1.0 if present else 0.0, variance if present else 1.0


@compiled
def _pair(
    x: float, x_sd: float, y: float, y_sd: float, mu_p: float
) -> tuple[float, float, float, float, float]:
    """Two cues' centered means and their precisions, with the denominator that these share."""
    (x, a, under_a), (y, v, under_v) = _cue(x, x_sd, mu_p), _cue(y, y_sd, mu_p)
    return x, y, a * under_v, v * under_a, under_a * under_v


@compiled
def fuse(
    xs: Floats, x_sds: Floats, ys: Floats, y_sds: Floats, out: Floats, start: int, mu_p: float, sigma_p: float
) -> None:
    """The mean, sd and variance of one source behind both cues."""
    means, sds, variances = out[0, start:], out[1, start:], out[2, start:]
    p = equations.precision(sigma_p)
    for i in range(len(xs)):
        x, y, a, v, under = _pair(xs[i], x_sds[i], ys[i], y_sds[i], mu_p)
        mean, variance = equations.fused(x, y, a, v, p * under)
        variance *= under
        means[i], sds[i], variances[i] = mean + mu_p, math.sqrt(variance), variance


@compiled
def segregate(
    xs: Floats, x_sds: Floats, ys: Floats, y_sds: Floats, out: Floats, start: int, mu_p: float, sigma_p: float
) -> None:
    """The two estimates and their sds, each from its own cue."""
    p = equations.precision(sigma_p)
    for own in range(2):
        means, sds = out[own, start:], out[2 + own, start:]
        for i in range(len(xs)):
            x, a, under = _cue(xs[i], x_sds[i], mu_p)
            mean, variance = equations.alone(x, a, p * under)
            means[i], sds[i] = mean + mu_p, math.sqrt(variance * under)
        xs, x_sds = ys, y_sds


@compiled
def ridge(
    xs: Floats, x_sds: Floats, ys: Floats, y_sds: Floats, out: Floats, start: int,
    mu_p: float, sigma_o: float, sigma_d: float,
) -> None:  # fmt: skip
    """The two estimates, their sds and their covariance under the ridge prior."""
    audio, visual, covariances = out[0, start:], out[1, start:], out[4, start:]
    audio_sds, visual_sds = out[2, start:], out[3, start:]
    for i in range(len(xs)):
        x, y, a, v, under = _pair(xs[i], x_sds[i], ys[i], y_sds[i], mu_p)
        a, v = a * (1 / under), v * (1 / under)
        mean, variance, covariances[i] = equations.ridge(x, y, a, v, sigma_o, sigma_d)
        audio[i], audio_sds[i] = mean + mu_p, math.sqrt(variance)
        mean, variance, _ = equations.ridge(y, x, v, a, sigma_o, sigma_d)
        visual[i], visual_sds[i] = mean + mu_p, math.sqrt(variance)


@compiled
def infer_cause(
    xs: Floats, x_sds: Floats, ys: Floats, y_sds: Floats, out: Floats, start: int,
    mu_p: float, sigma_p: float, p_common: float, thresholds: Floats,
) -> None:  # fmt: skip
    """The fields of a percept under causal inference. With no thresholds, estimates are averaged."""
    audio, visual, covariances, common = out[0, start:], out[1, start:], out[4, start:], out[5, start:]
    audio_sds, visual_sds = out[2, start:], out[3, start:]
    p, averaging = equations.precision(sigma_p), len(thresholds) == 0
    threshold = xs if averaging else thresholds[start:]
    for i in range(len(xs)):
        x, y, a, v, under = _pair(xs[i], x_sds[i], ys[i], y_sds[i], mu_p)
        a, v = a * (1 / under), v * (1 / under)
        common[i] = c = equations.common_cause(x, y, a, v, p, p_common)
        weight = c if averaging else 1.0 * (c > threshold[i])
        together, within = equations.fused(x, y, a, v, p)
        (heard, of_heard), (seen, of_seen) = equations.alone(x, a, p), equations.alone(y, v, p)
        audio[i] = equations.mix(weight, together, heard) + mu_p
        visual[i] = equations.mix(weight, together, seen) + mu_p
        between, gap_a, gap_v = c * (1 - c), together - heard, together - seen
        audio_sds[i] = math.sqrt(equations.mix(c, within, of_heard) + between * gap_a * gap_a)
        visual_sds[i] = math.sqrt(equations.mix(c, within, of_seen) + between * gap_v * gap_v)
        covariances[i] = c * within + between * gap_a * gap_v
