"""Slides on combining a sound and a light. Positions and sds are in degrees."""

from typing import Any

import numpy as np

from ..core.checks import Floats, check_count, check_number
from ..core.estimate import Estimate
from ..core.grids import Line
from ..decoding.audiovisual import AudiovisualDecoder
from ..decoding.continuous import ContinuousDecoder
from ..encoding.noise import PoissonNoise
from ..encoding.population import Population
from ..encoding.tuning import GaussianTuning
from ..fusion.causal import CausalInference
from ..fusion.forced import ForcedFusion
from ..fusion.ridge import RidgePrior
from ..plots.style import BLUE, GREEN, ORANGE, RED, REFERENCE_LINE, styled
from .slide import Slide, new_slide, rms


def _cue(sense: str, mean: float, sd: float) -> Estimate:
    """One cue that can be drawn, which an absent one can't."""
    return Estimate(check_number(sense, mean), check_number(f"{sense}_sd", sd, 0, above=True))


@styled()
def plot_two_likelihoods(
    *, audio: float = 10, visual: float = -6, audio_sd: float = 6, visual_sd: float = 3
) -> Slide:
    """Draw two cues' likelihoods and their product, and how the product moves as vision blurs."""
    sound, model = _cue("audio", audio, audio_sd), ForcedFusion()
    fused = model.combine(sound, _cue("visual", visual, visual_sd))
    curves = {
        "Audio likelihood": (audio, audio_sd, ORANGE),
        "Visual likelihood": (visual, visual_sd, BLUE),
        "Their product": (float(fused.audio), float(fused.audio_sd), GREEN),
    }
    title = "Two likelihoods and their product"
    slide, (left, right) = new_slide(title, 1, 2, 4.2, width_ratios=[3, 2])
    ends = [mean + side * 3.5 * sd for mean, sd, _ in curves.values() for side in (-1, 1)]
    points = np.linspace(min(ends), max(ends), 400)
    for name, (mean, sd, color) in curves.items():
        density = np.exp(-0.5 * ((points - mean) / sd) ** 2) / (sd * np.sqrt(2 * np.pi))
        left.plot(points, density, color=color, linewidth=2, label=name)
        left.fill_between(points, density, color=color, alpha=0.15, linewidth=0)
    left.set(title="The product is narrower than either cue", xlabel="Source (°)", ylim=(0, None))
    left.set_ylabel("Density per degree")
    left.legend()

    blurs = np.linspace(0.01, 3, 100) * max(audio_sd, visual_sd)
    right.plot(blurs, model.combine(sound, Estimate(visual, blurs)).audio, color=GREEN, linewidth=2)
    right.plot(visual_sd, fused.audio, "o", color=GREEN)
    for position, color in (audio, ORANGE), (visual, BLUE):
        right.axhline(position, **REFERENCE_LINE | {"color": color})
    right.set(title="The sharper cue counts for more", xlabel="Visual sd (°)", ylabel="Fused estimate (°)")
    slide.results = {"Fused estimate (°)": float(fused.audio), "Its sd (°)": float(fused.audio_sd)}
    return slide


@styled()
def plot_ridge_prior(
    *,
    sigma_o: float = 4,
    sigma_d: float = 22,
    audio: float = 14,
    visual: float = -8,
    audio_sd: float = 8,
    visual_sd: float = 3.5,
) -> Slide:
    """Draw the ridge prior, two cues' likelihood and the posterior, over the audio and the visual source."""
    percept = RidgePrior(sigma_o, sigma_d).combine(
        _cue("audio", audio, audio_sd), _cue("visual", visual, visual_sd)
    )
    points = np.linspace(-1, 1, 301) * max(abs(audio) + 2.25 * audio_sd, abs(visual) + 2.25 * visual_sd)
    s_a, s_v, across = (
        points,
        points[:, None],
        max(sigma_o, np.ptp(points) / 300),
    )  # 0 is drawn as a thin line
    log_prior = -(((s_a - s_v) / across) ** 2 + ((s_a + s_v) / sigma_d) ** 2) / 4
    log_likelihood = -(((s_a - audio) / audio_sd) ** 2 + ((s_v - visual) / visual_sd) ** 2) / 2
    panels = {
        "Prior: sources lie close together": log_prior,
        "× Likelihood of the two cues": log_likelihood,
        "∝ Posterior": log_prior + log_likelihood,
    }

    slide, axes = new_slide(
        "The ridge prior pulls a sound toward a light", 1, 3, 3.9, sharex=True, sharey=True
    )
    for ax, (title, logs) in zip(axes, panels.items(), strict=True):
        ax.contourf(points, points, np.exp(logs - logs.max()), np.linspace(0.02, 1, 10), cmap="Blues")
        ax.axline((0, 0), slope=1, **REFERENCE_LINE)
        ax.set(title=title, xlabel="Audio source (°)", aspect="equal")
    axes[0].set_ylabel("Visual source (°)")
    for ax in axes[1:]:
        ax.plot(audio, visual, "X", color=RED, markeredgecolor="white", markersize=9, label="The two cues")
    axes[2].plot(
        *percept.estimates, "o", color=ORANGE, markeredgecolor="white", markersize=8, label="The percept"
    )
    axes[2].legend(loc="upper left", handlelength=1)
    slide.results = {
        f"A sound at {audio:g}°, with a light at {visual:g}°, seems at (°)": float(percept.audio)
    }
    return slide


