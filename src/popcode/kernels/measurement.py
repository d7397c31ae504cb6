"""The likelihood of a source's position, given a measurement whose noise depends on that position."""

import math

import numpy as np

from . import Floats
from .compiled import compiled
from .simd import exp, larger

NEGLIGIBLE = 1e-100  # a floor on each of three factors, so that no product is a slow, subnormal number


@compiled
def likelihoods(x: Floats, s: Floats, precision: Floats, log_scale: Floats, period: float) -> Floats:
    """exp(log_scale - precision × distance² / 2) for each measurement and position, over its row's largest.

    On a line, the distance is x - s. On a circle it is the chord between them, which gives a von Mises
    density.
    """
    out, radius = np.empty((len(x), len(s))), period / (2 * math.pi)
    s_1, s_2 = np.empty(len(s)), np.empty(len(s))
    for j in range(len(s)):
        s_1[j], s_2[j] = _in_the_plane(s[j], radius)
    for i in range(len(x)):
        row, (x_1, x_2), largest = out[i], _in_the_plane(x[i], radius), -math.inf
        for j in range(len(s)):
            row[j] = log_scale[j] - precision[j] * ((x_1 - s_1[j]) ** 2 + (x_2 - s_2[j]) ** 2) / 2
            largest = larger(largest, row[j])
        for j in range(len(s)):
            row[j] = exp(larger(row[j] - largest, math.log(NEGLIGIBLE)))
    return out


@compiled
def _in_the_plane(position: float, radius: float) -> tuple[float, float]:
    return (
        (radius * math.cos(position / radius), radius * math.sin(position / radius))
        if radius
        else (position, 0.0)
    )
