"""How a stimulus moves from one time bin to the next."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import convolve1d, gaussian_filter
from sklearn.base import BaseEstimator

from ..core.checks import Floats, Indices, check_count, check_number, check_range
from ..core.grids import Axis, Grid, check_grid
from ..core.spaces import Space
from .markov.motion import FLOOR, Motion, convolution, offsets

_STEPS_PER_MODE = 40
_PERSISTENT = 0.2  # the correlation between steps that is worth modeling
_MOST_STATES = 2**16  # modes × points, beyond which a learned walk takes fewer modes


def step_weights(axis: Axis, sd: float) -> Floats:
    """The chance of each of an axis's offsets, under a Gaussian step with ``sd`` in grid points."""
    if sd == 0:
        return 1.0 * (offsets(axis) == 0)
    # The density at the grid's points would all but freeze a slow walk, so its neighbors get sd² / 2 each.
    decay = 0.5 / sd**2 if sd >= 0.5 else np.log(2 - 2 * sd**2) - 2 * np.log(sd)
    weights = np.exp(-decay * offsets(axis) ** 2)
    return weights / weights.sum()


class RandomWalk(BaseEstimator):
    """Gaussian steps, with a chance of a jump to anywhere.

    On a grid, the chance of a step from ``x`` to ``x'`` is proportional to
    ``exp(-(x' - x)² / (2 sd²))``, the short way around a circle, and sums to 1 over the grid. An ``sd``
    under half the grid's spacing moves to a neighbor just often enough to keep its variance.

    Parameters
    ----------
    sd : float, or one for each axis
        The standard deviation of one bin's step, in the space's units.
    jump : float
        The chance, in each bin, of landing on any point with equal probability.

    Examples
    --------
    >>> import popcode as pc
    >>> RandomWalk(5.0, jump=0.01).sample(pc.Circle(360), 1000, random_state=0).shape
    (1000,)
    """

    def __init__(self, sd: ArrayLike, jump: float = 0.0) -> None:
        self.sd = sd
        self.jump = jump
        self._checked()

    def sample(self, space: Space, n_steps: int, *, random_state: Any = None) -> Floats:
        """A path, (n_steps,) or (n_steps, dims), that starts anywhere and bounces off a line's ends."""
        space, rng = check_grid(space, "A random walk"), np.random.default_rng(random_state)
        sd, jump = self._checked(space)
        shape = check_count("n_steps", n_steps), space.ndim
        walk = rng.normal(0, sd, shape).cumsum(axis=0)
        last_jump = np.maximum.accumulate(np.arange(n_steps) * (rng.random(n_steps) < jump))
        spans = [axis.period or axis.step * (axis.n - 1) for axis in space.axes]
        path = walk + (rng.random(shape) * spans - walk)[last_jump]
        for column, axis, span in zip(path.T, space.axes, spans, strict=True):
            column[:] = column % span if axis.period else axis.start + span - abs(column % (2 * span) - span)
        return space.from_columns(path)

    def motion(self, space: Grid, prior: Floats, floor: float = FLOOR) -> Motion:
        """The transition on a grid, in which no move has a chance under ``floor``."""
        sd, jump = self._checked(space)
        kernels = [step_weights(axis, each / axis.step) for axis, each in zip(space.axes, sd, strict=True)]
        steps = convolution(space, [kernels], np.ones((1, 1)), max(floor, 1e-12 * jump / space.size))
        return steps.with_jumps(jump, np.full((1, space.size), 1 / space.size), prior[None], floor)

    def _checked(self, space: Grid | None = None) -> tuple[Floats, float]:
        sd = check_range("sd", self.sd, 0)
        n_axes = sd.size if space is None else space.ndim
        if sd.shape not in ((), (n_axes,)):
            raise ValueError(f"sd must be one number, or one for each axis, but has shape {sd.shape}.")
        return np.full(n_axes, sd), check_number("jump", self.jump, 0, 1)


