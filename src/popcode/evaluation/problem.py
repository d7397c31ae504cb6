"""An estimator with its checked data, design and splits: what every analysis starts from."""

import numbers
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from ..core.activity import take_rows
from ..core.checks import Floats, Indices, per_row
from ..core.durations import is_samples, own_duration
from ..core.folds import group_codes, number_runs
from ..decoding.bayes import BayesDecoder
from ..decoding.run_decoder import RunDecoder
from ..decoding.runs import runs_of
from ..recordings.marked import MarkedWindows
from . import routing
from .copies import find_originals
from .design import Design
from .folds import Splits, automatic_splits, given_splits, warn_of_leaks
from .targets import Targets, read_targets

# Held-out results, as arrays with a row for each test of a sample. All have "row" and "prediction".
# They run through the splits in order.
Outcomes = dict[str, np.ndarray]


@dataclass(frozen=True)
class Problem:
    """The rows that have a target, in the order of time.

    Attributes
    ----------
    rows : (rows,) array
        Their numbers in the user's data, which has ``n_given`` rows.
    design : Design
        That of the rows that aren't copies.
    originals : (rows,) array or None
        If there are copies, each row's number among those of the design.
    """

    estimator: Any
    X: Any
    targets: Targets
    groups: Indices | None
    duration: Floats | None
    rows: Indices
    n_given: int
    design: Design
    originals: Indices | None
    splits: Splits

    def fit(self, split: int) -> Any:
        """A copy of the estimator, fitted to a split's training rows."""
        train = self.splits.train_rows(split)
        X, y = take_rows(self.X, train), self.targets.given[train]
        return routing.fit_clone(self.estimator, X, y, self.metadata(train))

    def metadata(self, rows: Indices) -> dict[str, np.ndarray]:
        """The groups and durations of some rows. For a sequence model, a gap also starts a new run."""
        groups = None if self.groups is None else self.groups[rows]
        if self.design.is_sequential:
            stretches = number_runs(self.rows[rows] - np.arange(len(rows)))
            groups = stretches if groups is None else number_runs(stretches + number_runs(groups))
        elif groups is None and self.originals is not None:
            groups = self.originals[rows]  # so that the estimator's own inner splits keep copies together
        given = {"groups": groups, "duration": None if self.duration is None else self.duration[rows]}
        return {name: value for name, value in given.items() if value is not None}

    def with_activity(self, X: Any) -> "Problem":
        return replace(self, X=X)

    def with_neurons(self, columns: Indices) -> "Problem":
        return self.with_activity(self.X.iloc[:, columns] if hasattr(self.X, "iloc") else self.X[:, columns])

    def bins(self) -> list["Problem"]:
        """One problem for each time bin of trials × neurons × bins."""
        return [self.with_activity(np.ascontiguousarray(self.X[:, :, k])) for k in range(self.X.shape[2])]

    def without_copies(self) -> "Problem":
        if self.originals is None:
            return self
        kept = np.unique(self.originals, return_index=True)[1]
        return replace(
            self,
            X=take_rows(self.X, kept),
            targets=self.design.targets,
            groups=self.design.groups,
            duration=None if self.duration is None else self.duration[kept],
            rows=self.rows[kept],
            originals=None,
            splits=self.splits[kept],
        )

    def independent_units(self) -> Indices:
        """For each row, the trial, group or block of time that counts as one sample."""
        units = self.design.independent_units()
        return units if self.originals is None else units[self.originals]


