"""No split leaks, with no set-up. A nearest neighbor finds any leak, and scores chance without one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import popcode as pc
from popcode.evaluation.problem import make_problem

SHUFFLED = KFold(5, shuffle=True, random_state=0)


def main_score(*arguments, **options):
    return pc.cross_validate(*arguments, **options).scores["value"].iloc[0]


def bins_of_trials(rng, labels, lengths):
    """Activity that knows its trial and nothing of the label."""
    trial = np.repeat(np.arange(len(labels)), lengths)
    return (
        rng.normal(size=(len(labels), 20))[trial] + 0.1 * rng.normal(size=(len(trial), 20)),
        labels[trial],
        trial,
    )


@pytest.mark.parametrize("kind", ["classes", "line"])
def test_neighboring_time_bins_do_not_leak(rng, drift, kind):
    X, y = drift(rng, 1500, 20), drift(rng, 1500)
    model, y, chance = (
        (KNeighborsRegressor(1), y, 0) if kind == "line" else (KNeighborsClassifier(1), y > 0, 0.5)
    )
    assert cross_val_score(model, X, y, cv=SHUFFLED).mean() > 0.8
    result = pc.cross_validate(model, X, y)
    assert result.scores["value"].iloc[0] < chance + 0.08
    assert result.split == "5 folds, by block of time"
    assert np.count_nonzero(np.diff(result.predictions["fold"])) == 4


@pytest.mark.parametrize("with_groups", [False, True])
@pytest.mark.parametrize("equal_lengths", [False, True])
@pytest.mark.parametrize("kind", ["classes", "line"])
def test_the_bins_of_a_trial_stay_together(rng, kind, equal_lengths, with_groups):
    labels = rng.permutation(21) % 2 if kind == "classes" else rng.normal(size=21)
    X, y, trial = bins_of_trials(rng, labels, 7 if equal_lengths else rng.integers(4, 12, 21))
    model = KNeighborsClassifier(1) if kind == "classes" else KNeighborsRegressor(1)
    folds = pc.cross_validate(model, X, y, groups=trial if with_groups else None).predictions["fold"]
    assert folds.groupby(trial).nunique().max() == 1
    # Without groups or one length, a run of one class is a trial, and every fold needs one of each class.
    runs = labels[np.diff(labels, prepend=-1) != 0]
    is_by_run = kind == "classes" and not (equal_lengths or with_groups)
    assert folds.nunique() == (min(np.bincount(runs).max(), 5) if is_by_run else 5)


@given(
    st.lists(st.integers(0, 7), min_size=12, max_size=60), st.integers(2, 6), st.booleans(), st.integers(0, 9)
)
def test_folds_partition_the_rows_and_never_split_a_group(groups, cv, labeled, seed):
    rng, groups = np.random.default_rng(seed), np.array([*groups, 0, 1])
    y = groups % 2 if labeled else rng.permutation(len(groups)) % 3
    splits = make_problem(KNeighborsClassifier(), rng.normal(size=(len(y), 2)), y, cv, groups).splits
    sides = [(splits.train_rows(k), splits.test_rows(k)) for k in range(len(splits))]
    assert 2 <= len(sides) <= cv
    assert sorted(np.concatenate([test for _, test in sides])) == list(range(len(y)))
    assert not any(set(groups[train]) & set(groups[test]) for train, test in sides)


def test_trials_are_split_as_scikit_learn_splits_them(trials, textbook):
    folds = pc.cross_validate(textbook, *trials).predictions["fold"].to_numpy()
    for fold, (_, test) in enumerate(StratifiedKFold(5).split(*trials)):
        np.testing.assert_array_equal(np.flatnonzero(folds == fold), test)


@pytest.mark.parametrize("stimuli", [np.repeat(np.arange(5.0), 40), np.linspace(0, 4, 200)])
def test_trials_sorted_by_stimulus_need_no_extrapolation(rng, stimuli):
    X = rng.poisson(20 * np.exp(-((stimuli[:, None] - np.arange(5)) ** 2)))
    result = pc.cross_validate(KNeighborsRegressor(), X, stimuli)
    assert result.scores.loc["r2", "value"] > 0.95
    assert not result.is_series


def test_a_population_vector_trains_on_every_direction_of_sorted_trials(rng):
    direction = np.repeat(np.arange(0, 360, 90), 20)
    X = rng.poisson(20 + 15 * np.cos(np.radians(direction[:, None] - np.arange(0, 360, 30))))
    assert pc.cross_validate(pc.PopulationVectorDecoder(360), X, direction).to_dict()["median_error"] < 10


def test_drift_under_a_ramp_is_not_decoded_and_under_sorted_classes_is_flagged(rng, drift, textbook):
    X = drift(rng, 500, 20)
    assert main_score(KNeighborsRegressor(1), X, np.linspace(0, 1, 500)) < 0.1
    assert "drift alone" in repr(pc.cross_validate(textbook, X, np.arange(500) >= 250))


def test_a_run_that_is_most_of_a_series_is_cut_into_blocks(rng, drift):
    X, y = drift(rng, 500, 3), drift(rng, 500)
    assert pc.cross_validate(Ridge(), X, y, groups=np.arange(500) < 20).split == "5 folds, by block of time"
    assert pc.cross_validate(Ridge(), X, y, groups=np.arange(500) < 250).split == "2 folds, by group"


def test_a_users_leaky_split_gets_a_warning(rng, drift):
    with pytest.warns(UserWarning, match="both sides"):
        pc.cross_validate(Ridge(), drift(rng, 200, 3), drift(rng, 200), cv=SHUFFLED)
    X, y, trial = bins_of_trials(rng, rng.normal(size=20), 5)
    with pytest.warns(UserWarning, match="both sides"):
        pc.cross_validate(Ridge(), X, y, groups=trial, cv=SHUFFLED)
    assert (
        pc.cross_validate(Ridge(), X, y, groups=trial, cv=GroupKFold(4)).split == "4 splits from GroupKFold"
    )


def test_given_splits_count_rows_as_the_user_does(rng):
    X, y = rng.normal(size=(9, 2)), np.r_[np.nan, rng.normal(size=8)]
    for cv in (PredefinedSplit([-1] * 6 + [0] * 3), [(np.arange(6), np.arange(6, 9))]):
        assert pc.cross_validate(Ridge(), X, y, cv=cv).predictions.index.tolist() == [6, 7, 8]
    with pytest.raises(ValueError, match="both the training set and the test set"):
        pc.cross_validate(Ridge(), X, y, cv=[(np.arange(7), np.arange(6, 9))])


def test_groups_that_are_the_classes_are_refused():
    y = np.arange(40) % 2
    with pytest.raises(ValueError, match="No class could be both learned and tested"):
        pc.cross_validate(KNeighborsClassifier(), np.ones((40, 2)), y, groups=y)


def test_independent_trials_are_balanced_over_blocks_of_time():
    labels = np.array([0, 0, 1, 0, 0, 1, 1, 1, 0, 1] * 2)
    X, y, _ = bins_of_trials(np.random.default_rng(0), labels, 20)
    splits = make_problem(KNeighborsClassifier(), X, y).splits
    assert [y[splits.test_rows(k)].mean() for k in range(len(splits))] == [0.5] * 5


@pytest.mark.parametrize("with_groups", [False, True])
@pytest.mark.parametrize(
    ("pattern", "lengths"),
    [
        ("ABAB", 50),
        ("ABAB", [60, 40, 45, 55]),
        ("ABCABC", 30),
        ("AB" * 5, [88, 70, 60, 41, 44, 23, 26, 21, 34, 85]),
    ],
)
def test_noise_in_long_blocks_scores_chance_and_not_below(rng, pattern, lengths, with_groups):
    y, block = np.array(list(pattern)).repeat(lengths), np.arange(len(pattern)).repeat(lengths)
    result = pc.cross_validate(
        pc.DiscreteDecoder(), rng.poisson(5, (len(y), 10)), y, groups=block if with_groups else None
    )
    accuracy = result.scores.loc["accuracy"]
    assert accuracy["value"] == pytest.approx(accuracy["chance"], abs=0.09)
    assert result.predictions["fold"].groupby(block).nunique().max() == 1


@pytest.mark.parametrize("with_groups", [False, True])
def test_a_trial_stays_whole_where_rows_go_bin_by_bin(rng, with_groups):
    X, y, trial = bins_of_trials(rng, rng.permutation(60) % 2, 4)
    rows = np.arange(240).reshape(60, 4).T.ravel()
    result = pc.cross_validate(
        KNeighborsClassifier(1), X[rows], y[rows], groups=trial[rows] if with_groups else None
    )
    assert result.predictions["fold"].groupby(trial[rows]).nunique().max() == 1
