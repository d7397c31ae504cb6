"""Which columns of a table are neurons. A label among them would be decoded from, and fake a result."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..recordings import names

TRIAL_NAMES = ("trial", "trial_id", "trial_number", "trial_index")
TARGET_NAMES = (
    "y",
    "target",
    "label",
    "labels",
    "stimulus",
    "side",
    "direction",
    "condition",
    "type",
    "trial_type",
    "choice",
)
MOST_LONG_COLUMNS = 10  # a wider table has a column for each neuron
UNIT_NAME = re.compile(
    r"(spike)?(unit|neuron|cluster|cell|node|template)s?(ids?|number|no|label|name)?|clu(id)?|[gu]ids?|senders?"
)
_BOOKKEEPING = re.compile(
    r"\b(trials?|index|idx|row|id|unnamed|time|times|timestamps?|t|bin|frame|sample|session|block|run|groups?|fold|subject"
    r"|animal|mouse|monkey|rat|day|date|rep|repeat|repetition|start|stop|end|onset|duration|period|labels?|class|target"
    r"|stimulus|stim|condition|cond|choice|response|correct|outcome|reward|rt|reaction|contrast|direction|angle"
    r"|orientation|side|position|pos|speed|velocity|vel|x|y|z|total|sum)\b"
)
_BODY = re.compile(
    r"\b(emg|ecg|ekg|eog|lick(s|ing)?|pupil|eye|gaze|wheel|whisk(er|ing)?|breath(ing)?|paw|tongue|force|torque|accel"
    r"|aux|ttl)\b"
)
_NEURON = re.compile(r"\b(units?|neurons?|cells?|clusters?|rois?|sua|mua|spikes?|spk)\b|^[nu]$")
_MAYBE_NEURON = re.compile(r"\b(ch|chan|channels?|electrode|elec|tt|tetrode|sig|rates?|counts?)\b")
_WITH_UNIT = r"[-+]?[\d.,]+ ?[^\d\s]+$"  # such as "5 Hz": a neuron's value, and no label
_FAMILY = 3  # this many names that differ only in their numbers are a family
_SURE_ROWS = 12  # with fewer rows, a neuron may count them or copy the target by chance
_COMPARED_ROWS = 2000  # spread evenly; enough to show that a column copies the target
_MOSTLY_TEXT = 0.2  # a column with a smaller share of text is numbers with mistakes


def neuron_columns(table: pd.DataFrame, target: list[Any]) -> tuple[list[Any], dict[Any, str]]:
    """The columns that are neurons, and why each of the others but the target is not."""
    stems = Counter(map(_stem, table))
    in_family = {name for name in table if stems[_stem(name)] >= _FAMILY}
    numeric, others = _split_by_type(table.drop(columns=target), in_family)
    left_out = dict.fromkeys(others, "not numbers")
    are_numbered = 2 * sum(name in in_family for name in numeric) > len(numeric)
    for name in left_out:
        if name in in_family or not are_numbered:
            has_units = name in in_family and table[name].dropna().astype(str).str.match(_WITH_UNIT).all()
            check_numbers(table[name], unless_text=not has_units)

    values = table[numeric].to_numpy(dtype=np.float64, na_value=np.nan)
    is_sure = len(table) >= _SURE_ROWS
    rises, falls = values[1:] > values[:-1], values[1:] < values[:-1]
    counts_rows = is_sure & (rises.all(axis=0) | falls.all(axis=0))
    only_rises = (values[1:] >= values[:-1]).all(axis=0) & (np.count_nonzero(rises, axis=0) >= _SURE_ROWS)
    is_empty, copies = np.isnan(values).all(axis=0), is_sure & _copies(values, table[target])
    by_name = _reasons_in_names(numeric, stems, are_numbered)
    largest = max(*stems.values(), _FAMILY)
    for at, name in enumerate(numeric):
        is_unlike_neurons = stems[_stem(name)] < largest and not _is_neural(name)
        if is_empty[at]:
            left_out[name] = "empty"
        elif counts_rows[at] or (only_rises[at] and name not in in_family):
            left_out[name] = "counts the rows"
        elif copies[at] and (is_unlike_neurons or name in by_name or isinstance(name, int)):
            left_out[name] = "repeats the target"
        elif name in by_name:
            left_out[name] = by_name[name]
    return [name for name in numeric if name not in left_out], left_out


def chosen_columns(patterns: Sequence[Any], columns: Sequence[Any]) -> list[Any]:
    """The columns that ``--neurons`` names. Among numbered ones, ``ch*`` doesn't catch ``choice``."""
    chosen = set()
    for pattern in patterns:
        fits = [
            name for name, fit in zip(columns, names.matching(pattern, columns, "column"), strict=True) if fit
        ]
        numbered = [name for name in fits if re.search(r"\d", str(name))]
        is_family = len(numbered) >= _FAMILY
        chosen |= {*numbered, *(name for name in fits if not (is_family and is_named_like_a_label(name)))}
    return [name for name in columns if name in chosen]


