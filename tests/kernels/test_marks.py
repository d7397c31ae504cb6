import numpy as np

from popcode.kernels.marks import REACH, add_shares


def test_shares_follow_their_equation():
    rng = np.random.default_rng(0)
    marks, projections, centers = (
        rng.normal(size=(50, 5)),
        rng.normal(size=(3, 2, 5)),
        rng.normal(size=(2, 40)),
    )
    marks[0] *= 1e6
    bounds, (spikes, electrodes, rows) = (
        np.array([0, 1, 20, 40]),
        rng.integers([[50], [3], [7]], size=(3, 200)),
    )
    out, expected = np.ones((2, 7, 42))
    add_shares(marks, spikes, electrodes, rows, (projections, centers, bounds), out)
    for spike, e, row in zip(spikes, electrodes, rows, strict=True):
        own = slice(bounds[e], bounds[e + 1])
        d = ((projections[e] @ marks[spike] - centers[:, own].T) ** 2).sum(axis=1)
        r = np.maximum(np.exp(d.min() - d) - np.exp(-REACH), 0)
        expected[row, own] += r / r.sum()
    np.testing.assert_allclose(out, expected, rtol=1e-9)
