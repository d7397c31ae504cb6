"""The study of many days."""

import numpy as np
import pytest

import popcode as pc
from popcode.prosthetics import ClosedLoop, Drift, VelocityTuning, compare_days


@pytest.fixture(scope="module")
def days():
    loop = ClosedLoop(VelocityTuning.random(96, depth=0.5), bin_width=0.04)
    settings = {"n_days": 3, "drift": Drift(degrees=45), "n_trials": 16, "n_warm_up": 96, "progress": False}
    return compare_days(loop=loop, **settings)


def test_adapting_keeps_what_freezing_and_z_scores_lose(days):
    throughput = days.pivot(index="day", columns="decoder", values="throughput")
    assert throughput.index.tolist() == [0, 1, 2, 3]
    assert throughput.loc[0, "frozen"] == throughput.loc[0, "supervised"]
    kept = throughput.loc[3] / throughput.loc[0, "frozen"]
    assert max(kept["frozen"], kept["z-scored"]) < 0.7
    assert min(kept["adaptive"], kept["supervised"]) > 0.8


def test_the_plot_has_each_upkeeps_days(days):
    lines = {line.get_label(): line.get_ydata() for line in pc.plots.plot_days(days, "success_rate").lines}
    np.testing.assert_array_equal(lines["frozen"], days.query("decoder == 'frozen'")["success_rate"])
    assert len(lines) == 4


@pytest.mark.parametrize("mistake", [{"upkeeps": ["daily"]}, {"drift": 12}, {"n_days": 0}, {"n_warm_up": 0}])
def test_mistakes_are_refused(mistake):
    with pytest.raises(ValueError, match=r"upkeep|drift|n_days|n_warm_up"):
        compare_days(**mistake)