def families_note(neurons: list[Any]) -> list[str]:
    """Where neurons are named in several ways, say so, since one of them may be something else."""
    families = Counter(_stem(name).partition("#")[0] for name in neurons if "#" in _stem(name))
    if len(families) < 2:
        return []
    counts = ", ".join(f"{count:,} like {prefix or 'numbers'}…" for prefix, count in families.most_common(8))
    return [f"Took columns of several names for neurons: {counts} (--neurons chooses)."]


def is_named_like_a_label(name: object) -> bool:
    return bool(_BOOKKEEPING.search(names.words(name)))


def check_numbers(column: pd.Series, *, unless_text: bool = False) -> None:
    """Name the first cell that is not a number. With ``unless_text``, a column that is mostly text passes."""
    if _kind(column) in "biufMm":
        return
    cells = column.dropna()
    is_text = pd.to_numeric(cells.astype(str).str.replace(",", "."), errors="coerce").isna()
    if is_text.any() and not (unless_text and is_text.mean() > _MOSTLY_TEXT):
        row = is_text.idxmax()
        raise ValueError(
            f"The column {column.name!r} has {cells[row]!r} in row {row + 1} of the data, where a number is "
            "wanted. Leave a cell empty if its value is not known."
        )


def _split_by_type(table: pd.DataFrame, in_family: set[Any]) -> tuple[list[Any], list[Any]]:
    """The columns that could be activity, and the others.

    True and false are activity where they are a family, or where no column of numbers could be.
    """
    kinds = {
        name: _kind(table[name]) if each.kind == "O" else each.kind for name, each in table.dtypes.items()
    }
    has_numbers = any(kind in "iuf" and not is_named_like_a_label(name) for name, kind in kinds.items())
    could_be = {
        name: kind in "iuf" or (kind == "b" and (name in in_family or not has_numbers))
        for name, kind in kinds.items()
    }
    return [name for name in kinds if could_be[name]], [name for name in kinds if not could_be[name]]


def _reasons_in_names(numeric: list[Any], stems: Counter, are_numbered: bool) -> dict[Any, str]:
    """Why the names of some columns say that they are not neurons."""
    largest, prefixes = max(*stems.values(), _FAMILY), Counter(map(_prefix, numeric))
    families = {_stem(name): names.words(name) for name in numeric if stems[_stem(name)] >= _FAMILY}
    has_named_neurons = any(_NEURON.search(words) and not _BODY.search(words) for words in families.values())
    reasons = {}
    for name in numeric:
        is_neural, is_minor = _is_neural(name), stems[_stem(name)] < largest
        is_alone = is_minor and not is_neural and prefixes[_prefix(name)] == 1
        if not is_neural and (is_minor or has_named_neurons) and is_named_like_a_label(name):
            reasons[name] = "named like a label"
        elif (has_named_neurons and not is_neural and _prefix(name)) or (
            are_numbered and (is_alone or "#" not in _stem(name))
        ):
            reasons[name] = "not named like the neurons"
    bodily = [name for name in numeric if name not in reasons and _BODY.search(names.words(name))]
    if len(bodily) + len(reasons) < len(numeric):  # a table of muscles alone is decoded from those
        reasons |= dict.fromkeys(bodily, "named like behavior")
    return reasons


def _is_neural(name: Any) -> bool:
    words = names.words(name)
    return bool(_NEURON.search(words) or _MAYBE_NEURON.search(words)) and not _BODY.search(words)


def _kind(column: pd.Series) -> str:
    """NumPy's letter for a column's type, with "b" also for true and false beside missing cells."""
    is_truth = column.dtype == object and pd.api.types.infer_dtype(column) == "boolean"
    return "b" if is_truth else column.dtype.kind


def _stem(name: Any) -> str:
    """A name with # for each run of numbers and their signs, so ``time.-2_-1`` is like ``time.0_1``."""
    return re.sub(r"[\W_]*\d[\W\d_]*", "#", names.key(name))


def _prefix(name: Any) -> str:
    return _stem(name).partition("#")[0]


def _copies(values: np.ndarray, targets: pd.DataFrame) -> np.ndarray:
    """Whether each column is a target in another code or unit."""
    copies = np.zeros(values.shape[1], dtype=bool)
    step = max(len(values) // _COMPARED_ROWS, 1)
    head = values[::step]
    for _, target in targets[::step].items():
        codes, levels = pd.factorize(target, use_na_sentinel=False)
        if 2 * len(levels) <= len(codes):
            firsts = np.unique(codes, return_index=True)[1]
            copies |= (head == head[firsts[codes]]).all(axis=0) & (head != head[0]).any(axis=0)
        elif target.dtype.kind in "iuf":
            with np.errstate(invalid="ignore", divide="ignore"):
                copies |= pd.DataFrame(head).corrwith(target.reset_index(drop=True)).abs().to_numpy() > 0.9999
    return copies
