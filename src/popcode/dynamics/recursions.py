"""The filter, the smoother and Viterbi's algorithm, a block of time bins at a time.

With each bin's likelihood L_t and the transition P(s' | s):

    forward     α_t(s') ∝ L_t(s') Σ_s α_t-1(s) P(s' | s)
    backward    β_t(s)  ∝ Σ_s' P(s' | s) L_t+1(s') β_t+1(s')

The filter is α, and the smoother is proportional to α β. Viterbi's algorithm takes a maximum in place of the
first sum, and then traces the best path back from the end.

No α or β is held for all bins. A first pass keeps a checkpoint for each block, and a second one recomputes
the block from it, so memory grows with the root of the length.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
from sklearn.utils import gen_batches

from ..core.checks import Floats, Indices
from ..core.naive_bayes import posterior
from ..core.parallel import run_tiles, tile_rows

Emit = Callable[[slice, Floats], None]  # takes some rows, and their (bins, points) probabilities


class Chain(Protocol):
    """Transitions laid on a space. A state is a regime and a point; plain dynamics have one regime.

    Whether evidence, messages, α and β are logarithms is a chain's own affair.
    """

    @property
    def start(self) -> Floats:
        """The message that reaches a run's first bin, (regimes, points)."""

    def evidence(
        self, log_likelihood: Floats, inverse_temperature: float, out: Floats | None = None
    ) -> Floats:
        """(bins, points) log-likelihoods, times the inverse temperature, as `sweep` takes them."""

    def sweep(
        self,
        evidence: Floats,
        restarts: np.ndarray,
        message: Floats,
        backward: bool = False,
        best: bool = False,
    ) -> Floats:
        """Each bin's α, or β if ``backward``. ``message`` comes from the bins before, and is updated.

        It starts anew at a bin where ``restarts`` is true. With ``best``, α is that of Viterbi's algorithm.
        """

    def filtered(self, alpha: Floats) -> Floats:
        """The (bins, points) probabilities, summed over regimes."""

    def smoothed(self, alpha: Floats, beta: Floats) -> tuple[Floats, float]:
        """As `filtered`, and the chance of the most surprising step, or 1 if the chain has no floor."""

    def trace_back(self, alpha: Floats, ends: np.ndarray, path: Indices) -> float:
        """Write each bin's best state to ``path``, whose last entry is the state after these bins.

        Runs stop where ``ends`` is true. Returns the chance of the most surprising step, as `smoothed` does.
        """


