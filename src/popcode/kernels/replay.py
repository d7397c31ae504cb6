"""The scores of one event, for many shuffles of it.

In shuffle s, spike k falls in the bin ``bins[s, k]``, and its map is the ``n_states`` values of ``maps`` from
``firsts[s, k]`` on. A bin's likelihood L_t is the product of its spikes' maps.
"""

import math

import numpy as np

from . import Floats, Indices
from .compiled import compiled
from .simd import larger, multiply_transposed

LANES = 48  # shuffles that take each step together, for SIMD
_RESCALE = 16  # products are rescaled after this many maps, long before they leave float64's range
_FLOOR = 1e-100  # of the likeliest state: keeps the others from becoming subnormal numbers, which are slow


@compiled
def _link(bins: Indices, n_bins: int) -> tuple[Indices, Indices]:
    """Lists of spikes: bin t of shuffle s has ``heads[t, s]``, then ``nexts[s]`` of that, on until -1."""
    heads, nexts = np.full((n_bins, len(bins)), -1, np.intp), np.empty(bins.shape, np.intp)
    for s in range(len(bins)):
        for spike in range(bins.shape[1]):
            nexts[s, spike], heads[bins[s, spike], s] = heads[bins[s, spike], s], spike
    return heads, nexts


@compiled
def _multiply_maps(
    maps: Floats, n_states: int, spikes: tuple[Indices, ...], t: int, start: int, out: Floats, logs: Floats
) -> int:
    """``out[k]`` becomes L_t of the shuffle ``start + k``, over a scale whose logarithm is added to ``logs``.

    ``spikes`` are firsts, heads and nexts. Returns the most spikes that any of these shuffles has in the bin.
    """
    (firsts, heads, nexts), most = spikes, 0
    for k in range(min(len(out), len(firsts) - start)):
        s = start + k
        spike, n_spikes = heads[t, s], 0
        if spike < 0:
            for state in range(n_states):
                out[k, state] = 1.0
        while spike >= 0:
            first = np.uint64(firsts[s, spike])
            if n_spikes:
                for state in range(n_states):
                    out[k, state] *= maps[first + np.uint64(state)]
            else:
                for state in range(n_states):
                    out[k, state] = maps[first + np.uint64(state)]
            spike, n_spikes = nexts[s, spike], n_spikes + 1
            if n_spikes % _RESCALE == 0:
                peak = _FLOOR
                for state in range(n_states):
                    peak = larger(peak, out[k, state])
                logs[s] += math.log(peak)
                for state in range(n_states):
                    out[k, state] = out[k, state] * (1 / peak) + _FLOOR
        most = max(most, n_spikes)
    return most


@compiled
def bin_likelihoods(maps: Floats, firsts: Indices, bins: Indices, out: Floats) -> None:
    """``out[t, s] = L_t``, times a number of its own: (bins, shuffles, states)."""
    heads, nexts = _link(bins, len(out))
    for t in range(len(out)):
        _multiply_maps(maps, out.shape[2], (firsts, heads, nexts), t, 0, out[t], np.zeros(len(bins)))


@compiled
def _step(pairs: Indices, weights: Floats, belief: Floats) -> None:
    """``belief[i] = a belief[i] + b belief[j]``, for each of the pairs (i, j) and weights (a, b) in turn."""
    for k in range(len(pairs)):
        i, j, keep, take = np.uint64(pairs[k, 0]), np.uint64(pairs[k, 1]), weights[k, 0], weights[k, 1]
        for lane in range(belief.shape[1]):
            belief[i, lane] = keep * belief[i, lane] + take * belief[j, lane]


@compiled
def _normalize(belief: Floats, logs: Floats) -> None:
    """Divide each column by its sum, and add the sum's logarithm to ``logs``."""
    totals = np.zeros(belief.shape[1])
    for state in range(len(belief)):
        for lane in range(len(totals)):
            totals[lane] += belief[state, lane]
    for lane in range(len(logs)):
        logs[lane] += math.log(totals[lane])
        totals[lane] = 1 / totals[lane]
    for state in range(len(belief)):
        for lane in range(len(totals)):
            belief[state, lane] = belief[state, lane] * totals[lane] + _FLOOR


@compiled
def walk_evidence(
    maps: Floats,
    firsts: Indices,
    bins: Indices,
    n_bins: int,
    n_states: int,
    pairs: Indices,
    weights: Floats,
    out: Floats,
) -> None:
    """``out[s] = log Σ L_T ∘ A(... L_2 ∘ A(L_1 / n_states))``: the forward algorithm, where A is `_step`."""
    n_lanes, n_padded = min(LANES, (len(out) + 3) // 4 * 4), (n_states + 3) // 4 * 4
    belief, likelihoods = np.empty((n_padded, n_lanes)), np.zeros((4, n_padded))
    out[:] = 0.0
    for start in range(0, len(out), n_lanes):
        heads, nexts = _link(bins[start : start + n_lanes], n_bins)
        spikes, evidence = (firsts[start : start + n_lanes], heads, nexts), out[start : start + n_lanes]
        belief[:], n_unscaled = 1 / n_states, 0
        for t in range(n_bins):
            if t:
                _step(pairs, weights, belief)
            most = 0
            for lane in range(0, len(evidence), 4):
                most = max(most, _multiply_maps(maps, n_states, spikes, t, lane, likelihoods, evidence))
                for state in range(0, n_padded, 4):
                    multiply_transposed(likelihoods, state, lane, belief)
            n_unscaled += most
            if n_unscaled >= _RESCALE or t == n_bins - 1:
                _normalize(belief, evidence)
                n_unscaled = 0


@compiled
def best_lines(values: Floats, shifts: Indices, n_places: int, best: Floats, where: Indices) -> None:
    """``best[s] = max Σ_t values[s, t, place + shifts[slope, t]]``, over slopes and ``n_places`` places.

    ``where[s]`` is that (slope, place). Of tied slopes, it has the first.
    """
    sums = np.empty(n_places)
    for s in range(len(values)):
        best[s] = -np.inf
        for slope in range(len(shifts)):
            sums[:] = 0.0
            for t in range(shifts.shape[1]):
                first = np.uint64(shifts[slope, t])
                for place in range(n_places):
                    sums[place] += values[s, t, first + np.uint64(place)]
            peak = sums[0]
            for place in range(n_places):
                peak = larger(peak, sums[place])
            if peak > best[s] + 1e-9:
                best[s], where[s, 0], where[s, 1] = peak, slope, sums.argmax()
