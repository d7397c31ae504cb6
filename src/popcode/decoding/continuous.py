"""A position, an angle or any other continuous stimulus."""

from collections.abc import Callable
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from ..core.checks import Floats, Indices, as_floats, check_option, check_range, chosen_prior
from ..core.likelihood import LogLikelihoods
from ..core.posterior import Posterior
from ..core.spaces import ESTIMATES, Space, check_space
from ..core.track import Track
from ..encoding.noise import Noise, PoissonNoise
from ..encoding.population import Population
from ..encoding.tuning import Tuning
from ..likelihood.fit import Fit, Splits
from ..likelihood.shrinkage import CurveEstimator, FixedShrinkage
from ..likelihood.smoothing import Blur, Occupancy, Smoothing, choose_occupancy, choose_widths
from .bayes import BayesDecoder
from .directions import Directions, fit_directions, learns_directions
from .guards.tracking import without_lost
from .labeled_curves import centered_on, curves_on, unit_labels
from .targets import r_squared, read_stimuli


class ContinuousDecoder(RegressorMixin, BayesDecoder):
    """A posterior over a line, a circle, a maze or any other space, given a population's activity.

    Parameters
    ----------
    space : Space, optional
        By default, lines over the range of ``y``. An angle needs a `Circle`, and a maze a `Track` or an
        `Arena`, onto which ``y`` is projected.
    noise : {"auto", "poisson", "gaussian", "negative_binomial", "correlated"} or Noise
        "auto" pools these, and a gain shared by all neurons, by inner cross-validation.
    prior : {"empirical", "uniform"} or (points,) array_like
        "empirical" is the smoothed occupancy of the training rows, and "uniform" is even over the places
        that they reached. ``set_params(prior=...)`` needs no refit.
    smoothing : "auto", float or (dims,) array_like
        The sd of the Gaussian that smooths the tuning curves, in the space's units. "auto" is
        cross-validated. 0 gives each point's plain mean, and rules out points never visited.
    direction : "auto" or bool
        On a `Track`, whether each running direction has its own fields. "auto" lets cross-validation say,
        unless ``smoothing`` or ``tuning`` is given. The direction is taken from consecutive rows, unless a
        new value in ``groups`` or a leap parts them.
    calibrate : bool
        Fit a temperature by inner cross-validation, so that 90% regions hold the truth 90% of the time.
    robust : bool
        Leave artifacts, lost tracking and absent units out of the fit, and give a faint row a wide
        likelihood. It has no effect where neither the noise, the curves nor the calibration is automatic.
    tuning : Tuning or (neurons, points) array_like, optional
        Known curves in Hz, which ``fit`` keeps. NaN marks a point never visited.
    cv : int or scikit-learn splitter
        The inner folds.
    duration : float
        The seconds that one row covers.
    units : {"counts", "hz"}
    estimate : {"mean", "median", "mode"}
        What ``predict`` returns.

    Attributes
    ----------
    space_ : Space
    smoothing_ : (dims,) array
        The smoothing that was used, if the curves were learned.
    directed_ : ContinuousDecoder or None
        If the fields differ by direction, the decoder of direction and place together, on a `DirectedTrack`.
    n_without_target_ : int
        Training rows left out because their ``y`` was NaN, or was lost tracking.
    left_out_ : LeftOut
        What ``robust`` left out of the latest fit or batch.
    neuron_labels_ : (neurons,) array or None
        The column labels of the fit, by which later columns are matched.

    Examples
    --------
    >>> import popcode as pc
    >>> space = pc.Circle(360)
    >>> pop = pc.Population(pc.VonMisesTuning.tile(space, 40, baseline=1))
    >>> heading = np.random.default_rng(0).uniform(0, 360, 2000)
    >>> X = pop.sample(heading, duration=0.2, random_state=0)
    >>> decoder = ContinuousDecoder(space, duration=0.2).fit(X[:1000], heading[:1000])
    >>> round(decoder.posterior(X[1000:]).coverage(heading[1000:], 0.9), 1)
    0.9
    """

    n_without_target_: int
    _directions: Directions | None = None

    def __init__(
        self,
        space: Space | None = None,
        noise: str | Noise = "auto",
        *,
        prior: Any = "empirical",
        smoothing: Any = "auto",
        direction: str | bool = "auto",
        calibrate: bool = True,
        robust: bool = True,
        tuning: Any = None,
        cv: Any = 5,
        duration: float = 1.0,
        units: str = "counts",
        estimate: str = "mean",
    ) -> None:
        self.space = space
        self.noise = noise
        self.prior = prior
        self.smoothing = smoothing
        self.direction = direction
        self.calibrate = calibrate
        self.robust = robust
        self.tuning = tuning
        self.cv = cv
        self.duration = duration
        self.units = units
        self.estimate = estimate

    @classmethod
    def from_population(
        cls, population: Population, space: Space, duration: float = 1.0, **settings: Any
    ) -> Self:
        """The exact Bayesian decoder of a known population, ready without a fit.

        ``settings`` are the constructor's ``prior`` (here "uniform"), ``units`` and ``estimate``.
        """
        return cls.from_tuning_curves(population.curves, space, duration, noise=population.noise, **settings)

    @classmethod
    def from_tuning_curves(cls, rates: Any, space: Space, duration: float = 1.0, **settings: Any) -> Self:
        """A Poisson decoder from (neurons, points) rates in Hz, ready without a fit.

        NaN marks a point never visited. A DataFrame's index, or the ``unit`` of pynapple's tuning curves,
        labels the neurons. pynapple's bin centers say where each rate belongs, so its angles may start
        anywhere. ``settings`` are as in `from_population`, and ``noise``, a noise object.
        """
        defaults: dict[str, Any] = {"noise": PoissonNoise(), "prior": "uniform", "calibrate": False}
        space, labels = centered_on(check_space(space), rates), unit_labels(rates)
        tuning = curves_on(space, rates) if hasattr(rates, "coords") else rates
        decoder = cls(space, tuning=tuning, duration=duration, **(defaults | settings))
        decoder.space_, decoder.reached_ = space, np.ones(space.size)
        return decoder._make_ready(decoder._known_rates(), labels)

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        duration: ArrayLike | None = None,
    ) -> Self:
        """Learn the tuning, the noise and the calibration.

        ``y`` is (samples,) or (samples, dims), and NaN where it is not known. The other arguments are those
        of `DiscreteDecoder.fit`.
        """
        self._fit(X, y, sample_weight, groups, duration)
        return self

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        duration: ArrayLike | None = None,
    ) -> Self:
        """Learn from more rows, as `fit` does. Without a ``space``, the first batch's range is all."""
        self._fit(X, y, sample_weight, groups, duration, resume=hasattr(self, "training_"))
        return self

    def posterior(self, X: Any, duration: ArrayLike | None = None) -> Posterior:
        """The probability of each point of the space, for each row."""
        return LogLikelihoods(self, X, duration).posterior()

    def predict(self, X: Any, duration: ArrayLike | None = None) -> Floats:
        """The ``estimate``: (samples,) or (samples, dims). The whole posterior is never held."""
        return LogLikelihoods(self, X, duration).estimate(self.estimate)

    def score(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, duration: ArrayLike | None = None
    ) -> float:
        """R², averaged over axes, with errors wrapped on a circle. Rows whose ``y`` is NaN are left out."""
        estimates = np.asarray(self.predict(X, duration))
        return r_squared(self.space_, y, estimates, sample_weight)

    @property
    def prior_(self) -> Floats:  # type: ignore[override]
        """The probability of each point before any activity is seen. It follows ``prior``, with no refit."""
        model = self._model()
        return chosen_prior(self.prior, model.occupancy, model.possible * self.reached_)

    @property
    def directed_(self) -> "ContinuousDecoder | None":
        """The decoder of direction and place together, if the fields differ by direction.

        Its ``log_likelihood`` and ``rates_`` have a column for each point of the track going forward, and
        then one for each going backward. ``directed_.space_.along(route)`` picks those of running a route.
        This decoder's own likelihood is their sum over the direction, and its own ``rates_`` pool the two.
        """
        self._model()
        if self._directions is None or not self._directions.differ:
            return None
        directed = copy(self._directions.decoder)
        for name in "duration", "units", "robust", "fit_duration_", "timing_", "absent_values_":
            setattr(directed, name, getattr(self, name))  # set_params needs no refit
        return directed

    def _tile_scorer(self) -> Callable[[Floats, Any], Floats]:
        if self._directions is None or (directed := self.directed_) is None:
            return super()._tile_scorer()
        return self._directions.scorer(directed._tile_scorer())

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
        is_screened: bool = False,
    ) -> tuple[Indices, Fit]:
        with self._fitting():
            check_option("estimate", self.estimate, ESTIMATES)
            activity, weights = self._read_rows(X, y, sample_weight, resume)
            found = lost = None
            if is_guarded := self._is_guarded(self.smoothing) and not is_screened:
                y, lost = without_lost(as_floats("y", y).reshape(len(weights), -1), weights > 0)
            self.space_, points, known = read_stimuli(
                self.space_ if resume else self.space, y, weights, not resume
            )
            self.n_without_target_ = int((~known).sum()) + (self.n_without_target_ if resume else 0)
            widths, weights = self._given_widths(), weights * known
            if is_guarded:
                found, activity, weights = self._screen(activity, y, weights, duration, resume)
            folds, splits = self._take_batch(
                activity,
                points,
                weights,
                groups,
                duration,
                resume=resume,
                needs_folds=needs_folds or widths is None,
            )
            curves, reach = self._curves(splits, widths)
            # Far from every training row, a curve is a guess; a uniform prior must not make it a favorite.
            nearby = curves.neighborhood(splits.visits.sum(axis=0))
            self.reached_ = (
                np.clip(2 * nearby, 1e-4, 1) if isinstance(curves, Smoothing) else np.ones_like(nearby)
            )
            fit = self._learn(splits, curves, self._occupancy(splits, widths), reach)
            self._keep_findings(found, lost, duration, resume)
            self.prior_  # noqa: B018  a wrong prior should fail here, not at the first prediction
            earlier, self._directions = self._directions if resume else None, None
            if (self.direction != "auto" or isinstance(self.space_, Track)) and learns_directions(self):
                data = X, y, weights, groups, duration
                self._directions, fit.directed = fit_directions(
                    self, earlier, activity, folds if needs_folds else None, data
                )
        return folds, fit

    def _without(self, fit: Fit, fold: int) -> Self:
        other = super()._without(fit, fold)
        if self._directions is not None and fit.directed is not None:
            other._directions = self._directions.without(fit.directed, fold)
        return other

    def _known_rates(self) -> Floats:
        if not isinstance(self.tuning, Tuning):
            return curves_on(self.space_, self.tuning)
        period = getattr(self.tuning, "period", None)
        if period and self.space_.periods[0] not in (None, period):
            raise ValueError(f"The tuning's period is {period:g}, but the space is {self.space_}.")
        return self.tuning.checked_rates(self.space_.points).T

    def _given_widths(self) -> Floats | None:
        if isinstance(self.smoothing, str):
            check_option("smoothing", self.smoothing, ("auto",))
            return None
        widths, n_axes = check_range("smoothing", self.smoothing, 0), len(self.space_.shape)
        if widths.shape not in ((), (n_axes,)):
            raise ValueError(
                f"smoothing must be one number or one for each axis, but got {self.smoothing!r}."
            )
        return np.full(n_axes, widths)

    def _curves(self, splits: Splits, widths: Floats | None) -> tuple[CurveEstimator, np.ndarray | None]:
        """How the tuning curves are estimated, and which points have them without any training rows."""
        if self.tuning is not None:
            return self._known_curves(self._known_rates())
        if widths is not None:
            self.smoothing_ = widths
        elif splits.training.samples:  # a decoder that was saved without its rows keeps the width that it had
            self.smoothing_ = choose_widths(self.space_, splits.pairs())
        if not self.smoothing_.any():
            return FixedShrinkage(0), None
        return Smoothing(self.space_, self.smoothing_), np.ones(self.space_.size, dtype=bool)

    def _occupancy(self, splits: Splits, widths: Floats | None) -> Callable[[Floats], Floats]:
        if widths is None and splits.held_out:
            visits = splits.visits[splits.held_out]
            return choose_occupancy(self.space_, splits.visits.sum(axis=0) - visits, visits)
        return Occupancy(Blur(self.space_, np.zeros(len(self.space_.shape)) if widths is None else widths))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.regressor_tags.poor_score = tags.input_tags.positive_only  # the checks' data aren't counts
        return tags
