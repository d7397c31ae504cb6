"""A minute of unsorted spikes in 2 ms bins, from times and marks to the smoothed posterior.

non_local_detector needs an environment of its own: see `make benchmark-hippocampus`. Each side fits the
same 15 minutes with its defaults, and the check is that popcode's mean error is no greater. popcode learns
how the animal moves and the peer doesn't, so popcode's error is also given under the peer's random walk.
"""

import logging
import warnings
from collections.abc import Iterator

import numpy as np
from non_local_detector import ClusterlessDecoder, Environment

import popcode as pc

from .harness import Comparison, Figure, best_time

N_TETRODES, CELLS_EACH, BIN_WIDTH = 8, 8, 0.002
LENGTH, SPEED = 200.0, 25.0  # of a linear track, in cm and cm/s
TRAINING, TEST = 900, 60  # seconds
TRACK, WALK = pc.Line(0, LENGTH, 101), pc.RandomWalk(6**0.5)


def simulate():
    """The place in each bin, and about 41 spikes a second on each tetrode."""
    rng, n_cells = np.random.default_rng(0), N_TETRODES * CELLS_EACH
    travel = (np.arange(round((TRAINING + TEST) / BIN_WIDTH)) + 0.5) * BIN_WIDTH * SPEED
    place = LENGTH - np.abs(travel % (2 * LENGTH) - LENGTH)
    cells = pc.Population(pc.GaussianTuning(rng.uniform(0, LENGTH, n_cells), 12, 26, 1.5))
    counts = cells.sample(place[5::10], 10 * BIN_WIDTH, random_state=rng)
    return place, pc.datasets.simulate_marks(counts, 10 * BIN_WIDTH, n_electrodes=N_TETRODES, noise=20)


def comparisons() -> Iterator[Comparison | Figure]:
    logging.disable(logging.INFO)
    warnings.filterwarnings("ignore", module="non_local_detector")
    place, marked = simulate()
    starts, n_training = np.arange(len(place)) * BIN_WIDTH, round(TRAINING / BIN_WIDTH)
    train, test = slice(n_training), slice(n_training, None)
    X = marked.windows(starts, starts + BIN_WIDTH)
    decoder = pc.SequenceDecoder(pc.ClusterlessDecoder(TRACK)).fit(X[train], place[train])

    later = marked.spike_times >= TRAINING
    arrays = marked.spike_times[later], marked.electrodes[later], marked.marks[later]
    times, marks = (np.split(each, marked.offsets[1:-1]) for each in (marked.spike_times, marked.marks))
    environment = Environment(place_bin_size=2, position_range=[(0, LENGTH)])
    peer = ClusterlessDecoder(environments=environment)
    peer.clusterless_algorithm_params = peer.clusterless_algorithm_params | {"disable_progress_bar": True}
    peer.fit(starts[train] + BIN_WIDTH / 2, place[train, None], times, marks)
    errors = {}

    def no_greater_error(ours, theirs):
        probability = np.nan_to_num(theirs.acausal_posterior.to_numpy())
        means = {"popcode": ours.mean, "the peer": probability @ environment.place_bin_centers_.ravel()}
        means["popcode under the peer's walk"] = pc.SequenceDecoder.from_parts(
            decoder.decoder_, WALK
        ).predict(X[test])
        errors.update({name: np.abs(mean - place[test]).mean() for name, mean in means.items()})
        assert errors["popcode"] <= errors["the peer"], errors

    yield Comparison(
        f"Clusterless, {TEST} s of {N_TETRODES} tetrodes with {(~later).sum():,} training spikes",
        "non_local_detector",
        lambda: decoder.posterior(pc.MarkedSpikes(*arrays).windows(starts[test], starts[test] + BIN_WIDTH)),
        lambda: peer.predict(times, marks, starts[test]),
        100,
        no_greater_error,
    )
    for name, error in errors.items():
        yield Figure(f"Clusterless, the mean error of {name}", error, "cm")
    seconds = best_time(lambda: pc.ClusterlessDecoder(TRACK).fit(X[train], place[train]))
    yield Figure(f"Clusterless fit, {(~later).sum():,} spikes", seconds, "s")
    live, bins = decoder.stream(), [X[row] for row in range(n_training, n_training + 500)]
    seconds = best_time(lambda: [live.step(each) for each in bins])
    yield Figure("Clusterless, a live bin of 2 ms", 1e6 * seconds / len(bins), "µs")
