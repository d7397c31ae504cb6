"""Point estimates and spreads of probabilities on a grid.

Each function takes a space and (rows, points) probabilities, and returns (rows, dims). They work on
one tile as well as on a whole posterior.
"""

import string

import numpy as np

from ..kernels.compiled import SUMS, compiled
from ..kernels.simd import larger, log
from .checks import Floats, Indices
from .spaces import MAX_POINTS, Axis, Line, Space, wrap

_TIE = 1 - 1e-10  # probabilities this close to the largest differ from it by rounding alone


def marginals(space: Space, probability: Floats) -> list[tuple[Axis, Floats]]:
    """Each axis with its own (rows, n) probabilities."""
    if space.ndim == 1:
        return [(space.axes[0], probability)]
    grid = probability.reshape(-1, *space.shape)
    every = string.ascii_letters[: space.ndim + 1]
    return [(axis, np.einsum(f"{every}->a{every[k]}", grid)) for k, axis in enumerate(space.axes, 1)]


def _as_columns(columns: list[Floats]) -> Floats:
    return columns[0][:, None] if len(columns) == 1 else np.stack(columns, axis=1)


def mean(space: Space, probability: Floats) -> Floats:
    """The mean; on a circle, the direction of the mean resultant vector."""
    columns = []
    for k, axis in enumerate(space.axes):
        moments = _moments(probability, space.moment_weights[k])
        columns.append(
            moments[0] + axis.middle if isinstance(axis, Line) else _direction(moments, axis.period)
        )
    return _as_columns(columns)


def sd(space: Space, probability: Floats) -> Floats:
    """The standard deviation; on a circle, sqrt(-2 log R) for a resultant of length R."""
    columns = []
    for k, axis in enumerate(space.axes):
        weights = space.moment_weights[k]
        moments = _moments(probability, weights)
        columns.append(
            _circle_sd(moments, axis.period) if axis.period else _line_sd(moments, probability, weights)
        )
    return _as_columns(columns)


def quantile(space: Space, probability: Floats, fraction: float) -> Floats:
    """A quantile of each axis, with mass even within a cell. A circle is cut opposite its mean."""

    def axis_quantile(axis: Axis, marginal: Floats) -> Floats:
        if not axis.period:
            cells = _cells_below(marginal, np.zeros(len(marginal), dtype=np.intp), fraction)
            return np.interp(cells, np.arange(axis.n + 1), axis.edges)
        first = axis.index(mean(axis, marginal)[:, 0] + axis.period / 2)
        return _on_circle((first + _cells_below(marginal, first, fraction) - 0.5) / axis.n, axis.period)

    return _as_columns([axis_quantile(*each) for each in marginals(space, probability)])


def median(space: Space, probability: Floats) -> Floats:
    """The median of each axis."""
    return quantile(space, probability, 0.5)


def mode(space: Space, probability: Floats) -> Floats:
    """The most probable point. A flat peak gives its middle; separate ones, the one nearest their middle."""
    points = space.points.reshape(space.size, space.ndim)
    best, rows = _peaks(probability)
    estimate = points.take(best, axis=0)
    if rows.size:
        tied = probability[rows] >= _TIE * probability[rows].max(axis=1, keepdims=True)
        middle = mean(space, tied / tied.sum(axis=1, keepdims=True))
        distance = np.zeros(tied.shape)
        for k, axis in enumerate(space.axes):
            offset = points[:, k] - middle[:, k, None]
            distance += (wrap(offset, axis.period) if axis.period else offset) ** 2
        nearest = points[np.where(tied, distance, np.inf).argmin(axis=1)]
        on_peak = tied[np.arange(rows.size), space.index(middle)]
        estimate[rows] = np.where(on_peak[:, None], middle, nearest)
    return estimate


ESTIMATES = {"mean": mean, "median": median, "mode": mode}


@compiled
def _four_rows(i: int, n_rows: int) -> tuple[int, int, int, int]:
    """Rows from four distant places, since memory serves several streams faster than one."""
    quarter, last = (n_rows + 3) // 4, n_rows - 1
    return i, min(i + quarter, last), min(i + 2 * quarter, last), min(i + 3 * quarter, last)


