import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

import popcode as pc


@pytest.mark.parametrize(("signal", "low", "high"), [(0, 0.35, 0.65), (1, 0.95, 1)])
def test_separate_neurons_add_up_and_noise_scores_chance(rng, signal, low, high):
    labels = [rng.permutation(np.arange(rng.integers(30, 60)) % 2) for _ in range(60)]
    population = pc.PseudoPopulation([(signal * y + rng.normal(size=len(y)), y) for y in labels])
    result = pc.evaluation.decode_pseudo_population(KNeighborsClassifier(1), population, n_draws=6, cv=3)
    assert low <= result.mean <= high
    assert result.chance == 0.5
    assert result.to_frame().shape == (6, 2)
