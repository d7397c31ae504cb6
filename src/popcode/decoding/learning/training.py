"""All that a decoder keeps of its training data: sums for each fold, and a bounded sample of rows."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from ...core.checks import Floats, Indices
from .sums import Frame, Rows, Summer, Sums, Tally

SAMPLE_ROWS = 4096
_ROWS_AT_A_TIME = 2**18
_MOST_WAITING = 32
_GOLDEN = np.uint32(2**32 * (5**0.5 - 1) / 2)


def _priority(position: Indices) -> np.ndarray:
    """The rows with the lowest of these are spread evenly, at any size and with no period."""
    return position.astype(np.uint32) * _GOLDEN


def _most_wanted(position: Indices, n: int = SAMPLE_ROWS) -> Indices:
    if len(position) <= n:
        return np.arange(len(position))
    return np.sort(np.argpartition(_priority(position), n)[:n])


def rows_to_keep(weights: Floats, first: int = 0) -> Indices:
    """The rows that may enter the sample, of a batch that follows ``first`` earlier rows."""
    if len(weights) <= SAMPLE_ROWS:
        return weights.nonzero()[0]
    kept = np.empty(0, dtype=np.intp)
    for start in range(0, len(weights), _ROWS_AT_A_TIME):
        kept = np.concatenate([kept, start + weights[start : start + _ROWS_AT_A_TIME].nonzero()[0]])
        kept = kept[_most_wanted(first + kept)]
    return kept


@dataclass(frozen=True)
class Sample:
    """Some training rows in Hz, with their positions among all of them."""

    rates: Floats
    rows: Rows
    position: Indices

    @classmethod
    def join(cls, *parts: "Sample") -> "Sample":
        """The most wanted rows of them all."""
        position = np.concatenate([part.position for part in parts])
        rows = Rows.join(*(part.rows for part in parts))
        return cls(np.vstack([part.rates for part in parts]), rows, position).thinned(SAMPLE_ROWS)

    def __getitem__(self, which: np.ndarray) -> "Sample":
        return Sample(self.rates[which], self.rows[which], self.position[which])

    def thinned(self, n_rows: int) -> "Sample":
        return self[_most_wanted(self.position, n_rows)]

    def frame(self, shared: bool, keep_origin: bool) -> Frame:
        lowest = np.fmin.reduce(self.rates, axis=0)
        lowest[np.isnan(lowest)] = 0
        signed = bool(lowest.min() < 0) and not keep_origin
        if not shared:
            return Frame(lowest, signed, None)
        # Roots suit spikes in any unit. Signed values are still spikes if they repeat, as counts do.
        spikes = (
            not signed
            or np.median((np.diff(np.sort(self.rates, axis=0), axis=0) == 0).sum(axis=0))
            > len(self.rates) / 10
        )
        return Frame(lowest, signed, "root" if spikes and not keep_origin else "rate")

    def spike_size(self, frame: Frame) -> Floats:
        """What one spike adds to each neuron's "count", (neurons, 1): the least step between its values."""
        counts = np.sort((self.rates - frame.origin) * self.rows.seconds[:, None], axis=0)
        gaps = np.diff(counts, axis=0)
        real = gaps > 1e-9 * np.fmax.reduce(np.abs(counts), axis=0)
        size = np.where(real, gaps, np.inf).min(axis=0, initial=np.inf)
        whole = np.all(~(np.abs(counts - np.rint(counts)) > 1e-9), axis=0)
        return np.where(np.isinf(size) | (whole & (np.median(size) < 1.5)), 1.0, size)[:, None]


@dataclass(frozen=True)
class Training:
    """Enough to learn a model, and to go on learning. Its size does not grow with the rows."""

    summer: Summer
    sums: Sums
    visits: Floats  # the weight at each point, (folds, points), whatever values were missing
    sample: Sample
    n_rows: int  # with a weight above zero
    groups: np.ndarray | None = None  # each row's, while the sample is whole
    waiting: tuple[Sample, ...] = ()  # later batches' rows, so that a small one need not copy the sample

    @cached_property
    def kept(self) -> Sample:
        """The sample of all rows so far."""
        return Sample.join(self.sample, *self.waiting) if self.waiting else self.sample

    def __getstate__(self) -> dict[str, Any]:
        """What is stored or sent has no rows waiting."""
        state = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "waiting"}
        return state | {"sample": self.kept}

    def extended(self, tally: Tally, sample: Sample, n_rows: int, groups: np.ndarray | None) -> "Training":
        """With one more batch."""
        n_waiting = sum(len(each.rates) for each in self.waiting)
        is_due = len(self.waiting) >= _MOST_WAITING or 4 * n_waiting >= SAMPLE_ROWS
        earlier, *waiting = (self.kept, sample) if is_due else (self.sample, *self.waiting, sample)
        sums, visits, n_rows = self.sums + tally.sums, self.visits + tally.visits, self.n_rows + n_rows
        groups = groups if n_rows <= SAMPLE_ROWS else None
        return Training(self.summer, sums, visits, earlier, n_rows, groups, tuple(waiting))

    @property
    def is_whole(self) -> bool:
        """Whether the sample still holds every row."""
        return self.n_rows <= SAMPLE_ROWS
