"""A saved decoder, which reads new files as its fit read the old one."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ..recordings.samples import Samples
from .models import load, load_settings, save
from .predictions import takes
from .samples import select_samples
from .selection import Selection

_REMEMBERED = ("activity", "axes", "neurons", "bin_width", "window", "align", "intervals", "time_unit")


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
        own = getattr(self._single, "duration_", 1.0)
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
