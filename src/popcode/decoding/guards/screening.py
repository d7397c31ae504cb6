"""Finds what a fit should leave out of its activity: artifacts, and units while they are absent."""

from dataclasses import dataclass, field, replace

import numpy as np

from ...core.activity import Activity
from ...core.checks import Floats, Indices
from ...likelihood.training import spread_evenly
from .channels import LEAST_ROWS, ChannelGuard, silence_limit
from .left_out import LeftOut
from .survey import Scale, Survey, spread_rows

_LEAST_ROWS = 10
# In reaches, across a row's channels and in its worst. Real recordings have up to 3 and 30.
_GROSS = 10.0, 50.0
_GAP = 3.0  # times the distance of the farthest real row. A heavy tail has no such gap
_MOST_ARTIFACTS = 0.2  # of the rows
_MOST_ABSENCES = 3  # of one unit. Long silences that recur are its way of firing
_SURE_EVENTS = 30  # rows with activity that an absent unit must have missed
_LEAST_PRESENT = 50  # rows. In fewer, a unit's fading can't be told from tuning, and it is left out whole


@dataclass
class Screening:
    """A look at training data.

    ``targets`` are (rows, dims) values or, if they ``are_classes``, class numbers. Only ``usable`` rows set
    the scale and can be artifacts. Rows of unequal ``seconds`` are allowed for, and ``earlier`` rows, of the
    batches before, help to set the scale.

    Attributes
    ----------
    artifacts, absences : as in `LeftOut`
    absent_values : (neurons,) array or None
        The value of an absent unit, where that more often meant absence than a quiet row. Otherwise NaN.
    """

    activity: Activity
    targets: Floats
    are_classes: bool
    usable: np.ndarray
    seconds: Floats | None = None
    earlier: Floats | None = None
    artifacts: Indices = field(init=False)
    absences: Indices = field(init=False)

    def __post_init__(self) -> None:
        self.artifacts, self.absences = LeftOut().artifacts, LeftOut().absences
        self.absent_values: Floats | None = None
        sample = spread_rows(self.activity, np.flatnonzero(self.usable))
        sample = sample if self.earlier is None else np.vstack([self.earlier, sample])
        if len(sample) >= _LEAST_ROWS:
            self._scale = Scale.of(sample)
            self._survey = Survey.of(self.activity, self._scale)
            self.artifacts = self._find_artifacts()
            self.absences = self._find_absences()

    def left_out(self, lost: Indices | None = None, labels: np.ndarray | None = None) -> LeftOut:
        """The account, with any rows whose target was ``lost``."""
        return LeftOut(self.artifacts, self.artifacts[:0] if lost is None else lost, self.absences, labels)

    def channel_guard(
        self, seconds: float | None = None, in_hz: bool = False, expected: Floats | None = None
    ) -> ChannelGuard | None:
        """The `ChannelGuard.of` what remains, if that is enough rows."""
        if np.count_nonzero(self.usable) < LEAST_ROWS:
            return None
        survey = self._survey
        if len(self.artifacts):
            survey = Survey.of(self.left_out().blank(self.activity), self._scale)
        guard = ChannelGuard.of(survey, self._scale, self.absences, expected)
        return replace(guard, seconds=seconds, in_hz=in_hz)

    def _find_artifacts(self) -> Indices:
        distances = self._survey.distances
        if distances[:, 0].max() <= _GROSS[0] and distances[:, 1].max() <= _GROSS[1]:
            return np.empty(0, dtype=np.intp)
        if self.seconds is not None:  # a long row has larger counts, and a short one larger rates
            distances = distances / np.exp(np.abs(np.log(self.seconds / np.median(self.seconds))))[:, None]
        real = distances[self.usable]
        real = real if self.earlier is None else np.vstack([real, self._scale.measure(self.earlier)])
        limits = [_below_the_gap(*pair) for pair in zip(real.T, _GROSS, strict=True)]
        is_gross = np.asarray((distances > limits).any(axis=1))
        return np.flatnonzero(is_gross & ~self._is_response(is_gross))

    def _is_response(self, is_gross: np.ndarray) -> np.ndarray:
        """The rows of the targets at which gross activity is the rule, as for a rare class."""
        rows = np.flatnonzero(self.usable & np.isin(self.targets[:, 0], self.targets[is_gross, 0]))
        same = np.unique(self.targets[rows], axis=0, return_inverse=True)[1].ravel()
        n_gross, n_rows = np.bincount(same, is_gross[rows]), np.bincount(same)
        is_rule = n_gross > n_rows / 2
        if not self.are_classes:  # one visit to a place shows nothing
            is_rule &= np.bincount(same, (is_gross & ~np.roll(is_gross, 1))[rows]) > 1
        elif self.earlier is not None:  # nor does one row of a class that earlier batches had too
            is_rule &= n_rows > 1
        is_response = np.zeros(len(is_gross), dtype=bool)
        is_response[rows] = is_rule[same]
        return is_response

    def _find_absences(self) -> Indices:
        """Silences far longer than a unit's others, through targets at which it otherwise fires."""
        starts, stops = self._survey.silences
        lengths, n_rows = stops - starts, len(self.activity)
        order = np.argsort(lengths, axis=0)[::-1][: _MOST_ABSENCES + 1]
        longest = np.take_along_axis(lengths, order, axis=0)
        limits = 2 * silence_limit(np.maximum(longest[1:], self._survey.longest_within_blocks))
        is_apart = (longest[:-1] > np.maximum(limits, _SURE_EVENTS)) & (longest[0] < n_rows)
        if not (neurons := np.flatnonzero(is_apart.any(axis=0))).size:
            return np.empty((0, 3), dtype=np.intp)

        rows = np.union1d(spread_evenly(np.arange(n_rows)), starts[order[0, neurons], neurons])
        x, conditions = self.activity.gather(rows)[:, neurons], self._conditions()
        found, absent_values = [], np.full(self.activity.shape[1], np.nan)
        for neuron, values in zip(neurons.tolist(), x.T, strict=True):
            last = np.flatnonzero(is_apart[:, neuron])[-1]
            spans = [(starts[block, neuron], stops[block, neuron]) for block in order[: last + 1, neuron]]
            silent = values[rows.searchsorted(spans[0][0])]
            is_present = ~np.isnan(values) & ~np.any([(a <= rows) & (rows < b) for a, b in spans], axis=0)
            seen, fires = conditions[rows[is_present]], values[is_present] != silent
            if not fires.any():
                continue
            needed = max(_SURE_EVENTS, limits[last, neuron] * fires.mean() / 2)
            spans = [
                (a, b) for a, b in spans if _due(seen, fires, conditions[a:b], n_rows / len(rows)) >= needed
            ]
            n_absent = sum(b - a for a, b in spans)
            if n_rows - n_absent < min(_LEAST_PRESENT, n_rows / 3):
                spans = [(0, n_rows)]
            elif n_absent > (n_rows - n_absent) * np.mean(~fires):
                absent_values[neuron] = silent
            found += [(neuron, a, b) for a, b in sorted(spans)]
        self.absent_values = None if np.isnan(absent_values).all() else absent_values
        return np.array(found, dtype=np.intp).reshape(-1, 3)

    def _conditions(self) -> Indices:
        """Each row's class, or its cell on a coarse grid over the first two axes. Unusable rows have 0."""
        values, codes = self.targets[self.usable, :2], np.zeros(len(self.usable), dtype=np.intp)
        if self.are_classes:
            codes[self.usable] = 1 + values[:, 0]
            return codes
        n = 16 // values.shape[1]
        cells = (n * (values - values.min(axis=0)) / (np.ptp(values, axis=0) + 1e-300)).astype(np.intp)
        codes[self.usable] = 1 + cells.clip(0, n - 1) @ n ** np.arange(values.shape[1])
        return codes


def _due(seen: Indices, fires: np.ndarray, passed: Indices, rows_per_seen: float) -> float:
    """The active rows that were due while some conditions ``passed``, from how those ``seen`` fired.

    A condition counts for at most twice as long as it was seen, so that one stray spike promises nothing.
    """
    n = max(seen.max(), passed.max()) + 1
    n_seen = np.bincount(seen, minlength=n)
    counted = np.minimum(np.bincount(passed, minlength=n), 2 * rows_per_seen * n_seen)
    return float(counted @ (np.bincount(seen, fires, n) / np.maximum(n_seen, 1)))


def _below_the_gap(distances: Floats, gross: float) -> float:
    """A limit within the lowest gap that has only a few distances above it, all gross. Else infinity."""
    far = np.sort(distances[distances > gross / _GAP])
    is_first = (far > gross) & (far > _GAP * np.r_[0, far[:-1]])
    is_first[: max(len(far) - int(_MOST_ARTIFACTS * len(distances)), 0)] = False
    return max(far[is_first.argmax()] / _GAP, gross) if is_first.any() else np.inf
