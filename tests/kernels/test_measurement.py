import numpy as np
import pytest
from numpy.testing import assert_allclose

from popcode.kernels.measurement import NEGLIGIBLE, likelihoods


@pytest.mark.parametrize("period", [0.0, 360.0])
def test_each_row_is_the_scaled_density(period):
    x, s, radius = np.array([-170.0, 3, 400]), np.linspace(-180, 180, 37), period / (2 * np.pi)
    precision, log_scale, apart = 1 / (5 + abs(s) / 9) ** 2, np.sin(s), x[:, None] - s
    logs = log_scale + precision * (radius**2 * (np.cos(apart / radius) - 1) if period else -(apart**2) / 2)
    expected = np.maximum(np.exp(logs - logs.max(axis=1, keepdims=True)), NEGLIGIBLE)
    assert_allclose(likelihoods(x, s, precision, log_scale, period), expected, rtol=1e-9)
