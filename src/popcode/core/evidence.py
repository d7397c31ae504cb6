"""Runs the kernel over all rows: in tiles, on all cores, from memory, from disk or on a cluster."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from .activity import Activity
from .checks import Floats, Indices
from .kernel import Kernel
from .parallel import run_tiles, tile_rows
from .posterior import Posterior, without_prior
from .results import allocate
from .softmax import normalize, normalize_and_count
from .spaces import Space


class Scorer:
    """A model's kernel for windows of each length, built once. It is sent to workers without them.

    ``kernel_for`` builds one; with ``any_length``, one serves every length. ``log_support`` is -inf at
    impossible points and 0 elsewhere.
    """

    def __init__(self, kernel_for: Callable[[float], Kernel], any_length: bool, log_support: Floats) -> None:
        self._built = lru_cache(maxsize=16)(kernel_for)
        self.any_length, self.log_support = any_length, log_support
        self.n_impossible = int(np.count_nonzero(log_support))

    def kernel(self, seconds: float) -> Kernel:
        return self._built(1.0 if self.any_length else float(seconds))

    def fill(self, x: Floats, seconds: Floats, in_hz: bool, out: Floats) -> None:
        """On this thread, put the log-likelihoods of the rows ``x`` in ``out``."""
        if self.any_length or (seconds == seconds[0]).all():
            self.kernel(seconds[0]).fill(x, seconds, in_hz, out)
        else:
            for length in np.unique(seconds):
                rows = seconds == length
                part = out[rows]
                self.kernel(length).fill(x[rows], seconds[rows], in_hz, part)
                out[rows] = part
        if self.n_impossible:
            out += self.log_support

    def __reduce__(self) -> tuple[Any, ...]:
        return Scorer, (self._built.__wrapped__, self.any_length, self.log_support)


@dataclass(slots=True)
class Evidence:
    """What some rows of activity say about each point. Nothing is computed until it is asked for."""

    scorer: Scorer
    activity: Activity
    seconds: Floats
    in_hz: bool

    def __len__(self) -> int:
        return len(self.activity)

    @property
    def n_points(self) -> int:
        return len(self.scorer.log_support)

    @property
    def rows_per_tile(self) -> int:
        (n_rows, n_neurons), n_points = self.activity.shape, self.n_points
        if n_rows == 1:
            return 1
        fitting = min(2 * tile_rows(n_points), 8 * tile_rows(n_neurons))
        return max(fitting, min(256, 16 * tile_rows(n_points)))  # BLAS needs rows to pay for its packing

    def fill(self, start: int, stop: int, out: Floats, log_prior: Floats | None = None) -> None:
        """Put some rows' log-likelihoods in ``out`` or, given a prior, their posteriors."""
        self.scorer.fill(
            self.activity.take(slice(start, stop)), self.seconds[start:stop].copy(), self.in_hz, out
        )
        if log_prior is not None:
            normalize(out, log_prior)

    def table(self, log_prior: Floats | None = None) -> Any:
        """Every row's log-likelihoods or, given a prior, posterior: (rows, points)."""
        if self.activity.is_dask:
            return self._lazily(partial(Evidence.table, log_prior=log_prior))
        out = allocate(len(self), self.n_points)
        self._each_tile(lambda part, a, b, first: part.fill(a, b, out[first + a : first + b], log_prior))
        return out

    def summarize(self, log_prior: Floats | None, summary: Callable[[Floats], np.ndarray]) -> Any:
        """``summary`` of each tile of `table`, which is never held whole."""
        if self.activity.is_dask:
            return self._lazily(partial(Evidence.summarize, log_prior=log_prior, summary=summary))

        def work(part: Evidence, start: int, stop: int, first: int) -> np.ndarray:
            tile = np.empty((stop - start, self.n_points))
            part.fill(start, stop, tile, log_prior)
            return summary(tile)

        parts = self._each_tile(work)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def posterior(self, space: Space, log_prior: Floats) -> Posterior:
        """The whole posterior. It keeps no reference to the user's array, which may change."""
        probability = allocate(len(self), space.size)

        def work(part: Evidence, start: int, stop: int, first: int) -> tuple[Floats, Indices, Floats]:
            part.fill(start, stop, tile := probability[first + start : first + stop])
            log_evidence, zeros = normalize_and_count(tile, log_prior)
            lost = start + (zeros > self.scorer.n_impossible).nonzero()[0]
            return log_evidence, first + lost, part.activity.take(lost) if lost.size else nothing

        nothing = np.empty((0, self.activity.shape[1]))
        parts = self._each_tile(work)
        log_evidence, lost, x = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        again = Evidence(self.scorer, Activity(x), self.seconds[lost], self.in_hz)
        return Posterior(
            space, probability, partial(_undo_bayes, probability, log_prior, log_evidence, lost, again)
        )

    def _each_tile(self, work: Callable[["Evidence", int, int, int], Any]) -> list[Any]:
        results = []
        for first, block in self.activity.blocks():
            part = (
                self
                if block is self.activity
                else replace(self, activity=block, seconds=self.seconds[first:])
            )
            results += run_tiles(partial(work, part, first=first), len(block), part.rows_per_tile)  # type: ignore[call-arg]
        return results

    def _lazily(self, job: Callable[["Evidence"], np.ndarray]) -> Any:
        """``job`` on each chunk of a Dask array, as a Dask array."""
        import dask.array as da

        values = self.activity.values.rechunk({1: -1})
        seconds = da.from_array(self.seconds, chunks=values.chunks[:1])
        bare = replace(self, activity=replace(self.activity, values=None), seconds=np.empty(0))
        on_chunk = partial(_on_chunk, job, bare)
        example = on_chunk(np.zeros((1, values.shape[1])), self.seconds[:1])
        axes = {"k": example.shape[1]} if example.ndim == 2 else {}
        return da.blockwise(
            on_chunk,
            ("i", *axes),
            values,
            "ij",
            seconds,
            "i",
            new_axes=axes,
            concatenate=True,
            meta=example[:0],
        )


def _on_chunk(
    job: Callable[[Evidence], np.ndarray], bare: Evidence, x: np.ndarray, seconds: Floats
) -> np.ndarray:
    if not len(x):
        return _on_chunk(job, bare, np.zeros((1, x.shape[1])), np.ones(1))[:0]
    return job(replace(bare, activity=replace(bare.activity, values=x), seconds=seconds))


def _undo_bayes(
    probability: Floats, log_prior: Floats, log_evidence: Floats, lost: Indices, again: Evidence
) -> Floats:
    """The log-likelihood behind a posterior. Rows in which it underflowed to zero are scored again."""
    log_likelihood = without_prior(probability, log_prior)
    log_likelihood += log_evidence[:, None]
    if lost.size:
        log_likelihood[lost] = again.table()
    return log_likelihood
