"""Time series: their clocks, their physical values, and behavior."""

from typing import Any

import numpy as np
from pynwb import TimeSeries
from pynwb.behavior import CompassDirection
from pynwb.ecephys import ElectricalSeries
from pynwb.ophys import RoiResponseSeries

from ...core.checks import Floats
from ...recordings.angles import UnclearPeriodError, find_period
from ...recordings.signal import MOST_DIMENSIONS, Signal


def shape_of(series: TimeSeries) -> tuple[int, ...]:
    return tuple(series.data.shape if hasattr(series.data, "shape") else np.shape(series.data))


def holds_text(series: TimeSeries) -> bool:
    return len(shape_of(series)) == 1 and any(isinstance(cell, str | bytes) for cell in series.data[:1])


def is_behavior(series: Any) -> bool:
    """Whether a part of a file is a series of a few numbers at a time, and no recording of the brain."""
    if not isinstance(series, TimeSeries) or isinstance(series, ElectricalSeries | RoiResponseSeries):
        return False
    shape = shape_of(series)
    is_narrow = len(shape) == 1 or (len(shape) == 2 and shape[1] <= MOST_DIMENSIONS)
    return is_narrow and shape[0] > 1 and _dtype(series).kind in "biuf"


def times_of(series: TimeSeries, n_samples: int) -> Floats:
    """In double precision, though a file may keep its rate in single."""
    if series.timestamps is None:
        return float(series.starting_time) + np.arange(n_samples) / float(series.rate)
    times = np.asarray(series.timestamps[:], dtype=np.float64)
    if len(times) != n_samples:
        raise ValueError(f"{series.name!r} has {n_samples:,} values, but {len(times):,} timestamps")
    return times


def physical_values(series: TimeSeries, dtype: type = np.float64) -> np.ndarray:
    values: np.ndarray = np.asarray(series.data[:], dtype=dtype)
    conversion, offset = float(series.conversion), float(series.offset)
    return values if (conversion, offset) == (1, 0) else values * conversion + offset


def read_signal(series: TimeSeries) -> Signal:
    values = physical_values(series)
    values = values[:, 0] if values.shape[1:] == (1,) else values
    times = times_of(series, len(values))
    is_timed = ~np.isnan(times)
    signal = Signal(
        times[is_timed], values[is_timed], continuity=series.continuity or "continuous", unit=series.unit
    )
    if values.ndim == 1:
        is_direction = isinstance(series.parent, CompassDirection)
        try:
            signal.period = find_period(series.name, signal.values, series.unit or "", is_direction)
        except UnclearPeriodError as error:
            signal.question = str(error)
    return signal


def _dtype(series: TimeSeries) -> np.dtype:
    return np.dtype(series.data.dtype) if hasattr(series.data, "dtype") else np.asarray(series.data[:1]).dtype
