import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from popcode.plots.prosthesis import plot_paths, plot_speed_accuracy, plot_sweep
from popcode.prosthetics import ClosedLoop


@pytest.fixture
def ax():
    return Figure().subplots()


def test_paths_are_the_outward_reaches(ax):
    session = ClosedLoop(2).watch(4)
    drawn = sorted(line.get_xydata()[-1].tolist() for line in plot_paths(session, ax=ax).lines)
    np.testing.assert_allclose(drawn, sorted(session.path(k)[-1].tolist() for k in (0, 2)))


def test_a_sweep_joins_the_means_of_repeats(ax):
    table = pd.DataFrame({"decoder": "a", "gain": [1, 1, 2, 2], "throughput": [1, 3, 4, 6]})
    np.testing.assert_array_equal(plot_sweep(table, "gain", ax=ax).lines[0].get_xydata(), [[1, 2], [2, 5]])
    assert ax.get_ylabel() == "Throughput (bits/s)"


def test_speed_against_accuracy(ax):
    trials = pd.DataFrame({"threshold": [0.6, 0.6, 0.9], "time": [1, 2, 4], "correct": [True, False, True]})
    np.testing.assert_array_equal(
        plot_speed_accuracy(trials, ax=ax).lines[0].get_xydata(), [[1.5, 0.5], [4, 1]]
    )
