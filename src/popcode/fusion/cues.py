"""From the cues that a user gives to the forms that the models work on."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.estimate import Estimate
from ..core.grids import Grid, check_grid
from ..core.posterior import Posterior
from ..core.spaces import Space, check_space
from .gaussian import GaussianCues
from .grid import GridCues

Single = Estimate | Posterior
Cue = Single | tuple[Single, ...]
Cues = GaussianCues | GridCues


def read_cues(cues: Sequence[Cue], space: Space | None, ndim: int = 1) -> list[Cues]:
    """The cues along each independent dimension or grid, all for the same trials.

    A dimension is on a grid if any cue's is. ``space`` is the grid of the first. Plain estimates have
    ``ndim`` dimensions along their last axis.
    """
    if space is None and ndim > 1 and all(isinstance(cue, Estimate) for cue in cues):
        cues = [_by_axis(cue, ndim) for cue in cues]
    split = [cue if isinstance(cue, tuple) else (cue,) for cue in cues]
    for each in (each for cue in split for each in cue or [cue]):
        if not isinstance(each, Single):
            raise ValueError(
                "A cue must be an Estimate(mean, sd) or a Posterior, or a tuple of those with one for each "
                f"dimension, but got {type(each).__name__}."
            )
    if len(lengths := {len(cue) for cue in split}) > 1:
        raise ValueError(f"Every cue needs the same dimensions, but they come in {sorted(lengths)} parts.")
    parts = list(zip(*split, strict=True))
    grids = [_shared_grid(part, None if k else space) for k, part in enumerate(parts)]
    shape = _trials(
        [_shape(cue, grid) for part, grid in zip(parts, grids, strict=True) for cue in part], grids
    )
    return [
        GaussianCues(part, shape) if grid is None else GridCues(part, grid, shape)
        for part, grid in zip(parts, grids, strict=True)
    ]


def _by_axis(cue: Any, ndim: int) -> tuple[Estimate, ...]:
    _check_last_axis(cue, ndim)
    return tuple(Estimate(cue.mean[..., axis], cue.sd[..., axis]) for axis in range(ndim))


def _check_last_axis(cue: Estimate, ndim: int) -> None:
    if cue.mean.shape[-1:] != (ndim,):
        raise ValueError(
            f"An Estimate in {ndim} dimensions must have shape (trials, {ndim}), but has {cue.mean.shape}."
        )


def _shared_grid(cues: Sequence[Single], space: Space | None) -> Grid | None:
    spaces = [cue.space for cue in cues if isinstance(cue, Posterior)]
    spaces += [] if space is None else [check_space(space)]
    if any(each != spaces[0] for each in spaces):
        raise ValueError(
            f"The cues must share one grid, but got {' and '.join(sorted(set(map(repr, spaces))))}."
        )
    return check_grid(spaces[0], "Combining cues") if spaces else None


def _shape(cue: Single, grid: Grid | None) -> tuple[int, ...]:
    """The shape of a cue's trials."""
    if isinstance(cue, Posterior):
        return (len(cue),)
    if grid is None or grid.ndim == 1:
        return cue.mean.shape
    _check_last_axis(cue, grid.ndim)
    return cue.mean.shape[:-1]


def _trials(shapes: list[tuple[int, ...]], grids: list[Grid | None]) -> tuple[int, ...]:
    if all(grid is None for grid in grids):
        try:
            return np.broadcast_shapes(*shapes)
        except ValueError:
            raise ValueError(f"The cues must broadcast together, but have the shapes {shapes}.") from None
    if len(widest := max(shapes, key=len)) > 1:
        raise ValueError(f"An Estimate on a grid must have shape (trials,), but has {widest}.")
    lengths = [shape[0] if shape else 1 for shape in shapes]
    if len(set(lengths) - {1}) > 1:
        raise ValueError(f"The cues must have the same number of trials, or one, but have {lengths}.")
    return np.broadcast_shapes(*lengths)


def random_generator(random_state: Any, cues: Cues) -> np.random.Generator:
    """The generator for a model's draws on these cues.

    An integer seed is mixed with the first trial's cues, or trials combined one at a time would all get the
    same draw.
    """
    if not isinstance(random_state, int | np.integer):
        return np.random.default_rng(random_state)
    arrays = cues.log_likelihoods if isinstance(cues, GridCues) else [x for cue in cues.columns for x in cue]
    return np.random.default_rng([int(random_state), *(zlib.crc32(each[:1].tobytes()) for each in arrays)])
