"""The ways in which cues may share sources. A partition splits the cues into groups, each with one source."""

import math
from functools import cache

import numpy as np
from scipy.special import xlogy

from ..core.checks import Floats, Indices

MAX_CUES = 8  # 4,140 partitions

Group = tuple[int, ...]


class Partitions:
    """Every partition of some cues, from one source for all to one source for each.

    Attributes
    ----------
    groups : list of tuples
        Every set of cues that may share a source.
    members : list of lists
        Each partition's groups.
    holds : (partitions, groups) array
        1 where a partition has a group.
    group_of : (partitions, cues) array
        Which of ``groups`` each cue is in.
    """

    def __init__(self, n_cues: int) -> None:
        self.members: list[list[Group]] = [[]]
        for cue in range(n_cues):
            self.members = [joined for groups in self.members for joined in _with_cue(groups, cue)]
        self.members.sort(key=len)
        self.groups = sorted({group for groups in self.members for group in groups})
        number = {group: k for k, group in enumerate(self.groups)}
        self.holds = np.zeros((len(self.members), len(self.groups)))
        self.group_of = np.empty((len(self.members), n_cues), dtype=np.intp)
        for k, groups in enumerate(self.members):
            for group in groups:
                self.holds[k, number[group]], self.group_of[k, group] = 1, number[group]

    @property
    def names(self) -> list[str]:
        """Such as ``"0+2 | 1"``, where the first and the third cue share a source."""
        return [" | ".join("+".join(map(str, group)) for group in groups) for groups in self.members]

    def groupings(self, cues: np.ndarray) -> Indices:
        """A number for each partition, equal where the marked ``cues`` are grouped alike. One source is 0."""
        groups = self.group_of[:, cues]
        apart = (groups[:, :, None] != groups[:, None]).reshape(len(groups), -1)
        return np.unique(np.c_[apart.sum(axis=1), apart], axis=0, return_inverse=True)[1].ravel()

    def log_prior(self, p_common: float) -> Floats:
        """The Chinese restaurant process in which any two cues share a source with ``p_common``.

        Up to a constant, n cues in k groups have p_common^(n-k) (1-p_common)^(k-1) Π (size-1)!
        """
        n_cues, n_groups = self.group_of.shape[1], self.holds.sum(axis=1)
        orders = self.holds @ [math.lgamma(len(group)) for group in self.groups]
        return xlogy(n_cues - n_groups, p_common) + xlogy(n_groups - 1, 1 - p_common) + orders


def _with_cue(groups: list[Group], cue: int) -> list[list[Group]]:
    """One more cue joins one of the groups, or starts its own."""
    joined = [[(*each, cue) if each == chosen else each for each in groups] for chosen in groups]
    return [*joined, [*groups, (cue,)]]


@cache
def partitions_of(n_cues: int) -> Partitions:
    """The partitions of this many cues."""
    if n_cues > MAX_CUES:
        raise ValueError(f"The ways to group cues are summed for up to {MAX_CUES} cues, but got {n_cues}.")
    return Partitions(n_cues)
