"""What the decoders share whose estimates depend on a run of time bins."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from ..core.activity import Activity
from .runs import Runs


class RunDecoder(BaseEstimator, ABC):
    """A decoder of runs of time bins, which writes its estimates as they come."""

    @abstractmethod
    def _read(self, X: Any, groups: ArrayLike | None, duration: ArrayLike | None = None) -> Runs: ...

    @abstractmethod
    def _estimate_shape(self) -> tuple[int, ...]:
        """The shape of one bin's estimate."""

    @abstractmethod
    def _write(self, runs: Runs, outputs: Sequence[Any]) -> None:
        """Assign the estimates to the first output and their sds to any second, in slices, in any order."""

    def _outputs(self, n_rows: int, with_sd: bool) -> list[np.ndarray]:
        """Empty arrays for `_write`."""
        return list(np.empty((1 + with_sd, n_rows, *self._estimate_shape())))

    def _predict(self, runs: Runs, with_sd: bool = False) -> Any:
        is_lazy = isinstance(runs.X, Activity) and runs.X.is_dask
        results = self._lazy_estimates(with_sd, runs) if is_lazy else self._estimates(with_sd, *runs)
        return tuple(results) if with_sd else results[0]

    def _estimates(self, with_sd: bool, X: Any, borders: np.ndarray, duration: Any) -> list[np.ndarray]:
        outputs = self._outputs(len(borders) - 1, with_sd)
        self._write(Runs(X, borders, duration), outputs)
        return outputs

    def _lazy_estimates(self, with_sd: bool, runs: Runs) -> list[Any]:
        """`_estimates` of a Dask array, from a task for the runs that begin in each chunk."""
        import dask
        import dask.array as da

        (activity, borders, duration), tasks = runs, []
        starts, edges = np.flatnonzero(borders), activity.block_edges()
        decode, longest = dask.delayed(partial(copy(self)._estimates, with_sd)), 2 * np.diff(edges).max()
        for start, stop in pairwise(np.unique(starts[starts.searchsorted(edges)]).tolist()):
            if stop - start <= longest:
                rows = activity.delayed(start, stop)
            else:  # it may not fit in memory, so the task gets it uncomputed, and reads a chunk at a time
                values = dask.optimize(activity.values[start:stop])[0]
                rows = dask.delayed(partial(Activity, values, activity.columns))()
            seconds = duration[start:stop] if np.ndim(duration) else duration
            tasks.append((stop - start, decode(rows, borders[start : stop + 1], seconds)))
        return [
            da.concatenate([da.from_delayed(task[k], (n, *like.shape[1:]), like.dtype) for n, task in tasks])
            for k, like in enumerate(self._outputs(0, with_sd))
        ]
