"""Users' samples × neurons arrays, in whatever form they come, read a block of rows at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from .checks import Floats, Indices, listed

BLOCK_CELLS = 2**22  # values read from disk at a time


@dataclass(frozen=True)
class Activity:
    """A checked ``X``, not yet converted or loaded.

    ``values`` is a NumPy array of any real type, a CSR matrix, an array on disk (such as an HDF5 data
    set) or a Dask array. ``columns``, if given, picks and orders its columns to match a fit.
    """

    values: Any
    columns: Indices | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape[0], self.values.shape[1] if self.columns is None else len(self.columns)

    @property
    def is_dask(self) -> bool:
        return hasattr(self.values, "dask")

    def __len__(self) -> int:
        return self.values.shape[0]

    def blocks(self) -> Iterator[tuple[int, "Activity"]]:
        """Each block's first row, with the block in memory. What is already in memory is one block."""
        if isinstance(self.values, np.ndarray) or sparse.issparse(self.values):
            yield 0, self
            return
        step = max(BLOCK_CELLS // self.values.shape[1], 1)
        for start in range(0, len(self), step):
            yield start, replace(self, values=np.asarray(self.values[start : start + step]))

    def take(self, rows: slice | Indices) -> Floats:
        """Some rows as a writable C-ordered float64 array, which may be the user's own. Not checked."""
        part = self.values[rows]
        part = part.toarray() if sparse.issparse(part) else np.asarray(part)
        if self.columns is not None:
            part = part.take(self.columns, axis=1)
        part = np.ascontiguousarray(part, dtype=np.float64)
        return part if part.flags.writeable else part.copy()

    def pick(self, rows: Indices) -> Floats:
        """A copy of the rows with these rising numbers, with infinities refused."""
        if self.is_dask or isinstance(self.values, np.ndarray):
            return _finite(self.take(rows))
        inside = (
            (first, block, rows[(rows >= first) & (rows < first + len(block))])
            for first, block in self.blocks()
        )
        return _finite(np.concatenate([block.take(own - first) for first, block, own in inside]))

    def rows(self, start: int = 0, stop: int | None = None) -> Floats:
        """As `take` for a range of rows, with infinities refused."""
        return _finite(self.take(slice(start, stop)))


def _finite(part: Floats) -> Floats:
    if np.isinf(part).any():
        raise infinite_activity()
    return part


def infinite_activity() -> ValueError:
    return ValueError("X holds infinity. Activity must be finite, or NaN where a neuron was not recorded.")


def as_activity(X: Any) -> tuple[Activity, np.ndarray | None]:
    """``X``, and its column labels if it has any."""
    labels = None
    if isinstance(X, Activity):
        return X, None
    if type(X) is not np.ndarray and hasattr(X, "columns"):
        labels = np.fromiter(X.columns, dtype=object, count=len(X.columns))
        X = _table_values(X)
    is_real = isinstance(getattr(X, "dtype", None), np.dtype) and X.dtype.kind in "biuf"
    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    if sparse.issparse(X) or isinstance(X, np.matrix) or not (is_real and X.ndim == 2 and all(X.shape)):
        X = check_array(X, accept_sparse="csr", ensure_all_finite=False, input_name="X")
    if hasattr(X, "dask") and np.isnan(X.shape).any():
        raise ValueError("X is a Dask array of unknown shape. Call X.compute_chunk_sizes() first.")
    return Activity(X), labels


def _table_values(table: Any) -> Any:
    values = table.values if hasattr(table, "values") else table.to_numpy()
    if values.dtype != object or not hasattr(table, "select_dtypes"):
        return values
    try:
        return table.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError):
        names = table.select_dtypes(exclude=["number", "bool"]).columns
        raise ValueError(f"X must hold numbers alone, but these columns don't: {listed(names)}.") from None


def label_neurons(estimator: Any, n_neurons: int, labels: np.ndarray | None) -> None:
    """Record on ``estimator`` which neurons it reads."""
    estimator.n_features_in_ = n_neurons
    estimator.neuron_labels_ = labels
    if labels is not None and all(isinstance(label, str) for label in labels):
        estimator.feature_names_in_ = labels
    else:
        vars(estimator).pop("feature_names_in_", None)


def read_activity(estimator: Any, X: Any, *, reset: bool = False) -> Activity:
    """Check ``X``. With ``reset``, record its neurons on ``estimator``; otherwise match them to its own.

    Where both have labels, columns are matched by label and further ones are ignored.
    """
    activity, labels = as_activity(X)
    if reset:
        label_neurons(estimator, activity.shape[1], labels)
        return activity
    known = estimator.neuron_labels_
    if labels is not None and known is not None and labels.tolist() != known.tolist():
        return replace(activity, columns=match_labels(labels, known))
    if activity.shape[1] != estimator.n_features_in_:
        raise ValueError(
            f"X has {activity.shape[1]} features, but {type(estimator).__name__} is expecting "
            f"{estimator.n_features_in_} features as input: one column for each neuron of the fit."
        )
    return activity


def match_labels(labels: np.ndarray, known: np.ndarray) -> Indices:
    """Where each known label is among ``labels``. 7 and "7" match, since files turn one into the other."""
    position = {str(label): column for column, label in enumerate(labels)}
    if len(position) < len(labels) or len(set(map(str, known))) < len(known):
        raise ValueError("Neurons can't be matched to the fit's by label, because some labels repeat.")
    if missing := [label for label in known if str(label) not in position]:
        raise ValueError(
            f"X lacks neurons that the decoder was fitted on: {listed(missing)}. It has {listed(labels)}. "
            "Add a column of NaN for a neuron that was not recorded."
        )
    return np.array([position[str(label)] for label in known], dtype=np.intp)
