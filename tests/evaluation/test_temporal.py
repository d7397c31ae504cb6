import numpy as np
import pytest
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import popcode as pc


@pytest.fixture
def movie(rng):
    """No code in bin 0, one code in bins 1 and 2, and its reverse in bin 3."""
    y = rng.permutation(np.arange(80) % 2)
    return rng.normal(size=(80, 6, 4)) + (y[:, None, None] - 0.5) * [0, 1.5, 1.5, -1.5], y


def test_generalization_equals_a_loop_by_hand(movie, textbook):
    X, y = movie
    expected = np.zeros((4, 4))
    for train, test in StratifiedKFold(5).split(X, y):
        for k in range(4):
            model = GaussianNB().fit(X[train, :, k], y[train])
            expected[k] += [model.score(X[test, :, other], y[test]) / 5 for other in range(4)]
    result = pc.temporal_generalization(textbook, X, y, times=[0.1, 0.2, 0.3, 0.4])
    np.testing.assert_allclose(result.scores, expected)
    assert result.scores[1, 2] > 0.9 > 0.1 > result.scores[1, 3]
    assert result.to_frame().iloc[1].tolist() == [0.1, 0.2, result.scores[0, 1]]


def test_the_time_course_is_the_diagonal_and_finds_the_onset(movie, textbook, rng):
    options = {"scoring": "log_loss", "duration": rng.uniform(0.95, 1.05, 80), "cv": 2}
    course = pc.decode_through_time(textbook, *movie, **options)
    np.testing.assert_allclose(
        course.scores, pc.temporal_generalization(textbook, *movie, **options).scores.diagonal()
    )
    onset = pc.decode_through_time(textbook, *movie)
    assert (onset.low > onset.chance).tolist() == [False, True, True, True]
    assert (course.low < course.scores).all() and (course.scores < course.high).all()
    assert course.to_frame()["time"].tolist() == [0, 1, 2, 3]


def test_wrong_shapes_are_refused(movie, textbook):
    X, y = movie
    with pytest.raises(ValueError, match="trials × neurons × bins"):
        pc.decode_through_time(textbook, X[:, :, 0], y)
    with pytest.raises(ValueError, match="each of the 4 bins"):
        pc.temporal_generalization(textbook, X, y, times=np.arange(5))


@pytest.mark.parametrize("correction", ["max", "cluster"])
def test_corrected_p_values_mark_the_bins_with_a_code(movie, textbook, correction):
    options = {"n_permutations": 99, "correction": correction, "times": [0, 0.1, 0.2, 0.3]}
    course = pc.decode_through_time(textbook, *movie, **options)
    assert course.p_values[1:] == pytest.approx(0.01)
    assert course.stretches().to_numpy()[0] == pytest.approx([0.1, 0.3, 0.01])
    assert course.to_frame()["p_value"][0] > 0.05
    matrix = pc.temporal_generalization(textbook, *movie, **options).significant
    assert matrix[1:, 1:].tolist() == [[True, True, False], [True, True, False], [False, False, True]]
    assert np.isnan(pc.decode_through_time(textbook, *movie).p_values).all()


@pytest.mark.parametrize("analysis", [pc.decode_through_time, pc.temporal_generalization])
@pytest.mark.parametrize("noise", ["gaussian", "poisson"])
def test_the_closed_form_gives_the_p_values_of_refitting(rng, analysis, noise):
    X, y = rng.poisson([3, 4, 9], (40, 5, 3)), rng.permutation(40) % 2
    decoder = pc.DiscreteDecoder(noise, shrinkage=1, calibrate=False)
    fast, refitted = (
        analysis(each, X, y, cv=2, n_permutations=12, scoring="log_loss")
        for each in (decoder, make_pipeline(decoder))
    )
    np.testing.assert_allclose(fast.scores, refitted.scores)
    np.testing.assert_allclose(fast.p_values, refitted.p_values)


def test_one_bin_has_the_p_value_of_a_permutation_test(movie, textbook):
    X, y = movie
    course = pc.decode_through_time(textbook, X[:, :, :1], y, n_permutations=50, random_state=3)
    assert course.p_values[0] == pc.permutation_test(textbook, X[:, :, 0], y, 5, 50, 3).p_value


def test_no_bin_of_a_drifting_session_is_significant_more_often_than_stated(rng, textbook):
    def has_any():
        time = np.linspace(-1, 1, 80)
        X = rng.normal(size=(80, 8, 6)) + time[:, None, None] * rng.normal(size=(8, 1))
        y = rng.random(80) < 0.5 + 0.25 * time
        return pc.decode_through_time(textbook, X, y, n_permutations=39, random_state=rng).significant.any()

    assert sum(has_any() for _ in range(50)) <= 6


def test_a_users_null_alone_asks_for_a_test(movie, textbook, rng):
    course = pc.decode_through_time(textbook, *movie, null=[rng.permutation(movie[1]) for _ in range(19)])
    assert course.significant.tolist() == [False, True, True, True]


@pytest.mark.parametrize("refit", [True, False])
def test_a_decoder_of_noise_does_not_generalize_to_a_code(rng, textbook, refit):
    y = rng.permutation(200) % 2
    X = rng.normal(size=(200, 3, 12)) + 3 * y[:, None, None] * (np.arange(12) == 0)
    matrix = pc.temporal_generalization(textbook, X, y, n_permutations=99, refit=refit)
    assert matrix.scores[1:, 0].max() > 0.6
    assert np.argwhere(matrix.significant).tolist() == [[0, 0]]


def test_the_stand_in_generalizes_only_where_the_decoder_does(movie, textbook):
    X, y = movie
    X[:, :, 2] += 20  # the same code, around another mean
    matrix = pc.temporal_generalization(textbook, X, y, n_permutations=39, refit=False)
    np.testing.assert_array_equal(matrix.significant, np.diag([False, True, True, True]))
