from itertools import permutations

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from popcode import cross_validate
from popcode.io import arrays, read_samples, read_table
from popcode.io.disk_array import DiskArray

RNG = np.random.default_rng(0)
X = RNG.poisson(3, (40, 5))
SIDE = RNG.choice(["left", "right"], 40)
TABLE = pd.DataFrame(X).add_prefix("unit_").assign(side=SIDE)


def from_table(tmp_path, table, target="side", **options):
    table.to_csv(tmp_path / "table.csv", index=False)
    return read_samples(tmp_path / "table.csv", target, **options)


def test_labels_beside_the_neurons_are_left_out_with_a_reason(tmp_path):
    extra = {
        "trial": RNG.permutation(40),
        "n": np.arange(40),
        "code": (SIDE == "left") * 2 - 1,
        "licks1": np.arange(40) * 7 % 5,
        "pair": np.arange(40) // 2,
        "lick_count": RNG.poisson(4, 40),
        **{f"stim{k}": RNG.random(40) for k in range(3)},
        "remarks": "fine",
    }
    samples = from_table(tmp_path, TABLE.assign(**extra))
    np.testing.assert_array_equal(samples.X, X)
    assert samples.left_out == {
        "trial": "named like a label",
        "n": "counts the rows",
        "code": "repeats the target",
        "licks1": "not named like the neurons",
        "pair": "counts the rows",
        "lick_count": "not named like the neurons",
        **{f"stim{k}": "named like a label" for k in range(3)},
        "remarks": "not numbers",
    }


def test_neurons_with_names_of_their_own_are_kept(tmp_path):
    table = TABLE.set_axis(["AVAL", "AVAR", "RIM", "rate_x", "RT", "side"], axis=1)
    assert from_table(tmp_path, table).neurons == ["AVAL", "AVAR", "RIM", "rate_x"]
    assert from_table(tmp_path, table, neurons=["av*", "RT"]).neurons == ["AVAL", "AVAR", "RT"]


def test_a_narrow_table_with_an_id_and_a_time_is_not_a_list_of_spikes(tmp_path):
    assert from_table(tmp_path, TABLE.assign(id=3, time=RNG.random(40))).X.shape == (40, 5)


def test_a_missing_count_in_parquet_is_not_recorded(tmp_path):
    pytest.importorskip("pyarrow")
    table = TABLE.astype({"unit_0": "Int64", "side": "category"})
    table.loc[3, "unit_0"] = pd.NA
    table.to_parquet(tmp_path / "table.parquet")
    samples = read_samples(tmp_path / "table.parquet", "side")
    assert np.argwhere(samples.X.isna()).tolist() == [[3, 0]]


def test_the_bins_of_a_trial_are_grouped_and_timed(tmp_path):
    samples = from_table(tmp_path, TABLE.assign(Trial=np.arange(40) // 4, time=np.arange(40) % 4 * 0.05))
    assert samples.groups.tolist() == list(np.arange(40) // 4)
    assert samples.X.shape == (40, 5)
    assert from_table(tmp_path, TABLE.assign(time=np.arange(40) * 0.05)).duration == 0.05


def test_rows_are_selected_and_missing_targets_counted(tmp_path):
    table = TABLE.assign(ok=np.arange(40) % 2, side=[None, None, *SIDE[2:]])
    samples = from_table(tmp_path, table, where={"ok": "1"})
    np.testing.assert_array_equal(samples.X, X[3::2])
    assert "Left out 1 of 20 rows" in " ".join(samples.notes)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"target": "sid"}, "Did you mean 'side'"),
        ({}, {"target": None}, "--target"),
        ({}, {"where": {"side": "lfet"}}, "Did you mean 'left'"),
        ({}, {"window": (0, 1)}, "only for spike times"),
        ({"side": "left"}, {}, "always 'left'"),
        ({"unit_3": [1, np.inf, *X[2:, 3]]}, {}, "'unit_3' has infinity in row 2"),
        ({"unit_2": ["about 3", *X[1:, 2]]}, {}, "'unit_2' has 'about 3' in row 1"),
    ],
)
def test_a_mistake_is_named(tmp_path, change, options, message):
    with pytest.raises(ValueError, match=message):
        from_table(tmp_path, TABLE.assign(**change), **options)


