"""A session in two parts: the behavior that a decoder is fitted on, and the events in the other time."""

import numpy as np
import pandas as pd

from ..core.checks import Floats, listed
from ..core.directed import running_step
from ..recordings.behavior import Behavior
from ..recordings.recording import Recording
from ..recordings.samples import Samples
from ..recordings.time_units import first_time_of
from ..recordings.trials import START_NAMES, STOP_NAMES, trial_windows
from ..recordings.windows import are_within, subtract

_STILL = 0.2  # of the running speed: 3 to 6 cm/s for a rat


def spans_of(samples: Samples) -> Floats:
    """(samples, 2): each row's start and stop."""
    starts = np.asarray(samples.starts)
    return np.column_stack([starts, starts + samples.duration])


def rows_within(samples: Samples, spans: Floats) -> Samples:
    """The rows that lie wholly in one of some sorted spans."""
    starts, stops = spans_of(samples).T
    if not (kept := are_within(starts, stops, spans)).any():
        first, last = starts[0], stops[-1]
        raise ValueError(
            f"No behavior is left to fit on: it runs from {first:.10g} to {last:.10g} s, and all of that is "
            "outside --run, or in an event or --rest."
        )
    return samples.take(kept, is_series=True)


def running_rows(recording: Recording, samples: Samples, target: list[str]) -> Samples:
    """The rows in which the animal moves at over a fifth of its running speed."""
    speed = np.nan_to_num(
        Behavior(recording.signals, target, samples.notes).measure("speed", *spans_of(samples).T).values
    )
    least = _STILL * running_step(np.abs(speed))
    if not (kept := np.abs(speed) > least).any():
        raise ValueError("The animal never moves. Say which rows to fit on (--where).")
    samples.notes.append(
        f"Fitted on the {kept.sum():,} of {len(kept):,} rows with a speed over {least:.3g}. "
        "--where changes this."
    )
    return samples.take(kept, is_series=True)


def time_besides(samples: Samples, spans: Floats) -> Floats:
    """The time in some spans that no row covers."""
    left = subtract(spans, spans_of(samples))
    if not (left[:, 1] - left[:, 0] >= np.min(samples.duration)).any():
        raise ValueError(
            "The decoder is fitted on all of the time, so none is left to search for bursts. Give the span "
            "of a rest (--rest START STOP), or your own events (--events)."
        )
    return left


def listed_events(table: pd.DataFrame, notes: list[str]) -> Floats:
    """(events, 2): the starts and stops in a table of events, in order of time."""
    if (
        first_time_of(START_NAMES, table) is None
        or first_time_of(STOP_NAMES, table) is None
        or not len(table)
    ):
        raise ValueError(
            f"A table of events needs the columns start and stop, and a row for each, but has {len(table)} "
            f"rows of {listed(table.columns)}."
        )
    windows = trial_windows(table, np.ones(len(table), dtype=bool), None, None, None, [])
    if n_lost := len(table) - len(windows.starts):
        notes.append(f"Left out {n_lost:,} events whose times are missing or out of order.")
    return np.column_stack([windows.starts, windows.stops])
