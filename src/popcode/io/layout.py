"""Where a lab's table has its header, and what its cells mean."""

import re
import statistics
import unicodedata
from collections import Counter, defaultdict
from itertools import filterfalse, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.checks import listed

HEAD_ROWS = 100  # the header is looked for among these
# Unlike pandas' list, this one lets "None" and "null" be labels.
MISSING = [
    "",
    "NaN",
    "nan",
    "NAN",
    "NA",
    "N/A",
    "n/a",
    "<NA>",
    "#N/A",
    "#DIV/0!",
    "#NUM!",
    "#VALUE!",
    "#REF!",
]

_NUMBER = re.compile(r"[-+−]?(\d[\d.,\s]*|[.,]\d+)(e[-+]?\d+)?|[-+]?inf", re.IGNORECASE)
_UNIT = re.compile(
    r"[\[(].*[\])]|-|%|°|[mμun]?s|[mu]?secs?|(milli|micro)?seconds|samples|hz|deg|rad|[cm]?m(/s)?|px|counts?|spikes(/s)?",
    re.IGNORECASE,
)
SUMMARY = re.compile(r"(grand )?totals?|sum|mean|average", re.IGNORECASE)
_NOT_PLAIN = re.compile(r"[^!-&(-~]")  # anything but visible ASCII, or an apostrophe
_THOUSANDS = r"[-+]?[1-9]\d{0,2}(?:,\d{3})+"


class Layout(NamedTuple):
    """The names of a table's columns and their units, if it has them, and its first row of data."""

    names: list[str] | None
    units: list[str]
    first_row: int


