"""What the discrete and continuous decoders share: an encoding model, learned or given, as a likelihood."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from numbers import Number
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from ..core.activity import Activity, durations_of, label_neurons, read_activity
from ..core.categories import Categories
from ..core.checks import (
    Floats,
    Indices,
    check_flag,
    check_number,
    check_option,
    check_paired,
    per_row,
    row_weights,
)
from ..core.durations import are_uneven, duration_for, is_same_length
from ..core.folds import group_keys, inner_folds
from ..core.likelihood import LogLikelihoods, takes_tiles
from ..core.naive_bayes import most_probable
from ..core.parallel import allocate, single_threaded_blas
from ..core.spaces import Space
from ..core.sweeps import is_sorted_on
from ..encoding.noise import Noise
from ..likelihood.any_length import NEAR
from ..likelihood.attribution import neuron_evidence
from ..likelihood.fit import COUNT_NOISES, SHARED_NOISES, Fit, Splits
from ..likelihood.model import EncodingModel, check_known_rates
from ..likelihood.shrinkage import CurveEstimator, KnownCurves
from ..likelihood.statistics import Rows
from ..likelihood.training import Batch, Training, spread_evenly
from .guards.channels import ChannelGuard
from .guards.left_out import LeftOut, blanked
from .guards.screening import Screening
from .streaming import StatelessStream, Stream

NOISES = ("auto", "poisson", "gaussian", "negative_binomial", "correlated")


class BayesDecoder(BaseEstimator):
    """Tuning curves and noise over the points of ``space_``.

    A subclass's ``_fit`` reads its targets as points, and then calls `_take_batch` and `_learn`. Its
    predictions all come from `log_likelihood` and ``prior_``, so overriding either changes them.

    ``timing_`` says how long the training rows were: "even", "uneven", or "unknown" if nothing said so or if
    ``duration`` contradicted their timestamps. ``absent_values_`` are those of `Screening`, and count as not
    recorded. ``channel_guard_`` is for whoever sees this decoder's rows as consecutive bins.
    """

    noise: str | Noise
    prior: Any
    calibrate: bool
    robust: bool
    tuning: Any
    cv: Any
    duration: float
    units: str
    space_: Space
    prior_: Floats
    model_: EncodingModel
    training_: Training
    timing_: str
    left_out_: LeftOut
    absent_values_: Floats | None
    channel_guard_: ChannelGuard | None
    _fit: Callable[..., tuple[Indices, Fit]]

    __metadata_request__fit = {"groups": True, "duration": True}  # noqa: RUF012
    __metadata_request__partial_fit = {"groups": True, "duration": True}  # noqa: RUF012
    __metadata_request__predict = {"duration": True}  # noqa: RUF012
    __metadata_request__score = {"duration": True}  # noqa: RUF012

    @takes_tiles
    def log_likelihood(self, X: Any, duration: ArrayLike | None = None) -> Floats:
        """The calibrated evidence without the prior, (samples, points), up to a constant in each row."""
        activity = read_activity(self, X)
        duration = duration_for(self, activity, duration)
        seconds = duration if duration is None else durations_of(duration, len(activity))
        return activity.map(self._tile_scorer(), seconds, self.model_.rates, self.space_.size)

    def _tile_scorer(self) -> Callable[[Floats, Any], Floats]:
        """`log_likelihood` for checked rows, under the present fit and settings."""
        model, in_hz, usual = self.model_, self._in_hz(), self.duration_
        absent = self.absent_values_ if self.robust else None
        model = model if self.robust or model.usual_total is None else replace(model, usual_total=None)
        needs_duration = self.timing_ == "uneven" and self.duration == 1

        def score(x: Floats, duration: Any) -> Floats:
            if duration is None and needs_duration:
                raise ValueError(
                    "This decoder was fitted on rows of unequal length, so it needs these rows' duration. "
                    "Pass duration=, or set one for all rows with set_params(duration=...). scikit-learn's "
                    "cross_val_predict and named scorers can't pass duration on: use popcode.cross_validate."
                )
            seconds = usual if duration is None else duration
            return model.log_likelihood(
                x if absent is None else _recorded(x, absent, seconds / usual), seconds, in_hz
            )

        return score

    def neuron_evidence(
        self, X: Any, y: ArrayLike | None = None, duration: ArrayLike | None = None
    ) -> Floats:
        """Each neuron's share of the evidence in nats, (samples, neurons).

        A row sums to the log-likelihood at ``y`` (by default, at the most probable point) less its mean
        under the prior. Noise that neurons share is split among them. A missing neuron's share is zero. Under
        your own noise class each neuron is scored alone, so the sum holds if neurons are independent.
        """
        activity, prior = read_activity(self, X), self.prior_
        duration = duration_for(self, activity, duration)
        if y is None:
            points = np.asarray(LogLikelihoods(self, X, duration).map(most_probable, np.zeros(1, np.intp)))
        else:
            check_paired(points := self.space_.index(y), len(activity))
        shares = allocate(*activity.shape)

        def fill(rows: slice, x: Floats, seconds: Floats) -> None:
            if self.robust and self.absent_values_ is not None:
                x = _recorded(x, self.absent_values_, seconds / self.duration_)
            rates = Activity(x).rows() / (1 if self._in_hz() else seconds[:, None])
            shares[rows] = neuron_evidence(self.model_, rates, seconds, points[rows], prior)

        activity.each_tile(fill, self._seconds(duration, len(activity)), activity.shape[1])
        return shares

    def stream(self, duration: float | None = None) -> Stream:
        """A live decoder, whose ``step`` takes a bin of ``duration`` seconds and returns its ``predict``."""
        return StatelessStream(self, duration)

    @property
    def duration_(self) -> float:
        """The seconds in a row for which no duration is given.

        That is ``duration`` or, if it was left at 1, the median of the durations that ``fit`` was given.
        """
        given, of_fit = check_number("duration", self.duration, 0, above=True), self.fit_duration_
        return of_fit if given == 1 else given

    @property
    def rates_(self) -> Floats:
        """The tuning curves in Hz, (neurons, points). NaN at a point that can't be decoded."""
        return np.where(self._model().possible, self.model_.rates, np.nan)

    @property
    def noise_weights_(self) -> dict[str, float]:
        """The power to which each noise model's likelihood is raised: what the fit chose."""
        weights = dict.fromkeys(self._model().candidates, 0.0)
        for name, beta in zip(self.model_.candidates, self.model_.inverse_temperatures, strict=True):
            weights[name] += float(beta)
        return weights

    @property
    def temperature_(self) -> float:
        """What the log-likelihood is divided by. Above 1, the noise models were too sure of themselves."""
        return 1 / float(self._model().inverse_temperatures.sum())

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        """A fit that fails leaves the decoder as it was, not half of each."""
        before = dict(vars(self))
        try:
            with single_threaded_blas():
                yield
        except BaseException:
            self.__dict__ = before
            raise

    def _read_rows(self, X: Any, y: Any, sample_weight: Any, resume: bool) -> tuple[Activity, Floats]:
        """Check the settings and the training data, and return the activity with each row's weight."""
        if not isinstance(self.noise, Noise):
            check_option("noise", self.noise, NOISES)
        check_flag("calibrate", self.calibrate)
        check_flag("robust", self.robust)
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        activity = read_activity(self, X, reset=not resume)
        check_paired(np.asarray(y), len(activity))
        return activity, row_weights(sample_weight, len(activity))

    def _is_guarded(self, curves_setting: Any) -> bool:
        """Whether ``robust`` has a say: only where the noise, the calibration or the curves are automatic."""
        learns_curves = self.tuning is None and isinstance(curves_setting, str)
        return bool(self.robust and (self.noise == "auto" or self.calibrate or learns_curves))

    def _screen(
        self, activity: Activity, targets: Floats, weights: Floats, duration: Any, resume: bool
    ) -> tuple[Screening, Activity, Floats]:
        """Returns what was found, the activity without absent units, and the weights without artifacts."""
        duration, earlier = activity.duration if duration is None else duration, None
        if resume and self.training_.samples:
            sample = self.training_.sample[spread_evenly(self.training_.sample.position, 512)]
            earlier = sample.rates if self._in_hz() else sample.rates * sample.rows.seconds[:, None]
        seconds = self._seconds(duration, len(activity)) if np.ndim(duration) else None
        found = Screening(
            activity, targets, isinstance(self.space_, Categories), weights > 0, seconds, earlier
        )
        if len(found.artifacts):
            weights = weights.copy()
            weights[found.artifacts] = 0
        return found, blanked(activity, found.absences), weights

    def _keep_findings(
        self, found: Screening | None, lost: Indices | None, duration: Any, resume: bool
    ) -> None:
        """Set ``left_out_``, ``absent_values_`` and ``channel_guard_``, which earlier batches share."""
        self.left_out_ = LeftOut()
        if found is None or not resume:
            self.absent_values_ = self.channel_guard_ = None
        if found is None:
            return
        self.left_out_ = found.left_out(lost, self.neuron_labels_)  # type: ignore[attr-defined]
        if (absent := found.absent_values) is not None:
            self.absent_values_ = (
                absent if self.absent_values_ is None else np.fmax(absent, self.absent_values_)
            )
        duration, in_hz = duration_for(self, found.activity, duration), self._in_hz()
        seconds = self.duration_ if duration is None else float(np.mean(duration))
        expected = self.model_.rates[:, self.model_.possible] * (1 if in_hz else seconds)
        if guard := found.channel_guard(seconds, in_hz, expected):
            guard = guard.for_classes(expected * (seconds if in_hz else 1)) if found.are_classes else guard
            self.channel_guard_ = self.channel_guard_.widened(guard) if self.channel_guard_ else guard

    def _take_batch(
        self,
        activity: Activity,
        points: Indices,
        weights: Floats,
        groups: Any,
        duration: Any,
        *,
        resume: bool,
        needs_folds: bool,
        are_plain_means: bool = False,
    ) -> tuple[Indices, Splits]:
        """Add rows to ``training_``, or start it with them. Returns their inner folds, and all splits."""
        if not resume and not weights.any():
            raise ValueError("There is nothing to fit: every row has a sample_weight of zero, or no target.")
        duration = (
            duration_for(self, activity, duration) if resume else self._start_timing(activity, duration)
        )
        rows = Rows(
            points, np.zeros(len(points), dtype=np.intp), weights, self._seconds(duration, len(points))
        )
        batch = Batch(
            activity, rows, self._in_hz(), None if groups is None else group_keys(groups, len(points))
        )
        needs_folds = needs_folds or self.calibrate or self.noise == "auto"
        shared = self.noise in SHARED_NOISES
        # While every row is at hand, start over: folds and origin are then those that one fit would choose.
        if resume and self.training_.has_every_row and (needs_folds or shared or not are_plain_means):
            batch, resume = self.training_.followed_by(batch), False
        if resume:
            self._check_resumable(needs_folds, shared)
            self.training_ = self.training_.extended(batch)
        else:
            self.training_ = Training.start(
                batch,
                self._assign_folds(batch) if needs_folds else 1,
                self.space_.size,
                shared=shared,
                from_zero=self.tuning is not None,
                counts_only=self._counts_only(),
            )
        if self.training_.samples and duration is not None:
            self.timing_ = "uneven" if are_uneven(self.training_.sample.rows.seconds) else "even"
        return batch.rows.fold, Splits(self.training_)

    def _start_timing(self, activity: Activity, duration: Any) -> Any:
        """Set ``fit_duration_`` and ``timing_``. Returns the rows' duration, or None for `duration_`."""
        self.fit_duration_, self.timing_ = 1.0, "unknown" if self.duration == 1 else "even"
        if duration is None and activity.duration is not None:
            # Windows may overlap, or be trials that start at even times, so a stated length comes first.
            is_stated = self.duration != 1 and not np.ndim(activity.duration)
            if is_stated and not is_same_length(activity.duration, self.duration_):
                self.timing_ = "unknown"
            duration = None if is_stated else activity.duration
        if duration is not None:
            self.fit_duration_ = float(np.median(self._seconds(duration, len(activity))))
        return duration

    def _assign_folds(self, batch: Batch) -> int:
        """Write each row's inner fold into the batch, and return the number of folds."""
        cv, are_classes = 5 if self.cv is None else self.cv, isinstance(self.space_, Categories)
        used = batch.rows.weight > 0 if isinstance(cv, Number) else slice(None)  # a splitter counts every row
        points, groups = batch.rows.point[used], None if batch.groups is None else batch.groups[used]
        strata = points if are_classes or is_sorted_on(self.space_, points) else None
        batch.rows.fold[used], n_folds = inner_folds(cv, points, strata, groups, are_classes)
        return n_folds

    def _check_resumable(self, needs_folds: bool, shared: bool) -> None:
        wanted, model = self.training_.wanted, self.model_
        if self.training_.samples:
            if (shared and wanted.shared is None) or (needs_folds and wanted.n_folds == 1):
                raise ValueError(
                    "The settings now ask for calibration, smoothing or shared noise, which the earlier "
                    "batches were not prepared for. Call fit on all of the data."
                )
            return
        family = "given" if isinstance(self.noise, Noise) else self.noise
        is_same = family == model.family or (family, model.family, wanted.shared is None) == (
            "auto",
            "poisson",
            False,
        )
        if not is_same or self.calibrate != model.calibrated:
            raise ValueError(
                "noise or calibrate has changed, but this decoder was saved without the training rows that a "
                "new calibration needs. Call fit, or save the decoder with keep_rows=True."
            )

    def _learn(
        self,
        splits: Splits,
        curves: CurveEstimator,
        occupancy: Callable[[Floats], Floats],
        reach: np.ndarray | None,
    ) -> Fit:
        """Set ``model_``. A decoder that was saved without its rows keeps the calibration that it had."""
        fit = Fit(splits, curves, occupancy, reach, self.noise, bool(self.calibrate), bool(self.robust))
        self.model_ = fit.model() if splits.training.samples else fit.model_like(self.model_)
        return fit

    def _fit_with_folds(self, X: Any, y: Any, groups: Any, duration: Any) -> tuple[Indices, dict[int, Self]]:
        """Fit. Returns each row's inner fold and, for each fold, the decoder without it, by subtraction."""
        folds, fit = self._fit(X, y, None, groups, duration, needs_folds=True)
        return folds, {fold: self._without(fit, fold) for fold in fit.splits.held_out}

    def _without(self, fit: Fit, fold: int) -> Self:
        other = copy(self)
        other.model_ = fit.model_like(self.model_, without=fold)
        return other

    def _known_curves(self, rates: Floats) -> tuple[KnownCurves, np.ndarray]:
        """The user's (neurons, points) rates, checked, and the points at which they are known."""
        n_neurons = getattr(self, "n_features_in_", None)
        rates, possible = check_known_rates(rates, n_neurons, self.space_.size, self._counts_only())
        return KnownCurves(rates), possible

    def _make_ready(self, rates: Floats, labels: np.ndarray | None = None) -> Self:
        """Finish a decoder whose tuning and noise are both given."""
        if not isinstance(self.noise, Noise):
            raise ValueError(
                f"With no fit, noise must be an object such as PoissonNoise(), but got {self.noise!r}."
            )
        curves, possible = self._known_curves(rates)
        label_neurons(self, len(curves.rates), labels)
        self.model_, self.fit_duration_ = EncodingModel.exact(curves.rates, possible, self.noise), 1.0
        self.timing_ = "even"
        self._keep_findings(None, None, None, False)
        self.duration_, self._in_hz(), self.prior_
        return self

    def _model(self) -> EncodingModel:
        if not hasattr(self, "model_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.model_

    def _in_hz(self) -> bool:
        return check_option("units", self.units, ("counts", "hz")) == "hz"

    def _counts_only(self) -> bool:
        return self.noise.counts_only if isinstance(self.noise, Noise) else self.noise in COUNT_NOISES

    def _seconds(self, duration: Any, n_rows: int) -> Floats:
        return per_row("duration", self.duration_ if duration is None else duration, n_rows, above=True)

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.input_tags.positive_only = self._counts_only()
        return tags


def _recorded(x: Floats, absent_values: Floats, lengths: Any) -> Floats:
    """With NaN for a value that means absence, unless the row's length is so small a share of the fit's."""
    return np.where((x == absent_values) & np.reshape(lengths > 1 / NEAR, (-1, 1)), np.nan, x)
