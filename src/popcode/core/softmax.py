"""Rows of log-weights to probabilities, in SIMD loops."""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from .checks import Floats, Indices
from .compiled import compiled

SMALLEST_LOG = -708.0  # below this, exp() leaves the normal float64 range, and we return zero

_L1_CELLS = 2048
_ROUNDER = 1.5 * 2.0**52  # adding this leaves the nearest integer in the low bits
_LOG2_E = 1 / math.log(2)
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_TAYLOR = tuple(1 / math.factorial(k) for k in range(13))


@intrinsic
def _power_of_two(_: Any, rounded: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integer = context.get_value_type(types.int64)
        exponent = builder.add(builder.bitcast(arguments[0], integer), integer(1023))
        return builder.bitcast(builder.shl(exponent, integer(52)), arguments[0].type)

    return types.float64(types.float64), generate


@compiled
def exp(x: float) -> float:
    """``exp(x)`` for x up to 709, to about an ulp. Unlike libm's, a loop over it uses SIMD."""
    rounded = x * _LOG2_E + _ROUNDER
    n = rounded - _ROUNDER
    r = x - n * _LN2_HIGH - n * _LN2_LOW
    c, r2 = _TAYLOR, r * r
    r4 = r2 * r2
    low = c[1] + c[2] * r + (c[3] + c[4] * r) * r2
    middle = c[5] + c[6] * r + (c[7] + c[8] * r) * r2
    high = c[9] + c[10] * r + (c[11] + c[12] * r) * r2
    value = (1.0 + r * (low + r4 * (middle + r4 * high))) * _power_of_two(rounded)
    return 0.0 if x < SMALLEST_LOG else value


@compiled(fastmath=("nnan", "nsz", "reassoc"))
def _subtract_peaks(rows: Floats, log_prior: Floats, peaks: Floats) -> None:
    for i in range(rows.shape[0]):
        peak = -1e308
        for j in range(rows.shape[1]):
            value = rows[i, j] + log_prior[j]
            peak = value if value > peak else peak
        for j in range(rows.shape[1]):
            rows[i, j] += log_prior[j] - peak
        peaks[i] = peak


@compiled(fastmath=("nsz", "reassoc"))
def _scale_rows(rows: Floats, log_evidence: Floats, zeros: Indices) -> None:
    for i in range(rows.shape[0]):
        total, count = 0.0, 0
        for j in range(rows.shape[1]):
            total += rows[i, j]
            count += rows[i, j] == 0
        scale = 1.0 / total
        for j in range(rows.shape[1]):
            rows[i, j] *= scale
        log_evidence[i] += math.log(total)
        zeros[i] = count


@compiled
def normalize_into(tile: Floats, log_prior: Floats, log_evidence: Floats, zeros: Indices) -> None:
    """:func:`normalize` for compiled callers. It also counts each row's zeros."""
    step = max(_L1_CELLS // tile.shape[1], 1)
    for start in range(0, len(tile), step):
        rows = tile[start : start + step]
        _subtract_peaks(rows, log_prior, log_evidence[start : start + step])
        values = rows.reshape(rows.size)  # one long loop, since short rows would waste SIMD lanes
        for k in range(values.size):
            values[k] = exp(values[k])
        _scale_rows(rows, log_evidence[start : start + step], zeros[start : start + step])


def check_possible(log_evidence: Floats) -> None:
    if not log_evidence.min(initial=0.0) > -np.inf:
        raise ValueError(
            "A sample is impossible at every point: its likelihood is zero, or out of float64's range, "
            "wherever the prior is not zero."
        )


def normalize(tile: Floats, log_prior: Floats) -> Floats:
    """Turn C-ordered rows of log-likelihoods into posteriors, in place. Returns each row's log evidence."""
    log_evidence = np.empty(len(tile))
    normalize_into(tile, log_prior, log_evidence, np.empty(len(tile), dtype=np.intp))
    check_possible(log_evidence)
    return log_evidence


def safe_log(values: Floats) -> Floats:
    """The logarithm, with -inf for zero and no warning."""
    with np.errstate(divide="ignore"):
        return np.log(values)
