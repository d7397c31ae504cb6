"""Lost tracking: the stand-ins, such as 65535, -1 or (0, 0), that a tracker writes in place of NaN."""

import numpy as np

from ...core.checks import Floats, Indices

_LEAST_ROWS = 10
_GAP = 3.0  # times as far from the median as any real value: the whole range would fit between
_FEW_LEVELS, _GAP_AMONG_LEVELS = 32, 30.0  # a design's levels may lie on a log scale, a factor of 10 apart
_TAIL_ROWS = 20  # the farthest real values, whose spread shows how long the tail is
_RARE = 0.02  # of the rows. More are a real cluster, unless most hold one and the same value
_STRAY = 3  # rows, which are too few to be a condition of their own
_LEAP = 4.0  # times the steps beside it
_LEAST_HELD = 5  # rows that a stand-in within the range must fill, to be told from a quick turn
_NEAREST = 0.1  # the share of a path that is nearest to a value, from where it may really get there
_MOST_ROWS = 2**12  # that set a scale
# What programs write for "none", with either sign: all nines, and the ends of the integer types
_CODES = [10**n - 1 for n in range(2, 10)] + [2**n - 1 for n in (8, 10, 12, 15, 16, 31, 32)] + [2**15, 2**31]


def without_lost(y: Floats, usable: np.ndarray | bool = True) -> tuple[Floats, Indices]:
    """(samples, dims) targets with NaN for each stand-in among the ``usable`` rows; and those rows."""
    known = np.flatnonzero(np.isfinite(y).all(axis=1) & usable)
    if len(known) < _LEAST_ROWS:
        return y, known[:0]
    values = y if len(known) == len(y) else y[known]
    is_lost = np.zeros(len(values), dtype=bool)
    for column in values.T:
        is_lost |= _is_far_out(column) | _is_minus_one(column)
    is_lost[~is_lost] = _is_leapt_to(values[~is_lost] if is_lost.any() else values)
    if (lost := known[is_lost]).size:
        y = y.copy()
        y[lost] = np.nan
    return y, lost


def _is_far_out(values: Floats) -> np.ndarray | bool:
    """Values beyond a wide gap. The longer the tail of the others is, the wider the gap must be."""
    some = values[:: len(values) // _MOST_ROWS + 1]
    center = np.median(some)
    distances = np.abs(values - center)
    bulk = np.median(np.abs(some[some != center] - center)) if np.ptp(some) else 0
    if not distances.max() > _GAP * bulk > 0:
        return False
    tail = np.sort(distances[distances >= bulk])
    for last in np.flatnonzero(tail[1:] > _GAP * tail[:-1]).tolist():
        is_far, gap = distances > tail[last], tail[last + 1] / tail[last]
        far = values[is_far]
        if np.isin(np.abs(far), _CODES).all():
            return is_far
        if (far == 0).any():  # none of a quantity, such as a stop or a blank. Only a path shows otherwise
            continue
        stretch = min(tail[last] / bulk, (tail[last] / tail[max(last - _TAIL_ROWS, 0)]) ** 2)
        near = values[~is_far]
        if len(np.unique(near)) <= _FEW_LEVELS:  # a value that was presented again is one more level
            needed = _GAP_AMONG_LEVELS ** (2 if np.count_nonzero(distances == tail[last + 1]) > 1 else 1)
        elif len(far) > _STRAY and np.median(np.abs(np.diff(near))) > bulk / 2:  # trials, and no path
            needed = max(_GAP_AMONG_LEVELS, stretch)
        else:
            needed = stretch
        n_varied = np.count_nonzero(far != np.median(far))
        if gap > needed and n_varied <= max(_RARE * len(values), len(far) / 2, _STRAY):
            return is_far
    return False


def _is_minus_one(values: Floats) -> np.ndarray | bool:
    """-1 for a quantity that takes many values and no other negative one, unless it counts down to -1."""
    if not (is_it := values == -1).any() or np.count_nonzero(values < 0) > np.count_nonzero(is_it):
        return False
    beside = values[np.convolve(is_it, [1, 1, 1], "same") > 0]
    return is_it if beside.max() > 1 and len(np.unique(values)) > _FEW_LEVELS else False


def _is_leapt_to(y: Floats) -> np.ndarray:
    """The one value that a smooth path reaches and leaves only by leaps, unless it really goes there."""
    nothing, steps = np.zeros(len(y), dtype=bool), _lengths(np.diff(y, axis=0))
    moves = np.flatnonzero(steps)
    if len(moves) < _FEW_LEVELS:
        return nothing
    # For each stay at one value: the lesser of the steps into and out of it, and the greater next to those
    steps, starts = np.pad(steps[moves], 2, constant_values=np.nan), np.r_[0, moves + 1]
    leaps, beside = np.fmin(steps[1:-2], steps[2:-1]), np.fmax(steps[:-3], steps[3:])
    if not (is_leap := leaps > _LEAP * beside).any():
        return nothing
    n_rows = np.diff(starts, append=len(y))
    candidates, which = np.unique(y[starts[is_leap]], axis=0, return_inverse=True)
    n_held = np.bincount(which.ravel(), n_rows[is_leap])
    is_code = np.asarray(np.isin(candidates, [0, -1]).all(axis=1))
    best = (n_held + _LEAST_HELD * is_code).argmax()
    if n_held[best] < _LEAST_HELD and not is_code[best]:
        return nothing
    is_it = np.asarray((y == candidates[best]).all(axis=1))
    usual_step, stays, path = np.nanmedian(steps), is_it[starts], y[~is_it]
    spread, leap = path.std(axis=0).sum(), np.median(leaps[stays])
    is_smooth = _LEAP * usual_step < spread
    always_leaps = leap > max(_LEAP * np.nanmedian(beside[stays]), _LEAP * usual_step, spread / 2)
    if not (is_smooth and always_leaps and is_it.mean() < 0.5):
        return nothing
    offsets = path - candidates[best]
    if np.count_nonzero(stays) > 2 and np.mean(_lengths(offsets) < leap) < _NEAREST:
        return nothing  # a speed that is cut off at a threshold, or a sweep that starts from silence
    if is_code[best] and ((offsets > 0).all(axis=0) | (offsets < 0).all(axis=0)).any():
        return is_it
    return (
        is_it if n_held[best] >= _LEAST_HELD and _goes_on_unseen(y, starts[stays], n_rows[stays]) else nothing
    )


def _goes_on_unseen(y: Floats, starts: Indices, n_rows: Indices) -> bool:
    """Whether the path comes back from these stays near where it left, as it doesn't from a rest or a home.

    Stays that all last about as long are the task's, even if the same movement follows each.
    """
    is_inside = (starts > 0) & (starts + n_rows < len(y))
    starts, n_rows = starts[is_inside], n_rows[is_inside]
    if not len(starts) or (len(starts) > 2 and n_rows.min() > max(n_rows.max() / 4, 2)):
        return False
    before, after = y[starts - 1], y[starts + n_rows]
    return bool(np.mean(_lengths(after - before) < _lengths(before - y[starts]) / 2) > 2 / 3)


def _lengths(steps: Floats) -> Floats:
    return np.abs(steps) @ np.ones(steps.shape[1])
