import numpy as np
import pytest
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB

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
