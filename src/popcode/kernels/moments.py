"""The one pass over the training rows."""

import math

from . import Floats, Indices
from .compiled import compiled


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