@dataclass(frozen=True)
class Series:
    """Runs of time bins.

    A slice of ``log_likelihoods`` is (bins, points), or (bins, states) if the regimes have their own. It
    counts ``inverse_temperature`` times. ``borders``, (bins + 1,), is true before each run's first bin and
    after the last bin.
    """

    log_likelihoods: Any
    borders: np.ndarray
    inverse_temperature: float = 1.0

    def blocks(self, chain: Chain) -> list[slice]:
        """Blocks that fit in the cache, unless their checkpoints would take more memory than they do."""
        n_bins = len(self.borders) - 1
        return list(gen_batches(n_bins, max(tile_rows(chain.start.size), math.isqrt(n_bins // 2))))

    def evidence(self, chain: Chain, rows: slice, out: Floats | None = None) -> Floats:
        return chain.evidence(self.log_likelihoods[rows], self.inverse_temperature, out)

    def restarts(self, rows: slice, backward: bool = False) -> np.ndarray:
        """Whether each bin is the first of its run or, going backward, the last."""
        return self.borders[rows.start + backward : rows.stop + backward]


def softmax(logs: Floats, inverse_temperature: float, out: Floats | None = None) -> Floats:
    """The normalized rows of ``exp(inverse_temperature × logs)``."""
    if inverse_temperature != 1:
        logs = out = np.multiply(logs, inverse_temperature, out=out, order="C")
    return posterior(logs, np.zeros(logs.shape[1]), out)[0]


def forward_filter(chain: Chain, series: Series, emit: Emit) -> None:
    """Hand ``emit`` each block's p(point now | the bins so far).

    While one thread sweeps a block, another emits the block before it and scores the one after.
    """
    blocks, message = series.blocks(chain), chain.start.copy()
    evidence, alpha = {0: series.evidence(chain, blocks[0])}, {}

    def work(now: int, thread: int, _: int) -> None:
        if thread == 0:
            alpha[now] = chain.sweep(evidence.pop(now), series.restarts(blocks[now]), message)
            return
        if now > 0:
            emit(blocks[now - 1], chain.filtered(alpha.pop(now - 1)))
        if now + 1 < len(blocks):
            evidence[now + 1] = series.evidence(chain, blocks[now + 1])

    for now in range(len(blocks)):
        run_tiles(partial(work, now), 2, 1)
    emit(blocks[-1], chain.filtered(alpha.pop(len(blocks) - 1)))


def forward_backward(chain: Chain, series: Series, emit: Emit, room: Floats | None = None) -> float:
    """Hand ``emit`` each block's p(point now | all bins of the run), in any order and from two threads.

    One thread starts from each end. They meet in the middle, swap messages, and go back outward. With
    (bins, points) of ``room``, a block's evidence waits there until it is emitted, and isn't scored twice.
    Returns the chance of the most surprising step.
    """
    blocks = series.blocks(chain)
    halves = blocks[: len(blocks) // 2], blocks[len(blocks) // 2 :][::-1]
    first = series.log_likelihoods[:1]  # a buffered source loads its first block here, not in each thread
    room = room if room is not None and room.shape[1] == first.shape[1] else None
    inward = run_tiles(lambda side, _: _checkpoints(chain, series, halves[side], bool(side), room=room), 2, 1)

    def go_outward(side: int, _: int) -> float:
        checkpoints, message, least = inward[side][0], inward[1 - side][1], 1.0
        for rows, checkpoint in reversed(checkpoints):
            evidence = series.evidence(chain, rows) if room is None else room[rows]
            from_past, from_future = (message, checkpoint) if side else (checkpoint, message)
            alpha = chain.sweep(evidence, series.restarts(rows), from_past)
            beta = chain.sweep(evidence, series.restarts(rows, backward=True), from_future, backward=True)
            probability, chance = chain.smoothed(alpha, beta)
            emit(rows, probability)
            least = min(least, chance)
        return least

    return min(run_tiles(go_outward, 2, 1))


def viterbi(chain: Chain, series: Series) -> tuple[Indices, float]:
    """The points of the most likely sequence of states, and the chance of its most surprising step."""
    states, least = np.zeros(len(series.borders), dtype=np.intp), 1.0
    *blocks, last = series.blocks(chain)
    checkpoints, into_last = _checkpoints(chain, series, blocks, best=True)
    for rows, message in reversed([*checkpoints, (last, into_last)]):
        alpha = chain.sweep(series.evidence(chain, rows), series.restarts(rows), message, best=True)
        ends = series.restarts(rows, backward=True)
        least = min(least, chain.trace_back(alpha, ends, states[rows.start : rows.stop + 1]))
    return states[:-1] % chain.start.shape[1], least


def _checkpoints(
    chain: Chain,
    series: Series,
    blocks: list[slice],
    backward: bool = False,
    best: bool = False,
    room: Floats | None = None,
) -> tuple[list[tuple[slice, Floats]], Floats]:
    """Each block with the message that enters it, and the message that leaves the last."""
    checkpoints, message = [], chain.start.copy()
    for rows in blocks:
        checkpoints.append((rows, message.copy()))
        evidence = series.evidence(chain, rows, None if room is None else room[rows])
        chain.sweep(evidence, series.restarts(rows, backward), message, backward, best)
    return checkpoints, message
