"""A walk with momentum on a track: the animal has a direction and a speed, and keeps them for a while."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from ..core.checks import Floats, Indices
from ..core.directed import DirectedTrack, Movement
from ..core.grids import Line
from ..core.spaces import Space
from ..core.track import Track
from .grid_chain import offsets
from .momentum import drifting_kernel
from .sparse_chain import Factors, SparseChain, change_of_regime

# Where the regime changes is smoothed from coarse to fine, over these shares of the greatest distance.
_WIDTHS = (0.08, 0.02)
_PRIOR_STEPS = 5.0  # of the coarser estimate, which a place with few steps keeps
_LEAST_STEP = 1e-6  # a rarer one is a jump
_CLEAR = 0.05  # of the greatest distance: so far into an arm, the animal has chosen it


@dataclass(frozen=True, eq=False, repr=False)
class TrackWalk:
    """What a `SequenceDecoder` learns from a path on a track, as its ``dynamics_``.

    The regime ``2 × speed + backward`` is a speed and a direction, as in a `DirectedTrack`. In each bin the
    regime may change, and the animal then goes on by its speed.

    Attributes
    ----------
    drift, sd : (speeds,) arrays
        The mean and standard deviation of a step in the direction of travel, in the track's units.
    switch : (regimes, regimes, points) array
        At each point, the chance that one regime (the first axis) is followed by another.
    choices : (2 × arms, 2 × arms) array
        How often one arm (the row) was followed by another. Arms count forward, and then backward.
    preference : (regimes, points) array
        The chance of each regime at each point.
    jump : float
        The chance, in each bin, of starting anew from the prior.
    bin_width : float or None
        The seconds in the bins that all this was learned on, if that is known.
    repeats : int
        How many such steps make a bin.
    """

    drift: Floats
    sd: Floats
    switch: Floats
    choices: Floats
    preference: Floats
    jump: float
    bin_width: float | None = None
    repeats: int = 1

    @classmethod
    def from_movement(cls, track: Track, movement: Movement, points: Indices, jump: float) -> "TrackWalk":
        """Learn from consecutive rows, with the point of each."""
        space, rows = DirectedTrack(track, movement.n_speeds), np.flatnonzero(movement.is_onward)
        speed, direction, n_regimes = movement.speed[rows + 1], movement.direction, 2 * movement.n_speeds
        # The next row's direction, counted as this row's arm counts it.
        following = np.where(movement.leaves[rows] * movement.arrives[rows] < 0, -1, 1) * direction[rows + 1]
        now, then = 2 * movement.speed[rows] + (direction[rows] < 0), 2 * speed + (following < 0)
        counts = np.zeros((n_regimes, n_regimes, track.size))
        np.add.at(counts, (now, then, points[rows]), 1)
        switch, preference = _smoothed_shares(space, counts)

        steps, n_steps = (
            movement.arrives[rows] * direction[rows + 1],
            np.bincount(speed, None, space.n_speeds),
        )
        drift = np.bincount(speed, steps, space.n_speeds) / np.maximum(n_steps, 1)
        variance = np.bincount(speed, (steps - drift[speed]) ** 2, space.n_speeds) / np.maximum(n_steps, 1)
        return cls(drift, np.sqrt(variance), switch, _count_choices(track, points, rows), preference, jump)

    def rescaled(self, n_steps: float, space: Space) -> "TrackWalk":
        """The walk over ``n_steps`` of this one's, which may be a fraction."""
        repeats = int(np.ceil(n_steps * self.repeats))
        share, stay = n_steps * self.repeats / repeats, np.eye(len(self.switch))[..., None]
        return replace(
            self,
            drift=self.drift * share,
            sd=self.sd * share**0.5,
            switch=share * self.switch + (1 - share) * stay,
            jump=1 - (1 - self.jump) ** n_steps,
            bin_width=None,
            repeats=repeats,
        )

    def chain(self, space: Space, prior: Floats) -> SparseChain:
        """The transition, with runs and jumps that start from ``prior``."""
        if not isinstance(space, Track) or (space.size, 2 * len(space.arms)) != (
            self.preference.shape[1],
            len(self.choices),
        ):
            raise ValueError(
                f"This walk was learned on a track of {len(self.choices) // 2} arms and "
                f"{self.preference.shape[1]} points, not on {space}."
            )
        onward = _onward(space, self.choices)
        moves = [_move(space, onward, drift, sd) for drift, sd in zip(self.drift, self.sd, strict=True)]
        factors = Factors([change_of_regime(self.switch, space.size), sparse.block_diag(moves)], self.repeats)
        occupancy = self.preference * prior
        return SparseChain.of(factors, len(self.switch)).with_jumps(self.jump, occupancy, occupancy)

    def __repr__(self) -> str:
        return f"<TrackWalk of {len(self.drift)} speeds each way, jump={self.jump:.2g}>"


