"""The movement decoder: small networks on top of the Kalman filter."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import gen_batches

from ..core.activity import label_neurons
from ..core.checks import Floats, Indices
from ..core.parallel import allocate, single_threaded_blas
from ..dynamics.kalman import StateSpaceModel
from .gaussian_posterior import GaussianPosterior
from .kalman import MAX_DIMS, MAX_NEURONS, KalmanDecoder
from .motor.base import MotorDecoder
from .motor.bins import total
from .motor.experience import Experience
from .motor.kalman_readout import held_out_bins
from .motor.movement_stream import MovementStream, Reader
from .motor.networks import Networks
from .motor.pooling import Opinions, Spread, network_weight, sum_agreement
from .motor.signals import LEAST_SIGNALS, MOST_SIGNALS, TAP_RATES, Signals, find_stride, sum_signals
from .motor.training import TrainingSet, chunk_rows, each_fold
from .runs import Runs

KEPT_VARIANCE = 0.95  # by the components that the filter follows, if there are more outputs than it takes
BLOCK_BINS = 5_000  # that the networks learn from, in each block of the training data


class MovementDecoder(MotorDecoder):
    """A nonlinear, causal decoder of velocity, force or muscles, with calibrated covariances.

    Four small networks read a `KalmanDecoder`'s state, and the recent past of a few weighted sums of the
    activity. The estimate lies between their mean and the Kalman decoder's, as near to the networks as
    held-out blocks of the training data warrant. So with little data it is the Kalman decoder's. A neuron
    that is NaN is inferred from the others in its bin, and the covariance grows.

    Parameters
    ----------
    half_life : float, optional
        The bins of later ``partial_fit`` calls after which a bin counts half. By default, none is forgotten.
    robust : bool
        Leave artifacts, lost tracking and absent units out of the fit, as ``left_out_`` then tells. Later,
        take a channel that has gone implausibly silent or wild as not recorded.
    random_state : int or numpy.random.Generator
        For the networks' training.

    Attributes
    ----------
    network_weight_ : float
        From 0, for the Kalman decoder alone, to 1, for the networks alone.
    kalman_ : KalmanDecoder
        It decodes the z-scores of ``y`` along ``axes_``.
    axes_ : (components, dims) array
        The identity, or for more than 32 dimensions up to 32 of their principal axes.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> velocity = np.sin(np.arange(3000)[:, None] / [9, 14])
    >>> X = rng.poisson(np.exp(velocity @ rng.normal(0, 0.7, (2, 40))))
    >>> muscles = np.maximum(velocity @ [[1, -1, 0], [0, 1, 1]], 0)
    >>> decoder = MovementDecoder().fit(X[:2500], muscles[:2500])
    >>> decoder.score(X[2500:], muscles[2500:]) > 0.95
    True
    >>> decoder.stream().step(X[2500]).shape
    (3,)
    """

    kalman_: KalmanDecoder
    networks_: Networks
    spread_: Spread

    def __init__(self, *, half_life: float | None = None, robust: bool = True, random_state: Any = 0) -> None:
        self.half_life = half_life
        self.robust = robust
        self.random_state = random_state

    def predict(
        self,
        X: Any,
        groups: ArrayLike | None = None,
        return_std: bool = False,
        *,
        duration: ArrayLike | None = None,
    ) -> Any:
        """The estimate for each bin, shaped like the fit's ``y``; with ``return_std``, also its sd."""
        return self._predict(self._read(X, groups, duration), bool(return_std))

    def posterior(
        self, X: Any, groups: ArrayLike | None = None, duration: ArrayLike | None = None
    ) -> GaussianPosterior:
        """The mean and covariance of the movement in each bin."""
        runs, correlation = self._read(X, groups, duration), self.spread_.correlation
        covariance = allocate(len(runs.X), correlation.size).reshape(-1, *correlation.shape)
        mean, sd = self._estimates(True, *runs)
        np.einsum(
            "tj,jk,tk->tjk", sd.reshape(len(sd), -1), correlation, sd.reshape(len(sd), -1), out=covariance
        )
        return GaussianPosterior(mean, covariance)

    def stream(self) -> MovementStream:
        return MovementStream(self)

    def _write(self, runs: Runs, outputs: Sequence[Any]) -> None:
        live, source = self.stream(), runs.X.buffered()
        for rows in gen_batches(len(source), chunk_rows(self.n_features_in_)):
            decode = live.decode_with_sd if len(outputs) > 1 else lambda *bins: [live.decode(*bins)]
            for output, values in zip(outputs, decode(source.take(rows), runs.borders[rows]), strict=True):
                output[rows] = values.reshape(-1, *self.target_shape_)

    def _fit(self, training: TrainingSet, past: Experience | None) -> None:
        if self.n_features_in_ > MAX_NEURONS:
            raise ValueError(
                f"MovementDecoder takes up to {MAX_NEURONS:,} neurons, but got {self.n_features_in_:,}. "
                "Reduce them first, for example by PCA."
            )
        past = past or Experience.start(training, training.y)
        y, is_first = (training.y - past.center) / past.scale, past.sums is None
        if is_first:
            self.axes_ = _axes(training.known_part(y))
        core = y @ self.axes_.T
        models = self._fit_kalman(training.with_targets(core), past)
        if is_first:
            self.stride_ = find_stride(core / self.kalman_.experience_.scale, self.kalman_.lead_)
        folds = sum_signals(training, y, core, self.stride_)
        folds += [sums for sums, _ in past.as_folds()]
        with single_threaded_blas():
            if is_first:
                self.patterns_ = total(folds).patterns(
                    int(np.clip(y.shape[1] + 1, LEAST_SIGNALS, MOST_SIGNALS))
                )
            self.signals_ = total(folds).regression(self.patterns_, past.mean)
            signals = each_fold(lambda fold: total(folds, fold).regression(self.patterns_, past.mean))
            parts = self._held_out_inputs(training, models, signals)
            rows, fold, features, *kalman = map(np.concatenate, zip(*parts, strict=True))
            outputs = self._fit_networks(features, y[rows], fold, past.share_of(training), is_first)
        opinions = Opinions(kalman[0], outputs[fold, np.arange(len(fold))], *kalman[1:])
        agreement = sum_agreement(opinions, y[rows]) + (0 if is_first else past.sums[1])
        self.network_weight_, earlier = network_weight(agreement), None if is_first else self.spread_
        # One held-out network errs more than the mean of all will, but that mean has seen these bins.
        opinions = opinions._replace(networks=0.8 * opinions.networks + 0.2 * outputs.mean(axis=0))
        self.spread_ = Spread.fit(opinions, self.network_weight_, y[rows], earlier, past.share_of(training))
        self.experience_ = past.after(training, (total(folds), agreement))

    def _fit_kalman(self, training: TrainingSet, past: Experience) -> list[StateSpaceModel]:
        """Returns the model that lacks each fold."""
        kalman, own_past = KalmanDecoder(robust=False), None
        if past.sums is not None:
            kalman = copy(self.kalman_)
            own_past = kalman.experience_.faded(past.n_bins / (kalman.experience_.n_bins or 1))
        label_neurons(kalman, self.n_features_in_, self.neuron_labels_)
        models = kalman._fit(training, own_past)
        kalman._describe(training)
        kalman.bin_width_, kalman.channel_guard_, self.kalman_ = self.bin_width_, None, kalman
        return models

    def _held_out_inputs(
        self, training: TrainingSet, models: list[StateSpaceModel], signals: list[Signals]
    ) -> Iterator[tuple[np.ndarray, ...]]:
        """Each block's rows, fold, features and Kalman opinion, from weights that its fold had no part in.

        Features of the bins that their weights were fitted on would look more reliable than they are in use.
        """
        readers = [Reader(self, *pair) for pair in zip(models, signals, strict=True)]
        for fold, activity, starts, rows, first in held_out_bins(training, BLOCK_BINS):
            readers[fold].reset()
            features, filtered = readers[fold].read(activity.take(slice(None)), starts)
            values = features, readers[fold].estimates(filtered), *readers[fold].variances(filtered)
            yield first + rows, np.full(len(rows), fold), *(each[rows] for each in values)

    def _fit_networks(
        self, features: np.ndarray, y: Floats, folds: Indices, share: float, is_first: bool
    ) -> Floats:
        """Returns each one's estimates. ``share`` is these bins' part of all that are remembered."""
        rng = np.random.default_rng(self.random_state)
        if is_first:
            self.feature_scale_ = _feature_scale(features, self.patterns_.shape[1])
            self.networks_ = Networks.random(features.shape[1], y.shape[1], rng)
        features /= self.feature_scale_
        self.networks_ = self.networks_.trained(features, y, folds, share, rng)
        return self.networks_.outputs(features)


def _axes(y: Floats) -> Floats:
    if y.shape[1] <= MAX_DIMS:
        return np.eye(y.shape[1])
    variances, axes = np.linalg.eigh(y.T @ y)
    needed = 1 + np.count_nonzero(np.cumsum(variances[::-1]) < KEPT_VARIANCE * variances.sum())
    return axes.T[::-1][: min(needed, MAX_DIMS)].copy()


def _feature_scale(features: np.ndarray, n_signals: int) -> Floats:
    """Each state's sd, and for each tap that of its strong signals. Weak signals thus stay small."""
    variances, n_tapped = features.var(axis=0, dtype=np.float64), (len(TAP_RATES) + 1) * n_signals
    strong = variances[:n_tapped].reshape(-1, n_signals)[:, : n_signals // 2].mean(axis=1)
    return np.sqrt(np.r_[strong.repeat(n_signals), variances[n_tapped:]].clip(0.01))
