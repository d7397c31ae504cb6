"""Shrinkage of several sets of rows at once."""

import numpy as np
import pytest

from popcode.likelihood.shrinkage import EmpiricalBayes
from popcode.likelihood.statistics import Moments


def moments_of(x, y, n_classes):
    one_hot = np.eye(n_classes)[y]
    n_rows = one_hot.sum(axis=0, keepdims=True)
    return Moments(n_rows, n_rows, x.T @ one_hot, x.T**2 @ one_hot, np.zeros((x.shape[1], 1)))


@pytest.mark.parametrize("n_classes", [1, 2, 5])
def test_each_set_is_shrunk_as_it_is_alone_and_without_its_silent_neurons(n_classes):
    rng = np.random.default_rng(0)
    y = np.arange(60) % n_classes
    x = rng.poisson(rng.uniform(1, 4, (n_classes, 12))[y]).astype(float)
    fewer, has_class = x * (np.arange(12) < 8), y < 3
    sets = [(x, y), (fewer, y), (x[has_class], y[has_class]), (0 * x, y)]
    several, curves = [moments_of(*each, n_classes) for each in sets], EmpiricalBayes()
    together = curves.means_of_each(several)
    np.testing.assert_allclose(together, [curves.means(each) for each in several], atol=1e-10)
    np.testing.assert_allclose(together[1][:8], curves.means(moments_of(x[:, :8], y, n_classes)))
    assert not together[3].any()
