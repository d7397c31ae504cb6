"""A decoder that follows its recording without labels."""

import warnings
from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from ..core.activity import BLOCK_CELLS, Activity, as_activity, block_rows, label_neurons, read_activity
from ..core.checks import Floats, check_flag, check_number, per_row
from ..core.durations import duration_for
from ..core.signatures import accepted
from .bayes import BayesDecoder
from .clusterless import ClusterlessDecoder
from .drift.adaptation import Adaptation, single_bin_decoder
from .drift.curves import CurveTracker
from .drift.tracker import BLOCK, Bins, State
from .guards.left_out import LeftOut
from .kalman import KalmanDecoder
from .motor.base import MotorDecoder
from .runs import borders_of, runs_of
from .sequence import SequenceDecoder
from .streaming import StatelessStream, Stream, check_fitted

MAX_CHANNELS = 4_000  # any channel may have become any other, and all pairs are compared
LEAST_INFORMATION = 0.25  # the share of the fit's, below which estimates are not trusted
CHUNK = 25 * BLOCK  # rows that `adapt` holds at a time
OTHER_LENGTH = 1.25  # the factor by which bins may differ from the fit's before their statistics do


def _decoder_has(name: str) -> Callable[["AdaptiveDecoder"], bool]:
    return lambda self: hasattr(getattr(self, "decoder_", self._estimator()), name)