@styled()
def plot_ventriloquism(
    *,
    p_common: float = 0.5,
    sigma_p: float = 15,
    n_neurons: int = 40,
    audio_rate: float = 3.5,
    visual_rate: float = 30,
    random_state: Any = 0,
) -> Slide:
    """Draw a sound's bias toward a light under three models, which learn from 200 ms of spikes.

    In their world, a sound and a light share a source with ``p_common``, and sources have the sd ``sigma_p``.
    Each sense has ``n_neurons``, which fire up to ``audio_rate`` and ``visual_rate`` Hz.
    """
    rng, n = np.random.default_rng(random_state), check_count("n_neurons", n_neurons, 2)
    populations = [
        Population(
            GaussianTuning.tile(Line(-90, 90), n, width=width, amplitude=rate, baseline=0.5), PoissonNoise()
        )
        for width, rate in [
            (20, check_number("audio_rate", audio_rate, 0)),
            (10, check_number("visual_rate", visual_rate, 0)),
        ]
    ]

    def spikes(sources: Floats, gains: Floats) -> Floats:
        senses = zip(populations, sources.T, gains, strict=True)
        return np.hstack([each.sample(s, 0.2, gain, random_state=rng) for each, s, gain in senses])

    y = rng.normal(0, check_number("sigma_p", sigma_p, 0, above=True), (6000, 2)).clip(-60, 60)
    common = rng.random(len(y)) < check_number("p_common", p_common, 0, 1)
    y[common, 1] = y[common, 0]
    X, disparities = spikes(y, rng.uniform(0.5, 1.5, (2, len(y)))), np.linspace(-40, 40, 17)
    probes = spikes(np.outer(disparities.repeat(1500), [0, 1]), np.ones(2))

    slide, (left, right) = new_slide(
        "Three ways to combine a sound and a light, decoded from spikes", 1, 2, 4.2
    )
    for name, model, color, marker in [
        ("Forced fusion", ForcedFusion(sigma_p=None), BLUE, "s"),
        ("Ridge prior", RidgePrior(sigma_d=None), ORANGE, "^"),
        ("Causal inference", CausalInference(), GREEN, "o"),
    ]:
        decoder = AudiovisualDecoder(slice(n), slice(n, 2 * n), ContinuousDecoder(duration=0.2), model)
        percept = decoder.fit(X[:4000], y[:4000]).percept(probes)
        for ax, values in (left, percept.audio), (right, percept.p_common):
            means = values.reshape(len(disparities), -1).mean(axis=1)
            ax.plot(disparities, means, marker=marker, markersize=4, color=color, label=name)
            ax.set_xlabel("Disparity: visual − audio (°)")
        if np.isnan(percept.p_common).all():
            right.annotate(
                f"{name}:\nno causes to infer", (0.02, 0.72), xycoords="axes fraction", color=color
            )
        slide.results[f"Audio RMS error, {name.lower()} (°)"] = rms(
            (decoder.predict(X[4000:]) - y[4000:])[:, 0]
        )
    slide.results[f"Learned p(common); the truth is {p_common:g}"] = decoder.model_.parameters()["p_common"]
    left.axhline(0, **REFERENCE_LINE)
    left.set(title="How far the light pulls the sound", ylabel="Audio bias (°)", ylim=(-20, 20))
    left.legend()
    right.set(title="Belief in one source", ylabel="p(common | spikes)", ylim=(-0.03, 1.03))
    return slide
