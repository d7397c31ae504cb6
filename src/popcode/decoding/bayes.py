"""What the discrete and continuous decoders share: all but the meaning of a point."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from ..core.activity import label_neurons, read_activity
from ..core.checks import Floats, Indices, check_option, check_paired, check_prior, per_row, row_weights
from ..core.evidence import Evidence
from ..core.parallel import single_threaded_blas
from ..core.softmax import check_possible, most_probable, safe_log
from ..encoding.noise import Noise
from .learning.attribution import neuron_evidence
from .learning.curves import Curves, KnownCurves, check_known_rates
from .learning.inner_folds import group_keys
from .learning.learner import Folds, Learner, needs_counts
from .learning.model import Model
from .learning.sums import Rows
from .learning.trainer import Batch, Trainer
from .learning.training import Training
from .streaming import StatelessStream, Stream

NOISES = ("auto", "poisson", "gaussian", "negative_binomial", "correlated")
_NUMBERS = (float, int, np.number)


class BayesDecoder(BaseEstimator, ABC):
    """A likelihood over points, learned from sums or given, with a prior."""

    noise: str | Noise
    prior: Any
    calibrate: bool
    tuning: Any
    cv: Any
    duration: float
    units: str
    training_: Training

    _point_name: str
    __metadata_request__fit = {"groups": True, "duration": True}  # noqa: RUF012
    __metadata_request__partial_fit = {"groups": True, "duration": True}  # noqa: RUF012
    __metadata_request__predict = {"duration": True}  # noqa: RUF012
    __metadata_request__score = {"duration": True}  # noqa: RUF012

    @abstractmethod
    def _read_targets(self, y: Any, weights: Floats, reset: bool, **options: Any) -> tuple[Indices, Floats]:
        """Each row's point, and its weight, which is zero if it has no target."""

    @abstractmethod
    def _n_points(self) -> int: ...

    @abstractmethod
    def _points_of(self, y: Any) -> Indices: ...

    @abstractmethod
    def _known_rates(self) -> Floats:
        """``tuning`` at each point, (neurons, points)."""

    @abstractmethod
    def _learned_curves(self, folds: Folds) -> tuple[Curves, np.ndarray | None]:
        """How to estimate curves, and the points that they reach. None: those that training visited."""

    @abstractmethod
    def _occupancy(self, folds: Folds) -> Callable[[Floats], Floats]: ...

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        duration: ArrayLike | None = None,
    ) -> Self:
        """Learn the tuning, the noise and the calibration.

        Parameters
        ----------
        X : (samples, neurons) array, DataFrame, sparse matrix, TsdFrame, HDF5 data set or Dask array
            NaN where a neuron was not recorded.
        y : (samples,) or (samples, dims) array_like
        sample_weight : (samples,) array_like, optional
            A weight of 2 is the row twice.
        groups : (samples,) array_like, optional
            Rows that inner splits must keep together, such as one trial's bins. Without it, splits are
            contiguous blocks.
        duration : float or (samples,) array_like, optional
            Each row's length in seconds, in place of the decoder's own ``duration``.
        """
        self._fit(X, y, sample_weight, groups, duration, resume=False)
        return self

    def _fit_with_folds(self, X: Any, y: Any, groups: Any, duration: Any) -> tuple[Indices, dict[int, Self]]:
        """Fit. Returns each row's inner fold and, for each fold, the decoder without it, by subtraction."""
        batch, learner = self._fit(X, y, None, groups, duration, resume=False, with_folds=True)
        others = {fold: copy(self) for fold in learner.folds.used}
        for fold, other in others.items():
            other.model_ = learner.learn_without(fold, self.model_.powers)
        return batch.rows.fold, others

    def _fit(
        self,
        X: Any,
        y: Any,
        weights: Any,
        groups: Any,
        duration: Any,
        resume: bool,
        with_folds: bool = False,
        **options: Any,
    ) -> tuple[Batch, Learner]:
        before = dict(vars(self))
        try:
            resume = resume and getattr(self, "training_", None) is not None
            batch = self._read_batch(X, y, weights, groups, duration, not resume, **options)
            # The matrices are small, and BLAS's idle threads would spin against ours.
            with single_threaded_blas():
                trainer = self._trainer(with_folds)
                self.training_ = trainer.resume(self.training_, batch) if resume else trainer.start(batch)
                learner = self._learner()
                self.model_ = learner.learn()
            self.prior_  # noqa: B018  a wrong prior should fail here, not at the first prediction
        except BaseException:  # a failed fit leaves the decoder as it was, not half of each
            self.__dict__ = before
            raise
        return batch, learner

    def _read_batch(
        self, X: Any, y: Any, weights: Any, groups: Any, duration: Any, reset: bool, **options: Any
    ) -> Batch:
        if not isinstance(self.noise, Noise):
            check_option("noise", self.noise, NOISES)
        if not isinstance(self.calibrate, bool | np.bool_):
            raise ValueError(f"calibrate must be True or False, but got {self.calibrate!r}.")
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        activity = read_activity(self, X, reset=reset)
        n_rows = len(activity)
        check_paired(np.asarray(y), n_rows)
        points, weights = self._read_targets(y, row_weights(weights, n_rows), reset, **options)
        if reset and not weights.any():
            raise ValueError("There is nothing to fit: every row has a sample_weight of zero, or no target.")
        if reset:
            self.fit_duration_ = 1.0  # forget the last fit's
        rows = Rows(points, np.zeros(n_rows, dtype=np.intp), weights, self._seconds(duration, n_rows))
        if reset and duration is not None:
            self.fit_duration_ = float(np.median(rows.seconds))
        return Batch(activity, rows, self._in_hz(), None if groups is None else group_keys(groups, n_rows))

    def _trainer(self, with_folds: bool) -> Trainer:
        return Trainer(
            n_points=self._n_points(),
            cv=(5 if self.cv is None else self.cv) if with_folds or self._cross_validates() else None,
            classes=self._point_name == "class",
            is_stratified=self._is_stratified,
            shared=self.noise in ("auto", "correlated"),
            keep_origin=self.tuning is not None or isinstance(self.noise, Noise),
            counts_only=needs_counts(self.noise),
            is_plain=self._has_plain_means(),
        )

    def _has_plain_means(self) -> bool:
        return False

    def _is_stratified(self, points: Indices) -> bool:
        return True

    def _cross_validates(self) -> bool:
        return bool(self.calibrate) or self.noise == "auto"

    def _learner(self) -> Learner:
        folds = Folds(self.training_)
        if self.tuning is None:
            curves, reach = self._learned_curves(folds)
        else:
            rates, reach = self._checked_rates()
            curves = KnownCurves(rates)
        return Learner(folds, curves, self._occupancy(folds), reach, self.noise, bool(self.calibrate))

    def _checked_rates(self) -> tuple[Floats, np.ndarray]:
        """The known rates with no NaN left, and which points have any."""
        shape = getattr(self, "n_features_in_", None), self._n_points()
        return check_known_rates(self._known_rates(), *shape, needs_counts(self.noise))

    def _make_ready(self, labels: np.ndarray | None = None) -> Self:
        """Finish a decoder whose tuning and noise are both given."""
        if not isinstance(self.noise, Noise):
            raise ValueError(
                f"With no fit, noise must be an object such as PoissonNoise(), but got {self.noise!r}."
            )
        rates, possible = self._checked_rates()
        label_neurons(self, len(rates), labels)
        self.model_ = Model(
            rates,
            possible,
            possible / possible.sum(),
            [repr(self.noise)],
            np.ones(1),
            self.noise.counts_only,
            self.noise,
        )
        self.model_.scorer.kernel(self._seconds(None, 1)[0]), self._in_hz(), self.prior_
        return self

    @property
    def prior_(self) -> Floats:
        """The probability of each point before any activity is seen. It follows ``prior``, with no refit."""
        model = self._model()
        if not isinstance(self.prior, str):
            return check_prior(self._given_prior(), len(model.possible), self._point_name)
        if check_option("prior", self.prior, ("empirical", "uniform")) == "empirical":
            return model.occupancy
        return self._uniform_prior()

    def _given_prior(self) -> Any:
        return self.prior

    def _uniform_prior(self) -> Floats:
        return self.model_.possible / self.model_.possible.sum()

    @property
    def duration_(self) -> float:
        """The seconds in a row for which no duration is given.

        That is ``duration`` or, if it was left at 1, the median of the durations that ``fit`` was given.
        """
        self._model()
        return self._row_length()

    @property
    def rates_(self) -> Floats:
        """The tuning curves in Hz, (neurons, points). NaN at a point that can't be decoded."""
        return np.where(self._model().possible, self.model_.rates, np.nan)

    @property
    def noise_weights_(self) -> dict[str, float]:
        """The power to which each noise model's likelihood is raised: what the fit chose."""
        weights = dict.fromkeys(self._model().names, 0.0)
        for name, power in zip(self.model_.names, self.model_.powers, strict=True):
            weights[name] += float(power)
        return weights

    @property
    def temperature_(self) -> float:
        """What the log-likelihood is divided by. Above 1, the noise models were too sure of themselves."""
        return 1 / float(self._model().powers.sum())

    def log_likelihood(self, X: Any, duration: ArrayLike | None = None) -> Floats:
        """The calibrated evidence without the prior, (samples, points), up to a constant in each row."""
        return self._evidence(X, duration).table()

    def neuron_evidence(
        self, X: Any, y: ArrayLike | None = None, duration: ArrayLike | None = None
    ) -> Floats:
        """Each neuron's share of the evidence in nats, (samples, neurons).

        A row sums to the log-likelihood at ``y`` (by default, at the most probable point) less its mean
        under the prior. Noise that neurons share is split among them. A missing neuron's share is zero.
        """
        evidence, prior = self._evidence(X, duration), self.prior_
        if y is None:
            points = np.asarray(evidence.summarize(None, partial(best_points, safe_log(prior))))
        else:
            check_paired(points := self._points_of(y), len(evidence))
        return neuron_evidence(evidence, points, prior * self.model_.possible)

    def stream(self) -> Stream:
        """A live decoder, whose ``step`` takes one bin and returns what ``predict`` would."""
        return StatelessStream(self)

    def _model(self) -> Model:
        try:
            return self.model_
        except AttributeError:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.") from None

    def _in_hz(self) -> bool:
        return check_option("units", self.units, ("counts", "hz")) == "hz"

    def _row_length(self) -> float:
        left_alone = isinstance(self.duration, _NUMBERS) and self.duration == 1
        return getattr(self, "fit_duration_", 1.0) if left_alone else self.duration

    def _seconds(self, duration: Any, n_rows: int) -> Floats:
        return per_row("duration", self._row_length() if duration is None else duration, n_rows, above=True)

    def _evidence(self, X: Any, duration: ArrayLike | None = None) -> Evidence:
        model, activity = self._model(), read_activity(self, X)
        return Evidence(model.scorer, activity, self._seconds(duration, len(activity)), self._in_hz())

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.input_tags.positive_only = needs_counts(self.noise)
        return tags


def best_points(log_prior: Floats, log_likelihood: Floats) -> Indices:
    points, peaks = most_probable(log_likelihood, log_prior)
    check_possible(peaks)
    return points
