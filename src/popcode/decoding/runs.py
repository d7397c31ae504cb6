"""Runs of consecutive time bins, and the decoders whose estimates depend on them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin

from ..core.activity import Activity
from ..core.checks import Floats, Indices
from ..core.splits import run_starts
from .lazy import by_runs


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
        marks = np.zeros(len(self.activity), dtype=bool)
        marks[self.starts] = True
        return marks

    def cut(self, start: int, stop: int) -> Callable[[Activity], "Runs"]:
        """What makes a range of rows into runs, once their activity is at hand."""
        starts = self.starts[self.starts.searchsorted(start) : self.starts.searchsorted(stop)] - start
        return partial(
            Runs, starts=starts, seconds=None if self.seconds is None else self.seconds[start:stop]
        )


class RunDecoder(RegressorMixin, BaseEstimator, ABC):
    """A regressor on runs of time bins, which writes its estimates as they come."""

    @abstractmethod
    def _read(self, X: Any, groups: ArrayLike | None, duration: ArrayLike | None = None) -> Runs: ...

    @abstractmethod
    def _estimate_shape(self) -> tuple[int, ...]:
        """The shape of one bin's estimate."""

    @abstractmethod
    def _write(self, runs: Runs, outputs: Sequence[Any]) -> None:
        """Assign the estimates to the first output and their sds to any second, in slices, in any order."""

    def _predict(self, runs: Runs, with_sd: bool = False) -> Any:
        results = self._lazily(runs, with_sd) if runs.activity.is_dask else self._estimates(runs, with_sd)
        return (results[0], results[1]) if with_sd else results[0]

    def _estimates(self, runs: Runs, with_sd: bool) -> Any:
        outputs = np.empty((1 + with_sd, len(runs.activity), *self._estimate_shape()))
        self._write(runs, outputs)  # type: ignore[arg-type]
        return outputs

    def _lazily(self, runs: Runs, with_sd: bool) -> Any:
        estimates = partial(copy(self)._estimates, with_sd=with_sd)
        return by_runs(runs, estimates, 1 + with_sd, self._estimate_shape())
