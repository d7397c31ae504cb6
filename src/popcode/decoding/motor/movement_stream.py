"""The movement decoder's running state."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.checks import Floats
from ...dynamics.kalman import Covariances, Filtered, KalmanFilter, StateSpaceModel
from ...kernels.movement import remember, run_networks, step_movement
from ..kalman import KalmanDecoder
from .base import MotorStream
from .pooling import Opinions
from .signals import TAP_RATES, Signals

if TYPE_CHECKING:
    from ..movement import MovementDecoder

N_STATES = 24  # of the filter's, that the networks read. They always get the current movement


def count_features(kalman: KalmanDecoder, n_signals: int) -> int:
    """The signals at each tap, and the filter's first states."""
    n_now = len(kalman.readout_.offset) + 1
    return (len(TAP_RATES) + 1) * n_signals + min(max(N_STATES, n_now), len(kalman.window_) * n_now)


class Reader:
    """The running state that turns bins into the networks' features and the Kalman decoder's opinion."""

    def __init__(self, decoder: "MovementDecoder", model: StateSpaceModel, signals: Signals) -> None:
        kalman, self.axes = decoder.kalman_, decoder.axes_
        self.filter, self.readout = KalmanFilter(model), kalman.readout_
        self.project, self.offset = signals.projection(), signals.offset
        self.rates, self.taps = TAP_RATES / decoder.stride_, np.zeros((len(TAP_RATES) + 1, len(self.offset)))
        self.n_features = count_features(kalman, len(self.offset))
        self.to_variances = (kalman.experience_.scale[:, None] * self.axes) ** 2

    def reset(self) -> None:
        self.filter.reset()
        self.taps[:] = 0

    def read(self, X: Floats, starts: np.ndarray) -> tuple[np.ndarray, Filtered]:
        filtered, features = self.filter.advance(X, starts), np.empty((len(X), self.n_features), np.float32)
        remember(self.project(X)[0] + self.offset, filtered.means, starts, self.rates, self.taps, features)
        return features, filtered

    def estimates(self, filtered: Filtered) -> Floats:
        """The Kalman decoder's, as z-scores."""
        return self.readout.mean(filtered.means) @ self.axes

    def variances(self, filtered: Filtered) -> tuple[Floats, Floats]:
        """The filter's, and their excess over what they settle at when no channel is missing."""
        n, settled = len(self.axes), self.filter.model.complete_run.filtered[-1]
        variances = np.einsum("tkk->tk", filtered.covariances(n))
        excess = (variances - settled.diagonal()[:n]).clip(0)
        return variances @ self.to_variances, excess @ self.to_variances


class MovementStream(MotorStream):
    """The filter and the networks, a bin at a time."""

    _finds_infinity = True

    def __init__(self, decoder: "MovementDecoder") -> None:
        super().__init__(decoder)
        self.reader = Reader(decoder, decoder.kalman_.model_, decoder.signals_)
        self.center, self.scale = decoder.experience_.center, decoder.experience_.scale
        self.weight, self.spread = decoder.network_weight_, decoder.spread_
        first, second, last = decoder.networks_.layers
        first = (first / np.append(decoder.feature_scale_, 1)[:, None]).astype(np.float32)
        mean = np.vstack([*last[:, :-1], last[:, -1].sum(axis=0)]) / len(last)
        self.layers = first, second, np.ascontiguousarray(mean.T, np.float64)
        self._prepared_for: Covariances | None = None
        self._arguments: tuple[Any, ...] = ()

    def reset(self) -> None:
        self.reader.reset()

    def decode_with_sd(self, X: Floats, starts: np.ndarray) -> tuple[Floats, Floats]:
        """As `decode`, with each estimate's sd."""
        kalman, networks, filtered = self._estimate(self.watch.clean(X) if self.watch else X, starts)
        opinions = Opinions(kalman, networks, *self.reader.variances(filtered))
        return self._pooled(kalman, networks), self.scale * self.spread.sd(opinions, self.weight)

    def _decode(self, X: Floats, starts: np.ndarray) -> Floats:
        """A live bin takes one compiled call, unless the set of missing neurons has just changed."""
        live = self.reader.filter
        if len(X) == 1 and live.age and live.covariances.is_settled and not starts[0]:
            if live.covariances is not self._prepared_for:
                self._prepare(live.covariances)
            estimate = np.empty((1, len(self.center)))
            if step_movement(X, *self._arguments, live.predicted, live.age, estimate):
                live.age += 1
                return estimate
        return self._pooled(*self._estimate(X, starts)[:2])

    def _prepare(self, covariances: Covariances) -> None:
        """The arguments of `step_movement` that stay the same from bin to bin."""
        reader, model = self.reader, self.reader.filter.model
        missing, readout = np.frombuffer(covariances.missing, dtype=bool).copy(), reader.readout
        to_signals = reader.project.weights_without(missing)
        weights = np.vstack([model.evidence.weights_without(missing), to_signals])
        offset = reader.offset + to_signals @ (model.baseline - reader.project.mean)
        last = self.layers[2] * (self.weight * self.scale)[:, None]
        last[:, -1] += self.center
        arguments = (
            *(missing, model.baseline, weights, offset),
            *(model.transition, model.drift, covariances.information, covariances.filtered),
            *(readout.offset, readout.gain, readout.limits, reader.rates, reader.taps),
            *(*self.layers[:2], last, (1 - self.weight) * reader.axes * self.scale),
        )
        self._arguments, self._prepared_for = tuple(map(np.ascontiguousarray, arguments)), covariances

    def _estimate(self, X: Floats, starts: np.ndarray) -> tuple[Floats, Floats, Filtered]:
        features, filtered = self.reader.read(X, starts)
        networks = np.empty((len(X), len(self.center)))
        run_networks(features, *self.layers, networks)
        return self.reader.estimates(filtered), networks, filtered

    def _pooled(self, kalman: Floats, networks: Floats) -> Floats:
        return self.center + self.scale * (kalman + self.weight * (networks - kalman))
