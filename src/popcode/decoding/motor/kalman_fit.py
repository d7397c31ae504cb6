"""Learns the Kalman decoder's state-space model from sums over the training bins."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag, eigh

from ...core.checks import Floats, Indices
from ...dynamics.kalman import StateSpaceModel
from .bins import Bins, by_piece, total
from .regression import NeuronRegression
from .training import TrainingSet

MAX_LEAD = 128
LEADS = np.array(
    sorted({sign * k for k in [*range(17), 20, 24, 32, 48, 64, 96, MAX_LEAD] for sign in (-1, 1)})
)
MAX_FACTORS = 16  # a step costs the square of the number of states
TUNING_RIDGE = 1e-3  # neighboring bins of a smooth movement are nearly the same predictor
STARTS_PRIOR = 5  # the prior of a run's first bin leans on all bins as much as on this many runs


def find_lead(training: TrainingSet, y: Floats) -> int:
    """The bins by which activity precedes the movement that it matches best.

    A rhythmic movement matches at several leads, so this is the nearest peak that is almost the highest.
    """
    cross, squares = total(training.sum_folds(by_piece(_lead_sums), y, MAX_LEAD))
    match = (cross**2 / (squares + 1e-300)).reshape(len(LEADS), -1).sum(axis=1)
    around = np.pad(match, 1)
    peaks = LEADS[(match >= around[:-2]) & (match >= around[2:]) & (match >= 0.7 * match.max())]
    return int(peaks[np.abs(peaks).argmin()])


def _lead_sums(bins: Bins, rows: Indices) -> tuple[Floats, Floats]:
    centered = bins.centered(rows)[0]
    return bins.targets(bins.shifted(rows, LEADS)).T @ centered, np.einsum("ti,ti->i", centered, centered)


def window(lead: int) -> Indices:
    """The bins, counted from now, whose movement is in the state. Now comes first.

    They are dense up to the lead, where the neurons say most, and sparse around it.
    """
    reach = max(4, 2 * abs(lead))
    near = np.linspace(0, lead, min(abs(lead), 8) + 1)
    far = reach * np.array([-2, -1, -0.5, -0.25, 0.25, 0.5, 1])
    return np.array(sorted(set(np.rint([*near, *far]).astype(int)), key=lambda shift: (abs(shift), shift)))


class _Factors(NamedTuple):
    """Slow noise shared among neurons: ``f[t] = persistence * f[t - 1] + w``, with unit variance."""

    loadings: Floats
    persistence: Floats


class MovementSums(NamedTuple):
    """Sums over bins, where the state is the movement in the window."""

    regression: NeuronRegression  # of activity on the state
    steps: Floats  # the products of [the last state, 1, this state] with itself
    firsts: Floats  # those of [state, 1], in the first bin of each run
    fourths: Floats  # each neuron's centered activity⁴

    @classmethod
    def of(cls, shifts: Indices, bins: Bins, rows: Indices) -> "MovementSums":
        states, (centered, gaps) = bins.targets(bins.shifted(rows, shifts)), bins.centered(rows)
        regression = NeuronRegression.of(states, centered, gaps)
        first, ones = bins.age(rows) == 0, np.ones(len(rows))
        squares = np.square(centered, out=centered)
        steps = np.column_stack([bins.targets(bins.shifted(rows - ~first, shifts)), ones, states])[~first]
        firsts = np.column_stack([states, ones])[first]
        return cls(regression, steps.T @ steps, firsts.T @ firsts, np.einsum("ti,ti->i", squares, squares))


def _noise_sums(
    shifts: Indices, near: int, slopes: Floats, intercepts: Floats, bins: Bins, rows: Indices
) -> tuple[Floats, int]:
    """The residuals' (neurons, neurons) products, at three lags, and how many bins have the longest.

    A bin is paired with itself, with the mean of the ``near`` bins before it, and with the mean of the three
    times as many before those.
    """
    residuals, gaps = bins.centered(rows)
    residuals -= bins.targets(bins.shifted(rows, shifts)) @ slopes.T + intercepts
    for neuron, missing in gaps.items():
        residuals[missing, neuron] = 0
    far, products = 4 * near, np.empty((3, len(slopes), len(slopes)))
    now = far + np.flatnonzero((rows[far:] - rows[:-far] == far) & (bins.age(rows[far:]) >= far))
    before = np.cumsum(residuals, axis=0) - residuals
    current, between = residuals[now].T, before[now - near]
    np.matmul(residuals.T, residuals, out=products[0])
    np.matmul(current, (before[now] - between) / near, out=products[1])
    np.matmul(current, (between - before[now - far]) / (far - near), out=products[2])
    return products, len(now)


class ModelSums:
    """All that the model needs from the training bins, kept apart for each fold.

    ``movement`` is (bins, dims), centered and of about unit size. The state holds it at each of ``shifts``.
    ``earlier`` has the `totals` of earlier bins, if there were any.
    """

    def __init__(self, training: TrainingSet, movement: Floats, shifts: Indices, earlier: list[Any]) -> None:
        reach = int(np.abs(shifts).max())
        self.mean, self.stride = training.mean, max(reach // 8, 1)
        self.movements = training.sum_folds(by_piece(partial(MovementSums.of, shifts)), movement, reach + 1)
        self.movements += [movements for movements, _ in earlier]
        self.whole = total(self.movements)
        work = partial(_noise_sums, shifts, self.stride, *self.whole.regression.solve(TUNING_RIDGE))
        self.noises = training.sum_folds(by_piece(work), movement, reach) + [noises for _, noises in earlier]

    def totals(self) -> tuple[MovementSums, tuple[Floats, float]]:
        return self.whole, total(self.noises)

    def model(self, without: int | None = None) -> StateSpaceModel:
        """The model of all bins, or of those outside one fold."""
        sums = total(self.movements, without)
        (slopes, intercepts), gram = sums.regression.solve(TUNING_RIDGE), sums.regression.gram
        transition, drift, process_noise = _fit_dynamics(sums.steps, gram)
        mean, covariance = _moments(sums.firsts + STARTS_PRIOR * gram / gram[-1, -1])
        noise, factors = self._noise(sums.regression.counts, *total(self.noises, without))
        n_factors = len(factors.persistence)
        return StateSpaceModel(
            transition=block_diag(transition, np.diag(factors.persistence)),
            drift=np.pad(drift, (0, n_factors)),
            process_noise=block_diag(process_noise, np.diag(1 - factors.persistence**2)),
            tuning=np.hstack([slopes, factors.loadings]),
            baseline=self.mean + intercepts,
            noise=noise - factors.loadings @ factors.loadings.T,
            initial_mean=np.pad(mean, (0, n_factors)),
            initial_covariance=block_diag(covariance, np.eye(n_factors)),
        )

    def _noise(self, counts: Floats, products: Floats, pairs: float) -> tuple[Floats, _Factors]:
        """The residuals' covariance, shrunk toward its diagonal, and the slow factors in it."""
        counts, all_counts = np.maximum(counts, 1), np.maximum(self.whole.regression.counts, 1)
        squares, fourths = self.whole.regression.squares, self.whole.fourths
        n_bins, n_states = counts.max(), len(self.whole.firsts)
        products = products / np.sqrt(np.outer(counts, counts))
        # Each neuron's own scale comes from all folds, since it may be silent in some.
        variances = (sum(each[0].diagonal() for each, _ in self.noises) + 1e-6 * squares) / all_counts
        variances[variances == 0] = 1
        # The error of its fitted tuning acts as more noise. That grows with the number of weights over the
        # number of bins that effectively bear on them, which for a sparse neuron is about its spike count.
        events = np.maximum(squares**2 / np.maximum(fourths, 1e-300) * counts / all_counts, 1)
        shrinkage = min(0.02 + len(counts) / (len(counts) + n_bins), 1)
        noise = (1 - shrinkage) * products[0] + np.diag(variances * (shrinkage + 3 * n_states / events))
        return noise, _find_factors(noise, products[1:] * n_bins / max(pairs, 1), pairs, self.stride)


