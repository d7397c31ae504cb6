"""Decoding each time bin of a trial, and testing one bin's decoder on the others."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.checks import Floats, check_option, check_range
from ..core.jobs import parallel_map
from ..recordings.trial_bins import TrialBins
from .chance import REORDER, ChanceTest, NullScores, drift_caution
from .held_out import held_out, held_out_across
from .p_values import CORRECTIONS, SIGNIFICANT, p_values
from .problem import Problem, make_problem
from .scores import LOWER_IS_BETTER, Score, pick_score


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

    @property
    def best_bin(self) -> int:
        """The bin with the best score. As the best of many, that score is too good."""
        return int(self.scores.argmin() if self.scoring in LOWER_IS_BETTER else self.scores.argmax())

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
        The p-values are corrected for all pairs of bins. None is below that of its training bin's own test.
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
    X: ArrayLike | TrialBins,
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
    X : (trials, neurons, bins) array, or TrialBins
        `TrialBins` bring their own ``times``, ``duration`` and ``groups``.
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
    times = X.centers if times is None and isinstance(X, TrialBins) else times
    problem = make_problem(estimator, check_bins(X), y, cv, groups, duration, period, ordered)
    test = ChanceTest.if_asked(n_permutations, random_state, method, null, refit, cv, n_jobs, progress)
    analysis = BinAnalysis(times, scoring, test, correction, n_jobs, progress)
    (course,), _ = analysis.run([problem], generalize=False)
    return course


def temporal_generalization(
    estimator: Any,
    X: ArrayLike | TrialBins,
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
    times = X.centers if times is None and isinstance(X, TrialBins) else times
    problem = make_problem(estimator, check_bins(X), y, cv, groups, duration, period, ordered)
    test = ChanceTest.if_asked(n_permutations, random_state, method, null, refit, cv, n_jobs, progress)
    analysis = BinAnalysis(times, scoring, test, correction, n_jobs, progress)
    _, (matrix,) = analysis.run([problem], generalize=True, tests_courses=False)
    return matrix


def check_bins(X: Any) -> Any:
    if isinstance(X, TrialBins):
        return replace(X, X=check_bins(X.X))
    X = np.ma.filled(X.astype(np.float64), np.nan) if isinstance(X, np.ma.MaskedArray) else np.asarray(X)
    if X.ndim != 3 or not X.size:
        raise ValueError(f"X must be trials × neurons × bins, but has the shape {X.shape}.")
    return np.moveaxis(np.ascontiguousarray(np.moveaxis(X, 2, 0)), 0, 2)  # each bin in one piece of memory


@dataclass(frozen=True)
class BinAnalysis:
    """Scores and tests the time bins of several populations, with p-values that are corrected for all."""

    times: ArrayLike | None
    scoring: str | None
    test: ChanceTest | None
    correction: str
    n_jobs: int | None
    progress: bool
    remedy: str = REORDER

    def run(
        self, populations: list[Problem], generalize: bool, tests_courses: bool = True
    ) -> tuple[list[TimeCourse], list[Generalization]]:
        """Each population's time course and, if wanted, its generalization from the same fits."""
        check_option("correction", self.correction, CORRECTIONS)
        score, shared = pick_score(self.scoring, populations[0].targets), self._shared_fields(populations[0])
        bins = [each.bins() for each in populations]
        nulls = [
            self.test.run(bins, score, across) if self.test and wanted else None
            for across, wanted in [(False, tests_courses), (True, generalize)]
        ]
        units = None if shared["reason"] else populations[0].independent_units()
        scores, low, high, chance, across = self._score_bins(score, units, bins, generalize)
        shared |= {"scoring": score.name, "chance": float(chance[0, 0])}
        courses = [
            TimeCourse(low=low[k], high=high[k], **shared, **own)
            for k, own in enumerate(self._with_p_values(scores, shared["chance"], score, nulls[0]))
        ]
        tested = self._with_p_values(across, shared["chance"], score, nulls[1]) if generalize else []
        return courses, [Generalization(**shared, **own) for own in tested]

    def _score_bins(
        self, score: Score, units: Any, populations: list[list[Problem]], generalize: bool
    ) -> list[Floats]:
        """Each result of `_score_bin`, as (populations, bins, ...). A job holds only the bins it reads."""
        jobs = [
            (bins, trained) if generalize else ([bins[trained]], 0)
            for bins in populations
            for trained in range(len(bins))
        ]
        work = partial(_score_bin, score, units, generalize)
        rows = parallel_map(work, jobs, n_jobs=self.n_jobs, progress=self.progress, description="Decoding")
        shape = len(populations), len(populations[0])
        return [np.reshape(each, shape + np.shape(each[0])) for each in zip(*rows, strict=True)]

    def _shared_fields(self, problem: Problem) -> dict[str, Any]:
        n_bins = problem.X.shape[2]
        times = np.arange(float(n_bins)) if self.times is None else check_range("times", self.times)
        if times.shape != (n_bins,):
            raise ValueError(
                f"times must have a center for each of the {n_bins} bins, but has {times.shape}."
            )
        unit = "bins" if self.times is None else "s"
        return {
            "times": times,
            "time_unit": unit,
            "split": problem.splits.words,
            "reason": drift_caution(problem, self.remedy),
        }

    def _with_p_values(
        self, scores: Floats, chance: float, score: Score, null: NullScores | None
    ) -> list[dict]:
        """Each population's ``scores`` and ``p_values``, and the ``test`` in words."""
        if null is None or null.reason:
            return [{"scores": own, "p_values": np.full(own.shape, np.nan)} for own in scores]
        p, is_across = (
            p_values(null.real, null.null, score.higher_is_better, self.correction),
            scores.ndim == 3,
        )
        if is_across:
            # A decoder that learned only noise lines up with another bin's code, or against it, far more
            # than any permutation does. So it generalizes only if it has a code of its own.
            p = np.maximum(p, p.diagonal(axis1=1, axis2=2)[:, :, None])
        if null.used_stand_in:  # which must not vouch for a score that is no better than chance
            p[(scores - chance) * (1 if score.higher_is_better else -1) <= 1e-9] = 1
        tests = f"{p[0].size:,} {'pairs of bins' if is_across else 'bins'}"
        tests += f" of {len(p)} areas" * (len(p) > 1)
        words = (
            f"Tested {null.tested}, with the targets {null.method} {len(null.null):,} times. "
            f"Corrected for the {tests} by {'clusters' if self.correction == 'cluster' else 'the maximum'}."
        )
        return [
            {"scores": own, "p_values": own_p, "test": words} for own, own_p in zip(scores, p, strict=True)
        ]


def _score_bin(score: Score, units: Any, generalize: bool, job: tuple[list[Problem], int]) -> tuple:
    """One bin's score, its interval and chance; and its decoder's score in every bin, if that is wanted."""
    bins, trained = job
    problem, uncertainty = bins[trained], score.needs_uncertainty
    across = held_out_across(problem, [each.X for each in bins], uncertainty) if generalize else []
    held = problem.targets, across[trained] if generalize else held_out(problem, uncertainty)
    in_every_bin = [score.value(problem.targets, each) for each in across]
    return score.value(*held), *score.interval(*held, units), score.chance(*held), in_every_bin
