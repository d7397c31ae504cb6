"""Left or right, or any other labels."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import column_or_1d

from ..core.checks import (
    Floats,
    Indices,
    as_floats,
    check_number,
    check_option,
    check_paired,
    listed,
    row_weights,
)
from ..core.labels import find_labels, sorted_labels
from ..core.softmax import normalize, safe_log
from ..encoding.noise import Noise
from ..encoding.population import Population
from ..encoding.tuning import Tuning
from .bayes import BayesDecoder, best_points
from .learning.curves import Curves, EmpiricalBayes, FixedShrinkage
from .learning.learner import Folds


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

    _point_name = "class"
    __metadata_request__predict_proba = {"duration": True}  # noqa: RUF012
    __metadata_request__predict_log_proba = {"duration": True}  # noqa: RUF012

    def __init__(
        self,
        noise: str | Noise = "auto",
        prior: Any = "empirical",
        *,
        shrinkage: str | float = "auto",
        calibrate: bool = True,
        tuning: Any = None,
        cv: Any = 10,
        duration: float = 1.0,
        units: str = "counts",
    ) -> None:
        self.noise = noise
        self.prior = prior
        self.shrinkage = shrinkage
        self.calibrate = calibrate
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
        return decoder._make_ready()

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
        self._fit(X, y, sample_weight, groups, duration, resume=True, classes=classes)
        return self

    def predict_proba(self, X: Any, duration: ArrayLike | None = None) -> Floats:
        """The probability of each of ``classes_``, (samples, classes)."""
        return self._evidence(X, duration).table(safe_log(self.prior_))

    def predict_log_proba(self, X: Any, duration: ArrayLike | None = None) -> Floats:
        """The logarithm of `predict_proba`, without its underflow."""
        return self._evidence(X, duration).summarize(None, partial(_log_posterior, safe_log(self.prior_)))

    def predict(self, X: Any, duration: ArrayLike | None = None) -> np.ndarray:
        """The most probable label, (samples,)."""
        return self._evidence(X, duration).summarize(
            None, partial(_label, self.classes_, safe_log(self.prior_))
        )

    def score(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, duration: ArrayLike | None = None
    ) -> float:
        """The share of rows decoded correctly."""
        labels, truth = np.asarray(self.predict(X, duration)), np.asarray(y).ravel()
        check_paired(truth, len(labels))
        if isinstance(truth[0], str) != isinstance(labels[0], str):
            raise ValueError(
                f"y has labels such as {listed(truth, 1)}, but the fit had {listed(self.classes_)}."
            )
        return float(np.average(labels == truth, weights=row_weights(sample_weight, len(truth))))

    def _read_targets(self, y: Any, weights: Floats, reset: bool, **options: Any) -> tuple[Indices, Floats]:
        labels, points = sorted_labels(y if np.asarray(y).ndim == 1 else column_or_1d(y, warn=True))
        given = options.get("classes")
        if given is None and isinstance(self.tuning, Mapping):
            given = list(self.tuning)
        classes = labels if given is None else sorted_labels(given)[0]
        if (
            reset
            and given is None
            and labels.dtype.kind == "f"
            and len(labels) > len(points) / 2
            and (labels % 1).any()
        ):
            raise ValueError(
                f"Unknown label type: continuous. y has {len(labels)} values in {len(points)} rows, such as "
                f"{labels[0]:g}, which are no classes. For a continuous stimulus, use ContinuousDecoder."
            )
        if reset:
            self.classes_ = classes
        elif options.get("classes") is not None and not np.array_equal(classes, self.classes_):
            raise ValueError(f"classes must stay {listed(self.classes_)}, but got {listed(classes)}.")
        return points if self.classes_ is labels else self._points_of(labels)[points], weights

    def _points_of(self, y: Any) -> Indices:
        labels = np.asarray(y).ravel()
        points = find_labels(self.classes_, labels)
        if (points < 0).any():
            raise ValueError(
                f"y has labels that the decoder doesn't: {listed(pd.unique(labels[points < 0]))}. It has "
                f"{listed(self.classes_)}. With partial_fit, pass all classes in the first call."
            )
        return points

    def _n_points(self) -> int:
        return len(self.classes_)

    def _by_class(self, name: str, values: Any) -> Floats:
        if set(values.keys()) != set(self.classes_.tolist()):
            raise ValueError(
                f"{name} must have the labels {listed(self.classes_)}, but has {listed(values.keys())}."
            )
        return as_floats(name, [values[label] for label in self.classes_.tolist()])

    def _given_prior(self) -> Any:
        prior = (
            self._by_class("prior", self.prior) if isinstance(self.prior, Mapping | pd.Series) else self.prior
        )
        if (
            np.size(prior) == len(self.classes_)
            and abs((total := as_floats("prior", prior).sum()) - 1) > 0.02
        ):
            raise ValueError(
                f"prior must hold probabilities that sum to 1, but {self.prior!r} sums to {total:g}."
            )
        return prior

    def _known_rates(self) -> Floats:
        if isinstance(self.tuning, Tuning):
            return self.tuning.rates(as_floats("With tuning curves, y", self.classes_)).T
        if isinstance(self.tuning, Mapping):
            return self._by_class("tuning", self.tuning).reshape(len(self.classes_), -1).T
        return np.atleast_2d(as_floats("tuning", self.tuning))

    def _learned_curves(self, folds: Folds) -> tuple[Curves, None]:
        if isinstance(self.shrinkage, str):
            check_option("shrinkage", self.shrinkage, ("auto",))
            return EmpiricalBayes(), None
        return FixedShrinkage(check_number("shrinkage", self.shrinkage, 0)), None

    def _has_plain_means(self) -> bool:
        return self.tuning is None and not isinstance(self.shrinkage, str)

    def _occupancy(self, folds: Folds) -> Callable[[Floats], Floats]:
        return lambda rows: rows / rows.sum()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = tags.input_tags.positive_only  # the checks' data aren't counts
        return tags


def _label(classes: np.ndarray, log_prior: Floats, tile: Floats) -> np.ndarray:
    return classes.take(best_points(log_prior, tile))


def _log_posterior(log_prior: Floats, tile: Floats) -> Floats:
    logs = tile + log_prior
    logs -= normalize(tile, log_prior)[:, None]
    return logs
