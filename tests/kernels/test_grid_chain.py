"""Each loop against its equation, with the transition as a matrix."""

import os
import subprocess
import sys
from functools import reduce

import numpy as np
import pytest

from popcode.kernels.grid_chain import TOTAL, convolve, sweep, trace_back

RNG = np.random.default_rng(0)
AXES, REACH = np.array([[5, 0], [12, 1]]), np.array([[1, 5], [4, 0]])
WEIGHTS = RNG.random((2, 2, 18)) * (np.arange(18) <= 2 * REACH[..., None])
SWITCH, (LEAVE, ARRIVE, LANDING, START) = RNG.random((2, 2)), RNG.random((4, 2, 60))
ONES, LIKELIHOOD, RESTARTS = np.ones((2, 60)), RNG.random((6, 60)) ** 4, np.arange(6) == 3
STEP = AXES, REACH, WEIGHTS, SWITCH, LEAVE, ARRIVE, ONES, LANDING / 100, TOTAL * START
MIRRORED = np.zeros_like(WEIGHTS)
for own, reach in np.ndenumerate(REACH):
    MIRRORED[own][: 2 * reach + 1] = WEIGHTS[own][2 * reach :: -1]
TRANSPOSED = AXES, REACH, MIRRORED, SWITCH.T.copy(), ARRIVE, LEAVE, LANDING / 100, ONES, TOTAL * START


def kernel(m):
    """(sources, targets)"""
    along = []
    for (n, wraps), reach, weights in zip(AXES, REACH[m], WEIGHTS[m], strict=True):
        shifts = [
            np.roll(np.eye(n), k, axis=0) if wraps else np.eye(n, k=-k) for k in range(-reach, reach + 1)
        ]
        along.append(np.tensordot(weights[: len(shifts)], shifts, 1))
    return reduce(np.kron, along)


def transition(best):
    steps = np.block(
        [[LEAVE[a, :, None] * SWITCH[a, b] * kernel(b) * ARRIVE[b] for b in range(2)] for a in range(2)]
    )
    return (np.maximum if best else np.add)(steps, LANDING.ravel() / 100)


@pytest.mark.parametrize("best", [None, True])
def test_convolve(best):
    values = RNG.random((2, 60))
    expected = [(np.max if best else np.sum)(values[m, :, None] * kernel(m), axis=0) for m in range(2)]
    convolve(values, AXES, REACH, WEIGHTS, np.zeros(300), best)
    np.testing.assert_allclose(values, expected)


@pytest.mark.parametrize(("backward", "best"), [(False, None), (True, None), (False, True)])
def test_sweep(backward, best):
    message, out, total = TOTAL * ONES, np.empty((6, 2, 60)), np.max if best else np.sum
    step, matrix = (TRANSPOSED, transition(best).T) if backward else (STEP, transition(best))
    sweep(step, backward, LIKELIHOOD, RESTARTS, message, out, np.empty((2, 60)), np.zeros(300), best)
    expected = np.ones(120)
    for t in range(6)[:: -1 if backward else 1]:
        expected = START.ravel() if RESTARTS[t] else expected
        belief = expected * np.tile(LIKELIHOOD[t], 2)
        belief /= total(belief)
        np.testing.assert_allclose(out[t].ravel(), TOTAL * expected if backward else belief)
        expected = total(belief[:, None] * matrix, axis=0)
    np.testing.assert_allclose(message.ravel(), TOTAL * expected)


def test_trace_back():
    alpha, path, matrix = RNG.random((6, 2, 60)), np.full(7, 77), transition(True)
    least = trace_back(TRANSPOSED, alpha, RESTARTS, path, np.empty((1, 60)), np.zeros(300), True)
    toward = np.where(RESTARTS[:, None], 1, matrix.T[path[1:]])
    np.testing.assert_array_equal(path[:-1], (alpha.reshape(6, -1) * toward).argmax(axis=1))
    assert least == pytest.approx(toward[range(6), path[:-1]].min())


@pytest.mark.skipif(os.environ.get("NUMBA_DISABLE_JIT") == "1", reason="this is that run")
def test_the_loops_through_time_also_run_as_plain_python():
    files = [
        __file__.replace("grid_chain", name) for name in ("grid_chain", "matrix_chain", "kalman", "linear")
    ]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *files]
    result = subprocess.run(
        command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout
