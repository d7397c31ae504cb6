"""Functions of two variables, tabulated on an even grid."""

from typing import NamedTuple

import numpy as np

from . import Floats
from .compiled import compiled


class Lookup(NamedTuple):
    """``values[k, i, j]`` is function k at (``start[0]`` + i ``step[0]``, ``start[1]`` + j ``step[1]``)."""

    values: Floats
    start: Floats
    step: Floats


@compiled
def interpolate(lookup: Lookup, wanted: np.ndarray, x: Floats, y: Floats) -> Floats:
    """Each function at each (x, y), by bilinear interpolation or extrapolation: (functions, points).

    The rows of those that aren't ``wanted`` are left empty.
    """
    n_functions, n_x, n_y = lookup.values.shape
    corners, along_x, along_y = np.empty(len(x), np.uint32), np.empty(len(x)), np.empty(len(x))
    start_x, start_y, per_x, per_y = lookup.start[0], lookup.start[1], 1 / lookup.step[0], 1 / lookup.step[1]
    for k in range(len(x)):
        at_x, at_y = (x[k] - start_x) * per_x, (y[k] - start_y) * per_y
        i, j = np.floor(min(max(0.0, at_x), n_x - 2.0)), np.floor(min(max(0.0, at_y), n_y - 2.0))
        corners[k], along_x[k], along_y[k] = np.int32(i * n_y + j), at_x - i, at_y - j
    out = np.empty((n_functions, len(x)))
    for function in range(n_functions):
        if wanted[function]:
            values, row = lookup.values[function].ravel(), out[function]
            right, below, diagonal = values[1:], values[n_y:], values[n_y + 1 :]
            for k in range(len(x)):
                at = corners[k]
                near = values[at] + along_y[k] * (right[at] - values[at])
                far = below[at] + along_y[k] * (diagonal[at] - below[at])
                row[k] = near + along_x[k] * (far - near)
    return out
