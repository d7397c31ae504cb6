import numpy as np
import pytest
from scipy.signal import lfilter

from popcode.kernels.closed_loop import intend, move_cursor

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("dims", [2, 3])
def test_intend(dims):
    frames, model, aim, before = (
        RNG.normal(size=s) for s in [(4, 3, dims), (2 * dims, dims), (dims, dims), (4, dims)]
    )
    pushes, known, out = before.copy(), np.empty((4, 2 * dims)), np.empty((4, dims + 1))
    intend(frames, model, aim, pushes, 0.1, 15.0, 4.0, known, out)
    pushed = [np.vstack([before, pushes])[t : t + 4].sum(axis=0) for t in range(4)]
    np.testing.assert_allclose(known, np.hstack([0.4 * frames[:, 1], pushed]))
    gap = frames[:, 2] - frames[:, 0] - known @ model
    distance, length = (np.linalg.norm(each, axis=1, keepdims=True) for each in (gap, gap @ aim))
    np.testing.assert_allclose(
        out, np.hstack([15 * np.minimum(distance / 4, 1) * gap @ aim / length, distance])
    )
    np.testing.assert_allclose(pushes, 0.1 * out[:, :dims])


def test_move_cursor():
    commands, frame, out = RNG.normal(size=(9, 3)), np.zeros((3, 3)), np.empty((9, 3, 3))
    assert move_cursor(commands, frame, 0.6, 0.1, 50.0, 50.0, 2, 8, out) == (7, 9)
    velocity = lfilter([0.4], [1, -0.6], commands[:7], axis=0)
    np.testing.assert_allclose(out[:7, :2], np.stack([0.1 * velocity.cumsum(axis=0), velocity], axis=1))
    frame[:] = 0
    assert move_cursor(np.full((9, 3), -4.0), frame, 0.0, 0.1, 1.0, 0.1, 2, 8, out) == (9, 0)
    np.testing.assert_allclose(out[1:4, :2, 0], [[-0.8, -4], [-1, -2], [-1, 0]])
