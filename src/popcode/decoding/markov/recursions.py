"""The filter, the smoother and the most likely path, a block of time bins at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ...core.checks import Floats, Indices
from ...core.parallel import run_tiles, tile_rows
from ...core.runs import mark_borders
from ...kernels.compiled import SUMS, compiled
from .motion import FLOOR, TOTAL, Best, Motion, move, workspace

Flags = NDArray[np.bool_]
TileWork = Callable[[int, int, Floats], None]  # called with (start, stop, a tile of rows × points)

# What a sweep does beside passing its message on: nothing; keep its beliefs; write the causal posterior
# over the tile; or write the posterior given the other side's beliefs.
PASS, KEEP, FILTER, MERGE = range(4)


@compiled(fastmath=SUMS)
def _condition(message: Floats, likelihood: Floats, belief: Floats) -> None:
    """Bayes' rule: ``belief ∝ message × likelihood``."""
    total = 0.0
    for m in range(message.shape[0]):
        for x in range(likelihood.size):
            belief[m, x] = message[m, x] * likelihood[x]
            total += belief[m, x]
    _scale(belief.reshape(-1), TOTAL / total)


@compiled
def _scale(values: Floats, factor: float) -> None:
    for i in range(values.size):
        values[i] *= factor


@compiled(fastmath=SUMS)
def _merge(belief: Floats, message: Floats, posterior: Floats) -> float:
    """``posterior ∝ Σ_mode belief × message``. Returns how much the two overlap, from 0 to 1."""
    total = 0.0
    for m in range(belief.shape[0]):
        for x in range(posterior.size):
            term = _share(belief[m, x]) * message[m, x]
            posterior[x] = posterior[x] + term if m else term
            total += term
    _scale(posterior, 1 / total)
    return total / TOTAL


@compiled
def _share(value: float) -> float:
    return value * FLOOR if value > 1e-20 else 0.0


@compiled
def _sweep(
    motion: Motion,
    tile: Floats,
    borders: Flags,
    message: Floats,
    beliefs: Floats,
    task: int,
    best: Best,
) -> float:
    """Carry ``message`` through a tile of likelihoods, in the motion's direction.

    With ``best``, beliefs are those of the best path to each state.
    """
    belief, (work, padded) = np.empty(message.shape), workspace(motion)
    overlap = 1.0
    for i in range(len(tile)):
        t = len(tile) - 1 - i if motion.backward else i
        if borders[t + motion.backward]:
            for m in range(message.shape[0]):
                for x in range(message.shape[1]):
                    message[m, x] = TOTAL * motion.start[m, x]
        current = beliefs[t] if task == KEEP else belief
        _condition(message, tile[t], current)
        if task == MERGE:
            overlap = min(overlap, _merge(beliefs[t], message, tile[t]))
        elif task == FILTER:
            _merge(current, motion.takeoff, tile[t])
        if not borders[t + 1 - motion.backward]:
            move(motion, current, message, work, padded, best)
    return overlap


class Sweep:
    """A message on its way through time.

    Its methods take ``borders``, (rows + 1,), which is true before the first row of each run.
    """

    def __init__(self, motion: Motion, kept_rows: int = 0, best: Best = None) -> None:
        self.motion, self.best = motion, best
        self.message = TOTAL * motion.start
        self.beliefs = np.empty((kept_rows, *motion.start.shape))

    def run(self, tile: Floats, borders: Flags, task: int) -> float:
        """Go through a tile of likelihoods, (rows, points)."""
        return _sweep(self.motion, tile, borders, self.message, self.beliefs, task, self.best)


