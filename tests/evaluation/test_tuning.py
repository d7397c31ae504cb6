import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB

import popcode as pc
from popcode.evaluation import tuning_curves


def test_observed_tuning_equals_a_group_by_in_hz(trials, rng):
    counts, y = trials
    X = pd.DataFrame(counts, columns=np.arange(12) + 100).mask(rng.random(counts.shape) < 0.1)
    decoder = pc.DiscreteDecoder("poisson", shrinkage=0, calibrate=False, duration=0.5).fit(X, y)
    tuning = tuning_curves(decoder, X.iloc[:, ::-1], y)
    by_class = (X / 0.5).groupby(y)
    np.testing.assert_allclose(tuning.observed, by_class.mean().T)
    np.testing.assert_allclose(tuning.standard_error, by_class.sem().T)
    assert tuning.unit == "Hz"
    assert tuning.importance[103] == pytest.approx(decoder.neuron_evidence(X, y)[:, 3].mean())
    table = tuning.to_frame()
    np.testing.assert_allclose(table["fitted"], table["observed"])
    with pytest.raises(ValueError, match="no neuron 3"):
        tuning.column(3)


def test_another_estimator_ranks_neurons_by_variance_explained(trials):
    X, y = trials
    tuning = tuning_curves(GaussianNB().fit(X, y), np.c_[X, np.zeros(120)], y)
    f = stats.f_oneway(*(X[y == label] for label in np.unique(y))).statistic
    np.testing.assert_allclose(tuning.importance.sort_index(), np.r_[(f - 1) / (f + 117 / 2), 0])
    assert (tuning.fitted, tuning.unit) == (None, "")


def test_a_continuous_target_is_binned_on_a_coarse_grid(rng):
    y = rng.uniform(0, 1, (2000, 2))
    X = np.c_[rng.normal(size=2000), 10 * y[:, 1]]
    tuning = tuning_curves(Ridge().fit(X, y), X, y, n_bins=6)
    table = tuning.to_frame().query("neuron == 1")
    np.testing.assert_allclose(table["observed"], 10 * table["target_1"], atol=0.7)
    assert tuning.importance.index[0] == 1
