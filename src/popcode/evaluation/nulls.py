"""Ways to break the link between activity and targets that keep the rest of the design.

Targets move only among neighbors in time. So every permutation has the slow trends of the real targets, and
meets the drift in the activity just as they do.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import Indices, check_option
from ..core.folds import first_rows, is_constant_within, ranks_within
from .folds import Splits, automatic_splits
from .problem import Problem, is_number_of_folds
from .targets import Targets, read_targets

METHODS = ("auto", "shuffle", "shift")

# Trials. A shuffle within windows gives up one trial's worth of evidence for each, which at 20 is little.
_LONGEST_SHUFFLE = 20


@dataclass(frozen=True)
class Permutations:
    """Some relabelings of the rows. ``targets[sources[p]]`` and ``splits.folds[p]`` belong to the p-th.

    ``weights`` is how many times each row counts in a score, if not once.
    """

    targets: Targets
    sources: Indices
    splits: Splits
    groups: Indices | None = None
    weights: Indices | None = None

    @classmethod
    def as_they_are(cls, targets: Targets, splits: Splits, weights: Indices | None = None) -> "Permutations":
        same_rows = np.arange(len(targets))[None]
        return cls(targets, same_rows, splits[same_rows], None, weights)

    def __len__(self) -> int:
        return len(self.sources)

    def apply(self, p: int, problem: Problem) -> Problem:
        """The problem with the p-th targets and folds. Activity and durations stay."""
        return replace(
            problem,
            targets=self.targets[self.sources[p]],
            splits=replace(self.splits, folds=self.splits.folds[p]),
            groups=problem.groups if self.groups is None else self.groups[p],
        )

    def tests(self) -> tuple[Indices, Indices]:
        """The split and the row of each test, both (permutations, tests)."""
        is_tested = self.splits.tests[:, self.splits.folds].swapaxes(0, 1)
        _, splits, rows = map(np.ascontiguousarray, np.nonzero(is_tested))
        if self.weights is not None:
            splits, rows = splits.repeat(self.weights[rows]), rows.repeat(self.weights[rows])
        return splits.reshape(len(self), -1), rows.reshape(len(self), -1)


class Null(ABC):
    """A source of targets that have no link to the activity."""

    words: str
    weights: Indices | None = None

    def __init__(self, problem: Problem) -> None:
        self.targets, self.splits, self.design = problem.targets, problem.splits, problem.design

    def real(self) -> Permutations:
        return Permutations.as_they_are(self.targets, self.splits, self.weights)

    @abstractmethod
    def keys(self, n_permutations: int, rng: np.random.Generator) -> Any:
        """A sequence with what fixes each permutation, so that any worker can make it."""

    @abstractmethod
    def draw(self, keys: Any) -> Iterator[Permutations]: ...


class _Exchange(Null):
    """Moves targets among trials, which are single rows unless the design says otherwise."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        rows = np.arange(len(self.targets))
        self.trials = rows if self.design.trials is None else self.design.trials
        self.firsts = first_rows(self.trials)
        self.moves_folds = is_constant_within(self.trials, self.splits.folds)
        self.moves_groups = False
        self.words = "" if len(self.firsts) == len(rows) else " by whole trial"
        lengths = np.bincount(self.trials)
        if np.ptp(lengths):
            # Each trial counts as the same number of rows. Otherwise, always guessing the class with the
            # longer trials would beat every permutation.
            ranks, own, n = ranks_within(self.trials), lengths[self.trials], round(lengths.mean())
            self.weights = (ranks + 1) * n // own - ranks * n // own

    def keys(self, n_permutations: int, rng: np.random.Generator) -> Indices:
        return rng.integers(2**63, size=n_permutations)

    def draw(self, keys: Indices) -> Iterator[Permutations]:
        sources, fold_sources = (
            self.firsts[each].take(self.trials, axis=1)
            for each in self._donors([np.random.default_rng(key) for key in keys])
        )
        splits = self.splits[fold_sources if self.moves_folds else np.indices(sources.shape)[1]]
        groups = self.design.groups[sources] if self.moves_groups else None  # type: ignore[index]
        yield Permutations(self.targets, sources, splits, groups, self.weights)

    @abstractmethod
    def _donors(self, rngs: list[np.random.Generator]) -> tuple[Indices, Indices]:
        """The trials that give each trial its target and its fold, both (permutations, trials)."""


