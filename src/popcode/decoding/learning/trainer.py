"""Takes batches of rows into a decoder's training state."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Number
from typing import Any

import numpy as np

from ...core.activity import Activity
from ...core.checks import Indices
from ...core.kernel import negative_activity
from .inner_folds import inner_folds, later_folds
from .sums import Rows, Summer, Sums
from .training import SAMPLE_ROWS, Sample, Training

MAX_SCATTER_NEURONS = 1024  # beyond this, a covariance comes from the sample alone
MAX_SUM_CELLS = 2**27


@dataclass(frozen=True)
class Batch:
    """Checked training data. Folds keep ``groups`` whole."""

    activity: Activity
    rows: Rows
    in_hz: bool
    groups: np.ndarray | None


@dataclass(frozen=True)
class Trainer:
    """What a decoder's settings ask of training. It writes each row's fold into its batch.

    ``cv`` is None if no folds are needed, ``is_stratified`` says whether rows with these points must spread
    each over all folds, ``shared`` asks for a covariance, and ``keep_origin`` keeps rates counting from zero
    even if some are negative.
    """

    n_points: int
    cv: Any
    classes: bool
    is_stratified: Callable[[Indices], bool]
    shared: bool
    keep_origin: bool
    counts_only: bool

    def start(self, batch: Batch) -> Training:
        rows, used, n_folds = batch.rows, np.flatnonzero(batch.rows.weight), 1
        if self.cv is not None:
            which = used if isinstance(self.cv, Number) else slice(None)
            points, groups = rows.point[which], None if batch.groups is None else batch.groups[which]
            strata = points if self.is_stratified(points) else None
            rows.fold[which], n_folds = inner_folds(self.cv, points, strata, groups, self.classes)
        n_neurons = batch.activity.shape[1]
        if n_folds * self.n_points * n_neurons > MAX_SUM_CELLS:
            raise ValueError(
                f"{n_neurons:,} neurons × {self.n_points:,} points × {n_folds} folds is too large for "
                f"memory; the limit is {MAX_SUM_CELLS:,}. Use a coarser grid."
            )
        sample = Sample.draw(batch.activity, rows, batch.in_hz)
        with_scatter = self.shared and n_neurons <= min(len(used), MAX_SCATTER_NEURONS)
        summer = Summer(sample.frame(self.shared, self.keep_origin), n_folds, self.n_points, with_scatter)
        training = Training(
            summer, self._sums(summer, batch), summer.count(rows, rows.weight), sample, len(used)
        )
        return (
            training
            if batch.groups is None or not training.is_whole
            else replace(training, groups=batch.groups[used])
        )

    def resume(self, training: Training, batch: Batch) -> Training:
        new, summer = batch.rows, training.summer
        if training.is_whole:  # start over while we can, so that small batches give what one fit would
            rates = batch.activity.rows() / (1 if batch.in_hz else new.seconds[:, None])
            activity, rows = Activity(np.vstack([training.sample.rates, rates])), training.sample.rows + new
            groups = (
                None
                if training.groups is None or batch.groups is None
                else np.r_[training.groups, batch.groups]
            )
            return self.start(Batch(activity, rows, True, groups))
        if (self.shared and summer.frame.shared is None) or (self.cv is not None and summer.n_folds == 1):
            raise ValueError(
                "These settings need sums that the earlier batches didn't keep. Start again with fit."
            )
        new.fold[:] = later_folds(
            training.n_rows, len(new.fold), summer.n_folds, batch.groups, SAMPLE_ROWS // summer.n_folds
        )
        return replace(
            training,
            sums=training.sums + self._sums(summer, batch),
            visits=training.visits + summer.count(new, new.weight),
            sample=training.sample + Sample.draw(batch.activity, new, batch.in_hz, training.n_rows),
            n_rows=training.n_rows + int(np.count_nonzero(new.weight)),
        )

    def _sums(self, summer: Summer, batch: Batch) -> Sums:
        sums, lowest = summer(batch.activity, batch.rows, batch.in_hz)
        if self.counts_only and lowest < 0:
            raise negative_activity(lowest)
        return sums
