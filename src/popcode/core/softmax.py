"""Rows of log-weights to probabilities, in SIMD loops."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types

from .checks import Floats, Indices
from .compiled import compiled

intrinsic: Any = extending.intrinsic  # its annotations count the typing context as an argument

SMALLEST_LOG = -708.0  # below this, exp() leaves the normal float64 range, and we return zero

_SHORT_ROW, _MANY_ROWS = 16, 1000
_ROUNDER = 1.5 * 2.0**52  # adding this leaves the nearest integer in the low bits
_LN2 = math.log(2)
# Chebyshev's fit to (exp(r) - 1) / r for |r| <= ln(2) / 2, in rising powers of r
_SERIES = (
    1.0000000000000013,
    0.5000000000000001,
    0.16666666666615648,
    0.041666666666624164,
    0.008333333367311603,
    0.0013888888917196719,
    0.0001984119064754424,
    2.4801521322368692e-05,
    2.7632640675430236e-06,
    2.7620075879983367e-07,
)
_ROOT_2 = math.sqrt(2)
# The same for (log((1 + s) / (1 - s)) - 2s) / s³, in rising powers of s²
_LOG_SERIES = (
    0.6666666666666667,
    0.3999999999988211,
    0.28571428633207524,
    0.22222210143226936,
    0.18182951315123105,
    0.15329883052047275,
    0.14637204349801575,
)


@intrinsic
def _exponent(_: Any, x: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integer, double = context.get_value_type(types.int64), arguments[0].type
        biased = builder.lshr(builder.bitcast(arguments[0], integer), integer(52))
        shifted = builder.bitcast(builder.or_(biased, builder.bitcast(double(2.0**52), integer)), double)
        return builder.fsub(shifted, double(2.0**52 + 1023))

    return types.float64(types.float64), generate


@intrinsic
def _power_of_two(_: Any, rounded: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integer = context.get_value_type(types.int64)
        exponent = builder.add(builder.bitcast(arguments[0], integer), integer(1023))
        return builder.bitcast(builder.shl(exponent, integer(52)), arguments[0].type)

    return types.float64(types.float64), generate


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    """``max`` of two floats that aren't NaN. Unlike Python's, a running one uses SIMD."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        double = arguments[0].type
        function = builder.module.declare_intrinsic(
            "llvm.maxnum", [double], ir.FunctionType(double, [double] * 2)
        )
        return builder.call(function, arguments, fastmath=("nnan", "nsz"))

    return types.float64(types.float64, types.float64), generate


@compiled
def exp(x: float) -> float:
    """``exp(x)`` for x up to 709, as precise as x itself is. Unlike libm's, a loop over it uses SIMD."""
    rounded = x * (1 / _LN2) + _ROUNDER
    r = x - (rounded - _ROUNDER) * _LN2
    c, r2 = _SERIES, r * r
    r4 = r2 * r2
    low = c[0] + c[1] * r + (c[2] + c[3] * r) * r2
    high = c[4] + c[5] * r + (c[6] + c[7] * r) * r2 + (c[8] + c[9] * r) * r4
    value = (1.0 + r * (low + r4 * high)) * _power_of_two(rounded)
    return 0.0 if x < SMALLEST_LOG else value


@compiled
def log(x: float) -> float:
    """``log(x)`` for a normal float above zero, with SIMD as `exp` has. Zero gives a finite number."""
    exponent = _exponent(x * _ROOT_2)
    mantissa = x * _power_of_two(_ROUNDER - exponent)  # from √½ to √2
    s = (mantissa - 1) / (mantissa + 1)
    z, c = s * s, _LOG_SERIES
    z2 = z * z
    series = c[0] + c[1] * z + (c[2] + c[3] * z) * z2 + (c[4] + c[5] * z + c[6] * z2) * (z2 * z2)
    return exponent * _LN2 + (2 * s + s * z * series)


