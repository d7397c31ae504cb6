"""Continuous and fragmented regimes in 2 ms bins, from spike times to the smoothed posterior.

non_local_detector needs an environment of its own: see `make benchmark-hippocampus`. popcode gets the place
fields that the peer has fitted, so the two compute the same posterior, the peer in float32.
"""

import logging
import warnings
from collections.abc import Iterator

import numpy as np
from non_local_detector import ContFragSortedSpikesClassifier, Environment
from scipy.ndimage import binary_closing
from scipy.spatial import KDTree
from track_linearization import make_track_graph

import popcode as pc

from .harness import Comparison, counted

N_NEURONS, BIN_WIDTH = 40, 0.002
WALK_SD = 6**0.5  # in cm: the peer's default, as is the chance of 0.98 that a regime stays
REGIMES = pc.Switching({"continuous": pc.RandomWalk(WALK_SD), "fragmented": pc.RandomWalk(WALK_SD, jump=1)})
NODES = [(40, 76), (40, 0), (0, 0), (0, 76), (80, 0), (80, 76)]
EDGES = [(0, 1), (1, 2), (1, 4), (2, 3), (4, 5)]  # in the order in which networkx lists them


def w_track():
    graph = make_track_graph(NODES, EDGES)
    environment = Environment(track_graph=graph, edge_order=EDGES, edge_spacing=16, place_bin_size=2)
    return pc.Track(NODES, EDGES, spacing=2), environment


def on_floor(floor, as_grid=False):
    """The peer puts a margin of one cell around the range of the positions."""
    arena, span = pc.Arena(floor, (1.5, 1.5), 3), [(0, 3 * n) for n in floor.shape]
    return arena.grid if as_grid else arena, Environment(place_bin_size=3, position_range=span)


def w_floor():
    floor = np.zeros((33, 30), dtype=bool)
    floor[:5] = floor[14:19] = floor[28:] = floor[:, :5] = True
    return binary_closing(np.pad(floor, 1))[1:-1, 1:-1]  # as the peer rounds the corners


def simulate(space, n_bins, rng):
    """Each bin's point, in a walk that leaps now and then, and each neuron's spike times."""
    chances = pc.RandomWalk(WALK_SD, jump=0.01).transition_matrix(space).cumsum(axis=1)
    points = np.zeros(n_bins, dtype=int)
    for t, draw in enumerate(rng.random(n_bins - 1)):
        points[t + 1] = chances[points[t]].searchsorted(draw)
    rates = 0.5 + 40 * np.exp(-0.5 * (space.distances[rng.integers(space.size, size=N_NEURONS)] / 10) ** 2)
    times = (np.arange(n_bins) + 0.5) * BIN_WIDTH
    return points, [times.repeat(rng.poisson(each[points] * BIN_WIDTH)) for each in rates]


def against_peer(name, space, environment, n_bins, tolerance=1e-3):
    rng, edges = np.random.default_rng(0), np.arange(n_bins + 1) * BIN_WIDTH
    points, trains = simulate(space, n_bins, rng)
    points[: space.size] = np.arange(space.size)  # the peer leaves out any cell that wasn't visited
    peer = ContFragSortedSpikesClassifier(
        environments=environment, sorted_spikes_algorithm_params={"disable_progress_bar": True}
    ).fit(edges[:-1] + BIN_WIDTH / 2, space.points[points], trains)

    (environment,), (model,) = peer.environments, peer.encoding_model_.values()
    centers = environment.place_bin_centers_
    if environment.track_graph is not None:
        centers = environment.place_bin_centers_nodes_df_[["x_position", "y_position"]].to_numpy()
    inside = np.flatnonzero(environment.is_track_interior_)
    assert len(inside) == space.size
    own = inside[KDTree(centers[inside]).query(space.points)[1]]
    model["place_fields"] = model["place_fields"].clip(1e-4 * BIN_WIDTH)  # popcode's least rate
    rates = np.asarray(model["place_fields"], dtype=float)[:, own] / BIN_WIDTH
    single = pc.ContinuousDecoder.from_tuning_curves(rates, space, BIN_WIDTH)
    decoder, spikes = pc.SequenceDecoder.from_parts(single, REGIMES), pc.Spikes(dict(enumerate(trains)))

    def agree(ours, theirs):
        joint = theirs.acausal_posterior.to_numpy().reshape(len(edges), 2, -1)[..., own]
        np.testing.assert_allclose(ours.probability, joint.sum(axis=1), atol=tolerance)
        np.testing.assert_allclose(ours.regimes, joint.sum(axis=2), atol=tolerance)

    return Comparison(
        f"Two regimes, {counted(n_bins, 'bin')} of 2 ms, {name} of {space.size:,} points",
        "non_local_detector",
        lambda: decoder.posterior(spikes.count(edges, edges + BIN_WIDTH)),
        lambda: peer.predict(trains, edges),
        15,
        agree,
    )


def comparisons() -> Iterator[Comparison]:
    logging.disable(logging.INFO)
    warnings.filterwarnings("ignore", category=FutureWarning, module="non_local_detector")
    yield against_peer("a W track", *w_track(), 50_000)
    # The peer's steps cut the corners of walls.
    yield against_peer("a W-shaped floor", *on_floor(w_floor()), 20_000, tolerance=0.03)
    yield against_peer("an open arena", *on_floor(np.ones((30, 30), dtype=bool)), 10_000)
    yield against_peer("a grid", *on_floor(np.ones((30, 30), dtype=bool), as_grid=True), 10_000)
