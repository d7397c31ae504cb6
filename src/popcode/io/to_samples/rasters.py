"""Activity in time bins within each trial, summed to one value for each trial and neuron."""

from collections.abc import Sequence
from itertools import permutations
from typing import Any

import numpy as np

from ...core.checks import Floats
from ...recordings.windows import EDGE, check_offsets
from ..selection import Selection

_AXES = ("trials", "neurons", "time")
_USUAL_RATE = 1000.0  # bins a second, where trials differ in length and the file has no clock


def sum_over_time(
    raster: Any, name: str, n_trials: int | None, clock: Floats | None, selection: Selection, notes: list[str]
) -> tuple[Floats, Any]:
    """Sum a 3-D array, or a matrix for each trial, over its time bins or over a window of them.

    Returns the (trials, neurons) sums, and the seconds that they cover if that is known.
    """
    if isinstance(raster, list) and len(set(map(np.shape, raster))) > 1:
        trials, shape = _neurons_by_time(raster, name), "of unequal lengths"
        selection.axes = None
        layout = "trials × neurons × time bins"
    else:
        raster = np.asarray(raster)
        selection.axes = axes = _check_axes(selection.axes) or _likeliest_axes(
            raster, n_trials, clock, selection
        )
        trials, shape = list(raster.transpose([axes.index(axis) for axis in _AXES])), str(raster.shape)
        layout = " × ".join(axes).replace("time", "time bins")
    lengths = np.array([trial.shape[1] for trial in trials])
    rate = selection.sample_rate
    if clock is not None and len(clock) != lengths.max():
        clock = None
    if np.ptp(lengths) and clock is None and rate is None:
        rate = _USUAL_RATE
        notes.append(f"Took the time bins of {name!r} as 1 ms; --sample-rate changes that.")
    if rate is not None:
        clock = np.arange(lengths.max()) / rate if clock is None else clock

    window = _bins_in("window", selection.window, clock, lengths.max())
    X = np.array([_total(trial, window) for trial in trials])
    n_bins = np.cumsum(window)[lengths - 1]
    if not n_bins.all():
        raise ValueError(f"Trial {np.argmin(n_bins) + 1} of {name!r} ends before the window starts.")
    span = "time" if selection.window is None else "the times from {:g} to {:g}".format(*selection.window)
    notes.append(f"Took {name!r} as {layout}, {shape}, and summed over {span}.")
    if selection.baseline is not None:
        baseline = _bins_in("baseline", selection.baseline, clock, lengths.max())
        means = (
            np.array([_total(trial, baseline) for trial in trials]) / np.cumsum(baseline)[lengths - 1, None]
        )
        X -= means * n_bins[:, None]
        notes.append("Subtracted each trial's mean from {:g} to {:g}.".format(*selection.baseline))
    if clock is None or not (rate or np.ptp(n_bins)):
        return X, None
    durations = n_bins / rate if rate else n_bins * np.median(np.diff(clock))
    return X, durations if np.ptp(n_bins) else float(durations[0])


def _check_axes(axes: Sequence[str] | None) -> list[str] | None:
    if axes is not None and sorted(axes) != sorted(_AXES):
        raise ValueError(
            f"The axes of a 3-D array (--axes) are trials, neurons and time in some order, not {axes}."
        )
    return None if axes is None else list(axes)


def _likeliest_axes(
    raster: np.ndarray, n_trials: int | None, clock: Floats | None, selection: Selection
) -> list[str]:
    """Of the orders of axes that the lengths allow, the nearest to trials × neurons × time."""
    wanted = n_trials, selection.fitted and selection.fitted.n_neurons, None if clock is None else len(clock)

    def fit(order: tuple[int, ...]) -> list[bool]:
        return [raster.shape[axis] == size for axis, size in zip(order, wanted, strict=True)]

    return [_AXES[role] for role in np.argsort(max(permutations(range(3)), key=fit))]


def _neurons_by_time(matrices: list[np.ndarray], name: str) -> list[np.ndarray]:
    """Trials of unequal lengths. The axis that is the same in all holds the neurons."""
    if all(np.ndim(matrix) == 2 for matrix in matrices):
        for turned in (matrices, [matrix.T for matrix in matrices]):
            if len(set(map(len, turned))) == 1:
                return turned
    raise ValueError(
        f"The cells of {name!r} must each be the same neurons × time bins, but they differ in both."
    )


def _bins_in(option: str, span: Sequence[float] | None, clock: Floats | None, n_bins: int) -> np.ndarray:
    if span is None:
        return np.ones(n_bins, dtype=bool)
    if clock is None:
        raise ValueError(
            f"--{option} needs the time of each bin: an array 'time', or their rate (--sample-rate)."
        )
    start, stop = check_offsets(option, span) - EDGE
    if not (chosen := (clock >= start) & (clock < stop)).any():
        raise ValueError(f"The {option} holds no time bin: they run from {clock.min():g} to {clock.max():g}.")
    return chosen


def _total(trial: np.ndarray, bins: np.ndarray) -> Floats:
    return (trial if bins.all() else trial[:, bins[: trial.shape[1]]]).sum(axis=1, dtype=np.float64)
