"""The recursions of a hidden Markov model whose steps are convolutions on a grid.

A state is a regime ``m`` and a point ``x``. The tuple ``step`` holds the arrays of the transition

    P(m', x' | m, x) = leave[m, x] switch[m, m'] K[m'](x' - x) arrive[m', x'] + takeoff[m, x] landing[m', x']

whose second term is a jump. Each ``K[m]`` is a product of one short kernel for each axis: see `convolve`.

Where ``best`` is True and not None, each sum over states is a maximum instead, as in Viterbi's algorithm.
Numba compiles only the branches that this selects. Callers bring all scratch arrays, since a loop that
allocates takes much longer to compile.
"""

from typing import Any, Literal

import numpy as np

from . import Floats, Indices
from .compiled import SUMS, compiled
from .simd import larger

# Messages are scaled up by TOTAL. A probability as small as FLOOR, times a weight as small, is then still a
# normal float. Subnormal ones would be inexact, and many times slower.
TOTAL, FLOOR = 1e280, 1e-280
NEGLIGIBLE = 1e-20  # beside TOTAL
WEIGHTS_PER_PASS = 8  # several at a time spare stores. Each kernel is followed by zeros, to fill a last pass

Best = Literal[True] | None


@compiled
def convolve(
    values: Floats, axes: Indices, reach: Indices, weights: Floats, padded: Floats, best: Best
) -> None:
    """``values[m, x] = Σ_k weights[m, axis, k] values[m, x + k - reach[m, axis]]``, along each axis in turn.

    A row of ``axes`` is the number of points, and whether they wrap around. Beyond a line, values are zero.
    ``padded`` is finite scratch for one regime's values with a margin around each line, and one more pass.
    """
    for m in range(len(values)):
        n_lines, span = 1, values.shape[1]
        for axis in range(len(axes)):
            stride, wraps = span // axes[axis, 0], axes[axis, 1]
            margin = reach[m, axis] * stride
            width = span + 2 * margin
            # Unsigned indices aren't checked for counting from the end, so that the loops can use SIMD.
            n, s, edge = np.uintp(span), np.uintp(stride), np.uintp(margin)
            for line in range(n_lines):
                own, left = np.uintp(line * span), np.uintp(line * width)
                for i in range(n):
                    value = values[m, own + i]
                    padded[left + edge + i] = value if value > NEGLIGIBLE else 0.0
                    values[m, own + i] = 0.0
                for i in range(edge):
                    padded[left + i] = padded[left + n + i] if wraps else 0.0
                for i in range(edge):
                    padded[left + edge + n + i] = padded[left + edge + i] if wraps else 0.0
            for k in range(0, 2 * reach[m, axis] + 1, WEIGHTS_PER_PASS):
                w = weights[m, axis, k:]
                w0, w1, w2, w3, w4, w5, w6, w7 = w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7]
                for line in range(n_lines):
                    own, left = np.uintp(line * span), np.uintp(line * width + k * stride)
                    for i in range(n):
                        a = left + i
                        b = a + s + s + s + s
                        t0, t1 = w0 * padded[a], w1 * padded[a + s]
                        t2, t3 = w2 * padded[a + s + s], w3 * padded[b - s]
                        t4, t5 = w4 * padded[b], w5 * padded[b + s]
                        t6, t7 = w6 * padded[b + s + s], w7 * padded[b + s + s + s]
                        if best is None:
                            values[m, own + i] += (t0 + t1 + t2 + t3) + (t4 + t5 + t6 + t7)
                        else:
                            low = larger(larger(t0, t1), larger(t2, t3))
                            high = larger(larger(t4, t5), larger(t6, t7))
                            values[m, own + i] = larger(values[m, own + i], larger(low, high))
            n_lines, span = n_lines * axes[axis, 0], stride


@compiled(fastmath=SUMS)
def dot(a: Floats, b: Floats, total: float, best: Best) -> float:
    """``total + a @ b``. Only here may the compiler reorder: elsewhere, that could overflow."""
    for i in range(len(a)):
        total = total + a[i] * b[i] if best is None else larger(total, a[i] * b[i])
    return total


@compiled
def sweep(
    step: Any,
    backward: bool,
    likelihood: Floats,
    restarts: np.ndarray,
    message: Floats,
    out: Floats,
    belief: Floats,
    padded: Floats,
    best: Best,
) -> None:
    """In each bin: ``belief ∝ message × likelihood[t]``, and then ``message = TOTAL × belief @ P``.

    Where ``restarts[t]``, the message is first set to ``start``. ``out[t]`` gets the belief, which is α.
    Going ``backward``, ``step`` must be that of P transposed, and ``out[t]`` gets the message that reaches
    the bin, which is β.
    """
    axes, reach, weights, switch, leave, arrive, takeoff, landing, start = step
    n_bins, n_regimes, n_points = out.shape
    for i in range(n_bins):
        t = n_bins - 1 - i if backward else i
        incoming, total = start if restarts[t] else message, 0.0
        for m in range(n_regimes):
            total = dot(incoming[m], likelihood[t], total, best)
        scale, jumping = TOTAL / total, 0.0
        for m in range(n_regimes):
            for x in range(n_points):
                value = incoming[m, x] * likelihood[t, x] * scale
                belief[m, x] = value = value if value > NEGLIGIBLE else 0.0
                out[t, m, x] = incoming[m, x] if backward else value * FLOOR
            jumping = dot(belief[m], takeoff[m], jumping, best)
            for x in range(n_points):
                belief[m, x] *= leave[m, x]
        if backward:
            convolve(belief, axes, reach, weights, padded, best)
        for m in range(n_regimes):
            for source in range(n_regimes):
                chance = switch[source, m]
                for x in range(n_points):
                    so_far, term = message[m, x] if source else 0.0, chance * belief[source, x]
                    message[m, x] = so_far + term if best is None else larger(so_far, term)
        if not backward:
            convolve(message, axes, reach, weights, padded, best)
        for m in range(n_regimes):
            for x in range(n_points):
                stepped, jumped = message[m, x] * arrive[m, x], jumping * landing[m, x]
                message[m, x] = stepped + jumped if best is None else larger(stepped, jumped)


@compiled
def trace_back(
    transposed: Any, alpha: Floats, ends: np.ndarray, path: Indices, near: Floats, padded: Floats, best: Best
) -> float:
    """``path[t] = argmax_s alpha[t, s] P(path[t + 1] | s)``, from the last bin back.

    P is 1 where ``ends``. States are numbered ``m × points + x``. Returns the least P on the path.
    ``near`` is (1, points) scratch.
    """
    axes, reach, weights, switch, arrive, leave, landing, _, _ = transposed
    n_bins, n_regimes, n_points = alpha.shape
    least = TOTAL
    for t in range(n_bins - 1, -1, -1):
        to, at = path[t + 1] // n_points, path[t + 1] % n_points
        for x in range(n_points):
            near[0, x] = TOTAL * arrive[to, at] if x == at else 0.0
        convolve(near, axes, reach[to : to + 1], weights[to : to + 1], padded, best)
        jumped, top, chosen = TOTAL * landing[to, at], -1.0, TOTAL
        for m in range(n_regimes):
            for x in range(n_points):
                chance = TOTAL if ends[t] else larger(leave[m, x] * switch[to, m] * near[0, x], jumped)
                if alpha[t, m, x] * chance > top:
                    top, chosen, path[t] = alpha[t, m, x] * chance, chance, m * n_points + x
        least = chosen if chosen < least else least
    return least / TOTAL
