"""Decoders whose fit is a formula of sums, so that many permutations are cross-validated at once.

One pass sums the activity of each fold. A split's training sums are those of its folds, the formula turns
them into weights, and a second pass scores the test rows.
"""

import numbers
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.base import clone

from ..core.activity import as_activity
from ..core.checks import Floats, Indices
from ..core.naive_bayes import safe_log
from ..decoding.discrete import DiscreteDecoder
from ..kernels.permutations import add_by_cell, gaussian_weights, poisson_weights, score_tests
from ..likelihood.matrix_form import RATE_FLOOR
from ..likelihood.noise_models import NoiseModels
from ..likelihood.shrinkage import FixedShrinkage
from ..likelihood.statistics import Moments
from .folds import Splits
from .nulls import Permutations
from .problem import Outcomes, Problem

_INDEPENDENT_NOISES = ("poisson", "gaussian", "negative_binomial")
_MOST_CELLS = 2**22  # beyond this, the copy of X costs more memory than the speed is worth


class Weights(NamedTuple):
    """Each output is ``linear @ x + quadratic @ x² + bias``. Axes: permutations, splits, outputs, neurons."""

    linear: Floats
    quadratic: Floats | None
    bias: Floats


class ClosedForm(ABC):
    """A decoder of the activity ``x``, (rows, neurons)."""

    x: Floats

    @abstractmethod
    def learn(self, permutations: Permutations) -> Weights: ...

    def decode(self, weights: Weights, splits: Indices, rows: Indices, uncertainty: bool) -> Outcomes:
        """The outcome of each test, where the weights may have been learned in another time bin."""
        outputs = np.empty((*rows.shape, weights.bias.shape[2]))
        score_tests(self.x, *weights, splits, rows, outputs)
        return self._outcomes(outputs, uncertainty)

    def _outcomes(self, log_posterior: Floats, uncertainty: bool) -> Outcomes:
        if log_posterior.shape[2] == 2:  # argmax is slow along so short an axis
            prediction = {"prediction": (log_posterior[..., 1] > log_posterior[..., 0]).astype(np.intp)}
        else:
            prediction = {"prediction": log_posterior.argmax(axis=2)}
        return prediction | {"probability": softmax(log_posterior, axis=2)} if uncertainty else prediction


def training_sums(splits: Splits, by_fold: np.ndarray) -> Floats:
    """Sums by fold, (permutations, folds, ...), as the sums over each split's training rows."""
    flat = splits.trains.astype(np.float64) @ by_fold.reshape(*by_fold.shape[:2], -1)
    return flat.reshape(len(by_fold), len(splits), *by_fold.shape[2:])


class NaiveBayes(ClosedForm):
    """A `DiscreteDecoder` with independent noise, a fixed shrinkage and no calibration. It gives the same."""

    def __init__(self, decoder: DiscreteDecoder, activity: Floats, origin: Floats) -> None:
        self.decoder, self.origin = decoder, origin
        self.x = activity - origin  # so that a large offset doesn't swallow the variance

    @classmethod
    def of_each(cls, problems: list[Problem]) -> "list[NaiveBayes] | None":
        """For the time bins of one problem. None unless it has such a decoder, one duration and no NaN."""
        first = problems[0]
        if not (_is_fixed_formula(first.estimator) and first.duration is None and first.X.ndim == 2):
            return None
        n_cells = first.splits.tests.shape[1] * len(first.targets.classes)  # type: ignore[arg-type]
        if max(max(each.X.shape[0], n_cells) * each.X.shape[1] for each in problems) > _MOST_CELLS:
            return None
        activities = [as_activity(each.X)[0].rows() for each in problems]
        lowest = np.min([each.min(axis=0) for each in activities], axis=0)
        if np.isnan(lowest).any():
            return None
        most_negative = min(activities, key=np.min)
        decoder = clone(first.estimator).fit(most_negative, first.targets.given)  # checks settings and signs
        return [cls(decoder, each, lowest) for each in activities]

    def learn(self, permutations: Permutations) -> Weights:
        splits, n_classes = permutations.splits, len(self.decoder.classes_)
        n_cells = splits.tests.shape[1] * n_classes
        cells = splits.folds * n_classes + permutations.targets.values[permutations.sources]
        is_poisson = self.decoder.noise == "poisson"  # which needs no squares
        sums = np.zeros((2 - is_poisson, len(cells), n_cells, self.x.shape[1]))
        add_by_cell(self.x, cells, sums[0], None if is_poisson else sums[1])
        by_fold = np.bincount(
            (cells + n_cells * np.arange(len(cells))[:, None]).ravel(), None, len(cells) * n_cells
        )
        counts = training_sums(splits, by_fold.reshape(len(cells), -1, n_classes))
        formula: Any = getattr(self, f"_{self.decoder.noise}")
        by_class = sums.reshape(*sums.shape[:2], -1, n_classes, self.x.shape[1])
        weights = formula(counts, *(training_sums(splits, each) for each in by_class))
        is_empirical = np.array_equal(self.decoder.prior, "empirical")
        log_prior = safe_log(counts if is_empirical else (counts > 0) * self.decoder.prior_)
        return weights._replace(bias=weights.bias + log_prior)

    def _poisson(self, counts: Floats, first: Floats) -> Weights:
        decoder, bias = self.decoder, np.empty(counts.shape)
        to_count = decoder.duration if decoder.units == "hz" else 1.0
        counts, linear, flat_bias = (each.reshape(-1, *each.shape[2:]) for each in (counts, first, bias))
        floor = RATE_FLOOR * decoder.duration / to_count
        poisson_weights(counts, linear, self.origin, float(decoder.shrinkage), floor, flat_bias)
        first *= to_count
        return Weights(first, None, bias * to_count)

    def _gaussian(self, counts: Floats, first: Floats, second: Floats) -> Weights:
        bias = np.empty(counts.shape)
        counts, linear, quadratic, flat_bias = (
            each.reshape(-1, *each.shape[2:]) for each in (counts, first, second, bias)
        )
        gaussian_weights(counts, linear, quadratic, float(self.decoder.shrinkage), flat_bias)
        return Weights(first, second, bias)

    def _negative_binomial(self, counts: Floats, first: Floats, second: Floats) -> Weights:
        """By the decoder's own formulas, which take rates in Hz as (..., neurons, classes)."""
        seconds = self.decoder.duration
        to_hz = 1 if self.decoder.units == "hz" else 1 / seconds
        n_rows, first, second = counts[:, :, None], first.swapaxes(2, 3), second.swapaxes(2, 3)
        moments = Moments(
            n_rows,
            n_rows * seconds,
            first * (seconds * to_hz),
            second * (seconds * to_hz**2),
            to_hz * self.origin[:, None],
        )
        models = NoiseModels(moments, FixedShrinkage(float(self.decoder.shrinkage)))
        weights = models.negative_binomial().weights
        linear = np.ascontiguousarray(weights["rate"].swapaxes(2, 3)) * (seconds * to_hz)
        return Weights(linear, None, seconds * weights["exposure"].sum(axis=2) + linear @ self.origin)


def _is_fixed_formula(decoder: Any) -> bool:
    return (
        type(decoder) is DiscreteDecoder
        and decoder.noise in _INDEPENDENT_NOISES
        and isinstance(decoder.shrinkage, numbers.Real)
        and not decoder.calibrate
        and decoder.tuning is None
    )
