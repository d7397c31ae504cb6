import numpy as np
import pytest
from scipy.signal import lfilter

import popcode as pc


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def textbook():
    return pc.DiscreteDecoder(noise="gaussian", shrinkage=0, calibrate=False)


@pytest.fixture
def trials(rng):
    """120 trials of 12 weakly tuned neurons, with three classes of unequal size."""
    codes = rng.permutation(np.repeat([0, 1, 2], [50, 40, 30]))
    return rng.poisson(rng.uniform(3, 7, (3, 12))[codes]), np.array(["left", "right", "up"])[codes]


@pytest.fixture
def drift():
    """Makes slow noise of unit variance, with time along the first axis."""

    def make(rng, *shape, memory=0.95):
        white = rng.normal(size=(shape[0] + 100, *shape[1:]))
        return lfilter([np.sqrt(1 - memory**2)], [1, -memory], white, axis=0)[100:]

    return make
