"""Which rows each fold trains on and tests: by trial, by group or by block of time."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, check_cv

from ..core.activity import take_rows
from ..core.checks import Indices, check_count
from ..core.folds import (
    assign_folds,
    first_rows,
    has_long_run,
    number_runs,
    ranks_within,
    spans_folds,
    time_folds,
)
from .copies import activity_in
from .design import Design
from .targets import Targets
from .time_scales import as_signal, autocorrelation

_FEW_LEVELS = 24  # with more stimuli than this, neighboring ones share a stratum
_STRATUM_LEVELS = 10
_CARRY_OVER = 0.2  # the correlation of noise in neighboring rows that marks a time series
_FEW_TRIALS = 4  # of a class in a fold: too few for their lengths to even out
# About the accuracy that unequal class shares in blocks of time may cost a decoder without a code. Blocks
# for each class would avoid that, but have more borders, which leak as much as neighbors are alike.
_MOST_IMBALANCE = 0.25


@dataclass(frozen=True)
class Splits:
    """Train and test sets. Rows that every split treats alike share a *fold*.

    Attributes
    ----------
    folds : (rows,) array
    trains, tests : (splits, folds) arrays of bool
        Whether each split trains on a fold, and whether it tests it.
    words : str
    dealt_in : (trials,) array or None
        The order in which each class's trials were dealt to the folds, if it wasn't that of time.
    """

    folds: Indices
    trains: np.ndarray
    tests: np.ndarray
    words: str
    dealt_in: Indices | None = None

    @classmethod
    def leaving_out_each(cls, folds: Indices, how: str, dealt_in: Indices | None = None) -> "Splits":
        names, folds = np.unique(folds, return_inverse=True)
        tests = np.eye(len(names), dtype=bool)
        return cls(folds, ~tests, tests, f"{len(names)} folds, {how}", dealt_in)

    def __len__(self) -> int:
        return len(self.tests)

    def __getitem__(self, rows: Indices) -> "Splits":
        """The splits in which each row has the fold of another."""
        return replace(self, folds=self.folds[rows])

    def train_rows(self, split: int) -> Indices:
        return np.flatnonzero(self.trains[split][self.folds])

    def test_rows(self, split: int) -> Indices:
        return np.flatnonzero(self.tests[split][self.folds])


def automatic_splits(cv: Any, design: Design, X: Any) -> Splits:
    """At most ``cv`` folds that suit the design."""
    targets = design.targets
    if check_count("cv", cv, 2) > len(targets):
        raise ValueError(f"cv={cv} needs at least {cv} rows with a target, but there are {len(targets)}.")
    splits = _choose_splits(cv, design, X)
    if targets.classes is not None and not spans_folds(splits.folds, targets.values).any():
        raise ValueError(
            "No class could be both learned and tested, because each has only one row or lies in one group. "
            "Every class needs at least two trials; groups should name trials, runs or sessions."
        )
    return splits


def given_splits(cv: Any, targets: Targets, rows: Indices, n_rows: int, groups: Any) -> Splits:
    """From a splitter or from (train, test) pairs, which count all ``n_rows`` rows and not only ``rows``."""
    sources = np.zeros(n_rows, dtype=np.intp)  # any target will do for a row that has none
    sources[rows] = np.arange(len(rows))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")  # the decoder may use them
        pairs = list(check_cv(cv).split(np.zeros((n_rows, 1)), targets.given[sources], groups))
    trains, tests = np.zeros((2, len(pairs), n_rows), dtype=bool)
    for split, (train, test) in enumerate(pairs):
        trains[split, train] = tests[split, test] = True
    if (trains & tests).any():
        raise ValueError("cv puts a row in both the training set and the test set.")
    has_tests = tests[:, rows].any(axis=1)
    trains, tests = trains[has_tests][:, rows], tests[has_tests][:, rows]
    if not len(tests) or not trains.any(axis=1).all():
        raise ValueError("Each split of cv must have rows to train on and rows to test.")
    folds = np.zeros(len(rows), dtype=np.intp)
    for is_train, is_test in zip(trains, tests, strict=True):
        folds = pd.factorize(3 * folds + is_train + 2 * is_test)[0]
    name = type(cv).__name__ if hasattr(cv, "split") else "the given indices"
    firsts = first_rows(folds)
    return Splits(folds, trains[:, firsts], tests[:, firsts], f"{len(tests)} splits from {name}")


def warn_of_leaks(splits: Splits, design: Design, originals: Indices | None) -> None:
    """Warn if a user's own splits scatter a time series, a trial's bins or a row's copies over both sides."""
    together = design.groups if design.groups_are_trials else originals
    if together is not None:
        sides = ((splits.test_rows(k), splits.train_rows(k)) for k in range(len(splits)))
        leaks = any(np.isin(together[test], together[train]).any() for test, train in sides)
    else:
        is_test = splits.tests[:, splits.folds]
        is_scattered = (is_test[:, 1:] != is_test[:, :-1]).sum() > 0.7 * is_test.sum()
        leaks = design.is_series and is_scattered and autocorrelation(as_signal(design.targets)) > 0.5
    if leaks:
        warnings.warn(
            "cv puts neighboring time bins, bins of one trial or copies of a row on both sides of a split, "
            "which inflates scores. Give cv a number to split by group or by block of time.",
            stacklevel=4,
        )


