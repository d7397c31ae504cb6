"""Reports drawn trial by trial, by giving noisy cues to the fusion model itself."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import Floats, Indices
from ..kernels.reports import REPORT_COMMON
from .parameters import ObserverSpec
from .perception import model_for, noiseless_posterior, perceive, same_range
from .responses import ChoiceReports
from .trials import REPORTS, answerable, answered, group_rows

_SAME_OR_DIFFERENT = ChoiceReports((0.0, 1.0))


def questions_to_answer(trials: pd.DataFrame) -> np.ndarray:
    """The questions that have answers; or else an empty column; or else both positions: (3, trials)."""
    if (asked := answered(trials)).any():
        return asked
    has_column = np.array([name in trials for name in REPORTS])
    return answerable(trials) & (has_column if has_column.any() else np.array([True, True, False]))[:, None]


def draw_reports(
    spec: ObserverSpec, table: np.ndarray, condition: Indices, asked: np.ndarray, random_state: Any
) -> dict[str, np.ndarray]:
    """A column for each question that is ``asked``, on trials whose parameters are ``table[condition]``."""
    # Seeded at one remove, or the noise would repeat stimuli that a user drew with the same seed.
    rng = np.random.default_rng(np.random.default_rng(random_state).integers(2**63))
    percepts = np.full(asked.shape, np.nan)
    # One call of the model serves all of the trials on which its own parameters are the same.
    setting, _ = group_rows(*(pd.factorize(table[name])[0] for name in spec.model.parameters()))
    trial_setting = np.where(asked.any(axis=0), setting[condition], -1)
    for each in np.unique(trial_setting[trial_setting >= 0]):
        trials = trial_setting == each
        percepts[:, trials] = _draw_percepts(spec, table.take(condition[trials]), rng)

    reports = {}
    for question in np.flatnonzero(asked.any(axis=1)):
        responses = _SAME_OR_DIFFERENT if question == REPORT_COMMON else spec.responses
        lapses = rng.random(len(condition)) < table["lapse"][condition]
        percepts[question, lapses] = responses.guess(lapses.sum(), rng)
        reports[REPORTS[question]] = np.where(asked[question], responses.report(percepts[question]), np.nan)
    return reports


def _draw_percepts(spec: ObserverSpec, rows: np.ndarray, rng: np.random.Generator) -> Floats:
    """Two positions with motor noise, and "same" or "different". A trial's three answers share its noise."""
    model, shape = model_for(spec.model, rows[0]), (2, len(rows))
    draws = partial(np.random.default_rng, rng.integers(2**63))
    percepts = perceive(model, rows, rng.normal(size=shape), draws)
    low, high = same_range(model, rows)
    percepts[2] = (low < percepts[2]) & (percepts[2] < high)
    if spec.on_posterior:
        chance_of_one, means, sds = noiseless_posterior(model, rows, len(rows))
        one, two = rng.normal(means, sds)
        percepts[:2] = np.where(rng.random(len(rows)) < chance_of_one, one, two)
    percepts[:2] += rows["sigma_motor"] * rng.normal(size=shape)
    return percepts
