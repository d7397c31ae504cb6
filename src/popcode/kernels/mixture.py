"""The probability of a trial's reports of position, if its estimates are a mixture of Gaussians.

A mixture has a column for each component. Its rows are the weight, and the mean and variance of the first
estimate. With two reports, the second estimate's mean and variance follow, and then the covariance.
"""

import math

import numpy as np

from . import Floats
from .compiled import SUMS, compiled
from .normal import bivariate_cdf, normal_cdf, normal_pdf
from .simd import exp, larger

ONE_REPORT, TWO_REPORTS = 3, 6  # the rows of a mixture
# For each of up to two reports: the ``low`` and ``high`` of the positions that give it, which are equal if it
# is continuous; its probability, or density, on a lapse; and its number among the choices.
ANSWER = np.dtype([("low", "f8", 2), ("high", "f8", 2), ("guess", "f8", 2), ("choice", np.intp, 2)])


@compiled
def add_probabilities(
    mixture: Floats, answers: np.ndarray, motor_sd: float, lapse: float, period: float, out: Floats
) -> None:
    """Add Σ weight × E[Π ((1 - lapse) p(report | estimate) + lapse × guess)] to ``out``, for each answer.

    The product is over the reports, and an answer is an `ANSWER`. A position is the estimate plus motor
    noise. ``period`` is 0 on a line.
    """
    weights, has_two, attentive = mixture[0], len(mixture) == TWO_REPORTS, 1 - lapse
    if has_two and motor_sd == 0 and len(weights) > 1 and len(answers) and is_choice(answers[0]):
        chances = _choices_on_lines(mixture, answers, period)
    else:
        chances = _chances(mixture, answers, motor_sd, period)
    mass = total(weights)
    for i in range(len(answers)):
        guess, one, two, both = answers[i]["guess"], chances[i, 0], chances[i, 1], chances[i, 2]
        if has_two:
            out[i] += attentive**2 * both + attentive * lapse * (one * guess[1] + two * guess[0])
            out[i] += lapse**2 * guess[0] * guess[1] * mass
        else:
            out[i] += attentive * one + lapse * guess[0] * mass


@compiled
def is_choice(answer: np.void) -> bool:
    """Whether an answer's reports are choices, and not continuous."""
    return answer["low"][0] < answer["high"][0]


@compiled
def _chances(mixture: Floats, answers: np.ndarray, motor_sd: float, period: float) -> Floats:
    """Without lapses, the probability of each answer's first report, of its second, and of both."""
    weights, has_two, chances = mixture[0], len(mixture) == TWO_REPORTS, np.zeros((len(answers), 3))
    scale_1 = _inverse_sds(mixture[2], motor_sd)
    scale_2 = _inverse_sds(mixture[4], motor_sd) if has_two else scale_1
    # Allocated once, since under a linear model that would cost more than an answer's arithmetic
    shape = 1 + (len(answers) > 0 and is_choice(answers[0])), len(weights)
    z_1, terms = np.empty(shape), np.empty(len(weights))
    z_2 = np.empty(shape) if has_two else z_1
    for i in range(len(answers)):
        low, high = answers[i]["low"], answers[i]["high"]
        _fill_z_scores(z_1, low[0], high[0], mixture[1], scale_1, period)
        chances[i, 0] = _one_report(weights, z_1, scale_1, terms)
        if has_two:
            _fill_z_scores(z_2, low[1], high[1], mixture[3], scale_2, period)
            chances[i, 1] = _one_report(weights, z_2, scale_2, terms)
            if is_choice(answers[i]):
                chances[i, 2] = _two_choices(weights, z_1, z_2, scale_1, scale_2, mixture[5])
            else:
                chances[i, 2] = _two_densities(weights, z_1[0], z_2[0], scale_1, scale_2, mixture[5], terms)
    return chances


@compiled
def _inverse_sds(variances: Floats, motor_sd: float) -> Floats:
    scales = np.empty(len(variances))
    for j in range(len(scales)):
        scales[j] = 1 / math.sqrt(max(variances[j], 1e-100) + motor_sd * motor_sd)
    return scales


@compiled
def _fill_z_scores(z: Floats, low: float, high: float, means: Floats, scales: Floats, period: float) -> None:
    """Of a continuous report, (1, components), or of the two ends of a choice, (2, components).

    On a circle, each mean is first moved by whole turns to be near the report.
    """
    middle = (low + high) / 2 if period else 0.0
    turns = 1 / period if period else 0.0
    for end in range(len(z)):
        row, edge = z[end], high if end else low
        for j in range(len(means)):
            row[j] = (edge - means[j] - period * np.rint((middle - means[j]) * turns)) * scales[j]


