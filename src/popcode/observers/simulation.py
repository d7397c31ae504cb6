"""Reports drawn trial by trial, by giving noisy cues to the fusion model itself."""

from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np

from ..core.checks import Floats, Indices
from ..core.estimate import Estimate
from ..core.parallel import run_tiles
from ..fusion.model import FusionModel
from . import likelihood as slots
from .parameters import SLOTS, ObserverSpec, ParameterLayout
from .responses import ChoiceReports, Column, as_numbers
from .trials import REPORTS, STIMULI, Columns, TrialConditions, answerable, answered

_SAME_OR_DIFFERENT = ChoiceReports((0.0, 1.0))
_TILE = 2**14


def draw_reports(
    trials: Columns,
    model: FusionModel,
    spec: ObserverSpec,
    values: Callable[[ParameterLayout], Floats],
    random_state: Any,
) -> dict[str, np.ndarray]:
    """A column for each report. A trial's answers share its noise."""
    if not (asked := answered(trials)).any():
        wanted = [name in trials for name in REPORTS]
        asked = answerable(trials) & np.array(wanted if any(wanted) else [True, True, False])[:, None]
    if not (asking := asked.any(axis=0)).any():
        return {}
    # A stimulus that is only a position stays out of the conditions, or there might be one for each trial.
    columns, shifts = [name for names in spec.by.values() for name in names], {}
    for name in STIMULI:
        if trials[name].dtype.kind in "iuf" and not spec.responses.sets_the_axis and name not in columns:
            shifts[name] = as_numbers(Column(name, trials[name]))
    grouped = TrialConditions.read(trials, asked, columns, shifts)
    layout, condition = ParameterLayout(spec, grouped), grouped.condition
    table = layout.table(values(layout))
    # A trial with no question has no parameters of its own, and what is drawn for it is dropped.
    condition[~asking] = condition[asking.argmax()]
    models, setting = _models(model, table, np.flatnonzero(grouped.asked.any(axis=0)))
    # Streams of their own, or the noise would repeat stimuli that were drawn with the same seed.
    seed = int(np.random.default_rng(random_state).integers(2**63))
    scales = spec.responses, spec.responses, _SAME_OR_DIFFERENT
    questions = np.flatnonzero(asked.any(axis=1))

    def work(start: int, stop: int) -> list[np.ndarray]:
        rng, own = np.random.default_rng([seed, start]), condition[start:stop]
        cues = [shifts[name][start:stop] if name in shifts else np.zeros(len(own)) for name in STIMULI]
        percepts = np.empty((3, len(own)))
        for k, each in enumerate(models):
            rows = setting[own] == k if len(models) > 1 else slice(None)
            row = table.T[:, own[rows]] if len(table) > 1 else table[0]
            percepts[:, rows] = _perceive(each, spec, row, cues[0][rows], cues[1][rows], rng)
        reports = [scales[question].report(percepts[question]) for question in questions]
        for question, drawn in zip(questions, reports, strict=True):
            if table[:, slots.LAPSE].any():
                lapses = rng.random(len(own)) < table[own, slots.LAPSE]
                drawn[lapses] = scales[question].guess(lapses.sum(), rng)
            drawn[~asked[question, start:stop]] = np.nan
        return reports

    drawn = map(np.concatenate, zip(*run_tiles(work, len(condition), _TILE), strict=True))
    blank = {name: np.full(len(condition), np.nan) for name in REPORTS if name in trials}
    return blank | {REPORTS[question]: each for question, each in zip(questions, drawn, strict=True)}


def _models(model: FusionModel, table: Floats, used: Indices) -> tuple[list[FusionModel], Indices]:
    """The model with each different setting of its parameters, and which one each used condition has."""
    names, settings = [name for name in vars(model) if name in SLOTS], dict[tuple, int]()
    index = np.zeros(len(table), dtype=np.intp)
    rows = table[used][:, [SLOTS[name] for name in names]].tolist()
    index[used] = [settings.setdefault(tuple(row), len(settings)) for row in rows]
    return [_changed(model, **dict(zip(names, each, strict=True))) for each in settings], index


def _changed(model: FusionModel, **changes: Any) -> FusionModel:
    changed = copy(model)
    changed.__dict__.update(changes)
    return changed


def _perceive(
    model: FusionModel,
    spec: ObserverSpec,
    row: Floats,
    audio: Floats,
    visual: Floats,
    rng: np.random.Generator,
) -> tuple[Floats, Floats, np.ndarray]:
    """The two positions, with motor noise, and whether they seem to be one source.

    Each slot of ``row`` has one value, or one for each trial. ``audio`` and ``visual`` add to its stimuli.
    """
    means = (audio + row[slots.AUDIO]) * row[slots.GAIN], visual + row[slots.VISUAL]
    sds, cues = (row[slots.SIGMA_A], row[slots.SIGMA_V]), rng.standard_normal((2, len(audio)))
    for cue, mean, sd in zip(cues, means, sds, strict=True):
        cue *= np.where(sd < np.inf, sd, 0)
        cue += mean
    if spec.kind == slots.MATCHING:
        model = _changed(model, random_state=rng)
    percept = model.combine(*map(Estimate, cues, sds))
    audio, visual = percept.audio, percept.visual
    if spec.kind == slots.RIDGE:
        same = np.abs(audio - visual) < row[slots.CRITERION]
    elif spec.kind == slots.MATCHING:
        same = np.isclose(audio, visual, rtol=1e-13, atol=1e-12 * percept.audio_sd)
    else:
        same = percept.p_common > 0.5
    if spec.on_posterior:
        audio, visual = _from_posterior(model, spec.kind, list(map(Estimate, means, sds)), rng)
    if row[slots.MOTOR].any():
        audio, visual = (audio, visual) + row[slots.MOTOR] * rng.standard_normal(cues.shape)
    return audio, visual, same


def _from_posterior(model: FusionModel, kind: int, cues: list[Estimate], rng: np.random.Generator) -> Floats:
    """A draw from each source's posterior. Under causal inference, the causal structure is drawn first."""

    def draw(model: FusionModel) -> Floats:
        percept = model.combine(*cues)
        return rng.normal([percept.audio, percept.visual], [percept.audio_sd, percept.visual_sd])

    if kind < slots.AVERAGING:
        return draw(model)
    common = rng.random(len(cues[0].mean)) < model.combine(*cues).p_common
    return np.where(common, draw(_changed(model, p_common=1)), draw(_changed(model, p_common=0)))
