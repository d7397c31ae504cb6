import numpy as np
import pytest

import popcode as pc

ANGLES = np.arange(0.0, 360, 10)


def rates(preferred):
    return pc.CosineTuning(preferred, 8, 10, period=360).rates(ANGLES)


def test_equals_the_textbook_sum_with_its_bias():
    preferred = np.array([0, 10, 20, 30, 120, 200])
    votes = (rates(preferred) - 10) @ np.exp(1j * np.deg2rad(preferred))
    decoder = pc.PopulationVectorDecoder(360).fit(rates(preferred), ANGLES - 360)
    estimates = decoder.predict(rates(preferred))
    np.testing.assert_allclose(pc.Circle(360).distance(estimates, np.angle(votes, deg=True)), 0, atol=1e-6)
    assert pc.Circle(360).distance(estimates, ANGLES).max() > 20
    assert 0.9 < decoder.score(rates(preferred), ANGLES) < 1
    np.testing.assert_allclose([decoder.baseline_, decoder.depth_], np.repeat([[10], [8]], 6, axis=1))


def test_even_directions_give_the_vector_back_also_from_half_of_them():
    X = rates(np.arange(0, 360, 45))
    velocity = 5 * np.column_stack([np.cos(np.deg2rad(ANGLES)), np.sin(np.deg2rad(ANGLES))])
    decoder = pc.PopulationVectorDecoder().fit(X, velocity)
    assert decoder.predict(X) == pytest.approx(velocity, abs=1e-6)
    X[:, ::2] = np.nan
    assert decoder.predict(X) == pytest.approx(velocity, abs=1e-6)
