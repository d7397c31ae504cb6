import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import popcode as pc

posterior = pc.Posterior.from_log_likelihood


@given(st.integers(0, 10**6), st.integers(2, 70), st.sampled_from([0.01, 1, 30, 500]))
def test_bayes_rule_equals_scipy(seed, n_points, spread):
    rng = np.random.default_rng(seed)
    log_likelihood, prior = rng.normal(0, spread, (5, n_points)), rng.dirichlet(np.ones(n_points))
    post = posterior(pc.Line(0, 1, n_points), log_likelihood, prior)
    expected = special.softmax(log_likelihood + np.log(prior), axis=1)
    np.testing.assert_allclose(post.probability, expected, rtol=1e-11, atol=1e-300)
    np.testing.assert_array_equal(post.log_likelihood, log_likelihood)


def test_summaries_of_a_skewed_density():
    space, truth = pc.Line(0, 40, 4001), stats.gamma(3)
    post = posterior(space, truth.logpdf(space.points))
    found = [post.mean, post.median, post.mode, post.sd, *post.interval(0.9), post.log_density(4)]
    wanted = [3, truth.median(), 2, truth.std(), *truth.interval(0.9), truth.logpdf(4)]
    np.testing.assert_allclose(np.ravel(found), wanted, atol=1e-4)
    assert post.entropy[0] == pytest.approx(stats.entropy(post.probability[0]))


def test_summaries_wrap_on_a_circle():
    space, truth = pc.Circle(360, 3600), stats.vonmises(8)
    post = posterior(space, truth.logpdf(np.radians(space.points - 355)))
    np.testing.assert_allclose([post.mean, post.median, post.mode], 355, atol=1e-6)
    assert post.sd[0] == pytest.approx(np.degrees(np.sqrt(-2 * np.log(special.i1(8) / special.i0(8)))))
    np.testing.assert_allclose(
        np.ravel(post.interval()), (np.degrees(truth.interval(0.9)) + 355) % 360, atol=0.01
    )
    assert post.contains(-5)[0] and not post.contains(175)[0]


def test_equal_mass_on_both_sides_of_zero():
    space = pc.Circle(360, 36)
    post = posterior(space, np.where(np.isin(space.points, [10, 350]), 0, -np.inf))
    np.testing.assert_allclose([post.mean, post.median], 0, atol=1e-9)
    assert post.sd[0] == pytest.approx(10, abs=0.1)
    assert post.mode[0] in (10, 350)


def test_a_product_is_summarized_along_each_axis():
    line, circle = pc.Line(-5, 5, 41), pc.Circle(360, 24)
    along, around = -((line.points - 1) ** 2), 3 * np.cos(np.radians(circle.points - 345))
    post, parts = (
        posterior(line * circle, np.add.outer(along, around)[None]),
        (posterior(line, along), posterior(circle, around)),
    )
    for name in ("mean", "median", "mode", "sd"):
        np.testing.assert_allclose(getattr(post, name)[0], [getattr(part, name)[0] for part in parts])


def test_regions_cover_as_stated():
    rng, space = np.random.default_rng(0), pc.Line(-12, 12, 241)
    truth = rng.normal(0, 2, 20_000)
    seen = truth + rng.normal(size=truth.size)
    prior = stats.norm(0, 2).pdf(space.points)
    post = posterior(space, -0.5 * (seen[:, None] - space.points) ** 2, prior / prior.sum())
    for level in (0.5, 0.9):
        assert post.coverage(truth, level) == pytest.approx(level, abs=0.01)
        assert post.contains(truth, level).mean() == pytest.approx(level, abs=0.01)


def test_a_value_outside_the_space_is_in_no_region():
    post = posterior(pc.Line(0, 1, 2), [0, 9])
    assert not post.contains(5)[0] and post.log_density(5)[0] == -np.inf


@pytest.mark.parametrize(
    ("log_likelihood", "prior", "message"),
    [
        ([0, 0, 0], None, r"shape \(samples, 2\)"),
        ([0, np.nan], None, "holds nan"),
        ([0, np.inf], None, "holds inf"),
        ([0, 0], [1.5, -0.5], "got 1.5"),
        ([0, -np.inf], [0, 1], "impossible at every point"),
    ],
)
def test_bad_input(log_likelihood, prior, message):
    with pytest.raises(ValueError, match=message):
        posterior(pc.Line(0, 1, 2), log_likelihood, prior)


@given(st.integers(0, 99), st.integers(1, 40), st.sampled_from([2, 7, 50]), st.sampled_from([0.1, 5, 2000]))
def test_summaries_equal_their_definitions(seed, n_rows, n, spread):
    space = pc.Line(1000, 1010, n) * pc.Circle(360, 5)
    post = pc.Posterior.from_log_likelihood(
        space, np.random.default_rng(seed).normal(0, spread, (n_rows, 5 * n))
    )
    p, (x, angle) = post.probability, space.points.T
    resultant = p @ np.exp(1j * np.radians(angle))
    np.testing.assert_allclose(post.mean[:, 0], p @ x)
    np.testing.assert_allclose(
        space.axes[1].difference(post.mean[:, 1], np.angle(resultant, True)), 0, atol=1e-8
    )
    np.testing.assert_allclose(post.sd[:, 0] ** 2, (p * (x - (p @ x)[:, None]) ** 2).sum(axis=1), 1e-9, 1e-24)
    np.testing.assert_allclose(np.exp(-(np.radians(post.sd[:, 1]) ** 2) / 2), abs(resultant))
    np.testing.assert_array_equal(post.mode, space.points[p.argmax(axis=1)])
    np.testing.assert_allclose(post.entropy, stats.entropy(p, axis=1), 1e-12, 1e-15)


def test_a_posterior_of_many_tiles_is_summarized_row_for_row():
    line = pc.Line(0, 1, 121)
    post = pc.Posterior.from_log_likelihood(line, np.random.default_rng(0).normal(0, 3, (20_001, 121)))
    np.testing.assert_allclose(post.mean, post.probability @ line.points)
    np.testing.assert_array_equal(post.mode, line.points[post.probability.argmax(axis=1)])


def test_probabilities_must_fit_their_space():
    with pytest.raises(ValueError, match=r"shape \(samples, 11\)"):
        pc.Posterior(pc.Circle(360, 11), np.full((2, 20), 0.05))
    assert pc.Posterior(pc.Circle(360, 4), np.full((1, 4), 0.25, ">f2")).entropy == pytest.approx(np.log(4))
