import numpy as np
import pytest

import popcode as pc
from popcode.prosthetics import Drift, VelocityTuning


def test_tuning_is_recovered_from_a_recording():
    truth = VelocityTuning([[1, 0], [-1, 1], [0, -1]], [0.5, 1, 2], [10, 20, 40])
    velocity = np.random.default_rng(0).uniform(-5, 10, (40_000, 2))
    counts = pc.Population(truth).sample(velocity, 0.05, random_state=1)
    fitted = VelocityTuning.from_recording(counts, velocity, 0.05)
    np.testing.assert_allclose(fitted.rates(velocity[:50]), truth.rates(velocity[:50]), atol=0.7)
    np.testing.assert_allclose(truth.slopes([0, 0])[0, :, 0], (truth.rates([1, 0]) - truth.rates([0, 0]))[0])


def test_drift_grows_with_the_root_of_time_and_lost_channels_stay_silent():
    before = pc.Population(VelocityTuning.random(4000))
    after = Drift(degrees=5, hz=1, loss=0.1).apply(before, 240, random_state=1)
    alive = after.tuning.depth > 0
    turns = np.angle(after.tuning.preferred @ [1, 1j] / (before.tuning.preferred @ [1, 1j]), deg=True)
    shifts = (after.tuning.baseline - before.tuning.baseline)[alive]
    assert (turns.std(), shifts.std(), alive.mean()) == pytest.approx((10, 2, 0.9**4), rel=0.05)
    assert not Drift(hz=5).apply(after).rates([3, 3])[0, ~alive].any()
