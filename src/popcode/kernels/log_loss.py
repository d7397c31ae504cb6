"""The objective of calibration."""

import math

import numpy as np

from . import Floats, Indices
from .compiled import SUMS, compiled
from .simd import exp, larger


@compiled(fastmath=(*SUMS, "nnan"))
def log_loss(
    scores: np.ndarray,
    log_priors: Floats,
    fold: Indices,
    weight: Floats,
    beta: Floats,
    start: int,
    stop: int,
    gradient: Floats,
    hessian: Floats,
    room: Floats,
) -> float:
    """``Σ_i weight[i] logsumexp(log_priors[fold[i]] + beta @ scores[:, i])`` over the rows start to stop.

    Under each row's posterior, the gradient by ``beta`` is the mean of the (candidates, rows, points) scores,
    and the Hessian their covariance. They are added to ``gradient`` and to the lower triangle of ``hessian``.
    ``room`` is (candidates + 1, points).
    """
    n, _, n_points = scores.shape
    loss = 0.0
    for i in range(start, stop):
        own = fold[i]
        for j in range(n_points):
            room[n, j] = log_priors[own, j]
        for a in range(n):
            for j in range(n_points):
                room[n, j] += beta[a] * scores[a, i, j]
        peak, total = -1e308, 0.0
        for j in range(n_points):
            peak = larger(peak, room[n, j])
        for j in range(n_points):
            room[n, j] = exp(larger(room[n, j] - peak, -100.0))  # the floor avoids slow subnormal products
            total += room[n, j]
        loss += weight[i] * (peak + math.log(total))
        for a in range(n):
            mean = 0.0
            for j in range(n_points):
                mean += room[n, j] * scores[a, i, j]
            mean /= total
            gradient[a] += weight[i] * mean
            for j in range(n_points):
                room[a, j] = scores[a, i, j] - mean
            for b in range(a + 1):
                product = 0.0
                for j in range(n_points):
                    product += room[n, j] * room[a, j] * room[b, j]
                hessian[a, b] += weight[i] * product / total
    return loss
