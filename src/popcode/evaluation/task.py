"""An estimator with its checked data and folds: what every analysis starts from."""

import numbers
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from ..core.activity import take_rows
from ..core.checks import Floats, Indices, per_row
from ..core.folds import assign_folds, group_codes, number_runs
from ..decoding.bayes import BayesDecoder
from ..decoding.run_decoder import RunDecoder
from ..decoding.runs import runs_of
from . import routing
from .folds import TEST, TRAIN, automatic_roles, given_roles, warn_of_leaks
from .order import MANY_GROUPS, Order, read_order
from .targets import Targets, read_targets

# Held-out results, as arrays with a row for each test of a sample. All have "row" and "prediction".
# They run through the folds in order.
Outcomes = dict[str, np.ndarray]

_TIME_BLOCKS = 20  # the stretches of a time series that intervals treat as independent


@dataclass(frozen=True)
class Task:
    """The rows that have a target. ``rows`` holds their numbers in the user's data.

    ``roles`` is (folds, rows): whether each fold trains on a row, tests it or leaves it.
    """

    estimator: Any
    X: Any
    targets: Targets
    groups: Indices | None
    duration: Floats | None
    rows: Indices
    n_missing: int
    order: Order
    is_sequential: bool
    roles: np.ndarray
    split: str

    @property
    def folds(self) -> range:
        return range(len(self.roles))

    def test_rows(self, fold: int) -> Indices:
        return np.flatnonzero(self.roles[fold] == TEST)

    def fit(self, fold: int) -> Any:
        """A copy of the estimator, fitted to a fold's training rows."""
        train = np.flatnonzero(self.roles[fold] == TRAIN)
        X, y = take_rows(self.X, train), self.targets.given[train]
        return routing.fit_clone(self.estimator, X, y, self.metadata(train))

    def metadata(self, rows: Indices) -> dict[str, np.ndarray]:
        """The groups and durations of some rows. For a sequence model, a gap also starts a new run."""
        groups = None if self.groups is None else self.groups[rows]
        if self.is_sequential:
            stretches = number_runs(self.rows[rows] - np.arange(len(rows)))
            groups = stretches if groups is None else number_runs(stretches + number_runs(groups))
        given = {"groups": groups, "duration": None if self.duration is None else self.duration[rows]}
        return {name: value for name, value in given.items() if value is not None}

    def with_neurons(self, columns: Indices) -> "Task":
        return replace(self, X=self.X.iloc[:, columns] if hasattr(self.X, "iloc") else self.X[:, columns])

    def independent_units(self) -> Indices:
        """For each row, the trial, group or block of time that counts as one sample."""
        groups, n_rows = self.groups, len(self.targets)
        if groups is not None and self.order.has_labeled_groups:
            return groups
        if groups is not None and n_rows**2 / (np.bincount(groups) ** 2).sum() >= MANY_GROUPS / 2:
            return groups  # enough of them, once their unequal sizes are allowed for
        return (
            assign_folds(n_rows, _TIME_BLOCKS, groups=self.order.trials)
            if self.order.is_series
            else np.arange(n_rows)
        )


def make_task(
    estimator: Any, X: Any, y: Any, cv: Any, groups: Any, duration: Any, period: float | None
) -> Task:
    """Check the arguments that all analyses share, leave out missing targets, and split the rest."""
    if isinstance(estimator, type) or not (hasattr(estimator, "get_params") and hasattr(estimator, "fit")):
        raise ValueError(
            f"The first argument must be an estimator, such as DiscreteDecoder(); got {estimator!r}."
        )
    is_sequential = routing.is_sequential(estimator)
    groups = runs_of(X, groups) if is_sequential else groups
    estimator, X = clone(estimator), indexable(X, isinstance(estimator, BayesDecoder | RunDecoder))
    n_rows = X.shape[0]
    targets, rows = read_targets(estimator, y, period)
    if len(y) != n_rows:
        raise ValueError(f"X has {n_rows} rows and y has {len(y)}. They must have a row for each sample.")
    if len(rows) < n_rows:
        X = take_rows(X, rows)
    codes = None if groups is None else group_codes(group_codes(groups, n_rows)[rows], len(rows))
    if duration is not None:
        duration = per_row("duration", duration, n_rows, above=True)[rows]
        if not np.ptp(duration) and routing.set_duration(estimator, float(duration[0])):
            duration = None
    order = read_order(X, targets, codes, is_sequential)
    if isinstance(cv, numbers.Number | str | None):
        roles, split = automatic_roles(5 if cv is None else cv, targets, codes, order)  # type: ignore[arg-type]
    else:
        roles, split = given_roles(cv, targets, rows, n_rows, groups)
        warn_of_leaks(roles, targets, codes, order)
    return Task(
        estimator, X, targets, codes, duration, rows, n_rows - len(rows), order, is_sequential, roles, split
    )


def indexable(X: Any, reads_blocks: bool = True) -> Any:
    """``X`` as an array, DataFrame or CSR matrix. If the work ``reads_blocks``, a large one stays on disk."""
    if reads_blocks and getattr(X, "is_best_left_on_disk", False):
        return X
    if sparse.issparse(X):
        return X.tocsr()
    if hasattr(X, "columns"):
        return X if isinstance(X, pd.DataFrame) else pd.DataFrame(np.asarray(X), columns=X.columns)
    X = np.ma.filled(X.astype(np.float64), np.nan) if np.ma.isMaskedArray(X) else np.asarray(X)
    if X.ndim < 2:
        raise ValueError(f"X must be samples × neurons, but has the shape {X.shape}.")
    return X
