"""Unsorted spikes: NWB's extracted features, or the peak amplitudes of its spike waveforms."""

from collections import Counter
from typing import Any

import numpy as np
from pynwb import NWBFile
from pynwb.ecephys import FeatureExtraction, SpikeEventSeries

from ...core.activity import block_rows
from ...core.checks import Floats, listed
from ...recordings.marked import MarkedSpikes, mixed_widths
from ...recordings.windows import subtract
from .columns import values_of
from .series import shape_of, times_of

Channels = tuple[int, ...]  # rows of the table of electrodes, which were recorded as one tetrode or shank


def mark_sources(file: NWBFile) -> dict[Channels, list[Any]]:
    """For each electrode, the parts that have its spikes. Features take the place of its waveforms."""
    found: dict[Channels, list[Any]] = {}
    for kind in SpikeEventSeries, FeatureExtraction:
        of_kind: dict[Channels, list[Any]] = {}
        for part in sorted((each for each in file.all_children() if isinstance(each, kind)), key=_name):
            if len(part.times if kind is FeatureExtraction else part.data):
                of_kind.setdefault(tuple(np.asarray(part.electrodes.data[:]).tolist()), []).append(part)
        found |= of_kind
    return found


def read_marks(sources: dict[Channels, list[Any]], invalid: Floats, notes: list[str]) -> MarkedSpikes:
    """An electrode has its group's name, or its series' if several electrodes share the group."""
    if not sources:
        raise ValueError("it has no marks: no FeatureExtraction, and no SpikeEventSeries")
    groups = [_group_of(parts[0], channels) for channels, parts in sources.items()]
    labels = groups if len(set(groups)) == len(groups) else [parts[0].name for parts in sources.values()]
    if max(Counter(labels).values()) > 1:
        labels = ["-".join(map(str, channels)) for channels in sources]
    read = [
        (label, *_spikes_of(part))
        for label, parts in zip(labels, sources.values(), strict=True)
        for part in parts
    ]
    first, *others = ((label, marks.shape[1]) for label, _, marks in read)
    if other := next((each for each in others if each[1] != first[1]), None):
        raise mixed_widths(first, other)
    parts = [part for own in sources.values() for part in own]
    for kind, what in (FeatureExtraction, "features"), (SpikeEventSeries, "waveforms' peak amplitudes"):
        if own := [part.name for part in parts if isinstance(part, kind)]:
            notes.append(f"Took the {what} in {listed(own)} as each spike's marks.")
    electrodes, times, marks = zip(*read, strict=True)
    return MarkedSpikes(
        np.concatenate(times),
        np.repeat(electrodes, list(map(len, times))),
        np.concatenate(marks),
        observed=dict.fromkeys(labels, subtract([-np.inf, np.inf], invalid)) if len(invalid) else None,
    )


def _name(part: Any) -> str:
    return part.name


def _group_of(part: Any, channels: Channels) -> str:
    table = part.electrodes.table
    return str(values_of(table["group_name"])[channels[0]]) if "group_name" in table.colnames else part.name


def _spikes_of(part: Any) -> tuple[Floats, Floats]:
    """Times, and (spikes, features)."""
    if isinstance(part, SpikeEventSeries):
        return times_of(part, shape_of(part)[0]), _peak_amplitudes(part)
    times, features = np.asarray(part.times[:], np.float64), np.asarray(part.features[:], np.float64)
    return times, features.reshape(len(features), -1)


def _peak_amplitudes(series: SpikeEventSeries) -> Floats:
    """Every channel's voltage at the sample where the largest one peaks, in the direction of the mean peak.

    The data are (spikes, channels, samples), or (spikes, samples) for one channel.
    """
    n_spikes, *_, n_samples = shape = shape_of(series)
    step, peaks = block_rows(int(np.prod(shape[1:]))), []
    for start in range(0, n_spikes, step):
        block = np.asarray(series.data[start : start + step], np.float64)
        block = block.reshape(len(block), -1, n_samples)
        if not start:
            mean = block.mean(axis=0) - np.median(block)
            sign = np.sign(mean.flat[np.abs(mean).argmax()])
        peaks.append(block[np.arange(len(block)), :, (sign * block).max(axis=1).argmax(axis=1)])
    by_channel = 1 if series.channel_conversion is None else np.asarray(series.channel_conversion[:])
    return np.concatenate(peaks) * float(series.conversion) * by_channel + float(series.offset)
