"""Any scikit-learn classifier as a calibrated likelihood."""

from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import ClassifierTags, RegressorTags, Tags, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, column_or_1d

from ..core.activity import count_rows, durations_of, take_rows
from ..core.categories import Categories, check_are_classes, sorted_labels
from ..core.checks import Floats, Indices, check_option, check_paired, chosen_prior
from ..core.durations import duration_for, is_same_length
from ..core.folds import group_keys, inner_folds
from ..core.likelihood import LogLikelihoods
from ..core.naive_bayes import empirical_prior
from ..core.posterior import Posterior
from ..core.spaces import ESTIMATES, Space
from ..core.sweeps import is_sorted_on
from ..likelihood.classifier_scores import ScoreCalibration
from ..likelihood.smoothing import choose_occupancy
from .streaming import StatelessStream, Stream
from .targets import accuracy, r_squared, read_stimuli


def _has_classes(decoder: "ClassifierDecoder") -> bool:
    return decoder.space is None


def _has_space(decoder: "ClassifierDecoder") -> bool:
    return decoder.space is not None


class ClassifierDecoder(BaseEstimator):
    """A scikit-learn classifier as a likelihood, for posteriors, sequences and fusion.

    A classifier's output is a posterior under the prior of its training data. This divides that prior out,
    and calibrates what is left on held-out folds. Without a ``space`` it has the calls of `DiscreteDecoder`.
    With one it has those of `ContinuousDecoder`, and the classifier's classes are the space's points.

    Parameters
    ----------
    classifier : scikit-learn classifier or pipeline
        With ``predict_proba`` or ``decision_function``. It gets ``X`` as it comes, NaN included.
    space : Space, optional
    prior : {"empirical", "uniform"} or (points,) array_like
        ``set_params(prior=...)`` needs no refit.
    calibrate : bool
        False takes the classifier's probabilities at their word, and fits it just once.
    cv : int or scikit-learn splitter
        The inner folds.
    estimate : {"mean", "median", "mode"}
        What ``predict`` returns on a space.

    Attributes
    ----------
    classifier_ : the classifier, fitted to all rows
    space_ : Space
    classes_ : (classes,) array
        Without a ``space``.

    Examples
    --------
    >>> import popcode as pc
    >>> from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    >>> circle, heading = pc.Circle(360, 36), np.random.default_rng(0).uniform(0, 360, 3000)
    >>> X = pc.Population(pc.VonMisesTuning.tile(circle, 20)).sample(heading, 0.1, random_state=0)
    >>> decoder = ClassifierDecoder(LinearDiscriminantAnalysis(), circle).fit(X[:2000], heading[:2000])
    >>> round(decoder.posterior(X[2000:]).coverage(heading[2000:], 0.9), 1)
    0.9
    """

    __metadata_request__fit = {"groups": True, "duration": True}  # noqa: RUF012
    __metadata_request__predict = __metadata_request__score = {"duration": True}  # noqa: RUF012

    def __init__(
        self,
        classifier: Any,
        space: Space | None = None,
        *,
        prior: Any = "empirical",
        calibrate: bool = True,
        cv: Any = 5,
        estimate: str = "mean",
    ) -> None:
        self.classifier = classifier
        self.space = space
        self.prior = prior
        self.calibrate = calibrate
        self.cv = cv
        self.estimate = estimate

    def fit(
        self, X: Any, y: ArrayLike, groups: ArrayLike | None = None, duration: ArrayLike | None = None
    ) -> Self:
        """Fit the classifier to all rows, and to each inner fold's complement for the calibration.

        Parameters
        ----------
        X : whatever the classifier takes
        y : (samples,) or (samples, dims) array_like
            Labels, or values of the ``space``. Rows where those are NaN are left out.
        groups : (samples,) array_like, optional
            Rows that inner splits must keep together.
        duration : float or (samples,) array_like, optional
            The rows' length. A classifier can't allow for it, so all rows must be as long, now and later.
        """
        fitted = copy(self)  # a fit that fails leaves the decoder as it was
        fitted._fit(np.asarray(X) if isinstance(X, list | tuple) else indexable(X)[0], y, groups, duration)
        self.__dict__ = fitted.__dict__
        return self

    def log_likelihood(self, X: Any, duration: ArrayLike | None = None) -> Floats:
        """The calibrated evidence without the prior, (samples, points), up to a constant in each row."""
        check_is_fitted(self)
        log_probability = _log_probability(self.classifier_, X, self.space_.size)
        _one_length(duration_for(self, X, duration), len(log_probability), self.fit_duration_)
        return self.calibration_.log_likelihood(log_probability)

    @available_if(_has_classes)
    def predict_proba(self, X: Any, duration: ArrayLike | None = None) -> Floats:
        """The probability of each of ``classes_``, (samples, classes)."""
        return LogLikelihoods(self, X, duration).probability()

    @available_if(_has_classes)
    def predict_log_proba(self, X: Any, duration: ArrayLike | None = None) -> Floats:
        """The logarithm of `predict_proba`, without its underflow."""
        return LogLikelihoods(self, X, duration).log_probability()

    @available_if(_has_space)
    def posterior(self, X: Any, duration: ArrayLike | None = None) -> Posterior:
        """The probability of each point of the space, for each row."""
        return LogLikelihoods(self, X, duration).posterior()

    def predict(self, X: Any, duration: ArrayLike | None = None) -> np.ndarray:
        """The most probable label or, on a space, the ``estimate``."""
        logs = LogLikelihoods(self, X, duration)
        return logs.most_probable() if self.space is None else logs.estimate(self.estimate)

    def score(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, duration: ArrayLike | None = None
    ) -> float:
        """The accuracy or, on a space, R²."""
        if self.space is None:
            return accuracy(self.classes_, y, self.predict(X, duration), sample_weight)
        return r_squared(self.space_, y, self.predict(X, duration), sample_weight)

    def stream(self) -> Stream:
        """A live decoder, whose ``step`` takes one bin and returns what ``predict`` would."""
        return StatelessStream(self)

    @property
    def prior_(self) -> Floats:
        """The probability of each point before any activity is seen. It follows ``prior``, with no refit."""
        check_is_fitted(self)
        return chosen_prior(self.prior, self.occupancy_, np.ones(self.space_.size))

    def _fit(self, X: Any, y: Any, groups: Any, duration: Any) -> None:
        self._check_settings(y)
        n_rows = count_rows(X)
        self.fit_duration_ = _one_length(duration_for(self, X, duration), n_rows)
        points, rows = self._read_targets(y, n_rows)
        X, size = take_rows(X, rows), self.space_.size
        self.classifier_ = clone(self.classifier).fit(X, points)
        for name in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
            if hasattr(self.classifier_, name):
                setattr(self, name, getattr(self.classifier_, name))
        self.occupancy_ = empirical_prior(np.bincount(points, minlength=size).astype(np.float64))
        self.calibration_ = ScoreCalibration(self.space_, self.occupancy_)
        if self.calibrate:
            self._calibrate(X, points, None if groups is None else group_keys(groups, n_rows)[rows])
        self.prior_  # noqa: B018  a wrong prior should fail here, not at the first prediction

    def _check_settings(self, y: Any) -> None:
        classifier = self.classifier
        gives_scores = hasattr(classifier, "predict_proba") or hasattr(classifier, "decision_function")
        if isinstance(classifier, type) or not gives_scores or not is_classifier(classifier):
            raise ValueError(
                "classifier must be a scikit-learn classifier with predict_proba or decision_function, such "
                f"as LogisticRegression(), but got {classifier!r}."
            )
        if y is None:
            raise ValueError("ClassifierDecoder requires y to be passed, but the target y is None.")
        check_option("estimate", self.estimate, ESTIMATES)

    def _read_targets(self, y: Any, n_rows: int) -> tuple[Indices, Indices]:
        """Set ``space_``. Returns the points of the rows that have a target, and those rows."""
        check_paired(np.asarray(y), n_rows)
        if self.space is not None:
            self.space_, points, known = read_stimuli(self.space, y, np.ones(n_rows))
            return points[known], np.flatnonzero(known)
        self.classes_, points = sorted_labels(column_or_1d(y, warn=True))
        check_are_classes(self.classes_, n_rows)
        self.space_ = Categories(self.classes_)
        return points, np.arange(n_rows)

    def _calibrate(self, X: Any, points: Indices, groups: np.ndarray | None) -> None:
        space, are_classes = self.space_, self.space is None
        strata = points if are_classes or is_sorted_on(space, points) else None
        folds, n_folds = inner_folds(self.cv, points, strata, groups, are_classes)
        held_out, is_scored = np.empty((len(points), space.size)), np.zeros(len(points), dtype=bool)
        for fold in np.unique(folds):
            train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
            if len(np.unique(points[train])) > 1:
                classifier = clone(self.classifier).fit(take_rows(X, train), points[train])
                held_out[test] = _log_probability(classifier, take_rows(X, test), space.size)
                # A class that lies in this fold alone says nothing about the classifier that saw every class.
                is_scored[test] = np.isin(points[test], points[train]) | (not are_classes)
        if not are_classes:
            visits = np.bincount(folds * space.size + points, minlength=n_folds * space.size).reshape(
                n_folds, -1
            )
            all_visits = visits.sum(axis=0, dtype=np.float64)
            self.occupancy_ = choose_occupancy(space, all_visits - visits, visits)(all_visits)  # type: ignore[arg-type]
        if is_scored.any():
            self.calibration_ = self.calibration_.fitted(
                held_out[is_scored], points[is_scored], self.occupancy_
            )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "calibration_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags, tags.target_tags.required = get_tags(self.classifier).input_tags, True
        if self.space is None:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
            tags.target_tags.multi_output = True
        return tags


