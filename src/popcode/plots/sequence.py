"""A posterior through time: as an image, as a path in a plane, and by regime."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from numpy.typing import ArrayLike

from ..core.arena import Arena
from ..core.checks import Floats, check_count
from ..core.grids import check_grid
from ..core.mazes import Maze
from ..core.posterior import Posterior
from ..core.regimes import RegimePosterior
from ..core.track import Track
from .maze import draw_map, label_plane
from .style import BLUE, GRAY, RED, draws, get_axes, label_time, legend_above, literal, plot_path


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

    A track's arms are laid end to end, each named by the nodes that it runs between.

    Parameters
    ----------
    posterior : Posterior
        One row for each consecutive bin. Slice it, as in ``posterior[:500]``, to show a part.
    truth : (samples,) or (samples, dims) array_like, optional
    duration : float, optional
        The seconds in a bin. Without it, time is counted in bins.
    axis : int
        The axis of a product space or an arena to show. The others are summed out.
    label : str
        The stimulus's name and unit, such as ``"Position (cm)"``.
    ax : Axes, optional
    """
    space, probability, columns = posterior.space, posterior.probability, _path_of(posterior, truth)
    if isinstance(space, Track):
        low, high, period = -0.5, space.size - 0.5, None
        path = None if columns is None else _along_arms(space, columns)
    else:
        if isinstance(space, Arena):
            probability, space = space.on_grid(probability, 0.0), space.grid
        grid = check_grid(space, "This figure")
        if check_count("axis", axis, 0) >= grid.ndim:
            raise ValueError(f"axis must be below {grid.ndim} on {posterior.space}, but got {axis}.")
        shown, probability = grid.axes[axis], grid.marginals(probability)[axis]
        low, high, period = (
            shown.start - shown.step / 2,
            shown.start + shown.step * (shown.n - 0.5),
            shown.period,
        )
        path = None if columns is None else columns[:, axis]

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
    if isinstance(space, Track):
        _label_arms(ax, space)
    if path is not None:
        path = (path - low) % period + low if period else path
        plot_path(ax, np.arange(len(path)) + 0.5, step, path, period, color=RED, label="True path")
        legend_above(ax)
    ax.set(ylabel=literal(label), ylim=(low, high))
    return ax


@draws(Posterior, "a grid decoder's posterior(X)")
def plot_decoded_path(
    posterior: Posterior,
    truth: ArrayLike | None = None,
    *,
    label: str | list[str] | tuple[str, str] = ("x", "y"),
    ax: Axes | None = None,
) -> Axes:
    """Draw the modes and the truth in a plane or a maze, over each point's highest probability.

    The arguments are those of `plot_posterior_through_time`, with a ``label`` for each of the two axes.
    """
    space, path = posterior.space, _path_of(posterior, truth)
    if space.ndim != 2:
        raise ValueError(f"A path is drawn in two dimensions, but {space} has {space.ndim}.")
    ax, highest = get_axes(ax), posterior.probability.max(axis=0)
    image = draw_map(ax, space, highest, cmap="Greys", norm=PowerNorm(0.5, 0, 1.5 * highest.max()))
    ax.figure.colorbar(image, ax=ax, label="Highest probability").ax.set_ylim(0, highest.max())
    if path is not None:
        ax.plot(*_without_leaps(space, path).T, color=RED, linewidth=1, label="True path")
    style: Any = {"color": BLUE, "linewidth": 0.7, "marker": ".", "markersize": 3}
    ax.plot(*_without_leaps(space, posterior.mode).T, label="Mode", **style)
    label_plane(ax, space, label)
    legend_above(ax)
    return ax


@draws(RegimePosterior, "a SequenceDecoder's posterior(X) under Switching dynamics")
def plot_regimes(
    posterior: RegimePosterior, *, duration: float | None = None, ax: Axes | None = None
) -> Axes:
    """Draw each regime's probability through time, stacked. ``duration`` is the seconds in a bin."""
    ax, regimes = get_axes(ax), posterior.regimes
    times = (np.arange(len(regimes)) + 0.5) * label_time(ax, duration)
    ax.stackplot(times, regimes.to_numpy().T, labels=list(map(literal, regimes)), linewidth=0)
    ax.set(ylabel="Probability", ylim=(0, 1), xlim=(0, times[0] + times[-1]))
    legend_above(ax)
    return ax


def _path_of(posterior: Posterior, truth: ArrayLike | None) -> Floats | None:
    path = None if truth is None else posterior.space.as_columns(truth)
    if path is not None and len(path) != len(posterior):
        raise ValueError(
            f"truth must have a value for each of the {len(posterior)} bins, but has {len(path)}."
        )
    return path


def _along_arms(track: Track, positions: Floats) -> Floats:
    """The number of each position's point. It is NaN on entering another arm, so that a line breaks there."""
    known, points = track.covers(positions), np.full(len(positions), np.nan)
    points[known] = index = track.index(positions[known])
    points[np.flatnonzero(known)[1:][np.diff(track.places[0][index]) != 0]] = np.nan
    return points


def _label_arms(ax: Axes, track: Track) -> None:
    names = [f"{arm.nodes[0]} → {arm.nodes[-1]}" for arm in track.arms]
    ax.set_yticks([arm.points.mean() for arm in track.arms], names)
    ax.tick_params(axis="y", length=0)
    for arm in track.arms[1:]:
        ax.axhline(arm.points[0] - 0.5, color=GRAY, linewidth=0.5)


def _without_leaps(space: Any, path: Floats) -> Floats:
    """NaN between two bins that lie far apart, so that no line runs through a wall or across a wrap."""
    if isinstance(space, Maze):
        is_leap = space.distance(path[:-1], path[1:]) > 5 * space.spacing
    else:
        is_leap = (np.abs(np.diff(path, axis=0)) > np.ptp(space.points, axis=0) / 5).any(axis=1)
    return np.insert(path, np.flatnonzero(is_leap) + 1, np.nan, axis=0)
