"""Decoding each time bin of a trial, and testing one bin's decoder on the others."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.checks import Floats, check_range
from ..core.jobs import parallel_map
from .held_out import decode_rows, held_out, join
from .scores import Score, pick_score
from .task import Task, make_task


@dataclass(frozen=True, repr=False, eq=False)
class TimeCourse:
    """A cross-validated score for each time bin. `decode_through_time` makes it.

    Attributes
    ----------
    times : (bins,) array
        In the unit ``time_unit``: seconds if ``times`` were given, and otherwise bin numbers.
    scores, low, high : (bins,) arrays
        The score and its 95% interval, which is for one bin and not for all at once.
    chance : float
    scoring, split : str
    """

    times: Floats
    time_unit: str
    scores: Floats
    low: Floats
    high: Floats
    chance: float
    scoring: str
    split: str

    def to_frame(self) -> pd.DataFrame:
        """A row for each bin."""
        return pd.DataFrame(
            {"time": self.times, self.scoring: self.scores, "low": self.low, "high": self.high}
        )

    def __repr__(self) -> str:
        return f"TimeCourse({_describe(self)})"


@dataclass(frozen=True, repr=False, eq=False)
class Generalization:
    """The score of each bin's decoder on each bin. `temporal_generalization` makes it.

    Attributes
    ----------
    times : (bins,) array
        In the unit ``time_unit``: seconds if ``times`` were given, and otherwise bin numbers.
    scores : (training bins, test bins) array
    chance : float
    scoring, split : str
    """

    times: Floats
    time_unit: str
    scores: Floats
    chance: float
    scoring: str
    split: str

    def to_frame(self) -> pd.DataFrame:
        """A row for each pair of bins."""
        train, test = self.times[np.indices(self.scores.shape).reshape(2, -1)]
        return pd.DataFrame({"train_time": train, "test_time": test, self.scoring: self.scores.ravel()})

    def __repr__(self) -> str:
        return f"Generalization({_describe(self)})"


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
    scoring: str | None = None,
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
    estimator, cv, groups, period, n_jobs, progress
        As in `cross_validate`.
    scoring : str, optional
        As in `permutation_test`.

    Returns
    -------
    TimeCourse
    """
    X, times, unit = _check_bins(X, times)
    task = make_task(estimator, X, y, cv, groups, duration, period)
    score = pick_score(scoring, task.targets)
    bins = [_one_bin(task, k) for k in range(len(times))]
    rows = parallel_map(
        partial(_score_bin, score), bins, n_jobs=n_jobs, progress=progress, description="Decoding"
    )
    values, low, high, chance = np.transpose(rows)
    return TimeCourse(times, unit, values, low, high, float(chance[0]), score.name, task.split)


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
    scoring: str | None = None,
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
    X, times, unit = _check_bins(X, times)
    task = make_task(estimator, X, y, cv, groups, duration, period)
    score = pick_score(scoring, task.targets)
    work = partial(_score_across_bins, task, score)
    rows = parallel_map(work, range(len(times)), n_jobs=n_jobs, progress=progress, description="Generalizing")
    return Generalization(times, unit, np.array([row for row, _ in rows]), rows[0][1], score.name, task.split)


def _check_bins(X: ArrayLike, times: ArrayLike | None) -> tuple[np.ndarray, Floats, str]:
    X = np.asarray(X)
    if X.ndim != 3 or not X.size:
        raise ValueError(f"X must be trials × neurons × bins, but has the shape {X.shape}.")
    X = np.moveaxis(np.ascontiguousarray(np.moveaxis(X, 2, 0)), 0, 2)  # each bin in one piece of memory
    if times is None:
        return X, np.arange(X.shape[2], dtype=np.float64), "bins"
    times = check_range("times", times)
    if times.shape != X.shape[2:]:
        raise ValueError(
            f"times must have a center for each of the {X.shape[2]} bins, but has {times.shape}."
        )
    return X, times, "s"


def _one_bin(task: Task, k: int) -> Task:
    return replace(task, X=task.X[:, :, k])


def _score_bin(score: Score, task: Task) -> tuple[float, float, float, float]:
    held = task.targets, held_out(task, score.needs_uncertainty)
    return score.value(*held), *score.interval(*held, task.independent_units()), score.chance(*held)


def _score_across_bins(task: Task, score: Score, training_bin: int) -> tuple[list[float], float]:
    """Each fold decodes all the bins of its test trials in one call."""
    n_bins, folds = task.X.shape[2], []
    for fold in task.folds:
        trials = task.test_rows(fold)
        stacked = np.moveaxis(task.X, 2, 0).take(trials, axis=1).reshape(n_bins * len(trials), -1)
        model = _one_bin(task, training_bin).fit(fold)
        outcomes = decode_rows(task, model, np.tile(trials, n_bins), stacked, score.needs_uncertainty)
        by_bin = {name: np.split(values, n_bins) for name, values in outcomes.items()}
        folds.append([{name: parts[k] for name, parts in by_bin.items()} for k in range(n_bins)])
    bins = [join(parts) for parts in zip(*folds, strict=True)]
    return [score.value(task.targets, outcomes) for outcomes in bins], score.chance(task.targets, bins[0])


def _describe(result: TimeCourse | Generalization) -> str:
    return (
        f"{len(result.times)} bins, {result.scoring} from {result.scores.min():.3f} to "
        f"{result.scores.max():.3f}, chance {result.chance:.3f}"
    )
