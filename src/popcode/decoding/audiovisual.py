"""From an auditory and a visual population's spikes, and any others', to one percept."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils import Tags, gen_batches, get_tags
from sklearn.utils.validation import has_fit_parameter

from ..core.activity import Activity, as_activity, label_neurons, match_labels, read_activity
from ..core.checks import Floats, Indices, as_floats, check_flag, check_range, listed, per_row
from ..core.durations import duration_for
from ..core.grids import Grid
from ..core.likelihood import check_likelihood
from ..core.posterior import Posterior
from ..core.spaces import Space
from ..fusion.causal import CausalInference
from ..fusion.cues import random_generator, read_cues
from ..fusion.model import FusionModel, with_parameters
from ..fusion.percept import Percept
from .continuous import ContinuousDecoder
from .guards.left_out import LeftOut
from .guards.tracking import without_lost
from .streaming import check_fitted
from .targets import r_squared, space_around

_CELLS = 2**21  # trials × points that are held at a time


class AudiovisualDecoder(RegressorMixin, BaseEstimator):
    """Decodes each sense's likelihood from its own neurons, and combines them with a fusion model.

    A cue's reliability on a trial is the width of its likelihood, so it comes from that trial's spikes.

    Parameters
    ----------
    audio_columns, visual_columns : slice, or a list of positions, labels or booleans
        Each population's columns of ``X``. Integers are labels if ``X`` has all of them as labels.
    decoder : estimator or likelihood, or one for each sense, default ContinuousDecoder()
        Anything that has ``space_`` and ``log_likelihood(X, duration=None)`` once it is fitted. Each sense
        gets a copy, which sees an array of that sense's columns. One without ``fit`` is used as it is.
        Where ``space`` is None, all get one grid over the range of ``y``.
    model : fusion model, default CausalInference()
        Its parameters that are None are learned from ``y``.
    other_columns : list, optional
        The columns of each further sense, such as touch.
    robust : bool
        Leave lost tracking out of ``y``. False also turns off the decoders' own ``robust``.

    Attributes
    ----------
    audio_decoder_, visual_decoder_ : likelihoods
    audio_columns_, visual_columns_ : integer arrays
    other_decoders_, other_columns_ : lists of the same, for the further senses
    model_ : fusion model
        With a value for every parameter.
    left_out_ : LeftOut
        What was left out of any sense's fit.
    space_ : Line, Circle or a product of them

    Examples
    --------
    >>> from popcode.datasets.simulated import simulate
    >>> data = simulate("audiovisual", n_samples=2000)  # half of its trials have one source
    >>> decoder = AudiovisualDecoder(slice(0, 20), slice(20, 40)).fit(data.X, data.y)
    >>> round(decoder.model_.p_common, 1), decoder.predict(data.X).shape
    (0.5, (2000, 2))
    """

    __metadata_request__fit = {"groups": True, "duration": True}  # noqa: RUF012
    __metadata_request__predict = __metadata_request__score = {"duration": True}  # noqa: RUF012

    def __init__(
        self,
        audio_columns: Any,
        visual_columns: Any,
        decoder: Any = None,
        model: FusionModel | None = None,
        *,
        other_columns: Sequence[Any] | None = None,
        robust: bool = True,
    ) -> None:
        self.audio_columns = audio_columns
        self.visual_columns = visual_columns
        self.decoder = decoder
        self.model = model
        self.other_columns = other_columns
        self.robust = robust

    def fit(
        self, X: Any, y: ArrayLike, groups: ArrayLike | None = None, duration: ArrayLike | None = None
    ) -> Self:
        """Learn each population's tuning, and then the model's free parameters.

        Parameters
        ----------
        X : (trials, neurons) array_like
            NaN where a neuron was not recorded.
        y : (trials, senses) or (trials, senses, dims) array_like
            The audio, the visual and any further stimulus; NaN where one was absent. The dimensions may be
            two axes of a plane, or place and time.
        groups, duration
            As for `ContinuousDecoder.fit`.
        """
        model = CausalInference() if self.model is None else self.model
        if not isinstance(model, FusionModel):
            raise ValueError(f"model must be a fusion model, such as CausalInference(), but got {model!r}.")
        activity, labels = as_activity(X)
        columns = self._columns(activity.shape[1], labels)
        stimuli, lost = _stimuli(y, len(activity), len(columns)), LeftOut().lost_targets
        given = self._for_each_sense(len(columns))
        if check_flag("robust", self.robust) and all(getattr(each, "robust", True) for each in given):
            found, rows_lost = zip(*map(without_lost, stimuli.swapaxes(0, 1)), strict=True)
            stimuli, lost = np.stack(found, axis=1), np.unique(np.concatenate(rows_lost))
        decoders = self._decoders(given, stimuli)
        stimuli = stimuli if stimuli.shape[2] > 1 else stimuli[..., 0]
        for decoder, own, stimulus in zip(decoders, columns, stimuli.swapaxes(0, 1), strict=True):
            _fit_decoder(decoder, _select(activity, own), stimulus, groups, duration)
        space = _shared_space([check_likelihood(each, "decoder").space_ for each in decoders])

        duration = duration_for(decoders[0], activity, duration)
        # A random sample, since every nth trial of a design that repeats would miss some of its conditions
        n_rows = min(len(activity), _CELLS // space.size)
        rows = np.sort(np.random.default_rng(0).choice(len(activity), n_rows, replace=False))
        left_out = _joint_account(decoders, columns, lost, labels)
        rows = np.setdiff1d(rows, left_out.artifacts)
        sample, seconds = Activity(activity.pick(rows)), _seconds(duration, len(activity), rows)
        audio, visual, *others = (
            _cue(*sense, sample, seconds) for sense in zip(decoders, columns, strict=True)
        )
        further: dict[str, Any] = {"others": others} if others else {}  # a user's `fitted` may take only two
        self.model_ = model.fitted(audio, visual, stimuli[rows], **further)
        self.audio_decoder_, self.visual_decoder_, *self.other_decoders_ = decoders
        self.audio_columns_, self.visual_columns_, *self.other_columns_ = columns
        self.space_, self.left_out_ = space, left_out
        label_neurons(self, activity.shape[1], labels)
        return self

    def cues(self, X: Any, duration: ArrayLike | None = None) -> tuple[Posterior, ...]:
        """What each population says alone, from audio and visual on. Any fusion model can combine them."""
        activity, duration = self._read(X, duration)
        decoders = self.audio_decoder_, self.visual_decoder_, *self.other_decoders_
        columns = self.audio_columns_, self.visual_columns_, *self.other_columns_
        return tuple(_cue(*sense, activity, duration) for sense in zip(decoders, columns, strict=True))

    def percept(self, X: Any, duration: ArrayLike | None = None) -> Percept:
        """Each trial's estimates, their spread and posteriors, and the probability of one source.

        For a trial without one of the cues, set that population's columns to NaN.
        """
        cues = self.cues(X, duration)
        return _with_generator(self.model_, cues).combine(*cues)

    def predict(self, X: Any, duration: ArrayLike | None = None) -> Floats:
        """The perceived sources, shaped like ``y``.

        The posteriors are never held whole, and a Dask array gives a lazy result.
        """
        activity, duration = self._read(X, duration)
        if not activity.is_dask:
            return self._estimates(activity, duration)
        frozen, seconds = copy(self), _seconds(duration, len(activity), slice(None))
        shape = self._trial_shape()
        like = np.empty((1, math.prod(shape)))
        flat = activity.map(
            lambda x, own: frozen._estimates(Activity(x), own).reshape(len(x), -1), seconds, like, 1
        )
        return flat.reshape(len(activity), *shape)

    def score(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, duration: ArrayLike | None = None
    ) -> float:
        """R², averaged over the senses, with errors wrapped on a circle. Absent stimuli are left out."""
        estimates = np.asarray(self.predict(X, duration))
        pairs = zip(_stimuli(y, *estimates.shape[:2]).swapaxes(0, 1), estimates.swapaxes(0, 1), strict=True)
        return float(np.mean([r_squared(self.space_, *pair, sample_weight) for pair in pairs]))

    def _read(self, X: Any, duration: Any) -> tuple[Activity, Any]:
        check_fitted(self)
        activity = read_activity(self, X)
        return activity, duration_for(self.audio_decoder_, activity, duration)

    def _trial_shape(self) -> tuple[int, ...]:
        return 2 + len(self.other_decoders_), *self.space_.points.shape[1:]

    def _estimates(self, activity: Activity, duration: Any) -> Floats:
        """The estimates of `percept`, a few thousand trials at a time."""
        source, decoder = activity.buffered(), copy(self)
        estimates = np.empty((len(activity), *self._trial_shape()))
        for rows in gen_batches(len(activity), max(_CELLS // self.space_.size, 1)):
            X, seconds = source.take(rows), _seconds(duration, len(activity), rows)
            if rows.start == 0 and rows.stop < len(activity):  # later batches go on with the same generator
                decoder.model_ = _with_generator(self.model_, self.cues(X, seconds))
            estimates[rows] = decoder.percept(X, seconds).estimates
        return estimates

    def _for_each_sense(self, n_senses: int) -> Sequence[Any]:
        given = ContinuousDecoder() if self.decoder is None else self.decoder
        decoders = given if isinstance(given, tuple | list) else [given] * n_senses
        if len(decoders) != n_senses or not all(hasattr(each, "log_likelihood") for each in decoders):
            raise ValueError(
                "decoder must be a ContinuousDecoder, another object with log_likelihood(X, duration), or "
                f"one of those for each of the {n_senses} senses, but got {given!r}."
            )
        return decoders

    def _decoders(self, given: Sequence[Any], stimuli: Floats) -> list[Any]:
        """A copy of each sense's decoder. One whose ``space`` is None gets another's, or a new grid."""
        decoders = [clone(each, safe=False) for each in given]
        stated = [getattr(each, "space", None) or getattr(each, "space_", None) for each in decoders]
        for each in decoders:
            if isinstance(each, ContinuousDecoder) and not self.robust:
                each.robust = False
            if hasattr(each, "space") and each.space is None:
                spaces = [space for space in stated if space is not None]
                each.space = spaces[0] if spaces else space_around(stimuli[~np.isnan(stimuli).any(axis=2)])
        return decoders

    def _columns(self, n_neurons: int, labels: np.ndarray | None) -> list[Indices]:
        given = {"audio_columns": self.audio_columns, "visual_columns": self.visual_columns}
        if not isinstance(self.other_columns, list | tuple | None):
            raise ValueError(
                f"other_columns must be a list with each sense's, but got {self.other_columns!r}."
            )
        given |= {f"other_columns[{k}]": each for k, each in enumerate(self.other_columns or [])}
        named = [np.ravel(each).tolist() for each in given.values() if not isinstance(each, slice)]
        by_label = labels is not None and all(set(each) <= set(labels) for each in named)
        columns = [_positions(name, each, n_neurons, labels, by_label) for name, each in given.items()]
        repeated = np.flatnonzero(np.bincount(np.concatenate(columns)) > 1)
        if repeated.size:
            raise ValueError(
                "Each neuron must be among the senses' columns just once, or its spikes count "
                f"twice, but these columns repeat: {listed(repeated)}."
            )
        return columns

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = get_tags(ContinuousDecoder())
        tags.target_tags.single_output = False
        return tags


def _fit_decoder(decoder: Any, activity: Activity, y: Floats, groups: Any, duration: Any) -> None:
    """Fit one sense's decoder on the trials that had its stimulus. A likelihood without ``fit`` is ready."""
    if type(decoder) is ContinuousDecoder:  # it leaves out absent stimuli itself, and never loads X whole
        decoder.fit(activity, y, groups=groups, duration=duration)
    elif hasattr(decoder, "fit"):
        rows, metadata = np.flatnonzero(~np.isnan(y).reshape(len(y), -1).any(axis=1)), {}
        if groups is not None and has_fit_parameter(decoder, "groups"):
            metadata["groups"] = np.asarray(groups)[rows]
        if duration is None and has_fit_parameter(decoder, "duration"):
            duration = activity.duration
        if duration is not None:
            metadata["duration"] = _seconds(duration, len(y), rows)
        decoder.fit(activity.pick(rows), y[rows], **metadata)


