import numpy as np
import pytest
from matplotlib.figure import Figure

import popcode as pc
from popcode import plots
from popcode.evaluation import tuning_curves

FLOOR = np.ones((6, 4), dtype=bool)
FLOOR[3, :3] = False
ARENA = pc.Arena(FLOOR)


@pytest.fixture
def ax():
    return Figure().subplots()


def certain(space, points):
    return pc.Posterior(space, np.eye(space.size)[points])


def test_a_track_shows_its_segments_nodes_and_positions(w_maze, ax):
    plots.plot_maze(w_maze, w_maze.points + 1, ax=ax)
    np.testing.assert_array_equal(ax.collections[0].get_segments(), w_maze.nodes[w_maze.edges])
    np.testing.assert_array_equal([text.get_position() for text in ax.texts], w_maze.nodes)
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), w_maze.points + 1)


def test_an_arena_shows_its_floor_and_walls(ax):
    walls, floor = plots.plot_maze(ARENA, ax=ax).collections
    assert len(walls.get_segments()) == 20 + 2 * 3
    np.testing.assert_array_equal(~floor.get_array().mask.T, FLOOR)


def test_a_posterior_is_laid_on_the_track(w_maze, ax):
    cells = plots.plot_posterior(certain(w_maze, [3, 40]), 1, truth=[0, 0], ax=ax).collections[1]
    assert cells.get_array().argmax() == 40
    np.testing.assert_allclose(np.mean(cells.get_segments()[40], axis=0), w_maze.points[40])


def test_arms_are_laid_end_to_end(w_maze, ax):
    route = w_maze.routes[1].points
    truth = np.vstack([w_maze.points[route[:-1]], [np.nan, np.nan]])
    plots.plot_posterior_through_time(certain(w_maze, route), truth, ax=ax)
    np.testing.assert_array_equal(ax.images[0].get_array().argmax(axis=0), route)
    drawn = ax.lines[-1].get_ydata()
    assert np.isnan(drawn).sum() == 2 and (drawn == route).sum() == len(route) - 2
    assert len(ax.get_yticks()) == 3


def test_an_arena_is_shown_along_an_axis(ax):
    plots.plot_posterior_through_time(certain(ARENA, [0, 12, 20]), axis=1, ax=ax)
    np.testing.assert_array_equal(3 * ax.images[0].get_array().argmax(axis=0), ARENA.points[[0, 12, 20], 1])


def test_a_decoded_path_is_not_drawn_through_a_wall(w_maze, ax):
    posterior = certain(w_maze, [0, 1, 40, 41])
    true, decoded = plots.plot_decoded_path(posterior, w_maze.points[:4], ax=ax).lines
    np.testing.assert_array_equal(true.get_xydata(), w_maze.points[:4])
    np.testing.assert_array_equal(decoded.get_xydata(), np.insert(posterior.mode, 2, np.nan, axis=0))
    with pytest.raises(ValueError, match="two dimensions"):
        plots.plot_decoded_path(certain(pc.Line(0, 1, 3), [0]))


def test_regimes_are_stacked(ax):
    single = pc.ContinuousDecoder.from_tuning_curves([[1.0, 4.0]], pc.Line(0, 1, 2))
    regimes = pc.Switching({"still": pc.RandomWalk(0), "leaping": pc.RandomWalk(1, jump=1)})
    posterior = pc.SequenceDecoder.from_parts(single, regimes).posterior([[0], [6], [0]])
    lower, upper = plots.plot_regimes(posterior, duration=2, ax=ax).collections
    assert lower.get_paths()[0].vertices[:, 1].max() == posterior.regimes["still"].max()
    assert upper.get_label() == "leaping" and ax.get_xlim() == (0, 6)


@pytest.mark.parametrize("on_track", [False, True])
def test_a_rate_map_shows_only_visited_places(on_track, w_maze, run_maze, ax):
    X, y, _ = run_maze(1500)
    X, y = X[y[:, 0] < 45], y[y[:, 0] < 45]  # the right arm is never run
    decoder = pc.ContinuousDecoder(w_maze if on_track else None, "poisson", smoothing=4, calibrate=False)
    plots.plot_tuning(tuning_curves(decoder.fit(X, y), X, y), ax=ax)
    shown = np.isfinite(np.ma.filled(ax.collections[on_track].get_array(), np.nan).T.ravel())
    apart = np.linalg.norm(decoder.space_.points[:, None] - y, axis=2).min(axis=1)
    assert shown[apart < 0.5].all() and not shown[apart > 5].any() and (apart > 5).mean() > 0.2


def test_a_lattice_of_stimuli_leaves_no_holes():
    y = np.tile(np.indices((4, 4)).reshape(2, -1).T, (5, 1))
    X = np.random.default_rng(0).poisson(1 + y)
    assert tuning_curves(pc.ContinuousDecoder(smoothing=1).fit(X, y), X, y).visited.all()
