"""The tables of trials and of behavior that a user adds to spikes or traces."""

import os
from collections import ChainMap
from typing import Any

import numpy as np
import pandas as pd

from ...core.checks import Floats, listed
from ...recordings import names
from ...recordings.behavior import LazySignals
from ...recordings.recording import Recording
from ...recordings.signal import MOST_CLASSES, Signal
from ...recordings.time_units import CLOCK_NAMES, FRAMES, column_in_seconds, first_time_of, stated_unit
from ...recordings.trials import LAID_END_TO_END
from ..columns import TRIAL_NAMES, check_numbers
from ..selection import Selection
from ..tables import read_table


def add_tables(recording: Recording, selection: Selection) -> None:
    """Give a recording the ``trials`` and ``behavior`` of a selection. They override its own."""

    def read(path: str | os.PathLike) -> pd.DataFrame:
        sheet = None if selection.format == "table" else selection.sheet
        table = read_table(path, sheet=sheet, decimal=selection.decimal)
        recording.notes += table.attrs["notes"]
        return table

    if selection.trials is not None:
        own, given = recording.intervals.get("trials"), read(selection.trials)
        is_laid_out = own is not None and own.attrs.get(LAID_END_TO_END)
        recording.intervals["trials"] = _joined(own, given, selection.trials) if is_laid_out else given
    if selection.behavior is not None:
        added: Any = _signals(read(selection.behavior), recording, selection.behavior)
        overridden = {path for name in added for path in names.look_up(name, recording.signals)}
        others = [path for path in recording.signals if path not in overridden]
        kept: Any = LazySignals(others, recording.signals.__getitem__)
        recording.signals = ChainMap(added, kept)


def _joined(own: pd.DataFrame, given: pd.DataFrame, path: str | os.PathLike) -> pd.DataFrame:
    """Trials whose spike times restart, with the columns of a table of them: by number, or else in order."""
    number, own_numbers = names.first_of(TRIAL_NAMES, given), own[names.first_of(TRIAL_NAMES, own)]
    if number is not None and given[number].is_unique and own_numbers.isin(given[number]).all():
        given = given.set_index(number).loc[own_numbers]
    elif len(given) != len(own):
        raise ValueError(
            f"The spikes are of {len(own):,} trials, but {path} has {len(given):,} rows, and doesn't "
            "number those trials."
        )
    columns = given.drop(columns=["start_time", "stop_time"], errors="ignore")
    joined = own.assign(**{str(name): column.to_numpy() for name, column in columns.items()})
    joined.attrs = own.attrs | {"units": given.attrs["units"]}
    return joined


def _signals(table: pd.DataFrame, recording: Recording, path: str | os.PathLike) -> dict[str, Signal]:
    """A series for each column of numbers, or of a few words."""
    clock, times = _clock(table, recording.frame_times, path)
    is_timed, signals, unused = ~np.isnan(times), {}, []
    for name, column in table.drop(columns=clock)[is_timed].items():
        check_numbers(column, unless_text=True)
        if column.dtype.kind in "biuf":
            values = column.to_numpy(np.float64, na_value=np.nan)
            signals[str(name)] = Signal(times[is_timed], values, unit=stated_unit(table, name))
        elif column.nunique() <= MOST_CLASSES:
            signals[str(name)] = Signal.from_labels(times[is_timed], column)
        else:
            unused.append(name)
    if unused:
        recording.notes.append(f"Not used from {path}: {listed(unused)}.")
    return signals


def _clock(
    table: pd.DataFrame, frame_times: Floats | None, path: str | os.PathLike
) -> tuple[list[Any], Floats]:
    """The column of times, if there is one, and each row's time. Beside imaging, a row may be a frame."""
    if (clock := first_time_of(CLOCK_NAMES, table)) is not None:
        check_numbers(table[clock])
        return [clock], column_in_seconds(table, clock, frame_times)
    if frame_times is not None and len(table) == len(frame_times):
        return [name for name in table if names.key(name) in FRAMES], frame_times
    frames = "" if frame_times is None else f", or a row for each of the {len(frame_times):,} frames"
    raise ValueError(f"{path} needs a column 'time', in seconds{frames}, but has {listed(table)}.")
