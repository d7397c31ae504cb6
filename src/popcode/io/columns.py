"""Which columns of a table are neurons. A label among them would be decoded from, and fake a result."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from ..recordings import names

TRIAL_NAMES = ("trial", "trial_id", "trial_number", "trial_index")
MOST_LONG_COLUMNS = 10  # a wider table has a column for each neuron
TIME_NAMES = ("time", "t", "times", "timestamp", "timestamps", "time_s", "time (s)")
UNIT_NAME = re.compile(
    r"(spike)?(unit|neuron|cluster|cell|node|template)s?(ids?|number|no|label|name)?|clu(id)?|gid|senders?"
)
_VALUE_NAMES = ("count", "counts", "spike_count", "n_spikes", "spikes", "rate", "firing_rate", "activity")
_BOOKKEEPING = re.compile(
    r"\b(trials?|index|idx|row|id|unnamed|time|times|timestamps?|t|bin|frame|sample|session|block|run|groups?|fold|subject"
    r"|animal|mouse|monkey|rat|day|date|rep|repeat|repetition|start|stop|end|onset|duration|period|label|class|target"
    r"|stimulus|stim|condition|cond|choice|response|correct|outcome|reward|rt|reaction|contrast|direction|angle"
    r"|orientation|side|position|pos|speed|velocity|vel|x|y|z|total|sum)\b"
)
_NEURAL = re.compile(r"\b(units?|neurons?|cells?|clusters?|ch|chan|channels?|roi|rates?|counts?|spikes)\b")
_WITH_UNIT = r"[-+]?[\d.,]+ ?[^\d\s]+$"  # such as "5 Hz": a neuron's value, and no label
_FAMILY = 3  # this many names that differ only in a number are a family of neurons
_SURE_ROWS = 12  # with fewer rows, a neuron may count them or copy the target by chance


def widened(table: pd.DataFrame) -> pd.DataFrame:
    """A table that has a row for each trial and unit, with a column for each unit. Any other is as it was."""
    unit = next((name for name in table if UNIT_NAME.fullmatch(names.key(name))), None)
    value = names.first_of(_VALUE_NAMES, table)
    if unit is None or value is None or table.shape[1] > MOST_LONG_COLUMNS:
        return table
    varies = table.groupby(unit).nunique(dropna=False).max() > 1
    if not varies[value]:
        return table
    check_numbers(table[value])
    keys = [name for name in varies.index if name != value and (varies[name] or table[name].nunique() == 1)]
    rows = table.groupby(keys, sort=False, dropna=False).ngroup() if keys else 0
    cells = pd.MultiIndex.from_frame(table[[unit]].assign(row=rows))
    if cells.has_duplicates or (cells.levshape[0] > 1 and cells.levshape[1] == len(table)):
        raise ValueError(
            f"Each row has one {unit!r} and its {value!r}, but the other columns don't say which rows were "
            "recorded together. Add a column that numbers the trials or time bins."
        )
    activity = table[value].set_axis(cells).unstack(unit).add_prefix("unit_")
    wide = table.loc[~pd.Series(rows).duplicated(), keys].reset_index(drop=True).join(activity)
    wide.attrs = table.attrs | {
        "notes": [*table.attrs["notes"], f"Made a column of {value!r} for each {unit!r}."]
    }
    return wide


def neuron_columns(table: pd.DataFrame, target: list[Any]) -> tuple[list[Any], dict[Any, str]]:
    """The columns that are neurons, and why each of the others but the target is not."""
    left_out = {}
    for name, dtype in table.dtypes.items():
        if dtype.kind not in "iuf" and name not in target:
            left_out[name] = "not numbers"
    numeric = [name for name in table if name not in left_out and name not in target]
    stems = Counter(map(_stem, table))
    largest = max(stems.values())
    in_family = {name for name in table if stems[_stem(name)] >= _FAMILY}
    prefixes = Counter(map(_prefix, numeric))
    are_numbered = 2 * sum(name in in_family for name in numeric) > len(numeric)
    for name in list(left_out):
        if name in in_family or not are_numbered:
            has_units = name in in_family and table[name].dropna().astype(str).str.match(_WITH_UNIT).all()
            check_numbers(table[name], unless_text=not has_units)

    values = table[numeric].to_numpy(dtype=np.float64, na_value=np.nan)
    is_sure = len(table) >= _SURE_ROWS
    rises, falls = values[1:] > values[:-1], values[1:] < values[:-1]
    counts_rows = is_sure & (rises.all(axis=0) | falls.all(axis=0))
    only_rises = (values[1:] >= values[:-1]).all(axis=0) & (np.count_nonzero(rises, axis=0) >= _SURE_ROWS)
    is_empty, copies = np.isnan(values).all(axis=0), is_sure & _copies(values, table[target])
    for at, name in enumerate(numeric):
        words = re.sub(r"[^a-z]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).lower())
        is_named_otherwise = stems[_stem(name)] < max(largest, _FAMILY) and not _NEURAL.search(words)
        is_odd = are_numbered and (
            not re.search(r"\d", str(name)) or (is_named_otherwise and prefixes[_prefix(name)] == 1)
        )
        if is_empty[at]:
            left_out[name] = "empty"
        elif counts_rows[at] or (only_rises[at] and name not in in_family):
            left_out[name] = "counts the rows"
        elif copies[at] and (is_named_otherwise or is_odd or isinstance(name, int)):
            left_out[name] = "repeats the target"
        elif is_named_otherwise and _BOOKKEEPING.search(words):
            left_out[name] = "named like a label"
        elif is_odd:
            left_out[name] = "not named like the neurons"
    return [name for name in numeric if name not in left_out], left_out


def check_numbers(column: pd.Series, *, unless_text: bool = False) -> None:
    """Name the first cell that is not a number. With ``unless_text``, a column that is mostly text passes."""
    if column.dtype.kind in "biufMm":
        return
    cells = column.dropna()
    is_text = pd.to_numeric(cells.astype(str).str.replace(",", "."), errors="coerce").isna()
    if is_text.any() and not (unless_text and is_text.mean() > 0.2):
        row = is_text.idxmax()
        raise ValueError(
            f"The column {column.name!r} has {cells[row]!r} in row {row + 1} of the data, where a number is "
            "wanted. Leave a cell empty if its value is not known."
        )


def _stem(name: Any) -> str:
    return re.sub(r"\d+", "#", names.key(name))


def _prefix(name: Any) -> str:
    return re.split(r"\d", names.key(name))[0]


def _copies(values: np.ndarray, targets: pd.DataFrame) -> np.ndarray:
    """Whether each column is a target in another code or unit."""
    copies = np.zeros(values.shape[1], dtype=bool)
    head = values[:: max(len(values) // 2000, 1)]
    for _, target in targets[:: max(len(values) // 2000, 1)].items():
        codes, levels = pd.factorize(target, use_na_sentinel=False)
        if 2 * len(levels) <= len(codes):
            firsts = np.unique(codes, return_index=True)[1]
            copies |= (head == head[firsts[codes]]).all(axis=0) & (head != head[0]).any(axis=0)
        elif target.dtype.kind in "iuf":
            with np.errstate(invalid="ignore", divide="ignore"):
                copies |= pd.DataFrame(head).corrwith(target.reset_index(drop=True)).abs().to_numpy() > 0.9999
    return copies
