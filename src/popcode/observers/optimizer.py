"""Maximum likelihood within bounds, by a trust-region method that uses each observation's own gradient.

The outer product of those gradients approximates the curvature from the first step (Berndt, Hall, Hall &
Hausman 1974), and BFGS updates correct it near the maximum. That takes a fraction of the evaluations that
a method which must learn all of the curvature needs.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from ..core.checks import Floats

MAX_STEPS = 200
_TOLERANCE = 2e-4  # nats that a further step is expected to gain

Objective = Callable[[Floats], tuple[float, Floats, Floats]]  # the value, its gradient, and the outer product


class Maximum(NamedTuple):
    """Where a search ended."""

    value: float
    point: Floats
    converged: bool


def maximize(objective: Objective, point: Floats, low: Floats, high: Floats) -> Maximum:
    """The nearest maximum uphill of ``point``."""
    value, gradient, curvature = objective(point)
    radius, damping = 0.7, 1e-3 * np.eye(len(point))
    for _ in range(MAX_STEPS):
        step = _best_step(
            gradient, curvature + damping, np.maximum(low - point, -radius), np.minimum(high - point, radius)
        )
        expected, length = step @ (gradient - curvature @ step / 2), np.abs(step).max(initial=0.0)
        if expected < _TOLERANCE:
            # A step that is short only because longer ones failed is on a rough patch, not at a maximum.
            return Maximum(value, point, length < radius or expected < 0.5 * radius)
        moved = (point + step).clip(low, high)
        new_value, new_gradient, outer = objective(moved)
        gain, change = new_value - value, gradient - new_gradient
        if not gain > 0.2 * expected:
            radius = length / 3
        elif gain > 0.6 * expected:
            radius = min(max(radius, 2 * length), 1.5)
        if gain > 1:
            curvature = outer
        elif gain > -2:
            curvature = _bfgs(curvature, step, change)
        if gain > 0:
            point, value, gradient = moved, new_value, new_gradient
    return Maximum(value, point, False)


def _bfgs(curvature: Floats, step: Floats, change: Floats) -> Floats:
    """The update that fits the gradient's change along a step, with Powell's damping to stay positive."""
    predicted = curvature @ step
    before, after = step @ predicted, step @ change
    if before < 1e-12:
        return curvature
    if after < 0.2 * before:
        share = 0.8 * before / (before - after)
        change, after = share * change + (1 - share) * predicted, 0.2 * before
    return curvature + change[:, None] * (change / after) - predicted[:, None] * (predicted / before)


def _best_step(gradient: Floats, curvature: Floats, low: Floats, high: Floats) -> Floats:
    """The top of the quadratic model within a box, by an active-set method."""
    step, held = np.zeros(len(gradient)), np.where(gradient > 0, high <= 0, low >= 0)
    for _ in range(3 * len(step)):
        slope, free = gradient - curvature @ step, np.flatnonzero(~held)
        if free.size:
            _, direction, failed = dposv(curvature[free][:, free], slope[free])
            if failed:
                direction = slope[free] / curvature[free, free]
            room = (np.where(direction > 0, high[free], low[free]) - step[free]) / np.where(
                direction, direction, -1e-200
            )
            first = room.argmin()
            step[free] += min(room[first], 1.0) * direction
            if room[first] < 1 and direction[first]:
                held[free[first]] = True
                continue
        if not held.any():
            break
        pull = (
            np.where(step > (low + high) / 2, -1.0, 1.0)
            * (gradient - curvature @ step)
            * (held & (high > low))
        )
        if pull.max() < 1e-6:
            break
        held[pull.argmax()] = False
    return step