def _smoothed_shares(space: DirectedTrack, counts: Floats) -> tuple[Floats, Floats]:
    """``switch`` and ``preference``, from the number of steps between regimes at each point."""
    n_speeds, n_points = space.n_speeds, space.track.size
    # By the next speed, whether the animal turns, and then the state that it is in. Turning is the same thing
    # on every arm, whichever way the arm is counted.
    by_turn = counts.reshape(n_speeds, 2, n_speeds, 2, n_points).transpose(2, 3, 0, 1, 4).copy()
    by_turn[:, :, :, 1] = by_turn[:, ::-1, :, 1].copy()
    visits, speeds = by_turn.sum(axis=(0, 1)), np.arange(n_speeds)
    switch = by_turn.sum(axis=(3, 4), keepdims=True) + 0.1
    switch[speeds, 0, speeds] += 1
    switch /= switch.sum(axis=(0, 1))
    preference = (visits.sum(axis=(1, 2), keepdims=True) + 1) / (visits.sum() + n_speeds) / 2
    for width in _WIDTHS:
        blur = space.blur(
            np.exp(-0.5 * np.minimum(space.track.distances / space.track.extent / width, 10) ** 2)
        )
        switch = blur(by_turn) + _PRIOR_STEPS * switch
        switch /= switch.sum(axis=(0, 1))
        preference = blur(visits) + _PRIOR_STEPS * preference
        preference /= preference.sum(axis=(0, 1))
    switch[:, :, :, 1] = switch[:, ::-1, :, 1].copy()
    return switch.transpose(2, 3, 0, 1, 4).reshape(counts.shape), preference.reshape(-1, n_points)


def _count_choices(track: Track, points: Indices, rows: Indices) -> Floats:
    """Which arm followed which, in ``rows`` that lead on to the next. Dithering at a junction is none."""
    n_arms, (arm, along) = len(track.arms), (each[points[rows]] for each in track.places)
    lengths = np.array([each.length for each in track.arms])[arm]
    is_clear = np.minimum(along, lengths - along) >= np.minimum(_CLEAR * track.extent, lengths / 4)
    stretch, arm, along = (each[is_clear] for each in (rows - np.arange(len(rows)), arm, along))
    before = np.flatnonzero((np.diff(arm) != 0) & (np.diff(stretch) == 0))
    _, leaves, arrives = track.between(arm[before], along[before], arm[before + 1], along[before + 1])
    choices = np.zeros((2 * n_arms, 2 * n_arms))
    np.add.at(choices, (arm[before] + n_arms * ~leaves, arm[before + 1] + n_arms * ~arrives), 1)
    return choices


def _onward(track: Track, choices: Floats) -> sparse.csr_array:
    """The chance of the next point of the `DirectedTrack`, without turning around. An end leads to itself."""
    space, ways = DirectedTrack(track), track.arms + [each.reversed() for each in track.arms]
    points, chances = [space.along(way) for way in ways], sparse.lil_array((space.size, space.size))
    for k, (way, own) in enumerate(zip(ways, points, strict=True)):
        chances[own[:-1], own[1:]] = 1
        back = (k + len(track.arms)) % len(ways)
        exits = [j for j, other in enumerate(ways) if other.nodes[0] == way.nodes[-1] and j != back]
        counts = choices[k, exits] + 1 if exits else np.ones(1)
        chances[own[-1], [points[j][0] for j in exits] or own[-1:]] = counts / counts.sum()
    return chances.tocsr()


def _move(track: Track, onward: Any, drift: float, sd: float) -> Any:
    """One speed's step on the `DirectedTrack`: a Gaussian number of points onward, or back."""
    sizes, own = np.unique(np.tile(track.cell_sizes, 2), return_inverse=True)
    n = int((abs(drift) + 6 * sd) / track.cell_sizes.mean()) + 3
    lines = [Line(0, size * (n - 1), n) for size in sizes]
    chances = np.array([drifting_kernel(line, np.clip(drift, -line.high, line.high), sd) for line in lines])
    chances = np.where(chances < _LEAST_STEP, 0, chances / chances.sum(axis=1, keepdims=True))[own]
    turned = np.roll(np.arange(2 * track.size), track.size)
    move = sparse.diags_array(chances[:, offsets(lines[0]) == 0][:, 0])
    for one, by_count in (onward, chances[:, n:]), (onward[turned][:, turned], chances[:, n - 2 :: -1]):
        many = one
        for chance in by_count.T:
            move, many = move + sparse.diags_array(chance) @ many, many @ one
    return move
