"""The few weighted sums of activity that say most about the movement before, during and after their bin.

Each signal is the linear estimate of a fixed pattern of movement. So it means the same whichever bins its
weights come from, and a network that reads it stays valid while they follow a change in the neurons.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.signal import lfilter

from ...core.checks import Floats, Indices
from ...core.projection import Projection, without_neurons
from .bins import Bins, by_piece
from .training import TrainingSet

# Times are in strides: a bin, or more for a movement that is slow.
SHIFTS = np.array([-4, -2, -1, 0, 1, 2, 4, 8])
TRAVEL_TIMES = 8, 32, 128  # of the movement's running means, which stand in for position and posture
TAP_RATES = np.array([1, 1, 0.6, 0.4, 0.25, 0.1])  # two plain delays, then ever longer averages
LEAST_SIGNALS, MOST_SIGNALS, LONGEST_STRIDE = 20, 256, 32


def find_stride(y: Floats, lead: int) -> float:
    """Half the lead, or a fifth of the bins in which the z-scores ``y`` lose half their autocorrelation."""
    y, lags = y[:20_000], np.rint(2 ** np.arange(2.5, 8, 0.5)).astype(int)
    slow = [lag for lag in lags[lags < len(y) / 2] if np.mean((y[lag:] - y[:-lag]) ** 2) < 1]
    lasts = max((lag for lag, each in zip(slow, lags, strict=False) if lag == each), default=0)
    return float(np.clip(max(lasts / 5, abs(lead) / 2), 1, LONGEST_STRIDE))


class SignalSums(NamedTuple):
    """The products with itself of a row that holds the activity, the targets and a 1; and of activity⁴."""

    gram: Floats
    fourths: Floats

    def patterns(self, n_signals: int) -> Floats:
        """The sums of targets that activity predicts best, (targets, signals), by canonical correlation."""
        precision, cross, covariance, _ = self._moments()
        own = covariance + np.diag(0.05 * covariance.diagonal() + 1e-6)
        return np.ascontiguousarray(eigh(cross @ precision @ cross.T, own)[1][:, ::-1][:, :n_signals])

    def regression(self, patterns: Floats, origin: Floats) -> "Signals":
        """The patterns' estimates, from activity that was summed less ``origin``."""
        precision, cross, _, means = self._moments()
        n = len(origin)
        return Signals(origin + means[:n], patterns.T @ cross @ precision, precision, means[n:] @ patterns)

    def _moments(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Activity's shrunk precision, the targets' covariances with it and themselves, and all means."""
        n, n_bins = len(self.fourths), self.gram[-1, -1]
        means = self.gram[-1, :-1] / n_bins
        covariance = self.gram[:-1, :-1] / n_bins - np.outer(means, means)
        squares = self.gram.diagonal()[:n]
        events = 1 + squares**2 / np.maximum(self.fourths, 1e-300)  # about a sparse neuron's spike count
        ridge = (0.02 + 2 * n / n_bins + 3 / events) * covariance.diagonal()[:n] + 1e-6 * squares / n_bins
        precision = np.linalg.inv(covariance[:n, :n] + np.diag(np.where(ridge > 0, ridge, 1)))
        return precision, covariance[n:, :n], covariance[n:, n:], means


class Signals(NamedTuple):
    """``offset + weights @ (x - mean)``. By ``precision``, the other neurons stand in for a missing one."""

    mean: Floats
    weights: Floats
    precision: Floats
    offset: Floats

    def projection(self) -> Projection:
        """From activity to the signals less their ``offset``."""
        return Projection(self.mean, self.weights, partial(without_neurons, self.weights, self.precision))


def count_targets(n_components: int, dims: int) -> int:
    """Those of `sum_signals`."""
    return len(SHIFTS) * (n_components + 1) + len(TRAVEL_TIMES) * n_components + dims * (dims > n_components)


def sum_signals(training: TrainingSet, y: Floats, core: Floats, stride: float) -> list[SignalSums]:
    """Each fold's sums, for the z-scores ``y`` and their main components ``core``.

    The targets are ``core`` and its length at `SHIFTS`, its running means, and ``y`` if that has more.
    """
    shifts = np.rint(stride * SHIFTS).astype(np.intp)
    travels = [_running_mean(core, training.edges, stride * time) for time in TRAVEL_TIMES]
    targets = np.column_stack([core, np.linalg.norm(core, axis=1), *travels, *[y] * (y.shape != core.shape)])
    return training.sum_folds(by_piece(partial(_sums, shifts, core.shape[1] + 1)), targets, shifts[-1])


def _sums(shifts: Indices, n_shifted: int, bins: Bins, rows: Indices) -> SignalSums:
    centered, shifted = bins.centered(rows)[0], bins.y[bins.shifted(rows, shifts), :n_shifted]
    design = np.column_stack(
        [centered, shifted.reshape(len(rows), -1), bins.y[rows, n_shifted:], np.ones(len(rows))]
    )
    squares = np.square(centered, out=centered)
    return SignalSums(design.T @ design, np.einsum("ti,ti->i", squares, squares))


def _running_mean(y: Floats, edges: Indices, time: float) -> Floats:
    """An exponential mean that starts from zero in each run."""
    keep = np.exp(-1 / time)
    means, starts = lfilter([1 - keep], [1, -keep], y, axis=0), np.repeat(edges[:-1], np.diff(edges))
    carried = keep ** (np.arange(len(y)) - starts + 1.0) * (starts > 0)
    return means - carried[:, None] * means[starts - 1]
