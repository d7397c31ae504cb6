"""Means and variances from sums."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...core.checks import Floats

_TRUSTED_SPIKES = 3.0  # a neuron with this many spikes in all counts half


@dataclass(frozen=True)
class Moments:
    """Sums of one feature z at each point, as (..., neurons, points), for rows of weight w and length T.

    ``rows`` is Σw and ``seconds`` ΣwT; their neuron axis has length 1 unless values were missing.
    ``first`` is ΣwT(z - shift) and ``second`` ΣwT(z - shift)²: the shift keeps a large offset from
    swallowing the variance.
    """

    rows: Floats
    seconds: Floats
    first: Floats
    second: Floats
    shift: Floats

    @cached_property
    def grand_mean(self) -> Floats:
        """Each neuron's mean over all points, (..., neurons, 1)."""
        return self.shift + ratio(over_points(self.first), over_points(self.seconds))

    @cached_property
    def means(self) -> Floats:
        """The mean at each point, or the grand mean where there were no rows."""
        return np.where(self.seconds > 0, self.shift + ratio(self.first, self.seconds), self.grand_mean)

    def squares_about(self, means: Floats) -> Floats:
        """ΣwT(z - means)² at each point."""
        offset = means - self.shift
        return np.maximum(self.second - offset * (2 * self.first - offset * self.seconds), 0)

    def variance_about(self, means: Floats) -> Floats:
        """The variance of a one-second window, pooled over points: (..., neurons, 1)."""
        return ratio(over_points(self.squares_about(means)), over_points(self.rows))

    @cached_property
    def overall_variance(self) -> Floats:
        """The same about the grand mean, so with the tuning in it."""
        sums = (over_points(each) for each in (self.rows, self.seconds, self.first, self.second))
        return Moments(*sums, shift=self.shift).variance_about(self.grand_mean)  # type: ignore[misc]

    @property
    def spare_rows(self) -> Floats:
        """The degrees of freedom that are left once each point has a mean."""
        return over_points(np.maximum(self.rows - 1, 0))

    @cached_property
    def noise_variance(self) -> Floats:
        """The same at a fixed stimulus. Two rows' worth of the overall variance keep it above zero."""
        return (over_points(self.squares_about(self.means)) + 2 * self.overall_variance) / (
            self.spare_rows + 2
        )

    @cached_property
    def trust(self) -> Floats:
        """Near 0 for a neuron with a spike or two in all, and 1 for one with dozens. It has no unit."""
        spikes = ratio(over_points(self.seconds) * self.grand_mean**2, self.overall_variance)
        return 1 - 1 / (1 + (spikes / _TRUSTED_SPIKES) ** 3)


def over_points(sums: Floats) -> Floats:
    return np.add.reduce(sums, -1, keepdims=True)


def ratio(top: Any, bottom: Any) -> Floats:
    """``top / bottom``, or zero where there is nothing below."""
    return top / np.where(bottom > 0, bottom, np.inf)
