"""A population code: its tuning curves, and what one sample says about the stimulus."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from popcode.core.checks import as_floats
from popcode.core.posterior import Posterior
from popcode.core.spaces import Axis, Space

from .style import BLUE, COLORMAP, RED, get_axes, literal, styled


def _one_axis(space: Space) -> Axis:
    if not isinstance(space, Axis):
        raise ValueError(f"This plot needs a Line or a Circle, but got {space!r}.")
    return space


def neuron_colors(rates: np.ndarray) -> np.ndarray:
    """A color for each neuron of (neurons, points) rates, by where its curve peaks."""
    return colormaps[COLORMAP](0.92 * np.nan_to_num(rates).argmax(axis=1) / rates.shape[1])


@styled()
def tuning_curves(space: Space, rates: ArrayLike, *, label: str = "Stimulus", ax: Axes | None = None) -> Axes:
    """Draw each neuron's firing rate against the stimulus, colored by its preferred value.

    Parameters
    ----------
    space : Line or Circle
    rates : (neurons, points) array_like
        In Hz.
    label : str
        The stimulus's name and unit, such as ``"Direction (°)"``.
    ax : Axes, optional
    """
    points, curves = _one_axis(space).points, as_floats("rates", rates)
    if curves.shape[1:] != points.shape:
        raise ValueError(f"rates must have shape (neurons, {len(points)}), but has {curves.shape}.")
    ax = get_axes(ax)
    for curve, color in zip(curves, neuron_colors(curves), strict=True):
        ax.plot(points, curve, color=color, linewidth=1.2)
    ax.set(xlabel=literal(label), ylabel="Firing rate (Hz)", xlim=points[[0, -1]])
    return ax


@styled()
def posterior_density(
    posterior: Posterior, truth: float | None = None, *, label: str = "Stimulus", ax: Axes | None = None
) -> Axes:
    """Draw one sample's posterior on a line or a circle, and shade its 90% region.

    Parameters
    ----------
    posterior : Posterior
        Of one sample: pick it as ``posterior[i]``.
    truth : float, optional
    label : str
        The stimulus's name and unit.
    ax : Axes, optional
    """
    space = _one_axis(posterior.space)
    if len(posterior) != 1:
        raise ValueError(f"This plot shows one sample, but got {len(posterior)}. Pick one with posterior[i].")
    density = posterior.probability[0] / space.cell_sizes
    region = posterior[np.zeros(space.n, dtype=int)].contains(space.points, 0.9)
    ax = get_axes(ax)
    ax.plot(space.points, density, color=BLUE, label="Posterior")
    ax.fill_between(
        space.points, density, where=region.tolist(), color=BLUE, alpha=0.25, lw=0, label="90% region"
    )
    if truth is not None:
        ax.axvline(truth % space.period if space.period else truth, color=RED, linestyle="--", label="Truth")
    ax.set(xlabel=literal(label), ylabel="Probability density", xlim=space.points[[0, -1]], ylim=(0, None))
    ax.legend()
    return ax
