import h5py
import numpy as np
import pytest

import popcode as pc
from popcode.core import activity

SPACE = pc.Line(-30, 30, 31)


@pytest.fixture(scope="module")
def recording():
    rng = np.random.default_rng(0)
    y, seconds = rng.uniform(-30, 30, 6000), rng.choice([0.1, 0.2], 6000)
    X = pc.Population(pc.GaussianTuning.tile(SPACE, 12, baseline=1)).sample(y, seconds, random_state=0)
    return X, y, seconds, pc.ContinuousDecoder(SPACE).fit(X, y, duration=seconds)


def test_an_hdf5_data_set_is_read_in_blocks(recording, tmp_path, monkeypatch):
    X, y, seconds, expected = recording
    monkeypatch.setattr(activity, "BLOCK_CELLS", 12 * 700)
    with h5py.File(tmp_path / "counts.h5", "w") as file:
        stored = file.create_dataset("X", data=X.astype(np.uint8))
        decoder = pc.ContinuousDecoder(SPACE).fit(stored, y, duration=seconds)
        np.testing.assert_allclose(decoder.predict(stored, seconds), expected.predict(X, seconds), atol=1e-5)
        np.testing.assert_allclose(
            expected.posterior(stored).log_likelihood, expected.log_likelihood(X), atol=1e-9
        )


def test_a_dask_array_is_summed_in_chunks_and_decoded_lazily(recording):
    da = pytest.importorskip("dask.array")
    X, y, seconds, expected = recording
    chunked = da.from_array(X, chunks=(1100, 5))
    lazy = pc.ContinuousDecoder(SPACE).fit(chunked, y, duration=seconds).predict(chunked, seconds)
    assert isinstance(lazy, da.Array)
    np.testing.assert_allclose(lazy.compute(), expected.predict(X, seconds), atol=1e-5)
    sides = pc.DiscreteDecoder("poisson").fit(X, np.where(y < 0, "left", "right"))
    np.testing.assert_array_equal(sides.predict(chunked).compute(), sides.predict(X))
    np.testing.assert_allclose(sides.predict_proba(chunked).compute(), sides.predict_proba(X))


def test_pynapple_frames_are_matched_by_unit(recording):
    nap = pytest.importorskip("pynapple")
    X, y, _, _ = recording
    times, units = np.arange(len(y)) * 0.1, np.arange(12) * 3 + 1
    frame = nap.TsdFrame(t=times, d=X, columns=units)
    decoder = pc.ContinuousDecoder(SPACE, "poisson").fit(frame, nap.Tsd(t=times, d=y))
    backwards = nap.TsdFrame(t=times, d=X[:, ::-1], columns=units[::-1])
    np.testing.assert_array_equal(decoder.predict(backwards), decoder.predict(X))
