"""Saved models: HDF5 files of plain data, which never run code when they are loaded."""

import io
import os
from collections.abc import Iterable, Mapping
from typing import Any

import h5py

import popcode

from .atomic import atomic_write
from .errors import reading
from .saved import schema, version_1
from .saved.hdf5 import read_value, write_value

FORMAT = "popcode model"
FORMAT_VERSION = 2
_RESTORE = {1: version_1.restore, 2: schema.restore}
_NOT_A_MODEL = "it holds other data. Models come from `popcode fit` or popcode.save"


def save(
    model: Any,
    path: str | os.PathLike,
    *,
    keep_rows: bool = False,
    settings: Mapping[str, Any] | None = None,
    inputs: Iterable[str | os.PathLike] = (),
) -> None:
    """Save a popcode estimator or population, with its unit labels and its space.

    The write is atomic: if it fails, a file that was at ``path`` stays whole.

    Parameters
    ----------
    model : popcode object
        A decoder, an observer, a fusion model or a population.
    path : path
        The HDF5 file to write.
    keep_rows : bool
        Also store the sample of up to 4,096 training rows, with which a decoder's ``partial_fit`` calibrates
        anew. Without them, it goes on from its sums and keeps the calibration that it had.
    settings : dict, optional
        Plain data to keep with the model, such as how its spikes were binned.
        `popcode.io.models.load_settings` reads it back.
    inputs : iterable of paths
        Files that ``path`` must not replace.
    """
    if schema.schema_of(model) is None:
        raise ValueError(
            f"save takes one of popcode's own models, then a path; got a {type(model).__name__}."
        )
    # HDF5 can't close a file cleanly on a full disk, so it writes to memory. Its 1.10 layout has checksums.
    image = io.BytesIO()
    with h5py.File(image, "w", libver=("v110", "v110")) as file:
        file.attrs.update(format=FORMAT, format_version=FORMAT_VERSION, popcode_version=popcode.__version__)
        write_value(file, "model", model, keep_rows)
        write_value(file, "settings", dict(settings or {}), keep_rows)
    with atomic_write(path, inputs) as temporary:
        temporary.write_bytes(image.getbuffer())


def load(path: str | os.PathLike) -> Any:
    """Load a model that `save` wrote. Its predictions are identical to the original's.

    Raises
    ------
    ValueError
        If the file is damaged, is not a saved model, has a newer format, or has parts that don't fit
        together.
    """
    model = _read(path, "model")
    if schema.schema_of(model) is None:
        raise ValueError(f"Can't read {path} as a saved model: {_NOT_A_MODEL}.")
    return model


def load_settings(path: str | os.PathLike) -> dict[str, Any]:
    """Load the ``settings`` that were saved with a model."""
    return _read(path, "settings")


def _read(path: str | os.PathLike, name: str) -> Any:
    with reading(path, "a saved model"):
        if not h5py.is_hdf5(path):
            raise ValueError(_NOT_A_MODEL)
        with h5py.File(path, "r") as file:
            _check_header(file.attrs)
            return read_value(file, name, _RESTORE[file.attrs["format_version"]])


def _check_header(header: Mapping[str, Any]) -> None:
    if header.get("format") != FORMAT:
        raise ValueError(_NOT_A_MODEL)
    if header["format_version"] not in _RESTORE:
        raise ValueError(
            f"it has format version {header['format_version']}, and popcode {popcode.__version__} "
            f"reads up to version {FORMAT_VERSION}. Upgrade popcode"
        )
