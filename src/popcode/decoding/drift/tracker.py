"""What both ways of following channels share: blocks of bins, forgetting, rests and silence."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import linear_sum_assignment

from ...core.checks import Floats, Indices

BLOCK = 200  # bins between the updates of a live decoder
IDLE = 0.15  # a block with less than this share of the fit's shared signal is a rest, and teaches nothing
LEAST_EVENTS = 20  # that a channel must have missed to be called dead
N_STRETCHES = 5  # of the fit's rows, among which stable channels are seen to wander
LEAST_ROWS = 24  # fewer wait for more
SETTLED = 0.03  # a pass that moves the usual gain by less has found nothing new


class State(IntEnum):
    """What has become of a channel. `AdaptiveDecoder` says what each means."""

    STABLE, RESCALED, RETUNED, SWAPPED, NOISY, DEAD, NEW, UNUSED = range(8)


class Bins(NamedTuple):
    """(bins, channels) activity, whether each bin starts a run, and its length as a multiple of the fit's.

    Counts are divided by that length.
    """

    x: Floats
    starts: np.ndarray
    lengths: Floats

    def split(self, size: int) -> Iterator["Bins"]:
        """Equal parts of about ``size`` bins."""
        edges = np.linspace(0, len(self.x), max(round(len(self.x) / size), 1) + 1).astype(int)
        return (Bins(*(each[a:b] for each in self)) for a, b in pairwise(edges))


class Observation(NamedTuple):
    """What one block shows.

    ``signal`` is the variance that channels share as their tuning says they should. ``drive`` is each
    channel's expected activity in the states that were decoded, over its mean in the fit. ``strays`` marks
    those whose level no state explains.
    """

    sums: Any
    signal: float
    drive: Floats
    strays: np.ndarray


@dataclass(frozen=True, eq=False)
class Silence:
    """For what ``length`` each channel has ``held`` one value, in bins at its usual rate.

    Past ``limit``, it is dead. Unlike a `ChannelGuard`'s, this clock runs slowly where the other channels say
    that this one should be quiet. ``span`` is the range of the channel's values in the fit.
    """

    limit: Floats
    span: Floats
    held: Floats
    length: Floats

    @classmethod
    def of(cls, x: Floats) -> "Silence":
        """The limit is well past the longest such stretch in the fit's rows."""
        moves = np.abs(np.diff(x, axis=0)) > 0
        rows = np.arange(1, len(x))[:, None]
        longest = (rows - np.maximum.accumulate(moves * rows)).max(axis=0, initial=0)
        with np.errstate(divide="ignore"):
            limit = np.maximum(2.0 * longest, 2 * LEAST_EVENTS * len(x) / moves.sum(axis=0))
        span = np.nan_to_num(np.fmax.reduce(x) - np.fmin.reduce(x))
        return cls(limit, np.maximum(span, np.median(span)), np.zeros(x.shape[1]), np.zeros(x.shape[1]))

    def after(self, x: Floats, drive: Floats) -> "Silence":
        is_known = ~np.isnan(x)
        last = x[len(x) - 1 - is_known[::-1].argmax(axis=0), np.arange(x.shape[1])]
        held = np.where(np.isnan(last), self.held, last)
        trailing = np.logical_and.accumulate(((x == held) | ~is_known)[::-1]).sum(axis=0)
        goes_on = (trailing == len(x)) & (held == self.held)
        length = goes_on * self.length + trailing * is_known.mean(axis=0) * drive.clip(0.1, 1)
        return Silence(self.limit, self.span, held, length)

    @property
    def is_dead(self) -> np.ndarray:
        return self.length > self.limit

    @property
    def is_gone(self) -> np.ndarray:
        """Dead for so long that it is not just very quiet."""
        return self.length > np.maximum(2 * self.limit, 5 * BLOCK)

    def usable(self, x: Floats) -> Floats:
        """With NaN for channels that are still dead, and for rare values that are far out of range."""
        is_out = self.is_dead & ~(np.abs(x - self.held) > 0).any(axis=0)
        is_wild = np.abs(x - np.median(np.nan_to_num(x[:: max(len(x) // 25, 1)]), axis=0)) > 4 * self.span
        return np.where(is_out | (is_wild & (is_wild.mean(axis=0) < 0.1)), np.nan, x)


class Findings(NamedTuple):
    """For each channel: its state, the fit's channel that it now carries or -1, and how it compares.

    ``gain`` is its activity's size over that in the fit, and ``similarity`` the correlation of its tuning
    with its own then. ``information`` is its share of what all channels said in the fit.
    """

    state: Indices
    source: Indices
    gain: Floats
    similarity: Floats
    information: Floats

    @classmethod
    def of(
        cls, state: Any, source: Any, gain: Any, similarity: Any, now: Any, then: Any, silence: Silence
    ) -> Self:
        """With what the channels' silence adds, and from their information ``now`` and ``then``."""
        is_dead, was_silent = silence.is_dead, np.isinf(silence.limit) & (state != State.SWAPPED)
        kinds = [State.DEAD, State.UNUSED, State.NEW]
        state = np.select([is_dead, was_silent & (state == State.STABLE), was_silent], kinds, state)
        gain, similarity = (np.where(was_silent, np.nan, each) for each in (gain * ~is_dead, similarity))
        shares = now / then.sum() if then.any() else np.full(len(now), 1 / len(now))
        return cls(state, source, gain, np.where(is_dead, np.nan, similarity), shares * ~is_dead)

    def is_near(self, other: Self) -> bool:
        """Whether no channel has moved, and the gains and the information are about the same."""
        gain = np.nan_to_num(np.abs(self.gain - other.gain)).mean()
        information = np.abs(self.information - other.information).sum()
        return bool((self.source == other.source).all() and max(gain, information / 3) < SETTLED)


class Tracker(ABC):
    """A model of the channels given a hidden state, which is kept up to date.

    Each channel is judged against the state that the population shows. So a change in behavior, which moves
    all channels as their tuning says, is not a change in any of them. The state of a tracker is replaced and
    never written to, so a shallow copy is a checkpoint.
    """

    reference: Any
    sums: Any
    silence: Silence
    findings: Findings
    is_idle: bool = False
    strays: np.ndarray

    def learn(self, bins: Bins, memory: float, passes: int = 1, may_settle: bool = False) -> bool:
        """Add bins, and say whether any were not a rest. Each pass decodes them with what the last found.

        With ``may_settle``, passes end at one that finds nothing new.
        """
        before, blocks = (self.sums, self.silence), list(bins.split(BLOCK))
        for _ in range(passes):
            (sums, silence), is_active = before, False
            for block in blocks:
                seen = self._observe(block._replace(x=self.silence.usable(block.x)))
                silence = silence.after(block.x, seen.drive)
                self.is_idle, self.strays = bool(seen.signal < IDLE * self.reference.signal), seen.strays
                if not self.is_idle:
                    sums, is_active = self._merge(sums, seen.sums, np.exp(-len(block.x) / memory)), True
            has_news = is_active or (silence.is_dead != self.silence.is_dead).any()
            self.sums, self.silence = sums, silence
            if not has_news:
                break
            earlier = self.findings
            self.solve()
            if may_settle and self.findings.is_near(earlier):
                break
        return is_active

    @property
    def information(self) -> float:
        """The share of the fit's information that is left. In a rest, stray channels don't count."""
        return float(self.findings.information @ ~(self.strays & self.is_idle))

    @abstractmethod
    def _observe(self, block: Bins) -> Observation: ...

    @abstractmethod
    def _merge(self, old: Any, new: Any, keep: float) -> Any:
        """``keep * old + new``, but without the past of a channel that has just changed."""

    @abstractmethod
    def solve(self) -> None:
        """Set ``findings`` and the current model from ``sums`` and ``silence``."""


def match_channels(scores: Floats, unmatched: Floats, n_changed: float) -> Indices:
    """The fit's channel that each one now carries, or -1, with no two the same.

    ``scores[i, j]`` is the log-likelihood that channel i is the fit's j, and ``unmatched[i]`` that it's none.
    A swap is with any of about ``n_changed`` channels, and is the likelier the more swaps are found.
    """
    n, own = len(scores), np.arange(len(scores))
    n_swapped = 0
    for _ in range(4):
        gains = scores - unmatched[:, None] + np.log((n_swapped + 0.5) / n / (n_changed + 1))
        gains[own, own] = scores.diagonal() - unmatched
        best = gains.argmax(axis=1)
        if ((best != own) & (gains[own, best] > 0)).any():
            best = linear_sum_assignment(gains.clip(0), maximize=True)[1]
        source = np.where(gains[own, best] > 0, best, -1)
        if n_swapped == (n_swapped := int(np.sum((source != own) & (source >= 0)))):
            break
    return source


def log_normal(x: Any, variance: Any) -> Floats:
    """The log density of a centered Gaussian, less a constant."""
    return -0.5 * (x**2 / variance + np.log(variance))


def log_student(x: Any, variance: Any) -> Floats:
    """As `log_normal`, with the heavy tails of a ``variance`` that was estimated from `N_STRETCHES`."""
    return -0.5 * ((N_STRETCHES + 1) * np.log1p(x**2 / variance / N_STRETCHES) + np.log(variance))
