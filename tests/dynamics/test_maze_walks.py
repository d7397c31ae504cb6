"""The dynamics that are learned on a track and in an arena."""

import numpy as np
import pytest

import popcode as pc
from popcode.core.runs import mark_borders
from popcode.dynamics.learning import Path, learn_dynamics

from .test_hmm import Given, dense


def matrix_of(chain):
    states = np.eye(chain.start.size).reshape(-1, *chain.start.shape)
    return np.array([chain.moved(each).ravel() for each in states])


@pytest.fixture(scope="module")
def fitted(w_maze, run_maze):
    return pc.SequenceDecoder(pc.ContinuousDecoder(w_maze, duration=0.1)).fit(*run_maze(2500)[:2])


def test_momentum_beats_a_plain_walk_and_is_calibrated(fitted, w_maze, run_maze):
    X, y, _ = run_maze(1500, seed=1)
    posterior = fitted.posterior(X)
    plain = pc.SequenceDecoder.from_parts(fitted.decoder_, pc.RandomWalk(4)).predict(X)
    assert w_maze.distance(posterior.mean, y).mean() < 0.8 * w_maze.distance(plain, y).mean()
    assert 0.85 < posterior.coverage(y) < 0.95
    path = fitted.most_likely_path(X)
    assert w_maze.distance(path[:-1], path[1:]).max() <= 2.01 * w_maze.spacing


def test_a_track_walk_is_a_markov_chain_and_equals_a_dense_pass(fitted, w_maze):
    chain, logs = fitted.model_.chain, np.random.default_rng(0).normal(size=(8, w_maze.size))
    matrix = matrix_of(chain)
    np.testing.assert_allclose(matrix.sum(axis=1), 1, atol=1e-9)
    expected = dense(chain.start.ravel(), matrix, np.tile(logs, len(chain.start)))
    for smooth in False, True:
        decoder = pc.SequenceDecoder.from_parts(Given(w_maze, fitted.model_.prior), fitted.dynamics_, smooth)
        summed = expected[smooth].reshape(len(logs), -1, w_maze.size).sum(axis=1)
        np.testing.assert_allclose(decoder.posterior(logs).probability, summed, atol=1e-9)


def test_one_fit_on_a_track_decodes_other_bins_live_and_from_a_file(fitted, w_maze, run_maze, tmp_path):
    X, y, _ = run_maze(600, seed=1)
    halves = np.random.default_rng(0).binomial(X, 0.5)
    narrow = fitted.predict(np.stack([halves, X - halves], axis=1).reshape(1200, -1), duration=0.05)[::2]
    wide = fitted.predict(X.reshape(200, 3, -1).sum(axis=1), duration=0.3)
    assert w_maze.distance(narrow, y).mean() < 4 and w_maze.distance(wide, y[1::3]).mean() < 6

    pc.save(fitted, tmp_path / "model.h5")
    loaded = pc.load(tmp_path / "model.h5")
    np.testing.assert_array_equal(loaded.posterior(X).probability, fitted.posterior(X).probability)
    live = loaded.set_params(smooth=False).stream()
    np.testing.assert_array_equal([live.step(x) for x in X[:30]], loaded.predict(X[:30]))


def test_a_walk_is_refused_on_another_track(fitted):
    with pytest.raises(ValueError, match="learned on a track of 3 arms"):
        pc.SequenceDecoder.from_parts(Given(pc.Track([[0, 0], [9, 0]], [[0, 1]])), fitted.dynamics_)


def test_laps_of_a_loop_go_on_past_its_start():
    loop = pc.Track([[0, 0], [20, 0], [20, 20], [0, 20]], [[0, 1], [1, 2], [2, 3], [3, 0]])
    y = loop.points[np.arange(600) % loop.size]
    walk = learn_dynamics(Path.of(loop, y, mark_borders([0], 600), 0.1))
    logs = np.zeros((12, loop.size))
    logs[:4] = np.where(np.eye(loop.size)[-6:-2], 0, -50)  # seen for four bins, and then not at all
    found = pc.SequenceDecoder.from_parts(Given(loop), walk).predict(logs)
    np.testing.assert_array_equal(found, loop.points[np.arange(-6, 6)])


def test_leaning_toward_another_arm_is_no_jump(w_maze, run_maze):
    y, borders = run_maze(2000)[1], mark_borders([0], 2000)
    y[500:540] = np.c_[15 + np.tile([-0.5, 0.5], 20), np.full(40, 60)]  # halfway between two arms
    assert learn_dynamics(Path.of(w_maze, y, borders, 0.1)).jump == pytest.approx(3 / 2001)


def test_no_learned_step_crosses_an_arenas_wall():
    floor, rng = np.ones((9, 8), dtype=bool), np.random.default_rng(0)
    floor[4, :6] = False
    arena, points, side = pc.Arena(floor), [0], 0
    while len(points) < 3000:
        side = side if rng.random() < 0.8 else rng.integers(4)
        points.append(following if (following := arena.neighbors[side, points[-1]]) >= 0 else points[-1])
    walk = learn_dynamics(Path.of(arena, arena.points[points], mark_borders([0], 3000), 0.1))
    chain = walk.chain(arena, np.full(arena.size, 1 / arena.size))
    matrix, n_regimes = matrix_of(chain), len(chain.start)
    np.testing.assert_allclose(matrix.sum(axis=1), 1, atol=1e-9)
    steps = matrix.reshape(n_regimes, arena.size, n_regimes, arena.size).sum(axis=2).max(axis=0)
    assert n_regimes > 1 and steps[arena.distances > 4 * arena.spacing].max() < walk.jump
    assert steps[0, arena.neighbors[0, 0]] > 0.3
