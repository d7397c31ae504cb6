import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import popcode as pc

NEAREST = KNeighborsClassifier(1)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("how", ["twice over", "each row thrice", "bootstrapped", "oversampled"])
def test_copies_stay_on_one_side_of_every_split(rng, how, form):
    X, y = rng.poisson(5, (100, 16)), rng.permutation(100) < 35
    rows = {
        "twice over": np.tile(np.arange(100), 2),
        "each row thrice": np.arange(100).repeat(3),
        "bootstrapped": rng.integers(100, size=150),
        "oversampled": np.r_[np.arange(100), rng.choice(np.flatnonzero(y), 30)],
    }[how]
    result = pc.cross_validate(NEAREST, form(X[rows]), y[rows])
    assert result.predictions["fold"].groupby(rows).nunique().max() == 1
    assert result.n_copies == len(rows) - len(set(rows))
    assert result.to_dict()["balanced_accuracy"] < 0.62


@pytest.mark.parametrize("n_neurons", [2, 30])
def test_a_table_twice_over_has_the_test_and_the_interval_of_the_table(rng, textbook, n_neurons):
    X, y = rng.poisson(3, (80, n_neurons)), rng.permutation(80) % 2
    once, twice = ((textbook, np.tile(X, (k, 1)), np.tile(y, k)) for k in (1, 2))
    test = pc.permutation_test(*twice, n_permutations=30)
    np.testing.assert_array_equal(test.null, pc.permutation_test(*once, n_permutations=30).null)
    assert "without 80 copied rows" in test.tested
    np.testing.assert_allclose(
        *(pc.cross_validate(*each).scores.loc["accuracy"] for each in (once, twice)), atol=0.01
    )


def test_copied_trials_with_new_numbers_stay_with_their_originals(rng):
    trial = np.arange(40).repeat(3)
    X, y = rng.poisson(5, (120, 16)), (rng.permutation(40) % 2)[trial]
    result = pc.cross_validate(
        NEAREST, np.r_[X, X[:45]], np.r_[y, y[:45]], groups=np.r_[trial, 40 + trial[:45]]
    )
    assert result.predictions["fold"].groupby(np.r_[trial, trial[:45]]).nunique().max() == 1


def test_a_time_series_twice_over_does_not_leak(rng, drift):
    X, y = rng.poisson(3, (400, 16)), drift(rng, 400, memory=0.8)
    assert pc.cross_validate(KNeighborsRegressor(1), np.r_[X, X], np.r_[y, y]).to_dict()["r2"] < 0


@pytest.mark.parametrize(("n_neurons", "rate"), [(1, 5), (3, 5), (6, 2), (10, 0.5), (30, 0.1), (200, 0.01)])
def test_sparse_counts_repeat_by_nature(rng, textbook, n_neurons, rate):
    X = rng.poisson(rate * rng.gamma(2, 0.5, (1500, 1)), (1500, n_neurons))
    assert pc.cross_validate(textbook, X, rng.permutation(1500) % 2).n_copies == 0


@pytest.mark.parametrize("name", ["place_track", "place_maze", "calcium_days"])
def test_real_time_series_keep_their_blocks(shared_data, textbook, name):
    recording = np.load(shared_data / "recordings" / f"{name}.npz")
    X, position = recording["X"][:4000], recording["y"][:4000].reshape(len(recording["X"][:4000]), -1)[:, 0]
    result = pc.cross_validate(textbook, X, position > np.nanmedian(position))
    assert (result.n_copies, result.split) == (0, "5 folds, by block of time")


def test_activity_without_noise_is_not_copies(textbook):
    y = np.arange(40) % 4
    assert pc.cross_validate(NEAREST, np.arange(24.0).reshape(4, 6)[y], y).to_dict()["accuracy"] == 1


def test_a_users_split_that_separates_copies_gets_a_warning(trials):
    X, y = trials
    with pytest.warns(UserWarning, match="copies of a row"):
        pc.cross_validate(NEAREST, np.r_[X, X], np.r_[y, y], cv=KFold(2))
