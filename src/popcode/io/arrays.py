"""Files of named arrays: NPZ, NPY, HDF5 and MAT, and what their values have in common."""

import math
import os
import re
import struct
import zipfile
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import listed
from ..recordings import names
from ..recordings.time_units import PER_SECOND, split_unit
from .disk_array import DiskArray
from .errors import reading
from .tables.cells import MISSING

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf", ".he5")
ARRAY_SUFFIXES = (".npz", ".npy", ".mat", *HDF5_SUFFIXES)
LARGE_BYTES = 2**24  # larger arrays stay on disk, where the format allows
_STRING_BYTES = 64  # what a short label takes in memory
_ATTRIBUTES = ("duration", "period", "sample_rate")  # HDF5 may have these on a group or a data set


class Arrays(dict[str, Any]):
    """Arrays by name.

    ``units`` has the unit of each for which the file states one, and ``tables`` MATLAB's tables, whose
    columns are also among the arrays. A reader adds what it took to ``used``, so that the rest can be named.
    """

    def __init__(
        self,
        arrays: Any = (),
        units: dict[str, str] | None = None,
        tables: dict[str, pd.DataFrame] | None = None,
    ) -> None:
        super().__init__(arrays)
        self.units, self.tables = units or {}, tables or {}
        self.used: set[str] = set()

    def beside(self, name: str) -> dict[str, str]:
        """The names of the arrays in the same struct or group as ``name``, by their `short_name`."""
        parent = parent_of(name)
        return {short_name(each): each for each in self if parent_of(each) == parent}

    def nearest(self, usual: Iterable[str], name: str) -> str | None:
        """The array with the first of some usual names, beside ``name`` or in a struct around it."""
        usual, parents = list(usual), [name[: mark.end()] for mark in re.finditer("[./]", name)]
        for parent in [*reversed(parents), ""]:
            if (found := names.first_of(usual, self.beside(parent))) is not None:
                return parent + found
        return None

    def per_second(self, name: str) -> float | None:
        """How many of an array's units of time make a second, if its name or an attribute says."""
        return PER_SECOND.get(split_unit(name)[1] or names.key(self.units.get(name, "")))

    def is_plain(self, name: str) -> bool:
        """Whether an array is readable, and has no cell with several values."""
        value = self[name]
        return all(np.size(cell) < 2 for cell in value) if isinstance(value, list) else value is not None

    def use(self, name: str) -> np.ndarray:
        """As `in_memory`, with at least one axis, and marked as used."""
        self.used.add(name)
        return np.atleast_1d(self.in_memory(name))

    def unused(self) -> list[str]:
        return [name for name in self if name not in self.used]

    def unused_note(self) -> list[str]:
        return [f"Not used: {listed(self.unused())}."] if self.unused() else []

    def in_memory(self, name: str) -> np.ndarray:
        """An array, or the stack of a cell array's cells, with a row or a column as a vector."""
        values = loaded(self.stacked(name))
        return values.ravel() if values.ndim == 2 and 1 in values.shape else values

    def stacked(self, name: str) -> Any:
        """An array, which may be on disk, or the stack of a cell array's cells."""
        value = self[name]
        if value is None:
            raise ValueError(
                f"{name!r} is a pickled object or a MATLAB one, which is not plain data. "
                "In NumPy, save labels with .astype(str)."
            )
        if isinstance(value, list):
            if len(shapes := set(map(np.shape, value))) > 1 and shapes != {(), (0,)}:
                raise ValueError(f"The cells of {name!r} differ in shape, so they are not one array.")
            value = np.array([np.nan if np.shape(cell) == (0,) else cell for cell in value])
        return (
            value.astype(value.dtype.newbyteorder("="), copy=False)
            if isinstance(value, np.ndarray)
            else value
        )


def read_arrays(path: str | os.PathLike) -> Arrays:
    """The arrays in an NPZ, NPY, HDF5 or MAT file, or in a folder of NPY files, by name.

    Returns
    -------
    dict
        A field of a MATLAB struct or table is named ``struct.field``. A cell array, or a field of a struct
        array, is a list in MATLAB's order, by columns. Large arrays are views of the file, which
        ``numpy.asarray`` loads. What can't be read without running code, such as a pickled object, is None.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if path.is_dir():
        if not (files := sorted(path.glob("*.npy"))):
            raise ValueError(f"The folder {path} has no .npy files. Give a Phy or suite2p folder, or a file.")
        return Arrays({file.stem: read_npy(file) for file in files})
    if suffix == ".npy":
        return Arrays({"X": read_npy(path)})
    if suffix == ".mat":
        from .matlab import read_mat

        named, tables = read_mat(path)
        return Arrays(named, tables=tables)
    return Arrays(_read_npz(path)) if suffix == ".npz" else _read_hdf5(path)


def root_attributes(path: str | os.PathLike) -> dict[str, Any]:
    """The attributes that say what an HDF5 file is. Any other file has none."""
    import h5py

    if not h5py.is_hdf5(path):
        return {}
    with reading(path, "HDF5"), h5py.File(path, "r") as file:
        return dict(file.attrs)


def parent_of(name: str) -> str:
    """The struct or group in a name, with its dot or slash: ``trial.`` for ``trial.spikes``."""
    return name[: max(name.rfind("."), name.rfind("/")) + 1]


def short_name(name: str) -> str:
    """A name without its `parent_of`."""
    return name.removeprefix(parent_of(name))


def split_ragged(name: str, values: np.ndarray, ends: np.ndarray) -> list[np.ndarray]:
    """The rows of a flat array, given where each ends."""
    ends = np.asarray(ends).astype(np.int64)
    if (np.diff(ends, prepend=0) < 0).any():
        raise ValueError(f"{name}_index runs backward")
    if len(ends) and ends[-1] != len(values):
        raise ValueError(f"{name}_index ends at {ends[-1]:,}, but {name} has {len(values):,} values")
    return np.split(values, ends[:-1]) if len(ends) else []


def shape_of(value: Any) -> tuple[int, ...]:
    """An array's shape. A cell array has that of its stacked cells, or its length where they differ."""
    if not isinstance(value, list):
        return np.shape(value)
    shapes = set(map(np.shape, value))
    return (len(value), *(shapes.pop() if len(shapes) == 1 else ()))


