"""How a causal-inference estimate varies from trial to trial, by quadrature over the two cues' noise.

    p(estimate | s_a, s_v) = ∬ δ(estimate - estimate(x_a, x_v)) N(x_a; s_a, a) N(x_v; s_v, v) dx_a dx_v

The noise is laid on a grid of z-scores. Each short run of nodes is then replaced by the Gaussian with the
same mass, mean and variance. That gives a smooth mixture, to which motor noise adds exactly, and which serves
densities and button presses alike. The estimate is the audio one; swap the senses for the visual one.

Some integers below are wrapped in ``np.intp``, or Numba would compile the callee again for each constant.
"""

import math
from typing import NamedTuple

import numpy as np

from . import Floats
from .causal import alone, conflict, fused, ratio_without_conflict
from .compiled import compiled
from .mixture import normal_cdf, normal_pdf, total
from .simd import exp

_REACH = 5.4  # sds of noise on each side, which leaves out a mass of 7e-8
_FINEST_STEP = 2 * _REACH / 401  # bounds the cost. It resolves one noise up to 25 times the other
_WINDOW = (0.02, 0.22, 0.52, 0.22, 0.02)  # has a Gaussian's kurtosis, and is wide enough to leave no ripple

Pair = tuple[float, float]  # the audio and the visual cue; or a direction: how they move for one sd of noise


class Trial(NamedTuple):
    """The stimuli, measured from the prior's mean, and the observer's variances and prior."""

    s_a: float
    s_v: float
    a: float
    v: float
    p: float
    p_common: float


@compiled
def averaged(trial: Trial, motor_sd: float) -> Floats:
    """The mixture for model averaging.

    The grid's rows move both cues together, along which the estimate is nearly linear, so a few will do. Its
    columns move them apart, closely enough that neighbors' Gaussians overlap and that c is resolved.
    """
    together, apart = _together_and_apart(trial)
    overlap = max(0.7 * math.hypot(together[0], motor_sd) / apart[0], _FINEST_STEP)
    columns, column_weights = _nodes(min(overlap, _step_for_c(trial, apart)), np.intp(0))
    rows, row_weights = _nodes(0.4, np.intp(2))
    n, c = len(columns), _common_causes(trial, rows, together, columns, apart)
    masses, estimates = np.empty(len(rows) * n), np.empty(len(rows) * n)
    for i in range(len(rows)):
        mass, estimate, weight = masses[i * n :], estimates[i * n :], row_weights[i]
        start = _moved((trial.s_a, trial.s_v), together, rows[i])
        for j in range(n):
            one, two = _estimates(trial, _moved(start, apart, columns[j]))
            mass[j], estimate[j] = weight * column_weights[j], c[i, j] * one + (1 - c[i, j]) * two
    mixture = np.empty((3, len(masses) - 4 * n))
    _merge(masses, estimates, n, motor_sd, mixture, np.intp(0))
    return mixture


@compiled
def switched(trial: Trial, motor_sd: float, matching: bool) -> Floats:
    """The mixture for model selection or probability matching, which report one estimate or the other."""
    mixture = np.empty((3, 0))
    for branch in range(2):
        masses, estimates = _branch(trial, matching, branch)
        n = len(masses) - 4
        if branch == 0:
            mixture = np.empty((3, 2 * n))
        _merge(masses, estimates, np.intp(1), motor_sd, mixture, branch * n)
    weights = mixture[0]
    scale = 1 / total(weights)
    for i in range(len(weights)):
        weights[i] *= scale
    return mixture


@compiled
def chance_of_same(trial: Trial, matching: bool) -> float:
    """How often the observer decides on one source: the mean of c under matching, and else p(c > ½)."""
    return total(_branch(trial, matching, np.intp(0))[0])


