"""Reports drawn trial by trial, by giving noisy cues to the fusion model itself."""

import math
from collections.abc import Hashable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import Floats, Indices
from ..core.estimate import Estimate
from ..core.parallel import run_tiles
from ..fusion.model import FusionModel
from ..kernels.compiled import compiled
from . import likelihood as slots
from .parameters import SLOTS, ObserverSpec
from .responses import ChoiceReports, Responses
from .trials import REPORTS, Columns, answerable, answered
from .trialwise import TILE, TrialParameters, Values

_SAME_OR_DIFFERENT = ChoiceReports((0.0, 1.0))


def draw_reports(
    trials: Columns,
    model: FusionModel,
    spec: ObserverSpec,
    values: Values,
    random_state: Any,
) -> tuple[list[str], Floats]:
    """The report columns' names, and their numbers, (columns, trials). A trial's answers share its noise."""
    wanted = [name in trials for name in REPORTS]
    if not any(wanted) or not (asked := answered(trials)).any():
        asked = answerable(trials)
        for question, is_wanted in enumerate(wanted if any(wanted) else [True, True, False]):
            if not is_wanted:
                asked[question] = False
    given = TrialParameters(trials, asked, spec, values)
    questions, condition, table = given.questions, given.condition, given.table
    if not questions:
        return [], np.empty((0, len(condition)))
    blank = [name for question, name in enumerate(REPORTS) if name in trials and question not in questions]
    reports = np.empty((len(questions) + len(blank), len(condition)))
    reports[len(questions) :] = np.nan
    models, setting = _models(model, table)
    lapsing = np.count_nonzero(table[:, slots.LAPSE])
    seed = random_state if type(random_state) is int else np.random.default_rng(random_state).integers(2**63)
    scales = spec.responses, spec.responses, _SAME_OR_DIFFERENT

    def work(start: int, stop: int) -> None:
        # Not NumPy's default generator, or the noise would repeat stimuli that were drawn with the same seed.
        rng, own = np.random.Generator(np.random.SFC64([start, int(seed)])), condition[start:stop]
        stimuli = given.stimuli(start, stop)
        if len(models) == 1:
            percepts = _perceive(models[0], spec, table, own, stimuli, rng, questions)
        else:
            percepts = np.empty((len(questions), len(own)))
            for k, each in enumerate(models):
                rows = (setting[own] == k).nonzero()[0]
                percepts[:, rows] = _perceive(
                    each, spec, table, own[rows], stimuli.take(rows, 1), rng, questions
                )
        for k, question in enumerate(questions):
            drawn = reports[k, start:stop]
            drawn[:] = scales[question].report(percepts[k])
            if lapsing:
                lapses = (rng.random(len(own)) < _slot(table, own, slots.LAPSE)).nonzero()[0]
                drawn[lapses] = scales[question].guess(len(lapses), rng)
            if np.count_nonzero(asks := asked[question, start:stop]) < len(asks):
                drawn[~asks] = np.nan

    run_tiles(work, len(condition), TILE)
    return [REPORTS[question] for question in questions] + blank, reports


def with_reports(
    trials: pd.DataFrame, names: list[str], reports: Floats, responses: Responses
) -> pd.DataFrame:
    """A copy of ``trials`` with each row of ``reports`` as a column, and labels for their positions."""
    labeled = isinstance(responses, ChoiceReports) and responses.labeled
    if labeled or not names or any(name in trials for name in names):
        columns = dict(zip(names, reports, strict=True))
        if labeled:
            columns |= {name: responses.labels(columns[name]) for name in REPORTS[:2] if name in names}  # type: ignore[union-attr]
        return trials.assign(**columns)
    # Joined at once, which takes a third of the time that assign would
    added = pd.DataFrame(reports.T, trials.index, _index(tuple(names), trials.columns.name), copy=False)
    return pd.concat([trials, added], axis=1).__finalize__(trials)


@lru_cache(maxsize=8)
def _index(labels: tuple[str, ...], name: Hashable) -> pd.Index:
    return pd.Index(labels, name=name)


def _models(model: FusionModel, table: Floats) -> tuple[list[FusionModel], Indices]:
    """The model with each different setting of its parameters, and which one each condition has."""
    names, settings = [name for name in vars(model) if name in SLOTS], dict[tuple, int]()
    rows = table.take([SLOTS[name] for name in names], axis=1).tolist()
    index = np.array([settings.setdefault(tuple(row), len(settings)) for row in rows])
    return [_changed(model, **dict(zip(names, each, strict=True))) for each in settings], index


def _changed(model: FusionModel, **changes: Any) -> FusionModel:
    changed = object.__new__(type(model))
    changed.__dict__.update(model.__dict__, **changes)
    return changed


