import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB

import popcode as pc


def test_each_point_is_a_cross_validation_of_its_subset(trials, textbook):
    X, y = trials
    result = pc.neuron_dropping(textbook, pd.DataFrame(X), y, sizes=[12, 1, 4], n_repeats=3)
    for size, scores in zip([1, 4, 12], result.scores, strict=True):
        expected = [cross_val_score(GaussianNB(), X[:, order[:size]], y).mean() for order in result.orders]
        np.testing.assert_allclose(scores, expected)
    assert (np.diff(result.mean) > 0).all()
    assert result.chance == pytest.approx(50 / 120)
    assert result.to_frame().groupby("n_neurons")["accuracy"].mean().tolist() == pytest.approx(result.mean)


def test_default_sizes_run_from_one_neuron_to_all(trials, textbook):
    sizes = pc.neuron_dropping(textbook, *trials, n_repeats=1, cv=2).sizes
    assert (sizes[0], sizes[-1]) == (1, 12)


@pytest.mark.parametrize(
    ("sizes", "message"), [([13], "the 12 neurons"), ([0], "at least 1"), ([1.5], "whole")]
)
def test_bad_sizes_are_refused(trials, textbook, sizes, message):
    with pytest.raises(ValueError, match=message):
        pc.neuron_dropping(textbook, *trials, sizes=sizes)
