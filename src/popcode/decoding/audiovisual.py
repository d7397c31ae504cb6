"""From an auditory and a visual population's spikes to one percept."""

from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils import Tags, get_tags

from ..core.activity import Activity, as_activity, label_neurons, match_labels, read_activity
from ..core.checks import Floats, Indices, as_floats, check_range, listed, per_row
from ..core.parallel import TILE_CELLS, run_tiles
from ..core.posterior import Posterior
from ..core.spaces import Axis, Space
from ..fusion.causal import CausalInference
from ..fusion.model import FusionModel, read_cues
from ..fusion.percept import Percept
from .continuous import ContinuousDecoder
from .lazy import by_chunk
from .streaming import check_fitted
from .targets import r_squared, space_around

_CELLS = 2**21  # trials × points that are held at a time


class AudiovisualDecoder(RegressorMixin, BaseEstimator):
    """Decodes each sense's likelihood from its own neurons, and combines the two with a fusion model.

    A cue's reliability on a trial is the width of its likelihood, so it comes from that trial's spikes.

    Parameters
    ----------
    audio_columns, visual_columns : slice, or a list of positions, labels or booleans
        Each population's columns of ``X``. Integers are labels if ``X`` has all of them as labels.
    decoder : ContinuousDecoder or a pair of them, default ContinuousDecoder()
        Cloned for each sense. Without a ``space``, both get one line over the range of ``y``.
    model : fusion model, default CausalInference()
        Its parameters that are None are learned from ``y``.

    Attributes
    ----------
    audio_decoder_, visual_decoder_ : ContinuousDecoder
    audio_columns_, visual_columns_ : integer arrays
    model_ : fusion model
        With a value for every parameter.
    space_ : Line or Circle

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
        self, audio_columns: Any, visual_columns: Any, decoder: Any = None, model: FusionModel | None = None
    ) -> None:
        self.audio_columns = audio_columns
        self.visual_columns = visual_columns
        self.decoder = decoder
        self.model = model

    def fit(
        self, X: Any, y: ArrayLike, groups: ArrayLike | None = None, duration: ArrayLike | None = None
    ) -> Self:
        """Learn both populations' tuning, and then the model's free parameters.

        Parameters
        ----------
        X : (trials, neurons) array_like
            NaN where a neuron was not recorded.
        y : (trials, 2) array_like
            The audio and the visual stimulus; NaN where one was absent.
        groups, duration
            As for `ContinuousDecoder.fit`.
        """
        model = CausalInference() if self.model is None else self.model
        if not isinstance(model, FusionModel):
            raise ValueError(f"model must be a fusion model, such as CausalInference(), but got {model!r}.")
        activity, labels = as_activity(X)
        stimuli, columns = _stimuli(y, len(activity)), self._columns(activity.shape[1], labels)
        decoders = self._decoders(stimuli)
        for decoder, own, stimulus in zip(decoders, columns, stimuli.T, strict=True):
            decoder.fit(_select(activity, own), stimulus, groups=groups, duration=duration)

        # Not every nth trial: a design that repeats would show only some of its conditions.
        n_rows = min(len(activity), _CELLS // decoders[0].space_.size)
        rows = np.sort(np.random.default_rng(0).choice(len(activity), n_rows, replace=False))
        some, seconds = Activity(activity.pick(rows)), _seconds(duration, len(activity), rows)
        cues = [
            each.posterior(_select(some, own), seconds) for each, own in zip(decoders, columns, strict=True)
        ]
        self.model_ = model.fitted(cues[0], cues[1], stimuli[rows])
        self.audio_decoder_, self.visual_decoder_ = decoders
        self.audio_columns_, self.visual_columns_ = columns
        self.space_ = decoders[0].space_
        label_neurons(self, activity.shape[1], labels)
        return self

    def cues(self, X: Any, duration: ArrayLike | None = None) -> tuple[Posterior, Posterior]:
        """What the audio and the visual population each say alone. Any fusion model can combine them."""
        audio, visual = (decoder.posterior(own, duration) for decoder, own in self._senses(self._read(X)))
        return audio, visual

    def percept(self, X: Any, duration: ArrayLike | None = None) -> Percept:
        """Each trial's estimates, their spread and posteriors, and the probability of one source.

        For a trial without one of the cues, set that population's columns to NaN.
        """
        audio, visual = self._likelihoods(self._read(X), duration)
        return self.model_.combine(audio, visual)

    def predict(self, X: Any, duration: ArrayLike | None = None) -> Floats:
        """The perceived audio and visual sources, (trials, 2).

        The posteriors are never held whole, and a Dask array gives a lazy result.
        """
        activity = self._read(X)
        seconds = _seconds(duration, len(activity), slice(None))
        if not activity.is_dask:
            return self._estimates(activity, seconds)
        from dask import delayed

        task = delayed(copy(self)._estimates)
        return by_chunk(
            activity, (2,), lambda rows, own: task(own, None if seconds is None else seconds[rows])
        )

    def score(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, duration: ArrayLike | None = None
    ) -> float:
        """R², averaged over the two senses, with errors wrapped on a circle. Absent stimuli are left out."""
        estimates = np.asarray(self.predict(X, duration))
        pairs = zip(_stimuli(y, len(estimates)).T, estimates.T, strict=True)
        return float(np.mean([r_squared(self.space_, *pair, sample_weight) for pair in pairs]))

    def _read(self, X: Any) -> Activity:
        check_fitted(self)
        return read_activity(self, X)

    def _senses(self, activity: Activity) -> list[tuple[ContinuousDecoder, Activity]]:
        return [
            (self.audio_decoder_, _select(activity, self.audio_columns_)),
            (self.visual_decoder_, _select(activity, self.visual_columns_)),
        ]

    def _likelihoods(self, activity: Activity, duration: ArrayLike | None) -> tuple[Posterior, ...]:
        senses = self._senses(activity)
        return tuple(_Cue(self.space_, each.log_likelihood(own, duration)) for each, own in senses)

    def _estimates(self, activity: Activity, seconds: Floats | None) -> Floats:
        estimates = np.empty((len(activity), 2))

        def work(first: int, block: Activity, start: int, stop: int) -> None:
            rows, tile = slice(first + start, first + stop), Activity(block.values[start:stop], block.columns)
            cues = self._likelihoods(tile, None if seconds is None else seconds[rows])
            estimates[rows] = self.model_._estimates(read_cues(cues, None))

        # Matching's draws depend on which trials are combined together, so it keeps them together.
        cells = _CELLS if getattr(self.model_, "strategy", None) == "matching" else TILE_CELLS // 2
        for first, block in activity.blocks():
            run_tiles(partial(work, first, block), len(block), max(cells // self.space_.size, 1))
        return estimates

    def _decoders(self, stimuli: Floats) -> list[ContinuousDecoder]:
        given = ContinuousDecoder() if self.decoder is None else self.decoder
        pair = given if isinstance(given, tuple | list) else (given, given)
        if len(pair) != 2 or not all(isinstance(each, ContinuousDecoder) for each in pair):
            raise ValueError(f"decoder must be a ContinuousDecoder or a pair of them, but got {given!r}.")
        spaces = {each.space for each in pair} - {None} or {
            space_around(stimuli[~np.isnan(stimuli)][:, None])
        }
        if len(spaces) > 1 or not isinstance(space := min(spaces), Axis):
            raise ValueError(f"Both senses need the same Line or Circle, but got {listed(spaces)}.")
        return [clone(each).set_params(space=space) for each in pair]

    def _columns(self, n_neurons: int, labels: np.ndarray | None) -> list[Indices]:
        given = {"audio_columns": self.audio_columns, "visual_columns": self.visual_columns}
        named = [np.ravel(each).tolist() for each in given.values() if not isinstance(each, slice)]
        by_label = labels is not None and all(set(each) <= set(labels) for each in named)
        columns = [_positions(name, each, n_neurons, labels, by_label) for name, each in given.items()]
        repeated = np.flatnonzero(np.bincount(np.concatenate(columns)) > 1)
        if repeated.size:
            raise ValueError(
                "Each neuron must be in audio_columns or visual_columns just once, or its spikes count "
                f"twice, but these columns repeat: {listed(repeated)}."
            )
        return columns

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = get_tags(ContinuousDecoder())
        tags.target_tags.single_output = False
        return tags


class _Cue(Posterior):
    """A likelihood alone, which is all that fusion reads, without the work of normalizing it."""

    def __init__(self, space: Space, log_likelihood: Floats) -> None:
        self.space, self._log_likelihood = space, np.asarray(log_likelihood)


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
    return Activity(activity.values, columns if activity.columns is None else activity.columns[columns])


def _seconds(duration: ArrayLike | None, n_rows: int, rows: Indices | slice) -> Floats | None:
    return None if duration is None else per_row("duration", duration, n_rows, above=True)[rows]


def _stimuli(y: ArrayLike, n_rows: int) -> Floats:
    stimuli = as_floats("y", y)
    if stimuli.shape != (n_rows, 2):
        raise ValueError(
            f"y must hold the audio and visual stimuli, shape ({n_rows}, 2), but has {stimuli.shape}."
        )
    check_range("A stimulus", stimuli[~np.isnan(stimuli)])
    return stimuli