class AdaptiveDecoder(BaseEstimator):
    """Keeps a decoder working while its channels change, with no labels.

    Each channel is compared with what the rest of the population says that it should do. So a rest, or a
    task that keeps to one side, is not taken for drift. The fitted decoder stays as it is, and gets activity
    in which the changes are undone. While no channel has changed, the estimates are exactly its own.

    `adapt` and `stream` learn. `predict` and the other calls change nothing.

    Parameters
    ----------
    decoder : estimator, default KalmanDecoder()
        Any decoder of (samples, channels) activity.
    memory : float
        The bins after which one counts 1/e as much. Bins of rest don't age the others, and the past of a
        channel that changes abruptly is dropped at once.

    Attributes
    ----------
    decoder_ : estimator
        The fitted decoder.
    channels_ : DataFrame
    information_ : float
    is_trusted_, is_idle_ : bool

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> velocity = np.sin(np.arange(6000)[:, None] / [9, 14])
    >>> X = rng.poisson(np.exp(velocity @ rng.normal(0, 0.5, (2, 40))))
    >>> adaptive = AdaptiveDecoder(KalmanDecoder()).fit(X[:3000], velocity[:3000])
    >>> X[:, [0, 1, 2]] = X[:, [1, 0, 2]] * [1, 1, 0]  # two wires are swapped, and one breaks
    >>> adaptive.adapt(X[3000:4000]).channels_["state"].tolist()[:4]
    ['swapped', 'swapped', 'dead', 'stable']
    >>> adaptive.score(X[4000:], velocity[4000:]) > 0.95
    True
    """

    adaptation_: Adaptation
    n_features_in_: int
    neuron_labels_: np.ndarray | None

    __metadata_request__fit = __metadata_request__score = {"groups": True, "duration": True}  # noqa: RUF012
    __metadata_request__predict = __metadata_request__predict_proba = __metadata_request__fit

    def __init__(self, decoder: Any = None, *, memory: float = 6_000) -> None:
        self.decoder = decoder
        self.memory = memory

    @classmethod
    def from_fitted(
        cls,
        decoder: Any,
        X: Any,
        groups: ArrayLike | None = None,
        duration: ArrayLike | None = None,
        **settings: Any,
    ) -> Self:
        """Wrap a decoder that is ready. ``X`` is activity from the time of its fit, and needs no labels."""
        check_fitted(decoder)
        self = cls(clone(decoder), **settings)
        self._check(X)
        decoder = copy(decoder)
        decoder.left_out_ = LeftOut()  # its row numbers are those of the fit
        return self._start(decoder, X, groups, duration)

    def fit(
        self, X: Any, y: ArrayLike, groups: ArrayLike | None = None, duration: ArrayLike | None = None
    ) -> Self:
        """Fit a copy of the decoder, and learn how the channels behave and how much they wander."""
        self._check(X)
        decoder = clone(self._estimator())
        decoder.fit(X, y, **_given(decoder, "fit", groups=groups, duration=duration))
        return self._start(decoder, X, groups, duration)

    def adapt(self, X: Any, groups: ArrayLike | None = None, duration: ArrayLike | None = None) -> Self:
        """Learn from later activity, in time order. A few hundred rows find faults, and a few thousand drift.

        Warns if too little is left to trust, or if nothing in ``X`` looks like the task.
        """
        check_fitted(self)
        activity = read_activity(self, X)
        starts, lengths = borders_of(X, groups, len(activity)), self._lengths(activity, duration)
        self._check_lengths(lengths)
        size, outcomes = max(min(CHUNK, block_rows(activity.shape[1])), BLOCK), set()
        activity = activity.buffered()
        edges = np.linspace(0, len(activity), -(-len(activity) // size) + 1).astype(int)
        for rows in map(slice, edges, edges[1:]):
            bins = _bins(self.decoder_, activity.rows(rows.start, rows.stop), starts[rows], lengths[rows])
            outcomes.add(self.adaptation_.learn(bins, self._memory(), may_settle=rows.start > 0))
        if outcomes == {False} and self.is_trusted_:
            warnings.warn(
                "The channels don't vary together in these rows as they did in the fit, so only dead ones "
                "were looked for. Either the rows are a rest, or the tuning is lost and needs a new fit.",
                RuntimeWarning,
                stacklevel=2,
            )
        self._warn_unless_trusted()
        return self

    def predict(
        self,
        X: Any,
        groups: ArrayLike | None = None,
        duration: ArrayLike | None = None,
        *,
        return_std: bool = False,
    ) -> Any:
        """The decoder's estimates, with the channels as last found. With ``return_std``, also their sd."""
        check_fitted(self)
        repair = self.adaptation_.repair
        if return_std and accepted(self.decoder_, "predict", ["return_std"]) and not repair.misplacement:
            # The decoder's own call holds no whole posterior, and leaves a Dask array lazy.
            estimates, sd = self._call("predict", X, groups, duration, return_std=True)
            return estimates, repair.widened_sd(sd) if isinstance(self.decoder_, MotorDecoder) else sd
        estimates = self._call("predict", X, groups, duration)
        return (estimates, self.posterior(X, groups, duration).sd) if return_std else estimates

    @available_if(_decoder_has("posterior"))
    def posterior(self, X: Any, groups: ArrayLike | None = None, duration: ArrayLike | None = None) -> Any:
        """The decoder's posterior, wider by what the channels have lost and by what adapting leaves open."""
        posterior = self._call("posterior", X, groups, duration)
        return self.adaptation_.repair.widened(posterior)

    @available_if(_decoder_has("predict_proba"))
    def predict_proba(
        self, X: Any, groups: ArrayLike | None = None, duration: ArrayLike | None = None
    ) -> Floats:
        """The probability of each of ``classes_``, (samples, classes)."""
        return self._call("predict_proba", X, groups, duration)

    @available_if(_decoder_has("log_likelihood"))
    def log_likelihood(self, X: Any, duration: ArrayLike | None = None) -> Floats:
        """The evidence without the prior, (samples, points)."""
        return self._call("log_likelihood", X, None, duration)

    @available_if(_decoder_has("percept"))
    def percept(self, X: Any, duration: ArrayLike | None = None) -> Any:
        """An `AudiovisualDecoder`'s percept."""
        return self._call("percept", X, None, duration)

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        duration: ArrayLike | None = None,
    ) -> float:
        """The decoder's own score."""
        return self._call("score", X, groups, duration, y=y, sample_weight=sample_weight)

    def stream(self, duration: float | None = None, *, adapt: bool = True) -> "AdaptiveStream":
        """A live decoder that goes on adapting this one, so `channels_` and a saved copy keep up with it.

        With ``adapt=False``, it changes nothing and gives the estimates of the causal `predict`.
        """
        check_fitted(self)
        return AdaptiveStream(self, duration, check_flag("adapt", adapt))

    @property
    def channels_(self) -> pd.DataFrame:
        """A row for each channel.

        ``state`` is one of these:

        - "stable";
        - "rescaled": it has another baseline or gain;
        - "retuned": it follows the population in another way;
        - "swapped": it carries what the channel ``source`` did in the fit;
        - "noisy": it is louder, and has lost over half of its signal-to-noise ratio;
        - "dead": it keeps one value, for far longer than it did in the fit;
        - "new" or "unused": it was silent in the fit, and is active now or is not.

        ``gain`` is its mean over that in the fit or, for activity that can be negative, its sd.
        ``similarity`` is the correlation of its tuning with its own in the fit. ``information`` is what it
        says now, as a share of what all channels said then.
        """
        check_fitted(self)
        found = self.adaptation_.tracker.findings
        labels = np.arange(self.n_features_in_) if self.neuron_labels_ is None else self.neuron_labels_
        names = [state.name.lower() for state in State]
        columns = found._asdict() | {
            "state": np.array(names)[found.state],
            "source": np.where(found.state == State.SWAPPED, labels[found.source], labels),
        }
        return pd.DataFrame(columns, index=pd.Index(labels.tolist(), name="channel"))

    @property
    def information_(self) -> float:
        """What the channels say now, as a share of what they said in the fit."""
        check_fitted(self)
        return self.adaptation_.tracker.information

    @property
    def is_trusted_(self) -> bool:
        """Whether a quarter of the information is left. If not, the calls warn."""
        return self.information_ >= LEAST_INFORMATION

    @property
    def is_idle_(self) -> bool:
        """Whether the latest bins showed no task. A rest looks like that, as does a loss of all tuning."""
        check_fitted(self)
        return self.adaptation_.tracker.is_idle

    def __getattr__(self, name: str) -> Any:
        if name in ("classes_", "space_", "prior_", "estimate", "left_out_") and "decoder_" in vars(self):
            return getattr(self.decoder_, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def _estimator(self) -> Any:
        return KalmanDecoder() if self.decoder is None else self.decoder

    def _memory(self) -> float:
        return check_number("memory", self.memory, BLOCK)

    def _check(self, X: Any) -> None:
        decoder = self._estimator()
        if isinstance(decoder, type | AdaptiveDecoder) or not hasattr(decoder, "predict"):
            raise ValueError(f"decoder must be one such as KalmanDecoder(), but got {decoder!r}.")
        if isinstance(getattr(decoder, "decoder", decoder), ClusterlessDecoder):
            raise ValueError(
                "AdaptiveDecoder follows channels of activity, and can't follow unsorted spikes' marks."
            )
        self._memory()
        if (n_channels := as_activity(X)[0].shape[1]) > MAX_CHANNELS:
            raise ValueError(
                f"AdaptiveDecoder takes up to {MAX_CHANNELS:,} channels, but got {n_channels:,}."
            )

    def _start(self, decoder: Any, X: Any, groups: Any, duration: Any, most_cells: int = BLOCK_CELLS) -> Self:
        fitted = copy(self)._adopt(decoder, None, as_activity(X)[0].shape[1])
        activity = read_activity(fitted, X)
        width = max(activity.shape[1], getattr(getattr(decoder, "space_", None), "size", 1))
        rows = _spread_blocks(len(activity), most_cells // width)
        starts = borders_of(X, groups, len(activity))[rows] | (np.diff(rows, prepend=-2) > 1)
        x, lengths = activity.pick(rows), fitted._lengths(activity, duration)[rows]
        if left_out := getattr(decoder, "left_out_", None):
            x[np.isin(rows, left_out.artifacts)] = np.nan
            for neuron, start, stop in left_out.absences.tolist():
                x[slice(*rows.searchsorted([start, stop])), neuron] = np.nan
        return self._adopt(decoder, Adaptation.start(decoder, _bins(decoder, x, starts, lengths)), x.shape[1])

    def _adopt(self, decoder: Any, adaptation: Any, n_channels: int = 0) -> Self:
        self.decoder_, self.adaptation_ = decoder, adaptation
        labels = getattr(decoder, "neuron_labels_", getattr(decoder, "feature_names_in_", None))
        label_neurons(self, getattr(decoder, "n_features_in_", n_channels), labels)
        return self

    def _lengths(self, activity: Activity, duration: Any) -> Floats:
        """Each row's length, as a multiple of the fit's."""
        single, n_rows = single_bin_decoder(self.decoder_), len(activity)
        seconds = duration_for(single, activity, duration)
        if isinstance(single, MotorDecoder):
            single._check_width(seconds, n_rows)
        if seconds is None or not isinstance(single, BayesDecoder):
            return np.broadcast_to(1.0, n_rows)
        return per_row("duration", seconds, n_rows, above=True) / single.duration_

    def _check_lengths(self, lengths: Any) -> None:
        usual = float(np.median(lengths))
        if max(usual, 1 / usual) > OTHER_LENGTH and not isinstance(self.adaptation_.tracker, CurveTracker):
            raise ValueError(
                f"These bins are {usual:.3g} times as long as the fit's, so their noise would pass for "
                "drift. Adapt on bins like the fit's."
            )

    def _call(self, method: str, X: Any, groups: Any, duration: Any, **others: Any) -> Any:
        check_fitted(self)
        self._warn_unless_trusted(stacklevel=4)
        activity, decoder = read_activity(self, X), self.decoder_
        duration = duration_for(single_bin_decoder(decoder), activity, duration)
        repaired = self.adaptation_.repaired(activity, self._lengths(activity, duration))
        if not isinstance(single_bin_decoder(decoder), BayesDecoder | MotorDecoder):
            repaired = _as_table(decoder, repaired.rows())
        given = _given(decoder, method, groups=runs_of(X, groups), duration=duration)
        given |= {name: value for name, value in others.items() if value is not None or name == "y"}
        return getattr(_scored_by(decoder, self.adaptation_.repair.log_likelihood), method)(repaired, **given)

    def _warn_unless_trusted(self, stacklevel: int = 3) -> None:
        if not self.is_trusted_:
            warnings.warn(
                f"Too little is left to trust: the channels hold {self.information_:.0%} of the information "
                "that they did in the fit. See channels_, and fit again with labels.",
                RuntimeWarning,
                stacklevel=stacklevel,
            )

    def __sklearn_is_fitted__(self) -> bool:
        return "adaptation_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        decoder = self._estimator()
        return get_tags(decoder) if hasattr(decoder, "__sklearn_tags__") else super().__sklearn_tags__()


class AdaptiveStream(Stream):
    """The decoder's own stream, on repaired bins. After each 200 bins, one step also learns from them.

    ``reset()`` starts a new run, and keeps what was learned.
    """

    def __init__(self, decoder: AdaptiveDecoder, duration: float | None, adapts: bool) -> None:
        super().__init__(decoder, None, duration)
        adaptation = decoder.adaptation_
        if not adapts:
            adaptation = Adaptation(decoder.decoder_, adaptation.tracker, adaptation.waiting)
        self._adaptation, self._adapts = adaptation, adapts
        self._likelihood, self._memory = single_bin_decoder(decoder.decoder_), decoder._memory()
        inner = _scored_by(decoder.decoder_, lambda *given: adaptation.repair.log_likelihood(*given))
        timing = _given(inner, "stream", duration=self.duration)
        self._inner: Any = inner.stream(**timing) if hasattr(inner, "stream") else StatelessStream(inner)
        self._is_ours = isinstance(self._likelihood, BayesDecoder | MotorDecoder)
        self._length, self._is_start, self._was_trusted = self._length_of(self.duration, 1), True, True

    @property
    def posterior(self) -> Any:
        """The posterior of the last bin, if the decoder's own stream has one."""
        return self._adaptation.repair.widened(self._inner.posterior)

    def reset(self) -> None:
        self._inner.reset()
        self._is_start = True

    def _advance(self, X: Floats, duration: Any) -> np.ndarray:
        adaptation = self._adaptation
        if len(X) > (room := BLOCK - adaptation.n_waiting):
            seconds = float(np.mean(duration)) if np.ndim(duration) else duration
            parts = np.split(X, range(room, len(X), BLOCK))
            return np.concatenate([self._advance(part, seconds) for part in parts])
        length = self._length if duration is self.duration else self._length_of(duration, len(X))
        scale = length if adaptation.holds_counts else 1
        first, x = adaptation.n_waiting, adaptation.wait(X if scale == 1 else X / scale, False, length)
        if self._is_start and len(X):
            adaptation.waiting.starts[first], self._is_start = True, False
        x = adaptation.repair.activity(x) if scale == 1 else adaptation.repair.activity(x) * scale
        if self._is_ours:
            estimates = self._inner._advance(
                x, self._inner.duration if duration is self.duration else duration
            )
        elif isinstance(self._inner, Stream):
            estimates = self._inner.step(_as_table(self._inner.decoder, x))
        else:
            estimates = np.array([self._inner.step(row) for row in x])
        if not self._adapts:
            adaptation.n_waiting = 0
        elif adaptation.n_waiting == BLOCK:
            adaptation.learn_from_waiting(self._memory)
            if self._was_trusted:
                self.decoder._warn_unless_trusted(stacklevel=4)
            self._was_trusted = self.decoder.is_trusted_
        return estimates

    def _length_of(self, duration: Any, n_rows: int) -> float:
        lengths = self.decoder._lengths(Activity(np.empty((max(n_rows, 1), 1))), duration)
        if self._adapts:
            self.decoder._check_lengths(lengths)
        return float(lengths.mean())


def _bins(decoder: Any, x: Floats, starts: np.ndarray, lengths: Floats) -> Bins:
    return Bins(x / lengths[:, None] if Adaptation.counts_grow(decoder) else x, starts, lengths)


def _spread_blocks(n_rows: int, most_rows: int) -> np.ndarray:
    """All rows or, if they are very many, whole blocks from all over them."""
    most = min(max(most_rows // BLOCK, 10), 150)
    if n_rows <= most * BLOCK:
        return np.arange(n_rows)
    return (np.linspace(0, n_rows - BLOCK, most).astype(int)[:, None] + np.arange(BLOCK)).ravel()


def _scored_by(decoder: Any, log_likelihood: Callable[..., Floats]) -> Any:
    """A view of a Bayesian decoder whose rows get ``log_likelihood(its own scorer, rows, duration)``."""
    if isinstance(decoder, SequenceDecoder):
        view = copy(decoder)
        view.likelihood_ = _scored_by(decoder.likelihood_, log_likelihood)
        return view
    if not isinstance(decoder, BayesDecoder):
        return decoder
    twin: Any = copy(decoder)
    twin._tile_scorer = partial(partial, log_likelihood, decoder._tile_scorer())
    return twin


def _given(decoder: Any, method: str, **metadata: Any) -> dict[str, Any]:
    """Those arguments that have a value, and that the method takes."""
    return {
        name: metadata[name] for name in accepted(decoder, method, metadata) if metadata[name] is not None
    }


def _as_table(decoder: Any, x: Floats) -> Any:
    """scikit-learn warns if the columns' names are gone."""
    return pd.DataFrame(x, columns=decoder.feature_names_in_) if hasattr(decoder, "feature_names_in_") else x
