"""Predictions that are made and written a chunk at a time."""

import inspect
import os
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import h5py
import joblib
import numpy as np
import pandas as pd

from ..core.checks import check_option
from ..core.jobs import track
from ..core.runs import run_starts
from ..decoding.run_decoder import RunDecoder
from ..recordings.samples import Samples
from .arrays import HDF5_SUFFIXES
from .atomic import atomic_hdf5, hdf5_in
from .disk_array import DiskArray
from .tables import WRITTEN_SUFFIXES, write_chunks

CHUNK_CELLS = 2**21  # values of activity, or of the posterior, that are held at a time
LONG_RUN = 2**17  # rows

Chunk = dict[str, np.ndarray]


def takes(decoder: Any, method: str, name: str) -> bool:
    """Whether a decoder's method has this argument."""
    return name in inspect.signature(getattr(decoder, method)).parameters


def predict_chunks(
    decoder: Any, samples: Samples, n_jobs: int = 1, folder: Path | None = None
) -> Iterator[Chunk]:
    """The ``prediction`` for each chunk of rows, with its ``probability`` or ``sd`` where there is one.

    A decoder of sequences gets whole runs. The estimates of long ones wait in a temporary file in ``folder``.
    """
    X = samples.X
    n_rows, n_points = X.shape[0], getattr(getattr(decoder, "space_", None), "size", 1)
    step = max(CHUNK_CELLS // max(X.shape[1], n_points, len(getattr(decoder, "classes_", ()))), 1)
    per_row = {"duration": samples.duration, "start": samples.starts}
    firsts = np.arange(0, n_rows, step)
    if takes(decoder, "predict", "groups"):
        per_row["groups"] = samples.groups
        runs = run_starts(samples.groups, n_rows)
        longest = LONG_RUN if n_jobs == 1 else 32 * LONG_RUN  # sharing runs out is worth some memory
        is_regressor = isinstance(decoder, RunDecoder) and not hasattr(decoder, "classes_")
        if is_regressor and np.diff(runs, append=n_rows).max() > longest:
            yield from _through_a_file(decoder, samples, folder)
            return
        firsts = runs[np.diff(runs // step, prepend=-1) > 0]

    def job(first: int, last: int) -> Any:
        if isinstance(X, DiskArray):
            part = X if last - first == n_rows else X[np.arange(first, last)]
        else:
            part = X[first:last]
        own = {
            name: each[first:last] if np.ndim(each) else each
            for name, each in per_row.items()
            if each is not None
        }
        return joblib.delayed(partial(_predict, **own))(decoder, part)

    jobs = map(job, firsts, [*firsts[1:], n_rows])
    yield from track(joblib.Parallel(n_jobs, return_as="generator")(jobs), len(firsts), "Predicting")


def write_predictions(
    decoder: Any, samples: Samples, path: str | os.PathLike, inputs: Iterable[Any] = (), n_jobs: int = 1
) -> None:
    """Write predictions as they come, atomically: to HDF5, CSV, TSV or Parquet, by the suffix."""
    suffix = check_option(
        "The result's suffix", Path(path).suffix.lower(), (*HDF5_SUFFIXES, *WRITTEN_SUFFIXES)
    )
    chunks = predict_chunks(decoder, samples, n_jobs, Path(path).parent)
    classes = getattr(decoder, "classes_", None)
    if suffix in WRITTEN_SUFFIXES:
        write_chunks((_as_table(chunk, classes) for chunk in chunks), path, inputs)
        return
    with atomic_hdf5(path, inputs) as file:
        if classes is not None:
            file["classes"] = stored = _storable(classes)
        first = 0
        for chunk in chunks:
            if classes is not None:
                chunk["prediction"] = stored[chunk["probability"].argmax(axis=1)]
            for name, values in chunk.items():
                shape = samples.X.shape[0], *values.shape[1:]
                file.require_dataset(name, shape, values.dtype)[first : first + len(values)] = values
            first += len(values)


def _through_a_file(decoder: RunDecoder, samples: Samples, folder: Path | None) -> Iterator[Chunk]:
    """A smoother's estimates don't come in order, as a table's rows must."""
    X = samples.X if isinstance(samples.X, DiskArray) else np.asarray(samples.X)
    runs, shape = decoder._read(X, samples.groups, samples.duration), (len(X), *decoder._estimate_shape())
    names = ["prediction", "sd"][: 1 + takes(decoder, "predict", "return_std")]
    with TemporaryFile(dir=folder) as temporary, hdf5_in(temporary) as file:
        columns = {name: file.create_dataset(name, shape, np.float64) for name in names}
        decoder._write(runs, list(columns.values()))
        columns = columns if samples.starts is None else {"start": samples.starts} | columns
        for first in range(0, len(X), LONG_RUN):
            yield {name: values[first : first + LONG_RUN] for name, values in columns.items()}


def _predict(decoder: Any, X: Any, start: np.ndarray | None = None, **metadata: Any) -> Chunk:
    chunk = {} if start is None else {"start": start}
    if not isinstance(X, DiskArray):
        X = np.asarray(X)  # the columns are already in the fit's order
    if hasattr(decoder, "predict_proba"):
        probability = decoder.predict_proba(X, **metadata)
        return chunk | {
            "prediction": decoder.classes_[probability.argmax(axis=1)],
            "probability": probability,
        }
    if hasattr(decoder, "estimate"):
        posterior = decoder.posterior(X, **metadata)
        return chunk | {"prediction": getattr(posterior, decoder.estimate), "sd": posterior.sd}
    if takes(decoder, "predict", "return_std"):
        prediction, sd = decoder.predict(X, return_std=True, **metadata)
        return chunk | {"prediction": prediction, "sd": sd}
    return chunk | {"prediction": decoder.predict(X, **metadata)}


def _as_table(chunk: Chunk, classes: Any) -> pd.DataFrame:
    columns = {}
    for name, values in chunk.items():
        if values.ndim == 1:
            columns[name] = values
        elif name == "probability":
            columns |= dict(zip(map("p({})".format, classes), values.T, strict=True))
        else:
            columns |= {f"{name}_{axis}": column for axis, column in enumerate(values.T)}
    return pd.DataFrame(columns)


def _storable(labels: np.ndarray) -> np.ndarray:
    """Text of one length, which HDF5 writes far faster than text of any length."""
    labels = np.array(labels.tolist())
    if labels.dtype.kind in "biuf":
        return labels
    encoded = np.char.encode(labels.astype(str), "utf-8")
    return encoded.astype(h5py.string_dtype("utf-8", encoded.itemsize))
