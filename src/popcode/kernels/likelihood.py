"""The loops of a single-bin decoder, in the order in which data meet them.

A fit sums the training rows (`add_moments`) and calibrates (`log_loss`). Decoding makes each row's features
(`make_features`), multiplies them by the weights, and applies Bayes' rule (`softmax`).
"""

import math

import numpy as np

from . import Floats, Indices
from .compiled import SUMS, compiled
from .simd import exp, larger

# Each neuron's origin and center, the lowest valid count, and whether roots and squares are features.
Recipe = tuple[Floats, Floats, float, bool, bool]


@compiled
def add_moments(
    x: Floats, scale: Floats, shift: Floats, weight: Floats, cell: Indices, first: Floats, second: Floats
) -> tuple[int, int]:
    """``first[cell] += weight z`` and ``second[cell] += weight z²``, for each row's ``z = x scale - shift``.

    Values that are not finite are skipped. Returns how many those are, and how many of ``x`` are negative.
    """
    n_skipped = n_negative = 0
    for i in range(len(x)):
        own, factor, w = cell[i], scale[i], weight[i]
        for k in range(x.shape[1]):
            z = x[i, k] * factor - shift[k]
            is_finite = abs(z) < math.inf
            z = z if is_finite else 0.0
            first[own, k] += w * z
            second[own, k] += w * z * z
            n_skipped += not is_finite
            n_negative += x[i, k] < 0
    return n_skipped, n_negative


@compiled(fastmath=(*SUMS, "nnan"))
def log_loss(
    scores: np.ndarray,
    log_priors: Floats,
    fold: Indices,
    weight: Floats,
    beta: Floats,
    start: int,
    stop: int,
    gradient: Floats,
    hessian: Floats,
    room: Floats,
) -> float:
    """``Σ_i weight[i] logsumexp(log_priors[fold[i]] + beta @ scores[:, i])`` over the rows start to stop.

    Under each row's posterior, the gradient by ``beta`` is the mean of the (candidates, rows, points) scores,
    and the Hessian their covariance. They are added to ``gradient`` and to the lower triangle of ``hessian``.
    ``room`` is (candidates + 1, points).
    """
    n, _, n_points = scores.shape
    loss = 0.0
    for i in range(start, stop):
        own = fold[i]
        for j in range(n_points):
            room[n, j] = log_priors[own, j]
        for a in range(n):
            for j in range(n_points):
                room[n, j] += beta[a] * scores[a, i, j]
        peak, total = -1e308, 0.0
        for j in range(n_points):
            peak = larger(peak, room[n, j])
        for j in range(n_points):
            room[n, j] = exp(larger(room[n, j] - peak, -100.0))  # the floor avoids slow subnormal products
            total += room[n, j]
        loss += weight[i] * (peak + math.log(total))
        for a in range(n):
            mean = 0.0
            for j in range(n_points):
                mean += room[n, j] * scores[a, i, j]
            mean /= total
            gradient[a] += weight[i] * mean
            for j in range(n_points):
                room[a, j] = scores[a, i, j] - mean
            for b in range(a + 1):
                product = 0.0
                for j in range(n_points):
                    product += room[n, j] * room[a, j] * room[b, j]
                hessian[a, b] += weight[i] * product / total
    return loss


@compiled
def make_features(x: Floats, seconds: Floats, in_hz: bool, recipe: Recipe, out: Floats) -> int:
    """``out = [T r, T √r, T (r - center)², T, 1]``, for the rates r above ``origin`` in windows of T seconds.

    Returns how many of the ``T r`` are not zero, or -1 if one is NaN, infinite or under ``lowest``.
    """
    origin, center, lowest, with_roots, with_squares = recipe
    n = np.uintp(x.shape[1])  # unsigned, so that no index is checked for counting from the end
    squares = n + n if with_roots else n
    n_active = n_valid = 0
    for i in range(len(x)):
        time, scale, per_second = seconds[i], seconds[i] if in_hz else 1.0, 1 / seconds[i]
        for k in range(n):
            count = x[i, k] * scale - origin[k] * time
            out[i, k] = count
            n_active += count != 0
            n_valid += (count >= lowest) & (count < math.inf)
        if with_roots:
            for k in range(n):
                out[i, n + k] = math.sqrt(larger(out[i, k] * time, 0.0))
        if with_squares:
            for k in range(n):
                out[i, squares + k] = (out[i, k] - center[k] * time) ** 2 * per_second
        out[i, -2], out[i, -1] = time, 1.0
    return n_active if n_valid == x.size else -1


