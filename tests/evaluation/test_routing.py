import numpy as np
import pytest
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import popcode as pc


class Checker(RegressorMixin, BaseEstimator):
    """Fails unless the metadata match the rows, whose columns are their own group and duration."""

    def __init__(self, offset=0):
        self.offset = offset

    def fit(self, X, y, groups=None, duration=None):
        np.testing.assert_array_equal([groups, duration], X.T)
        self.is_fitted_ = True
        return self

    def predict(self, X, duration=None):
        np.testing.assert_array_equal(duration, X[:, 1])
        return X[:, 1] + self.offset

    def score(self, X, y, sample_weight=None, duration=None):
        return -abs(self.predict(X, duration) - y).mean()


class RunChecker(RegressorMixin, BaseEstimator):
    """Fails unless runs break exactly where time, the first column, jumps."""

    def fit(self, X, y, groups=None):
        self.predict(X, groups)
        return self

    def predict(self, X, groups=None):
        np.testing.assert_array_equal(np.diff(groups) != 0, np.diff(X[:, 0]) != 1)
        return X[:, 0]


def piped(estimator):
    return make_pipeline(FunctionTransformer(), estimator)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [
        Checker(),
        piped(piped(Checker())),
        piped(GridSearchCV(Checker(), {"offset": [1, 0]}, cv=GroupKFold(2), error_score="raise")),
    ],
)
def test_groups_and_durations_arrive_with_no_set_up(estimator, routing, rng):
    groups, duration = np.arange(40) // 4, rng.uniform(0.1, 1, 40)
    with config_context(enable_metadata_routing=routing):
        result = pc.cross_validate(
            estimator, np.c_[groups, duration], duration, groups=groups, duration=duration
        )
        assert get_config()["enable_metadata_routing"] == routing
    assert result.scores.loc["r2", "value"] == 1


def test_a_sequence_model_gets_a_new_run_at_each_gap_and_group():
    time = np.r_[0:40, 100:140, 200:240, 300:340].astype(float)
    y = np.where((time > 10) & (time < 15), np.nan, time)
    assert pc.cross_validate(piped(RunChecker()), time[:, None], y, groups=time // 100 % 2).n_missing == 4
    assert pc.cross_validate(RunChecker(), time[:40, None], y[:40]).n_folds == 5


def test_the_epochs_of_a_tsdframe_are_runs():
    nap = pytest.importorskip("pynapple")
    time = np.r_[0:40, 100:140].astype(float)
    X = nap.TsdFrame(time, time[:, None], time_support=nap.IntervalSet([0, 100], [40, 140]))
    assert (
        pc.cross_validate(make_pipeline(FunctionTransformer(np.asarray), RunChecker()), X, time).n_folds == 2
    )


def test_durations_change_our_decoders_as_they_should(rng):
    y = np.arange(200) % 2
    duration = np.where(y, 2.0, 1.0)
    X, decoder = rng.poisson(20 * duration[:, None], (200, 5)), pc.DiscreteDecoder("poisson", calibrate=False)
    assert pc.cross_validate(piped(decoder), X, y).to_dict()["accuracy"] > 0.95
    assert pc.cross_validate(piped(decoder), X, y, duration=duration).to_dict()["accuracy"] < 0.65
    with pytest.raises(ValueError, match="can't pass duration"):
        pc.cross_validate(CalibratedClassifierCV(decoder), X, y, duration=duration)
    assert pc.cross_validate(CalibratedClassifierCV(decoder, cv=2), X, y, duration=0.5, cv=2).n_folds == 2
    assert decoder.duration == 1


def test_an_estimator_that_takes_no_metadata_gets_none(trials):
    result = pc.cross_validate(
        AdaBoostClassifier(n_estimators=2), *trials, groups=np.arange(120) // 60, duration=1
    )
    assert result.n_folds == 2


@pytest.mark.parametrize("form", ["Samples", "TsdFrame"])
def test_input_that_knows_its_rows_lengths_is_evaluated_with_them(rng, form):
    y = rng.permutation(200) % 2
    seconds, starts = np.where(y, 1.0, 0.5), 2.0 * np.arange(200)
    X = given = rng.poisson(20 * seconds[:, None], (200, 5))
    if form == "Samples":
        given = pc.recordings.Samples(X, None, duration=seconds)
    else:
        nap = pytest.importorskip("pynapple")
        given = nap.TsdFrame(starts + seconds / 2, X, time_support=nap.IntervalSet(starts, starts + seconds))
    decoder = pc.DiscreteDecoder("poisson", shrinkage=1, calibrate=False)
    expected = pc.cross_validate(decoder, X, y, duration=seconds).predictions
    assert (expected["predicted"] == y).mean() < 0.6
    assert pc.cross_validate(decoder, given, y).predictions.equals(expected)
