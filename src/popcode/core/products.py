"""features @ weights, by whichever loop suits the tile."""

import numpy as np
import scipy.linalg  # noqa: F401  Numba multiplies with SciPy's BLAS, which must be loaded to be limited

from ..kernels.compiled import SUMS, compiled
from .checks import Floats

FEW_POINTS = 8  # up to here, BLAS spends more on packing the features than on multiplying them
_SPARSE_SHARE = 0.33  # below this share of non-zero features, skipping zeros beats BLAS


@compiled
def _skipping_zeros(features: Floats, weights: Floats, out: Floats) -> None:
    n_features, n_points = weights.shape
    active = np.empty(n_features + 4, dtype=np.uint32)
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
def _dot_products(features: Floats, by_point: Floats, out: Floats) -> None:
    last_row, last_point = out.shape[0] - 1, out.shape[1] - 1
    for i in range(0, last_row + 1, 2):  # two rows by two points, so that each load serves two products
        h = min(i + 1, last_row)
        for j in range(0, last_point + 1, 2):
            g = min(j + 1, last_point)
            a = b = c = d = 0.0
            for k in range(features.shape[1]):
                a += features[i, k] * by_point[j, k]
                b += features[i, k] * by_point[g, k]
                c += features[h, k] * by_point[j, k]
                d += features[h, k] * by_point[g, k]
            out[i, j], out[i, g], out[h, j], out[h, g] = a, b, c, d


def lay_out(weights: Floats) -> Floats:
    """(features, points) weights in the order that `multiply` reads them."""
    ordered = weights.T if weights.shape[1] <= FEW_POINTS else weights
    memory = np.empty(ordered.size + 8)
    aligned = memory[-memory.ctypes.data % 64 // 8 :][: ordered.size].reshape(
        ordered.shape
    )  # on a cache line
    aligned[...] = ordered
    return aligned


@compiled
def multiply(features: Floats, weights: Floats, n_active: int, out: Floats) -> None:
    """Fill ``out``, given that ``n_active`` features are not zero and ``weights`` are laid out."""
    if out.shape[1] <= FEW_POINTS:
        _dot_products(features, weights, out)
    elif n_active < _SPARSE_SHARE * features.size or len(features) < 4:
        _skipping_zeros(features, weights, out)
    else:
        np.dot(features, weights, out)
