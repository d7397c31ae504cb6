"""The single-bin decoders through each interface and at three sizes."""

import os
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse, special
from sklearn.linear_model import LogisticRegressionCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import popcode as pc

from .harness import Comparison, Figure, best_time, counted

SIZES = (1, 10_000, 100_000)
SPACE = pc.Line(-40, 40, 121)
POPULATION = pc.Population(pc.GaussianTuning.tile(SPACE, 100, amplitude=15, baseline=1))
DURATION = 0.1


def trials(n_rows):
    y = np.random.default_rng(n_rows).uniform(-40, 40, n_rows)
    return POPULATION.sample(y, DURATION, random_state=0), y


def numpy_posterior(X, means=DURATION * POPULATION.rates(SPACE.points).T):  # noqa: B008
    values = X.to_numpy() if isinstance(X, pd.DataFrame) else X
    return special.softmax(values @ np.log(means) - means.sum(axis=0), axis=1)


def numpy_posterior_with_gaps(X):
    means, seen = DURATION * POPULATION.rates(SPACE.points).T, ~np.isnan(X)
    return special.softmax(np.where(seen, X, 0) @ np.log(means) - seen @ means, axis=1)


def with_gaps(X):
    gaps = np.random.default_rng(0).random(X.shape) < 0.02
    gaps[:, :3] = True
    return np.where(gaps, np.nan, X)


def interfaces():
    decoder = pc.ContinuousDecoder.from_population(POPULATION, SPACE, DURATION)
    forms = {
        "int64": np.int64,
        "uint8": np.uint8,
        "float32": np.float32,
        "Fortran order": partial(np.asfortranarray, dtype=float),
        "DataFrame": pd.DataFrame,
        "sparse": sparse.csr_array,
        "NaN channels": with_gaps,
    }
    for n_rows in SIZES[1:]:
        counts, _ = trials(n_rows)
        for name, convert in forms.items():
            X = convert(counts)
            plain = numpy_posterior_with_gaps if convert is with_gaps else numpy_posterior
            yield Comparison(
                f"posterior, {name}, {n_rows:,} rows",
                "NumPy",
                lambda X=X: decoder.posterior(X).probability,
                partial(plain, X),
            )
        yield Comparison(
            f"predict, {n_rows:,} rows",
            "NumPy",
            partial(decoder.predict, counts),
            lambda counts=counts: numpy_posterior(counts) @ SPACE.points,
        )


def classifiers():
    X, y = trials(SIZES[-1])
    y = np.digitize(y, [-20, 0, 20])
    textbook = partial(pc.DiscreteDecoder, "gaussian", shrinkage=0, calibrate=False)
    peer = partial(GaussianNB, var_smoothing=0)
    forms = {
        "array": (X, lambda each: each),
        "DataFrame": (pd.DataFrame(X).add_prefix("unit"), lambda each: each),
        "pipeline": (X, lambda each: make_pipeline(StandardScaler(), each)),
    }
    for name, (data, wrap) in forms.items():
        ours, theirs = wrap(textbook()).fit(data, y), wrap(peer()).fit(data, y)
        for n_rows in SIZES:
            calls = partial(ours.predict_proba, data[:n_rows]), partial(theirs.predict_proba, data[:n_rows])
            yield Comparison(
                f"textbook predict_proba, {name}, {counted(n_rows, 'row')}", "GaussianNB", *calls
            )
    default, theirs = pc.DiscreteDecoder().fit(X, y), peer().fit(X, y)
    for n_rows in SIZES:
        calls = partial(default.predict_proba, X[:n_rows]), partial(theirs.predict_proba, X[:n_rows])
        yield Comparison(f"default predict_proba, {counted(n_rows, 'row')}", "GaussianNB", *calls, check=None)
    for n_rows in (200, 10_000):
        calls = partial(textbook().fit, X[:n_rows], y[:n_rows]), partial(peer().fit, X[:n_rows], y[:n_rows])
        yield Comparison(f"textbook fit, {n_rows:,} rows", "GaussianNB", *calls, check=None)
    for n_rows in SIZES[:2]:
        fitted = textbook().fit(X[:2000], y[:2000]), peer().fit(X[:2000], y[:2000])
        calls = (partial(each.partial_fit, X[:n_rows], y[:n_rows]) for each in fitted)
        yield Comparison(f"textbook partial_fit, {counted(n_rows, 'row')}", "GaussianNB", *calls, check=None)
    shapes = {"100,000 × 5": (X[:, ::20].copy(), y), "10,000 × 1,000": (np.tile(X[:10_000], 10), y[:10_000])}
    for name, data in shapes.items():
        calls = partial(textbook().fit, *data), partial(peer().fit, *data)
        yield Comparison(f"textbook fit, {name}", "GaussianNB", *calls, check=None)
        calls = (partial(fit().predict, data[0]) for fit in calls)
        yield Comparison(f"textbook predict, {name}", "GaussianNB", *calls)


def tuned_logistic_regression(X, y):
    with warnings.catch_warnings(action="ignore"):
        return make_pipeline(StandardScaler(), LogisticRegressionCV()).fit(X, y)


def default_fits():
    X, y = trials(2000)
    jobs = {"2,000 × 100, 4 classes": (X, np.digitize(y, [-20, 0, 20]), None)}
    if folder := os.environ.get("POPCODE_TEST_DATA"):
        table = pd.read_csv(Path(folder) / "recordings" / "reach_8.csv")
        jobs["reach_8"] = table.iloc[:, 1:].to_numpy(), table.iloc[:, 0].to_numpy(), 3
    for name, (X, y, target) in jobs.items():
        calls = partial(pc.DiscreteDecoder().fit, X, y), partial(tuned_logistic_regression, X, y)
        yield Comparison(f"default DiscreteDecoder.fit, {name}", "LogisticRegressionCV", *calls, target, None)
    for n_rows in (10_000, 100_000, 1_000_000):
        fit = partial(pc.ContinuousDecoder(SPACE, duration=DURATION).fit, *trials(n_rows))
        yield Figure(f"default ContinuousDecoder.fit, {n_rows:,} × 100", best_time(fit), "s")


def comparisons():
    for part in (interfaces, classifiers, default_fits):
        yield from part()
