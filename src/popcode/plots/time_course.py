"""Figures of decoding around an event: time courses, generalization and areas."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import CenteredNorm
from matplotlib.transforms import offset_copy

from .. import evaluation
from .evaluation import SCORE_LABELS, draw_scores
from .style import (
    BLACK,
    draws,
    get_axes,
    literal,
    shortened,
)

LONGEST_AREA = 28  # characters; an NWB file may name an area by a whole description


@draws(evaluation.TimeCourse, "decode_through_time")
def plot_time_course(
    result: evaluation.TimeCourse, *, label: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw each bin's score with its 95% interval, and a bar over the significant stretches.

    Call it again to compare decoders or areas.
    """
    ax = get_axes(ax)
    label = label or (SCORE_LABELS[result.scoring] if result.reason else "With 95% interval")
    draw_scores(ax, result.times, result.scores, (result.low, result.high), result, label)
    ax.set(xlabel=f"Time ({result.time_unit})")
    if result.test:
        _mark_stretches(ax, result, ax.lines[-1].get_color())
    return ax


@draws(evaluation.Generalization, "temporal_generalization")
def plot_generalization(result: evaluation.Generalization, *, ax: Axes | None = None) -> Axes:
    """Draw the score of each training time at each test time. White is chance.

    A line surrounds the significant pairs.
    """
    ax = get_axes(ax)
    edges = _edges(result.times)
    _score_map(ax, edges, edges, result.scores, result)
    _outline(ax, edges, edges, result.significant)
    ax.set(
        xlabel=f"Test time ({result.time_unit})", ylabel=f"Training time ({result.time_unit})", aspect="equal"
    )
    return ax


@draws(evaluation.AreaDecoding, "decode_by_area")
def plot_areas(result: evaluation.AreaDecoding, *, ax: Axes | None = None) -> Axes:
    """Draw a row of scores through time for each area. White is chance, and significant bins are outlined."""
    courses, ax = list(result.courses.values()), get_axes(ax)
    times, rows = _edges(courses[0].times), np.arange(len(courses) + 1) - 0.5
    _score_map(ax, times, rows, np.array([each.scores for each in courses]), courses[0])
    for row, course in enumerate(courses):
        _outline(ax, times, row + np.array([-0.45, 0.45]), course.significant[None])
    ax.hlines(rows[1:-1], times[0], times[-1], color="white", linewidth=2, zorder=1.5)
    labels = [
        f"{literal(shortened(area, LONGEST_AREA))} ({len(neurons)})"
        for area, neurons in result.neurons.items()
    ]
    ax.set_yticks(range(len(labels)), labels)
    ax.set(xlabel="Time from the event (s)", ylabel="Area (neurons)", ylim=(rows[-1], rows[0]))
    return ax


def _score_map(ax: Axes, x: np.ndarray, y: np.ndarray, scores: np.ndarray, result: Any) -> None:
    norm = CenteredNorm(result.chance) if np.isfinite(result.chance) else None
    mesh = ax.pcolormesh(x, y, scores, cmap="RdBu_r", norm=norm, rasterized=True)
    bar = ax.figure.colorbar(mesh, ax=ax, label=SCORE_LABELS[result.scoring])
    if scores.min() < scores.max():
        bar.ax.set_ylim(scores.min(), scores.max())


def _edges(centers: np.ndarray) -> np.ndarray:
    """The edges of bins, halfway between their centers."""
    steps = np.diff(centers) if len(centers) > 1 else np.ones(1)
    return np.r_[centers[0] - steps[0] / 2, centers[1:] - np.diff(centers) / 2, centers[-1] + steps[-1] / 2]


def _mark_stretches(ax: Axes, result: evaluation.TimeCourse, color: Any) -> None:
    """Bars above the axes, in a row of their own for each curve."""
    row = sum(each.get_gid() == "significant" for each in ax.collections)
    edges, bins = _edges(result.times), np.flatnonzero(result.significant)
    above = offset_copy(ax.get_xaxis_transform(), ax.figure, y=3 + 4.5 * row, units="points")  # type: ignore[arg-type]
    style: Any = {
        "color": color,
        "linewidth": 3,
        "clip_on": False,
        "antialiased": False,
        "gid": "significant",
    }
    ax.add_collection(
        LineCollection([[(edges[k], 1), (edges[k + 1], 1)] for k in bins], transform=above, **style),
        autolim=False,
    )


def _outline(ax: Axes, x: np.ndarray, y: np.ndarray, inside: np.ndarray) -> None:
    """Lines between the cells that are ``inside`` and those that aren't. ``x`` and ``y`` are their edges."""
    rows, columns = np.nonzero(np.diff(inside, axis=0, prepend=False, append=False))
    ax.hlines(y[rows], x[columns], x[columns + 1], color=BLACK, linewidth=1)
    rows, columns = np.nonzero(np.diff(inside, axis=1, prepend=False, append=False))
    ax.vlines(x[columns], y[rows], y[rows + 1], color=BLACK, linewidth=1)
