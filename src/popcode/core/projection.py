"""Weighted sums of activity, in which the recorded neurons stand in for missing ones."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..kernels.linear import project
from .activity import Activity, infinite_activity
from .checks import Floats


class Projection:
    """``(X - mean) @ weights.T``, where ``reweigh(missing)`` gives the weights for a bin with NaN."""

    def __init__(self, mean: Floats, weights: Floats, reweigh: Callable[[np.ndarray], Floats]) -> None:
        self.mean, self.weights = mean.copy(), weights.copy()
        self.reweigh = reweigh
        self._latest = b"", self.weights

    def __call__(self, X: Any) -> tuple[Floats, np.ndarray | None]:
        """The sums, (bins, outputs); and where ``X`` is NaN, or None if it is nowhere."""
        if not (isinstance(X, np.ndarray) and X.flags.c_contiguous):  # converting costs more than the sums
            with np.errstate(invalid="ignore"):
                sums = np.subtract(X @ self.weights.T, self.weights @ self.mean, order="C")
            if np.isfinite(sums).all():
                return sums, None
            X = Activity(X).take(slice(None))
        sums = np.empty((len(X), len(self.weights)))
        if project(X, self.mean, self.weights, sums):
            return sums, None
        missing = np.isnan(X)
        filled = np.where(missing, self.mean, X)
        for rows in split_at(changes(missing)):
            if not project(filled[rows], self.mean, self.weights_without(missing[rows.start]), sums[rows]):
                raise infinite_activity()
        return sums, missing

    def weights_without(self, missing: np.ndarray) -> Floats:
        """The weights for a bin that lacks some neurons. The same ones are usually missing next time."""
        latest = self._latest
        if latest[0] != missing.tobytes():
            if not missing.any():
                return self.weights
            latest = self._latest = missing.tobytes(), np.ascontiguousarray(self.reweigh(missing))
        return latest[1]


def without_neurons(weights: Floats, precision: Floats, missing: np.ndarray) -> Floats:
    """``weights = cross @ precision`` as they would be if the missing neurons had never been there.

    ``precision`` is the inverse of a covariance between neurons. This is its Schur complement.
    """
    if missing.all():
        return np.zeros_like(weights)
    lost = precision[missing]
    return (weights - np.linalg.solve(lost[:, missing], weights[:, missing].T).T @ lost) * ~missing


def changes(missing: np.ndarray) -> np.ndarray:
    """Whether each row differs from the row before it."""
    changed = np.zeros(len(missing), dtype=bool)
    if len(missing) > 1:
        changed[1:] = (missing[1:] != missing[:-1]).any(axis=1)
    return changed


def split_at(breaks: np.ndarray) -> list[slice]:
    """All rows, in slices that begin where ``breaks`` is true."""
    if len(breaks) < 2:  # a live step
        return [slice(0, 1)] * len(breaks)
    cuts = (np.flatnonzero(breaks[1:]) + 1).tolist()
    return list(map(slice, [0, *cuts], [*cuts, len(breaks)]))
