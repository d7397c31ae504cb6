"""Posteriors from counts, beside pynapple, plain NumPy, GaussianNB and the machine's own limits."""

import warnings
from functools import partial

import numpy as np
import pynapple as nap
import xarray as xr
from scipy.special import softmax
from sklearn.naive_bayes import GaussianNB

import popcode as pc

from .harness import Comparison, same_numbers

TEXTBOOK = {"noise": "gaussian", "shrinkage": 0, "calibrate": False}


def poisson_job(n_rows, n_neurons, n_points, duration, active, seed=0):
    """Tuning curves, and counts of which about ``active`` are not zero."""
    rng = np.random.default_rng(seed)
    space = pc.Line(0, 1, n_points)
    rates = pc.GaussianTuning(rng.random(n_neurons), 0.15, 1.0, 0.15).rates(space.points).T
    scales = np.geomspace(0.01, 1000, 400)
    shares = [np.mean(1 - np.exp(-scale * duration * rates[:, :: n_points // 40])) for scale in scales]
    rates = rates * np.interp(active, shares, scales)
    counts = rng.poisson(duration * rates.T[rng.integers(n_points, size=n_rows)])
    return space, rates, counts.astype(np.float64)


def numpy_posterior(rates, duration):
    weights, bias = np.log(rates), -duration * rates.sum(axis=0)
    return lambda X: softmax(X @ weights + bias, axis=1)


def pynapple_posterior(space, rates, X, duration):
    units = np.arange(len(rates))
    curves = xr.DataArray(rates, coords={"unit": units, "x": space.points})
    counts = nap.TsdFrame(t=(np.arange(len(X)) + 0.5) * duration, d=X, columns=units)

    def run():
        with warnings.catch_warnings(action="ignore"):
            return nap.decode_bayes(curves, counts, counts.time_support, duration)[1].values

    return run


def poisson_table():
    for duration, n_rows, n_neurons, n_points, active, over_pynapple, over_numpy in [
        (0.1, 36_000, 200, 180, 0.40, 150, 2),
        (0.01, 100_000, 100, 120, 0.02, 200, 4),
        (0.02, 6_000, 300, 2500, 0.04, 500, 4),
    ]:
        space, rates, X = poisson_job(n_rows, n_neurons, n_points, duration, active)
        decoder = pc.ContinuousDecoder.from_tuning_curves(rates, space, duration)
        work = f"Poisson posterior, {n_rows:,} × {n_neurons} on {n_points:,} points, {active:.0%} non-zero"

        def ours(decoder=decoder, X=X):
            return decoder.posterior(X).probability

        # pynapple holds a rows × points × neurons array, so it gets the rows that fit in 400 MB.
        few = int(5e7 // rates.size)
        yield Comparison(
            work,
            "pynapple decode_bayes",
            ours,
            pynapple_posterior(space, rates, X[:few], duration),
            over_pynapple,
            lambda ours, theirs: same_numbers(ours[: len(theirs)], theirs),
            few / n_rows,
        )
        yield Comparison(
            work, "NumPy softmax", ours, partial(numpy_posterior(rates, duration), X), over_numpy
        )
        left, right = np.ones(X.shape), np.ones(rates.shape)
        if active > 0.3:
            yield Comparison(
                work, "limit: BLAS product alone", ours, partial(np.matmul, left, right), check=None
            )
        else:
            floor = partial(lambda X, n: (X.sum(), np.ones((len(X), n))), X, n_points)
            yield Comparison(work, "limit: read X, fill a result", ours, floor, check=None)


def gaussian_table():
    rng = np.random.default_rng(0)
    for n_classes in (2, 8):
        y = rng.integers(n_classes, size=100_000)
        X = rng.normal(20, 5, (len(y), 200)) + rng.normal(0, 0.5, (n_classes, 200))[y]
        ours, theirs = pc.DiscreteDecoder(**TEXTBOOK).fit(X, y), GaussianNB(var_smoothing=0).fit(X, y)
        size = f"100,000 × 200, {n_classes} classes"
        yield Comparison(
            f"Textbook fit, {size}",
            "GaussianNB",
            partial(ours.fit, X, y),
            partial(theirs.fit, X, y),
            8,
            lambda ours, theirs: same_numbers(ours.rates_.T, theirs.theta_),
        )
        predict = partial(ours.predict_proba, X)
        yield Comparison(
            f"Textbook predict_proba, {size}", "GaussianNB", predict, partial(theirs.predict_proba, X), 12
        )
        one = partial(ours.predict_proba, X[:1]), partial(theirs.predict_proba, X[:1])
        yield Comparison(f"Textbook predict_proba, one row, {n_classes} classes", "GaussianNB", *one, 5)


def comparisons():
    yield from poisson_table()
    yield from gaussian_table()
