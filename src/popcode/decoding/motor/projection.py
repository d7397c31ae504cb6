"""Weighted sums of activity, in which the recorded neurons stand in for missing ones."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.activity import Activity, infinite_activity
from ...core.checks import Floats, Indices
from ...kernels.compiled import compiled


def without_neurons(weights: Floats, precision: Floats, missing: np.ndarray) -> Floats:
    """``weights = cross @ precision`` as they would be if the missing neurons had never been there.

    ``precision`` is the inverse of a covariance between neurons. This is its Schur complement.
    """
    if missing.all():
        return np.zeros_like(weights)
    lost = precision[missing]
    return (weights - np.linalg.solve(lost[:, missing], weights[:, missing].T).T @ lost) * ~missing


class Projection:
    """``(X - mean) @ weights.T``, where ``reweigh(missing)`` gives the weights for a bin with NaN."""

    def __init__(self, mean: Floats, weights: Floats, reweigh: Callable[[np.ndarray], Floats]) -> None:
        self.mean, self.weights = mean.copy(), weights.copy()
        self.reweigh = reweigh
        self._latest = b"", self.weights

    def __call__(self, X: Any) -> tuple[Floats, np.ndarray | None]:
        """The sums, (bins, outputs); and where ``X`` is NaN, or None if it is nowhere."""
        sums = np.empty((X.shape[0], len(self.weights)))
        if not (isinstance(X, np.ndarray) and X.flags.c_contiguous):
            if self._project_in_place(X, sums):
                return sums, None
            X = Activity(X).take(slice(None))
        if _project(X, self.mean, self.weights, sums):
            return sums, None
        if np.isinf(X).any():
            raise infinite_activity()
        missing = np.isnan(X)
        filled = np.where(missing, self.mean, X)
        for start, stop in stretches(changes(missing)):
            _project(filled[start:stop], self.mean, self.weights_without(missing[start]), sums[start:stop])
        return sums, missing

    def _project_in_place(self, X: Any, sums: Floats) -> bool:
        """For a CSR or column-major ``X``, whose conversion would cost more than the sums. True if finite."""
        with np.errstate(invalid="ignore"):
            if isinstance(X, np.ndarray):
                sums.T[:] = self.weights @ X.T
            else:
                _project_sparse(X.indptr, X.indices, X.data, self.weights, sums)
        sums -= self.weights @ self.mean
        return bool(np.isfinite(sums).all())

    def weights_without(self, missing: np.ndarray) -> Floats:
        """The weights for a bin that lacks some neurons. The same ones are usually missing next time."""
        if not missing.any():
            return self.weights
        latest = self._latest
        if latest[0] != missing.tobytes():
            latest = self._latest = missing.tobytes(), np.ascontiguousarray(self.reweigh(missing))
        return latest[1]


def changes(missing: np.ndarray) -> np.ndarray:
    """Whether each row differs from the row before it."""
    changed = np.zeros(len(missing), dtype=bool)
    if len(missing) > 1:
        changed[1:] = (missing[1:] != missing[:-1]).any(axis=1)
    return changed


def stretches(breaks: np.ndarray) -> list[tuple[int, int]]:
    """The (start, stop) of each stretch of rows, given where new ones begin."""
    if len(breaks) < 2:
        return [(0, 1)] * len(breaks)
    cuts = (np.flatnonzero(breaks[1:]) + 1).tolist()
    return list(zip([0, *cuts], [*cuts, len(breaks)], strict=True))


@compiled(fastmath=("contract", "reassoc"))
def _project(X: Floats, mean: Floats, weights: Floats, sums: Floats) -> bool:
    """Fill ``sums`` two outputs at a time. Stop, and return False, at a bin that is not finite."""
    last = len(weights) - 1
    for t in range(len(X)):
        for k in range(0, last + 1, 2):
            other = min(k + 1, last)
            first, second = 0.0, 0.0
            for i in range(len(mean)):
                x = X[t, i] - mean[i]
                first += x * weights[k, i]
                second += x * weights[other, i]
            sums[t, k], sums[t, other] = first, second
        if not np.isfinite(sums[t, 0]):
            return False
    return True


@compiled(fastmath=("contract", "reassoc"))
def _project_sparse(
    edges: Indices, neurons: Indices, values: np.ndarray, weights: Floats, sums: Floats
) -> None:
    for t in range(len(sums)):
        for k in range(len(weights)):
            total = 0.0
            for at in range(np.uint64(edges[t]), np.uint64(edges[t + 1])):  # unsigned: no check for wrapping
                total += values[at] * weights[k, np.uint64(neurons[at])]
            sums[t, k] = total
