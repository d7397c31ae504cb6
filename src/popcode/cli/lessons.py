"""The parts of ``popcode demo``. Each simulates and decodes, and gives a figure and its results."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import ndtr

import popcode as pc

from ..core.checks import Floats
from ..datasets.simulated import simulate
from ..plots import lecture

Lesson = tuple[Figure, dict[str, float]]


def _rms(errors: Floats) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def population_code(rng: np.random.Generator) -> Lesson:
    data = simulate("direction", n_samples=6000, n_neurons=24, random_state=rng)
    space, (population,), y = pc.Circle(360, 180), data.populations, data.y[4000:]
    decoder = pc.ContinuousDecoder(space, duration=data.duration).fit(data.X[:4000], data.y[:4000])
    posterior = decoder.posterior(data.X[4000:])
    counts = population.sample(135, data.duration, random_state=rng)
    rates = population.rates(space.points).T
    return lecture.population_code(rates, counts[0], data.duration, decoder.posterior(counts), 135), {
        "RMS error, 24 neurons (°)": _rms(space.difference(posterior.mean, y)),
        "Cramér-Rao bound (°)": _rms(population.fisher_information(y, data.duration) ** -0.5),
        "Coverage of the 90% region": posterior.coverage(y, 0.9),
    }


def left_or_right(rng: np.random.Generator) -> Lesson:
    data = simulate("left-right", n_samples=4000, n_neurons=64, noise="gaussian", random_state=rng)
    (population,), X, y = data.populations, data.X / data.duration, data.y
    means, sd = population.rates([-10, 10]), population.noise.sd / data.duration**0.5  # type: ignore
    decoder = pc.DiscreteDecoder(noise="gaussian", duration=data.duration, units="hz")

    def accuracies(neurons: np.ndarray) -> tuple[float, float]:
        ideal = ndtr(np.linalg.norm((means[1] - means[0])[neurons]) / sd / 2)
        return decoder.fit(X[:2000, neurons], y[:2000]).score(X[2000:, neurons], y[2000:]), ideal

    # The fastest neuron is drawn and comes first, because Gaussian noise takes a slow one below 0 Hz.
    sizes, order = 2 ** np.arange(7), np.argsort(-means[0])
    accuracy = pd.DataFrame([accuracies(order[:n]) for n in sizes], sizes, ["decoded", "ideal"])

    neuron = order[0]
    rates = {side: X[y == side, neuron] for side in ("left", "right")}
    grid = means[:, neuron].mean() + sd * np.linspace(-4, 4, 200)
    curves = {
        side: np.exp(-0.5 * ((grid - mean) / sd) ** 2) / (sd * np.sqrt(2 * np.pi))
        for side, mean in zip(rates, means[:, neuron], strict=True)
    }
    curves["p_left"] = decoder.fit(X[:2000, [neuron]], y[:2000]).predict_proba(grid[:, None])[:, 0]
    results = {f"Accuracy, {n} neuron{'s' * (n > 1)}": accuracy["decoded"][n] for n in (1, 8, 64)}
    return lecture.left_or_right(rates, pd.DataFrame(curves, grid), accuracy), results


def ridge_prior(_: np.random.Generator) -> Lesson:
    sigma_o, sigma_d, cues, sds = 4.0, 22.0, np.array([14.0, -8.0]), np.array([8.0, 3.5])
    percept = pc.RidgePrior(sigma_o, sigma_d).combine(*map(pc.Estimate, cues, sds))
    points = np.linspace(-32, 32, 201)
    audio, visual = points[:, None], points
    prior = np.exp(-(((audio - visual) / sigma_o) ** 2 + ((audio + visual) / sigma_d) ** 2) / 4)
    likelihood = np.exp(-(((audio - cues[0]) / sds[0]) ** 2 + ((visual - cues[1]) / sds[1]) ** 2) / 2)
    densities = {
        "Prior: sources lie close together": prior,
        "× Likelihood: vision is sharper": likelihood,
        "∝ Posterior": prior * likelihood,
    }
    figure = lecture.ridge_prior(points, densities, cues, np.array([percept.audio, percept.visual]))
    return figure, {"A sound at 14°, with a light at -8°, seems at (°)": float(percept.audio)}


def ventriloquism(rng: np.random.Generator) -> Lesson:
    data = simulate("audiovisual", n_samples=6000, n_neurons=80, random_state=rng)
    disparities, trials = np.linspace(-40, 40, 17), 1500
    stimuli = np.zeros(len(disparities) * trials), disparities.repeat(trials)
    pairs = zip(data.populations, stimuli, strict=True)
    probes = np.hstack([each.sample(s, data.duration, random_state=rng) for each, s in pairs])
    models = {
        "Forced fusion": pc.ForcedFusion(sigma_p=None),
        "Ridge prior": pc.RidgePrior(sigma_d=None),
        "Causal inference": pc.CausalInference(),
    }
    bias, p_common, results = pd.DataFrame(index=disparities), pd.DataFrame(index=disparities), {}
    for name, model in models.items():
        decoder = pc.AudiovisualDecoder(
            slice(40), slice(40, 80), pc.ContinuousDecoder(duration=data.duration), model
        ).fit(data.X[:4000], data.y[:4000])
        percept = decoder.percept(probes)
        bias[name] = percept.audio.reshape(-1, trials).mean(axis=1)
        p_common[name] = percept.p_common.reshape(-1, trials).mean(axis=1)
        errors = decoder.predict(data.X[4000:]) - data.y[4000:]
        results[f"Audio RMS error, {name.lower()} (°)"] = _rms(errors[:, 0])
    results["Learned p(common); the truth is 0.5"] = decoder.model_.p_common
    return lecture.ventriloquism(bias, p_common), results


def tracking(rng: np.random.Generator) -> Lesson:
    data = simulate("track", n_samples=12_000, n_neurons=30, duration=0.05, random_state=rng)
    decoder = pc.SequenceDecoder(pc.ContinuousDecoder(data.space, duration=data.duration))
    decoder.fit(data.X[:10_000], data.y[:10_000])
    X, y = data.X[10_000:], data.y[10_000:]
    posteriors = {
        "Each 50 ms bin alone": decoder.decoder_.posterior(X),
        "Smoothed through time": decoder.posterior(X),
    }
    figure = lecture.tracking({name: each[:400] for name, each in posteriors.items()}, y[:400], data.duration)
    return figure, {
        f"RMS error, {name.lower()} (cm)": _rms(each.mean - y) for name, each in posteriors.items()
    }


LESSONS: dict[str, Callable[[np.random.Generator], Lesson]] = {
    "population-code": population_code,
    "left-or-right": left_or_right,
    "ridge-prior": ridge_prior,
    "ventriloquism": ventriloquism,
    "tracking": tracking,
}
