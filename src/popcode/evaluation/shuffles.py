"""Ways to break the link between activity and targets that keep the rest of the data's structure."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np
import pandas as pd

from ..core.checks import Indices, check_option
from ..core.folds import first_rows
from .order import MANY_GROUPS, is_constant_within
from .task import Task

METHODS = ("auto", "shuffle", "shift")


class Permutation(ABC):
    """Moves targets among *units*, within *pools*.

    A unit is a trial where that has several rows, and otherwise a row. A pool is a group, unless groups
    are the units.
    """

    verb: str

    def __init__(self, task: Task, pools: Indices | None) -> None:
        trials, n_rows = task.order.trials, len(task.targets)
        self.units = np.arange(n_rows) if trials is None else trials
        self.first_rows = first_rows(self.units)
        self.pools = (np.zeros(n_rows, dtype=np.intp) if pools is None else pools)[self.first_rows]
        self.moves_folds = is_constant_within(self.units, task.roles)
        self.words = self.verb
        self.words += "" if trials is None else " by whole trial"
        self.words += " within groups" if self.pools.any() else ""

    @abstractmethod
    def keys(self, n_permutations: int, rng: np.random.Generator) -> np.ndarray:
        """What fixes each permutation, so that any worker can make it."""

    @abstractmethod
    def _donors(self, keys: np.ndarray) -> tuple[Indices, Indices]:
        """As `sources`, for units."""

    def sources(self, keys: np.ndarray) -> tuple[Indices, Indices]:
        """The rows that give each row its target and its folds, both (permutations, rows)."""
        target_rows, fold_rows = (
            self.first_rows[each].take(self.units, axis=1) for each in self._donors(keys)
        )
        return target_rows, fold_rows if self.moves_folds else np.indices(target_rows.shape)[1]


class Shuffle(Permutation):
    """Exchanges targets at random.

    Folds are dealt again as a stratified splitter would deal them: the k-th unit of a class takes the
    folds of that class's k-th unit before the shuffle. With folds left in place, only the real labels
    would be balanced across them, and the null distribution would sit too low.
    """

    verb = "shuffled"

    def __init__(self, task: Task) -> None:
        super().__init__(task, None if task.order.has_labeled_groups else task.groups)
        strata = task.targets.values if task.targets.classes is not None else task.order.sorted_by
        if task.order.trials is not None and not task.order.has_labeled_groups:
            is_run_a_trial = np.diff(task.targets.levels()[self.first_rows]).all()
            strata = strata if is_run_a_trial else None  # blocks of equal trials don't depend on the labels
        cells = self.pools if strata is None else self.pools * len(self.units) + strata[self.first_rows]
        self.cells = pd.to_numeric(pd.factorize(cells)[0], downcast="integer")  # small types sort by radix
        self.by_pool, self.by_cell = (np.argsort(each, kind="stable") for each in (self.pools, self.cells))

    def keys(self, n_permutations: int, rng: np.random.Generator) -> np.ndarray:
        return rng.integers(2**63, size=n_permutations)

    def _donors(self, keys: np.ndarray) -> tuple[Indices, Indices]:
        donors = np.stack([np.random.default_rng(key).permutation(len(self.pools)) for key in keys])
        if self.pools.any():
            ranks = np.argsort(self.pools[donors], axis=1, kind="stable")
            donors[:, self.by_pool] = np.take_along_axis(donors, ranks, axis=1)
        peers = np.empty_like(donors)
        np.put_along_axis(
            peers, np.argsort(self.cells[donors], axis=1, kind="stable"), self.by_cell[None], axis=1
        )
        return donors, peers


class Shift(Permutation):
    """Rotates targets in time, with their folds: within each of a few sessions, or else as a whole."""

    verb = "shifted in time"

    def __init__(self, task: Task) -> None:
        groups = None if task.order.has_labeled_groups else task.groups
        super().__init__(task, groups if groups is not None and groups.max() + 1 < MANY_GROUPS else None)
        self.sessions = [np.flatnonzero(self.pools == pool) for pool in range(self.pools.max() + 1)]

    def keys(self, n_permutations: int, rng: np.random.Generator) -> np.ndarray:
        # Leaving out the short shifts would make p too small, so all take a turn, and zero comes last.
        turns = [np.append(1 + rng.permutation(len(units) - 1), 0) for units in self.sessions]
        return np.column_stack([np.resize(shifts, n_permutations) for shifts in turns])

    def _donors(self, keys: np.ndarray) -> tuple[Indices, Indices]:
        donors = np.empty((len(keys), len(self.pools)), dtype=np.intp)
        for units, shifts in zip(self.sessions, keys.T, strict=True):
            donors[:, units] = units[np.arange(len(units)) - shifts[:, None]]
        return donors, donors


def choose_permutation(task: Task, method: str) -> Permutation:
    """The named method, or a shift if neighboring units are alike and otherwise a shuffle."""
    if check_option("method", method, METHODS) == "auto":
        method = "shift" if (task.order.among_trials or task.order).is_series else "shuffle"
    return Shift(task) if method == "shift" else Shuffle(task)


def permuted(task: Task, target_rows: Indices, fold_rows: Indices) -> Task:
    """The task with its targets and folds taken from other rows. Activity and durations stay."""
    groups = task.groups if task.groups is None or task.order.trials is not None else task.groups[target_rows]
    return replace(task, targets=task.targets[target_rows], groups=groups, roles=task.roles[:, fold_rows])
