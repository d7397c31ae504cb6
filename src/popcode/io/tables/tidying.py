"""From the cells below a header to a clean table."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from ...core.checks import listed
from .cells import SUMMARY, as_labels, plain_column
from .numbers import as_lists, as_numbers, shown_mark


def tidy(
    body: pd.DataFrame,
    names: list[str] | None,
    *,
    units: list[str] | None = None,
    mark: str | None = None,
    is_continental: bool = False,
    keep_empty_rows: bool = False,
) -> pd.DataFrame:
    """Name a table's columns, turn its text into numbers and labels, and drop what is not data.

    ``mark`` is the decimal mark if the user gave it. A table with semicolons ``is_continental``.
    """
    notes: list[str] = []
    if names and names[0] in ("0", "1") and names == [str(int(names[0]) + at) for at in range(body.shape[1])]:
        notes.append(
            f"Took the row {', '.join(names[:3])}, ... for the header. If it is data, put one above it."
        )
    body = body.set_axis(_column_names(names, body.shape[1]), axis=1).reset_index(drop=True)
    text = [name for name, dtype in body.dtypes.items() if dtype.kind == "O" and not has_lists(body[name])]
    for name in text:
        body[name] = plain_column(body[name])
    body = _without_totals(body, notes)

    mark = mark or shown_mark(body[name] for name in text)
    for name in text:
        values = as_lists(body[name])
        values = as_numbers(body[name], mark, is_continental) if values is None else values
        body[name] = as_labels(body[name], notes) if values is None else values

    unnamed = [name for name in body if names is None or name.startswith("Unnamed: ")]
    index = [name for name in unnamed if names and _is_index(body[name].dropna())]
    if index or not keep_empty_rows:  # a row that a saved index doesn't number is a spacer
        body = _without_empty_rows(body)
    if body.empty:
        raise ValueError("it has no rows")
    index = [name for name in index if body[name].notna().all()]
    empty = [name for name in unnamed if body[name].isna().all() and (names or not keep_empty_rows)]
    unit_of = {name: unit.strip("[]()") for name, unit in zip(body, units or [], strict=False)}
    body = body.drop(columns=empty + index) if empty or index else body
    body.attrs = {"notes": notes, "left_out": dict.fromkeys(index, "a saved index"), "units": unit_of}
    return body


def has_lists(column: pd.Series) -> bool:
    """Whether each cell is an array, such as a trial's spike times."""
    return column.dtype == object and any(isinstance(cell, np.ndarray) for cell in column.iloc[:100])


def _column_names(names: list[str] | None, width: int) -> list[Any]:
    if names is None:
        return list(range(width))
    if any(names[width:]):
        raise ValueError(f"its header names {len(names)} columns, and its first row has {width} cells")
    names = [name or f"Unnamed: {at}" for at, name in enumerate((names + [""] * width)[:width])]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"more than one column is named {listed(repeated)}")
    return names


def _without_totals(body: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Drop a last row named Total, unless other rows have that label too."""
    first = body.iloc[:, 0]
    last = first.last_valid_index() if first.dtype.kind == "O" and not has_lists(first) else None
    if not last or not SUMMARY.fullmatch(first[last]) or (first == first[last]).sum() > 1:
        return body
    if body.iloc[last + 1 :].notna().any(axis=None):
        return body
    notes.append(f"Left out the last row, {first[last]!r}.")
    return body.iloc[:last].copy()


def _without_empty_rows(body: pd.DataFrame) -> pd.DataFrame:
    """Whole numbers and truth values that were only kept apart by empty rows get their own type back."""
    if any(isinstance(dtype, np.dtype) and dtype.kind in "iu" for dtype in body.dtypes):
        return body  # such a column has no empty cell
    return body.dropna(how="all").reset_index(drop=True).infer_objects()


def _is_index(column: pd.Series) -> bool:
    return (
        column.dtype.kind in "if" and column.is_unique and len(column) > 0 and bool((column % 1 == 0).all())
    )
