"""The linear decoder that takes the place of a self-tuning one in a permutation test.

A permutation test is exact for any statistic, as long as the real and the permuted targets are treated
alike. So the tuning can't be done once, on the real targets, and kept: they would have an edge. Doing it
for each permutation takes a thousand cross-validations. This decoder learns what it can without the targets,
and the rest by a formula. It is built to find the codes that the default decoders find.
"""

from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.utils.extmath import randomized_svd

from ..core.activity import as_activity
from ..core.checks import Floats
from ..core.naive_bayes import safe_log
from ..decoding.continuous import ContinuousDecoder
from ..decoding.discrete import DiscreteDecoder
from ..decoding.kalman import KalmanDecoder
from ..decoding.sequence import SequenceDecoder
from ..kernels.permutations import add_products
from ..likelihood.statistics import ratio
from .closed_form import ClosedForm, Weights, training_sums
from .nulls import Permutations
from .problem import Outcomes, Problem

_MOST_SHARED = 30  # directions of shared variability: drift, gain and a few dozen more
# The weight of a neuron that doesn't stand out from chance, beside 1 for one that does. It trades the power
# for many weakly tuned neurons against that for a few strongly tuned ones.
_LEAST_WEIGHT = 0.15


def tunes_itself(estimator: Any) -> bool:
    """Whether this is one of our decoders, as we wrote it, and chooses its settings by inner folds."""
    if type(estimator) is SequenceDecoder:
        return tunes_itself(estimator.decoder)
    if type(estimator) in (DiscreteDecoder, ContinuousDecoder):
        is_learned = estimator.tuning is None and isinstance(estimator.noise, str)
        return is_learned and bool(estimator.calibrate or estimator.noise == "auto")
    return type(estimator) is KalmanDecoder


class LinearStandIn(ClosedForm):
    """Linear discriminant analysis of classes, or regression of continuous targets, on whitened activity.

    ``equal_priors`` is for a score that weighs the classes equally.
    """

    def __init__(self, x: Floats, problem: Problem, equal_priors: bool) -> None:
        self.x = np.column_stack([x, np.ones(len(x))])  # the ones sum the targets, and count the rows
        self.targets, self.equal_priors = problem.targets, equal_priors

    @classmethod
    def of_each(cls, problems: list[Problem], equal_priors: bool) -> "list[LinearStandIn]":
        """For the time bins of one problem."""
        return [cls(_whiten(_standardize(each)), each, equal_priors) for each in problems]

    def learn(self, permutations: Permutations) -> Weights:
        targets, splits = permutations.targets, permutations.splits
        if targets.classes is not None:
            y = np.eye(len(targets.classes))[targets.values]
        else:
            y = targets.as_regressors()
            center, sd = y.mean(axis=0), y.std(axis=0)
            y = np.column_stack([ratio(y - center, sd), np.ones(len(y))])
        sums = np.zeros((len(permutations), splits.tests.shape[1], y.shape[1], self.x.shape[1]))
        add_products(self.x, y, permutations.sources, splits.folds, sums)
        shares = sums[..., -1].sum(axis=1, keepdims=True) / len(y)  # not a split's, which lacks its tests
        sums = training_sums(splits, sums)
        if targets.classes is not None:
            total, n_rows = sums.sum(axis=2, keepdims=True), sums[..., -1:]
        else:
            sums, total = sums[:, :, :-1], sums[:, :, -1:]
            n_rows = total[..., -1:]
        x_mean = total / total[..., -1:]
        # Each class's mean less the grand mean, or each target's covariance with the activity.
        effects = ratio(sums - sums[..., -1:] * x_mean, n_rows)
        trust = _neuron_weights(effects, n_rows, y.shape[1] - 1)
        linear = trust * effects
        if targets.classes is None:
            linear /= 2 * _noise_edge(self.x)  # so that the estimates can't overshoot
            bias = sums[..., -1] / n_rows[..., 0] - (linear * x_mean).sum(axis=3)
            return Weights(linear * sd[:, None], None, bias * sd + center)
        log_prior = safe_log((n_rows[..., 0] > 0) * (1.0 if self.equal_priors else shares))
        # A rare class's mean is noisier, and so farther out by chance, which is not held against it.
        squares = effects**2 - ratio(1.0, n_rows)
        bias = _LEAST_WEIGHT * log_prior - (linear * x_mean + trust * squares / 2).sum(axis=3)
        return Weights(linear, None, bias)

    def _outcomes(self, outputs: Floats, uncertainty: bool) -> Outcomes:
        if self.targets.classes is not None:
            return super()._outcomes(outputs, uncertainty)
        return {"prediction": self.targets.from_regressors(outputs)}


def _neuron_weights(effects: Floats, n_rows: Floats, degrees_of_freedom: int) -> Floats:
    """Near 1 for a neuron whose χ² passes about the largest that chance gives among this many."""
    chi_square = (n_rows * effects**2).sum(axis=2, keepdims=True)
    log_n = np.log(effects.shape[3])
    by_chance = degrees_of_freedom + 2 * np.sqrt((degrees_of_freedom - 1) * log_n) + 2 * log_n
    return _LEAST_WEIGHT + (1 - _LEAST_WEIGHT) * expit((chi_square - by_chance) / 2)


def _standardize(problem: Problem) -> Floats:
    """Each neuron's deviation from its mean rate, in sds, whatever a row's length. Missing values are 0."""
    x = as_activity(problem.X)[0].rows()
    seconds = np.ones((len(x), 1)) if problem.duration is None else problem.duration[:, None]
    if getattr(getattr(problem.estimator, "decoder", problem.estimator), "units", None) == "hz":
        x = x * seconds
    is_recorded = ~np.isnan(x)
    x = x - seconds * np.nan_to_num(np.fmin.reduce(x / seconds, axis=0))  # a constant becomes exactly 0
    rate = ratio(np.nansum(x, axis=0), seconds[:, 0] @ is_recorded)
    residuals = np.where(is_recorded, x - rate * seconds, 0) / np.sqrt(seconds)
    return ratio(residuals, residuals.std(axis=0))


def _whiten(z: Floats) -> Floats:
    """Damp the directions that neurons share, as ridge regression does with a penalty of `_noise_edge`.

    None keeps more than twice that variance. Whitening them fully would sink a strong code, which is one of
    them, below the noise.
    """
    if not z.any():
        return z
    _, singular_values, directions = randomized_svd(z, min(_MOST_SHARED, *z.shape), n_iter=2, random_state=0)
    variances, edge = singular_values**2 / len(z), _noise_edge(z)
    kept = np.sqrt(np.minimum(2 * edge / (variances + edge), 1))
    return z - (z @ directions.T * (1 - kept)) @ directions


def _noise_edge(z: Floats) -> float:
    """The largest variance along any direction that independent neurons show (Marchenko and Pastur)."""
    return (1 + np.sqrt(z.shape[1] / len(z))) ** 2
