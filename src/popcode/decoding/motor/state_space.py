"""The Kalman filter and smoother for a linear-Gaussian model with many channels and a small state."""

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ...core.activity import Activity
from ...core.checks import Floats
from ...kernels.compiled import compiled
from .projection import Projection, changes, stretches, without_neurons

SETTLED = 1e-10  # the relative change from bin to bin below which a covariance is held
MAX_SETTLING = 4096  # bins


@dataclass(frozen=True, eq=False, repr=False)
class StateSpaceModel:
    """``s[t] = transition @ s[t - 1] + drift + w`` and ``x[t] = tuning @ s[t] + baseline + v``.

    ``w`` and ``v`` are Gaussian, with the covariances ``process_noise`` and ``noise``. ``initial_mean`` and
    ``initial_covariance`` are the prior of the state in a run's first bin.
    """

    transition: Floats
    drift: Floats
    process_noise: Floats
    tuning: Floats
    baseline: Floats
    noise: Floats
    initial_mean: Floats
    initial_covariance: Floats

    @cached_property
    def project(self) -> Projection:
        """From activity to evidence, ``Hᵀ R⁻¹ (x - baseline)``: all that it says about the state."""
        precision: Any = np.linalg.inv(self.noise)
        weights = self.tuning.T @ precision
        return Projection(self.baseline, weights, partial(without_neurons, weights, precision))

    @cached_property
    def opening(self) -> "Covariances":
        """The covariances of any run with no neuron missing, which no activity affects."""
        covariances = Covariances(self, self.initial_covariance, np.zeros(len(self.baseline), dtype=bool))
        covariances.extend(MAX_SETTLING)
        return covariances

    def predict_covariance(self, filtered: Floats) -> Floats:
        return self.transition @ filtered @ self.transition.T + self.process_noise

    def __repr__(self) -> str:
        return "<StateSpaceModel of {} channels and {} states>".format(*self.tuning.shape)


class Covariances:
    """The filter's covariance in each bin from a given prior, while the same neurons are missing."""

    def __init__(self, model: StateSpaceModel, prior: Floats, missing: np.ndarray) -> None:
        self.model, self.prior, self.key = model, prior, missing.tobytes()
        self.information = model.project.weights_without(missing) @ model.tuning
        self.filtered = np.empty((0, *prior.shape))
        self.settled = False

    def extend(self, n_bins: int) -> None:
        """Make ``filtered`` cover ``n_bins``, or end with the covariance that holds from then on."""
        if self.settled or n_bins <= len(self.filtered):
            return
        steps, identity = list(self.filtered), np.eye(len(self.prior))
        n_bins = max(n_bins, len(steps) + min(len(steps), 8))
        while not self.settled and len(steps) < n_bins:
            prior = self.model.predict_covariance(steps[-1]) if steps else self.prior
            updated = np.linalg.solve(identity + prior @ self.information, prior)
            steps.append((updated + updated.T) / 2)
            self.settled = len(steps) > 1 and (len(steps) >= MAX_SETTLING or _same(steps[-1], steps[-2]))
        self.filtered = np.array(steps)

    def index(self, age: int | np.ndarray) -> np.ndarray:
        return np.minimum(age, len(self.filtered) - 1)


def _same(new: Floats, old: Floats) -> bool:
    return bool(np.abs(new - old).max() <= SETTLED * new.diagonal().max())


class Stretch(NamedTuple):
    """Bins that use ``covariances`` from its bin ``age`` on."""

    start: int
    stop: int
    covariances: Covariances
    age: int


class Filtered(NamedTuple):
    """Each bin's state given the bins so far, and its evidence less what the filter expected."""

    means: Floats
    surprises: Floats
    stretches: list[Stretch]

    def covariances(self, n_states: int) -> Floats:
        """The covariance of the first few states, (bins, n_states, n_states)."""
        return np.concatenate(
            [
                each.filtered[each.index(age + np.arange(stop - start)), :n_states, :n_states]
                for start, stop, each, age in self.stretches
            ]
        )


class KalmanFilter:
    """The filter's running state. A shallow copy is a checkpoint."""

    def __init__(self, model: StateSpaceModel) -> None:
        self.model, self.opening = model, model.opening
        self.transition, self.drift = model.transition.copy(), model.drift.copy()
        self.none_missing = np.zeros(len(model.baseline), dtype=bool)
        self.reset()

    def reset(self) -> None:
        self.predicted, self.covariances, self.age = self.model.initial_mean, self.opening, 0

    def advance(self, X: Floats, starts: np.ndarray, keep: bool = True) -> Filtered:
        """Filter the next bins, with a reset where ``starts`` is true. ``keep`` returns their covariances."""
        surprises, missing = self.model.project(X)
        result = Filtered(np.empty(surprises.shape), surprises, [])
        for start, stop in stretches(starts if missing is None else starts | changes(missing)):
            if starts[start]:
                self.reset()
            covariances = self._covariances_for(self.none_missing if missing is None else missing[start])
            covariances.extend(self.age + stop - start)
            if keep:
                result.stretches.append(Stretch(start, stop, covariances, self.age))
            self.predicted = self.predicted.copy()
            _filter_means(
                self.transition,
                self.drift,
                covariances.information,
                covariances.filtered,
                self.age,
                self.predicted,
                surprises[start:stop],
                result.means[start:stop],
            )
            self.age += stop - start
        return result

    def _covariances_for(self, missing: np.ndarray) -> Covariances:
        if missing.tobytes() != self.covariances.key:
            if self.age:
                last = self.covariances.filtered[self.covariances.index(self.age - 1)]
                self.covariances = Covariances(self.model, self.model.predict_covariance(last), missing)
            elif missing.any():
                self.covariances = self.opening = Covariances(self.model, self.opening.prior, missing)
            else:
                self.covariances = self.opening = self.model.opening
            self.age = 0
        return self.covariances


