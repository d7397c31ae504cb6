"""Decoding through time against dense recursions in logarithms, with matrices built from the definitions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats
from scipy.special import logsumexp, softmax

import popcode as pc
from popcode.core.naive_bayes import safe_log
from popcode.dynamics import recursions

GRIDS = [
    pc.Line(0, 39, 40),
    pc.Circle(2, 2),
    pc.Circle(37, 37),
    pc.Line(0, 6, 7) * pc.Circle(10, 10),
    pc.Circle(3, 3) * pc.Line(0, 3, 4) * pc.Line(0, 4, 5),
]


class Given:
    """A likelihood whose rows of X are its log-likelihoods."""

    def __init__(self, space, prior=None):
        self.space_ = space
        if prior is not None:
            self.prior_ = prior

    def log_likelihood(self, X, duration=None):
        return X


class Star(pc.Space):
    """Three arms that meet at a point. A place is an arm and a distance from the middle."""

    points = np.array([(0.0, 0), *((arm, r) for arm in range(3) for r in range(1, 21))])

    def distance(self, a, b):
        (arm, r), (other, s) = np.transpose(a), np.transpose(b)
        return np.where(arm == other, abs(r - s), r + s)


def walk_matrix(space, sd, jump):
    points = space.points
    difference = space.difference(points[None], points[:, None]).reshape(space.size, space.size, -1)
    return (1 - jump) * softmax(-0.5 * ((difference / sd) ** 2).sum(axis=2), axis=1) + jump / space.size


def dense(start, matrix, logs):
    """One run's filter, smoother and most likely path."""
    steps, past, future = safe_log(matrix), logs.copy(), np.zeros_like(logs)
    past[0] += safe_log(start)
    score, pointers = past[0], []
    for t in range(1, len(logs)):
        past[t] += logsumexp(past[t - 1][:, None] + steps, axis=0)
        future[-1 - t] = logsumexp(steps + logs[-t] + future[-t], axis=1)
        pointers.append((score[:, None] + steps).argmax(axis=0))
        score = (score[:, None] + steps).max(axis=0) + logs[t]
    path = [score.argmax()]
    for pointer in reversed(pointers):
        path.append(pointer[path[-1]])
    return softmax(past, axis=1), softmax(past + future, axis=1), np.array(path[::-1])


def assert_exact(likelihood, dynamics, X, logs, matrix, lengths=None, start=None, with_path=True):
    space, lengths = likelihood.space_, lengths or [len(logs)]
    n_regimes, groups = len(matrix) // space.size, np.repeat(np.arange(len(lengths)), lengths)
    start = np.tile(getattr(likelihood, "prior_", np.ones(space.size)), n_regimes) if start is None else start
    runs = [
        dense(start, matrix, np.tile(part, n_regimes)) for part in np.split(logs, np.cumsum(lengths)[:-1])
    ]
    *expected, path = map(np.concatenate, zip(*runs, strict=True))
    expected = [each.reshape(len(logs), n_regimes, -1).sum(axis=1) for each in expected]
    summary = space.mode if isinstance(space, pc.Categories) else space.mean
    for smooth in False, True:
        decoder = pc.SequenceDecoder.from_parts(likelihood, dynamics, smooth)
        np.testing.assert_allclose(decoder.posterior(X, groups).probability, expected[smooth], 1e-8, 1e-12)
        if not any(space.periods):  # the mean of a flat posterior on a circle is anywhere
            np.testing.assert_allclose(decoder.predict(X, groups), summary(expected[smooth]), atol=1e-7)
    if with_path:
        np.testing.assert_array_equal(decoder.most_likely_path(X, groups), space.points[path % space.size])
    live, rows = decoder.stream(), getattr(X, "iloc", X)
    for t in range(min(lengths[0], 12)):
        live.step(rows[t])
        np.testing.assert_allclose(live.posterior.probability[0], expected[0][t], 1e-8, 1e-12)


RUNS = {
    "lengths": st.lists(st.integers(1, 25), min_size=1, max_size=4),
    "block": st.sampled_from([1, 7, 1000]),
}


