"""One step of a trust-region search within bounds."""

import math

import numpy as np

from . import Floats
from .compiled import compiled

DAMPING = 1e-3  # keeps a step finite in a direction that the data say nothing about


@compiled
def bounded_step(gradient: Floats, hessian: Floats, low: Floats, high: Floats) -> Floats:
    """The step s from ``low`` to ``high`` that maximizes g·s - s·(H + `DAMPING` I)·s / 2, for H ≥ 0.

    It is the active-set method: go toward the Newton point until a coordinate meets its limit, and hold that
    one there. At the Newton point, release the one that pulls hardest away from its limit, if any does.
    """
    n = len(gradient)
    step, slope = np.zeros(n), np.empty(n)
    held = np.zeros(n)  # 1 at the upper limit, and -1 at the lower one
    was_blocked = True
    for _ in range(4 * n):
        to_release, hardest_pull = -1, 1e-6
        for i in range(n):
            slope[i] = gradient[i] - _dot(hessian[i], step) - DAMPING * step[i]
            if -held[i] * slope[i] > hardest_pull and low[i] < high[i]:
                to_release, hardest_pull = i, -held[i] * slope[i]
        if not was_blocked:
            if to_release < 0:
                break
            held[to_release] = 0
        direction, share, blocking = _newton_direction(hessian, slope, held), 1.0, -1
        for i in range(n):
            room = (high[i] if direction[i] > 0 else low[i]) - step[i]
            if direction[i] != 0 and room / direction[i] < share:
                share, blocking = room / direction[i], i
        for i in range(n):
            step[i] += share * direction[i]
        was_blocked = blocking >= 0
        if was_blocked:
            held[blocking] = math.copysign(1.0, direction[blocking])
    return step


@compiled
def _newton_direction(hessian: Floats, slope: Floats, held: Floats) -> Floats:
    """Solve (H + `DAMPING` I) direction = slope by Cholesky's method, with the held coordinates at 0."""
    n = len(slope)
    factor, direction = np.zeros((n, n)), np.zeros(n)
    for i in range(n):
        if not held[i]:
            for j in range(i):
                if not held[j]:
                    factor[i, j] = (hessian[i, j] - _dot(factor[i], factor[j])) / factor[j, j]
            pivot = max(hessian[i, i] - _dot(factor[i], factor[i]), 1e-12 * hessian[i, i])
            factor[i, i] = math.sqrt(pivot + DAMPING)
            direction[i] = (slope[i] - _dot(factor[i], direction)) / factor[i, i]
    for i in range(n - 1, -1, -1):
        if not held[i]:
            direction[i] /= factor[i, i]
            for j in range(i):
                direction[j] -= factor[i, j] * direction[i]
    return direction


@compiled
def _dot(a: Floats, b: Floats) -> float:
    result = 0.0
    for i in range(len(a)):
        result += a[i] * b[i]
    return result