def find_layout(rows: list[list[str]]) -> Layout:
    """Find the header among a table's first rows: the fullest row of text above the numbers."""
    rows = [list(map(_plain, row)) if _NOT_PLAIN.search("".join(row)) else row for row in rows]
    fill = {at: len(row) - row.count("") for at, row in enumerate(rows) if any(row)}
    if not fill:
        raise ValueError("it has no rows")
    body = list(fill)[len(fill) // 2 :]
    usual, missing = statistics.median(map(fill.__getitem__, body)), set(MISSING)
    upward = zip(*(rows[at] for at in reversed(body)), strict=False)
    lasts = (list(islice(filterfalse(missing.__contains__, column), 9)) for column in upward)
    numeric = [at for at, cells in enumerate(lasts) if 2 * sum(map(is_number, cells)) > len(cells)]

    def is_data(row: list[str]) -> bool:
        cells = [row[at] for at in numeric if at < len(row) and row[at] not in MISSING]
        return not row[0].startswith("#") and 2 * sum(map(is_number, cells)) > len(cells)

    wide = [at for at in fill if 2 * fill[at] > usual]
    first = next((at for at in wide if is_data(rows[at])), None)
    above = [at for at in wide if first is None or at < first]
    between = [at for at in fill if above and first is not None and above[0] < at < first]
    units = [at for at in between if all(_UNIT.fullmatch(cell) for cell in rows[at] if cell)]
    above = [at for at in above if at not in units]
    if first is None:
        header = max(above, key=fill.__getitem__)
    elif _has_numbers_as_names(rows[first], rows[first + 1 :]) and all(
        fill[at] < fill[first] for at in above
    ):
        header = first
    elif above:
        header = max(reversed(above), key=lambda at: (fill[at], -sum(map(is_number, rows[at]))))
    else:
        return Layout(None, [], first)
    below = [at for at in fill if at > header and at not in units]
    if not below:
        raise ValueError("it has a header and no rows")
    names = [rows[header][0].lstrip("# ") or rows[header][0], *rows[header][1:]]
    extra = len(rows[below[0]]) - len(names)
    if extra == -1 and names[0] == "#":  # as numpy.savetxt writes a header
        names = names[1:]
    elif extra == 1 and any(rows[at][-1] for at in below):  # R's write.table doesn't name its row names
        names = ["", *names]
    return Layout(names, rows[units[-1]] if units else [], below[0])


def tidy(
    body: pd.DataFrame,
    names: list[str] | None,
    *,
    units: list[str] | None = None,
    decimal_comma: bool = False,
) -> pd.DataFrame:
    """Name a table's columns, turn its text into numbers and labels, and drop what is not data."""
    notes: list[str] = []
    if names == list(map(str, range(body.shape[1]))):
        notes.append("Took the row 0, 1, 2, ... for the header. If it is data, put a header above it.")
    body = body.set_axis(_column_names(names, body.shape[1]), axis=1)
    text = {
        name: _plain_column(body[name])
        for name, dtype in body.dtypes.items()
        if dtype.kind == "O" and not isinstance(body[name].iloc[0], np.ndarray)
    }
    decimal_comma = decimal_comma or any(map(_shows_decimal_comma, text.values()))
    for name, cells in text.items():
        body[name] = cells
    if not any(
        isinstance(dtype, np.dtype) and dtype.kind in "iu" for dtype in body.dtypes
    ):  # such a column has no empty cell
        body = body.dropna(how="all").reset_index(drop=True)
    if body.empty:
        raise ValueError("it has no rows")
    first = body.iloc[:, 0]
    if len(first) > 1 and SUMMARY.fullmatch(str(first.iloc[-1])) and (first == first.iloc[-1]).sum() == 1:
        notes.append(f"Left out the last row, {first.iloc[-1]!r}.")
        body = body.iloc[:-1].copy()
    for name in text:
        numbers = _as_numbers(body[name], decimal_comma)
        body[name] = _as_labels(body[name], notes) if numbers is None else numbers
    unnamed = [name for name in body if names is None or name.startswith("Unnamed: ")]
    empty = [name for name in unnamed if body[name].isna().all()]
    index = [name for name in unnamed if names and name not in empty and _is_index(body[name])]
    unit_of = {name: unit.strip("[]()") for name, unit in zip(body, units or [], strict=False)}
    body = body.drop(columns=empty + index) if empty or index else body
    body.attrs = {"notes": notes, "left_out": dict.fromkeys(index, "a saved index"), "units": unit_of}
    return body


def _plain(cell: str) -> str:
    """Text without stray spaces, or the apostrophe that keeps a spreadsheet from running it."""
    cell = " ".join(unicodedata.normalize("NFKC", cell).replace("\0", "").split())
    return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _has_numbers_as_names(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row such as ``side,6,191,206`` or ``0,1,2`` is a header of unit ids."""
    if len(set(row)) < len(row) or not all(cell.isdigit() for cell in row if is_number(cell)):
        return False
    words = [(at, cell) for at, cell in enumerate(row) if cell and not cell.isdigit()]
    if not words:
        ids = [int(cell) for cell in row if cell]
        return len(ids) > 2 and ids == list(range(len(ids)))
    return not any(other[at : at + 1] == [word] for at, word in words for other in below)


def _column_names(names: list[str] | None, width: int) -> list[Any]:
    if names is None:
        return list(range(width))
    if any(names[width:]):
        raise ValueError(f"its header names {len(names)} columns, and its first row has {width} cells")
    names = [name or f"Unnamed: {at}" for at, name in enumerate((names + [""] * width)[:width])]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"more than one column is named {listed(repeated)}")
    return names


def _is_index(column: pd.Series) -> bool:
    return column.dtype.kind in "if" and column.is_unique and bool((column % 1 == 0).all())


def _plain_column(column: pd.Series) -> pd.Series:
    codes, values = pd.factorize(column)
    plain = [_plain(str(value)) for value in values]
    cells = np.array([*(np.nan if cell in MISSING else cell for cell in plain), np.nan], dtype=object)
    return pd.Series(cells[codes], index=column.index, name=column.name, dtype=object)


def _shows_decimal_comma(column: pd.Series) -> bool:
    cells = (cell for cell in pd.factorize(column.to_numpy())[1][:1000] if is_number(cell))
    return any(re.search(r",\d+$", cell) and not re.fullmatch(_THOUSANDS, cell) for cell in cells)


def _as_numbers(column: pd.Series, decimal_comma: bool) -> pd.Series | None:
    """The numbers that a column of text spells, or None if it holds anything else."""
    values = pd.factorize(column.to_numpy())[1]
    if not len(values):
        return column.astype(float)
    if not all(map(is_number, values)):
        return None
    cells = column.dropna().str.replace("−", "-").str.replace(r" (?=\d{3}\b)", "", regex=True)
    with_comma = cells[cells.str.contains(",")]
    if with_comma.str.contains(r",\d{3}\.").any():
        cells = cells.str.replace(",", "")
    elif len(with_comma) and not decimal_comma:
        raise ValueError(
            f"{with_comma.iloc[0]!r} in column {column.name!r} may have a decimal comma or a thousands "
            "separator. Save the table without thousands separators, or with decimal points"
        )
    elif len(with_comma):
        cells = cells.str.replace(r"\.(?=.*,)", "", regex=True).str.replace(",", ".")
    numbers = pd.to_numeric(cells, errors="coerce")
    return None if numbers.isna().any() else numbers.reindex(column.index)


def _as_labels(column: pd.Series, notes: list[str]) -> pd.Series:
    """Give each label one spelling: its usual one, or lower case where it has none."""
    spellings: defaultdict[str, Counter] = defaultdict(Counter)
    codes, values = pd.factorize(column.to_numpy())
    for label, count in zip(values, np.bincount(codes + 1)[1:].tolist(), strict=True):
        spellings[label.casefold().removesuffix(".")][label] = count
    if set(spellings) <= {"true", "false"}:
        return column.str.casefold().map({"true": True, "false": False})
    renamed: dict[str, str] = {}
    for key, counts in spellings.items():
        usual, count = counts.most_common(1)[0]
        label = usual if count > 0.75 * counts.total() else key
        renamed |= dict.fromkeys(counts, label)
        if len(counts) > 1 and len(notes) < 10:
            notes.append(f"In column {column.name!r}, took {listed(sorted(counts))} as one label, {label!r}.")
    return pd.Series(pd.Series([*map(renamed.get, values), np.nan]).array[codes], index=column.index)
