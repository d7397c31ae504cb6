import numpy as np
import pytest

import popcode as pc
from popcode.datasets.simulated import KINDS, NOISES, simulate


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("kind", KINDS)
def test_the_size_is_as_asked_and_the_seed_decides_the_rest(kind, noise):
    first, same, other = (
        simulate(kind, n_samples=9, n_neurons=7, noise=noise, random_state=s) for s in (0, 0, 1)
    )
    assert first.X.shape == (9, 7)
    assert first.to_frame().shape == (9, 7 + len(first.targets))
    assert np.array_equal(first.X, same.X)
    assert not np.array_equal(first.X, other.X)


@pytest.mark.parametrize("kind", ["direction", "heading", "track", "arena"])
def test_the_population_that_comes_with_the_data_is_the_true_one(kind):
    data = simulate(kind, n_samples=3000)
    decoder = pc.ContinuousDecoder.from_population(*data.populations, data.space, data.duration)
    assert decoder.posterior(data.X).coverage(data.y) == pytest.approx(0.9, abs=0.03)
