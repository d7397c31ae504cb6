"""Tuning curves and occupancy over a space, smoothed as much as held-out folds ask for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import fft

from ..core.checks import Floats
from ..core.directed import DirectedTrack
from ..core.grids import Axis, Grid
from ..core.parallel import run_tiles
from ..core.spaces import Space
from .shrinkage import CurveEstimator
from .statistics import Moments, over_points, ratio

SHARES = 0.05 * 1.4 ** np.arange(-8, 7)  # candidate widths, as shares of each axis
_MATRIX_POINTS = 512  # on longer axes, a Fourier transform is quicker than a matrix
_PRIOR_SPIKES = 0.5  # added to the seen and to the expected, so that an empty place keeps its curve
_LEVEL_SPIKES = (
    _PRIOR_SPIKES,
    1.0,
    2.0,
)  # likewise; a direction, or a speed, needs more to have its own field
_PASSES = (3.0, 1.0)  # times the width
_UNIFORM_SHARES = (1e-4, 1e-3, 0.01, 0.05, 0.2, 0.6, 1.0)  # candidates, of the prior


def _gaussian(distances: Floats, width: float) -> Floats:
    """A kernel whose peak is 1, cut to zero before its products would be slow subnormal numbers."""
    exponent = -0.5 * (distances / max(width, 1e-100)) ** 2
    return np.where(exponent > -50, np.exp(np.maximum(exponent, -50)), 0)


def _blur_along(axis: Axis, width: float) -> Callable[[Floats], Floats]:
    """Convolution of the last array axis with a Gaussian."""
    length = axis.n if axis.period else 2 * axis.n
    lags = np.minimum(np.arange(length), length - np.arange(length)) * axis.step
    kernel = _gaussian(lags, width)
    if axis.n <= _MATRIX_POINTS:
        matrix = kernel[np.subtract.outer(np.arange(axis.n), np.arange(axis.n))]
        return lambda sums: (sums.reshape(-1, axis.n) @ matrix).reshape(sums.shape)
    spectrum = fft.rfft(kernel)
    return lambda sums: np.maximum(fft.irfft(fft.rfft(sums, length) * spectrum, length)[..., : axis.n], 0)


class Blur:
    """Sums each point's neighbors in (..., points) arrays, with a Gaussian.

    On a grid, ``widths`` has its sd along each axis. In any other space it has one sd, of the distance.
    """

    def __init__(self, space: Space, widths: Floats) -> None:
        self.shape = space.shape if isinstance(space, Grid) else (space.size,)
        if isinstance(space, Grid):
            self.steps = [_blur_along(axis, width) for axis, width in zip(space.axes, widths, strict=True)]
        elif isinstance(space, DirectedTrack):
            self.steps = [space.blur(_gaussian(space.track.distances, widths[0]))]
        else:
            kernel = _gaussian(space.distances, widths[0])
            self.steps = [lambda sums: sums @ kernel]

    def __call__(self, sums: Floats) -> Floats:
        grid = sums.reshape(-1, *self.shape)
        for step in reversed(self.steps):
            grid = np.moveaxis(step(grid), -1, 1)
        return grid.reshape(sums.shape)


@dataclass(frozen=True)
class Smoothing(CurveEstimator):
    """Smooths from coarse to fine.

    Each pass multiplies the curve by the ratio of the activity seen nearby to the activity that the curve
    expects there. Unlike one plain smoothing, this flattens neither peaks nor the ends of a line, and a
    place with little data keeps the coarser curve.

    On a `DirectedTrack`, the passes first pool both directions, then part them, and last part any speeds.
    Each of these levels has a width: the last of ``widths`` is that of the pooled field.
    """

    space: Space
    widths: Floats

    @cached_property
    def _passes(self) -> list[tuple[Callable[[Floats], Floats], float]]:
        """Each pass's blur, and its prior spikes."""
        space = self.space
        if not isinstance(space, DirectedTrack):
            return [(Blur(space, factor * self.widths), _PRIOR_SPIKES) for factor in _PASSES]
        levels = range(len(space.shape))[::-1]
        return [
            (space.blur(_gaussian(space.track.distances, factor * width), n_pooled), prior_spikes)
            for n_pooled, width, prior_spikes in zip(levels, self.widths[::-1], _LEVEL_SPIKES, strict=False)
            for factor in _PASSES
        ]

    def neighborhood(self, sums: Floats) -> Floats:
        return self._passes[-1][0](sums)

    def means(self, moments: Moments) -> Floats:
        return self.smooth(QuasiCounts.of(moments))

    def smooth(self, counts: "QuasiCounts") -> Floats:
        gain = np.ones((len(counts.seen), 1))
        for blur, prior_spikes in self._passes:
            gain = gain * (blur(counts.seen) + prior_spikes) / (blur(counts.expected * gain) + prior_spikes)
        return counts.grand_mean * (1 + counts.reliability * (gain - 1))