def write_arrays(path, **named):
    if path.suffix == ".npz":
        np.savez(path, **named)
    elif path.suffix == ".mat":
        savemat(path, named)
    elif path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.update(named)
    else:
        path.mkdir()
        for name, values in named.items():
            np.save(path / name, values)
    return path


@pytest.mark.parametrize("name", ["a.npz", "a.mat", "a.h5", "folder"])
def test_arrays_with_the_usual_names_need_no_options(tmp_path, name):
    y, groups = RNG.random(40), np.arange(40) // 10
    samples = read_samples(write_arrays(tmp_path / name, X=X, y=y, groups=groups, duration=0.2, period=1))
    for ours, stored in [(samples.X, X), (samples.y, y), (samples.groups, groups)]:
        np.testing.assert_array_equal(ours, stored)
    assert (samples.duration, samples.period) == (0.2, 1)


def test_matlab_habits(tmp_path):
    velocity = np.vstack([RNG.random((2, 40)), np.zeros(40)])
    path = write_arrays(tmp_path / "a.mat", spikes=X.T, vel=velocity, time=np.arange(40) / 20, side=SIDE)
    samples = read_samples(path, "vel")
    np.testing.assert_array_equal(samples.X, X)
    np.testing.assert_array_equal(samples.y, velocity[:2].T)
    assert samples.duration == 0.05
    assert read_samples(path, "side").y.tolist() == SIDE.tolist()


@pytest.mark.parametrize("name", ["a.npz", "a.h5", "folder"])
@pytest.mark.parametrize("stored", [X, np.asfortranarray(X), X.T], ids=["rows", "fortran", "sideways"])
def test_a_large_array_stays_on_disk(tmp_path, monkeypatch, name, stored):
    monkeypatch.setattr(arrays, "LARGE_BYTES", 1000)
    y = np.where(np.arange(40) % 7, np.arange(40), np.nan)
    samples = read_samples(write_arrays(tmp_path / name, X=stored, y=y), neurons=[1, 4])
    expected = X[~np.isnan(y)][:, [1, 4]]
    assert isinstance(samples.X, DiskArray)
    assert samples.X.shape == expected.shape
    np.testing.assert_array_equal(samples.X, expected)
    np.testing.assert_array_equal(samples.X[3:11], expected[3:11])


def test_a_pickle_is_never_loaded(tmp_path):
    path = write_arrays(tmp_path / "a.npz", X=X, y=SIDE.astype(object), code=SIDE == "left")
    with pytest.raises(ValueError, match="pickled object"):
        read_samples(path)
    assert read_samples(path, "code").kind() == "classes"


def test_arrays_that_disagree_in_length(tmp_path):
    with pytest.raises(ValueError, match=r"40 rows, but 'y' has shape \(39,\)"):
        read_samples(write_arrays(tmp_path / "a.npz", X=X, y=SIDE[1:]))


def test_a_row_for_each_trial_and_unit_becomes_a_column_for_each_unit(tmp_path):
    wide = pd.DataFrame(X).assign(side=SIDE, time=np.arange(40) / 10)
    long = wide.melt(["side", "time"], var_name="neuron", value_name="count")
    long["area"] = np.where(long["neuron"] < 2, "V1", "LGN")
    samples = from_table(tmp_path, long[:-1])
    np.testing.assert_array_equal(samples.X, np.where(np.arange(200).reshape(40, 5) == 199, np.nan, X))
    assert (samples.y.tolist(), samples.duration) == (SIDE.tolist(), 0.1)
    with pytest.raises(ValueError, match="recorded together"):
        from_table(tmp_path, long.drop(columns="time"))


def test_the_usual_names_within_a_struct_or_group_need_no_options(tmp_path):
    y = RNG.random(40)
    savemat(tmp_path / "a.mat", {"data": {"X": X, "y": y, "period": 1, "duration": 0.2, "groups": []}})
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"counts": X, "day/X": h5py.SoftLink("/counts"), "day/y": y.astype(">f8")})
        file["day"].attrs["duration"], file["day/y"].attrs["period"] = 0.2, 1
    for name in ("a.mat", "a.h5"):
        samples = read_samples(tmp_path / name)
        np.testing.assert_array_equal(samples.X, X)
        assert (samples.y.tolist(), samples.duration, samples.period) == (y.tolist(), 0.2, 1)


