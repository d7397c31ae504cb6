import numpy as np

from popcode.kernels.directions import add_directions


def test_add_directions():
    rng = np.random.default_rng(0)
    directed, log_shares = (
        rng.normal(size=(5, 2, 13)) * rng.choice([1, 900], (5, 1, 13)),
        -rng.random((2, 13)),
    )
    directed[0, 0], directed[1, :, 3], log_shares[1, 5] = -np.inf, -np.inf, -np.inf
    add_directions(directed.reshape(5, -1), log_shares, out := np.empty((5, 13)))
    np.testing.assert_allclose(out, np.logaddexp.reduce(directed + log_shares, axis=1), atol=1e-12)
