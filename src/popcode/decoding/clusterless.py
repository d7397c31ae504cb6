"""A position or an angle, from spikes that were never sorted."""

from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils import Tags

from ..core.activity import label_neurons, take_rows
from ..core.checks import (
    Floats,
    Indices,
    as_floats,
    check_flag,
    check_option,
    check_paired,
    chosen_prior,
    listed,
    per_row,
)
from ..core.directed import DirectedTrack, Movement
from ..core.durations import is_same_length, is_samples
from ..core.folds import group_keys, inner_folds
from ..core.likelihood import LogLikelihoods
from ..core.parallel import single_threaded_blas
from ..core.posterior import Posterior
from ..core.spaces import ESTIMATES, Space
from ..core.sweeps import is_sorted_on
from ..core.track import Track
from ..likelihood.marked import Marked, MarkedFit, MarkedModel
from ..recordings.marked import MarkedWindows
from .directions import LEAST_GAIN, LEAST_KNOWN, direction_summer
from .guards.left_out import LeftOut
from .guards.tracking import without_lost
from .runs import borders_of, runs_of
from .streaming import StatelessStream, Stream, check_fitted
from .targets import r_squared, read_stimuli

_MISSED_SPIKES = 50  # an electrode is off once it has missed this many, even at its lowest rate


