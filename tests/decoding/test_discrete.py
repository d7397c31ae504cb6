import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, ShuffleSplit, StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB

import popcode as pc

PLAIN = {"shrinkage": 0, "calibrate": False}


def simulate(n_rows, n_neurons=40, n_classes=4, gain_sd=0.0, seed=0):
    rng = np.random.default_rng(seed)
    rates = rng.gamma(2, 1.5, (n_neurons, 1)) * np.exp(0.25 * rng.normal(size=(n_neurons, n_classes)))
    y = rng.integers(n_classes, size=n_rows)
    return rng.poisson(rates.T[y] * np.exp(gain_sd * rng.normal(size=(n_rows, 1)))), y, rates


def test_the_worked_example():
    """Firing rates from G. Blohm's lecture "Bayesian statistics", NSCI 850."""
    rates = [53.9781, 57.6395, 56.1187, 38.0109, 67.3739, 58.3077, 56.3932, 38.9440, 39.9052, 50.7743]
    decoder = pc.DiscreteDecoder("gaussian", **PLAIN).fit(np.c_[rates], 5 * ["left"] + 5 * ["right"])
    np.testing.assert_allclose(
        decoder.predict_proba([[40], [50], [60]])[:, 0], [0.321499, 0.433628, 0.651560], atol=1e-6
    )


@given(st.integers(0, 10**6), st.integers(1, 30), st.integers(2, 12), st.sampled_from([0, 1e6]))
def test_the_textbook_decoder_is_gaussian_nb(seed, n_neurons, n_classes, offset):
    rng = np.random.default_rng(seed)
    y, weights = np.arange(120) % n_classes, rng.uniform(1, 3, 120)
    X = offset + rng.normal(y[:, None] / 4, rng.uniform(0.5, 2, n_neurons))
    ours = pc.DiscreteDecoder("gaussian", **PLAIN).fit(X, y, weights)
    theirs = GaussianNB(var_smoothing=0).fit(X, y, weights)
    np.testing.assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), atol=1e-6)


def test_plain_poisson_uses_each_class_mean_rate():
    X, y, _ = simulate(200)
    seconds = np.where(np.arange(200) % 3, 0.5, 0.25)
    rates = np.array([X[y == k].sum(axis=0) / seconds[y == k].sum() for k in range(4)])
    expected = stats.poisson.logpmf(X[:, None], seconds[:, None, None] * rates).sum(axis=2) + np.log(
        np.bincount(y)
    )
    decoder = pc.DiscreteDecoder("poisson", **PLAIN).fit(X, y, duration=seconds)
    np.testing.assert_allclose(
        decoder.predict_proba(X, seconds), special.softmax(expected, axis=1), rtol=1e-8
    )


def test_plain_correlated_noise_is_lda_on_root_counts():
    X, y, _ = simulate(300, 12, gain_sd=0.3)
    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(np.sqrt(X), y).predict_proba(np.sqrt(X))
    np.testing.assert_allclose(
        pc.DiscreteDecoder("correlated", **PLAIN).fit(X, y).predict_proba(X), expected, atol=1e-6
    )


@pytest.mark.parametrize("noise", ["auto", "correlated"])
def test_subtracting_a_fold_equals_fitting_without_it(noise):
    X, y, _ = simulate(300, 12, gain_sd=0.3)
    folds, others = pc.DiscreteDecoder(noise)._fit_with_folds(X, y, None, None)
    refit = pc.DiscreteDecoder(noise)
    refit.model_ = refit._fit(X[folds != 3], y[folds != 3], None, None, None)[1].model_like(others[3].model_)
    np.testing.assert_allclose(others[3].predict_proba(X), refit.predict_proba(X), atol=1e-8)


@pytest.mark.parametrize("n_train", [200, 2000])
def test_defaults_lose_little_on_truly_poisson_data(n_train):
    X, y, _ = simulate(n_train + 5000)
    default, poisson = (
        log_loss(
            y[n_train:], pc.DiscreteDecoder(noise).fit(X[:n_train], y[:n_train]).predict_proba(X[n_train:])
        )
        for noise in ("auto", "poisson")
    )
    assert default < 1.05 * poisson


