"""Left or right, or any other labels."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import column_or_1d

from ..core.categories import Categories, check_are_classes, sorted_labels
from ..core.checks import (
    Floats,
    Indices,
    as_floats,
    check_number,
    check_option,
    check_prior,
    chosen_prior,
    listed,
)
from ..core.likelihood import LogLikelihoods
from ..core.naive_bayes import empirical_prior
from ..encoding.noise import Noise
from ..encoding.population import Population
from ..encoding.tuning import Tuning
from ..likelihood.fit import Fit
from ..likelihood.shrinkage import CurveEstimator, EmpiricalBayes, FixedShrinkage
from .bayes import BayesDecoder
from .targets import accuracy


class DiscreteDecoder(ClassifierMixin, BayesDecoder):
    """The probability of each class, given a population's activity.

    Parameters
    ----------
    noise : {"auto", "poisson", "gaussian", "negative_binomial", "correlated"} or Noise
        "auto" pools these, and a gain shared by all neurons, by inner cross-validation.
    prior : {"empirical", "uniform"}, dict or (classes,) array_like
        A sequence follows ``classes_``. ``set_params(prior=...)`` needs no refit.
    shrinkage : "auto" or float
        "auto" pulls each neuron's class means together by its own signal-to-noise ratio. A number is how
        many imaginary trials of the neuron's overall activity join each class; 0 is maximum likelihood.
    calibrate : bool
        Fit a temperature by inner cross-validation, so that confidence matches accuracy.
    robust : bool
        Leave artifacts, lost tracking and absent units out of the fit, and give a faint row a wide
        likelihood. It has no effect where neither the noise, the curves nor the calibration is automatic.
    tuning : dict, Tuning or (neurons, classes) array_like, optional
        Known rates in Hz, which ``fit`` keeps: each label's rates, or curves to read at numeric labels.
    cv : int or scikit-learn splitter
        The inner folds.
    duration : float
        The seconds that one row covers.
    units : {"counts", "hz"}

    Attributes
    ----------
    classes_ : (classes,) array
        The labels, sorted.
    space_ : Categories
        The same, as a space.
    left_out_ : LeftOut
        What ``robust`` left out of the latest fit or batch.
    neuron_labels_ : (neurons,) array or None
        The column labels of the fit, by which later columns are matched.

    Examples
    --------
    The textbook decoder, on one neuron's firing rates:

    >>> rates = [[54.0], [57.6], [56.1], [38.0], [67.4], [58.3], [56.4], [38.9], [39.9], [50.8]]
    >>> decoder = DiscreteDecoder(noise="gaussian", shrinkage=0, calibrate=False)
    >>> decoder.fit(rates, 5 * ["left"] + 5 * ["right"]).predict_proba([[60.0]]).round(2)
    array([[0.65, 0.35]])
    """

    classes_: np.ndarray
    __metadata_request__predict_proba = {"duration": True}  # noqa: RUF012
    __metadata_request__predict_log_proba = {"duration": True}  # noqa: RUF012

    def __init__(
        self,
        noise: str | Noise = "auto",
        prior: Any = "empirical",
        *,
        shrinkage: str | float = "auto",
        calibrate: bool = True,
        robust: bool = True,
        tuning: Any = None,
        cv: Any = 10,
        duration: float = 1.0,
        units: str = "counts",
    ) -> None:
        self.noise = noise
        self.prior = prior
        self.shrinkage = shrinkage
        self.calibrate = calibrate
        self.robust = robust
        self.tuning = tuning
        self.cv = cv
        self.duration = duration
        self.units = units

    @classmethod
    def from_population(
        cls,
        population: Population,
        stimuli: Mapping[Any, ArrayLike] | ArrayLike,
        duration: float = 1.0,
        *,
        prior: Any = "uniform",
        units: str = "counts",
    ) -> Self:
        """The exact Bayesian decoder of a known population, ready without a fit.

        ``stimuli`` maps each label to its stimulus, or lists stimuli that are their own labels. A ``prior``
        given as a sequence follows that order.
        """
        by_label = stimuli if isinstance(stimuli, Mapping) else {s: s for s in np.asarray(stimuli).tolist()}
        if not isinstance(prior, str | Mapping | pd.Series) and np.shape(prior) == (len(by_label),):
            prior = dict(zip(by_label, prior, strict=True))
        tuning = dict(zip(by_label, population.rates(np.array(list(by_label.values()))), strict=True))
        decoder = cls(population.noise, prior, calibrate=False, tuning=tuning, duration=duration, units=units)
        decoder.classes_ = np.unique(list(tuning))
        decoder.space_ = Categories(decoder.classes_)
        return decoder._make_ready(decoder._known_rates())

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
        y : (samples,) array_like
        sample_weight : (samples,) array_like, optional
            A weight of 2 is the row twice.
        groups : (samples,) array_like, optional
            Rows that inner splits must keep together, such as one trial's bins. Without it, splits are
            contiguous blocks.
        duration : float or (samples,) array_like, optional
            Each row's length in seconds, in place of the decoder's own ``duration``.
        """
        self._fit(X, y, sample_weight, groups, duration)
        return self

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        duration: ArrayLike | None = None,
    ) -> Self:
        """Learn from more rows, as `fit` does. Give ``classes`` if the first batch may lack some."""
        self._fit(X, y, sample_weight, groups, duration, resume=hasattr(self, "training_"), classes=classes)
        return self

    def predict_proba(self, X: Any, duration: ArrayLike | None = None) -> Floats:
        """The probability of each of ``classes_``, (samples, classes)."""
        return LogLikelihoods(self, X, duration).probability()

    def predict_log_proba(self, X: Any, duration: ArrayLike | None = None) -> Floats:
        """The logarithm of `predict_proba`, without its underflow."""
        return LogLikelihoods(self, X, duration).log_probability()

    def predict(self, X: Any, duration: ArrayLike | None = None) -> np.ndarray:
        """The most probable label, (samples,)."""
        return LogLikelihoods(self, X, duration).most_probable()

    def score(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, duration: ArrayLike | None = None
    ) -> float:
        """The share of rows decoded correctly."""
        return accuracy(self.classes_, y, self.predict(X, duration), sample_weight)

    @property
    def prior_(self) -> Floats:  # type: ignore[override]
        """The probability of each class before any activity is seen. It follows ``prior``, with no refit."""
        model, prior = self._model(), self.prior
        if isinstance(prior, str):
            return chosen_prior(prior, model.occupancy, model.possible)
        given = self._by_class("prior", prior) if isinstance(prior, Mapping | pd.Series) else prior
        if (
            np.size(given) == len(self.classes_)
            and abs((total := as_floats("prior", given).sum()) - 1) > 0.02
        ):
            raise ValueError(f"prior must hold probabilities that sum to 1, but {prior!r} sums to {total:g}.")
        return check_prior(given, len(self.classes_), "class")

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
        duration: Any,
        *,
        resume: bool = False,
        needs_folds: bool = False,
        classes: ArrayLike | None = None,
    ) -> tuple[Indices, Fit]:
        with self._fitting():
            activity, weights = self._read_rows(X, y, sample_weight, resume)
            points = self._read_labels(y, classes, resume)
            (curves, reach), found = self._curves(), None
            if self._is_guarded(self.shrinkage):
                found, activity, weights = self._screen(
                    activity, points[:, None].astype(float), weights, duration, resume
                )
            folds, splits = self._take_batch(
                activity,
                points,
                weights,
                groups,
                duration,
                resume=resume,
                needs_folds=needs_folds,
                are_plain_means=isinstance(curves, FixedShrinkage),
            )
            fit = self._learn(splits, curves, empirical_prior, reach)
            self._keep_findings(found, None, duration, resume)
            self.prior_  # noqa: B018  a wrong prior should fail here, not at the first prediction
        return folds, fit

    def _read_labels(self, y: Any, classes: Any, resume: bool) -> Indices:
        """Each row's class, as its place in ``classes_``. The first batch sets those."""
        labels, points = sorted_labels(y if np.asarray(y).ndim == 1 else column_or_1d(y, warn=True))
        if resume:
            if classes is not None and not np.array_equal(sorted_labels(classes)[0], self.classes_):
                raise ValueError(f"classes must stay {listed(self.classes_)}, but got {listed(classes)}.")
            return self.space_.index(labels)[points]
        if classes is None and isinstance(self.tuning, Mapping):
            classes = list(self.tuning)
        if classes is None:
            check_are_classes(labels, len(points))
        self.classes_ = labels if classes is None else sorted_labels(classes)[0]
        self.space_ = Categories(self.classes_)
        return points if classes is None else self.space_.index(labels)[points]

    def _curves(self) -> tuple[CurveEstimator, np.ndarray | None]:
        """How each class's rates are estimated, and which classes have them without any training rows."""
        if self.tuning is not None:
            return self._known_curves(self._known_rates())
        if isinstance(self.shrinkage, str):
            check_option("shrinkage", self.shrinkage, ("auto",))
            return EmpiricalBayes(), None
        return FixedShrinkage(check_number("shrinkage", self.shrinkage, 0)), None

    def _by_class(self, name: str, values: Any) -> Floats:
        if set(values.keys()) != set(self.classes_.tolist()):
            raise ValueError(
                f"{name} must have the labels {listed(self.classes_)}, but has {listed(values.keys())}."
            )
        return as_floats(name, [values[label] for label in self.classes_.tolist()])

    def _known_rates(self) -> Floats:
        if isinstance(self.tuning, Tuning):
            return self.tuning.checked_rates(as_floats("With tuning curves, y", self.classes_)).T
        if isinstance(self.tuning, Mapping):
            return self._by_class("tuning", self.tuning).reshape(len(self.classes_), -1).T
        return np.atleast_2d(as_floats("tuning", self.tuning))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = tags.input_tags.positive_only  # the checks' data aren't counts
        return tags
