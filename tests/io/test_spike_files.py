from datetime import UTC, datetime

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import popcode as pc
from popcode.io import read_recording, read_samples


def trains(spikes):
    return {unit: spikes.times(unit).tolist() for unit in spikes.units.tolist()}


@pytest.fixture(scope="module")
def nwb_bytes(tmp_path_factory):
    pynwb = pytest.importorskip("pynwb")
    file = pynwb.NWBFile("a test", "test", datetime(2020, 1, 1, tzinfo=UTC))
    file.add_unit_column("quality", "the sorter's verdict")
    file.add_unit(id=6, spike_times=[1.5, 0.5], obs_intervals=[[0.0, 2.0]], quality="good")
    file.add_unit(id=191, spike_times=[], obs_intervals=[[0.0, 9.0]], quality="noise")
    file.add_unit(id=206, spike_times=[0.3, 5.5], obs_intervals=[[0.0, 9.0]], quality="good")
    file.add_invalid_time_interval(4.2, 4.4)
    flashes = file.create_time_intervals("flashes", "stimuli")
    flashes.add_column("color", "its color")
    for start, color in enumerate(["grün", "rot"]):
        flashes.add_row(start_time=float(start), stop_time=start + 1.0, color=color, tags=["a", "b"])
    file.add_acquisition(
        pynwb.TimeSeries(name="lever", data=[100, 200], unit="m", conversion=0.01, offset=-1.0, rate=0.5)
    )
    heading = pynwb.behavior.SpatialSeries(
        name="heading", data=[350.0, 30.0], timestamps=[0.1, 0.2], reference_frame="north", unit="degrees"
    )
    file.create_processing_module("behavior", "tracking").add(pynwb.behavior.CompassDirection(heading))
    path = tmp_path_factory.mktemp("nwb") / "session.nwb"
    with pynwb.NWBHDF5IO(path, "w") as io:
        io.write(file)
    return path.read_bytes()


@pytest.fixture
def nwb(nwb_bytes, tmp_path):
    (tmp_path / "session.nwb").write_bytes(nwb_bytes)
    return tmp_path / "session.nwb"


@pytest.fixture
def phy(tmp_path):
    np.save(tmp_path / "spike_times.npy", np.array([[300], [30_000 * 3600 * 41], [600]], dtype=np.uint64))
    np.save(tmp_path / "spike_clusters.npy", [7, 9, 7])
    np.save(tmp_path / "spike_templates.npy", [0, 0, 0])
    (tmp_path / "params.py").write_bytes(b"raise SystemExit\r\nsample_rate = 30000.\r\n")
    (tmp_path / "cluster_group.tsv").write_text("cluster_id\tKSLabel\n9\tgood\n")
    return tmp_path


def test_nwb_units_with_their_observed_and_invalid_times(nwb):
    spikes = pc.read_spikes(nwb)
    assert trains(spikes) == {6: [0.5, 1.5], 191: [], 206: [0.3, 5.5]}
    counts = spikes.count(range(6), range(1, 7)).T
    np.testing.assert_array_equal(counts[[0, 2]], [[1, 1] + [np.nan] * 4, [1, 0, 0, 0, np.nan, 1]])


def test_nwb_intervals_and_series_in_physical_units(nwb):
    recording = read_recording(nwb)
    assert recording.table()[["color", "tags"]].to_numpy().tolist() == [["grün", "a,b"], ["rot", "a,b"]]
    lever = recording.signal("lever")
    assert (lever.times.tolist(), lever.values.tolist()) == ([0, 2], [0, 1])
    np.testing.assert_allclose(recording.signal("heading").average(0, 1), 10)


def test_nwb_under_another_suffix(nwb):
    assert pc.read_spikes(nwb.rename(nwb.with_suffix(".h5"))).units.tolist() == [6, 191, 206]


def test_units_labeled_noise_are_left_out_openly(nwb):
    samples = read_samples(nwb, "color")
    assert (samples.neurons, samples.left_out) == ([6, 206], {191: "labeled noise"})
    assert read_samples(nwb, "color", neurons=["good", "2*"]).neurons == [206]


