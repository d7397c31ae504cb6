"""A design that can't be told from drift gets no test, and the others keep theirs."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import popcode as pc


def blocks(pattern):
    return np.array(list(pattern)).repeat(192 // len(pattern))


@pytest.mark.parametrize(
    ("y", "groups", "reason"),
    [
        (blocks("AB"), None, "sorted by target"),
        (blocks("ABBA"), None, "sorted by target"),
        (blocks("CAFHBDGE"), None, "sorted by target"),
        (blocks("AB"), np.arange(192) // 4, "sorted by target"),
        (blocks("ABABAB"), np.arange(192) // 64, "sorted by target"),
        (blocks("ABAB"), None, "only 4 blocks"),
        (blocks("ABAB"), np.arange(192) // 48, "only 4 groups"),
        (blocks("ABCDEFABCDEF"), None, "only 12 blocks"),
        ((np.arange(192) > 96) ^ (np.arange(192) % 25 == 7), None, "too slowly"),
        (np.linspace(0, 1, 192), None, "sorted by target"),
        (np.sin(np.linspace(0, 6, 192)), None, "too slowly"),
    ],
)
def test_a_design_like_drift_gets_no_p_value_and_no_interval(rng, textbook, y, groups, reason):
    X, decoder = rng.normal(size=(192, 4, 2)), Ridge() if y.dtype == float else textbook
    test = pc.permutation_test(decoder, X[:, :, 0], y, groups=groups)
    result = pc.cross_validate(decoder, X[:, :, 0], y, groups=groups)
    course = pc.decode_through_time(decoder, X, y, groups=groups, n_permutations=9)
    assert np.isnan([test.p_value, *course.p_values, *course.low, *result.scores["low"]]).all()
    assert test.score == pytest.approx(result.scores["value"].iloc[0])
    assert result.may_be_drift
    assert result.to_dict()["interval"] == {}
    assert all(reason in each.reason and reason in repr(each) for each in (test, result, course))


@pytest.mark.parametrize(("n_classes", "n_repeats"), [(2, 6), (2, 200), (8, 3), (60, 2)])
def test_a_random_order_is_never_refused(rng, textbook, n_classes, n_repeats):
    for _ in range(15):
        y = rng.permutation(n_classes * n_repeats) % n_classes
        assert not pc.cross_validate(textbook, rng.normal(size=(len(y), 1)), y, cv=2).may_be_drift


def test_a_sorted_table_keeps_its_test_if_the_user_or_its_trial_numbers_say_so(trials, textbook):
    X, y = trials
    trial = np.argsort(y, kind="stable")
    table, expected = (textbook, X[trial], y[trial], 5, 50), pc.permutation_test(textbook, X, y, 5, 50)
    assert pc.permutation_test(*table, ordered=False).p_value == expected.p_value == 1 / 51
    for told in ({"ordered": trial}, {"groups": trial + 1}):
        np.testing.assert_array_equal(pc.permutation_test(*table, **told).null, expected.null)
        predictions = pc.cross_validate(*table[:3], **told).predictions
        assert predictions.index.tolist() == list(range(120))
        assert (predictions["true"] == y[trial]).all()
    assert np.isnan(pc.permutation_test(*table, groups=np.arange(120)).p_value)


def test_trial_numbers_expose_blocks_in_a_shuffled_table(rng, textbook):
    trial = rng.permutation(100)
    assert pc.cross_validate(textbook, rng.normal(size=(100, 3)), trial < 50, ordered=trial).may_be_drift


def test_unordered_stimuli_are_spread_over_the_folds(rng):
    y = np.repeat([10.0, 100, 20, 5, 50], 20)
    result = pc.cross_validate(Ridge(), rng.normal(size=(100, 2)), y, ordered=False)
    assert (result.predictions.groupby("fold")["true"].nunique() == 5).all()
    assert not result.may_be_drift


@pytest.mark.parametrize("name", ["left_right", "reach_8", "v1_gratings"])
def test_real_codes_are_significant_and_halves_of_their_sessions_are_not(shared_data, name):
    table = pd.read_csv(shared_data / "recordings" / f"{name}.csv")[:480]
    X, y = table.iloc[:, 1:], table.iloc[:, 0]
    assert pc.permutation_test(pc.DiscreteDecoder(), X, y, n_permutations=199).p_value == 1 / 200
    assert pc.permutation_test(pc.DiscreteDecoder(), X, np.arange(len(X)) < len(X) / 2, cv=2).reason


def test_real_drift_is_not_a_code_for_labels_with_a_trend(shared_data, rng, textbook):
    X = pd.read_csv(shared_data / "recordings" / "left_right.csv").to_numpy()[:, 1::4].astype(float)
    for method in ("auto", "shift"):
        sets = rng.random((50, len(X))) < np.linspace(0.3, 0.7, len(X))
        p = [pc.permutation_test(textbook, X, y, 5, 39, rng, method=method).p_value for y in sets]
        assert np.count_nonzero(np.less_equal(p, 0.05)) <= 6
