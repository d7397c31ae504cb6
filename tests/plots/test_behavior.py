import pandas as pd
from matplotlib import pyplot
from numpy.testing import assert_allclose

import popcode as pc
from popcode.observers import disparity_curves, report_histograms
from popcode.plots.behavior import plot_bias, plot_observer_comparison, plot_report_histograms, plot_same_rate

PERSON = pc.Observer(pc.CausalInference(0.5, 10), [-5, 5], parameters={"sigma_a": 5, "sigma_v": 2})
TRIALS = PERSON.simulate(
    pd.DataFrame(
        {"audio": [-5, 5, 5] * 300, "visual": [5, 5, None] * 300, "report_audio": None, "report_common": None}
    )
)


def teardown_function():
    pyplot.close("all")


def test_each_panel_shows_its_own_condition():
    table = report_histograms(PERSON, TRIALS)
    axes = plot_report_histograms(table, unit="degrees")
    own = table[(table["audio"] == "5") & (table["visual"] == "absent")]
    assert (
        axes.shape == (2, 2)
        and axes[0, 1].get_title() == "audio 5"
        and axes[1, 0].get_ylabel() == "visual absent"
    )
    assert_allclose([bar.get_height() for bar in axes[1, 1].patches], own["observed"])
    assert_allclose(axes[1, 1].lines[0].get_ydata(), own["predicted"])


def test_curves_against_disparity():
    curves = disparity_curves(PERSON, TRIALS)
    for plot, report in (plot_bias, "report_audio"), (plot_same_rate, "report_common"):
        ax = plot(curves, unit="degrees")
        assert_allclose(
            ax.lines[0].get_xydata(), curves.loc[curves["report"] == report, ["disparity", "predicted"]]
        )
        assert ax.get_xlabel().endswith("(degrees)")


def test_the_best_model_is_on_top():
    observers = [pc.Observer(model, [-5, 5], n_starts=1) for model in (pc.ForcedFusion(), pc.RidgePrior())]
    ax = plot_observer_comparison(pc.compare_observers(observers, TRIALS))
    assert [label.get_text() for label in ax.get_yticklabels()] == ["ridge", "forced"]
    assert ax.patches[0].get_width() == 0 < ax.patches[1].get_width()
