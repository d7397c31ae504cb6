"""A decoding report: one self-contained HTML page, with its figures and tables beside it."""

import os
import platform
from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .. import __version__
from ..core.checks import check_count
from ..core.track import Track
from ..evaluation import AreaDecoding, CrossValidation, PermutationTest, TuningCurves, tuning_curves
from ..evaluation.areas import tidy
from ..evaluation.routing import innermost
from ..evaluation.tuning import known_duration
from ..io.csv_output import as_text
from ..io.mazes import segments_of
from ..io.report_folder import PAGE, file_list, replace_report
from ..replay.decoding import BIN_WIDTH, decode_events
from ..replay.summary import Summary
from . import report_figures as figures
from .evaluation import SCORE_LABELS
from .style import axis_names

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "pandas")


def write_report(
    directory: str | os.PathLike,
    result: CrossValidation,
    *,
    decoder: Any = None,
    X: Any = None,
    y: ArrayLike | None = None,
    duration: ArrayLike | None = None,
    permutation: PermutationTest | None = None,
    title: str = "Decoding report",
    target: str | Sequence[str] = "target",
    notes: Iterable[str] = (),
    left_out: Mapping[Any, str] | None = None,
    settings: Mapping[str, Any] | None = None,
    inputs: Iterable[str | os.PathLike] = (),
    unit: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write ``report.html`` into a folder, with its figures as PNG files and its tables as CSV files.

    The page needs no other file and no network, and runs no script. It takes the place of an earlier
    report in the folder, and of no other file.

    Parameters
    ----------
    directory : path
    result : CrossValidation
    decoder, X, y : optional
        The decoder fitted to all rows, and those rows. They add tuning and the neurons that matter.
    duration : float or (samples,) array, optional
        The seconds that a row covers, if they were given to ``fit``.
    permutation : PermutationTest, optional
    title : str
    target : str or list of str
        The target's name and unit, or one for each dimension.
    notes : list of str
        What a reader must know to trust the result.
    left_out : dict, optional
        The columns that were not decoded from, each with the reason.
    settings : dict, optional
        Shown with the decoder's parameters and the versions.
    inputs : iterable of paths
        Files that the report must not replace.
    unit : str, optional
        The unit of imaging traces; see `popcode.evaluation.tuning_curves`.
    overwrite : bool
        Also replace files that an earlier report doesn't list as its own.

    Returns
    -------
    Path
        The page.
    """
    if len({each is None for each in (decoder, X, y)}) > 1:
        raise ValueError("Give all of decoder, X and y to show tuning, or none of them.")
    names = axis_names(target, max(len(result.periods), 1))
    periods = set(result.periods)
    tuning = None
    if y is not None:
        period = periods.pop() if len(periods) == 1 else None
        tuning = tuning_curves(decoder, X, y, duration=duration, period=period, unit=unit)
    seconds = known_duration(decoder) if duration is None else float(np.median(np.asarray(duration)))
    pictures = {
        "result": figures.result_pictures(result, permutation),
        "maze": figures.maze_pictures(result, names, y),
        "calibration": figures.calibration_pictures(result),
        "predictions": figures.prediction_pictures(result, names, seconds),
        "neurons": figures.importance_pictures(tuning) if tuning else [],
        "tuning": figures.tuning_pictures(tuning, names) if tuning else [],
    }
    by_target = result.scores_by_target(names) if len(result.periods) > 1 else {}
    by_target = by_target if len(by_target) > 1 else {}
    tables = _tables(result, permutation, tuning, by_target)
    parameters = {} if decoder is None else _parameters(decoder)
    if tuning and tuning.unit != "Hz" and parameters.get("units") == "hz":
        parameters["units"] = f"means, in {tuning.unit or 'the file’s unit'}"
    content = {
        "title": title,
        "target": ", ".join(names),
        "result": result,
        "permutation": permutation if permutation and not permutation.reason else None,
        "tuning": tuning,
        "notes": list(notes),
        "left_out": left_out or {},
        "settings": settings or {},
        "parameters": parameters,
        "by_target": by_target,
    }
    return _write(directory, "report", content, pictures, tables, inputs, overwrite)


def write_area_report(
    directory: str | os.PathLike,
    result: AreaDecoding,
    *,
    title: str = "Decoding by area",
    notes: Iterable[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    inputs: Iterable[str | os.PathLike] = (),
    overwrite: bool = False,
) -> Path:
    """As `write_report`, for the result of `decode_by_area`. The ``notes`` are by default its trials' own."""
    tables = {"summary.csv": result.summary(), "time_courses.csv": result.to_frame()}
    if result.generalizations:
        tables["generalization.csv"] = tidy(result.generalizations)
    units = [(unit, area) for area, own in result.neurons.items() for unit in own]
    tables["neurons.csv"] = pd.DataFrame(units, columns=["neuron", "area"])
    content = {
        "title": title,
        "result": result,
        "notes": result.trials.notes if notes is None else list(notes),
        "left_out": pd.Series(result.trials.left_out).value_counts().to_dict(),
        "settings": settings or {},
        "parameters": _parameters(result.decoder),
    }
    return _write(directory, "areas", content, figures.area_pictures(result), tables, inputs, overwrite)


def write_replay_report(
    directory: str | os.PathLike,
    events: pd.DataFrame,
    decoder: Any,
    spikes: Any,
    *,
    bin_width: float = BIN_WIDTH,
    max_figures: int = 300,
    positions: ArrayLike | None = None,
    title: str = "Replay",
    label: str | list[str] = "Position",
    notes: Iterable[str] = (),
    settings: Mapping[str, Any] | None = None,
    inputs: Iterable[str | os.PathLike] = (),
    overwrite: bool = False,
) -> Path:
    """As `write_report`, for the ``events`` that `popcode.replay.score_events` gave for a decoder and spikes.

    It writes ``events.csv``, and draws the ``max_figures`` events with the least p-values. ``bin_width`` is
    that of the scores, ``positions`` are drawn on a maze, and ``label`` is as in `plot_event`.
    """
    if not len(events):
        raise ValueError("There are no events to report.")
    ranked = events.sort_values(["p_value", "evidence"], ascending=[True, False])
    shown = ranked.head(check_count("max_figures", max_figures, 0))
    decoded = decode_events(decoder, spikes, shown["start"], shown["stop"], bin_width=bin_width)
    content = {
        "title": title,
        "events": events,
        "summary": Summary.of(events),
        "notes": list(notes),
        "settings": settings or {},
        "parameters": _parameters(decoder),
    }
    pictures = figures.replay_pictures(events, shown, decoded, label)
    pictures["maze"], tables = (
        figures.route_pictures(decoder.space_, positions, label),
        {"events.csv": events},
    )
    if isinstance(decoder.space_, Track):
        tables["track.csv"] = segments_of(decoder.space_)
    return _write(directory, "replay", content, pictures, tables, inputs, overwrite)


def _write(
    directory: str | os.PathLike,
    template: str,
    content: dict[str, Any],
    pictures: dict[str, list[figures.Picture]],
    tables: dict[str, pd.DataFrame],
    inputs: Iterable[str | os.PathLike],
    overwrite: bool,
) -> Path:
    files = {name: _as_csv(table) for name, table in tables.items()}
    files |= {f"{picture.name}.png": picture.png for group in pictures.values() for picture in group}
    versions = {"popcode": __version__, "Python": platform.python_version()}
    page = _template(template).render(
        content,
        pictures=pictures,
        tables=list(tables),
        labels=SCORE_LABELS,
        files=file_list(files),
        versions=versions | {name: metadata.version(name) for name in _LIBRARIES},
    )
    replace_report(Path(directory), files | {PAGE: page.encode()}, list(inputs), overwrite)
    return Path(directory, PAGE)


def _as_csv(table: pd.DataFrame) -> bytes:
    table = table.reset_index(allow_duplicates=True) if any(table.index.names) else table
    return as_text(table).to_csv(index=False).encode()


def _tables(
    result: CrossValidation,
    permutation: PermutationTest | None,
    tuning: TuningCurves | None,
    by_target: dict[str, pd.DataFrame],
) -> dict[str, pd.DataFrame]:
    tables = {"scores.csv": result.scores, "predictions.csv": result.predictions}
    if by_target:
        tables["scores_by_target.csv"] = pd.concat(by_target, names=["target"])
    if result.has_uncertainty:
        tables["calibration.csv"] = result.calibration
    if isinstance(result.space, Track):
        tables["track.csv"] = segments_of(result.space)
    if result.kind == "classes":
        tables["confusion.csv"] = result.confusion
    if permutation and not permutation.reason:
        tables["permutations.csv"] = permutation.to_frame()
    if tuning:
        tables |= {"neurons.csv": tuning.importance.to_frame(), "tuning.csv": tuning.to_frame()}
    return tables


def _parameters(decoder: Any) -> dict[str, Any]:
    """What the decoder was told, and what its fit chose."""
    shown = {"estimator": type(decoder).__name__} | decoder.get_params(deep=False)
    inner = innermost(decoder)
    if weights := getattr(inner, "noise_weights_", None):
        shown["fitted noise weights"] = ", ".join(f"{name} {w:.2g}" for name, w in weights.items() if w > 0)
    if (widths := getattr(inner, "smoothing_", None)) is not None:
        shown["fitted smoothing"] = ", ".join(f"{width:.3g}" for width in widths)
    return shown


def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("popcode", "plots"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = _number
    return environment.get_template(f"{name}.html.jinja")


def _number(value: float) -> str:
    if not np.isfinite(value):
        return "–"
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}" if abs(value) > 1e-12 else "0"
