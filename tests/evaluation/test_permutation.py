import joblib
import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import ShuffleSplit, permutation_test_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import popcode as pc
from popcode.evaluation.closed_form import NaiveBayes
from popcode.evaluation.problem import make_problem


def test_the_textbook_decoder_gives_scikit_learns_score_and_null(trials, textbook):
    test = pc.permutation_test(textbook, *trials, cv=5, n_permutations=600, random_state=0)
    score, null, _ = permutation_test_score(GaussianNB(), *trials, n_permutations=40)
    assert test.score == pytest.approx(score)
    assert stats.ks_2samp(test.null.round(9), null.round(9)).pvalue > 0.05
    assert test.p_value == 1 / 601
    assert test.to_frame().shape == (600, 2)
    refitted = pc.permutation_test(GaussianNB(var_smoothing=0), *trials, n_permutations=10)
    np.testing.assert_array_equal(refitted.null, test.null[:10])


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ({"noise": "gaussian", "shrinkage": 2, "prior": "uniform"}, {"groups": np.arange(120) % 3}),
        ({"noise": "poisson", "prior": [0.2, 0.3, 0.5]}, {"duration": 0.1, "method": "shift"}),
        (
            {"noise": "negative_binomial", "units": "hz"},
            {"duration": 0.3, "cv": ShuffleSplit(3, random_state=0)},
        ),
    ],
)
def test_sums_give_the_numbers_of_refitting(trials, settings, options):
    X, y = trials
    X = np.c_[X, np.zeros(120), np.arange(120) == 7]
    decoder = pc.DiscreteDecoder(**{"shrinkage": 0, "calibrate": False} | settings)
    assert NaiveBayes.of_each([make_problem(decoder, X, y)])
    fast, general = (
        pc.permutation_test(each, X, y, n_permutations=6, scoring="log_loss", **options)
        for each in (decoder, make_pipeline(decoder))
    )
    np.testing.assert_allclose([fast.score, *fast.null], [general.score, *general.null], rtol=1e-7)
    assert fast.p_value == 1 / 7


def null_data(kind, rng, drift):
    noise = rng.normal(size=(240, 6))
    if kind == "trials":
        return noise, rng.integers(0, 3, 240), None
    if kind == "sessions that differ":
        session = np.arange(240) // 80
        return noise + session[:, None], rng.random(240) < 0.3 + 0.2 * session, session
    if kind == "time series":
        return drift(rng, 240, 6, memory=0.9), drift(rng, 240, memory=0.9) > 0, None
    X, y = noise[:40].repeat(6, axis=0) + 0.5 * noise[::-1], rng.permutation(np.arange(40) % 2).repeat(6)
    return X, y, np.arange(240) // 6 if kind == "bins in groups" else None


@pytest.mark.parametrize("kind", ["trials", "sessions that differ", "time series", "bins in groups", "bins"])
def test_p_values_are_uniform_on_null_data(kind, rng, drift, textbook):
    p_values = []
    for seed in range(100):
        X, y, groups = null_data(kind, rng, drift)
        p_values.append(pc.permutation_test(textbook, X, y, 3, 39, seed, groups=groups).p_value)
    assert stats.kstest(p_values, "uniform").pvalue > 0.01
    assert np.mean(np.array(p_values) <= 0.05) <= 0.1


def test_shifts_find_a_real_link_in_a_time_series(rng, drift):
    y = drift(rng, 300)
    test = pc.permutation_test(Ridge(), y[:, None] + rng.normal(size=(300, 4)), y, cv=2, n_permutations=19)
    assert (test.method, test.scoring, test.p_value) == ("shifted in time", "r2", 0.05)


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_the_seed_decides_the_result_and_the_workers_do_not(trials, textbook, in_pipeline):
    decoder, n = (make_pipeline(textbook), 4) if in_pipeline else (textbook, 1100)
    alone, other_seed = (pc.permutation_test(decoder, *trials, 2, n, seed).null for seed in (1, 2))
    with joblib.parallel_config("threading"):
        np.testing.assert_array_equal(pc.permutation_test(decoder, *trials, 2, n, 1, n_jobs=3).null, alone)
    assert (alone != other_seed).any()


def test_ties_count_against_the_real_score(textbook):
    assert pc.permutation_test(textbook, np.zeros((20, 2)), np.arange(20) % 2, n_permutations=9).p_value == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_permutations": 0}, "at least 1"),
        ({"scoring": "r2"}, "one of 'accuracy'"),
        ({"scoring": "log_loss"}, "needs probabilities"),
        ({"method": "roll"}, "one of 'auto'"),
        ({"method": "shift", "ordered": False}, "order of time"),
        ({"ordered": "no"}, "ordered must be True, False, or"),
        ({"refit": "yes"}, "refit must be"),
        ({"refit": False, "scoring": "log_loss"}, "a score of estimates"),
        ({"null": 3}, "iterable of label sets"),
        ({"null": []}, "no label sets"),
        ({"null": ["left"] * 120}, "like y, with 120 rows"),
        ({"null": [["left", "down"] * 60]}, "the label down"),
        ({"null": [["left", None] * 60]}, "lacks targets"),
    ],
)
def test_bad_options_are_refused(trials, options, message):
    with pytest.raises(ValueError, match=message):
        pc.permutation_test(RidgeClassifier(), *trials, **options)