@pytest.mark.parametrize("period", [np.nan, 0, []])
def test_placeholders_in_arrays_mean_none(tmp_path, monkeypatch, period):
    monkeypatch.setattr(arrays, "LARGE_BYTES", 1000)
    y = np.where(np.arange(40) < 3, "", SIDE).astype("S")
    samples = read_samples(write_arrays(tmp_path / "a.h5", X=X, y=y, period=period))
    assert (samples.y.tolist(), samples.period) == (SIDE[3:].tolist(), None)


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_trials_neurons_and_time_in_any_order(tmp_path, order):
    trains = RNG.poisson(1, (40, 5, 7))
    path = write_arrays(tmp_path / "a.npz", X=trains.transpose(order), y=SIDE, time=np.arange(7))
    np.testing.assert_array_equal(read_samples(path).X, trains.sum(axis=2))


def test_time_bins_are_not_neurons(tmp_path):
    path = write_arrays(tmp_path / "a.mat", raster=X, side=SIDE, t=np.arange(5))
    np.testing.assert_array_equal(read_samples(path, "side").X, X.sum(axis=1, keepdims=True))


def test_a_neuron_with_units_in_its_cells_is_named_and_not_dropped(tmp_path):
    rows = [f"{side},{k % 3} Hz,{k % 4},{k % 5}" for k, side in enumerate(10 * ["left", "right"])]
    (tmp_path / "rates.csv").write_text("\n".join(["side,unit_0,unit_1,unit_2", *rows]))
    with pytest.raises(ValueError, match="'unit_0' has '0 Hz' in row 1"):
        read_samples(tmp_path / "rates.csv", "side")


def test_an_array_on_disk_gives_rows_in_any_order_and_is_loaded_for_other_estimators(tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "LARGE_BYTES", 100)
    monkeypatch.setattr("popcode.io.disk_array.MOST_LOADED_BYTES", 100)
    X, y = np.arange(30_000.0).reshape(-1, 3) % 17, np.arange(10_000) % 2
    np.savez(tmp_path / "data.npz", X=X, y=y)
    stored = read_samples(tmp_path / "data.npz").X
    for rows in [5, 3, 9000, 4, -1, 4], y > 0:
        np.testing.assert_array_equal(stored[rows], X[rows])
    model = make_pipeline(FunctionTransformer(lambda x: x**0.5), GaussianNB())
    assert cross_validate(model, stored, y).to_dict() == cross_validate(model, X, y).to_dict()


def test_a_blank_row_among_nullable_integers_is_left_out(tmp_path):
    pytest.importorskip("pyarrow")
    pd.DataFrame({"a": [1, None, 3], "b": [4, None, 6]}, dtype="Int64").to_parquet(tmp_path / "table.parquet")
    assert read_table(tmp_path / "table.parquet").to_numpy().tolist() == [[1, 4], [3, 6]]


@pytest.mark.parametrize("pattern", ["ch_*", "ch*", "CH [0-9]"])
def test_a_pattern_catches_no_label(tmp_path, pattern):
    table = pd.DataFrame(X).add_prefix("ch_").assign(choice=(SIDE == "left") * 1, side=SIDE)
    assert from_table(tmp_path, table, neurons=pattern).neurons == [f"ch_{k}" for k in range(5)]


@pytest.mark.parametrize("prefix", ["unit_", "n", "V1_"])
@pytest.mark.parametrize(
    "extra",
    [["emg1", "emg2", "emg3"], ["lick_count_1"], [f"EMG_ch{k}" for k in range(9)]],
    ids=["emg", "licks", "many"],
)
def test_other_measurements_beside_the_neurons_are_left_out_and_named(tmp_path, prefix, extra):
    leaks = {name: (SIDE == "left") + RNG.random(40) for name in extra}
    samples = from_table(tmp_path, pd.DataFrame(X).add_prefix(prefix).assign(side=SIDE, **leaks))
    np.testing.assert_array_equal(samples.X, X)
    assert list(samples.left_out) == extra


def test_an_unknown_family_is_left_out_beside_units_and_named_beside_another(tmp_path):
    others = pd.DataFrame(X[::-1]).add_prefix("LGN_")
    assert list(from_table(tmp_path, TABLE.join(others)).left_out) == list(others)
    samples = from_table(tmp_path, pd.DataFrame(X).add_prefix("V1_").join(others).assign(side=SIDE))
    assert samples.X.shape == (40, 10) and "several names" in " ".join(samples.notes)


