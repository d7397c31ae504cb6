"""Calibration: an inverse temperature β for each candidate log-likelihood, fitted on held-out rows.

The decoder's log-likelihood is ``Σ β_k log p_k(x | s)``. With one candidate this is temperature scaling (Guo
et al. 2017), and with several it also chooses among them. The log loss is convex in β.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize, special

from ..core.checks import Floats, Indices
from ..core.parallel import run_tiles, tile_rows
from ..kernels.likelihood import log_loss
from .statistics import ratio

MOST_HELD_OUT_CELLS = 2**21  # rows × points: more would take longer, and hardly change a few numbers
LEAST_HELD_OUT_ROWS = 256  # however many points there are

_SIZE_PENALTY = 0.5  # nats for each unit of β, which keeps it finite when no held-out row is wrong
_MIX_PENALTY = 5.0  # nats for leaving the mix that the candidates' own losses suggest, against overfitting
_PREFERENCE = 0.1  # how fast that mix turns from a candidate, for each nat that it loses by
_LEAST_BETA = 1e-3  # however poor a likelihood is, it still ranks the points


@dataclass(frozen=True)
class HeldOut:
    """Each candidate's log-likelihoods of held-out rows, less that at the row's true ``point``.

    ``scores`` is (candidates, rows, points) in float32, and ``log_priors`` (folds, points) is finite. The
    others are (rows,), and ``activity`` is a row's total count.
    """

    scores: np.ndarray
    log_priors: Floats
    point: Indices
    fold: Indices
    weight: Floats
    activity: Floats


def inverse_temperatures(held_out: HeldOut) -> Floats:
    """β for each candidate."""
    n = len(held_out.scores)
    alone = [_minimize(held_out, slice(k, k + 1), np.array([0.3]), np.zeros((1, 1))) for k in range(n)]
    beta = own_betas = np.maximum([beta[0] for beta, _ in alone], _LEAST_BETA)
    loss = alone[0][1]
    if n > 1:
        mix = special.softmax([-_PREFERENCE * loss for _, loss in alone])
        off_mix = (np.eye(n) - mix[:, None]) / own_betas  # times β, how far its shares are from the mix
        beta, loss = _minimize(held_out, slice(n), mix * own_betas, 2 * _MIX_PENALTY * off_mix.T @ off_mix)
        beta[beta < 0.01 * own_betas * (beta / own_betas).sum()] = 0  # each candidate kept slows decoding
        beta = beta if beta.sum() >= _LEAST_BETA else mix * _LEAST_BETA
    at_truth = held_out.weight @ held_out.log_priors[held_out.fold, held_out.point]
    could_be_flawless = loss - at_truth < _MIX_PENALTY  # only saves the pass that follows
    if could_be_flawless and _log_loss(held_out, slice(n), beta)[0] - at_truth < math.log(2):
        return beta * max(min(_sharpening(held_out, beta), 1 / beta.sum()), 1)
    return beta


def _log_loss(held_out: HeldOut, which: slice, beta: Floats) -> tuple[float, Floats, Floats]:
    """The log loss of some candidates, less a constant, with its gradient and Hessian."""
    scores, n = held_out.scores[which], len(beta)
    arrays = scores, held_out.log_priors, held_out.fold, held_out.weight, beta

    def of_tile(start: int, stop: int) -> tuple[float, Floats, Floats]:
        gradient, lower, room = np.zeros(n), np.zeros((n, n)), np.empty((n + 1, scores.shape[2]))
        return log_loss(*arrays, start, stop, gradient, lower, room), gradient, lower

    tiles = run_tiles(of_tile, scores.shape[1], 2 * tile_rows(scores.shape[2]))
    loss, gradient, lower = (np.sum(part, axis=0) for part in zip(*tiles, strict=True))
    return loss, gradient, lower + lower.T - np.diag(lower.diagonal())


def _minimize(held_out: HeldOut, which: slice, beta: Floats, penalty: Floats) -> tuple[Floats, float]:
    """Newton's method on the log loss plus ``_SIZE_PENALTY Σβ + βᵀ penalty β / 2``, over β ≥ 0."""

    def objective(beta: Floats) -> tuple[float, Floats, Floats]:
        loss, gradient, hessian = _log_loss(held_out, which, beta)
        pull = penalty @ beta
        return (
            loss + float(beta @ (_SIZE_PENALTY + pull / 2)),
            gradient + _SIZE_PENALTY + pull,
            hessian + penalty,
        )

    loss, gradient, hessian = objective(beta)
    for _ in range(50):
        hessian = hessian + np.diag(1e-6 * np.abs(hessian.diagonal()) + 1e-6)
        if len(beta) == 1:
            step = np.maximum(-gradient / hessian[0], -beta)
        else:  # the local quadratic's lowest point among β ≥ 0 is a non-negative least-squares problem
            upper = linalg.cholesky(hessian)
            target = linalg.solve_triangular(upper, hessian @ beta - gradient, trans="T")
            step = optimize.nnls(upper, target, maxiter=200)[0] - beta
        if -gradient @ step < 1e-3:
            break
        for _ in range(30):
            if (tried := objective(beta + step))[0] < loss:
                break
            step /= 3
        else:
            break
        beta, (loss, gradient, hessian) = beta + step, tried
    return beta, loss


def _sharpening(held_out: HeldOut, beta: Floats) -> float:
    """The factor on β at which the margins' mean is half their variance, as true log-likelihood ratios' is.

    With no held-out row wrong, the loss bounds β only from below. Weak evidence, as from a short window or a
    few neurons, would then be taken for none.
    """
    margins, activity = -np.tensordot(beta, held_out.scores, 1), held_out.activity
    _, same, n_same = np.unique(held_out.point, return_inverse=True, return_counts=True)
    if (degrees_of_freedom := len(same) - len(n_same) - 2) < 1:
        return 1.0
    totals = np.zeros((len(n_same), margins.shape[1]))
    np.add.at(totals, same, margins)
    # A margin that grows with its row's activity is more evidence, not more noise.
    shares = 1 / n_same[same], ratio(activity, np.bincount(same, activity)[same])
    squares = min(((margins - share[:, None] * totals[same]) ** 2).sum() for share in shares)
    return 2 * totals.sum() / len(same) / max(squares / degrees_of_freedom, 1e-100)
