"""A `SequenceDecoder` over classes, over a user's estimator, and in a space that is not a grid."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import popcode as pc
from popcode.io.predictions import predict_chunks
from popcode.recordings.samples import Samples

RNG = np.random.default_rng(0)
LABELS = np.array(["rem", "sleep", "wake"])
MATRIX = 0.94 * np.eye(3) + 0.06 * np.roll(np.eye(3), 1, axis=1)
STATES = (RNG.random(6000) < 0.06).cumsum() % 3
RATES = RNG.uniform(2, 4, (3, 6))
X, Y = RNG.poisson(RATES[STATES]), LABELS[STATES]


@pytest.fixture(scope="module")
def classifier():
    return pc.SequenceDecoder(pc.DiscreteDecoder()).fit(X[:3000], Y[:3000])


def test_classes_are_decoded_nearly_as_well_as_the_true_model_would(classifier):
    known = pc.DiscreteDecoder(pc.PoissonNoise(), tuning=RATES.T, calibrate=False).fit(X, Y)
    ideal = pc.SequenceDecoder.from_parts(known, pc.Transitions(MATRIX))
    losses = [log_loss(Y[3000:], each.predict_proba(X[3000:])) for each in (classifier, ideal, known)]
    assert losses[0] < losses[1] + 0.03 < 0.6 * losses[2]
    np.testing.assert_allclose(classifier.dynamics_.matrix, MATRIX, atol=0.02)


def test_errors_that_last_for_many_bins_are_calibrated():
    counts = RNG.poisson(5 * RATES[STATES] * RNG.gamma(8, 1 / 8, (600, 6)).repeat(10, axis=0))
    decoder = pc.SequenceDecoder(pc.DiscreteDecoder()).fit(counts[:3000], Y[:3000])
    naive = pc.SequenceDecoder.from_parts(decoder.decoder_, decoder.dynamics_)
    gaps = [
        each.predict_proba(counts[3000:]).max(axis=1).mean() - each.score(counts[3000:], Y[3000:])
        for each in (decoder, naive)
    ]
    assert abs(gaps[0]) < 0.05 < 0.1 < gaps[1]


def test_it_is_a_classifier_that_gives_labels(classifier):
    assert is_classifier(pc.SequenceDecoder(pc.DiscreteDecoder())) and is_regressor(pc.SequenceDecoder())
    assert not hasattr(pc.SequenceDecoder(), "predict_proba")
    labels = classifier.predict(X)
    np.testing.assert_array_equal(labels, classifier.classes_[classifier.predict_proba(X).argmax(axis=1)])
    assert classifier.score(X, Y) == np.mean(labels == Y)
    assert np.mean(classifier.most_likely_path(X) == Y) > 0.75
    assert classifier.stream().step(X[:500]).tolist()[-1] == classifier.predict(X[:500])[-1]
    with pytest.raises(ValueError, match="predict_proba"):
        classifier.predict(X, return_std=True)


def test_it_passes_scikit_learns_checks():
    in_order = dict.fromkeys(
        ["check_methods_sample_order_invariance", "check_methods_subset_invariance"], "rows are time bins"
    )
    check_estimator(
        pc.SequenceDecoder(pc.DiscreteDecoder(cv=3)), expected_failed_checks=in_order, on_skip=None
    )


def test_it_is_cross_validated_as_a_classifier():
    decoder = pc.SequenceDecoder(pc.DiscreteDecoder("poisson"))
    scores = pc.cross_validate(decoder, X[:2000], Y[:2000]).scores["value"]
    assert scores["accuracy"] > 0.75 and scores["log_loss"] < 0.6
    assert cross_val_score(decoder, X[:2000], Y[:2000], cv=KFold(2), scoring="neg_log_loss").min() > -0.6


def test_bins_without_a_label_are_left_out(classifier):
    labels = pd.Series(Y[:3000]).mask(np.arange(3000) % 500 < 50)
    decoder = pc.SequenceDecoder(pc.DiscreteDecoder()).fit(pd.DataFrame(X[:3000]), labels)
    assert decoder.score(X[:3000], labels) == pytest.approx(classifier.score(X[:3000], Y[:3000]), abs=0.03)


def test_labels_come_lazily_and_from_a_long_run_of_a_file(classifier, monkeypatch):
    monkeypatch.setattr("popcode.io.predictions.LONG_RUN", 100)
    (chunk,) = predict_chunks(classifier, Samples(X, None))
    np.testing.assert_array_equal(chunk["prediction"], classifier.predict(X))
    lazy, groups = pytest.importorskip("dask.array").from_array(X, 1000), np.arange(6000) // 700
    np.testing.assert_array_equal(classifier.predict(lazy, groups).compute(), classifier.predict(X, groups))


class Windows:
    """Not an array: it has only a length and rows."""

    def __init__(self, values):
        self.values = values

    def __len__(self):
        return len(self.values)

    def __getitem__(self, rows):
        return Windows(self.values[rows])


class Overconfident:
    """Reads a sensor with an unknown offset, and takes its noise for a third of what it is."""

    def __init__(self, space=None):
        self.space = space

    def fit(self, X, y):
        self.space_ = self.space or pc.Line(y.min(), y.max(), 61)
        self.offset_, self.sd_ = np.mean(X.values - y), np.std(X.values - y) / 3

    def log_likelihood(self, X, duration=None):
        return -0.5 * ((X.values[:, None] - self.offset_ - self.space_.points) / self.sd_) ** 2


class Beads(pc.Space):
    points = np.linspace(0, 60, 61)

    def distance(self, a, b):
        return np.abs(np.subtract(a, b))


PATH = pc.RandomWalk(1.5).sample(pc.Line(0, 60), 4000, random_state=0)
READINGS = Windows(PATH + RNG.normal(7, 6, 4000))


@pytest.mark.parametrize("space", [None, Beads()], ids=["its own range", "not a grid"])
def test_any_estimator_is_fitted_and_calibrated_by_refits(space):
    y = np.where(np.arange(2000) % 100 == 0, np.nan, PATH[:2000])
    decoder = pc.SequenceDecoder(Overconfident(space)).fit(READINGS[:2000], y, np.arange(2000) // 250, 0.1)
    naive = pc.SequenceDecoder.from_parts(decoder.decoder_, decoder.dynamics_)
    assert naive.posterior(READINGS[2000:]).coverage(PATH[2000:]) < 0.65
    assert decoder.posterior(READINGS[2000:]).coverage(PATH[2000:]) == pytest.approx(0.9, abs=0.04)
    assert decoder.score(READINGS[2000:], PATH[2000:]) > 0.95
    live, causal = decoder.stream(), decoder.set_params(smooth=False).predict(READINGS[:9])
    np.testing.assert_allclose(
        np.concatenate([live.step(READINGS[a:b]) for a, b in [(0, 1), (1, 1), (1, 9)]]), causal
    )


def test_a_scikit_learn_classifier_is_chained_and_cross_validated():
    decoder = pc.SequenceDecoder(pc.ClassifierDecoder(LinearDiscriminantAnalysis()))
    assert pc.cross_validate(decoder, X[:2000], Y[:2000], cv=2).scores.loc["accuracy", "value"] > 0.75
    table = pd.DataFrame(X[:500], columns=list("abcdef"))
    causal = decoder.set_params(smooth=False).fit(table, Y[:500]).predict(table[:9])
    live = decoder.stream()
    assert [live.step(table.iloc[t]) for t in range(9)] == causal.tolist()


def test_a_refit_may_lack_a_class():
    class Means(BaseEstimator):
        def fit(self, X, y):
            self.space_ = pc.Categories(np.unique(y))
            self.means_ = np.array([X[y == label].mean(axis=0) for label in self.space_.points])
            return self

        def log_likelihood(self, X, duration=None):
            return X @ np.log(self.means_.T + 0.1) - self.means_.sum(axis=1)

    labels = np.where(np.arange(3000) == 77, "awake?", Y[:3000])
    decoder = pc.SequenceDecoder(Means()).fit(X[:3000], labels)
    assert decoder.classes_.tolist() == ["awake?", *LABELS]
    assert decoder.score(X[3000:], Y[3000:]) > 0.75


def test_a_subclass_with_its_own_fit_is_fitted_by_it():
    class FirstThree(pc.DiscreteDecoder):
        def fit(self, X, y, **metadata):
            return super().fit(X[:, :3], y, **metadata)

        def log_likelihood(self, X, duration=None):
            return super().log_likelihood(X[:, :3], duration)

    decoder = pc.SequenceDecoder(FirstThree("poisson")).fit(X[:1000], Y[:1000], duration=0.5)
    np.testing.assert_allclose(decoder.decoder_.rates_, 2 * RATES.T[:3], rtol=0.15)


def test_a_likelihood_gets_each_rows_duration_and_is_not_written_to():
    logs, seen = RNG.normal(size=(50, 61)), []
    logs.flags.writeable = False

    class Stored:
        space_ = pc.Line(0, 60, 61)

        def log_likelihood(self, X, duration=None):
            seen.append(duration)
            return logs[X]

    pc.SequenceDecoder.from_parts(Stored(), pc.RandomWalk(9)).posterior(
        np.arange(50), duration=np.arange(1, 51)
    )
    np.testing.assert_array_equal(seen, [np.arange(1, 51)])
