"""Score the real and the permuted targets alike: the work behind every test against chance."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..core.checks import Floats, check_count
from ..core.jobs import parallel_map
from ..core.parallel import run_tiles
from .closed_form import ClosedForm, NaiveBayes
from .held_out import held_out, held_out_across
from .nulls import GivenLabels, Null, Permutations, choose_null
from .problem import Problem
from .scores import Score
from .stand_in import LinearStandIn, tunes_itself

REORDER = (
    "If the rows are not in the order of time, say so with ordered=False (--unordered in a command) or with "
    "trial numbers."
)

_GIVEN_SETS = 1000  # taken from a generator of label sets, if n_permutations doesn't say
_MOST_JOBS = 200
_CLOSED_FORM_JOB = 4000  # cross-validations: about a tenth of a second, so that a progress bar moves
_BATCH_CELLS = 2**16  # weights learned at a time: enough to hide NumPy's overhead, and still in cache


def drift_caution(problem: Problem, remedy: str = REORDER) -> str | None:
    """Why a problem gets no p-value and no interval, in full; or None if it gets them."""
    if (confound := problem.design.confound) is None:
        return None
    return f"{confound}, so drift alone could give this score, and it gets no interval or test. {remedy}"


@dataclass(frozen=True)
class NullScores:
    """The ``real`` scores, and the ``null`` ones with an axis of permutations in front.

    They are NaN if there is a ``reason`` why the design allows no test. ``is_own_score`` says that the real
    ones are just what `cross_validate` gives, and ``tested`` says what they are.
    """

    real: Floats
    null: Floats
    method: str
    tested: str
    is_own_score: bool = False
    used_stand_in: bool = False
    reason: str | None = None


@dataclass(frozen=True)
class ChanceTest:
    """The user's choices, as `permutation_test` describes them."""

    n_permutations: int
    random_state: Any = 0
    method: str = "auto"
    null: Iterable | None = None
    refit: bool | None = None
    cv: Any = 5
    n_jobs: int | None = None
    progress: bool = True

    @classmethod
    def if_asked(
        cls, n_permutations: int, random_state: Any, method: str, null: Any, *more: Any
    ) -> "ChanceTest | None":
        """None if there are neither permutations nor a null."""
        if not check_count("n_permutations", n_permutations, 0) and null is None:
            return None
        return cls(n_permutations or _GIVEN_SETS, random_state, method, null, *more)

    def __post_init__(self) -> None:
        check_count("n_permutations", self.n_permutations)
        if self.refit not in (None, True, False):
            raise ValueError(f"refit must be True, False or None, but got {self.refit!r}.")

    def run(self, populations: list[list[Problem]], score: Score, across: bool = False) -> NullScores:
        """Score one problem's time bins in each population, under the same permutations.

        The scores are (populations, bins) or, ``across`` time, (populations, training bins, test bins).
        """
        n_copies = len(populations[0][0].targets) - len(populations[0][0].design.targets)
        populations = [[each.without_copies() for each in bins] for bins in populations]
        problem, n_bins = populations[0][0], len(populations[0])
        if self.null is None:
            null = choose_null(problem, self.method)
        else:
            null = GivenLabels(problem, self.null, self.cv)
        if null is None:
            real = np.full((len(populations), *[n_bins] * (1 + across)), np.nan)
            nothing = np.broadcast_to(real, (self.n_permutations, *real.shape))
            return NullScores(real, nothing, "not permuted", "nothing", reason=drift_caution(problem))
        keys = null.keys(self.n_permutations, np.random.default_rng(self.random_state))

        stands_in = self._stands_in(problem, score)
        equal_priors = score.name == "balanced_accuracy"
        of_each: Any = (
            partial(LinearStandIn.of_each, equal_priors=equal_priors) if stands_in else NaiveBayes.of_each
        )
        if all(forms := [of_each(bins) for bins in populations]):
            scorer, batch_size = partial(_closed_form_scores, forms, score, across), _batch_size(populations)
            job_size = max(_CLOSED_FORM_JOB // (len(forms) * n_bins * (1 + across * n_bins)), 4 * batch_size)
        else:
            scorer, batch_size = partial(_refitted_scores, populations, score, across), None
            job_size = -(-len(keys) // _MOST_JOBS)
        real = scorer(null.real())[0]
        jobs = [keys[first : first + job_size] for first in range(0, len(keys), job_size)]
        work = partial(_score_keys, scorer, null, batch_size)
        scores = parallel_map(work, jobs, n_jobs=self.n_jobs, progress=self.progress, description="Permuting")

        tested = f"the {score.name} of " + ("a linear stand-in for " * stands_in) + "the decoder"
        tested += f", without {n_copies:,} copied rows" * (n_copies > 0)
        tested += ", with each trial weighted equally" * (null.weights is not None)
        is_own_score = not (stands_in or n_copies) and null.weights is None
        return NullScores(real, np.concatenate(scores), null.words, tested, is_own_score, stands_in)

    def _stands_in(self, problem: Problem, score: Score) -> bool:
        """The stand-in isn't calibrated and holds the activity in memory, so it can't always serve."""
        can = score.needs == "prediction" and not getattr(problem.X, "is_best_left_on_disk", False)
        if self.refit is None:
            return can and tunes_itself(problem.estimator)
        if not (self.refit or can):
            raise ValueError(
                "refit=False needs X in memory, and a score of estimates such as accuracy or r2."
            )
        return not self.refit


def _batch_size(populations: list[list[Problem]]) -> int:
    """How many permutations a closed form takes at a time."""
    targets, splits = populations[0][0].targets, populations[0][0].splits
    n_outputs = len(targets.periods) + 1 if targets.classes is None else len(targets.classes)
    n_weights = max(splits.tests.shape) * n_outputs * max(bins[0].X.shape[1] for bins in populations)
    return max(_BATCH_CELLS // max(n_weights, len(targets) // 2), 1)


def _score_keys(scorer: Any, null: Null, batch_size: int | None, keys: Sequence) -> Floats:
    """With a ``batch_size``, on all cores. An estimator that is refitted may not be safe in threads."""

    def score_batch(start: int, stop: int) -> Floats:
        return np.concatenate([scorer(each) for each in null.draw(keys[start:stop])])

    if batch_size is None:
        return np.concatenate([score_batch(k, k + 1) for k in range(len(keys))])
    return np.concatenate(run_tiles(score_batch, len(keys), batch_size))


def _closed_form_scores(
    populations: list[list[ClosedForm]], score: Score, across: bool, permutations: Permutations
) -> Floats:
    splits, rows = permutations.tests()
    # A linear estimate knows no walls, so its errors are straight lines.
    truth = replace(permutations.targets, space=None)[np.take_along_axis(permutations.sources, rows, axis=1)]

    def score_bin(trained: ClosedForm, bins: list[ClosedForm]) -> Any:
        weights = trained.learn(permutations)
        outcomes = (
            each.decode(weights, splits, rows, score.needs_uncertainty)
            for each in (bins if across else [trained])
        )
        scores = [score.against(truth, each) for each in outcomes]
        return scores if across else scores[0]

    return np.moveaxis(np.array([[score_bin(each, bins) for each in bins] for bins in populations]), -1, 0)


def _refitted_scores(
    populations: list[list[Problem]], score: Score, across: bool, permutation: Permutations
) -> Floats:
    def score_bin(trained: Problem, bins: list[Problem]) -> Any:
        problem = permutation.apply(0, trained)
        if across:
            outcomes = held_out_across(problem, [each.X for each in bins], score.needs_uncertainty)
        else:
            outcomes = [held_out(problem, score.needs_uncertainty)]
        if permutation.weights is not None:
            times = permutation.weights[outcomes[0]["row"]]
            outcomes = [
                {name: values.repeat(times, axis=0) for name, values in each.items()} for each in outcomes
            ]
        scores = [score.value(problem.targets, each) for each in outcomes]
        return scores if across else scores[0]

    return np.array([[[score_bin(each, bins) for each in bins] for bins in populations]])