def test_defaults_say_when_the_noise_is_plain_poisson():
    assert list(pc.DiscreteDecoder().fit(*simulate(400)[:2]).noise_weights_) == ["poisson"]


def test_defaults_find_a_shared_gain():
    X, y, _ = simulate(3000, gain_sd=0.6)
    decoder = pc.DiscreteDecoder().fit(X, y)
    assert max(decoder.noise_weights_, key=decoder.noise_weights_.get) == "shared_gain"


def test_known_tuning_is_kept_while_the_noise_is_learned():
    X, y, rates = simulate(600)
    decoder = pc.DiscreteDecoder(tuning=rates).fit(X, y)
    np.testing.assert_array_equal(decoder.rates_, rates)
    assert decoder.temperature_ == pytest.approx(1, abs=0.2)


def test_a_listed_prior_follows_the_order_of_the_stimuli():
    pop = pc.Population(pc.GaussianTuning([-1, 1], 1, 10))
    decoder = pc.DiscreteDecoder.from_population(pop, {"right": 1, "left": -1}, prior=[0.8, 0.2])
    assert decoder.classes_.tolist() == ["left", "right"]
    np.testing.assert_allclose(decoder.predict_proba([[3, 3]]), [[0.2, 0.8]])


def test_neurons_shares_sum_to_the_evidence():
    X, y, _ = simulate(300, 12, gain_sd=0.3)
    X[:, 0] = 4
    decoder = pc.DiscreteDecoder().fit(X, y)
    shares, log_likelihood = decoder.neuron_evidence(X, y), decoder.log_likelihood(X)
    np.testing.assert_allclose(
        shares.sum(axis=1), log_likelihood[range(300), y] - log_likelihood @ decoder.prior_, atol=1e-9
    )
    np.testing.assert_allclose(shares[:, 0], 0, atol=1e-9)


def test_a_splitter_sets_the_inner_folds():
    X, y, _ = simulate(90)
    folds, _ = pc.DiscreteDecoder(cv=KFold(3))._fit_with_folds(X, y, None, None)
    np.testing.assert_array_equal(folds, np.repeat(range(3), 30))


def test_a_real_recording(shared_data):
    table = pd.read_csv(shared_data / "recordings" / "left_right.csv")
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    proba = cross_val_predict(
        pc.DiscreteDecoder(), table.iloc[:, 1:], table["side"], cv=folds, method="predict_proba"
    )
    assert log_loss(table["side"], proba) < 0.325  # the best tuned scikit-learn pipeline's


@pytest.mark.parametrize(
    ("settings", "change", "message"),
    [
        ({"noise": "Poison"}, {}, "one of 'auto', 'poisson'"),
        ({"prior": [1.5, -0.5]}, {}, "got 1.5"),
        ({"prior": [0.2, 0.2]}, {}, "sums to 0.4"),
        ({"prior": {"a": 1}}, {}, "labels 0, 1"),
        ({"shrinkage": -1}, {}, "at least 0"),
        ({"duration": 0}, {}, "above 0"),
        ({"cv": ShuffleSplit(random_state=0)}, {}, "exactly once"),
        ({"tuning": np.ones((3, 2))}, {}, r"\(2, 2\) rates, but gives \(3, 2\)"),
        ({}, {"X": [[1, np.inf]] * 4}, "infinity"),
        ({}, {"X": pd.DataFrame({"a": [1] * 4, "side": list("llrr")})}, "'side'"),
        ({}, {"y": [0, 1]}, "each of the 4 rows"),
        ({}, {"y": [0.5, 1.5, 2.5, 3.5]}, "use ContinuousDecoder"),
        ({}, {"y": ["a", None, "b", "b"]}, "no label"),
        ({}, {"groups": [0, 1]}, "each of the 4 rows"),
        ({}, {"sample_weight": [1, 1, 1, -1]}, "at least 0"),
    ],
)
def test_bad_input(settings, change, message):
    with pytest.raises(ValueError, match=message):
        pc.DiscreteDecoder(**settings).fit(**{"X": np.eye(4, 2), "y": [0, 0, 1, 1]} | change)
