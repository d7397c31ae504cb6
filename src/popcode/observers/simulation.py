"""Reports drawn trial by trial, by giving noisy cues to the fusion model itself."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..core.checks import Floats, Indices
from ..core.estimate import Estimate
from ..fusion.model import FusionModel
from . import likelihood as slots
from .parameters import SLOTS, ObserverSpec
from .responses import ChoiceReports
from .trials import REPORTS

_SAME_OR_DIFFERENT = ChoiceReports((0.0, 1.0))


def with_reports(
    trials: pd.DataFrame,
    asked: np.ndarray,
    model: FusionModel,
    spec: ObserverSpec,
    table: Floats,
    condition: Indices,
    random_state: Any,
) -> pd.DataFrame:
    """A copy of ``trials`` with drawn answers to the questions marked in ``asked``.

    A trial's answers share its noise. ``table`` has a row of slots for each condition.
    """
    # A stream of its own, or the noise would repeat stimuli that were drawn with the same seed.
    rng = np.random.default_rng(np.random.default_rng(random_state).integers(2**63))
    if not asked.any():
        return trials.copy()
    # A trial with no question has no parameters of its own, and what is drawn for it is dropped.
    condition = np.where(asked.any(axis=0), condition, condition[asked.any(axis=0).argmax()])
    settings, group = np.unique(
        table[:, [slots.MU, slots.PRIOR, slots.COUPLING]], axis=0, return_inverse=True
    )
    percepts = np.empty(asked.shape)
    for k in np.unique(group[np.bincount(condition, minlength=len(table)) > 0]):
        rows, example = group[condition] == k if len(settings) > 1 else slice(None), np.argmax(group == k)
        own = clone(model).set_params(**{name: table[example, SLOTS[name]] for name in model.parameters()})
        percepts[:, rows] = _perceive(own, spec, table, condition[rows], rng)
    reports = {}
    for question, name in enumerate(REPORTS):
        scale = _SAME_OR_DIFFERENT if question == slots.REPORT_COMMON else spec.responses
        if asked[question].any():
            drawn = scale.report(percepts[question])
            if table[:, slots.LAPSE].any():
                lapses = rng.random(len(drawn)) < table[:, slots.LAPSE][condition]
                drawn[lapses] = scale.guess(lapses.sum(), rng)
            reports[name] = np.where(asked[question], drawn, np.nan)
        elif name in trials:
            reports[name] = np.full(len(trials), np.nan)
    return trials.assign(**reports)


def _perceive(
    model: FusionModel, spec: ObserverSpec, table: Floats, condition: Indices, rng: np.random.Generator
) -> tuple[Floats, Floats, np.ndarray]:
    """The two positions, with motor noise, and whether they seem to be one source."""
    means = np.array([table[:, slots.AUDIO] * table[:, slots.GAIN], table[:, slots.VISUAL]]).take(
        condition, axis=1
    )
    sds = table[:, [slots.SIGMA_A, slots.SIGMA_V]].T.take(condition, axis=1)
    cues = means + np.where(sds < np.inf, sds, 0) * rng.standard_normal(means.shape)
    if spec.kind == slots.MATCHING:
        model.set_params(random_state=rng)
    percept = model.combine(*map(Estimate, cues, sds))
    audio, visual = percept.audio, percept.visual
    if spec.kind == slots.RIDGE:
        same = np.abs(audio - visual) < table[:, slots.CRITERION][condition]
    elif spec.kind == slots.MATCHING:
        same = np.isclose(audio, visual, rtol=1e-13, atol=1e-12 * percept.audio_sd)
    else:
        same = percept.p_common > 0.5
    if spec.on_posterior:
        audio, visual = _from_posterior(model, spec.kind, list(map(Estimate, means, sds)), rng)
    if table[:, slots.MOTOR].any():
        audio, visual = (audio, visual) + table[:, slots.MOTOR][condition] * rng.standard_normal(means.shape)
    return audio, visual, same


def _from_posterior(model: FusionModel, kind: int, cues: list[Estimate], rng: np.random.Generator) -> Floats:
    """A draw from each source's posterior. Under causal inference, the causal structure is drawn first."""

    def draw(model: FusionModel) -> Floats:
        percept = model.combine(*cues)
        return rng.normal([percept.audio, percept.visual], [percept.audio_sd, percept.visual_sd])

    if kind < slots.AVERAGING:
        return draw(model)
    common = rng.random(len(cues[0].mean)) < model.combine(*cues).p_common
    return np.where(
        common, draw(clone(model).set_params(p_common=1)), draw(clone(model).set_params(p_common=0))
    )
