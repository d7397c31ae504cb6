"""Users' samples × neurons arrays, in whatever form they come, read a block of rows at a time."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial, reduce
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_array

from .checks import Floats, Indices, check_number, listed, per_row
from .durations import is_samples, own_duration
from .parallel import allocate, run_tiles, tile_rows

Result = TypeVar("Result")

BLOCK_CELLS = 2**22  # values read from disk at a time


def block_rows(n_columns: int) -> int:
    """How many rows to read from disk at a time."""
    return max(BLOCK_CELLS // n_columns, 1)


@dataclass
class Activity:
    """A checked ``X``, not yet converted or loaded.

    ``values`` is a NumPy array of any real type, a CSR matrix, an array on disk (such as an HDF5 data
    set) or a Dask array. ``columns``, if given, picks and orders its columns to match a fit. ``duration``
    is the seconds in a row, if the input knew them.
    """

    values: Any
    columns: Indices | None = None
    duration: Any = None

    def __post_init__(self) -> None:
        n_rows, n_columns = self.values.shape
        self.shape = n_rows, n_columns if self.columns is None else len(self.columns)
        self.in_memory = isinstance(self.values, np.ndarray) or sparse.issparse(self.values)
        self.is_dask = hasattr(self.values, "dask")

    def __len__(self) -> int:
        return self.values.shape[0]

    def blocks(self) -> Iterator[tuple[int, "Activity"]]:
        """Each block's first row, with the block in memory. What is already in memory is one block."""
        if self.in_memory:
            yield 0, self
            return
        for start, stop in pairwise(self.block_edges().tolist()):
            yield start, self.load(start, stop)

    def block_edges(self) -> Indices:
        """The first row of each block, and then the number of rows. A Dask array's blocks are its chunks."""
        if self.is_dask:
            return np.unique(np.cumsum((0, *self.values.chunks[0])))
        return np.append(np.arange(0, len(self), block_rows(self.values.shape[1])), len(self))

    def buffered(self) -> "Activity":
        """For a reader that takes a few rows at a time, from one or two places."""
        return self if self.in_memory else Activity(_Buffer(self), self.columns)

    def load(self, start: int, stop: int) -> "Activity":
        """A range of rows in memory, not yet converted."""
        return Activity(dense(self.values[start:stop]), self.columns)

    def take(self, rows: slice | Indices) -> Floats:
        """Some rows as a writable C-ordered float64 array, which may be the user's own. Not checked."""
        part = dense(self.values[rows])
        if self.columns is not None:
            part = part.take(self.columns, axis=1)
        return part.astype(np.float64, order="C", copy=not part.flags.writeable)

    def pick(self, rows: Indices) -> Floats:
        """A copy of the rows with these rising numbers, with infinities refused."""
        return _finite(self.gather(rows))

    def gather(self, rows: Indices) -> Floats:
        """As `pick`, but not checked."""
        if self.is_dask or self.in_memory:
            return self.take(rows)
        by_block = np.split(
            rows, np.flatnonzero(np.diff(self.block_edges().searchsorted(rows, side="right"))) + 1
        )
        parts = [self.load(own[0], own[-1] + 1).take(own - own[0]) for own in by_block if len(own)]
        return np.concatenate(parts or [np.empty((0, self.shape[1]))])

    def rows(self, start: int = 0, stop: int | None = None) -> Floats:
        """As `take` for a range of rows, with infinities refused."""
        return _finite(self.take(slice(start, stop)))

    def each_tile(
        self, work: Callable[[slice, Floats, Any], Result], duration: Any, n_points: int
    ) -> list[Result]:
        """``work(rows, their activity, their duration)`` for tiles that are scored on ``n_points``, in order.

        ``duration`` is one value for all rows, or an array with one for each.
        """

        def on_tile(first: int, block: Activity, start: int, stop: int) -> Result:
            rows = slice(first + start, first + stop)
            own = duration[rows] if isinstance(duration, np.ndarray) else duration
            return work(rows, block.take(slice(start, stop)), own)

        results = []
        for first, block in self.blocks():
            results += run_tiles(partial(on_tile, first, block), len(block), self._tile_rows(n_points))
        return results

    def map(
        self, function: Callable[[Floats, Any], np.ndarray], duration: Any, like: np.ndarray, n_points: int
    ) -> Any:
        """``function(activity, duration)`` of all rows, by `each_tile`. Its rows are like those of ``like``.

        A Dask array gives a lazy result.
        """
        if self.is_dask:
            return self._map_lazily(function, duration, like[:1].copy(), n_points)
        if self.in_memory and 0 < len(self) <= self._tile_rows(n_points):
            return function(self.take(slice(None)), duration)
        out = allocate(len(self), like[:1].size, like.dtype).reshape(len(self), *like.shape[1:])

        def fill(rows: slice, x: Floats, duration: Any) -> None:
            out[rows] = function(x, duration)

        self.each_tile(fill, duration, n_points)
        return out

    def reduce(
        self,
        job_for: Callable[[int, int], Callable[["Activity"], Result]],
        merge: Callable[[Result, Result], Result],
        overlap: int = 0,
    ) -> Result:
        """One pass: ``job_for(start, stop)`` gives the work on a block of rows, and the results are merged.

        The work also gets up to ``overlap`` rows before ``start``. For a Dask array, it is done where the
        chunks are.
        """
        if self.in_memory:
            return job_for(0, len(self))(self)
        jobs = ((job_for(a, b), max(a - overlap, 0), b) for a, b in pairwise(self.block_edges().tolist()))
        if not self.is_dask:
            return reduce(merge, (job(self.load(first, stop)) for job, first, stop in jobs))
        from dask import delayed

        parts = [delayed(job)(self.delayed(first, stop)) for job, first, stop in jobs]
        return merged_in_pairs(parts, merge).compute()

    def delayed(self, start: int, stop: int) -> Any:
        """`load`, as a Dask task. Of a neighboring chunk, only the rows that are needed travel."""
        from dask import delayed

        rows = self.values[start:stop].rechunk(-1).to_delayed(optimize_graph=False).item()
        return delayed(Activity)(rows, self.columns)

    def _tile_rows(self, n_points: int) -> int:
        """A tile's activity and results should stay in the cache, but BLAS wants 256 rows for its speed."""
        fitting = min(2 * tile_rows(n_points), 8 * tile_rows(self.shape[1]))
        return max(fitting, min(256, 16 * tile_rows(n_points)))

    def _map_lazily(self, function: Callable, duration: Any, like: np.ndarray, n_points: int) -> Any:
        import dask.array as da

        values, columns = self.values.rechunk((np.diff(self.block_edges()).tolist(), -1)), self.columns

        def on_chunk(x: np.ndarray, duration: Any) -> np.ndarray:
            return Activity(x, columns).map(function, duration, like, n_points)

        varies = isinstance(duration, np.ndarray)
        durations = (da.from_array(duration, values.chunks[:1]), "i") if varies else (duration, None)
        axes = dict(zip("k", like.shape[1:], strict=False))
        return da.blockwise(
            on_chunk, ("i", *axes), values, "ij", *durations, new_axes=axes, concatenate=True, meta=like[:0]
        )


class _Buffer:
    """Gives slices of an array that is not in memory, from the blocks that were read last."""

    def __init__(self, activity: Activity) -> None:
        self.shape, edges = activity.values.shape, activity.block_edges().tolist()
        self._edges = edges
        self._block = lru_cache(maxsize=3)(lambda k: activity.load(edges[k], edges[k + 1]).values)

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(self.shape[0])
        blocks = range(bisect_right(self._edges, start) - 1, bisect_left(self._edges, stop))
        parts = [self._block(k)[max(start - self._edges[k], 0) : stop - self._edges[k]] for k in blocks]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


def dense(part: Any) -> np.ndarray:
    """Some rows of any kind of array, in memory."""
    if type(part) is np.ndarray:
        return part
    if hasattr(part, "dask"):
        part = part.compute()
    if np.ma.isMaskedArray(part):
        return np.ma.filled(part.astype(np.float64), np.nan)
    return part.toarray() if sparse.issparse(part) else np.asarray(part)


def merged_in_pairs(parts: list[Any], merge: Callable[[Result, Result], Result]) -> Any:
    """Delayed results merged in pairs and in order, so that no one worker has to hold them all."""
    from dask import delayed

    while len(parts) > 1:
        pairs = [delayed(merge)(a, b) for a, b in zip(parts[::2], parts[1::2], strict=False)]
        parts = pairs + parts[2 * len(pairs) :]
    return parts[0]


def count_rows(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: Indices | slice) -> Any:
    """Some rows of a user's ``X``, which stays the kind of thing that it is."""
    return getattr(X, "iloc", X)[rows]


def durations_of(duration: Any, n_rows: int) -> float | Floats:
    """Checked seconds: one number for all rows, or an array with one for each."""
    if isinstance(duration, float) or not np.ndim(duration):
        return check_number("duration", duration, 0, above=True)
    return per_row("duration", duration, n_rows, above=True)


def _finite(part: Floats) -> Floats:
    if np.isinf(part).any():
        raise infinite_activity()
    return part


def infinite_activity() -> ValueError:
    return ValueError("X holds infinity. Activity must be finite, or NaN where a neuron was not recorded.")


def as_activity(X: Any) -> tuple[Activity, np.ndarray | None]:
    """``X``, and its column labels if it has any."""
    labels = None
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf":
        return Activity(X), None  # most calls, and live ones
    if isinstance(X, Activity):
        return X, None
    if hasattr(X, "spike_times") and not hasattr(X, "shape"):
        raise ValueError(
            "X must be samples × neurons, but holds spike times. Count them in windows first, with "
            "spikes.count(starts, stops) or a Recording."
        )
    duration, X = own_duration(X), X.X if is_samples(X) else X
    if type(X) is not np.ndarray and hasattr(X, "columns"):
        labels = np.fromiter(X.columns, dtype=object, count=len(X.columns))
        X = _table_values(X)
    is_real = isinstance(getattr(X, "dtype", None), np.dtype) and X.dtype.kind in "biuf"
    if np.ma.isMaskedArray(X):
        X = dense(X)
    if sparse.issparse(X) or isinstance(X, np.matrix) or not (is_real and X.ndim == 2 and all(X.shape)):
        X = check_array(X, accept_sparse="csr", ensure_all_finite=False, input_name="X")
    if hasattr(X, "dask") and np.isnan(X.shape).any():
        raise ValueError("X is a Dask array of unknown shape. Call X.compute_chunk_sizes() first.")
    return Activity(X, None, duration), labels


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
    if not hasattr(estimator, "neuron_labels_"):
        raise NotFittedError(f"This {type(estimator).__name__} is not fitted yet. Call fit first.")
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
