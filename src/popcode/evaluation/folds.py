"""Which rows each fold trains on and tests: by trial, by group or by block of time."""

import warnings
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold, check_cv

from ..core.checks import Indices, check_count
from ..core.splits import assign_folds
from .order import Order, first_rows, neighbor_correlation, number_runs
from .targets import Targets

UNUSED, TRAIN, TEST = 0, 1, 2
_LONGEST_RUN = 2 / 3  # a run with more of the rows would leave too few to train on, and is cut


def automatic_roles(
    cv: int, targets: Targets, groups: Indices | None, order: Order
) -> tuple[np.ndarray, str]:
    """The role of each row in each fold, (folds, rows), and the split in words."""
    if check_count("cv", cv, 2) > len(targets):
        raise ValueError(f"cv={cv} needs at least {cv} rows with a target, but there are {len(targets)}.")
    folds, words = _choose_folds(cv, targets, groups, order)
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
        if not (order.is_series and _has_long_run(groups)):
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
    """Blocks that end where the target changes, so that the bins of a trial stay together."""
    runs = number_runs(targets.levels())
    if order.trials is not None and order.among_trials and not order.among_trials.is_series:
        runs = order.trials
    if _has_long_run(runs):
        return assign_folds(len(targets), cv, strata=None if targets.classes is None else targets.values)
    folds = assign_folds(len(targets), cv, groups=runs)
    if targets.classes is None:
        return folds
    by_class = assign_folds(len(targets), cv, strata=targets.values, groups=runs)
    return max(folds, by_class, key=lambda folds: _learnable_classes(folds, targets.values))


def _learnable_classes(folds: Indices, classes: Indices) -> int:
    """How many classes lie in more than one fold."""
    present = np.zeros((folds.max() + 1, classes.max() + 1), dtype=bool)
    present[folds, classes] = True
    return int((present.sum(axis=0) > 1).sum())


def _has_long_run(runs: Indices) -> bool:
    return np.bincount(runs).max() > _LONGEST_RUN * len(runs)
