"""A hidden Markov model: a prior and dynamics on a space, through which any log-likelihoods are chained."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..core.checks import Floats, Indices, check_number
from ..core.grids import Grid
from ..core.mazes import Maze
from ..core.naive_bayes import safe_log
from ..core.posterior import Posterior, without_prior
from ..core.spaces import Space
from ..kernels.grid_chain import FLOOR
from .matrix_chain import MatrixChain
from .momentum import MomentumWalk
from .recursions import Chain, Emit, Series, forward_backward, forward_filter, softmax, viterbi
from .sparse_chain import SparseChain
from .switching import Switching
from .track_walk import TrackWalk
from .transitions import checked_matrix, is_gaussian

# Cut at this floor, a Gaussian walk's kernel is a quarter as wide, and so much faster. Rounding its tails up
# to the floor changes a step by at most floor / that step's chance, which must stay under the tolerance.
_NARROW_FLOOR, _TOLERANCE = 1e-19, 1e-9
_MOST_WIDTHS = 16  # whose chains are kept for the next call


class InverseTemperatures(NamedTuple):
    """The factors on each bin's log-likelihood, and on the resulting log posterior. Exact Bayes has 1."""

    likelihood: float = 1.0
    posterior: float = 1.0


class HiddenMarkovModel:
    """``dynamics`` on ``space``, with runs that start from ``prior``, (points,).

    Methods take log-likelihoods and borders as a `Series` does.
    """

    def __init__(self, dynamics: Any, space: Space, prior: Floats) -> None:
        self.dynamics, self.space, self.prior = dynamics, space, prior
        self._by_steps: dict[float, HiddenMarkovModel] = {}
        # Lays dynamics with Gaussian tails on the space, given a floor for those.
        self._with_floor: Callable[[float], Chain] | None = None
        if is_gaussian(dynamics) and isinstance(space, Grid):
            self._with_floor = partial(dynamics.on_grid, space, prior)
        elif is_gaussian(dynamics) and isinstance(space, Maze):
            self._with_floor = partial(
                Switching({"walk": dynamics}, bin_width=dynamics.bin_width).chain, space, prior
            )
        elif isinstance(dynamics, Switching):
            self._with_floor = partial(dynamics.chain, space, prior)
        self.chain: Chain
        if self._with_floor:
            self.chain = self._with_floor(FLOOR)
        elif isinstance(dynamics, MomentumWalk | TrackWalk):
            self.chain = dynamics.chain(space, prior)
        else:
            matrix, n_regimes = checked_matrix(dynamics, space)
            self.chain = MatrixChain(matrix, np.tile(prior / n_regimes, (n_regimes, 1)))

    def at_width(self, seconds: float | None) -> "HiddenMarkovModel":
        """The model for bins of this width, to two digits. Only dynamics per second need another."""
        own = getattr(self.dynamics, "bin_width", None)
        if own is None or seconds is None:
            return self
        if (n_steps := float(f"{seconds / check_number('bin_width', own, 0, above=True):.2g}")) == 1:
            return self
        if (model := self._by_steps.get(n_steps)) is None:
            if len(self._by_steps) >= _MOST_WIDTHS:
                self._by_steps.clear()
            dynamics = self.dynamics.rescaled(n_steps, self.space)
            model = self._by_steps[n_steps] = HiddenMarkovModel(dynamics, self.space, self.prior)
        return model

    def by_width(self, borders: np.ndarray, seconds: Any) -> Iterator[tuple[slice, "HiddenMarkovModel"]]:
        """Stretches of whole runs, each with its model. A run's width is the mean of its ``seconds``."""
        if not np.ndim(seconds) or getattr(self.dynamics, "bin_width", None) is None:
            yield slice(0, len(borders) - 1), self.at_width(None if np.ndim(seconds) else seconds)
            return
        edges = np.flatnonzero(borders)
        widths = np.add.reduceat(seconds, edges[:-1]) / np.diff(edges)
        changes = np.flatnonzero(np.abs(np.diff(np.log(widths))) > 1e-6) + 1
        for first, last in pairwise([0, *changes.tolist(), len(widths)]):
            yield slice(int(edges[first]), int(edges[last])), self.at_width(float(widths[first]))

    def decode(
        self,
        log_likelihoods: Any,
        borders: np.ndarray,
        inverse_temperatures: InverseTemperatures,
        smooth: bool,
        emit: Emit,
        room: Floats | None = None,
        by_regime: bool = False,
    ) -> None:
        """Hand ``emit`` each block's probabilities, as `forward_backward` or `forward_filter` does.

        A block may come twice, and then the second counts. With ``by_regime``, which needs `Switching`
        dynamics, it is (bins, regimes, points).
        """
        series = Series(log_likelihoods, borders, inverse_temperatures.likelihood)

        def tempered(rows: slice, probability: Floats) -> None:
            emit(rows, temper(probability, inverse_temperatures.posterior))

        def viewed(chain: Any) -> Chain:
            return replace(chain, by_regime=True) if by_regime else chain

        if not smooth:
            forward_filter(viewed(self.chain), series, tempered)
            return
        # Tempering raises the tails, so then they must be exact too.
        narrow = self._narrow_chain if inverse_temperatures.posterior == 1 else None
        if not (narrow and _is_exact(forward_backward(viewed(narrow), series, tempered, room))):
            forward_backward(viewed(self.chain), series, tempered, room)

    def most_likely_path(
        self, log_likelihoods: Any, borders: np.ndarray, inverse_temperatures: InverseTemperatures
    ) -> Indices:
        """Each bin's point on the one most probable sequence of states."""
        series = Series(log_likelihoods, borders, inverse_temperatures.likelihood)
        if self._narrow_chain:
            path, least_chance = viterbi(self._narrow_chain, series)
            if _is_exact(least_chance):
                return path
        return viterbi(self.chain, series)[0]

    def step(
        self, message: Floats, log_likelihood: Floats, inverse_temperatures: InverseTemperatures
    ) -> Floats:
        """The filter's probabilities in the next bins of a run. ``message`` starts as ``chain.start``.

        Under `Switching` dynamics, they are (bins, regimes, points).
        """
        chain, restarts = self.chain, np.zeros(len(log_likelihood), dtype=bool)
        evidence = chain.evidence(log_likelihood, inverse_temperatures.likelihood)
        alpha = chain.sweep(evidence, restarts, message)
        by_regime = isinstance(self.dynamics, Switching)
        return temper(alpha if by_regime else chain.filtered(alpha), inverse_temperatures.posterior)

    def as_posterior(self, probability: Floats) -> Posterior:
        """A result whose ``log_likelihood`` leaves out the prior, so that it can be fused."""
        return Posterior(self.space, probability, partial(without_prior, probability, safe_log(self.prior)))

    @cached_property
    def _narrow_chain(self) -> Chain | None:
        """A faster chain that lacks a Gaussian walk's far tails, to try first. Jumps cut those anyway."""
        has_jumps = isinstance(self.chain, SparseChain) and self.chain.jumps.max() > _NARROW_FLOOR
        return self._with_floor(_NARROW_FLOOR) if self._with_floor and not has_jumps else None


def _is_exact(least_chance: float) -> bool:
    return _NARROW_FLOOR / least_chance <= _TOLERANCE


def temper(probability: Floats, inverse_temperature: float) -> Floats:
    """Rows of probabilities, raised to a power and normalized again. A point keeps its regimes' shares."""
    if inverse_temperature == 1:
        return probability
    if probability.ndim == 2:
        return softmax(safe_log(probability), inverse_temperature)
    summed = probability.sum(axis=1)
    return probability / np.maximum(summed, 1e-300)[:, None] * temper(summed, inverse_temperature)[:, None]
