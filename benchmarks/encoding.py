"""Tuning curves, simulated activity and Fisher information, beside their equations in plain NumPy."""

from functools import partial

import numpy as np

import popcode as pc

from .decoding import DURATION, POPULATION, SIZES
from .harness import Comparison, counted

BUMPS, HEADING = POPULATION.tuning, pc.VonMisesTuning.tile(pc.Circle(360), 100, baseline=1)
SHAPE, SD = 5, 2


def bumps(s):
    return BUMPS.amplitude * np.exp(-((s[:, None] - BUMPS.preferred) ** 2) / (2 * BUMPS.width**2))


def von_mises(s):
    return 1 + HEADING.amplitude * np.exp(
        HEADING.kappa * (np.cos(np.radians(s[:, None] - HEADING.preferred)) - 1)
    )


def fisher_information(s):
    peaks = bumps(s)
    return ((peaks * (s[:, None] - BUMPS.preferred) / BUMPS.width**2) ** 2 / (peaks + 1)).sum(axis=1)


def draw(noise, s):
    return noise(np.random.default_rng(0), DURATION * (bumps(s) + 1))


def comparisons():
    exact = {
        "Gaussian tuning": (POPULATION.rates, lambda s: bumps(s) + 1),
        "von Mises tuning": (HEADING.rates, von_mises),
        "Fisher information": (POPULATION.fisher_information, fisher_information),
    }
    noises = {
        "Poisson": (pc.PoissonNoise(), lambda rng, mean: rng.poisson(mean)),
        "negative binomial": (
            pc.NegativeBinomialNoise(SHAPE),
            lambda rng, mean: rng.negative_binomial(SHAPE, SHAPE / (SHAPE + mean)),
        ),
        "Gaussian": (
            pc.GaussianNoise(SD),
            lambda rng, mean: mean + SD * DURATION**0.5 * rng.standard_normal(mean.shape),
        ),
    }
    for n_rows in SIZES:
        s, size = np.random.default_rng(0).uniform(-40, 40, n_rows), counted(n_rows, "row")
        for name, (ours, plain) in exact.items():
            yield Comparison(f"{name}, {size}", "NumPy", partial(ours, s), partial(plain, s))
        for name, (noise, plain) in noises.items():
            ours = partial(pc.Population(BUMPS, noise).sample, s, DURATION, random_state=0)
            yield Comparison(
                f"Population.sample, {name}, {size}", "NumPy", ours, partial(draw, plain, s), check=None
            )
