import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import popcode as pc


@parametrize_with_checks(
    [
        pc.DiscreteDecoder(),
        pc.DiscreteDecoder("gaussian", shrinkage=0, calibrate=False),
        pc.DiscreteDecoder("poisson", calibrate=False),
        pc.ContinuousDecoder(),
        pc.ContinuousDecoder(noise="gaussian", smoothing=0.5, calibrate=False),
        pc.ClassifierDecoder(GaussianNB(), cv=2),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def trials():
    pop = pc.Population(pc.GaussianTuning.tile(pc.Line(-30, 30), 16, baseline=2))
    rng = np.random.default_rng(0)
    y, seconds = rng.choice([-10, 10], 200), rng.choice([0.1, 0.5], 200)
    return pop, pop.sample(y, seconds, random_state=0), y, seconds


def test_a_grid_search_over_a_pipeline(trials):
    _, X, y, _ = trials
    pipeline = make_pipeline(StandardScaler(), pc.DiscreteDecoder())
    search = GridSearchCV(pipeline, {"discretedecoder__shrinkage": [0, 5, "auto"]}, cv=2, error_score="raise")
    assert search.fit(X, y).best_score_ > 0.9


@pytest.mark.parametrize("decoder", [pc.DiscreteDecoder("poisson"), pc.ContinuousDecoder(noise="poisson")])
def test_groups_and_durations_are_routed(trials, decoder):
    _, X, y, seconds = trials
    groups, folds = np.arange(200) // 10, GroupKFold(2)
    expected = [
        clone(decoder)
        .fit(X[a], y[a], groups=groups[a], duration=seconds[a])
        .score(X[b], y[b], duration=seconds[b])
        for a, b in folds.split(X, y, groups)
    ]
    with sklearn.config_context(enable_metadata_routing=True):
        found = cross_val_score(decoder, X, y, cv=folds, params={"groups": groups, "duration": seconds})
    np.testing.assert_allclose(found, expected)


def test_known_tuning_survives_clone_and_fit(trials):
    pop, X, y, _ = trials
    for ready in (
        pc.DiscreteDecoder.from_population(pop, [-10, 10], 0.1),
        pc.ContinuousDecoder.from_population(pop, pc.Line(-30, 30), 0.1),
    ):
        np.testing.assert_allclose(clone(ready).fit(X, -y).log_likelihood(X), ready.log_likelihood(X))


def test_a_failed_fit_leaves_the_last_one(trials):
    _, X, y, _ = trials
    decoder = pc.DiscreteDecoder("poisson").fit(X, y)
    expected = decoder.predict(X)
    with pytest.raises(ValueError, match="Negative"):
        decoder.fit(-X[:, :3], y > 0)
    np.testing.assert_array_equal(decoder.predict(X), expected)
