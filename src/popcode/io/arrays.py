"""Files of named arrays: NPZ, NPY, HDF5 and MAT."""

import os
import re
import struct
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from .disk_array import DiskArray
from .errors import reading
from .layout import MISSING

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf", ".he5")
ARRAY_SUFFIXES = (".npz", ".npy", ".mat", *HDF5_SUFFIXES)
LARGE_BYTES = 2**24  # larger arrays stay on disk, where the format allows
_STRING_BYTES = 64  # what a short label takes in memory
_ATTRIBUTES = ("duration", "period", "sample_rate")  # HDF5 may have these on a group or a data set


def read_arrays(path: str | os.PathLike) -> dict[str, Any]:
    """The arrays in an NPZ, NPY, HDF5 or MAT file, or in a folder of NPY files, by name.

    Returns
    -------
    dict
        A field of a MATLAB struct is named ``struct.field``, and a cell array is a list. Large arrays are
        views of the file, which ``numpy.asarray`` loads. What can't be read without running code, such as a
        pickled object, is None.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if path.is_dir():
        if not (files := sorted(path.glob("*.npy"))):
            raise ValueError(f"The folder {path} has no .npy files. Give a Phy folder, or a file.")
        return {file.stem: _read_npy(file) for file in files}
    if suffix == ".npy":
        return {"X": _read_npy(path)}
    return {".npz": _read_npz, ".mat": _read_mat}.get(suffix, _read_hdf5)(path)


def root_attributes(path: str | os.PathLike) -> dict[str, Any]:
    """The attributes that say what an HDF5 file is. Any other file has none."""
    import h5py

    if not h5py.is_hdf5(path):
        return {}
    with reading(path, "HDF5"), h5py.File(path, "r") as file:
        return dict(file.attrs)


def siblings(arrays: dict[str, Any], name: str) -> dict[str, Any]:
    """The arrays in the same struct or group as ``name``, by the last part of their names."""
    parent = re.sub(r"[^./]*$", "", name)
    own = {each.removeprefix(parent): value for each, value in arrays.items() if each.startswith(parent)}
    return {each: value for each, value in own.items() if not re.search("[./]", each)}


def shape_of(value: Any) -> tuple[int, ...]:
    """An array's shape. A cell array has that of its stacked cells, or its length where they differ."""
    if not isinstance(value, list):
        return np.shape(value)
    shapes = set(map(np.shape, value))
    return (len(value), *(shapes.pop() if len(shapes) == 1 else ()))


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


def _read_npy(path: Path) -> Any:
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


def _read_hdf5(path: Path) -> dict[str, Any]:
    import h5py

    arrays: dict[str, Any] = {}
    attributes: dict[str, Any] = {}

    def add(name: str, link: Any = None) -> None:
        item = None if isinstance(link, h5py.ExternalLink) else file.get(name)
        if item is None:
            return
        is_array = isinstance(item, h5py.Dataset)
        place = PurePosixPath(name).parent if is_array else PurePosixPath(name)
        attributes.update({str(place / each): item.attrs[each] for each in _ATTRIBUTES if each in item.attrs})
        if not is_array or item.shape is None:
            return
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
    return {name: np.asarray(value) for name, value in attributes.items()} | arrays


def _read_mat(path: Path) -> dict[str, Any]:
    import pymatreader

    with reading(path, "a MAT file"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "pymatreader cannot import|Complex objects")  # these come as None
        contents = pymatreader.read_mat(path)
        variables = {name: value for name, value in contents.items() if not name.startswith(("__", "#"))}
        return dict(sorted(_fields("", variables), key=lambda item: item[0]))


def _fields(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Flatten structs. Cells of structs, however nested, become a list for each field."""
    if isinstance(value, list):
        cells = list(_cells(value))
        structs = [cell for cell in cells if isinstance(cell, dict)]
        fields = dict.fromkeys(field for each in structs for field in each)
        value = {field: [each[field] for each in structs if field in each] for field in fields} or cells
    if isinstance(value, dict):
        for field, item in value.items():
            yield from _fields(f"{name}.{field}" if name else field, item)
    elif hasattr(value, "toarray"):
        yield name, value.toarray()
    else:
        yield name, value if value is None or isinstance(value, list) else np.asarray(value)


def _cells(nested: list[Any]) -> Iterator[Any]:
    for cell in nested:
        yield from _cells(cell) if isinstance(cell, list) else [cell]
