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
from ..core.parallel import single_threaded_blas
from ..decoding.continuous import ContinuousDecoder
from ..decoding.discrete import DiscreteDecoder
from ..decoding.guards.screening import Screening
from ..decoding.kalman import KalmanDecoder
from ..decoding.movement import MovementDecoder
from ..decoding.sequence import SequenceDecoder
from ..kernels.permutations import add_products
from ..likelihood.statistics import ratio
from .closed_form import ClosedForm, Weights, training_sums
from .nulls import Permutations
from .problem import Outcomes, Problem
from .targets import Targets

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
    return type(estimator) in (KalmanDecoder, MovementDecoder)


class LinearStandIn(ClosedForm):
    """Linear discriminant analysis of classes, or regression of continuous targets, on whitened activity.

    ``equal_priors`` is for a score that weighs the classes equally.
    """

    def __init__(self, x: Floats, targets: Targets, equal_priors: bool) -> None:
        self.x = np.column_stack([x, np.ones(len(x))])  # the ones sum the targets, and count the rows
        self.targets, self.equal_priors = targets, equal_priors
        self.per_sd = ratio(1.0, self.x.std(axis=0) * (np.ptp(self.x, axis=0) > 0))
        self.shared, self.damping = _shared_directions((self.x - self.x.mean(axis=0)) * self.per_sd)

    @classmethod
    def of_each(cls, problems: list[Problem], equal_priors: bool) -> "list[LinearStandIn]":
        """For the time bins of one problem. What one learns applies to all."""
        bins = [_without_durations(each) for each in problems]
        origin = bins[0].mean(axis=0)  # so that a large offset costs no precision
        return [cls(x - origin, problems[0].targets, equal_priors) for x in bins]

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
        effects = self._whiten(ratio(sums - sums[..., -1:] * x_mean, n_rows) * self.per_sd)
        trust = _neuron_weights(effects, n_rows, y.shape[1] - 1)
        linear = self._whiten(trust * effects) * self.per_sd
        if targets.classes is None:
            linear /= 2 * _noise_edge(self.x)  # so that the estimates can't overshoot
            bias = sums[..., -1] / n_rows[..., 0] - (linear * x_mean).sum(axis=3)
            return Weights(linear * sd[:, None], None, bias * sd + center)
        log_prior = safe_log((n_rows[..., 0] > 0) * (1.0 if self.equal_priors else shares))
        # A rare class's mean is noisier, and so farther out by chance, which is not held against it.
        squares = effects**2 - ratio(self.per_sd > 0, n_rows)
        bias = _LEAST_WEIGHT * log_prior - (linear * x_mean + trust * squares / 2).sum(axis=3)
        return Weights(linear, None, bias)

    def _whiten(self, z: Floats) -> Floats:
        rows = z.reshape(-1, z.shape[-1])
        return z - ((rows @ self.shared.T * self.damping) @ self.shared).reshape(z.shape)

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


def _without_durations(problem: Problem) -> Floats:
    """Activity whose mean and variance don't depend on a row's length. A missing value becomes the mean."""
    x = _with_artifacts_clipped(problem)
    seconds = np.ones((len(x), 1)) if problem.duration is None else problem.duration[:, None]
    if getattr(getattr(problem.estimator, "decoder", problem.estimator), "units", None) != "hz":
        x = x / seconds
    lowest, is_recorded = np.nan_to_num(np.fmin.reduce(x, axis=0)), ~np.isnan(x)
    x = np.where(is_recorded, x - lowest, 0)  # a constant becomes exactly 0
    rate = ratio(seconds[:, 0] @ x, seconds[:, 0] @ is_recorded)
    return lowest + rate + is_recorded * (x - rate) * np.sqrt(seconds / seconds.mean())


def _with_artifacts_clipped(problem: Problem) -> Floats:
    """The activity, with its gross rows held to the range of the others.

    They are found without the targets, and so could be a rare class's response, which a clipped row keeps.
    """
    activity = as_activity(problem.X)[0]
    x, n_rows = activity.rows(), len(activity)
    gross = Screening(
        activity, np.zeros((n_rows, 1)), True, np.ones(n_rows, bool), problem.duration
    ).artifacts
    if not len(gross):
        return x
    others = np.delete(x, gross, axis=0)
    return x.clip(np.fmin.reduce(others, axis=0), np.fmax.reduce(others, axis=0))


def _shared_directions(z: Floats) -> tuple[Floats, Floats]:
    """The directions that neurons share, (directions, neurons), and the part of each to take out.

    They are damped as by ridge regression with a penalty of `_noise_edge`, so none keeps more than twice that
    variance. Whitening them fully would sink a strong code, which is one of them, below the noise.
    """
    with (
        single_threaded_blas()
    ):  # it alternates between NumPy's and SciPy's, whose threads fight for the cores
        _, singular_values, directions = randomized_svd(
            z, min(_MOST_SHARED, *z.shape), n_iter=2, random_state=0
        )
    variances, edge = singular_values**2 / len(z), _noise_edge(z)
    is_shared = variances > edge
    return directions[is_shared], 1 - np.sqrt(2 * edge / (variances[is_shared] + edge))


def _noise_edge(z: Floats) -> float:
    """The largest variance along any direction that independent neurons show (Marchenko and Pastur)."""
    return (1 + np.sqrt(z.shape[1] / len(z))) ** 2