@compiled
def multiply_sparse(features: Floats, weights: Floats, active: np.ndarray, out: Floats) -> None:
    """``out = features @ weights``, skipping zeros. ``active`` is room for the features and four more."""
    n_features, n_points = weights.shape
    for i in range(len(features)):
        count = np.uintp(0)
        for k in range(n_features):  # without a branch, which would be mispredicted
            active[count] = k
            count += np.uintp(features[i, k] != 0)
        n = np.intp(count)
        for k in range(n, n + 4):
            active[k] = n_features - 1
        for j in range(n_points):
            out[i, j] = 0.0
        for k in range(0, n, 4):  # four rows of weights for each pass over the output
            a, b, c, d = active[k], active[k + 1], active[k + 2], active[k + 3]
            p, q = features[i, a], features[i, b] * (k + 1 < n)
            r, s = features[i, c] * (k + 2 < n), features[i, d] * (k + 3 < n)
            for j in range(n_points):
                out[i, j] += p * weights[a, j] + q * weights[b, j] + (r * weights[c, j] + s * weights[d, j])


@compiled(fastmath=SUMS)
def multiply_narrow(features: Floats, by_point: Floats, out: Floats) -> None:
    """``out = features @ by_point.T`` for a few points, on which BLAS spends most of its time packing."""
    n_rows, n_points = out.shape
    for i in range(0, n_rows, 2):  # two rows by two points, so that each load serves two products
        h = i + (i + 1 < n_rows)
        for j in range(0, n_points, 2):
            g = j + (j + 1 < n_points)
            a = b = c = d = 0.0
            for k in range(features.shape[1]):
                a += features[i, k] * by_point[j, k]
                b += features[i, k] * by_point[g, k]
                c += features[h, k] * by_point[j, k]
                d += features[h, k] * by_point[g, k]
            out[i, j], out[i, g], out[h, j], out[h, g] = a, b, c, d


@compiled
def score_narrow(
    x: Floats, seconds: Floats, in_hz: bool, recipe: Recipe, by_point: Floats, room: Floats, out: Floats
) -> bool:
    """`make_features` and `multiply_narrow`, by as many rows as ``room`` holds. False if one is invalid.

    With a few points, decoding takes little longer than reading ``x``, provided that the features never leave
    the L1 cache.
    """
    for start in range(0, len(x), len(room)):
        part = x[start : start + len(room)]
        if make_features(part, seconds[start:], in_hz, recipe, room) < 0:
            return False
        multiply_narrow(room, by_point, out[start : start + len(room)])
    return True


@compiled(fastmath=SUMS)
def softmax(logs: Floats, log_prior: Floats, out: Floats, flat: Floats, log_total: Floats) -> bool:
    """``out = exp(logs + log_prior - log_total)``, where ``log_total`` makes each row sum to 1.

    ``out`` may be ``logs``. ``flat`` is ``out.ravel()``, in which even rows of two classes fill SIMD lanes.
    Returns whether every row has a total above zero.
    """
    n_rows, n_points = logs.shape
    n_possible, step = 0, 1 + 512 // n_points  # rows that stay in the L1 cache from one pass to the next
    for start in range(0, n_rows, step):
        stop = start + step if start + step < n_rows else n_rows
        for i in range(np.uintp(start), np.uintp(stop)):
            peak = -1e308
            for j in range(n_points):
                out[i, j] = logs[i, j] + log_prior[j]
                peak = larger(peak, out[i, j])
            for j in range(n_points):
                out[i, j] -= peak
            log_total[i] = peak
        for k in range(np.uintp(start * n_points), np.uintp(stop * n_points)):
            flat[k] = exp(flat[k])
        for i in range(np.uintp(start), np.uintp(stop)):
            total = 0.0
            for j in range(n_points):
                total += out[i, j]
            scale = 1 / total
            for j in range(n_points):
                out[i, j] *= scale
            log_total[i] += math.log(total)
            n_possible += total > 0
    return n_possible == n_rows
