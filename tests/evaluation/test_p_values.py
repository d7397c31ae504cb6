import numpy as np
import pytest

from popcode.evaluation.p_values import p_values


@pytest.mark.parametrize("correction", ["max", "cluster"])
@pytest.mark.parametrize("shape", [(1, 30), (3, 10), (1, 6, 6)])
def test_the_chance_of_any_false_positive_is_five_percent(rng, correction, shape):
    def has_any():
        scores = rng.normal(size=(40, *shape)).cumsum(axis=-1) + np.arange(shape[-1])
        return (p_values(scores[0], scores[1:], True, correction) <= 0.05).any()

    assert np.mean([has_any() for _ in range(600)]) == pytest.approx(0.05, abs=0.025)


def test_the_maximum_test_equals_its_definition(rng):
    scores = rng.normal(size=(200, 1, 6))
    scores[0, 0] = [0, 4, 2.5, 1, 2, -1]
    scores = (scores - scores.mean(axis=0)) / scores.std(axis=0)
    z, expected, least = scores[:, 0], np.empty(6), 0
    for k in np.argsort(-z[0]):
        least = expected[k] = max(least, np.mean(z[:, z[0] <= z[0, k]].max(axis=1) >= z[0, k]))
    np.testing.assert_allclose(p_values(scores[0], scores[1:], True)[0], expected)
    np.testing.assert_allclose(p_values(-scores[0], -scores[1:], False)[0], expected)


def test_clusters_find_a_weak_lasting_effect_and_stay_in_their_population(rng):
    null, real = rng.normal(size=(199, 2, 30)), np.zeros((2, 30))
    real[0, 10:20] = real[1, 12] = 2
    assert (p_values(real, null, True) > 0.05).all()
    np.testing.assert_array_equal(
        p_values(real, null, True, "cluster") <= 0.05, (real > 0) & [[True], [False]]
    )


def test_a_silent_bin_does_not_swamp_the_others(rng):
    null = rng.normal(size=(99, 1, 41))
    null[:, 0, :20] = 1e-3 * np.eye(99)[:, :20]
    real = np.r_[np.zeros(40), 5][None]
    assert p_values(real, null, True)[0, -1] == 0.01
