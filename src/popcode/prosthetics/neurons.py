"""Neurons that are tuned to intended velocity, and the ways in which they change."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..core.checks import Floats, check_count, check_number, check_range
from ..decoding.population_vector import PopulationVectorDecoder
from ..encoding.population import Population
from ..encoding.tuning import Tuning

MAX_NEURONS = 100_000


class VelocityTuning(Tuning):
    """``max(0, baseline + depth * preferred · velocity)``: cosine tuning that grows with speed.

    Index it, as in ``tuning[:48]``, for some of its neurons.

    Parameters
    ----------
    preferred : (neurons, 2) array_like
        Directions. Their lengths don't matter.
    depth : array_like
        In Hz per cm/s.
    baseline : array_like
        In Hz.

    Examples
    --------
    >>> VelocityTuning([[1, 0], [0, -3]], depth=0.5, baseline=10).rates([8, 30])
    array([[14.,  0.]])
    """

    ndim = 2

    def __init__(self, preferred: ArrayLike, depth: ArrayLike, baseline: ArrayLike = 10.0) -> None:
        vectors = check_range("preferred", preferred)
        if vectors.ndim != 2 or vectors.shape[1] != 2:
            raise ValueError(f"preferred must have shape (neurons, 2), but has {vectors.shape}.")
        lengths, self.depth, self.baseline = self._per_neuron(
            preferred=np.hypot(*vectors.T),
            depth=check_range("depth", depth, 0),
            baseline=check_range("baseline", baseline),
        )
        self.preferred = vectors / np.where(lengths > 0, lengths, 1)[:, None]

    @classmethod
    def random(
        cls,
        n_neurons: int = 192,
        *,
        depth: float = 0.3,
        baseline: float = 10.0,
        concentration: float = 0.0,
        random_state: Any = 0,
    ) -> Self:
        """Neurons whose depths and baselines scatter around the given means, by half of them.

        Preferred directions are von Mises around rightward; a ``concentration`` of 0 makes them uniform.
        """
        check_number("n_neurons", check_count("n_neurons", n_neurons), high=MAX_NEURONS)
        rng = np.random.default_rng(random_state)
        angles = rng.vonmises(0, check_number("concentration", concentration, 0), n_neurons)
        depths, baselines = rng.gamma(4, 1 / 4, (2, n_neurons))
        return cls(np.column_stack([np.cos(angles), np.sin(angles)]), depth * depths, baseline * baselines)

    @classmethod
    def from_recording(cls, X: Any, velocity: ArrayLike, duration: float) -> Self:
        """Fit to (bins, neurons) counts in ``duration`` seconds, and a (bins, 2) velocity in cm/s."""
        seconds = check_number("duration", duration, 0, above=True)
        if np.shape(velocity)[1:] != (2,):
            raise ValueError(f"velocity must have shape (bins, 2), but has {np.shape(velocity)}.")
        fit = PopulationVectorDecoder().fit(X, velocity)
        at_rest = fit.baseline_ - fit.depth_ * (fit.preferred_ @ fit.center_)
        return cls(fit.preferred_, fit.depth_ / seconds, at_rest / seconds)

    def __getitem__(self, neurons: Any) -> Self:
        picked = np.atleast_1d(np.arange(self.n_neurons)[neurons])
        return type(self)(self.preferred[picked], self.depth[picked], self.baseline[picked])

    def rates(self, s: ArrayLike) -> Floats:
        return np.maximum(self.as_columns(s) @ self.preferred.T * self.depth + self.baseline, 0)

    def slopes(self, s: ArrayLike) -> Floats:
        return (self.rates(s) > 0)[:, :, None] * (self.depth[:, None] * self.preferred)


@dataclass(frozen=True)
class Drift:
    """How a population changes in a minute. Changes are random walks, so their sd grows as √time.

    Parameters
    ----------
    degrees : float
        The sd of the turn of each preferred direction.
    hz : float
        The sd of the shift of each baseline.
    loss : float
        The chance that a channel goes silent for good.
    """

    degrees: float = 0.0
    hz: float = 0.0
    loss: float = 0.0

    def __post_init__(self) -> None:
        check_number("degrees", self.degrees, 0)
        check_number("hz", self.hz, 0)
        check_number("loss", self.loss, 0, 1)

    def apply(self, population: Population, seconds: float = 60.0, *, random_state: Any = 0) -> Population:
        """The population after this much time."""
        tuning, rng = velocity_tuning(population, "Drift"), np.random.default_rng(random_state)
        minutes = check_number("seconds", seconds, 0) / 60
        turn, shift = rng.normal(0, np.sqrt(minutes), (2, tuning.n_neurons))
        preferred = tuning.preferred @ [1, 1j] * np.exp(1j * np.deg2rad(self.degrees * turn))
        alive = rng.random(tuning.n_neurons) < (1 - self.loss) ** minutes
        alive &= (tuning.depth > 0) | (tuning.baseline != 0)
        changed = VelocityTuning(
            as_pairs(preferred), alive * tuning.depth, alive * (tuning.baseline + self.hz * shift)
        )
        return Population(changed, population.noise)


def as_population(neurons: Population | Tuning | int) -> Population:
    """A population that is tuned to 2-D velocity, from one, from its tuning, or from a number of neurons."""
    if not isinstance(neurons, Population):
        neurons = Population(neurons if isinstance(neurons, Tuning) else VelocityTuning.random(neurons))
    if neurons.tuning.ndim != 2:
        raise ValueError(f"The neurons must be tuned to a 2-D velocity, but have {neurons.tuning!r}.")
    return neurons


def velocity_tuning(population: Population, purpose: str) -> VelocityTuning:
    if not isinstance(population.tuning, VelocityTuning):
        raise ValueError(f"{purpose} needs a VelocityTuning, but the population has {population.tuning!r}.")
    return population.tuning


def as_pairs(points: ArrayLike) -> Floats:
    """Points of the plane, which the loop holds as x + iy, as (points, 2)."""
    return np.array(points, dtype=np.complex128).view(np.float64).reshape(-1, 2)
