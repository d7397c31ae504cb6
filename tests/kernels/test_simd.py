import numba
import numpy as np
from scipy import sparse

from popcode.dynamics.sparse_chain import Factors
from popcode.kernels import simd
from popcode.kernels.sparse_chain import multiply


def compiled_map(function, values):
    @numba.njit
    def loop(values):
        out = np.empty_like(values)
        for i in range(len(values)):
            out[i] = function(values[i])
        return out

    return loop(values)


def test_exp_is_as_precise_as_its_argument():
    x = np.r_[np.random.default_rng(0).uniform(-708, 709, 50_000), np.linspace(-2, 2, 50_001)]
    error = np.abs(compiled_map(simd.exp, x) / np.exp(x) - 1)
    assert (error < 3e-15 + np.abs(x) * 2.3e-16).all()


def test_log_is_precise_over_its_range():
    x = np.r_[10 ** (np.random.default_rng(0).uniform(-307, 307, 50_000)), np.linspace(0.5, 2, 50_001)]
    np.testing.assert_allclose(compiled_map(simd.log, x), np.log(x), rtol=2e-15, atol=1e-16)


def test_diagonals_are_summed_as_their_plain_equation_says():
    rng = np.random.default_rng(0)
    matrices = [sparse.random_array((37, 37), density=0.2, rng=rng) for _ in range(2)]
    factors, values = Factors(matrices, repeats=2), rng.random(37)
    for best in None, True:
        room, expected = factors.room(), values
        room[0, simd.LANES : simd.LANES + 37] = values
        for matrix in 2 * matrices:
            expected = (np.max if best else np.sum)(expected[:, None] * matrix.toarray(), axis=0)
        row = multiply(factors.forward, room, best)
        np.testing.assert_allclose(room[row, simd.LANES : simd.LANES + 37], expected)


def test_the_edges_give_numbers():
    np.testing.assert_allclose(compiled_map(simd.exp, np.array([-np.inf, -1e300, -709, 0])), [0, 0, 0, 1])
    assert np.isfinite(compiled_map(simd.log, np.zeros(1))).all()
