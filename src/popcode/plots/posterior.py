"""One sample's posterior."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from numpy.typing import ArrayLike

from ..core.grids import check_grid
from ..core.mazes import Maze
from ..core.posterior import Posterior
from .maze import draw_map, label_plane
from .style import RED, REFERENCE_LINE, axis_names, draws, get_axes, legend_above, literal


@draws(Posterior, "a grid decoder's posterior(X)")
def plot_posterior(
    posterior: Posterior,
    sample: int = 0,
    *,
    truth: ArrayLike | None = None,
    level: float = 0.9,
    label: str | list[str] = "Stimulus",
    ax: Axes | None = None,
) -> Axes:
    """Draw one sample's posterior density: a curve with its central interval shaded, or a 2-D map.

    Parameters
    ----------
    posterior : Posterior
    sample : int
        The row to draw.
    truth : array_like, optional
        That sample's true stimulus, or every sample's.
    level : float
        The mass of the shaded interval.
    label : str or list of str
        The stimulus's name and unit, or one for each of two dimensions.
    ax : Axes, optional
    """
    space: Any = (
        posterior.space if isinstance(posterior.space, Maze) else check_grid(posterior.space, "This figure")
    )
    if space.ndim > 2:
        raise ValueError(f"A posterior can be drawn in one or two dimensions, but this one has {space.ndim}.")
    if not -len(posterior) <= sample < len(posterior):
        raise ValueError(f"There is no sample {sample}: the posterior has {len(posterior)}.")
    one = posterior[sample]
    density = one.probability[0] / space.cell_sizes
    place = None
    if truth is not None:
        truths = space.as_columns(truth)
        if len(truths) not in (1, len(posterior)):
            raise ValueError(
                f"truth must be for one sample or for all {len(posterior)}, but has {len(truths)}."
            )
        values = zip(truths[sample if len(truths) > 1 else 0], space.periods, strict=True)
        place = [value % period if period else value for value, period in values]
    ax = get_axes(ax)
    if space.ndim == 2:
        image = draw_map(ax, space, density, cmap="Blues", norm=Normalize(0, density.max()))
        ax.figure.colorbar(image, ax=ax, label="Probability density")
        label_plane(ax, space, label)
        if place:
            ax.plot(*place, "+", color=RED, markersize=10, markeredgewidth=2, label="True")
            legend_above(ax)
        return ax
    (low,), (high,) = one.interval(level)
    above, below = space.points >= low, space.points <= high
    (line,) = ax.plot(space.points, density)
    inside = above & below if low <= high else above | below
    ax.fill_between(
        space.points,
        density,
        where=inside.tolist(),
        color=line.get_color(),
        alpha=0.25,
        lw=0,
        label=f"{level:.0%} interval",
    )
    if place:
        ax.axvline(place[0], label="True", **REFERENCE_LINE)
    ax.set(xlabel=literal(axis_names(label, 1)[0]), ylabel="Probability density")
    ax.set_ylim(0, np.maximum(ax.get_ylim()[1], 1.05 * density.max()))
    ax.legend()
    return ax