def size_of(value: Any) -> int:
    """The number of an array's values, or of a cell array's cells."""
    return len(value) if isinstance(value, list) else math.prod(np.shape(value))


def is_vector(value: Any) -> bool:
    """Whether a value is a row or a column of numbers, however short."""
    return isinstance(value, int | float) or (
        hasattr(value, "dtype") and value.dtype.kind in "iuf" and sum(size > 1 for size in value.shape) <= 1
    )


def loaded(value: Any) -> np.ndarray:
    """An array in memory, with text as labels. HDF5 keeps text as bytes, and MATLAB pads it to one length."""
    if value.dtype.kind not in "OSU":
        return np.asarray(value).astype(value.dtype.newbyteorder("="), copy=False)
    step = LARGE_BYTES // _STRING_BYTES  # equal labels share one string, so only a block is ever spelled out
    blocks = (
        (value[first : first + step] for first in range(0, len(value) or 1, step)) if value.ndim else [value]
    )
    return np.concatenate([_labels(np.atleast_1d(block)) for block in blocks])


def _labels(block: np.ndarray) -> np.ndarray:
    codes, stored = pd.factorize(block.ravel(), use_na_sentinel=False)
    text = [(label.decode() if isinstance(label, bytes) else str(label)).strip() for label in stored]
    labels = np.array([None if label in MISSING else label for label in text], dtype=object)
    return labels[codes].reshape(block.shape)


def read_npy(path: Path) -> Any:
    """An NPY file's array, on disk if it is large, or None if it is pickled."""
    with reading(path, "a NumPy array"), path.open("rb") as file:
        return _npy_member(file, path, 0, path.stat().st_size)


def _read_npz(path: Path) -> dict[str, Any]:
    arrays = {}
    with reading(path, "NPZ"), zipfile.ZipFile(path) as archive, path.open("rb") as raw:
        for member in archive.infolist():
            offset = None
            if member.compress_type == zipfile.ZIP_STORED:
                raw.seek(member.header_offset + 26)  # the lengths of the member's name and extra field
                offset = member.header_offset + 30 + sum(struct.unpack("<HH", raw.read(4)))
            with archive.open(member) as file:
                arrays[member.filename.removesuffix(".npy")] = _npy_member(
                    file, path, offset, member.file_size
                )
    return arrays


def _npy_member(file: Any, path: Path, offset: int | None, size: int) -> Any:
    """The array in ``file``, whose ``size`` bytes lie at ``offset`` in ``path`` unless compressed."""
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(file)
    if dtype.hasobject:
        return None
    if (needed := file.tell() + dtype.itemsize * np.prod(shape, dtype=float)) > size:
        raise ValueError(
            f"an array of shape {shape} needs {needed:,.0f} bytes and has {size:,}, so it was cut short"
        )
    if offset is not None and size > LARGE_BYTES:
        return DiskArray(
            path.resolve(), offset + file.tell(), shape[::-1] if is_fortran else shape, dtype, is_fortran
        )
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def _read_hdf5(path: Path) -> Arrays:
    import h5py

    arrays: dict[str, Any] = {}
    attributes: dict[str, Any] = {}
    units: dict[str, str] = {}

    def add(name: str, link: Any = None) -> None:
        item = None if isinstance(link, h5py.ExternalLink) else file.get(name)
        if item is None:
            return
        is_array = isinstance(item, h5py.Dataset)
        place = PurePosixPath(name).parent if is_array else PurePosixPath(name)
        attributes.update({str(place / each): item.attrs[each] for each in _ATTRIBUTES if each in item.attrs})
        if not is_array or item.shape is None:
            return
        if isinstance(unit := item.attrs.get("units", item.attrs.get("unit")), str | bytes):
            units[name] = unit.decode() if isinstance(unit, bytes) else unit
        is_text = h5py.check_string_dtype(item.dtype) is not None
        if h5py.check_vlen_dtype(item.dtype) and not is_text:
            arrays[name] = list(item[()])
        elif item.size * (_STRING_BYTES if is_text else item.dtype.itemsize) > LARGE_BYTES:
            arrays[name] = DiskArray(path.resolve(), name, item.shape, item.dtype)
        else:
            arrays[name] = np.asarray(item[()])

    with reading(path, "HDF5"), h5py.File(path, "r") as file:
        add(".")
        file.visititems_links(add)
    return Arrays({name: np.asarray(value) for name, value in attributes.items()} | arrays, units)
