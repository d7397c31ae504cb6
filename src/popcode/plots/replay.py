"""Replay events: each one's spikes and posterior, and the p-values of them all."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from ..core.arena import Arena
from ..core.checks import Floats
from ..core.grids import Grid
from ..replay.decoding import DecodedEvent
from ..replay.lines import Course, courses_of
from .maze import draw_map, label_plane
from .style import BLACK, COLORMAP, RED, REFERENCE_LINE, axis_names, draws, get_axes, literal, plot_path


@draws(DecodedEvent, "popcode.replay.decode_events, one event at a time")
def plot_event(
    event: DecodedEvent, *, label: str | list[str] = "Position", axes: Sequence[Axes] | None = None
) -> Sequence[Axes]:
    """Draw an event's raster above its posterior, with the path that fits it best.

    Cells are in the order of their fields. On a track, the posterior is that along the event's route. In a
    plane, each point has the color of the time at which it was likeliest, which the raster's spikes share.
    In any other space, only the raster is drawn.

    Parameters
    ----------
    event : DecodedEvent
    label : str or list of str
        The name and unit of the space, or one for each of two axes.
    axes : two Axes, optional
        For the raster and the posterior.
    """
    if axes is None:
        from matplotlib import pyplot

        axes = pyplot.subplots(2, height_ratios=[1, 2], figsize=(3.6, 4.2))[1]
    (raster, below), space, path = axes, event.posterior.space, event.path
    edges, times = ((each - event.edges[0]) * 1000 for each in (event.edges, event.spike_times))
    course = next(iter(courses_of(space)), None) if path is None else path.course
    if course is None:
        peaks = space.points[event.spike_maps.argmax(axis=1)]
        ends = space.points[[0, -1] if path is None else path.points[[0, -1]]]
        order = np.subtract(*(space.distance(np.broadcast_to(end, peaks.shape), peaks) ** 2 for end in ends))
        colors = colormaps[COLORMAP](times / (edges[-1] or 1))
        if isinstance(space, Arena | Grid) and space.ndim == 2:
            _plot_plane(below, event, label)
        else:
            below.set_axis_off()
        raster.set_xlabel("Time (ms)")
    else:
        order, colors = event.spike_maps[:, course.points].argmax(axis=1), BLACK
        _plot_course(below, event, course, edges, axis_names(label, 1)[0])
        raster.set_xticks([])
    rows = np.unique(np.column_stack([order, event.spike_sources]), axis=0, return_inverse=True)[1].ravel()
    raster.vlines(times, rows - 0.45, rows + 0.45, colors, linewidth=1)
    raster.set(xlim=(0, edges[-1] or 1), ylim=(-1, rows.max(initial=0) + 1), yticks=[], ylabel="Cells")
    return axes


@draws(pd.DataFrame, "popcode.replay.score_events")
def plot_event_p_values(events: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the share of events that pass at each level. With no replay, it is at most the dashed line."""
    ax, levels = get_axes(ax), np.geomspace(min(events["p_value"].min(), 0.01), 1, 200)
    for column, name in ("p_value", "Time and cells"), ("p_time", "Time alone"), ("p_cell", "Cells alone"):
        shares = (events[column].to_numpy() <= levels[:, None]).mean(axis=1)
        ax.plot(levels, shares, label=name, linewidth=2 if column == "p_value" else 1)
    ax.plot(levels, levels, label="Chance", **REFERENCE_LINE)
    ax.set(xscale="log", xlabel="p", ylabel="Share of events at or under p", ylim=(0, 1.02))
    ax.legend(loc="upper left")
    return ax


def _plot_course(ax: Axes, event: DecodedEvent, course: Course, edges: Floats, label: str) -> None:
    gaps = np.diff(course.along) if len(course.along) > 1 else np.ones(1)
    borders = np.r_[
        course.along - np.r_[gaps[0], gaps][: len(course.along)] / 2, course.along[-1] + gaps[-1] / 2
    ]
    probability = event.posterior.probability[:, course.points].T
    ax.pcolormesh(edges, borders, probability, cmap="Greys", norm=PowerNorm(0.6, 0), rasterized=True)
    if event.path is not None and event.path.along is not None:
        along = np.linspace(event.path.along[0], event.path.along[-1], 200)
        if course.period:
            along = borders[0] + (along - borders[0]) % course.period
        bins = np.linspace(event.path.bins[0], event.path.bins[-1], len(along)) + 0.5
        plot_path(ax, bins, edges[1], along, course.period, color=RED)
    ax.set(xlim=(0, edges[-1] or 1), ylim=borders[[0, -1]])
    ax.set(xlabel="Time (ms)", ylabel=literal(label if course.name is None else f"Along route {course.name}"))


def _plot_plane(ax: Axes, event: DecodedEvent, label: str | list[str]) -> None:
    probability, space = event.posterior.probability, event.posterior.space
    peak, when = probability.max(axis=0), (probability.argmax(axis=0) + 0.5) / len(probability)
    colors = colormaps[COLORMAP](when, alpha=np.sqrt(peak / peak.max())).T
    grid, colors = (space.grid, space.on_grid(colors, 0.0)) if isinstance(space, Arena) else (space, colors)
    draw_map(ax, space, when).set_array(colors.reshape(4, *grid.shape).T)
    if event.path is not None:
        ax.plot(*space.points[event.path.points].T, color=RED, linewidth=1, marker="o", markevery=[0], ms=4)
    label_plane(ax, space, label)