class ClusterlessDecoder(RegressorMixin, BaseEstimator):
    """A posterior over any space, given unsorted spikes and the features of their waveforms.

    ``X`` comes from `MarkedSpikes.windows`. The fit learns how marks are compared and how far fields are
    smoothed, so there is no bandwidth to give. It keeps no spikes, and a decoded spike costs the same however
    many it learned from. One fit decodes windows of any length.

    Parameters
    ----------
    space : Space, optional
        By default, lines over the range of ``y``. An angle needs a `Circle`, and a maze a `Track` or an
        `Arena`.
    prior : {"empirical", "uniform"} or (points,) array_like
        As in `ContinuousDecoder`. ``set_params(prior=...)`` needs no refit.
    direction : "auto" or bool
        On a `Track`, whether each running direction has its own fields. "auto" lets cross-validation say.
    calibrate : bool
        Weigh the evidence by inner cross-validation, so that 90% regions hold the truth 90% of the time.
        False takes the spikes for a marked Poisson process.
    robust : bool
        Leave lost tracking out of the fit, and take an electrode that has gone implausibly silent as not
        recorded.
    cv : int or scikit-learn splitter
        The inner folds.
    estimate : {"mean", "median", "mode"}
        What ``predict`` returns.

    Attributes
    ----------
    space_ : Space
    neuron_labels_ : (electrodes,) array
        The electrodes of the fit, which later ones are matched to by label. Any other is ignored.
    smoothing_ : (dims,) array
        The sd of the Gaussian that smoothed the fields, in the space's units.
    duration_ : float
        The seconds in a typical window of the fit.
    left_out_ : LeftOut
        What ``robust`` left out of the fit.
    directed_ : ClusterlessDecoder or None
        If the fields differ by direction, the decoder of direction and place together, on a `DirectedTrack`.

    Examples
    --------
    >>> import popcode as pc
    >>> circle, rng = pc.Circle(360), np.random.default_rng(0)
    >>> heading, starts = rng.uniform(0, 360, 3000), np.arange(3000) * 0.1
    >>> counts = pc.Population(pc.VonMisesTuning.tile(circle, 12)).sample(heading, 0.1, random_state=0)
    >>> marked = pc.datasets.simulate_marks(counts, 0.1, n_electrodes=3)
    >>> X = marked.windows(starts, starts + 0.1)
    >>> decoder = ClusterlessDecoder(circle).fit(X[:2000], heading[:2000])
    >>> round(decoder.posterior(X[2000:]).coverage(heading[2000:], 0.9), 1)
    0.9
    """

    __metadata_request__fit = {"groups": True, "duration": True}  # noqa: RUF012
    __metadata_request__predict = __metadata_request__score = {"duration": True}  # noqa: RUF012

    space_: Space
    model_: MarkedModel
    neuron_labels_: np.ndarray
    left_out_: LeftOut
    directed_: "ClusterlessDecoder | None"

    def __init__(
        self,
        space: Space | None = None,
        *,
        prior: Any = "empirical",
        direction: str | bool = "auto",
        calibrate: bool = True,
        robust: bool = True,
        cv: Any = 5,
        estimate: str = "mean",
    ) -> None:
        self.space = space
        self.prior = prior
        self.direction = direction
        self.calibrate = calibrate
        self.robust = robust
        self.cv = cv
        self.estimate = estimate

    def fit(
        self,
        X: MarkedWindows,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        duration: ArrayLike | None = None,
    ) -> Self:
        """Learn the clusters of marks, their fields, and the calibration.

        Parameters
        ----------
        X : MarkedWindows
        y : (windows,) or (windows, dims) array_like
            NaN where it is not known.
        groups : (windows,) array_like, optional
            Rows that inner splits must keep together, such as runs.
        duration : float or (windows,) array_like, optional
            Windows know their own length, so it may only repeat that.
        """
        self._fit_with_folds(X, y, groups, duration)
        return self

    def log_likelihood(self, X: MarkedWindows, duration: ArrayLike | None = None) -> Floats:
        """The calibrated evidence without the prior, (windows, points), up to a constant in each row.

        Windows know their own length, so a ``duration`` may only repeat it.
        """
        check_fitted(self)
        if self.directed_ is not None:
            return direction_summer(self.directed_.prior_)(self.directed_.log_likelihood(X, duration))
        return self.model_.log_likelihood(self._read(X, duration))

    def posterior(self, X: MarkedWindows, duration: ArrayLike | None = None) -> Posterior:
        """The probability of each point of the space, for each window."""
        return self._scored(X, duration).posterior()

    def predict(self, X: MarkedWindows, duration: ArrayLike | None = None) -> Floats:
        """The ``estimate``: (windows,) or (windows, dims). The whole posterior is never held."""
        return self._scored(X, duration).estimate(self.estimate)

    def score(
        self,
        X: MarkedWindows,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        duration: ArrayLike | None = None,
    ) -> float:
        """R², as `ContinuousDecoder.score` has it."""
        estimates = self.predict(X, duration)
        return r_squared(self.space_, y, estimates, sample_weight)

    def stream(self) -> Stream:
        """A live decoder, whose ``step`` takes the next windows and returns what ``predict`` would."""
        return StatelessStream(self)

    @property
    def prior_(self) -> Floats:
        """The probability of each point before any spike is seen. It follows ``prior``, with no refit."""
        check_fitted(self)
        return chosen_prior(self.prior, self.model_.occupancy, self.model_.reached)

    @property
    def rates_(self) -> Floats:
        """Each electrode's multiunit rate in Hz, (electrodes, points)."""
        check_fitted(self)
        return self.model_.by_electrode(self.model_.rates)

    @property
    def temperature_(self) -> float:
        """What the log-likelihood is divided by. Above 1, spikes tell less than independent ones would."""
        check_fitted(self)
        return 1 / float((self.directed_ or self).model_.inverse_temperatures.sum())

    def _fit_with_folds(
        self, X: Any, y: Any, groups: Any, duration: Any = None
    ) -> tuple[Indices, dict[int, Self]]:
        """Fit. Returns each row's inner fold, or -1, and for each fold the decoder without it."""
        groups, X = runs_of(X, groups), _windows(X, duration)
        if y is None:
            raise ValueError("ClusterlessDecoder requires y to be passed, but the target y is None.")
        check_paired(y := as_floats("y", y), len(X))
        fitted = copy(self)  # a fit that fails leaves the decoder as it was
        fitted.left_out_ = LeftOut()
        if check_flag("robust", self.robust) and len(y) and not isinstance(self.space, DirectedTrack):
            y, lost = without_lost(y.reshape(len(y), -1))
            fitted.left_out_ = LeftOut(lost_targets=lost)
        with single_threaded_blas():
            folds, _, without = fitted._learn(X, y, groups)
            if fitted._learns_directions():
                fitted._learn_directions(X, y, groups, folds, without)
        self.__dict__ = fitted.__dict__
        return folds, without

    def _learn(
        self, X: Any, y: Any, groups: Any, folds: Indices | None = None
    ) -> tuple[Indices, MarkedFit, dict[int, Self]]:
        check_option("estimate", self.estimate, ESTIMATES)
        self.space_, points, known = read_stimuli(self.space, y, np.ones(len(X)))
        rows = np.flatnonzero(known)
        points, X = points[rows], take_rows(X, rows)
        label_neurons(self, X.shape[1], X.marked.units)
        spikes = _marked(X, np.arange(X.shape[1]), X.recorded())
        if not len(spikes.rows):
            raise ValueError(
                f"There is nothing to fit: none of the {len(X):,} windows with a known y holds one of "
                f"{X.marked}. Are the windows in seconds, and on the spikes' clock?"
            )
        if folds is None:
            folds, strata = np.full(len(known), -1), points if is_sorted_on(self.space_, points) else None
            keys = None if groups is None else group_keys(groups, len(known))[rows]
            folds[rows] = inner_folds(self.cv, points, strata, keys, False)[0]
        fit = MarkedFit(spikes, self.space_, points, folds[rows], int(folds.max()) + 1)
        self.model_, models = fit.models(check_flag("calibrate", self.calibrate))
        self.smoothing_, self.duration_ = fit.smoothing.widths, float(np.median(X.duration))
        self.directed_ = None
        self.prior_  # noqa: B018  a wrong prior should fail here, not at the first prediction
        without = {fold: copy(self) for fold in models}
        for fold, other in without.items():
            other.model_ = models[fold]
        return folds, fit, without

    def _learns_directions(self) -> bool:
        if isinstance(self.direction, bool | np.bool_):
            if self.direction and not isinstance(self.space_, Track):
                raise ValueError("direction=True needs a Track as the space.")
            return bool(self.direction)
        if not isinstance(self.direction, str) or self.direction != "auto":
            raise ValueError(f"direction must be 'auto', True or False, but got {self.direction!r}.")
        return isinstance(self.space_, Track)

    def _learn_directions(
        self, X: Any, y: Any, groups: Any, folds: Indices, without: dict[int, Self]
    ) -> None:
        """Set ``directed_``, here and in the decoders ``without`` each fold, if the fields differ."""
        track, is_forced = self.space_, not isinstance(self.direction, str)
        assert isinstance(track, Track)
        positions = track.as_columns(y)
        direction = Movement.of(track, positions, borders_of(X, groups, len(X)), self.duration_).direction
        if (n_known := np.count_nonzero(~np.isnan(direction))) < LEAST_KNOWN * np.count_nonzero(folds >= 0):
            if is_forced:
                raise ValueError(
                    f"direction=True, but only {n_known:,} of {len(X):,} windows have a direction. It is "
                    "taken from consecutive ones, so they must be in the order of time, and groups must be "
                    "runs."
                )
            return
        directed = clusterless_twin_on(DirectedTrack(track), self)
        _, fit, directed_without = directed._learn(
            X, np.column_stack([positions, direction]), groups, folds=folds
        )
        directed.left_out_, widths = self.left_out_, directed.smoothing_
        if is_forced or fit.held_out_nats(widths) - fit.held_out_nats(widths[1:]) > LEAST_GAIN:
            self.directed_ = directed
            for fold, other in without.items():
                other.directed_ = directed_without.get(fold)

    def _scored(self, X: Any, duration: Any = None) -> LogLikelihoods:
        check_fitted(self)
        return LogLikelihoods(self, _windows(X, duration))

    def _read(self, X: Any, duration: Any = None) -> Marked:
        """The spikes of the fit's electrodes."""
        X = _windows(X, duration)
        marked, n_features = X.marked, self.model_.clusters.projections.shape[2]
        if marked.n_spikes and marked.marks.shape[1] != n_features:
            raise ValueError(
                f"The decoder was fitted on marks of {n_features} features, but these have "
                f"{marked.marks.shape[1]}."
            )
        position = {str(label): at for at, label in enumerate(self.neuron_labels_.tolist())}
        electrode = np.array([position.get(str(label), -1) for label in marked.units.tolist()], dtype=np.intp)
        return _marked(X, electrode, self._recorded(X, electrode))

    def _recorded(self, X: MarkedWindows, electrode: Indices) -> np.ndarray:
        """Whether the fit's electrodes were on in each window. ``electrode`` numbers those of ``X``."""
        marked, patience = X.marked, _MISSED_SPIKES / self.model_.least_rates
        recorded, is_known = np.ones((len(X), len(patience)), dtype=bool), electrode >= 0
        if marked.n_spikes and is_known.sum() < len(patience):
            recorded[:] = np.ptp(marked.span) < patience
            if not is_known.any() and not recorded.all():
                raise ValueError(
                    f"X has none of the electrodes that the decoder was fitted on: "
                    f"{listed(self.neuron_labels_)}. It has {listed(marked.units)}."
                )
        recorded[:, electrode[is_known]] = X.recorded()[:, is_known]
        if self.robust:
            recorded[:, electrode[is_known]] &= X.silences()[:, is_known] < patience[electrode[is_known]]
        return recorded

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.target_tags.multi_output = False, True
        return tags