def _moments(gram: Floats) -> tuple[Floats, Floats]:
    """The mean and covariance, from the sums of products of some columns and a last column of ones."""
    mean = gram[-1, :-1] / gram[-1, -1]
    return mean, gram[:-1, :-1] / gram[-1, -1] - np.outer(mean, mean) + 1e-9 * np.eye(len(mean))


def _fit_dynamics(steps: Floats, gram: Floats) -> tuple[Floats, Floats, Floats]:
    """The transition, the drift and the process noise, by regressing each state on the last.

    Imaginary steps between independent states are added, twice as many each time, until the model is stable.
    """
    n = len(gram)
    mean, covariance = _moments(gram)
    means = np.concatenate([mean, [1], mean])
    covariance += 0.01 * np.diag(np.diag(covariance))  # a smooth movement leaves some directions empty
    unrelated = np.outer(means, means) + block_diag(covariance, 0, covariance)
    for weight in 2.0 ** np.arange(64):
        sums = steps + weight * unrelated
        weights = np.linalg.solve(sums[:n, :n], sums[:n, n:]).T
        if np.abs(np.linalg.eigvals(weights[:, :-1])).max() < 1:
            break
    left = sums[n:, n:] - weights @ sums[:n, n:]
    return weights[:, :-1], weights[:, -1], (left + left.T) / (2 * sums[n - 1, n - 1])


def _find_factors(noise: Floats, lagged: Floats, n_pairs: float, stride: int) -> _Factors:
    """The patterns of noise that persist beyond chance, each as an AR(1) process plus white noise.

    ``lagged`` holds the covariances at mean lags of ``(stride + 1) / 2`` and ``2 * stride`` more.
    """
    near, far = (lagged + lagged.transpose(0, 2, 1)) / 2
    strengths, patterns = eigh(
        near + far, noise, subset_by_index=[max(len(noise) - MAX_FACTORS, 0), len(noise) - 1]
    )
    # A little above the largest eigenvalue that white noise would give, by Wigner's semicircle law
    chance = np.sqrt(4 / 3 / stride) * (np.sqrt(2 * len(noise)) + 3) / np.sqrt(max(n_pairs, 1))
    patterns = patterns[:, strengths > chance]
    near, far = (np.einsum("ik,ik->k", patterns, each @ patterns).clip(1e-9) for each in (near, far))
    # The limits keep each factor stationary, and leave the white noise a tenth of each pattern's variance.
    persistence = (far / near).clip(0.1, 0.94) ** (1 / (2 * stride))
    share = (near / persistence ** ((stride + 1) / 2)).clip(0, 0.9)
    return _Factors(noise @ patterns * np.sqrt(share), persistence)
