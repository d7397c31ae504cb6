import pickle
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csgraph

import popcode as pc

SQUARE = [[0, 0], [40, 0], [40, 40], [0, 40]]
RING = [[0, 1], [1, 2], [2, 3], [3, 0]]
EIGHT = (
    [[0, 0], [50, 0], [100, 0], [100, 80], [50, 80], [0, 80]],
    [[0, 1], [1, 2], [2, 3], [3, 4], [4, 5], [5, 0], [1, 4]],
)
SHAPES = {
    "ring": (SQUARE, RING),
    "lollipop": ([*SQUARE, [-30, -30]], [*RING, [4, 0]]),
    "eight": EIGHT,
    "plus": ([[0, 0], [0, -50], [50, 0], [-50, 0], [0, 50]], [[0, 1], [2, 0], [0, 3], [0, 4]]),
}


def beads(nodes, edges, n=81):
    """Close beads along every edge, and the shortest ways between them through a plain graph."""
    nodes, places, links = np.array(nodes, float), list(nodes), []
    for a, b in edges:
        chain = [a, *range(len(places), len(places) + n - 2), b]
        places += list(np.linspace(nodes[a], nodes[b], n)[1:-1])
        links += pairwise(chain)
    places, graph = np.array(places), np.zeros((len(places),) * 2)
    for a, b in links:
        graph[a, b] = np.linalg.norm(places[a] - places[b])
    return places, csgraph.dijkstra(graph, directed=False)


@pytest.mark.parametrize("shape", SHAPES)
def test_distances_are_the_shortest_ways(shape):
    track, (places, expected) = pc.Track(*SHAPES[shape], spacing=3), beads(*SHAPES[shape])
    np.testing.assert_allclose(track.distance(places[:, None], places), expected, atol=1e-9)
    np.testing.assert_allclose(
        track.distances, track.distance(track.points[:, None], track.points), atol=1e-9
    )
    assert track.cell_sizes.max() <= 3 and track.cell_sizes.sum() == pytest.approx(track.length)
    np.testing.assert_array_equal(track.index(track.points), np.arange(track.size))


@given(st.floats(-30, 130), st.floats(-30, 110))
def test_a_position_is_projected_onto_the_nearest_place(x, y):
    track = pc.Track(*EIGHT)
    places = np.concatenate([np.linspace(*track.nodes[edge], 2001) for edge in track.edges])
    projected = track.project([x, y])
    assert np.linalg.norm(projected - [x, y]) == pytest.approx(
        np.linalg.norm(places - [x, y], axis=1).min(), abs=0.03
    )
    assert track.distance(projected, track.points[track.index([x, y])]) <= 1 + 1e-9


def test_a_lost_position_has_no_distance(w_maze):
    assert np.isnan(w_maze.project([[np.nan, 0]])).all()
    np.testing.assert_array_equal(w_maze.distance([[np.nan, 0], [0, 70]], [60, 70]), [np.nan, 200])


@pytest.mark.parametrize(
    ("shape", "n_routes", "n_loops"), [("ring", 1, 1), ("lollipop", 2, 1), ("eight", 3, 3), ("plus", 6, 0)]
)
def test_routes_cover_the_track_in_steps_from_neighbor_to_neighbor(shape, n_routes, n_loops):
    track = pc.Track(*SHAPES[shape])
    assert (len(track.routes), sum(route.is_loop for route in track.routes)) == (n_routes, n_loops)
    assert set(np.concatenate([route.points for route in track.routes])) == set(range(track.size))
    for route in track.routes + [each.reversed() for each in track.routes]:
        np.testing.assert_allclose(track.distances[route.points[:-1], route.points[1:]], np.diff(route.along))
        assert track.distance(track.nodes[route.nodes[0]], track.points[route.points[0]]) == pytest.approx(
            route.along[0]
        )
        same_arm = np.diff(track.places[0][route.points]) == 0
        np.testing.assert_array_equal((np.diff(route.points) > 0)[same_arm], route.forward[1:][same_arm])


def test_estimates_stay_on_the_track_and_ties_go_to_the_middle(w_maze):
    tips = np.isin(np.arange(w_maze.size), w_maze.index([[0, 70], [60, 70]]))
    posterior = pc.Posterior(w_maze, [tips / 2, np.full(w_maze.size, 1 / w_maze.size)])
    assert w_maze.distance(posterior.mean[0], [30, 0]) <= 2  # the plain mean would be the third tip
    assert w_maze.distance(posterior.mode[1], [30, 0]) <= 2


@pytest.mark.parametrize(
    ("nodes", "edges", "spacing", "message"),
    [
        (SQUARE, [[0, 1], [2, 3]], 2, "disconnected: no edges lead from node 0 to 2, 3"),
        (SQUARE, [[1, 2], [3, 4]], 2, "from 0 to 3, but holds 4"),
        (SQUARE, [0, 1, 2], 2, "pairs"),
        (SQUARE, [], 2, "at least one segment"),
        (SQUARE, [*RING, [2, 2]], 2, "no length"),
        ([0, 1], [[0, 1]], 2, r"\(nodes, 2\)"),
        ([[0, np.nan], [1, 1]], [[0, 1]], 2, "finite"),
        (SQUARE, RING, 200, "units of the nodes"),
        (SQUARE, RING, 1e-9, "limit is 8,192"),
    ],
)
def test_bad_tracks(nodes, edges, spacing, message):
    with pytest.raises(ValueError, match=message):
        pc.Track(nodes, edges, spacing)


def test_a_track_travels_and_compares_by_its_definition(w_maze):
    assert pickle.loads(pickle.dumps(w_maze)) == w_maze != pc.Track(w_maze.nodes, w_maze.edges, 5)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("scale", [1, 0.01])
def test_a_proposed_track_has_the_true_shape(shape, scale):
    track, rng = pc.Track(*SHAPES[shape], spacing=1), np.random.default_rng(0)
    laps = np.concatenate([track.points[route.points] for route in track.routes] * 8)
    positions = laps + rng.normal(0, 1, laps.shape)
    positions[::500], positions[7] = np.nan, 1e4
    proposed = pc.Track.from_positions(scale * positions, spacing=2 * scale)
    assert (len(proposed.arms), len(proposed.routes)) == (len(track.arms), len(track.routes))
    assert proposed.length / scale == pytest.approx(track.length, rel=0.06)
    assert np.linalg.norm(track.project(proposed.points / scale) - proposed.points / scale, axis=1).max() < 3


def test_a_trackers_stand_in_is_no_part_of_a_proposed_track(w_maze, run_maze):
    y = run_maze(3000)[1] + 200
    y[::20], y[1::50] = 0, np.nan
    assert pc.Track.from_positions(y).length == pytest.approx(w_maze.length, rel=0.05)


def test_a_real_w_maze_is_proposed(shared_data):
    data = np.load(shared_data / "recordings/w_maze.npz")
    proposed = pc.Track.from_positions(data["position"])
    assert len(proposed.arms) == 3
    assert np.linalg.norm(data["nodes"][:, None] - proposed.nodes, axis=2).min(axis=1).max() < 7
