"""Dynamics: the chance of each point in the next time bin, given the point in this one."""

import math
from copy import copy
from functools import reduce
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.linalg import matrix_power
from sklearn.base import BaseEstimator
from sklearn.utils import gen_batches

from ..core.categories import Categories
from ..core.checks import Floats, as_floats, check_count, check_number, check_range, listed
from ..core.grids import Axis, Grid, check_grid
from ..core.mazes import Maze
from ..core.parallel import tile_rows
from ..core.spaces import MAX_PAIRED_POINTS, Space
from .grid_chain import FLOOR, GridChain, offsets

_ROUNDING = 1e-5  # by which a row's sum may miss 1: float32's passes, and a slow chain's transpose doesn't


@runtime_checkable
class Dynamics(Protocol):
    """Any object with `transition_matrix`. There is no need to inherit from this.

    It may also have ``n_regimes``, for a state that is a regime (a kind of movement) as well as a point. The
    state ``regime * points + point`` then has a row and a column. All regimes are equally likely at the start
    of a run, and results are summed over them.

    A step is one bin, whatever its width. Dynamics that hold per second also have ``bin_width``, the seconds
    in their own step, and ``rescaled(n_steps, space)``, which gives the dynamics of a bin that many times as
    wide.

    Examples
    --------
    >>> class Onward:
    ...     def transition_matrix(self, space):  # stay, or take one step around a circle
    ...         stay = np.eye(space.size)
    ...         return 0.7 * stay + 0.3 * np.roll(stay, 1, axis=1)
    >>> isinstance(Onward(), Dynamics)
    True
    """

    def transition_matrix(self, space: Space) -> Any:
        """``matrix[i, j] = p(next point j | now point i)``: (points, points), dense or SciPy sparse."""
        ...


class Transitions(BaseEstimator):
    """Dynamics that are given as a matrix. A move whose chance is zero never happens.

    Parameters
    ----------
    matrix : (points, points) array_like or SciPy sparse matrix
        ``matrix[i, j]`` is the chance of point ``j`` in the next bin, given point ``i`` now, so each row sums
        to 1. Classes come in the order of the decoder's ``classes_``, or by label in a DataFrame.
    bin_width : float, optional
        The seconds in that step. Bins of another width then get the same rates of change per second.

    Examples
    --------
    >>> import popcode as pc
    >>> single = pc.ContinuousDecoder.from_tuning_curves([[1.0, 4.0]], pc.Line(0, 1, 2))
    >>> one_way = Transitions([[0.9, 0.1], [0, 1]])
    >>> pc.SequenceDecoder.from_parts(single, one_way).most_likely_path([[0], [1], [6], [0], [5]])
    array([0., 0., 1., 1., 1.])
    """

    bin_width: float | None = None

    def __init__(self, matrix: Any, *, bin_width: float | None = None) -> None:
        self.matrix = matrix
        self.bin_width = bin_width
        check_transitions("matrix", matrix)

    def rescaled(self, n_steps: float, space: Space) -> "Transitions":
        """The transitions over ``n_steps`` of these, which may be a fraction."""
        part, n_parts = split_steps(checked_matrix(self, space)[0], n_steps)
        power = matrix_power if sparse.issparse(part) else np.linalg.matrix_power
        return Transitions(power(part, n_parts))

    def transition_matrix(self, space: Space) -> Any:
        """The matrix, in the order of the space's points."""
        if not (isinstance(self.matrix, pd.DataFrame) and isinstance(space, Categories)):
            return self.matrix
        labels, (rows, columns) = space.points.tolist(), self.matrix.axes
        if set(rows) == set(columns) == set(labels):
            return self.matrix.reindex(index=labels, columns=labels)
        if isinstance(rows, pd.RangeIndex) and isinstance(columns, pd.RangeIndex):
            return self.matrix
        raise ValueError(
            f"matrix must have the labels {listed(labels)} on its rows and its columns, but has "
            f"{listed(rows)} and {listed(columns)}."
        )