@compiled
def _branch(trial: Trial, matching: bool, branch: int) -> tuple[Floats, Floats]:
    """The masses and values of the fused (0) or the separate (1) estimate, where it is the one reported.

    Either estimate changes along one direction of the noise only. The other direction decides which is taken.
    """
    along, across = _together_and_apart(trial)
    if branch == 1:
        along, across = (math.sqrt(trial.a), 0.0), (0.0, math.sqrt(trial.v))
    nodes, masses = _nodes(0.2 if matching else 0.05, np.intp(4))  # selection's chances change faster
    fuses = (
        _mean_of_c(trial, nodes, along, across)
        if matching
        else _chance_above_half(trial, nodes, along, across)
    )
    estimates = np.empty(len(nodes))
    for k in range(len(nodes)):
        one, two = _estimates(trial, _moved((trial.s_a, trial.s_v), along, nodes[k]))
        estimates[k] = two if branch else one
        masses[k] *= min(max(1 - fuses[k] if branch else fuses[k], 0.0), 1.0)
    return masses, estimates


@compiled
def _mean_of_c(trial: Trial, nodes: Floats, along: Pair, across: Pair) -> Floats:
    """At each node ``along`` one direction, the mean of c over the noise ``across`` it."""
    rows, weights = _nodes(_step_for_c(trial, across), np.intp(0))
    c, means = _common_causes(trial, rows, across, nodes, along), np.zeros(len(nodes))
    for i in range(len(rows)):
        weight = weights[i]
        for k in range(len(nodes)):
            means[k] += weight * c[i, k]
    return means


@compiled
def _chance_above_half(trial: Trial, nodes: Floats, along: Pair, across: Pair) -> Floats:
    """At each node ``along`` one direction, p(c > ½) over the noise ``across`` it: one interval's mass."""
    n = len(nodes)
    middles, squares, chances = np.empty(n), np.empty(n), np.zeros(n)
    for k in range(n):
        middles[k], squares[k], _ = _common_interval(
            trial, _moved((trial.s_a, trial.s_v), along, nodes[k]), across
        )
    # An interval that closes at a node, or an end that sweeps past between two, would put kinks and steps in
    # the likelihood. So the half-width is averaged over the node's cell, and a fast end is blurred over it.
    lows, highs = np.empty(n - 2), np.empty(n - 2)
    for k in range(n - 2):
        change = min(abs(squares[k + 2] - squares[k]) / 4, 1.0) + 1e-4 * abs(squares[k + 1]) + 1e-200
        most, least = max(squares[k + 1] + change, 0.0), max(squares[k + 1] - change, 0.0)
        half_width = (most * math.sqrt(most) - least * math.sqrt(least)) / (3 * change)
        lows[k], highs[k] = middles[k + 1] - half_width, middles[k + 1] + half_width
    for k in range(n - 4):
        below = normal_cdf(_blurred(lows[k], lows[k + 1], lows[k + 2]))
        chances[k + 2] = normal_cdf(_blurred(highs[k], highs[k + 1], highs[k + 2])) - below
    return chances


@compiled
def _blurred(before: float, here: float, after: float) -> float:
    """An interval's end, scaled down if it moves by more than about two sds from node to node."""
    return here / max(0.6 * min(abs(after - here), abs(here - before)), 1.0)


@compiled
def _moved(cues: Pair, direction: Pair, z: float) -> Pair:
    return cues[0] + z * direction[0], cues[1] + z * direction[1]


@compiled
def _estimates(trial: Trial, cues: Pair) -> Pair:
    """The fused estimate, and that from the audio cue alone."""
    return fused(cues[0], cues[1], trial.a, trial.v, trial.p)[0], alone(cues[0], trial.a, trial.p)[0]


@compiled
def _log_odds(trial: Trial, cues: Pair) -> float:
    """log((1 - c) / c), the log odds of two sources. Along any direction it is a parabola."""
    prior_odds = (1 - trial.p_common) / trial.p_common
    without_conflict = math.log(prior_odds / ratio_without_conflict(trial.a, trial.v, trial.p))
    return without_conflict + conflict(cues[0], cues[1], trial.a, trial.v, trial.p)


