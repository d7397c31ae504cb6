"""The optimal linear estimator and the Wiener filter."""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial

import numpy as np
from scipy.linalg.blas import dtrsv

from ..core.checks import Floats, Indices, check_count, check_number, check_option
from ..core.compiled import compiled
from ..core.parallel import single_threaded_blas
from .motor.base import MovementDecoder, MovementStream
from .motor.projection import Projection, without_neurons
from .motor.training import N_FOLDS, TrainingSet, each_fold, leave_out

MAX_WEIGHTS = 12_000  # the sums of their products then take 5 GiB
FEW_WEIGHTS = 1_000  # up to here, waking BLAS's threads costs more than they save
LEAST_PENALTY = 1e-11  # as a share of the neurons' mean power: keeps duplicated channels solvable


class LinearDecoder(MovementDecoder):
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

    def __init__(self, history: int = 0, *, alpha: float | str = "auto") -> None:
        self.history = history
        self.alpha = alpha

    def _fit(self, training: TrainingSet) -> None:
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
        center = training.y[training.known].mean(axis=0)
        grams, crosses = _sum_products(training, training.y - center, n_lags)
        gram = grams.sum(axis=0)
        power = float(np.diag(gram)[:-1].mean()) or 1.0
        alpha = _choose_alpha(grams, crosses, power) if self.alpha == "auto" else float(self.alpha)
        penalty = max(alpha, LEAST_PENALTY * power)
        with single_threaded_blas() if len(gram) <= FEW_WEIGHTS else nullcontext():
            weights = _ridge(gram, crosses.sum(axis=0), penalty)
            self.precision_ = np.linalg.inv(gram[:n_neurons, :n_neurons] + penalty * np.eye(n_neurons))

        self.alpha_, self.mean_ = alpha, training.mean
        self.coef_ = weights[:-1].reshape(n_lags, n_neurons, -1).transpose(0, 2, 1).copy()
        self.intercept_ = center + weights[-1] - self.coef_.sum(axis=0) @ self.mean_

    def stream(self) -> "LinearStream":
        return LinearStream(self)


class LinearStream(MovementStream):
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

    def decode(self, X: Floats, starts: np.ndarray) -> Floats:
        estimates, self.pending = np.empty((len(starts), len(self.center))), self.pending.copy()
        _accumulate(self.project(X)[0], starts, self.center, self.pending, estimates)
        return estimates


@compiled
def _accumulate(shares: Floats, starts: np.ndarray, center: Floats, pending: Floats, out: Floats) -> None:
    dims = len(center)
    for t in range(len(shares)):
        if starts[t]:
            for k in range(len(pending)):
                pending[k] = 0.0
        for k in range(dims):
            out[t, k] = center[k] + pending[k] + shares[t, k]
        for k in range(dims, len(pending)):
            pending[k - dims] = pending[k] + shares[t, k]


def _sum_products(training: TrainingSet, y: Floats, n_lags: int) -> tuple[Floats, Floats]:
    """Each fold's ``design.T @ design`` and ``design.T @ y``. A row is the lagged activity, then a 1.

    Products at lags (a + 1, b + 1) are those at (a, b), but for the ends of each stretch of rows. So only
    the first ``n`` rows of the matrix need a pass over the bins.
    """
    n = training.activity.shape[1]
    size, targets = n * n_lags, np.column_stack([y, np.ones(len(y))])
    grams, crosses = np.zeros((N_FOLDS, size + 1, size + 1)), np.zeros((N_FOLDS, size + 1, targets.shape[1]))

    def add_fold(fold: int) -> None:
        gram, cross, pieces, ends = grams[fold], crosses[fold], list(training.pieces(fold)), []
        for rows in pieces:
            lagged, wanted = list(_lagged(training, rows, n_lags)), targets[rows]
            for start, activity in zip(range(0, size, n), lagged, strict=True):
                gram[:n, start : start + n] += lagged[0].T @ activity
                cross[start : start + n] += (wanted.T @ activity).T
            cross[-1] += wanted.sum(axis=0)
            if n_lags == 1:
                continue
            first = np.flatnonzero((np.diff(rows, prepend=-2) > 1) | training.starts[rows])
            ends.append([np.hstack([each[at] for each in lagged]) for at in (first, first - 1)])
            if rows is pieces[-1] or sum(len(entering) for entering, _ in ends) > 256:
                entering, leaving = map(np.vstack, zip(*ends, strict=True))
                ends, entering, leaving = [], entering[:, n:], leaving[:, :-n]
                gram[n:size, n:size] += np.vstack([entering, leaving]).T @ np.vstack([entering, -leaving])
        for start in range(n, size, n):
            gram[start : start + n, start:size] += gram[start - n : start, start - n : size - n]
            gram[start : start + n, :start] = gram[:start, start : start + n].T
        gram[-1] = gram[:, -1] = cross[:, -1]

    each_fold(add_fold)
    return grams, crosses[:, :, :-1]


def _lagged(training: TrainingSet, rows: Indices, n_lags: int) -> Iterator[Floats]:
    """The centered activity 0, 1, 2, ... bins before each row, and zero before the start of its run."""
    first = max(rows[0] - n_lags + 1, 0)
    span = training.centered(np.arange(first, rows[-1] + 1))[0]
    age, unbroken = rows - training.edges[training.run[rows]], rows[-1] - rows[0] < len(rows)
    for lag in range(n_lags):
        if unbroken and age.min() >= lag:
            yield span[rows[0] - first - lag : len(span) - lag]
        else:
            yield span.take(rows - first - lag, axis=0, mode="clip") * (age >= lag)[:, None]


def _ridge(gram: Floats, cross: Floats, penalty: float) -> Floats:
    system = gram.copy()
    system[np.diag_indices(len(gram) - 1)] += penalty
    # SciPy's factorization would wake a second pool of BLAS threads, which fights with NumPy's.
    upper = np.linalg.cholesky(system).T
    return np.column_stack([dtrsv(upper, dtrsv(upper, column, trans=1)) for column in cross.T])


def _choose_alpha(grams: Floats, crosses: Floats, power: float) -> float:
    """Walk from a moderate penalty, up or down, while the held-out error falls."""
    gram = grams.sum(axis=0)

    def fold_error(alpha: float, fold: int) -> float:
        weights = _ridge(gram - grams[fold], leave_out(crosses, fold), alpha)
        return np.sum(weights * (grams[fold] @ weights - 2 * crosses[fold]))

    def error(alpha: float) -> float:
        return sum(each_fold(partial(fold_error, alpha)))

    best = start = power * len(gram) / gram[-1, -1]
    least = error(best)
    for factor in (1 / 3, 3):
        while 1e-9 < best * factor / power < 1e6 and (tried := error(best * factor)) < least:
            best, least = best * factor, tried
        if best != start:
            break
    return float(best)
