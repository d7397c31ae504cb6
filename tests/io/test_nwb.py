import h5py
import numpy as np
import pandas as pd
import pynwb
import pytest
from hdmf.build import BuildManager
from hdmf.common import EnumData
from hypothesis import given, settings
from hypothesis import strategies as st
from pynwb.behavior import CompassDirection, Position, SpatialSeries

import popcode as pc
from popcode.io import read_recording, read_samples

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore:.*positional arguments")]

STEADY = {1: np.arange(0, 20, 0.05)}
TRIALS = pd.DataFrame(
    {"start_time": np.arange(10.0), "stop_time": np.arange(10.0) + 1, "side": ["l", "r"] * 5}
)
TIMES = np.arange(0, 20, 0.02)


def trains(spikes):
    return {unit: spikes.times(unit).tolist() for unit in spikes.units.tolist()}


def units_table(name, ids):
    table = pynwb.misc.Units(name=name)
    for unit in ids:
        table.add_unit(id=unit, spike_times=[unit + len(ids) / 10])
    return table


def with_electrodes(file, locations):
    group = file.create_electrode_group("shank", "a shank", "cortex", file.create_device("probe"))
    for at, location in enumerate(locations):
        file.add_electrode(id=100 + at, group=group, location=location)
    return group


@settings(max_examples=6)
@given(seed=st.integers(0, 999))
def test_a_random_file_gives_back_every_unit_trial_and_time(new_nwb, write_nwb, tmp_path_factory, seed):
    rng = np.random.default_rng(seed)
    ids = rng.choice(500, rng.integers(1, 6), replace=False).tolist()
    written = {unit: np.sort(rng.uniform(-5, 1e5, rng.choice([0, 1, 300]))).tolist() for unit in ids}
    starts = rng.uniform(0, 99, rng.integers(1, 9))
    trials = pd.DataFrame(
        {"start_time": starts, "stop_time": starts + 1, "cue": rng.choice(["ü", "b"], len(starts))}
    )
    file = new_nwb(written | {999: [1.0]}, trials)
    times, path = np.sort(rng.uniform(0, 99, 20)), rng.normal(size=(20, 2))
    file.add_acquisition(Position(SpatialSeries("head", path, "the corner", timestamps=times)))
    recording = read_recording(write_nwb(file, tmp_path_factory.mktemp("nwb") / "a.nwb"))
    assert trains(recording.spikes) == written | {999: [1.0]}
    assert recording.table().to_dict("list") == trials.to_dict("list")
    np.testing.assert_array_equal(
        np.c_[times, path], np.c_[recording.signal("head").times, recording.signal("position").values]
    )


@pytest.mark.parametrize(("second", "first_label"), [(range(5), "probe_a/0"), (range(10, 15), 0)])
def test_every_probes_units_are_read(new_nwb, write_nwb, second, first_label):
    file = new_nwb()
    file.create_processing_module("ecephys", "sorted").add(
        [units_table("probe_a", range(3)), units_table("probe_b", second)]
    )
    spikes = pc.read_spikes(write_nwb(file))
    assert (len(spikes), spikes.n_spikes, spikes.times(first_label).tolist()) == (8, 8, [0.3])
    assert pc.read_spikes("session.nwb", name="probe_b").units.tolist() == list(second)


def test_a_copy_of_the_units_is_not_counted_twice(new_nwb, write_nwb):
    file = new_nwb()
    file.units = units_table("units", range(3))
    file.create_processing_module("ecephys", "sorted").add(units_table("sorted", range(3)))
    assert len(pc.read_spikes(write_nwb(file))) == 3


@pytest.mark.filterwarnings("ignore:.*experimental")
def test_an_enumeration_gives_its_labels(new_nwb, write_nwb):
    file = new_nwb(trials=TRIALS)
    file.add_unit_column("quality", "the verdict", col_cls=EnumData)
    for unit, quality in enumerate(["good", "noise", "good"]):
        file.add_unit(id=unit, spike_times=STEADY[1], quality=quality)
    assert pc.read_spikes(write_nwb(file)).info["quality"].tolist() == ["good", "noise", "good"]
    assert read_samples("session.nwb", "side").left_out == {1: "labeled noise"}


@pytest.mark.parametrize("link", ["electrodes", "peak_channel_id", "electrode_group"])
def test_a_units_area_comes_from_its_electrode(new_nwb, write_nwb, run, link):
    file, areas = new_nwb(trials=TRIALS), ["VISp", "CA1", "VISpm", "VISp5"]
    group = with_electrodes(file, areas)
    if link == "peak_channel_id":
        file.add_unit_column(link, "the largest channel")
    for at in range(4):
        links = {"electrodes": [at, (at + 1) % 4, at], "peak_channel_id": 100 + at, "electrode_group": group}
        file.add_unit(id=10 + at, spike_times=STEADY[1], **{link: links[link]})
    found = read_recording(write_nwb(file)).areas
    if link == "electrode_group":
        assert set(found) == {"cortex"}
        return
    assert found.to_dict() == dict(enumerate(areas, 10))
    assert run("decode session.nwb --target side --neurons VISp --json")["neurons"] == [10, 13]
    assert run("inspect session.nwb --json")["areas"] == dict.fromkeys(areas, 1)


