"""The live step of the Kalman decoder."""

import numpy as np

from . import Floats
from .compiled import SUMS, compiled


@compiled(fastmath=SUMS)
def _add_product(base: Floats, sign: float, matrix: Floats, vector: Floats, out: Floats) -> None:
    """``out = base + sign * matrix @ vector``, two rows at a time."""
    last = len(out) - 1
    for i in range(0, last + 1, 2):
        other = min(i + 1, last)
        first, second = 0.0, 0.0
        for j in range(len(vector)):
            first += matrix[i, j] * vector[j]
            second += matrix[other, j] * vector[j]
        out[i], out[other] = base[i] + sign * first, base[other] + sign * second


@compiled(fastmath=SUMS)
def filter_means(
    transition: Floats,
    drift: Floats,
    information: Floats,
    covariances: Floats,
    predicted: Floats,
    evidence: Floats,
    means: Floats,
) -> None:
    """Update and predict in each bin, with the last of ``covariances`` for any bins beyond them:

    evidence[t] -= information @ predicted                      which makes it the innovation
    means[t] = predicted + covariances[t] @ evidence[t]
    predicted = drift + transition @ means[t]
    """
    for t in range(len(evidence)):
        _add_product(evidence[t], -1.0, information, predicted, evidence[t])
        _add_product(predicted, 1.0, covariances[min(t, len(covariances) - 1)], evidence[t], means[t])
        _add_product(drift, 1.0, transition, means[t], predicted)


@compiled
def apply_gain(states: Floats, offset: Floats, gain: Floats, limits: Floats, out: Floats) -> None:
    """``out = offset + m * max(0, gain @ [1, speed, |m|])``, for states that begin with m and the speed.

    The speed is clipped to ``limits[:, 0]``, and ``|m|`` to at most ``limits[1, 1]``.
    """
    dims = len(offset)
    for t in range(len(states)):
        square = 0.0
        for k in range(dims):
            square += states[t, k] * states[t, k]
        speed = min(max(states[t, dims], limits[0, 0]), limits[1, 0])
        length = min(np.sqrt(square), limits[1, 1])
        for k in range(dims):
            factor = gain[k, 0] + gain[k, 1] * speed + gain[k, 2] * length
            out[t, k] = offset[k] + states[t, k] * max(factor, 0.0)
