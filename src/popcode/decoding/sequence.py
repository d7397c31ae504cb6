"""Decoding through time: any likelihood, chained by how the stimulus moves."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from ..core.activity import count_rows
from ..core.categories import Categories
from ..core.checks import Floats, check_flag, check_paired, row_weights
from ..core.durations import duration_for
from ..core.grids import Grid
from ..core.likelihood import LogLikelihoods, check_likelihood, prior_of
from ..core.parallel import allocate
from ..core.posterior import Posterior
from ..core.spaces import Space
from ..dynamics.calibration import calibrate
from ..dynamics.hmm import HiddenMarkovModel, InverseTemperatures
from ..dynamics.learning import Path, known_rows, learn_dynamics
from ..dynamics.momentum import MomentumWalk
from ..dynamics.recursions import Emit
from ..dynamics.switching import Switching
from ..dynamics.track_walk import TrackWalk
from ..dynamics.transitions import Dynamics
from .clusterless import ClusterlessDecoder
from .continuous import ContinuousDecoder
from .cross_fitting import CrossFit
from .discrete import DiscreteDecoder
from .guards.channels import ChannelGuard
from .guards.left_out import LeftOut, blanked
from .regimes import last_posterior, predict_regimes, regime_posterior
from .run_decoder import RunDecoder
from .runs import Runs, borders_of, runs_of
from .streaming import Stream, check_fitted, estimate_of, takes_arrays
from .targets import accuracy, r_squared

Result = TypeVar("Result")

_EXACT = InverseTemperatures()


class SequenceDecoder(RunDecoder):
    """A hidden Markov model over a likelihood's space. Rows are consecutive time bins.

    The filter is ``p(s_t | r_1..t) ∝ p(r_t | s_t) Σ p(s_t | s_t-1) p(s_t-1 | r_1..t-1)``, and the smoother
    also uses the later bins of the run. Over classes this is a classifier, and otherwise a regressor.

    Parameters
    ----------
    decoder : estimator or Likelihood, default ContinuousDecoder()
        Anything that has ``space_`` and ``log_likelihood(X, duration=None)`` once it is fitted. It gives each
        bin's likelihood, the prior at the start of a run, and the ``estimate``. A fit calibrates, unless the
        decoder's ``calibrate`` is False or it has no ``fit``.
    dynamics : RandomWalk, Transitions, Switching or Dynamics, optional
        By default they are learned from the training path: a walk with momentum on a grid or in a maze, the
        transitions between classes, and a random walk in any other space. Those hold per second, so one fit
        decodes bins of any width.
    smooth : bool
        False makes every estimate causal. ``stream()`` always is.
    robust : bool
        Take a channel that has gone implausibly silent or wild as not recorded, while that lasts.
        False also turns off the decoder's own ``robust``.

    Attributes
    ----------
    decoder_ : Likelihood
    likelihood_ : Likelihood
        What scores the bins: ``decoder_`` or, with dynamics learned on a track, a `ContinuousDecoder` like it
        that has fields for each direction and speed.
    dynamics_ : the dynamics in use
    space_ : Space
    left_out_ : LeftOut
        What ``robust`` left out of the fit.
    classes_ : (classes,) array
        The labels, if the space is one of classes.
    filter_inverse_temperatures_, smoother_inverse_temperatures_ : (likelihood, posterior)
        The factors on each bin's log-likelihood and on the log posterior, fitted on held-out blocks.

    Examples
    --------
    >>> import popcode as pc
    >>> space, walk = pc.Circle(360), pc.RandomWalk(sd=4)
    >>> pop = pc.Population(pc.VonMisesTuning.tile(space, 30, baseline=1))
    >>> heading = walk.sample(space, 2000, random_state=0)
    >>> X = pop.sample(heading, duration=0.01, random_state=0)
    >>> single = pc.ContinuousDecoder.from_population(pop, space, duration=0.01)
    >>> chained = SequenceDecoder.from_parts(single, walk)
    >>> single.score(X, heading) < 0.8, chained.score(X, heading) > 0.97
    (True, True)
    """

    __metadata_request__fit = __metadata_request__score = {"groups": True, "duration": True}  # noqa: RUF012
    __metadata_request__predict = __metadata_request__predict_proba = __metadata_request__fit

    def __init__(
        self, decoder: Any = None, dynamics: Any = None, smooth: bool = True, *, robust: bool = True
    ) -> None:
        self.decoder = decoder
        self.dynamics = dynamics
        self.smooth = smooth
        self.robust = robust

    @classmethod
    def from_parts(cls, decoder: Any, dynamics: Any, smooth: bool = True) -> Self:
        """Exact Bayes from any ready `Likelihood`, such as a fitted decoder, and given dynamics."""
        self = cls(decoder, dynamics, smooth, robust=False)
        self._check_settings()
        if decoder is None or dynamics is None:
            raise ValueError("from_parts needs a decoder and dynamics, but got None. To learn them, use fit.")
        if hasattr(decoder, "__sklearn_is_fitted__"):
            check_fitted(decoder)
        check_likelihood(decoder, "decoder")
        model = HiddenMarkovModel(copy(dynamics), decoder.space_, prior_of(decoder))
        self.left_out_ = LeftOut()
        return self._adopt(copy(decoder), model)

    def fit(
        self, X: Any, y: ArrayLike, groups: ArrayLike | None = None, duration: ArrayLike | None = None
    ) -> Self:
        """Fit the decoder, learn the dynamics unless they are given, and calibrate the two together.

        Parameters
        ----------
        X : (bins, neurons) array_like
            Or whatever else the decoder takes.
        y : (bins,) or (bins, dims) array_like
            NaN where it is not known.
        groups : (bins,) array_like, optional
            A new value starts a new run, and no estimate carries over from one run to the next. Without it,
            a TsdFrame's epochs are its runs, and any other ``X`` is one run.
        duration : float or (bins,) array_like, optional
            Each bin's length in seconds, in place of a TsdFrame's or the decoder's own.
        """
        self._check_settings()
        if y is None:
            raise ValueError("SequenceDecoder requires y to be passed, but the target y is None.")
        estimator = self._estimator()
        if not self.robust and (
            hasattr(estimator, "_is_guarded") or isinstance(estimator, ClusterlessDecoder)
        ):
            estimator = clone(estimator).set_params(robust=False)
        fits = CrossFit(estimator, X, y, runs_of(X, groups), duration)
        decoder = fits.likelihood
        width = _seconds(decoder, duration_for(decoder, X, duration))
        width = None if width is None else float(np.mean(width))
        path = Path.of(decoder.space_, y, borders_of(X, groups, len(fits.folds)), width)
        path = path.without(np.isin(np.arange(len(fits.folds)), fits.left_out.lost_targets))
        self.left_out_ = fits.left_out
        dynamics = learn_dynamics(path) if self.dynamics is None else copy(self.dynamics)
        model = HiddenMarkovModel(dynamics, path.space, prior_of(decoder))
        is_learned_on_track = self.dynamics is None and isinstance(dynamics, TrackWalk)
        fits = (fits.by_movement(path) if is_learned_on_track else None) or fits
        if not fits.without:
            return self._adopt(decoder, model, likelihood=fits.likelihood)

        def dynamics_without(rows: np.ndarray) -> Any:
            rest = path.without(rows)
            own = learn_dynamics(rest) if self.dynamics is None and len(rest.steps()) else dynamics
            return own if type(own) is type(dynamics) else dynamics

        stretches = fits.held_out(path, dynamics_without)
        of_filter, of_smoother = (calibrate(stretches, smooth) for smooth in (False, True))
        return self._adopt(decoder, model, of_filter, of_smoother, fits.likelihood)

    def posterior(self, X: Any, groups: ArrayLike | None = None, duration: ArrayLike | None = None) -> Any:
        """The `Posterior` of each bin. Its ``log_likelihood`` is that less the prior.

        Under `Switching` dynamics it is a `RegimePosterior`, which also has each regime's probability.
        """
        runs = self._read(X, groups, duration)
        probability = allocate(len(runs.borders) - 1, self.space_.size)
        if isinstance(self.dynamics_, Switching):
            return regime_posterior(copy(self), runs, probability)
        self._decode(runs, probability.__setitem__, room=probability)
        return self.model_.as_posterior(probability)

    def predict_regimes(
        self,
        X: Any,
        groups: ArrayLike | None = None,
        duration: ArrayLike | None = None,
        *,
        return_estimates: bool = False,
    ) -> Any:
        """Each `Switching` regime's probability in each bin, as a DataFrame. No posterior is ever held whole.

        With ``return_estimates``, also a dict of each bin's ``estimate`` under each regime.
        """
        runs = self._read(X, groups, duration)
        if not isinstance(self.dynamics_, Switching):
            raise ValueError(f"Only Switching dynamics have named regimes, but these are {self.dynamics_!r}.")
        regimes, estimates = predict_regimes(self, runs, bool(return_estimates))
        return (regimes, estimates) if return_estimates else regimes

    @available_if(lambda self: self._is_classifier())
    def predict_proba(
        self, X: Any, groups: ArrayLike | None = None, duration: ArrayLike | None = None
    ) -> Floats:
        """The probability of each of ``classes_`` in each bin, (bins, classes)."""
        return self.posterior(X, groups, duration).probability

    def predict(
        self,
        X: Any,
        groups: ArrayLike | None = None,
        duration: ArrayLike | None = None,
        return_std: bool = False,
    ) -> Any:
        """Each bin's ``estimate`` or most probable label; with ``return_std``, also an estimate's sd.

        The posterior is never held whole, and an ``X`` on disk is read a block at a time. A Dask array gives
        a lazy result, whose chunks are whole runs.
        """
        if return_std and self._is_classifier():
            raise ValueError("Classes have no sd, so return_std must be False. Use predict_proba.")
        return self._predict(self._read(X, groups, duration), bool(return_std))

    def most_likely_path(
        self, X: Any, groups: ArrayLike | None = None, duration: ArrayLike | None = None
    ) -> np.ndarray:
        """The one sequence of points or labels with the highest probability: (bins,) or (bins, dims).

        It uses all bins of a run, whatever ``smooth`` is. Regimes, and a walk's jumps, count as part of it.
        """
        runs, temperatures = self._read(X, groups, duration), self.smoother_inverse_temperatures_
        paths = [
            model.most_likely_path(scored, borders, temperatures)
            for _, model, scored, borders in self._parts(runs)
        ]
        return self.space_.points[np.concatenate(paths)]

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        duration: ArrayLike | None = None,
    ) -> float:
        """The accuracy for classes, or else R² as `ContinuousDecoder.score` has it.

        Bins whose ``y`` is NaN are left out.
        """
        estimates = np.asarray(self.predict(X, groups, duration))
        if not self._is_classifier():
            return r_squared(self.space_, y, estimates, sample_weight)
        check_paired(labels := np.asarray(y).ravel(), len(estimates))
        known = known_rows(labels)
        return accuracy(
            self.classes_, labels[known], estimates[known], row_weights(sample_weight, len(known))[known]
        )

    def stream(self, duration: float | None = None) -> "SequenceStream":
        """The live filter, for bins of ``duration`` seconds or else the decoder's own.

        ``step(x)`` takes a bin and returns its estimate, and ``reset()`` starts a run.
        """
        check_fitted(self)
        return SequenceStream(self, duration)

    @property
    def dynamics_(self) -> Any:
        """The dynamics in use, given or learned."""
        return self.model_.dynamics

    @property
    def space_(self) -> Space:
        """The decoder's space."""
        return self.model_.space

    @property
    def classes_(self) -> np.ndarray:
        """The labels, in the order of the columns of `predict_proba`."""
        if not isinstance(self.space_, Categories):
            raise AttributeError(f"A SequenceDecoder on {self.space_} has no classes_.")
        return self.space_.points

    @property
    def channel_guard_(self) -> ChannelGuard | None:
        """What tells a bad channel, if anything does."""
        guard = getattr(self.decoder_, "channel_guard_", None)
        return guard if self.robust and takes_arrays(self.decoder_) else None

    def _estimator(self) -> Any:
        return ContinuousDecoder() if self.decoder is None else self.decoder

    def _is_classifier(self) -> bool:
        decoder = getattr(self, "decoder_", self.decoder)
        if (space := getattr(decoder, "space_", getattr(decoder, "space", None))) is not None:
            return isinstance(space, Categories)
        return hasattr(decoder, "__sklearn_tags__") and get_tags(decoder).estimator_type == "classifier"

    def _check_settings(self) -> None:
        if isinstance(self.decoder, type) or not hasattr(self._estimator(), "log_likelihood"):
            raise ValueError(
                "decoder must be a ContinuousDecoder(), a DiscreteDecoder() or another object with "
                f"log_likelihood(X, duration), but got {self.decoder!r}."
            )
        if isinstance(self.dynamics, type) or not isinstance(
            self.dynamics, Dynamics | MomentumWalk | TrackWalk | None
        ):
            raise ValueError(
                "dynamics must be a RandomWalk(sd), Transitions(matrix), Switching(regimes), an object with "
                f"transition_matrix(space), or None to learn them, but got {self.dynamics!r}."
            )
        check_flag("smooth", self.smooth)
        check_flag("robust", self.robust)

    def _adopt(
        self,
        decoder: Any,
        model: HiddenMarkovModel,
        of_filter: InverseTemperatures = _EXACT,
        of_smoother: InverseTemperatures = _EXACT,
        likelihood: Any = None,
    ) -> Self:
        self.decoder_, self.model_ = decoder, model
        self.likelihood_ = decoder if likelihood is None else likelihood
        self.filter_inverse_temperatures_, self.smoother_inverse_temperatures_ = of_filter, of_smoother
        for name in "n_features_in_", "neuron_labels_", "feature_names_in_":
            self.__dict__.pop(name, None)
            if hasattr(decoder, name):
                setattr(self, name, getattr(decoder, name))
        return self

    def _read(self, X: Any, groups: ArrayLike | None, duration: ArrayLike | None = None) -> Runs:
        check_fitted(self)
        scored = LogLikelihoods(self.decoder_, X, duration)
        if not len(scored):
            raise ValueError("X has no rows, and a run needs at least one time bin.")
        rows = scored.rows if takes_arrays(self.decoder_) else X
        return Runs(rows, borders_of(X, groups, len(scored)), scored.duration)

    def _parts(self, runs: Runs) -> Iterator[tuple[slice, HiddenMarkovModel, LogLikelihoods, np.ndarray]]:
        """Stretches of runs whose bins are equally wide: their rows, model, log-likelihoods and borders."""
        X, seconds = runs.X, _seconds(self.decoder_, runs.duration)
        if guard := self.channel_guard_:
            X = blanked(X, guard.faults(X, seconds))
        scored = LogLikelihoods(self.likelihood_, X, runs.duration).buffered()
        for rows, model in self.model_.by_width(runs.borders, seconds):
            yield rows, model, scored.starting_at(rows.start), runs.borders[rows.start : rows.stop + 1]

    def _decode(self, runs: Runs, emit: Emit, room: Floats | None = None, by_regime: bool = False) -> None:
        temperatures = (
            self.smoother_inverse_temperatures_ if self.smooth else self.filter_inverse_temperatures_
        )

        def emit_from(first: int, rows: slice, probability: Floats) -> None:
            emit(slice(first + rows.start, first + rows.stop), probability)

        for rows, model, scored, borders in self._parts(runs):
            own_emit, own_room = partial(emit_from, rows.start), None if room is None else room[rows]
            model.decode(scored, borders, temperatures, self.smooth, own_emit, own_room, by_regime)

    def _map_posterior(
        self, summary: Callable[[slice, Posterior], Result], X: Any, groups: Any = None, duration: Any = None
    ) -> list[Result]:
        """``summary(rows, their posterior)`` for each block of bins, in order. No more is ever held."""
        results = {}

        def summarize(rows: slice, probability: Floats) -> None:
            results[rows.start] = summary(rows, self.model_.as_posterior(probability))

        self._decode(self._read(X, groups, duration), summarize)
        return [results[start] for start in sorted(results)]

    def _estimate_shape(self) -> tuple[int, ...]:
        return self.space_.points.shape[1:]

    def _outputs(self, n_rows: int, with_sd: bool) -> list[np.ndarray]:
        kind, shape = self.classes_.dtype if self._is_classifier() else np.float64, self._estimate_shape()
        sd_shape = shape if isinstance(self.space_, Grid) else ()  # without axes, there is one sd
        return [np.empty((n_rows, *shape), kind), np.empty((n_rows, *sd_shape))][: 1 + with_sd]

    def _write(self, runs: Runs, outputs: Sequence[Any]) -> None:
        summaries = getattr(self.space_, estimate_of(self.decoder_)), self.space_.sd

        def summarize(rows: slice, probability: Floats) -> None:
            for output, summary in zip(outputs, summaries, strict=False):
                output[rows] = summary(probability)

        self._decode(runs, summarize)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        """The decoder's own or, if it doesn't say what it is, those of ours for the same kind of space."""
        tags = get_tags(DiscreteDecoder() if self._is_classifier() else ContinuousDecoder())
        if not hasattr(self.decoder, "__sklearn_tags__"):
            return tags
        own = get_tags(self.decoder)
        return own if own.estimator_type == tags.estimator_type else tags


