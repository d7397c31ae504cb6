"""Rows in which the whole population is far quieter than it ever was in training, as under a faint cue.

Taken at their word, they point with confidence to wherever the total rate is lowest. But counts depend on
gain × time alone, so a row at the gain g is scored as a window that is g times as long.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.checks import Floats, Indices
from .statistics import Moments, ratio
from .training import Sample

_SURE = 4.0  # sds below the expected root total. At 3, real trials of a class with a low total are caught
_SHORTEST = 0.5  # of the fit's windows. Shorter bins are replay's, whose silences are evidence
_MOST_SPIKES = 1000.0  # in a row. A channel that steady is an offset, and no count
_LEAST_ROWS = 20


@dataclass(frozen=True)
class UsualTotal:
    """How a row's total count strays from what the tuning curves expect.

    ``weights``, (neurons,), turn activity into units whose variance is their mean. The root of the total then
    strays with this ``sd``, in windows of ``seconds``.
    """

    weights: Floats
    sd: float
    seconds: float

    @classmethod
    def of(cls, moments: Moments, rates: Floats, sample: Sample, origin: Floats) -> "UsualTotal | None":
        """From the moments and (neurons, points) curves, which count from the ``origin``, and some rows."""
        if len(sample.rates) < _LEAST_ROWS:
            return None
        weights, rows = ratio(np.maximum(moments.grand_mean, 0), moments.noise_variance)[:, 0], sample.rows
        weights[(weights * moments.grand_mean[:, 0] * np.median(rows.seconds)) > _MOST_SPIKES] = 0
        seen, expected = sample.rates @ weights - origin @ weights, (weights @ rates)[rows.point]
        if (gaps := np.flatnonzero(np.isnan(seen))).size:
            above = sample.rates[gaps] - origin
            seen[gaps], expected[gaps] = _recorded_totals(above, rates.T[rows.point[gaps]], weights)
        errors = _root(seen * rows.seconds) - _root(expected * rows.seconds)
        return cls(weights, max(float(np.sqrt(np.mean(errors**2))), 0.5), float(np.median(rows.seconds)))


class FaintRows:
    """Finds them, for (neurons, points) ``rates`` that count from the ``origin``."""

    def __init__(self, usual: UsualTotal, rates: Floats, origin: Floats) -> None:
        self.usual, self.rates, self.origin = usual, rates, origin
        self.totals, self.offset = usual.weights @ rates, usual.weights @ origin
        self.highest = max(float(self.totals.max()), 0)

    def find(self, x: Floats, duration: Any, in_hz: bool, logs: Floats) -> tuple[Indices, Floats] | None:
        """The rows that are too quiet for the point that their ``logs`` favor, and their gains."""
        usual = self.usual
        # The gain's own spread grows with a longer window's counts.
        slack = _SURE * usual.sd * np.maximum(duration / usual.seconds, 1) ** 0.5
        seen = (x @ usual.weights) * (duration if in_hz else 1) - self.offset * duration
        least = np.maximum((self.highest * duration + 3 / 8) ** 0.5 - slack, 0) ** 2 - 3 / 8
        if (is_loud := seen >= least).all():
            return None
        rows = np.flatnonzero(~is_loud & (duration >= _SHORTEST * usual.seconds))
        seconds, slack = (np.broadcast_to(each, len(x))[rows] for each in (duration, slack))
        best = logs[rows].argmax(axis=1)
        seen, expected = seen[rows], self.totals[best] * seconds
        if (gaps := np.flatnonzero(np.isnan(seen))).size:
            above = x[rows[gaps]] / (1 if in_hz else seconds[gaps, None]) - self.origin
            totals = _recorded_totals(above, self.rates.T[best[gaps]], usual.weights)
            seen[gaps], expected[gaps] = (each * seconds[gaps] for each in totals)
        if not (is_faint := _root(seen) < _root(expected) - slack).any():
            return None
        return rows[is_faint], np.maximum(seen[is_faint] / expected[is_faint], 1e-9)


def _recorded_totals(seen: Floats, expected: Floats, weights: Floats) -> tuple[Floats, Floats]:
    is_recorded = ~np.isnan(seen)
    return np.where(is_recorded, seen, 0) @ weights, (expected * is_recorded) @ weights


def _root(totals: Floats) -> Floats:
    """A count's root has an sd of about a half, at any mean (Anscombe 1948)."""
    return np.sqrt(np.maximum(totals, 0) + 3 / 8)
