"""Scores of held-out outcomes, pooled over folds, with their intervals and chance levels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..core.checks import Floats, Indices, check_option
from .held_out import LEVELS
from .intervals import mean_interval, median_interval, share_interval
from .problem import Outcomes
from .targets import Targets

_LEAST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class Score:
    """A score is an ``average`` of one term a row. It can be had if the outcomes hold what it ``needs``.

    A score of errors names the ``estimate`` that it takes from a posterior, if there is one.
    """

    name: str
    terms: Callable[[Targets, Outcomes], Floats]
    bounds: Callable[[Floats, Indices], tuple[float, float]] = mean_interval
    average: Callable[..., Any] = np.mean
    higher_is_better: bool = True
    needs: str = "prediction"
    estimate: str | None = None

    @property
    def needs_uncertainty(self) -> bool:
        return self.needs != "prediction" or self.estimate in ("mode", "mean")

    def value(self, targets: Targets, outcomes: Outcomes) -> float:
        return float(self.against(targets[outcomes["row"]], outcomes))

    def against(self, truth: Targets, outcomes: Outcomes) -> Floats:
        """The score, given each test's target. An axis of permutations in front is kept."""
        if self.needs not in outcomes:
            raise ValueError(f"The score {self.name} needs probabilities, and this estimator gives none.")
        return self.average(self.terms(truth, outcomes), axis=-1)

    def interval(self, targets: Targets, outcomes: Outcomes, units: Indices | None) -> tuple[float, float]:
        """``units`` are the rows' independent samples, or None if the design has too few."""
        if units is None:
            return np.nan, np.nan
        low, high = self.bounds(self.terms(targets[outcomes["row"]], outcomes), units[outcomes["row"]])
        return float(low), float(high)

    def chance(self, targets: Targets, outcomes: Outcomes) -> float:
        """The score of the best guess that ignores the activity; NaN where there is none."""
        guess = _best_guess(targets[outcomes["row"]], outcomes)
        if self.average is np.median:  # for which the best guess is the median, and not the mean
            guess["prediction"] = guess["mode"]
        return self.value(targets, guess) if self.needs in guess else np.nan


def scores_for(targets: Targets) -> dict[str, Score]:
    """The scores of this kind of target, by name. The first is the default."""
    return {score.name: score for score in (_CONTINUOUS if targets.classes is None else _CLASSES)}


def pick_score(scoring: str | None, targets: Targets) -> Score:
    scores = scores_for(targets)
    return scores[next(iter(scores)) if scoring is None else check_option("scoring", scoring, scores)]


def correct(truth: Targets, outcomes: Outcomes) -> Floats:
    return (outcomes["prediction"] == truth.values).astype(np.float64)


def distance(truth: Targets, outcomes: Outcomes, estimate: str = "prediction") -> Floats:
    return np.linalg.norm(truth.errors(outcomes.get(estimate, outcomes["prediction"])), axis=-1)


def _balanced(truth: Targets, outcomes: Outcomes) -> Floats:
    """Terms with the mean and, to first order, the variance of the classes' mean recall."""
    hits = correct(truth, outcomes)
    is_class = truth.values[..., None] == np.arange(truth.values.max() + 1)
    counts = is_class.sum(axis=-2)
    recall = (is_class & (hits[..., None] > 0)).sum(axis=-2) / np.maximum(counts, 1)
    own_count, own_recall = (np.take_along_axis(each, truth.values, -1) for each in (counts, recall))
    n_classes = np.count_nonzero(counts, axis=-1, keepdims=True)
    return (recall.sum(axis=-1, keepdims=True) + hits.shape[-1] / own_count * (hits - own_recall)) / n_classes


def _surprise(truth: Targets, outcomes: Outcomes) -> Floats:
    own = np.take_along_axis(outcomes["probability"], truth.values[..., None], -1)[..., 0]
    return -np.log(np.maximum(own, _LEAST_PROBABILITY))


def _squared_error(truth: Targets, outcomes: Outcomes) -> Floats:
    return distance(truth, outcomes, "mean") ** 2


def _explained(truth: Targets, outcomes: Outcomes) -> Floats:
    """Terms with the mean and, to first order, the variance of R², averaged over the dimensions that vary."""
    varies = np.ptp(truth.values.reshape(-1, len(truth.periods)), axis=0) > 0
    varies = varies if truth.space is None else [True]  # one distance stands for all dimensions
    errors, spread = (
        truth.errors(each)[..., varies] ** 2 for each in (outcomes["prediction"], truth.center())
    )
    variance = spread.mean(axis=-2, keepdims=True)
    ratio = errors.mean(axis=-2, keepdims=True) / variance
    return (1 - ratio - (errors - ratio * spread) / variance).mean(axis=-1)


def _root_mean(squares: Floats, axis: int) -> Floats:
    return np.sqrt(squares.mean(axis=axis))


def _positive_interval(terms: Floats, units: Indices) -> tuple[float, float]:
    return tuple(np.maximum(mean_interval(terms, units), 0))


def _root_interval(squares: Floats, units: Indices) -> tuple[float, float]:
    return tuple(np.sqrt(_positive_interval(squares, units)))


def _grid_surprise(truth: Targets, outcomes: Outcomes) -> Floats:
    return -outcomes["log_density"]


def _covered(truth: Targets, outcomes: Outcomes) -> Floats:
    return outcomes["inclusion"][:, LEVELS.index(0.9)].astype(np.float64)


def _best_guess(truth: Targets, outcomes: Outcomes) -> Outcomes:
    if truth.classes is not None:
        frequency = np.bincount(truth.values) / len(truth)
        guess: dict[str, Any] = {"prediction": frequency.argmax(), "probability": frequency}
    else:
        guess = {"prediction": truth.center()[0], "mode": truth.center(np.median)[0]}
    guesses = {name: np.broadcast_to(one, (len(truth), *np.shape(one))) for name, one in guess.items()}
    if "prior_log_density" in outcomes:
        guesses["log_density"] = outcomes["prior_log_density"]
    return guesses | {"row": outcomes["row"]}


_median_error = partial(Score, bounds=median_interval, average=np.median, higher_is_better=False)
_CLASSES = (
    Score("accuracy", correct, share_interval),
    Score("balanced_accuracy", _balanced, share_interval),
    Score("log_loss", _surprise, _positive_interval, higher_is_better=False, needs="probability"),
)
_CONTINUOUS = (
    Score("r2", _explained, estimate="prediction"),
    _median_error("median_error", partial(distance, estimate="mode"), estimate="mode"),
    _median_error("median_prediction_error", distance, needs="mode", estimate="prediction"),
    Score("rms_error", _squared_error, _root_interval, _root_mean, higher_is_better=False, estimate="mean"),
    Score("coverage_90", _covered, share_interval, needs="inclusion"),
    Score("log_loss", _grid_surprise, higher_is_better=False, needs="log_density"),
)
LOWER_IS_BETTER = {score.name for score in (*_CLASSES, *_CONTINUOUS) if not score.higher_is_better}
