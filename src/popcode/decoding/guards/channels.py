"""Channels that go silent or wild after the fit. A decoder takes their values as not recorded."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.activity import Activity
from ...core.checks import Floats, Indices
from ...core.parallel import tile_rows
from ...kernels.guards import watch_channels
from .survey import Scale, Survey

LEAST_ROWS = 96  # fewer don't show a channel's range
_BEYOND_RANGE, _LEAST_REACHES = 3.0, 12.0  # a wild value is past both. Five times a busy cell's rate is not
_SURE_SPIKES = 14.0  # that were due. None comes once in a million times
_ONE_ROW = np.ones(1)


def silence_limit(longest: Any) -> Any:
    """The rows of silence that are implausible. If the longest in n rows came by chance, this has 1 / n²."""
    return 3 * longest + 4


@dataclass(frozen=True, eq=False, repr=False)
class ChannelGuard:
    """What each channel did in training, with a wide margin. A fitted decoder has one as ``channel_guard_``.

    It needs no targets and no decoder, and looks only at the bins so far. A channel's health outlasts a run,
    since a trial is often too short to show it.

    Attributes
    ----------
    usual, reach : (neurons,) arrays
        A value that is more than ``reach`` from ``usual`` is wild.
    low_level, high_level : (neurons,) arrays
        So is a channel that stays outside these until the excess adds up to ``reach``.
    longest : (neurons,) array
        A channel that keeps one value for more rows than this is dead or stuck.
    seconds : float or None
        The length of the fit's rows, in whose units the others are.
    in_hz : bool
        Whether values are rates, which don't grow with a row's length.
    """

    usual: Floats
    reach: Floats
    low_level: Floats
    high_level: Floats
    longest: Floats
    seconds: float | None = None
    in_hz: bool = False

    @classmethod
    def of(
        cls, survey: Survey, scale: Scale, absences: Indices, expected: Floats | None = None
    ) -> "ChannelGuard":
        """From a survey of rows without artifacts, and the units' ``absences`` in them.

        ``expected``, (neurons, points), are levels that are fine even if no window held them, such as the
        rate of a place cell while the animal sits in its field.
        """
        extremes, (starts, stops) = survey.extremes, survey.silences
        is_known = np.isfinite(extremes).all(axis=0) & (extremes[0] < extremes[1])
        low, high, low_level, high_level = np.where(is_known, extremes, 0)
        if expected is not None:
            low_level, high_level = (
                np.fmin(low_level, expected.min(axis=1)),
                np.fmax(high_level, expected.max(axis=1)),
            )
        usual, span = np.clip(scale.center, low_level, high_level), high_level - low_level
        reach = np.maximum(
            _BEYOND_RANGE * np.maximum(high - usual, usual - low), _LEAST_REACHES * scale.reach
        )
        # The levels of a noisy channel span little of its range, and those of training are all that it has.
        # A clean one's follow the target, which may go further than it did.
        margin = span * np.clip(span / np.where(is_known, high - low, 1), 0, 1)
        # Counts can't fall by that much, so a busy channel is also too low at half of its lowest level.
        half = np.where((low == 0) & (low_level > scale.reach / 2), low_level / 2, -np.inf)
        silences = stops - starts
        for neuron, start, stop in absences.tolist():
            silences[(starts[:, neuron] >= start) & (stops[:, neuron] <= stop), neuron] = 0
        longest = np.maximum(silences.max(axis=0), survey.longest_within_blocks)
        return cls(
            usual,
            np.where(is_known, reach, np.inf),
            np.where(is_known, np.maximum(low_level - margin, half), -np.inf),
            np.where(is_known, high_level + margin, np.inf),
            np.where(is_known, silence_limit(longest), np.inf),
        )

    def for_classes(self, expected: Floats) -> "ChannelGuard":
        """Classes come in any order, so a unit may stay silent for as long as its quietest one explains."""
        least = np.maximum(expected.min(axis=1), 1e-9)
        can_be_silent = self.longest > silence_limit(1)
        return replace(self, longest=np.maximum(self.longest, can_be_silent * _SURE_SPIKES / least))

    def widened(self, other: "ChannelGuard") -> "ChannelGuard":
        """A guard that passes whatever either passes."""
        return replace(
            self,
            reach=np.maximum(self.reach, other.reach + np.abs(other.usual - self.usual)),
            low_level=np.minimum(self.low_level, other.low_level),
            high_level=np.maximum(self.high_level, other.high_level),
            longest=np.maximum(self.longest, other.longest),
        )

    def watch(self) -> "ChannelWatch":
        """A running state, for bins that come a few at a time."""
        return ChannelWatch(self)

    def faults(self, activity: Activity, duration: Any = None) -> Indices:
        """The (neuron, start, stop) stretches that are bad."""
        watch, source, step = self.watch(), activity.buffered(), 2 * tile_rows(activity.shape[1])
        found = [np.empty((0, 3), dtype=np.intp)]
        for first in range(0, len(activity), step):
            rows = slice(first, first + step)
            x, seconds = source.take(rows), duration[rows] if np.ndim(duration) else duration
            if (bad := watch.find(x, seconds)) is not None:
                neurons = np.flatnonzero(bad.any(axis=0))
                which, edges = np.nonzero(np.diff(bad.T[neurons], prepend=False, append=False))
                found.append(np.column_stack([neurons[which[::2]], first + edges.reshape(-1, 2)]))
        return np.concatenate(found)

    def __repr__(self) -> str:
        return f"<ChannelGuard of {len(self.usual)} channels>"


class ChannelWatch:
    """A `ChannelGuard`'s running state. However the bins are split among calls, the result is the same.

    Attributes
    ----------
    bad : (bins, neurons) boolean array or None
        What the latest call found, if anything.
    """

    def __init__(self, guard: ChannelGuard) -> None:
        self.guard = guard
        self._limits = np.array([guard.usual, guard.reach, guard.low_level, guard.high_level, guard.longest])
        self.reset()

    def reset(self) -> None:
        """Trust every channel again."""
        self._state = np.zeros((6, len(self.guard.usual)))
        self._state[0], self.bad = np.nan, None

    def find(self, x: Floats, duration: Any = None) -> np.ndarray | None:
        """Which of the next C-ordered (bins, neurons) are bad, or None."""
        guard, bad = self.guard, np.empty(x.shape, dtype=bool)
        is_usual = duration is None or guard.seconds is None
        lengths = _ONE_ROW if is_usual else np.atleast_1d(duration / guard.seconds)
        n_bad = watch_channels(x, lengths, guard.in_hz, self._limits, self._state, bad)
        self.bad = bad if n_bad else None  # type: ignore[assignment]
        return self.bad

    def clean(self, x: Floats, duration: Any = None) -> Floats:
        """The next bins, with NaN for what is bad."""
        bad = self.find(x, duration)
        return x if bad is None else np.where(bad, np.nan, x)
