"""The recursions of a hidden Markov model with any transition matrix, in logarithms.

The tuple ``step`` holds the arrays of the transition

    P(j | i) = extra[i, j] + takeoff[i] landing[j]

whose second term is a jump. ``extra`` is sparse: the entries ``edges[j]`` to ``edges[j + 1]`` are those that
lead to j, from their rising ``sources``, and ``log_chance`` has their whole ``log P``. The jump is zero, or
else at least 1e-280 everywhere.
"""

import math
from typing import Any

import numpy as np

from . import Floats, Indices
from .compiled import SUMS, compiled
from .simd import exp, larger, log

# A step is a plain product of probabilities, scaled up by exp(_LIFT) so that none is subnormal. It leaves out
# those under exp(_LOWEST), so a sum under _UNRELIABLE is done again in logarithms.
_LIFT, _LOWEST = 640.0, -700.0
_UNRELIABLE = math.exp(_LIFT + _LOWEST + 45)


@compiled(fastmath=SUMS)
def _move(step: Any, logs: Floats, belief: Floats, message: Floats, best: bool) -> None:
    """``message[j] = log Σ_i exp(logs[i]) P(j | i)``, where the largest of ``logs`` is 0."""
    edges, sources, extra, log_chance, takeoff, landing, _ = step
    jumping = 0.0
    for i in range(len(logs)):
        belief[i] = exp(logs[i] + _LIFT) if logs[i] > _LOWEST else 0.0
        jumping += belief[i] * takeoff[i]
    for j in range(0 if best else len(message)):
        first, n, total = edges[j], edges[j + 1] - edges[j], jumping * landing[j]
        lowest = sources[first] if n else n
        if n and sources[first + n - np.uintp(1)] - lowest < n:  # neighbors, which SIMD can load at once
            for k in range(n):
                total += extra[first + k] * belief[lowest + k]
        else:
            for k in range(n):
                total += extra[first + k] * belief[sources[first + k]]
        message[j] = total
    for j in range(len(message)):
        message[j] = log(message[j]) - _LIFT if not best and message[j] > _UNRELIABLE else -math.inf
    for j in range(len(message)):
        if message[j] > -math.inf:
            continue
        # A sum that has a jump is never unreliable, so here only a maximum can have one.
        peak, total = math.log(landing[j]) if best and landing[j] else -math.inf, 0.0
        for k in range(edges[j], edges[j + 1]):
            peak = larger(peak, log_chance[k] + logs[sources[k]])
        message[j] = peak
        if not best and peak > -math.inf:
            for k in range(edges[j], edges[j + 1]):
                total += math.exp(log_chance[k] + logs[sources[k]] - peak)
            message[j] += math.log(total)


@compiled
def sweep(
    step: Any,
    backward: bool,
    log_likelihood: Floats,
    restarts: np.ndarray,
    message: Floats,
    out: Floats,
    room: Floats,
    best: bool,
) -> bool:
    """In each bin: ``logs = message + log_likelihood[t] - peak``, and then ``message = log(exp(logs) @ P)``.

    Where ``restarts[t]``, the message is first set to ``start``. ``out[t]`` gets ``logs``, which is log α.
    Going ``backward``, ``step`` must be that of P transposed, and ``out[t]`` gets the message that reaches
    the bin, which is log β. With ``best``, which only goes forward, the sum over states is a maximum.

    States go through the points once for each regime. ``room`` is (2, states) scratch. Returns False at a bin
    in which every state is impossible.
    """
    start, logs, (n_bins, n_points) = step[-1], room[0], log_likelihood.shape
    for i in range(n_bins):
        t, peak = n_bins - 1 - i if backward else i, -math.inf
        for first in range(0, len(logs), n_points):
            for x in range(n_points):
                s = first + x
                out[t, s] = start[s] if restarts[t] else message[s]
                logs[s] = out[t, s] + log_likelihood[t, x]
                peak = max(peak, logs[s])
        if not math.isfinite(peak):
            return False
        for s in range(len(logs)):
            logs[s] -= peak
            if not backward:
                out[t, s] = logs[s]
        _move(step, logs, room[1], message, best)
    return True


@compiled
def trace_back(step: Any, log_alpha: Floats, ends: np.ndarray, path: Indices) -> None:
    """``path[t] = argmax_i alpha[t, i] P(path[t + 1] | i)``, from the last bin back.

    P is 1 where ``ends``. The largest of each ``log_alpha[t]`` is 0.
    """
    edges, sources, _, log_chance, _, landing, _ = step
    for t in range(len(log_alpha) - 1, -1, -1):
        path[t], j = log_alpha[t].argmax(), path[t + 1]  # the best state to end in, or to jump from
        if not ends[t]:
            top = math.log(landing[j]) if landing[j] else -math.inf
            for k in range(edges[j], edges[j + 1]):
                if log_alpha[t, sources[k]] + log_chance[k] > top:
                    top, path[t] = log_alpha[t, sources[k]] + log_chance[k], sources[k]
