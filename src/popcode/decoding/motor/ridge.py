"""Ridge regression of movement on lagged activity, from sums of products."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
from scipy.linalg import cho_solve

from ...core.checks import Floats, Indices
from ...core.parallel import single_threaded_blas
from .bins import Bins
from .training import each_fold

_ENDS_AT_A_TIME = 256  # enough rows for an efficient product, and few enough to hold


def sum_products(n_lags: int, bins: Bins, pieces: Iterable[Indices]) -> tuple[Floats, Floats]:
    """``gram = design.T @ design`` and ``cross = design.T @ y``. A row is the lagged activity, then a 1.

    The block of ``gram`` for the lags (a + 1, b + 1) is that for (a, b), but for the bins that enter and
    leave at the ends of each stretch of consecutive rows. So only the blocks (0, b) need a full pass.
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
        lagged, y_and_one = list(_lagged(bins, rows, n_lags)), np.ones((cross.shape[1], len(rows)))
        y_and_one[:-1] = bins.targets(rows).T
        for start, activity in zip(range(0, size, n), lagged, strict=True):
            gram[:n, start : start + n] += lagged[0].T @ activity
            cross[start : start + n] += (y_and_one @ activity).T
        cross[-1] += y_and_one.sum(axis=1)
        if sum(len(entering) for entering, _ in ends) > _ENDS_AT_A_TIME:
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
    first = max(rows[0] - n_lags + 1, 0)
    span = bins.centered(np.arange(first, rows[-1] + 1))[0]
    age, is_unbroken = bins.age(rows), rows[-1] - rows[0] < len(rows)
    for lag in range(n_lags):
        if is_unbroken and age.min() >= lag:
            yield span[rows[0] - first - lag : len(span) - lag]
        else:
            yield span.take(rows - first - lag, axis=0, mode="clip") * (age >= lag)[:, None]


def solve(gram: Floats, cross: Floats, alpha: float) -> tuple[Floats, Floats]:
    """The weights ``(gram + alpha I)⁻¹ cross``, with no penalty on the intercept, and the Cholesky factor."""
    system = gram.copy()
    system.reshape(-1)[: -1 : len(gram) + 1] += alpha
    # SciPy's factorization would wake a second pool of BLAS threads, which fights with NumPy's.
    upper = np.asarray(np.linalg.cholesky(system.T).T, np.float64)
    with single_threaded_blas():
        return cho_solve((upper, False), cross, check_finite=False), upper


def choose_alpha(folds: list[tuple[Floats, Floats]], gram: Floats, cross: Floats, scale: float) -> float:
    """Walk from a moderate penalty, down or up, while the held-out error falls.

    ``scale`` is the mean of the neurons' sums of squares.
    """

    def held_out_error(alpha: float, fold: int) -> float:
        """The fold's squared error, less its ``y @ y``."""
        own_gram, own_cross = folds[fold]
        weights = solve(gram - own_gram, cross - own_cross, alpha)[0]
        return float(np.vdot(weights, own_gram @ weights - 2 * own_cross))

    def error(alpha: float) -> float:
        return sum(each_fold(partial(held_out_error, alpha)))

    best = start = scale * len(gram) / gram[-1, -1]  # as many imaginary bins as there are weights
    least = error(best)
    for factor in (1 / 3, 3):
        while 1e-9 < best * factor / scale < 1e6 and (tried := error(best * factor)) < least:
            best, least = best * factor, tried
        if best != start:
            break
    return float(best)
