"""Saved models: HDF5 files of plain data, which never run code when they are loaded."""

import io
import os
from collections.abc import Iterable, Mapping
from typing import Any

import h5py

import popcode

from .atomic import atomic_write
from .errors import reading
from .stored_values import is_storable_object, read_value, write_value

FORMAT = "popcode model"
FORMAT_VERSION = 1
_NOT_A_MODEL = "it holds other data. Models come from `popcode fit` or popcode.save"


def save(
    model: Any,
    path: str | os.PathLike,
    *,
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
    settings : dict, optional
        Plain data to keep with the model, such as how its spikes were binned.
        `popcode.io.models.load_settings` reads it back.
    inputs : iterable of paths
        Files that ``path`` must not replace.
    """
    if not is_storable_object(model):
        raise ValueError(
            f"save takes one of popcode's own models, then a path; got a {type(model).__name__}."
        )
    # HDF5 can't close a file cleanly on a full disk, so it writes to memory. Its 1.10 layout has checksums.
    image = io.BytesIO()
    with h5py.File(image, "w", libver=("v110", "v110")) as file:
        file.attrs.update(format=FORMAT, format_version=FORMAT_VERSION, popcode_version=popcode.__version__)
        write_value(file, "model", model)
        write_value(file, "settings", dict(settings or {}))
    with atomic_write(path, inputs) as temporary:
        temporary.write_bytes(image.getbuffer())


def load(path: str | os.PathLike) -> Any:
    """Load a model that `save` wrote. Its predictions are identical to the original's.

    Raises
    ------
    ValueError
        If the file is damaged, is not a saved model, or has a newer format.
    """
    return _read(path, "model")


def load_settings(path: str | os.PathLike) -> dict[str, Any]:
    """Load the ``settings`` that were saved with a model."""
    return _read(path, "settings")


def _read(path: str | os.PathLike, name: str) -> Any:
    with reading(path, "a saved model"):
        if not h5py.is_hdf5(path):
            raise ValueError(_NOT_A_MODEL)
        with h5py.File(path, "r") as file:
            _check_header(file.attrs)
            return read_value(file, name)


def _check_header(header: Mapping[str, Any]) -> None:
    if header.get("format") != FORMAT:
        raise ValueError(_NOT_A_MODEL)
    if header["format_version"] != FORMAT_VERSION:
        raise ValueError(
            f"it has format version {header['format_version']}, and popcode {popcode.__version__} "
            f"reads version {FORMAT_VERSION}. Upgrade popcode"
        )