class RandomWalk(BaseEstimator):
    """Gaussian steps, with a chance of a jump to anywhere.

    The chance of a step is proportional to ``exp(-distance² / (2 sd²))``, by the space's own distance, and
    sums to 1 over its points. An ``sd`` under half the points' spacing moves to a neighbor just often enough
    to keep its variance.

    Parameters
    ----------
    sd : float or, on a grid, one for each axis
        The standard deviation of one bin's step, in the space's units.
    jump : float
        The chance, in each bin, of landing on any point with equal probability.
    bin_width : float, optional
        The seconds in the bin that ``sd`` and ``jump`` are for. Bins of another width then get the same
        variance and jumps per second. By default they hold for a bin of any width.

    Examples
    --------
    >>> import popcode as pc
    >>> RandomWalk(1.0).transition_matrix(pc.Line(0, 2, 3)).round(2)
    array([[0.57, 0.35, 0.08],
           [0.27, 0.45, 0.27],
           [0.08, 0.35, 0.57]])
    >>> RandomWalk(5.0, jump=0.01).sample(pc.Circle(360), 1000, random_state=0).shape
    (1000,)
    """

    bin_width: float | None = None

    def __init__(self, sd: ArrayLike, jump: float = 0.0, *, bin_width: float | None = None) -> None:
        self.sd = sd
        self.jump = jump
        self.bin_width = bin_width
        self._checked()

    def rescaled(self, n_steps: float, space: Space) -> Self:
        """The walk over ``n_steps`` of this one's, which may be a fraction."""
        walk, (sd, jump) = copy(self), self._checked(space)
        walk.sd, walk.jump, walk.bin_width = sd * n_steps**0.5, 1 - (1 - jump) ** n_steps, None
        return walk

    def transition_matrix(self, space: Space) -> Floats:
        """``matrix[i, j] = p(next point j | now point i)``. Decoding on a grid never builds it."""
        sds, jump = self._checked(space)
        if space.size > MAX_PAIRED_POINTS and not isinstance(space, Maze):
            raise ValueError(
                f"A walk's matrix can have {MAX_PAIRED_POINTS:,} points, but the space has {space.size:,}."
            )
        parts = space.axes if isinstance(space, Grid) else [space]
        steps = [gaussian_steps(each.distances, sd) for each, sd in zip(parts, sds, strict=True)]
        return (1 - jump) * reduce(np.kron, steps) + max(jump / space.size, FLOOR)  # type: ignore[arg-type]

    def on_grid(self, space: Grid, prior: Floats, floor: float = FLOOR) -> GridChain:
        """`transition_matrix` as convolutions, in which no move has a chance under ``floor``."""
        sds, jump = self._checked(space)
        kernels = [gaussian_kernel(axis, sd) for axis, sd in zip(space.axes, sds, strict=True)]
        cutoff = max(floor, 1e-12 * jump / space.size)  # a jump is far likelier than such a step
        steps = GridChain.convolving(space, [kernels], np.ones((1, 1)), cutoff)
        return steps.with_jumps(jump, np.full((1, space.size), 1 / space.size), prior[None], floor)

    def sparse_steps(self, space: Space, cutoff: float) -> list[Any]:
        """Sparse matrices, one for each axis, whose product is a step, less chances under ``cutoff``."""
        factors, shape = [], space.shape if isinstance(space, Grid) else (space.size,)
        parts = space.axes if isinstance(space, Grid) else [space]
        for k, (part, sd) in enumerate(zip(parts, self._checked(space)[0], strict=False)):
            tiles = (
                gaussian_steps(part.distances[rows], sd)
                for rows in gen_batches(part.size, tile_rows(part.size))
            )
            step = sparse.vstack([sparse.csr_array(each * (each >= cutoff)) for each in tiles])
            before, after = (sparse.eye_array(math.prod(each)) for each in (shape[:k], shape[k + 1 :]))
            factors.append(sparse.kron(sparse.kron(before, step, "coo"), after, "coo"))
        return factors

    def sample(self, space: Space, n_steps: int, *, random_state: Any = None) -> Floats:
        """A path on a grid, (n_steps,) or (n_steps, dims), that starts anywhere and bounces off its ends."""
        space, rng = check_grid(space, "Sampling a random walk"), np.random.default_rng(random_state)
        sd, jump = self._checked(space)
        shape = check_count("n_steps", n_steps), space.ndim
        walk = rng.normal(0, sd, shape).cumsum(axis=0)
        last_jump = np.maximum.accumulate(np.arange(n_steps) * (rng.random(n_steps) < jump))
        spans = [axis.period or axis.step * (axis.n - 1) for axis in space.axes]
        path = walk + (rng.random(shape) * spans - walk)[last_jump]
        for column, axis, span in zip(path.T, space.axes, spans, strict=True):
            column[:] = column % span if axis.period else axis.start + span - abs(column % (2 * span) - span)
        return space.from_columns(path)

    def _checked(self, space: Space | None = None) -> tuple[Floats, float]:
        """An sd for each axis of the space, and the jump."""
        sd = check_range("sd", self.sd, 0)
        n_axes = sd.size if space is None else len(space.shape)
        if sd.shape not in ((), (n_axes,)):
            raise ValueError(
                f"sd must be one number or, on a grid, one for each axis, but has shape {sd.shape}."
            )
        return np.full(n_axes, sd), check_number("jump", self.jump, 0, 1)


