import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special, stats
from threadpoolctl import threadpool_info

import popcode as pc


def poisson_job(seed, n_rows, n_neurons, n_points, mean):
    rng = np.random.default_rng(seed)
    rates = mean * (0.2 + rng.gamma(2, 0.4, (n_neurons, n_points)))
    X = rng.poisson(rates.T[rng.integers(n_points, size=n_rows)])
    decoder = pc.ContinuousDecoder.from_tuning_curves(rates, pc.Line(0, 1, n_points))
    return decoder, X, special.softmax(X @ np.log(rates) - rates.sum(axis=0), axis=1)


@given(
    st.integers(1, 700),
    st.integers(1, 40),
    st.sampled_from([2, 3, 8, 9, 33, 400]),
    st.sampled_from([0.02, 0.4, 9]),
)
def test_every_loop_gives_the_same_posterior(n_rows, n_neurons, n_points, mean):
    decoder, X, expected = poisson_job(n_rows, n_rows, n_neurons, n_points, mean)
    np.testing.assert_allclose(decoder.posterior(X).probability, expected, rtol=1e-9, atol=1e-300)


def read_only(X):
    X = X.astype(float)
    X.flags.writeable = False
    return X


@pytest.mark.parametrize(
    "convert",
    [
        np.uint8,
        np.float32,
        np.asfortranarray,
        np.ndarray.tolist,
        read_only,
        sparse.csr_array,
        sparse.coo_matrix,
    ],
)
def test_any_container_gives_the_same_posterior(convert):
    decoder, X, expected = poisson_job(0, 3000, 20, 120, 0.5)
    np.testing.assert_allclose(decoder.posterior(convert(X)).probability, expected, rtol=1e-9)


def test_the_likelihood_survives_underflow_and_a_reused_buffer():
    space = pc.Line(-50, 50, 101)
    pop = pc.Population(pc.GaussianTuning.tile(space, 40, amplitude=100, baseline=1))
    seconds = np.array([0.01, 5, 0.01, 5])
    X = pop.sample([0, 10, -20, 30], seconds, random_state=0).astype(float)
    expected = stats.poisson.logpmf(X[:, None], seconds[:, None, None] * pop.rates(space.points)).sum(axis=2)
    post = pc.ContinuousDecoder.from_population(pop, space, prior=np.linspace(1, 2, 101) / 151.5).posterior(
        X, seconds
    )
    X[:] = 0
    assert (post.probability[1] == 0).any()
    assert np.ptp(pickle.loads(pickle.dumps(post)).log_likelihood - expected, axis=1).max() < 1e-8


def test_predict_never_holds_the_posterior():
    decoder, X, _ = poisson_job(0, 100, 100, 100, 0.1)
    X = np.tile(X, (1000, 1))
    decoder.predict(X[:10])
    tracemalloc.start()
    decoder.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(X) * 100 / 2


def test_threads_share_a_decoder_and_leave_blas_as_it_was():
    decoder, X, expected = poisson_job(0, 5000, 30, 200, 2)
    before = [each["num_threads"] for each in threadpool_info()]
    with ThreadPoolExecutor(4) as pool:
        for post in pool.map(decoder.posterior, [X] * 8):
            np.testing.assert_allclose(post.probability, expected, rtol=1e-9)
    assert [each["num_threads"] for each in threadpool_info()] == before


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("backend", ["loky", "multiprocessing"])
def test_worker_processes_after_our_threads_have_run(backend):
    if backend == "multiprocessing" and "fork" not in multiprocessing.get_all_start_methods():
        pytest.skip("no fork here")
    decoder, X, _ = poisson_job(0, 5000, 30, 200, 2)
    expected = decoder.predict(X)
    for found in joblib.Parallel(2, backend=backend, timeout=120)([joblib.delayed(decoder.predict)(X)] * 2):
        np.testing.assert_allclose(found, expected, rtol=1e-12)


def test_a_posterior_beyond_memory_is_refused():
    decoder = pc.ContinuousDecoder.from_tuning_curves(np.ones((1, 10**6)), pc.Line(0, 1, 10**6))
    with pytest.raises(ValueError, match="coarser grid"):
        decoder.posterior(np.zeros((10**6, 1)))
