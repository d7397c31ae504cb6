"""Finds what a fit should leave out of its activity: artifacts, and units while they are absent."""

from dataclasses import dataclass, field, replace

import numpy as np

from ...core.activity import Activity
from ...core.checks import Floats, Indices
from ...kernels.guards import WINDOW
from ...likelihood.training import spread_evenly
from .channels import LEAST_ROWS, ChannelGuard, silence_limit
from .left_out import LeftOut, blanked
from .survey import Scale, Survey, below_the_gap, spread_rows

_LEAST_ROWS = 10
# In reaches, across a row's channels and in its worst. Real recordings have up to 3 and 30.
_GROSS = 10.0, 50.0
_LEAST_EVENTS = 4  # gross values in single channels, to show that they vary as a cell's events do
_LARGEST_EVENT = 300.0  # reaches, unless many channels have such events
_RAIL = 3.0  # times the range of a channel's other values
_COARSE_CELLS = 16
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
        self._rows, self._sample = spread_rows(self.activity, np.flatnonzero(self.usable))
        sample = self._sample if self.earlier is None else np.vstack([self.earlier, self._sample])
        if len(sample) >= _LEAST_ROWS:
            self._scale = Scale.of(sample)
            self._survey = Survey.of(self.activity, self._scale)
            self.artifacts, self.absences = self._find_artifacts(), self._find_absences()
            self.absences = np.unique(np.vstack([self.absences, self._find_rails()]), axis=0)
            if len(self.artifacts) and len(self.absences):
                self._name_each_fault_once()

    def left_out(self, lost: Indices | None = None, labels: np.ndarray | None = None) -> LeftOut:
        """The account, with any rows whose target was ``lost``."""
        return LeftOut(self.artifacts, self.artifacts[:0] if lost is None else lost, self.absences, labels)

    def plain_mean(self) -> Floats | None:
        """Each channel's mean if every value counts, which saves a pass. A constant one's is exact."""
        if len(self.usable) < _LEAST_ROWS or not self.usable.all() or self.left_out():
            return None
        (low, high), mean = self._survey.extremes[:2], self._survey.totals.sum(axis=0) / len(self.usable)
        return np.where(low == high, low, mean) if np.isfinite(mean).all() else None

    def channel_guard(
        self, seconds: float | None = None, in_hz: bool = False, expected: Floats | None = None
    ) -> ChannelGuard | None:
        """The `ChannelGuard.of` what remains, if that is enough rows.

        For a decoder without tuning curves to give as ``expected``, coarse ones are measured here.
        """
        if np.count_nonzero(self.usable) < LEAST_ROWS:
            return None
        survey = self._survey
        if len(self.artifacts):
            survey = Survey.of(self.left_out().blank(self.activity), self._scale)
        expected, falls_silent = self._coarse_tuning() if expected is None else (expected, np.False_)
        guard = ChannelGuard.of(survey, self._scale, self.absences, expected)
        longest = np.where(falls_silent, np.inf, guard.longest)
        return replace(guard, longest=longest, seconds=seconds, in_hz=in_hz)

    def _coarse_tuning(self) -> tuple[Floats, np.ndarray]:
        """Each unit's mean in each condition, and whether some conditions silence it."""
        is_real = ~np.isin(self._rows, self.artifacts)
        rows, x, center = self._rows[is_real], self._sample[is_real], self._scale.center
        for neuron, start, stop in self.absences.tolist():
            x[(start <= rows) & (rows < stop), neuron] = np.nan
        conditions = self._conditions(rows, _COARSE_CELLS)
        members, is_recorded = (
            (np.unique(conditions)[:, None] == conditions).astype(np.float32),
            np.isfinite(x),
        )
        x -= center
        x[~is_recorded] = 0
        n_rows, n_active = members @ is_recorded, members @ (x != 0)
        means = center + np.where(n_rows >= _LEAST_ROWS, members @ x / np.maximum(n_rows, 1), 0)
        n_missed = (n_rows * (n_active == 0)).sum(axis=0) * n_active.sum(axis=0) / (n_rows.sum(axis=0) + 1)
        return means.T, n_missed > _COARSE_CELLS  # chance leaves fewer than one event missing in a cell

    def _name_each_fault_once(self) -> None:
        """A run of saturated rows is no unit's absence, and one saturated channel costs no whole rows."""
        is_broad = self._survey.distances[:, 0] > _GROSS[0]
        self.absences = self.absences[[is_broad[start:stop].mean() < 0.5 for _, start, stop in self.absences]]
        if len(self.absences):
            self._survey = Survey.of(blanked(self.activity, self.absences), self._scale)
            self.artifacts = np.union1d(self.artifacts[is_broad[self.artifacts]], self._find_artifacts())
        if self.absent_values is not None:
            self.absent_values[np.setdiff1d(np.arange(len(self.absent_values)), self.absences[:, 0])] = np.nan

    def _find_artifacts(self) -> Indices:
        distances = self._survey.distances
        if distances[:, 0].max() <= _GROSS[0] and distances[:, 1].max() <= _GROSS[1]:
            return np.empty(0, dtype=np.intp)
        if self.seconds is not None:  # a long row has larger counts, and a short one larger rates
            distances = distances / np.exp(np.abs(np.log(self.seconds / np.median(self.seconds))))[:, None]
        real = distances[self.usable]
        real = real if self.earlier is None else np.vstack([real, self._scale.measure(self.earlier)])
        limits = [below_the_gap(*pair) for pair in zip(real.T, _GROSS, strict=True)]
        is_filled, (is_broad, is_gross) = np.isinf(distances[:, 0]), (distances > limits).T
        is_filled &= np.mean(np.isinf(real[:, 0])) < 0.5
        lone = np.flatnonzero(is_gross & ~is_broad & ~is_filled)
        is_gross[lone] = ~self._are_events(lone)
        is_gross |= is_broad
        return np.flatnonzero(is_filled | (is_gross & ~self._is_response(is_gross)))

    def _are_events(self, rows: Indices) -> np.ndarray:
        """Which of these rows, gross in a few channels, hold cells' own events, as in deconvolved calcium.

        Those rise, and vary in size, while a code or a rail repeats or stands apart from them too.
        """
        if len(rows) < _LEAST_EVENTS:
            return np.zeros(len(rows), dtype=bool)
        x, scale = self.activity.gather(rows[spread_evenly(rows, 512)]), self._scale
        z = np.nan_to_num((x - scale.center) * (scale.sure / scale.reach))
        worst = np.arange(len(x)), np.abs(z).argmax(axis=1)
        n_alike = np.unique(x[worst], return_counts=True)[1].max()
        rise_and_vary = np.mean(z[worst] > 0) > 0.9 and n_alike <= len(x) / 4
        sizes, is_common = self._survey.distances[rows, 1], len(set(worst[1])) >= max(x.shape[1] / 2, 8)
        limit = below_the_gap(sizes, _GROSS[0] * np.median(sizes)) if is_common else _LARGEST_EVENT
        return (sizes <= limit) & rise_and_vary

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
        x, conditions = self.activity.gather(rows)[:, neurons], np.zeros(n_rows, dtype=np.intp)
        conditions[self.usable] = 1 + self._conditions(self.usable, 16 if self.targets.shape[1] == 1 else 64)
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

    def _find_rails(self) -> Indices:
        """Stretches in which a channel sticks far beyond its other values, however long its silences are."""
        (starts, stops), center = self._survey.silences, self._scale.center
        values, levels = self._survey.extremes[:2], self._survey.extremes[2:]
        is_held = np.isclose(values, levels, rtol=1e-12, atol=0) & (values != 0)
        is_held[0] &= values[0] != center  # a sparse unit's floor
        found = []
        for side, neuron in np.argwhere(is_held).tolist():
            rail, column = values[side, neuron], self._sample[:, neuron]
            others = column[np.isfinite(column) & (column != rail)]
            if not len(others) or not abs(rail - np.median(others)) > _RAIL * np.ptp(others) > 0:
                continue
            is_repeat = (np.diff(self.targets[self._rows], axis=0) == 0).all(axis=1)
            is_noisy = np.diff(column)[is_repeat].any()
            is_long = stops[:, neuron] - starts[:, neuron] >= WINDOW
            firsts, ends = starts[is_long, neuron], stops[is_long, neuron]
            for first, end, value in zip(firsts, ends, self.activity.gather(firsts)[:, neuron], strict=True):
                if value == rail and (is_noisy or np.ptp(self.targets[first:end], axis=0).any()):
                    found.append((neuron, first, end))
        return np.array(found, dtype=np.intp).reshape(-1, 3)

    def _conditions(self, rows: np.ndarray, n_cells: int) -> Indices:
        """Some usable rows' classes, or their cells on a coarse grid over the first two axes."""
        values = self.targets[rows, :2]
        if self.are_classes:
            return values[:, 0].astype(np.intp)
        n = round(n_cells ** (1 / values.shape[1]))
        cells = (n * (values - values.min(axis=0)) / (np.ptp(values, axis=0) + 1e-300)).astype(np.intp)
        return cells.clip(0, n - 1) @ n ** np.arange(values.shape[1])


def _due(seen: Indices, fires: np.ndarray, passed: Indices, rows_per_seen: float) -> float:
    """The active rows that were due while some conditions ``passed``, from how those ``seen`` fired.

    A condition counts for at most twice as long as it was seen, so that one stray spike promises nothing.
    """
    n = max(seen.max(), passed.max()) + 1
    n_seen = np.bincount(seen, minlength=n)
    counted = np.minimum(np.bincount(passed, minlength=n), 2 * rows_per_seen * n_seen)
    return float(counted @ (np.bincount(seen, fires, n) / np.maximum(n_seen, 1)))
