import numpy as np
from numpy.testing import assert_allclose
from scipy.interpolate import RegularGridInterpolator

from popcode.kernels.lookup import Lookup, interpolate


def test_it_is_bilinear_inside_and_beyond_the_table():
    rng = np.random.default_rng(0)
    values, points = rng.normal(size=(3, 5, 8)), rng.uniform(-4, 8, (2, 200))
    ours = interpolate(
        Lookup(values, np.array([-1, 2.0]), np.array([1.5, 0.5])), np.array([True, False, True]), *points
    )
    axes = -1 + 1.5 * np.arange(5), 2 + 0.5 * np.arange(8)
    for k in 0, 2:
        expected = RegularGridInterpolator(axes, values[k], bounds_error=False, fill_value=None)(points.T)
        assert_allclose(ours[k], expected, atol=1e-11)
