import h5py
import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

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
            expected.posterior(stored, seconds).log_likelihood, expected.log_likelihood(X, seconds), atol=1e-9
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


class Counted:
    """An array on disk that counts the rows read from it."""

    def __init__(self, values):
        self.values, self.shape, self.dtype, self.ndim, self.n_read = values, values.shape, values.dtype, 2, 0

    def __getitem__(self, rows):
        self.n_read += len(part := self.values[rows])
        return part


@pytest.mark.parametrize(("late_change", "passes"), [(0, 1), (-3, 2), (1e7, 1)])
def test_a_fit_reads_once_unless_roots_need_another_origin(recording, monkeypatch, late_change, passes):
    monkeypatch.setattr(activity, "BLOCK_CELLS", 12 * 700)
    X, y = recording[0] + late_change * (np.arange(6000) > 3000)[:, None], recording[1] > 0
    decoder = pc.DiscreteDecoder(cv=3, robust=False).fit(stored := Counted(X), y)
    assert stored.n_read == passes * 6000
    decoder.set_params(robust=True).fit(stored := Counted(X), y)
    assert stored.n_read < (passes + 1.25) * 6000  # the guards' pass, and the rows that set their scale
    np.testing.assert_allclose(
        decoder.predict_proba(X), pc.DiscreteDecoder(cv=3).fit(X, y).predict_proba(X), atol=1e-6
    )


def test_a_neuron_that_appears_late_with_a_large_offset_keeps_its_variance(recording, monkeypatch):
    monkeypatch.setattr(activity, "BLOCK_CELLS", 12 * 700)
    X, y = recording[0] + 1e9, recording[1] > 0
    X[:2000, 0] = np.nan
    decoder = pc.DiscreteDecoder("gaussian", shrinkage=0, calibrate=False)
    expected = decoder.fit(X - 1e9, y).predict_proba(X - 1e9)
    np.testing.assert_allclose(decoder.fit(Counted(X), y).predict_proba(X), expected, atol=1e-5)
    decoder.fit(X[:100], y[:100]).partial_fit(X[100:], y[100:])
    np.testing.assert_allclose(decoder.predict_proba(X), expected, atol=1e-5)


def test_small_batches_keep_the_sample_that_one_fit_would(recording):
    X, y = recording[0] - 2.0, recording[1] > 0
    whole, stepwise = (pc.DiscreteDecoder("gaussian", shrinkage=0, calibrate=False) for _ in range(2))
    for rows in np.array_split(np.arange(6000), 130):
        stepwise.partial_fit(X[rows], y[rows], classes=[False, True])
    np.testing.assert_array_equal(stepwise.training_.sample.rates, whole.fit(X, y).training_.sample.rates)
    np.testing.assert_allclose(
        stepwise.predict_proba(X), GaussianNB(var_smoothing=0).fit(X, y).predict_proba(X)
    )


def test_plain_batches_can_be_saved_and_then_calibrated(recording, tmp_path):
    X, y = recording[0][:300], recording[1][:300] > 0
    decoder = pc.DiscreteDecoder("poisson", shrinkage=1, calibrate=False)
    for start in (0, 100):
        decoder.partial_fit(X[start : start + 100], y[start : start + 100])
    pc.save(decoder, tmp_path / "model.h5", keep_rows=True)
    with h5py.File(tmp_path / "model.h5") as file:
        assert len(file["model/training_/sample/rates"]) == 200
    resumed = pc.load(tmp_path / "model.h5").set_params(calibrate=True).partial_fit(X[200:], y[200:])
    np.testing.assert_allclose(
        resumed.predict_proba(X), pc.DiscreteDecoder("poisson", shrinkage=1).fit(X, y).predict_proba(X)
    )


def test_a_masked_dask_array_keeps_its_mask(recording):
    da = pytest.importorskip("dask.array")
    X, y = recording[0][:900], recording[1][:900]
    mask = np.random.default_rng(0).random(X.shape) < 0.1
    masked, gaps = (
        da.from_array(np.ma.array(X, mask=mask), (400, 5), asarray=False),
        np.where(mask, np.nan, X),
    )
    for decoder in pc.ContinuousDecoder(SPACE, "poisson"), pc.LinearDecoder():
        expected = decoder.fit(gaps, y).predict(gaps)
        np.testing.assert_allclose(decoder.fit(masked, y).predict(masked).compute(), expected, atol=1e-5)