@compiled
def _one_report(weights: Floats, z: Floats, scales: Floats, terms: Floats) -> float:
    """Σ weight × φ(z) / sd, or Σ weight × (Φ(high) - Φ(low)). ``terms`` is scratch space."""
    low, high = z[0], z[-1]
    if len(z) == 1:
        for j in range(len(terms)):
            terms[j] = weights[j] * scales[j] * normal_pdf(low[j])
    else:
        for j in range(len(terms)):  # a span above zero is mirrored into the lower tail, where Φ is exact
            terms[j] = weights[j] * (normal_cdf(min(high[j], -low[j])) - normal_cdf(min(low[j], -high[j])))
    return total(terms)


@compiled
def _two_densities(
    weights: Floats,
    z_1: Floats,
    z_2: Floats,
    scale_1: Floats,
    scale_2: Floats,
    covariances: Floats,
    terms: Floats,
) -> float:
    """Σ weight × the bivariate normal density. ``terms`` is scratch space."""
    for j in range(len(terms)):
        scale = scale_1[j] * scale_2[j]
        correlation = covariances[j] * scale
        precision = 1 / max(1 - correlation * correlation, 1e-14)
        square = z_1[j] ** 2 + (z_2[j] - correlation * z_1[j]) ** 2 * precision
        terms[j] = weights[j] * scale * math.sqrt(precision) * exp(-0.5 * square)
    return total(terms) / (2 * math.pi)


@compiled
def _two_choices(
    weights: Floats, z_1: Floats, z_2: Floats, scale_1: Floats, scale_2: Floats, covariances: Floats
) -> float:
    """Σ weight × the bivariate normal's mass in a rectangle."""
    result = 0.0
    for j in range(len(weights)):
        if max(z_1[0, j], z_2[0, j], -z_1[1, j], -z_2[1, j]) < 7:  # otherwise the rectangle is out of reach
            correlation = covariances[j] * scale_1[j] * scale_2[j]
            for m in range(2):
                for n in range(2):
                    corner = weights[j] * bivariate_cdf(z_1[m, j], z_2[n, j], correlation)
                    result += corner if m == n else -corner
    return max(result, 0.0)


@compiled
def _choices_on_lines(mixture: Floats, answers: np.ndarray, period: float) -> Floats:
    """`_chances` for two choices, where each component is so narrow that its estimates vary along one line.

    A choice is then an interval of that line's quantiles, and two are made together where theirs overlap.
    """
    weights, chances, n_choices = mixture[0], np.empty((len(answers), 3)), 0
    for answer in answers:
        n_choices = max(n_choices, answer["choice"][0] + 1, answer["choice"][1] + 1)
    intervals, alone = np.empty((2, n_choices, 2, len(weights))), np.full((2, n_choices), -1.0)
    z = np.empty((2, len(weights)))
    for k in range(2):
        scales = _inverse_sds(mixture[2 * k + 2], 0.0)
        for answer in answers:
            choice = answer["choice"][k]
            if alone[k, choice] < 0:  # no earlier answer had it
                _fill_z_scores(z, answer["low"][k], answer["high"][k], mixture[2 * k + 1], scales, period)
                low, high = intervals[k, choice, 0], intervals[k, choice, 1]
                for j in range(len(weights)):
                    start, end = normal_cdf(z[0, j]), normal_cdf(z[1, j])
                    low[j], high[j] = (1 - end, 1 - start) if k * mixture[5, j] < 0 else (start, end)
                alone[k, choice] = _overlap(weights, intervals[k, choice], intervals[k, choice])
    for i in range(len(answers)):
        first, second = answers[i]["choice"][0], answers[i]["choice"][1]
        chances[i, 0], chances[i, 1] = alone[0, first], alone[1, second]
        chances[i, 2] = _overlap(weights, intervals[0, first], intervals[1, second])
    return chances


@compiled(fastmath=SUMS)
def _overlap(weights: Floats, one: Floats, two: Floats) -> float:
    """Σ weight × the length that two intervals share. Each is (low or high, components)."""
    result = 0.0
    for j in range(len(weights)):
        result += weights[j] * larger(-larger(-one[1, j], -two[1, j]) - larger(one[0, j], two[0, j]), 0.0)
    return result


@compiled(fastmath=SUMS)
def total(terms: Floats) -> float:
    """The sum. It stands apart because the reordering that it allows would undo the rounding in ``exp``."""
    result = 0.0
    for i in range(len(terms)):
        result += terms[i]
    return result
