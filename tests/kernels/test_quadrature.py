"""The mixtures against a plain sum over a fine grid of the two cues."""

import numpy as np
import pytest
from scipy.stats import norm

from popcode.kernels.quadrature import Trial, averaged, chance_of_same, switched

Z = np.linspace(-6, 6, 601)
WEIGHTS = np.outer(norm.pdf(Z), norm.pdf(Z)) * (Z[1] - Z[0]) ** 2
MOTOR = 1.0


@pytest.mark.parametrize(
    "trial", [Trial(9.0, -4.0, 80.0, 5.0, 150.0, 0.3), Trial(-2.0, 3.0, 2.0, 4.0, 4.0, 0.6)]
)
def test_each_strategys_distribution(trial):
    s_a, s_v, a, v, p, p_common = trial
    x_a, x_v, D = s_a + a**0.5 * Z[:, None], s_v + v**0.5 * Z, a * v + a * p + v * p
    one = np.exp(-((x_v - x_a) ** 2 * p + x_v**2 * a + x_a**2 * v) / (2 * D)) / (2 * np.pi * np.sqrt(D))
    two = norm.pdf(x_a, 0, np.sqrt(a + p)) * norm.pdf(x_v, 0, np.sqrt(v + p))
    c = p_common * one / (p_common * one + (1 - p_common) * two)
    fused, alone = (x_a / a + x_v / v) / (1 / a + 1 / v + 1 / p), (x_a / a) / (1 / a + 1 / p)

    def chance_below(edge, mixture):
        return mixture[0] @ norm.cdf((edge - mixture[1]) * mixture[2])

    for edge in -2, 1.5:
        expected = np.sum(WEIGHTS * norm.cdf(edge, c * fused + (1 - c) * alone, MOTOR))
        assert chance_below(edge, averaged(trial, MOTOR)) == pytest.approx(expected, abs=5e-4)
        below = norm.cdf(edge, fused, MOTOR), norm.cdf(edge, alone, MOTOR)
        for matching, fuses in (True, c), (False, c > 0.5):
            expected = np.sum(WEIGHTS * (fuses * below[0] + (1 - fuses) * below[1]))
            assert chance_below(edge, switched(trial, MOTOR, matching)) == pytest.approx(expected, abs=5e-4)
            assert chance_of_same(trial, matching) == pytest.approx(np.sum(WEIGHTS * fuses), abs=5e-4)
