"""Ways to break the link between activity and targets that keep the rest of the data's structure."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..core.checks import Indices, check_option
from .order import MANY_GROUPS, is_constant_within
from .task import Task

METHODS = ("auto", "shuffle", "groups", "shift")


class Shuffle:
    """Exchange the targets of rows within each group, or those of whole groups.

    Folds are dealt again as a stratified splitter would deal them: the k-th sample of a class takes the
    folds of that class's k-th sample before the shuffle. With folds left in place, only the real labels
    would be balanced across them, and the null distribution would sit too low.
    """

    def __init__(self, task: Task, whole_groups: bool) -> None:
        n_rows = len(task.targets)
        groups = np.zeros(n_rows, dtype=np.intp) if task.groups is None else task.groups
        self.units = groups if whole_groups else np.arange(n_rows)
        self.first_rows = np.unique(self.units, return_index=True)[1]
        self.pools = np.zeros(len(self.first_rows), dtype=np.intp) if whole_groups else groups
        self.by_pool = np.argsort(self.pools, kind="stable")
        self.moves_folds = is_constant_within(self.units, task.roles)
        strata = task.targets.values if task.targets.classes is not None else task.order.sorted_by
        cells = self.pools if strata is None else self.pools * n_rows + strata[self.first_rows]
        self.cells = pd.to_numeric(pd.factorize(cells)[0], downcast="integer")  # small types sort by radix
        self.words = "whole groups exchanged" if whole_groups else "shuffled" + _within(groups)

    def keys(self, n_permutations: int, rng: np.random.Generator) -> np.ndarray:
        """A seed for each permutation."""
        return rng.integers(2**63, size=n_permutations)

    def sources(self, keys: np.ndarray) -> tuple[Indices, Indices]:
        """The rows that give each row its target and its folds, both (permutations, rows)."""
        donors = np.stack([np.random.default_rng(key).permutation(len(self.pools)) for key in keys])
        if self.pools.any():
            pooled = np.take_along_axis(donors, np.argsort(self.pools[donors], axis=1, kind="stable"), axis=1)
            donors[:, self.by_pool] = pooled
        peers = np.empty_like(donors)
        ranks = np.argsort(self.cells[donors], axis=1, kind="stable")
        np.put_along_axis(peers, ranks, np.argsort(self.cells, kind="stable")[None], axis=1)
        target_rows, fold_rows = (self.first_rows[each].take(self.units, axis=1) for each in (donors, peers))
        return target_rows, fold_rows if self.moves_folds else np.indices(target_rows.shape)[1]


class Shift:
    """Rotate the targets in time, with their folds: within each of a few sessions, or else as a whole."""

    def __init__(self, task: Task) -> None:
        groups = task.groups
        if groups is None or groups.max() + 1 >= MANY_GROUPS or task.order.has_labeled_groups:
            groups = np.zeros(len(task.targets), dtype=np.intp)
        self.sessions = [np.flatnonzero(groups == session) for session in range(groups.max() + 1)]
        self.words = "shifted in time" + _within(groups)

    def keys(self, n_permutations: int, rng: np.random.Generator) -> np.ndarray:
        """Each session's shifts. Leaving out the short ones would make p too small, so all take a turn."""
        turns = [np.append(1 + rng.permutation(len(rows) - 1), 0) for rows in self.sessions]
        return np.column_stack([np.resize(shifts, n_permutations) for shifts in turns])

    def sources(self, keys: np.ndarray) -> tuple[Indices, Indices]:
        """The rows that give each row its target and its folds, both (permutations, rows)."""
        sources = np.empty((len(keys), sum(map(len, self.sessions))), dtype=np.intp)
        for rows, shifts in zip(self.sessions, keys.T, strict=True):
            sources[:, rows] = rows[np.arange(len(rows)) - shifts[:, None]]
        return sources, sources


def choose_shuffle(task: Task, method: str) -> Shuffle | Shift:
    """The named method, or the one that suits the order of the rows."""
    if check_option("method", method, METHODS) == "auto":
        method = "groups" if task.order.has_labeled_groups else "shift" if task.order.is_series else "shuffle"
    if method == "groups" and not task.order.has_labeled_groups:
        raise ValueError(
            'method="groups" exchanges whole groups, so it needs groups that each have one target.'
        )
    if method == "shuffle" and task.order.has_labeled_groups:
        raise ValueError(
            'Each group has one target, so a shuffle within groups changes nothing. Use "groups".'
        )
    return Shift(task) if method == "shift" else Shuffle(task, whole_groups=method == "groups")


def permuted(task: Task, target_rows: Indices, fold_rows: Indices) -> Task:
    """The task with its targets and folds taken from other rows. Activity and durations stay."""
    groups = None if task.groups is None else task.groups[target_rows]
    return replace(task, targets=task.targets[target_rows], groups=groups, roles=task.roles[:, fold_rows])


def _within(groups: Indices) -> str:
    return " within groups" if groups.any() else ""
