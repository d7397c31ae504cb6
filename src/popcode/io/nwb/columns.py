"""The columns of NWB's tables. A ragged one is read whole, which is far faster than row by row."""

from typing import Any

import numpy as np
import pandas as pd
from hdmf.common import DynamicTable, DynamicTableRegion, EnumData, VectorIndex

from ..arrays import split_ragged


def as_frame(table: DynamicTable) -> pd.DataFrame:
    """The columns that have one number or one text in each row. Lists of text, such as tags, are joined."""
    columns = {}
    for name in table.colnames:
        column = table[name]
        cells = column.target if isinstance(column, VectorIndex) else column
        if isinstance(cells, VectorIndex | DynamicTableRegion) or not _is_plain(cells):
            continue
        if cells is column:
            columns[name] = values_of(column)
        elif _is_text(cells):
            columns[name] = np.array([",".join(own) for own in rows_of(table, name)], dtype=object)
    return pd.DataFrame(columns, pd.Index(np.asarray(table.id.data[:]), name="id"))


def values_of(column: Any) -> np.ndarray:
    """A column's values, with the labels of an enumeration, and bytes as text."""
    values = np.asarray(column.data[:])
    if isinstance(column, EnumData):
        return values_of(column.elements)[values]
    return as_text(values) if values.dtype.kind in "OSU" else values


def as_text(values: np.ndarray) -> np.ndarray:
    return np.array(
        [cell.decode() if isinstance(cell, bytes) else cell for cell in values.tolist()], dtype=object
    )


def rows_of(table: DynamicTable, name: str) -> list[np.ndarray]:
    """Each row's values in a column, which may be ragged."""
    column = table[name]
    if not isinstance(column, VectorIndex):
        return [np.atleast_1d(cell) for cell in values_of(column)]
    return split_ragged(name, values_of(column.target), column.data[:])


def holds_references(column: Any) -> bool:
    """Whether a column points to other objects. Zarr keeps those as pickles, which are never loaded."""
    return hasattr(column.data, "invert")  # which all of hdmf's resolvers of references have


def _is_plain(column: Any) -> bool:
    """Whether each cell is a number or a text, and not an array or another object."""
    if holds_references(column):
        return False
    first = column.data[:1]
    return not len(first) or isinstance(first[0], str | bytes | int | float | np.number | np.bool_)


def _is_text(column: Any) -> bool:
    return isinstance(column, EnumData) or any(isinstance(cell, str | bytes) for cell in column.data[:1])
