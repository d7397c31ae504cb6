"""The boundary between neurons and inference.

A likelihood says how well each point of a space explains each row of activity. Posteriors, predictions,
sequences, streams and fusion are computed from that and a prior, and know nothing else about it.
"""

import threading
from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any, Protocol, TypeVar, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError
from sklearn.utils import indexable

from . import naive_bayes
from .activity import Activity, count_rows, durations_of, read_activity, take_rows
from .checks import Floats, Indices, check_option, check_prior, per_row
from .durations import duration_for
from .naive_bayes import safe_log
from .parallel import allocate
from .posterior import Posterior, check_log_likelihood, without_prior
from .spaces import ESTIMATES, Space, check_space

Method = TypeVar("Method")


@runtime_checkable
class Likelihood(Protocol):
    """Any object with ``space_`` and `log_likelihood`. There is no need to inherit from this.

    It may also have ``prior_``, a probability for each point. Without one, the prior is uniform.
    """

    space_: Space

    def log_likelihood(self, X: Any, duration: ArrayLike | None = None) -> Floats:
        """``log p(row | point)``, (samples, points), up to a constant in each row.

        Each row is scored by itself, so a long ``X`` may come in slices. ``duration`` is the rows' length in
        seconds, one number or one for each, or None if neither the caller nor ``X`` gave any.
        """
        ...


def check_likelihood(likelihood: Any, name: str = "likelihood") -> Any:
    """``likelihood``, if it is one."""
    can_score, kind = callable(getattr(likelihood, "log_likelihood", None)), type(likelihood).__name__
    if hasattr(likelihood, "fit") and not can_score:
        raise ValueError(
            f"{name} must give a likelihood over a space, as a ContinuousDecoder does, but a {kind} has no "
            "log_likelihood(X, duration)."
        )
    if not can_score or not hasattr(likelihood, "space_"):
        if hasattr(likelihood, "fit"):
            raise NotFittedError(f"{name} must be a fitted decoder, but this {kind} is not. Call fit first.")
        raise ValueError(
            f"{name} must be a fitted decoder, or any object with space_ and log_likelihood(X, duration), "
            f"but got {likelihood!r}."
        )
    check_space(likelihood.space_)
    return likelihood


def prior_of(likelihood: Likelihood) -> Floats:
    """A likelihood's ``prior_``, or the uniform prior."""
    prior, size = getattr(likelihood, "prior_", None), likelihood.space_.size
    return np.full(size, 1 / size) if prior is None else check_prior(prior, size)


def takes_tiles(log_likelihood: Method) -> Method:
    """Marks a ``log_likelihood`` that just checks ``X``, and maps its object's ``_tile_scorer()`` over it.

    Callers then check ``X`` once, and call that scorer themselves: on small tiles, from several threads. Any
    other, such as a subclass's override, gets the user's ``X`` as it came, in large slices, one at a time.
    """
    log_likelihood.takes_tiles = True  # type: ignore[attr-defined]
    return log_likelihood


