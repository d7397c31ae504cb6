"""How a causal-inference estimate varies from trial to trial, by deterministic quadrature.

The noisy cues are laid on a grid of standard normal scores. Each short run of nodes is then replaced by
the Gaussian with the same mass, mean and variance. That gives a smooth mixture, to which motor noise adds
exactly, and which serves densities and button presses alike.

As in ``fusion.equations``, ``x`` is the stimulus that is reported and ``y`` the other, both less the prior's
mean, and ``a``, ``v`` and ``p`` are precisions.
"""

import math

import numpy as np

from ..core.checks import Floats
from ..kernels.compiled import compiled
from ..kernels.simd import exp
from . import equations
from .normal import normal_cdf, normal_pdf, total

_REACH = 5.4  # sds of noise on each side
_MAX_SLICES = 401
_WINDOW = (0.02, 0.22, 0.52, 0.22, 0.02)  # has a Gaussian's kurtosis, and is wide enough to leave no ripple

Line = tuple[float, float]  # how far the two cues move for one sd of noise


@compiled
def _nodes(step: float, margin: int) -> tuple[Floats, Floats]:
    """Standard normal scores and their weights in the trapezoid rule."""
    half = math.ceil(_REACH / step) + margin
    scores, weights = np.empty(2 * half + 1), np.empty(2 * half + 1)
    for k in range(len(scores)):
        scores[k] = (k - half) * step
        weights[k] = step * normal_pdf(scores[k])
    return scores, weights


@compiled
def _merge(masses: Floats, values: Floats, stride: int, motor: float, mixture: Floats, start: int) -> None:
    """Write one Gaussian for each window of nodes that lie ``stride`` apart."""
    weights, means, sharpness = mixture[0, start:], mixture[1, start:], mixture[2, start:]
    n, step = (
        np.uintp(len(masses) - 4 * stride),
        np.uintp(stride),
    )  # unsigned, so no index counts from the end
    for i in range(n):
        mass, first, second, center = 1e-300, 0.0, 0.0, values[i + step + step]
        for k in range(len(_WINDOW)):
            node = i + np.uintp(k) * step
            weight, offset = _WINDOW[k] * masses[node], values[node] - center
            mass += weight
            first += weight * offset
            second += weight * offset * offset
        scale = 1 / mass
        shift = first * scale
        weights[i], means[i] = mass, center + shift
        sharpness[i] = 1 / math.sqrt(max(second * scale - shift * shift, 1e-200) + motor * motor)


@compiled
def _together_and_apart(a: float, v: float) -> tuple[Line, Line]:
    """The noise as two independent parts: one moves both cues alike, and one leaves their fusion still."""
    together, disparity = 1 / math.sqrt(a + v), math.sqrt(1 / a + 1 / v)
    return (together, together), (1 / (a * disparity), -1 / (v * disparity))


@compiled
def _common_interval(
    x: float, y: float, line: Line, a: float, v: float, p: float, threshold: float
) -> tuple[float, float, float]:
    """Where along ``line`` the conflict, a parabola, is under ``threshold``.

    Returns the interval's middle, its half-width squared (negative if it is empty), and the curvature.
    """
    below = equations.conflict(x - line[0], y - line[1], a, v, p)
    here = equations.conflict(x, y, a, v, p)
    above = equations.conflict(x + line[0], y + line[1], a, v, p)
    curvature = max((above + below) / 2 - here, 1e-12)
    middle = (below - above) / (4 * curvature)
    return middle, middle * middle + (threshold - here) / curvature, curvature


@compiled
def _threshold(a: float, v: float, p: float, p_common: float) -> float:
    """The conflict at which one source and two are equally probable."""
    return math.log(equations.common_weight(a, v, p, p_common) / (1 - p_common))


@compiled
def _smooth_step(x: float, y: float, line: Line, a: float, v: float, p: float, p_common: float) -> float:
    """A step along ``line`` that follows the rise and fall of p(one source)."""
    _, width_squared, curvature = _common_interval(x, y, line, a, v, p, _threshold(a, v, p, p_common))
    steepness = 2 * curvature * math.sqrt(max(width_squared, 0.0))
    return max(1.4 / max(steepness, 4.0), 2 * _REACH / _MAX_SLICES)


@compiled
def _common_causes(
    x: float, y: float, rows: Floats, down: Line, columns: Floats, across: Line,
    a: float, v: float, p: float, p_common: float,
) -> Floats:  # fmt: skip
    """p(one source) on a grid of scores along two lines, (rows, columns).

    The conflict is a parabola, so the odds of two sources follow from row to row by two products. Every few
    rows they are made anew, which keeps them in range.
    """
    n, threshold = len(columns), _threshold(a, v, p, p_common)
    dx, dy = (rows[1] - rows[0]) * down[0], (rows[1] - rows[0]) * down[1]
    growth = math.exp(2 * equations.conflict(dx, dy, a, v, p))
    commons, odds, ratios = np.empty((len(rows), n)), np.empty(n), np.empty(n)
    for j in range(len(rows)):
        if j % 12 == 0:
            first_x, first_y = x + rows[j] * down[0], y + rows[j] * down[1]
            for k in range(n):
                heard, seen = first_x + columns[k] * across[0], first_y + columns[k] * across[1]
                here = equations.conflict(heard, seen, a, v, p)
                odds[k] = here - threshold
                ratios[k] = equations.conflict(heard + dx, seen + dy, a, v, p) - here
            for k in range(n):
                odds[k] = exp(min(max(odds[k], -400.0), 400.0))
                ratios[k] = exp(min(max(ratios[k], -24.0), 24.0))
        for k in range(n):
            commons[j, k] = 1 / (1 + odds[k])
            odds[k] *= ratios[k]
            ratios[k] *= growth
    return commons


