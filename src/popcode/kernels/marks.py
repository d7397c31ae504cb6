"""Share each unsorted spike among the clusters near its mark."""

import numpy as np

from . import Floats, Indices
from .compiled import SUMS, compiled
from .simd import exp

REACH = 4.0  # a cluster whose squared distance exceeds the nearest one's by more than this gets no share


@compiled(fastmath=SUMS)
def add_shares(
    marks: Floats,
    spikes: Indices,
    electrodes: Indices,
    rows: Indices,
    clusters: tuple[Floats, Floats, Indices],
    out: Floats,
) -> None:
    """``out[rows[i], k] += r_k / Σ r`` for each of ``spikes``, over the clusters k of its electrode e.

    ``clusters`` is ``projections, centers, bounds``, and e has those from ``bounds[e]`` to ``bounds[e + 1]``.
    With ``d_k = |projections[e] @ marks[spikes[i]] - centers[:, k]|²``,

        r_k = max(exp(min d - d_k) - exp(-REACH), 0)
    """
    projections, centers, bounds = clusters
    room, floor = np.empty(centers.shape[1]), np.exp(-REACH)
    for i in range(len(spikes)):
        mark, projection = marks[spikes[i]], projections[electrodes[i]]
        first, last = bounds[electrodes[i]], bounds[electrodes[i] + 1]
        shares, sums = room[first:last], out[rows[i], first:last]
        shares[:] = 0.0
        for axis in range(len(projection)):
            place, along = 0.0, centers[axis, first:last]
            for j in range(len(mark)):
                place += projection[axis, j] * mark[j]
            for k in range(len(shares)):
                shares[k] += (place - along[k]) ** 2
        nearest, total = shares[0], 0.0
        for k in range(len(shares)):
            nearest = min(nearest, shares[k])
        for k in range(len(shares)):
            excess = shares[k] - nearest
            shares[k] = exp(-excess) - floor if excess < REACH else 0.0
            total += shares[k]
        scale = 1 / total
        for k in range(len(shares)):
            sums[k] += shares[k] * scale
