"""The figures of a decoding report, each as a PNG with its caption."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from ..core.grids import Grid
from ..core.mazes import Maze
from ..core.spaces import Space
from ..core.track import Track
from ..evaluation import AreaDecoding, CrossValidation, PermutationTest, TuningCurves
from ..replay.decoding import DecodedEvent
from ..replay.lines import courses_of
from . import evaluation as plots
from .maze import plot_maze
from .replay import plot_event, plot_event_p_values
from .sequence import plot_decoded_path, plot_posterior_through_time
from .style import literal, shortened, styled
from .time_course import LONGEST_AREA, plot_areas, plot_generalization, plot_time_course
from .tuning import plot_importance, plot_tuning

_MOST_AXES = 3
_TUNED_NEURONS = 6
_SQUARE, _WIDE, _SMALL = (4.0, 3.5), (8.0, 2.8), (3.4, 2.6)


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    png: bytes
    is_wide: bool

    @property
    def address(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.png).decode()


def result_pictures(result: CrossValidation, permutation: PermutationTest | None) -> list[Picture]:
    """The main score against chance."""
    if permutation is None or permutation.reason:
        return [
            _draw(
                "score", "The held-out score against chance.", partial(plots.plot_score, result), (4.0, 1.3)
            )
        ]
    caption = permutation.description
    return [_draw("permutations", caption, partial(plots.plot_null, permutation), (4.0, 2.6))]


def calibration_pictures(result: CrossValidation) -> list[Picture]:
    if not result.has_uncertainty:
        return []
    what = "Larger dots hold more samples." if result.kind == "classes" else "Each point is a region's level."
    caption = (
        f"Stated against observed probability. Below the line, the decoder is too sure of itself. {what}"
    )
    return [_draw("calibration", caption, partial(plots.plot_calibration, result), _SQUARE)]


def prediction_pictures(result: CrossValidation, names: list[str], duration: float | None) -> list[Picture]:
    """A confusion matrix, or each axis's estimates, with their trace if the rows are a time series."""
    if result.kind == "classes":
        caption = "Where the held-out samples of each class went."
        return [_draw("confusion", caption, partial(plots.plot_confusion, result), (4.6, 3.7))]
    scatters, traces = [], []
    for axis, name in enumerate(names[:_MOST_AXES]):
        suffix = f"_{axis}" if len(names) > 1 else ""
        scatter = partial(plots.plot_estimates, result, axis=axis, label=name)
        scatters.append(_draw(f"estimates{suffix}", f"Held-out estimates of {name}.", scatter, _SQUARE))
        if result.is_series and result.space is None:
            trace = partial(plots.plot_trace, result, axis=axis, label=name, duration=duration)
            traces.append(_draw(f"trace{suffix}", f"The first stretch of {name}, held out.", trace, _WIDE))
    return scatters + _posterior_pictures(result, names, duration) + traces


def maze_pictures(result: CrossValidation, names: list[str], positions: Any) -> list[Picture]:
    if not isinstance(result.space, Maze):
        return []
    caption = "Check that the maze fits the positions. Each is scored at the nearest place in it."
    return [_draw("maze", caption, partial(plot_maze, result.space, positions, label=names), _SQUARE)]


def _posterior_pictures(result: CrossValidation, names: list[str], duration: float | None) -> list[Picture]:
    """The excerpt's path in a plane, and its posterior along each axis or along a track."""
    if result.excerpt is None or not isinstance(result.excerpt.posterior.space, Grid | Maze):
        return []
    (rows, posterior, truth), pictures = result.excerpt, []
    where = f"in rows {rows[0]:,} to {rows[-1]:,}, held out"
    if posterior.space.ndim == 2 and not any(posterior.space.periods):
        path = partial(plot_decoded_path, posterior, truth, label=names)
        pictures.append(_draw("path", f"The path {where}.", path, _SQUARE))
    labels = ["Arm, from node to node"] if isinstance(posterior.space, Track) else names[:_MOST_AXES]
    for axis, label in enumerate(labels):
        image = partial(
            plot_posterior_through_time, posterior, truth, duration=duration, axis=axis, label=label
        )
        name = f"posterior_{axis}" if len(labels) > 1 else "posterior"
        pictures.append(_draw(name, f"The posterior {where}.", image, _WIDE))
    return pictures


def importance_pictures(tuning: TuningCurves) -> list[Picture]:
    height = 1.1 + 0.18 * min(len(tuning.neurons), 15)
    caption = "The neurons that matter most, measured on all rows and not on held-out ones."
    return [_draw("neurons", caption, partial(plot_importance, tuning), (4.4, height))]