def is_gaussian(dynamics: Any) -> bool:
    """Whether these are a `RandomWalk`, and not a subclass that has a matrix of its own."""
    return getattr(type(dynamics), "transition_matrix", None) is RandomWalk.transition_matrix


def split_steps(matrix: Any, n_steps: float) -> tuple[Any, int]:
    """``n_steps`` of a transition matrix as equal parts of at most one step: a part's matrix, and how many.

    A share of a step makes each move with that share of its chance. Unlike a matrix root, this always exists.
    """
    n_parts = math.ceil(n_steps)
    share, stay = (
        n_steps / n_parts,
        (sparse.eye_array if sparse.issparse(matrix) else np.eye)(matrix.shape[0]),
    )
    return share * matrix + (1 - share) * stay, n_parts


def gaussian_steps(distances: Floats, sd: float) -> Floats:
    """The chance of a step over each of the distances in a row, which sums to 1."""
    spacing = np.where(distances > 0, distances, np.inf).min(axis=-1, keepdims=True)
    with np.errstate(all="ignore"):
        # The density at the points would all but freeze a slow walk. Each of two neighbors gets the chance
        # share / 2 instead, which keeps the variance.
        share = (sd / spacing) ** 2
        decay = np.where(share >= 0.25, 0.5 / share, np.log(2 / share - 2))
        weights = np.exp(-decay * (distances / spacing) ** 2)
    weights = np.where(distances == 0, 1, np.nan_to_num(weights))  # NaN where no other point can be reached
    return weights / weights.sum(axis=-1, keepdims=True)


def gaussian_kernel(axis: Axis, sd: float) -> Floats:
    """The chance of each of an axis's `offsets`."""
    return gaussian_steps(np.abs(offsets(axis)) * axis.step, sd)


def checked_matrix(dynamics: Dynamics, space: Space) -> tuple[Any, int]:
    """The transition matrix of any dynamics, as a float64 array or CSR matrix, and its number of regimes."""
    name, n_regimes = type(dynamics).__name__, check_count("n_regimes", getattr(dynamics, "n_regimes", 1))
    matrix = check_transitions(f"The matrix of {name}", dynamics.transition_matrix(space))
    if matrix.shape[0] != n_regimes * space.size:
        raise ValueError(
            f"The matrix of {name} must have a row and a column for each of the {space.size:,} points of "
            f"{space}{f', in each of {n_regimes} regimes' * (n_regimes > 1)}, but has shape {matrix.shape}."
        )
    return matrix, n_regimes


def check_transitions(name: str, given: Any) -> Any:
    """A copy of a square matrix of probabilities whose rows sum to 1."""
    matrix = given if sparse.issparse(given) else as_floats(name, given)
    if matrix.ndim != 2 or not 0 < matrix.shape[0] == matrix.shape[1]:
        raise ValueError(f"{name} must be square, (points, points), but has shape {matrix.shape}.")
    if sparse.issparse(matrix):
        matrix = sparse.csr_array(matrix, copy=True)
        matrix.sum_duplicates()
        matrix.data = check_range(name, matrix.data, 0)
    else:
        matrix = check_range(name, matrix, 0).copy()
    totals = matrix.sum(axis=1)
    if abs(totals[worst := np.abs(totals - 1).argmax()] - 1) > _ROUNDING:
        by_column = np.abs(matrix.sum(axis=0) - 1).max() <= _ROUNDING
        raise ValueError(
            f"{name} must hold p(next j | now i) at [i, j], so each row sums to 1, but row {worst} sums to "
            f"{totals[worst]:g}. {'Its columns do: transpose it' if by_column else 'Divide each by its sum'}."
        )
    return matrix
