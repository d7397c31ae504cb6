"""How far to trust the networks over the Kalman filter, and how large the errors then are.

Both are learned on held-out bins. All movements here are z-scores, (bins, dims).
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ...core.checks import Floats
from .spread import fit_variance, widening

STRETCH = 50  # bins. Errors are correlated within about this many, and count as independent beyond
DOUBT = 2.0  # standard errors, within which the networks' advantage counts for nothing
SPREAD_BINS = 8_000


class Opinions(NamedTuple):
    """Two estimates of some bins. ``variance`` is the filter's, and ``excess`` the part beyond its usual."""

    kalman: Floats
    networks: Floats
    variance: Floats
    excess: Floats

    def pooled(self, weight: float) -> Floats:
        return self.kalman + weight * (self.networks - self.kalman)


def sum_agreement(opinions: Opinions, y: Floats) -> Floats:
    """``[Σa, Σb, Σa², Σab, Σb², 1 for each]`` over stretches of bins, where Σa / Σb is the best weight."""
    gap, starts = opinions.networks - opinions.kalman, np.arange(0, len(y), STRETCH)
    a, b = (np.add.reduceat((gap * other).sum(axis=1), starts) for other in (y - opinions.kalman, gap))
    return np.array([a.sum(), b.sum(), a @ a, a @ b, b @ b, len(a)])


def network_weight(sums: Floats) -> float:
    """The least-squares weight on the networks, shrunk toward 0 by its standard error."""
    a, b, aa, ab, bb, n_stretches = sums
    if a <= 0 or n_stretches < 4:
        return 0.0
    weight = a / b
    variance = (aa - 2 * weight * ab + weight**2 * bb) / b**2 * n_stretches / (n_stretches - 1)
    return float(np.clip(weight - DOUBT**2 * variance / weight, 0, 1))


@dataclass(frozen=True, eq=False, repr=False)
class Spread:
    """The covariance of the errors: variances that follow the movement, and one ``correlation``.

    A dimension's variance is its ``weights`` on: 1; the estimate's square, that
    above the ``lowest`` value, and the mean square of all dimensions; the mean squared gap between the two
    opinions; and the filter's variance. Training seldom shows what losing most neurons does, so the
    filter's excess is added too, times its share of the filter's variance.
    """

    weights: Floats  # (dims, 6)
    lowest: Floats  # (dims,)
    correlation: Floats  # (dims, dims)

    @classmethod
    def fit(cls, opinions: Opinions, weight: float, y: Floats, earlier: Self | None, share: float) -> Self:
        """The one whose ellipses hold 90% of these bins, averaged by their ``share`` with an ``earlier``."""
        some = slice(None, None, len(y) // SPREAD_BINS + 1)
        opinions, y, dims = Opinions(*(each[some] for each in opinions)), y[some], y.shape[1]
        errors, lowest = (
            y - opinions.pooled(weight),
            earlier.lowest if earlier else np.quantile(y, 0.05, axis=0),
        )
        terms = _terms(opinions, weight, lowest)
        weights = np.array([fit_variance(terms[:, k], errors[:, k] ** 2) for k in range(dims)])
        scaled = errors / np.sqrt(np.einsum("tkj,kj->tk", terms, weights))

        def correlation(scaled: Floats) -> Floats:
            own = _correlation(scaled)
            return share * own + (1 - share) * earlier.correlation if earlier else own

        # In many dimensions a correlation fits its own bins far better than others, so it is held out too.
        parts = np.array_split(np.arange(len(y)), 4)
        precisions = [np.linalg.inv(correlation(np.delete(scaled, rows, axis=0))) for rows in parts]
        spread = cls(weights, lowest, correlation(scaled))
        for _ in range(4):  # the excess is not widened, so one step falls short
            z = errors / spread.sd(opinions, weight)
            distances = [
                (z[rows] @ each * z[rows]).sum(axis=1) for rows, each in zip(parts, precisions, strict=True)
            ]
            factor = widening(np.concatenate(distances), dims)
            spread = replace(spread, weights=np.maximum(factor * spread.weights, 1e-18))
        if earlier:
            return replace(spread, weights=share * spread.weights + (1 - share) * earlier.weights)
        return spread

    def sd(self, opinions: Opinions, weight: float) -> Floats:
        terms = _terms(opinions, weight, self.lowest)
        unforeseen = opinions.excess**2 / (opinions.variance + 1e-300)
        return np.sqrt(np.einsum("tkj,kj->tk", terms, self.weights) + unforeseen)


def _correlation(errors: Floats) -> Floats:
    """Shrunk toward none, as if four bins made one independent sample."""
    n_bins, dims = errors.shape
    products = errors.T @ errors + 1e-9 * np.eye(dims)
    correlation = products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))
    return correlation + dims / (dims + n_bins / 4) * (np.eye(dims) - correlation)


def _terms(opinions: Opinions, weight: float, lowest: Floats) -> Floats:
    """(bins, dims, 6)"""
    mean, gap = opinions.pooled(weight), opinions.networks - opinions.kalman
    squares = mean**2 + opinions.excess  # an estimate from fewer neurons is smaller, but the movement is not
    above = (mean - lowest).clip(0) ** 2 + opinions.excess
    overall = (each.mean(axis=1, keepdims=True) for each in (squares, gap**2))
    return np.stack(np.broadcast_arrays(1.0, squares, above, *overall, opinions.variance), axis=2)
