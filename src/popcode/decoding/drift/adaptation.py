"""All that an `AdaptiveDecoder` has learned since its fit, with the bins that it has yet to learn from."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy.linalg import eigvalsh
from sklearn.utils import get_tags

from ...core.activity import Activity, dense
from ...core.checks import Floats, Indices
from ...core.likelihood import LogLikelihoods
from ...core.parallel import single_threaded_blas
from ..bayes import BayesDecoder
from ..motor.base import MotorDecoder
from ..sequence import SequenceDecoder
from .curves import CurveTracker
from .factors import FactorTracker
from .repairs import CurveRepair, FactorRepair, Repair
from .tracker import BLOCK, LEAST_ROWS, Bins, Tracker

Mender = Callable[[Activity], Floats]

PASSES = 4  # over bins that are all at hand
# Tuning curves are followed where a usual channel's counts are too sparse for covariances, or where channels
# share no noise. Shared noise would pass for tuning.
SPARSE, BEYOND_CHANCE = 0.15, 1.3


def single_bin_decoder(decoder: Any) -> Any:
    return decoder.decoder_ if isinstance(decoder, SequenceDecoder) else decoder


def curve_tracker(decoder: Any) -> CurveTracker:
    return CurveTracker(
        single_bin_decoder(decoder), decoder if isinstance(decoder, SequenceDecoder) else None
    )


class Adaptation:
    """A tracker, the repair that follows from it, and up to a `BLOCK` of bins that are waiting.

    Attributes
    ----------
    dead : (n,) array
        The channels that are dead, and have not stirred in the waiting bins.
    holds_counts : bool
        Whether a longer bin has more activity.
    """

    repair: Repair
    n_waiting: int
    dead: Indices
    _held: Floats

    def __init__(self, decoder: Any, tracker: Tracker, waiting: Bins | None = None) -> None:
        single = single_bin_decoder(decoder)
        self.tracker, self.holds_counts = tracker, self.counts_grow(decoder)
        self.takes_nan = not hasattr(single, "__sklearn_tags__") or get_tags(single).input_tags.allow_nan
        self.hides = not isinstance(single, MotorDecoder)
        self._room = Bins(np.empty((BLOCK, len(tracker.strays))), np.zeros(BLOCK, bool), np.ones(BLOCK))
        self._refresh()
        if waiting is not None:
            self.wait(*waiting)

    @classmethod
    def start(cls, decoder: Any, bins: Bins) -> Self:
        """From a fitted decoder and rows of its fit."""
        single, estimates = single_bin_decoder(decoder), None
        with single_threaded_blas():
            if isinstance(single, BayesDecoder):
                usual = _usual_count(single, bins.x)
                if usual and usual < SPARSE:
                    return cls(decoder, curve_tracker(decoder).fit(bins))
                estimates = LogLikelihoods(single, bins.x, single.duration_).probability()
                if usual and _are_independent(single, bins.x, estimates):
                    return cls(decoder, curve_tracker(decoder).fit(bins))
            is_motor = isinstance(decoder, MotorDecoder)
            if is_motor and getattr(decoder, "period", None) is None:
                estimates = decoder.predict(bins.x, np.cumsum(bins.starts)).reshape(len(bins.x), -1)
            return cls(decoder, FactorTracker().fit(bins, estimates, takes_negative=is_motor))

    @staticmethod
    def counts_grow(decoder: Any) -> bool:
        return getattr(single_bin_decoder(decoder), "units", None) == "counts"

    @property
    def waiting(self) -> Bins:
        return Bins(*(each[: self.n_waiting] for each in self._room))

    def learn(self, bins: Bins, memory: float, may_settle: bool = False) -> bool | None:
        """Learn from the waiting bins and these. Returns whether any showed a task, or None if all wait."""
        if self.n_waiting + len(bins.x) < LEAST_ROWS:
            self.wait(*bins)
            return None
        return self._learn(
            Bins(*map(np.concatenate, zip(self.waiting, bins, strict=True))), memory, PASSES, may_settle
        )

    def wait(self, x: Floats, starts: Any, lengths: Any) -> Floats:
        """Keep bins for later, and return them with NaN for the dead. They must fit in the block."""
        rows = slice(self.n_waiting, self.n_waiting + len(x))
        self._room.x[rows], self._room.starts[rows], self._room.lengths[rows] = x, starts, lengths
        self.n_waiting = rows.stop
        if not self.dead.size:
            return x
        values, x = x.take(self.dead, axis=1), x.copy()
        stirs = np.abs(values - self._held) > 0
        if not np.count_nonzero(stirs):
            x[:, self.dead] = np.nan
            return x
        is_back = np.logical_or.accumulate(stirs)
        x[:, self.dead] = np.where(is_back, values, np.nan)
        self.dead, self._held = self.dead[~is_back[-1]], self._held[~is_back[-1]]
        return x

    def learn_from_waiting(self, memory: float) -> None:
        self._learn(self.waiting, memory, 1)

    def repaired(self, activity: Activity, lengths: Floats | None) -> Activity:
        """As the decoder should get it, without learning. Rows are repaired as they are read."""
        if self.repair.is_unchanged and not self.dead.size:
            return activity
        returns, lengths = self._returns(activity), lengths if self.holds_counts else None

        def mender(start: int, stop: int) -> Mender:
            own = 1 if lengths is None else lengths[start:stop, None]
            return partial(_mended, self.repair, self.dead, returns - start, own)

        if not activity.is_dask:
            return Activity(_RepairedRows(activity.buffered(), mender))
        import dask
        import dask.array as da

        chunks = []
        for start, stop in pairwise(activity.block_edges().tolist()):
            task = dask.delayed(mender(start, stop))(activity.delayed(start, stop))
            chunks.append(da.from_delayed(task, (stop - start, activity.shape[1]), np.float64))
        return Activity(da.concatenate(chunks))

    def _returns(self, activity: Activity) -> Floats:
        """The row of each dead channel's first sign of life, from which it counts again; or infinity."""
        if not self.dead.size:
            return np.empty(0)
        return activity.reduce(
            lambda start, _: partial(_first_stirs, self.dead, self._held, start), np.minimum
        )

    def _learn(self, bins: Bins, memory: float, passes: int, may_settle: bool = False) -> bool:
        findings = self.tracker.findings
        with single_threaded_blas():
            is_active = self.tracker.learn(bins, memory, passes, may_settle)
            self._refresh(findings is not self.tracker.findings)
        return is_active

    def _refresh(self, has_news: bool = True) -> None:
        tracker, self.n_waiting = self.tracker, 0
        self.dead = np.flatnonzero(tracker.silence.is_dead)
        self._held = tracker.silence.held[self.dead]
        if has_news and isinstance(tracker, CurveTracker):
            self.repair = CurveRepair(tracker)
        elif has_news and isinstance(tracker, FactorTracker):
            self.repair = FactorRepair(tracker, self.takes_nan, self.hides)


