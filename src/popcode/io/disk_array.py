"""A large array that stays in its file until a block of its rows is asked for."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..core.checks import Indices
from .errors import reading

MOST_LOADED_BYTES = 2**28


@dataclass(frozen=True, eq=False)
class DiskArray:
    """An HDF5 data set (``place`` is its name) or a memory map (``place`` is its offset in bytes).

    The file is open only while a block is read. So mapped pages don't pile up in memory, and the object
    can be sent to a cluster's workers. A slice reads rows. Row numbers, or a mask, give another view.
    """

    path: Path
    place: str | int
    stored_shape: tuple[int, ...]
    dtype: np.dtype
    is_transposed: bool = False
    kept_rows: Indices | None = None
    kept_columns: Indices | None = None
    gaps: tuple[tuple[int, int, int], ...] = ()  # (column, start, stop) before any choice, which read as NaN

    @property
    def shape(self) -> tuple[int, ...]:
        shape = list(self.stored_shape[::-1] if self.is_transposed else self.stored_shape)
        for axis, kept in enumerate([self.kept_rows, self.kept_columns]):
            if kept is not None:
                shape[axis] = len(kept)
        return tuple(shape)

    @property
    def ndim(self) -> int:
        return len(self.stored_shape)

    @property
    def is_best_left_on_disk(self) -> bool:
        """Whether even work that reads it many times should not load it."""
        return math.prod(self.shape) * self.dtype.itemsize > MOST_LOADED_BYTES

    @property
    def T(self) -> Self:
        return replace(
            self,
            is_transposed=not self.is_transposed,
            kept_rows=self.kept_columns,
            kept_columns=self.kept_rows,
        )

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __getitem__(self, index: Any) -> Any:
        rows, columns = index if isinstance(index, tuple) else (index, None)
        if isinstance(columns, np.ndarray):
            return self.T[columns].T
        if not isinstance(rows, slice):
            rows = np.flatnonzero(rows) if np.asarray(rows).dtype == bool else np.asarray(rows, np.intp)
            if rows.ndim != 1 or not -len(self) <= rows.min(initial=0) <= rows.max(initial=0) < len(self):
                raise IndexError(f"An array on disk takes a slice, or a list of rows below {len(self):,}.")
            rows = rows % len(self) if rows.min(initial=0) < 0 else rows
            return replace(self, kept_rows=rows if self.kept_rows is None else self.kept_rows[rows])
        kept = None if self.kept_rows is None else self.kept_rows[rows]
        with self._open() as stored:
            if kept is None:
                block = self._read(stored, rows)
            else:  # rows may be far apart, so read the stretches between long gaps
                stretches = np.split(kept, np.flatnonzero(np.diff(kept // 4096)) + 1) if len(kept) else []
                parts = [
                    self._read(stored, slice(own.min(), own.max() + 1))[own - own.min()] for own in stretches
                ]
                block = np.concatenate(parts or [self._read(stored, slice(0))])
        if self.gaps:
            block = block.astype(np.float64)
            numbers = np.arange(*rows.indices(len(self))) if kept is None else kept
            for column, start, stop in self.gaps:
                block[(start <= numbers) & (numbers < stop), column] = np.nan
        block = block if self.kept_columns is None else block[:, self.kept_columns]
        return block if columns is None else block[:, columns]

    def with_gaps(self, stretches: Indices) -> Self:
        """With NaN in some (column, start, stop) stretches of its rows, which must rise."""
        columns, firsts, lasts = (stretches - [0, 0, 1]).T
        if self.kept_rows is not None:
            firsts, lasts = self.kept_rows[firsts], self.kept_rows[lasts]
        columns = columns if self.kept_columns is None else self.kept_columns[columns]
        return replace(self, gaps=self.gaps + tuple(zip(columns, firsts, lasts + 1, strict=True)))

    def _read(self, stored: Any, rows: slice) -> np.ndarray:
        block = stored[..., rows].T if self.is_transposed else stored[rows]
        return np.array(block) if isinstance(block, np.memmap) else block

    @contextmanager
    def _open(self) -> Iterator[Any]:
        with reading(self.path, "an array"):
            if isinstance(self.place, int):
                yield np.memmap(self.path, self.dtype, "r", self.place, self.stored_shape)
            else:
                import h5py

                with h5py.File(self.path, "r") as file:
                    yield file[self.place]