def test_a_rasters_times_before_zero_are_kept(tmp_path):
    bins = [f"time.{start}_{start + 1}" for start in range(-4, 9)]
    raster = pd.DataFrame(RNG.integers(0, 2, (40, 13)), columns=bins)
    table = raster.assign(**{"labels.side": SIDE, "site_info.channel": 3, "trial_number": range(40)})
    assert from_table(tmp_path, table).neurons == bins


@pytest.mark.parametrize("names", [[f"unit_{k}" for k in range(5)], list("abcde")])
def test_true_and_false_are_activity(tmp_path, names):
    table = pd.DataFrame(X > 2, columns=names).astype(object).assign(side=SIDE, correct=X[:, 0] > 1)
    table.iloc[3, 1] = None
    expected = np.where(np.arange(200).reshape(40, 5) == 16, np.nan, X > 2)
    np.testing.assert_array_equal(from_table(tmp_path, table).X, expected)


@pytest.mark.parametrize("saved", [pd.Series.reset_index, lambda sizes: sizes.reset_index(name="count")])
def test_a_long_table_without_its_zero_rows(tmp_path, saved):
    trial, unit = np.nonzero(X)
    spikes = pd.DataFrame(
        {"trial": trial, "side": SIDE[trial], "unit": unit, "area": np.where(unit < 2, "V1", "LGN")}
    )
    sizes = saved(spikes.loc[spikes.index.repeat(X[trial, unit])].groupby(list(spikes)).size())
    assert not X.all()
    np.testing.assert_array_equal(from_table(tmp_path, sizes).X, X)
    np.testing.assert_array_equal(from_table(tmp_path, sizes, absent="missing").X, np.where(X, X, np.nan))
    np.testing.assert_array_equal(from_table(tmp_path, sizes, neurons="V1").X, X[:, :2])


def test_a_clock_or_a_duration_in_milliseconds(tmp_path):
    assert from_table(tmp_path, TABLE.assign(time_ms=50 * np.arange(40))).duration == 0.05
    assert set(from_table(tmp_path, TABLE.assign(duration_ms=200)).duration) == {0.2}
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"X": X, "y": RNG.random(40), "duration": 200})
        file["duration"].attrs["units"], file["X"].attrs["units"] = "ms", "Hz"
    samples = read_samples(tmp_path / "a.h5")
    assert (samples.duration, samples.units) == (0.2, "hz")


def test_speed_from_the_position_in_a_table_or_in_arrays(tmp_path):
    x, time = np.interp(np.arange(40), [0, 10, 20, 39], [0, 10, 10, 29]), np.arange(40) / 2
    expected = [*range(10), *range(21, 40)]
    samples = from_table(tmp_path, TABLE.assign(time=time, x=0.6 * x, y=0.8 * x), where="speed>1.5")
    assert (samples.rows.tolist(), set(samples.groups)) == (expected, {0, 1})
    path = write_arrays(tmp_path / "a.npz", X=X, y=x, duration=0.5)
    assert read_samples(path, where="speed>1.5").rows.tolist() == expected


def test_neurons_in_an_array_are_chosen_by_area(tmp_path):
    path = write_arrays(tmp_path / "a.npz", X=X, y=SIDE, brain_area=["VISp", "CA1", "VISp", "CA1", "CA1"])
    np.testing.assert_array_equal(read_samples(path, neurons="VISp").X, X[:, [0, 2]])


def test_a_window_of_a_3d_array_and_axes_that_are_given(tmp_path):
    trains = RNG.poisson(1, (40, 5, 7))
    path = write_arrays(tmp_path / "a.npz", X=trains.transpose(0, 2, 1), y=SIDE)
    samples = read_samples(path, axes="trials,time,neurons", sample_rate=10, window=(0.3, 0.6))
    np.testing.assert_array_equal(samples.X, trains[:, :, 3:6].sum(axis=2))
    assert samples.duration == 0.3


def test_a_narrow_table_with_a_cell_id_and_a_size_is_not_long(tmp_path):
    assert from_table(tmp_path, TABLE.assign(cell_id=3, size=X[:, 0] + 1)).X.shape == (40, 5)