class Shuffle(_Exchange):
    """Exchanges targets at random, within windows of neighboring trials of one session.

    Folds are dealt again as a stratified splitter would deal them: the k-th trial of a class takes the
    fold of that class's k-th trial before the shuffle. With folds left in place, only the real labels
    would be balanced across them, and the null distribution would sit too low.
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        among, n_trials = self.design.of_trials, len(self.firsts)
        sessions = np.zeros(n_trials, dtype=np.intp) if among.sessions is None else among.sessions
        windows = _windows(sessions) if among.is_ordered else sessions
        strata = sessions if among.targets.classes is None else sessions * n_trials + among.targets.values
        self.dealt_in = np.arange(n_trials) if self.splits.dealt_in is None else self.splits.dealt_in
        # Small integer types sort by radix.
        self.windows, self.strata = (
            pd.to_numeric(pd.factorize(each)[0], downcast="integer") for each in (windows, strata)
        )
        self.by_window = np.argsort(self.windows, kind="stable")
        self.by_stratum = self.dealt_in[np.argsort(self.strata[self.dealt_in], kind="stable")]
        where = " among neighbors" * bool(self.windows.max() > sessions.max()) + " within groups" * bool(
            sessions.any()
        )
        self.words = f"shuffled{self.words}{where}"

    def _donors(self, rngs: list[np.random.Generator]) -> tuple[Indices, Indices]:
        donors = np.stack([rng.permutation(len(self.windows)) for rng in rngs])
        ranks = np.argsort(self.windows[donors], axis=1, kind="stable")
        donors[:, self.by_window] = np.take_along_axis(donors, ranks, axis=1)
        by_new_stratum = self.dealt_in[
            np.argsort(self.strata[donors][:, self.dealt_in], axis=1, kind="stable")
        ]
        fold_donors = np.empty_like(donors)
        np.put_along_axis(fold_donors, by_new_stratum, self.by_stratum[None], axis=1)
        return donors, fold_donors


class Shift(_Exchange):
    """Rotates the targets, with their folds, by a different amount in each window of time.

    That keeps their autocorrelation. One rotation of the whole would break their trends, and would only
    rename the classes of a cyclic design.
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.windows = self.design.of_trials.shift_windows
        self.moves_groups = self.design.sessions is not None and self.design.trials is None
        self.words = f"shifted in time{self.words}"

    def _donors(self, rngs: list[np.random.Generator]) -> tuple[Indices, Indices]:
        shifts = np.stack([rng.integers([len(each) for each in self.windows]) for rng in rngs])
        donors = np.tile(np.arange(len(self.firsts)), (len(rngs), 1))
        for trials, shift in zip(self.windows, shifts.T, strict=True):
            donors[:, trials] = trials[np.arange(len(trials)) - shift[:, None]]
        return donors, donors


class GivenLabels(Null):
    """The user's own sets of targets. Each is split as the real ones would be, if it were they."""

    words = "replaced by the given sets"

    def __init__(self, problem: Problem, label_sets: Iterable, cv: Any) -> None:
        if isinstance(label_sets, str | pd.DataFrame) or not isinstance(label_sets, Iterable):
            raise ValueError(
                "null must be an iterable of label sets, each like y: a list, or an array's rows."
            )
        super().__init__(problem)
        self.problem, self.label_sets, self.cv = problem, label_sets, cv

    def keys(self, n_permutations: int, rng: np.random.Generator) -> list[Targets]:
        is_finite = isinstance(self.label_sets, Sized)
        sets = [self._read(y) for y in islice(self.label_sets, None if is_finite else n_permutations)]
        if not sets:
            raise ValueError("null holds no label sets.")
        del self.label_sets  # a generator couldn't be sent to a worker
        return sets

    def draw(self, keys: list[Targets]) -> Iterator[Permutations]:
        for targets in keys:
            if is_number_of_folds(self.cv):
                design = replace(self.design, targets=targets)
                splits = automatic_splits(self.cv or 5, design, self.problem.X)
            else:
                splits = self.splits
            yield Permutations.as_they_are(targets, splits)

    def _read(self, y: Any) -> Targets:
        given, real = np.asarray(y), self.targets
        if given.shape[:1] != (self.problem.n_given,) or given.size != len(given) * real.values[0].size:
            raise ValueError(
                f"Each label set of null must be like y, with {self.problem.n_given} rows, but one has the "
                f"shape {given.shape}. Cut sessions to one length."
            )
        given = given[self.problem.rows].reshape(real.given.shape)
        if pd.isna(given).any():
            raise ValueError("A label set of null lacks targets that y has. Leave those rows out of all.")
        if real.classes is None:
            return replace(read_targets(self.problem.estimator, given)[0], periods=real.periods)
        if (values := real.encode(given)).min() < 0:
            raise ValueError(f"A label set of null has the label {given[values.argmin()]}, which y lacks.")
        return Targets(real.classes[values], values, real.classes)


def choose_null(problem: Problem, method: str) -> Null | None:
    """The named method, or a shift if neighboring trials are alike. None if the design allows no test."""
    design = problem.design
    if check_option("method", method, METHODS) == "shift" and not design.is_ordered:
        raise ValueError('method="shift" needs rows in the order of time, but ordered is False.')
    if design.confound:
        return None
    wants_shift = method == "shift" or (method == "auto" and design.of_trials.is_autocorrelated)
    return Shift(problem) if wants_shift and design.of_trials.shift_windows else Shuffle(problem)


def _windows(sessions: Indices) -> Indices:
    """Equal stretches of each session's trials. A short session gets more than one, for its trend."""
    sizes = np.bincount(sessions)
    n_windows = np.maximum(np.round(sizes / np.minimum(2 * np.sqrt(sizes), _LONGEST_SHUFFLE)), 1).astype(
        np.intp
    )
    return sessions * len(sessions) + ranks_within(sessions) * n_windows[sessions] // sizes[sessions]