@pytest.mark.parametrize(
    ("index", "cause"), [([2, 2, 9], "ends at 9"), ([2, 2, 3], "ends at 3"), ([3, 2, 4], "runs backward")]
)
def test_a_damaged_nwb_index(nwb, index, cause):
    with h5py.File(nwb, "r+") as file:
        file["units/spike_times_index"][:] = index
    with pytest.raises(ValueError, match=f"session.nwb.*spike_times_index {cause}"):
        pc.read_spikes(nwb)


def test_phy_takes_curated_clusters_and_neither_runs_nor_writes(phy):
    before = sorted(phy.iterdir())
    spikes = pc.read_spikes(phy)
    assert trains(spikes) == {7: [0.01, 0.02], 9: [3600 * 41]}
    assert spikes.info["group"].tolist() == ["unsorted", "good"]
    assert sorted(phy.iterdir()) == before


def test_phy_without_curation_or_a_rate(phy):
    (phy / "spike_clusters.npy").unlink()
    (phy / "params.py").unlink()
    with pytest.raises(ValueError, match="--sample-rate"):
        pc.read_spikes(phy)
    assert pc.read_spikes(phy, sample_rate=300).times(0)[:2].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("clusters", "cause"), [([7, 9], "3 spike times, but 2"), (np.array([7, 9, 7], dtype=object), "pickle")]
)
def test_phy_with_bad_clusters(phy, clusters, cause):
    np.save(phy / "spike_clusters.npy", clusters)
    with pytest.raises(ValueError, match=cause):
        pc.read_spikes(phy)


@pytest.mark.parametrize("cells", [[[0.1, 0.2], [], [0.3]], [[0.1], [0.2]], [[0.1, 0.2]]])
def test_matlab_cells_survive_squeezing(tmp_path, cells):
    stored = np.empty(len(cells), dtype=object)
    for unit, times in enumerate(cells):
        stored[unit] = np.array(times)
    savemat(tmp_path / "cells.mat", {"session": {"spike_times": stored, "depth": [1.0, 2.0]}})
    assert trains(pc.read_spikes(tmp_path / "cells.mat")) == dict(enumerate(cells))


def test_a_vector_of_times_beside_a_vector_of_units(tmp_path):
    savemat(tmp_path / "sorted.mat", {"sp": {"st": [0.1, 0.2, 0.3], "clu": [5.0, 2.0, 5.0]}})
    assert trains(pc.read_spikes(tmp_path / "sorted.mat")) == {2: [0.2], 5: [0.1, 0.3]}


@pytest.mark.parametrize(
    "text",
    [
        "unit,time\n3,0.5\n7,1.25\n3,2\n",
        "Spike Time (ms);Cluster ID\n500;3\n1250,0;7\n2000;3\n",
        "neuron,time\n,ms\n3,500\n7,1250\n3,2000\n",
        "0.5 3\n1.25 7\n2.0 3\n",
        "3\t0.5\n7\t1.25\n3\t2\n",
    ],
)
def test_tables_of_spikes(tmp_path, text):
    (tmp_path / "spikes.csv").write_text(text)
    assert trains(pc.read_spikes(tmp_path / "spikes.csv")) == {3: [0.5, 2], 7: [1.25]}


def test_times_that_restart_in_each_trial(tmp_path):
    rows = [
        "trial,side,unit,time",
        "1,left,3,-0.2",
        "1,left,3,0.1",
        "1,left,7,0.9",
        "2,right,3,0.2",
        "2,right,3,0.3",
    ]
    (tmp_path / "spikes.csv").write_text("\n".join(rows))
    samples = read_samples(tmp_path / "spikes.csv", "side", window=(0, 1))
    assert (samples.X.to_numpy().tolist(), samples.y.tolist()) == ([[1, 1], [2, 0]], ["left", "right"])


def test_ids_that_repeat_across_populations_are_different_units(tmp_path):
    (tmp_path / "spikes.csv").write_text("timestamps population node_ids\n100 v1 0\n200 lgn 0\n300 v1 1\n")
    spikes = pc.read_spikes(tmp_path / "spikes.csv", time_unit="ms")
    assert trains(spikes) == {"lgn/0": [0.2], "v1/0": [0.1], "v1/1": [0.3]}
    assert "Took them as seconds" in " ".join(read_recording(tmp_path / "spikes.csv").notes)


