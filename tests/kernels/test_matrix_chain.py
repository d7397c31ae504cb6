"""Each loop against its equation, with the transition as a dense matrix."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import logsumexp

from popcode.core.naive_bayes import safe_log
from popcode.kernels.matrix_chain import sweep, trace_back

RNG = np.random.default_rng(0)
EXTRA = RNG.random((12, 12)) * (RNG.random((12, 12)) < np.linspace(0, 1, 12)) + np.diag([0] + 11 * [1])
START, RESTARTS = RNG.normal(size=12), np.arange(8) == 5


def step_with(jump, backward=False):
    """Going backward, the jump's size belongs to its source."""
    takeoff, landing = [np.ones(12), jump * np.linspace(1, 2, 12)][:: -1 if backward else 1]
    stored = sparse.csc_array(EXTRA)
    chance = stored.data + takeoff[stored.indices] * landing.repeat(np.diff(stored.indptr))
    places = stored.indptr.astype(np.uintp), stored.indices.astype(np.uint32)
    step = *places, stored.data, np.log(chance), takeoff, landing, START
    return step, safe_log(EXTRA + np.outer(takeoff, landing))


@pytest.mark.parametrize(("backward", "best"), [(False, False), (True, False), (False, True)])
@pytest.mark.parametrize("strength", [1, 1000])
@pytest.mark.parametrize("jump", [0, 0.1])
def test_sweep(jump, strength, backward, best):
    (step, log_matrix), logs = step_with(jump, backward), strength * RNG.normal(size=(8, 6))
    message, expected, out = np.zeros(12), np.zeros(12), np.empty((8, 12))
    assert sweep(step, backward, logs, RESTARTS, message, out, np.empty((2, 12)), best)
    for t in range(8)[:: -1 if backward else 1]:
        expected = START if RESTARTS[t] else expected
        belief = expected + np.tile(logs[t], 2)
        belief -= belief.max()
        np.testing.assert_allclose(out[t], expected if backward else belief, atol=1e-10)
        expected = (np.max if best else logsumexp)(belief[:, None] + log_matrix, axis=0)
    np.testing.assert_allclose(message, expected, atol=1e-10)
    assert not sweep(step, backward, logs - np.inf, RESTARTS, message, out, np.empty((2, 12)), best)


@pytest.mark.parametrize("jump", [0, 0.5])
def test_trace_back(jump):
    (step, log_matrix), log_alpha, path = step_with(jump), RNG.normal(size=(8, 12)), np.full(9, 7)
    log_alpha[:, 0] = -np.inf  # nothing leads there
    log_alpha -= log_alpha.max(axis=1, keepdims=True)
    trace_back(step, log_alpha, RESTARTS, path)
    toward = np.where(RESTARTS[:, None], 0, log_matrix.T[path[1:]])
    np.testing.assert_array_equal(path[:-1], (log_alpha + toward).argmax(axis=1))
