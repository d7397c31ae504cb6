import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn import metrics
from sklearn.linear_model import BayesianRidge, Ridge, RidgeClassifier
from sklearn.model_selection import KFold, RepeatedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB

import popcode as pc


def test_class_scores_equal_scikit_learns(trials):
    X, y = trials
    result = pc.cross_validate(GaussianNB(), X, y)
    predicted = cross_val_predict(GaussianNB(), X, y)
    probability = cross_val_predict(GaussianNB(), X, y, method="predict_proba")
    summary = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert (summary["n_samples"], summary["n_neurons"]) == (120, 12)
    assert summary["accuracy"] == pytest.approx(metrics.accuracy_score(y, predicted))
    assert summary["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(y, predicted))
    assert summary["log_loss"] == pytest.approx(metrics.log_loss(y, probability))
    chance = {"accuracy": 50 / 120, "balanced_accuracy": 1 / 3, "log_loss": stats.entropy([5, 4, 3])}
    assert summary["chance"] == pytest.approx(chance)
    wilson = stats.binomtest(int((y == predicted).sum()), 120).proportion_ci(method="wilson")
    assert summary["interval"]["accuracy"] == pytest.approx(list(wilson), abs=0.002)
    np.testing.assert_array_equal(result.confusion, metrics.confusion_matrix(y, predicted))
    np.testing.assert_array_equal(result.predictions["predicted"], predicted)
    np.testing.assert_allclose(result.predictions["p(up)"], probability[:, 2])


def test_continuous_scores_equal_scikit_learns(rng):
    X = rng.normal(size=(100, 4))
    y = X[:, :2] * [1, 5] + rng.normal(size=(100, 2))
    summary, predicted = pc.cross_validate(Ridge(), X, y).to_dict(), cross_val_predict(Ridge(), X, y)
    errors = np.linalg.norm(predicted - y, axis=1)
    assert summary["r2"] == pytest.approx(metrics.r2_score(y, predicted))
    assert summary["median_error"] == pytest.approx(np.median(errors))
    assert summary["rms_error"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert summary["chance"]["rms_error"] == pytest.approx(np.sqrt(y.var(axis=0).sum()))
    assert summary["chance"]["r2"] == pytest.approx(0)
    assert summary["coverage_90"] is None


def test_a_posterior_on_a_circle_is_scored_by_its_own_summaries(rng):
    space = pc.Circle(360, 72)
    population = pc.Population(
        pc.VonMisesTuning(np.arange(0, 360, 20), 2, 20, 1, period=360), pc.PoissonNoise()
    )
    y = rng.uniform(-180, 180, 1500)
    X = population.sample(y, duration=0.1, random_state=0)
    decoder = pc.ContinuousDecoder.from_population(population, space, duration=0.1)
    result, posterior = pc.cross_validate(decoder, X, y), decoder.posterior(X)
    summary = result.to_dict()
    assert summary["median_error"] == pytest.approx(np.median(space.distance(posterior.mode, y)))
    assert summary["rms_error"] == pytest.approx(np.sqrt(np.mean(space.distance(posterior.mean, y) ** 2)))
    assert summary["r2"] == pytest.approx(decoder.score(X, y))
    assert summary["coverage_90"] == pytest.approx(posterior.coverage(y, 0.9))
    assert summary["log_loss"] == pytest.approx(-posterior.log_density(y).mean())
    assert summary["chance"]["median_error"] == pytest.approx(90, abs=6)
    assert summary["chance"]["log_loss"] == pytest.approx(np.log(360))
    np.testing.assert_allclose(result.calibration["observed"], result.calibration["stated"], atol=0.04)


def test_a_period_wraps_the_errors_of_any_regressor(rng):
    angle = rng.uniform(-50, 50, 100)
    X, y = angle[:, None], angle + 360
    by_line = pc.cross_validate(Ridge(fit_intercept=False), X, y).to_dict()
    by_circle = pc.cross_validate(Ridge(fit_intercept=False), X, y, period=360).to_dict()
    assert by_line["median_error"] > 300
    assert by_circle["median_error"] < 100


@pytest.mark.parametrize(
    "decoder", [pc.KalmanDecoder(), pc.SequenceDecoder(pc.ContinuousDecoder(pc.Line(-5, 5, 30)))]
)
def test_a_sequence_model_is_scored_as_by_hand(decoder, rng, drift):
    y = drift(rng, 300)
    X = rng.poisson(np.exp(1 + 0.4 * y[:, None] * rng.normal(size=8)))
    result = pc.cross_validate(decoder, X, y, cv=3)
    for train, test in KFold(3).split(X):
        posterior = decoder.fit(X[train], y[train], groups=train > test[-1]).posterior(X[test])
        np.testing.assert_allclose(result.predictions["predicted"].iloc[test], posterior.mean)
        np.testing.assert_allclose(result.predictions["sd"].iloc[test], posterior.sd)
    assert result.to_dict()["coverage_90"] == pytest.approx(0.9, abs=0.1)


def test_a_held_out_target_beyond_the_grid_is_a_miss_and_not_an_error(rng):
    y = np.r_[rng.uniform(0, 1, 99), 2]
    result = pc.cross_validate(pc.ContinuousDecoder(noise="poisson"), rng.poisson(9 * y[:, None]), y, cv=2)
    assert not result.predictions["in_90"].iloc[-1]
    assert np.isfinite(result.to_dict()["log_loss"])


def test_calibration_tells_honest_from_overconfident(rng):
    y = rng.integers(0, 2, 4000)
    X = y[:, None] + rng.normal(size=(4000, 1))
    honest, copies = (pc.cross_validate(GaussianNB(), each, y) for each in (X, X.repeat(10, axis=1)))
    assert honest.to_dict()["calibration_error"] < 0.025
    assert copies.to_dict()["calibration_error"] > 0.2
    assert copies.calibration["n_samples"].sum() == 4000
    assert (copies.calibration["high"] < copies.calibration["stated"]).iloc[-1]
    regression = pc.cross_validate(BayesianRidge(), X, X[:, 0] + rng.normal(size=4000)).calibration
    np.testing.assert_allclose(regression["observed"], regression["stated"], atol=0.03)


def test_repeated_rows_do_not_narrow_an_interval(trials, textbook):
    X, y = trials

    def width(*arguments, **options):
        return np.diff(pc.cross_validate(textbook, *arguments, **options).to_dict()["interval"]["accuracy"])[
            0
        ]

    once = width(X, y)
    assert width(X.repeat(5, axis=0), y.repeat(5), groups=np.arange(600) // 5) == pytest.approx(
        once, rel=0.05
    )
    assert width(X, y, cv=RepeatedKFold(n_repeats=5, random_state=0)) > 0.75 * once


def test_every_form_of_input_gives_one_result(trials, textbook):
    X, y = trials
    expected = pc.cross_validate(textbook, X, y).scores
    table = pd.DataFrame(X, index=np.arange(120)[::-1])
    for form, labels in [
        (table, pd.Series(y, table.index, dtype="category")),
        (sparse.coo_array(X), list(y)),
    ]:
        pd.testing.assert_frame_equal(pc.cross_validate(textbook, form, labels).scores, expected)
    padded = pc.cross_validate(textbook, np.r_[X[:2], X], [None, np.nan, *y])
    pd.testing.assert_frame_equal(padded.scores, expected)
    assert (padded.n_missing, padded.predictions.index[0]) == (2, 2)


def test_a_class_that_a_fold_lacks_has_probability_zero(trials):
    X, y = trials
    y = np.r_[["a"], y[1:]]
    predictions = pc.cross_validate(GaussianNB(), X, y).predictions
    assert predictions.loc[0, "p(a)"] == 0
    np.testing.assert_allclose(predictions.filter(like="p(").sum(axis=1), 1)


def test_an_estimator_without_probabilities_has_no_calibration(trials):
    result = pc.cross_validate(RidgeClassifier(), *trials)
    assert result.to_dict()["log_loss"] is None
    with pytest.raises(ValueError, match="needs an estimator with predict_proba"):
        _ = result.calibration


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"estimator": GaussianNB}, "must be an estimator"),
        ({"estimator": Ridge(), "y": list("ababab")}, "y for a Ridge must hold real numbers"),
        ({"X": np.ones(6)}, "samples × neurons"),
        ({"y": [0, 1, 0]}, "6 rows and y has 3"),
        ({"y": [1] * 6}, "only the class 1"),
        ({"y": np.ones((6, 2))}, r"shape \(rows,\)"),
        ({"y": [np.nan] * 6}, "not missing"),
        ({"groups": [0, 1]}, "groups must have one value for each"),
        ({"duration": 0}, "duration must be"),
        ({"cv": 1}, "at least 2"),
        ({"cv": 7}, "needs at least 7 rows"),
        ({"cv": []}, "rows to train on and rows to test"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        pc.cross_validate(**{"estimator": GaussianNB(), "X": np.eye(6), "y": [0, 1] * 3, "cv": 2} | change)


def test_the_prediction_is_the_decoders_own_estimate(rng):
    space = pc.Line(0, 1, 30)
    population, y = pc.Population(pc.GaussianTuning([0.2, 0.8], 0.2, 5, 1)), rng.random(200)
    X = population.sample(y, random_state=0)
    decoder = pc.ContinuousDecoder.from_population(population, space, estimate="median")
    result, errors = pc.cross_validate(decoder, X, y), abs(decoder.predict(X) - y)
    np.testing.assert_allclose(result.predictions["error"], errors)
    assert result.to_dict()["median_prediction_error"] == pytest.approx(np.median(errors))
    assert result.to_dict()["rms_error"] == pytest.approx(
        np.sqrt(np.mean((decoder.posterior(X).mean - y) ** 2))
    )
    assert result.estimates == {
        "r2": "median",
        "median_error": "mode",
        "median_prediction_error": "median",
        "rms_error": "mean",
    }