@pytest.mark.parametrize(
    ("name", "n_units", "n_spikes"),
    [
        ("files/licking.nwb", 4, 34_057),
        ("files/three_units.nwb", 3, 21_354),
        ("files/observed_intervals.nwb", 2, 6),
        ("files/phy", 62, 314),
        ("files/cell_explorer_v73.mat", 1, 256),
        ("files/spike_times_spaces.csv", 14, 124),
        ("originals/spikes.mat", 37, 28_829),
    ],
)
def test_real_files(shared_data, name, n_units, n_spikes):
    spikes = pc.read_spikes(shared_data / name)
    assert (len(spikes.units), spikes.n_spikes) == (n_units, n_spikes)


def test_real_details(shared_data):
    files = shared_data / "files"
    phy = pc.read_spikes(files / "phy")
    assert (phy.span, phy.select(group="good").units.tolist()) == ((0.04024, 11.93612), [4])
    observed = pc.read_spikes(files / "observed_intervals.nwb").observed
    assert [own.tolist() for own in observed] == [[[0, 1], [2, 3]], [[2, 5], [6, 7]]]
    binned = read_samples(files / "binned_trials.mat", "direction")
    assert (binned.X.shape, binned.X.sum()) == ((50, 1), 4696)
    with pytest.raises(ValueError, match=r"version_1\.nwb.*NWB 1"):
        pc.read_spikes(files / "version_1.nwb")


@pytest.mark.filterwarnings(
    "ignore::UserWarning", "ignore::DeprecationWarning"
)  # pynwb's, about the older schemas in these files
@pytest.mark.parametrize("name", ["licking.nwb", "three_units.nwb"])
def test_real_nwb_equals_pynwb(shared_data, name):
    pynwb = pytest.importorskip("pynwb")
    recording = read_recording(shared_data / "files" / name)
    with pynwb.NWBHDF5IO(shared_data / "files" / name) as io:
        file = io.read()
        expected = {unit: sorted(file.units["spike_times"][row]) for row, unit in enumerate(file.units.id[:])}
        assert trains(recording.spikes) == expected
        for title, table in file.intervals.items():
            ours, theirs = (
                each.drop(columns="tags", errors="ignore") for each in (recording.table(title), table[:])
            )
            pd.testing.assert_frame_equal(ours, theirs, check_dtype=False, check_index_type=False)


@pytest.mark.parametrize(
    "stored",
    [
        {"spike_times": [1.0, 2.0, 3.0], "ids": [6, 191, 6]},
        {"spike_times": [1.0, 2.0, 3.0], "unit_ids": [6, 191], "spike_clusters": [6, 191, 6]},
        {"spike_times": [100, 200, 300], "spike_clusters": [6, 191, 6], "sample_rate": 100.0},
        {"spike_times": [1.0, 3.0, 2.0], "spike_times_index": [2, 3], "id": [6, 191]},
        {"sorted": np.array([[1.0, 3.0], [2.0]], dtype=object), "cluID": [6, 191]},
    ],
)
def test_units_keep_their_ids_in_any_layout_of_arrays(tmp_path, stored):
    savemat(tmp_path / "a.mat", stored)
    assert trains(pc.read_spikes(tmp_path / "a.mat")) == {6: [1, 3], 191: [2]}


def test_ids_that_repeat_at_any_level_are_told_apart(tmp_path):
    (tmp_path / "a.csv").write_text("probe,shank,unit,time\n0,1,1,0.5\n0,2,1,0.6\n1,2,1,0.7\n")
    assert pc.read_spikes(tmp_path / "a.csv").units.tolist() == ["0/1/1", "0/2/1", "1/2/1"]