def _first_stirs(dead: Indices, held: Floats, start: int, block: Activity) -> Floats:
    stirs = np.abs(dense(block.values[:, dead if block.columns is None else block.columns[dead]]) - held) > 0
    return np.where(stirs.any(axis=0), start + stirs.argmax(axis=0), np.inf)


def _mended(repair: Repair, dead: Indices, returns: Floats, lengths: Any, block: Activity) -> Floats:
    x = block.rows() / lengths
    x[:, dead] = np.where(np.arange(len(x))[:, None] < returns, np.nan, x[:, dead])
    return repair.activity(x) * lengths


class _RepairedRows:
    """An array that is read by slice, like one on disk. ``mender(start, stop)`` repairs those rows."""

    def __init__(self, activity: Activity, mender: Callable[[int, int], Mender]) -> None:
        self.activity, self.shape, self.mender = activity, activity.shape, mender

    def __getitem__(self, rows: slice) -> Floats:
        start, stop, _ = rows.indices(self.shape[0])
        return self.mender(start, stop)(self.activity.load(start, stop))


def _usual_count(decoder: BayesDecoder, x: Floats) -> float | None:
    """The median of the active channels' mean counts, or None unless activity is like counts."""
    counts = x[:, (x > 0).any(axis=0)] * (decoder.duration_ if decoder.units == "hz" else 1)
    if (x < 0).any() or not counts.size or np.median(np.nanmax(counts, axis=0)) < 0.9:
        return None
    return float(np.median(np.nanmean(counts, axis=0))) if np.median(counts[counts > 0]) > 0.5 else None


def _are_independent(decoder: BayesDecoder, x: Floats, probability: Floats) -> bool:
    """Whether no pattern in what the tuning curves leave of the counts is stronger than chance makes it."""
    to_counts = decoder.duration_ if decoder.units == "hz" else 1
    expected = probability @ np.nan_to_num(decoder.rates_).T * decoder.duration_
    residuals = np.nan_to_num(x * to_counts - expected) / np.sqrt(expected.clip(0) + 0.05)
    (n_rows, n), covariance = x.shape, residuals.T @ residuals / len(x)
    strongest = eigvalsh(covariance, subset_by_index=[n - 1, n - 1])[0]
    return bool(strongest < BEYOND_CHANCE * (1 + np.sqrt(n / n_rows)) ** 2)
