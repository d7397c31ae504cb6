"""Apply a saved decoder to a file, a chunk at a time."""

import inspect
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import joblib
import numpy as np
import pandas as pd

from ..core.checks import check_option
from ..core.parallel import track
from ..core.splits import run_starts
from ..recordings.samples import Samples
from .arrays import HDF5_SUFFIXES
from .atomic import atomic_write
from .disk_array import DiskArray
from .models import load, load_settings, save
from .samples import select_samples
from .selection import Selection
from .tables import WRITTEN_SUFFIXES, write_chunks

CHUNK_CELLS = 2**21  # values of activity, or of the posterior, that are held at a time
_REMEMBERED = ("activity", "neurons", "bin_width", "window", "align", "intervals", "time_unit")

Chunk = dict[str, np.ndarray]


def takes(decoder: Any, method: str, name: str) -> bool:
    """Whether a decoder's method has this argument."""
    return name in inspect.signature(getattr(decoder, method)).parameters


def save_fitted(
    decoder: Any, samples: Samples, selection: Selection, path: str | os.PathLike, inputs: Iterable[Any]
) -> None:
    """Save a decoder with the way its samples were read, so that new files are read alike."""
    settings = {
        "target": samples.target,
        "labels": samples.neurons,
        "duration": samples.usual_duration,
        "selection": {name: getattr(selection, name) for name in _REMEMBERED},
    }
    save(decoder, path, settings=settings, inputs=inputs)


class SavedDecoder:
    """A decoder from a file, with what is known of the samples that it was fitted on.

    Attributes
    ----------
    decoder : estimator
    labels : list or None
        The neurons that it reads, in order.
    duration : float or None
        The seconds that a row of its fit covered, if that was known.
    """

    def __init__(self, path: str | os.PathLike) -> None:
        self.decoder, self._settings = load(path), load_settings(path)
        if not hasattr(self.decoder, "predict") or not hasattr(self.decoder, "n_features_in_"):
            raise ValueError(f"{path} holds a {type(self.decoder).__name__}, and not a fitted decoder.")
        labels = self._settings.get("labels", getattr(self.decoder, "neuron_labels_", None))
        self.labels = None if labels is None else list(labels)
        self._single = getattr(self.decoder, "decoder_", self.decoder)  # a sequence decoder's, of single bins
        own = getattr(self._single, "duration", 1.0)
        self.duration = self._settings.get("duration", None if own == 1 else own)

    def read(self, path: str | os.PathLike, selection: Selection | None = None) -> Samples:
        """A file's samples of the fitted neurons. What ``selection`` doesn't set is as it was in the fit."""
        selection = replace(
            selection or Selection(),
            target=self._settings.get("target"),
            fitted_neurons=self.labels,
            n_fitted=self.decoder.n_features_in_,
            needs_target=False,
        )
        remembered = dict(self._settings.get("selection", {}))
        has_own_cut = selection.window is not None or selection.bin_width is not None
        if has_own_cut:
            remembered |= {"window": None, "bin_width": None}
        samples = select_samples(path, selection, remembered)
        if samples.X.shape[1] != self.decoder.n_features_in_:
            raise ValueError(
                f"The decoder was fitted on {self.decoder.n_features_in_:,} neurons, but {path} has "
                f"{samples.X.shape[1]:,}."
            )
        if samples.starts is not None and getattr(self._single, "units", None) == "hz":
            samples.X = samples.X.div(samples.duration, axis=0)
        if samples.duration is None:
            return samples
        if self.duration is None:
            samples.notes.append(
                "The fit did not know its rows' duration, so these rows are taken to be as long."
            )
            samples.duration = None
        elif not takes(self.decoder, "predict", "duration"):
            if not np.isclose(samples.usual_duration or 0, self.duration, rtol=0.01):
                raise ValueError(
                    f"The decoder was fitted on bins of {self.duration:g} s, but these have "
                    f"{samples.usual_duration:g} s."
                )
            samples.duration = None
        return samples

    def predict_chunks(self, samples: Samples, n_jobs: int = 1) -> Iterator[Chunk]:
        """The ``prediction`` for each chunk of rows, with its ``probability`` or ``sd`` where there is one.

        A decoder of sequences gets whole runs.
        """
        decoder, X = self.decoder, samples.X
        n_rows, n_points = X.shape[0], getattr(getattr(decoder, "space_", None), "size", 1)
        step = max(CHUNK_CELLS // max(X.shape[1], n_points, len(getattr(decoder, "classes_", ()))), 1)
        per_row = {"duration": samples.duration, "start": samples.starts}
        firsts = np.arange(0, n_rows, step)
        if takes(decoder, "predict", "groups"):
            per_row["groups"] = samples.groups
            runs = run_starts(samples.groups, n_rows)
            firsts = runs[np.unique(runs // step, return_index=True)[1]]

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

    def write(
        self, samples: Samples, path: str | os.PathLike, inputs: Iterable[Any] = (), n_jobs: int = 1
    ) -> None:
        """Write predictions as they come, atomically: to HDF5, CSV, TSV or Parquet, by the suffix."""
        suffix = check_option(
            "The result's suffix", Path(path).suffix.lower(), (*HDF5_SUFFIXES, *WRITTEN_SUFFIXES)
        )
        chunks, classes = self.predict_chunks(samples, n_jobs), getattr(self.decoder, "classes_", None)
        if suffix in WRITTEN_SUFFIXES:
            write_chunks((_as_table(chunk, classes) for chunk in chunks), path, inputs)
            return
        with atomic_write(path, inputs) as temporary, h5py.File(temporary, "w") as file:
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