def test_a_stated_unit_of_time_is_never_overlooked(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("unit,time in milliseconds\n1,1500\n")
    assert trains(pc.read_spikes(path)) == {1: [1.5]}
    with pytest.raises(ValueError, match="is in milliseconds, but"):
        pc.read_spikes(path, time_unit="s")
    path.write_text("unit,time\n-,(min)\n1,1.5\n1,2.5\n")
    with pytest.raises(ValueError, match="is in min"):
        pc.read_spikes(path)


def test_decimal_unit_ids_never_merge(tmp_path):
    (tmp_path / "spikes.csv").write_text("unit,time\n" + "".join(f"1.{k},{k}.5\n" for k in range(1, 11)))
    assert trains(pc.read_spikes(tmp_path / "spikes.csv")) == {f"1.{k}": [k + 0.5] for k in range(1, 11)}
    pd.read_csv(tmp_path / "spikes.csv").to_csv(tmp_path / "resaved.csv", index=False)
    with pytest.raises(ValueError, match="would merge"):
        pc.read_spikes(tmp_path / "resaved.csv")


def test_an_hdf5_attribute_gives_the_unit_of_time(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"sorted/spike_times": [500.0, 1250.0], "sorted/unit_ids": [3, 7]})
        file["sorted/spike_times"].attrs["units"] = "ms"
    assert trains(pc.read_spikes(tmp_path / "a.h5")) == {3: [0.5], 7: [1.25]}
    for option in ({"time_unit": "s"}, {"sample_rate": 30_000}):
        with pytest.raises(ValueError, match="is in ms"):
            pc.read_spikes(tmp_path / "a.h5", **option)


@pytest.mark.parametrize(("unit", "seconds"), [("ms", 0.5), (None, 0.5), ("s", 500)])
def test_sonata_has_every_population_and_is_in_ms_by_default(tmp_path, unit, seconds):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for population in ("v1", "lgn"):
            file[f"spikes/{population}/node_ids"] = [0, 1]
            times = file.create_dataset(f"spikes/{population}/timestamps", data=[500.0, 500.0])
            times.attrs.update({"units": unit} if unit else {})
    spikes = pc.read_spikes(tmp_path / "a.h5")
    assert trains(spikes) == {unit: [seconds] for unit in ("lgn/0", "lgn/1", "v1/0", "v1/1")}
    assert spikes.areas["v1/1"] == "v1"


def test_a_saved_tsgroup_is_as_it_was_in_memory(tmp_path):
    nap = pytest.importorskip("pynapple")
    support = nap.IntervalSet([0, 4], [2, 6])
    times = {3: [0.5, 4.5], 8: [], 11: [1.5, 5.0]}
    group = nap.TsGroup(
        {unit: nap.Ts(np.array(own), time_support=support) for unit, own in times.items()}, support
    )
    group.save(tmp_path / "group.npz")
    spikes, in_memory = pc.read_spikes(tmp_path / "group.npz"), pc.Spikes.from_pynapple(group)
    assert trains(spikes) == times
    pd.testing.assert_frame_equal(spikes.bin(1, 0, 6), in_memory.bin(1, 0, 6))
    np.testing.assert_array_equal(spikes.bin(1, 0, 6)[8], [0, 0, np.nan, np.nan, 0, 0])


@pytest.mark.parametrize(
    ("name", "separator"),
    [("cluster_groups.csv", "\t"), ("cluster_groups.csv", ","), ("cluster_info.tsv", "\t")],
)
def test_a_curators_labels_count_in_any_of_phys_files(phy, name, separator):
    (phy / name).write_text("cluster_id,group\n7,good\n9,noise\n".replace(",", separator))
    assert read_recording(phy).select().left_out == {9: "labeled noise"}


def test_phy_takes_no_unit_of_time(phy):
    with pytest.raises(ValueError, match="--time-unit can't be set for Phy"):
        pc.read_spikes(phy, time_unit="ms")


TRIAL_TIMES = [
    [0.1, 0.25, 0.4, 0.8],
    [0.5],
    [],
    [0.05, 0.3, 0.35, 0.6, 0.7, 0.9],
    [0.2, 0.45, 0.95],
    [0.15, 0.55],
]
SIDES = ["left", "right", "right", "left", "left", "right"]


def ragged(header, labels, separator=",", pad=0):
    rows = [[*label, *map(str, own)] for label, own in zip(labels, TRIAL_TIMES, strict=True)]
    return "\n".join([*header, *(separator.join(row + [""] * (pad - len(row))) for row in rows)]) + "\n"