@compiled(fastmath=("contract", "reassoc"))
def _filter_means(
    transition: Floats,
    drift: Floats,
    information: Floats,
    covariances: Floats,
    age: int,
    predicted: Floats,
    evidence: Floats,
    means: Floats,
) -> None:
    """Update and predict in each bin. ``evidence`` becomes the surprise, ``Hᵀ R⁻¹ (x - baseline - H m)``."""
    for t in range(len(evidence)):
        _add_product(evidence[t], -1.0, information, predicted, evidence[t])
        _add_product(predicted, 1.0, covariances[min(age + t, len(covariances) - 1)], evidence[t], means[t])
        _add_product(drift, 1.0, transition, means[t], predicted)


@compiled(fastmath=("contract", "reassoc"))
def _add_product(base: Floats, sign: float, matrix: Floats, vector: Floats, out: Floats) -> None:
    """``out = base + sign * matrix @ vector``, two rows at a time."""
    last = len(out) - 1
    for i in range(0, last + 1, 2):
        other = min(i + 1, last)
        first, second = 0.0, 0.0
        for j in range(len(vector)):
            first += matrix[i, j] * vector[j]
            second += matrix[other, j] * vector[j]
        out[i], out[other] = base[i] + sign * first, base[other] + sign * second


def estimate_states(
    model: StateSpaceModel, activity: Activity, starts: np.ndarray, chunk: int, n_states: int, smooth: bool
) -> Iterator[tuple[slice, Floats, Floats]]:
    """Each chunk's rows, with the means and covariances of the first few states.

    The smoother keeps the filter's state at each chunk's start, and filters the chunk again on its way back.
    So its chunks come last to first.
    """
    live, future, activity = KalmanFilter(model), _Future(model.transition), activity.buffered()
    chunks = [slice(first, min(first + chunk, len(starts))) for first in range(0, len(starts), chunk)]
    checkpoints = []
    for rows in chunks[:-1] if smooth else []:
        checkpoints.append(copy(live))
        live.advance(activity.rows(rows.start, rows.stop), starts[rows], keep=False)
    for rows in reversed(chunks) if smooth else chunks:
        filtered = live.advance(activity.rows(rows.start, rows.stop), starts[rows])
        means, covariances = filtered.means[:, :n_states].copy(), filtered.covariances(n_states)
        if smooth:
            future.smooth(filtered, starts[rows], means, covariances)
            live = checkpoints.pop() if checkpoints else live
        yield rows, means, covariances


def join_states(chunks: Iterable[tuple[slice, Floats, Floats]]) -> tuple[Floats, Floats]:
    """The means and covariances from `estimate_states`, for every bin and in order."""
    _, means, covariances = zip(*sorted(chunks, key=lambda chunk: chunk[0].start), strict=True)
    return np.concatenate(means), np.concatenate(covariances)


class _Future:
    """What later bins say about the state: the Bryson-Frazier smoother, which inverts no covariance."""

    def __init__(self, transition: Floats) -> None:
        self.transition = transition
        self.forget()

    def forget(self) -> None:
        self.pull, self.information = np.zeros(len(self.transition)), np.zeros_like(self.transition)

    def smooth(self, filtered: Filtered, starts: np.ndarray, means: Floats, covariances: Floats) -> None:
        """Correct a chunk's filtered ``means`` and ``covariances`` in place, from its last bin back."""
        A, n_states = self.transition, means.shape[1]
        for start, stop, each, age in reversed(filtered.stretches):
            J, held, settled = each.information, -1, False
            for t in range(stop - 1, start - 1, -1):
                if (index := min(age + t - start, len(each.filtered) - 1)) != held:
                    P, held, settled = each.filtered[index], index, False
                    carry = A.T - A.T @ J @ P
                    own, shown = carry @ J @ A, P[:n_states]
                if not settled:
                    gained = shown @ self.information @ shown.T
                    earlier = carry @ self.information @ carry.T + own
                    settled, self.information = _same(earlier, self.information), earlier
                means[t] += shown @ self.pull
                covariances[t] -= gained
                self.pull = carry @ (filtered.surprises[t] + self.pull)
            if starts[start]:
                self.forget()
