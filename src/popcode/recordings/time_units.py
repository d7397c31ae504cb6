"""Times that come with a unit: in their type, in a column's name, or in a table's row of units."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import Floats, as_floats
from . import names

PER_SECOND = {
    spelling: 1e3**power
    for power, spellings in enumerate(
        [
            "s sec secs second seconds",
            "ms msec millisecond milliseconds",
            "us μs usec microsecond microseconds",
            "ns nanosecond nanoseconds",
        ]
    )
    for spelling in spellings.split()
}
FRAMES = ("frame", "frames")
CLOCK_NAMES = ("time", "t", "times", "timestamp", "timestamps")

_UNIT_AT_END = re.compile(
    rf"(?P<name>.+?)[\s_.(\[]+(?:in[\s_]+)?(?P<unit>{'|'.join([*PER_SECOND, *FRAMES])})[)\]]?"
)


def in_seconds(times: Any) -> Any:
    """neo's quantities and NumPy's time spans as plain seconds. Anything else stays as it is."""
    if hasattr(times, "rescale"):
        return times.magnitude.astype(np.float64) * float(times.units.rescale("s"))
    is_span = getattr(getattr(times, "dtype", None), "kind", None) == "m"
    return times / np.timedelta64(1, "s") if is_span else times


def split_unit(name: object) -> tuple[str, str | None]:
    """A name without the unit of time at its end, and that unit.

    Examples
    --------
    >>> split_unit("start_ms"), split_unit("Time (s)"), split_unit("onset_us")
    (('start', 'ms'), ('time', 's'), ('onset_us', None))
    """
    text = names.spaced(name).lower()
    match = _UNIT_AT_END.fullmatch(text)
    # US is also the unconditioned stimulus.
    if match is None or (
        text.endswith("us") and names.words(match["name"]).rpartition(" ")[2] not in CLOCK_NAMES
    ):
        return str(name), None
    return match["name"], match["unit"]


def first_time_of(usual: Iterable[str], columns: Iterable[Any]) -> Any:
    """As `names.first_of`, for names that may end in a unit of time."""
    columns, usual = list(columns), list(usual)
    if (found := names.first_of(usual, columns)) is not None:
        return found
    bare = [split_unit(column)[0] for column in columns]
    found = names.first_of(usual, bare)
    return None if found is None else columns[bare.index(found)]


def stated_unit(table: pd.DataFrame, name: Any) -> str | None:
    """The unit at the end of a column's name, or in the table's row of units."""
    return split_unit(name)[1] or names.key(table.attrs.get("units", {}).get(name, "")).strip("-") or None


def column_in_seconds(table: pd.DataFrame, name: Any, frame_times: Floats | None = None) -> Floats:
    """A column of times, by its `stated_unit`. Frames are numbered from 0."""
    values = as_floats(f"The column {name!r}", in_seconds(table[name]))
    if table[name].dtype.kind == "m":
        return values
    unit = stated_unit(table, name) or "s"
    if unit in FRAMES and frame_times is not None:
        return np.interp(values, np.arange(len(frame_times)), frame_times, left=np.nan, right=np.nan)
    if unit not in PER_SECOND:
        raise ValueError(f"The column {name!r} is in {unit}. Give its times in s, ms or us.")
    return values / PER_SECOND[unit]
