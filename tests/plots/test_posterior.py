import numpy as np
import pytest
from matplotlib.figure import Figure

import popcode as pc
from popcode.plots.posterior import plot_posterior


def test_an_interval_across_zero_is_shaded_at_both_ends():
    space = pc.Circle(360, 90)
    posterior = pc.Posterior.from_log_likelihood(space, 10 * np.cos(np.radians(space.points)))
    ax = plot_posterior(posterior, truth=-10, ax=Figure().subplots())
    assert ax.lines[0].get_ydata().sum() * 4 == pytest.approx(1)
    assert len(ax.collections[0].get_paths()) == 2
    assert ax.lines[1].get_xdata()[0] == 350


def test_a_plane_is_a_map_with_the_truth_marked():
    space = pc.Line(0, 1, 6) * pc.Line(0, 2, 4)
    posterior = pc.Posterior.from_log_likelihood(space, np.zeros((2, 24)))
    ax = plot_posterior(posterior, 1, truth=[0.5, 1.5], label=["x", "y"], ax=Figure().subplots())
    assert ax.collections[0].get_array().shape == (4, 6)
    assert ax.lines[0].get_xydata().tolist() == [[0.5, 1.5]]
    with pytest.raises(ValueError, match="no sample 2"):
        plot_posterior(posterior, 2)


def test_the_truth_of_every_sample_marks_the_one_that_is_drawn():
    posterior = pc.Posterior.from_log_likelihood(pc.Line(0, 9, 10), np.zeros((3, 10)))
    assert plot_posterior(posterior, 2, truth=[1, 4, 7], ax=Figure().subplots()).lines[1].get_xdata()[0] == 7
    with pytest.raises(ValueError, match="one sample or for all 3, but has 2"):
        plot_posterior(posterior, truth=[1, 4])
