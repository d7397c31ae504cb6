"""The Kalman filter and smoother for a linear-Gaussian model with many channels and a small state.

For ``s' = A s + a + N(0, Q)`` and ``x = H s + b + N(0, R)``, the filter works in information form, with
``J = Hᵀ R⁻¹ H``, so that no step inverts a matrix of channels × channels:

    update     P = (I + P⁻ J)⁻¹ P⁻     m = m⁻ + P e,  with the innovation  e = Hᵀ R⁻¹ (x - b) - J m⁻
    predict    P⁻ = A P Aᵀ + Q         m⁻ = A m + a

The covariances don't depend on the activity, only on which channels are missing. So they are computed apart
from the means, once, and only until they settle.
"""

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import gen_batches

from ..core.activity import Activity
from ..core.checks import Floats
from ..core.projection import Projection, changes, split_at, without_neurons
from ..kernels.kalman import filter_means

SETTLED = 1e-10  # the relative change from bin to bin below which a covariance is held
MAX_SETTLING = 4096  # bins, after which it is held anyway, so that the memory is bounded
_MOST_SHARED = 4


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
    def evidence(self) -> Projection:
        """From activity to ``Hᵀ R⁻¹ (x - b)``, which is all that it says about the state."""
        precision: Any = np.linalg.inv(self.noise)
        weights = self.tuning.T @ precision
        return Projection(self.baseline, weights, partial(without_neurons, weights, precision))

    @cached_property
    def complete_run(self) -> "Covariances":
        """The covariances of any run with no channel missing. They have settled, and can be shared."""
        covariances = Covariances(self, self.initial_covariance, np.zeros(len(self.baseline), dtype=bool))
        covariances.extend(MAX_SETTLING)
        return covariances

    @cached_property
    def settled_runs(self) -> dict[bytes, "Covariances"]:
        """Those of a few runs that lacked the same channels throughout, by the channels."""
        return {}

    def predict_covariance(self, filtered: Floats) -> Floats:
        return self.transition @ filtered @ self.transition.T + self.process_noise

    def __repr__(self) -> str:
        return "<StateSpaceModel of {} channels and {} states>".format(*self.tuning.shape)


class Covariances:
    """The filter's covariance in each bin after a given ``prior``, while the same channels are missing."""

    def __init__(self, model: StateSpaceModel, prior: Floats, missing: np.ndarray) -> None:
        self.model, self.prior, self.missing = model, prior, missing.tobytes()
        self.information = model.evidence.weights_without(missing) @ model.tuning
        self.filtered, self.is_settled = np.empty((0, *prior.shape)), False
        self._room = self.filtered

    def extend(self, n_bins: int) -> None:
        """Make ``filtered`` cover ``n_bins``, or end with the covariance that holds from then on."""
        if self.is_settled or n_bins <= len(self.filtered):
            return
        n, identity = len(self.filtered), np.eye(len(self.prior))
        while not self.is_settled and n < n_bins:
            if n == len(self._room):  # it doubles, so that a live filter seldom copies them
                self._room = np.concatenate([self._room, np.empty((max(n, 8), *self.prior.shape))])
            steps = self._room
            prior = self.model.predict_covariance(steps[n - 1]) if n else self.prior
            updated = np.linalg.solve(identity + prior @ self.information, prior)
            steps[n], n = (updated + updated.T) / 2, n + 1
            self.is_settled = n > 1 and (n >= MAX_SETTLING or _is_same(steps[n - 2], steps[n - 1]))
        self.filtered, shared = self._room[:n], self.model.settled_runs
        if self.is_settled and self.prior is self.model.initial_covariance and len(shared) < _MOST_SHARED:
            shared[self.missing] = self

    def after(self, age: int) -> Floats:
        """The covariances once ``age`` bins have passed. The last one holds for any later bins."""
        return self.filtered[min(age, len(self.filtered) - 1) :]


def _is_same(old: Floats, new: Floats) -> bool:
    return bool(np.abs(new - old).max() <= SETTLED * new.diagonal().max())


class Filtered(NamedTuple):
    """Each bin's state given the bins so far.

    ``segments`` are the bins of one run that lack the same channels: each has its rows, its J, and its
    covariances as `Covariances.after` gives them.
    """

    means: Floats
    innovations: Floats
    segments: list[tuple[slice, Floats, Floats]]

    def covariances(self, n_states: int) -> Floats:
        """The covariance of the first few states, (bins, n_states, n_states)."""
        parts = [
            each[np.arange(rows.stop - rows.start).clip(max=len(each) - 1), :n_states, :n_states]
            for rows, _, each in self.segments
        ]
        return np.concatenate(parts)


