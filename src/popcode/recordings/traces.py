"""The activity of imaged cells, frame by frame."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.checks import Floats, as_floats, check_range
from .neurons import Neurons, joined_labels
from .signal import LONGEST_STEP
from .time_units import in_seconds
from .windows import are_within, check_size, check_windows, merge, subtract

NEUROPIL_SHARE = 0.7  # of the surrounding neuropil's light that is taken from a cell's; suite2p's default


class Plane(NamedTuple):
    """Cells that share their frames: ``values`` is (frames, cells)."""

    times: Floats
    values: np.ndarray

    @property
    def frame_step(self) -> float:
        return float(np.median(np.diff(self.times)))


class Traces(Neurons):
    """Fluorescence, or activity deconvolved from it, by cell.

    Parameters
    ----------
    times : (frames,) array_like
        In seconds.
    values : (frames, cells) array_like
        NaN where a cell was not seen.
    units : (cells,) array_like, optional
        The cells' labels. By default they are numbered from 0.
    info : DataFrame or mapping of columns, optional
        Facts about the cells, such as their ``area`` or ``iscell``.
    activity_unit : str
        What the values are measured in, such as ``"ΔF/F"``.
    invalid : (intervals, 2) array_like, optional
        Times that must not be used.

    Examples
    --------
    >>> traces = Traces([0.0, 0.5, 1.0, 1.5], [[1, 0], [3, 0], [0, 2], [0, np.nan]])
    >>> traces.average([0, 1], [1, 2])
    array([[2., 0.],
           [0., 2.]])
    """

    def __init__(
        self,
        times: ArrayLike,
        values: ArrayLike,
        *,
        units: Any = None,
        info: pd.DataFrame | Mapping[str, Any] | None = None,
        activity_unit: str = "a.u.",
        invalid: ArrayLike = (),
    ) -> None:
        times, values = check_range("The frames' times", in_seconds(times)), np.asarray(values)
        values = values if values.dtype == np.float32 else as_floats("Traces", values)
        if times.ndim != 1 or values.ndim != 2 or len(values) != len(times) or len(times) < 2:
            raise ValueError(
                "Traces must be frames × cells, with a time for each of two or more frames, but the times "
                f"have shape {times.shape} and the values {values.shape}."
            )
        super().__init__(range(values.shape[1]) if units is None else units, info)
        if len(self) != values.shape[1]:
            raise ValueError(f"There are {values.shape[1]:,} traces, but {len(self):,} labels for them.")
        if (np.diff(times) < 0).any():
            order = np.argsort(times, kind="stable")
            times, values = times[order], values[order]
        self.planes = [Plane(times, np.ascontiguousarray(values))]
        self.activity_unit, self.invalid = activity_unit, merge(invalid)

    @classmethod
    def from_planes(cls, planes: Mapping[str, Self]) -> Self:
        """The cells of planes that each have their own frames. Labels that repeat become ``plane/label``."""
        parts = list(planes.values())
        whole = copy.copy(parts[0])
        labels = joined_labels({name: part.units.tolist() for name, part in planes.items()})
        Neurons.__init__(whole, labels, pd.concat([part.info for part in parts]))
        whole.planes = [plane for part in parts for plane in part.planes]
        return whole

    @property
    def span(self) -> tuple[float, float]:
        """The times of the first frame and the last."""
        ends = np.array([plane.times[[0, -1]] for plane in self.planes])
        return float(ends.min()), float(ends.max())

    @property
    def frame_step(self) -> float:
        """The usual seconds from one frame to the next, in the slowest plane."""
        return max(plane.frame_step for plane in self.planes)

    def recorded_intervals(self) -> Floats:
        """(intervals, 2): the stretches of frames without a gap."""
        stretches = []
        for plane in self.planes:
            is_first = np.diff(plane.times, prepend=-np.inf) > LONGEST_STEP * plane.frame_step
            stops = plane.times[np.roll(is_first, -1)] + plane.frame_step
            stretches.append(np.column_stack([plane.times[is_first], stops]))
        return subtract(np.concatenate(stretches), self.invalid)

    def average(self, starts: ArrayLike, stops: ArrayLike) -> Floats:
        """(windows, cells): the mean of the frames in each window [start, stop). NaN where there are none."""
        from .counting import average_samples

        starts, stops = check_windows(starts, stops)
        check_size(len(starts), len(self))
        means = np.hstack(
            [average_samples(*plane, starts, stops, LONGEST_STEP * plane.frame_step) for plane in self.planes]
        )
        means[~are_within(starts, stops, subtract([-np.inf, np.inf], self.invalid))] = np.nan
        return means

    def take(self, chosen: np.ndarray) -> Self:
        """The cells where ``chosen`` is true."""
        if chosen.all():
            return self
        part = copy.copy(self)
        Neurons.__init__(part, self.units[chosen].tolist(), self.info[chosen])
        by_plane: Sequence[np.ndarray] = np.split(
            chosen, np.cumsum([plane.values.shape[1] for plane in self.planes])[:-1]
        )
        part.planes = [
            Plane(plane.times, plane.values.compress(own, axis=1))
            for plane, own in zip(self.planes, by_plane, strict=True)
            if own.any()
        ]
        return part

    def __repr__(self) -> str:
        return "Traces({:,} cells, in {}, from {:g} to {:g} s)".format(
            len(self), self.activity_unit, *self.span
        )
