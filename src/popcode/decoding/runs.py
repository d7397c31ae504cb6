"""Runs of consecutive time bins."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.activity import Activity
from ..core.checks import Floats, Indices
from ..core.runs import mark_borders, run_starts


def runs_of(X: Any, groups: ArrayLike | None) -> ArrayLike | None:
    """``groups``, or without them the epoch of each row of a TsdFrame."""
    if groups is None and hasattr(X, "time_support"):
        return np.searchsorted(X.time_support.start, X.t, side="right")
    return groups


@dataclass(slots=True)
class Runs:
    """Checked time bins, with the first row of each run and, if a decoder needs them, their lengths."""

    activity: Activity
    starts: Indices
    seconds: Any = None

    @classmethod
    def of(
        cls, activity: Activity, X: Any, groups: ArrayLike | None, seconds: Floats | None = None
    ) -> "Runs":
        return cls(activity, run_starts(runs_of(X, groups), len(activity)), seconds)

    def marks(self) -> np.ndarray:
        """Whether each row is the first of a run."""
        return mark_borders(self.starts, len(self.activity))[:-1]

    def cut(self, start: int, stop: int) -> Callable[[Activity], "Runs"]:
        """What makes a range of rows into runs, once their activity is at hand."""
        starts = self.starts[self.starts.searchsorted(start) : self.starts.searchsorted(stop)] - start
        return partial(
            Runs, starts=starts, seconds=None if self.seconds is None else self.seconds[start:stop]
        )
