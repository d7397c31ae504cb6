"""Reports drawn trial by trial, by giving noisy cues to the fusion model itself."""

import numpy as np
from sklearn.base import clone

from ..core.checks import Floats
from ..core.estimate import Estimate
from ..fusion.model import FusionModel
from . import likelihood as slots
from .parameters import SLOTS, ObserverSpec
from .responses import ChoiceReports
from .trials import group_rows

_SAME_OR_DIFFERENT = ChoiceReports((0.0, 1.0))


def draw_reports(
    model: FusionModel, spec: ObserverSpec, table: Floats, rng: np.random.Generator
) -> list[np.ndarray]:
    """The audio, visual and same-source report for each row of slots. All three share a trial's noise."""
    stimuli = np.array([table[:, slots.AUDIO] * table[:, slots.GAIN], table[:, slots.VISUAL]])
    sds = table[:, [slots.SIGMA_A, slots.SIGMA_V]].T
    cues = rng.normal(stimuli, np.where(sds < np.inf, sds, 0))
    positions, same = np.empty_like(cues), np.empty(len(table))
    groups, examples = group_rows(*table[:, [slots.MU, slots.PRIOR, slots.COUPLING]].T)
    for group, row in enumerate(table[examples]):
        trials = groups == group
        own = clone(model).set_params(**{name: row[SLOTS[name]] for name in model.parameters()})
        if spec.kind >= slots.AVERAGING:
            own.set_params(random_state=rng)
        percept = own.combine(*map(Estimate, cues[:, trials], sds[:, trials]))
        positions[:, trials] = percept.audio, percept.visual
        if spec.kind == slots.RIDGE:
            same[trials] = np.abs(percept.audio - percept.visual) < table[trials, slots.CRITERION]
        else:
            same[trials] = (
                percept.audio == percept.visual if spec.kind == slots.MATCHING else percept.p_common > 0.5
            )
        if spec.on_posterior:
            noiseless = list(map(Estimate, stimuli[:, trials], sds[:, trials]))
            positions[:, trials] = _from_posterior(own, spec.kind, noiseless, rng)
    positions += rng.normal(0, table[:, slots.MOTOR], positions.shape)
    lapses = rng.random((3, len(table))) < table[:, slots.LAPSE]
    scales = spec.responses, spec.responses, _SAME_OR_DIFFERENT
    return [scale.report(*each, rng) for scale, *each in zip(scales, (*positions, same), lapses, strict=True)]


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