@settings(max_examples=40)
@given(space=st.sampled_from(GRIDS), sd=st.floats(0.5, 30), jump=st.sampled_from([0, 1e-4, 0.3, 1]), **RUNS)
def test_a_walk_on_a_grid(space, sd, jump, lengths, block):
    rng = np.random.default_rng(sum(lengths))
    logs, prior = 8 * np.log(rng.random((sum(lengths), space.size))), rng.dirichlet(np.ones(space.size))
    sd = sd * np.arange(1, space.ndim + 1)
    walk, matrix = pc.RandomWalk(sd, jump), walk_matrix(space, sd, jump)
    np.testing.assert_allclose(walk.transition_matrix(space), matrix, atol=1e-200)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recursions, "tile_rows", lambda _: block)
        assert_exact(Given(space, prior), walk, logs, logs, matrix, lengths, with_path=not jump)


@settings(max_examples=40)
@given(
    n=st.integers(1, 40),
    share=st.sampled_from([0.05, 0.5, 1]),
    strength=st.sampled_from([1, 30, 3000]),
    form=st.sampled_from([np.array, np.ndarray.tolist, sparse.coo_array, sparse.csc_matrix]),
    **RUNS,
)
def test_any_matrix_with_zeros_and_evidence_of_any_strength(n, share, strength, form, lengths, block):
    rng = np.random.default_rng(n + sum(lengths))
    matrix = rng.random((n, n)) * (rng.random((n, n)) < share) + 0.1 * np.diag(rng.random(n))
    matrix /= matrix.sum(axis=1, keepdims=True)
    logs = strength * rng.normal(size=(sum(lengths), n))
    logs[:, 1:][rng.random((len(logs), n - 1)) < 0.2] = -np.inf
    likelihood = Given(pc.Categories(range(n)), rng.dirichlet(np.ones(n)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recursions, "tile_rows", lambda _: block)
        assert_exact(likelihood, pc.Transitions(form(matrix)), logs, logs, matrix, lengths)


@pytest.mark.parametrize("jump", [0, 0.01])
def test_a_walk_follows_the_distances_of_any_space(jump):
    space, logs = Star(), 3 * np.random.default_rng(0).normal(size=(40, 61))
    matrix = (1 - jump) * softmax(-0.5 * (space.distances / 0.7) ** 2, axis=1) + jump / 61
    assert_exact(Given(space), pc.RandomWalk(0.7, jump), logs, logs, matrix, [25, 15])
    decoder = pc.SequenceDecoder.from_parts(Given(space), pc.RandomWalk(0.7, jump))
    np.testing.assert_allclose(
        decoder.predict(logs, return_std=True)[1], decoder.posterior(logs).sd, strict=True
    )


def test_a_state_may_be_a_regime_and_a_point():
    space, rng = pc.Line(0, 9, 10), np.random.default_rng(0)
    slow, anywhere = walk_matrix(space, 1, 0), np.full((10, 10), 0.1)

    class Regimes:
        n_regimes = 2

        def transition_matrix(self, space):
            return np.block([[0.9 * slow, 0.1 * anywhere], [0.2 * anywhere, 0.8 * anywhere]])

    logs = 3 * rng.normal(size=(30, 10))
    assert_exact(
        Given(space, rng.dirichlet(np.ones(10))), Regimes(), logs, logs, Regimes().transition_matrix(space)
    )


def test_a_walks_subclass_is_followed_on_a_grid():
    class Onward(pc.RandomWalk):
        def transition_matrix(self, space):
            return np.roll(super().transition_matrix(space), 3, axis=1)

    space, logs = pc.Circle(20, 20), np.random.default_rng(0).normal(size=(30, 20))
    assert_exact(Given(space), Onward(1), logs, logs, np.roll(walk_matrix(space, 1, 0), 3, axis=1))


@pytest.mark.parametrize("space", [pc.Line(-1, 1, 20), pc.Line(-1, 1, 6) * pc.Circle(2, 5)], ids=str)
def test_a_learned_walk_with_momentum(space):
    path = np.sin(np.arange(600)[:, None] * [0.3, 0.17][: space.ndim])
    decoder = pc.SequenceDecoder(Given(space)).fit(np.zeros((600, space.size)), path)
    chain, n_regimes = decoder.model_.chain, len(decoder.dynamics_.drift)
    matrix = np.array([chain.moved(row.reshape(n_regimes, -1)).ravel() for row in np.eye(chain.start.size)])
    assert n_regimes > 1
    np.testing.assert_allclose(matrix.sum(axis=1), 1)
    logs = 8 * np.log(np.random.default_rng(0).random((30, space.size)))
    assert_exact(
        Given(space), decoder.dynamics_, logs, logs, matrix, start=chain.start.ravel() / chain.start.sum()
    )


def test_the_most_likely_path_takes_a_jump():
    space, truth = pc.Line(0, 99, 100), np.repeat([10, 90], 5)
    decoder = pc.SequenceDecoder.from_parts(Given(space), pc.RandomWalk(1, jump=0.01))
    np.testing.assert_array_equal(
        decoder.most_likely_path(-0.5 * (space.points - truth[:, None]) ** 2), truth
    )


def test_a_run_that_the_transitions_forbid_is_refused_and_a_stream_goes_on():
    decoder = pc.SequenceDecoder.from_parts(Given(pc.Categories(["a", "b"])), pc.Transitions(np.eye(2)))
    X, live = np.array([[0, -np.inf], [-np.inf, 0]]), decoder.stream()
    assert live.step(X[0]) == "a"
    for call in decoder.predict, decoder.most_likely_path, live.step:
        with pytest.raises(ValueError, match="impossible"):
            call(X)
    assert live.step([-5000, 0]) == "a"
    assert decoder.predict(X, groups=[0, 1]).tolist() == ["a", "b"]


class HeavyTails(pc.Noise):
    counts_only = False

    def sample(self, mean, duration=1.0, random_state=None):
        return mean + np.random.default_rng(random_state).standard_t(2, mean.shape)

    def log_probability(self, counts, mean, duration=1.0):
        return stats.t.logpdf(counts - mean, 2).sum(axis=-1)


LINE = pc.Line(0, 30, 31)
PATH = pc.RandomWalk(1).sample(LINE, 80, random_state=0)


@pytest.mark.parametrize("dynamics", [pc.RandomWalk(1), pc.Transitions(walk_matrix(LINE, 1, 0))], ids=type)
def test_a_users_noise_decodes_exactly_through_time_and_live(dynamics):
    population = pc.Population(pc.GaussianTuning.tile(LINE, 8, amplitude=30), HeavyTails())
    X = population.sample(PATH, 0.2, random_state=0)
    X[5, 2] = np.nan
    logs = np.nansum(stats.t.logpdf(X[:, None] - 0.2 * population.rates(LINE.points), 2), axis=2)
    single = pc.ContinuousDecoder.from_population(population, LINE, 0.2)
    assert_exact(single, dynamics, X, logs, walk_matrix(LINE, 1, 0))


def test_an_overridden_log_likelihood_is_followed_with_its_zeros():
    class Fenced(pc.ContinuousDecoder):
        def log_likelihood(self, X, duration=None):
            logs = super().log_likelihood(X.drop(columns="fence"), duration)
            return np.where(X[["fence"]].to_numpy() < LINE.points, -np.inf, logs)

    population = pc.Population(pc.GaussianTuning.tile(LINE, 8, baseline=1))
    X = pd.DataFrame(population.sample(PATH, 0.1, random_state=0)).assign(fence=PATH + 1)
    single = Fenced.from_population(population, LINE, 0.1)
    assert_exact(single, pc.RandomWalk(1), X, single.log_likelihood(X), walk_matrix(LINE, 1, 0))
    posterior = pc.SequenceDecoder.from_parts(single, pc.RandomWalk(1)).posterior(X)
    assert not posterior.probability[PATH[:, None] + 1 < LINE.points].any()


def test_one_number_a_bin():
    class Sensor:
        space_ = LINE

        def log_likelihood(self, X, duration=None):
            return -0.5 * (X[:, None] - LINE.points) ** 2 / 9

    X = PATH + np.random.default_rng(0).normal(0, 3, 80)
    assert_exact(Sensor(), pc.RandomWalk(1), X, Sensor().log_likelihood(X), walk_matrix(LINE, 1, 0))