def _log_probability(classifier: Any, X: Any, n_points: int) -> Floats:
    """A classifier's log posterior at every point, with -inf at those that it never saw."""
    with np.errstate(divide="ignore"):
        if hasattr(classifier, "predict_log_proba"):
            seen = classifier.predict_log_proba(X)
        elif hasattr(classifier, "predict_proba"):
            seen = np.log(classifier.predict_proba(X))
        else:  # margins stand in for log odds, which the calibration then scales
            margins = classifier.decision_function(X)
            seen = log_softmax(
                margins if margins.ndim == 2 else np.c_[np.zeros(len(margins)), margins], axis=1
            )
    if seen.shape[1] != len(classifier.classes_):
        raise ValueError(f"The classifier must give one score for each class, but gave {seen.shape[1]}.")
    logs = np.full((len(seen), n_points), -np.inf)
    logs[:, classifier.classes_] = seen
    return logs


def _one_length(duration: ArrayLike | None, n_rows: int, of_fit: float | None = None) -> float | None:
    """The length that all rows have, if it is given. It must be that of the fit's rows, if that was."""
    if duration is None:
        return None
    seconds = durations_of(duration, n_rows)
    usual = of_fit or float(np.median(seconds))
    if not np.all(is_same_length(seconds, usual)):
        raise ValueError(
            f"A classifier can't allow for a window's length, so all rows must cover {usual:g} s, but these "
            f"cover {np.min(seconds):g} to {np.max(seconds):g} s. Use equal windows, or DiscreteDecoder or "
            "ContinuousDecoder."
        )
    return usual
