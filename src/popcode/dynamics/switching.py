"""Regimes: the state switches between kinds of movement, such as stationary, continuous and fragmented."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator

from ..core.checks import Floats, check_range
from ..core.spaces import Space
from ..kernels.grid_chain import FLOOR, TOTAL
from .sparse_chain import Factors, SparseChain, change_of_regime
from .transitions import Dynamics, check_transitions, checked_matrix, is_gaussian, split_steps

# A step is left out if, whatever the evidence, a way through a jump is this many times likelier.
_OUTWEIGHED = 1e8


class Switching(BaseEstimator):
    """A few regimes, each with its own dynamics (Denovellis et al. 2021).

    In each bin the regime stays or switches, and the position then takes a step of the new regime. A
    `RandomWalk` with ``jump=1`` is fragmented, and a step into or out of it lands anywhere. One with ``sd=0``
    is stationary. A `SequenceDecoder` with these dynamics gives a `RegimePosterior`.

    Parameters
    ----------
    regimes : dict
        By name, a `RandomWalk`, `Transitions` or other `Dynamics` for each.
    stay : float, (regimes,) or (regimes, regimes) array_like
        The chance, in each bin, that the regime stays. The rest is shared equally among the others. A matrix
        gives the chance that each regime (the row) is followed by each.
    bin_width : float, optional
        The seconds in the bin that ``stay`` and the regimes' steps are for. Bins of another width then get
        the same rates per second. By default they hold for a bin of any width.

    Examples
    --------
    >>> import popcode as pc
    >>> space = pc.Line(0, 100, 51)
    >>> cells = pc.Population(pc.GaussianTuning.tile(space, 50, amplitude=500, baseline=1))
    >>> places = np.r_[np.linspace(0, 100, 100), np.random.default_rng(0).uniform(0, 100, 100)]
    >>> X = cells.sample(places, duration=0.002, random_state=0)
    >>> regimes = Switching({"continuous": pc.RandomWalk(2.5), "fragmented": pc.RandomWalk(2.5, jump=1)})
    >>> single = pc.ContinuousDecoder.from_population(cells, space, duration=0.002)
    >>> pc.SequenceDecoder.from_parts(single, regimes).posterior(X).regimes.loc[[50, 150]].round(1)
         continuous  fragmented
    50          1.0         0.0
    150         0.0         1.0
    """

    def __init__(
        self, regimes: Mapping[Any, Any], stay: ArrayLike = 0.98, *, bin_width: float | None = None
    ) -> None:
        self.regimes = regimes
        self.stay = stay
        self.bin_width = bin_width
        self._switch()

    @property
    def n_regimes(self) -> int:
        return len(self.regimes)

    def rescaled(self, n_steps: float, space: Space) -> "Switching":
        """The dynamics over ``n_steps`` of these, which may be a fraction."""
        regimes = {name: each.rescaled(n_steps, space) for name, each in self.regimes.items()}
        return Switching(regimes, np.linalg.matrix_power(*split_steps(self._switch(), n_steps)))

    def transition_matrix(self, space: Space) -> Floats:
        """The chances between the states ``regime * points + point``. Decoding never builds it."""
        switch, anywhere = self._switch(), np.full((space.size, space.size), 1 / space.size)
        moves = [sparse.csr_array(checked_matrix(each, space)[0]).toarray() for each in self.regimes.values()]
        return np.block(
            [
                [
                    chance * (anywhere if is_fragmented else move)
                    for chance, move in zip(row, moves, strict=True)
                ]
                for row, is_fragmented in zip(switch, self._jumps() == 1, strict=True)
            ]
        )

    def chain(self, space: Space, prior: Floats, floor: float = FLOOR) -> SparseChain:
        """`transition_matrix` as sparse steps and jumps, in which no move has a chance under ``floor``."""
        switch, jump = self._switch(), self._jumps()
        jumps = switch * np.where(jump[:, None] == 1, 1, jump)
        # In place of a long step, the state can jump, or pass through a fragmented regime and jump out again.
        landing = jumps / space.size
        through = np.zeros(switch.shape)
        for fragmented in np.flatnonzero(jump == 1):
            through = np.maximum(through, landing[:, fragmented, None] * landing[fragmented].min())
        rivals = np.where(switch > jumps, np.maximum(landing, through), np.inf).min(axis=0)
        cutoffs = np.maximum(rivals / _OUTWEIGHED, floor)
        steps = [
            _steps(each, space, cutoff) for each, cutoff in zip(self.regimes.values(), cutoffs, strict=True)
        ]
        stand = sparse.eye_array(space.size)
        moves = [sparse.block_diag(each) for each in zip_longest(*steps, fillvalue=stand)]
        change = change_of_regime(switch - jumps, space.size)
        is_one_to_one = np.count_nonzero(switch - jumps, axis=0).max() < 2  # then the product is no fuller
        factors = [change @ moves[0], *moves[1:]] if is_one_to_one else [change, *moves]
        chain = SparseChain.of(Factors(factors), len(switch))
        start = TOTAL * (np.tile(prior / len(switch), (len(switch), 1)) + FLOOR)
        return replace(chain, jumps=landing + floor, landing=np.ones(start.shape), start=start)

    def _jumps(self) -> Floats:
        """Each regime's chance of a jump."""
        return np.array(
            [each.jump if is_gaussian(each) else 0.0 for each in self.regimes.values()], dtype=float
        )

    def _switch(self) -> Floats:
        """The chance that each regime is followed by each. Checks the arguments."""
        if not isinstance(self.regimes, Mapping) or not self.regimes:
            raise ValueError(
                f"regimes must be a dict such as {{'continuous': RandomWalk(2.5)}}, but got {self.regimes!r}."
            )
        for name, each in self.regimes.items():
            if isinstance(each, type) or not isinstance(each, Dynamics) or getattr(each, "n_regimes", 1) != 1:
                raise ValueError(
                    f"The regime {name!r} must be a RandomWalk(sd), Transitions(matrix) or other dynamics "
                    f"with no regimes of their own, but got {each!r}."
                )
            if getattr(each, "bin_width", None) not in (None, self.bin_width):
                raise ValueError(
                    f"The regime {name!r} has a bin_width of its own. Give it to Switching instead."
                )
            if self.bin_width is not None and not hasattr(each, "rescaled"):
                raise ValueError(f"With a bin_width, the regime {name!r} needs rescaled(n_steps, space).")
        stay, n = check_range("stay", self.stay, 0, 1), self.n_regimes
        if stay.shape == (n, n):
            return check_transitions("stay", stay)
        if stay.shape not in ((), (n,)):
            raise ValueError(
                f"stay must be one number, one for each of the {n} regimes, or a matrix between them, but "
                f"has shape {stay.shape}."
            )
        stay = np.full((n, 1), stay.reshape(-1, 1) if n > 1 else 1.0)
        return np.where(np.eye(n, dtype=bool), stay, (1 - stay) / max(n - 1, 1))


def _steps(dynamics: Any, space: Space, cutoff: float) -> list[Any]:
    """Sparse matrices whose product is a regime's step, less any jump, and less chances under ``cutoff``."""
    if cutoff == np.inf:  # every way into this regime is a jump
        return [sparse.csr_array((space.size, space.size))] * len(space.shape)
    if is_gaussian(dynamics):
        return dynamics.sparse_steps(space, cutoff)
    matrix = sparse.csr_array(checked_matrix(dynamics, space)[0])
    return [matrix.multiply(matrix >= cutoff)]