@dataclass(frozen=True, eq=False, repr=False)
class SwitchingWalk:
    """A walk with momentum: it switches among a few modes, each with a velocity of its own.

    This is what a `SequenceDecoder` learns from a path, as its ``dynamics_``.

    Attributes
    ----------
    drift, sd : (modes, dims) arrays
        The mean and standard deviation of each mode's step, in the space's units.
    switch : (modes, modes) array
        The chance that one mode (the row) is followed by another.
    preference : (modes, points) array
        The chance of each mode at each point.
    jump : float
        The chance, in each bin, of starting anew from the prior.
    """

    drift: Floats
    sd: Floats
    switch: Floats
    preference: Floats
    jump: float

    @classmethod
    def from_path(cls, space: Grid, path: Floats, run_starts: Indices) -> "SwitchingWalk":
        """Learn from a (samples, dims) path. Steps between runs, or beside a NaN, are left out."""
        spacing, values = np.array([axis.step for axis in space.axes]), space.from_columns(path)
        steps = space.difference(values[1:], values[:-1]).reshape(-1, space.ndim) / spacing
        steps[run_starts[1:] - 1] = np.nan
        lengths = np.linalg.norm(steps, axis=1)
        rows = np.flatnonzero(np.isfinite(lengths))
        if not rows.size:
            raise ValueError(
                "Dynamics are learned from consecutive samples, but every run has just 1 sample with a known "
                "y. Give each run's rows the same value in groups, or pass dynamics=RandomWalk(sd)."
            )
        local = lengths[rows] <= max(5 * np.quantile(lengths[rows], 0.95), 3)
        jump = (np.count_nonzero(~local) + 1) / (rows.size + 2)
        steps[rows[~local]] = np.nan
        steps, persistent = _velocities(steps)
        rows = np.flatnonzero(~np.isnan(steps.sum(axis=1)))
        steps, chained = steps[rows], np.diff(rows) == 1

        mode = _cluster(steps, _MOST_STATES // space.size if persistent or _heavy_tailed(steps) else 1)
        n_modes, share = mode.max() + 1, np.bincount(mode) / len(mode)
        drift = np.array([steps[mode == m].mean(axis=0) for m in range(n_modes)])
        sd = np.array([steps[mode == m].std(axis=0) for m in range(n_modes)])
        switch = np.tile(n_modes * share / 2, (n_modes, 1))
        np.add.at(switch, (mode[:-1][chained], mode[1:][chained]), 1)

        visits = np.bincount(mode * space.size + space.index(path[rows + 1]), minlength=n_modes * space.size)
        widths = [0, *(n / 24 for n in space.shape)]
        edges = ["constant", *("wrap" if axis.period else "constant" for axis in space.axes)]
        visits = gaussian_filter(visits.reshape(n_modes, *space.shape) / len(mode), widths, mode=edges)
        preference = visits.reshape(n_modes, -1) + 0.1 * share[:, None] / space.size
        switch /= switch.sum(axis=1, keepdims=True)
        return cls(drift * spacing, sd * spacing, switch, preference / preference.sum(axis=0), float(jump))

    def motion(self, space: Grid, prior: Floats, floor: float = FLOOR) -> Motion:
        """The transition on a grid, steered so that in the long run it visits points as ``prior`` does."""
        if self.preference.shape[1] != space.size:
            raise ValueError(f"This walk was learned on {self.preference.shape[1]} points, not on {space}.")
        kernels = [
            [_drifting_weights(*along) for along in zip(space.axes, drift, sd, strict=True)]
            for drift, sd in zip(self.drift, self.sd, strict=True)
        ]
        steps = convolution(space, kernels, self.switch, 1e-6 * self.jump / space.size)
        occupancy = self.preference * prior
        wanted = occupancy + 1e-6 * occupancy.max()
        arrive = np.sqrt(wanted / wanted.sum(axis=1, keepdims=True))
        # One round of iterative proportional fitting, held back since no mode can enter at its own far end.
        reached = arrive * steps.apply(wanted / steps.transposed.apply(arrive))
        arrive *= np.clip(wanted / reached, 0.03, 30)
        steps = steps._replace(arrive=arrive / arrive.max())
        return steps.with_jumps(self.jump, occupancy, occupancy, floor)

    def __repr__(self) -> str:
        return f"<SwitchingWalk of {len(self.drift)} mode{'s' * (len(self.drift) > 1)}, jump={self.jump:.2g}>"


def _drifting_weights(axis: Axis, drift: float, sd: float) -> Floats:
    """As `step_weights`, in the space's units, with the drift shared between two whole steps."""
    whole, part = divmod(drift / axis.step, 1)
    weights = step_weights(axis, np.sqrt(max((sd / axis.step) ** 2 - part * (1 - part), 1e-4)))
    moves = offsets(axis)
    return np.interp(moves - (whole + part), moves, weights, 0, 0, axis.n if axis.period else None)


def _velocities(steps: Floats) -> tuple[Floats, bool]:
    """The steps, averaged over the window in which one best predicts the next, and whether any does.

    Tracking that jitters, or that is slower than the bins, hides momentum from single steps.
    """
    best, highest = steps, _PERSISTENT
    for window in 1, 2, 4, 8, 16:
        average = convolve1d(steps, np.full(window, 1 / window), axis=0, mode="constant", cval=np.nan)
        pairs = np.stack([average[:-window], average[window:]])
        pairs = pairs[:, ~np.isnan(pairs.sum(axis=(0, 2)))]
        if pairs.shape[1] < 50 * window**2:
            break
        before, after = pairs - pairs.mean(axis=(0, 1))
        correlation = ((before * after).mean(axis=0) / ((before**2).mean(axis=0) + 1e-12)).max()
        if correlation > highest:
            best, highest = average, correlation
    return best, highest > _PERSISTENT


def _heavy_tailed(steps: Floats) -> bool:
    usual, large = np.quantile(np.abs(steps - steps.mean(axis=0)), [0.5, 0.98], axis=0)
    return bool((large > 5 * usual).any())  # 3.4 for a Gaussian


def _cluster(steps: Floats, most: int) -> Indices:
    """A mode for each step."""
    some = steps[:: len(steps) // 10_000 + 1].round(6)
    n_modes = min(4 * steps.shape[1] + 1, len(steps) // _STEPS_PER_MODE, len(np.unique(some, axis=0)), most)
    if n_modes < 2:
        return np.zeros(len(steps), dtype=np.intp)
    from sklearn.cluster import KMeans

    modes = KMeans(n_modes, n_init=1, random_state=0).fit(some).predict(steps)
    return np.unique(modes, return_inverse=True)[1]
