"""A position, an angle or any other continuous stimulus."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from ..core.checks import Floats, Indices, as_floats, check_option, check_range
from ..core.posterior import Posterior
from ..core.softmax import safe_log
from ..core.spaces import Space, check_space
from ..core.splits import is_sorted
from ..core.summaries import ESTIMATES
from ..encoding.noise import Noise, PoissonNoise
from ..encoding.population import Population
from ..encoding.tuning import Tuning
from .bayes import BayesDecoder
from .learning.curves import Curves, FixedShrinkage
from .learning.learner import Folds
from .learning.smoothing import Blur, Occupancy, Smoothing, choose_occupancy, choose_widths
from .targets import check_targets, r_squared, space_around

_MOST_ORDERED = 999_983  # rows that are enough to show their order; a prime, so that no cycle hides


class ContinuousDecoder(RegressorMixin, BayesDecoder):
    """A posterior over a line, a circle or a product of them, given a population's activity.

    Parameters
    ----------
    space : Space, optional
        The grid. By default, lines over the range of ``y``. An angle needs a `Circle`.
    noise : {"auto", "poisson", "gaussian", "negative_binomial", "correlated"} or Noise
        "auto" pools these, and a gain shared by all neurons, by inner cross-validation.
    prior : {"empirical", "uniform"} or (points,) array_like
        "empirical" is the smoothed occupancy of the training rows, and "uniform" is even over the places
        that they reached. ``set_params(prior=...)`` needs no refit.
    smoothing : "auto", float or (dims,) array_like
        The sd of the Gaussian that smooths the tuning curves, in the space's units. "auto" is
        cross-validated. 0 gives each point's plain mean, and rules out points never visited.
    calibrate : bool
        Fit a temperature by inner cross-validation, so that 90% regions hold the truth 90% of the time.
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
    n_without_target_ : int
        Training rows left out because their ``y`` was NaN, as when tracking is lost.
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

    _point_name = "point"
    n_without_target_: int

    def __init__(
        self,
        space: Space | None = None,
        noise: str | Noise = "auto",
        *,
        prior: Any = "empirical",
        smoothing: Any = "auto",
        calibrate: bool = True,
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
        self.calibrate = calibrate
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
        return cls.from_tuning_curves(population.tuning, space, duration, noise=population.noise, **settings)

    @classmethod
    def from_tuning_curves(cls, rates: Any, space: Space, duration: float = 1.0, **settings: Any) -> Self:
        """A Poisson decoder from (neurons, points) rates in Hz, ready without a fit.

        NaN marks a point never visited. A DataFrame's index, or the ``unit`` of pynapple's tuning curves,
        labels the neurons. ``settings`` are as in `from_population`, and ``noise``, a noise object.
        """
        defaults: dict[str, Any] = {"noise": PoissonNoise(), "prior": "uniform", "calibrate": False}
        decoder = cls(check_space(space), tuning=rates, duration=duration, **(defaults | settings))
        decoder.space_ = space
        units = getattr(rates, "coords", {}).get("unit", rates.index if hasattr(rates, "columns") else None)
        return decoder._make_ready(
            None if units is None else np.array(np.asarray(units).tolist(), dtype=object)
        )

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        duration: ArrayLike | None = None,
    ) -> Self:
        """Learn from more rows, as `fit` does. Without a ``space``, the first batch's range is all."""
        self._fit(X, y, sample_weight, groups, duration, resume=True)
        return self

    def posterior(self, X: Any, duration: ArrayLike | None = None) -> Posterior:
        """The probability of each point of the space, for each row."""
        return self._evidence(X, duration).posterior(self.space_, safe_log(self.prior_))

    def predict(self, X: Any, duration: ArrayLike | None = None) -> Floats:
        """The ``estimate``: (samples,) or (samples, dims). The whole posterior is never held."""
        evidence, estimate = self._evidence(X, duration), check_option("estimate", self.estimate, ESTIMATES)
        return evidence.summarize(safe_log(self.prior_), partial(_estimate, self.space_, estimate))

    def score(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, duration: ArrayLike | None = None
    ) -> float:
        """R², averaged over axes, with errors wrapped on a circle. Rows whose ``y`` is NaN are left out."""
        estimates = np.asarray(self.predict(X, duration))
        return r_squared(self.space_, y, estimates, sample_weight)

    def _read_targets(self, y: Any, weights: Floats, reset: bool, **options: Any) -> tuple[Indices, Floats]:
        check_option("estimate", self.estimate, ESTIMATES)
        values = as_floats("y", y).reshape(len(weights), -1)
        if np.isinf(values).any():
            raise ValueError("y holds infinity. A target must be finite, or NaN where it is not known.")
        known = ~np.isnan(values).any(axis=1)
        weights = weights if known.all() else weights * known
        used = values if weights.all() else values[weights > 0]
        if reset:
            self.space_ = space_around(used) if self.space is None else check_space(self.space)
        self.n_without_target_ = int((~known).sum()) + (0 if reset else self.n_without_target_)
        check_targets(self.space_, used, is_all=reset)
        return self.space_.locate(values, finite=False)[0], weights

    def _is_stratified(self, points: Indices) -> bool:
        some = np.linspace(0, len(points) - 1, min(len(points), _MOST_ORDERED)).round().astype(np.intp)
        values = self.space_.as_columns(self.space_.points[points[some]])
        return is_sorted(values, [axis.period for axis in self.space_.axes])

    def _n_points(self) -> int:
        return self.space_.size

    def _points_of(self, y: Any) -> Indices:
        return self.space_.index(y)

    def _known_rates(self) -> Floats:
        if isinstance(self.tuning, Tuning):
            if (period := getattr(self.tuning, "period", None)) and self.space_.axes[0].period not in (
                None,
                period,
            ):
                raise ValueError(f"The tuning's period is {period:g}, but the space is {self.space_}.")
            return self.tuning.rates(self.space_.points).T
        rates = np.atleast_2d(as_floats("tuning", self.tuning))
        return rates.reshape(len(rates), -1) if rates.shape[1:] == self.space_.shape else rates

    def _given_widths(self) -> Floats | None:
        if isinstance(self.smoothing, str):
            check_option("smoothing", self.smoothing, ("auto",))
            return None
        widths = check_range("smoothing", self.smoothing, 0)
        if widths.shape not in ((), (self.space_.ndim,)):
            raise ValueError(
                f"smoothing must be one number or one for each axis, but got {self.smoothing!r}."
            )
        return np.full(self.space_.ndim, widths)

    def _cross_validates(self) -> bool:
        return super()._cross_validates() or self._given_widths() is None

    def _learned_curves(self, folds: Folds) -> tuple[Curves, np.ndarray | None]:
        widths = self._given_widths()
        self.smoothing_ = choose_widths(self.space_, folds.moments()) if widths is None else widths
        if not self.smoothing_.any():
            return FixedShrinkage(0), None
        return Smoothing(self.space_, self.smoothing_), np.ones(self.space_.size, dtype=bool)

    def _occupancy(self, folds: Folds) -> Callable[[Floats], Floats]:
        widths = self._given_widths()
        if widths is None and folds.used:
            return choose_occupancy(self.space_, folds.rows_without(folds.used), folds.rows[folds.used])
        return Occupancy(Blur(self.space_, np.zeros(self.space_.ndim) if widths is None else widths))

    def _uniform_prior(self) -> Floats:
        reached = self.model_.possible * getattr(self, "reached_", 1.0)
        return reached / reached.sum()

    def _learner(self) -> Any:
        learner = super()._learner()
        # Far from every training row, a curve is a guess; a uniform prior must not make it a favorite.
        rows = learner.curves.neighborhood(learner.folds.rows.sum(axis=0))
        self.reached_ = (
            np.clip(rows / 0.5, 1e-4, 1) if isinstance(learner.curves, Smoothing) else np.ones_like(rows)
        )
        return learner

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.regressor_tags.poor_score = tags.input_tags.positive_only  # the checks' data aren't counts
        return tags


def _estimate(space: Space, estimate: str, tile: Floats) -> Floats:
    return space.from_columns(ESTIMATES[estimate](space, tile))
