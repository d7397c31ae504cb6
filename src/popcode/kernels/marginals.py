"""Integrates missing neurons out of a multivariate Gaussian."""

import math

import numpy as np

from . import Floats
from .compiled import compiled


@compiled
def _solve_lower(lower: Floats, columns: Floats) -> None:
    """``columns = inv(lower) @ columns``."""
    for a in range(len(lower)):
        for b in range(a):
            for j in range(columns.shape[1]):
                columns[a, j] -= lower[a, b] * columns[b, j]
        for j in range(columns.shape[1]):
            columns[a, j] /= lower[a, a]


@compiled(fastmath=("contract", "reassoc"))
def integrate_out(
    missing: np.ndarray,
    pull: Floats,
    slope: Floats,
    diagonal: Floats,
    factor: Floats,
    seconds: Floats,
    out: Floats,
) -> None:
    """``out[i, j] += T (bᵀ Pₘₘ⁻¹ b / 2 - aᵀ Pₘₘ⁻¹ b)``, for row i's missing neurons m.

    Here ``a = pull[i, m]``, ``b = slope[m, j]`` and ``P = diag(diagonal) - factor @ factor.T``. Rows that
    lack the same neurons as the row before share its Cholesky factor.
    """
    n_neurons, n_points = slope.shape
    gone, m = np.empty(n_neurons, dtype=np.intp), 0
    lower, slopes, own = np.empty((0, 0)), np.empty((0, n_points)), np.empty((0, 1))
    for i in range(len(missing)):
        changed = i == 0
        for k in range(n_neurons):
            changed |= missing[i, k] != missing[i - 1, k]
        if changed:
            m = 0
            for k in range(n_neurons):
                gone[m] = k
                m += missing[i, k]
            lower, slopes, own = np.empty((m, m)), np.empty((m, n_points)), np.empty((m, 1))
            for a in range(m):
                for b in range(a + 1):  # the Cholesky factor of Pₘₘ
                    value = diagonal[gone[a]] if a == b else 0.0
                    for k in range(factor.shape[1]):
                        value -= factor[gone[a], k] * factor[gone[b], k]
                    for k in range(b):
                        value -= lower[a, k] * lower[b, k]
                    lower[a, b] = math.sqrt(value) if a == b else value / lower[b, b]
                for j in range(n_points):
                    slopes[a, j] = slope[gone[a], j]
            _solve_lower(lower, slopes)
        for a in range(m):
            own[a, 0] = pull[i, gone[a]]
        _solve_lower(lower, own)
        for a in range(m):
            for j in range(n_points):
                out[i, j] += seconds[i] * slopes[a, j] * (0.5 * slopes[a, j] - own[a, 0])
