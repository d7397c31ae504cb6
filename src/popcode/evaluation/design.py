"""Read an experiment's design from the order of its targets.

The design decides how rows are split, how targets are permuted, what counts as one sample, and whether a
code could be told from drift at all.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..core.checks import Floats, Indices
from ..core.folds import assign_folds, first_rows, is_constant_within, number_runs
from ..core.sweeps import is_sweep
from .targets import Targets
from .time_scales import as_signal, autocorrelation, correlation_time, shift_windows, window_length

MANY_GROUPS = 10  # fewer groups are taken for sessions, and more for trials or runs

# The autocorrelation of targets, in standard errors. A shift loses little power on independent trials, so a
# hint is enough to choose it. Splitting by time and refusing a test need clear evidence.
_HINT, _CLEAR = 1.5, 3.0
_SHORTEST_RUN = 3  # rows; runs of one target that are all this long are trials or blocks
_FEWEST_BLOCKS = 8  # with fewer, two classes have under 20 arrangements, so p can't reach 0.05
_FEWEST_VISITS = 3  # a rise and fall in the activity can single out a class that comes only twice
_FEWEST_CORRELATION_TIMES = 8  # in the recording: about one and a half cycles
_FEWEST_IN_A_PASS = 5  # trials of each class; a sequence with fewer that repeats is a cyclic design
_TIME_BLOCKS = 20  # the stretches of a time series that intervals treat as independent


@dataclass(frozen=True)
class Design:
    """The targets of all rows, with what the user said about them.

    Attributes
    ----------
    groups : (rows,) array or None
        The user's trials, runs or sessions, numbered in order of appearance.
    is_ordered : bool
        The rows are in the order of time.
    is_sequential : bool
        The estimator reads them as consecutive time bins.
    """

    targets: Targets
    groups: Indices | None = None
    is_ordered: bool = True
    is_sequential: bool = False

    @cached_property
    def groups_are_trials(self) -> bool:
        """Whether each group has one target, as the bins of a trial do."""
        return self.groups is not None and is_constant_within(self.groups, self._levels)

    @cached_property
    def sessions(self) -> Indices | None:
        """The groups, if there are several and the target varies within them."""
        return None if self.groups is None or self.groups_are_trials or not self.groups.any() else self.groups

    @cached_property
    def is_series(self) -> bool:
        """Whether neighboring rows are alike, and so not independent samples, without being sorted."""
        return self.is_sequential or (self.is_ordered and self._has_alike_neighbors and not self.is_sorted)

    @cached_property
    def is_sorted(self) -> bool:
        """Whether the rows are sorted by target, as a whole or in each of a few sessions."""
        if self.targets.classes is None:
            return is_sweep(self.targets.values, self.targets.periods)
        levels = self._levels_by_session
        n_levels, n_runs = levels.max() + 1, number_runs(levels)[-1] + 1
        return 2 * n_levels <= len(levels) and (
            n_runs == n_levels or (n_runs < 2 * n_levels and self._has_alike_neighbors)
        )

    @cached_property
    def trials(self) -> Indices | None:
        """Each row's trial or block, where several rows with one target belong together."""
        if self.groups_are_trials:
            assert self.groups is not None
            blocks = Design(self.targets[first_rows(self.groups)], None, self.is_ordered).trials
            return self.groups if blocks is None else blocks[self.groups]
        if not self.is_ordered or self.is_sorted or (self.groups is not None and self._has_many_groups):
            return None
        if (passes := self._passes()) is not None or not self.is_series:
            return passes
        return _runs_as_trials(self.targets, self._levels_by_session)

    @cached_property
    def of_trials(self) -> "Design":
        """The design with one row for each of the `trials`."""
        if self.trials is None:
            return self
        firsts = first_rows(self.trials)
        sessions = None if self.sessions is None else self.sessions[firsts]
        return Design(self.targets[firsts], sessions, self.is_ordered)

    @cached_property
    def is_autocorrelated(self) -> bool:
        """Whether neighbors within a session may be alike, so that a shuffle would make too narrow a null."""
        n_sessions = 1 if self.sessions is None else self.sessions.max() + 1
        return self.is_sequential or (self.is_ordered and _likeness(self._signal, n_sessions) > _HINT)

    @cached_property
    def shift_windows(self) -> list[Indices]:
        """The rows of each window in which targets can be shifted. None are found if there are too few."""
        if self.sessions is None:
            return shift_windows(self._signal)
        if not self._has_many_groups:
            return shift_windows(self._signal, self.sessions)
        # A shift carries the targets across many short runs, unless each has a level of its own. The activity
        # may then have one too, and only the real targets would change level when it does.
        signal, sizes = as_signal(self.targets), np.bincount(self.sessions)
        levels = (signal - self._signal)[first_rows(self.sessions)]
        has_own_levels = (np.diff(levels, axis=0) ** 2).mean() > (signal**2).mean()
        stays_within = has_own_levels or np.median(sizes) >= window_length(self._signal)
        return (stays_within and shift_windows(self._signal, self.sessions)) or shift_windows(signal)

    @cached_property
    def confound(self) -> str | None:
        """Why a code can't be told from drift in this design, or None if it can."""
        if not self.is_ordered:
            return None
        firsts = first_rows(self.groups) if self.groups is not None and self.groups_are_trials else None
        if firsts is not None and len(firsts) < len(self.targets):
            if len(firsts) < _FEWEST_BLOCKS:
                return f"The targets come in only {len(firsts)} groups"
            return Design(self.targets[firsts]).confound
        if self.is_sorted:
            return "The rows are sorted by target"
        if not self.is_series or _likeness(self._signal) <= _CLEAR:
            return None
        runs = first_rows(number_runs(self._levels_by_session))
        if len(runs) < _FEWEST_BLOCKS or (
            self.targets.classes is not None
            and _typical_count(self.targets.values[runs], self.targets.values) < _FEWEST_VISITS
        ):
            return f"The targets come in only {len(runs)} blocks"
        if self.trials is not None:
            return self.of_trials.confound
        is_slow = _FEWEST_CORRELATION_TIMES * correlation_time(self._signal) > len(self.targets)
        if is_slow or not self.shift_windows:
            return "The targets change too slowly for the recording's length"
        return None

    def independent_units(self) -> Indices:
        """For each row, the trial, group or block of time that counts as one sample."""
        groups, n_rows = self.groups, len(self.targets)
        if self.trials is not None and (self.groups_are_trials or not self.is_series):
            return self.trials
        if groups is not None and n_rows**2 / (np.bincount(groups) ** 2).sum() >= MANY_GROUPS / 2:
            return groups  # enough of them, once their unequal sizes are allowed for
        if self.is_series:
            return assign_folds(n_rows, _TIME_BLOCKS, groups=self.trials)
        return np.arange(n_rows)

    @cached_property
    def _has_alike_neighbors(self) -> bool:
        return _likeness(as_signal(self.targets)) > _CLEAR

    @cached_property
    def _levels(self) -> Indices:
        return self.targets.levels()

    @cached_property
    def _levels_by_session(self) -> Indices:
        """The same target in another of a few sessions counts as another."""
        if self.sessions is None or self._has_many_groups:
            return self._levels
        return pd.factorize(self._levels * MANY_GROUPS + self.sessions)[0]

    @cached_property
    def _signal(self) -> Floats:
        return as_signal(self.targets, self.sessions)

    @property
    def _has_many_groups(self) -> bool:
        return self.groups is not None and self.groups.max() + 1 >= MANY_GROUPS

    def _passes(self) -> Indices | None:
        """Each row's trial, if one sequence of classes comes again and again, as it does bin by bin."""
        classes, n = self.targets.values, len(self.targets)
        if self.targets.classes is None or self.sessions is not None:
            return None
        lengths = np.flatnonzero(n % np.arange(1, n // 2 + 1) == 0) + 1
        length = next((k for k in lengths if np.array_equal(classes[k:], classes[:-k])), None)
        if length is None or np.bincount(classes[:length]).min() < _FEWEST_IN_A_PASS:
            return None
        one_pass = Design(self.targets[:length])
        is_in_blocks = one_pass._has_alike_neighbors or number_runs(classes[:length])[-1] < _FEWEST_BLOCKS
        return None if is_in_blocks else np.arange(n) % length


def _typical_count(classes: Indices, of_rows: Indices) -> int:
    """How often a class comes in ``classes``: the least, apart from rare ones with a quarter of the rows."""
    return int(np.quantile(np.bincount(classes)[of_rows], 0.25, method="lower"))


def _likeness(signal: Floats, n_means: int = 1) -> float:
    """The autocorrelation in standard errors. Each mean that was subtracted lowered it by 1 / rows."""
    return (autocorrelation(signal) + n_means / len(signal)) * np.sqrt(len(signal))


def _runs_as_trials(targets: Targets, levels: Indices) -> Indices | None:
    """Stretches of one length, if they come in a random order; or else the runs, if all are long."""
    changes = np.flatnonzero(np.diff(levels)) + 1
    if len(changes) < 3:
        return None
    length, shortest = np.gcd.reduce(changes), np.diff(changes).min()
    stretches = np.arange(len(levels)) // length
    if length == shortest > 1 and _likeness(as_signal(targets[::length])) <= _CLEAR:
        return stretches
    if shortest >= _SHORTEST_RUN:
        return number_runs(levels)
    return stretches if length > 1 else None
