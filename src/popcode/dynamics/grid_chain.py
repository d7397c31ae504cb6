"""A Markov chain on a grid whose step is a short convolution along each axis, so that no matrix is built."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..core.checks import Floats, Indices
from ..core.grids import Axis, Grid
from ..kernels import grid_chain as kernel
from ..kernels.grid_chain import FLOOR, TOTAL, WEIGHTS_PER_PASS
from .recursions import softmax


def offsets(axis: Axis) -> Indices:
    """Every step that is possible along an axis, in points and in rising order."""
    return np.arange(axis.n) - axis.n // 2 if axis.period else np.arange(1 - axis.n, axis.n)


@dataclass(frozen=True, eq=False)
class ScaledChain(ABC):
    """What the chains share whose messages are probabilities times `TOTAL`. Arrays are (regimes, points)."""

    leave: Floats
    arrive: Floats
    landing: Floats
    start: Floats  # the message that reaches a run's first bin

    @abstractmethod
    def sweep(
        self, evidence: Floats, restarts: np.ndarray, message: Floats, backward: bool = False
    ) -> Floats:
        """See `Chain`."""

    def with_jumps(self, jump: float, landing: Floats, start: Floats, floor: float = FLOOR) -> Self:
        """These steps, scaled to leave each state with the chance ``1 - jump``, and jumps to ``landing``."""
        leave = (1 - jump) / self.moved(np.ones(start.shape), backward=True)
        return replace(self, leave=leave, landing=jump * landing + floor, start=TOTAL * (start + FLOOR))

    def moved(self, belief: Floats, backward: bool = False) -> Floats:
        """``belief @ P``, or ``P @ belief`` if ``backward``. It is kept off zero, so that it can divide."""
        message = np.ascontiguousarray(TOTAL * (belief / belief.sum()))
        self.sweep(np.ones((1, belief.shape[1])), np.zeros(1, dtype=bool), message, backward)
        return np.maximum(message / TOTAL * belief.sum(), 1e-15 * belief.max())

    def evidence(
        self, log_likelihood: Floats, inverse_temperature: float, out: Floats | None = None
    ) -> Floats:
        return softmax(log_likelihood, inverse_temperature, out)

    def filtered(self, alpha: Floats) -> Floats:
        return alpha.sum(axis=1) if alpha.shape[1] > 1 else alpha[:, 0]

    def smoothed(self, alpha: Floats, beta: Floats) -> tuple[Floats, float]:
        probability = np.einsum("tmx,tmx->tx", alpha, beta)
        totals = np.einsum("tx->t", probability)
        probability *= 1 / totals[:, None]
        return probability, totals.min() / TOTAL


@dataclass(frozen=True, eq=False)
class GridChain(ScaledChain):
    """A `Chain` of states that are a regime ``m`` and a point ``x``, with the transition

        p(m', x' | m, x) = leave[m, x] switch[m, m'] kernel[m'](x' - x) arrive[m', x'] + landing[m', x']

    The last term is a jump. It is at least `FLOOR`, so that no evidence is impossible.
    """

    axes: Indices  # (dims, 2): the number of points, and 1 for a circle
    reach: Indices  # (regimes, dims): the longest step, in points
    weights: Floats  # (regimes, dims, steps): the chances of the steps from +reach down to -reach
    switch: Floats  # (regimes, regimes)

    @classmethod
    def convolving(
        cls, space: Grid, kernels: Sequence[Sequence[Floats]], switch: Floats, cutoff: float
    ) -> "GridChain":
        """Steps alone, from each regime's chances of each axis's `offsets`, less those under ``cutoff``."""
        reach = np.zeros((len(kernels), space.ndim), dtype=np.intp)
        weights = np.zeros((*reach.shape, 2 * max(space.shape) + WEIGHTS_PER_PASS))
        for regime, k in np.ndindex(reach.shape):
            kept = kernels[regime][k] >= cutoff
            steps = offsets(space.axes[k])[kept]
            reach[regime, k] = np.abs(steps).max()
            weights[regime, k, reach[regime, k] - steps] = kernels[regime][k][kept]
        weights = weights[..., : 2 * reach.max() + WEIGHTS_PER_PASS].copy()
        axes = np.array([(axis.n, bool(axis.period)) for axis in space.axes], dtype=np.intp)
        ones = np.ones((len(kernels), space.size))
        return cls(ones, ones, 0 * ones, ones, axes, reach, weights, np.array(switch, order="C"))

    def sweep(
        self,
        evidence: Floats,
        restarts: np.ndarray,
        message: Floats,
        backward: bool = False,
        best: bool = False,
    ) -> Floats:
        out, step = np.empty((len(evidence), *message.shape)), self._transposed if backward else self._step
        room = np.empty(message.shape), np.zeros(self._padded_size)
        kernel.sweep(step, backward, evidence, restarts, message, out, *room, best or None)
        return out

    def trace_back(self, alpha: Floats, ends: np.ndarray, path: Indices) -> float:
        room = np.empty((1, alpha.shape[2])), np.zeros(self._padded_size)
        return kernel.trace_back(self._transposed, alpha, ends, path, *room, True)

    @cached_property
    def _step(self) -> tuple[np.ndarray, ...]:
        scalings = self.leave, self.arrive, np.ones(self.start.shape), self.landing
        return self.axes, self.reach, self.weights, self.switch, *scalings, self.start

    @cached_property
    def _transposed(self) -> tuple[np.ndarray, ...]:
        mirrored, ones = np.zeros(self.weights.shape), np.ones(self.start.shape)
        for own, reach in np.ndenumerate(self.reach):
            mirrored[own][: 2 * reach + 1] = self.weights[own][2 * reach :: -1]
        scalings = self.arrive, self.leave, self.landing, ones
        return self.axes, self.reach, mirrored, self.switch.T.copy(), *scalings, TOTAL * ones

    @cached_property
    def _padded_size(self) -> int:
        n_points = self.start.shape[1]
        return int(n_points + (n_points // self.axes[:, 0]).max() * self.weights.shape[2])
