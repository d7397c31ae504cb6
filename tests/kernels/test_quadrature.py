import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import ncx2, norm

from popcode.kernels.quadrature import (
    Grid,
    chance_between,
    logistic,
    merge,
    node_values,
    node_weights,
    z_scores,
)

GRID = Grid(z_scores(0.4, 5.4), z_scores(0.25, 5.4))
WEIGHTS, DOWN, ACROSS = node_weights(GRID), node_values(GRID, 0.0, 1.0, 0.0), node_values(GRID, 0.0, 0.0, 1.0)


def test_the_nodes_are_two_independent_standard_normals():
    assert_allclose(WEIGHTS, 0.4 * 0.25 * norm.pdf(DOWN) * norm.pdf(ACROSS), rtol=1e-6)
    assert_allclose(node_values(GRID, 3.0, 2.0, -1.0), 3 + 2 * DOWN - ACROSS, atol=1e-12)
    assert_allclose(logistic(DOWN, 0.7), expit(DOWN - 0.7))


@pytest.mark.parametrize("angle", [0, 0.3, np.pi / 2])
@pytest.mark.parametrize(("low", "high"), [(0.83, np.inf), (-1.1, 0.4), (0.5, 0.52)])
def test_the_chance_of_a_straight_band(angle, low, high):
    evidence = np.cos(angle) * ACROSS + np.sin(angle) * DOWN
    assert WEIGHTS @ chance_between(GRID, evidence, low, high) == pytest.approx(
        norm.cdf(high) - norm.cdf(low), abs=4e-4
    )


def test_the_chance_of_a_disc():
    inside = chance_between(GRID, 3 - (DOWN - 1) ** 2 - ACROSS**2, 0.0, np.inf)
    assert WEIGHTS @ inside == pytest.approx(ncx2.cdf(3, 2, 1), abs=1e-3)


@pytest.mark.parametrize("across", [0, 1])
def test_merging_keeps_the_mass_the_means_and_the_covariance(across):
    masses, estimates = WEIGHTS * expit(ACROSS), np.array([50 + DOWN + np.tanh(ACROSS), DOWN - ACROSS**2])
    earlier = np.ones((6, 2))
    merged = merge(masses, *estimates, 6, len(GRID.columns), across, earlier)
    assert_allclose(merged[:, :2], earlier)
    weights, first, first_variance, second, second_variance, covariance = merged[:, 2:]
    assert weights.sum() == pytest.approx(masses.sum())
    assert_allclose(np.array([first, second]) @ weights, estimates @ masses, rtol=1e-6)
    within = np.average([[first_variance, covariance], [covariance, second_variance]], 2, weights)
    between = np.cov(first, second, aweights=weights, ddof=0)
    assert_allclose(within + between, np.cov(estimates, aweights=masses, ddof=0), rtol=1e-5)