def _slot(table: Floats, condition: Indices, slot: int) -> Floats:
    """Each trial's value of a parameter, or the one that all have."""
    values = table[:, slot]
    return values[0] if len(set(values.tolist())) == 1 else values.take(condition)


def _perceive(
    model: FusionModel,
    spec: ObserverSpec,
    table: Floats,
    condition: Indices,
    stimuli: Floats,
    rng: np.random.Generator,
    questions: list[int],
) -> Any:
    """For each question, a position with motor noise, or whether there seems to be one source.

    ``stimuli``, (2, trials), add to those of the trials' conditions.
    """

    def cues(noise: Floats) -> list[Estimate]:
        sds = _sense(table, condition, stimuli, noise)
        return [Estimate(noise[0], sds[0]), Estimate(noise[1], sds[1])]

    if spec.kind == slots.MATCHING:
        model = _changed(model, random_state=rng)
    percept = model.combine(*cues(_normal_pairs(rng, len(condition))))
    audio, visual, same = percept.audio, percept.visual, None
    if slots.REPORT_COMMON in questions:
        if spec.kind == slots.RIDGE:
            same = np.abs(audio - visual) < _slot(table, condition, slots.CRITERION)
        elif spec.kind == slots.MATCHING:
            same = np.abs(audio - visual) <= 1e-13 * np.abs(visual) + 1e-12 * percept.audio_sd
        else:
            same = percept.p_common > 0.5
    if spec.on_posterior:
        audio, visual = _from_posterior(model, spec.kind, cues(np.zeros(stimuli.shape)), rng)
    if np.count_nonzero(table[:, slots.MOTOR]):
        noise = _normal_pairs(rng, len(condition))
        noise *= _slot(table, condition, slots.MOTOR)
        audio, visual = np.add(noise[0], audio, noise[0]), np.add(noise[1], visual, noise[1])
    return [(audio, visual, same)[question] for question in questions]


def _normal_pairs(rng: np.random.Generator, n: int) -> Floats:
    """Standard normal draws, (2, n), in under half the time of ``rng.standard_normal``."""
    draws = np.empty((2, n))
    _box_muller(rng.standard_exponential(out=draws[0]), rng.random(out=draws[1]))
    return draws


@compiled
def _box_muller(exponentials: Floats, uniforms: Floats) -> None:
    """Turn each radius and angle into two coordinates, in place. Series, unlike libm's sine, use SIMD."""
    for i in range(len(uniforms)):
        quarter, cos, sin = (uniforms[i] - 0.5) * (math.pi / 2), 1.0, 1.0
        for k in range(16, 0, -2):
            cos = 1 - cos * (quarter * quarter * (1 / (k * (k - 1))))
            sin = 1 - sin * (quarter * quarter * (1 / (k * (k + 1))))
        sin *= quarter
        for _ in range(2):
            cos, sin = cos * cos - sin * sin, 2 * sin * cos
        radius = math.sqrt(2 * exponentials[i])
        exponentials[i], uniforms[i] = radius * cos, radius * sin


@compiled
def _sense(table: Floats, condition: Indices, stimuli: Floats, noise: Floats) -> Floats:
    """Turn standard normal ``noise``, (2, trials), into the cues. Returns their sds."""
    sds = np.empty(noise.shape)
    for k in range(2):
        cues, spreads, shifts = noise[k], sds[k], stimuli[k]
        sd, place, gain = table[0, slots.SIGMA_A + k], table[0, slots.AUDIO + k], table[0, slots.GAIN]
        for i in range(len(condition)):
            if len(table) > 1:  # with one condition, the loop uses SIMD
                c = np.uintp(condition[i])
                sd, place, gain = table[c, slots.SIGMA_A + k], table[c, slots.AUDIO + k], table[c, slots.GAIN]
            mean = (shifts[i] + place) * (1.0 if k else gain)
            cues[i], spreads[i] = mean + sd * cues[i] if sd < math.inf else math.nan, sd
    return sds


def _from_posterior(model: FusionModel, kind: int, cues: list[Estimate], rng: np.random.Generator) -> Floats:
    """A draw from each source's posterior. Under causal inference, the causal structure is drawn first."""

    def draw(model: FusionModel) -> Floats:
        percept = model.combine(*cues)
        return rng.normal([percept.audio, percept.visual], [percept.audio_sd, percept.visual_sd])

    if kind < slots.AVERAGING:
        return draw(model)
    common = rng.random(len(cues[0].mean)) < model.combine(*cues).p_common
    return np.where(common, draw(_changed(model, p_common=1)), draw(_changed(model, p_common=0)))
