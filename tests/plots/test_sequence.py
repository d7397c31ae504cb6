import numpy as np
import pytest
from matplotlib.figure import Figure

import popcode as pc
from popcode.plots import plot_posterior_through_time


def posterior_on(space):
    return pc.Posterior.from_log_likelihood(space, np.random.default_rng(0).normal(size=(4, space.size)))


def test_the_path_breaks_where_it_wraps_and_time_is_in_seconds():
    posterior = posterior_on(pc.Circle(360, 36))
    ax = plot_posterior_through_time(posterior, [-30, -10, 10, 30], duration=0.5, ax=Figure().subplots())
    np.testing.assert_allclose(ax.images[0].get_array(), posterior.probability.T)
    np.testing.assert_allclose(ax.images[0].get_extent(), [0, 2, -5, 355])
    np.testing.assert_allclose(ax.lines[0].get_ydata(), [330, 350, np.nan, 10, 30])
    assert ax.get_xlabel() == "Time (s)"


def test_a_product_shows_the_marginal_of_one_axis():
    posterior, truth = posterior_on(pc.Line(0, 1, 3) * pc.Line(0, 8, 5)), np.arange(8).reshape(4, 2)
    ax = plot_posterior_through_time(posterior, truth, axis=1, ax=Figure().subplots())
    np.testing.assert_allclose(ax.images[0].get_array(), posterior.probability.reshape(4, 3, 5).sum(1).T)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), truth[:, 1])


@pytest.mark.parametrize(
    ("options", "message"), [({"axis": 1}, "below 1"), ({"truth": [0]}, "each of the 4")]
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        plot_posterior_through_time(posterior_on(pc.Line(0, 1)), **options)
