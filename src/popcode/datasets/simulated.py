"""Simulated recordings with a known truth, one for each kind of decoding problem."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from popcode.core.checks import Floats, check_count, check_number, check_option
from popcode.core.grids import Circle, Line
from popcode.core.spaces import Space
from popcode.dynamics.transitions import RandomWalk
from popcode.encoding.noise import GaussianNoise, NegativeBinomialNoise, Noise, PoissonNoise
from popcode.encoding.population import Population
from popcode.encoding.tuning import GaussianTuning, SigmoidTuning, VonMisesTuning

MAX_VALUES = 10**9

NOISES = {
    "poisson": PoissonNoise,
    "negative_binomial": NegativeBinomialNoise,
    "gaussian": partial(GaussianNoise, sd=3.0),
    "correlated": partial(GaussianNoise, sd=3.0, correlation=0.1),
}


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """Simulated activity, with what caused it.

    Attributes
    ----------
    X : (samples, neurons) array
        Spike counts.
    y : (samples,) or (samples, 2) array
    targets : tuple of str
        A name for each column of ``y``.
    duration : float
        The seconds in a row.
    space : Space or None
        A grid that covers a continuous target.
    populations : tuple of Population
        The true neurons, in the order of the columns.
    """

    X: np.ndarray
    y: np.ndarray
    targets: tuple[str, ...]
    duration: float
    space: Space | None
    populations: tuple[Population, ...]

    def to_arrays(self) -> dict[str, Any]:
        """``X``, ``y``, ``duration`` and, for angles, ``period``: the names that commands look for."""
        period = {"period": self.space.period} if isinstance(self.space, Circle) else {}
        return {"X": self.X, "y": self.y, "duration": self.duration, **period}

    def to_frame(self) -> pd.DataFrame:
        """A table of the targets, and then a column for each neuron."""
        prefixes = self.targets if len(self.populations) > 1 else ["neuron"]
        pairs = zip(prefixes, self.populations, strict=True)
        names = [f"{prefix}_{i}" for prefix, population in pairs for i in range(population.n_neurons)]
        return pd.DataFrame(self.y, columns=list(self.targets)).join(pd.DataFrame(self.X, columns=names))

    def __repr__(self) -> str:
        return f"<Simulation of {' and '.join(self.targets)}: {len(self.X):,} × {self.X.shape[1]} neurons>"


@dataclass(frozen=True)
class _Design:
    n_samples: int
    n_neurons: int
    duration: float
    noise: Noise
    rng: np.random.Generator

    def record(self, tuning: Any, y: Floats, targets: tuple[str, ...], space: Space) -> Simulation:
        population = Population(tuning, self.noise)
        X = population.sample(y, self.duration, random_state=self.rng)
        return Simulation(X, y, targets, self.duration, space, (population,))

    def walk(self, space: Space, sd_in_a_second: float) -> Floats:
        walk = RandomWalk(sd_in_a_second * self.duration**0.5)
        return walk.sample(space, self.n_samples, random_state=self.rng)


def _left_right(design: _Design) -> Simulation:
    rng, n = design.rng, design.n_neurons
    tuning = SigmoidTuning(0, (-1.0) ** np.arange(1, n + 1), rng.uniform(4, 9, n), rng.uniform(10, 40, n))
    population, right = Population(tuning, design.noise), rng.permutation(design.n_samples) % 2 == 1
    X = population.sample(np.where(right, 10, -10), design.duration, random_state=rng)
    return Simulation(X, np.where(right, "right", "left"), ("side",), design.duration, None, (population,))


def _angles(design: _Design, moving: bool) -> Simulation:
    space = Circle(360)
    y = design.walk(space, 40) if moving else design.rng.uniform(0, 360, design.n_samples)
    tuning = VonMisesTuning.tile(space, design.n_neurons, amplitude=10 if moving else 20, baseline=1)
    return design.record(tuning, y, ("heading" if moving else "direction",), space)


def _places(design: _Design, space: Space, targets: tuple[str, ...]) -> Simulation:
    centers = design.rng.uniform(0, 100, (design.n_neurons, space.ndim))
    tuning = GaussianTuning(centers, width=4 + 4 * space.ndim, amplitude=15, baseline=0.5)
    return design.record(tuning, design.walk(space, 12), targets, space)


def _audiovisual(design: _Design) -> Simulation:
    rng, space = design.rng, Line(-60, 60)
    y = rng.normal(0, 15, (design.n_samples, 2)).clip(space.low, space.high)
    common = rng.random(design.n_samples) < 0.5
    y[common, 1] = y[common, 0]
    populations = tuple(
        Population(
            GaussianTuning.tile(Line(-90, 90), n, width=width, amplitude=rate, baseline=0.5), design.noise
        )
        for n, width, rate in [(design.n_neurons // 2, 20, 3.5), (-(-design.n_neurons // 2), 10, 30)]
    )
    gains = rng.uniform(0.5, 1.5, y.shape)
    parts = [
        each.sample(y[:, k], design.duration, gains[:, k], random_state=rng)
        for k, each in enumerate(populations)
    ]
    return Simulation(np.hstack(parts), y, ("audio", "visual"), design.duration, space, populations)


KINDS = {
    "left-right": _left_right,
    "direction": partial(_angles, moving=False),
    "heading": partial(_angles, moving=True),
    "track": partial(_places, space=Line(0, 100, 101), targets=("position",)),
    "arena": partial(_places, space=Line(0, 100, 32) * Line(0, 100, 32), targets=("x", "y")),
    "audiovisual": _audiovisual,
}


def simulate(
    kind: str,
    *,
    n_samples: int = 1000,
    n_neurons: int = 40,
    duration: float = 0.2,
    noise: str = "poisson",
    random_state: Any = 0,
) -> Simulation:
    """Simulate a recording.

    Parameters
    ----------
    kind : str
        Independent trials: ``"left-right"`` (two labels), ``"direction"`` (degrees), or ``"audiovisual"``
        (two positions in degrees with an sd of 15, equal on half of the trials; the first half of the
        neurons hear, the rest see, and each cue's gain varies by trial). Consecutive bins of a random walk:
        ``"heading"`` (degrees), ``"track"`` (100 cm), or ``"arena"`` (100 × 100 cm).
    n_samples, n_neurons : int
    duration : float
        The seconds in a row.
    noise : {"poisson", "negative_binomial", "gaussian", "correlated"}
    random_state : int, numpy.random.Generator or None

    Examples
    --------
    >>> simulate("arena", n_samples=500)
    <Simulation of x and y: 500 × 40 neurons>
    """
    make = KINDS[check_option("kind", kind, KINDS)]
    fewest = {"left-right": 1, "audiovisual": 4}.get(kind, 2)
    shape = (
        check_count("The number of samples", n_samples),
        check_count("The number of neurons", n_neurons, fewest),
    )
    if shape[0] * shape[1] > MAX_VALUES:
        raise ValueError(f"Samples × neurons must be at most {MAX_VALUES:,}, but is {shape[0] * shape[1]:,}.")
    seconds = check_number("duration", duration, 0, above=True)
    model = NOISES[check_option("noise", noise, NOISES)]()  # type: ignore[operator]
    return make(_Design(*shape, seconds, model, np.random.default_rng(random_state)))  # type: ignore[operator]
