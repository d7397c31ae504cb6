"""Permutation tests: how often does data with no link to the targets score as well?"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.checks import Floats
from .chance import ChanceTest
from .held_out import held_out
from .p_values import p_values
from .problem import make_problem
from .scores import pick_score


@dataclass(frozen=True, repr=False, eq=False)
class PermutationTest:
    """A score and its test against chance. `permutation_test` makes it.

    Attributes
    ----------
    score : float
        The estimator's cross-validated score on the real targets.
    statistic : float
        The score that was tested. It is ``score`` unless ``tested`` says otherwise.
    null : (permutations,) array
        The same statistic on each permutation.
    p_value : float
        ``(1 + k) / (1 + permutations)``, where ``k`` permutations did at least as well as ``statistic``.
        NaN, like ``statistic`` and ``null``, where the design allows no test.
    scoring, method, split, tested : str
        The score's name; how the targets were permuted and the rows split; and what ``statistic`` is.
    used_stand_in : bool
        Whether a linear decoder was tested in the estimator's place; see ``refit``.
    reason : str or None
        Why the design allows no test.
    """

    score: float
    null: Floats
    p_value: float
    scoring: str
    method: str
    split: str
    statistic: float
    tested: str
    used_stand_in: bool
    reason: str | None

    def to_frame(self) -> pd.DataFrame:
        """A row for each permutation, with its score."""
        return pd.DataFrame({"permutation": np.arange(len(self.null)), self.scoring: self.null})

    @property
    def description(self) -> str:
        """What was tested and how, or why nothing was."""
        return self.reason or (
            f"Tested {self.tested}: {self.statistic:.3f}, against {self.null.mean():.3f} ± "
            f"{self.null.std():.3f} with the targets {self.method} {len(self.null):,} times."
        )

    def __repr__(self) -> str:
        p_value = "no p-value" if self.reason else f"p = {self.p_value:.3g}"
        return f"PermutationTest({self.scoring} {self.score:.3f}, {p_value}. {self.description})"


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
    ordered: bool | ArrayLike = True,
    scoring: str | None = None,
    method: str = "auto",
    null: Iterable[ArrayLike] | None = None,
    refit: bool | None = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> PermutationTest:
    """Test a cross-validated score against the scores of permuted targets.

    Targets move only among neighbors in time, so slow trends in them and drift in the activity stay in the
    null. A design that can't be told from drift, such as one block of each class, gets a p-value of NaN.

    Parameters
    ----------
    estimator, X, y, cv, groups, duration, period, ordered, n_jobs, progress
        As in `cross_validate`.
    n_permutations : int
        The least p-value is ``1 / (1 + n_permutations)``.
    random_state : int or Generator
        The result depends on it, and not on the number of workers.
    scoring : str, optional
        A score of `cross_validate`. By default, ``"accuracy"`` for classes and ``"r2"`` otherwise.
    method : {"auto", "shuffle", "shift"}
        ``"shuffle"`` exchanges neighboring trials, within ``groups`` if there are any. ``"shift"`` rotates
        the targets within windows of time, which keeps their autocorrelation. ``"auto"`` shifts if
        neighboring targets are alike. Where a trial has several rows with one target, they move together.
    null : iterable of arrays like ``y``, optional
        Your own null, such as pseudo-sessions or other sessions' labels. A list is used whole, and a
        generator for at most ``n_permutations`` sets.
    refit : bool, optional
        True refits the estimator for every permutation. False tests a linear stand-in for it, on the same
        folds and by the same score, which is as valid and far quicker. By default the stand-in serves for
        popcode's decoders that tune themselves. ``tested`` in the result says which was used.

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
    test = ChanceTest(n_permutations, random_state, method, null, refit, cv, n_jobs, progress)
    problem = make_problem(estimator, X, y, cv, groups, duration, period, ordered)
    score = pick_score(scoring, problem.targets)
    scores = test.run([[problem]], score)
    statistic = own = scores.real.item()
    if not scores.is_own_score:
        own = score.value(problem.targets, held_out(problem, score.needs_uncertainty, n_jobs, progress))
    return PermutationTest(
        score=own,
        null=scores.null.flatten(),
        p_value=p_values(scores.real, scores.null, score.higher_is_better).item(),
        scoring=score.name,
        method=scores.method,
        split=problem.splits.words,
        statistic=statistic,
        tested=scores.tested,
        used_stand_in=scores.used_stand_in,
        reason=scores.reason,
    )