def _seconds(likelihood: Any, duration: Any) -> Any:
    """The bins' ``duration``, or else the one that the likelihood takes them to have, if it says."""
    return getattr(likelihood, "duration_", None) if duration is None else duration


class SequenceStream(Stream):
    """A `SequenceDecoder`'s causal filter, a bin at a time. ``watch`` is any `ChannelWatch`."""

    def __init__(self, decoder: SequenceDecoder, duration: float | None = None) -> None:
        super().__init__(decoder, decoder.likelihood_, duration)
        self._any_width, guard = decoder.model_, decoder.channel_guard_
        self.watch, self._usual_seconds = guard and guard.watch(), _seconds(self._likelihood, None)
        self._model = decoder.model_.at_width(_seconds(self._likelihood, self.duration))
        self._temperatures = decoder.filter_inverse_temperatures_
        self._estimate = getattr(decoder.space_, estimate_of(self._likelihood))
        if self._takes_arrays:
            self._score = self._likelihood._tile_scorer()
        self.reset()

    @property
    def posterior(self) -> Posterior:
        """The posterior of the last bin, or the prior if there has been none. It has any regimes too."""
        if isinstance(self._any_width.dynamics, Switching):
            return last_posterior(self._any_width, self._last)
        return self._model.as_posterior(self._last)

    def reset(self) -> None:
        self._message, self._last = self._model.chain.start.copy(), self._model.prior[None]

    def _advance(self, X: Any, duration: Any) -> np.ndarray:
        if not count_rows(X):
            return self._model.space.points[:0]
        if self.watch:
            X = self.watch.clean(X, self._usual_seconds if duration is None else duration)
        model = self._model if duration is self.duration else self._any_width.at_width(np.mean(duration))
        logs = (
            self._score(X, duration)
            if self._takes_arrays
            else LogLikelihoods(self._likelihood, X, duration)[:]
        )
        probability = model.step(self._message, logs, self._temperatures)
        self._last = probability[-1:]
        return self._estimate(probability if probability.ndim == 2 else probability.sum(axis=1))