@compiled(fastmath=SUMS)
def _moments(p: Floats, weights: Floats) -> Floats:
    """``weights @ p.T`` for two rows of weights, on which BLAS spends most of its time packing ``p``."""
    out = np.empty((2, len(p)))
    for i in range((len(p) + 3) // 4):
        a, b, c, d = _four_rows(i, len(p))
        xa = xb = xc = xd = ya = yb = yc = yd = 0.0
        for j in range(p.shape[1]):
            x, y = weights[0, j], weights[1, j]
            xa, xb, xc, xd = xa + x * p[a, j], xb + x * p[b, j], xc + x * p[c, j], xd + x * p[d, j]
            ya, yb, yc, yd = ya + y * p[a, j], yb + y * p[b, j], yc + y * p[c, j], yd + y * p[d, j]
        out[0, a], out[0, b], out[0, c], out[0, d] = xa, xb, xc, xd
        out[1, a], out[1, b], out[1, c], out[1, d] = ya, yb, yc, yd
    return out


@compiled(fastmath=SUMS)
def _line_sd(moments: Floats, probability: Floats, weights: Floats) -> Floats:
    sds = np.empty(len(probability))
    for i in range(len(sds)):
        variance = moments[1, i] - moments[0, i] ** 2
        if variance < 1e-5 * moments[1, i]:  # the subtraction lost too many digits
            variance = 0.0
            for j in range(probability.shape[1]):
                variance += probability[i, j] * (weights[0, j] - moments[0, i]) ** 2
        sds[i] = np.sqrt(variance)
    return sds


@compiled
def _on_circle(turns: Floats, period: float) -> Floats:
    """Angles in [0, period) from shares of a turn, in place."""
    for i in range(len(turns)):
        share = turns[i] - np.floor(turns[i])
        turns[i] = 0.0 if share > 1 - 1e-12 else share * period
    return turns


@compiled
def _direction(moments: Floats, period: float) -> Floats:
    turns = np.empty(moments.shape[1])
    for i in range(len(turns)):
        turns[i] = np.arctan2(moments[1, i], moments[0, i]) / (2 * np.pi)
    return _on_circle(turns, period)


@compiled
def _circle_sd(moments: Floats, period: float) -> Floats:
    sds = np.empty(moments.shape[1])
    for i in range(len(sds)):
        squared_length = min(max(moments[0, i] ** 2 + moments[1, i] ** 2, 1e-32), 1.0)
        sds[i] = np.sqrt(0.0 - log(squared_length)) * (period / (2 * np.pi))
    return sds


@compiled(fastmath=SUMS)
def entropy(probability: Floats) -> Floats:
    """Each row's entropy in nats, (rows,)."""
    entropies = np.empty(len(probability))
    for i in range(len(probability)):
        total = 0.0
        for j in range(probability.shape[1]):
            total -= probability[i, j] * log(probability[i, j])
        entropies[i] = total
    return entropies


@compiled(fastmath=("reassoc", "nsz"))
def _peaks(p: Floats) -> tuple[Indices, Indices]:
    """Each row's most probable point; and the rows that have several, for which it is some other point."""
    best, tied, n_tied = np.empty(len(p), dtype=np.intp), np.empty(len(p), dtype=np.intp), 0
    marks = np.empty(p.shape[1])  # a sum of these tells both whether there was just one, and which
    for j in range(len(marks)):
        marks[j] = MAX_POINTS + j
    for i in range((len(p) + 3) // 4):
        a, b, c, d = _four_rows(i, len(p))
        pa = pb = pc = pd = ma = mb = mc = md = 0.0
        for j in range(len(marks)):
            pa, pb = larger(pa, p[a, j]), larger(pb, p[b, j])
            pc, pd = larger(pc, p[c, j]), larger(pd, p[d, j])
        for j in range(len(marks)):
            mark = marks[j]
            ma += mark if p[a, j] >= _TIE * pa else 0.0
            mb += mark if p[b, j] >= _TIE * pb else 0.0
            mc += mark if p[c, j] >= _TIE * pc else 0.0
            md += mark if p[d, j] >= _TIE * pd else 0.0
        best[a], best[b], best[c], best[d] = ma, mb, mc, md
    for i in range(len(p)):
        tied[n_tied] = i
        n_tied += best[i] >= 2 * MAX_POINTS
        best[i] = best[i] - MAX_POINTS if MAX_POINTS <= best[i] < 2 * MAX_POINTS else 0
    return best, tied[:n_tied]


@compiled
def _cells_below(probability: Floats, first: Indices, fraction: float) -> Floats:
    """How many cells, counted from ``first``, hold ``fraction`` of each row. A gap gives its middle."""
    n = probability.shape[1]
    cells = np.empty(len(first))
    for i in range(len(first)):
        left, reached = fraction, -1.0
        cells[i] = n
        for k in range(n):
            j = first[i] + k
            mass = probability[i, j - n if j >= n else j]
            if reached < 0 and mass > 0 and mass >= left - 1e-12:
                reached = cells[i] = k + min(max(left / mass, 0.0), 1.0)
            if mass > left + 1e-12:
                cells[i] = (reached + k + max(left / mass, 0.0)) / 2
                break
            left -= mass
    return cells


@compiled(fastmath=("reassoc", "nsz"))
def mass_above(probability: Floats, index: Indices) -> Floats:
    """The mass of the points more probable than each row's ``index``, and of those just as probable."""
    masses = np.empty((len(index), 2))
    for i in range(len(index)):
        own, above, level = probability[i, index[i]], 0.0, 0.0
        for j in range(probability.shape[1]):
            value = probability[i, j]
            above += value if value * _TIE > own else 0.0
            level += value if value >= own * _TIE else 0.0
        masses[i, 0], masses[i, 1] = above, level - above
    return masses
