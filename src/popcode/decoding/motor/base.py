"""What the decoders of movement share: rows that are consecutive time bins."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import RegressorMixin
from sklearn.utils import Tags, gen_batches

from ...core.activity import Activity, durations_of, read_activity
from ...core.checks import Floats, as_floats, check_flag, check_number, check_paired
from ...core.durations import duration_for, is_same_length
from ...core.grids import Axis, Line
from ..guards.channels import ChannelGuard
from ..guards.left_out import LeftOut
from ..run_decoder import RunDecoder
from ..runs import Runs, borders_of
from ..streaming import Stream, check_fitted
from ..targets import r_squared
from .experience import Experience
from .training import TrainingSet, chunk_rows


class MotorStream(Stream):
    """A stream that can also be told where new runs start, so that ``predict`` is its ``step``.

    ``watch`` is its `ChannelWatch`, if it has one. A subclass gives ``_decode``, and ``reset``.
    """

    def __init__(self, decoder: "MotorDecoder") -> None:
        super().__init__(decoder)
        guard = decoder._guard_in_use()
        self.watch = guard.watch() if guard else None

    def decode(self, X: Any, starts: np.ndarray) -> Floats:
        """(bins, outputs) estimates, with a reset before each bin where ``starts`` is true."""
        return self._decode(self.watch.clean(X) if self.watch else X, starts)

    @abstractmethod
    def _decode(self, X: Any, starts: np.ndarray) -> Floats: ...

    def _advance(self, X: Floats, duration: Any) -> Floats:
        if duration is not None:
            self.decoder._check_width(duration, len(X))
        estimates = self.decode(X, np.zeros(len(X), dtype=bool))
        return estimates if self.decoder.target_shape_ else estimates[:, 0]


class MotorDecoder(RegressorMixin, RunDecoder):
    """A regressor on consecutive time bins. A subclass gives ``_fit`` and ``stream``."""

    robust: bool
    half_life: float | None
    experience_: Experience  # but None in a decoder from a file of format 1
    neuron_labels_: np.ndarray | None
    bin_width_: float | None
    left_out_: LeftOut
    channel_guard_: ChannelGuard | None

    __metadata_request__fit = {"groups": True, "duration": True}  # noqa: RUF012
    __metadata_request__predict = __metadata_request__score = __metadata_request__fit
    __metadata_request__partial_fit = __metadata_request__fit

    def fit(
        self, X: Any, y: ArrayLike, groups: ArrayLike | None = None, duration: ArrayLike | None = None
    ) -> Self:
        """Learn from activity and the movement that went with it.

        Parameters
        ----------
        X : (bins, neurons) array_like
            Counts, rates or any other activity; NaN where a neuron was not recorded. An HDF5 data set, a
            memory map or a Dask array is read in chunks.
        y : (bins,) or (bins, dims) array_like
            Bins where it is NaN are left out, and counted in ``n_without_target_``.
        groups : (bins,) array_like, optional
            A new value starts a new run. No estimate carries over from one run to the next. Without it, a
            TsdFrame's epochs are its runs, and any other ``X`` is one run.
        duration : float, optional
            The bins' width in seconds, which a TsdFrame knows by itself. It is kept as ``bin_width_``, and
            later bins that are known to have another width are refused.
        """
        return self._learn(X, y, groups, duration, resume=False)

    def partial_fit(
        self, X: Any, y: ArrayLike, groups: ArrayLike | None = None, duration: ArrayLike | None = None
    ) -> Self:
        """Go on learning from more bins, while those so far fade by ``half_life``.

        The arguments are those of `fit`, which a first call equals. Each call starts a new run, so give it
        whole trials or longer. Streams that are open keep the weights that they had.
        """
        return self._learn(X, y, groups, duration, resume=self.__sklearn_is_fitted__())

    def _learn(self, X: Any, y: Any, groups: Any, duration: Any, resume: bool) -> Self:
        half_life = np.inf if self.half_life is None else self.half_life
        half_life = check_number("half_life", half_life, 0, above=True, infinite=True)
        fitted = copy(self)  # a fit that fails leaves the decoder as it was
        if resume:
            runs = self._read(X, groups, duration)
        else:
            activity = read_activity(fitted, X, reset=True)
            fitted.bin_width_ = _width(duration_for(self, activity, duration), len(activity))
            runs = Runs(activity, borders_of(X, groups, len(activity)))
        training = TrainingSet(runs, y, type(self).__name__, check_flag("robust", self.robust))
        past = self._recall(training, half_life) if resume else None
        fitted._fit(training, past)
        fitted._describe(training)
        guard = training.screening.channel_guard() if training.screening else None
        if resume and self.channel_guard_:
            guard = self.channel_guard_.widened(guard) if guard else self.channel_guard_
        fitted.channel_guard_ = guard
        self.__dict__ = fitted.__dict__
        return self

    def _recall(self, training: TrainingSet, half_life: float) -> Experience:
        """The experience as it is once these bins have passed. They take its origin."""
        if self.experience_ is None:
            raise ValueError(
                f"This {type(self).__name__} was saved without the sums that partial_fit adds to. Call fit."
            )
        if training.target_shape != self.target_shape_:
            raise ValueError(
                f"A row of y must have the fit's shape {self.target_shape_}, not {training.target_shape}."
            )
        training.mean = self.experience_.mean
        return self.experience_.faded(0.5 ** (training.n_known / half_life))

    def _describe(self, training: TrainingSet) -> None:
        self.left_out_ = replace(training.left_out, labels=self.neuron_labels_)
        self.target_shape_, self.n_without_target_ = training.target_shape, training.n_without_target

    def _refuse_change(self, name: str) -> NoReturn:
        raise ValueError(f"{name} has changed since the fit, and partial_fit can't follow that. Call fit.")

    def predict(
        self, X: Any, groups: ArrayLike | None = None, *, duration: ArrayLike | None = None
    ) -> Floats:
        """The estimate for each bin, shaped like the fit's ``y``. A Dask array gives a lazy one."""
        return self._predict(self._read(X, groups, duration))

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        duration: ArrayLike | None = None,
    ) -> float:
        """R², averaged over the dimensions of ``y``. Bins where ``y`` is NaN are left out."""
        estimates = np.asarray(self.predict(X, groups, duration=duration))
        truth = as_floats("y", y)
        check_paired(truth, len(estimates))
        if truth.size != estimates.size:
            raise ValueError(f"y must have shape {estimates.shape}, but has {truth.shape}.")
        truth, estimates = truth.reshape(len(truth), -1), estimates.reshape(len(truth), -1)
        truth = np.where(np.isnan(truth).any(axis=1, keepdims=True), np.nan, truth)
        pairs = zip(truth.T, estimates.T, strict=True)
        return float(np.mean([r_squared(self._axis(), *pair, sample_weight) for pair in pairs]))

    @abstractmethod
    def stream(self) -> MotorStream:
        """A live decoder: ``step(x)`` takes a bin and returns its estimate, and ``reset()`` starts a run."""

    @abstractmethod
    def _fit(self, training: TrainingSet, past: Experience | None) -> object:
        """Learn from these bins and any ``past`` ones, and set ``experience_``. Change no array in place."""

    def _has_memory(self) -> bool:
        """Whether an estimate depends on earlier bins. If not, ``predict`` must stay row-wise."""
        return True

    def _guard_in_use(self) -> ChannelGuard | None:
        return self.channel_guard_ if self.robust and self._has_memory() else None

    def _axis(self) -> Axis:
        """The kind of axis that each dimension of ``y`` lies on."""
        return Line(0, 1)

    def _read(self, X: Any, groups: ArrayLike | None, duration: ArrayLike | None = None) -> Runs:
        check_fitted(self)
        activity = read_activity(self, X)
        self._check_width(duration_for(self, activity, duration), len(activity))
        return Runs(activity, borders_of(X, groups, len(activity)))

    def _check_width(self, duration: Any, n_rows: int) -> None:
        width, own = _width(duration, n_rows), self.bin_width_
        if width and own and not is_same_length(width, own):
            raise ValueError(
                f"This {type(self).__name__} was fitted on bins of {own:g} s, but these have {width:g} s. "
                "Its weights hold for one width, so bin the activity as in the fit, or fit again."
            )

    def _estimate_shape(self) -> tuple[int, ...]:
        return self.target_shape_

    def _write(self, runs: Runs, outputs: Sequence[Any]) -> None:
        live = self.stream()
        for rows, x in _chunks(runs.X, keep_layout=not live.watch):
            outputs[0][rows] = live.decode(x, runs.borders[rows]).reshape(-1, *self.target_shape_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "target_shape_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.multi_output = True
        return tags


def _width(duration: Any, n_rows: int) -> float | None:
    return None if duration is None else float(np.median(durations_of(duration, n_rows)))


def _chunks(activity: Activity, keep_layout: bool) -> Iterator[tuple[slice, Any]]:
    """Each chunk's rows, with their activity. Sparse and column-major ones may keep their layout."""
    values, step = activity.values, chunk_rows(activity.shape[1])
    by_column = isinstance(values, np.ndarray) and values.dtype == np.float64 and np.isfortran(values)
    if keep_layout and activity.columns is None and (by_column or sparse.issparse(values)):
        return ((rows, values[rows]) for rows in gen_batches(len(activity), 8 * step))
    source = activity.buffered()
    return ((rows, source.take(rows)) for rows in gen_batches(len(activity), step))
