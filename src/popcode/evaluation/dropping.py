"""Neuron-dropping curves: how a score grows with the number of neurons."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.checks import Floats, Indices, check_count
from ..core.jobs import parallel_map
from . import routing
from .held_out import held_out
from .problem import Problem, make_problem
from .scores import Score, pick_score

_DEFAULT_SIZES = 8


@dataclass(frozen=True, repr=False, eq=False)
class NeuronDropping:
    """Cross-validated scores of random subsets of the neurons. `neuron_dropping` makes it.

    Attributes
    ----------
    sizes : (sizes,) array
        The numbers of neurons.
    scores : (sizes, repeats) array
    orders : (repeats, neurons) array
        Each repeat's order of the columns. Its subset of ``n`` neurons is the first ``n``.
    chance : float
    scoring, split : str
    """

    sizes: Indices
    scores: Floats
    orders: Indices
    chance: float
    scoring: str
    split: str

    @property
    def mean(self) -> Floats:
        """The mean score at each size, (sizes,)."""
        return self.scores.mean(axis=1)

    @property
    def sd(self) -> Floats:
        """The spread among subsets at each size, (sizes,)."""
        return self.scores.std(axis=1)

    def to_frame(self) -> pd.DataFrame:
        """A row for each size and repeat."""
        size, repeat = np.indices(self.scores.shape).reshape(2, -1)
        return pd.DataFrame(
            {"n_neurons": self.sizes[size], "repeat": repeat, self.scoring: self.scores.ravel()}
        )

    def __repr__(self) -> str:
        curve = ", ".join(f"{size}: {mean:.3f}" for size, mean in zip(self.sizes, self.mean, strict=True))
        return f"NeuronDropping({self.scoring} by number of neurons, {curve}; chance {self.chance:.3f})"


def neuron_dropping(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    sizes: ArrayLike | None = None,
    n_repeats: int = 10,
    cv: Any = 5,
    groups: ArrayLike | None = None,
    duration: ArrayLike | None = None,
    period: float | None = None,
    ordered: bool | ArrayLike = True,
    scoring: str | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> NeuronDropping:
    """Refit and cross-validate the estimator on random subsets of the neurons.

    Parameters
    ----------
    estimator, X, y, cv, groups, duration, period, ordered, n_jobs, progress
        As in `cross_validate`.
    sizes : array of int, optional
        The numbers of neurons. By default, up to eight from one to all, evenly spaced in the logarithm.
    n_repeats : int
        The number of subsets of each size.
    scoring, random_state
        As in `permutation_test`.

    Returns
    -------
    NeuronDropping
    """
    problem = make_problem(estimator, X, y, cv, groups, duration, period, ordered)
    if any(getattr(part, "tuning", None) is not None for part in routing.parts(problem.estimator)):
        raise ValueError(
            "A decoder with known tuning needs all of its neurons. Give one that learns its tuning."
        )
    score, n_neurons = pick_score(scoring, problem.targets), problem.X.shape[1]
    sizes = _check_sizes(sizes, n_neurons)
    rng = np.random.default_rng(random_state)
    orders = np.stack([rng.permutation(n_neurons) for _ in range(check_count("n_repeats", n_repeats))])
    subsets = [tuple(sorted(order[:size])) for size in sizes for order in orders]
    distinct = list(dict.fromkeys(subsets))
    work = partial(_score_subset, problem, score)
    results = parallel_map(work, distinct, n_jobs=n_jobs, progress=progress, description="Dropping neurons")
    by_subset = dict(zip(distinct, results, strict=True))
    scores = np.reshape([by_subset[subset][0] for subset in subsets], (len(sizes), -1))
    return NeuronDropping(sizes, scores, orders, results[-1][1], score.name, problem.splits.words)


def _check_sizes(sizes: Any, n_neurons: int) -> Indices:
    if sizes is None:
        return np.unique(np.geomspace(1, n_neurons, _DEFAULT_SIZES).round().astype(np.intp))
    sizes = np.unique([check_count("A size", size) for size in np.ravel(sizes).tolist()])
    if not sizes.size or sizes[-1] > n_neurons:
        raise ValueError(f"sizes must lie between 1 and the {n_neurons} neurons, but got {sizes.tolist()}.")
    return sizes


def _score_subset(problem: Problem, score: Score, columns: tuple[int, ...]) -> tuple[float, float]:
    outcomes = held_out(problem.with_neurons(np.array(columns)), score.needs_uncertainty)
    return score.value(problem.targets, outcomes), score.chance(problem.targets, outcomes)
