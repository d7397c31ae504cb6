"""What a permutation keeps, and that p-values are honest under drift."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import popcode as pc
from popcode.evaluation.nulls import choose_null
from popcode.evaluation.problem import make_problem


def draw(estimator, y, method="auto", n=20, **options):
    problem = make_problem(estimator, np.random.default_rng(0).normal(size=(len(y), 2)), y, **options)
    null = choose_null(problem, method)
    return problem, next(null.draw(null.keys(n, np.random.default_rng(0))))


def drifting(rng, n_trials):
    trend = np.linspace(-1, 1, n_trials)[:, None] * rng.normal(size=30)
    return rng.poisson(10 * np.exp(0.3 * trend))


@pytest.mark.parametrize("method", ["shuffle", "shift"])
def test_labels_stay_in_their_group_and_folds_stay_whole(method, trials, textbook):
    groups = np.arange(120) // 30
    problem, permutations = draw(textbook, trials[1], method, cv=4, groups=groups)
    assert (np.sort(permutations.sources) == np.arange(120)).all()
    assert (groups[permutations.sources] == groups).all()
    assert (permutations.sources != np.arange(120)).mean() > 0.7
    assert (permutations.splits.folds == problem.splits.folds).all()


def test_shuffled_labels_get_the_folds_that_they_would_get_if_they_were_real(trials, textbook):
    _, permutations = draw(textbook, trials[1], "shuffle", n=5)
    for sources, folds in zip(permutations.sources, permutations.splits.folds, strict=True):
        np.testing.assert_array_equal(
            folds, make_problem(textbook, trials[0], trials[1][sources]).splits.folds
        )


@pytest.mark.parametrize("method", ["shuffle", "shift"])
def test_a_permutation_keeps_the_trend_in_the_labels(rng, textbook, method):
    time = np.linspace(-1, 1, 400)
    y = rng.random(400) < 0.5 + 0.3 * time
    assert np.mean(y[draw(textbook, y, method)[1].sources] @ time) == pytest.approx(y @ time, rel=0.05)


def test_a_shift_keeps_the_autocorrelation_and_loses_the_alignment(rng, drift):
    y = drift(rng, 2000, memory=0.9)
    shifted = y[draw(Ridge(), y)[1].sources]
    assert np.mean(shifted[:, 1:] * shifted[:, :-1]) == pytest.approx(np.mean(y[1:] * y[:-1]), abs=0.02)
    assert np.mean(shifted * y) < 0.3


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(1, 6), st.sampled_from(["auto", "shuffle", "shift"]), st.booleans())
def test_a_trial_keeps_one_label_and_one_fold(seed, longest, method, scattered):
    rng = np.random.default_rng(seed)
    trial = np.arange(30).repeat(rng.integers(1, longest + 1, 30))
    trial = rng.permutation(trial) if scattered else trial
    y = (rng.permutation(30) % 3)[trial]
    problem = make_problem(pc.DiscreteDecoder(), rng.normal(size=(len(y), 2)), y, groups=trial.astype(str))
    if null := choose_null(problem, method):
        permutations = next(null.draw(null.keys(3, rng)))
        for values in (*y[permutations.sources], *permutations.splits.folds):
            assert len(set(zip(trial, values, strict=True))) == 30
        assert permutations.tests()[1].shape[0] == 3


LABELS = {
    "a rising rate": lambda rng: rng.random(120) < np.linspace(0.2, 0.8, 120),
    "a rate that steps": lambda rng: rng.random(120) < np.repeat([0.25, 0.75], 60),
    "repeated choices": lambda rng: (rng.random(120) < 0.3).cumsum() % 2,
    "a cycle": lambda rng: np.arange(120) % 4,
    "alternating blocks": lambda rng: np.arange(120) // 10 % 2,
}


@pytest.mark.parametrize("method", ["auto", "shift"])
@pytest.mark.parametrize("design", LABELS)
def test_drift_is_not_a_code_and_does_not_hide_one(rng, textbook, design, method):
    def p_value(code):
        y = LABELS[design](rng)
        X = drifting(rng, 120) + code * (y[:, None] == np.arange(30) % 4)
        return pc.permutation_test(textbook, X, y, 5, 39, rng, method=method).p_value

    assert sum(p_value(0) <= 0.05 for _ in range(40)) <= 5
    assert p_value(8) <= 0.05


def test_longer_trials_in_one_class_are_not_a_code(rng, textbook):
    def test(estimator, code):
        labels = rng.permutation(60) % 2
        trial = np.arange(60).repeat(2 + 6 * labels)
        X = rng.normal(size=(len(trial), 2)) + code * labels[trial, None]
        return pc.permutation_test(estimator, X, labels[trial], n_permutations=19, groups=trial)

    tests = [test(textbook, 0) for _ in range(20)]
    assert np.mean([each.score for each in tests]) > 0.75
    assert sum(each.p_value <= 0.05 for each in tests) <= 3
    assert "each trial weighted equally" in tests[0].tested
    assert test(textbook, 2).p_value == test(make_pipeline(textbook), 2).p_value == 0.05


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_a_users_null_scores_each_set_as_if_it_were_real(trials, textbook, rng, in_pipeline):
    X, y = trials
    sets = [rng.choice(["left", "right", "up"], 120) for _ in range(4)]
    expected = [pc.cross_validate(textbook, X, each).to_dict()["accuracy"] for each in sets]
    decoder = make_pipeline(textbook) if in_pipeline else textbook
    for null in (sets, np.array(sets), iter(sets)):
        test = pc.permutation_test(decoder, X, y, null=null)
        np.testing.assert_allclose(test.null, expected)
        assert test.p_value == 1 / 5


def test_a_users_null_may_be_endless_and_tests_any_design(rng):
    def pseudo_sessions():
        while True:
            yield np.arange(100) > rng.integers(20, 80)

    y = next(pseudo_sessions())
    X = rng.poisson(5 + 20 * y[:, None], (100, 5))
    test = pc.permutation_test(pc.DiscreteDecoder(), X, y, n_permutations=30, null=pseudo_sessions())
    assert (test.reason, test.null.shape) == (None, (30,))
    assert test.p_value < 0.15


def test_a_users_null_of_continuous_targets_skips_the_rows_that_y_lacks(rng):
    X, sets = rng.normal(size=(60, 3)), rng.normal(size=(3, 60))
    y = np.r_[np.nan, X[1:, 0]]
    expected = [pc.cross_validate(Ridge(), X[1:], each[1:]).to_dict()["r2"] for each in sets]
    np.testing.assert_allclose(pc.permutation_test(Ridge(), X, y, null=sets).null, expected)
