"""The power to which each candidate likelihood is raised: the temperature and the pool in one fit."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, optimize, special

from ...core.checks import Floats, Indices
from ...core.parallel import run_tiles, tile_rows
from ...kernels.compiled import compiled
from ...kernels.simd import exp, larger
from .moments import ratio

_COST_OF_POWER = 0.5  # nats for each unit: keeps the power finite when no held-out row is wrong
_COST_OF_STRAYING = 5.0  # nats for leaving the mix that each candidate's own loss suggests
_PREFERENCE = 0.1  # how fast that mix turns from a candidate, for each nat that it loses by
_LEAST_POWER = 1e-3  # however poor a likelihood is, it still ranks the points


@dataclass(frozen=True)
class HeldOut:
    """Each candidate's log-likelihoods of held-out rows, relative to the true point.

    ``scores`` is (candidates, rows, points), ``log_priors`` (folds, points), and the others (rows,).
    """

    scores: np.ndarray
    log_priors: Floats
    point: Indices
    fold: Indices
    weight: Floats
    activity: Floats

    def _log_loss(self, scores: np.ndarray, powers: Floats) -> list[Any]:
        parts = run_tiles(
            lambda a, b: _loss(scores, self.log_priors, self.fold, self.weight, powers, a, b),
            len(self.fold),
            2 * tile_rows(scores.shape[2]),
        )
        return [sum(part) for part in zip(*parts, strict=True)]

    def _minimize(self, which: slice, start: Floats, stiffness: Floats) -> tuple[Floats, float]:
        """Newton's method on the log loss with its costs, which is convex. No power is negative."""

        def evaluate(powers: Floats) -> tuple[float, Floats, Floats]:
            loss, slope, curvature = self._log_loss(self.scores[which], powers)
            pull = stiffness @ powers
            cost = powers @ (_COST_OF_POWER + pull / 2)
            return loss + cost, slope + _COST_OF_POWER + pull, curvature + stiffness

        powers, (loss, slope, curvature) = start, evaluate(start)
        for _ in range(50):
            step = _newton_target(powers, slope, curvature) - powers
            if -slope @ step < 1e-3:
                break
            for _ in range(30):
                tried = evaluate(powers + step)
                if tried[0] < loss:
                    break
                step /= 3
            else:
                break
            powers, (loss, slope, curvature) = powers + step, tried
        return powers, loss

    def powers(self) -> Floats:
        """A power for each candidate."""
        powers, loss = self._least_loss()
        at_truth = self.weight @ self.log_priors[self.fold, self.point]
        could_be_flawless = loss - at_truth < _COST_OF_STRAYING  # only saves the pass that follows
        if could_be_flawless and self._log_loss(self.scores, powers)[0] - at_truth < math.log(2):
            return powers * max(min(self._sharpening(powers), 1 / powers.sum()), 1)
        return powers

    def _sharpening(self, powers: Floats) -> float:
        """The factor on the powers at which the margins' mean is half their variance, as if calibrated.

        With no row wrong, the loss bounds the powers only from below. Weak evidence, as from a short window
        or a few neurons, would then be taken for none.
        """
        margins = -np.tensordot(powers, self.scores, 1)
        _, same, n_same = np.unique(self.point, return_inverse=True, return_counts=True)
        if (spare_rows := len(same) - len(n_same) - 2) < 1:
            return 1.0
        totals = np.zeros((len(n_same), margins.shape[1]))
        np.add.at(totals, same, margins)
        # A margin that grows with its row's activity is more evidence, not more noise.
        shares = 1 / n_same[same], ratio(self.activity, np.bincount(same, self.activity)[same])
        squares = min(((margins - share[:, None] * totals[same]) ** 2).sum() for share in shares)
        return 2 * totals.sum() / len(same) / max(squares / spare_rows, 1e-100)

    def _least_loss(self) -> tuple[Floats, float]:
        n = len(self.scores)
        alone = [self._minimize(slice(k, k + 1), np.array([0.3]), np.zeros((1, 1))) for k in range(n)]
        temperatures = np.maximum([powers[0] for powers, _ in alone], _LEAST_POWER)
        if n == 1:
            return temperatures, alone[0][1]
        mix = special.softmax([-_PREFERENCE * loss for _, loss in alone])
        straying = (np.eye(n) - mix[:, None]) / temperatures
        powers, loss = self._minimize(
            slice(n), mix * temperatures, 2 * _COST_OF_STRAYING * straying.T @ straying
        )
        powers[powers < 0.01 * temperatures * (powers / temperatures).sum()] = 0
        return powers if powers.sum() >= _LEAST_POWER else mix * _LEAST_POWER, loss


def _newton_target(powers: Floats, slope: Floats, curvature: Floats) -> Floats:
    """The lowest point of the local quadratic among powers that are not negative."""
    curvature = curvature + np.diag(1e-6 * np.abs(curvature.diagonal()) + 1e-6)
    if len(powers) == 1:
        return np.maximum(powers - slope / curvature[0], 0)
    upper = linalg.cholesky(curvature)
    return optimize.nnls(
        upper, linalg.solve_triangular(upper, curvature @ powers - slope, trans="T"), maxiter=200
    )[0]


@compiled(fastmath=("contract", "reassoc", "nsz", "nnan"))
def _loss(
    scores: np.ndarray,
    log_priors: Floats,
    fold: Indices,
    weight: Floats,
    powers: Floats,
    start: int,
    stop: int,
) -> tuple[float, Floats, Floats]:
    """The weighted log loss of some rows, less a constant, with its gradient and Hessian."""
    n, _, n_points = scores.shape
    loss, slope, curvature = 0.0, np.zeros(n), np.zeros((n, n))
    mass, means, centered = np.empty(n_points), np.empty(n), np.empty((n, n_points))
    for i in range(start, stop):
        for j in range(n_points):
            mass[j] = log_priors[fold[i], j]
        for a in range(n):
            for j in range(n_points):
                mass[j] += powers[a] * scores[a, i, j]
        peak, total = -1e308, 0.0
        for j in range(n_points):
            peak = larger(peak, mass[j])
        for j in range(n_points):
            mass[j] = exp(larger(mass[j] - peak, -100.0))
            total += mass[j]
        loss += weight[i] * (peak + math.log(total))
        for a in range(n):
            mean = 0.0
            for j in range(n_points):
                mean += mass[j] * scores[a, i, j]
            means[a] = mean / total
            slope[a] += weight[i] * means[a]
            for j in range(n_points):
                centered[a, j] = scores[a, i, j] - means[a]
            for b in range(a + 1):
                product = 0.0
                for j in range(n_points):
                    product += mass[j] * centered[a, j] * centered[b, j]
                curvature[b, a] = curvature[a, b] = curvature[a, b] + weight[i] * product / total
    return loss, slope, curvature
