"""The probability of each report, given a model and one row of parameters for each kind of trial."""

import math

import numpy as np

from ..core.checks import Floats, Indices
from ..kernels.compiled import compiled
from ..kernels.simd import log
from . import equations, quadrature
from .normal import normal_cdf, normal_mass, normal_pdf, probabilities, smaller_tails

FORCED, SEGREGATION, RIDGE, AVERAGING, SELECTION, MATCHING = range(6)  # in the order of MODEL_NAMES
REPORT_AUDIO, REPORT_VISUAL, REPORT_COMMON = range(3)

# A row of parameters. PRIOR is sigma_p or the ridge's sigma_d; COUPLING is p_common or its sigma_o.
AUDIO, VISUAL, GAIN, SIGMA_A, SIGMA_V, MU, PRIOR, COUPLING, MOTOR, CRITERION, LAPSE = range(11)
NEUTRAL = (0.0, 0.0, 1.0, math.inf, math.inf, 0.0, math.inf, 0.0, 0.0, 0.0, 0.0)  # where a slot has no use

SMALLEST = 1e-300  # the probability of a report that the model rules out


@compiled
def _linear(kind: int, x: float, y: float, a: float, v: float, row: Floats) -> tuple[float, float]:
    """The posterior mean and variance under a model, or a limit of one, that is linear in the cues."""
    if kind == RIDGE:
        mean, variance, _ = equations.ridge(x, y, a, v, row[COUPLING], row[PRIOR])
        return mean, variance
    p = equations.precision(row[PRIOR])
    return (
        equations.fused(x, y, a, v, p) if kind == FORCED or row[COUPLING] == 1 else equations.alone(x, a, p)
    )


@compiled
def _is_linear(kind: int, row: Floats) -> bool:
    return kind < AVERAGING or row[COUPLING] == 0 or row[COUPLING] == 1


@compiled
def _cues(row: Floats, question: int) -> tuple[float, float, float, float]:
    """The centered stimuli and the precisions, with the sense that is asked about first."""
    x, y = row[AUDIO] * row[GAIN] - row[MU], row[VISUAL] - row[MU]
    a, v = equations.precision(row[SIGMA_A]), equations.precision(row[SIGMA_V])
    return (y, x, v, a) if question == REPORT_VISUAL else (x, y, a, v)


@compiled
def _gaussian(kind: int, on_posterior: bool, row: Floats, question: int) -> tuple[float, float, float, float]:
    """Of a position that a linear model reports: its mean, one over its sd, and each stimulus's weight."""
    x, y, a, v = _cues(row, question)
    (own, variance), other = _linear(kind, 1.0, 0.0, a, v, row), _linear(kind, 0.0, 1.0, a, v, row)[0]
    if not on_posterior:
        variance = own * own / a + (other * other / v if v > 0 else 0.0)
    audio, visual = (other, own) if question == REPORT_VISUAL else (own, other)
    sharpness = 1 / math.sqrt(variance + row[MOTOR] ** 2)
    return row[MU] + own * x + other * y, sharpness, audio * row[GAIN], visual


@compiled
def _mixture(kind: int, on_posterior: bool, row: Floats, question: int) -> Floats:
    """The same under causal inference, as a mixture of Gaussians."""
    x, y, a, v = _cues(row, question)
    p, p_common, motor = equations.precision(row[PRIOR]), row[COUPLING], row[MOTOR]
    if on_posterior:
        common, mixture = equations.common_cause(x, y, a, v, p, p_common), np.empty((3, 2))
        for k in range(2):
            mean, variance = equations.alone(x, a, p) if k else equations.fused(x, y, a, v, p)
            mixture[0, k] = 1 - common if k else common
            mixture[1, k], mixture[2, k] = mean, 1 / math.sqrt(variance + motor * motor)
        return mixture
    if kind == AVERAGING:
        return quadrature.averaged(x, y, a, v, p, p_common, motor)
    return quadrature.switched(x, y, a, v, p, p_common, motor, kind == MATCHING)


@compiled
def _same(kind: int, row: Floats, question: int) -> float:
    """The chance of "same source". A ridge observer says so when its two estimates are within a criterion."""
    x, y, a, v = _cues(row, question)
    if kind == RIDGE:
        of_x = _linear(kind, 1.0, 0.0, a, v, row)[0] - _linear(kind, 0.0, 1.0, v, a, row)[0]
        of_y = _linear(kind, 0.0, 1.0, a, v, row)[0] - _linear(kind, 1.0, 0.0, v, a, row)[0]
        gap, sd = abs(of_x * x + of_y * y), math.sqrt(of_x * of_x / a + of_y * of_y / v + 1e-200)
        return normal_mass((-row[CRITERION] - gap) / sd, (row[CRITERION] - gap) / sd)
    if _is_linear(kind, row):
        return 1.0 if kind == FORCED else row[COUPLING]
    return quadrature.chance_of_same(
        x, y, a, v, equations.precision(row[PRIOR]), row[COUPLING], kind == MATCHING
    )


