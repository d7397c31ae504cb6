"""Activity as a few shared factors: ``u = offset + loadings @ z + noise``, for standardized activity u.

In the rows of the fit, the offsets are zero and the factors z are standard normal.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import eigh

from ...core.checks import Floats
from .tracker import BLOCK

MAX_FACTORS, MAX_WINDOW = 16, 12
FAINT_WINDOW = 5  # where bins are related, but too faintly to say for how long
NOISE_FLOOR = 0.05  # of a usual channel's variance, so that a nearly silent one is not taken at its word
TINY = 1e-9


@dataclass(frozen=True, eq=False)
class FactorReference:
    """The channels in the fit.

    Activity is rooted if it ``is_rooted``, less ``mean``, over ``scale``, and averaged over ``window`` bins.
    It then has ``variance``. ``wander`` (3, channels) is the variance of a stable channel's offset, log noise
    and loadings from one stretch to another, beyond chance. ``readout`` (outputs, factors) gives the
    decoder's estimates, and ``signal`` is the usual one of an `Observation`. Estimates that are like
    a velocity, in up to three dimensions and as often large one way as the other, make it ``is_balanced``.
    """

    is_positive: bool
    is_rooted: bool
    window: int
    mean: Floats
    scale: Floats
    variance: Floats
    loadings: Floats
    noise: Floats
    wander: Floats
    readout: Floats
    signal: float
    is_balanced: bool

    @classmethod
    def of(cls, x: Floats, estimates: Floats | None, takes_negative: bool) -> Self:
        """All but ``wander`` and ``signal``. Counts that must stay positive are rooted."""
        is_positive = not (x < 0).any()
        is_rooted = is_positive and not takes_negative
        values = np.sqrt(x) if is_rooted else x
        mean = _known_mean(values)
        centered = _by_block(np.where(np.isnan(values), 0, values - mean))
        window = _choose_window(centered / (centered.std(axis=0) + 1e-300))
        u = smoothed(centered, window)
        variance = u.var(axis=0)
        floor = NOISE_FLOOR * (np.median(variance[variance > 0]) if variance.any() else 1)
        scale = np.sqrt(variance + floor if is_positive else np.where(variance > 0, variance, floor))
        u /= scale
        loadings, noise = _factor_analysis(u.T @ u / len(u), len(u) / window)
        readout = identity = np.eye(loadings.shape[1])
        if estimates is not None:
            weights = loadings.T / noise
            z = u @ np.linalg.solve(identity + weights @ loadings, weights).T
            readout = np.linalg.solve(z.T @ z + identity, z.T @ smoothed(_by_block(estimates), window)).T
        channels = mean, scale, variance / scale**2, loadings, noise, np.zeros((3, len(mean)))
        is_balanced = estimates is not None and takes_negative and _is_balanced(estimates)
        return cls(is_positive, is_rooted, window, *channels, readout, 0.0, is_balanced)

    def standardize(self, x: Floats) -> Floats:
        return ((np.sqrt(np.maximum(x, 0)) if self.is_rooted else x) - self.mean) / self.scale


class Regression(NamedTuple):
    """Each channel on the factors, with the variances of the estimates' errors."""

    offset: Floats
    loadings: Floats
    noise: Floats
    offset_error: Floats
    loading_error: Floats
    log_noise_error: Floats

    def excess(self, reference: FactorReference) -> Floats:
        """The squared changes that chance doesn't explain, as in ``FactorReference.wander``."""
        loadings = (self.loadings - reference.loadings) ** 2 - self.loading_error
        log_noise = np.log(self.noise / reference.noise) ** 2 - self.log_noise_error
        return np.array([(self.offset**2 - self.offset_error).clip(-1), log_noise, loadings.mean(axis=1)])


