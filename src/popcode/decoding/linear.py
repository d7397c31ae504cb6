"""The optimal linear estimator and the Wiener filter."""

from functools import partial
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotri

from ..core.checks import Floats, check_count, check_number, check_option
from ..core.parallel import single_threaded_blas
from ..core.projection import Projection, without_neurons
from ..kernels.linear import sum_lags
from .motor import ridge
from .motor.base import MotorDecoder, MotorStream
from .motor.bins import total
from .motor.experience import Experience
from .motor.training import TrainingSet

MAX_WEIGHTS = 12_000  # the sums of their products then take 5 GiB
LEAST_PENALTY = 1e-11  # as a share of the neurons' sums of squares: keeps duplicated channels solvable


class LinearDecoder(MotorDecoder):
    """Least squares from activity to movement: ``y[t] = intercept + Σ_k coef[k] @ x[t - k]``.

    With no history this is the optimal linear estimator (Salinas & Abbott 1994), and with history the
    Wiener filter (Warland, Reinagel & Meister 1997). Before the start of a run, neurons count as firing
    at their mean. A neuron that is NaN counts so in ``fit``, and in ``predict`` is inferred from the
    others in its bin; with no history, that equals a fit without it.

    Parameters
    ----------
    history : int
        How many earlier bins are read beside the current one.
    alpha : float or "auto"
        The ridge penalty, as in scikit-learn's ``Ridge``. "auto" cross-validates it on blocks of bins.
    half_life : float, optional
        The bins of later ``partial_fit`` calls after which a bin counts half. By default, none is forgotten.
    robust : bool
        Leave artifacts, lost tracking and absent units out of the fit, as ``left_out_`` then tells. With a
        ``history``, later also take a channel that has gone implausibly silent or wild as not recorded.

    Attributes
    ----------
    coef_ : (history + 1, dims, neurons) array
        ``coef_[k]`` weighs the bin ``k`` steps back.
    intercept_ : (dims,) array
    alpha_ : float

    Examples
    --------
    >>> x = np.random.default_rng(0).poisson(5, (200, 1))
    >>> y = np.convolve(x[:, 0], [2, -1])[:200]
    >>> LinearDecoder(history=1).fit(x, y).coef_.ravel().round(1)
    array([ 2., -1.])
    """

    alpha_: float
    coef_: Floats

    def __init__(
        self,
        history: int = 0,
        *,
        alpha: float | str = "auto",
        half_life: float | None = None,
        robust: bool = True,
    ) -> None:
        self.history = history
        self.alpha = alpha
        self.half_life = half_life
        self.robust = robust

    def _fit(self, training: TrainingSet, past: Experience | None) -> None:
        n_lags, n_neurons = check_count("history", self.history, 0) + 1, self.n_features_in_
        if isinstance(self.alpha, str):
            check_option("alpha, if not a number,", self.alpha, ["auto"])
        else:
            check_number("alpha", self.alpha, 0)
        if n_lags * n_neurons > MAX_WEIGHTS:
            raise ValueError(
                f"{n_neurons:,} neurons × {n_lags:,} bins are too many weights: over {MAX_WEIGHTS:,}. "
                "Use wider bins and less history, or KalmanDecoder."
            )
        if past and n_lags != len(self.coef_):
            self._refuse_change("history")
        past = past or Experience.start(training, training.y)
        folds = training.sum_folds(
            partial(ridge.sum_products, n_lags), training.y - past.center, self.history
        )
        gram, cross = total(folds + past.as_folds())
        scale = float(gram.diagonal()[:-1].mean()) or 1.0
        alpha = ridge.choose_alpha(folds, gram, cross, scale) if self.alpha == "auto" else float(self.alpha)
        if self.alpha == "auto" and past.n_bins and self.alpha_:  # the new bins have their share of the vote
            alpha = self.alpha_ * float(np.clip(alpha / self.alpha_, 0.1, 10)) ** past.share_of(training)
        weights, upper = ridge.solve(gram, cross, max(alpha, LEAST_PENALTY * scale))
        totals, n_bins = gram[-1, :n_neurons], gram[-1, -1]
        self.precision_ = _precision(upper[:n_neurons, :n_neurons], totals, n_bins)
        self.alpha_, self.mean_ = alpha, past.mean + totals / n_bins
        self.coef_ = weights[:-1].reshape(n_lags, n_neurons, -1).transpose(0, 2, 1).copy()
        self.intercept_ = past.center + weights[-1] - self.coef_.sum(axis=0) @ past.mean
        self.experience_ = past.after(training, (gram, cross))

    def stream(self) -> "LinearStream":
        return LinearStream(self)

    def _has_memory(self) -> bool:
        return len(self.coef_) > 1


def _precision(upper: Floats, totals: Floats, n_bins: float) -> Floats:
    """The inverse of one bin's sums about their mean, by which a missing neuron is inferred.

    ``upper`` is the Cholesky factor of the sums about the origin, which the Sherman-Morrison formula moves.
    """
    with single_threaded_blas():
        inverse = dpotri(upper)[0]
    inverse = inverse + inverse.T - np.diag(inverse.diagonal())
    shift = inverse @ totals
    return inverse + np.outer(shift, shift / (n_bins - totals @ shift))


class LinearStream(MotorStream):
    """Each bin adds its share to its own estimate and to those of the next few."""

    def __init__(self, decoder: LinearDecoder) -> None:
        super().__init__(decoder)
        weights = decoder.coef_.reshape(-1, self.n_features_in_)
        self.project = Projection(
            decoder.mean_, weights, partial(without_neurons, weights, decoder.precision_)
        )
        self.center = decoder.intercept_ + decoder.coef_.sum(axis=0) @ decoder.mean_
        self.reset()

    def reset(self) -> None:
        self.pending = np.zeros(len(self.project.weights))

    def _decode(self, X: Any, starts: np.ndarray) -> Floats:
        estimates = np.empty((len(starts), len(self.center)))
        sum_lags(self.project(X)[0], starts, self.center, self.pending, estimates)
        return estimates
