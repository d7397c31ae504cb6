"""A saved decoder, which reads new files as its fit read the old one."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from ..core.signatures import takes
from ..decoding.adaptive import AdaptiveDecoder
from ..decoding.clusterless import ClusterlessDecoder
from ..decoding.drift.adaptation import single_bin_decoder
from ..recordings.samples import Samples
from .errors import reading
from .matching import Fitted
from .models import load, load_settings, save
from .outputs import is_model, replacing_only
from .samples import select_samples
from .saved.adaptive import restore_adaptation, store_adaptation
from .saved.fields import Fields
from .selection import Selection
from .spike_times.marks import MARKS

MOST_ADAPTED, _ADAPTATION_CELLS = 1_024, 2**20  # channels, and values: more would slow every fit
_REMEMBERED = (
    "format",
    "layout",
    "activity",
    "axes",
    "absent",
    "neurons",
    "bin_width",
    "window",
    "baseline",
    "align",
    "intervals",
    "time_unit",
    "sample_rate",
    "mark_names",
)


def save_fitted(
    decoder: Any, samples: Samples, selection: Selection, path: str | os.PathLike, inputs: Iterable[Any]
) -> None:
    """Save a decoder with the way its samples were read, so that new files are read alike."""
    columns = selection.columns or []
    settings = {
        "target": samples.target,
        "states": [[name, list(own), list(own.values())] for name, own in samples.states.items()],
        "labels": samples.neurons or [column for column in columns if column not in samples.left_out],
        "is_labeled": selection.is_labeled,
        "columns": columns,
        "duration": samples.usual_duration,
        "activity_unit": samples.activity_unit,
        "selection": {name: getattr(selection, name) for name in _REMEMBERED},
    }
    save(decoder, path, settings=settings | _usual_channels(decoder, samples), inputs=inputs)


def _usual_channels(decoder: Any, samples: Samples) -> dict[str, Any]:
    """How the channels behaved in the fit, so that the model can adapt later. Nothing, if it is large."""
    if samples.has_marks:
        return {}
    n_channels, n_points = samples.X.shape[-1], getattr(getattr(decoder, "space_", None), "size", 1)
    if n_channels > MOST_ADAPTED or n_channels * n_points > _ADAPTATION_CELLS:
        return {}
    adaptive = AdaptiveDecoder()._start(
        decoder, samples.X, samples.groups, samples.duration, _ADAPTATION_CELLS
    )
    return {"adaptation": store_adaptation(adaptive.adaptation_)}


class SavedDecoder:
    """A decoder from a file, with what is known of the samples that it was fitted on.

    Attributes
    ----------
    decoder : estimator
        With ``adapt``, an `AdaptiveDecoder`.
    labels : list or None
        The neurons that it reads, in order.
    duration : float or None
        The seconds that a row of its fit covered, if that was known.
    takes_marks : bool
        Whether it decodes unsorted spikes.
    """

    def __init__(self, path: str | os.PathLike, adapt: bool = False) -> None:
        self.decoder, self._settings = load(path), load_settings(path)
        if not hasattr(self.decoder, "predict") or not hasattr(self.decoder, "n_features_in_"):
            raise ValueError(f"{path} holds a {type(self.decoder).__name__}, and not a fitted decoder.")
        self._fitted = _fitted_on(self.decoder, self._settings)
        self.labels = self._fitted.names
        is_adaptive = isinstance(self.decoder, AdaptiveDecoder)
        self._single = single_bin_decoder(self.decoder.decoder_ if is_adaptive else self.decoder)
        self.takes_marks = isinstance(self._single, ClusterlessDecoder)
        if self.takes_marks:
            options = {"bin_width": self._single.duration_, **self._fitted.options, "layout": MARKS}
            self._fitted = replace(self._fitted, options=options)
        adaptation = self._settings.pop("adaptation", None)
        if adapt and not is_adaptive:
            self.decoder = _adaptive(self.decoder, adaptation, path)
        own = getattr(self._single, "duration_", 1.0)
        self.duration = self._settings.get("duration", None if own == 1 else own)

    def save(self, path: str | os.PathLike) -> None:
        """Save the decoder as it is now, with the same way of reading files."""
        with replacing_only(is_model):
            save(self.decoder, path, settings=self._settings)

    def read(self, path: Any, selection: Selection | None = None) -> Samples:
        """A file's samples of the fitted neurons. What ``selection`` doesn't set is as it was in the fit."""
        target = self._settings.get("target")
        samples = select_samples(path, replace(selection or Selection(), target=target, fitted=self._fitted))
        if self.takes_marks and not samples.has_marks:
            raise ValueError(f"The decoder was fitted on unsorted spikes, but {path} has no marks.")
        if not self.takes_marks:
            samples.drop_marks()
        if samples.X.shape[1] != self.decoder.n_features_in_:
            raise ValueError(
                f"The decoder was fitted on {self.decoder.n_features_in_:,} neurons, but {path} has "
                f"{samples.X.shape[1]:,}."
            )
        samples.target = list(target or [])
        samples.states = {
            name: dict(zip(codes, labels, strict=True))
            for name, codes, labels in self._settings.get("states", [])
        }
        self._match_unit(samples)
        self._match_duration(samples)
        return samples

    def _match_unit(self, samples: Samples) -> None:
        """Counts and rates turn into each other. Traces are only like traces in the same unit."""
        then = self._settings.get("activity_unit")
        now, takes_rates = samples.activity_unit, getattr(self._single, "units", None) == "hz"
        if then is not None and now is not None and then != now and {then, now} != {"counts", "Hz"}:
            raise ValueError(f"The decoder was fitted on activity in {then}, but this is in {now}.")
        is_rate = {"counts": False, "Hz": True}.get(now or "", takes_rates or then == "Hz")
        if samples.duration is not None and is_rate != (takes_rates or then == "Hz"):
            seconds = np.reshape(samples.duration, (-1, 1))
            samples.X = samples.X * np.broadcast_to(seconds if is_rate else 1 / seconds, samples.X.shape)

    def _match_duration(self, samples: Samples) -> None:
        if samples.duration is None:
            return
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


def _adaptive(decoder: Any, adaptation: Any, path: str | os.PathLike) -> AdaptiveDecoder:
    if adaptation is None:
        raise ValueError(
            f"{path} doesn't say how its channels behaved in the fit, so it can't adapt. `popcode fit` saves "
            f"that for up to {MOST_ADAPTED:,} channels without marks. "
            "In Python, save a popcode.AdaptiveDecoder."
        )
    with reading(path, "a saved model"):
        return restore_adaptation(AdaptiveDecoder(clone(decoder)), decoder, Fields(adaptation, "adaptation"))


def _fitted_on(decoder: Any, settings: Mapping[str, Any]) -> Fitted:
    """What a model's settings say of its file. Those that 0.1.0 or `save` wrote say less."""
    labels = settings.get("labels", getattr(decoder, "neuron_labels_", None))
    labels = None if labels is None else list(labels)
    options, target = dict(settings.get("selection", {})), settings.get("target") or [""]
    if "columns" in settings:
        return Fitted(decoder.n_features_in_, labels, settings["columns"], settings["is_labeled"], options)
    if options.get("axes") is not None:  # where the trials, the neurons and time were
        options["layout"] = "time bins"
        options["axes"] = [("trials", "neurons", "time")[role] for role in np.argsort(options["axes"])]
    if labels and all(map(str.isdigit, target)) and all(isinstance(label, int) for label in labels):
        width = max(*labels, *map(int, target)) + 1  # a table with no header
        return Fitted(len(labels), labels, list(range(width)), False, options)
    return Fitted(decoder.n_features_in_, labels, options=options)
