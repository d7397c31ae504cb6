"""Maximum likelihood within bounds, by a trust-region method that uses each observation's own gradient.

The outer product of those gradients approximates the curvature from the first step (Berndt, Hall, Hall &
Hausman 1974), and BFGS updates correct it near the maximum. That takes a fraction of the evaluations that
a method which must learn all of the curvature needs.
"""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ..core.checks import Floats
from ..kernels.compiled import compiled

MAX_STEPS = 200
_DAMPING = 1e-3  # keeps a step finite in a direction that the data say nothing about
_SHORT_STEP = 0.3
_TOLERANCE = 2e-4  # nats that a further step is expected to gain

Objective = Callable[[Floats], tuple[float, Floats, Floats]]  # the value, its gradient, and the outer product


class Maximum(NamedTuple):
    """Where a search ended."""

    value: float
    point: Floats
    converged: bool


def maximize(objective: Objective, point: Floats, low: Floats, high: Floats) -> Maximum:
    """The nearest maximum uphill of ``point``."""
    return maximize_from(objective, [point], low, high)[0]


def maximize_from(objective: Objective, starts: Iterable[Floats], low: Floats, high: Floats) -> list[Maximum]:
    """The maximum uphill of each start, except for searches that join the trail of an earlier one."""
    maxima, trails = [], np.empty((0, 1 + len(low)))
    for start in starts:
        maximum, trail = _climb(objective, start, low, high, trails)
        maxima += [maximum] if maximum else []
        if maximum is None or maximum.converged:  # otherwise a later search may get further
            trails = np.vstack([trails, *trail])
    return maxima


def _climb(
    objective: Objective, point: Floats, low: Floats, high: Floats, trails: Floats
) -> tuple[Maximum | None, list[list[float]]]:
    """The maximum, unless the search joins ``trails``; and its own trail: each step's value and point."""
    trail: list[list[float]] = []
    value, gradient, curvature = objective(point)
    radius = 0.7
    for _ in range(MAX_STEPS):
        moved, expected, length = _best_move(point, gradient, curvature, low, high, radius)
        if expected < _TOLERANCE:
            # A step that is short only because longer ones failed is on a rough patch, not at a maximum.
            return Maximum(value, point, length < 0.99 * radius or expected < 0.5 * radius), trail
        new_value, new_gradient, outer = objective(moved)
        gain = new_value - value
        if not gain > 0.2 * expected:
            radius = length / 3
        elif gain > 0.6 * expected:
            radius = min(max(radius, 2 * length), 1.5)
        if gain > 1:
            curvature = outer
        elif gain > -2:
            _update(curvature, moved - point, gradient - new_gradient)
        if gain > 0:
            point, value, gradient = moved, new_value, new_gradient
            trail.append([value, *point.tolist()])
            if _joins(trails, point, value, outer):
                return None, trail
    return Maximum(value, point, False), trail


@compiled
def _joins(trails: Floats, point: Floats, value: float, outer: Floats) -> bool:
    """Whether a higher point of the trails is within a standard error, and a short step, of this one."""
    offset = np.empty(len(point))
    for earlier in trails:
        length = distance = 0.0
        for i in range(len(point)):
            offset[i] = earlier[1 + i] - point[i]
            length = max(length, abs(offset[i]))
        if earlier[0] > value and length < _SHORT_STEP:
            for i in range(len(point)):
                distance += offset[i] * _dot(outer[i], offset)
            if distance < 1:
                return True
    return False


@compiled
def _dot(a: Floats, b: Floats) -> float:
    result = 0.0
    for i in range(len(a)):
        result += a[i] * b[i]
    return result


@compiled
def _update(curvature: Floats, step: Floats, change: Floats) -> None:
    """BFGS: fit the curvature to the gradient's change along a step. Powell's damping keeps it positive."""
    n, predicted = len(step), np.empty(len(step))
    for i in range(n):
        predicted[i] = _dot(curvature[i], step)
    before, after = _dot(step, predicted), _dot(step, change)
    if before < 1e-12:
        return
    if after < 0.2 * before:
        for i in range(n):
            change[i] = predicted[i] + 0.8 * before / (before - after) * (change[i] - predicted[i])
        after = 0.2 * before
    for i in range(n):
        for j in range(n):
            curvature[i, j] += change[i] * change[j] / after - predicted[i] * predicted[j] / before


@compiled
def _newton_direction(curvature: Floats, slope: Floats, held: Floats) -> Floats:
    """Solve ``curvature @ direction = slope`` by Cholesky's method, with no move where ``held`` is not 0."""
    n = len(slope)
    factor, direction = np.zeros((n, n)), np.zeros(n)
    for i in range(n):
        if not held[i]:
            for j in range(i):
                if not held[j]:
                    factor[i, j] = (curvature[i, j] - _dot(factor[i], factor[j])) / factor[j, j]
            left = max(curvature[i, i] - _dot(factor[i], factor[i]), 1e-12 * curvature[i, i])
            factor[i, i] = math.sqrt(left + _DAMPING)
            direction[i] = (slope[i] - _dot(factor[i], direction)) / factor[i, i]
    for i in range(n - 1, -1, -1):
        if not held[i]:
            direction[i] /= factor[i, i]
            for j in range(i):
                direction[j] -= factor[i, j] * direction[i]
    return direction


@compiled
def _best_move(
    point: Floats, gradient: Floats, curvature: Floats, low: Floats, high: Floats, radius: float
) -> tuple[Floats, float, float]:
    """The top of the quadratic model within the bounds and the radius, its gain, and the step's length.

    An active-set method: ``held`` is 1 or -1 for a coordinate that rests on its upper or lower limit.
    """
    n = len(point)
    step, held, slope = np.zeros(n), np.zeros(n), np.empty(n)
    blocked = True
    for _ in range(4 * n):
        loosest, pull = -1, 1e-6
        for i in range(n):
            slope[i] = gradient[i] - _dot(curvature[i], step) - _DAMPING * step[i]
            if -held[i] * slope[i] > pull and low[i] < high[i]:
                loosest, pull = i, -held[i] * slope[i]
        if not blocked:
            if loosest < 0:
                break
            held[loosest] = 0
        direction, reach, first = _newton_direction(curvature, slope, held), 1.0, -1
        for i in range(n):
            limit = min(high[i] - point[i], radius) if direction[i] > 0 else max(low[i] - point[i], -radius)
            if direction[i] != 0 and (limit - step[i]) / direction[i] < reach:
                reach, first = (limit - step[i]) / direction[i], i
        for i in range(n):
            step[i] += reach * direction[i]
        blocked = first >= 0
        if blocked:
            held[first] = math.copysign(1.0, direction[first])
    moved, gain, length = np.empty(n), 0.0, 0.0
    for i in range(n):
        moved[i], length = min(max(point[i] + step[i], low[i]), high[i]), max(length, abs(step[i]))
        gain += step[i] * (gradient[i] - _dot(curvature[i], step) / 2)
    return moved, gain, length