@dataclass(frozen=True)
class QuasiCounts:
    """Activity at each point in units whose variance equals their mean, beside that of a flat curve."""

    seen: Floats
    expected: Floats
    grand_mean: Floats
    reliability: Floats
    per_unit: Floats

    @classmethod
    def of(cls, moments: Moments) -> "QuasiCounts":
        grand = np.maximum(moments.grand_mean, 0)
        per_unit = ratio(grand, moments.noise_variance)
        seen = np.ascontiguousarray(np.maximum(moments.means, 0) * moments.exposure * per_unit)
        return cls(
            seen,
            np.ascontiguousarray(grand * moments.exposure * per_unit),
            grand,
            moments.reliability,
            per_unit,
        )


def extents(space: Space) -> Floats:
    """The lengths that widths are shares of: each axis's, or else the greatest distance."""
    if isinstance(space, Grid):
        return np.array([axis.n * axis.step for axis in space.axes])
    return np.full(
        len(space.shape), (space.track if isinstance(space, DirectedTrack) else space).distances.max()
    )


def climb(score: Callable[[tuple[int, ...]], float], n_axes: int) -> Floats:
    """The best shares, one for each axis, by steps uphill: all axes together, then each alone."""
    best = np.full(n_axes, len(SHARES) // 2 + 1)
    for step in np.vstack([np.ones(n_axes), np.eye(n_axes)]).astype(int):
        for move in (step, -step):
            while (best + move).min() >= 0 and (best + move).max() < len(SHARES):
                if score(tuple(best + move)) <= score(tuple(best)):
                    break
                best += move
    return SHARES[best]


def choose_widths(space: Space, splits: list[tuple[Moments, Moments]]) -> Floats:
    """The widths under which each split's held-out sums are most probable.

    They are scored as Poisson counts, and again given the population's total. The narrower widths win, so
    that a gain which varies from row to row is not smoothed away at the cost of the curves' shapes.
    """
    held_out = _scorer(splits)
    scores = cache(lambda steps: held_out(Smoothing(space, SHARES[list(steps)] * extents(space))))
    poisson = climb(lambda steps: scores(steps)[0], len(space.shape))
    any_gain = (
        climb(lambda steps: scores(steps)[1], len(space.shape))
        if len(splits) and len(splits[0][0].first) > 1
        else poisson
    )
    return np.minimum(poisson, any_gain) * extents(space)


def gain_from_direction(space: Space, widths: Floats, splits: list[tuple[Moments, Moments]]) -> float:
    """The held-out nats by which a field for each direction beats one for both, on a `DirectedTrack`."""
    held_out = _scorer(splits)
    return float((held_out(Smoothing(space, widths)) - held_out(Smoothing(space, widths[1:])))[0])


def _scorer(splits: list[tuple[Moments, Moments]]) -> Callable[[Smoothing], Floats]:
    """The two log probabilities of `choose_widths`, less constants, for any smoothing."""
    prepared = []
    for train, test in splits:
        counts, visited = QuasiCounts.of(train), np.flatnonzero(test.exposure.any(axis=0))
        exposure = test.exposure[:, visited] * counts.per_unit
        prepared.append((counts, visited, np.maximum(test.means[:, visited], 0) * exposure, exposure))

    def scores(smoothing: Smoothing) -> Floats:
        def score(split: int, _stop: int) -> tuple[float, float]:
            counts, visited, seen, exposure = prepared[split]
            change = ratio(smoothing.smooth(counts)[:, visited], counts.grand_mean)
            shapes = (seen * np.log(change + 1e-300)).sum()
            all_seen, all_expected = seen.sum(axis=0), (exposure * counts.grand_mean * change).sum(axis=0)
            return shapes - all_expected.sum(), shapes - all_seen @ np.log(all_expected + 1e-300)

        return np.reshape(run_tiles(score, len(prepared), 1), (-1, 2)).sum(axis=0)

    return scores


@dataclass(frozen=True)
class Occupancy:
    """The share of rows at each point, smoothed, with some left over for places not seen yet."""

    blur: Blur
    uniform_share: float | None = None  # None: one row's worth

    def __call__(self, visits: Floats) -> Floats:
        smooth = self.blur(ratio(visits, self.blur(np.ones(visits.shape[-1]))))
        total = over_points(smooth)
        share = 1 / (total + 1) if self.uniform_share is None else self.uniform_share
        return (1 - share) * ratio(smooth, total) + share / visits.shape[-1]


def choose_occupancy(space: Space, train: Floats, test: Floats) -> Occupancy:
    """The estimate under which the held-out rows' points, (splits, points), are most probable."""
    seen, options = test > 0, []
    for width in (0, *SHARES[::2]):
        blur = Blur(space, width * extents(space))
        smooth = Occupancy(blur, 0.0)(train)[seen]
        for share in _UNIFORM_SHARES:
            options.append(
                (test[seen] @ np.log((1 - share) * smooth + share / space.size), Occupancy(blur, share))
            )
    return max(options, key=lambda option: option[0])[1]
