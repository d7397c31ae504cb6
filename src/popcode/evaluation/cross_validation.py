"""Cross-validated scores with chance levels and intervals."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from . import calibration, routing
from .by_target import marginal, position_dimensions, target_parts
from .chance import drift_caution
from .excerpt import Excerpt
from .held_out import LEVELS, held_out
from .problem import Outcomes, Problem, make_problem
from .scores import correct, distance, scores_for
from .targets import Targets


def cross_validate(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    cv: Any = 5,
    groups: ArrayLike | None = None,
    duration: ArrayLike | None = None,
    period: float | None = None,
    ordered: bool | ArrayLike = True,
    n_jobs: int | None = None,
    progress: bool = True,
) -> "CrossValidation":
    """Decode every sample with a copy of the estimator that was fitted without it.

    Parameters
    ----------
    estimator : scikit-learn estimator
        A classifier or a regressor, ours or not, alone or in a pipeline or a search.
    X : (samples, neurons) array, DataFrame, sparse matrix, TsdFrame or Samples
        A TsdFrame brings its own ``duration``, and `Samples` their ``groups`` and ``ordered`` too.
    y : (samples,) or (samples, dims) array
        Rows with a missing target are left out, and counted.
    cv : int, splitter or (train, test) pairs
        A number of folds splits by group if there are ``groups``, by block of time if neighboring
        targets are alike, and otherwise by trial, stratified by class. Rows are never shuffled.
    groups : (samples,) array, optional
        The trial, run or session of each row. It also reaches the estimator, if that takes it.
    duration : float or (samples,) array, optional
        The seconds that a row covers, for an estimator that takes it.
    period : float, optional
        The period of an angle, where the estimator has no ``Circle`` or ``period`` that says it.
    ordered : bool or (samples,) array
        Whether the rows are in the order in which they were recorded; or each row's time or trial number.
        False is for a table that was sorted by label, and vouches that the trials came in a random order.
    n_jobs : int, optional
        The number of joblib workers.
    progress : bool
        Whether to show a progress bar on a terminal.

    Returns
    -------
    CrossValidation

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> y = np.tile(["left", "right"], 50)
    >>> X = np.random.default_rng(0).poisson(np.where(y[:, None] == "left", [9, 4], [4, 9]))
    >>> result = cross_validate(GaussianNB(), X, y)
    >>> result.split
    '5 folds, by trial, stratified by class'
    >>> result.scores.loc["accuracy"].round(2).to_dict()
    {'value': 0.87, 'low': 0.79, 'high': 0.92, 'chance': 0.5}
    """
    problem = make_problem(estimator, X, y, cv, groups, duration, period, ordered)
    return CrossValidation(problem, held_out(problem, True, n_jobs, progress, with_excerpt=True))


class CrossValidation:
    """Held-out predictions, and the scores pooled over them. `cross_validate` makes it.

    Attributes
    ----------
    kind : {"classes", "continuous"}
    split : str
        How the rows were split, in words.
    n_samples, n_neurons, n_missing, n_folds : int
        ``n_missing`` rows had no target, and are not among the ``n_samples``.
    classes : (classes,) array or None
    periods : tuple
        The period of each dimension of a continuous target; None on a line.
    estimates : dict
        For each score of a posterior's errors, the estimate that it scores: "mean", "median" or "mode".
    is_series : bool
        Whether the rows were taken for a time series.
    may_be_drift : bool
        The targets change so seldom that no split can tell a code from drift. There are then no intervals.
    reason : str or None
        The same, in words.
    n_copies : int
        The rows that are copies of others. Each was kept on its original's side of every split.
    space : Space or None
        The decoder's maze, or other space without axes, along which errors are measured.
    excerpt : (rows, posterior, truth) or None
        A time series' held-out `Posterior`, in the 400 rows of the middle fold where the target moves most.
    """

    def __init__(self, problem: Problem, outcomes: Outcomes) -> None:
        self.kind = "continuous" if problem.targets.classes is None else "classes"
        self.split = problem.splits.words
        self.n_samples, self.n_neurons = problem.X.shape[:2]
        self.n_missing = problem.n_given - len(problem.rows)
        self.n_copies = len(problem.rows) - len(problem.design.targets)
        self.n_folds = len(problem.splits)
        self.classes = problem.targets.classes
        self.periods = problem.targets.periods
        self.space, self.excerpt = problem.targets.space, Excerpt.taken_from(outcomes, problem)
        predicted = routing.estimate_of(problem.estimator)
        self.estimates = {
            name: predicted if score.estimate == "prediction" else score.estimate
            for name, score in scores_for(problem.targets).items()
            if score.estimate and "mode" in outcomes
        }
        self.is_series = problem.design.is_series
        self.reason = drift_caution(problem)
        self.may_be_drift = self.reason is not None
        outcomes["fold"] = np.nonzero(problem.splits.tests[:, problem.splits.folds])[0]
        by_row = np.argsort(problem.rows[outcomes["row"]], kind="stable")
        self._outcomes = {name: outcomes.pop(name)[by_row] for name in list(outcomes)}
        self._targets, self._rows, self._units = problem.targets, problem.rows, problem.independent_units()

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row a score: its ``value``, its 95% interval (``low``, ``high``) and its ``chance`` level.

        Chance is the score of the best guess that ignores the activity. The interval allows for rows that
        share a trial or a stretch of time. It is for this training set, so test with `permutation_test`.
        For a position beside an angle or a state, the errors are distances in the position alone.
        """
        scores = self._scores_of(self._targets, self._outcomes)
        if "probability" in self._outcomes:
            scores.loc["calibration_error", "value"] = calibration.calibration_error(self.calibration)
        if len(position := position_dimensions(self._targets)) < len(self.periods):
            in_position = self._scores_of(*marginal(self._targets, self._outcomes, position))
            errors = [name for name in in_position.index if name.endswith("_error")]
            scores.loc[errors] = in_position.loc[errors]
        return scores

    def scores_by_target(self, names: Sequence[str]) -> dict[str, pd.DataFrame]:
        """`scores` for each part of a continuous target, given the name of each dimension.

        ``position[0]`` and ``position[1]`` are scored together. A part with two values gets an accuracy.
        """
        if len(names) != len(self.periods):
            raise ValueError(f"There are {len(self.periods)} continuous dimensions, but {len(names)} names.")
        return {
            name: self._scores_of(*marginal(self._targets, self._outcomes, dimensions))
            for name, dimensions in target_parts(names).items()
        }

    def _scores_of(self, targets: Targets, outcomes: Outcomes) -> pd.DataFrame:
        held, units = (targets, outcomes), None if self.may_be_drift else self._units
        rows = {
            name: (score.value(*held), *score.interval(*held, units), score.chance(*held))
            for name, score in scores_for(targets).items()
            if score.needs in outcomes
        }
        return pd.DataFrame(
            list(rows.values()), pd.Index(rows, name="score"), ["value", "low", "high", "chance"]
        )

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A row for each tested sample, indexed by its row in ``X``.

        Classes have ``fold``, ``true``, ``predicted``, ``correct`` and a ``p(class)`` each. Continuous
        targets have ``fold``, ``true``, ``predicted`` and its ``error``, and from a posterior also ``mode``,
        ``mode_error``, ``sd``, ``log_density`` and ``in_90``. Several dimensions add a suffix: ``true_0``.
        """
        outcomes, truth = self._outcomes, self._targets[self._outcomes["row"]]
        table = {"fold": outcomes["fold"]}
        if self.classes is not None:
            known = pd.Series(self.classes).reindex(outcomes["prediction"]).to_numpy()
            table |= {"true": truth.given, "predicted": known, "correct": correct(truth, outcomes) > 0}
            if "probability" in outcomes:
                table |= dict(zip(map("p({})".format, self.classes), outcomes["probability"].T, strict=True))
        else:
            suffixes = [f"_{k}" for k in range(len(self.periods))] if len(self.periods) > 1 else [""]
            wide = {"true": truth.values, "predicted": outcomes["prediction"]}
            for name, values in (
                wide | {name: outcomes[name] for name in ("mode", "sd") if name in outcomes}
            ).items():
                own = suffixes if values.shape[1] > 1 else [""]  # a maze has one sd
                table |= {name + suffix: column for suffix, column in zip(own, values.T, strict=True)}
            position = position_dimensions(self._targets)
            for name, estimate in {"error": "prediction", "mode_error": "mode"}.items():
                if estimate in outcomes:
                    table[name] = distance(
                        truth.along(position), {"prediction": outcomes[estimate][:, position]}
                    )
            if "inclusion" in outcomes:
                table["log_density"] = outcomes["log_density"]
                table["in_90"] = outcomes["inclusion"][:, LEVELS.index(0.9)] >= 0.5
        return pd.DataFrame(table, index=pd.Index(self._rows[outcomes["row"]], name="row"))

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """The number of samples of each true class (rows) that went to each class (columns)."""
        if self.classes is None:
            raise ValueError("A confusion matrix needs classes, and these targets are continuous.")
        counts = np.zeros((len(self.classes), len(self.classes) + 1), dtype=np.intp)
        np.add.at(counts, (self._targets.values[self._outcomes["row"]], self._outcomes["prediction"]), 1)
        labels = pd.Index(self.classes)
        return pd.DataFrame(counts[:, :-1], labels.rename("true"), labels.rename("predicted"))

    @property
    def has_uncertainty(self) -> bool:
        """Whether the estimator gave probabilities, a posterior or an sd, as `calibration` needs."""
        return "probability" in self._outcomes or "inclusion" in self._outcomes

    @cached_property
    def calibration(self) -> pd.DataFrame:
        """``stated`` against ``observed`` probability, with a 95% interval.

        For classes, this is the reliability of the most probable class in ten bins. For continuous
        targets, it is the coverage of the highest-probability regions at each level.
        """
        if not self.has_uncertainty:
            raise ValueError("Calibration needs an estimator with predict_proba, posterior or return_std.")
        rows = self._outcomes["row"]
        if self.classes is None:
            return calibration.coverage(self._outcomes, self._units[rows])
        return calibration.reliability(self._targets[rows], self._outcomes, self._units[rows])

    def to_dict(self) -> dict[str, Any]:
        """The sizes and scores as JSON types. A score that the estimator can't have is None."""
        scores = self.scores.astype(object).where(np.isfinite(self.scores), None)
        sizes = (
            "kind",
            "n_samples",
            "n_neurons",
            "n_missing",
            "n_copies",
            "n_folds",
            "split",
            "may_be_drift",
            "reason",
        )
        return {
            **{name: getattr(self, name) for name in sizes},
            **dict.fromkeys(scores_for(self._targets)),
            **scores["value"].to_dict(),
            "estimates": self.estimates,
            "chance": scores["chance"].dropna().to_dict(),
            "interval": {name: list(ends) for name, ends in scores[["low", "high"]].dropna().iterrows()},
        }

    def __repr__(self) -> str:
        names = {name: f"{name} (of the {estimate})" for name, estimate in self.estimates.items()}
        table = self.scores.rename(names).rename_axis(None).to_string(float_format="{:.3f}".format, na_rep="")
        sizes = f"{self.n_samples:,} samples × {self.n_neurons:,} neurons"
        caution = f"\n{self.reason}" if self.reason else ""
        return f"CrossValidation of {sizes}; {self.split}\n{table}{caution}"