@compiled
def _common_causes(trial: Trial, rows: Floats, down: Pair, columns: Floats, across: Pair) -> Floats:
    """c = p(one source) on a grid of z-scores in two directions, (rows, columns).

    The log odds are a parabola, so the odds follow from row to row by two products, at half the cost of an
    exponential. Every 12 rows they are made anew, within limits that keep those products in a float's range.
    """
    n, step = len(columns), rows[1] - rows[0]
    growth = math.exp(2 * conflict(step * down[0], step * down[1], trial.a, trial.v, trial.p))
    c, odds, ratios = np.empty((len(rows), n)), np.empty(n), np.empty(n)
    for i in range(len(rows)):
        if i % 12 == 0:
            start = _moved((trial.s_a, trial.s_v), down, rows[i])
            for j in range(n):
                cues = _moved(start, across, columns[j])
                here, below = _log_odds(trial, cues), _log_odds(trial, _moved(cues, down, step))
                odds[j], ratios[j] = here, below - here
            for j in range(n):
                odds[j] = exp(min(max(odds[j], -400.0), 400.0))
                ratios[j] = exp(min(max(ratios[j], -24.0), 24.0))
        for j in range(n):
            c[i, j] = 1 / (1 + odds[j])
            odds[j] *= ratios[j]
            ratios[j] *= growth
    return c


@compiled
def _together_and_apart(trial: Trial) -> tuple[Pair, Pair]:
    """The noise as two independent parts: one moves both cues alike, and one leaves their fusion still."""
    a, v = trial.a, trial.v
    together, disparity = math.sqrt(a * v / (a + v)), math.sqrt(a + v)
    return (together, together), (a / disparity, -v / disparity)


@compiled
def _common_interval(trial: Trial, cues: Pair, direction: Pair) -> tuple[float, float, float]:
    """The z-scores along ``direction`` from ``cues`` at which c > ½.

    Returns the interval's middle, its half-width squared (negative if it is empty), and the coefficient of z²
    in the log odds.
    """
    below, here = _log_odds(trial, _moved(cues, direction, -1.0)), _log_odds(trial, cues)
    above = _log_odds(trial, _moved(cues, direction, 1.0))
    quadratic = max((above + below) / 2 - here, 1e-12)
    middle = (below - above) / (4 * quadratic)
    return middle, middle * middle - here / quadratic, quadratic


@compiled
def _step_for_c(trial: Trial, direction: Pair) -> float:
    """A step along ``direction`` over which the log odds change by at most 1.4 where c crosses ½."""
    _, half_width_squared, quadratic = _common_interval(trial, (trial.s_a, trial.s_v), direction)
    slope = 2 * quadratic * math.sqrt(max(half_width_squared, 0.0))
    return max(1.4 / max(slope, 4.0), _FINEST_STEP)


@compiled
def _nodes(step: float, n_spare: int) -> tuple[Floats, Floats]:
    """z-scores, with ``n_spare`` more at each end, and their weights in the trapezoid rule."""
    half = math.ceil(_REACH / step) + n_spare
    nodes, weights = np.empty(2 * half + 1), np.empty(2 * half + 1)
    for k in range(len(nodes)):
        nodes[k] = (k - half) * step
        weights[k] = step * normal_pdf(nodes[k])
    return nodes, weights


@compiled
def _merge(masses: Floats, values: Floats, stride: int, motor_sd: float, mixture: Floats, start: int) -> None:
    """Write one Gaussian, from ``start`` on, for each window of five nodes that lie ``stride`` apart."""
    weights, means, inverse_sds = mixture[0, start:], mixture[1, start:], mixture[2, start:]
    step = np.uintp(stride)  # unsigned indices can't count from the end, which lets the loop use SIMD
    for i in range(np.uintp(len(masses) - 4 * stride)):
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
        inverse_sds[i] = 1 / math.sqrt(max(second * scale - shift * shift, 1e-200) + motor_sd * motor_sd)
