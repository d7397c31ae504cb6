"""The window of time that each trial of a table gives, and the bins within such windows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.checks import Floats, Indices, listed
from . import names
from .time_units import column_in_seconds, first_time_of
from .windows import check_offsets, just_before, time_bins

START_NAMES = ("start_time", "start", "onset", "trial_start", "t_start", "time", "timestamp")
STOP_NAMES = ("stop_time", "stop", "end", "end_time", "offset", "trial_end", "t_end", "t_stop")
LAID_END_TO_END = "laid_end_to_end"  # in a table's attrs: its lab's times count from each start_time


class Windows(NamedTuple):
    """Windows [start, stop) in order of time.

    Where they belong to trials, ``rows`` has each one's row of ``table``, and ``events`` its event's time.
    """

    starts: Floats
    stops: Floats
    table: pd.DataFrame | None = None
    rows: Indices | None = None
    events: Floats | None = None

    def has(self, name: str) -> bool:
        return self.table is not None and bool(names.look_up(name, self.table))

    def column(self, name: str) -> tuple[Any, np.ndarray]:
        """A column's own name, and its value for each window."""
        assert self.table is not None
        found = names.find(name, self.table, "column")
        return found, self.table[found].to_numpy()[self.rows]


def trial_windows(
    table: pd.DataFrame,
    chosen: np.ndarray,
    window: Sequence[float] | None,
    align: str | None,
    frame_times: Floats | None,
    notes: list[str],
) -> Windows:
    """The ``window`` around each chosen trial's event, or else the time from that event to its stop."""

    def times_in(column: Any) -> Floats:
        is_relative = table.attrs.get(LAID_END_TO_END) and column not in ("start_time", "stop_time")
        times = column_in_seconds(table, column, frame_times)
        return times + table["start_time"].to_numpy() if is_relative else times

    event = names.find(align, table, "column") if align else first_time_of(START_NAMES, table)
    if event is None:
        raise ValueError(f"Say which column has the trials' times (--align): {listed(table.columns)}.")
    events = times_in(event)
    if window is not None:
        before, after = check_offsets("window", window)
        starts, stops = events + before, events + after
        notes.append(f"Took the activity from {before:g} to {after:g} s after {event}.")
    elif (stop := first_time_of(STOP_NAMES, table)) is not None:
        starts, stops = events, times_in(stop)
        notes.append(f"Took the activity from {event} to {stop}.")
    else:
        raise ValueError(
            f"The trials have no stop_time, so give a window around {event} (--window START STOP)."
        )

    rows = np.flatnonzero(chosen & (stops > starts))
    if not len(rows):
        raise ValueError(
            f"None of the {chosen.sum():,} trials has a window: {event} is missing, or after the stop."
        )
    if n_untimed := chosen.sum() - len(rows):
        notes.append(f"Left out {n_untimed:,} trials whose times are missing or out of order.")
    rows = rows[np.argsort(starts[rows], kind="stable")]
    if n_overlaps := (starts[rows[1:]] < just_before(stops[rows[:-1]])).sum():
        notes.append(f"{n_overlaps:,} windows run into the next one, so these trials share activity.")
    return Windows(starts[rows], stops[rows], table, rows, events[rows])


def cut_into_bins(spans: Windows, width: float, notes: list[str]) -> tuple[Windows, np.ndarray]:
    """The whole bins within some spans, and the span that each is in."""
    lengths = spans.stops - spans.starts
    bins = [time_bins(start, stop, width) for start, stop in zip(spans.starts, spans.stops, strict=True)]
    starts, stops = map(np.concatenate, zip(*bins, strict=True))
    if not len(starts):
        raise ValueError(f"No bin of {width:g} s fits: the longest span is {lengths.max():g} s.")
    if (rest := lengths.sum() - len(starts) * width) > 1e-5 * len(lengths):
        notes.append(f"Left out {rest:.3g} s in all, too short for a whole bin at the end of a run.")
    runs = np.repeat(np.arange(len(lengths)), [len(own) for own, _ in bins])
    if spans.rows is None or spans.events is None:
        return Windows(starts, stops), runs
    return Windows(starts, stops, spans.table, spans.rows[runs], spans.events[runs]), runs
