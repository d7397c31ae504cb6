"""A Markov chain whose step is a few sparse matrices in turn, such as a change of regime and then a move."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..core.checks import Floats, Indices
from ..core.parallel import on_a_cache_line
from ..kernels import sparse_chain as kernel
from ..kernels.grid_chain import TOTAL
from ..kernels.simd import LANES
from .grid_chain import ScaledChain


class Factors:
    """Square sparse matrices, applied in turn and ``repeats`` times over, laid out for `kernel.multiply`."""

    def __init__(self, matrices: Sequence[Any], repeats: int = 1) -> None:
        self.matrices, self.repeats = [sparse.coo_array(each) for each in matrices], repeats
        self.n_blocks = -(-self.matrices[0].shape[0] // LANES)

    @cached_property
    def forward(self) -> tuple[np.ndarray, ...]:
        return self._packed(self.matrices)

    @cached_property
    def backward(self) -> tuple[np.ndarray, ...]:
        return self._packed([each.T for each in reversed(self.matrices)])

    def room(self) -> Floats:
        """Scratch for two rows of states, with a margin on each side."""
        return np.zeros((2, (self.n_blocks + 2) * LANES))

    def _packed(self, matrices: list[Any]) -> tuple[np.ndarray, ...]:
        width, keys, lanes = (self.n_blocks + 2) * LANES, [], []
        for k, matrix in enumerate(matrices):
            block, lane = np.divmod(matrix.col.astype(np.intp), LANES)
            keys.append((k * self.n_blocks + block) * width + LANES + matrix.row - lane)
            lanes.append(lane)
        diagonals = np.unique(np.concatenate(keys))
        odd_blocks = np.flatnonzero(np.bincount(diagonals // width) % 2)
        diagonals = np.union1d(diagonals, odd_blocks * width)  # each gets one more, of zeros, from the margin
        weights, entry = np.zeros((len(diagonals), LANES)), diagonals.searchsorted(np.concatenate(keys))
        weights[entry, np.concatenate(lanes)] = np.concatenate([each.data for each in matrices])
        blocks = np.arange(len(matrices))[:, None] * self.n_blocks + np.arange(self.n_blocks + 1)
        edges = np.tile(diagonals.searchsorted(blocks * width), (self.repeats, 1))
        return edges, (diagonals % width).astype(np.uint32), on_a_cache_line(weights)


@dataclass(frozen=True, eq=False)
class SparseChain(ScaledChain):
    """A `Chain` of states that are a regime ``m`` and a point ``x``, with the transition

        p(m', x' | m, x) = leave[m, x] factors(m', x' | m, x) arrive[m', x'] + jumps[m, m'] landing[m', x']

    A bin's evidence is for each point, or for each state. With ``by_regime``, results are not summed over the
    regimes: they are (bins, regimes, points).
    """

    factors: Factors
    jumps: Floats  # (regimes, regimes)
    by_regime: bool = False

    @classmethod
    def of(cls, factors: Factors, n_regimes: int) -> "SparseChain":
        """Steps alone."""
        ones = np.ones((n_regimes, factors.matrices[0].shape[0] // n_regimes))
        return cls(ones, ones, 0 * ones, ones, factors, np.ones((n_regimes, n_regimes)))

    def sweep(
        self,
        evidence: Floats,
        restarts: np.ndarray,
        message: Floats,
        backward: bool = False,
        best: bool = False,
    ) -> Floats:
        out, step = np.empty((len(evidence), *message.shape)), self._transposed if backward else self._step
        likelihood, room = evidence.reshape(len(evidence), -1, message.shape[1]), self.factors.room()
        kernel.sweep(
            step, backward, likelihood, restarts, message, out, room, np.empty(len(message)), best or None
        )
        return out

    def filtered(self, alpha: Floats) -> Floats:
        return alpha if self.by_regime else super().filtered(alpha)

    def smoothed(self, alpha: Floats, beta: Floats) -> tuple[Floats, float]:
        if not self.by_regime:
            return super().smoothed(alpha, beta)
        alpha *= beta
        totals = np.einsum("tmx->t", alpha)
        alpha *= 1 / totals[:, None, None]
        return alpha, totals.min() / TOTAL

    def trace_back(self, alpha: Floats, ends: np.ndarray, path: Indices) -> float:
        room = np.empty(self.start.shape), self.factors.room(), np.empty(len(self.start))
        return kernel.trace_back(self._transposed, alpha, ends, path, *room, True)

    @cached_property
    def _step(self) -> tuple[Any, ...]:
        ones = np.ones(self.start.shape)
        return self.factors.forward, self.leave, self.arrive, ones, self.jumps, self.landing, self.start

    @cached_property
    def _transposed(self) -> tuple[Any, ...]:
        ones, jumps = np.ones(self.start.shape), self.jumps.T.copy()
        return self.factors.backward, self.arrive, self.leave, self.landing, jumps, ones, TOTAL * ones


def change_of_regime(switch: Floats, n_points: int) -> sparse.coo_array:
    """The factor that keeps the point, from (regimes, regimes) or (regimes, regimes, points)."""
    chances = np.broadcast_to(switch.reshape(*switch.shape[:2], -1), (*switch.shape[:2], n_points))
    now, following, point = np.nonzero(chances)
    places = now * n_points + point, following * n_points + point
    return sparse.coo_array((chances[now, following, point], places), (len(switch) * n_points,) * 2)
