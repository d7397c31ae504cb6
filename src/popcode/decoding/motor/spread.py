"""The size of a decoder's errors, learned from held-out bins."""

import numpy as np
from scipy.optimize import nnls
from scipy.special import chdtri

from ...core.checks import Floats
from ...core.parallel import single_threaded_blas

LEVEL = 0.9  # of the regions whose coverage is made exact


def fit_variance(terms: Floats, squares: Floats) -> Floats:
    """Weights, none negative, for which ``terms @ weights`` fits ``squares``. The first term is a 1."""
    squares, weights = squares + 1e-12, np.zeros(terms.shape[1])
    weights[0] = squares.mean()
    for _ in range(3):  # reweighted least squares, since a squared error's noise grows with its mean
        expected = terms @ weights
        with single_threaded_blas():  # SciPy's threads would fight NumPy's
            weights = nnls(terms / expected[:, None], squares / expected)[0]
        weights[0] = max(weights[0], 0.02 * squares.mean())
    return weights


def widening(distances: Floats, dims: int) -> float:
    """The factor on the covariances with which their ellipses hold `LEVEL` of these squared distances."""
    return max(float(np.quantile(distances, LEVEL) / chdtri(dims, 1 - LEVEL)), 1e-6)
