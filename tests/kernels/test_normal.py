import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.stats import norm

from popcode.kernels.normal import bivariate_cdf, normal_cdf


def test_normal_cdf_keeps_its_digits_in_the_tail():
    z = np.linspace(-37, 8, 200)
    assert_allclose([normal_cdf(each) for each in z], norm.cdf(z), rtol=1e-8)


@given(st.floats(-8, 8), st.floats(-8, 8), st.floats(-0.999, 0.999))
@example(0.0, 0.0, 0.5)
@example(0.0, -1.0, -0.9)
@example(1.0, 1.01, 0.999)
@example(1e-297, -1e-28, 0.0)
def test_the_bivariate_cdf_is_an_integral_of_the_conditional_one(h, k, correlation):
    def integrand(x):
        return norm.pdf(x) * norm.cdf((k - correlation * x) / np.sqrt(1 - correlation**2))

    expected = quad(integrand, -9, h, epsabs=1e-11, limit=200)[0]
    assert_allclose(bivariate_cdf(h, k, correlation), expected, atol=1e-8)


def test_perfect_correlations_and_infinite_limits():
    assert_allclose(bivariate_cdf(0.3, 1.0, 1.0), norm.cdf(0.3))
    assert_allclose(bivariate_cdf(0.3, 1.0, -1.0), norm.cdf(0.3) - norm.cdf(-1))
    assert_allclose([bivariate_cdf(each, 1.0, 0.4) for each in (-np.inf, np.inf)], [0, norm.cdf(1)])
