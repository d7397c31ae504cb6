"""However a Dask array's chunks fall among the runs, decoders of time bins give the result in memory."""

import numpy as np
import pytest
from sklearn.base import clone

import popcode as pc

da = pytest.importorskip("dask.array")

RNG = np.random.default_rng(0)
Y = np.sin(np.arange(900) / 9)
X = RNG.poisson(np.exp(Y[:, None] * RNG.normal(0, 0.7, 10))).astype(float)
X[RNG.random(X.shape) < 0.003] = np.nan
Y[[0, 1, 299, 300, 301, 650]] = np.nan
GROUPS = np.repeat(np.arange(6), [1, 60, 539, 100, 99, 101])
CHUNKS = [((100, 0, 200, 3, 297, 300), 10), (50, 4)]
SINGLE = pc.ContinuousDecoder(pc.Line(-1, 1, 21), "poisson", calibrate=False)
DECODERS = [
    pc.KalmanDecoder(),
    pc.KalmanDecoder(smooth=True),
    pc.LinearDecoder(5),
    pc.PopulationVectorDecoder(),
    pc.SequenceDecoder(SINGLE),
    pc.SequenceDecoder(SINGLE, pc.Switching({"slow": pc.RandomWalk(0.1), "fast": pc.RandomWalk(0.5)})),
]


@pytest.mark.parametrize("chunks", CHUNKS, ids=["uneven", "small"])
@pytest.mark.parametrize("decoder", DECODERS, ids=repr)
def test_fit_and_predict_do_not_depend_on_the_chunks(decoder, chunks):
    lazy, expected = da.from_array(X, chunks), clone(decoder).fit(X, Y, GROUPS)
    fitted = clone(decoder).fit(lazy, Y, GROUPS)
    estimates = fitted.predict(lazy, GROUPS)
    assert estimates.numblocks[0] > 1
    np.testing.assert_allclose(estimates.compute(), expected.predict(X, GROUPS), atol=1e-8)
    if hasattr(decoder, "posterior"):
        sd = fitted.predict(lazy, GROUPS, return_std=True)[1]
        np.testing.assert_allclose(sd.compute(), expected.posterior(X, GROUPS).sd, atol=1e-8)


@pytest.mark.parametrize("robust", [False, True])
def test_a_smoother_reads_each_chunk_of_one_long_run_twice_and_its_guard_once(robust):
    read = []

    def note(chunk, block_id=None):
        read.append(block_id)
        return chunk

    decoder = pc.KalmanDecoder(smooth=True, robust=robust).fit(X, Y)
    lazy = da.from_array(np.tile(X, (30, 1)), (5000, -1)).map_blocks(note, meta=X[:0])
    estimates = decoder.predict(lazy)
    assert not read
    estimates.compute()
    assert max(map(read.count, read)) <= 2 + robust


def test_groups_may_be_lazy_and_of_unknown_length():
    decoder, groups = pc.LinearDecoder(2).fit(X, Y), da.from_array(GROUPS, 100)
    np.testing.assert_array_equal(decoder.predict(X, groups[groups >= 0]), decoder.predict(X, GROUPS))
