"""What holds for each decoder of movement."""

import h5py
import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import KFold, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import popcode as pc

DECODERS = [
    pc.MovementDecoder(),
    pc.KalmanDecoder(),
    pc.LinearDecoder(),
    pc.PopulationVectorDecoder(),
    pc.LinearDecoder(2),
]
RNG = np.random.default_rng(0)
Y = np.sin(np.arange(600)[:, None] / [5, 7.3])
X = RNG.poisson(np.exp(Y @ RNG.normal(0, 0.5, (2, 20))))
GROUPS = np.arange(600) // 150


@pytest.fixture(scope="module", params=DECODERS, ids=repr)
def fitted(request):
    return clone(request.param).fit(X, Y, GROUPS)


def excused(decoder):
    checks = ["check_methods_sample_order_invariance", "check_methods_subset_invariance"]
    has_memory = isinstance(decoder, pc.KalmanDecoder | pc.MovementDecoder)
    return dict.fromkeys(checks if has_memory else [], "rows are consecutive time bins")


@parametrize_with_checks(DECODERS[:4], expected_failed_checks=excused)
def test_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)


def test_a_stream_gives_the_batch_result_for_any_chunking(fitted):
    gappy = np.where(np.random.default_rng(1).random(X.shape) < 0.002, np.nan, X)
    live, expected = fitted.stream(), fitted.predict(gappy)
    np.testing.assert_allclose([live.step(x) for x in gappy], expected, atol=1e-12)
    live.reset()
    parts = [live.step(part) for part in np.split(gappy, [1, 1, 8, 300])]
    np.testing.assert_allclose(np.concatenate(parts), expected, atol=1e-12)


def test_neither_runs_nor_the_future_leak(fitted):
    together = fitted.predict(X, groups=GROUPS % 2)
    np.testing.assert_allclose(together[300:400], fitted.predict(X[300:400]), atol=1e-12)


def test_groups_are_routed(fitted):
    with sklearn.config_context(enable_metadata_routing=True):
        scores = cross_val_score(fitted, X, Y, cv=KFold(2), params={"groups": GROUPS})
    second = clone(fitted).fit(X[:300], Y[:300], GROUPS[:300]).score(X[300:], Y[300:], groups=GROUPS[300:])
    assert scores[1] == pytest.approx(second)
    assert second > 0.5


def test_every_kind_of_array_gives_the_same_result(fitted, tmp_path, monkeypatch):
    dask_array = pytest.importorskip("dask.array")
    monkeypatch.setattr("popcode.core.activity.BLOCK_CELLS", 2000)
    monkeypatch.setattr("popcode.decoding.motor.base.chunk_rows", lambda n_neurons: 31)
    expected = fitted.predict(X, GROUPS)
    with h5py.File(tmp_path / "x.h5", "w") as file:
        lazy = dask_array.from_array(X, chunks=(170, 12))
        shifted = np.asfortranarray(X + 1e6, np.float32)
        for kind in (file.create_dataset("X", data=X), lazy, sparse.csr_array(X), shifted, X * 50.0):
            result = clone(fitted).fit(kind, Y, GROUPS).predict(kind, GROUPS)
            assert isinstance(result, dask_array.Array) == (kind is lazy)
            np.testing.assert_allclose(result, expected, atol=1e-6)


@pytest.mark.parametrize("layout", [sparse.csr_array, np.asfortranarray])
@pytest.mark.parametrize("value", [1.0, np.nan])
def test_layouts_that_are_not_converted_give_the_same_result(fitted, layout, value):
    values = np.where(X == 7, value, X)
    np.testing.assert_allclose(fitted.predict(layout(values)), fitted.predict(values), atol=1e-9)


def test_columns_are_matched_by_label(fitted):
    table = pd.DataFrame(X, columns=np.arange(20) + 100)
    decoder, expected = clone(fitted).fit(table, Y, GROUPS), fitted.predict(X)
    np.testing.assert_allclose(decoder.predict(table.iloc[:, ::-1]), expected, atol=1e-9)
    np.testing.assert_allclose(decoder.stream().step(table.iloc[0, ::-1]), expected[0], atol=1e-9)


def test_silent_duplicated_and_missing_channels_do_little_harm(fitted):
    once = np.arange(600) == 77
    extra = np.column_stack([X, X[:, 0], 0 * once, once, np.full(600, 0.1), np.full(600, np.nan)])
    extra[:200, 3] = np.nan
    decoder = clone(fitted).fit(extra, Y, GROUPS)
    extra[::7, -4:] = 1
    extra[100:, 5] = np.nan
    assert decoder.score(extra, Y) > fitted.score(X, Y) - 0.06
    assert np.abs(decoder.predict(np.full((50, 25), np.nan))).max() < 1.5


def test_nothing_to_learn_from_gives_about_the_mean(fitted):
    np.testing.assert_allclose(clone(fitted).fit(0 * X, Y).predict(X[:200]), 0, atol=0.3)
    np.testing.assert_allclose(clone(fitted).fit(X, np.full(600, 3.0)).predict(X), 3, atol=1e-6)


def test_bins_with_lost_tracking_are_left_out(fitted):
    lost = Y.copy()
    lost[200:260] = lost[::40] = np.nan
    decoder = clone(fitted).fit(X, lost, GROUPS)
    assert decoder.n_without_target_ == np.isnan(lost[:, 0]).sum()
    assert decoder.score(X, lost) == pytest.approx(fitted.score(X, Y), abs=0.03)


def test_a_saved_decoder_decodes_the_same(fitted, tmp_path):
    pc.save(fitted, tmp_path / "model.h5")
    np.testing.assert_array_equal(pc.load(tmp_path / "model.h5").predict(X), fitted.predict(X))


@pytest.mark.parametrize(
    ("decoder", "y", "message"),
    [
        (pc.KalmanDecoder(lead="early"), Y, "lead, if not a number, must be one of 'auto'"),
        (pc.KalmanDecoder(lead=500), Y, "at most 128"),
        (pc.KalmanDecoder(smooth="yes"), Y, "True or False"),
        (pc.KalmanDecoder(), np.ones((600, 33)), "32 dimensions"),
        (pc.KalmanDecoder(), Y[1:], "each of the 600 rows"),
        (pc.LinearDecoder(-1), Y, "history must be a whole number"),
        (pc.LinearDecoder(10**6), Y, "too many weights"),
        (pc.LinearDecoder(alpha=-1), Y, "alpha must be"),
        (pc.PopulationVectorDecoder(360), Y, "one angle a row"),
    ],
)
def test_bad_settings_are_refused(decoder, y, message):
    with pytest.raises(ValueError, match=message):
        decoder.fit(X, y)


def test_infinite_activity_is_refused(fitted):
    with pytest.raises(ValueError, match="infinity"):
        fitted.predict(np.where(X == 3, np.inf, X))
