"""Windows of time, [start, stop) in seconds."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.checks import Floats, check_number, check_range
from .time_units import in_seconds

EDGE = 1e-9  # a time this near an edge is on it, so 0.3 is in the bin that starts at 3 * 0.1
_ROUNDING = 2**-51  # of a time: two to four steps of float64, which pass EDGE on a clock of over 26 days
MAX_BINS = 2 * 10**8
MAX_CELLS = 2 * 10**9  # windows × units


def just_before(times: Any) -> Any:
    """The earliest times that count as being on these edges."""
    return np.minimum(times - EDGE, times * (1 - _ROUNDING))


def just_after(times: Any) -> Any:
    """The latest times that count as being on these edges."""
    return np.maximum(times + EDGE, times * (1 + _ROUNDING))


def check_windows(starts: ArrayLike, stops: ArrayLike) -> tuple[Floats, Floats]:
    """``starts`` and ``stops`` as two finite vectors."""
    starts = np.atleast_1d(check_range("starts", in_seconds(starts)))
    stops = np.atleast_1d(check_range("stops", in_seconds(stops)))
    if starts.ndim != 1 or starts.shape != stops.shape:
        raise ValueError(
            f"starts and stops must be vectors of one length, but are {starts.shape} and {stops.shape}."
        )
    if (backward := np.flatnonzero(stops < starts)).size:
        at = backward[0]
        raise ValueError(
            f"A window must not stop before it starts, but one runs from {starts[at]:g} to {stops[at]:g} s."
        )
    return starts, stops


def check_size(n_windows: int, n_units: int) -> None:
    if n_windows * n_units > MAX_CELLS:
        raise ValueError(
            f"{n_windows:,} windows × {n_units:,} units are over the limit of {MAX_CELLS:.0e} "
            "values. Use wider bins, or a part of the recording at a time."
        )


def check_offsets(name: str, offsets: ArrayLike) -> Floats:
    """A window's start and stop, in seconds from some event."""
    checked = check_range(name, in_seconds(offsets))
    if checked.shape != (2,) or checked[0] >= checked[1]:
        raise ValueError(f"{name} must be a start and a later stop, in seconds, but got {offsets!r}.")
    return checked


def time_bins(start: float, stop: float, width: float) -> tuple[Floats, Floats]:
    """The starts and stops of the whole bins that fit in a span. What is left at the end is in none.

    Examples
    --------
    >>> time_bins(0, 5, 2)
    (array([0., 2.]), array([2., 4.]))
    """
    start, stop, width = map(in_seconds, (start, stop, width))
    start, width = check_number("start", start), check_number("The bin width", width, 0, above=True)
    n_bins = (just_after(check_number("stop", stop, start)) - start) / width
    if n_bins > MAX_BINS:
        raise ValueError(
            f"{stop - start:g} s in bins of {width:g} s are {n_bins:.3g} bins, over the limit of "
            f"{MAX_BINS:.0e}. Are the times in seconds?"
        )
    edges = start + width * np.arange(int(n_bins) + 1)
    return edges[:-1], edges[1:]


def merge(intervals: ArrayLike) -> Floats:
    """The union of (n, 2) intervals, as sorted ones that don't touch."""
    intervals = np.asarray(in_seconds(intervals), dtype=np.float64).reshape(-1, 2)
    if not (intervals[:, 0] <= intervals[:, 1]).all():
        raise ValueError("An interval must be a start and a later stop.")
    starts, stops = np.sort(intervals, axis=0).T
    is_first = starts > just_after(np.append(np.nan, stops[:-1]))
    is_first[:1] = True
    return np.column_stack([starts[is_first], stops[np.roll(is_first, -1)]])


def with_ends(intervals: Floats) -> Floats:
    """(n, 2) intervals that hold their own ends, as pynapple's and neo's do."""
    return np.column_stack([intervals[:, 0], just_after(just_after(intervals[:, 1]))])


def subtract(intervals: ArrayLike, gaps: ArrayLike) -> Floats:
    """The time in ``intervals`` that is in none of ``gaps``."""
    return _complement(merge(np.concatenate([_complement(merge(intervals)), merge(gaps)])))


def are_within(starts: Floats, stops: Floats, merged: Floats) -> np.ndarray:
    """Whether each window lies wholly in one of the ``merged`` intervals."""
    ends = np.append(-np.inf, merged[:, 1])
    return just_before(stops) <= ends[np.searchsorted(merged[:, 0], just_after(starts), side="right")]


def _complement(merged: Floats) -> Floats:
    between = np.concatenate([[-np.inf], merged.ravel(), [np.inf]]).reshape(-1, 2)
    return between[between[:, 0] < between[:, 1]]
