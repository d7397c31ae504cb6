import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from popcode.recordings.pseudo import PseudoPopulation


def numbered_session(counts, rng, n_neurons=1):
    """A session in which each trial's activity is its row number."""
    y = rng.permutation(np.repeat(["a", "b", "c"], counts))
    return np.repeat(np.arange(len(y))[:, None], n_neurons, axis=1), y


@given(
    st.lists(st.lists(st.integers(1, 9), min_size=3, max_size=3), min_size=1, max_size=4), st.integers(0, 99)
)
def test_a_draw_matches_labels_and_uses_no_trial_twice(counts, seed):
    sessions = [numbered_session(count, np.random.default_rng(seed)) for count in counts]
    pseudo = PseudoPopulation(sessions)
    X, y = pseudo.sample(random_state=seed)
    assert X.shape == (3 * np.min(counts), len(counts))
    np.testing.assert_array_equal(X, pseudo.trials(random_state=seed))
    for trials, (_, labels) in zip(X.T, sessions, strict=True):
        assert len(set(trials)) == len(trials)
        np.testing.assert_array_equal(labels[trials], y)


def test_neurons_of_one_session_stay_together_and_keep_their_names():
    rng = np.random.default_rng(0)
    X, y = numbered_session([5, 5, 5], rng, n_neurons=2)
    pseudo = PseudoPopulation({"mon": (pd.DataFrame(X, columns=[7, 12]), y), "fri": (X[:, 0], y)})
    drawn, _ = pseudo.sample()
    np.testing.assert_array_equal(drawn[:, 0], drawn[:, 1])
    assert (drawn[:, 0] != drawn[:, 2]).any()
    assert (drawn != pseudo.sample(random_state=1)[0]).any()
    assert pseudo.neurons.to_numpy().tolist() == [["mon", 7], ["mon", 12], ["fri", 0]]


def test_time_bins_are_kept_and_unlabeled_trials_are_not_drawn():
    X = np.arange(5)[:, None, None] + np.zeros((5, 2, 4))
    drawn, y = PseudoPopulation([(X, [0, np.nan, 1, 0, 1])] * 2).sample()
    assert drawn.shape == (4, 4, 4)
    assert 1 not in drawn
    assert y.tolist() == [0, 1, 0, 1]


def test_a_short_session_is_named_or_left_out():
    rng = np.random.default_rng(0)
    sessions = {"long": numbered_session([6, 6, 6], rng), "short": numbered_session([6, 2, 6], rng)}
    with pytest.raises(ValueError, match="session short has 2 of class b"):
        PseudoPopulation(sessions).sample(5)
    assert PseudoPopulation(sessions, min_trials=5).left_out == ["short"]
    assert len(PseudoPopulation(sessions, classes=["a", "c"]).sample()[1]) == 12


@pytest.mark.parametrize(
    ("sessions", "message"),
    [
        ([], "at least one session"),
        ([([1, 2, 3], [0, 1])], "a label a trial"),
        ([(np.ones((2, 1, 3)), [0, 1]), (np.ones((2, 1, 4)), [0, 1])], "same time bins"),
        ([([1, 2], [0, 1]), ([1, 2], [0, 0])], "session 1 has 0 of class 1"),
    ],
)
def test_bad_sessions_are_refused(sessions, message):
    with pytest.raises(ValueError, match=message):
        PseudoPopulation(sessions).sample()
