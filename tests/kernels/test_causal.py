import numpy as np
import pytest
from scipy.stats import norm

from popcode.kernels.causal import causal_percepts


@pytest.mark.parametrize("averaging", [True, False])
def test_causal_percepts_are_kordings_equations(averaging):
    rng, p, p_common = np.random.default_rng(0), 150.0, 0.3
    (x_a, x_v), (a, v), threshold = rng.normal(0, 12, (2, 999)), rng.uniform(1, 80, (2, 999)), rng.random(999)
    D = a * v + a * p + v * p
    one = np.exp(-((x_v - x_a) ** 2 * p + x_v**2 * a + x_a**2 * v) / (2 * D)) / (2 * np.pi * np.sqrt(D))
    two = norm.pdf(x_a, 0, np.sqrt(a + p)) * norm.pdf(x_v, 0, np.sqrt(v + p))
    c = p_common * one / (p_common * one + (1 - p_common) * two)
    variance, variances = 1 / (1 / a + 1 / v + 1 / p), 1 / (1 / np.array([a, v]) + 1 / p)
    fused, alone = variance * (x_a / a + x_v / v), variances * [x_a / a, x_v / v]
    means = c * fused + (1 - c) * alone
    expected = [
        *(means if averaging else np.where(c > threshold, fused, alone)),
        *(c * (variance + fused**2) + (1 - c) * (variances + alone**2) - means**2),
        c * (variance + fused**2) + (1 - c) * alone.prod(axis=0) - means.prod(axis=0),
        c,
        np.log(one),
        np.log(two),
    ]
    found = causal_percepts(x_a, a, x_v, v, p, p_common, threshold * (np.nan if averaging else 1))
    np.testing.assert_allclose(found, expected, rtol=1e-10, atol=1e-10)
