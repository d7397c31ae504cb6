"""Regimes against a dense forward-backward pass, on a matrix that is built from the definition."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

import popcode as pc
from popcode.dynamics import recursions

from .test_hmm import RUNS, Given, dense

FLOOR = np.ones((7, 5), dtype=bool)
FLOOR[3, :4] = False
SPACES = [
    pc.Line(0, 29, 30),
    pc.Circle(21, 21),
    pc.Line(0, 6, 7) * pc.Circle(5, 5),
    pc.Track([[0, 0], [0, 9], [6, 9], [6, 0], [-7, 9]], [[0, 1], [1, 2], [2, 3], [3, 0], [1, 4]], 1.0),
    pc.Arena(FLOOR, spacing=1.0),
]
STATIONARY, CONTINUOUS, LEAKY, FRAGMENTED = (0, 0), (1.2, 0), (0.8, 0.05), (2.5, 1)


def switching(walks, stay=0.98, **options):
    return pc.Switching(
        {f"regime {k}": pc.RandomWalk(*each) for k, each in enumerate(walks)}, stay, **options
    )


def matrix_of(space, walks, switch):
    anywhere = np.full((space.size, space.size), 1 / space.size)
    distances = space.distances
    moves = [
        (1 - jump) * (softmax(-0.5 * (distances / sd) ** 2, axis=1) if sd else np.eye(space.size))
        + jump * anywhere
        for sd, jump in walks
    ]
    return np.block(
        [
            [chance * (anywhere if jump == 1 else move) for chance, move in zip(row, moves, strict=True)]
            for row, (_, jump) in zip(switch, walks, strict=True)
        ]
    )


@settings(max_examples=40)
@given(
    space=st.sampled_from(SPACES),
    walks=st.lists(st.sampled_from([STATIONARY, CONTINUOUS, LEAKY, FRAGMENTED]), min_size=1, max_size=3),
    strength=st.sampled_from([0.3, 8]),
    **RUNS,
)
def test_regimes_equal_a_dense_pass(space, walks, strength, lengths, block):
    rng, n = np.random.default_rng(sum(lengths)), len(walks)
    logs, prior = strength * rng.normal(size=(sum(lengths), space.size)), rng.dirichlet(np.ones(space.size))
    switch = 0.8 * np.eye(n) + 0.2 * rng.dirichlet(np.ones(n), n)
    regimes, matrix = switching(walks, switch), matrix_of(space, walks, switch)
    np.testing.assert_allclose(regimes.transition_matrix(space), matrix, atol=1e-200)
    runs = [
        dense(np.tile(prior, n), matrix, np.tile(part, n)) for part in np.split(logs, np.cumsum(lengths)[:-1])
    ]
    *expected, _ = map(np.concatenate, zip(*runs, strict=True))
    expected, groups = np.reshape(expected, (2, len(logs), n, -1)), np.repeat(range(len(lengths)), lengths)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recursions, "tile_rows", lambda _: block)
        for smooth, joint in zip([False, True], expected, strict=True):
            decoder = pc.SequenceDecoder.from_parts(Given(space, prior), regimes, smooth)
            posterior = decoder.posterior(logs, groups)
            np.testing.assert_allclose(posterior.probability, joint.sum(axis=1), atol=1e-7)
            np.testing.assert_allclose(posterior.regimes, joint.sum(axis=2), atol=1e-7)
            np.testing.assert_allclose(decoder.predict_regimes(logs, groups), posterior.regimes, atol=1e-12)
            for k, (name, share) in enumerate(posterior.regimes.items()):
                own = posterior.given(name).probability * share.to_numpy()[:, None]
                np.testing.assert_allclose(own, joint[:, k], atol=1e-7)
    live = decoder.stream()
    for t in range(min(lengths[0], 5)):
        live.step(logs[t])
        np.testing.assert_allclose(live.posterior.regimes.iloc[0], expected[0, t].sum(axis=1), atol=1e-7)
        np.testing.assert_allclose(live.posterior.probability[0], expected[0, t].sum(axis=0), atol=1e-7)


@pytest.mark.parametrize("space", SPACES, ids=str)
@pytest.mark.parametrize("walks", [[CONTINUOUS], [STATIONARY, CONTINUOUS, FRAGMENTED]])
def test_the_most_likely_path_is_viterbis(space, walks):
    logs, n = 4 * np.random.default_rng(0).normal(size=(60, space.size)), len(walks)
    switch = 0.7 * np.eye(n) + 0.3 / n
    path = dense(np.ones(n * space.size), matrix_of(space, walks, switch), np.tile(logs, n))[2]
    for dynamics in [switching(walks, switch)] + [pc.RandomWalk(*CONTINUOUS)] * (n == 1):
        found = pc.SequenceDecoder.from_parts(Given(space), dynamics).most_likely_path(logs)
        np.testing.assert_array_equal(found, space.points[path % space.size])


def test_a_regime_may_be_any_matrix():
    space, logs = pc.Circle(12, 12), np.random.default_rng(0).normal(size=(30, 12))
    onward, back = (0.5 * np.eye(12) + 0.5 * np.roll(np.eye(12), k, axis=1) for k in (1, -1))
    regimes = pc.Switching({"onward": pc.Transitions(onward), "back": pc.Transitions(back)}, [0.9, 0.6])
    matrix = np.block([[0.9 * onward, 0.1 * back], [0.4 * onward, 0.6 * back]])
    expected = dense(np.ones(24), matrix, np.tile(logs, 2))[1].reshape(30, 2, 12).sum(axis=2)
    np.testing.assert_allclose(
        pc.SequenceDecoder.from_parts(Given(space), regimes).posterior(logs).regimes, expected
    )


@pytest.fixture(scope="module")
def replay(w_maze):
    """A decoder of 2 ms bins, and bins that stand still, run a route, and then leap about."""
    rng, route = np.random.default_rng(0), w_maze.routes[0].points
    rates = 1 + 400 * np.exp(-0.5 * (w_maze.distances / 6) ** 2)
    points = np.r_[np.full(100, route[0]), route.repeat(2), rng.integers(w_maze.size, size=100)]
    single = pc.ContinuousDecoder.from_tuning_curves(rates, w_maze, duration=0.002)
    regimes = {"still": pc.RandomWalk(0), "moving": pc.RandomWalk(3), "leaping": pc.RandomWalk(3, jump=1)}
    decoder = pc.SequenceDecoder.from_parts(single, pc.Switching(regimes))
    return decoder, rng.poisson(0.002 * rates[:, points].T), w_maze.points[points]


def test_each_kind_of_movement_is_recovered_with_its_position(replay, w_maze):
    decoder, X, y = replay
    regimes, estimates = decoder.predict_regimes(X, return_estimates=True)
    for name, rows in {
        "still": slice(0, 90),
        "moving": slice(110, -110),
        "leaping": slice(-90, None),
    }.items():
        assert regimes[name][rows].mean() > 0.9
        assert np.median(w_maze.distance(estimates[name][rows], y[rows])) < 5
    posterior = decoder.posterior(X)
    np.testing.assert_array_equal(posterior[120:130].given("moving").mean, estimates["moving"][120:130])
    np.testing.assert_array_equal(posterior[120:130].regimes, posterior.regimes[120:130])


def test_a_long_session_takes_little_memory(replay, w_maze):
    decoder, X, _ = replay
    X = np.tile(X.astype(np.uint8), (400, 1))
    decoder.predict_regimes(X[:5000])
    tracemalloc.start()
    decoder.predict_regimes(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(X) * w_maze.size / 3  # and the regimes' own posteriors would take 9 times that


def test_a_bin_width_makes_the_rates_hold_per_second():
    space, logs = SPACES[0], np.random.default_rng(0).normal(size=(20, 30))
    per_second = pc.SequenceDecoder.from_parts(Given(space), switching([(2, 0), (2, 1)], 0.8, bin_width=0.02))
    per_bin = pc.SequenceDecoder.from_parts(Given(space), switching([(1, 0), (1, 1)], 0.95))
    np.testing.assert_allclose(
        per_second.predict_regimes(logs, duration=0.005), per_bin.predict_regimes(logs)
    )


def test_a_fit_calibrates_given_regimes(w_maze, run_maze):
    (X, y, _), regimes = run_maze(2000), switching([(4, 0), FRAGMENTED])
    decoder = pc.SequenceDecoder(pc.ContinuousDecoder(w_maze, duration=0.1), regimes).fit(X[:1400], y[:1400])
    posterior = decoder.posterior(X[1400:])
    assert 0.84 < posterior.coverage(y[1400:]) < 0.96 and posterior.regimes["regime 0"].mean() > 0.9
    np.testing.assert_allclose(posterior.regimes.sum(axis=1), 1)


def test_regimes_and_their_posterior_are_saved(replay, tmp_path):
    decoder, X, _ = replay
    posterior = decoder.posterior(X)
    pc.save(decoder, tmp_path / "decoder.h5")
    pc.save(posterior, tmp_path / "posterior.h5")
    for loaded in pc.load(tmp_path / "decoder.h5").posterior(X), pc.load(tmp_path / "posterior.h5"):
        assert loaded.regimes.equals(posterior.regimes)
        np.testing.assert_array_equal(
            loaded.given("moving").probability, posterior.given("moving").probability
        )


def test_a_regimes_posterior_is_never_that_of_other_rows(replay):
    decoder, X = replay[0], replay[1].astype(float)
    posterior = decoder.posterior(X)
    with pytest.raises(ValueError, match=r"no regime 'movin'.*moving"):
        posterior.given("movin")
    X[:] = X[::-1]
    with pytest.raises(ValueError, match="X has changed"):
        posterior.given("moving")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pc.Switching([pc.RandomWalk(1)]), "must be a dict"),
        (lambda: pc.Switching({}), "must be a dict"),
        (lambda: pc.Switching({"a": 2.5}), "regime 'a' must be a RandomWalk"),
        (lambda: pc.Switching({"a": switching([CONTINUOUS, LEAKY])}), "no regimes of their own"),
        (lambda: pc.Switching({"a": pc.RandomWalk(1, bin_width=0.1)}), "bin_width of its own"),
        (lambda: switching([CONTINUOUS, LEAKY], 98), "stay must"),
        (lambda: switching([CONTINUOUS, LEAKY], [0.9] * 3), "each of the 2 regimes"),
        (lambda: switching([CONTINUOUS, LEAKY], [[0.9, 0.9], [0.1, 0.1]]), "transpose"),
        (
            lambda: pc.SequenceDecoder.from_parts(Given(SPACES[0]), pc.RandomWalk(1)).predict_regimes(
                np.eye(30)
            ),
            "Only Switching",
        ),
    ],
)
def test_bad_regimes(make, message):
    with pytest.raises(ValueError, match=message):
        make()
