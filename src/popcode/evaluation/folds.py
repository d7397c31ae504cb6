"""Which rows each fold trains on and tests: by trial, by group or by block of time."""

import warnings
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold, check_cv

from ..core.checks import Indices, check_count
from ..core.folds import assign_folds, first_rows, has_long_run, number_runs, spans_folds, time_folds
from .order import Order, neighbor_correlation
from .targets import Targets

UNUSED, TRAIN, TEST = 0, 1, 2


def automatic_roles(
    cv: int, targets: Targets, groups: Indices | None, order: Order
) -> tuple[np.ndarray, str]:
    """The role of each row in each fold, (folds, rows), and the split in words."""
    if check_count("cv", cv, 2) > len(targets):
        raise ValueError(f"cv={cv} needs at least {cv} rows with a target, but there are {len(targets)}.")
    folds, words = _choose_folds(cv, targets, groups, order)
    if targets.classes is not None and not spans_folds(folds, targets.values).any():
        raise ValueError(
            "No class could be both learned and tested, because each has only one row or lies in one group. "
            "Every class needs at least two trials; groups should name trials, runs or sessions."
        )
    is_test = folds == np.unique(folds)[:, None]
    return np.where(is_test, TEST, TRAIN).astype(np.int8), f"{len(is_test)} folds, {words}"


def given_roles(cv: Any, targets: Targets, rows: Indices, n_rows: int, groups: Any) -> tuple[np.ndarray, str]:
    """As `automatic_roles`, from a splitter or from (train, test) pairs over all ``n_rows`` rows."""
    y = targets.given[np.searchsorted(rows, np.arange(n_rows)).clip(max=len(rows) - 1)]
    splitter = check_cv(cv)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")  # the decoder may use them
        splits = list(splitter.split(np.zeros((n_rows, 1)), y, groups))
    roles = np.full((len(splits), n_rows), UNUSED, dtype=np.int8)
    for role, (train, test) in zip(roles, splits, strict=True):
        role[train] = TRAIN
        if role[test].any():
            raise ValueError("cv puts a row in both the training set and the test set.")
        role[test] = TEST
    roles = roles[:, rows]
    roles = roles[(roles == TEST).any(axis=1)]
    if not len(roles) or not (roles == TRAIN).any(axis=1).all():
        raise ValueError("Each split of cv must have rows to train on and rows to test.")
    name = type(cv).__name__ if hasattr(cv, "split") else "the given indices"
    return roles, f"{len(roles)} splits from {name}"


def warn_of_leaks(roles: np.ndarray, targets: Targets, groups: Indices | None, order: Order) -> None:
    """Warn if a user's own splits scatter a time series, or a trial's bins, over both sides."""
    is_test = roles == TEST
    if groups is not None and order.has_labeled_groups:
        leaks = any(np.isin(groups[role == TEST], groups[role == TRAIN]).any() for role in roles)
    else:
        is_scattered = (is_test[:, 1:] != is_test[:, :-1]).sum() > 0.7 * is_test.sum()
        leaks = order.is_series and is_scattered and neighbor_correlation(targets) > 0.5
    if leaks:
        warnings.warn(
            "cv puts neighboring time bins, or bins of one trial, on both sides of a split, which inflates "
            "scores. Give cv a number to split by group or by block of time.",
            stacklevel=4,
        )


def _choose_folds(cv: int, targets: Targets, groups: Indices | None, order: Order) -> tuple[Indices, str]:
    n_rows = len(targets)
    classes = None if targets.classes is None else targets.values
    if groups is not None and groups.any():
        if order.has_labeled_groups and order.among_trials:
            return _choose_folds(cv, targets[first_rows(groups)], None, order.among_trials)[0][
                groups
            ], "by group"
        if not (order.is_series and has_long_run(groups)):
            return assign_folds(n_rows, cv, groups=groups), "by group"
    if classes is None and order.sorted_by is not None and not order.is_series:
        return assign_folds(n_rows, cv, strata=order.sorted_by), "by trial, stratified by stimulus"
    if order.is_series and (classes is None or order.sorted_by is None):
        return _time_folds(cv, targets, order), "by block of time"
    if classes is None:
        return assign_folds(n_rows, cv), "by block of trials"
    if order.is_series:
        return assign_folds(n_rows, cv, strata=classes), "by block of time within each class"
    if np.bincount(classes).min() < cv:
        return assign_folds(n_rows, cv, strata=classes), "by trial, stratified by class"
    folds = np.empty(n_rows, dtype=np.intp)
    for fold, (_, test) in enumerate(StratifiedKFold(cv).split(classes, classes)):
        folds[test] = fold
    return folds, "by trial, stratified by class"


def _time_folds(cv: int, targets: Targets, order: Order) -> Indices:
    classes = None if targets.classes is None else targets.values
    if order.trials is None or not order.among_trials or order.among_trials.is_series:
        return time_folds(cv, number_runs(targets.levels()), classes)
    # A fold that takes more than its share of a class leaves a prior against it, and scores below chance.
    return time_folds(cv, order.trials, classes, balanced=True)
