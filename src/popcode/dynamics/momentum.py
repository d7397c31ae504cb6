"""A walk with momentum, on a grid or an arena: one step resembles the last."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.ndimage import convolve1d, gaussian_filter

from ..core.arena import Arena
from ..core.checks import Floats, Indices
from ..core.grids import Axis, Grid, check_grid
from ..core.spaces import Space
from .grid_chain import GridChain, offsets
from .sparse_chain import Factors, SparseChain, change_of_regime
from .transitions import gaussian_kernel, gaussian_steps, split_steps

_STEPS_PER_REGIME = 40  # fewer don't tell a regime's drift and sd
_PERSISTENT = 0.2  # the correlation between steps that is worth modeling
_MOST_STATES = 2**16  # regimes × points: a larger grid gets fewer regimes, so that decoding stays quick
_PLACES_PER_AXIS = 24  # where each regime occurs is learned at about this resolution


@dataclass(frozen=True, eq=False, repr=False)
class MomentumWalk:
    """A walk that switches among a few regimes, each with a velocity of its own.

    This is what a `SequenceDecoder` learns from a path on a grid or an arena, as its ``dynamics_``.

    Attributes
    ----------
    drift, sd : (regimes, dims) arrays
        The mean and standard deviation of each regime's step, in the space's units.
    switch : (regimes, regimes) array
        The chance that one regime (the row) is followed by another.
    preference : (regimes, points) array
        The chance of each regime at each point.
    jump : float
        The chance, in each bin, of starting anew from the prior.
    bin_width : float or None
        The seconds in the bins that all this was learned on, if that is known.
    """

    drift: Floats
    sd: Floats
    switch: Floats
    preference: Floats
    jump: float
    bin_width: float | None = None

    @classmethod
    def from_steps(cls, space: Grid | Arena, steps: Floats, targets: Indices, jump: float) -> "MomentumWalk":
        """Learn from consecutive (steps, dims), with NaN for a gap, and the point at which each one ends."""
        spacing = np.array([axis.step for axis in (space.grid if isinstance(space, Arena) else space).axes])
        steps, is_persistent = _velocities(steps / spacing)
        rows = np.flatnonzero(~np.isnan(steps.sum(axis=1)))
        steps, follows = steps[rows], np.diff(rows) == 1

        regime = _cluster(
            steps, _MOST_STATES // space.size if is_persistent or _is_heavy_tailed(steps) else 1
        )
        n_regimes, share = regime.max() + 1, np.bincount(regime) / len(regime)
        drift = np.array([steps[regime == m].mean(axis=0) for m in range(n_regimes)])
        sd = np.array([steps[regime == m].std(axis=0) for m in range(n_regimes)])
        switch = np.tile(n_regimes * share / 2, (n_regimes, 1))  # on average, half a count to begin with
        np.add.at(switch, (regime[:-1][follows], regime[1:][follows]), 1)
        switch /= switch.sum(axis=1, keepdims=True)
        return cls(drift * spacing, sd * spacing, switch, _preference(space, regime, targets[rows]), jump)

    def rescaled(self, n_steps: float, space: Space) -> "MomentumWalk":
        """The walk over ``n_steps`` of this one's, which may be a fraction.

        A wide bin's regime is the one that it ends in. Its drift and sd cover all the ways to end there.
        """
        switch, n_parts = split_steps(self.switch, n_steps)
        drift, variance = self.drift * n_steps / n_parts, self.sd**2 * n_steps / n_parts
        share = (
            np.linalg.matrix_power(self.switch, 2**16).mean(axis=0) + 1e-12
        )  # of the time, in the long run
        came_from = switch.T * share / (share @ switch)[:, None]
        mean = square = np.zeros(drift.shape)
        for _ in range(n_parts):
            before = came_from @ mean
            mean, square = before + drift, came_from @ square + 2 * before * drift + drift**2 + variance
        sd, jump = np.sqrt(np.maximum(square - mean**2, 0)), 1 - (1 - self.jump) ** n_steps
        return MomentumWalk(mean, sd, np.linalg.matrix_power(switch, n_parts), self.preference, jump)

    def chain(self, space: Space, prior: Floats) -> GridChain | SparseChain:
        """The transition, steered so that in the long run it visits points as ``prior`` does."""
        grid = space.grid if isinstance(space, Arena) else check_grid(space, "A walk with momentum")
        if (self.preference.shape[1], self.drift.shape[1]) != (space.size, space.ndim):
            raise ValueError(
                f"This walk was learned on {self.preference.shape[1]} points in {self.drift.shape[1]}-D, "
                f"not on {space}."
            )
        kernels = [
            [drifting_kernel(*along) for along in zip(grid.axes, drift, sd, strict=True)]
            for drift, sd in zip(self.drift, self.sd, strict=True)
        ]
        steps: GridChain | SparseChain
        if isinstance(space, Arena):
            steps = _between_walls(space, kernels, self.switch, 1e-3 * self.jump / space.size)
        else:
            steps = GridChain.convolving(grid, kernels, self.switch, 1e-6 * self.jump / space.size)
        occupancy = self.preference * prior
        wanted = occupancy + 1e-6 * occupancy.max()
        arrive = np.sqrt(wanted / wanted.sum(axis=1, keepdims=True))
        # One round of iterative proportional fitting. It is clipped, since some states can't be reached
        # however they are weighted: nothing that drifts to the right arrives at a line's left end.
        reached = arrive * steps.moved(wanted / steps.moved(arrive, backward=True))
        arrive *= np.clip(wanted / reached, 0.03, 30)
        return replace(steps, arrive=arrive / arrive.max()).with_jumps(self.jump, occupancy, occupancy)

    def __repr__(self) -> str:
        n_regimes = len(self.drift)
        return f"<MomentumWalk of {n_regimes} regime{'s' * (n_regimes > 1)}, jump={self.jump:.2g}>"


def _between_walls(arena: Arena, kernels: list[list[Floats]], switch: Floats, cutoff: float) -> SparseChain:
    """As `GridChain.convolving`: a step goes along x and then along y, but not past a wall."""
    factors, every = [change_of_regime(switch, arena.size)], np.arange(arena.size)
    for k, axis in enumerate(arena.grid.axes):
        reached = {0: every}  # the point that each number of cells leads to, or -1
        for count in range(1, axis.n):
            reached[count] = arena.neighbors[2 * k][reached[count - 1]]
            reached[-count] = arena.neighbors[2 * k + 1][reached[1 - count]]
        targets, moves = np.array([reached[count] for count in offsets(axis)]), []
        for along in kernels:
            step, point = np.nonzero((targets >= 0) & (along[k] >= cutoff)[:, None])
            moves.append(sparse.coo_array((along[k][step], (point, targets[step, point])), (arena.size,) * 2))
        factors.append(sparse.block_diag(moves))
    return SparseChain.of(Factors(factors), len(switch))


def drifting_kernel(axis: Axis, drift: float, sd: float) -> Floats:
    """As `gaussian_kernel`, shifted. A drift between two whole steps is shared, which adds variance."""
    moves, shift = offsets(axis), drift / axis.step
    variance = max((sd / axis.step) ** 2 - shift % 1 * (1 - shift % 1), 1e-4)
    weights = gaussian_kernel(axis, axis.step * np.sqrt(variance))
    return np.interp(moves - shift, moves, weights, 0, 0, axis.n if axis.period else None)


def _velocities(steps: Floats) -> tuple[Floats, bool]:
    """The steps, averaged over the window in which one best predicts the next, and whether any does.

    Tracking that jitters, or that is slower than the bins, hides momentum from single steps.
    """
    best, highest = steps, _PERSISTENT
    for window in 1, 2, 4, 8, 16:
        average = convolve1d(steps, np.full(window, 1 / window), axis=0, mode="constant", cval=np.nan)
        pairs = np.stack([average[:-window], average[window:]])
        pairs = pairs[:, ~np.isnan(pairs.sum(axis=(0, 2)))]
        if pairs.shape[1] < 50 * window**2:  # too few to tell a correlation from chance
            break
        before, after = pairs - pairs.mean(axis=(0, 1))
        correlation = ((before * after).mean(axis=0) / ((before**2).mean(axis=0) + 1e-12)).max()
        if correlation > highest:
            best, highest = average, correlation
    return best, highest > _PERSISTENT


def _is_heavy_tailed(steps: Floats) -> bool:
    usual, large = np.quantile(np.abs(steps - steps.mean(axis=0)), [0.5, 0.98], axis=0)
    return bool((large > 5 * usual).any())  # 3.4 for a Gaussian


def _cluster(steps: Floats, most: int) -> Indices:
    """A regime for each step, by k-means: enough for rest, and for two speeds each way along each axis."""
    some = steps[:: len(steps) // 10_000 + 1].round(6)
    n = min(4 * steps.shape[1] + 1, len(steps) // _STEPS_PER_REGIME, len(np.unique(some, axis=0)), most)
    if n < 2:
        return np.zeros(len(steps), dtype=np.intp)
    from sklearn.cluster import KMeans

    return np.unique(KMeans(n, n_init=1, random_state=0).fit(some).predict(steps), return_inverse=True)[1]


def _preference(space: Grid | Arena, regime: Indices, points: Indices) -> Floats:
    """Each regime's smoothed share of the visits to each point. Far from any, it is its overall share."""
    share = np.bincount(regime) / len(regime)
    visits = np.bincount(regime * space.size + points, minlength=len(share) * space.size) / len(regime)
    if isinstance(space, Arena):
        width = np.mean(space.floor.shape) * space.spacing / _PLACES_PER_AXIS
        visits = visits.reshape(len(share), -1) @ gaussian_steps(space.distances, width)
    else:
        widths = [0, *(n / _PLACES_PER_AXIS for n in space.shape)]
        edges = ["constant", *("wrap" if axis.period else "constant" for axis in space.axes)]
        visits = gaussian_filter(visits.reshape(-1, *space.shape), widths, mode=edges).reshape(len(share), -1)
    visits += 0.1 * share[:, None] / space.size
    return visits / visits.sum(axis=0)
