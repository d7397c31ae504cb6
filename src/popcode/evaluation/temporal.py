"""Decoding each time bin of a trial, and testing one bin's decoder on the others."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.checks import Floats, check_count, check_option, check_range
from ..core.jobs import parallel_map
from .chance import ChanceTest, drift_caution
from .held_out import held_out, held_out_across
from .p_values import CORRECTIONS, SIGNIFICANT, p_values
from .problem import Problem, make_problem
from .scores import Score, pick_score

_GIVEN_SETS = 1000  # taken from a generator of label sets, if n_permutations doesn't say


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class _BinScores:
    times: Floats
    time_unit: str
    scores: Floats
    p_values: Floats
    chance: float
    scoring: str
    split: str
    test: str | None = None
    reason: str | None = None

    @property
    def significant(self) -> np.ndarray:
        """Where the corrected p-value is at most 0.05."""
        return self.p_values <= SIGNIFICANT

    def _with_p_values(self, columns: dict[str, Floats]) -> pd.DataFrame:
        return pd.DataFrame(columns | ({"p_value": self.p_values.ravel()} if self.test else {}))

    def __repr__(self) -> str:
        found = (
            f"; {self.significant.sum()} of {self.scores.size} significant. {self.test}" if self.test else ""
        )
        caution = f". {self.reason}" if self.reason else ""
        return (
            f"{type(self).__name__}({len(self.times)} bins, {self.scoring} from {self.scores.min():.3f} to "
            f"{self.scores.max():.3f}, chance {self.chance:.3f}{found}{caution})"
        )


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class TimeCourse(_BinScores):
    """A cross-validated score for each time bin. `decode_through_time` makes it.

    Attributes
    ----------
    times : (bins,) array
        In the unit ``time_unit``: seconds if ``times`` were given, and otherwise bin numbers.
    scores, low, high : (bins,) arrays
        The score and its 95% interval, which is for one bin and not for all at once.
    p_values : (bins,) array
        Corrected for all bins. NaN without permutations, or where the design allows no test.
    chance : float
    scoring, split : str
    test : str or None
        What was tested and how, if anything was.
    reason : str or None
        Why the design allows no interval, and no test but one against your own null.
    """

    low: Floats
    high: Floats

    def to_frame(self) -> pd.DataFrame:
        """A row for each bin."""
        return self._with_p_values(
            {"time": self.times, self.scoring: self.scores, "low": self.low, "high": self.high}
        )

    def stretches(self) -> pd.DataFrame:
        """A row for each stretch of significant bins: its ``first`` and ``last`` time and least p-value."""
        starts, stops = (
            np.flatnonzero(np.diff(self.significant, prepend=False, append=False)).reshape(-1, 2).T
        )
        least = [self.p_values[start:stop].min() for start, stop in zip(starts, stops, strict=True)]
        return pd.DataFrame({"first": self.times[starts], "last": self.times[stops - 1], "p_value": least})


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Generalization(_BinScores):
    """The score of each bin's decoder on each bin. `temporal_generalization` makes it.

    Attributes
    ----------
    scores, p_values : (training bins, test bins) arrays
        The p-values are corrected for all pairs of bins.
    times, time_unit, chance, scoring, split, test, reason
        As in `TimeCourse`.
    """

    def to_frame(self) -> pd.DataFrame:
        """A row for each pair of bins."""
        train, test = self.times[np.indices(self.scores.shape).reshape(2, -1)]
        return self._with_p_values(
            {"train_time": train, "test_time": test, self.scoring: self.scores.ravel()}
        )


def decode_through_time(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    times: ArrayLike | None = None,
    cv: Any = 5,
    groups: ArrayLike | None = None,
    duration: ArrayLike | None = None,
    period: float | None = None,
    ordered: bool | ArrayLike = True,
    scoring: str | None = None,
    n_permutations: int = 0,
    correction: str = "max",
    method: str = "auto",
    null: Iterable[ArrayLike] | None = None,
    refit: bool | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> TimeCourse:
    """Cross-validate a separate decoder in each time bin, with the same folds of trials.

    Parameters
    ----------
    X : (trials, neurons, bins) array
    y : (trials,) or (trials, dims) array
    times : (bins,) array, optional
        The bins' centers in seconds.
    duration : float or (trials,) array, optional
        The seconds that one bin covers.
    n_permutations : int
        With more than 0, or with a ``null``, the bins are tested against chance.
    correction : {"max", "cluster"}
        ``"max"`` compares each bin with the best bin of each permutation, so a significant bin has a code.
        ``"cluster"`` compares stretches of bins. It finds a weak, lasting code more often, but says only
        that the code is somewhere in the stretch.
    estimator, cv, groups, period, ordered, n_jobs, progress
        As in `cross_validate`.
    scoring, method, null, refit, random_state
        As in `permutation_test`.

    Returns
    -------
    TimeCourse

    Examples
    --------
    >>> import popcode as pc
    >>> rng = np.random.default_rng(0)
    >>> y = rng.permutation(np.arange(60) % 2)
    >>> X = rng.poisson(5 + 3 * y[:, None, None] * np.array([0, 0, 1, 1]), (60, 8, 4))
    >>> decode_through_time(pc.DiscreteDecoder(), X, y, n_permutations=199).significant
    array([False, False,  True,  True])
    """
    X = check_bins(X)
    problem = make_problem(estimator, X, y, cv, groups, duration, period, ordered)
    test = chance_test(n_permutations, random_state, method, null, refit, cv, n_jobs, progress)
    return time_courses([problem], times, scoring, test, correction, n_jobs, progress)[0]


def temporal_generalization(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    times: ArrayLike | None = None,
    cv: Any = 5,
    groups: ArrayLike | None = None,
    duration: ArrayLike | None = None,
    period: float | None = None,
    ordered: bool | ArrayLike = True,
    scoring: str | None = None,
    n_permutations: int = 0,
    correction: str = "max",
    method: str = "auto",
    null: Iterable[ArrayLike] | None = None,
    refit: bool | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Generalization:
    """Train in each time bin and test in every bin, always on held-out trials.

    A stable code gives a square of high scores, and a changing one only the diagonal. The arguments are
    those of `decode_through_time`, whose scores are this diagonal.

    Returns
    -------
    Generalization
    """
    X = check_bins(X)
    problem = make_problem(estimator, X, y, cv, groups, duration, period, ordered)
    test = chance_test(n_permutations, random_state, method, null, refit, cv, n_jobs, progress)
    return generalizations([problem], times, scoring, test, correction, n_jobs, progress)[0]


def check_bins(X: ArrayLike) -> np.ndarray:
    X = np.ma.filled(X.astype(np.float64), np.nan) if isinstance(X, np.ma.MaskedArray) else np.asarray(X)
    if X.ndim != 3 or not X.size:
        raise ValueError(f"X must be trials × neurons × bins, but has the shape {X.shape}.")
    return np.moveaxis(np.ascontiguousarray(np.moveaxis(X, 2, 0)), 0, 2)  # each bin in one piece of memory


def chance_test(
    n_permutations: int, random_state: Any, method: str, null: Any, *more: Any
) -> ChanceTest | None:
    """The test that these arguments of `ChanceTest` ask for, if any."""
    if not check_count("n_permutations", n_permutations, 0) and null is None:
        return None
    return ChanceTest(n_permutations or _GIVEN_SETS, random_state, method, null, *more)


def time_courses(
    populations: list[Problem],
    times: ArrayLike | None,
    scoring: str | None,
    test: ChanceTest | None,
    correction: str,
    n_jobs: int | None,
    progress: bool,
) -> list[TimeCourse]:
    """For several populations on the same trials, with p-values that are corrected for them all."""
    score, bins = pick_score(scoring, populations[0].targets), [each.bins() for each in populations]
    courses = []
    for own, facts in zip(bins, _tested(bins, times, score, test, correction, across=False), strict=True):
        units = None if facts["reason"] else own[0].independent_units()
        work = partial(_score_bin, score, units)
        rows = parallel_map(work, own, n_jobs=n_jobs, progress=progress, description="Decoding")
        values, low, high, chance = np.transpose(rows)
        courses.append(TimeCourse(scores=values, low=low, high=high, chance=float(chance[0]), **facts))
    return courses


def generalizations(
    populations: list[Problem],
    times: ArrayLike | None,
    scoring: str | None,
    test: ChanceTest | None,
    correction: str,
    n_jobs: int | None,
    progress: bool,
) -> list[Generalization]:
    """As `time_courses`, across time."""
    score, bins = pick_score(scoring, populations[0].targets), [each.bins() for each in populations]
    matrices = []
    for own, facts in zip(bins, _tested(bins, times, score, test, correction, across=True), strict=True):
        work = partial(_score_across_bins, score, [each.X for each in own])
        rows = parallel_map(work, own, n_jobs=n_jobs, progress=progress, description="Generalizing")
        matrices.append(Generalization(scores=np.array([row for row, _ in rows]), chance=rows[0][1], **facts))
    return matrices


def _tested(
    bins: list[list[Problem]],
    times: Any,
    score: Score,
    test: ChanceTest | None,
    correction: str,
    across: bool,
) -> list[dict[str, Any]]:
    """Each population's p-values, with the other fields that don't depend on its scores."""
    problem, n_bins = bins[0][0], len(bins[0])
    check_option("correction", correction, CORRECTIONS)
    centers = np.arange(n_bins, dtype=np.float64) if times is None else check_range("times", times)
    if centers.shape != (n_bins,):
        raise ValueError(f"times must have a center for each of the {n_bins} bins, but has {centers.shape}.")
    facts = {
        "times": centers,
        "time_unit": "bins" if times is None else "s",
        "scoring": score.name,
        "split": problem.splits.words,
        "reason": drift_caution(problem),
    }
    p = np.full((len(bins), *[n_bins] * (1 + across)), np.nan)
    if test is not None and not (scores := test.run(bins, score, across)).reason:
        p = p_values(scores.real, scores.null, score.higher_is_better, correction)
        facts["test"] = (
            f"Tested {scores.tested}, {len(scores.null):,} times {scores.method}, and corrected for all "
            f"{p.size:,} {'pairs of bins' if across else 'bins'} by "
            f"{'clusters' if correction == 'cluster' else 'the maximum'}."
        )
    return [facts | {"p_values": own} for own in p]


def _score_bin(score: Score, units: Any, problem: Problem) -> tuple[float, float, float, float]:
    held = problem.targets, held_out(problem, score.needs_uncertainty)
    return score.value(*held), *score.interval(*held, units), score.chance(*held)


def _score_across_bins(score: Score, bins: list[np.ndarray], trained: Problem) -> tuple[list[float], float]:
    outcomes = held_out_across(trained, bins, score.needs_uncertainty)
    return [score.value(trained.targets, each) for each in outcomes], score.chance(
        trained.targets, outcomes[0]
    )
