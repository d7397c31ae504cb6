"""How a stimulus becomes a measurement: its gain and offset, and noise that may grow with eccentricity.

    x ~ N(gain × s + offset, sd²) on a line, and von Mises with κ = 1 / sd² (in radians) on a circle

The observer knows sd as a function of position, but knows nothing of the gain and the offset.
"""

from functools import cache
from typing import Any

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.special import i0e, ndtr

from ..core.checks import Floats
from ..core.grids import wrap
from ..kernels import measurement
from ..kernels.lookup import Lookup, interpolate
from .parameters import Table

SENSES = ("audio", "visual")
# Each kind of noise, and its parameters besides sigma. Add "_a" or "_v" to their names.
NOISES = {"constant": (), "eccentric": ("growth", "growth_width"), "cosine": ("weber",)}


def noise_sd(noise: str, table: Table, sense: str, s: Any, period: float) -> Floats:
    """The sd of a measurement of the position ``s``. It is infinite where the cue is absent."""
    sigma, letter = table[f"sigma_{sense[0]}"] * table[f"bimodal_{sense[0]}"], sense[0]
    if noise == "constant":
        return sigma
    eccentricity = abs(wrap(s, period) if period else s)
    if noise == "eccentric":  # Liu, Holland, Ma & Acerbi, with k1 = sigma × growth × width and k2 = 1 / width
        width = table[f"growth_width_{letter}"]
        return sigma * (1 - table[f"growth_{letter}"] * width * np.expm1(-eccentricity / width))
    # Acerbi et al. (2018), in degrees: Weber's law near 0, which levels off at ±90
    return sigma * np.hypot(1, table[f"weber_{letter}"] * 180 / np.pi * np.sin(np.radians(eccentricity)))


def likelihoods(x: Floats, s: Floats, sd: Floats, period: float) -> Floats:
    """p(x | s), (measurements, positions). Each row is scaled to peak at 1, which changes no percept."""
    sd = np.broadcast_to(sd, s.shape)
    log_scale = -np.log(i0e((period / (2 * np.pi * sd)) ** 2) if period else sd)
    return measurement.likelihoods(x, s, 1 / sd**2, log_scale, period)


def measure(at: np.ndarray, z: Floats, period: float) -> Floats:
    """The two measurements in each situation, from (2, situations) standard normal noise."""
    means, sds = np.array([at["mean_a"], at["mean_v"]]), np.array([at["sd_a"], at["sd_v"]])
    if period:
        z = interpolate(von_mises_quantiles(), np.ones(1, bool), sds.ravel() / period, z.ravel()).reshape(
            z.shape
        )
    return means + sds * z


@cache
def von_mises_quantiles() -> Lookup:
    """The von Mises deviate over its sd, by the sd in turns and by the z-score of the same quantile."""
    turns, z = np.linspace(0, 1, 401), np.linspace(-8, 8, 321)
    values = np.empty((1, len(turns), len(z)))
    values[0, 0] = z
    for row, sd in zip(values[0, 1:], 2 * np.pi * turns[1:], strict=True):
        angles = np.linspace(max(-np.pi, -12 * sd), 0, 2001)  # the lower half, where small masses keep digits
        below = cumulative_trapezoid(np.exp((np.cos(angles) - 1) / sd**2), initial=0)
        row[:] = -np.sign(z) * np.interp(ndtr(-abs(z)), below / (2 * below[-1]), angles) / sd
    return Lookup(values, np.array([0.0, z[0]]), np.array([turns[1], z[1] - z[0]]))
