"""The two steps of a log-likelihood in matrix form: each row's features, and ``features @ weights``."""

import math

import numpy as np

from . import Floats
from .compiled import SUMS, compiled
from .simd import larger


@compiled
def make_features(
    x: Floats,
    to_count: Floats,
    seconds: Floats,
    origin: Floats,
    center: Floats,
    lowest: float,
    with_roots: bool,
    with_squares: bool,
    out: Floats,
) -> int:
    """``out = [T r, T √r, T (r - center)², T, 1]``, for rates ``r = x to_count / T - origin`` in T seconds.

    Returns how many of the ``T r`` are not zero, or -1 if one is NaN, infinite or under ``lowest``.
    """
    n = np.uintp(x.shape[1])  # unsigned, so that no index is checked for counting from the end
    squares = n + n if with_roots else n
    n_active = n_valid = 0
    for i in range(len(x)):
        time, scale, per_second = seconds[i], to_count[i], 1 / seconds[i]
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
