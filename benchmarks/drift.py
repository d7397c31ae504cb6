"""An adapting stream's steps and memory, and adapting in a batch."""

import time
import tracemalloc
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d

import popcode as pc

from .harness import Figure, best_time

N_CHANNELS, N_FIT, N_LATER = 192, 6_000, 60_000


def recording() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fit's counts and velocities in 20 ms bins, and later counts from neurons that have all drifted."""
    velocity = gaussian_filter1d(np.random.default_rng(0).normal(0, 40, (N_LATER, 2)), 10, axis=0)
    population = pc.Population(pc.prosthetics.VelocityTuning.random(N_CHANNELS))
    drifted = pc.prosthetics.Drift(degrees=30, hz=2, loss=0.05).apply(population)
    X, later = (each.sample(velocity, 0.02, random_state=0).astype(float) for each in (population, drifted))
    return X[:N_FIT], velocity[:N_FIT], later


def step_times(adaptive: Any, later: np.ndarray) -> np.ndarray:
    """Microseconds for each step, over 20 minutes from the moment at which the channels change."""
    list(map(deepcopy(adaptive).stream().step, later[:2000]))  # loads the compiled code
    step, times = deepcopy(adaptive).stream().step, np.empty(len(later))
    for k, x in enumerate(later):
        start = time.perf_counter_ns()
        step(x)
        times[k] = time.perf_counter_ns() - start
    return times / 1e3


def growth(adaptive: Any, later: np.ndarray, n_bins: int) -> float:
    """The KiB by which a stream's memory grows over the last tenth of ``n_bins``."""
    step, n_rounds = deepcopy(adaptive).stream().step, -(-n_bins // len(later))
    for _ in range(n_rounds - n_rounds // 10):
        step(later)
    tracemalloc.start()  # it slows the steps, and sees only what is allocated from here on
    step(later)
    before = tracemalloc.get_traced_memory()[0]
    for _ in range(n_rounds // 10):
        step(later)
    after = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return (after - before) / 1024


def comparisons(n_bins: int = 10**7) -> Iterator[Figure]:
    X, y, later = recording()
    for name, decoder in {"Kalman": pc.KalmanDecoder(), "movement": pc.MovementDecoder()}.items():
        adaptive = pc.AdaptiveDecoder(decoder).fit(X, y)
        median, high, longest = np.percentile(step_times(adaptive, later), [50, 99, 100])
        work = f"Adapting step, {name}, {N_CHANNELS} channels"
        yield Figure(f"{work}, median", median, "µs")
        yield Figure(f"{work}, 99th percentile (target 200)", high, "µs")
        yield Figure(f"{work}, longest", longest, "µs")
    seconds = best_time(lambda: deepcopy(adaptive).adapt(later[:N_FIT]))
    yield Figure(f"Adapting in a batch, {N_FIT:,} bins of {N_CHANNELS} channels", seconds, "s")
    linear = pc.AdaptiveDecoder(pc.LinearDecoder()).fit(X[:, :48], y)
    yield Figure(
        f"Growth of an adapting stream's memory, by {n_bins:,} bins",
        growth(linear, later[:, :48], n_bins),
        "KiB",
    )
