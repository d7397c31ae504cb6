"""The probability of each answer of an attentive observer with one of the built-in fusion models.

    p(answer | s_a, s_v) = ∬ p(answer | x_a, x_v) N(x_a; gain s_a, a) N(x_v; s_v, v) dx_a dx_v

Both loops fill ``out[k, i]`` for the answer ``i`` and the parameters ``tables[k, condition]``. A row of
``cells`` is (question, condition, first answer, end of its answers). A row of ``spans`` is the (low, high) of
the positions that give an answer. They are equal for a continuous report, and both 1 or 0 for "same" or
"different".
"""

import math

import numpy as np

from . import Floats, Indices
from .causal import alone, common_cause, fused
from .compiled import compiled
from .mixture import mixture_probabilities, normal_mass, normal_pdf
from .quadrature import Trial, averaged, chance_of_same, switched

REPORT_AUDIO, REPORT_VISUAL, REPORT_COMMON = range(3)
AVERAGING, SELECTION, MATCHING = range(3)

Parameters = np.void  # a record with a field for each of an observer's parameters


@compiled
def linear_reports(
    is_ridge: bool, on_posterior: bool, tables: np.ndarray, cells: Indices, spans: Floats, out: Floats
) -> None:
    """For the ridge, and for forced fusion and segregation, whose ``p_common`` is 1 and 0."""
    for cell in range(len(cells)):
        question, condition, first, end = cells[cell, 0], cells[cell, 1], cells[cell, 2], cells[cell, 3]
        for k in range(len(tables)):
            _linear(
                is_ridge, on_posterior, tables[k, condition], question, spans[first:end], out[k, first:end]
            )


@compiled
def causal_reports(
    strategy: int, on_posterior: bool, tables: np.ndarray, cells: Indices, spans: Floats, out: Floats
) -> None:
    """For causal inference."""
    for cell in range(len(cells)):
        question, condition, first, end = cells[cell, 0], cells[cell, 1], cells[cell, 2], cells[cell, 3]
        for k in range(len(tables)):
            _causal(
                strategy, on_posterior, tables[k, condition], question, spans[first:end], out[k, first:end]
            )


@compiled
def _linear(
    is_ridge: bool, on_posterior: bool, row: Parameters, question: int, spans: Floats, out: Floats
) -> None:
    """Each estimate is a weighted sum of the cues, so it is Gaussian, and so is the two's difference."""
    s_a, s_v, a, v, p, p_common = _trial(row, question)
    if is_ridge:
        o, d = _variance(row["sigma_o"]), _variance(row["sigma_d"])
    else:  # the ridges that equal forced fusion and segregation
        o, d = (0.0, 2 * p) if p_common == 1 else (p, p)
    k = 1 / (2 * d * o + 2 * a * v + (a + v) * (d + o))
    own, other = k * (2 * d * o + v * (d + o)), k * a * (d - o)

    if question == REPORT_COMMON:
        # A ridge observer says "same" when the two estimates are less than a criterion apart.
        of_a, of_v = 2 * k * o * (d + v), -2 * k * o * (d + a)
        gap, sd = of_a * s_a + of_v * s_v, math.sqrt(of_a**2 * a + of_v**2 * v + 1e-200)
        near = normal_mass((-row["criterion"] - gap) / sd, (row["criterion"] - gap) / sd)
        _same_or_different(near if is_ridge else p_common, spans, out)
        return
    variance = own * a if on_posterior else own**2 * a + other**2 * v
    mean, sd = row["mu_p"] + own * s_a + other * s_v, math.sqrt(variance + row["sigma_motor"] ** 2)
    for i in range(len(spans)):
        low, high = (spans[i, 0] - mean) / sd, (spans[i, 1] - mean) / sd
        out[i] = normal_pdf(low) / sd if spans[i, 0] == spans[i, 1] else normal_mass(low, high)


@compiled
def _causal(
    strategy: int, on_posterior: bool, row: Parameters, question: int, spans: Floats, out: Floats
) -> None:
    trial, motor_sd = _trial(row, question), row["sigma_motor"]
    if trial.p_common == 0 or trial.p_common == 1:  # a trial with one cue has 0
        _linear(np.bool_(False), on_posterior, row, question, spans, out)
    elif question == REPORT_COMMON:
        _same_or_different(chance_of_same(trial, strategy == MATCHING), spans, out)
    else:
        if on_posterior:
            mixture = _posterior(trial, motor_sd)
        elif strategy == AVERAGING:
            mixture = averaged(trial, motor_sd)
        else:
            mixture = switched(trial, motor_sd, strategy == MATCHING)
        mixture_probabilities(mixture, spans, row["mu_p"], out)


@compiled
def _posterior(trial: Trial, motor_sd: float) -> Floats:
    """The two-part posterior at the noiseless cues, widened by motor noise."""
    s_a, s_v, a, v, p, p_common = trial
    c, mixture = common_cause(s_a, s_v, a, v, p, p_common), np.empty((3, 2))
    for k, (mean, variance) in enumerate((fused(s_a, s_v, a, v, p), alone(s_a, a, p))):
        mixture[0, k], mixture[1, k] = 1 - c if k else c, mean
        mixture[2, k] = 1 / math.sqrt(variance + motor_sd**2)
    return mixture


@compiled
def _trial(row: Parameters, question: int) -> Trial:
    """The equations are written for the audio report, so the senses are swapped for the visual one."""
    s_a, s_v = row["audio"] * row["audio_gain"] - row["mu_p"], row["visual"] - row["mu_p"]
    a, v, p = _variance(row["sigma_a"]), _variance(row["sigma_v"]), _variance(row["sigma_p"])
    if question == REPORT_VISUAL:
        s_a, s_v, a, v = s_v, s_a, v, a
    return Trial(s_a, s_v, a, v, p, row["p_common"])


@compiled
def _variance(sd: float) -> float:
    """1e100 stands in for infinity: it gives the same limits, and three of them can be multiplied."""
    return min(sd * sd, 1e100)


@compiled
def _same_or_different(same: float, spans: Floats, out: Floats) -> None:
    for i in range(len(spans)):
        out[i] = same if spans[i, 0] else 1 - same
