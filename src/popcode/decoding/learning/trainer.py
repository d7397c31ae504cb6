"""Takes batches of rows into a decoder's training state."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Number
from typing import Any

import numpy as np

from ...core.activity import Activity
from ...core.checks import Floats, Indices
from ...core.cluster import over_blocks
from ...core.kernel import negative_activity
from .inner_folds import inner_folds, later_folds
from .sums import Rows, Summer, Tally
from .training import SAMPLE_ROWS, Sample, Training, rows_to_keep

MAX_SCATTER_NEURONS = 1024  # beyond this, a covariance comes from the sample alone
MAX_SUM_CELLS = 2**27
_EARLY_ROWS = 1024


@dataclass(frozen=True)
class Batch:
    """Checked training data. Folds keep ``groups`` whole."""

    activity: Activity
    rows: Rows
    in_hz: bool
    groups: np.ndarray | None

    def sample(self, picked: Indices, values: Floats, first: int = 0) -> Sample:
        """The rows ``picked``, whose activity is ``values``, if ``first`` rows came before these."""
        rows = self.rows[picked]
        if not self.in_hz:
            values /= rows.seconds[:, None]
        return Sample(values, rows, first + picked)


@dataclass(frozen=True)
class Trainer:
    """What a decoder's settings ask of training. It writes each row's fold into its batch.

    ``cv`` is None if no folds are needed, ``is_stratified`` says whether rows with these points must spread
    each over all folds, ``shared`` asks for a covariance, and ``keep_origin`` keeps rates counting from zero
    even if some are negative. ``is_plain`` says that curves are plain means, which no frame affects.
    """

    n_points: int
    cv: Any
    classes: bool
    is_stratified: Callable[[Indices], bool]
    shared: bool
    keep_origin: bool
    counts_only: bool
    is_plain: bool

    def start(self, batch: Batch) -> Training:
        activity, weights = batch.activity, batch.rows.weight
        n_used, n_neurons = int(np.count_nonzero(weights)), activity.shape[1]
        used = slice(None) if n_used == len(weights) else weights > 0
        n_folds = 1 if self.cv is None else self._assign_folds(batch, used)
        if n_folds * self.n_points * n_neurons > MAX_SUM_CELLS:
            raise ValueError(
                f"{n_neurons:,} neurons × {self.n_points:,} points × {n_folds} folds is too large for "
                f"memory; the limit is {MAX_SUM_CELLS:,}. Use a coarser grid."
            )
        with_scatter = self.shared and n_neurons <= min(n_used, MAX_SCATTER_NEURONS)

        def summer_for(sample: Sample) -> Summer:
            return Summer(sample.frame(self.shared, self.keep_origin), n_folds, self.n_points, with_scatter)

        # Sums need the sample's frame. To read a large X just once, the first rows' frame is tried for it.
        picked = rows_to_keep(weights)
        early = picked if activity.in_memory else picked[0] + rows_to_keep(weights[picked[0] :][:_EARLY_ROWS])
        summer = summer_for(sample := batch.sample(early, activity.pick(early)))
        tally = self._tally(summer, batch, picked[:0] if activity.in_memory else picked)
        if not activity.in_memory:
            proper = summer_for(sample := batch.sample(picked, np.concatenate(tally.picked)))
            if not summer.frame.can_stand_for(proper.frame, sample.rates):
                summer, tally = proper, self._tally(proper, batch, picked[:0])
        groups = None if batch.groups is None or n_used > SAMPLE_ROWS else batch.groups[used]
        return Training(summer, tally.sums, tally.visits, sample, n_used, groups)

    def resume(self, training: Training, batch: Batch) -> Training:
        new, summer, groups = batch.rows, training.summer, None
        if training.groups is not None and batch.groups is not None:
            groups = np.concatenate([training.groups, batch.groups])
        knows_levels = training.sums.rows.any(axis=(0, 2)).all()  # of every neuron, so the frame will do
        just_adds = self.is_plain and self.cv is None and not self.shared and knows_levels
        if training.is_whole and not just_adds:  # start over, so that small batches give what one fit would
            rates = batch.activity.rows() / (1 if batch.in_hz else new.seconds[:, None])
            activity = Activity(np.vstack([training.kept.rates, rates]))
            rows = Rows.join(training.kept.rows, new)
            return self.start(Batch(activity, rows, True, groups))
        if (self.shared and summer.frame.shared is None) or (self.cv is not None and summer.n_folds == 1):
            raise ValueError(
                "These settings need sums that the earlier batches didn't keep. Start again with fit."
            )
        if (n_folds := summer.n_folds) > 1:
            new.fold[:] = later_folds(
                training.n_rows, len(new.fold), n_folds, batch.groups, SAMPLE_ROWS // n_folds
            )
        tally = self._tally(summer, batch, picked := rows_to_keep(new.weight, training.n_rows))
        sample = batch.sample(picked, np.concatenate(tally.picked), training.n_rows)
        if groups is not None:
            groups = groups[np.concatenate([np.ones(training.n_rows, dtype=bool), new.weight > 0])]
        return training.extended(tally, sample, int(np.count_nonzero(new.weight)), groups)

    def _assign_folds(self, batch: Batch, used: slice | np.ndarray) -> int:
        which = used if isinstance(self.cv, Number) else slice(None)
        points, groups = batch.rows.point[which], None if batch.groups is None else batch.groups[which]
        strata = points if self.is_stratified(points) else None
        batch.rows.fold[which], n_folds = inner_folds(self.cv, points, strata, groups, self.classes)
        return n_folds

    def _tally(self, summer: Summer, batch: Batch, picked: Indices) -> Tally:
        def job_for(start: int, stop: int) -> Callable[[Activity], Tally]:
            own = picked[picked.searchsorted(start) : picked.searchsorted(stop)] - start
            return partial(_sum_and_pick, summer, batch.rows[start:stop], batch.in_hz, own)

        tally = over_blocks(batch.activity, job_for, Tally.merge)
        if self.counts_only and tally.lowest < 0:
            raise negative_activity(tally.lowest)
        return tally


def _sum_and_pick(summer: Summer, rows: Rows, in_hz: bool, picked: Indices, block: Activity) -> Tally:
    return summer(block, rows, in_hz)._replace(picked=(block.take(picked),))
