"""Learned models against ideal observers that know how the stimuli were drawn."""

import numpy as np
import pytest
from scipy.special import softmax

import popcode as pc

N = 6000
LINE, CIRCLE = pc.Line(-40, 40, 81), pc.Circle(360, 90)


def world(space, source, jitter):
    """The prior of each pair of grid points: one source 60% of the time."""
    near = softmax(-0.5 * (space.difference(space.points[:, None], space.points) / jitter) ** 2, axis=1)
    return source[:, None] / source.sum() * (0.6 * near + 0.4 * source / source.sum())


def bump(space, mean, sd):
    return np.exp(-0.5 * (space.difference(space.points, mean) / sd) ** 2)


@pytest.mark.parametrize(
    ("space", "source", "jitter"),
    [
        (LINE, bump(LINE, 4, 10), 0.01),
        (LINE, bump(LINE, 4, 10), 1.0),
        (LINE, np.ones(LINE.n), 0.01),
        (CIRCLE, np.ones(CIRCLE.n), 0.01),
        (CIRCLE, np.ones(CIRCLE.n), 3.0),
        (CIRCLE, bump(CIRCLE, 350, 40), 0.01),
    ],
    ids=["gaussian", "unequal", "uniform", "circle", "circle-unequal", "circle-peaked"],
)
def test_error_is_near_the_ideal_observers(space, source, jitter):
    rng, prior = np.random.default_rng(0), world(space, source, jitter)
    y = space.points[np.column_stack(np.divmod(rng.choice(prior.size, 2 * N, p=prior.ravel()), space.n))]
    sd = rng.uniform(0.7, 1.5, y.shape) * [5, 2] * space.step
    log_a, log_v = (
        -0.5 * (space.difference(space.points, rng.normal(y, sd)[:, [k]]) / sd[:, [k]]) ** 2 for k in (0, 1)
    )
    audio, visual = (pc.Posterior.from_log_likelihood(space, each) for each in (log_a, log_v))
    model = pc.CausalInference().fitted(audio[:N], visual[:N], y[:N])
    ideal = np.exp(log_a[N:]) * (np.exp(log_v[N:]) @ prior.T)
    ideal = pc.Posterior(space, ideal / ideal.sum(axis=1, keepdims=True))
    ours, best = (
        np.mean(space.distance(each, y[N:, 0]) ** 2)
        for each in (model.combine(audio[N:], visual[N:]).audio, ideal.mean)
    )
    assert ours < 1.02 * best
    assert model.p_common == pytest.approx(0.6, abs=0.07)


def noisy(y, rng):
    return pc.Estimate(rng.normal(y[:, 0], 5), 5), pc.Estimate(rng.normal(y[:, 1], 2), 2)


def test_ridge_parameters_are_recovered_and_given_ones_kept():
    rng = np.random.default_rng(0)
    y = rng.multivariate_normal([3, 3], np.array([[144 + 9, 144 - 9], [144 - 9, 144 + 9]]) / 2, N)
    y[:100, 1] = np.nan
    unfitted = pc.RidgePrior(sigma_d=None)
    learned = unfitted.fitted(*noisy(y, rng), y).get_params()
    assert learned == pytest.approx({"sigma_o": 3, "sigma_d": 12, "mu_p": 3}, abs=0.3)
    assert unfitted.sigma_o is None
    assert pc.RidgePrior(1).fitted(*noisy(y, rng), y).get_params() == {
        "sigma_o": 1,
        "sigma_d": np.inf,
        "mu_p": 0,
    }


def test_pairs_that_are_equal_by_chance_are_not_one_source():
    rng = np.random.default_rng(0)
    y = rng.choice([-10.0, -5, 0, 5, 10], (N, 2))
    assert pc.CausalInference().fitted(*noisy(y, rng), y).p_common < 0.05


def test_a_subclass_learns_through_its_own_combine():
    class Shifted(pc.Segregation):
        def combine(self, audio, visual):
            return pc.Segregation(self.sigma_p, self.mu_p + 10).combine(audio, visual)

    rng = np.random.default_rng(0)
    y = rng.normal(3, 4, (N, 2))
    assert Shifted(4).fitted(*noisy(y, rng), y).mu_p == pytest.approx(-7, abs=0.3)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, 2, 3], r"shape \(trials, 2\)"),
        (np.ones((3, 2)), "stimuli that vary"),
        (np.full((3, 2), np.inf), "finite"),
    ],
)
def test_bad_stimuli(y, message):
    with pytest.raises(ValueError, match=message):
        pc.CausalInference().fitted(pc.Estimate([1, 2, 3], 1), pc.Estimate(0, 1), y)
