import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import BayesianRidge

import popcode as pc
from popcode import plots
from popcode.evaluation import ResampledScores

DECODER = pc.DiscreteDecoder("gaussian", shrinkage=0, calibrate=False)
Y = np.tile(["$left", "right$"], 20)
X = np.random.default_rng(0).normal(size=(40, 3, 2)) + (Y == "$left")[:, None, None]


@pytest.fixture
def ax():
    return Figure().subplots()


def test_the_confusion_matrix_shows_shares_and_counts(ax):
    result = pc.cross_validate(DECODER, X[..., 0], Y)
    assert plots.plot_confusion(result, ax=ax) is ax
    np.testing.assert_allclose(ax.images[0].get_array(), result.confusion / 20)
    assert sum(int(text.get_text()) for text in ax.texts) == 40


def test_calibration_shows_the_tables_points(ax):
    result = pc.cross_validate(DECODER, X[..., 0], Y)
    plots.plot_calibration(result, ax=ax)
    np.testing.assert_allclose(ax.collections[-1].get_offsets(), result.calibration[["stated", "observed"]])


def test_a_trace_on_a_circle_keeps_the_users_range_and_breaks_at_wraps_and_gaps(ax):
    angle = (np.arange(60) * 10.0 + 5) % 360 - 180
    result = pc.cross_validate(
        BayesianRidge(), angle[:, None], np.where(angle == 5, np.nan, angle), period=360
    )
    plots.plot_trace(result, duration=0.5, label="Heading (°)", ax=ax)
    times, true = ax.lines[0].get_data()
    np.testing.assert_allclose(true[~np.isnan(true)], angle[angle != 5])
    assert np.isnan(true).sum() == 3
    assert (times[-1], ax.get_xlabel()) == (29.5, "Time (s)")
    with pytest.raises(ValueError, match="no axis 1"):
        plots.plot_estimates(result, axis=1)


def test_histograms_hold_every_score(ax):
    test = pc.permutation_test(DECODER, X[..., 0], Y, n_permutations=200)
    plots.plot_null(test, ax=ax)
    assert sum(bar.get_height() for bar in ax.patches) == 200
    assert ax.lines[0].get_xdata()[0] == test.score
    ax.clear()
    plots.plot_draws(ResampledScores(np.ones(5), 0.5, "accuracy"), ax=ax)
    assert sum(bar.get_height() for bar in ax.patches) == 5


def test_curves_share_one_chance_line(ax):
    result = pc.neuron_dropping(DECODER, X[..., 0], Y, n_repeats=2, cv=2)
    for label in ("one", "two"):
        plots.plot_dropping(result, label=label, ax=ax)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["Chance", "one", "two"]
    np.testing.assert_array_equal(ax.lines[1].get_data(), [result.sizes, result.mean])


def test_temporal_plots_label_their_time():
    left, right = Figure().subplots(1, 2)
    course = pc.decode_through_time(DECODER, X, Y, cv=2)
    matrix = pc.temporal_generalization(DECODER, X, Y, times=[0.1, 0.2], cv=2)
    assert plots.plot_time_course(course, ax=left).get_xlabel() == "Time (bins)"
    assert plots.plot_generalization(matrix, ax=right).get_ylabel() == "Training time (s)"
    np.testing.assert_array_equal(right.collections[0].get_array(), matrix.scores)


def test_significant_bins_are_marked():
    rng = np.random.default_rng(0)
    y = rng.permutation(60) % 2
    X = rng.normal(size=(60, 4, 4)) + 3 * y[:, None, None] * [0, 1, 1, 0]
    given = pc.DiscreteDecoder("gaussian", shrinkage=0, calibrate=False), X, y
    ax = pc.plots.plot_time_course(pc.decode_through_time(*given, n_permutations=99), ax=Figure().subplots())
    (bar,) = (each for each in ax.collections if each.get_gid() == "significant")
    assert [each[:, 0].tolist() for each in bar.get_segments()] == [[0.5, 1.5], [1.5, 2.5]]
    ax = pc.plots.plot_generalization(
        pc.temporal_generalization(*given, n_permutations=99), ax=Figure().subplots()
    )
    outline = np.concatenate([each for lines in ax.collections[1:] for each in lines.get_segments()])
    assert (len(outline), outline.min(), outline.max()) == (16, 0.5, 2.5)
    ax = pc.plots.plot_null(pc.permutation_test(given[0], X[:, :, 0], np.sort(y)), ax=Figure().subplots())
    assert "sorted by target" in ax.texts[0].get_text()