def _choose_splits(cv: int, design: Design, X: Any) -> Splits:
    targets, n_rows, sessions = design.targets, len(design.targets), design.sessions
    if sessions is not None and not (design.is_series and has_long_run(sessions)):
        return Splits.leaving_out_each(assign_folds(n_rows, cv, groups=sessions), "by group")
    if design.trials is not None and len(design.of_trials.targets) < n_rows:
        return _by_whole_trial(cv, design, X)
    if targets.classes is None:
        return Splits.leaving_out_each(*_continuous_folds(cv, design, X))
    return Splits.leaving_out_each(*_class_folds(cv, design))


def _by_whole_trial(cv: int, design: Design, X: Any) -> Splits:
    assert design.trials is not None
    trials, among = design.trials, design.of_trials
    how = "by group" if design.groups_are_trials else "by block of time" if design.is_series else "by trial"
    if among.targets.classes is None or among.is_series:
        activity = None if X is None or not among.is_sorted else take_rows(X, first_rows(trials))
        folds = _choose_splits(cv, replace(among, groups=None), activity).folds
        return Splits.leaving_out_each(folds[trials], how)
    # A fold with more than its share of a class leaves a prior against that class, and scores below chance.
    # So every fold gets each class, and where trials are few, it gets trials of like length.
    classes, lengths = among.targets.values, np.bincount(trials)
    counts = np.bincount(classes)
    n_folds = min(counts.max(), cv)
    by_length = counts.max() <= _FEW_TRIALS * n_folds and not design.is_sequential
    order = np.argsort(lengths, kind="stable") if by_length else np.arange(len(classes))
    folds = np.empty_like(classes)
    folds[order] = ranks_within(classes[order]) * n_folds // counts[classes[order]]
    return Splits.leaving_out_each(folds[trials], how, order)


def _class_folds(cv: int, design: Design) -> tuple[Indices, str]:
    classes = design.targets.values
    if design.is_series:
        runs = number_runs(classes)
        folds = time_folds(cv, runs, classes)
        if _imbalance(folds, classes) > _MOST_IMBALANCE * autocorrelation(as_signal(design.targets)):
            by_class = time_folds(cv, runs, classes, balanced=True)
            folds = min(folds, by_class, key=lambda each: _imbalance(each, classes))
        return folds, "by block of time"
    if np.bincount(classes).min() < cv:
        return assign_folds(len(classes), cv, strata=classes), "by trial, stratified by class"
    folds = np.empty(len(classes), dtype=np.intp)
    for fold, (_, test) in enumerate(StratifiedKFold(cv).split(classes, classes)):
        folds[test] = fold
    return folds, "by trial, stratified by class"


def _continuous_folds(cv: int, design: Design, X: Any) -> tuple[Indices, str]:
    targets, n_rows = design.targets, len(design.targets)
    if design.is_sorted or not design.is_ordered:
        # Blocks of sorted trials would each hold stimuli that no other has. But if the noise carries over
        # from row to row, this is one slow sweep, and neighbors must not be split.
        strata = np.unique(targets.values, axis=0, return_inverse=True)[1].ravel()
        has_conditions = strata.max() < min(_FEW_LEVELS, n_rows // 2)
        strata = strata if has_conditions else strata // _STRATUM_LEVELS
        is_one_sweep = design.is_ordered and (
            (design.is_sequential and not has_conditions) or _noise_correlation(X, strata) > _CARRY_OVER
        )
        if not is_one_sweep:
            return assign_folds(n_rows, cv, strata=strata), "by trial, stratified by stimulus"
    if design.is_series or design.is_sorted:
        return time_folds(cv, number_runs(targets.levels()), None), "by block of time"
    return assign_folds(n_rows, cv), "by block of trials"


def _imbalance(folds: Indices, classes: Indices) -> float:
    """The share of rows that would have to change class for every fold to have the same class shares."""
    counts = np.zeros((folds.max() + 1, classes.max() + 1))
    np.add.at(counts, (folds, classes), 1)
    return (
        np.abs(counts - np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(folds)).sum() / 2 / len(folds)
    )


def _noise_correlation(X: Any, strata: Indices, most_rows: int = 5000) -> float:
    """The mean over neurons of the lag-one autocorrelation about each stratum's mean."""
    if X is None or (activity := activity_in(X)) is None:
        return 0.0
    x, strata = activity.rows(0, most_rows), pd.factorize(strata[:most_rows])[0]
    noise = np.nan_to_num(x - pd.DataFrame(x).groupby(strata).mean().to_numpy()[strata])
    lagged, total = np.einsum("ij,ij->j", noise[1:], noise[:-1]), np.einsum("ij,ij->j", noise, noise)
    return (lagged[total > 0] / total[total > 0]).mean() if total.any() else 0.0
