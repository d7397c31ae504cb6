"""Takes neurons that were not recorded out of a log-likelihood, exactly."""

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import partial

import numpy as np
from scipy import linalg

from ..kernels.compiled import compiled
from .checks import Floats
from .products import lay_out, multiply
from .readout import Readout, SharedCovariance, root

_FEW_MISSING = 48  # in a row; with more, LAPACK's speed pays for a call from Python


class Marginalizer:
    """Corrects log-likelihoods that were computed with the rates ``stand_in`` for the missing neurons.

    A rate far from a Gaussian's center would add a term so large that taking it out left no digits.
    """

    def __init__(self, readout: Readout) -> None:
        self.readout, weights = readout, readout.weights
        self.stand_in = np.zeros(len(weights["second"])) if readout.center is None else readout.center
        features = {"rate": self.stand_in[:, None], "root": root(self.stand_in)[:, None]}
        own = weights["second"] + sum(weights.get(name, 0) * value for name, value in features.items())
        # A shared covariance's terms belong to no one neuron, so they stay and are corrected as a whole.
        for shared in readout.covariances:
            own = own - shared.terms[0] * features[shared.feature] - shared.terms[1]
        self.has_constant = "constant" in readout.weights
        self.biases = lay_out(np.vstack([own, readout.weights["constant"]]) if self.has_constant else own)

    def correct(self, rates: Floats, missing: np.ndarray, seconds: Floats, out: Floats) -> None:
        time_lost = missing * seconds[:, None]
        features = np.hstack([time_lost, missing]) if self.has_constant else time_lost
        lost = np.empty_like(out)
        multiply(features, self.biases, np.count_nonzero(missing) * (1 + self.has_constant), lost)
        out -= lost
        self._correct_shared(rates, missing, seconds, out)
        out[missing.all(axis=1)] = 0

    def _correct_shared(self, rates: Floats, missing: np.ndarray, seconds: Floats, out: Floats) -> None:
        for gain in self.readout.gains:
            remaining = np.maximum(~missing @ gain.shares, 1e-300)
            out -= (seconds * ((rates * ~missing) @ gain.scale))[:, None] * np.log(remaining)
        for shared in self.readout.covariances:
            z = root(rates) if shared.feature == "root" else rates
            pull = shared.precision_times((z - shared.means.mean(axis=1)).T).T
            arrays = pull, shared.terms[0], shared.diagonal, shared.factor, seconds
            few = missing & (missing.sum(axis=1, keepdims=True) <= _FEW_MISSING)
            _integrate_out(few, *(np.array(each, order="C") for each in arrays), out)
            for rows in _same_gaps(missing & ~few):
                out[rows] += seconds[rows, None] * _integrate_out_many(shared, missing[rows[0]], pull[rows])


def _same_gaps(missing: np.ndarray) -> Iterable[list[int]]:
    """The rows that lack some neurons but not all, gathered by which ones."""
    alike = defaultdict(list)
    for row in np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1)).tolist():
        alike[missing[row].tobytes()].append(row)
    return alike.values()


def _integrate_out_many(shared: SharedCovariance, gone: np.ndarray, pull: Floats) -> Floats:
    """As `_integrate_out`, through LAPACK, among the missing neurons or the factors: whichever are fewer."""
    scale = shared.diagonal[gone, None] ** -0.5
    factor, slopes = shared.factor[gone] * scale, shared.terms[0][gone] * scale
    by_factor = factor.shape[1] < len(factor)
    inner = factor.T @ factor if by_factor else factor @ factor.T
    lower = linalg.cho_factor(np.eye(len(inner)) - inner, lower=True, check_finite=False)
    solve = partial(linalg.cho_solve, lower, check_finite=False)
    solved = slopes + factor @ solve(factor.T @ slopes) if by_factor else solve(slopes)
    return 0.5 * np.einsum("ij,ij->j", slopes, solved) - (pull[:, gone] * scale.T) @ solved


@compiled
def _whiten(lower: Floats, columns: Floats) -> None:
    for a in range(len(lower)):
        for b in range(a):
            for j in range(columns.shape[1]):
                columns[a, j] -= lower[a, b] * columns[b, j]
        for j in range(columns.shape[1]):
            columns[a, j] /= lower[a, a]


@compiled(fastmath=("contract", "reassoc"))
def _integrate_out(
    missing: np.ndarray,
    pull: Floats,
    slope: Floats,
    diagonal: Floats,
    factor: Floats,
    seconds: Floats,
    out: Floats,
) -> None:
    """Add ``T (P d)ₘᵀ Pₘₘ⁻¹ (P d)ₘ / 2``, for the precision P, the residual d and the missing neurons m."""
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
            m %= n_neurons  # a row with no neurons at all needs no work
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
            _whiten(lower, slopes)
        for a in range(m):
            own[a, 0] = pull[i, gone[a]]
        _whiten(lower, own)
        for a in range(m):
            for j in range(n_points):
                out[i, j] += seconds[i] * slopes[a, j] * (0.5 * slopes[a, j] - own[a, 0])
