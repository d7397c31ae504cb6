"""How an observer's estimates vary from trial to trial, by quadrature over the two cues' noise.

    p(estimates | s_a, s_v) = ∬ δ(estimates - estimates(x_a, x_v)) p(x_a | s_a) p(x_v | s_v) dx_a dx_v

The noise is laid on a grid of z-scores. Down its rows both cues move together, which any model's estimates
follow almost linearly, so a few rows will do. Across its columns the cues move apart. Each short run of nodes
is then replaced by the Gaussian with the same mass, means and covariance. That gives a smooth mixture, to
which motor noise adds exactly, and which serves densities and button presses alike.

A grid's arrays are flat, row after row. The last node of a row then neighbors the first of the next, which
does no harm, as neither has any weight to speak of.
"""

import math
from typing import NamedTuple

import numpy as np

from . import Floats
from .compiled import compiled
from .mixture import TWO_REPORTS, total
from .normal import normal_cdf, normal_pdf
from .simd import exp

_WINDOW = (0.02, 0.22, 0.52, 0.22, 0.02)  # has a Gaussian's kurtosis, and is wide enough to leave no ripple
_BLUR = 0.6  # steps over which a decision's edge is spread: the least that hides where the nodes are


class Grid(NamedTuple):
    """Evenly spaced z-scores in two independent directions of the noise."""

    rows: Floats
    columns: Floats


@compiled
def z_scores(step: float, reach: float) -> Floats:
    """Nodes that pass ±``reach``, with two more at each end for the window."""
    half = math.ceil(reach / step) + 2
    nodes = np.empty(2 * half + 1)
    for k in range(len(nodes)):
        nodes[k] = (k - half) * step
    return nodes


@compiled
def node_weights(grid: Grid) -> Floats:
    """Each node's probability, by the trapezoid rule."""
    down, across = _normal_weights(grid.rows), _normal_weights(grid.columns)
    n, weights = len(across), np.empty(len(down) * len(across))
    for i in range(len(down)):
        row = weights[i * n :]
        for j in range(n):
            row[j] = down[i] * across[j]
    return weights


@compiled
def _normal_weights(z: Floats) -> Floats:
    weights = np.empty(len(z))
    for j in range(len(z)):
        weights[j] = normal_pdf(z[j])
    scale = 1 / total(weights)
    for j in range(len(z)):
        weights[j] *= scale
    return weights


@compiled
def node_values(grid: Grid, mean: float, down: float, across: float) -> Floats:
    """mean + down × the row's z-score + across × the column's, at each node."""
    rows, columns = grid
    n, values = len(columns), np.empty(len(rows) * len(columns))
    for i in range(len(rows)):
        row, start = values[i * n :], mean + down * rows[i]
        for j in range(n):
            row[j] = start + across * columns[j]
    return values


@compiled
def chance_between(grid: Grid, evidence: Floats, low: float, high: float) -> Floats:
    """A smooth stand-in for low < evidence < high, whose weighted sum is that event's probability.

    A plain yes or no at each node would make the likelihood a staircase. So each node is blurred by a narrow
    Gaussian, over which the evidence has a mean and an sd. Blurring also spreads the noise outward, and the
    terms in z take that back.
    """
    rows, columns = grid
    n, chances = len(columns), np.zeros(len(evidence))
    row_step, column_step = rows[1] - rows[0], columns[1] - columns[0]
    for i in range(1, len(rows) - 1):
        above, below = evidence[(i - 1) * n :], evidence[(i + 1) * n :]
        left, here, right = evidence[i * n - 1 :], evidence[i * n :], evidence[i * n + 1 :]
        row, z_down = chances[i * n :], rows[i] * row_step
        for j in range(n):
            down, across = (below[j] - above[j]) / 2, (right[j] - left[j]) / 2
            bend_down, bend_across = above[j] + below[j] - 2 * here[j], left[j] + right[j] - 2 * here[j]
            outward = z_down * down + columns[j] * column_step * across
            mean = here[j] + _BLUR**2 / 2 * (bend_down + bend_across - outward)
            bends = _BLUR**2 / 2 * (bend_down**2 + bend_across**2)
            scale = 1 / (_BLUR * math.sqrt(down**2 + across**2 + bends + 1e-100))
            row[j] = normal_cdf((mean - low) * scale) - normal_cdf((mean - high) * scale)
    return chances


@compiled
def logistic(evidence: Floats, threshold: float) -> Floats:
    """1 / (1 + exp(threshold - evidence)): the probability of one source, if evidence is the log ratio."""
    chances = np.empty(len(evidence))
    for j in range(len(chances)):
        chances[j] = 1 / (1 + exp(min(max(threshold - evidence[j], -700.0), 700.0)))
    return chances


@compiled
def merge(
    masses: Floats, first: Floats, second: Floats, n_rows: int, down: int, across: int, mixture: Floats
) -> Floats:
    """The Gaussian with the mass and moments of each window of five nodes, as a `popcode.kernels.mixture`.

    ``first`` and ``second`` are the estimates. A window's nodes lie ``down`` apart, and unless ``across`` is
    0, each of them is such a window across. The result has ``n_rows``, and follows the columns of
    ``mixture``.
    """
    n, has_two = len(masses), n_rows == TWO_REPORTS
    center_1, center_2 = first[n // 2], second[n // 2]  # moments about these keep their digits
    moments = np.empty((n_rows, n))
    for j in range(n):
        x = first[j] - center_1
        moments[0, j], moments[1, j], moments[2, j] = masses[j], masses[j] * x, masses[j] * x * x
    for j in range(n * has_two):
        x, y = first[j] - center_1, second[j] - center_2
        moments[3, j], moments[4, j], moments[5, j] = masses[j] * y, masses[j] * y * y, masses[j] * y * x
    moments = _windows(_windows(moments, across) if across else moments, down)

    n, start = moments.shape[1], mixture.shape[1]
    merged = np.empty((n_rows, start + n))
    for k in range(n_rows):
        for j in range(start):
            merged[k, j] = mixture[k, j]
    weights, mean_1, variance_1 = merged[0, start:], merged[1, start:], merged[2, start:]
    for j in range(n):
        scale = 1 / (moments[0, j] + 1e-300)
        x = moments[1, j] * scale
        weights[j], mean_1[j], variance_1[j] = moments[0, j], center_1 + x, moments[2, j] * scale - x * x
    if has_two:
        mean_2, variance_2, covariance = merged[3, start:], merged[4, start:], merged[5, start:]
        for j in range(n):
            scale = 1 / (moments[0, j] + 1e-300)
            x, y = moments[1, j] * scale, moments[3, j] * scale
            mean_2[j], variance_2[j] = center_2 + y, moments[4, j] * scale - y * y
            covariance[j] = moments[5, j] * scale - x * y
    return merged


@compiled
def _windows(rows: Floats, stride: int) -> Floats:
    """Along each row, the weighted sum of every five values that lie ``stride`` apart."""
    sums = np.empty((len(rows), rows.shape[1] - 4 * stride))
    for k in range(len(rows)):
        row, out = rows[k], sums[k]
        a, b, c, d = row[stride:], row[2 * stride :], row[3 * stride :], row[4 * stride :]
        for j in range(len(out)):
            out[j] = _WINDOW[0] * (row[j] + d[j]) + _WINDOW[1] * (a[j] + c[j]) + _WINDOW[2] * b[j]
    return sums
