"""A decoder's encoding model: tuning curves, and the noise around them."""

from dataclasses import dataclass

import numpy as np

from ..core.checks import Floats, check_range
from ..encoding.noise import Noise
from .given_noise import GivenNoise
from .matrix_form import MatrixForm


@dataclass(frozen=True)
class EncodingModel:
    """What a fit found, or what a user gave.

    Attributes
    ----------
    rates : (neurons, points) array
        The tuning curves in Hz.
    possible : (points,) array
        False at a point that can't be decoded.
    occupancy : (points,) array
        The share of training rows at each point, which is the empirical prior.
    noise : MatrixForm or GivenNoise
        What scores rows: the learned candidates or the given noise, at their inverse temperatures.
    family : str
        The ``noise`` setting that the candidates stand for, or "given".
    candidates, inverse_temperatures : list of str, and array
    calibrated, counts_only : bool
        Whether the fit was asked to calibrate, and whether negative activity is refused.
    """

    rates: Floats
    possible: np.ndarray
    occupancy: Floats
    noise: MatrixForm | GivenNoise
    family: str
    candidates: list[str]
    inverse_temperatures: Floats
    calibrated: bool
    counts_only: bool

    @classmethod
    def exact(cls, rates: Floats, possible: np.ndarray, noise: Noise) -> "EncodingModel":
        """Known curves and noise, with a uniform prior."""
        uniform = possible / possible.sum()
        return cls(
            rates,
            possible,
            uniform,
            GivenNoise(noise, rates),
            "given",
            [repr(noise)],
            np.ones(1),
            False,
            noise.counts_only,
        )


def check_known_rates(
    rates: Floats, n_neurons: int | None, n_points: int, counts_only: bool
) -> tuple[Floats, np.ndarray]:
    """A user's (neurons, points) rates with no NaN left, and which points are possible."""
    wanted = n_neurons or len(rates), n_points
    if rates.shape != wanted or not rates.size:
        raise ValueError(f"tuning must give (neurons, points) = {wanted} rates, but gives {rates.shape}.")
    known = ~np.isnan(rates)
    check_range("A rate in tuning", rates[known], 0 if counts_only else -np.inf)
    # A neuron without any curve is left out by a flat one. A point that lacks any other is impossible.
    possible = np.asarray(known[known.any(axis=1)].all(axis=0)) & known.any()
    if not possible.any():
        raise ValueError("tuning is NaN at every point; at least one point must have every neuron's rate.")
    typical = np.where(known, rates, 0).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
    return np.where(known, rates, typical[:, None]), possible
