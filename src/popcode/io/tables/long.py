"""Tables with a row for each trial and unit, turned into ones with a column for each unit."""

import re

import numpy as np
import pandas as pd

from ...recordings import names
from ..columns import MOST_LONG_COLUMNS, TRIAL_NAMES, UNIT_NAME, check_numbers
from .tidying import has_lists

_VALUE_NAMES = ("count", "counts", "spike_count", "n_spikes", "spikes", "rate", "firing_rate", "activity")
_TALLY_NAMES = ("size", "n", "0")  # what pandas' size() and dplyr's count() call theirs
_SESSION_NAMES = ("session", "session_id", "day", "date", "recording")


def widened(table: pd.DataFrame, absent: str | None = None) -> pd.DataFrame:
    """A long table with a column for each unit. Any other table is as it was.

    ``absent`` says whether a unit with no row in some trial was "missing" there, or had "zero" spikes.
    ``attrs["neurons"]`` has the columns that describe the units, such as their area.
    """
    unit = next((name for name in table if UNIT_NAME.fullmatch(names.key(name))), None)
    if unit is None or table.shape[1] > MOST_LONG_COLUMNS or any(has_lists(table[name]) for name in table):
        return table
    is_tally = names.key(table.columns[-1]) in _TALLY_NAMES and table.shape[1] > 2
    is_tally &= not any(re.search(r"\d", str(name)) for name in table.columns[:-1])  # numbered neurons
    value = names.first_of(_VALUE_NAMES, table) or (table.columns[-1] if is_tally else None)
    if value is None:
        return table
    varies = table.groupby(unit).nunique(dropna=False).max() > 1
    if not varies[value]:
        return table
    check_numbers(table[value])
    if (trial := names.first_of(TRIAL_NAMES, table)) is not None and table[trial].isna().any():
        raise ValueError(
            f"Row {table[trial].isna().argmax() + 1} of the data has a {value!r}, but no {trial!r}."
        )
    keys = [name for name in varies.index if name != value and (varies[name] or table[name].nunique() == 1)]
    rows = table.groupby(keys, sort=False, dropna=False).ngroup() if keys else 0
    cells = pd.MultiIndex.from_frame(table[[unit]].assign(row=rows))
    if cells.has_duplicates or (cells.levshape[0] > 1 and cells.levshape[1] == len(table)):
        raise ValueError(
            f"Each row has one {unit!r} and its {value!r}, but the other columns don't say which rows were "
            "recorded together. Add a column that numbers the trials or time bins."
        )
    trials = table.loc[~pd.Series(rows).duplicated(), keys].reset_index(drop=True)
    activity = table[value].set_axis(cells).unstack(unit)
    is_absent = pd.Series(False, cells).unstack(unit, fill_value=True)
    notes = [*table.attrs["notes"], f"Made a column of {value!r} for each {unit!r}."]
    if is_absent.any(axis=None):
        absent = absent or ("zero" if _lacks_its_zeros(table[value]) else "missing")
        if absent == "zero":
            activity = activity.mask(is_absent & _is_in_session(~is_absent, trials), 0)
        taken, other = ("no spikes", "missing") if absent == "zero" else ("not recorded", "zero")
        notes.append(
            f"{is_absent.sum().sum():,} pairs of trial and unit have no row. Took them as {taken}; "
            f"--absent {other} changes that."
        )
    wide = trials.join(activity.add_prefix("unit_"))
    facts = table.groupby(unit)[[name for name in varies.index if name not in (*keys, value)]].first()
    wide.attrs = table.attrs | {"notes": notes, "neurons": facts.rename("unit_{}".format).to_dict()}
    return wide


def _lacks_its_zeros(values: pd.Series) -> bool:
    """Whether the least value is one spike, of which all the others are multiples."""
    known = values.dropna().to_numpy(np.float64)
    return bool(
        known.min() > 0 and np.allclose(known / known.min(), np.round(known / known.min()), atol=0.01)
    )


def _is_in_session(has_row: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame | bool:
    """A unit with no row in a whole session was not recorded in it."""
    session = names.first_of(_SESSION_NAMES, trials)
    return True if session is None else has_row.groupby(trials[session].to_numpy()).transform("any")
