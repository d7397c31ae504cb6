"""What the text in a table's cells means: a number, a label, or nothing."""

import re
import unicodedata
from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from ...core.checks import listed

# Unlike pandas' list, this one lets "None" and "null" be labels.
MISSING = frozenset(
    ["", "NaN", "nan", "NAN", "NA", "N/A", "n/a", "<NA>", "#N/A", "#DIV/0!", "#NUM!", "#VALUE!", "#REF!"]
)
TRUTH = {"true": True, "false": False}
SUMMARY = re.compile(r"(grand )?totals?|sum|mean|average", re.IGNORECASE)

_NUMBER = re.compile(r"[-+−]?(\d[\d.,\s]*|[.,]\d+)(e[-+]?\d+)?|[-+]?inf", re.IGNORECASE)
_UNIT = re.compile(
    r"[\[(].*[\])]|-|%|°|[mμun]?s|[mu]?secs?|(milli|micro)?seconds|samples|frames|hz|deg|rad|[cm]?m(/s)?|px"
    r"|counts?|spikes(/s)?",
    re.IGNORECASE,
)
_NOT_PLAIN = re.compile(r"[^!-&(-~]")  # anything but visible ASCII, or an apostrophe
_USUAL_SPELLING = 0.75  # a label's spelling is kept if it has this share of the rows
_MOST_NOTES = 10


def plain(cell: str) -> str:
    """Text without stray spaces, or the apostrophe that keeps a spreadsheet from running it."""
    cell = " ".join(unicodedata.normalize("NFKC", cell).replace("\0", "").split())
    return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell


def plain_row(row: list[str]) -> list[str]:
    return list(map(plain, row)) if _NOT_PLAIN.search("".join(row)) else row


def plain_column(column: pd.Series) -> pd.Series:
    """A column as `plain` text, with NaN where a value is missing."""
    codes, values = pd.factorize(column)
    cells = [np.nan if cell in MISSING else cell for cell in map(plain, map(str, values))]
    return pd.Series(np.array([*cells, np.nan], dtype=object)[codes], column.index, object, column.name)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_value(cell: str) -> bool:
    """Whether a cell could be a neuron's: a number, true or false, or a word for a missing one."""
    return is_number(cell) or cell in MISSING or cell.lower() in TRUTH


def is_unit(cell: str) -> bool:
    return bool(_UNIT.fullmatch(cell))


def number_in(cell: str, decimal_comma: bool) -> float:
    """One cell's number, where there is no column to compare it with."""
    if cell in MISSING:
        return np.nan
    if "," in cell and cell.rfind(".") > cell.rfind(","):
        return float(cell.replace(",", ""))
    if decimal_comma and "," in cell:
        return float(cell.replace(".", "").replace(",", "."))
    return float(TRUTH.get(cell.lower(), cell))


def as_labels(column: pd.Series, notes: list[str]) -> pd.Series:
    """Give each label one spelling: its usual one, or lower case where it has none."""
    spellings: defaultdict[str, Counter] = defaultdict(Counter)
    codes, values = pd.factorize(column.to_numpy())
    for label, count in zip(values, np.bincount(codes + 1)[1:].tolist(), strict=True):
        spellings[label.casefold().removesuffix(".")][label] = count
    if set(spellings) <= set(TRUTH):
        return column.str.casefold().map(TRUTH)
    renamed: dict[str, str] = {}
    for key, counts in spellings.items():
        usual, count = counts.most_common(1)[0]
        label = usual if count > _USUAL_SPELLING * counts.total() else key
        renamed |= dict.fromkeys(counts, label)
        if len(counts) > 1 and len(notes) < _MOST_NOTES:
            notes.append(f"In column {column.name!r}, took {listed(sorted(counts))} as one label, {label!r}.")
    return pd.Series(pd.Series([*map(renamed.get, values), np.nan]).array[codes], index=column.index)


def distinct(column: pd.Series) -> np.ndarray:
    return pd.factorize(column.to_numpy())[1]
