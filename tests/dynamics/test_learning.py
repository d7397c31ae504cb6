import numpy as np
import pytest
from scipy import sparse
from scipy.linalg import fractional_matrix_power

import popcode as pc
from popcode.core.runs import mark_borders
from popcode.decoding.runs import borders_of
from popcode.dynamics.calibration import Stretch, calibrate
from popcode.dynamics.hmm import HiddenMarkovModel
from popcode.dynamics.learning import Path, learn_dynamics
from popcode.dynamics.momentum import MomentumWalk

LINE = pc.Line(-100, 100, 101)


def learn(space, y, groups=None):
    return learn_dynamics(Path.of(space, y, borders_of(None, groups, len(y))))


def simulate(matrix, n_steps):
    states, cumulative = [0], matrix.cumsum(axis=1)
    for draw in np.random.default_rng(0).random(n_steps - 1):
        states.append(cumulative[states[-1]].searchsorted(draw))
    return np.array(states)


def test_a_random_walk_is_learned_as_one_regime_with_its_sd_and_jumps():
    space = pc.Circle(360)
    walk = learn(space, pc.RandomWalk(4, jump=0.01).sample(space, 20_000, random_state=0))
    assert walk.sd.item() == pytest.approx(4, rel=0.08)
    assert walk.jump == pytest.approx(0.01, rel=0.35)


def test_steps_between_runs_and_beside_gaps_are_not_learned():
    walk = learn(LINE, np.tile([0.0, 1, 2, np.nan, 4, 5], 5), np.arange(30) // 6)
    assert (walk.drift.item(), walk.sd.item()) == (1, 0)
    moved = walk.chain(LINE, np.full(101, 1 / 101)).moved(np.eye(101)[[50]])[0]
    assert moved @ LINE.points == pytest.approx(1, rel=0.1)


def test_runs_of_one_sample_teach_nothing():
    with pytest.raises(ValueError, match="every run has just 1 sample"):
        learn(LINE, np.zeros(5), np.arange(5))


def test_a_learned_walk_keeps_to_the_places_that_its_prior_visits():
    space, time = pc.Line(-1, 1, 24) * pc.Line(-1, 1, 24), np.arange(3000) / 5
    walk = learn(space, 0.7 * np.column_stack([np.cos(time), np.sin(time)]))
    ring = abs(np.linalg.norm(space.points, axis=1) - 0.7) < 0.1
    prior = (ring + 1e-3) / (ring + 1e-3).sum()
    chain, belief = walk.chain(space, prior), walk.preference * prior
    for _ in range(200):
        belief = chain.moved(belief)
    assert belief.sum() == pytest.approx(1)
    assert belief[:, ring].sum() > 0.97


def test_momentum_is_found_under_tracking_that_is_slower_than_the_bins():
    walk = learn(LINE, (80 * np.sin(np.arange(2000) / 20)).repeat(4))
    assert np.abs(walk.drift).max() == pytest.approx(1, rel=0.15)
    assert walk.switch.diagonal().min() > 0.9


def test_transitions_between_classes_are_counted_within_runs():
    space, matrix = pc.Categories(["a", "b", "c"]), np.array([[0.9, 0.1, 0], [0, 0.7, 0.3], [0.5, 0, 0.5]])
    learned = learn(space, space.points[simulate(matrix, 5000)]).matrix
    np.testing.assert_allclose(learned, matrix, atol=0.03)
    assert learned.min() > 0
    by_trial = learn(space, np.tile(["a", "a", "b", "b", "c", "c"], 100), np.arange(600) // 2).matrix
    np.testing.assert_allclose(by_trial, np.eye(3), atol=0.01)


@pytest.mark.parametrize("sd", [0.2, 1.5])
def test_a_walks_sd_is_recovered_along_the_distances_of_any_space(sd):
    class Floor(pc.Space):
        points = (pc.Line(0, 14, 15) * pc.Line(0, 14, 15)).points

        def distance(self, a, b):
            return np.abs(np.subtract(a, b)).sum(axis=-1)

    walk = learn(Floor(), Floor.points[simulate(pc.RandomWalk(sd).transition_matrix(Floor()), 8000)])
    assert walk.sd == pytest.approx(sd, rel=0.06)
    assert walk.jump < 0.001


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_transitions_over_other_widths_keep_their_rates(form):
    space, matrix = pc.Categories(["a", "b"]), np.array([[0.98, 0.02], [0.05, 0.95]])
    for n_steps, tolerance in (3, 1e-12), (0.1, 3e-4), (2.5, 1e-3):
        found = pc.Transitions(form(matrix)).rescaled(n_steps, space).matrix
        expected = fractional_matrix_power(matrix, n_steps)
        np.testing.assert_allclose(sparse.csr_array(found).toarray(), expected, atol=tolerance)


def test_a_wide_bins_momentum_is_that_of_the_steps_within_it():
    switch, drift, sd = np.array([[0.9, 0.1], [0.3, 0.7]]), np.array([[1.0], [-2]]), np.array([[0.5], [1]])
    wide = MomentumWalk(drift, sd, switch, np.full((2, 101), 0.5), 0.01).rescaled(5, LINE)
    regimes = simulate(switch, 100_000).reshape(-1, 5)
    moved = np.random.default_rng(0).normal(drift[regimes, 0], sd[regimes, 0]).sum(axis=1)
    for regime in 0, 1:
        own = moved[regimes[:, -1] == regime]
        assert (wide.drift[regime, 0], wide.sd[regime, 0]) == pytest.approx((own.mean(), own.std()), rel=0.04)


def test_one_odd_stretch_does_not_set_the_likelihoods_temperature():
    model = HiddenMarkovModel(pc.RandomWalk(1.0), LINE, np.full(101, 1 / 101))

    def stretch(seed, is_odd):
        """Readings taken to have independent errors with an sd of 8. Odd ones are worse, and last."""
        rng = np.random.default_rng(seed)
        y = pc.RandomWalk(1.0).sample(LINE, 300, random_state=rng)
        readings = y + (rng.normal(0, 16, 60).repeat(5) if is_odd else rng.normal(0, 8, 300))
        logs = -0.5 * ((readings[:, None] - LINE.points) / 8) ** 2
        return Stretch(model, logs, mark_borders([0], 300), LINE.index(y), np.ones(300))

    assert calibrate([stretch(k, k == 0) for k in range(6)], True).likelihood > 0.5
    assert calibrate([stretch(k, True) for k in range(6)], True).likelihood < 0.2