def make_problem(
    estimator: Any,
    X: Any,
    y: Any,
    cv: Any = 5,
    groups: Any = None,
    duration: Any = None,
    period: float | None = None,
    ordered: Any = True,
) -> Problem:
    """Check the arguments that all analyses share, leave out missing targets, and split the rest."""
    if isinstance(estimator, type) or not (hasattr(estimator, "get_params") and hasattr(estimator, "fit")):
        raise ValueError(
            f"The first argument must be an estimator, such as DiscreteDecoder(); got {estimator!r}."
        )
    is_sequential = routing.is_sequential(estimator)
    groups = runs_of(X, groups) if is_sequential or is_samples(X) else groups
    own = own_duration(X)
    if duration is None and (isinstance(own, np.ndarray) or not routing.has_duration(estimator)):
        duration = own
    if is_samples(X):
        X, ordered = X.X, X.ordered if ordered is True else ordered
    estimator, X = clone(estimator), indexable(X, isinstance(estimator, BayesDecoder | RunDecoder))
    n_given = X.shape[0]
    targets, rows = read_targets(estimator, y, period)
    if len(y) != n_given:
        raise ValueError(f"X has {n_given} rows and y has {len(y)}. They must have a row for each sample.")
    codes = None if groups is None else group_codes(groups, n_given)
    if (order := _order_of_time(ordered, targets, rows, n_given, groups)) is not None:
        targets, rows = targets[order], rows[order]
    if len(rows) < n_given or order is not None:
        X = take_rows(X, rows)
    codes = None if codes is None else group_codes(codes[rows], len(rows))
    if duration is not None:
        duration = per_row("duration", duration, n_given, above=True)[rows]
        if not np.ptp(duration) and routing.set_duration(estimator, float(duration[0])):
            duration = None

    design, originals = Design(targets, codes, bool(np.ndim(ordered) or ordered), is_sequential), None
    with_copies, distinct_X = design, X
    if (copied := find_originals(X, targets, codes)) is not None:
        kept, originals = np.unique(copied, return_inverse=True)
        kept_groups = None if codes is None else group_codes(codes[kept], len(kept))
        design, distinct_X = replace(design, targets=targets[kept], groups=kept_groups), take_rows(X, kept)
        codes = None if kept_groups is None else kept_groups[originals]
    if is_number_of_folds(cv):
        splits = automatic_splits(5 if cv is None else cv, design, distinct_X)
        splits = splits if originals is None else splits[originals]
    else:
        splits = given_splits(cv, targets, rows, n_given, groups)
        warn_of_leaks(splits, with_copies, originals)
    return Problem(estimator, X, targets, codes, duration, rows, n_given, design, originals, splits)


def is_number_of_folds(cv: Any) -> bool:
    return isinstance(cv, numbers.Number | str | None)


def indexable(X: Any, reads_blocks: bool = True) -> Any:
    """``X`` as an array, DataFrame or CSR matrix. If the work ``reads_blocks``, a large one stays on disk."""
    if isinstance(X, MarkedWindows) or (reads_blocks and getattr(X, "is_best_left_on_disk", False)):
        return X
    if sparse.issparse(X):
        return X.tocsr()
    if hasattr(X, "columns"):
        return X if isinstance(X, pd.DataFrame) else pd.DataFrame(np.asarray(X), columns=X.columns)
    X = np.ma.filled(X.astype(np.float64), np.nan) if np.ma.isMaskedArray(X) else np.asarray(X)
    if X.ndim < 2:
        raise ValueError(f"X must be samples × neurons, but has the shape {X.shape}.")
    return X


def _order_of_time(
    ordered: Any, targets: Targets, rows: Indices, n_given: int, groups: Any
) -> Indices | None:
    """The order that puts ``rows`` in the order of time, or None if they are to stay as they are."""
    if not isinstance(ordered, bool | np.bool_):
        times = np.asarray(ordered)
        if times.shape != (n_given,) or times.dtype.kind not in "iufmM" or pd.isna(times[rows]).any():
            raise ValueError(
                f"ordered must be True, False, or a time or trial number for each of the {n_given} rows."
            )
    elif ordered and groups is not None and (times := np.asarray(groups)).dtype.kind in "iuf":
        # Numbered trials say when they came, if the table was sorted by label afterwards.
        design = Design(targets, group_codes(times[rows], len(rows)))
        if not (design.groups_are_trials and design.of_trials.is_sorted):
            return None
    else:
        return None
    order = np.argsort(times[rows], kind="stable")
    return order if (np.diff(order) < 0).any() else None
