"""The replay loops, against matrix algebra."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax

from popcode.kernels.replay import best_lines, bin_likelihoods, walk_evidence


def random_event(rng, n_shuffles, n_bins, n_states, n_spikes):
    maps = np.exp(rng.uniform(-8, 4, 5 * n_states))
    firsts = rng.integers(4 * n_states + 1, size=(n_shuffles, n_spikes))
    bins = rng.integers(n_bins, size=firsts.shape)
    logs = np.zeros((n_bins, n_shuffles, n_states))
    np.add.at(
        logs, (bins, np.arange(n_shuffles)[:, None]), np.log(maps)[firsts[..., None] + np.arange(n_states)]
    )
    return maps, firsts, bins, logs


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(1, 110), st.integers(1, 6), st.integers(2, 13), st.sampled_from([0, 3, 40, 600]))
def test_evidence_is_the_forward_algorithm(n_shuffles, n_bins, n_states, n_spikes):
    rng = np.random.default_rng(n_shuffles)
    maps, firsts, bins, logs = random_event(rng, n_shuffles, n_bins, n_states, n_spikes)
    pairs, weights = rng.integers(n_states, size=(30 * n_states, 2)), rng.dirichlet([5, 5], 30 * n_states)
    step = np.eye(n_states)
    for (i, j), (keep, take) in zip(pairs, weights, strict=True):
        step[i] = keep * step[i] + take * step[j]
    expected = logs[0] - np.log(n_states)
    for log_likelihood in logs[1:]:
        expected = logsumexp(expected[:, None], b=step, axis=2) + log_likelihood

    evidence, likelihoods = np.empty(n_shuffles), np.empty(logs.shape)
    walk_evidence(maps, firsts, bins, n_bins, n_states, pairs, weights, evidence)
    np.testing.assert_allclose(evidence, logsumexp(expected, axis=1), atol=1e-9)
    bin_likelihoods(maps, firsts, bins, likelihoods)
    np.testing.assert_allclose(likelihoods / likelihoods.sum(2, keepdims=True), softmax(logs, 2), atol=1e-12)


@pytest.mark.parametrize("n_places", [1, 19])
def test_best_lines_tries_every_line(n_places):
    values = np.random.default_rng(0).normal(size=(20, 3, 30))
    shifts = np.array([[0, 0, 0], [0, 2, 4], [4, 2, 0], [0, 6, 11]])
    best, where = np.empty(20), np.empty((20, 2), dtype=np.intp)
    best_lines(values, shifts, n_places, best, where)
    for own, score, line in zip(values, best, where, strict=True):
        sums = {
            (slope, place): own[range(3), place + shift].sum()
            for slope, shift in enumerate(shifts)
            for place in range(n_places)
        }
        assert (score, tuple(line)) == (pytest.approx(max(sums.values())), max(sums, key=sums.get))
