"""Tuning curves from sums: each neuron's noisy means, pulled toward what the rest of the data suggest."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ..core.checks import Floats
from .statistics import Moments, over_points, ratio, stacked

_SIGNAL_VARIANCES = np.r_[0, np.geomspace(0.002, 1e4, 25)]  # τ's grid, in noise variances of one row
_EM_STEPS = 20


class CurveEstimator(ABC):
    """A way to estimate a feature's mean and variance at each point, as (..., neurons, points)."""

    automatic = True  # False: the user said what the curves are, or how far to shrink them
    variance_rows = 20.0  # after this many rows, a point's own variance counts as much as the neuron's

    @abstractmethod
    def means(self, moments: Moments) -> Floats: ...

    def means_of_each(self, several: Sequence[Moments]) -> Sequence[Floats]:
        """The `means` of several sets of rows."""
        return [self.means(each) for each in several]

    def neighborhood(self, sums: Floats) -> Floats:
        """Each point's sums together with those of the points that resemble it."""
        return sums

    def variances(self, moments: Moments, means: Floats) -> Floats:
        """The variance at each point, pulled toward the neuron's own by `variance_rows` rows' worth."""
        squares, prior_rows = moments.squares_about(means), self.variance_rows
        pooled = ratio(over_points(squares), over_points(moments.n_rows))
        squares, n_rows = self.neighborhood(squares), self.neighborhood(moments.n_rows) + prior_rows
        return np.where(n_rows > 0, ratio(squares + prior_rows * pooled, n_rows), pooled)


@dataclass(frozen=True)
class KnownCurves(CurveEstimator):
    """Curves that the user gave."""

    rates: Floats
    automatic = False

    def means(self, moments: Moments) -> Floats:
        return self.rates


class FixedShrinkage(CurveEstimator):
    """Each point's own statistics, joined by ``prior_rows`` imaginary rows of the neuron's overall ones."""

    automatic = False

    def __init__(self, prior_rows: float) -> None:
        self.prior_rows = self.variance_rows = prior_rows

    def means(self, moments: Moments) -> Floats:
        if not self.prior_rows:
            return moments.means
        kept = moments.n_rows / (moments.n_rows + self.prior_rows)
        return moments.grand_mean + kept * (moments.means - moments.grand_mean)


class EmpiricalBayes(CurveEstimator):
    """Shrinks each neuron's class means by its own signal-to-noise ratio.

    A neuron's differences between classes are drawn from N(0, τ K). The population gives both the
    distribution of τ (most neurons are untuned) and K (neighboring directions draw similar responses).
    """

    def means(self, moments: Moments) -> Floats:
        grand, variance = moments.grand_mean, moments.noise_variance
        per_standard_error = np.sqrt(ratio(moments.exposure, variance))
        z = (moments.means - grand) * per_standard_error  # 0 for a neuron that doesn't vary
        if z.shape[-1] > 1:
            varies, n_rows = variance > 0, moments.n_rows.mean(axis=-2, keepdims=True)
            patterns, strengths = _class_patterns(z, varies, n_rows)
            along = z @ patterns
            z = (along * _signal_shares(along, varies, strengths)) @ patterns.mT
        means = np.maximum(grand + moments.reliability * ratio(z, per_standard_error), 0)
        # The time in which one spike is expected, spent at the grand mean, keeps every rate above zero.
        one_spike = ratio(variance, grand**2)
        return grand + (means - grand) * ratio(moments.exposure, moments.exposure + one_spike)

    def means_of_each(self, several: Sequence[Moments]) -> Sequence[Floats]:
        """In one call, since a small one's time is nearly all overhead."""
        return list(self.means(stacked(several)))


def _class_patterns(z: Floats, varies: np.ndarray, n_rows: Floats) -> tuple[Floats, Floats]:
    """K's eigenvectors among the contrasts between classes, and its eigenvalues times a class's usual rows.

    ``z`` is (..., neurons, classes), ``varies`` (..., neurons, 1) and ``n_rows`` (..., 1, classes).
    """
    contrasts = np.linalg.svd(np.sqrt(n_rows))[2][..., 1:, :].mT
    z, usual_rows = z @ contrasts, n_rows.mean(axis=-1)
    weight = varies / np.maximum((z**2).mean(axis=-1, keepdims=True), 1)  # so that no one neuron decides
    values, vectors = np.linalg.eigh(z.mT @ (weight * z))
    values = np.maximum(values - weight.sum(axis=-2), 0)  # less what noise alone gives
    learned = (vectors * ratio(values, values.mean(axis=-1, keepdims=True))[..., None, :]) @ vectors.mT
    unrelated = (contrasts.mT * ratio(n_rows, usual_rows[..., None])) @ contrasts
    values, vectors = np.linalg.eigh(0.9 * learned + 0.1 * unrelated)  # no contrast is ruled out
    return contrasts @ vectors, np.maximum(values, 0) * usual_rows


def _signal_shares(z: Floats, varies: np.ndarray, strengths: Floats) -> Floats:
    """The share of each z that is signal, averaged over its neuron's posterior for τ."""
    variances = 1 + _SIGNAL_VARIANCES[:, None] * strengths[..., None, :]
    log_likelihood = -0.5 * (1 / variances @ (z**2).mT + np.log(variances).sum(axis=-1, keepdims=True))
    likelihood = softmax(log_likelihood, axis=-2).mT  # (..., neurons, τ)
    prior = np.ones((*variances.shape[:-1], 1))
    for _ in range(_EM_STEPS):  # expectation-maximization of the population's prior, kept off zero
        prior = 0.05 + prior * (likelihood.mT @ (varies / (likelihood @ prior)))
    return likelihood @ (prior * (1 - 1 / variances)) / (likelihood @ prior)
