"""Each loop against its equation."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from popcode.kernels import likelihood, marginals

sizes = given(st.integers(0, 10**6).map(np.random.default_rng), st.integers(1, 40), st.integers(1, 40))


@sizes
def test_add_moments(rng, n_rows, n_neurons):
    x = np.where(rng.random((n_rows, n_neurons)) < 0.1, np.nan, rng.normal(size=(n_rows, n_neurons)))
    (scale, weight), shift, cell = (
        rng.random((2, n_rows)),
        rng.random(n_neurons),
        rng.integers(3, size=n_rows),
    )
    sums = np.zeros((2, 3, n_neurons))
    assert likelihood.add_moments(x, scale, shift, weight, cell, *sums) == (np.isnan(x).sum(), (x < 0).sum())
    z, membership = np.nan_to_num(x * scale[:, None] - shift), (np.arange(3)[:, None] == cell) * weight
    np.testing.assert_allclose(sums, [membership @ z, membership @ z**2], atol=1e-12)


@sizes
def test_log_loss(rng, n_rows, n_points):
    scores, log_priors = (
        rng.normal(size=(3, n_rows, n_points)).astype(np.float32),
        rng.normal(size=(2, n_points)),
    )
    fold, weight, beta = rng.integers(2, size=n_rows), rng.random(n_rows), rng.random(3)
    gradient, hessian, room = np.zeros(3), np.zeros((3, 3)), np.empty((4, n_points))
    loss = likelihood.log_loss(scores, log_priors, fold, weight, beta, 0, n_rows, gradient, hessian, room)
    logs = log_priors[fold] + np.tensordot(beta, scores, 1)
    posterior = special.softmax(logs, axis=1)
    means = (scores * posterior).sum(axis=2)
    centered = scores - means[..., None]
    covariance = np.einsum("i,ij,aij,bij->ab", weight, posterior, centered, centered)
    np.testing.assert_allclose(loss, weight @ special.logsumexp(logs, axis=1))
    np.testing.assert_allclose(gradient, means @ weight, atol=1e-12)
    np.testing.assert_allclose(hessian, np.tril(covariance), atol=1e-12)


@sizes
def test_features_and_their_products(rng, n_rows, n):
    x, seconds = 1.0 * rng.poisson(0.4, (n_rows, n)), rng.uniform(0.1, 1, n_rows)
    origin, center, time = -rng.random(n) * (rng.random(n) < 0.3), rng.random(n), seconds[:, None]
    features, rates = np.empty((n_rows, 3 * n + 2)), x / time - origin
    recipe = origin, center, 0.0, True, True
    n_active = likelihood.make_features(x, seconds, False, recipe, features)
    expected = np.hstack([time * rates, time * rates**0.5, time * (rates - center) ** 2, time, time**0])
    np.testing.assert_allclose(features, expected, atol=1e-12)
    assert n_active == np.count_nonzero(rates)
    weights = rng.normal(size=(3 * n + 2, rng.integers(1, 12)))
    sparse, narrow = np.empty((2, n_rows, weights.shape[1]))
    likelihood.multiply_sparse(features, weights, np.empty(len(weights) + 4, np.uint32), sparse)
    assert likelihood.score_narrow(x, seconds, False, recipe, weights.T.copy(), features[:7].copy(), narrow)
    np.testing.assert_allclose([sparse, narrow], [features @ weights] * 2, atol=1e-10)


@sizes
def test_softmax(rng, n_rows, n_points):
    logs, log_prior = rng.normal(0, 100, (n_rows, n_points)), rng.normal(size=n_points)
    out, log_total = np.empty(logs.shape), np.empty(n_rows)
    assert likelihood.softmax(logs, log_prior, out, out.ravel(), log_total)
    np.testing.assert_allclose(out, special.softmax(logs + log_prior, axis=1), 1e-11, 1e-300)
    np.testing.assert_allclose(log_total, special.logsumexp(logs + log_prior, axis=1))


@sizes
def test_integrate_out(rng, n_rows, n_points):
    missing = (rng.random((n_rows, 7)) < 0.3).repeat(2, axis=0)[:n_rows] & (np.arange(7) > 0)
    pull, slope, seconds = rng.normal(size=(n_rows, 7)), rng.normal(size=(7, n_points)), rng.random(n_rows)
    diagonal, factor, out = 3 + rng.random(7), 0.4 * rng.random((7, 2)), np.zeros((n_rows, n_points))
    marginals.integrate_out(missing, pull, slope, diagonal, factor, seconds, out)
    precision = np.diag(diagonal) - factor @ factor.T
    for m, a, time, found in zip(missing, pull, seconds, out, strict=True):
        solved = np.linalg.solve(precision[np.ix_(m, m)], slope[m])
        np.testing.assert_allclose(
            found, time * ((slope[m] * solved).sum(axis=0) / 2 - a[m] @ solved), atol=1e-12
        )
