import numpy as np
import pandas as pd
from matplotlib import pyplot
from numpy.testing import assert_allclose

import popcode as pc
from popcode.observers import disparity_curves, report_histograms
from popcode.observers.group import group_frequencies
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
    observers = [
        pc.Observer(model, [-5, 5], n_starts=1, veridical=True)
        for model in (pc.ForcedFusion(), pc.RidgePrior())
    ]
    ax = plot_observer_comparison(pc.compare_observers(observers, TRIALS))
    assert [label.get_text() for label in ax.get_yticklabels()] == ["ridge", "forced"]
    assert ax.patches[0].get_width() == 0 < ax.patches[1].get_width()


def test_levels_get_their_own_panels_and_curves():
    person = pc.Observer(
        pc.ForcedFusion(), [-1, 1], parameters={"sigma_a": 5, "sigma_v[1]": 2, "sigma_v[2]": 6}
    )
    rows = [(s, s + shift, level) for s in (-6, -2, 2, 6) for shift in (-3, 3) for level in (1, 2)]
    rows += [row for s in (-6, -2, 2, 6) for row in ((s, None, None), (None, s, 1), (None, s, 2))]
    trials = person.simulate(pd.DataFrame(rows * 400, columns=["audio", "visual", "visual_level"]))
    runs = pd.concat(person.simulate(trials, seed) for seed in (1, 2))
    curves = pc.observers.psychometric_curves(runs, trials)
    axes = pc.plots.plot_psychometric(curves)
    assert axes.shape == (2, 2) and axes[1, 1].get_title() == "visual level 2, visual reports"
    alone = curves.loc[curves["condition"] == "audio alone", ["stimulus", "predicted"]].to_numpy()
    assert all(any(np.array_equal(line.get_xydata(), alone) for line in ax.lines) for ax in axes.flat)

    table = report_histograms(runs, trials, 12)
    own = table.query("audio == '-6' and visual == '-9' and report == 'report_audio'")
    for level, expected in (
        ("visual level 2", own["observed"][2:]),
        (None, own.groupby("value")["observed"].mean()),
    ):
        assert_allclose(
            [bar.get_height() for bar in plot_report_histograms(table, level=level)[0, 0].patches[:2]],
            expected,
        )
    assert "visual level 2" in [
        text.get_text() for text in plot_bias(disparity_curves(runs, trials)).get_legend().texts
    ]

    test = pc.observers.optimality_test(trials)
    weights = test.loc[test["quantity"] == "visual_weight", ["optimal", "measured"]]
    assert_allclose(
        pc.plots.plot_optimality(test)[1].containers[0][0].get_xydata().astype(float), weights[:1]
    )


def test_the_group_figure_shows_frequencies_and_exceedance():
    group = group_frequencies(pd.DataFrame({"a": [0, 0, -5], "b": [-4, -9, 0]}))
    ax = pc.plots.plot_group(group)
    ax.figure.canvas.draw()
    assert_allclose([bar.get_width() for bar in ax.patches], group["protected_exceedance"])
    assert_allclose(ax.lines[0].get_xdata().astype(float), group["frequency"])
