"""MAT files of every version, through mat-io, as a flat set of named arrays."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..recordings.time_units import in_seconds
from .errors import reading

_LARGEST_WHOLE = 2**53  # above it, every double is a whole number


class Cells(list):
    """The cells of a cell array, by columns as MATLAB's ``c(:)`` has them. ``grid`` is their shape."""

    def __init__(self, cells: Any, grid: tuple[int, ...] | None = None) -> None:
        super().__init__(cells)
        self.grid = grid or (len(self),)


def read_mat(path: Path) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """Every array in a file, named ``struct.field``, with axes of length 1 dropped; and its tables."""
    with reading(path, "a MAT file"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about objects that it can't convert, which come as None
        with pd.option_context("future.infer_string", pd.get_option("future.infer_string")):
            import matio  # importing it would set that option for the whole process
        variables = {
            name: value for name, value in matio.load_from_mat(path).items() if name != "__globals__"
        }
        tables = {
            name: _as_frame(value) for name, value in variables.items() if isinstance(value, pd.DataFrame)
        }
        return _named_arrays(variables), tables


def _named_arrays(variables: dict[str, Any]) -> dict[str, Any]:
    found = {
        name + path: np.asarray(leaf) if np.isscalar(leaf) else leaf
        for name, value in variables.items()
        for path, leaf in _leaves(value)
    }
    for name, value in variables.items():
        if isinstance(value, np.ndarray) and value.dtype.names and value.ndim == 2 and min(value.shape) > 1:
            # In trial(100, 8), the column is often the only record of the condition.
            row, column = (1 + index.ravel(order="F") for index in np.indices(value.shape))
            found = {f"{name}.row": row, f"{name}.column": column} | found
    return dict(sorted(found.items()))


def _as_frame(table: pd.DataFrame) -> pd.DataFrame:
    """A MATLAB table or timetable with plain columns: numbers, text, or an array in each cell."""
    columns = {"time": in_seconds(table.index.to_numpy())} if table.index.dtype.kind == "m" else {}
    for name, column in table.items():
        if column.dtype != object:
            columns[name] = np.ravel(np.asarray(_plain(column.to_numpy())))
            continue
        cells: list[Any] = [dict(_leaves(cell)).get("") for cell in column]
        has_arrays = any(np.size(cell) > 1 for cell in cells)
        columns[name] = pd.Series(
            [np.atleast_1d(cell) if has_arrays else cell if np.size(cell) else None for cell in cells]
        )
    return pd.DataFrame(columns)


def _leaves(value: Any) -> Iterator[tuple[str, Any]]:
    """The arrays within a value, each with its path from there, such as ``".times"``; "" for itself."""
    if isinstance(value, pd.DataFrame):
        for name, column in _as_frame(value).items():
            is_listed = isinstance(column.iloc[0], np.ndarray) if len(column) else False
            yield f".{name}", Cells(column) if is_listed else column.to_numpy()
    elif (
        not isinstance(value, np.ndarray)
        or not value.size
        or (value.dtype != object and not value.dtype.names)
    ):
        plain = _plain(value)
        yield "", plain.item() if plain is not None and not plain.ndim else plain
    elif value.dtype.names:
        for field in value.dtype.names:
            yield from ((f".{field}{path}", leaf) for path, leaf in _gathered(value[field], is_grid=False))
    else:
        yield from _gathered(value, is_grid=True)


def _gathered(elements: np.ndarray, is_grid: bool) -> Iterator[tuple[str, Any]]:
    """For each path within the elements of a cell or struct array, its arrays in all of them."""
    within = [dict(_leaves(element)) for element in elements.ravel(order="F")]
    paths = dict.fromkeys(path for own in within for path in own)
    if len(paths) > 1:
        paths.pop("", None)  # an empty cell among structs
    grid = tuple(size for size in elements.shape if size > 1) if is_grid else None
    for path in paths:
        parts = [own[path] for own in within if path in own]
        if len(within) == 1:
            yield path, parts[0]
        elif not any(isinstance(part, Cells) for part in parts):
            yield path, Cells(parts, grid if len(parts) == len(within) else None)
        else:
            cells = [cell for part in parts for cell in (part if isinstance(part, Cells) else [part])]
            is_even = len({getattr(part, "grid", None) for part in parts}) == 1 and len(parts) == len(within)
            yield path, Cells(cells, (*parts[0].grid, len(parts)) if is_even else None)


def _plain(value: Any) -> np.ndarray | None:
    """A value that has no parts, as an array. None if it is an object, such as a function."""
    if sparse.issparse(value):
        value = value.toarray()
    elif isinstance(value, pd.Categorical):
        value = np.asarray(value, dtype=object)
    elif type(value).__name__ == "MatlabCanonicalEmpty":
        value = np.empty(0)
    if not isinstance(value, np.ndarray):
        return None
    if not value.size:
        return np.array("") if value.dtype.kind == "U" else np.empty(0)
    value = np.squeeze(in_seconds(value.astype(object) if value.dtype.kind == "T" else value))
    # MATLAB keeps labels and ids as doubles.
    is_small = value.ndim < 2 and value.dtype.kind == "f" and (np.abs(value) < _LARGEST_WHOLE).all()
    return value.astype(np.int64) if is_small and not (value % 1).any() else value
