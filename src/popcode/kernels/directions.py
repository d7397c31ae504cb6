"""A likelihood summed over the two directions of a track."""

import math

from . import Floats
from .compiled import compiled
from .simd import exp, log


@compiled
def add_directions(directed: Floats, log_shares: Floats, out: Floats) -> None:
    """``out[t, x] = log Σ_d exp(directed[t, d × points + x] + log_shares[d, x])``, for d in 0 and 1."""
    n_rows, n_points = out.shape
    for t in range(n_rows):
        forward, backward, summed = directed[t, :n_points], directed[t, n_points:], out[t]
        for x in range(n_points):
            a, b = forward[x] + log_shares[0, x], backward[x] + log_shares[1, x]
            high, low = (a, b) if a > b else (b, a)
            summed[x] = high + log(1 + exp(low - high if low > -math.inf else -1000.0))
