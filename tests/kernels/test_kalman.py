import numpy as np

from popcode.kernels.kalman import apply_gain, filter_means

RNG = np.random.default_rng(0)


def test_filter_means():
    (A, J, *P), (drift, expected), evidence = (
        RNG.normal(size=(4, 3, 3)),
        RNG.normal(size=(2, 3)),
        RNG.normal(size=(5, 3)),
    )
    predicted, innovations, means = expected.copy(), evidence.copy(), np.empty((5, 3))
    filter_means(A, drift, J, np.array(P), predicted, innovations, means)
    for t in range(5):
        np.testing.assert_allclose(innovations[t], evidence[t] - J @ expected)
        np.testing.assert_allclose(means[t], expected + P[min(t, 1)] @ innovations[t])
        expected = drift + A @ means[t]
    np.testing.assert_allclose(predicted, expected)


def test_apply_gain():
    states, offset, gain = RNG.normal(size=(50, 4)), RNG.normal(size=2), RNG.normal(size=(2, 3))
    apply_gain(states, offset, gain, np.array([[-1, 0.5], [1, 2]]), out := np.empty((50, 2)))
    m, speed = states[:, :2], states[:, 2].clip(-1, 1)
    terms = np.column_stack([np.ones(50), speed, np.linalg.norm(m, axis=1).clip(max=2)])
    np.testing.assert_allclose(out, offset + m * np.maximum(terms @ gain.T, 0))
