"""Tuning curves and occupancy on a grid, smoothed as much as held-out folds ask for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import fft

from ...core.checks import Floats
from ...core.parallel import run_tiles
from ...core.spaces import Axis, Space
from .curves import Curves
from .moments import Moments, over_points, ratio

_SHARES = 0.05 * 1.4 ** np.arange(-8, 7)  # candidate widths, as shares of each axis
_MATRIX_POINTS = 512  # on longer axes, a Fourier transform is quicker than a matrix
_PRIOR_SPIKES = 0.5
_PASSES = (3.0, 1.0)
_UNIFORM_SHARES = (1e-4, 1e-3, 0.01, 0.05, 0.2, 0.6, 1.0)


def _blur_along(axis: Axis, width: float) -> Callable[[Floats], Floats]:
    """Convolution of the last array axis with a Gaussian whose peak is 1."""
    length = axis.n if axis.period else 2 * axis.n
    lags = np.minimum(np.arange(length), length - np.arange(length)) * axis.step
    exponent = -0.5 * (lags / max(width, axis.step / 100)) ** 2
    kernel = np.where(exponent > -50, np.exp(np.maximum(exponent, -50)), 0)
    if axis.n <= _MATRIX_POINTS:
        matrix = kernel[np.subtract.outer(np.arange(axis.n), np.arange(axis.n))]
        return lambda sums: (sums.reshape(-1, axis.n) @ matrix).reshape(sums.shape)
    spectrum = fft.rfft(kernel)
    return lambda sums: np.maximum(fft.irfft(fft.rfft(sums, length) * spectrum, length)[..., : axis.n], 0)


class Blur:
    """Sums each point's neighbors in (..., points) arrays, with a Gaussian of the given sd on each axis."""

    def __init__(self, space: Space, widths: Floats) -> None:
        self.shape = space.shape
        self.steps = [_blur_along(axis, width) for axis, width in zip(space.axes, widths, strict=True)]

    def __call__(self, sums: Floats) -> Floats:
        grid = sums.reshape(-1, *self.shape)
        for step in reversed(self.steps):
            grid = np.moveaxis(step(grid), -1, 1)
        return grid.reshape(sums.shape)


@dataclass(frozen=True)
class Smoothing(Curves):
    """Smooths from coarse to fine.

    Each pass multiplies the curve by the ratio of the activity seen nearby to the activity that the curve
    expects there. Unlike one plain smoothing, this flattens neither peaks nor the ends of a line, and a
    place with little data keeps the coarser curve.
    """

    space: Space
    widths: Floats

    @cached_property
    def _blurs(self) -> dict[float, Blur]:
        return {factor: Blur(self.space, factor * self.widths) for factor in _PASSES}

    def neighborhood(self, sums: Floats) -> Floats:
        return self._blurs[1.0](sums)

    def means(self, moments: Moments) -> Floats:
        return self.smooth(Spikes.of(moments))

    def smooth(self, spikes: "Spikes") -> Floats:
        gain = np.ones((len(spikes.seen), 1))
        for factor in _PASSES:
            blur = self._blurs[factor]
            gain = gain * (blur(spikes.seen) + _PRIOR_SPIKES) / (blur(spikes.expected * gain) + _PRIOR_SPIKES)
        return spikes.grand_mean * (1 + spikes.trust * (gain - 1))


@dataclass(frozen=True)
class Spikes:
    """Activity at each point in units whose variance equals their mean, beside that of a flat curve."""

    seen: Floats
    expected: Floats
    grand_mean: Floats
    trust: Floats
    per_unit: Floats

    @classmethod
    def of(cls, moments: Moments) -> "Spikes":
        grand = np.maximum(moments.grand_mean, 0)
        per_unit = ratio(grand, moments.noise_variance)
        seen = np.ascontiguousarray(np.maximum(moments.means, 0) * moments.seconds * per_unit)
        return cls(
            seen, np.ascontiguousarray(grand * moments.seconds * per_unit), grand, moments.trust, per_unit
        )


def _lengths(space: Space) -> Floats:
    return np.array([axis.n * axis.step for axis in space.axes])


def _climb(score: Callable[[tuple[int, ...]], float], n_axes: int) -> Floats:
    """The best shares, one for each axis, by steps uphill: all axes together, then each alone."""
    best = np.full(n_axes, len(_SHARES) // 2 + 1)
    for step in np.vstack([np.ones(n_axes), np.eye(n_axes)]).astype(int):
        for move in (step, -step):
            while (best + move).min() >= 0 and (best + move).max() < len(_SHARES):
                if score(tuple(best + move)) <= score(tuple(best)):
                    break
                best += move
    return _SHARES[best]


def choose_widths(space: Space, splits: list[tuple[Moments, Moments]]) -> Floats:
    """The widths under which each split's held-out sums are most probable.

    They are scored as Poisson counts, and again given the population's total. The narrower widths win, so
    that a gain which varies from row to row is not smoothed away at the cost of the curves' shapes.
    """
    prepared = []
    for train, test in splits:
        spikes, visited = Spikes.of(train), np.flatnonzero(test.seconds.any(axis=0))
        exposure = test.seconds[:, visited] * spikes.per_unit
        prepared.append((spikes, visited, np.maximum(test.means[:, visited], 0) * exposure, exposure))

    @cache
    def scores(steps: tuple[int, ...]) -> Floats:
        smoothing = Smoothing(space, _SHARES[list(steps)] * _lengths(space))

        def score(split: int, _stop: int) -> tuple[float, float]:
            spikes, visited, seen, exposure = prepared[split]
            change = ratio(smoothing.smooth(spikes)[:, visited], spikes.grand_mean)
            shapes = (seen * np.log(change + 1e-300)).sum()
            all_seen, all_expected = seen.sum(axis=0), (exposure * spikes.grand_mean * change).sum(axis=0)
            return shapes - all_expected.sum(), shapes - all_seen @ np.log(all_expected + 1e-300)

        return np.reshape(run_tiles(score, len(prepared), 1), (-1, 2)).sum(axis=0)

    poisson = _climb(lambda steps: scores(steps)[0], space.ndim)
    any_gain = (
        _climb(lambda steps: scores(steps)[1], space.ndim)
        if len(splits) and len(splits[0][0].first) > 1
        else poisson
    )
    return np.minimum(poisson, any_gain) * _lengths(space)


@dataclass(frozen=True)
class Occupancy:
    """The share of rows at each point, smoothed, with some left over for places not seen yet."""

    blur: Blur
    uniform_share: float | None = None  # None: one row's worth

    def __call__(self, rows: Floats) -> Floats:
        smooth = self.blur(ratio(rows, self.blur(np.ones(rows.shape[-1]))))
        total = over_points(smooth)
        share = 1 / (total + 1) if self.uniform_share is None else self.uniform_share
        return (1 - share) * ratio(smooth, total) + share / rows.shape[-1]


def choose_occupancy(space: Space, train: Floats, test: Floats) -> Occupancy:
    """The estimate under which the held-out rows' points, (splits, points), are most probable."""
    seen, options = test > 0, []
    for width in (0, *_SHARES[::2]):
        blur = Blur(space, width * _lengths(space))
        smooth = Occupancy(blur, 0.0)(train)[seen]
        for share in _UNIFORM_SHARES:
            options.append(
                (test[seen] @ np.log((1 - share) * smooth + share / space.size), Occupancy(blur, share))
            )
    return max(options, key=lambda option: option[0])[1]
