"""Cross-validation of many labelings at once, for the decoders that are a fixed formula of their sums."""

import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import clone

from ..core.activity import as_activity
from ..core.checks import Floats, Indices
from ..core.folds import first_rows
from ..core.naive_bayes import safe_log
from ..decoding.discrete import DiscreteDecoder
from ..kernels.permutations import add_rows, decode_test_rows
from ..likelihood.matrix_form import MatrixForm
from ..likelihood.noise_models import NoiseModels
from ..likelihood.shrinkage import FixedShrinkage
from ..likelihood.statistics import Moments
from .folds import TEST, TRAIN
from .task import Outcomes, Task

_INDEPENDENT_NOISES = ("poisson", "gaussian", "negative_binomial")
_BATCH_CELLS = 2**15  # parameters learned at a time: enough to hide NumPy's overhead, and still in cache
_MOST_CELLS = 2**22  # beyond this, the copies of X cost more memory than the speed is worth


class SummedFolds:
    """Naive Bayes on every fold of a batch of permutations, with no estimator built for any.

    Rows with the same role in every fold form a *block*. One pass sums each block's classes, a fold's
    training sums are those of its blocks, and the decoder's own formulas turn them into likelihoods.
    """

    def __init__(self, task: Task, decoder: DiscreteDecoder, rates: Floats) -> None:
        self.classes, self.decoder = task.targets.values, decoder
        self.lowest = rates.min(axis=0)
        self.terms = np.hstack([rates - self.lowest, (rates - self.lowest) ** 2]) * decoder.duration
        counts, squares = rates * decoder.duration, self.terms[:, rates.shape[1] :]
        self.features = counts, np.hstack([counts, squares])  # those of a `MatrixForm`
        self.constants = {"exposure": decoder.duration, "constant": 1.0}
        self.blocks = np.zeros(len(rates), dtype=np.intp)
        for roles in task.roles:
            self.blocks = pd.factorize(3 * self.blocks + roles)[0]
        patterns, self.n_tests = task.roles[:, first_rows(self.blocks)], int((task.roles == TEST).sum())
        self.is_trained, self.is_tested = (patterns == TRAIN).astype(np.float64), patterns == TEST
        self.n_classes = len(decoder.classes_)
        self.batch_size = max(_BATCH_CELLS // (max(patterns.shape) * self.n_classes * rates.shape[1]), 1)

    @classmethod
    def of(cls, task: Task) -> "SummedFolds | None":
        """None unless the task's estimator is such a decoder, and its rows are complete and of one length."""
        decoder = task.estimator
        if not (_is_fixed_formula(decoder) and task.duration is None and task.X.ndim == 2):
            return None
        if max(task.X.shape[0], len(task.roles) * len(task.targets.classes)) * task.X.shape[1] > _MOST_CELLS:  # type: ignore[arg-type]
            return None
        activity = as_activity(task.X)[0].rows()
        if np.isnan(activity).any():
            return None
        decoder = clone(decoder).fit(activity, task.targets.given)  # checks the settings
        return cls(task, decoder, activity if decoder.units == "hz" else activity / decoder.duration)

    def real_outcomes(self, uncertainty: bool) -> Outcomes:
        """The held-out outcomes of the targets as they are."""
        same_rows = np.arange(len(self.classes))[None]
        return next(self.outcomes(same_rows, same_rows, uncertainty))

    def outcomes(self, target_rows: Indices, fold_rows: Indices, uncertainty: bool) -> Iterator[Outcomes]:
        """The held-out outcomes of each permutation, from (permutations, rows) sources."""
        blocks = self.blocks[fold_rows]
        moments = self._training_moments(self.classes[target_rows], blocks)
        models = NoiseModels(moments, FixedShrinkage(float(self.decoder.shrinkage)))
        features, weights, bias = self._linear_form(getattr(models, str(self.decoder.noise))())
        rows = moments.n_rows[:, :, 0]
        bias += safe_log(
            rows if np.array_equal(self.decoder.prior, "empirical") else (rows > 0) * self.decoder.prior_
        )
        tested = np.empty((len(blocks), self.n_tests), dtype=np.intp)
        log_posterior = np.empty((*tested.shape, self.n_classes))
        decode_test_rows(features, weights, bias, blocks, self.is_tested, tested, log_posterior)
        batch = {"row": tested, "prediction": log_posterior.argmax(axis=2)}
        if uncertainty:
            batch["probability"] = softmax(log_posterior, axis=2)
        return ({name: values[k] for name, values in batch.items()} for k in range(len(blocks)))

    def _training_moments(self, classes: Indices, blocks: Indices) -> Moments:
        """(permutations, folds, neurons, classes), with neurons next to each other in memory for speed."""
        n_folds, n_blocks = self.is_trained.shape
        sums = np.zeros((len(classes), n_blocks * self.n_classes, self.terms.shape[1]))
        counts = np.zeros(sums.shape[:2])
        add_rows(self.terms, blocks * self.n_classes + classes, sums, counts)
        rows, both = (
            (self.is_trained @ each.reshape(len(classes), n_blocks, -1))
            .reshape(len(classes), n_folds, self.n_classes, -1)
            .swapaxes(2, 3)
            for each in (counts, sums)
        )
        first, second = np.split(both, 2, axis=2)
        return Moments(rows, rows * self.decoder.duration, first, second, self.lowest[:, None])

    def _linear_form(self, form: MatrixForm) -> tuple[Floats, Floats, Floats]:
        """Features (rows, features), weights (..., classes, features) and a bias (..., classes)."""
        weights = {name: each.swapaxes(2, 3) for name, each in form.weights.items()}
        varying = [name for name in ("rate", "square") if name in weights]
        bias = sum(
            self.constants[name] * each.sum(axis=3) for name, each in weights.items() if name not in varying
        )
        joined = np.concatenate([weights[name] for name in varying], axis=3)
        return self.features[len(varying) - 1], np.ascontiguousarray(joined), np.ascontiguousarray(bias)


def _is_fixed_formula(decoder: Any) -> bool:
    return (
        type(decoder) is DiscreteDecoder
        and decoder.noise in _INDEPENDENT_NOISES
        and isinstance(decoder.shrinkage, numbers.Real)
        and not decoder.calibrate
        and decoder.tuning is None
    )