class LogLikelihoods:
    """What a likelihood says about each row of ``X``, and what follows from that by Bayes' rule.

    Nothing is computed until it is asked for, and then a tile of rows at a time, so only results are held.
    """

    def __init__(self, likelihood: Any, X: Any, duration: ArrayLike | None = None) -> None:
        self._score: Callable[[Floats, Any], Floats]
        if getattr(likelihood.log_likelihood, "takes_tiles", False):
            self.rows, self._score = read_activity(likelihood, X), likelihood._tile_scorer()
            prior, duration = likelihood.prior_, duration_for(likelihood, self.rows, duration)
        else:
            duration = duration_for(likelihood, X, duration)
            self.rows, self._score = Activity(_Slices(likelihood, X, duration)), _already_scored
            prior = prior_of(likelihood)
        self._first = 0
        self.space, self.log_prior = likelihood.space_, safe_log(prior)
        self.duration = duration if duration is None else durations_of(duration, len(self.rows))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice) -> Floats:
        """The log-likelihoods of some rows, as a new C-ordered array."""
        if self._first:
            rows = slice(self._first + (rows.start or 0), self._first + rows.stop)
        duration = self.duration[rows] if isinstance(self.duration, np.ndarray) else self.duration
        return self._score(self.rows.take(rows), duration)

    def buffered(self) -> "LogLikelihoods":
        """For a reader that takes a few rows at a time, from one or two places."""
        twin = copy(self)
        twin.rows = self.rows.buffered()
        return twin

    def starting_at(self, first: int) -> "LogLikelihoods":
        """For a reader whose slices count from a later row."""
        twin = copy(self)
        twin._first = first
        return twin

    def map(self, summary: Callable[[Floats, Floats], np.ndarray], like: np.ndarray) -> Any:
        """``summary(log_likelihood, log_prior)`` for all rows. Its rows are like those of ``like``."""
        score, log_prior = self._score, self.log_prior
        return self.rows.map(
            lambda x, duration: summary(score(x, duration), log_prior), self.duration, like, self.space.size
        )

    def probability(self) -> Floats:
        """The posterior probability of each point, (samples, points)."""
        return self.map(lambda logs, prior: naive_bayes.posterior(logs, prior, logs)[0], self.log_prior[None])

    def log_probability(self) -> Floats:
        """The logarithm of `probability`, without its underflow."""
        return self.map(
            lambda logs, prior: logs + prior - naive_bayes.posterior(logs, prior)[1][:, None],
            self.log_prior[None],
        )

    def most_probable(self) -> np.ndarray:
        """The point with the highest posterior probability, or the first of several."""
        points = self.space.points
        return self.map(lambda logs, prior: points[naive_bayes.most_probable(logs, prior)], points)

    def estimate(self, name: str) -> Floats:
        """The posterior's mean, median or mode."""
        summary = getattr(self.space, check_option("estimate", name, ESTIMATES))
        return self.map(
            lambda logs, prior: summary(naive_bayes.posterior(logs, prior, logs)[0]), self.space.points
        )

    def posterior(self) -> Posterior:
        """The whole posterior."""
        probability, log_evidence = allocate(len(self), self.space.size), np.empty(len(self))

        # The posterior gives the likelihood back, so a copy is kept only of the rows in which it underflowed.
        def work(rows: slice, x: Floats, duration: Any) -> tuple[Indices, Floats]:
            logs = self._score(x, duration)
            tile, log_evidence[rows] = naive_bayes.posterior(logs, self.log_prior, probability[rows])
            lost = np.empty(0, dtype=np.intp)
            if not tile.min():
                lost = np.flatnonzero(((tile == 0) & (logs > -np.inf)).any(axis=1))
            return rows.start + lost, logs[lost]

        underflowed = self.rows.each_tile(work, self.duration, self.space.size)
        undo = partial(_undo_bayes_rule, probability, self.log_prior, log_evidence, underflowed)
        return Posterior(self.space, probability, undo)


def _undo_bayes_rule(
    probability: Floats, log_prior: Floats, log_evidence: Floats, underflowed: list[tuple[Indices, Floats]]
) -> Floats:
    log_likelihood = without_prior(probability, log_prior)
    log_likelihood += log_evidence[:, None]
    for rows, logs in underflowed:
        log_likelihood[rows] = logs
    return log_likelihood


def _already_scored(log_likelihood: Floats, _duration: Any) -> Floats:
    return log_likelihood.copy()


class _Slices:
    """A user's own log-likelihoods of ``X``, as an array that is read by slice like one on disk."""

    def __init__(self, likelihood: Any, X: Any, duration: Any) -> None:
        (X,) = indexable(X)
        self.likelihood, self.X = check_likelihood(likelihood), X
        self.shape = count_rows(X), likelihood.space_.size
        self.duration = per_row("duration", duration, self.shape[0]) if np.ndim(duration) else duration
        self.one_at_a_time = threading.Lock()

    def __getitem__(self, rows: slice) -> Floats:
        n_rows = len(range(self.shape[0])[rows])
        X = self.X if n_rows == self.shape[0] else take_rows(self.X, rows)
        with self.one_at_a_time:
            logs = self.likelihood.log_likelihood(
                X, duration=self.duration[rows] if np.ndim(self.duration) else self.duration
            )
        return check_log_likelihood(logs, self.likelihood.space_, n_rows)
