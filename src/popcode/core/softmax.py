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


@compiled(fastmath=("contract", "nsz", "reassoc"))
def normalize_into(tile: Floats, log_prior: Floats, log_evidence: Floats, zeros: Indices) -> None:
    """`normalize` for compiled callers. It also counts each row's zeros."""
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