@compiled
def _attentive(
    kind: int, on_posterior: bool, row: Floats, question: int, answers: Floats, out: Floats
) -> None:
    """The probability, or density, of each answer on a trial with no lapse."""
    if question == REPORT_COMMON:
        same = _same(kind, row, question)
        for i in range(len(answers)):
            out[i] = same if answers[i, 0] else 1 - same
    elif _is_linear(kind, row):
        mean, sharpness, _, _ = _gaussian(kind, on_posterior, row, question)
        for i in range(len(answers)):
            low, high = (answers[i, 0] - mean) * sharpness, (answers[i, 1] - mean) * sharpness
            out[i] = sharpness * normal_pdf(low) if answers[i, 0] == answers[i, 1] else normal_mass(low, high)
    else:
        probabilities(_mixture(kind, on_posterior, row, question), answers, row[MU], out)


@compiled
def _with_lapse(attentive: float, guess: float, lapse: float) -> float:
    return max((1 - lapse) * attentive + lapse * guess, SMALLEST)


@compiled
def linear_scores(
    kind: int, on_posterior: bool, question: int, answers: Floats,
    table: Floats, condition: Indices, stimuli: Floats,
) -> Floats:  # fmt: skip
    """The log-probability, or log density, of each trial's answer about a position, under a linear model.

    A trial has the row ``table[condition]``, to whose stimuli its own ``stimuli``, (2, trials), add.
    """
    lines = np.empty((len(table), 4))
    for c in range(len(table)):
        lines[c, 0], lines[c, 1], lines[c, 2], lines[c, 3] = _gaussian(kind, on_posterior, table[c], question)
    n = len(answers)
    chances, lows, highs = np.empty(n), np.empty(n), np.empty(n)
    for i in range(n):
        own, audio, visual = np.uintp(condition[i]), stimuli[0, i], stimuli[1, i]
        mean = lines[own, 0] + lines[own, 2] * (audio if audio == audio else 0.0)
        mean += lines[own, 3] * (visual if visual == visual else 0.0)
        chances[i] = sharpness = lines[own, 1]
        lows[i], highs[i] = smaller_tails(
            (answers[i, 0] - mean) * sharpness, (answers[i, 1] - mean) * sharpness
        )
    if n and answers[0, 0] == answers[0, 1]:  # short loops of their own, which use SIMD
        for i in range(n):
            chances[i] *= normal_pdf(lows[i])
    else:
        for i in range(n):
            chances[i] = normal_cdf(highs[i])
        for i in range(n):
            chances[i] -= normal_cdf(lows[i])
    for i in range(n):
        chances[i] = _with_lapse(chances[i], answers[i, 2], table[np.uintp(condition[i]), LAPSE])
    for i in range(n):
        chances[i] = log(chances[i])
    return chances


@compiled
def log_probabilities(
    kind: int,
    on_posterior: bool,
    cells: Indices,
    answers: Floats,
    table: Floats,
    free: Indices,
    nudged: Floats,
    log_p: Floats,
    changes: Floats,
) -> None:
    """Fill ``log_p`` for each answer, and ``changes`` with what nudging each free parameter adds to it.

    A cell is (question, condition, first answer, end of its answers), and an answer is (low, high,
    probability under a lapse). ``free[condition, slot]`` is a parameter's place in ``nudged``, or -1. Each
    slot holds one parameter, so a gradient costs no more when levels or conditions have their own.
    """
    base, moved, row = np.empty(len(answers)), np.empty(len(answers)), np.empty(table.shape[1])
    for cell in range(len(cells)):
        question, c, first = cells[cell, 0], cells[cell, 1], cells[cell, 2]
        own = answers[first : cells[cell, 3]]
        for slot in range(len(row)):
            row[slot] = table[c, slot]
        _attentive(kind, on_posterior, row, question, own, base)
        for i in range(len(own)):
            log_p[first + i] = math.log(_with_lapse(base[i], own[i, 2], row[LAPSE]))
        for slot in range(len(row) if len(nudged) else 0):
            if free[c, slot] < 0 or slot == (MOTOR if question == REPORT_COMMON else CRITERION):
                continue
            row[slot] = nudged[free[c, slot]]
            if slot != LAPSE:
                _attentive(kind, on_posterior, row, question, own, moved)
            for i in range(len(own)):
                after = _with_lapse(base[i] if slot == LAPSE else moved[i], own[i, 2], row[LAPSE])
                changes[first + i, free[c, slot]] = math.log(after) - log_p[first + i]
            row[slot] = table[c, slot]
