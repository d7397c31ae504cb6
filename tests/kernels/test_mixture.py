import numpy as np
from numpy.testing import assert_allclose
from scipy.stats import norm

from popcode.kernels.mixture import mixture_probabilities, normal_cdf, normal_mass


def test_normal_cdf_keeps_its_digits_in_the_tail():
    z = np.linspace(-37, 8, 200)
    assert_allclose([normal_cdf(each) for each in z], norm.cdf(z), rtol=1e-8)
    assert_allclose(normal_mass(20.0, 21.0), norm.sf(20) - norm.sf(21), rtol=1e-8)


def test_a_mixtures_masses_and_densities():
    rng = np.random.default_rng(0)
    weights, means, sds = rng.dirichlet(np.ones(37)), np.sort(rng.normal(0, 4, 37)), rng.uniform(0.2, 2, 37)
    edges, mixture = np.array([-np.inf, -9, -2, 0, 3, 12, np.inf]), np.array([weights, means, 1 / sds])
    out = np.empty(6)
    mixture_probabilities(mixture, np.column_stack([edges[:-1], edges[1:]]), 1.5, out)
    assert_allclose(out, np.diff(norm.cdf(edges[:, None], means + 1.5, sds) @ weights), rtol=1e-7)
    mixture_probabilities(mixture, np.column_stack([edges[1:-1]] * 2), 1.5, out)
    assert_allclose(out[:5], norm.pdf(edges[1:-1, None], means + 1.5, sds) @ weights, rtol=1e-12)
