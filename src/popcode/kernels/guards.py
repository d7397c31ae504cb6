"""The loops that look for bad rows in a fit, and for bad channels in a prediction.

A channel *changes* in a row whose value differs from the one before. A dead or stuck one doesn't, whatever
its unit. Comparisons with NaN are false, so a value that wasn't recorded passes every limit.
"""

import math

import numpy as np

from . import Floats
from .compiled import SUMS, compiled
from .simd import larger

WINDOW = 16  # rows whose mean is a level: about one movement, or one pass through a place field
_MEMORY = 32.0  # rows for which a glitch is held against its channel
_FAR = 48.0  # reaches. No one channel adds more to a row's mean, so that takes many to rise
_TRACE = 1e-9  # of suspicion always stays, since denormal numbers are slow
_SUSPECT = 2.5  # the third glitch in quick succession condemns a channel


@compiled(fastmath=SUMS)
def measure_rows(x: Floats, center: Floats, per_reach: Floats, is_sure: Floats, out: Floats) -> None:
    """``out[t] = [mean(min(z, 48)), max(z is_sure)]``, for ``z = |x[t] - center| per_reach``.

    A value that is not finite has z = 0.
    """
    for t in range(len(x)):
        total = most = 0.0
        for i in range(x.shape[1]):
            z = abs(x[t, i] - center[i]) * per_reach[i]
            z = z if z < math.inf else 0.0
            total += z if z < _FAR else _FAR
            most = larger(most, z * is_sure[i])
        out[t, 0], out[t, 1] = total / x.shape[1], most


@compiled
def _widen(values: Floats, scale: float, low: Floats, high: Floats) -> None:
    """Widen ``low`` and ``high`` to hold ``scale * values``, except where that is NaN."""
    for i in range(len(values)):
        value = scale * values[i]
        low[i] = -larger(-low[i], -value if value == value else -math.inf)
        high[i] = larger(high[i], value if value == value else -math.inf)


@compiled
def measure_channels(
    x: Floats, before: Floats, waits: Floats, extremes: Floats, totals: Floats, sums: Floats
) -> None:
    """Each channel's waits and extremes in one block of rows, which follows the row ``before``.

    The rows of ``waits``, from zero, get the rows before the first change, the rows after the last, and the
    longest step from one to the next. ``extremes`` is widened to the least and greatest value, and mean of a
    `WINDOW`. The rows are added to ``totals``, and ``sums`` is scratch. Flags are floats here and below, so
    that the loops use SIMD.
    """
    first, quiet, longest = waits[0], waits[1], waits[2]
    for t in range(len(x)):
        row, earlier, now = x[t], x[t - 1] if t else before, float(t)
        for i in range(len(row)):
            same, never_changed = 1.0 if row[i] == earlier[i] else 0.0, 1.0 if quiet[i] == now else 0.0
            longest[i] = larger(longest[i], (quiet[i] + 1) * (1 - same) * (1 - never_changed))
            first[i] += same * never_changed
            quiet[i] = (quiet[i] + 1) * same
        for i in range(len(row)):
            sums[i] = sums[i] + row[i] if t % WINDOW else row[i]
        _widen(row, 1.0, extremes[0], extremes[1])
        if t % WINDOW == WINDOW - 1:
            _widen(sums, 1 / WINDOW, extremes[2], extremes[3])
        if t % WINDOW == WINDOW - 1 or t == len(x) - 1:
            for i in range(len(row)):
                totals[i] += sums[i]


@compiled(fastmath=SUMS)
def watch_channels(
    x: Floats, lengths: Floats, in_hz: bool, limits: Floats, state: Floats, bad: np.ndarray
) -> int:
    """Mark the values that are ``bad``, and count them. ``state`` carries on to the next call.

    A row is r = ``lengths[t]``, or the last of those, times as long as the fit's. For its count c:

        wild       c - r usual is beyond ± max(r, 1) reach
        quiet      += r if the channel did not change, else = 0
        above      += c - r high_level, held within [0, 2 reach]: a cumulative sum (Page 1954)
        below      += r low_level - c, likewise. A wild value changes neither
        suspicion  = (1 - r / 32) suspicion + (a wild stretch begins)
        bad        wild, or quiet > longest, or above or below > reach, or suspicion > 2.5;
                   or a quarter of the row is wild
    """
    usual, reach, low_level, high_level, longest = limits[0], limits[1], limits[2], limits[3], limits[4]
    before, was_wild, quiet, suspicion = state[0], state[1], state[2], state[3]
    above, below = state[4], state[5]
    n, n_bad = x.shape[1], 0
    for t in range(len(x)):
        row, r = x[t], lengths[min(t, len(lengths) - 1)]
        per_row, kept, stretch = 1.0 if in_hz else 1 / r, max(1 - r / _MEMORY, 0.0), max(1 / r, 1.0)
        n_wild = n_alarms = 0.0
        for i in range(n):
            excess = abs(row[i] * per_row - usual[i])
            wild = 1.0 if (excess > stretch * reach[i]) & (excess < math.inf) else 0.0
            held = larger(kept * suspicion[i], _TRACE) + wild * (1 - was_wild[i])
            suspicion[i], was_wild[i] = held, wild
            n_alarms += 1.0 if held > _SUSPECT else 0.0
            n_wild += wild
        for i in range(n):
            value = row[i] * per_row
            is_plain = abs(value - usual[i]) <= stretch * reach[i]
            up, down = value - high_level[i], low_level[i] - value
            over = -larger(-larger(above[i] + (r * up if is_plain else 0.0), 0.0), -2 * reach[i])
            under = -larger(-larger(below[i] + (r * down if is_plain else 0.0), 0.0), -2 * reach[i])
            above[i], below[i] = over, under
            n_alarms += 1.0 if larger(over, under) > reach[i] else 0.0
        for i in range(n):
            silence = (quiet[i] + r) * (1.0 if row[i] == before[i] else 0.0)
            quiet[i], before[i] = silence, row[i]
            n_alarms += 1.0 if silence > longest[i] else 0.0
        flags, is_artifact = bad[t], n_wild >= max(n / 4, 3)
        if n_wild + n_alarms == 0:
            for i in range(n):
                flags[i] = False
            continue
        for i in range(n):
            is_bad = is_artifact | (was_wild[i] > 0) | (quiet[i] > longest[i]) | (suspicion[i] > _SUSPECT)
            flags[i] = (is_bad | (larger(above[i], below[i]) > reach[i])) & (abs(row[i]) < math.inf)
        for i in range(n):
            n_bad += flags[i]
    return n_bad
