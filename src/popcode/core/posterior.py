"""Probabilities over a grid, one row for each sample."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import summaries
from .checks import Floats, Indices, as_floats, check_number, check_prior, check_range
from .parallel import run_tiles, tile_rows
from .results import allocate
from .softmax import normalize, safe_log
from .spaces import Line, Space, check_space

_CACHE_CELLS = 2**21


def without_prior(probability: Floats, log_prior: Floats) -> Floats:
    """The log-likelihood behind a posterior, up to a constant in each row. -inf where the prior is zero."""
    log_likelihood = safe_log(probability)
    log_likelihood -= np.where(np.isfinite(log_prior), log_prior, 0)
    return log_likelihood


class Posterior:
    """A probability distribution over a space, for each sample.

    Get one from a decoder's ``posterior`` or from `from_log_likelihood`. Summaries have the shape
    (samples,), or (samples, dims) on a product, are in the space's units, and are circular on a circle.

    Attributes
    ----------
    space : Space
    probability : (samples, points) array
        Each row sums to 1.

    Examples
    --------
    >>> import popcode as pc
    >>> post = Posterior.from_log_likelihood(pc.Line(0, 1, 2), [-2000, -2001])
    >>> post.probability.round(3)
    array([[0.731, 0.269]])
    """

    def __init__(
        self, space: Space, probability: Floats, log_likelihood: Floats | Callable[[], Floats] | None = None
    ) -> None:
        self.space = space
        self.probability = np.asarray(probability, dtype=np.float64)
        if self.probability.shape[1:] != (space.size,):
            raise ValueError(
                f"probability must have shape (samples, {space.size}), but has {self.probability.shape}."
            )
        self._log_likelihood = log_likelihood

    @classmethod
    def from_log_likelihood(
        cls, space: Space, log_likelihood: ArrayLike, prior: ArrayLike | None = None
    ) -> "Posterior":
        """Bayes' rule on (samples, points) log-likelihoods, with a (points,) prior or a uniform one."""
        given = as_floats("log_likelihood", log_likelihood)
        if given.shape[1:] == check_space(space).shape:
            given = given.reshape(-1, space.size)
        if given.ndim not in (1, 2) or given.shape[-1] != space.size:
            raise ValueError(
                f"log_likelihood must have shape (samples, {space.size}), but has {given.shape}."
            )
        given = given.reshape(-1, space.size)
        log_prior = np.zeros(space.size) if prior is None else safe_log(check_prior(prior, space.size))
        kept, probability = allocate(*given.shape), allocate(*given.shape)

        def work(start: int, stop: int) -> None:
            probability[start:stop] = kept[start:stop] = given[start:stop]
            if not (worst := kept[start:stop].max()) < np.inf:
                raise ValueError(f"log_likelihood must be finite or -inf, but holds {worst}.")
            normalize(probability[start:stop], log_prior)

        run_tiles(work, len(given), tile_rows(space.size))
        return cls(space, probability, kept)

    @property
    def log_likelihood(self) -> Floats:
        """The evidence without the prior, (samples, points), up to a constant in each row."""
        if self._log_likelihood is None:
            self._log_likelihood = safe_log(self.probability)
        elif callable(self._log_likelihood):
            self._log_likelihood = self._log_likelihood()
        return self._log_likelihood

    @cached_property
    def mean(self) -> Floats:
        """The estimate with the least squared error."""
        if isinstance(self.space, Line) and self.probability.size <= _CACHE_CELLS:
            return self.probability @ self.space.points  # too brief to wake our threads for, unlike BLAS's
        return self._summary(summaries.mean)

    @cached_property
    def median(self) -> Floats:
        """The median along each axis."""
        return self._summary(summaries.median)

    @cached_property
    def mode(self) -> Floats:
        """The most probable point, or the middle of a flat peak."""
        return self._summary(summaries.mode)

    @cached_property
    def sd(self) -> Floats:
        """The standard deviation along each axis."""
        return self._summary(summaries.sd)

    @cached_property
    def entropy(self) -> Floats:
        """The entropy over the grid's points in nats, (samples,)."""
        return self._by_tile(lambda start, stop: summaries.entropy(self.probability[start:stop]))

    def interval(self, level: float = 0.9) -> tuple[Floats, Floats]:
        """The (low, high) ends of the central interval along each axis.

        On a circle the interval runs up from ``low``, so ``high < low`` where it crosses zero.
        """
        tail = (1 - check_number("level", level, 0, 1)) / 2
        low, high = (self._summary(partial(summaries.quantile, fraction=end)) for end in (tail, 1 - tail))
        return low, high

    def contains(self, y: ArrayLike, level: float = 0.9) -> np.ndarray:
        """Whether each ``y`` is in the highest-probability region that holds ``level``, (samples,).

        The region is made of whole cells: those that bring its mass nearest to ``level``, and always the
        most probable one.
        """
        above, tied = self._masses(y)
        return (above == 0) | (above + tied / 2 <= check_number("level", level, 0, 1))

    def inclusion(self, y: ArrayLike, level: ArrayLike = 0.9) -> Floats:
        """As `contains`, but a cell on the region's border counts in part: (samples, *level.shape)."""
        levels = check_range("level", level, 0, 1)
        above, tied = (mass.reshape(-1, *[1] * levels.ndim) for mass in self._masses(y))
        return ((levels - above) / np.maximum(tied, 1e-300)).clip(0, 1)

    def coverage(self, y: ArrayLike, level: float = 0.9) -> float:
        """The mean `inclusion`. It equals ``level`` if the posterior is calibrated."""
        return float(self.inclusion(y, level).mean())

    def log_density(self, y: ArrayLike) -> Floats:
        """The log of the probability density at each ``y``, (samples,); -inf outside the space."""
        index, inside = self._locate(y)
        mass = self.probability.take(index + np.arange(0, self.probability.size, self.space.size))
        return safe_log(mass / self.space.cell_sizes.take(index) * inside)

    def __len__(self) -> int:
        return len(self.probability)

    def __getitem__(self, rows: Any) -> "Posterior":
        picked = np.atleast_1d(np.arange(len(self))[rows])
        return Posterior(self.space, self.probability[picked], partial(_likelihood_rows, self, picked))

    def __repr__(self) -> str:
        return f"<Posterior of {len(self):,} sample{'s' * (len(self) != 1)} on {self.space}>"

    def _by_tile(self, work: Callable[[int, int], Floats]) -> Floats:
        rows = tile_rows(self.space.size)
        parts = run_tiles(work, len(self), 8 * rows)
        return parts[0] if len(parts) == 1 else np.concatenate(parts or [work(0, 0)])

    def _summary(self, summary: Callable[[Space, Floats], Floats]) -> Floats:
        columns = self._by_tile(lambda start, stop: summary(self.space, self.probability[start:stop]))
        return self.space.from_columns(columns)

    def _locate(self, y: ArrayLike) -> tuple[Indices, np.ndarray]:
        index, inside = self.space.locate(y)
        if len(index) not in (1, len(self)):
            raise ValueError(
                f"y must have a value for each of the {len(self)} samples, but has {len(index)}."
            )
        return (index, inside) if len(index) > 1 else (index.repeat(len(self)), inside.repeat(len(self)))

    def _masses(self, y: ArrayLike) -> tuple[Floats, Floats]:
        index, inside = self._locate(y)
        masses = self._by_tile(lambda a, b: summaries.mass_above(self.probability[a:b], index[a:b]))
        masses[~inside] = 2.0, 0.0
        return masses[:, 0], masses[:, 1]


def _likelihood_rows(posterior: Posterior, rows: Indices) -> Floats:
    return posterior.log_likelihood[rows]
