"""Tuning curves from sums: each neuron's noisy means, pulled toward what the rest of the data suggest."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ...core.checks import Floats, check_range
from ...core.softmax import normalize
from ...kernels.compiled import compiled
from .moments import Moments, over_points, ratio

_VARIANCE_ROWS = 20.0  # a point's own variance counts as much as the neuron's after this many rows


class Curves(ABC):
    """A way to estimate a feature's mean and variance at each point, as (..., neurons, points)."""

    automatic = True  # False: the user said what the curves are, or how far to shrink them

    @abstractmethod
    def means(self, moments: Moments) -> Floats: ...

    def neighborhood(self, sums: Floats) -> Floats:
        """Each point's sums together with those of the points that resemble it."""
        return sums

    def variances(self, moments: Moments, means: Floats, rows: float = _VARIANCE_ROWS) -> Floats:
        """The variance at each point, pulled toward the neuron's own by ``rows`` rows' worth."""
        squares = moments.squares_about(means)
        pooled = ratio(over_points(squares), over_points(moments.rows))
        squares, own_rows = self.neighborhood(squares), self.neighborhood(moments.rows)
        return np.where(own_rows + rows > 0, ratio(squares + rows * pooled, own_rows + rows), pooled)


@dataclass(frozen=True)
class KnownCurves(Curves):
    """Curves that the user gave."""

    rates: Floats
    automatic = False

    def means(self, moments: Moments) -> Floats:
        return self.rates


def check_known_rates(
    rates: Floats, n_neurons: int | None, n_points: int, counts_only: bool
) -> tuple[Floats, np.ndarray]:
    """A user's (neurons, points) rates with no NaN left, and which points are possible."""
    wanted = n_neurons or len(rates), n_points
    if rates.shape != wanted or not rates.size:
        raise ValueError(f"tuning must give (neurons, points) = {wanted} rates, but gives {rates.shape}.")
    known = ~np.isnan(rates)
    check_range("A rate in tuning", rates[known], 0 if counts_only else -np.inf)
    # A neuron without any curve is left out by a flat one. A point that lacks any other is impossible.
    possible = np.asarray(known[known.any(axis=1)].all(axis=0)) & known.any()
    if not possible.any():
        raise ValueError("tuning is NaN at every point; at least one point must have every neuron's rate.")
    typical = np.where(known, rates, 0).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
    return np.where(known, rates, typical[:, None]), possible


@dataclass(frozen=True)
class FixedShrinkage(Curves):
    """Each point's own statistics, with ``rows`` imaginary rows of the neuron's overall ones."""

    rows: float
    automatic = False

    def means(self, moments: Moments) -> Floats:
        if not self.rows:
            return moments.means
        grand = moments.grand_mean
        return grand + (moments.means - grand) * moments.rows / (moments.rows + self.rows)

    def variances(self, moments: Moments, means: Floats, rows: float = 0.0) -> Floats:
        return super().variances(moments, means, self.rows)


class EmpiricalBayes(Curves):
    """Shrinks each neuron's class means by its own signal-to-noise ratio.

    A neuron's differences between classes are drawn from N(0, τ K). The population gives both the
    distribution of τ (most neurons are untuned) and K (neighboring directions draw similar responses).
    """

    _SIGNALS = np.r_[0, np.geomspace(0.002, 1e4, 25)]  # τ, in noise variances of one row

    def means(self, moments: Moments) -> Floats:
        grand, variance = moments.grand_mean, moments.noise_variance
        precision = np.sqrt(ratio(moments.seconds, variance))
        scores = (moments.means - grand) * precision
        varying, rows = variance[:, 0] > 0, moments.rows.mean(axis=0)
        if varying.any() and np.count_nonzero(rows) > 1:
            patterns, strengths = self._patterns(scores[varying], rows)
            along = scores[varying] @ patterns
            scores[varying] = (along * self._kept(along, strengths * rows.mean())) @ patterns.T
        means = np.maximum(grand + moments.trust * ratio(scores, precision), 0)
        # One imaginary spike at the grand mean keeps every rate above zero.
        one_spike = ratio(variance, grand**2)
        return grand + (means - grand) * ratio(moments.seconds, moments.seconds + one_spike)

    @staticmethod
    def _patterns(scores: Floats, rows: Floats) -> tuple[Floats, Floats]:
        """K's eigenvectors and eigenvalues, among the contrasts between classes."""
        contrasts = np.linalg.svd(np.sqrt(rows)[None])[2][1:].T
        scores = scores @ contrasts
        say = 1 / np.maximum((scores**2).mean(axis=1, keepdims=True), 1)  # no one neuron decides
        sizes, directions = np.linalg.eigh(scores.T @ (say * scores))
        sizes = np.maximum(sizes - say.sum(), 0)
        learned = (directions * ratio(sizes, sizes.mean())) @ directions.T
        unrelated = (contrasts.T * rows / rows.mean()) @ contrasts
        sizes, directions = np.linalg.eigh(0.9 * learned + 0.1 * unrelated)
        return contrasts @ directions, np.maximum(sizes, 0)

    def _kept(self, scores: Floats, strengths: Floats) -> Floats:
        """The share of each score that is signal, averaged over the neuron's posterior for τ."""
        total = 1 + self._SIGNALS[:, None] * strengths
        likelihood = -0.5 * (scores**2 @ (1 / total).T + np.log(total).sum(axis=1))
        normalize(likelihood, np.zeros(len(total)))
        return _under_learned_prior(likelihood) @ (1 - 1 / total)


@compiled(fastmath=("contract", "reassoc"))
def _under_learned_prior(likelihood: Floats) -> Floats:
    """Each row's posterior over the columns, under the prior that expectation-maximization finds for all."""
    n_rows, n_columns = likelihood.shape
    posterior, frequency = np.empty_like(likelihood), np.ones(n_columns)
    for _ in range(21):
        for i in range(n_rows):
            total = 0.0
            for j in range(n_columns):
                total += likelihood[i, j] * frequency[j]
            for j in range(n_columns):
                posterior[i, j] = likelihood[i, j] * frequency[j] * (1 / total)
        frequency[:] = 0.05
        for i in range(n_rows):
            for j in range(n_columns):
                frequency[j] += posterior[i, j]
    return posterior
