import numpy as np
from matplotlib.figure import Figure

import popcode as pc
from popcode.evaluation import tuning_curves
from popcode.plots.tuning import plot_importance, plot_tuning

Y = np.random.default_rng(0).uniform(0, 1, (300, 2))
X = np.random.default_rng(1).poisson(np.c_[np.full(300, 5), 1 + 20 * Y[:, 0]])


def tuning_on(space, y):
    decoder = pc.ContinuousDecoder(space, "poisson", smoothing=0.1, calibrate=False, duration=0.5)
    return tuning_curves(decoder.fit(X, y), X, y)


def test_the_best_neurons_curve_lies_over_its_data():
    tuning = tuning_on(pc.Line(0, 1, 20), Y[:, 0])
    ax = plot_tuning(tuning, label="Position (m)", ax=Figure().subplots())
    assert (ax.get_title(), ax.get_xlabel(), ax.get_ylabel()) == ("Neuron 1", "Position (m)", "Rate (Hz)")
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), tuning.observed[1])
    np.testing.assert_array_equal(ax.lines[-1].get_ydata(), tuning.fitted[1])
    bars = plot_importance(tuning, ax=Figure().subplots())
    assert [label.get_text() for label in bars.get_yticklabels()] == ["1", "0"]


def test_a_map_has_its_first_axis_across():
    ax = plot_tuning(tuning_on(pc.Line(0, 1, 8) * pc.Line(0, 1, 5), Y), 1, ax=Figure().subplots())
    image = ax.collections[0].get_array()
    assert image.shape == (5, 8)
    assert (image[:, -1] > 3 * image[:, 0]).all()
