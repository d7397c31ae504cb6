"""Unsorted spikes in a table or in named arrays: a time, an electrode and some features for each."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ...core.checks import as_floats, listed
from ...recordings import names
from ...recordings.marked import MarkedSpikes
from ...recordings.recording import Recording
from ...recordings.time_units import stated_unit
from ..arrays import Arrays, shape_of, size_of
from ..columns import TRIAL_NAMES, UNIT_NAME, check_numbers
from ..selection import Selection
from ..tables.tidying import has_lists
from .beside import signals_in, trial_tables_in
from .by_trial import restart_in_each
from .clocks import TIME_NAME, ticks_per_second, unit_in_name
from .in_arrays import ticks_per_second_of

MARKS = "marks"  # the ``activity`` that asks for them, in any format
ALSO_MARKS = "The file also has the spikes' marks, which --activity marks decodes without their sorting."

# The likeliest first: beside a tetrode, a channel is only where the spike was largest.
_ELECTRODES = [
    re.compile(rf"(spike)?({kind})s?(ids?|number|num|no|label|name)?")
    for kind in ("tetrode|n?trode|tet|tt|shank|(electrode|channel)group", "electrode", "channel|chan|ch")
]
_FEATURE = (
    r"marks?|amp|amplitudes?|peaks?|features?|feat|fet|pca?|waveforms?|width|energy|valley|trough|height"
)
_CHANNEL = r"(ch|chan|channel)?\d+"
# Only these names are marks. Any other column, such as the position or the cluster, could fake a result.
_MARK = re.compile(
    rf"(spike)?({_CHANNEL})?({_FEATURE})+({_CHANNEL}|[a-d])*({_FEATURE}|max|min)?(\W*([uµμm]?v|[mu]s)\W*)?"
    r"|(ch|chan|channel)\d+(max|min)?(\W*[uµμm]?v\W*)?"
)


def wants_marks(selection: Selection) -> bool:
    return selection.activity is not None and names.key(selection.activity) == MARKS


def mark_columns(table: pd.DataFrame) -> tuple[Any, Any, list[Any]] | None:
    """The columns of time, of electrode and of marks, if the table has all three."""
    time, electrode = next(iter(_named(TIME_NAME, table)), None), _electrode_among(table)
    marks = _named(_MARK, table)
    return None if time is None or electrode is None or not marks else (time, electrode, marks)


def marks_in_table(table: pd.DataFrame, selection: Selection, notes: list[str]) -> Recording:
    if (found := mark_columns(table)) is None:
        raise ValueError(
            "a table of unsorted spikes needs columns such as 'time', 'tetrode', 'mark_1' and 'mark_2', "
            f"but it has {listed(table)}"
        )
    time, electrode, features = found
    notes += table.attrs.get("notes", [])
    per_second = ticks_per_second(time, unit_in_name(time) or stated_unit(table, time), selection, notes)
    features = _in_order(features, selection)
    for name in time, *features:
        if not has_lists(table[name]):
            check_numbers(table[name])
    if (is_blank := table[[time, electrode]].isna()).any(axis=None):
        row, column = np.argwhere(is_blank)[0]
        raise ValueError(f"the column {is_blank.columns[column]!r} is empty in row {row + 1} of the data")
    times = as_floats(f"The column {time!r}", table[time]) / per_second
    trial = names.first_of(TRIAL_NAMES, table)
    if trial is not None and table[trial].nunique() > 1:
        trial_of_row = pd.factorize(table[trial], sort=True, use_na_sentinel=False)[0]
        if restart_in_each(times, trial_of_row):
            raise ValueError("its times restart in each trial, and unsorted spikes must be on one clock")
    marks: Any = table[features]
    if any(has_lists(column) for _, column in marks.items()):
        marks = [np.hstack(row) for row in marks.itertuples(index=False)]
    notes.append(f"Took {listed(features)} as each spike's marks.")
    if unused := [name for name in table if name not in (time, electrode, *features)]:
        notes.append(f"Not used: {listed(unused)}.")
    return Recording(MarkedSpikes(times, table[electrode], marks))


def mark_arrays(arrays: Arrays) -> tuple[str, str, str] | None:
    """The arrays of time, of electrode and of marks, if some that lie together have all three."""
    for name in arrays:
        if not _MARK.fullmatch(names.last_part(name)) or len(shape_of(arrays[name])) < 2:
            continue
        vectors = {
            short: each
            for short, each in arrays.beside(name).items()
            if len(shape_of(arrays[each])) == 1 and size_of(arrays[each]) in shape_of(arrays[name])
        }
        times, electrode = _named(TIME_NAME, vectors), _electrode_among(vectors)
        if times and electrode is not None:
            return vectors[times[0]], vectors[electrode], name
    return None


def marks_in_arrays(arrays: Arrays, selection: Selection, notes: list[str]) -> Recording:
    """The spikes, with the behavior and the trials that lie beside them."""
    if (found := mark_arrays(arrays)) is None:
        raise ValueError(
            "unsorted spikes need arrays such as 'spike_time', 'tetrode' and 'marks', each with a row for "
            f"every spike, but it has {listed(arrays)}"
        )
    ticks, electrodes, marks = map(arrays.use, found)
    per_second = ticks_per_second_of(arrays, found[0], [as_floats(found[0], ticks)], selection, notes)
    marks = np.moveaxis(marks, marks.shape.index(len(ticks)), 0).reshape(len(ticks), -1)
    marked = MarkedSpikes(ticks / np.float64(per_second), electrodes, marks)
    signals = signals_in(arrays, marked, per_second)
    recording = Recording(marked, trial_tables_in(arrays, marked, per_second), signals)
    notes += [f"Took {found[2]!r} as each spike's marks.", *arrays.unused_note()]
    return recording


def is_sorted(contents: pd.DataFrame | Arrays) -> bool:
    """Whether a column or an array gives each spike's unit."""
    shorts = contents if isinstance(contents, pd.DataFrame) else map(names.last_part, contents)
    return bool(_named(UNIT_NAME, shorts))


def _in_order(features: list[Any], selection: Selection) -> list[Any]:
    """The columns of marks by name, whatever their order in the file. Those of a fit must all be there."""
    features = sorted(
        features, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(9), names.key(name))
    )
    if selection.fitted is not None and (fitted := selection.fitted.options.get("mark_names")):
        by_key = {names.key(name): name for name in features}
        if missing := [name for name in fitted if names.key(name) not in by_key]:
            raise ValueError(f"it lacks the marks {listed(missing)} of the fit. It has {listed(features)}")
        features = [by_key[names.key(name)] for name in fitted]
    selection.mark_names = list(map(str, features))
    return features


def _named(pattern: re.Pattern, known: Iterable[Any]) -> list[Any]:
    return [name for name in known if pattern.fullmatch(names.key(name))]


def _electrode_among(known: Iterable[Any]) -> Any:
    return next((name for pattern in _ELECTRODES for name in _named(pattern, known)), None)
