import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp

import popcode as pc
from popcode.core.directed import Movement
from popcode.core.runs import mark_borders


@pytest.fixture(scope="module")
def directional(w_maze, run_maze):
    X, y, _ = run_maze(4000)
    return pc.ContinuousDecoder(w_maze, duration=0.1).fit(X, y)


def directions(track, y, starts=(0,)):
    return Movement.of(track, np.array(y, float), mark_borders(list(starts), len(y)), 1.0).direction


def test_direction_is_kept_at_rest_and_through_junctions(w_maze, run_maze):
    _, y, outward = run_maze(600)
    found = Movement.of(w_maze, y, mark_borders([0], 600), 0.1).direction
    arm = w_maze.places[0][w_maze.index(y)]
    assert np.mean((found > 0) == (outward ^ (arm == 2))) > 0.93  # the last arm's first edge points inward


def test_a_leap_a_gap_or_a_new_group_gives_no_direction():
    track, laps = (
        pc.Track([[0, 0], [100, 0]], [[0, 1]]),
        np.c_[np.tile(np.arange(0, 100, 2), 3), np.zeros(150)],
    )
    assert (directions(track, laps) == 1).all()
    y = [[10, 0], [12, 0], [14, 0], [11, 0], [13, 0], [np.nan, 0], [9, 0], [90, 0]]
    np.testing.assert_array_equal(directions(track, y, [0, 3]), [1] * 5 + [np.nan] * 3)


def test_fields_that_differ_by_direction_are_learned(directional, w_maze, run_maze):
    X, y, _ = run_maze(1000, seed=1)
    pooled = pc.ContinuousDecoder(w_maze, duration=0.1, direction=False).fit(*run_maze(4000)[:2])
    assert pooled.directed_ is None
    posterior, directed = directional.posterior(X), directional.directed_
    assert posterior.log_density(y).mean() > pooled.posterior(X).log_density(y).mean() + 0.03
    assert 0.85 < posterior.coverage(y) < 0.95
    out, back = (
        directed.rates_[1, directed.space_.along(each)]
        for each in (w_maze.arms[0], w_maze.arms[0].reversed())
    )
    assert out.max() > 14 and back.max() < 3

    shares = directed.prior_.reshape(2, -1) / directed.prior_.reshape(2, -1).sum(axis=0)
    summed = logsumexp(directed.log_likelihood(X).reshape(len(X), 2, -1), axis=1, b=shares)
    np.testing.assert_allclose(directional.log_likelihood(X), summed, atol=1e-9)


@pytest.mark.parametrize("case", ["same fields", "shuffled rows", "given smoothing"])
def test_otherwise_there_is_one_field(case, w_maze, run_maze):
    X, y, _ = run_maze(3000, directional=case != "same fields")
    rows = np.random.default_rng(0).permutation(3000) if case == "shuffled rows" else slice(None)
    decoder = pc.ContinuousDecoder(w_maze, smoothing=4 if case == "given smoothing" else "auto", duration=0.1)
    assert decoder.fit(X[rows], y[rows]).directed_ is None


def test_directions_follow_batches_labels_settings_and_files(w_maze, run_maze, tmp_path):
    X, y, _ = run_maze(6000)
    X, decoder = pd.DataFrame(X).add_prefix("unit"), pc.ContinuousDecoder(w_maze, duration=0.1)
    decoder.partial_fit(X[:5000], y[:5000])
    pc.save(decoder, tmp_path / "model.h5")
    loaded = pc.load(tmp_path / "model.h5")
    np.testing.assert_array_equal(loaded.predict(X[:50]), decoder.predict(X.iloc[:50, ::-1]))
    for each in decoder, loaded:
        assert each.partial_fit(X.iloc[5000:, ::-1], y[5000:]).directed_.training_.n_rows == 6000
    in_counts = decoder.log_likelihood(X[:50])
    np.testing.assert_allclose(decoder.set_params(units="hz").log_likelihood(10 * X[:50]), in_counts)


def test_positions_are_projected_in_fits_and_scores(directional, w_maze, run_maze):
    X, y, _ = run_maze(1000, seed=1)
    off = y + np.random.default_rng(0).normal(0, 4, y.shape)
    assert directional.score(X, off) == pytest.approx(directional.score(X, w_maze.project(off)))
    fits = [pc.ContinuousDecoder(w_maze, duration=0.1).fit(X, each) for each in (off, w_maze.project(off))]
    np.testing.assert_allclose(*(each.rates_ for each in fits))


@pytest.mark.parametrize("change", [lambda y: 10 * y, lambda y: y / 100, lambda y: y + 100])
def test_positions_from_elsewhere_are_refused(change, directional, w_maze, run_maze):
    X, y, _ = run_maze(500)
    for call in pc.ContinuousDecoder(w_maze).fit, directional.score:
        with pytest.raises(ValueError, match="other units"):
            call(X, change(y))


def test_bad_directions(w_maze, run_maze):
    X, y, _ = run_maze(300)
    with pytest.raises(ValueError, match="'auto', True or False"):
        pc.ContinuousDecoder(w_maze, direction="both").fit(X, y)
    with pytest.raises(ValueError, match="needs a Track"):
        pc.ContinuousDecoder(direction=True).fit(X, y)
    with pytest.raises(ValueError, match="0 of 300 rows have a direction"):
        pc.ContinuousDecoder(w_maze, direction=True).fit(X, y, groups=np.arange(300))


def test_smoothing_stops_at_a_wall(tmp_path):
    floor, rng = np.ones((13, 12), dtype=bool), np.random.default_rng(0)
    floor[6, :10] = False
    arena = pc.Arena(floor)
    y = arena.points[rng.integers(arena.size, size=3000)]
    X = rng.poisson(10 * np.exp(-0.5 * (arena.distance(y, [15, 3]) / 6) ** 2))[:, None]
    pc.save(pc.ContinuousDecoder(arena, smoothing=4).fit(X, y), tmp_path / "model.h5")
    near, beyond = pc.load(tmp_path / "model.h5").rates_[0, arena.index([[15, 3], [21, 3]])]
    assert near > 6 and beyond < 0.05
