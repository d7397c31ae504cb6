"""Permutation tests: how often does data with no link to the targets score as well?"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.checks import Floats, check_count
from ..core.jobs import parallel_map
from ..core.parallel import run_tiles
from .from_sums import SummedFolds
from .held_out import held_out
from .scores import Score, pick_score
from .shuffles import Permutation, choose_permutation, permuted
from .targets import Targets
from .task import Task, make_task

_MOST_JOBS = 200
_SUMMED_JOB = 500  # permutations
_TIE = 1e-12


@dataclass(frozen=True, repr=False, eq=False)
class PermutationTest:
    """A score and its null distribution. `permutation_test` makes it.

    Attributes
    ----------
    score : float
        The cross-validated score on the real targets.
    null : (permutations,) array
        The same score on each permutation.
    p_value : float
        ``(1 + k) / (1 + permutations)``, where ``k`` permutations scored at least as well.
    scoring, method, split : str
        The score's name, and how the targets were permuted and the rows split.
    """

    score: float
    null: Floats
    p_value: float
    scoring: str
    method: str
    split: str

    def to_frame(self) -> pd.DataFrame:
        """A row for each permutation, with its score."""
        return pd.DataFrame({"permutation": np.arange(len(self.null)), self.scoring: self.null})

    def __repr__(self) -> str:
        return (
            f"PermutationTest({self.scoring} {self.score:.3f}, null {self.null.mean():.3f} ± "
            f"{self.null.std():.3f}, p = {self.p_value:.3g}; {len(self.null):,} times {self.method})"
        )


def permutation_test(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    cv: Any = 5,
    n_permutations: int = 1000,
    random_state: Any = 0,
    *,
    groups: ArrayLike | None = None,
    duration: ArrayLike | None = None,
    period: float | None = None,
    scoring: str | None = None,
    method: str = "auto",
    n_jobs: int | None = None,
    progress: bool = True,
) -> PermutationTest:
    """Test a cross-validated score against the scores of permuted targets, refitting each time.

    Parameters
    ----------
    estimator, X, y, cv, groups, duration, period, n_jobs, progress
        As in `cross_validate`.
    n_permutations : int
        The least p-value is ``1 / (1 + n_permutations)``.
    random_state : int or Generator
        The result depends on it, and not on the number of workers.
    scoring : str, optional
        A score of `cross_validate`. By default, ``"accuracy"`` for classes and ``"r2"`` otherwise.
    method : {"auto", "shuffle", "shift"}
        ``"shuffle"`` permutes trials, within ``groups`` if there are any. ``"shift"`` rotates a time
        series, which keeps its autocorrelation. ``"auto"`` shifts if neighboring targets are alike.
        Where a trial has several rows with one target, they move together.

    Returns
    -------
    PermutationTest

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> y = np.tile(["left", "right"], 20)
    >>> X = np.random.default_rng(0).poisson(np.where(y[:, None] == "left", [9, 4], [4, 9]))
    >>> permutation_test(GaussianNB(), X, y, n_permutations=19).p_value
    0.05
    """
    n_permutations = check_count("n_permutations", n_permutations)
    task = make_task(estimator, X, y, cv, groups, duration, period)
    score, shuffle = pick_score(scoring, task.targets), choose_permutation(task, method)
    keys = shuffle.keys(n_permutations, np.random.default_rng(random_state))
    if summed := SummedFolds.of(task):
        real = score.value(task.targets, summed.real_outcomes(score.needs_uncertainty))
        work, job_size = partial(_summed_scores, summed, task.targets, score, shuffle), _SUMMED_JOB
    else:
        real = _cross_validated_score(task, score)
        work, job_size = partial(_refitted_scores, task, score, shuffle), -(-n_permutations // _MOST_JOBS)
    jobs = [keys[first : first + job_size] for first in range(0, n_permutations, job_size)]
    null = np.concatenate(parallel_map(work, jobs, n_jobs=n_jobs, progress=progress, description="Permuting"))
    is_worse = (real - null if score.higher_is_better else null - real) > _TIE
    p_value = float(1 + np.count_nonzero(~is_worse)) / (1 + n_permutations)
    return PermutationTest(real, null, p_value, score.name, shuffle.words, task.split)


def _cross_validated_score(task: Task, score: Score) -> float:
    return score.value(task.targets, held_out(task, score.needs_uncertainty))


def _refitted_scores(task: Task, score: Score, shuffle: Permutation, keys: np.ndarray) -> Floats:
    sources = zip(*shuffle.sources(keys), strict=True)
    return np.array([_cross_validated_score(permuted(task, *rows), score) for rows in sources])


def _summed_scores(
    summed: SummedFolds, targets: Targets, score: Score, shuffle: Permutation, keys: np.ndarray
) -> Floats:
    def score_batch(start: int, stop: int) -> list[float]:
        target_rows, fold_rows = shuffle.sources(keys[start:stop])
        batch = zip(
            target_rows, summed.outcomes(target_rows, fold_rows, score.needs_uncertainty), strict=True
        )
        return [score.value(targets[rows], outcomes) for rows, outcomes in batch]

    return np.concatenate(run_tiles(score_batch, len(keys), summed.batch_size))
