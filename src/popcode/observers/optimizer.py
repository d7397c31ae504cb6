"""Maximum likelihood within bounds, by a trust-region method that uses each observation's own gradient.

The outer product of those gradients approximates the negative Hessian from the first step (Berndt, Hall, Hall
& Hausman 1974), and BFGS updates correct it near the maximum. SciPy's optimizers have one or the other:
``benchmarks/observers.py`` times the best of them.
"""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np

from ..core.checks import Floats
from ..kernels.bounded_step import bounded_step

MAX_STEPS = 200
_FIRST_RADIUS, _LARGEST_RADIUS = 0.7, 1.5  # longer steps land on the plateaus at the parameters' extremes


class Objective(Protocol):
    """What is maximized."""

    tolerance: float  # a search ends when its next step is expected to gain less than this

    def __call__(self, point: Floats) -> tuple[float, Floats, Floats]:
        """The value, its gradient, and the outer product."""


class Maximum(NamedTuple):
    """Where a search ended."""

    value: float
    point: Floats
    converged: bool


def maximize(objective: Objective, starts: Iterable[Floats], low: Floats, high: Floats) -> list[Maximum]:
    """The maximum uphill of each start, except for searches that join the path of an earlier one."""
    maxima, paths = [], np.empty((0, 1 + len(low)))
    for start in starts:
        maximum, path = _climb(objective, start, low, high, paths)
        if maximum:
            maxima.append(maximum)
        if maximum is None or maximum.converged:  # otherwise a later search may get further
            paths = np.vstack([paths, *path])
    return maxima


def _climb(
    objective: Objective, point: Floats, low: Floats, high: Floats, earlier: Floats
) -> tuple[Maximum | None, list[list[float]]]:
    """The maximum, or None on joining the ``earlier`` paths; and the path: each step's value and point."""
    path: list[list[float]] = []
    value, gradient, hessian = objective(point)
    radius = _FIRST_RADIUS  # it shrinks when a step gains much less than expected, and grows when it doesn't
    for _ in range(MAX_STEPS):
        step, expected = _best_step(gradient, hessian, low - point, high - point, radius)
        if expected < objective.tolerance:
            # A step that is short only because longer ones failed may be on a rough patch, far from the top.
            within_reach = _best_step(gradient, hessian, low - point, high - point, _FIRST_RADIUS)[1]
            return Maximum(value, point, within_reach < 50 * objective.tolerance), path
        moved = np.minimum(np.maximum(point + step, low), high)
        new_value, new_gradient, outer_product = objective(moved)
        gain, length = new_value - value, abs(step).max()
        if not gain > 0.2 * expected:
            radius = length / 3
        elif gain > 0.6 * expected:
            radius = min(max(radius, 2 * length), _LARGEST_RADIUS)
        # BFGS fits one quadratic to both ends of a step, which holds only if they differ by a nat or two.
        if gain > 1:
            hessian = outer_product
        elif gain > -2:
            hessian = _bfgs_update(hessian, step, gradient - new_gradient)
        if gain > 0:
            point, value, gradient = moved, new_value, new_gradient
            path.append([value, *point.tolist()])
            if _joins(earlier, point, value, outer_product):
                return None, path
    return Maximum(value, point, False), path


def _best_step(
    gradient: Floats, hessian: Floats, low: Floats, high: Floats, radius: float
) -> tuple[Floats, float]:
    """The step to the top of the quadratic model within the bounds and the radius, and its expected gain."""
    step = bounded_step(gradient, hessian, np.maximum(low, -radius), np.minimum(high, radius))
    return step, step @ (gradient - hessian @ step / 2)


def _bfgs_update(hessian: Floats, step: Floats, change: Floats) -> Floats:
    """The Hessian fitted to the gradient's ``change`` along a step. Powell's damping keeps it positive."""
    predicted = hessian @ step
    before, after = step @ predicted, step @ change
    if before < 1e-12:
        return hessian
    if after < 0.2 * before:
        change, after = predicted + 0.8 * before / (before - after) * (change - predicted), 0.2 * before
    return hessian + change[:, None] * (change / after) - predicted[:, None] * (predicted / before)


def _joins(paths: Floats, point: Floats, value: float, information: Floats) -> bool:
    """Whether a higher point of the paths is within a standard error, and a short step, of this one."""
    offsets = paths[paths[:, 0] > value, 1:] - point
    offsets = offsets[abs(offsets).max(axis=1) < 0.3]
    return len(offsets) > 0 and np.vecdot(offsets @ information, offsets).min() < 1
