import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn import config_context
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

import popcode as pc


def correlated_classes(n_rows, share, seed=0):
    """Two classes of which "right" has ``share``, with the true log-likelihood ratio of each row."""
    rng = np.random.default_rng(seed)
    right, covariance, signal = rng.random(n_rows) < share, 0.6 * np.eye(12) + 0.4, np.linspace(0, 1, 12)
    X = rng.multivariate_normal(np.zeros(12), covariance, n_rows) + np.outer(right, signal)
    return X, np.where(right, "right", "left"), (X - signal / 2) @ np.linalg.solve(covariance, signal)


@pytest.mark.parametrize(
    "classifier",
    [LogisticRegression(), LogisticRegression(class_weight="balanced"), RidgeClassifier()],
    ids=["plain", "balanced", "margins"],
)
def test_the_training_prior_is_divided_out(classifier):
    X, y, _ = correlated_classes(6000, 0.15)
    decoder = pc.ClassifierDecoder(classifier).fit(X, y)
    X, _, truth = correlated_classes(2000, 0.5, seed=1)
    for prior, odds in ("empirical", 0.15 / 0.85), ("uniform", 1):
        found = decoder.set_params(prior=prior).predict_proba(X)[:, 1]
        assert np.abs(found - special.expit(truth + np.log(odds))).mean() < 0.03


@pytest.mark.parametrize("classifier", [GaussianNB(), KNeighborsClassifier(3)], ids=repr)
def test_an_overconfident_classifier_is_calibrated(classifier):
    (X, y, _), (new, truth, _) = correlated_classes(2000, 0.5), correlated_classes(4000, 0.5, seed=1)
    decoder = pc.ClassifierDecoder(classifier).fit(X, y)
    found = decoder.predict_proba(new)
    assert found.max(axis=1).mean() == pytest.approx(decoder.score(new, truth), abs=0.03)
    assert log_loss(truth, found) < min(
        np.log(2), 0.8 * log_loss(truth, classifier.fit(X, y).predict_proba(new))
    )


def test_without_calibration_it_is_the_classifier():
    X, y, _ = correlated_classes(200, 0.3)
    table = pd.DataFrame(X).add_prefix("unit")
    decoder = pc.ClassifierDecoder(GaussianNB(), calibrate=False).fit(table, y)
    np.testing.assert_allclose(decoder.predict_proba(table), GaussianNB().fit(X, y).predict_proba(X))
    np.testing.assert_array_equal(decoder.stream().step(table), decoder.predict(table))
    assert not hasattr(decoder, "posterior")


@pytest.mark.parametrize(
    "classifier",
    [LinearDiscriminantAnalysis(), ExtraTreesClassifier(10, random_state=0)],
    ids=["lda", "trees"],
)
def test_on_a_space_regions_cover_as_stated(classifier):
    line, y = pc.Line(0, 100, 41), np.random.default_rng(0).uniform(0, 100, 3000)
    X = pc.Population(pc.GaussianTuning.tile(line, 15, baseline=1)).sample(y, 0.1, random_state=0)
    known = np.where(np.arange(1000) % 50, y[:1000], np.nan)
    decoder = pc.ClassifierDecoder(classifier, line).fit(X[:1000], known)
    assert decoder.posterior(X[1000:]).coverage(y[1000:]) == pytest.approx(0.9, abs=0.035)
    assert decoder.score(X[1000:], y[1000:]) > 0.85


def test_inner_folds_keep_groups_whole():
    rng, trial = np.random.default_rng(0), np.arange(1200) % 120
    X, y = (
        rng.normal(size=(120, 20))[trial] + rng.normal(0, 0.3, (1200, 20)),
        rng.integers(2, size=120)[trial],
    )
    decoder = pc.ClassifierDecoder(KNeighborsClassifier()).fit(X, y, groups=trial)
    assert decoder.predict_proba(rng.normal(size=(200, 20))).max() < 0.75


def test_it_works_in_cross_validation():
    X, y, _ = correlated_classes(400, 0.5)
    result = pc.cross_validate(pc.ClassifierDecoder(GaussianNB(), cv=2), X, y, progress=False)
    assert result.scores.loc["log_loss"].iloc[0] < np.log(2)


def test_bad_input(tmp_path):
    X, y, _ = correlated_classes(60, 0.5)
    with pytest.raises(ValueError, match="must be a scikit-learn classifier"):
        pc.ClassifierDecoder(Ridge()).fit(X, y)
    with pytest.raises(ValueError, match="can't allow for a window's length"):
        pc.ClassifierDecoder(GaussianNB()).fit(X, y, duration=np.linspace(0.1, 1, 60))
    decoder = pc.ClassifierDecoder(GaussianNB()).fit(X, y, duration=0.2)
    with pytest.raises(ValueError, match=r"must cover 0\.2 s"):
        decoder.predict(X, duration=0.02)
    with pytest.raises(ValueError, match="popcode's own"):
        pc.save(decoder, tmp_path / "model.h5")


def test_scikit_learn_routes_a_duration_to_the_fit_and_the_score():
    X, y, _ = correlated_classes(200, 0.5)
    decoder, durations = pc.ClassifierDecoder(GaussianNB()), {"duration": np.full(200, 0.1)}
    with config_context(enable_metadata_routing=True):
        routed = cross_val_score(decoder, X, y, cv=2, params=durations)
    np.testing.assert_array_equal(routed, cross_val_score(decoder, X, y, cv=2))
