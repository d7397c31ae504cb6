"""What the decoders share whose estimates depend on a run of time bins."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin

from .lazy import by_runs
from .runs import Runs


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