class FactorSums(NamedTuple):
    """For each channel, over the bins that it was recorded in.

    ``zz``, ``zu`` and ``uu`` are sums of products around each block's means, over ``n`` windows. The means
    ``z``, ``u`` and ``lean`` rest on ``n_level`` windows, which are fewer where levels have been moving.
    """

    n: Floats
    zz: Floats
    zu: Floats
    uu: Floats
    n_level: Floats
    z: Floats
    u: Floats
    lean: Floats

    @classmethod
    def empty(cls, n: int, k: int) -> Self:
        return cls(*map(np.zeros, [(n,), (n, k, k), (n, k), (n,), (n,), (n, k), (n,), (n, k)]))

    def plus(self, new: Self, keep: Floats | float = 1, keep_level: Floats | float = 1) -> Self:
        """With shares of these sums kept. A channel that ``new`` lacks keeps all of its past."""
        keep, keep_level = np.where(new.n > 0, keep, 1), np.where(new.n > 0, keep_level, 1)
        n, zz, zu, uu = ((keep * a.T + b.T).T for a, b in zip(self[:4], new[:4], strict=True))
        n_level = keep_level * self.n_level + new.n_level
        step = new.n_level / (n_level + 1e-300)
        z, u = self.z + step[:, None] * (new.z - self.z), self.u + step * (new.u - self.u)
        return type(self)(n, zz, zu, uu, n_level, z, u, self.lean + step[:, None] * (new.lean - self.lean))

    def regress(self, reference: FactorReference) -> Regression:
        """Least squares, with one imaginary window at the fit's values, so that no data is no change."""
        n, cross = self.n + 1, self.zu + reference.loadings
        inverse = np.linalg.inv(self.zz + np.eye(self.zz.shape[1]))
        loadings = np.einsum("ikl,il->ik", inverse, cross)
        squares = self.uu + total_variance(reference.loadings, reference.noise) - np.vecdot(loadings, cross)
        noise = np.maximum(squares / n, np.clip(reference.noise, None, NOISE_FLOOR))
        errors = noise[:, None] * np.einsum("ikk->ik", inverse)
        offset_error = noise / (self.n_level + TINY) + np.vecdot(errors, self.z**2)
        return Regression(self.u - np.vecdot(loadings, self.z), loadings, noise, offset_error, errors, 2 / n)


def total_variance(loadings: Floats, noise: Floats) -> Floats:
    return np.vecdot(loadings, loadings) + noise


def smoothed(u: Floats, window: int) -> Floats:
    """The mean of each ``window`` bins in a row. A gap counts as its channel's mean."""
    if (gaps := np.isnan(u)).any():
        u = np.where(gaps, _known_mean(u), u)
    window = min(window, len(u))
    totals = np.vstack([np.zeros(u.shape[1]), np.cumsum(u, axis=0)])
    return (totals[window:] - totals[:-window]) / window


def power(matrix: Floats, exponent: float) -> Floats:
    """Of a symmetric matrix that has no negative eigenvalue."""
    values, axes = np.linalg.eigh(matrix)
    return axes * values.clip(TINY) ** exponent @ axes.T


def _is_balanced(estimates: Floats) -> bool:
    centered = estimates - estimates.mean(axis=0)
    squares = np.vecdot(centered, centered)
    skew = np.linalg.norm(squares @ centered / len(squares)) / (squares.mean() ** 1.5 + 1e-300)
    return bool(centered.shape[1] <= 3 and skew < 0.3)


def _known_mean(x: Floats) -> Floats:
    return np.nansum(x, axis=0) / np.maximum((~np.isnan(x)).sum(axis=0), 1)


def _by_block(x: Floats) -> Floats:
    """Less each block's mean, as later bins will be."""
    return np.vstack([block - block.mean(axis=0) for block in np.array_split(x, max(len(x) // BLOCK, 1))])


def _choose_window(u: Floats) -> int:
    """The lag by which the population's autocovariance has halved, or 1 if rows are unrelated."""
    lags = range(1, min(MAX_WINDOW, len(u) // 50) + 1)
    lagged = np.array([np.vdot(u[lag:], u[:-lag]) for lag in lags])
    chance = np.sqrt(u.size)
    if lagged[:FAINT_WINDOW].sum() < 3 * chance * np.sqrt(FAINT_WINDOW):
        return 1
    if lagged[0] < 12 * chance:
        return min(FAINT_WINDOW, len(lagged))
    return int(np.logical_and.accumulate(lagged > lagged[0] / 2).sum())


def _factor_analysis(covariance: Floats, n_samples: float) -> tuple[Floats, Floats]:
    """Loadings and noise, by iterated principal axes. Factors that chance could give are left out."""
    n = len(covariance)
    most = min(MAX_FACTORS, max(n // 4, 1))
    noise, chance = np.maximum(covariance.diagonal(), NOISE_FLOOR), (1 + np.sqrt(n / n_samples)) ** 2
    for _ in range(6):
        sd = np.sqrt(noise)
        strengths, axes = eigh(covariance / np.outer(sd, sd), subset_by_index=[n - most, n - 1])
        k = max(np.count_nonzero(strengths > chance), 1)
        loadings = sd[:, None] * axes[:, ::-1][:, :k] * np.sqrt((strengths[::-1][:k] - 1).clip(1e-3))
        noise = np.maximum(covariance.diagonal() - np.vecdot(loadings, loadings), NOISE_FLOOR)
    return loadings, noise