def _joint_account(decoders: list[Any], columns: list[Indices], lost: Indices, labels: Any) -> LeftOut:
    """What our own decoders left out, in the columns of ``X``."""
    artifacts, absences = LeftOut().artifacts, LeftOut().absences
    for decoder, own in zip(decoders, columns, strict=True):
        if type(decoder) is ContinuousDecoder:
            artifacts, found = np.union1d(artifacts, decoder.left_out_.artifacts), decoder.left_out_.absences
            absences = np.vstack([absences, np.column_stack([own[found[:, 0]], found[:, 1:]])])
    return LeftOut(artifacts, lost, absences, labels)


def _shared_space(spaces: list[Space]) -> Grid:
    if not isinstance(spaces[0], Grid) or any(each != spaces[0] for each in spaces):
        raise ValueError(
            f"The senses need the same Line or Circle, or product of them, but got {listed(spaces)}."
        )
    return spaces[0]


def _cue(decoder: Any, columns: Indices, activity: Activity, duration: Any) -> Posterior:
    own = _select(activity, columns)
    X = own if type(decoder) is ContinuousDecoder else own.rows()  # ours reads X a tile at a time
    return Posterior.from_likelihood(decoder, X, duration)


def _with_generator(model: FusionModel, cues: tuple[Posterior, ...]) -> FusionModel:
    """The model with a generator for its seed, so that its draws are the same in one call or in several."""
    if not hasattr(model, "random_state"):
        return model
    return with_parameters(model, random_state=random_generator(model.random_state, read_cues(cues, None)[0]))


