"""The moving-state model: a random walk whose step costs a few operations for each state.

Neighboring points, d apart, are joined with the weight sd² / (2 d²). With that graph's Laplacian L, a step is

    p(next j | now i) = (I + L)⁻¹[i, j]

On a line its lengths fall off exponentially, with the standard deviation sd, so one sd suits slow and fast
replay alike. It turns back at walls, and favors no place. In a plane it is taken along each axis in turn.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import splu

from ..core.arena import Arena
from ..core.checks import Floats, Indices
from ..core.directed import DirectedTrack
from ..core.grids import Axis, Grid
from ..core.spaces import Space
from ..core.track import Track

_STEP_IN_10_MS = 0.06  # of the space's extent: 12 cm on a track of 2 m, where replay covers 5 to 20 cm


class Walk(NamedTuple):
    """A step, as the eliminations that solve ``(I + L) next = now`` in place. See `kernels.replay`."""

    pairs: Indices
    weights: Floats

    @classmethod
    def on(cls, space: Space, bin_width: float, sd: float | None = None) -> "Walk":
        """The walk with steps of ``sd``. By default their variance is in proportion to ``bin_width``."""
        solves = [_eliminations(each) for each in laplacians(space, bin_width, sd)]
        return cls(*map(np.concatenate, zip(*solves, strict=True)))


def extent(space: Space) -> float:
    """A circle's period, a track's longest route, or the greatest distance between two points."""
    if isinstance(space, Axis):
        return space.period or space.step * (space.n - 1)
    if isinstance(space, Track):
        return max(route.length for route in space.routes)
    return float(space.distances.max())


def laplacians(space: Space, bin_width: float, sd: float | None = None) -> list[sparse.sparray]:
    """L, (points, points), for each axis."""
    if isinstance(space, DirectedTrack):
        joins = _joins(space.track, bin_width, sd)[0]
        same, other = joins * space.keeps_direction, joins * ~space.keeps_direction
        return [csgraph.laplacian(sparse.block_array([[same, other], [other, same]]))]
    return [csgraph.laplacian(joins) for joins in _joins(space, bin_width, sd)]


def _joins(space: Space, bin_width: float, sd: float | None) -> list[sparse.sparray]:
    """For each axis, the weights between neighbors."""

    def join(size: int, a: Indices, b: Indices, distance: Floats | float, whole: Space) -> sparse.sparray:
        step = sd or _STEP_IN_10_MS * extent(whole) * (bin_width / 0.01) ** 0.5
        one_way = sparse.csr_array((np.full(len(a), (step / distance) ** 2 / 2), (a, b)), (size, size))
        return one_way + one_way.T

    if isinstance(space, Grid):
        number, joins = np.arange(space.size).reshape(space.shape), []
        for k, axis in enumerate(space.axes):
            ticks = np.arange(axis.n if axis.period else axis.n - 1)
            a, b = number.take(ticks, k).ravel(), number.take(ticks + 1, k, mode="wrap").ravel()
            joins.append(join(space.size, a, b, axis.step, axis))
        return joins
    distances = space.distances
    if isinstance(space, Track | Arena):
        reach = 1.001 * space.spacing
    else:
        reach = 1.2 * csgraph.minimum_spanning_tree(distances).max()
    a, b = np.nonzero(np.triu((distances > 0) & (distances <= reach)))
    axis_of = space.points[a, 0] == space.points[b, 0] if isinstance(space, Arena) else np.zeros(len(a))
    by_axis = [(a[axis_of == k], b[axis_of == k]) for k in np.unique(axis_of)]
    return [join(space.size, a, b, distances[a, b], space) for a, b in by_axis]


def _eliminations(laplacian: sparse.sparray) -> tuple[Indices, Floats]:
    """With I + L = F D Fᵀ: substitute forward through F, and then backward through D Fᵀ."""
    system = sparse.csc_array(sparse.eye_array(laplacian.shape[0]) + laplacian)
    factors = splu(system, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    below = sparse.tril(factors.L, -1, "csc").tocoo()  # column by column
    i, j, take = below.row, below.col, -below.data
    scale, every = 1 / factors.U.diagonal(), np.arange(system.shape[0])

    # A state is divided by D in its first backward elimination, or by itself if it has none.
    keep = np.where(np.append(j[1:] != j[:-1], True), scale[j], 1)
    alone = np.setdiff1d(every, j)
    targets, sources = np.r_[i, alone, j[::-1]], np.r_[j, alone, i[::-1]]
    keeps, takes = np.r_[np.ones(len(i)), scale[alone], keep[::-1]], np.r_[take, 0 * alone, take[::-1]]
    state = np.argsort(factors.perm_c)
    return np.column_stack([state[targets], state[sources]]), np.column_stack([keeps, takes])
