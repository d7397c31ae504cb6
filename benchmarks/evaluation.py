"""Cross-validation, permutations and the analyses built on them, and saved models and reports."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import model_selection
from sklearn.naive_bayes import GaussianNB

import popcode as pc
from popcode.plots.report import write_report

from .harness import Comparison, Figure, best_time, same_numbers

TEXTBOOK = pc.DiscreteDecoder(noise="gaussian", shrinkage=0, calibrate=False)
PEER = GaussianNB(var_smoothing=0)
PEER_PERMUTATIONS = 19  # scikit-learn's time is the same for each


def trials(n_trials, n_classes=2, bins=()):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.arange(n_trials) % n_classes)
    return rng.poisson(rng.uniform(4, 6, (n_classes, 100, *bins))[y]), y


def permutations(name, estimator, X, y, n_permutations=1000, target=None):
    return Comparison(
        f"{n_permutations:,} permutations, {name}",
        "permutation_test_score(GaussianNB)",
        lambda: pc.permutation_test(estimator, X, y, n_permutations=n_permutations, progress=False).score,
        lambda: model_selection.permutation_test_score(PEER, X, y, n_permutations=PEER_PERMUTATIONS)[0],
        target=target,
        peer_share=(PEER_PERMUTATIONS + 1) / (n_permutations + 1),
    )


def cross_validation(name, estimator, X, y):
    def ours():
        scores = pc.cross_validate(estimator, X, y, progress=False).to_dict()
        return scores["accuracy"], scores["log_loss"]

    def theirs():
        dense = X.toarray() if sparse.issparse(X) else X
        scores = model_selection.cross_validate(PEER, dense, y, scoring=["accuracy", "neg_log_loss"])
        return scores["test_accuracy"].mean(), -scores["test_neg_log_loss"].mean()

    return Comparison(f"cross_validate, {name}", "scikit-learn's, on GaussianNB", ours, theirs)


def accuracy(X, y):
    return model_selection.cross_val_score(PEER, X, y).mean()


def dropping(n_trials):
    X, y = trials(n_trials)
    ours = partial(pc.neuron_dropping, TEXTBOOK, X, y, sizes=[3, 10, 30], n_repeats=4, progress=False)
    subsets = ours()
    return Comparison(
        f"neuron_dropping, {n_trials:,} trials",
        "a loop of cross_val_score",
        lambda: ours().scores,
        lambda: [[accuracy(X[:, order[:size]], y) for order in subsets.orders] for size in subsets.sizes],
    )


def through_time(n_trials, n_bins):
    X, y = trials(n_trials, bins=(n_bins,))

    def generalization_by_hand():
        scores = np.zeros((n_bins, n_bins))
        for train, test in model_selection.StratifiedKFold(5).split(X, y):
            for k in range(n_bins):
                model = PEER.fit(X[train, :, k], y[train])
                scores[k] += [np.mean(model.predict(X[test, :, j]) == y[test]) / 5 for j in range(n_bins)]
        return scores

    size = f"{n_trials:,} trials × {n_bins} bins"
    yield Comparison(
        f"decode_through_time, {size}",
        "a loop of cross_val_score",
        lambda: pc.decode_through_time(TEXTBOOK, X, y, progress=False).scores,
        lambda: [accuracy(X[:, :, k], y) for k in range(n_bins)],
    )
    yield Comparison(
        f"temporal_generalization, {size}",
        "a loop of GaussianNB",
        lambda: pc.temporal_generalization(TEXTBOOK, X, y, progress=False).scores,
        generalization_by_hand,
    )


def corrected_test(name, decoder):
    from mne.decoding import SlidingEstimator, cross_val_multiscore

    rng = np.random.default_rng(0)
    y = rng.permutation(np.arange(300) % 2)
    X = rng.poisson(rng.uniform(4.8, 5.2, (2, 200, 40))[y]).astype(float)
    sliding = SlidingEstimator(GaussianNB(), verbose=False)

    def theirs():
        labelings = [y, *(rng.permutation(y) for _ in range(3))]
        scores = [cross_val_multiscore(sliding, X, each, cv=5).mean(axis=0) for each in labelings]
        return scores[0]

    return Comparison(
        f"corrected test through time, {name}, 300 trials × 200 neurons × 40 bins × 1,000 permutations",
        "MNE's SlidingEstimator(GaussianNB())",
        lambda: pc.decode_through_time(decoder, X, y, n_permutations=1000, progress=False).scores,
        theirs,
        target=100 if decoder is TEXTBOOK else None,
        check=same_numbers if decoder is TEXTBOOK else None,
        peer_share=4 / 1001,
    )


def cost_of_a_test(name, decoder, X, y):
    test, once = (
        partial(each, decoder, X, y, progress=False) for each in (pc.permutation_test, pc.cross_validate)
    )
    test()
    cost = best_time(test) / best_time(once)
    return Figure(f"1,000 permutations, {name} (target 30 or fewer)", cost, "cross-validations")


def pseudo_trials(n_sessions):
    X, y = trials(400, 8)
    sessions, rng = [(X[:, k % 100], y) for k in range(n_sessions)], np.random.default_rng(0)

    def by_hand():
        draws = [[rng.permutation(x[labels == c])[:40] for c in range(8)] for x, labels in sessions]
        return np.reshape(draws, (n_sessions, -1)).T

    sample = partial(pc.PseudoPopulation(sessions).sample, 40)
    return Comparison(
        f"pseudo-population draw, {n_sessions:,} sessions", "NumPy", sample, by_hand, check=None
    )


def observed_tuning(n_trials):
    X, y = trials(n_trials, 8)
    model = GaussianNB().fit(X, y)
    return Comparison(
        f"tuning_curves, {n_trials:,} trials",
        "pandas groupby",
        lambda: pc.evaluation.tuning_curves(model, X, y),
        lambda: pd.DataFrame(X).groupby(y).agg(["mean", "sem"]),
        check=lambda ours, theirs: same_numbers(ours.standard_error.T, theirs.xs("sem", axis=1, level=1)),
    )


def files():
    X, y = trials(400, 8)
    decoder = pc.DiscreteDecoder().fit(X, y)
    result = pc.cross_validate(TEXTBOOK, X, y, progress=False)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.h5")
        yield Figure("save a default decoder", 1e3 * best_time(partial(pc.save, decoder, path)), "ms")
        yield Figure("load a default decoder", 1e3 * best_time(partial(pc.load, path)), "ms")
        report = partial(write_report, folder, result, decoder=decoder, X=X, y=y)
        yield Figure("write a report", best_time(report), "s")


def comparisons() -> Iterator[Comparison | Figure]:
    X, y = trials(400)
    yield permutations("400 trials × 100 neurons", TEXTBOOK, X, y, target=40)
    yield permutations("8 classes", TEXTBOOK, *trials(400, 8), target=40)
    yield permutations("4,000 trials", TEXTBOOK, *trials(4000), n_permutations=200)
    yield permutations("GaussianNB itself", PEER, X, y, n_permutations=PEER_PERMUTATIONS)
    yield corrected_test("textbook decoder", TEXTBOOK)
    yield corrected_test("Poisson decoder", pc.DiscreteDecoder("poisson", shrinkage=1, calibrate=False))
    yield cost_of_a_test("DiscreteDecoder()", pc.DiscreteDecoder(), X, y)
    yield cost_of_a_test(
        "DiscreteDecoder(), 4,000 trials of 8 classes", pc.DiscreteDecoder(), *trials(4000, 8)
    )
    yield cost_of_a_test("ContinuousDecoder()", pc.ContinuousDecoder(), X, X[:, :5].mean(axis=1))
    for name, form in [("array", X), ("DataFrame", pd.DataFrame(X)), ("sparse", sparse.csr_array(X))]:
        yield cross_validation(f"400 trials, {name}", TEXTBOOK, form, y)
    yield cross_validation("GaussianNB itself", PEER, X, y)
    for n_trials in (400, 4000):
        yield dropping(n_trials)
        yield from through_time(n_trials // 2, 8)
        yield pseudo_trials(n_trials // 4)
        yield observed_tuning(10 * n_trials)
    yield cross_validation("4,000 trials", TEXTBOOK, *trials(4000))
    yield from files()
