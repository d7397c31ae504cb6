"""A decoder's encoding model: tuning curves, and the noise around them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..core.checks import Floats, Indices, check_range
from ..encoding.noise import Noise
from .any_length import NEAR, linearized, poisson_sharpening
from .faint import FaintRows, UsualTotal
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
    only_length : float or None
        The seconds in the fit's windows, if ``noise`` holds only near that length.
    usual_total : UsualTotal or None
        What tells a faint row, if those are looked for.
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
    only_length: float | None = None
    usual_total: UsualTotal | None = None

    def log_likelihood(self, x: Floats, duration: Any, in_hz: bool) -> Floats:
        """(rows, points), for (rows, neurons) counts or rates, with one ``duration`` or one for each row."""
        logs = self._at_face_value(x, duration, in_hz)
        if self._faint and (found := self._faint.find(x, duration, in_hz, logs)):
            (rows, gains), origin = found, self._faint.origin
            seconds = np.broadcast_to(duration, len(x))[rows]
            above = x[rows] / (1 if in_hz else seconds[:, None]) - origin
            logs[rows] = self._at_face_value(origin + above / gains[:, None], seconds * gains, True)
        return logs

    def noises(self, duration: Any) -> list[tuple[Any, MatrixForm | GivenNoise]]:
        """Rows, with what scores windows of their length."""
        usual = self.only_length
        is_near: Any = usual is None or (usual / NEAR < duration) & (duration < usual * NEAR)
        if isinstance(is_near, np.ndarray) and is_near.any() != is_near.all():
            return [(is_near, self.noise), (~is_near, self._linear)]
        return [(slice(None), self.noise if is_near is True or np.all(is_near) else self._linear)]

    def _at_face_value(self, x: Floats, duration: Any, in_hz: bool) -> Floats:
        seconds, noises = np.empty(len(x)), self.noises(duration)
        seconds[:] = duration
        if len(noises) == 1:
            logs = noises[0][1].log_likelihood(x, seconds, in_hz, self.counts_only)
        else:
            logs = np.empty((len(x), self.rates.shape[1]))
            for rows, noise in noises:
                logs[rows] = noise.log_likelihood(x[rows], seconds[rows], in_hz, self.counts_only)
        if self._sharpening > 1:
            logs *= self.shortness_factor(seconds)[:, None]
        if self._impossible.size:
            logs[:, self._impossible] = -np.inf
        return logs

    def shortness_factor(self, seconds: Floats) -> Floats:
        """What each row's log-likelihood is multiplied by. Noise beyond Poisson fades in a short window.

        That is 1 unless the fit's rows were too clear to set a temperature.
        """
        share = seconds / (self.only_length or 1)
        return np.where(share * NEAR > 1, 1, 1 / (share + np.maximum(1 - share, 0) / self._sharpening))

    @cached_property
    def _sharpening(self) -> float:
        if (
            self.only_length is None
            or not self.calibrated
            or not np.isclose(self.inverse_temperatures.sum(), 1)
        ):
            return 1.0
        return poisson_sharpening(self._linear, self.rates - self._origin[:, None])

    @cached_property
    def _impossible(self) -> Indices:
        return np.flatnonzero(~self.possible)

    @cached_property
    def _origin(self) -> Floats:
        return self.noise.origin  # type: ignore[union-attr,return-value]

    @cached_property
    def _linear(self) -> MatrixForm:
        assert isinstance(self.noise, MatrixForm)
        return linearized(self.noise, self.rates - self._origin[:, None])

    @cached_property
    def _faint(self) -> FaintRows | None:
        if self.usual_total is None:
            return None
        return FaintRows(self.usual_total, self.rates - self._origin[:, None], self._origin)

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
