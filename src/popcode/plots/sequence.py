"""A posterior through time."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from numpy.typing import ArrayLike

from ..core.checks import check_count
from ..core.grids import check_grid
from ..core.posterior import Posterior
from .style import RED, draws, get_axes, label_time, legend_above, literal, plot_path


@draws(Posterior, "a grid decoder's posterior(X)")
def plot_posterior_through_time(
    posterior: Posterior,
    truth: ArrayLike | None = None,
    *,
    duration: float | None = None,
    axis: int = 0,
    label: str = "Stimulus",
    ax: Axes | None = None,
) -> Axes:
    """Draw each time bin's posterior as a column of an image, with the true path over it.

    Parameters
    ----------
    posterior : Posterior
        One row for each consecutive bin. Slice it, as in ``posterior[:500]``, to show a part.
    truth : (samples,) or (samples, dims) array_like, optional
    duration : float, optional
        The seconds in a bin. Without it, time is counted in bins.
    axis : int
        The axis of a product space to show. The others are summed out.
    label : str
        The stimulus's name and unit, such as ``"Position (cm)"``.
    ax : Axes, optional
    """
    space = check_grid(posterior.space, "This figure")
    if check_count("axis", axis, 0) >= space.ndim:
        raise ValueError(f"axis must be below {space.ndim} on {space}, but got {axis}.")
    shown, probability = space.axes[axis], space.marginals(posterior.probability)[axis]
    low, high = shown.start - shown.step / 2, shown.start + shown.step * (shown.n - 0.5)
    path = None if truth is None else space.as_columns(truth)[:, axis]
    if path is not None and len(path) != len(posterior):
        raise ValueError(
            f"truth must have a value for each of the {len(posterior)} bins, but has {len(path)}."
        )

    ax = get_axes(ax)
    step = label_time(ax, duration)
    image = ax.imshow(
        probability.T,
        cmap="Greys",
        norm=PowerNorm(0.5, 0, np.quantile(probability.max(axis=1), 0.95)),
        aspect="auto",
        origin="lower",
        extent=(0, len(posterior) * step, low, high),
    )
    ax.figure.colorbar(image, ax=ax, label="Probability", pad=0.015)
    if path is not None:
        path = (path - low) % shown.period + low if shown.period else path
        plot_path(ax, np.arange(len(path)) + 0.5, step, path, shown.period, color=RED, label="True path")
        legend_above(ax)
    ax.set(ylabel=literal(label), ylim=(low, high))
    return ax
