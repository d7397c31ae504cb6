"""Replay: events against time and cell shuffles, from spike times to p-values."""

from collections.abc import Iterator
from functools import partial, reduce

import numpy as np

import popcode as pc
from popcode.replay.fields import fields_of
from popcode.replay.walk import laplacians

from .harness import Comparison, Figure, best_time, counted

BIN_WIDTH, SECONDS = 0.01, 0.15
W_MAZE = pc.Track(
    [[0, 80], [0, 0], [-35, 0], [-35, 80], [35, 0], [35, 80]], [[0, 1], [1, 2], [2, 3], [1, 4], [4, 5]]
)


def session(space, n_cells, n_events, n_spikes):
    """Place cells, and events of which every other one is a sweep along the first 60% of the points."""
    rng, distances = np.random.default_rng(0), space.distances
    rates = 0.2 + 20 * np.exp(-0.5 * (distances[rng.choice(space.size, n_cells)] / distances.max() * 20) ** 2)
    times, cells = [], []
    for event in range(n_events):
        when = rng.random(n_spikes)
        places = ((when if event % 2 else rng.random(n_spikes)) * 0.6 * space.size).astype(int)
        cells += [rng.choice(n_cells, p=each / each.sum()) for each in rates.T[places]]
        times += list(event + when * SECONDS)
    spikes = pc.Spikes({cell: np.array(times)[np.equal(cells, cell)] for cell in range(n_cells)})
    starts = np.arange(n_events, dtype=float)
    return pc.ContinuousDecoder.from_tuning_curves(rates, space), spikes, starts, starts + SECONDS


def in_numpy(decoder, spikes, starts, stops, n_shuffles):
    """The same model and shuffles. All shuffles of an event take each step together, in BLAS."""
    fields, rng, size = fields_of(decoder), np.random.default_rng(1), decoder.space_.size
    steps = [np.linalg.inv(np.eye(size) + each.toarray()) for each in laplacians(decoder.space_, BIN_WIDTH)]
    transition, shares = reduce(np.matmul, steps), fields.rates / fields.rates.sum(axis=0)
    log_maps = np.log(shares / shares.mean(axis=1, keepdims=True))

    def evidence(counts, log_maps):
        """For (bins, shuffles, cells) counts."""
        belief, total = np.full(size, 1 / size), 0
        for t, in_bin in enumerate(counts):
            likelihood = in_bin @ log_maps
            np.exp(likelihood, out=likelihood)
            likelihood *= belief @ transition if t else belief
            sums = likelihood.sum(axis=1, keepdims=True)
            belief, total = np.divide(likelihood, sums, out=likelihood), total + np.log(sums[:, 0])
        return total

    results = []
    for start, stop in zip(starts, stops, strict=True):
        edges = np.linspace(start, stop, round((stop - start) / BIN_WIDTH) + 1)
        counts = spikes.count(edges[:-1], edges[1:]).astype(float)
        active = np.flatnonzero(counts.any(axis=0))
        counts, bins, cells = counts[:, active], np.arange(len(counts)), np.arange(len(active))
        shifted = counts[
            (bins[:, None, None] + rng.integers(len(bins), size=(n_shuffles, len(cells)))) % len(bins), cells
        ]
        reordered = counts[rng.permuted(np.tile(bins, (n_shuffles, 1)), axis=1).T]
        orders, is_tuned = np.tile(cells, (n_shuffles, 1)), fields.is_tuned[active]
        orders[:, is_tuned] = rng.permuted(orders[:, is_tuned], axis=1)
        (observed,), *nulls = (
            evidence(each, log_maps[active])
            for each in (counts[:, None], shifted, reordered, counts[:, orders])
        )
        *p_times, p_cell = ((1 + np.sum(null >= observed - 1e-9)) / (1 + n_shuffles) for null in nulls)
        results.append([observed, max(p_times), p_cell])
    return np.array(results)


def same_test(ours, theirs, n_shuffles):
    """The evidence is equal, and the p-values are as near as two sets of random shuffles can be."""
    ours = ours[["evidence", "p_time", "p_cell"]].to_numpy()[: len(theirs)]
    np.testing.assert_allclose(ours[:, 0], theirs[:, 0], rtol=1e-9)
    np.testing.assert_allclose(ours[:, 1:], theirs[:, 1:], atol=3 / n_shuffles**0.5)


def against_numpy(name, space, n_cells, n_spikes, n_events=200, n_shuffles=1000, target=None, share=0.1):
    decoder, spikes, starts, stops = session(space, n_cells, n_events, n_spikes)
    n_theirs = round(n_events * share)
    return Comparison(
        f"Replay, {counted(n_events, 'event')} × {n_shuffles:,} shuffles of each kind, {name} of "
        f"{space.size} points, {n_cells} cells",
        "NumPy",
        partial(pc.replay.score_events, decoder, spikes, starts, stops, n_shuffles, progress=False),
        partial(in_numpy, decoder, spikes, starts[:n_theirs], stops[:n_theirs], n_shuffles),
        target,
        partial(same_test, n_shuffles=n_shuffles),
        n_theirs / n_events,
    )


def comparisons() -> Iterator[Comparison | Figure]:
    yield against_numpy("a W maze", W_MAZE, 40, 25, target=10)
    yield against_numpy("a W maze", W_MAZE, 200, 120)
    yield against_numpy("a line", pc.Line(0, 200, 100), 40, 25)
    yield against_numpy("an arena", pc.Arena(np.ones((25, 25))), 100, 60, n_events=20)
    decoder, spikes, starts, stops = session(W_MAZE, 40, 20, 25)
    for statistic in "correlation", "line_score":
        seconds = best_time(
            partial(pc.replay.score_events, decoder, spikes, starts, stops, statistic=statistic)
        )
        yield Figure(
            f"Replay by its {statistic.replace('_', ' ')}, 20 events × 1,000 shuffles of each kind",
            seconds,
            "s",
        )
