"""Predictions that are made and written a chunk at a time."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import joblib
import numpy as np

from ..core.activity import as_activity
from ..core.checks import Indices, check_option
from ..core.jobs import track
from ..core.runs import run_starts
from ..core.signatures import takes
from ..decoding.guards.left_out import blanked
from ..decoding.run_decoder import RunDecoder
from ..recordings.marked import MarkedWindows
from ..recordings.samples import Samples
from .arrays import HDF5_SUFFIXES
from .atomic import hdf5_in
from .disk_array import DiskArray
from .prediction_files import Chunk, write_as_hdf5, write_as_table
from .tables import WRITTEN_SUFFIXES

CHUNK_CELLS = 2**21  # values of activity, or of the posterior, that are held at a time
LONG_RUN = 2**17  # rows


def predict_chunks(
    decoder: Any, samples: Samples, n_jobs: int = 1, folder: Path | None = None, faults: Indices | None = None
) -> Iterator[Chunk]:
    """The ``prediction`` for each chunk of rows, with its ``probability`` or ``sd`` where there is one.

    A decoder of sequences gets whole runs. The estimates of long ones wait in a temporary file in ``folder``.
    ``faults`` are (neuron, start, stop) stretches to take as not recorded.
    """
    X = samples.X
    n_rows, n_points = X.shape[0], getattr(getattr(decoder, "space_", None), "size", 1)
    step = max(CHUNK_CELLS // max(X.shape[1], n_points, len(getattr(decoder, "classes_", ()))), 1)
    per_row = {"duration": samples.duration}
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
        own_faults = None if faults is None else faults[(faults[:, 1] < last) & (faults[:, 2] > first)]
        own = {
            name: each[first:last] if np.ndim(each) else each
            for name, each in per_row.items()
            if each is not None
        }
        return joblib.delayed(partial(_predict, **own))(decoder, part, own_faults, first)

    jobs = map(job, firsts, [*firsts[1:], n_rows])
    yield from track(joblib.Parallel(n_jobs, return_as="generator")(jobs), len(firsts), "Predicting")


def write_predictions(
    decoder: Any,
    samples: Samples,
    path: str | os.PathLike,
    inputs: Iterable[Any] = (),
    n_jobs: int = 1,
    faults: Indices | None = None,
) -> None:
    """Write predictions as they come, atomically: to HDF5, CSV, TSV or Parquet, by the suffix.

    Each sample has a row, with its ``row`` in the input, and its ``start`` or ``time`` if it has one.
    ``faults``, as a ``channel_guard_`` finds them, are taken as not recorded.
    """
    suffix = check_option(
        "The result's suffix", Path(path).suffix.lower(), (*HDF5_SUFFIXES, *WRITTEN_SUFFIXES)
    )
    chunks = predict_chunks(decoder, samples, n_jobs, Path(path).parent, faults)
    write = write_as_table if suffix in WRITTEN_SUFFIXES else write_as_hdf5
    write(chunks, samples, getattr(decoder, "classes_", None), path, inputs)


def _through_a_file(decoder: RunDecoder, samples: Samples, folder: Path | None) -> Iterator[Chunk]:
    """A smoother's estimates don't come in order, as a table's rows must."""
    X = samples.X if isinstance(samples.X, DiskArray | MarkedWindows) else np.asarray(samples.X)
    runs = decoder._read(X, samples.groups, samples.duration)
    outputs = zip(
        ["prediction", "sd"], decoder._outputs(0, takes(decoder, "predict", "return_std")), strict=False
    )
    with TemporaryFile(dir=folder) as temporary, hdf5_in(temporary) as file:
        columns = {
            name: file.create_dataset(name, (len(X), *like.shape[1:]), np.float64) for name, like in outputs
        }
        decoder._write(runs, list(columns.values()))
        for first in range(0, len(X), LONG_RUN):
            yield {name: values[first : first + LONG_RUN] for name, values in columns.items()}


def _predict(decoder: Any, X: Any, faults: Indices | None, first_row: int, **metadata: Any) -> Chunk:
    if not isinstance(X, DiskArray | MarkedWindows):
        X = np.asarray(X)  # the columns are already in the fit's order
    if faults is not None and len(faults):
        X = blanked(as_activity(X)[0], faults - np.array([0, first_row, first_row]))
    if hasattr(decoder, "predict_proba"):
        probability = decoder.predict_proba(X, **metadata)
        return {
            "prediction": decoder.classes_[probability.argmax(axis=1)],
            "probability": probability,
        }
    if hasattr(decoder, "estimate"):
        posterior = decoder.posterior(X, **metadata)
        return {"prediction": getattr(posterior, decoder.estimate), "sd": posterior.sd}
    if takes(decoder, "predict", "return_std") and hasattr(decoder, "posterior"):
        prediction, sd = decoder.predict(X, return_std=True, **metadata)
        return {"prediction": prediction, "sd": sd}
    return {"prediction": decoder.predict(X, **metadata)}
