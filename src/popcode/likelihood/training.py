"""What a decoder keeps of its training data: each fold's statistics, and a bounded sample of rows.

The statistics give the tuning curves and the noise. The sample is what calibration scores as held-out data.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ..core.activity import Activity
from ..core.checks import Floats, Indices
from .statistics import Rows, Statistics, Wanted, combine, summarize

SAMPLE_ROWS = 4096
MAX_SCATTER_NEURONS = 1024  # beyond this, a covariance comes from the sample alone
MAX_SUM_CELLS = 2**27
_MOST_UNMERGED = 32  # batches' samples, so that a batch of one row need not copy the whole sample
_GOLDEN = np.uint32(2**32 * (5**0.5 - 1) / 2)


def spread_evenly(position: Indices, n: int = SAMPLE_ROWS) -> Indices:
    """Which ``n`` rows to keep, given their positions in the recording.

    Those whose multiple of the golden ratio has the least fractional part lie evenly, at any size and with no
    period. And the choice is the same whether the rows come at once or in batches.
    """
    if len(position) <= n:
        return np.arange(len(position))
    rank = position.astype(np.uint32) * _GOLDEN
    return np.flatnonzero(rank <= np.partition(rank, n - 1)[n - 1])


@dataclass(frozen=True)
class Batch:
    """Checked training data. Folds keep ``groups`` whole."""

    activity: Activity
    rows: Rows
    in_hz: bool
    groups: np.ndarray | None


@dataclass(frozen=True)
class Sample:
    """Some training rows in Hz, with their positions among all of them."""

    rates: Floats
    rows: Rows
    position: Indices

    def __getitem__(self, which: np.ndarray) -> "Sample":
        return Sample(self.rates[which], self.rows[which], self.position[which])


@dataclass(frozen=True)
class Training:
    """Enough to learn a model, and to go on learning. Its size does not grow with the rows.

    After `without_rows` there are no ``samples``, and ``folds`` is the one sum of all folds.
    """

    wanted: Wanted
    folds: list[Statistics]
    visits: Floats  # the weight of the rows at each point, (folds, points), whatever values were missing
    n_rows: int  # with a weight above zero
    samples: tuple[Sample, ...]
    groups: np.ndarray | None = None  # each row's, while the sample holds them all
    known_spike_size: Floats | None = None  # from the sample, once that is gone

    @classmethod
    def start(
        cls, batch: Batch, n_folds: int, n_points: int, *, shared: bool, from_zero: bool, counts_only: bool
    ) -> "Training":
        """Take in the first batch. ``shared`` asks for what a covariance needs.

        If any rate is negative, each neuron's rates count from its lowest, so that z-scored spikes look like
        spikes again. ``from_zero`` forbids that, because the tuning curves are given.
        """
        n_rows, n_neurons = int(np.count_nonzero(batch.rows.weight)), batch.activity.shape[1]
        if n_folds * n_points * n_neurons > MAX_SUM_CELLS:
            raise ValueError(
                f"{n_neurons:,} neurons × {n_points:,} points × {n_folds} folds is too large for memory; the "
                f"limit is {MAX_SUM_CELLS:,}. Use a coarser grid."
            )
        feature = None if not shared else "rate" if from_zero else "root"
        with_scatter = shared and n_neurons <= min(n_rows, MAX_SCATTER_NEURONS)
        wanted = Wanted(n_folds, n_points, np.zeros(n_neurons), feature, with_scatter, counts_only)
        folds, visits, sample = _read(batch, wanted)
        lowest = np.nan_to_num(np.fmin.reduce(sample.rates, axis=0))
        if lowest.min() < 0 and not from_zero:
            wanted = wanted._replace(origin=lowest)
            if shared:  # the roots were of the wrong values, so read again
                wanted = wanted._replace(shared="root" if _repeat_like_counts(sample.rates) else "rate")
                folds = _read(batch, wanted)[0]
        has_groups = batch.groups is not None and n_rows <= SAMPLE_ROWS
        groups = np.asarray(batch.groups)[batch.rows.weight > 0] if has_groups else None
        return cls(wanted, folds, visits, n_rows, (sample,), groups)

    def extended(self, batch: Batch) -> "Training":
        """With a later batch, whose rows are dealt to the folds by group, or else in blocks of time."""
        rows, n_folds = batch.rows, self.wanted.n_folds
        blocks = (self.n_rows + np.arange(len(rows.fold))) // (SAMPLE_ROWS // n_folds)
        rows.fold[:] = (blocks if batch.groups is None else batch.groups) % n_folds
        folds, visits, sample = _read(batch, self.wanted, self.n_rows)
        n_rows, groups = self.n_rows + int(np.count_nonzero(rows.weight)), None
        if self.groups is not None and batch.groups is not None and n_rows <= SAMPLE_ROWS:
            groups = np.concatenate([self.groups, batch.groups[rows.weight > 0]])
        later = replace(self, visits=self.visits + visits, n_rows=n_rows, groups=groups)
        if not self.samples:
            return replace(later, folds=[combine(self.folds + folds)])
        n_unmerged = sum(len(each.rates) for each in self.samples[1:])
        is_due = len(self.samples) > _MOST_UNMERGED or n_unmerged > SAMPLE_ROWS
        samples = (self.sample, sample) if is_due else (*self.samples, sample)
        return replace(later, folds=list(map(combine, zip(self.folds, folds, strict=True))), samples=samples)

    @property
    def has_every_row(self) -> bool:
        """Whether the sample still holds all rows so far."""
        return bool(self.samples) and self.n_rows <= SAMPLE_ROWS

    def followed_by(self, batch: Batch) -> Batch:
        """The sample's rows and then those of ``batch``, as one batch."""
        rates = batch.activity.rows() / (1 if batch.in_hz else batch.rows.seconds[:, None])
        groups = None
        if self.groups is not None and batch.groups is not None:
            groups = np.concatenate([self.groups, batch.groups])
        activity = Activity(np.vstack([self.sample.rates, rates]))
        return Batch(activity, _joined([self.sample.rows, batch.rows]), True, groups)

    def without_rows(self) -> "Training":
        """What may be shared: no rows, and no fold's own sums, which in a small fit are single rows."""
        folds, spike_size = [combine(self.folds)], self.spike_size
        return replace(self, folds=folds, samples=(), groups=None, known_spike_size=spike_size)

    @cached_property
    def sample(self) -> Sample:
        """Up to `SAMPLE_ROWS` evenly spread rows."""
        if len(self.samples) == 1:
            return self.samples[0]
        position = np.concatenate([each.position for each in self.samples])
        rates, rows = [each.rates for each in self.samples], [each.rows for each in self.samples]
        return Sample(np.vstack(rates), _joined(rows), position)[spread_evenly(position)]

    @cached_property
    def spike_size(self) -> Floats:
        """What one spike adds to each neuron's "count", (neurons, 1): the least step between its values."""
        if self.known_spike_size is not None:
            return self.known_spike_size
        counts = np.sort((self.sample.rates - self.wanted.origin) * self.sample.rows.seconds[:, None], axis=0)
        steps = np.diff(counts, axis=0)
        is_real = steps > 1e-9 * np.fmax.reduce(np.abs(counts), axis=0)
        size = np.where(is_real, steps, np.inf).min(axis=0, initial=np.inf)
        is_whole = np.all(~(np.abs(counts - np.rint(counts)) > 1e-9), axis=0)
        return np.where(np.isinf(size) | (is_whole & (np.median(size) < 1.5)), 1.0, size)[:, None]


