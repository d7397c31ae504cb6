from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pynwb.behavior import Position, SpatialSeries
from pynwb.ecephys import FeatureExtraction, SpikeEventSeries
from scipy.io import savemat

import popcode as pc
from popcode.io import read_recording, read_samples

pytestmark = pytest.mark.usefixtures("here")

CLOCK = np.arange(1500) * 0.1 + 0.05
PLACE = 50 + 50 * np.sin(CLOCK / 2)
COUNTS = pc.Population(pc.GaussianTuning(np.linspace(0, 100, 8), 10, 20)).sample(PLACE, 0.1, random_state=0)
MARKED = pc.datasets.simulate_marks(COUNTS, 0.1, n_electrodes=2)
COLUMNS = ["amp_1", "amp_2", "amp_3", "amp_4"]
TABLE = pd.DataFrame(MARKED.marks, columns=COLUMNS).assign(time=MARKED.spike_times, tetrode=MARKED.electrodes)


def assert_same(marked, labels=(0, 1), scale=1):
    assert marked.units.tolist() == list(labels)
    np.testing.assert_array_equal(marked.offsets, MARKED.offsets)
    np.testing.assert_allclose(marked.spike_times, MARKED.spike_times)
    np.testing.assert_allclose(marked.marks, scale * MARKED.marks)


def with_tetrodes(file, make, widths=(4, 4)):
    device = file.create_device("drive")
    for number, width in enumerate(widths):
        group = file.create_electrode_group(f"tt{number}", "a tetrode", "CA1", device)
        for _ in range(width):
            file.add_electrode(group=group, location="CA1")
    for number, width in enumerate(widths):
        first, own = sum(widths[:number]), MARKED.electrodes == number
        region = file.create_electrode_table_region(list(range(first, first + width)), "its channels")
        file.add_acquisition(
            make(f"spikes{number}", region, MARKED.spike_times[own], MARKED.marks[own, :width])
        )
    position = SpatialSeries(name="x", data=PLACE, timestamps=CLOCK, reference_frame="the left end")
    file.create_processing_module("behavior", "tracking").add(Position(spatial_series=position))
    return file


def features(name, electrodes, times, marks):
    return FeatureExtraction(
        name=name, electrodes=electrodes, description=["amplitude"], times=times, features=marks[:, :, None]
    )


def waveforms(name, electrodes, times, marks):
    data = np.abs(marks)[:, :, None] * [0, 0.1, -0.6, -1, -0.3, 0.4, 0.2, 0, 0]
    return SpikeEventSeries(name=name, electrodes=electrodes, data=data, timestamps=times, conversion=1e-6)


@pytest.mark.parametrize(("make", "scale"), [(features, 1), (waveforms, -1e-6)])
def test_nwb(new_nwb, write_nwb, make, scale):
    file = with_tetrodes(new_nwb({7: [1.0]}), make)
    file.add_invalid_time_interval(10.0, 20.0)
    marked = pc.read_marks(path := write_nwb(file))
    assert_same(marked, ["tt0", "tt1"], scale)
    assert marked.windows([5, 15], [6, 16]).recorded().tolist() == [[True, True], [False, False]]
    by_default = read_recording(path)
    assert by_default.spikes.units.tolist() == [7]
    assert "--activity marks" in by_default.notes[0]


def test_a_table_in_any_order_takes_no_other_column_for_a_mark():
    extras = TABLE.assign(x=np.interp(TABLE["time"], CLOCK, PLACE), cluster=3, time=TABLE["time"] * 1000)
    extras.rename(columns={"time": "Time (ms)"}).sample(frac=1, random_state=0).iloc[:, ::-1].to_csv(
        "a.csv", index=False
    )
    assert_same(pc.read_marks("a.csv"))
    assert "Not used: 'cluster', 'x'." in read_recording("a.csv", name="marks").notes
    assert pc.read_spikes("a.csv").units.tolist() == ["0/3", "1/3"]


def test_a_column_of_lists():
    TABLE[["time", "tetrode"]].assign(marks=MARKED.marks.tolist()).to_csv("a.csv", index=False)
    assert_same(pc.read_marks("a.csv"))


def test_arrays():
    arrays = {"spike_time": MARKED.spike_times, "spike_tetrode": MARKED.electrodes, "position": PLACE}
    np.savez("a.npz", **arrays, position_time=CLOCK, marks=MARKED.marks)
    savemat("a.mat", arrays | {"marks": MARKED.marks.T})
    assert_same(pc.read_marks("a.mat"))
    samples = read_samples("a.npz", "position")
    assert_same(samples.X.marked)
    assert pc.SequenceDecoder(pc.ClusterlessDecoder()).fit(samples, samples.y).score(samples, samples.y) > 0.9


def test_a_table_of_counts_by_channel_stays_one():
    pd.DataFrame(COUNTS[:40], columns=[f"ch{k}" for k in range(8)]).assign(
        time=CLOCK[:40], electrode=[1, 2] * 20
    ).to_csv("a.csv", index=False)
    np.testing.assert_array_equal(read_samples("a.csv", "electrode").X, COUNTS[:40])


def test_files_that_cant_be_read_say_why(new_nwb, write_nwb):
    Path("blank.csv").write_text("time,tetrode,mark1,mark2\n0.1,1,80,\n0.2,2,70,60\n")
    Path("lists.csv").write_text('time,tetrode,marks\n0.1,1,"[80]"\n0.2,2,"[70, 60]"\n')
    Path("untimed.csv").write_text("time,tetrode,mark1\n0.1,1,80\n,2,70\n")
    Path("sorted.csv").write_text("time,unit\n0.1,1\n0.2,2\n")
    for path, message in [
        ("blank.csv", "mixed widths: 1 features on electrode 1, and 2 on electrode 2"),
        ("untimed.csv", "'time' is empty in row 2"),
        ("lists.csv", "mixed widths"),
        (write_nwb(with_tetrodes(new_nwb(), features, (4, 3))), "4 features on electrode 'tt0', and 3"),
        ("sorted.csv", "needs columns such as"),
        (write_nwb(new_nwb({7: [1.0]}), "sorted.nwb"), "it has no marks"),
    ]:
        with pytest.raises(ValueError, match=message):
            pc.read_marks(path)


def test_the_commands(new_nwb, write_nwb, run, refusal):
    write_nwb(with_tetrodes(new_nwb(), features))
    TABLE.assign(tetrode="tt" + TABLE["tetrode"].astype(str)).to_csv("a.csv", index=False)
    pd.read_csv("a.csv").iloc[:, ::-1].to_csv("reordered.csv", index=False)
    pd.DataFrame({"time": CLOCK, "x": PLACE}).to_csv("path.csv", index=False)
    assert run("inspect session.nwb --json")["n_marks"] == 4
    result = run("decode session.nwb --target x --folds 2 --out report --json")
    assert result["decoder"] == "ClusterlessDecoder"
    assert result["median_error"] < 6
    assert "each electrode's count" in run("decode session.nwb --target x --folds 2 --decoder linear")

    run("fit a.csv --behavior path.csv --target x --decoder sequence --out model.h5")
    predictions = []
    for file in "a.csv", "reordered.csv", "session.nwb":
        run(f"predict model.h5 {file} --out result.csv")
        predictions.append(pd.read_csv("result.csv")["prediction"])
    assert (
        np.abs(predictions[0] - np.interp(pd.read_csv("result.csv")["start"] + 0.05, CLOCK, PLACE)).mean() < 3
    )
    np.testing.assert_allclose(predictions[1:], [predictions[0]] * 2)
    assert "a line of counts has no marks" in refusal("stream model.h5")
