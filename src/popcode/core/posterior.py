"""A probability distribution over a space, for each sample."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr

from . import naive_bayes
from .checks import Floats, Indices, as_floats, check_number, check_prior, check_range
from .naive_bayes import safe_log
from .parallel import allocate, run_tiles, tile_rows
from .spaces import TIE, Space, check_space


def check_log_likelihood(log_likelihood: ArrayLike, space: Space, n_rows: int | None = None) -> Floats:
    """A user's log-likelihoods as (samples, points)."""
    logs = as_floats("log_likelihood", log_likelihood)
    if logs.shape == (space.size,) or logs.shape[1:] == space.shape:
        logs = logs.reshape(-1, space.size)
    if logs.shape[1:] != (space.size,) or n_rows not in (None, len(logs)):
        raise ValueError(
            f"log_likelihood must have shape ({n_rows or 'samples'}, {space.size}), but has {logs.shape}."
        )
    if not (worst := logs.max(initial=0)) < np.inf:
        raise ValueError(f"log_likelihood must be finite or -inf, but holds {worst}.")
    return logs


def mass_above(probability: Floats, index: Indices) -> Floats:
    """The mass of the points more probable than each row's ``index``, and of those as probable: (rows, 2)."""
    own = probability[np.arange(len(index)), index, None]
    above, at_least = (np.vecdot(probability, probability > level) for level in (own / TIE, own * TIE))
    return np.stack([above, at_least - above], axis=1)


def without_prior(probability: Floats, log_prior: Floats) -> Floats:
    """The log-likelihood behind a posterior, up to a constant in each row. -inf where the prior is zero."""
    log_likelihood = safe_log(probability)
    log_likelihood -= np.where(np.isfinite(log_prior), log_prior, 0)
    return log_likelihood


class Posterior:
    """A probability distribution over a space, for each sample.

    Get one from a decoder's ``posterior`` or from `from_likelihood` or `from_log_likelihood`. Summaries have
    the shape (samples,), or (samples, dims) on a product, are in the space's units, and are circular on a
    circle.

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
        given = check_log_likelihood(log_likelihood, check_space(space))
        log_prior = np.zeros(space.size) if prior is None else safe_log(check_prior(prior, space.size))
        kept, probability = allocate(*given.shape), allocate(*given.shape)

        def work(start: int, stop: int) -> None:
            kept[start:stop] = given[start:stop]
            naive_bayes.posterior(kept[start:stop], log_prior, probability[start:stop])

        run_tiles(work, len(given), tile_rows(space.size))
        return cls(space, probability, kept)

    @classmethod
    def from_likelihood(cls, likelihood: Any, X: Any, duration: ArrayLike | None = None) -> "Posterior":
        """Bayes' rule on what any `Likelihood` says about ``X``, with its ``prior_`` or a uniform one."""
        logs = likelihood.log_likelihood(X, duration=duration)
        return cls.from_log_likelihood(likelihood.space_, logs, getattr(likelihood, "prior_", None))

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
        return self._summary(self.space.mean)

    @cached_property
    def median(self) -> Floats:
        """The median along each axis."""
        return self._summary(self.space.median)

    @cached_property
    def mode(self) -> Floats:
        """The most probable point, or the middle of a flat peak."""
        return self._summary(self.space.mode)

    @cached_property
    def sd(self) -> Floats:
        """The standard deviation along each axis."""
        return self._summary(self.space.sd)

    @cached_property
    def entropy(self) -> Floats:
        """The entropy over the space's points in nats, (samples,)."""
        return self._summary(lambda probability: entr(probability).sum(axis=1))

    def interval(self, level: float = 0.9) -> tuple[Floats, Floats]:
        """The (low, high) ends of the central interval along each axis.

        On a circle the interval runs up from ``low``, so ``high < low`` where it crosses zero.
        """
        tail = (1 - check_number("level", level, 0, 1)) / 2
        low, high = (self._summary(partial(self.space.quantile, fraction=end)) for end in (tail, 1 - tail))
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
        return np.concatenate(run_tiles(work, len(self), 2 * tile_rows(self.space.size)) or [work(0, 0)])

    def _summary(self, summary: Callable[[Floats], Floats]) -> Floats:
        return self._by_tile(lambda start, stop: summary(self.probability[start:stop]))

    def _locate(self, y: ArrayLike) -> tuple[Indices, np.ndarray]:
        index, inside = self.space.locate(y)
        if len(index) not in (1, len(self)):
            raise ValueError(
                f"y must have a value for each of the {len(self)} samples, but has {len(index)}."
            )
        return (index, inside) if len(index) > 1 else (index.repeat(len(self)), inside.repeat(len(self)))

    def _masses(self, y: ArrayLike) -> tuple[Floats, Floats]:
        index, inside = self._locate(y)
        masses = self._by_tile(lambda a, b: mass_above(self.probability[a:b], index[a:b]))
        masses[~inside] = 2.0, 0.0
        return masses[:, 0], masses[:, 1]


def _likelihood_rows(posterior: Posterior, rows: Indices) -> Floats:
    return posterior.log_likelihood[rows]