@compiled(fastmath=("contract", "nsz", "reassoc"))
def normalize_into(tile: Floats, log_prior: Floats, log_evidence: Floats, zeros: Indices) -> None:
    """`normalize_and_count` for compiled callers."""
    for i in range(tile.shape[0]):
        peak, total, count = -1e308, 0.0, 0
        for j in range(tile.shape[1]):
            tile[i, j] += log_prior[j]
            peak = larger(peak, tile[i, j])
        for j in range(tile.shape[1]):
            count += tile[i, j] - peak < SMALLEST_LOG
            tile[i, j] = exp(tile[i, j] - peak)
            total += tile[i, j]
        scale = 1.0 / total
        for j in range(tile.shape[1]):
            tile[i, j] *= scale
        log_evidence[i], zeros[i] = peak + math.log(total), count


@compiled(fastmath=("contract", "nsz"))
def _normalize_by_column(tile: Floats, log_prior: Floats, log_evidence: Floats, zeros: Indices) -> None:
    """The same with SIMD across rows, which are too short for it."""
    n_rows, n_points = tile.shape
    scratch = np.empty((n_points + 3, 128))  # a row for each point, then the peaks, totals and zeros
    peak, total, count = n_points, n_points + 1, n_points + 2
    for first in range(0, n_rows, 128):
        at, n = np.uintp(first), np.uintp(min(128, n_rows - first))
        for i in range(n):
            scratch[peak, i], scratch[total, i], scratch[count, i] = -1e308, 0.0, 0.0
        for j in range(n_points):
            for i in range(n):
                scratch[j, i] = value = tile[at + i, j] + log_prior[j]
                scratch[peak, i] = larger(scratch[peak, i], value)
        for j in range(n_points):
            for i in range(n):
                scratch[j, i] = value = exp(scratch[j, i] - scratch[peak, i])
                scratch[total, i] += value
                scratch[count, i] += 0.0 if value else 1.0
        for i in range(n):
            value = scratch[total, i]
            log_evidence[at + i] = scratch[peak, i] + (log(value) if value > 0 else -np.inf)
            scratch[total, i], zeros[at + i] = 1 / value, np.int32(scratch[count, i])
        for j in range(n_points):
            for i in range(n):
                tile[at + i, j] = scratch[j, i] * scratch[total, i]


@compiled
def most_probable(tile: Floats, log_prior: Floats) -> tuple[Indices, Floats]:
    """Each row's best point, given log-likelihoods; and its log-likelihood plus its log prior."""
    points, peaks = np.empty(len(tile), dtype=np.intp), np.empty(len(tile))
    for i in range(len(tile)):
        peak, best = -np.inf, tile.shape[1]
        for j in range(tile.shape[1]):
            peak = larger(peak, tile[i, j] + log_prior[j])
        for j in range(tile.shape[1]):
            best = min(best, j if tile[i, j] + log_prior[j] == peak else tile.shape[1])
        points[i], peaks[i] = best, peak if best < tile.shape[1] else np.nan
    return points, peaks


@compiled
def _all_finite(values: Floats) -> bool:
    count = 0
    for i in range(len(values)):
        count += abs(values[i]) < np.inf
    return count == len(values)


def check_possible(log_evidence: Floats) -> None:
    if not _all_finite(log_evidence.ravel()):
        raise ValueError(
            "A sample is impossible at every point: its likelihood is zero, or out of float64's range, "
            "wherever the prior is not zero."
        )


def normalize(tile: Floats, log_prior: Floats) -> Floats:
    """Turn C-ordered rows of log-likelihoods into posteriors, in place. Returns each row's log evidence."""
    return normalize_and_count(tile, log_prior)[0]


def normalize_and_count(tile: Floats, log_prior: Floats) -> tuple[Floats, Indices]:
    """As `normalize`, and also each row's number of zeros."""
    n_rows, n_points = tile.shape
    found = np.empty(n_rows), np.empty(n_rows, dtype=np.intp)
    (_normalize_by_column if n_points <= _SHORT_ROW and n_rows >= _MANY_ROWS else normalize_into)(
        tile, log_prior, *found
    )
    check_possible(found[0])
    return found


def safe_log(values: Floats) -> Floats:
    """The logarithm, with -inf for zero and no warning."""
    with np.errstate(divide="ignore"):
        return np.log(values)
