"""The banded recursions against dense matrices, built here from the models' definitions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import popcode as pc
from popcode.decoding.dynamics import SwitchingWalk
from popcode.decoding.markov import recursions
from popcode.decoding.markov.recursions import Series, best_path, filter_series, smooth_series

SPACES = [
    pc.Line(0, 39, 40),
    pc.Circle(2, 2),
    pc.Circle(37, 37),
    pc.Line(0, 6, 7) * pc.Circle(10, 10),
    pc.Circle(3, 3) * pc.Line(0, 3, 4) * pc.Line(0, 4, 5),
]


def walk_matrix(space, sd, jump):
    points = space.points
    difference = space.difference(points[None], points[:, None]).reshape(space.size, space.size, -1)
    steps = np.exp(-0.5 * ((difference / sd) ** 2).sum(axis=2))
    return (1 - jump) * steps / steps.sum(axis=1, keepdims=True) + jump / space.size


def forward_backward(start, transition, likelihood):
    filtered, future = np.empty_like(likelihood), np.ones_like(likelihood)
    for t, row in enumerate(likelihood):
        filtered[t] = row * (filtered[t - 1] @ transition if t else start)
        filtered[t] /= filtered[t].sum()
    for t in range(len(likelihood) - 2, -1, -1):
        future[t] = transition @ (likelihood[t + 1] * future[t + 1])
        future[t] /= future[t].sum()
    return filtered, filtered * future / (filtered * future).sum(axis=1, keepdims=True)


def viterbi(start, transition, likelihood):
    score, pointers = np.log(start * likelihood[0]), []
    for row in likelihood[1:]:
        options = score[:, None] + np.log(transition + 1e-300)
        pointers.append(options.argmax(axis=0))
        score = options.max(axis=0) + np.log(row)
    path = [score.argmax()]
    for pointer in reversed(pointers):
        path.append(pointer[path[-1]])
    return np.array(path[::-1])


def series_of(likelihood, starts=(0,), store=None):
    def fill(start, stop, tile):
        tile[:] = likelihood[start:stop]

    return Series(*likelihood.shape, np.array(starts), fill, store)


def path_of(motion, series):
    path = np.empty(series.n_rows, dtype=np.intp)
    best_path(motion, series, path)
    return path


def run(method, motion, likelihood, starts=(0,), store=None):
    result = np.full_like(likelihood, np.nan)

    def emit(start, stop, tile):
        result[start:stop] = tile

    method(motion, series_of(likelihood, starts, store), emit)
    return result


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    space=st.sampled_from(SPACES),
    sd=st.floats(0.5, 30),
    jump=st.sampled_from([0, 1e-4, 0.3, 1]),
    lengths=st.lists(st.integers(1, 25), min_size=1, max_size=4),
    block=st.sampled_from([1, 7, 1000]),
    stored=st.booleans(),
)
def test_filter_and_smoother_equal_dense_forward_backward(space, sd, jump, lengths, block, stored):
    rng = np.random.default_rng(sum(lengths))
    likelihood, prior = rng.random((sum(lengths), space.size)) ** 8, rng.dirichlet(np.ones(space.size))
    sd, starts = sd * np.arange(1, space.ndim + 1), np.cumsum([0, *lengths[:-1]])
    motion, matrix = pc.RandomWalk(sd, jump).motion(space, prior), walk_matrix(space, sd, jump)
    runs = [forward_backward(prior, matrix, part) for part in np.split(likelihood, starts[1:])]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recursions, "tile_rows", lambda _: block)
        for method, expected in zip((filter_series, smooth_series), zip(*runs, strict=True), strict=True):
            result = run(method, motion, likelihood, starts, np.empty_like(likelihood) if stored else None)
            np.testing.assert_allclose(result, np.concatenate(expected), rtol=1e-9, atol=1e-13)


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_best_path_equals_dense_viterbi(space, monkeypatch):
    monkeypatch.setattr(recursions, "tile_rows", lambda _: 7)
    rng = np.random.default_rng(0)
    likelihood, prior = rng.random((60, space.size)) ** 8, rng.dirichlet(np.ones(space.size))
    path = path_of(pc.RandomWalk(1.5).motion(space, prior), series_of(likelihood, (0, 21)))
    expected = [viterbi(prior, walk_matrix(space, 1.5, 0), part) for part in np.split(likelihood, [21])]
    np.testing.assert_array_equal(path, np.concatenate(expected))


def test_best_path_takes_a_jump():
    space, truth = pc.Line(0, 99, 100), np.repeat([10, 90], 5)
    likelihood = np.exp(-0.5 * (space.points - truth[:, None]) ** 2)
    motion = pc.RandomWalk(1, jump=0.01).motion(space, np.full(100, 0.01))
    np.testing.assert_array_equal(path_of(motion, series_of(likelihood)), truth)


@pytest.mark.parametrize("space", [pc.Line(-1, 1, 20), pc.Line(-1, 1, 6) * pc.Circle(2, 5)], ids=str)
def test_a_switching_walk_equals_its_dense_chain(space):
    rng = np.random.default_rng(0)
    path = np.sin(np.arange(600)[:, None] * [0.3, 0.17][: space.ndim])
    walk = SwitchingWalk.from_path(space, path, np.array([0]))
    motion = walk.motion(space, np.full(space.size, 1 / space.size))
    n_modes, n_states = len(walk.drift), motion.start.size
    matrix = np.array([motion.apply(row.reshape(n_modes, -1)).ravel() for row in np.eye(n_states)])
    assert n_modes > 1
    np.testing.assert_allclose(matrix.sum(axis=1), 1)
    likelihood = rng.random((30, space.size)) ** 8
    dense = motion.start.ravel(), matrix, np.tile(likelihood, n_modes)
    for method, expected in zip((filter_series, smooth_series), forward_backward(*dense), strict=True):
        np.testing.assert_allclose(run(method, motion, likelihood), expected.reshape(30, n_modes, -1).sum(1))
    np.testing.assert_array_equal(path_of(motion, series_of(likelihood)), viterbi(*dense) % space.size)
