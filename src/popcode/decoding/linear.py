"""The optimal linear estimator and the Wiener filter."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from functools import partial

import numpy as np
from scipy.linalg.blas import dtrsv
from scipy.linalg.lapack import dpotri

from ..core.checks import Floats, Indices, check_count, check_number, check_option
from ..core.parallel import single_threaded_blas
from ..kernels.compiled import compiled
from .motor.base import MovementDecoder, MovementStream
from .motor.bins import Bins
from .motor.projection import Projection, without_neurons
from .motor.summing import total
from .motor.training import TrainingSet, each_fold

MAX_WEIGHTS = 12_000  # the sums of their products then take 5 GiB
FEW_WEIGHTS = 1_000  # up to here, waking BLAS's threads costs more than they save
FEW_TO_SHARE = 100  # the same for our own threads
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
        center = training.center(training.y)
        work, targets = partial(_sum_products, n_lags), training.y - center
        if self.alpha == "auto":
            folds = training.sum_folds(work, targets, history=self.history)
        else:
            folds = [training.sum(work, targets, self.history)]
        gram, cross = total(folds)
        power = float(gram.diagonal()[:-1].mean()) or 1.0
        alpha = _choose_alpha(folds, gram, cross, power) if self.alpha == "auto" else float(self.alpha)
        with single_threaded_blas() if len(gram) <= FEW_WEIGHTS else nullcontext():
            upper = _factor(gram, max(alpha, LEAST_PENALTY * power))
        with single_threaded_blas():
            weights, inverse = _solve(upper, cross), dpotri(upper[:n_neurons, :n_neurons])[0]
        self.precision_ = inverse + inverse.T
        np.fill_diagonal(self.precision_, inverse.diagonal())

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


def _sum_products(n_lags: int, bins: Bins, pieces: Iterable[Indices]) -> tuple[Floats, Floats]:
    """``design.T @ design`` and ``design.T @ y``. A row is the lagged activity, then a 1.

    Products at lags (a + 1, b + 1) are those at (a, b), but for the ends of each stretch of rows. So only
    the first ``n`` rows of the matrix need a pass over the bins.
    """
    n = len(bins.mean)
    size, ends = n * n_lags, list[list[Floats]]()
    gram, cross = np.zeros((size + 1, size + 1)), np.zeros((size + 1, bins.y.shape[1] + 1))

    def add_ends() -> None:
        entering, leaving = map(np.vstack, zip(*ends, strict=True))
        entering, leaving = entering[:, n:], leaving[:, :-n]
        gram[n:size, n:size] += np.vstack([entering, leaving]).T @ np.vstack([entering, -leaving])
        ends.clear()

    for rows in pieces:
        lagged, wanted = list(_lagged(bins, rows, n_lags)), np.ones((cross.shape[1], len(rows)))
        wanted[:-1] = bins.targets(rows).T
        for start, activity in zip(range(0, size, n), lagged, strict=True):
            gram[:n, start : start + n] += lagged[0].T @ activity
            cross[start : start + n] += (wanted @ activity).T
        cross[-1] += wanted.sum(axis=1)
        if sum(len(entering) for entering, _ in ends) > 256:
            add_ends()
        if n_lags > 1:
            first = np.flatnonzero((np.diff(rows, prepend=-2) > 1) | (bins.age(rows) == 0))
            ends.append([np.hstack([each[at] for each in lagged]) for at in (first, first - 1)])
    if ends:
        add_ends()
    for start in range(n, size, n):
        gram[start : start + n, start:size] += gram[start - n : start, start - n : size - n]
        gram[start : start + n, :start] = gram[:start, start : start + n].T
    gram[-1] = gram[:, -1] = cross[:, -1]
    return gram, cross[:, :-1]


def _lagged(bins: Bins, rows: Indices, n_lags: int) -> Iterator[Floats]:
    """The centered activity 0, 1, 2, ... bins before each row, and zero before the start of its run."""
    if n_lags == 1:
        yield bins.centered(rows)[0]
        return
    first = max(rows[0] - n_lags + 1, 0)
    span = bins.centered(np.arange(first, rows[-1] + 1))[0]
    age, unbroken = bins.age(rows), rows[-1] - rows[0] < len(rows)
    for lag in range(n_lags):
        if unbroken and age.min() >= lag:
            yield span[rows[0] - first - lag : len(span) - lag]
        else:
            yield span.take(rows - first - lag, axis=0, mode="clip") * (age >= lag)[:, None]


def _factor(gram: Floats, penalty: float) -> Floats:
    system = gram.copy()
    system.reshape(-1)[: -1 : len(gram) + 1] += penalty
    # SciPy's factorization would wake a second pool of BLAS threads, which fights with NumPy's.
    return np.asarray(np.linalg.cholesky(system.T).T)


def _solve(upper: Floats, cross: Floats) -> Floats:
    return np.column_stack([dtrsv(upper, dtrsv(upper, column, trans=1)) for column in cross.T])


def _choose_alpha(folds: list[tuple[Floats, Floats]], gram: Floats, cross: Floats, power: float) -> float:
    """Walk from a moderate penalty, up or down, while the held-out error falls."""

    def fold_error(alpha: float, fold: int) -> float:
        own_gram, own_cross = folds[fold]
        weights = _solve(_factor(gram - own_gram, alpha), cross - own_cross)
        return float(np.vdot(weights, own_gram @ weights - 2 * own_cross))

    def error(alpha: float) -> float:
        work = partial(fold_error, alpha)
        return sum(each_fold(work) if len(gram) > FEW_TO_SHARE else map(work, range(len(folds))))

    best = start = power * len(gram) / gram[-1, -1]
    least = error(best)
    for factor in (1 / 3, 3):
        while 1e-9 < best * factor / power < 1e6 and (tried := error(best * factor)) < least:
            best, least = best * factor, tried
        if best != start:
            break
    return float(best)
