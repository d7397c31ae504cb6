"""The figures of ``popcode demo``, each of several panels and sized for a slide."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, ScalarFormatter

from ..core.checks import Floats
from ..core.posterior import Posterior
from .posterior import plot_posterior
from .sequence import plot_posterior_through_time
from .style import BLACK, BLUE, COLORMAP, GRAY, GREEN, ORANGE, RED, REFERENCE_LINE, styled


def _slide(title: str, n_rows: int, n_columns: int, height: float, **options: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(9.6, height))
    figure.suptitle(title, fontsize="x-large")
    return figure, figure.subplots(n_rows, n_columns, **options)


@styled()
def population_code(
    rates: Floats, counts: Floats, duration: float, posterior: Posterior, truth: float
) -> Figure:
    """(neurons, points) tuning curves, one trial's (neurons,) counts, and that trial's posterior."""
    figure, (top, middle, bottom) = _slide("From spikes to a posterior", 3, 1, 6.4, sharex=True)
    points = posterior.space.points
    preferred = points[rates.argmax(axis=1)]
    colors = colormaps[COLORMAP](preferred / 390)
    top.set_prop_cycle(color=colors)
    top.plot(points, rates.T, linewidth=1.2)
    top.set(title="Each neuron has a preferred direction", ylabel="Firing rate (Hz)", ylim=(0, None))
    middle.vlines(preferred, 0, counts, color=colors)
    middle.scatter(preferred, counts, color=colors, clip_on=False, zorder=3)
    middle.set(title="One trial: each neuron's spikes, at its preferred direction", ylim=(0, None))
    middle.set_ylabel(f"Spikes in {1000 * duration:g} ms")
    middle.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    plot_posterior(posterior, truth=truth, label="Direction (°)", ax=bottom)
    bottom.set(title="What those spikes say about the direction", ylabel="Probability per degree")
    bottom.set(xticks=np.arange(0, 361, 45), xlim=(0, 360))
    figure.align_ylabels()
    return figure


@styled()
def left_or_right(rates: Mapping[str, Floats], curves: pd.DataFrame, accuracy: pd.DataFrame) -> Figure:
    """One neuron's rates on each side, and the accuracy of more and more neurons.

    ``curves`` is indexed by rate, with a density for each side and ``p_left``. ``accuracy`` is indexed by the
    number of neurons, with the columns ``decoded`` and ``ideal``.
    """
    figure, (one, belief, many) = _slide("Left or right: one neuron says little, many say a lot", 1, 3, 3.7)
    for (side, values), color in zip(rates.items(), (BLUE, ORANGE), strict=True):
        one.hist(values, 31, range=(curves.index[0], curves.index[-1]), density=True, color=color, alpha=0.3)
        one.plot(curves[side], color=color, linewidth=2, label=side.capitalize())
    one.set(title="One neuron's rates", xlabel="Firing rate (Hz)", ylabel="p(rate | side) per Hz")
    one.legend(handlelength=1)
    belief.plot(curves["p_left"], color=BLUE, linewidth=2)
    belief.set(
        title="Bayes' rule on that neuron", xlabel="Firing rate (Hz)", ylabel="p(left | rate)", ylim=(0, 1)
    )
    many.plot(accuracy["ideal"], color=BLACK, linewidth=1, label="Ideal observer")
    many.plot(accuracy["decoded"], "o", color=GREEN, label="Naive Bayes")
    many.set(title="That neuron, and more", xlabel="Neurons", ylabel="Held-out accuracy", ylim=(0.47, 1.02))
    many.set_xscale("log", base=2)
    many.set_xticks(accuracy.index)
    many.xaxis.set_major_formatter(ScalarFormatter())
    many.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    many.legend(loc="center right")
    many.annotate("Chance", (accuracy.index[-1], 0.51), ha="right", color=GRAY, fontsize="small")
    for ax in belief, many:
        ax.axhline(0.5, **REFERENCE_LINE)
    return figure


@styled()
def ridge_prior(points: Floats, densities: Mapping[str, Floats], cues: Floats, percept: Floats) -> Figure:
    """The prior, likelihood and posterior as (audio, visual) densities over ``points``, by title."""
    figure, axes = _slide("The ridge prior pulls a sound toward a light", 1, 3, 3.9, sharex=True, sharey=True)
    for ax, (title, density) in zip(axes, densities.items(), strict=True):
        ax.contourf(points, points, density.T / density.max(), np.linspace(0.02, 1, 10), cmap="Blues")
        ax.axline((0, 0), slope=1, **REFERENCE_LINE)
        ax.set(title=title, xlabel="Audio source (°)", aspect="equal")
    axes[0].set_ylabel("Visual source (°)")
    for ax in axes[1:]:
        ax.plot(*cues, "X", color=RED, markeredgecolor="white", markersize=9, label="The two cues")
    axes[2].plot(*percept, "o", color=ORANGE, markeredgecolor="white", markersize=8, label="The percept")
    axes[2].legend(loc="upper left", handlelength=1)
    return figure


@styled()
def ventriloquism(bias: pd.DataFrame, p_common: pd.DataFrame) -> Figure:
    """Audio bias and p(common), each indexed by disparity, with a column for each model."""
    figure, (left, right) = _slide(
        "Three ways to combine a sound and a light, decoded from spikes", 1, 2, 4.2
    )
    for name, color, marker in zip(bias, (BLUE, ORANGE, GREEN), "s^o", strict=True):
        left.plot(bias[name], marker=marker, markersize=4, color=color, label=name)
        right.plot(p_common[name], marker=marker, markersize=4, color=color)
        if p_common[name].isna().all():
            right.annotate(
                f"{name}:\nno causes to infer", (0.02, 0.72), xycoords="axes fraction", color=color
            )
    left.axhline(0, **REFERENCE_LINE)
    left.set(title="How far the light pulls the sound", ylabel="Audio bias (°)", ylim=(-20, 20))
    left.legend()
    right.set(title="Belief in one source", ylabel="p(common | spikes)", ylim=(-0.03, 1.03))
    for ax in left, right:
        ax.set_xlabel("Disparity: visual − audio (°)")
    return figure


@styled()
def tracking(posteriors: Mapping[str, Posterior], truth: Floats, duration: float) -> Figure:
    """Posteriors of the same bins on a track, by title."""
    figure, axes = _slide("Decoding through time", len(posteriors), 1, 5.4, sharex=True)
    for ax, (title, posterior) in zip(axes, posteriors.items(), strict=True):
        plot_posterior_through_time(posterior, truth, duration=duration, label="Position (cm)", ax=ax)
        ax.set_title(title)
        ax.label_outer()
    return figure