@dataclass
class Series:
    """Runs of time bins, whose likelihoods ``fill(start, stop, tile)`` makes on demand.

    Each row of a tile is scaled to a largest value, or a sum, of 1. ``store``, if given, is where
    the whole posterior goes, and it holds the likelihoods until then.
    """

    n_rows: int
    n_points: int
    run_starts: Indices
    fill: TileWork
    store: Floats | None = None

    def __post_init__(self) -> None:
        self.borders = mark_borders(self.run_starts, self.n_rows)

    def blocks(self, motion: Motion, start: int, stop: int) -> list[tuple[int, int]]:
        """Spans of rows, in the motion's order."""
        rows = self.block_rows(motion)
        spans = [(low, min(low + rows, stop)) for low in range(start, stop, rows)]
        return spans[::-1] if motion.backward else spans

    def block_rows(self, motion: Motion) -> int:
        """Enough rows that a checkpoint for each block takes no more memory than a block."""
        return min(max(tile_rows(motion.start.size), math.isqrt(self.n_rows // 2)), self.n_rows)

    def load(self, start: int, stop: int, again: bool = False) -> tuple[Floats, Flags]:
        """The likelihoods and borders of a span. ``again`` says that they were loaded before."""
        tile = np.empty((stop - start, self.n_points)) if self.store is None else self.store[start:stop]
        if self.store is None or not again:
            self.fill(start, stop, tile)
        return tile, self.borders[start : stop + 1]


class _Replay:
    """Sweeps a span once, keeping a checkpoint for each block, and then gives its beliefs in reverse."""

    def __init__(self, motion: Motion, series: Series, start: int, stop: int, best: Best = None) -> None:
        self.series, self.sweep = series, Sweep(motion, series.block_rows(motion), best)
        self.checkpoints = []
        blocks = series.blocks(motion, start, stop)
        for block in blocks:
            self.checkpoints.append((block, self.sweep.message.copy()))
            self.loaded = series.load(*block)
            self.sweep.run(*self.loaded, KEEP if block == blocks[-1] else PASS)
        self.message = self.sweep.message.copy()

    def __iter__(self) -> Iterator[tuple[int, int, Floats, Flags]]:
        for i, (block, message) in enumerate(reversed(self.checkpoints)):
            if i:  # the last block's beliefs are still at hand
                self.sweep.message, self.loaded = message, self.series.load(*block, again=True)
                self.sweep.run(*self.loaded, KEEP)
            yield *block, *self.loaded


def decode_tile(motion: Motion, tile: Floats, borders: Flags, smooth: bool) -> float:
    """Turn the likelihoods of whole runs into posteriors, in place. Returns what `smooth_series` does."""
    message = np.empty(motion.start.shape)
    beliefs = np.empty((len(tile) * smooth, *message.shape))
    overlap = _sweep(motion, tile, borders, message, beliefs, KEEP if smooth else FILTER, None)
    return _sweep(motion.transposed, tile, borders, message, beliefs, MERGE, None) if smooth else overlap


def filter_series(motion: Motion, series: Series, emit: TileWork) -> None:
    """Hand ``emit`` each tile of p(point now | the bins so far).

    While one thread filters a block, another emits the block before it and loads the one after.
    """
    sweep, blocks = Sweep(motion), series.blocks(motion, 0, series.n_rows)
    loaded = {0: series.load(*blocks[0])}

    def work(now: int, job: int, _: int) -> None:
        if job == 0:
            sweep.run(*loaded[now], FILTER)
            return
        if now > 0:
            emit(*blocks[now - 1], loaded.pop(now - 1)[0])
        if now + 1 < len(blocks):
            loaded[now + 1] = series.load(*blocks[now + 1])

    for now in range(len(blocks)):
        run_tiles(partial(work, now), 1 + (len(blocks) > 1), 1)
    emit(*blocks[-1], loaded[len(blocks) - 1][0])


def smooth_series(motion: Motion, series: Series, emit: TileWork) -> float:
    """Hand ``emit`` each tile of p(point now | all bins of the run), in any order and from two threads.

    One thread starts from each end. They meet in the middle, swap messages, and go back outward.
    Returns the least overlap of past and future, which is the chance of the most surprising step.
    """
    if series.n_rows == series.block_rows(motion):  # too short to share
        tile, borders = series.load(0, series.n_rows)
        overlap = decode_tile(motion, tile, borders, True)
        emit(0, series.n_rows, tile)
        return overlap
    motions, middle = (motion, motion.transposed), series.n_rows // 2
    spans = (0, middle), (middle, series.n_rows)
    replays = run_tiles(lambda side, _: _Replay(motions[side], series, *spans[side]), 2, 1)

    def go_outward(side: int, _: int) -> float:
        sweep, overlap = Sweep(motions[1 - side]), 1.0
        sweep.message, sweep.beliefs = replays[1 - side].message, replays[side].sweep.beliefs
        for start, stop, tile, borders in replays[side]:
            overlap = min(overlap, sweep.run(tile, borders, MERGE))
            emit(start, stop, tile)
        return overlap

    return min(run_tiles(go_outward, 2, 1))


def best_path(motion: Motion, series: Series, path: Indices) -> float:
    """Write the points of the most likely sequence of states to ``path`` (Viterbi's algorithm).

    Returns the chance of the least likely step on it.
    """
    replay, toward = _Replay(motion, series, 0, series.n_rows, True), np.ones_like(motion.start)
    return min(
        _trace_back(motion.transposed, replay.sweep.beliefs, borders, toward, path[start:stop])
        for start, stop, _, borders in replay
    )


@compiled
def _trace_back(reverse: Motion, beliefs: Floats, borders: Flags, toward: Floats, path: Indices) -> float:
    """Pick each bin's best state. ``toward`` is each state's chance of moving to the one picked last."""
    picked, least, (work, padded) = np.zeros(toward.shape), 1.0, workspace(reverse)
    for t in range(path.size - 1, -1, -1):
        top, mode = -1.0, 0
        for m in range(toward.shape[0]):
            for x in range(toward.shape[1]):
                value = _share(beliefs[t, m, x]) * (1.0 if borders[t + 1] else toward[m, x])
                if value > top:
                    top, mode, path[t] = value, m, x
        least = least if borders[t + 1] else min(least, toward[mode, path[t]] / TOTAL)
        if not borders[t]:
            picked[mode, path[t]] = TOTAL
            move(reverse, picked, toward, work, padded, None)
            picked[mode, path[t]] = 0.0
    return least