def tuning_pictures(tuning: TuningCurves, names: list[str]) -> list[Picture]:
    return [
        _draw(
            f"tuning_{rank}",
            f"Tuning of neuron {neuron}",
            partial(plot_tuning, tuning, neuron, label=names),
            _SMALL,
        )
        for rank, neuron in enumerate(tuning.importance.index[:_TUNED_NEURONS], 1)
    ]


def area_pictures(result: AreaDecoding) -> dict[str, list[Picture]]:
    """All areas together, and each one's time course and generalization, in files numbered by area."""
    caption = "The held-out score in each bin. White is chance."
    caption += " Significant stretches are outlined." * bool(result.any_course.test)
    height = 1.2 + 0.3 * len(result.courses)
    ends = [each for course in result.courses.values() for each in (course.scores, course.low, course.high)]
    limits = np.nanmin(ends), np.nanmax(ends)

    def course(area: str, ax: Axes) -> None:
        ax.update_datalim([(result.any_course.times[0], end) for end in limits])  # one scale for all areas
        plot_time_course(result.courses[area], ax=ax).set_title(
            literal(shortened(area, LONGEST_AREA)), pad=12
        )
        ax.legend().remove()

    def matrix(area: str, ax: Axes) -> None:
        plot_generalization(result.generalizations[area], ax=ax).set_title(
            literal(shortened(area, LONGEST_AREA))
        )

    def each(name: str, plot: Callable[..., None], areas: Iterable[str], size: Any) -> list[Picture]:
        words = name.replace("_", " ").capitalize()
        return [
            _draw(f"{name}_{k}", f"{words} in {area}", partial(plot, area), size)
            for k, area in enumerate(areas, 1)
        ]

    return {
        "areas": [_draw("areas", caption, partial(plot_areas, result), (_WIDE[0], height))],
        "courses": each("time_course", course, result.courses, _SMALL),
        "generalizations": each("generalization", matrix, result.generalizations, (3.7, 3.0)),
    }


@styled()
def replay_pictures(
    events: pd.DataFrame, shown: pd.DataFrame, decoded: list[DecodedEvent], label: str | list[str]
) -> dict[str, list[Picture]]:
    """The p-values of all ``events``, and the raster and posterior of those ``shown``."""
    pictures: dict[str, list[Picture]] = {"p_values": [], "events": []}
    if events["p_value"].notna().any():
        caption = "The share of events that pass at each level. An event must beat every shuffle."
        pictures["p_values"].append(_draw("p_values", caption, partial(plot_event_p_values, events), _SQUARE))
    if not decoded:
        return pictures
    # There may be hundreds, so they share one figure with fixed margins.
    figure, margins = Figure((3.0, 3.4)), {"left": 0.2, "right": 0.93, "bottom": 0.14, "top": 0.98}
    figure.set_layout_engine("none")
    margins["hspace"] = 0.06 if courses_of(decoded[0].posterior.space) else 0.5
    axes = figure.subplots(2, height_ratios=[1, 2], gridspec_kw=margins)
    for k, (row, event) in enumerate(zip(shown.itertuples(), decoded, strict=True), 1):
        for drawn in [each for ax in axes for each in (*ax.collections, *ax.lines)]:
            drawn.remove()
        plot_event(event, label=label, axes=axes)
        pictures["events"].append(Picture(f"rank_{k}", _event_caption(row), _png(figure, 110), False))
    return pictures


def route_pictures(space: Space, positions: Any, label: str | list[str]) -> list[Picture]:
    if not isinstance(space, Maze):
        return []
    caption = "The maze that events are decoded on." + " A route is named by its nodes." * isinstance(
        space, Track
    )
    return [_draw("maze", caption, partial(plot_maze, space, positions, label=label), _SQUARE)]


def _event_caption(row: Any) -> str:
    facts = [
        (row.p_value, f"p = {row.p_value:.2g}"),
        (row.evidence, f"evidence {row.evidence:.1f}"),
        (row.correlation, f"r = {row.correlation:.2f}"),
        (row.speed, f"speed {row.speed:,.4g}"),
        (row.order, row.order),
    ]
    return (
        f"Event {row.Index}, at {row.start:.3f} s: {', '.join(text for of, text in facts if pd.notna(of))}."
    )


@styled()
def _draw(name: str, caption: str, plot: Callable[..., Any], size: tuple[float, float]) -> Picture:
    figure = Figure(size, layout="compressed")
    plot(ax=figure.subplots())
    return Picture(name, caption, _png(figure, 200), size[0] == _WIDE[0])


def _png(figure: Figure, dpi: int) -> bytes:
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the page and the tables show any script
        figure.set_dpi(dpi)
        FigureCanvasAgg(figure).print_png(file)  # savefig would draw it twice
    return file.getvalue()