RAGGED = {
    "one name": ragged(["side,spike_times"], zip(SIDES)),
    "numbered trials": ragged(["Mouse 3", "trial,side,spikes"], zip("123456", SIDES, strict=True)),
    "padded by a spreadsheet": ragged(["side,t1,t2,t3,t4,t5,t6"], zip(SIDES), pad=7),
    "semicolons": ragged(["side;spike times"], zip(SIDES), ";").replace(".", ","),
    "remarks": ragged(["side,spike_times", "# exported today"], zip(SIDES)),
    "tabs": ragged(["side\tspike_times"], zip(SIDES), "\t"),
    "from lists": pd.DataFrame(map(dict, map(enumerate, TRIAL_TIMES)), pd.Index(SIDES, name="side")).to_csv(),
    "lists in a cell": pd.DataFrame({"side": SIDES, "spike_times": TRIAL_TIMES}).to_csv(index=False),
    "spaces in a cell": ragged(["side,spike_times"], zip(map("{},".format, SIDES)), " "),
    "no header": ragged([], zip(SIDES)),
}


@pytest.mark.parametrize("name", RAGGED)
def test_a_row_of_spike_times_for_each_trial(tmp_path, name):
    (tmp_path / "a.csv").write_text(RAGGED[name])
    target = "0" if name == "no header" else "side"
    samples = read_samples(tmp_path / "a.csv", target)
    assert (samples.X[0].tolist(), samples.y.tolist()) == (list(map(len, TRIAL_TIMES)), SIDES)
    assert read_samples(tmp_path / "a.csv", target, window=(0.5, 1)).X[0].tolist() == [1, 1, 0, 3, 1, 1]


def test_rows_of_times_with_no_labels_are_units_unless_said_otherwise(tmp_path):
    (tmp_path / "a.csv").write_text(ragged([], [()] * 6))
    pd.DataFrame({"side": SIDES}).to_csv(tmp_path / "trials.csv", index=False)
    assert trains(pc.read_spikes(tmp_path / "a.csv")) == dict(enumerate(TRIAL_TIMES))
    samples = read_samples(tmp_path / "a.csv", "side", axes="trials", trials=tmp_path / "trials.csv")
    assert (samples.X[0].tolist(), samples.y.tolist()) == (list(map(len, TRIAL_TIMES)), SIDES)


def test_trials_whose_events_rise_are_no_spike_times(tmp_path):
    rows = [f"{k},{k}.2,{k}.5" + f",{k}.9" * (k % 2) + "," * (1 - k % 2) for k in range(20)]
    (tmp_path / "a.csv").write_text("\n".join(["start,cue,go,reward", *rows]))
    assert pc.io.read_table(tmp_path / "a.csv").shape == (20, 4)


def test_a_trials_own_events_count_from_its_zero(tmp_path):
    (tmp_path / "a.csv").write_text(
        "trial,side,go,unit,time\n1,l,0.1,3,0.15\n1,l,0.1,3,0.6\n2,r,0.5,3,0.2\n2,r,0.5,3,0.9\n"
    )
    assert read_samples(tmp_path / "a.csv", "side", align="go", window=(0, 0.2)).X[3].tolist() == [1, 0]


def test_trials_and_behavior_are_in_the_unit_that_they_state(tmp_path):
    (tmp_path / "spikes.csv").write_text("unit,area,time\n1,CA1,0.1\n1,CA1,1.2\n2,V1,1.3\n1,CA1,1.9\n")
    (tmp_path / "trials.csv").write_text("start_ms,stop (ms),side\n0,1000,l\n1000,2000,r\n")
    (tmp_path / "path.csv").write_text("time,x\nms,cm\n" + "".join(f"{100 * k},{k}\n" for k in range(21)))
    options = {"trials": tmp_path / "trials.csv", "behavior": tmp_path / "path.csv", "neurons": "CA1"}
    samples = read_samples(tmp_path / "spikes.csv", "x", window=(0, 1), **options)
    assert (samples.X.to_dict("list"), samples.y.tolist()) == ({1: [1, 2]}, [4.5, 14.5])