@compiled
def averaged(x: float, y: float, a: float, v: float, p: float, p_common: float, motor: float) -> Floats:
    """The mixture for model averaging. The estimate is nearly linear while the cues move together."""
    together, apart = _together_and_apart(a, v)
    overlap = max(0.7 * math.hypot(together[0], motor) / apart[0], 2 * _REACH / _MAX_SLICES)
    slices, slice_weights = _nodes(min(overlap, _smooth_step(x, y, apart, a, v, p, p_common)), np.intp(0))
    scores, weights = _nodes(0.4, np.intp(2))
    n, commons = len(slices), _common_causes(x, y, scores, together, slices, apart, a, v, p, p_common)
    masses, values = np.empty(len(scores) * n), np.empty(len(scores) * n)
    for k in range(len(scores)):
        mass, value, shift, weight = masses[k * n :], values[k * n :], scores[k] * together[0], weights[k]
        for j in range(n):
            heard, seen = x + shift + slices[j] * apart[0], y + shift + slices[j] * apart[1]
            fused, alone = equations.fused(heard, seen, a, v, p)[0], equations.alone(heard, a, p)[0]
            mass[j], value[j] = weight * slice_weights[j], equations.mix(commons[k, j], fused, alone)
    mixture = np.empty((3, len(masses) - 4 * n))
    _merge(masses, values, n, motor, mixture, np.intp(0))
    return mixture


@compiled
def _blurred(before: float, here: float, after: float) -> float:
    return here / max(0.6 * min(abs(after - here), abs(here - before)), 1.0)


@compiled
def _selected(
    x: float, y: float, scores: Floats, main: Line, other: Line, a: float, v: float, p: float, p_common: float
) -> Floats:
    """At each score along ``main``, the chance over ``other`` that one source is the more probable."""
    n, threshold = len(scores), _threshold(a, v, p, p_common)
    middles, squares, chances = np.empty(n), np.empty(n), np.zeros(n)
    for k in range(n):
        heard, seen = x + scores[k] * main[0], y + scores[k] * main[1]
        middles[k], squares[k], _ = _common_interval(heard, seen, other, a, v, p, threshold)
    # An interval that closes at a node, or an end that sweeps past between two, would put kinks and steps in
    # the likelihood. So the half-width is averaged over the node's cell, and a fast end is blurred over it.
    lows, highs = np.empty(n - 2), np.empty(n - 2)
    for k in range(n - 2):
        change = min(abs(squares[k + 2] - squares[k]) / 4, 1.0) + 1e-4 * abs(squares[k + 1]) + 1e-200
        most, least = max(squares[k + 1] + change, 0.0), max(squares[k + 1] - change, 0.0)
        half = (most * math.sqrt(most) - least * math.sqrt(least)) / (3 * change)
        lows[k], highs[k] = middles[k + 1] - half, middles[k + 1] + half
    for k in range(n - 4):
        below = normal_cdf(_blurred(lows[k], lows[k + 1], lows[k + 2]))
        chances[k + 2] = normal_cdf(_blurred(highs[k], highs[k + 1], highs[k + 2])) - below
    return chances


@compiled
def _matched(
    x: float, y: float, scores: Floats, main: Line, other: Line, a: float, v: float, p: float, p_common: float
) -> Floats:
    """At each score along ``main``, the mean over ``other`` of p(one source)."""
    slices, weights = _nodes(_smooth_step(x, y, other, a, v, p, p_common), np.intp(0))
    commons, chances = (
        _common_causes(x, y, slices, other, scores, main, a, v, p, p_common),
        np.zeros(len(scores)),
    )
    for j in range(len(slices)):
        weight = weights[j]
        for k in range(len(scores)):
            chances[k] += weight * commons[j, k]
    return chances


@compiled
def _branch(
    x: float, y: float, a: float, v: float, p: float, p_common: float, matching: bool, fusing: bool
) -> tuple[Floats, Floats]:
    """The masses and values of the fused or of the separate estimate, where it is the one reported."""
    main, other = _together_and_apart(a, v) if fusing else ((1 / math.sqrt(a), 0.0), (0.0, 1 / math.sqrt(v)))
    scores, masses = _nodes(0.2 if matching else 0.05, np.intp(4))
    if matching:
        chances = _matched(x, y, scores, main, other, a, v, p, p_common)
    else:
        chances = _selected(x, y, scores, main, other, a, v, p, p_common)
    values = np.empty(len(scores))
    for k in range(len(scores)):
        heard, seen = x + scores[k] * main[0], y + scores[k] * main[1]
        values[k] = equations.fused(heard, seen, a, v, p)[0] if fusing else equations.alone(heard, a, p)[0]
        masses[k] *= min(max(chances[k] if fusing else 1 - chances[k], 0.0), 1.0)
    return masses, values


@compiled
def switched(
    x: float, y: float, a: float, v: float, p: float, p_common: float, motor: float, matching: bool
) -> Floats:
    """The mixture for model selection or probability matching, which report one estimate or the other."""
    mixture = np.empty((3, 0))
    for branch in range(2):
        masses, values = _branch(x, y, a, v, p, p_common, matching, branch == 0)
        n = len(masses) - 4
        if branch == 0:
            mixture = np.empty((3, 2 * n))
        _merge(masses, values, np.intp(1), motor, mixture, branch * n)
    weights = mixture[0]
    scale = 1 / total(weights)
    for i in range(len(weights)):
        weights[i] *= scale
    return mixture


@compiled
def chance_of_same(
    x: float, y: float, a: float, v: float, p: float, p_common: float, matching: bool
) -> float:
    """How often the observer decides on one source."""
    return total(_branch(x, y, a, v, p, p_common, matching, a > 0)[0])
