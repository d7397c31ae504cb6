import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal, norm

from popcode.kernels.mixture import ANSWER, add_probabilities

RNG = np.random.default_rng(0)
WEIGHTS, MEANS, SDS = RNG.dirichlet(np.ones(7)), RNG.normal(0, 4, (2, 7)), RNG.uniform(0.5, 2, (2, 7))
EDGES, LAPSE, GUESS = np.array([-np.inf, -2, 3, np.inf]), 0.1, 0.2


def probabilities(correlations, low, high, motor=0.0, lapse=0.0, period=0.0, n_rows=6):
    answers, out = np.zeros(len(low), ANSWER), np.zeros(len(low))
    answers["low"], answers["high"], answers["guess"] = low, high, GUESS
    answers["choice"] = EDGES.searchsorted(low)
    mixture = np.array(
        [WEIGHTS, MEANS[0], SDS[0] ** 2, MEANS[1], SDS[1] ** 2, correlations * SDS[0] * SDS[1]]
    )
    add_probabilities(mixture[:n_rows], answers, motor, lapse, period, out)
    return out


def components(correlations, motor):
    for mean, (a, v), r in zip(MEANS.T, SDS.T, correlations, strict=True):
        yield multivariate_normal(
            mean, np.array([[a * a, r * a * v], [r * a * v, v * v]]) + motor**2 * np.eye(2)
        )


def with_lapses(both, one, two):
    return (1 - LAPSE) ** 2 * both + (1 - LAPSE) * LAPSE * GUESS * (one + two) + (LAPSE * GUESS) ** 2


def test_one_report():
    edges = np.array([-np.inf, -9, -2, 0, 3, 30, np.inf])[:, None]
    masses = -np.diff(norm.sf(edges, MEANS[0], SDS[0]) @ WEIGHTS)
    assert_allclose(probabilities(0, edges[:-1], edges[1:], n_rows=3), masses, rtol=1e-7)
    densities = norm.pdf(edges[1:-1], MEANS[0], np.hypot(SDS[0], 1.5)) @ WEIGHTS
    assert_allclose(probabilities(0, edges[1:-1], edges[1:-1], 1.5, n_rows=3), densities, rtol=1e-12)
    turned = edges[1:-1] + 720
    assert_allclose(probabilities(0, turned, turned, 1.5, period=360.0, n_rows=3), densities, rtol=1e-10)


def test_two_continuous_reports():
    reports, correlations = RNG.normal(0, 4, (9, 2)), RNG.uniform(-1, 1, 7)
    both = WEIGHTS @ [each.pdf(reports) for each in components(correlations, 0.5)]
    one, two = (norm.pdf(reports[:, [k]], MEANS[k], np.hypot(SDS[k], 0.5)) @ WEIGHTS for k in range(2))
    assert_allclose(probabilities(correlations, reports, reports, 0.5, LAPSE), with_lapses(both, one, two))


@pytest.mark.parametrize(
    ("correlations", "motor"), [(RNG.uniform(-1, 1, 7), 0.5), (np.resize([1, -1], 7), 0.0)]
)
def test_two_choices(correlations, motor):
    pairs = np.array([*itertools.product(range(3), repeat=2)])
    low, high = EDGES[pairs], EDGES[pairs + 1]
    gaussians = components(correlations, motor or 1e-3)
    both = WEIGHTS @ [
        [each.cdf(b, lower_limit=a) for a, b in zip(low, high, strict=True)] for each in gaussians
    ]
    expected = with_lapses(both, *(np.bincount(choice, both)[choice] for choice in pairs.T))
    assert_allclose(probabilities(correlations, low, high, motor, LAPSE), expected, atol=1e-4)
