"""The equations applied to arrays of Gaussian estimates, in SIMD loops over tiles."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..core.checks import Floats
from ..core.estimate import Estimate, broadcast
from ..core.parallel import run_tiles
from ..kernels.compiled import compiled
from . import equations

_TILE = 2**14
_FEW = 2000  # trials that take less time than finding their shared weights
_FIRST, _SECOND = np.eye(2)
_BOTH = np.ones(2)

Loop = Callable[..., None]


class GaussianCues:
    """Estimates that broadcast to one ``shape``."""

    def __init__(self, cues: Sequence[Estimate]) -> None:
        shape, alike = cues[0].mean.shape, True
        given: list[Floats] = []
        for cue in cues:
            means, sds = cue.mean, cue.sd
            given += means, sds
            alike = alike and means.shape == shape == sds.shape
        if not alike:
            try:
                shape = np.broadcast_shapes(*(column.shape for column in given))
            except ValueError:
                shapes = [cue.mean.shape for cue in cues]
                raise ValueError(f"The cues must broadcast together, but have the shapes {shapes}.") from None
        self.shape, self._given, self._is_flat = shape, given, alike and len(shape) == 1

    @property
    def columns(self) -> list[Floats]:
        """Each cue's means and sds, with a value for each trial."""
        return (
            self._given
            if self._is_flat
            else [broadcast(each, self.shape).reshape(-1) for each in self._given]
        )

    def apply(self, loop: Loop, n_results: int, parameters: tuple, n_linear: int = 0) -> Any:
        """The results of one of this module's loops. The first ``n_linear`` are linear in the means."""
        n_trials = math.prod(self.shape)
        if n_trials > _FEW and n_linear and (weighed := self._weighed(loop, n_results, parameters, n_linear)):
            return weighed
        columns, results = self.columns, np.empty((n_results, n_trials))
        if n_trials <= _TILE:
            _on_tile(loop, columns, results, 0, parameters)
        else:
            run_tiles(partial(_on_rows, loop, columns, results, parameters), n_trials, _TILE)
        return results if len(self.shape) == 1 else results.reshape(n_results, *self.shape)

    def _weighed(self, loop: Loop, n_results: int, parameters: tuple, n_linear: int) -> list[Floats]:
        """Where all trials share two sds, the results are weighted sums and constants. Otherwise, nothing."""
        if len(self._given) != 4 or not all(map(_is_one_number, self._given[1::2])):
            return []
        (xs, x_sds, ys, y_sds), (mu_p, *others), weights = self._given, parameters, np.empty((n_results, 2))
        _on_tile(
            loop, [_FIRST, x_sds.flat[0] * _BOTH, _SECOND, y_sds.flat[0] * _BOTH], weights, 0, (0.0, *others)
        )
        if xs.shape == ys.shape:
            xs, ys, means = xs.reshape(-1), ys.reshape(-1), np.empty((n_linear, xs.size))
            all_present = run_tiles(
                lambda a, b: _weigh(plain(xs[a:b]), plain(ys[a:b]), weights, means, a, mu_p),
                len(xs),
                4 * _TILE,
            )
            linear = [means[k].reshape(self.shape) for k in range(n_linear)]
        else:  # such as every pair of two lists, which are not spread out first
            all_present = [not (np.isnan(xs).any() or np.isnan(ys).any())]
            linear = [(a * (xs - mu_p) + mu_p) + b * (ys - mu_p) for a, b in weights[:n_linear].tolist()]
        constants = [broadcast(weights[k, 0], self.shape) for k in range(n_linear, n_results)]
        return linear + constants if all(all_present) else []


def _is_one_number(values: Floats) -> bool:
    return values.size == 1 or not any(values.strides)


@compiled
def _weigh(xs: Floats, ys: Floats, weights: Floats, out: Floats, start: int, mu_p: float) -> bool:
    """Fill each row with a weighted sum of the cues. False if one is absent, which changes the weights."""
    n_present = 0
    for k in range(len(out)):
        of_x, of_y, means = weights[k, 0], weights[k, 1], out[k, start:]
        for i in range(len(xs)):
            means[i] = mean = of_x * (xs[i] - mu_p) + of_y * (ys[i] - mu_p) + mu_p
            n_present += mean == mean
    return n_present == len(out) * len(xs)


def _on_rows(
    loop: Loop, columns: list[Floats], out: Floats, parameters: tuple, start: int, stop: int
) -> None:
    _on_tile(loop, [column[start:stop] for column in columns], out, start, parameters)


def _on_tile(loop: Loop, columns: list[Floats], out: Floats, start: int, parameters: tuple) -> None:
    """Run a loop on two cues. One cue gets an absent partner, and of more, all but the last are fused."""
    if len(columns) == 2:
        columns = columns + [np.full(len(columns[0]), np.nan)] * 2
    while len(columns) > 4:
        _on_tile(fuse, columns[:4], first := np.empty((3, len(columns[0]))), 0, (0.0, math.inf))
        columns = [first[0], first[1], *columns[4:]]
    xs, x_sds, ys, y_sds = columns
    loop(plain(xs), plain(x_sds), plain(ys), plain(y_sds), out, start, *parameters)


def plain(values: Floats) -> Floats:
    """The array or a copy, contiguous and writable, since each kind of array would be compiled for."""
    return values if values.flags.carray else values.copy()


@compiled
def _cue(mean: float, sd: float, mu_p: float) -> tuple[float, float, float]:
    """The mean less the prior's, and the precision as a fraction, whose top is 0 for an absent cue.

    Divisions take most of a loop's time, and the equations allow all precisions a common denominator.
    """
    present = (mean == mean) & (sd < math.inf)
    variance = sd * sd + 1e-150  # within limits, so that products with other variances stay in range
    return mean - mu_p if present else 0.0, 1.0 if present else 0.0, variance if variance < 1e100 else 1e100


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
