"""Lost tracking: the stand-ins, such as 65535, -1 or (0, 0), that a tracker writes in place of NaN."""

import numpy as np

from ...core.checks import Floats, Indices

_LEAST_ROWS = 10
_GAP = 3.0  # times as far from the median as any real value: the whole range would fit between
_FEW_LEVELS, _GAP_AMONG_LEVELS = 32, 30.0  # a design's levels may lie on a log scale, a factor of 10 apart
_TAIL_ROWS = 20  # the farthest real values, whose spread shows how long the tail is
_RARE = 0.02  # of the rows. More are a real cluster, unless most hold one and the same value
_LEAP = 4.0  # times the steps beside it
_LEAST_HELD = 5  # rows that a stand-in within the range must fill, to be told from a quick turn
_MOST_ROWS = 2**14  # that set a scale


def without_lost(y: Floats, usable: np.ndarray | bool = True) -> tuple[Floats, Indices]:
    """(samples, dims) targets with NaN for each stand-in among the ``usable`` rows; and those rows."""
    known = np.flatnonzero(np.isfinite(y).all(axis=1) & usable)
    if len(known) < _LEAST_ROWS:
        return y, known[:0]
    values = y if len(known) == len(y) else y[known]
    is_lost = _is_leapt_to(values)
    for column in values.T:
        is_lost |= _is_far_out(column)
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
        n_levels = len(np.unique(some[np.abs(some - center) <= tail[last]]))
        stretch = min(tail[last] / bulk, (tail[last] / tail[max(last - _TAIL_ROWS, 0)]) ** 2)
        is_wide = gap > (_GAP_AMONG_LEVELS if n_levels <= _FEW_LEVELS else stretch)
        n_varied = np.count_nonzero(values[is_far] != np.median(values[is_far]))
        if is_wide and n_varied <= max(_RARE * len(values), np.count_nonzero(is_far) / 2, 3):
            return is_far
    return False


def _is_leapt_to(y: Floats) -> np.ndarray:
    """The one value that a smooth path reaches and leaves only by leaps."""
    nothing, steps = np.zeros(len(y), dtype=bool), np.abs(np.diff(y, axis=0)) @ np.ones(y.shape[1])
    moves = np.flatnonzero(steps)
    if len(moves) < _FEW_LEVELS:
        return nothing
    # For each stay at one value: the lesser of the steps into and out of it, and the greater next to those
    steps, starts = np.pad(steps[moves], 2, constant_values=np.nan), np.r_[0, moves + 1]
    leaps, beside = np.fmin(steps[1:-2], steps[2:-1]), np.fmax(steps[:-3], steps[3:])
    if not (is_leap := leaps > _LEAP * beside).any():
        return nothing
    candidates, which = np.unique(y[starts[is_leap]], axis=0, return_inverse=True)
    n_held = np.bincount(which.ravel(), np.diff(starts, append=len(y))[is_leap])
    if n_held.max() < _LEAST_HELD:
        return nothing
    is_it = np.asarray((y == candidates[n_held.argmax()]).all(axis=1))
    usual_step, stays = np.nanmedian(steps), is_it[starts]
    spread, leap = y[~is_it].std(axis=0).sum(), np.median(leaps[stays])
    is_smooth = _LEAP * usual_step < spread
    always_leaps = leap > max(_LEAP * np.median(beside[stays]), _LEAP * usual_step, spread / 2)
    return is_it if is_smooth and always_leaps and is_it.mean() < 0.5 else nothing
