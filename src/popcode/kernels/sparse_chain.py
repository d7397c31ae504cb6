"""The recursions of a hidden Markov model whose step is a product of sparse matrices.

A state is a regime ``m`` and a point ``x``. The tuple ``step`` holds the arrays of the transition

    P(m', x' | m, x) = leave[m, x] (F_1 F_2 ...)(m', x' | m, x) arrive[m', x']
                       + takeoff[m, x] jumps[m, m'] landing[m', x']

See `multiply` for how the factors F are stored. Scaling, ``best`` and scratch are as in `grid_chain`.
"""

from typing import Any

import numpy as np

from . import Floats, Indices
from .compiled import compiled
from .grid_chain import FLOOR, NEGLIGIBLE, TOTAL, Best, dot
from .simd import LANES, larger, sum_diagonals


@compiled
def multiply(factors: Any, room: Floats, best: Best) -> int:
    """``room[0] @ F_1 @ F_2 ...``, where a row's states come after a margin of `LANES`. Returns its row.

    Each factor is a row of ``edges``. Its targets come in blocks of `LANES`, and the block ``b`` has the
    entries ``edges[b]`` to ``edges[b + 1]``. An entry is a short diagonal: it adds ``weights[entry]`` times
    the consecutive values from ``sources[entry]`` on.
    """
    edges, sources, weights = factors
    for k in range(len(edges)):
        values, out = room[k % 2], room[1 - k % 2]
        for block in range(edges.shape[1] - 1):
            sum_diagonals(
                weights, sources, edges[k, block], edges[k, block + 1], values, out, (block + 1) * LANES, best
            )
        for s in range(len(out) if k + 1 < len(edges) else 0):
            out[s] = out[s] if out[s] > NEGLIGIBLE else 0.0
    return len(edges) % 2


@compiled
def _move(step: Any, message: Floats, room: Floats, jumping: Floats, best: Best) -> None:
    """``message = message @ P``."""
    factors, leave, arrive, takeoff, jumps, landing, _ = step
    n_regimes, n_points = message.shape
    for m in range(n_regimes):
        jumping[m], leaving = dot(message[m], takeoff[m], 0.0, best), room[0, LANES + m * n_points :]
        for x in range(n_points):
            leaving[x] = message[m, x] * leave[m, x]
    row = multiply(factors, room, best)
    for m in range(n_regimes):
        moved, arriving = room[row, LANES + m * n_points :], 0.0
        for source in range(n_regimes):
            term = jumping[source] * jumps[source, m]
            arriving = arriving + term if best is None else larger(arriving, term)
        for x in range(n_points):
            stepped, jumped = moved[x] * arrive[m, x], arriving * landing[m, x]
            message[m, x] = stepped + jumped if best is None else larger(stepped, jumped)


@compiled
def sweep(
    step: Any,
    backward: bool,
    likelihood: Floats,
    restarts: np.ndarray,
    message: Floats,
    out: Floats,
    room: Floats,
    jumping: Floats,
    best: Best,
) -> None:
    """As `grid_chain.sweep`. ``likelihood`` is (bins, regimes, points), or (bins, 1, points) for them all."""
    start, (n_bins, n_regimes, n_points) = step[-1], out.shape
    for i in range(n_bins):
        t = n_bins - 1 - i if backward else i
        incoming, total = start if restarts[t] else message, 0.0
        for m in range(n_regimes):
            total = dot(incoming[m], likelihood[t, min(m, likelihood.shape[1] - 1)], total, best)
        scale = TOTAL / total
        for m in range(n_regimes):
            own, kept = likelihood[t, min(m, likelihood.shape[1] - 1)], out[t, m]
            for x in range(n_points):
                kept[x] = incoming[m, x]
            for x in range(n_points):
                value = kept[x] * own[x] * scale
                message[m, x] = value = value if value > NEGLIGIBLE else 0.0
                kept[x] = kept[x] if backward else value * FLOOR
        _move(step, message, room, jumping, best)


@compiled
def trace_back(
    transposed: Any,
    alpha: Floats,
    ends: np.ndarray,
    path: Indices,
    chance: Floats,
    room: Floats,
    jumping: Floats,
    best: Best,
) -> float:
    """As `grid_chain.trace_back`. ``chance`` is (regimes, points) scratch."""
    n_bins, n_regimes, n_points = alpha.shape
    least = TOTAL
    for t in range(n_bins - 1, -1, -1):
        for m in range(n_regimes):
            for x in range(n_points):
                chance[m, x] = TOTAL if ends[t] or m * n_points + x == path[t + 1] else 0.0
        if not ends[t]:
            _move(transposed, chance, room, jumping, best)
        top, chosen = -1.0, TOTAL
        for m in range(n_regimes):
            for x in range(n_points):
                if alpha[t, m, x] * chance[m, x] > top:
                    top, chosen, path[t] = alpha[t, m, x] * chance[m, x], chance[m, x], m * n_points + x
        least = chosen if chosen < least else least
    return least / TOTAL
