"""Default decoders beside tuned peers, on real recordings: python -m benchmarks.accuracy FOLDER [--write]

Each peer's figure is its best setting's on the held-out folds themselves, which favors the peer.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pynapple as nap
import xarray as xr
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegressionCV, Ridge
from sklearn.metrics import log_loss, r2_score
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import popcode as pc

from .page import replace_section, table

TRIALS = ("left_right", "reach_2", "reach_8", "v1_gratings", "owl_sound")
TRACKS = ("head_direction", "place_track", "place_maze")
MOVEMENTS = ("hand_long", "hand_trials")


def classifiers():
    lda = make_pipeline(FunctionTransformer(np.sqrt), LinearDiscriminantAnalysis("lsqr", "auto"))
    return {
        "GaussianNB": GaussianNB(),
        "shrinkage LDA on root counts": lda,
        "calibrated LDA": CalibratedClassifierCV(lda, method="temperature", ensemble=False),
        "calibrated MultinomialNB": CalibratedClassifierCV(
            MultinomialNB(), method="temperature", ensemble=False
        ),
        "LogisticRegressionCV": make_pipeline(StandardScaler(), LogisticRegressionCV(scoring="neg_log_loss")),
    }


def classes(folder):
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    for name in TRIALS:
        trials = pd.read_csv(folder / f"{name}.csv")
        X, y = trials.iloc[:, 1:].to_numpy(), pd.factorize(trials.iloc[:, 0], sort=True)[0]
        ours = cross_val_predict(pc.DiscreteDecoder(), X, y, cv=folds, method="predict_proba")
        peers = {
            peer: log_loss(y, cross_val_predict(model, X, y, cv=folds, method="predict_proba"))
            for peer, model in classifiers().items()
        }
        best, size = min(peers, key=peers.get), f"{len(X):,} × {X.shape[1]:,}"
        figures = np.mean(ours.argmax(axis=1) == y), log_loss(y, ours), peers["GaussianNB"]
        yield [name, size, *(f"{each:.3g}" for each in figures), f"{peers[best]:.3g} ({best})"]


def blocks(groups):
    """Five contiguous splits, with the training rows' runs: the held-out block cuts one in two."""
    for train, test in KFold(5).split(groups):
        yield train, test, 2 * groups[train] + (train > test[-1])


def grid(data, fineness=1.0):
    if "period" in data:
        return pc.Circle(float(data["period"]), int(120 * fineness))
    ends = np.atleast_1d(data["y"].min(axis=0)), np.atleast_1d(data["y"].max(axis=0))
    lines = [
        pc.Line(*pair, int((120 if data["y"].ndim == 1 else 32) * fineness))
        for pair in zip(*ends, strict=True)
    ]
    return lines[0] if len(lines) == 1 else lines[0] * lines[1]


def judge(data, space, probability):
    post, y = pc.Posterior(space, np.maximum(np.concatenate(probability), 1e-12)), data["y"]
    error = np.median(space.distance(post.mode, y)) * (360 / data["period"] if "period" in data else 1)
    return error, -post.log_density(y).mean(), post.coverage(y)


def with_popcode(data, sequence):
    X, y, space, parts = data["X"], data["y"], grid(data), []
    for train, test, runs in blocks(data["groups"]):
        decoder = pc.ContinuousDecoder(space, duration=float(data["duration"]))
        if sequence:
            post = (
                pc.SequenceDecoder(decoder)
                .fit(X[train], y[train], groups=runs)
                .posterior(X[test], data["groups"][test])
            )
        else:
            post = decoder.fit(X[train], y[train]).posterior(X[test])
        parts.append(post.probability)
    return judge(data, space, parts)


def with_pynapple(data, fineness, uniform, window):
    X, space, seconds, parts = data["X"].astype(float), grid(data, fineness), float(data["duration"]), []
    points, units = space.index(data["y"]), np.arange(X.shape[1])
    for train, test, _ in blocks(data["groups"]):
        visits = np.bincount(points[train], minlength=space.size)
        rates = pd.DataFrame(X[train] / seconds).groupby(points[train]).mean()
        seen = rates.index.to_numpy()
        curves = xr.DataArray(
            rates.to_numpy().T, {"unit": units, "point": seen}, attrs={"occupancy": visits[seen]}
        )
        counts = nap.TsdFrame(t=(np.arange(len(test)) + 0.5) * seconds, d=X[test], columns=units)
        parts.append(np.zeros((len(test), space.size)))
        found = nap.decode_bayes(
            curves, counts, counts.time_support, seconds, sliding_window_size=window, uniform_prior=uniform
        )
        parts[-1][:, seen] = np.nan_to_num(found[1].values)
    return judge(data, space, parts)


def tracks(folder):
    for name in TRACKS:
        data = dict(np.load(folder / f"{name}.npz"))
        for sequence, windows in ((False, [None]), (True, [3, 5, 9])):
            settings = [(f, u, w) for f in (1 / 8, 1 / 4, 1 / 2, 1) for u in (True, False) for w in windows]
            peers = np.array([with_pynapple(data, *each) for each in settings])
            best = peers[:, 0].min(), *peers[peers[:, 1].argmin(), 1:]
            pairs = zip(with_popcode(data, sequence), best, (".1f", ".2f", ".2f"), strict=True)
            yield [
                name,
                "sequence" if sequence else "single bins",
                *(f"{a:{form}} / {b:{form}}" for a, b, form in pairs),
            ]


def movements(folder):
    for name in MOVEMENTS:
        data = np.load(folder / f"{name}.npz")
        X, y, groups = data["X"], data["y"], data["groups"]
        lags = range(round(0.4 / float(data["duration"])))
        history = np.hstack([pd.DataFrame(X).groupby(groups).shift(lag).fillna(0) for lag in lags])
        ridge = max(
            r2_score(y, cross_val_predict(Ridge(alpha), history, y, cv=5))
            for alpha in 10.0 ** np.arange(1, 5)
        )
        scores = []
        for decoder in pc.MovementDecoder(), pc.KalmanDecoder():
            estimates = [
                decoder.fit(X[train], y[train], groups=runs).predict(X[test], groups=groups[test])
                for train, test, runs in blocks(groups)
            ]
            scores.append(r2_score(y, np.concatenate(estimates)))
        yield [name, *(f"{score:.3f}" for score in (*scores, ridge))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the recordings, as docs/performance.md lists them")
    parser.add_argument("--write", action="store_true", help="write the tables into the docs")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for part, header in [
        (classes, ["recording", "trials × neurons", "accuracy", "log loss", "GaussianNB's", "best peer's"]),
        (tracks, ["recording", "decoder", "median error", "log loss", "90% coverage"]),
        (movements, ["recording", "MovementDecoder", "KalmanDecoder", "ridge regression"]),
    ]:
        lines = table(header, list(part(arguments.folder)))
        print("\n".join(lines), flush=True)
        if arguments.write:
            replace_section(part.__name__, lines)


if __name__ == "__main__":
    main()
