"""What an observer makes of its measurements, and the closed forms for constant noise and a normal prior.

The *percepts* at a pair of measurements are five numbers: the evidence by which the observer judges the
number of sources, its audio and visual estimate if it fuses, and those if it doesn't.
"""

import math

import numpy as np

from . import Floats
from .causal import alone, conflict, ratio_without_conflict
from .compiled import compiled
from .mixture import ONE_REPORT, TWO_REPORTS
from .normal import normal_cdf
from .quadrature import logistic

EVIDENCE, FUSED, SEPARATE = 0, 1, 3  # rows of the percepts. Add the sense, 0 or 1, to the last two
N_PERCEPTS = 5

# An observer's rule: it always takes the "fused" estimates, mixes the separate ones into them, takes them in
# a range of the evidence, or takes them by chance.
ALWAYS, AVERAGING, SELECTION, MATCHING = range(4)
# Its evidence: log(p(x | C=1) / p(x | C=2)), x_a - x_v, or the difference of its two estimates
LOG_RATIO, DISPARITY, GAP = range(3)

# All that the reports in one condition depend on
SITUATION = np.dtype(
    [
        (name, np.float64)
        for name in (
            *("mean_a", "mean_v", "sd_a", "sd_v"),  # of the measurements. An absent cue's are 0
            *("a", "v", "p", "mu_p"),  # the variances that the observer assumes, and its prior's mean
            *("o", "d"),  # the variances of the ridge prior whose estimates are the "fused" ones
            "is_linear",  # whether those are the only estimates
            *("fuse_low", "fuse_high", "same_low", "same_high"),  # the evidence for fusing, and for "same"
            *("bias", "sigma_motor", "lapse"),
        )
    ]
)


@compiled
def gaussian_percepts(at: np.void, rule: int, evidence: int, x_a: Floats, x_v: Floats) -> Floats:
    """The percepts at each pair of measurements, (5, pairs). Averaging's are given as the fused ones."""
    a, v, p, mu_p = at["a"], at["v"], at["p"], at["mu_p"]
    (a_by_a, a_by_v), (v_by_a, v_by_v) = _weights(at)
    log_ratio, (by_a, by_v) = math.log(ratio_without_conflict(a, v, p)), _gap_weights(at, evidence)
    out = np.empty((N_PERCEPTS, len(x_a)))
    for j in range(len(x_a)):
        x, y = x_a[j] - mu_p, x_v[j] - mu_p
        out[EVIDENCE, j] = (
            log_ratio - conflict(x, y, a, v, p) if evidence == LOG_RATIO else by_a * x + by_v * y
        )
    for sense in range(2):
        fused, separate, own = out[FUSED + sense], out[SEPARATE + sense], x_v if sense else x_a
        of_a, of_v, variance = (v_by_a, v_by_v, v) if sense else (a_by_a, a_by_v, a)
        for j in range(len(x_a)):
            fused[j] = mu_p + of_a * (x_a[j] - mu_p) + of_v * (x_v[j] - mu_p)
            separate[j] = mu_p + alone(own[j] - mu_p, variance, p)[0]
    if rule == AVERAGING:
        c = logistic(out[EVIDENCE], at["fuse_low"])
        for sense in range(2):
            fused, separate = out[FUSED + sense], out[SEPARATE + sense]
            for j in range(len(x_a)):
                fused[j] = c[j] * fused[j] + (1 - c[j]) * separate[j]
    return out


@compiled
def linear_mixture(at: np.void, first: int, second: int) -> Floats:
    """Estimates that are weighted sums of the cues are one Gaussian. ``second`` is -1 for one report."""
    one, two = _weights(at)[first], _weights(at)[second]
    mixture = np.ones((ONE_REPORT if second < 0 else TWO_REPORTS, 1))
    mixture[1, 0], mixture[2, 0] = at["mu_p"] + _mean(at, one), _covariance(at, one, one)
    if second >= 0:
        mixture[3, 0], mixture[4, 0] = at["mu_p"] + _mean(at, two), _covariance(at, two, two)
        mixture[5, 0] = _covariance(at, one, two)
    return mixture


@compiled
def linear_chance_of_same(at: np.void, evidence: int) -> float:
    """A disparity or a gap is Gaussian too."""
    weights = _gap_weights(at, evidence)
    mean, sd = _mean(at, weights), math.sqrt(_covariance(at, weights, weights) + 1e-200)
    return normal_cdf((at["same_high"] - abs(mean)) / sd) - normal_cdf((at["same_low"] - abs(mean)) / sd)


@compiled
def posterior_mixture(at: np.void, sense: int) -> Floats:
    """One source's posterior at the noiseless cues: c × the fused one + (1 - c) × the separate one."""
    a, v, p, mu_p = at["a"], at["v"], at["p"], at["mu_p"]
    x, y, weights = at["mean_a"] - mu_p, at["mean_v"] - mu_p, _weights(at)[sense]
    log_odds = math.log(ratio_without_conflict(a, v, p)) - conflict(x, y, a, v, p) - at["fuse_low"]
    c = 1.0 if at["is_linear"] else 1 / (1 + math.exp(min(-log_odds, 700.0)))
    mixture, (mean, variance) = np.empty((ONE_REPORT, 2)), alone(y, v, p) if sense else alone(x, a, p)
    mixture[0, 0] = c
    mixture[1, 0] = mu_p + _mean(at, weights)
    mixture[2, 0] = weights[sense] * (v if sense else a)
    mixture[0, 1], mixture[1, 1], mixture[2, 1] = 1 - c, mu_p + mean, variance
    return mixture


Weights = tuple[float, float]  # of the audio and the visual cue, each measured from the prior's mean


@compiled
def _weights(at: np.void) -> tuple[Weights, Weights]:
    """For each sense's estimate under the ridge prior."""
    a, v, o, d = at["a"], at["v"], at["o"], at["d"]
    k = 1 / (2 * d * o + 2 * a * v + (a + v) * (d + o))
    return (k * (2 * d * o + v * (d + o)), k * a * (d - o)), (k * v * (d - o), k * (2 * d * o + a * (d + o)))


@compiled
def _gap_weights(at: np.void, evidence: int) -> Weights:
    (a_by_a, a_by_v), (v_by_a, v_by_v) = _weights(at)
    return (a_by_a - v_by_a, a_by_v - v_by_v) if evidence == GAP else (1.0, -1.0)


@compiled
def _mean(at: np.void, weights: Weights) -> float:
    return weights[0] * (at["mean_a"] - at["mu_p"]) + weights[1] * (at["mean_v"] - at["mu_p"])


@compiled
def _covariance(at: np.void, one: Weights, two: Weights) -> float:
    return one[0] * two[0] * at["sd_a"] ** 2 + one[1] * two[1] * at["sd_v"] ** 2
