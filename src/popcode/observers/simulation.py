"""Reports drawn trial by trial, by giving noisy measurements to the observer."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import Floats, Indices
from .layout import ParameterLayout
from .perception import Perceiver, between, noiseless_posterior, sharing_beliefs, situations
from .recalibration import drawn_shifts
from .responses import ChoiceReports, Responses
from .senses import measure
from .spec import ObserverSpec
from .trials import REPORTS, answerable, answered

_SAME_OR_DIFFERENT = ChoiceReports((0.0, 1.0), boundary=0.5)


def questions_to_answer(trials: pd.DataFrame) -> np.ndarray:
    """The questions that have answers; or else an empty column; or else both positions: (3, trials)."""
    has_column = np.array([name in trials for name in REPORTS])
    if has_column.any() and (asked := answered(trials)).any():
        return asked
    return answerable(trials) & (has_column if has_column.any() else np.array([True, True, False]))[:, None]


def noise_generator(random_state: Any) -> np.random.Generator:
    """Seeded at one remove, or the noise would repeat stimuli that a user drew with the same seed."""
    return np.random.default_rng(np.random.default_rng(random_state).integers(2**63))


def draw_reports(
    spec: ObserverSpec,
    layout: ParameterLayout,
    values: Floats,
    trials: pd.DataFrame,
    condition: Indices,
    asked: np.ndarray,
    random_state: Any,
) -> pd.DataFrame:
    """A copy of ``trials``, which are each in a ``condition``, with the answers to what is ``asked``."""
    rng = noise_generator(random_state)
    table, groups = layout.table(values), sharing_beliefs(spec, layout)
    at, z = situations(spec, table), rng.normal(size=(2, len(condition)))
    if spec.recalibration:  # each trial is then a condition of its own
        at["mean_a"] += drawn_shifts(spec, table, at, groups, z)
    percepts = np.full(asked.shape, np.nan)
    for group in groups:
        if (rows := np.flatnonzero(asked.any(axis=0) & np.isin(condition, group))).size:
            perceiver = Perceiver(spec, table, at, group)
            percepts[:, rows] = _draw_percepts(perceiver, at.take(condition[rows]), z[:, rows], rng)
    return with_reports(trials, percepts, asked, spec.responses, at["lapse"][condition], rng)


def with_reports(
    trials: pd.DataFrame,
    percepts: Floats,
    asked: np.ndarray,
    positions: Responses,
    lapse: float | Floats,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """A copy of ``trials`` that reports the (3, trials) ``percepts`` where they are ``asked``, or guesses."""
    reports: dict[str, Any] = {name: np.nan for name in REPORTS if name in trials}
    for question in np.flatnonzero(asked.any(axis=1)):
        responses = _SAME_OR_DIFFERENT if REPORTS[question] == "report_common" else positions
        lapses = rng.random(len(trials)) < lapse
        percepts[question, lapses] = responses.guess(lapses.sum(), rng)
        reports[REPORTS[question]] = np.where(asked[question], responses.report(percepts[question]), np.nan)
    return trials.assign(**reports)


def _draw_percepts(perceiver: Perceiver, at: np.ndarray, z: Floats, rng: np.random.Generator) -> Floats:
    """Two positions with motor noise, and "same" or "different". A trial's three answers share its noise."""
    draws = partial(np.random.default_rng, rng.integers(2**63))
    percepts = perceiver(at, measure(at, z, perceiver.spec.period), draws)
    percepts[2] = between(percepts[2], at, "same")
    if perceiver.spec.readout == "posterior":
        chance_of_one, means, sds = noiseless_posterior(perceiver.model, at)
        percepts[:2] = np.where(rng.random(z.shape) < chance_of_one, *rng.normal(means, sds))
    percepts[:2] += at["bias"] + at["sigma_motor"] * rng.normal(size=z.shape)
    return percepts
