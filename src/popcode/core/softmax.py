"""Rows of log-weights to probabilities, in SIMD loops."""

import math

import numpy as np

from ..kernels.compiled import SUMS, compiled
from ..kernels.simd import SMALLEST_LOG, exp, larger, log
from .checks import Floats, Indices

_SHORT_ROW, _MANY_ROWS = 16, 1000


@compiled(fastmath=SUMS)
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
    loop = _normalize_by_column if n_points <= _SHORT_ROW and n_rows >= _MANY_ROWS else normalize_into
    loop(tile, log_prior, *found)
    check_possible(found[0])
    return found


def safe_log(values: Floats) -> Floats:
    """The logarithm, with -inf for zero and no warning."""
    with np.errstate(divide="ignore"):
        return np.log(values)
