"""Takes neurons that were not recorded out of a log-likelihood in matrix form, exactly."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import linalg

from ..core.checks import Floats, Indices
from ..kernels.likelihood import multiply_sparse
from ..kernels.marginals import integrate_out

if TYPE_CHECKING:
    from .matrix_form import MatrixForm, SharedCovariance

_FEW_MISSING = 48  # in a row; with more, LAPACK's speed pays for a call from Python


def same_gaps(gaps: np.ndarray) -> Iterable[list[int]]:
    """The rows' numbers, gathered by which neurons they lack. Rows that lack all are left out."""
    alike = defaultdict(list)
    for row in np.flatnonzero(~gaps.all(axis=1)).tolist():
        alike[gaps[row].tobytes()].append(row)
    return alike.values()


def leave_out(form: "MatrixForm", logs: Floats, rates: Floats, gaps: np.ndarray, seconds: Floats) -> None:
    """Correct ``logs``, the log-likelihoods of ``rates`` that hold the form's center at the ``gaps``."""
    gone = np.flatnonzero(gaps.any(axis=0))  # usually few, and only their terms need any work
    center = 0 if form.center is None else form.center[gone, None]
    own_gaps = gaps.take(gone, axis=1)
    stand_in: dict[str, Any] = {"exposure": 1}
    if np.any(center):
        stand_in |= {"rate": center, "root": np.sqrt(np.maximum(center, 0))}

    def per_second(weights: dict[str, Floats]) -> Any:
        return sum(stand_in[name] * weights[name][gone] for name in stand_in if name in weights)

    # An independent neuron's term is subtracted. A covariance's terms are corrected as a whole, further down.
    own_terms = per_second(form.weights) - sum(per_second(each.weights) for each in form.covariances)
    lost, room = np.empty_like(logs), np.empty(gaps.shape[1] + 4, dtype=np.uint32)
    constant = form.weights["constant"][gone] if "constant" in form.weights else None
    for amount, terms in (seconds[:, None], own_terms), (1.0, constant):
        if terms is not None:
            multiply_sparse(own_gaps * amount, np.ascontiguousarray(terms), room, lost)
            logs -= lost
    for gain in form.gains:  # the recorded neurons' shares of their own total
        remaining = np.maximum(~gaps @ gain.shares, 1e-300)
        logs -= (seconds * ((rates * ~gaps) @ gain.scale))[:, None] * np.log(remaining)
    for shared in form.covariances:
        _marginalize(shared, logs, rates, gone, own_gaps, seconds)
    logs[gaps.all(axis=1)] = 0


def _marginalize(
    shared: "SharedCovariance", logs: Floats, rates: Floats, gone: Indices, gaps: np.ndarray, seconds: Floats
) -> None:
    """Add ``T (P d)ₘᵀ Pₘₘ⁻¹ (P d)ₘ / 2``, for the precision P, the residual d and the missing neurons m.

    That turns the Gaussian of all neurons into that of the recorded ones. ``P d`` is the row's ``pull`` less
    the point's ``slope``. ``gaps`` has a column for each neuron that is ``gone`` in some row.
    """
    z = np.sqrt(np.maximum(rates, 0)) if shared.feature == "root" else rates
    deviations = z - shared.means.mean(axis=1)
    diagonal, factor = shared.diagonal[gone], shared.factor[gone]
    pull = deviations[:, gone] * diagonal - np.linalg.multi_dot([deviations, shared.factor, factor.T])
    n_missing = gaps.sum(axis=1)
    gaps = gaps & (n_missing < len(shared.diagonal))[:, None]  # a row with no neurons at all needs no work
    has_many = gaps.sum(axis=1) > _FEW_MISSING
    arrays = pull, shared.weights[shared.feature][gone], diagonal, factor, seconds
    integrate_out(gaps & ~has_many[:, None], *map(np.ascontiguousarray, arrays), logs)
    for alike in same_gaps(gaps[has_many]) if has_many.any() else ():
        rows = np.flatnonzero(has_many)[alike]
        own = gaps[rows[0]]
        logs[rows] += seconds[rows, None] * _integrate_out_many(shared, gone[own], pull[rows][:, own])


def _integrate_out_many(shared: "SharedCovariance", gone: Indices, pull: Floats) -> Floats:
    """As `integrate_out`, through LAPACK, among the missing neurons or the factors: whichever are fewer."""
    scale = shared.diagonal[gone, None] ** -0.5
    factor, slopes = shared.factor[gone] * scale, shared.weights[shared.feature][gone] * scale
    by_factor = factor.shape[1] < len(factor)
    inner = factor.T @ factor if by_factor else factor @ factor.T
    lower = linalg.cho_factor(np.eye(len(inner)) - inner, lower=True, check_finite=False)
    solve = partial(linalg.cho_solve, lower, check_finite=False)
    solved = slopes + factor @ solve(factor.T @ slopes) if by_factor else solve(slopes)
    return 0.5 * np.einsum("ij,ij->j", slopes, solved) - (pull * scale.T) @ solved
