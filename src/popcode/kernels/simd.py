"""`exp`, `log`, `larger` and steps on small blocks, in forms that let a compiled loop use SIMD.

A call to the C library's ``exp`` or ``log`` keeps a loop scalar. These are polynomials that LLVM can inline.
Each plain function says what is computed, and is what runs under ``NUMBA_DISABLE_JIT=1``.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, extending, types
from numba.core import cgutils

from .compiled import compiled

intrinsic: Any = extending.intrinsic  # its annotations count the typing context as an argument

SMALLEST_LOG = -708.0  # below this, exp() leaves the normal float64 range, and we return zero
LANES = 8  # values in a vector: two registers with AVX2, and one with AVX-512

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


def exp(x: float) -> float:
    """``exp(x)`` for x up to 709, and zero below `SMALLEST_LOG`."""
    return np.exp(x) * (x >= SMALLEST_LOG)


def log(x: float) -> float:
    """``log(x)`` for x from 1e-307 to 1e307. Zero gives a finite number, so ``0 * log(0)`` is 0."""
    return np.log(x) if x else -1023 * _LN2


def larger(a: float, b: float) -> float:
    """``max`` of two floats that aren't NaN."""
    return max(a, b)


def sum_diagonals(
    weights: Any, sources: Any, first: int, last: int, values: Any, out: Any, at: int, best: Any
) -> None:
    """``out[at + i] = Σ_k weights[k, i] values[sources[k] + i]``, for first ≤ k < last and i < `LANES`.

    Unless ``best`` is None, the sum is a maximum. The number of terms is even, nothing is negative, and all
    arrays are C-ordered.
    """
    terms = weights[first:last] * values[sources[first:last, None] + np.arange(LANES)]
    out[at : at + LANES] = terms.sum(axis=0) if best is None else terms.max(axis=0, initial=0)


@intrinsic
def _sum_diagonals(
    _: Any, weights: Any, sources: Any, first: Any, last: Any, values: Any, out: Any, at: Any, best: Any
) -> Any:
    """Numba turns only long loops into SIMD, so this one is written with vectors."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, start, stop = ir.VectorType(ir.DoubleType(), LANES), arguments[2], arguments[3]

        def address(argument: int, index: Any) -> Any:
            array = context.make_array(signature.args[argument])(context, builder, arguments[argument])
            return builder.gep(array.data, [index])

        def lanes(argument: int, index: Any) -> Any:
            return builder.bitcast(address(argument, index), vector.as_pointer())

        def add(a: Any, b: Any) -> Any:
            if best == types.none:
                return builder.fadd(a, b, flags=["contract"])
            return builder.select(builder.fcmp_ordered(">", a, b), a, b)

        # Two sums, so that one addition needn't wait for the last.
        totals = [cgutils.alloca_once_value(builder, vector([0.0] * LANES)) for _ in range(2)]
        with cgutils.for_range_slice(builder, start, stop, start.type(2)) as (even, _):
            for k, total in zip([even, builder.add(even, start.type(1))], totals, strict=True):
                source = builder.zext(builder.load(address(1, k)), start.type)
                pair = lanes(0, builder.mul(k, start.type(LANES))), lanes(4, source)
                term = builder.fmul(*(builder.load(each, align=8) for each in pair), flags=["contract"])
                builder.store(add(term, builder.load(total)), total)
        builder.store(add(*map(builder.load, totals)), lanes(5, arguments[6]), align=8)
        return context.get_dummy_value()

    return types.none(weights, sources, types.intp, types.intp, values, out, types.intp, best), generate


def multiply_transposed(rows: np.ndarray, i: int, j: int, out: np.ndarray) -> None:
    """Multiply a 4 × 4 block of ``out`` by a transposed one of the four ``rows``. Both are C-ordered."""
    out[i : i + 4, j : j + 4] *= rows[:4, i : i + 4].T


@intrinsic
def _exponent(_: Any, x: Any) -> Any:
    """``floor(log2(x))``, read from the bits of x."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integer, double = context.get_value_type(types.int64), arguments[0].type
        biased = builder.lshr(builder.bitcast(arguments[0], integer), integer(52))
        shifted = builder.bitcast(builder.or_(biased, builder.bitcast(double(2.0**52), integer)), double)
        return builder.fsub(shifted, double(2.0**52 + 1023))

    return types.float64(types.float64), generate


@intrinsic
def _power_of_two(_: Any, rounded: Any) -> Any:
    """``2 ** n``, where ``rounded`` is ``n + _ROUNDER``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integer = context.get_value_type(types.int64)
        exponent = builder.add(builder.bitcast(arguments[0], integer), integer(1023))
        return builder.bitcast(builder.shl(exponent, integer(52)), arguments[0].type)

    return types.float64(types.float64), generate


@intrinsic
def _maxnum(_: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        double = arguments[0].type
        function = builder.module.declare_intrinsic(
            "llvm.maxnum", [double], ir.FunctionType(double, [double] * 2)
        )
        return builder.call(function, arguments, fastmath=("nnan", "nsz"))

    return types.float64(types.float64, types.float64), generate


@intrinsic
def _multiply_transposed(_: Any, rows: Any, i: Any, j: Any, out: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (_, i, j, _), index = arguments, context.get_value_type(types.intp)
        four, order = ir.VectorType(ir.DoubleType(), 4), ir.VectorType(ir.IntType(32), 4)

        def four_at(argument: int, row: Any, column: Any) -> Any:
            matrix = context.make_array(signature.args[argument])(context, builder, arguments[argument])
            at = builder.add(builder.mul(row, builder.extract_value(matrix.shape, 1)), column)
            return builder.bitcast(builder.gep(matrix.data, [at]), four.as_pointer())

        block = [builder.load(four_at(0, index(k), i), align=8) for k in range(4)]
        for _ in range(2):  # interleaving rows that are two apart, twice, transposes them
            halves = order([0, 4, 1, 5]), order([2, 6, 3, 7])
            block = [builder.shuffle_vector(block[k], block[k + 2], half) for k in (0, 1) for half in halves]
        for k, factors in enumerate(block):
            place = four_at(3, builder.add(i, index(k)), j)
            builder.store(builder.fmul(builder.load(place, align=8), factors), place, align=8)

    return types.void(rows, types.intp, types.intp, out), generate


def _exp_series(x: float) -> float:
    rounded = x * (1 / _LN2) + _ROUNDER
    r = x - (rounded - _ROUNDER) * _LN2
    c, r2 = _SERIES, r * r
    r4 = r2 * r2
    low = c[0] + c[1] * r + (c[2] + c[3] * r) * r2
    high = c[4] + c[5] * r + (c[6] + c[7] * r) * r2 + (c[8] + c[9] * r) * r4
    value = (1.0 + r * (low + r4 * high)) * _power_of_two(rounded)
    return 0.0 if x < SMALLEST_LOG else value


def _log_series(x: float) -> float:
    exponent = _exponent(x * _ROOT_2)
    mantissa = x * _power_of_two(_ROUNDER - exponent)  # from √½ to √2
    s = (mantissa - 1) / (mantissa + 1)
    z, c = s * s, _LOG_SERIES
    z2 = z * z
    series = c[0] + c[1] * z + (c[2] + c[3] * z) * z2 + (c[4] + c[5] * z + c[6] * z2) * (z2 * z2)
    return exponent * _LN2 + (2 * s + s * z * series)


if not config.DISABLE_JIT:  # type: ignore[attr-defined]
    exp, log, larger = compiled(_exp_series), compiled(_log_series), _maxnum
    sum_diagonals = _sum_diagonals
    multiply_transposed = _multiply_transposed