def test_steps_are_held(new_nwb, write_nwb):
    file = new_nwb(STEADY)
    angles = {"data": [0.0, 90.0, 0.0, 90.0], "timestamps": [0.0, 5.0, 10.25, 15.0], "unit": "degrees"}
    file.add_stimulus(pynwb.TimeSeries("grating", continuity="step", **angles))
    samples = read_samples(write_nwb(file), "grating", bin_width=0.5)
    assert samples.y.tolist() == [0] * 10 + [90] * 10 + [0] * 9 + [90] * 9


SWEEP = (40 * TIMES) % 360


@pytest.mark.parametrize(
    ("values", "unit", "is_compass", "period"),
    [
        (SWEEP, "meters", True, 360),
        (np.radians(SWEEP) - np.pi, "meters", True, 2 * np.pi),
        (SWEEP - 180, "degrees", False, 360),
        (np.radians(SWEEP), "radians", False, 2 * np.pi),
        (3 * TIMES, "radians", False, None),
        (0.5 + 0.2 * np.sin(TIMES), "radians", False, None),
        (30 * np.sin(TIMES), "degrees", False, None),
        (SWEEP, "meters", False, None),
        (SWEEP, "radians", True, "a question"),
        (np.radians(SWEEP) % np.pi, "radians", False, "a question"),
        (SWEEP / 360, "meters", True, "a question"),
    ],
)
def test_an_angle_is_known_by_its_unit_and_by_how_it_wraps(new_nwb, values, unit, is_compass, period):
    file = new_nwb(STEADY)
    series = SpatialSeries("heading", values, "north", timestamps=TIMES, unit=unit)
    file.add_acquisition(CompassDirection(series) if is_compass else series)
    if period != "a question":
        assert read_samples(file, "heading").period == period
        return
    with pytest.raises(ValueError, match=r"jumps back.*--period"):
        read_samples(file, "heading")
    assert read_samples(file, "heading", period=360).period == 360
    assert read_samples(file, "heading", period=0).period is None


def test_a_compass_left_in_meters_averages_across_north(new_nwb, write_nwb):
    file = new_nwb(STEADY)
    file.add_acquisition(
        CompassDirection(SpatialSeries("heading", [359.0, 1.0], "north", timestamps=[0.1, 0.2]))
    )
    mean = read_recording(write_nwb(file)).signal("heading").average(0, 1)[0]
    assert min(mean, 360 - mean) < 1e-9


@pytest.mark.parametrize("option", ["--time-unit ms", "--sample-rate 30000"])
def test_an_option_that_would_be_ignored_is_refused(new_nwb, write_nwb, refusal, option):
    write_nwb(new_nwb(STEADY, TRIALS))
    for line in ("decode session.nwb --target side", "inspect session.nwb"):
        assert f"{option.split()[0]} can't be set for NWB" in refusal(f"{line} {option}")


@pytest.mark.parametrize("what", ["series", "data"])
def test_a_series_linked_from_another_file(new_nwb, write_nwb, here, what):
    raw = new_nwb()
    raw.add_acquisition(pynwb.TimeSeries("lever", data=TIMES, unit="m", rate=50.0))
    manager = pynwb.get_manager()
    with pynwb.NWBHDF5IO(write_nwb(raw, "raw.nwb"), manager=manager) as io:
        lever, file = io.read().acquisition["lever"], new_nwb(STEADY, TRIALS)
        linked = (
            lever if what == "series" else pynwb.TimeSeries("lever", data=lever.data, unit="m", rate=50.0)
        )
        file.create_processing_module("behavior", "tracking").add(linked)
        write_nwb(file, manager=manager)
    np.testing.assert_allclose(read_samples("session.nwb", "lever", bin_width=1).y, np.arange(19) + 0.49)
    (here / "raw.nwb").unlink()
    samples = read_samples("session.nwb", "side")
    assert len(samples.X) == 10 and "links to a file" in " ".join(samples.notes)


def test_events_are_trials_and_the_target_says_which_table(new_nwb, write_nwb):
    file = new_nwb(STEADY, TRIALS)
    events = pynwb.event.EventsTable(name="tones", description="sounds")
    events.add_column("pitch", "its pitch")
    for at in range(4):
        events.add_event(timestamp=2.0 * at, duration=0.5, pitch=["low", "high"][at % 2])
    file.add_events_table(events)
    samples = read_samples(write_nwb(file), "pitch")
    assert (samples.X[1].tolist(), samples.y.tolist()) == ([10] * 4, ["low", "high"] * 2)
    assert len(read_samples("session.nwb", "side").X) == 10


