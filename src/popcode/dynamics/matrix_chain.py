"""A Markov chain with any transition matrix. It works in logarithms, so a chance of zero is exactly that."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..core.checks import Floats, Indices
from ..core.naive_bayes import safe_log
from ..kernels import matrix_chain as kernel
from ..kernels.grid_chain import FLOOR
from .recursions import softmax

_DENSE_SHARE = 0.25  # a fuller matrix is faster with its zeros stored, so that SIMD can load whole rows


class MatrixChain:
    """A `Chain` from a checked (states, states) matrix, dense or CSR, and a (regimes, points) ``start``.

    The chance of reaching a state from anywhere at all is split off as a jump. That leaves a walk sparse.
    """

    def __init__(self, matrix: Any, start: Floats) -> None:
        self.start, self.landing = safe_log(start), np.zeros(start.size)
        if not sparse.issparse(matrix):
            if matrix.min() >= FLOOR:
                self.landing = matrix.min(axis=0)
            is_stored = matrix > self.landing
            is_stored |= is_stored.mean() > _DENSE_SHARE
            matrix = sparse.csr_array((matrix[is_stored], is_stored.nonzero()), matrix.shape)
        self.matrix = matrix

    def evidence(
        self, log_likelihood: Floats, inverse_temperature: float, out: Floats | None = None
    ) -> Floats:
        return np.multiply(log_likelihood, inverse_temperature, out=out, order="C")

    def sweep(
        self,
        evidence: Floats,
        restarts: np.ndarray,
        message: Floats,
        backward: bool = False,
        best: bool = False,
    ) -> Floats:
        out, step = np.empty((len(evidence), message.size)), self._transposed if backward else self._step
        room = np.empty((2, message.size))
        if not kernel.sweep(step, backward, evidence, restarts, message.reshape(-1), out, room, best):
            raise ValueError(
                "A run is impossible: the prior and the transitions allow no path through the points at "
                "which its bins' likelihoods are above zero. Give the forbidden moves a small chance, or "
                "start a new run there with groups."
            )
        return out

    def filtered(self, alpha: Floats) -> Floats:
        return np.einsum("tmx->tx", softmax(alpha, 1).reshape(-1, *self.start.shape))

    def smoothed(self, alpha: Floats, beta: Floats) -> tuple[Floats, float]:
        return self.filtered(alpha + beta), 1.0

    def trace_back(self, alpha: Floats, ends: np.ndarray, path: Indices) -> float:
        kernel.trace_back(self._step, alpha, ends, path)
        return 1.0

    @cached_property
    def _step(self) -> tuple[np.ndarray, ...]:
        return _arrays(self.matrix.T.tocsr(), np.ones(self.start.size), self.landing, self.start.ravel())

    @cached_property
    def _transposed(self) -> tuple[np.ndarray, ...]:
        return _arrays(self.matrix, self.landing, np.ones(self.start.size), np.zeros(self.start.size))


def _arrays(by_target: Any, takeoff: Floats, landing: Floats, start: Floats) -> tuple[np.ndarray, ...]:
    edges, sources, chance = by_target.indptr, by_target.indices, by_target.data
    extra = chance - takeoff[sources] * landing.repeat(np.diff(edges))
    return edges.astype(np.uintp), sources.astype(np.uint32), extra, safe_log(chance), takeoff, landing, start