_Part = tuple[list[Statistics], list[Floats]]  # of some rows: each fold's statistics, and the sampled rows


def _read(batch: Batch, wanted: Wanted, n_earlier: int = 0) -> tuple[list[Statistics], Floats, Sample]:
    """One pass over a batch that follows ``n_earlier`` rows: its statistics, visits and sample."""
    rows, used = batch.rows, np.flatnonzero(batch.rows.weight)
    picked = used[spread_evenly(n_earlier + used)]

    def job_for(start: int, stop: int) -> Callable[[Activity], _Part]:
        own = picked[picked.searchsorted(start) : picked.searchsorted(stop)] - start
        return partial(_read_block, rows[start:stop], batch.in_hz, wanted, own)

    folds, sampled = batch.activity.reduce(job_for, _merge_blocks)
    rates = np.concatenate(sampled) if len(sampled) > 1 else sampled[0]
    if not batch.in_hz:
        rates /= rows.seconds[picked, None]
    visits = np.bincount(
        rows.fold * wanted.n_points + rows.point, rows.weight, wanted.n_folds * wanted.n_points
    )
    return folds, visits.reshape(wanted.n_folds, -1), Sample(rates, rows[picked], n_earlier + picked)  # type: ignore[return-value]


def _read_block(rows: Rows, in_hz: bool, wanted: Wanted, picked: Indices, block: Activity) -> _Part:
    return summarize(block, rows, in_hz, wanted), [block.take(picked)]


def _merge_blocks(earlier: _Part, later: _Part) -> _Part:
    return list(map(combine, zip(earlier[0], later[0], strict=True))), earlier[1] + later[1]


def _joined(parts: list[Rows]) -> Rows:
    return Rows(**{name: np.concatenate([vars(each)[name] for each in parts]) for name in vars(parts[0])})


def _repeat_like_counts(rates: Floats) -> bool:
    """Whether signed values are rescaled spike counts, which roots suit, and not a continuous signal."""
    repeats = (np.diff(np.sort(rates, axis=0), axis=0) == 0).sum(axis=0)
    return bool(np.median(repeats) > len(rates) / 10)
