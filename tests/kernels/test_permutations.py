import numpy as np
import pytest
from scipy import stats

from popcode.kernels.permutations import (
    add_by_cell,
    add_products,
    gaussian_weights,
    poisson_weights,
    score_tests,
)

rng = np.random.default_rng(0)
X = rng.normal(size=(23, 11))


def test_add_by_cell():
    cells, sums = rng.integers(4, size=(3, 23)), np.zeros((2, 3, 4, 11))
    add_by_cell(X, cells, *sums)
    np.testing.assert_allclose(sums, np.einsum("prc,mrk->mpck", np.eye(4)[cells], [X, X**2]))


def test_add_products():
    y = rng.normal(size=(23, 2)) * (rng.random((23, 2)) < 0.7)
    sources, folds, sums = (
        rng.integers(23, size=(3, 23)),
        rng.integers(4, size=(3, 23)),
        np.zeros((3, 4, 2, 11)),
    )
    add_products(X, y, sources, folds, sums)
    np.testing.assert_allclose(sums, np.einsum("prf,prc,rk->pfck", np.eye(4)[folds], y[sources], X))


@pytest.mark.parametrize("prior_rows", [0.0, 2.5])
def test_poisson_weights(prior_rows):
    x, one_hot = np.c_[rng.poisson(9, (23, 10)), np.zeros(23)], np.eye(3)[np.arange(23) % 3].T
    origin, counts, bias = x.min(axis=0), one_hot.sum(axis=1), np.empty(3)
    means = np.maximum((one_hot @ x + prior_rows * x.mean(axis=0)) / (counts[:, None] + prior_rows), 1e-4)
    first = one_hot @ (x - origin)
    poisson_weights(counts[None], first[None], origin, prior_rows, 1e-4, bias[None])
    differences = (x - origin) @ first.T + bias - stats.poisson.logpmf(x[:, None], means).sum(axis=2)
    np.testing.assert_allclose(np.ptp(differences, axis=1), 0, atol=1e-9)


@pytest.mark.parametrize("prior_rows", [0.0, 2.5])
def test_gaussian_weights(prior_rows):
    x, y = np.c_[X, np.full(23, 0.3)], np.arange(23) % 3
    one_hot = np.eye(3)[y].T
    counts, first, second, bias = one_hot.sum(axis=1), one_hot @ x, one_hot @ x**2, np.empty(3)
    means = (one_hot @ X + prior_rows * X.mean(axis=0)) / (counts[:, None] + prior_rows)
    squares = (X - means[y]) ** 2
    variances = (one_hot @ squares + prior_rows * squares.mean(axis=0)) / (counts[:, None] + prior_rows)
    gaussian_weights(counts[None], first[None], second[None], prior_rows, bias[None])
    expected = stats.norm.logpdf(X[:, None], means, np.sqrt(variances)).sum(axis=2) + 5.5 * np.log(2 * np.pi)
    np.testing.assert_allclose(x @ first.T + x**2 @ second.T + bias, expected)


@pytest.mark.parametrize("has_squares", [False, True])
def test_score_tests(has_squares):
    linear, quadratic, bias = *rng.normal(size=(2, 3, 4, 2, 11)), rng.normal(size=(3, 4, 2))
    splits, rows, out = (
        np.sort(rng.integers(4, size=(3, 17))),
        rng.integers(23, size=(3, 17)),
        np.empty((3, 17, 2)),
    )
    score_tests(X, linear, quadratic if has_squares else None, bias, splits, rows, out)
    own, x = (np.arange(3)[:, None], splits), X[rows][:, :, None]
    np.testing.assert_allclose(
        out, (linear[own] * x + has_squares * quadratic[own] * x**2).sum(axis=3) + bias[own]
    )
