import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import popcode as pc


def test_points():
    np.testing.assert_array_equal(pc.Line(-1, 3, 7).points, np.linspace(-1, 3, 7))
    np.testing.assert_array_equal(pc.Circle(360, 7).points, np.arange(7) * 360 / 7)
    plane = pc.Line(0, 100, 50) * pc.Line(0, 80, 40)
    assert plane.shape == (50, 40)
    np.testing.assert_allclose(plane.points[[0, 1, 40]], [[0, 0], [0, 80 / 39], [100 / 49, 0]])
    assert plane.cell_sizes.sum() == pytest.approx(100 * 80)


@given(st.floats(0, 10), st.floats(-2000, 2000))
def test_index_is_the_nearest_point(position, angle):
    space = pc.Line(0, 10, 6) * pc.Circle(360, 9)
    distances = space.distance(space.points, [position, angle])
    assert distances[space.index([position, angle])[0]] == pytest.approx(distances.min(), abs=1e-9)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pc.Line(1, 1), "high must be finite and above 1"),
        (lambda: pc.Line(0, np.inf), "got inf"),
        (lambda: pc.Line(0, 1, 2.5), "whole number"),
        (lambda: pc.Circle(0), "period must be"),
        (lambda: pc.Line(0, 1, 10**9), "too large for memory"),
        (lambda: pc.Line(0, 1, 10**5) * pc.Line(0, 1, 10**5), "too large for memory"),
    ],
)
def test_bad_spaces(make, message):
    with pytest.raises(ValueError, match=message):
        make()
