import numpy as np
import pytest
from scipy.optimize import lsq_linear

from popcode.kernels.bounded_step import DAMPING, bounded_step


@pytest.mark.parametrize("seed", range(20))
def test_the_step_is_that_of_bounded_least_squares(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(1, 12)
    scores = rng.normal(size=(n, rng.integers(1, 20)))  # the Hessian is singular if they are few
    hessian, gradient, (low, high) = (
        scores @ scores.T,
        3 * rng.normal(size=n),
        rng.random((2, n)) * [[-1], [1]],
    )
    low[0] = 0  # a point on its bound
    root = np.linalg.cholesky(hessian + DAMPING * np.eye(n))
    expected = lsq_linear(root.T, np.linalg.solve(root, gradient), (low, high), "bvls", tol=1e-14).x
    np.testing.assert_allclose(bounded_step(gradient, hessian, low, high), expected, atol=1e-6)