class KalmanFilter:
    """The filter's running state. A shallow copy is a checkpoint."""

    def __init__(self, model: StateSpaceModel) -> None:
        self.model, self._last_start = model, model.complete_run
        self._dynamics = model.transition.copy(), model.drift.copy()  # in the one layout that is compiled
        self._none_missing = np.zeros(len(model.baseline), dtype=bool)
        self.reset()

    def reset(self) -> None:
        self.predicted, self.covariances, self.age = self.model.initial_mean, self._last_start, 0

    def advance(self, X: Any, starts: np.ndarray) -> Filtered:
        """Filter the next bins, with a reset where ``starts`` is true."""
        evidence, missing = self.model.evidence(X)
        means, segments = np.empty(evidence.shape), []
        for rows in split_at(starts if missing is None or len(starts) < 2 else starts | changes(missing)):
            if starts[rows.start]:
                self.reset()
            self._switch_to(self._none_missing if missing is None else missing[rows.start])
            self.covariances.extend(self.age + rows.stop - rows.start)
            information, covariances = self.covariances.information, self.covariances.after(self.age)
            self.predicted, self.age = self.predicted.copy(), self.age + rows.stop - rows.start
            filter_means(
                *self._dynamics, information, covariances, self.predicted, evidence[rows], means[rows]
            )
            segments.append((rows, information, covariances))
        return Filtered(means, evidence, segments)

    def _switch_to(self, missing: np.ndarray) -> None:
        """Start new covariances if other channels are missing. The next run likely starts as this one did."""
        model = self.model
        if missing.tobytes() == self.covariances.missing:
            return
        if self.age:
            prior = model.predict_covariance(self.covariances.after(self.age - 1)[0])
            self.covariances, self.age = Covariances(model, prior, missing), 0
        elif missing.any():
            known = model.settled_runs.get(missing.tobytes())
            self.covariances = self._last_start = known or Covariances(
                model, model.initial_covariance, missing
            )
        else:
            self.covariances = self._last_start = model.complete_run


class _Smoother:
    """The backward pass of Bryson and Frazier, which inverts no covariance.

    ``gradient`` and ``-hessian`` are the derivatives of the later bins' log-likelihood by the filtered mean.
    The smoothed mean is ``m + P gradient``, and the covariance ``P - P hessian P``. A step back is

        gradient ← C (e + gradient)        hessian ← C hessian Cᵀ + C J A        with C = Aᵀ (I - J P)
    """

    def __init__(self, transition: Floats) -> None:
        self.transition = transition
        self.reset()

    def reset(self) -> None:
        self.gradient, self.hessian = np.zeros(len(self.transition)), np.zeros_like(self.transition)

    def correct(self, filtered: Filtered, starts: np.ndarray, means: Floats, covariances: Floats) -> None:
        """Smooth the first few states' filtered ``means`` and ``covariances`` in place, from the end back."""
        A, n_states = self.transition, means.shape[1]
        for rows, J, own in reversed(filtered.segments):
            held, is_settled = -1, False
            for t in reversed(range(rows.start, rows.stop)):
                if (index := min(t - rows.start, len(own) - 1)) != held:
                    P, C = own[index, :n_states], A.T - A.T @ J @ own[index]
                    CJA, held, is_settled = C @ J @ A, index, False
                if not is_settled:
                    gained, earlier = P @ self.hessian @ P.T, C @ self.hessian @ C.T + CJA
                    is_settled, self.hessian = _is_same(self.hessian, earlier), earlier
                means[t] += P @ self.gradient
                covariances[t] -= gained
                self.gradient = C @ (filtered.innovations[t] + self.gradient)
            if starts[rows.start]:
                self.reset()


def estimate_states(
    model: StateSpaceModel, activity: Activity, starts: np.ndarray, chunk: int, n_states: int, smooth: bool
) -> Iterator[tuple[slice, Floats, Floats]]:
    """The rows of each ``chunk`` of bins, with the means and covariances of the first few states.

    The smoother keeps the filter's state at each chunk's start, and filters the chunk again on its way back.
    So its chunks come last to first.
    """
    live, smoother, activity = KalmanFilter(model), _Smoother(model.transition), activity.buffered()
    chunks, checkpoints = list(gen_batches(len(activity), chunk)), []
    for rows in chunks[:-1] if smooth else []:
        checkpoints.append(copy(live))
        live.advance(activity.take(rows), starts[rows])
    for rows in reversed(chunks) if smooth else chunks:
        filtered = live.advance(activity.take(rows), starts[rows])
        means, covariances = filtered.means[:, :n_states].copy(), filtered.covariances(n_states)
        if smooth:
            smoother.correct(filtered, starts[rows], means, covariances)
            live = checkpoints.pop() if checkpoints else live
        yield rows, means, covariances


def join_states(chunks: Iterable[tuple[slice, Floats, Floats]]) -> tuple[Floats, Floats]:
    """The means and covariances from `estimate_states`, for every bin and in order."""
    _, means, covariances = zip(*sorted(chunks, key=lambda chunk: chunk[0].start), strict=True)
    return np.concatenate(means), np.concatenate(covariances)
