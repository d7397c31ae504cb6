"""Slides on decoding one population."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter, ScalarFormatter
from scipy.special import ndtr

from ..core.checks import Floats, check_count, check_number
from ..core.grids import Circle, Line
from ..decoding.continuous import ContinuousDecoder
from ..decoding.discrete import DiscreteDecoder
from ..decoding.sequence import SequenceDecoder
from ..dynamics.transitions import RandomWalk
from ..encoding.noise import GaussianNoise, PoissonNoise
from ..encoding.population import Population
from ..encoding.tuning import GaussianTuning, SigmoidTuning, VonMisesTuning
from ..plots.posterior import plot_posterior
from ..plots.sequence import plot_posterior_through_time
from ..plots.style import BLACK, BLUE, COLORMAP, GRAY, GREEN, ORANGE, REFERENCE_LINE, styled
from .slide import Slide, new_slide, rms


@styled()
def plot_population_code(
    *,
    n_neurons: int = 24,
    kappa: float = 2.5,
    amplitude: float = 20,
    baseline: float = 1,
    duration: float = 0.2,
    direction: float = 135,
    random_state: Any = 0,
) -> Slide:
    """Draw von Mises tuning curves, one trial's Poisson spikes, and the posterior that they give.

    ``amplitude`` and ``baseline`` are in Hz, ``duration`` in seconds, and ``direction`` in degrees.
    """
    rng, space = np.random.default_rng(random_state), Circle(360, 180)
    tuning = VonMisesTuning.tile(space, n_neurons, kappa=kappa, amplitude=amplitude, baseline=baseline)
    population, y = Population(tuning, PoissonNoise()), rng.uniform(0, 360, 6000)
    X = population.sample(y, duration, random_state=rng)
    decoder = ContinuousDecoder(space, duration=duration).fit(X[:4000], y[:4000])
    posterior, y = decoder.posterior(X[4000:]), y[4000:]
    counts = population.sample(direction, duration, random_state=rng)

    slide, (top, middle, bottom) = new_slide("From spikes to a posterior", 3, 1, 6.4, sharex=True)
    colors = colormaps[COLORMAP](tuning.preferred / 390)
    top.set_prop_cycle(color=colors)
    top.plot(space.points, population.rates(space.points), linewidth=1.2)
    top.set(title="Each neuron has a preferred direction", ylabel="Firing rate (Hz)", ylim=(0, None))
    middle.vlines(tuning.preferred, 0, counts[0], color=colors)
    middle.scatter(tuning.preferred, counts[0], color=colors, clip_on=False, zorder=3)
    middle.set(title="One trial: each neuron's spikes, at its preferred direction", ylim=(0, None))
    middle.set_ylabel(f"Spikes in {1000 * duration:g} ms")
    middle.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    plot_posterior(decoder.posterior(counts), truth=direction, label="Direction (°)", ax=bottom)
    bottom.set(title="What those spikes say about the direction", ylabel="Probability per degree")
    bottom.set(xticks=np.arange(0, 361, 45), xlim=(0, 360))
    slide.align_ylabels()
    slide.results = {
        f"RMS error, {n_neurons} neurons (°)": rms(space.difference(posterior.mean, y)),
        "Cramér-Rao bound (°)": rms(population.fisher_information(y, duration) ** -0.5),
        "Coverage of the 90% region": posterior.coverage(y, 0.9),
    }
    return slide


@styled()
def plot_left_or_right(
    *, n_neurons: int = 64, difference: float = 6.5, sd: float = 6.7, random_state: Any = 0
) -> Slide:
    """Draw one neuron's Gaussian rates on two sides, Bayes' rule on them, and the accuracy of more neurons.

    The rates of a typical neuron differ between the sides by ``difference`` Hz, and vary with ``sd`` Hz.
    """
    rng, n = np.random.default_rng(random_state), check_count("n_neurons", n_neurons)
    amplitudes, baselines = difference * rng.uniform(0.6, 1.4, n), rng.uniform(10, 40, n)
    # The fastest neuron is drawn and comes first, because Gaussian noise takes a slow one below 0 Hz.
    tuning = SigmoidTuning(0, (-1.0) ** np.arange(1, n + 1), amplitudes, -np.sort(-baselines))
    population, is_right = Population(tuning, GaussianNoise(sd)), rng.permutation(4000) % 2 == 1
    X, means = population.sample(np.where(is_right, 10, -10), random_state=rng), population.rates([-10, 10])
    decoder, y = DiscreteDecoder(noise="gaussian"), np.where(is_right, "right", "left")
    sizes = np.unique(np.minimum(2 ** np.arange(n.bit_length() + 1), n))
    accuracy = [decoder.fit(X[:2000, :k], y[:2000]).score(X[2000:, :k], y[2000:]) for k in sizes]
    ideal = ndtr(np.sqrt(np.cumsum((means[1] - means[0]) ** 2)[sizes - 1]) / sd / 2)

    slide, (one, belief, many) = new_slide("Left or right: one neuron says little, many say a lot", 1, 3, 3.7)
    rates = means[:, 0].mean() + (3.5 * sd + difference / 2) * np.linspace(-1, 1, 200)
    for side, mean, color in zip(("left", "right"), means[:, 0], (BLUE, ORANGE), strict=True):
        density = np.exp(-0.5 * ((rates - mean) / sd) ** 2) / (sd * np.sqrt(2 * np.pi))
        one.hist(X[y == side, 0], 31, range=rates[[0, -1]], density=True, color=color, alpha=0.3)
        one.plot(rates, density, color=color, linewidth=2, label=side.capitalize())
    one.set(title="One neuron's rates", xlabel="Firing rate (Hz)", ylabel="p(rate | side) per Hz")
    one.legend(handlelength=1)
    p_left = decoder.fit(X[:2000, :1], y[:2000]).predict_proba(rates[:, None])[:, 0]
    belief.plot(rates, p_left, color=BLUE, linewidth=2)
    belief.axhline(0.5, **REFERENCE_LINE)
    belief.set(
        title="Bayes' rule on that neuron", xlabel="Firing rate (Hz)", ylabel="p(left | rate)", ylim=(0, 1)
    )
    _draw_accuracy(many, sizes, accuracy, ideal)
    shown = ((k, value) for k, value in zip(sizes, accuracy, strict=True) if k in (1, 8, n))
    slide.results = {f"Accuracy, {k} neuron{'s' * int(k > 1)}": value for k, value in shown}
    return slide


def _draw_accuracy(ax: Axes, sizes: np.ndarray, decoded: list[float], ideal: Floats) -> None:
    ax.plot(sizes, ideal, color=BLACK, linewidth=1, label="Ideal observer")
    ax.plot(sizes, decoded, "o", color=GREEN, label="Naive Bayes")
    ax.axhline(0.5, **REFERENCE_LINE)
    ax.annotate("Chance", (sizes[-1], 0.51), ha="right", color=GRAY, fontsize="small")
    ax.set(title="That neuron, and more", xlabel="Neurons", ylabel="Held-out accuracy", ylim=(0.47, 1.02))
    ax.set_xscale("log", base=2)
    ax.set_xticks(sizes)
    ax.xaxis.set_major_formatter(ScalarFormatter())
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.legend(loc="center right")


@styled()
def plot_tracking(
    *,
    n_neurons: int = 30,
    width: float = 8,
    amplitude: float = 15,
    walk_sd: float = 12,
    duration: float = 0.05,
    random_state: Any = 0,
) -> Slide:
    """Draw the posterior of a place on a 100 cm track, from each bin alone and smoothed through time.

    Place fields have an sd of ``width`` cm and a peak of ``amplitude`` Hz. The animal's random walk has an sd
    of ``walk_sd`` cm in a second, and a bin lasts ``duration`` seconds.
    """
    rng, space = np.random.default_rng(random_state), Line(0, 100, 101)
    walk_sd, duration = check_number("walk_sd", walk_sd, 0), check_number("duration", duration, 0, above=True)
    tuning = GaussianTuning(rng.uniform(0, 100, check_count("n_neurons", n_neurons)), width, amplitude, 0.5)
    decoder = SequenceDecoder(ContinuousDecoder(space, duration=duration))
    y = RandomWalk(walk_sd * duration**0.5).sample(space, 12_000, random_state=rng)
    X = Population(tuning, PoissonNoise()).sample(y, duration, random_state=rng)
    decoder.fit(X[:10_000], y[:10_000])
    X, y = X[10_000:], y[10_000:]
    posteriors = {
        f"Each {1000 * duration:g} ms bin alone": decoder.decoder_.posterior(X),
        "Smoothed through time": decoder.posterior(X),
    }

    slide, axes = new_slide("Decoding through time", 2, 1, 5.4, sharex=True)
    for ax, (title, posterior) in zip(axes, posteriors.items(), strict=True):
        plot_posterior_through_time(posterior[:400], y[:400], duration=duration, label="Position (cm)", ax=ax)
        ax.set_title(title)
        ax.label_outer()
        slide.results[f"RMS error, {title.lower()} (cm)"] = rms(posterior.mean - y)
    return slide
