"""Neurons that are tuned to intended velocity, and the ways in which they change."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..core.checks import Floats, check_count, check_number, check_range
from ..decoding.population_vector import PopulationVectorDecoder
from ..encoding.population import Population
from ..encoding.tuning import Tuning
from .tasks import CursorTask

MAX_NEURONS = 100_000
MAX_DIMS = 4  # space, and a press


class VelocityTuning(Tuning):
    """``max(0, baseline + depth * preferred · velocity)``: cosine tuning that grows with speed.

    Index it, as in ``tuning[:48]``, for some of its neurons.

    Parameters
    ----------
    preferred : (neurons, dims) array_like
        Directions, in 2 to 4 dimensions. Their lengths don't matter. With a click, the last is the press.
    depth : array_like
        In Hz per cm/s.
    baseline : array_like
        In Hz.

    Examples
    --------
    >>> VelocityTuning([[1, 0], [0, -3]], depth=0.5, baseline=10).rates([8, 30])
    array([[14.,  0.]])
    """

    def __init__(self, preferred: ArrayLike, depth: ArrayLike, baseline: ArrayLike = 10.0) -> None:
        vectors = check_range("preferred", preferred)
        if vectors.ndim != 2 or not 2 <= vectors.shape[1] <= MAX_DIMS:
            raise ValueError(
                f"preferred must have shape (neurons, 2) to (neurons, {MAX_DIMS}), but has {vectors.shape}."
            )
        self.ndim = vectors.shape[1]
        lengths, self.depth, self.baseline = self._per_neuron(
            preferred=np.linalg.norm(vectors, axis=1),
            depth=check_range("depth", depth, 0),
            baseline=check_range("baseline", baseline),
        )
        self.preferred = vectors / np.where(lengths > 0, lengths, 1)[:, None]

    @classmethod
    def random(
        cls,
        n_neurons: int = 192,
        *,
        dims: int = 2,
        depth: float = 0.3,
        baseline: float = 10.0,
        concentration: float = 0.0,
        random_state: Any = 0,
    ) -> Self:
        """Neurons whose depths and baselines scatter around the given means, by half of them.

        Preferred directions have ``dims`` dimensions. In the first two they are von Mises around rightward;
        a ``concentration`` of 0 makes them uniform.
        """
        check_number("n_neurons", check_count("n_neurons", n_neurons), high=MAX_NEURONS)
        rng = np.random.default_rng(random_state)
        angles = rng.vonmises(0, check_number("concentration", concentration, 0), n_neurons)
        depths, baselines = rng.gamma(4, 1 / 4, (2, n_neurons))
        vectors = rng.normal(
            size=(n_neurons, int(check_number("dims", check_count("dims", dims, 2), high=MAX_DIMS)))
        )
        vectors[:, :2] = np.hypot(*vectors.T[:2])[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
        return cls(vectors, depth * depths, baseline * baselines)

    @classmethod
    def from_recording(cls, X: Any, velocity: ArrayLike, duration: float) -> Self:
        """Fit to (bins, neurons) counts in ``duration`` seconds, and a (bins, dims) velocity in cm/s."""
        seconds = check_number("duration", duration, 0, above=True)
        if np.ndim(velocity) != 2 or not 2 <= np.shape(velocity)[1] <= MAX_DIMS:
            raise ValueError(
                f"velocity must have shape (bins, 2) to (bins, {MAX_DIMS}), but has {np.shape(velocity)}."
            )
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
        The sd of the turn of each preferred direction, which in over two dimensions is toward a random side.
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
        alive = rng.random(tuning.n_neurons) < (1 - self.loss) ** minutes
        alive &= (tuning.depth > 0) | (tuning.baseline != 0)
        angle = np.deg2rad(self.degrees * turn)[:, None]
        preferred = np.cos(angle) * tuning.preferred + np.sin(angle) * _sideways(tuning.preferred, rng)
        changed = VelocityTuning(preferred, alive * tuning.depth, alive * (tuning.baseline + self.hz * shift))
        return Population(changed, population.noise)


def _sideways(directions: Floats, rng: np.random.Generator) -> Floats:
    """A vector at a right angle to each direction, and as long."""
    if directions.shape[1] == 2:
        return directions[:, ::-1] * [-1, 1]
    vectors = rng.normal(size=directions.shape)
    vectors -= directions * (vectors * directions).sum(axis=1, keepdims=True)
    return vectors * (np.linalg.norm(directions, axis=1) / np.linalg.norm(vectors, axis=1))[:, None]


def as_population(neurons: Population | Tuning | int, task: CursorTask) -> Population:
    """A population that is tuned to a task's outputs, from one, its tuning, or a number of neurons."""
    if not isinstance(neurons, Population | Tuning):
        neurons = VelocityTuning.random(neurons, dims=task.n_outputs)
    population = neurons if isinstance(neurons, Population) else Population(neurons)
    if population.tuning.ndim != task.n_outputs:
        raise ValueError(
            f"The neurons must be tuned to {task.wanted}, as VelocityTuning.random(dims={task.n_outputs}) "
            f"is, but have {population.tuning!r}."
        )
    return population


def velocity_tuning(population: Population, purpose: str) -> VelocityTuning:
    if not isinstance(population.tuning, VelocityTuning):
        raise ValueError(f"{purpose} needs a VelocityTuning, but the population has {population.tuning!r}.")
    return population.tuning
