"""The layout of a file of predictions: a row for each input row, and columns named for their targets."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

import h5py
import numpy as np
import pandas as pd

from ..recordings.samples import Samples
from .atomic import atomic_hdf5
from .outputs import PREDICTIONS
from .tables import write_chunks

Chunk = dict[str, np.ndarray]


def write_as_table(
    chunks: Iterable[Chunk], samples: Samples, classes: Any, path: str | os.PathLike, inputs: Iterable[Any]
) -> None:
    write_chunks((_as_table(chunk, samples, classes) for chunk in _numbered(chunks, samples)), path, inputs)


def write_as_hdf5(
    chunks: Iterable[Chunk], samples: Samples, classes: Any, path: str | os.PathLike, inputs: Iterable[Any]
) -> None:
    with atomic_hdf5(path, inputs) as file:
        file.attrs["format"] = PREDICTIONS
        if classes is not None:
            file["classes"] = stored = _storable(classes)
        first = 0
        for chunk in _numbered(chunks, samples):
            if classes is not None:
                chunk["prediction"] = stored[pd.Index(classes).get_indexer(chunk["prediction"])]
            for name, values in chunk.items():
                shape = samples.X.shape[0], *values.shape[1:]
                file.require_dataset(name, shape, values.dtype)[first : first + len(values)] = values
            first += len(values)
        file.attrs["target"] = file["prediction"].attrs["target"] = samples.target or ["y"]
        for name, states in samples.states.items():
            file["prediction"].attrs[f"{name} states"] = [
                f"{code:g}: {label}" for code, label in states.items()
            ]


def _numbered(chunks: Iterable[Chunk], samples: Samples) -> Iterator[Chunk]:
    """Each chunk, led by its rows' numbers and times."""
    first = 0
    for chunk in chunks:
        rows = slice(first, first := first + len(chunk["prediction"]))
        lead = {"row": np.arange(rows.start, rows.stop) if samples.rows is None else samples.rows[rows]}
        for name, times in (("start", samples.starts), ("time", samples.times)):
            if times is not None:
                lead[name] = np.asarray(times[rows])
        yield lead | chunk


def _as_table(chunk: Chunk, samples: Samples, classes: Any) -> pd.DataFrame:
    columns: dict[str, Any] = {}
    for name, values in chunk.items():
        if name == "probability":
            columns |= dict(zip(map("p({})".format, classes), values.T, strict=True))
        elif values.ndim == 1:
            columns[name] = values
        else:
            targets = samples.target if len(samples.target) == values.shape[1] else range(values.shape[1])
            for target, column in zip(map(str, targets), values.T, strict=True):
                states = samples.states.get(target) if name == "prediction" else None
                columns[f"{name}_{_suffix(target)}"] = _nearest(states, column) if states else column
    if "prediction" in columns and classes is None:  # one number, which nothing else names
        columns["target_name"] = samples.target[0] if samples.target else "y"
    return pd.DataFrame(columns)


def _suffix(target: str) -> str:
    """``behavior/position[0]`` gives ``position_0``, and the nameless ``y[0]`` gives ``0``."""
    return re.sub(r"\[(\d+)\]$", r"_\1", re.sub(r"^y\[(\d+)\]$", r"\1", target.rpartition("/")[2]))


def _nearest(states: dict[float, Any], estimates: np.ndarray) -> np.ndarray:
    return np.array(list(states.values()))[np.abs(estimates[:, None] - list(states)).argmin(axis=1)]


def _storable(labels: np.ndarray) -> np.ndarray:
    """Text of one length, which HDF5 writes far faster than text of any length."""
    labels = np.array(labels.tolist())
    if labels.dtype.kind in "biuf":
        return labels
    encoded = np.char.encode(labels.astype(str), "utf-8")
    return encoded.astype(h5py.string_dtype("utf-8", encoded.itemsize))
