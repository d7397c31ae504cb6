"""Population bursts: short spans in which the summed firing rate is far above its mean."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter1d

from ..core.checks import Floats, as_floats, check_count, check_number
from ..recordings.spikes import Spikes
from ..recordings.time_units import in_seconds
from ..recordings.windows import check_windows, merge, subtract, time_bins
from .events import as_spikes

_BINS_PER_SD = 5  # of the smoothing


def find_bursts(
    spikes: Any,
    start: ArrayLike | None = None,
    stop: ArrayLike | None = None,
    *,
    threshold: float = 3.0,
    smoothing: float = 0.015,
    min_duration: float = 0.05,
    max_duration: float = 0.5,
    min_active: int | None = None,
) -> pd.DataFrame:
    """Find the spans in which the population's rate stays above its mean, and peaks far above it.

    Parameters
    ----------
    spikes : Spikes or MarkedSpikes
    start, stop : float or (spans,) array_like, optional
        The time to search, in seconds: a rest, or each span in which the animal is still. By default, all
        that was recorded. The rate's mean and sd are those of this time.
    threshold : float
        The sds above the mean that a burst's peak must reach.
    smoothing : float
        The sd, in seconds, of the Gaussian that smooths the rate.
    min_duration, max_duration : float
        In seconds.
    min_active : int, optional
        The units or electrodes that must fire in a burst: by default 4, or all if there are fewer.

    Returns
    -------
    DataFrame
        A row for each burst: ``start``, ``stop``, its ``peak`` in sds, ``n_spikes`` and ``n_active``.

    Examples
    --------
    >>> spikes = Spikes({unit: [unit, 5.5 + 0.01 * unit] for unit in range(10)})
    >>> find_bursts(spikes, 0, 9)[["start", "stop", "n_active"]].round(2)
           start  stop  n_active
    event
    0       5.47  5.62        10
    """
    spikes = as_spikes(spikes)
    threshold = check_number("threshold", threshold, 0)
    width = check_number("smoothing", smoothing, 0, above=True) / _BINS_PER_SD
    shortest = check_number("min_duration", min_duration, 0)
    longest = check_number("max_duration", max_duration, shortest, infinite=True)
    min_active = min(4, len(spikes)) if min_active is None else check_count("min_active", min_active, 0)

    edges, rate = _population_rate(spikes, _searched(spikes, start, stop), width)
    known = rate[~np.isnan(rate)]
    z = (rate - known.mean()) / (known.std() or 1) if known.size else rate
    first, after = np.flatnonzero(np.diff(z > 0, prepend=False)).reshape(-1, 2).T
    bursts = pd.DataFrame({"start": edges[first], "stop": edges[after], "peak": np.fmax.reduceat(z, first)})
    duration = (bursts["stop"] - bursts["start"]).round(9)
    bursts = bursts[(bursts["peak"] >= threshold) & duration.between(shortest, longest)]
    counts = np.nan_to_num(spikes.count(bursts["start"], bursts["stop"])).astype(int)
    bursts = bursts.assign(n_spikes=counts.sum(axis=1), n_active=np.count_nonzero(counts, axis=1))
    return bursts[bursts["n_active"] >= min_active].reset_index(drop=True).rename_axis("event")


def _searched(spikes: Spikes, start: ArrayLike | None, stop: ArrayLike | None) -> Floats:
    """(spans, 2): the time that was asked for and recorded."""
    recorded = spikes.recorded_intervals()
    first, last = recorded.flat[[0, -1]]
    start, stop = (
        in_seconds(-np.inf if start is None else start),
        in_seconds(np.inf if stop is None else stop),
    )
    start, stop = as_floats("start", start), as_floats("stop", stop)
    starts, stops = check_windows(
        np.where(start == -np.inf, first, start), np.where(stop == np.inf, last, stop)
    )
    spans = subtract(np.column_stack([starts, stops]), subtract([-np.inf, np.inf], recorded))
    if not len(spans):
        asked = f"{starts.min():.10g} to {stops.max():.10g} s" if len(starts) else "no span"
        raise ValueError(
            f"The time to search, {asked}, lies outside the recording, which runs from {first:.10g} to "
            f"{last:.10g} s. Is it in seconds, and on the spikes' clock?"
        )
    return merge(spans)


def _population_rate(spikes: Spikes, spans: Floats, width: float) -> tuple[Floats, Floats]:
    """Each bin's start, and its smoothed count. After each span comes its end, with NaN."""
    times, edges, rates = np.sort(spikes.spike_times), [], []
    for start, stop in spans:
        starts, stops = time_bins(start, stop, width)
        edges.append(np.append(starts, stops[-1:] if len(stops) else start))
        counts = np.diff(times.searchsorted(edges[-1])).astype(np.float64)
        rates += [gaussian_filter1d(counts, _BINS_PER_SD) if len(counts) else counts, [np.nan]]
    return np.concatenate(edges), np.concatenate(rates)