def clusterless_twin_on(space: DirectedTrack, decoder: ClusterlessDecoder) -> ClusterlessDecoder:
    """An unfitted decoder with the same settings."""
    return clone(decoder).set_params(space=space, prior="empirical", direction="auto")


def _windows(X: Any, duration: Any) -> MarkedWindows:
    X = X.X if is_samples(X) else X
    if not isinstance(X, MarkedWindows):
        raise ValueError(
            "ClusterlessDecoder takes windows of unsorted spikes, as "
            f"pc.MarkedSpikes(...).windows(starts, stops) gives them, but X is a {type(X).__name__}."
        )
    own: Any = X.duration
    if duration is not None and not np.all(is_same_length(per_row("duration", duration, len(X)), own)):
        raise ValueError(
            f"Windows know their own length, which is {np.median(own):g} s here, but duration is "
            f"{np.median(duration):g} s. Leave it out."
        )
    return X


def _marked(X: MarkedWindows, electrode: Indices, recorded: np.ndarray) -> Marked:
    """``electrode`` has each column's number in the fit, or -1. ``recorded`` is by those numbers."""
    rows, columns, spikes = X.spikes()
    order = np.flatnonzero(electrode[columns] >= 0)
    order = order[np.argsort(rows[order], kind="stable")]
    seconds = recorded * (X.stops - X.starts)[:, None]
    return Marked(seconds, rows[order], electrode[columns[order]], spikes[order], X.marked.marks)
