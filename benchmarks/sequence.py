"""SequenceDecoder and AudiovisualDecoder, from counts to the result."""

from collections.abc import Iterator
from functools import partial

import jax
import numpy as np
import pandas as pd
from dynamax.hidden_markov_model import hmm_filter, hmm_posterior_mode, hmm_smoother
from scipy import sparse
from scipy.special import softmax

import popcode as pc
from popcode.datasets.simulated import simulate

from .harness import Comparison, Figure, best_time, counted

jax.config.update("jax_enable_x64", True)

N_NEURONS, BIN_WIDTH, STEP_SD = 100, 0.02, 3  # the sd is in grid points

# Compiled whole, so that the transition counts, which we don't ask for, are never computed.
PEERS = {
    "smoother": lambda *model: hmm_smoother(*model).smoothed_probs,
    "filter": lambda *model: hmm_filter(*model).filtered_probs,
    "most likely path": hmm_posterior_mode,
}


def close(ours, theirs):
    """dynamax's smoother takes a predicted probability under 1e-8 for zero."""
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


def against_dynamax(job, space, n_bins, target=None, form=("", np.asarray), as_matrix=False):
    tuning = pc.VonMisesTuning if space.ndim == 1 else pc.GaussianTuning
    population = pc.Population(tuning.tile(space, N_NEURONS, baseline=1))
    walk = pc.RandomWalk(STEP_SD * space.axes[0].step)
    counts = population.sample(walk.sample(space, n_bins, random_state=0), BIN_WIDTH, random_state=0)
    single = pc.ContinuousDecoder.from_population(population, space, BIN_WIDTH)

    means = population.rates(space.points).T * BIN_WIDTH
    transition = softmax(-0.5 * (space.distance(space.points[None], space.points[:, None]) / walk.sd) ** 2, 1)
    if as_matrix:  # nothing about it that a band or a jump could use
        transition = (transition + np.random.default_rng(0).dirichlet(np.ones(space.size), space.size)) / 2
    dynamics = pc.Transitions(transition) if as_matrix else walk
    decoder, X = pc.SequenceDecoder.from_parts(single, dynamics, job != "filter"), form[1](counts)
    model = [
        jax.numpy.asarray(each) for each in (single.prior_, transition, np.log(means), means.sum(axis=0))
    ]
    peer = jax.jit(lambda x, start, moves, weights, bias: PEERS[job](start, moves, x @ weights - bias))

    def ours():
        return decoder.most_likely_path(X) if job == "most likely path" else decoder.posterior(X).probability

    def theirs():
        result = np.asarray(peer(counts, *model))
        return space.points[result] if job == "most likely path" else result

    grid = " × ".join(map(str, space.shape))
    work = f"Sequence {job}, {counted(n_bins, 'bin')}, {grid} points{form[0]}{', a dense matrix' * as_matrix}"
    return Comparison(work, "dynamax", ours, theirs, target, close)


def audiovisual(n_trials):
    data = simulate("audiovisual", n_samples=max(n_trials, 100), n_neurons=80)
    pair = [
        pc.ContinuousDecoder.from_population(each, data.space, data.duration) for each in data.populations
    ]
    decoder = pc.AudiovisualDecoder(slice(40), slice(40, 80), pair, pc.CausalInference(0.5, 15, 0))
    decoder.fit(data.X, data.y)
    X, points = data.X[:n_trials], data.space.points
    means = [each.rates(points).T * data.duration for each in data.populations]

    def in_numpy():
        prior, parts = softmax(-0.5 * (points / 15) ** 2), zip(np.hsplit(X, 2), means, strict=True)
        a, v = (softmax(x @ np.log(mean) - mean.sum(axis=0), axis=1) for x, mean in parts)
        posteriors = [own * prior * (other + (other @ prior)[:, None]) for own, other in [(a, v), (v, a)]]
        return np.column_stack([each @ points / each.sum(axis=1) for each in posteriors])

    work = f"AudiovisualDecoder.predict, {counted(n_trials)}"
    return Comparison(work, "NumPy", partial(decoder.predict, X), in_numpy)


def comparisons() -> Iterator[Comparison | Figure]:
    coarse, fine = pc.Circle(360, 180), pc.Circle(360, 900)
    yield against_dynamax("smoother", coarse, 10_000, target=4)
    yield against_dynamax("smoother", fine, 2_000, target=15)
    yield against_dynamax("smoother", pc.Line(0, 100, 30) * pc.Line(0, 100, 30), 2_000)
    for n_bins in 100, 100_000:
        yield against_dynamax("smoother", coarse, n_bins)
    for form in (", DataFrame", pd.DataFrame), (", sparse", sparse.csr_array), (", uint8", np.uint8):
        yield against_dynamax("smoother", coarse, 10_000, form=form)
    for job in "filter", "most likely path":
        yield against_dynamax(job, coarse, 10_000)
        yield against_dynamax(job, fine, 1_000)
    for job in PEERS:
        for n_points in 8, 180:
            yield against_dynamax(job, pc.Circle(360, n_points), 10_000, as_matrix=True)
    for n_trials in 1, 10_000, 100_000:
        yield audiovisual(n_trials)
    for kind in "track", "arena":
        data = simulate(kind, n_samples=10_000, n_neurons=N_NEURONS)
        decoder = pc.SequenceDecoder(pc.ContinuousDecoder(data.space, duration=data.duration))
        seconds = best_time(partial(decoder.fit, data.X, data.y))
        yield Figure(f"SequenceDecoder.fit, 10,000 bins, {data.space.size:,} points", seconds, "s")