def test_an_invalid_time_with_no_stop_lasts_to_the_end(new_nwb, write_nwb):
    file = new_nwb(STEADY, TRIALS)
    file.add_invalid_time_interval(1.2, 1.4)
    file.add_invalid_time_interval(7.5, np.nan)
    assert read_samples(write_nwb(file), "side").starts.tolist() == [0, 2, 3, 4, 5, 6]


def test_an_open_file_is_read_and_stays_open(new_nwb, write_nwb):
    with h5py.File(write_nwb(new_nwb(STEADY, TRIALS))) as stream, pynwb.NWBHDF5IO(file=stream) as io:
        file = io.read()
        assert read_samples(file, "side", where=["start_time>=4"]).X[1].tolist() == [20] * 6
        assert pc.read_spikes(file).n_spikes == len(file.units["spike_times"][0])


def test_what_is_not_used_is_named(new_nwb, write_nwb):
    file = new_nwb(STEADY, TRIALS)
    file.add_acquisition(pynwb.TimeSeries("video", data=np.zeros((3, 4, 4)), unit="px", rate=1.0))
    assert "Not used: 'acquisition/video'." in read_samples(write_nwb(file), "side").notes


def test_a_file_that_breaks_the_schema_gets_its_cause(new_nwb, write_nwb):
    with h5py.File(write_nwb(new_nwb(STEADY, TRIALS)), "r+") as file:
        del file["intervals/trials/stop_time"]
    with pytest.raises(ValueError, match=r"session.nwb.*invalid in intervals/trials") as caught:
        pc.read_spikes("session.nwb")
    assert len(str(caught.value)) < 400


@pytest.fixture
def zarr_file(new_nwb):
    hdmf_zarr = pytest.importorskip("hdmf_zarr")
    file = new_nwb(trials=TRIALS)
    group = with_electrodes(file, ["CA1", "VISp"])
    for unit in range(2):
        file.add_unit(spike_times=STEADY[1], electrodes=[unit], electrode_group=group)
    file.add_acquisition(pynwb.TimeSeries("lever", data=TIMES, unit="m", rate=50.0))
    with hdmf_zarr.NWBZarrIO("session.nwb.zarr", "w") as io:
        io.write(file)
    return "session.nwb.zarr"


def test_zarr_is_read_without_its_pickles(zarr_file, monkeypatch):
    monkeypatch.setattr("numcodecs.Pickle.decode", lambda *_, **__: pytest.fail("tried to unpickle"))
    samples = read_samples(zarr_file, "side", neurons="VISp")
    assert (samples.X.to_dict("list"), samples.y.tolist()) == ({1: [20] * 10}, TRIALS["side"].tolist())
    assert len(read_samples(zarr_file, "lever", bin_width=1).y) == 19


def test_zarr_3_is_named(tmp_path):
    (tmp_path / "zarr.json").write_text('{"zarr_format": 3, "node_type": "group"}')
    with pytest.raises(ValueError, match="version 3 of Zarr"):
        read_samples(tmp_path, "side")


def test_a_zarr_column_that_is_a_pickle_is_refused(zarr_file):
    import numcodecs
    import zarr

    trials = zarr.open(zarr_file)["intervals/trials"]
    attributes = dict(trials["side"].attrs)
    pickled = trials.array(
        "side", trials["side"][:], dtype=object, object_codec=numcodecs.Pickle(), overwrite=True
    )
    pickled.attrs.update(attributes)
    zarr.consolidate_metadata(zarr_file)
    with pytest.raises(ValueError, match="Pickle"):
        read_samples(zarr_file, "side")


def test_a_series_of_an_extension_that_is_not_installed(new_nwb, write_nwb):
    namespace = pynwb.spec.NWBNamespaceBuilder("a lab's types", "ndx-lab", version="0.1.0")
    namespace.include_type("TimeSeries", namespace="core")
    namespace.add_spec(
        "lab.yaml",
        pynwb.spec.NWBGroupSpec("a lever", neurodata_type_def="Lever", neurodata_type_inc="TimeSeries"),
    )
    namespace.export("namespace.yaml")
    types = pynwb.get_type_map()
    types.load_namespaces("namespace.yaml")
    file = new_nwb(STEADY)
    file.add_acquisition(
        types.get_dt_container_cls("Lever", "ndx-lab")(name="lever", data=TIMES, unit="m", rate=50.0)
    )
    write_nwb(file, manager=BuildManager(types))
    assert len(read_samples("session.nwb", "lever", bin_width=1).y) == 19
