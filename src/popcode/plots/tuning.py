"""Fitted tuning curves over the data, and the neurons that matter most."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from ..core.mazes import Maze
from ..core.spaces import Space
from ..evaluation import TuningCurves
from .maze import draw_map, label_plane
from .style import BLACK, BLUE, COLORMAP, axis_names, draws, get_axes, label_categories, literal

IMPORTANCE_LABELS = {
    "evidence": "Evidence for the true target (nats per sample)",
    "variance_explained": "Share of variance that the target explains",
}


@draws(TuningCurves, "evaluation.tuning_curves")
def plot_tuning(
    tuning: TuningCurves, neuron: Any = None, *, label: str | list[str] = "Target", ax: Axes | None = None
) -> Axes:
    """Draw one neuron's fitted curve over its observed means ± 1 standard error.

    In two dimensions the fitted map is an image of the places that were visited. On a grid, the observed
    means are dots on the same scale.

    Parameters
    ----------
    tuning : TuningCurves
        From `popcode.evaluation.tuning_curves`.
    neuron : label, optional
        By default, the neuron that matters most.
    label : str or list of str
        The target's name and unit, or one for each of two dimensions.
    ax : Axes, optional
    """
    neuron = tuning.importance.index[0] if neuron is None else neuron
    row, bins = tuning.column(neuron), tuning.bins
    rate_label = {"Hz": "Rate (Hz)", "": "Activity per sample"}.get(
        tuning.unit, f"Activity ({literal(tuning.unit)})"
    )
    ax = get_axes(ax)
    ax.set_title(f"Neuron {neuron}" if str(neuron).isdigit() else literal(neuron))
    if isinstance(bins, Space) and bins.ndim == 2:
        ax.figure.colorbar(_draw_map(ax, tuning, bins, row), ax=ax, label=rate_label)
        label_plane(ax, bins, label)
        return ax
    places = bins.points if isinstance(bins, Space) else np.arange(len(bins))
    ax.errorbar(places, tuning.observed[row], tuning.standard_error[row], fmt="o", color=BLACK, ms=3, lw=1)
    if tuning.fitted is not None and isinstance(tuning.points, Space):
        ax.plot(tuning.points.points, tuning.fitted[row], color=BLUE, zorder=1)
    elif tuning.fitted is not None:
        ax.bar(places, tuning.fitted[row], color=BLUE, alpha=0.5)
    if not isinstance(bins, Space):
        label_categories(ax.xaxis, bins)
        ax.set_xlim(-0.6, len(bins) - 0.4)
    ax.set(xlabel=literal(axis_names(label, 1)[0]), ylabel=rate_label)
    return ax


@draws(TuningCurves, "evaluation.tuning_curves")
def plot_importance(tuning: TuningCurves, n_neurons: int = 15, *, ax: Axes | None = None) -> Axes:
    """Draw the neurons that matter most as bars, the first at the top."""
    top = tuning.importance.head(n_neurons)
    ax = get_axes(ax)
    ax.barh(np.arange(len(top)), top.to_numpy(), color=BLUE)
    label_categories(ax.yaxis, top.index)
    ax.set(xlabel=IMPORTANCE_LABELS[str(top.name)], ylabel="Neuron", ylim=(len(top) - 0.4, -0.6))
    return ax


def _draw_map(ax: Axes, tuning: TuningCurves, bins: Space, row: int) -> Any:
    observed, space = tuning.observed[row], tuning.points
    if tuning.fitted is None:
        space, rates = bins, observed
    else:
        rates = np.where(tuning.visited, tuning.fitted[row], np.nan)
    assert isinstance(space, Space)
    has_dots = tuning.fitted is not None and not isinstance(space, Maze)
    shown = np.ma.masked_invalid(np.append(observed, rates) if has_dots else rates)
    norm = Normalize(shown.min(), shown.max()) if shown.count() else Normalize(0, 1)
    mesh = draw_map(ax, space, rates, cmap=COLORMAP, norm=norm)
    if has_dots:
        seen = np.isfinite(observed)
        style = {"cmap": COLORMAP, "norm": norm, "edgecolors": "white", "linewidths": 0.3, "clip_on": False}
        ax.scatter(bins.points[seen, 0], bins.points[seen, 1], s=12, c=observed[seen], **style)  # type: ignore[arg-type]
    return mesh