def _positions(name: str, given: Any, n_neurons: int, labels: np.ndarray | None, by_label: bool) -> Indices:
    which = given if isinstance(given, slice) else np.ravel(given)
    kind = None if isinstance(which, slice) else which.dtype.kind
    if labels is not None and (kind in ("U", "O", "T") or (by_label and kind in ("i", "u", "f"))):
        which = match_labels(labels, np.ravel(given))
    try:
        positions = np.arange(n_neurons)[which]
    except (IndexError, TypeError):
        positions = np.empty(0, dtype=np.intp)
    if not positions.size:
        raise ValueError(
            f"{name} must pick some of X's {n_neurons} columns, by position or, in a table, by label, "
            f"but got {given!r}."
        )
    return positions


def _select(activity: Activity, columns: Indices) -> Activity:
    return replace(activity, columns=columns if activity.columns is None else activity.columns[columns])


def _seconds(duration: Any, n_rows: int, rows: Indices | slice) -> Any:
    """The duration of some rows. None or one number holds for them all."""
    return per_row("duration", duration, n_rows, above=True)[rows] if np.ndim(duration) else duration


def _stimuli(y: ArrayLike, n_rows: int, n_senses: int) -> Floats:
    """``y`` as (trials, senses, dims)."""
    stimuli = as_floats("y", y)
    if stimuli.shape[:2] != (n_rows, n_senses) or stimuli.ndim > 3:
        raise ValueError(
            f"y must hold each sense's stimulus, with shape ({n_rows}, {n_senses}) or ({n_rows}, {n_senses}, "
            f"dims), but has {stimuli.shape}."
        )
    check_range("A stimulus", stimuli[~np.isnan(stimuli)])
    return np.atleast_3d(stimuli)
