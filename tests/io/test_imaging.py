import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pynwb import ophys
from scipy.io import savemat

import popcode as pc
from popcode.io import read_recording, read_samples

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore:.*positional arguments")]

RNG = np.random.default_rng(0)
SIDE = np.array(["left", "right"] * 20)
TRIALS = pd.DataFrame({"start_time": 2.0 * np.arange(40), "stop_time": 2.0 * np.arange(40) + 2, "side": SIDE})
# 40 trials of 16 frames × 6 cells, at 8 frames a second.
FRAMES = (RNG.normal(size=(40, 16, 6)) + np.outer(SIDE == "left", [1, 0, -1, 0, 1, 0])[:, None]).astype(
    np.float32
)
TRACES = FRAMES.reshape(-1, 6)


def add_plane(file, name="plane", n_cells=6, location="VISp", **columns):
    """The region of every cell in a new plane."""
    device = file.devices.get("scope") or file.create_device("scope")
    channel = ophys.OpticalChannel("green", "GCaMP", 510.0)
    plane = file.create_imaging_plane(
        name,
        channel,
        device=device,
        description="a plane",
        excitation_lambda=920.0,
        indicator="GCaMP6s",
        location=location,
    )
    if "ophys" not in file.processing:
        file.create_processing_module("ophys", "traces").add(ophys.ImageSegmentation())
    table = file.processing["ophys"]["ImageSegmentation"].create_plane_segmentation("cells", plane, name)
    for _ in range(n_cells):
        table.add_roi(pixel_mask=[(0, 0, 1.0)])
    for title, values in columns.items():
        table.add_column(title, title, values)
    return table


def add_traces(file, table, values, group="DfOverF", name="RoiResponseSeries", unit="n.a.", **clock):
    module = file.processing["ophys"]
    if group not in module.data_interfaces:
        module.add(ophys.DfOverF() if group == "DfOverF" else ophys.Fluorescence(name=group))
    cells = table.create_roi_table_region("all", list(range(len(table))))
    module[group].create_roi_response_series(
        name=name, data=values, rois=cells, unit=unit, **(clock or {"rate": 8.0})
    )


def write_plane(folder, traces, iscell=None, rate=8.0):
    """A plane's files as suite2p saves them, with ``traces`` under a neuropil."""
    Path(folder).mkdir(parents=True)
    neuropil = np.random.default_rng(1).uniform(1, 9, traces.T.shape).astype(np.float32)
    iscell = np.ones(traces.shape[1]) if iscell is None else iscell
    arrays = {
        "F": traces.T + 0.7 * neuropil,
        "Fneu": neuropil,
        "spks": traces.T.clip(0),
        "iscell": np.c_[iscell, iscell],
    }
    for name, values in (arrays | {"ops": {"tau": 1.0, "fs": rate, "meanImg": np.ones((4, 4))}}).items():
        np.save(Path(folder, name), values)
    return arrays


@pytest.fixture
def nwb(new_nwb, write_nwb):
    file = new_nwb(trials=TRIALS)
    add_traces(file, add_plane(file), TRACES)
    return write_nwb(file)


@settings(max_examples=6)
@given(seed=st.integers(0, 999))
def test_random_planes_give_back_every_cell_and_frame(new_nwb, write_nwb, tmp_path_factory, seed):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("planes")
    planes = [
        rng.normal(size=(rng.integers(9, 12), rng.integers(1, 5))).astype(np.float32)
        for _ in range(rng.integers(1, 4))
    ]
    file, rate = new_nwb(), float(rng.uniform(2, 30))
    for at, values in enumerate(planes):
        add_traces(file, add_plane(file, f"plane{at}", values.shape[1]), values, name=f"plane{at}", rate=rate)
        write_plane(folder / "suite2p" / f"plane{at}", values, rate=rate)
    labels = [
        f"plane{at}/{cell}" if len(planes) > 1 else cell
        for at, own in enumerate(planes)
        for cell in range(own.shape[1])
    ]
    for path in (write_nwb(file, folder / "a.nwb"), folder):
        traces = read_recording(path).activity
        assert traces.units.tolist() == labels
        for plane, values in zip(traces.planes, planes, strict=True):
            np.testing.assert_allclose(plane.values, values, atol=1e-5)
            np.testing.assert_allclose(plane.times, np.arange(len(values)) / rate, rtol=1e-6)


def test_traces_are_averaged_in_trials_and_bins(nwb):
    samples = read_samples(nwb, "side", window=(0.5, 2), baseline=(0, 0.5))
    np.testing.assert_allclose(samples.X, FRAMES[:, 4:].mean(axis=1) - FRAMES[:, :4].mean(axis=1), atol=1e-6)
    assert (samples.activity_unit, samples.y.tolist()) == ("ΔF/F", SIDE.tolist())
    np.testing.assert_allclose(
        read_samples(nwb, "side", bin_width=0.25).X, TRACES.reshape(-1, 2, 6).mean(axis=1), atol=1e-6
    )
    with pytest.raises(ValueError, match=r"0\.125 s apart"):
        read_samples(nwb, "side", bin_width=0.1)


def test_traces_are_never_shown_as_hz(nwb, run, here):
    output = run("decode session.nwb --target side --out report") + run("inspect session.nwb")
    page = (here / "report/report.html").read_text(encoding="utf-8")
    text = (
        output
        + "".join(part.partition('"')[2] for part in page.split("base64,"))
        + page.partition("base64,")[0]
    )
    assert "ΔF/F" in text and "hz" not in text.lower()
    tuning = pd.read_csv("report/tuning.csv").query("target == 'left'")
    np.testing.assert_allclose(tuning["observed"], FRAMES[::2].mean(axis=(0, 1)), atol=1e-6)
    np.testing.assert_allclose(tuning["fitted"], tuning["observed"], atol=0.15)
    samples = read_samples(nwb, "side")
    decoder = pc.DiscreteDecoder(duration=2).fit(samples.X, samples.y)
    curves = pc.evaluation.tuning_curves(decoder, samples.X, samples.y)
    assert pc.plots.plot_tuning(curves).get_ylabel() == "Activity (ΔF/F)"
    np.testing.assert_allclose(curves.fitted, curves.observed, atol=0.15)


def test_an_array_of_traces_is_not_shown_as_hz(run):
    np.savez("signed.npz", X=FRAMES.mean(axis=1), y=SIDE, duration=2)
    np.savez("positive.npz", X=FRAMES.mean(axis=1) + 9, y=SIDE, duration=2)
    run("decode signed.npz --out a")
    run("decode positive.npz --units dF/F --out b")
    signed, positive = pd.read_csv("a/tuning.csv"), pd.read_csv("b/tuning.csv")
    assert signed["unit"].isna().all() and set(positive["unit"]) == {"dF/F"}
    np.testing.assert_allclose(signed["observed"] + 9, positive["observed"], rtol=1e-6)


def test_a_model_of_traces_predicts_traces_alone(nwb, run, refusal, new_nwb, write_nwb):
    run("fit session.nwb --target side --window 0.5 2 --baseline 0 0.5 --out model.h5")
    run("predict model.h5 session.nwb --out result.csv")
    X = FRAMES[:, 4:].mean(axis=1) - FRAMES[:, :4].mean(axis=1)
    np.testing.assert_allclose(
        pd.read_csv("result.csv")["p(left)"], pc.load("model.h5").predict_proba(X)[:, 0], atol=1e-5
    )
    run("fit session.nwb --target side --out model.h5")
    write_nwb(new_nwb(dict.fromkeys(range(6), np.arange(80.0)), TRIALS), "spikes.nwb")
    assert "in ΔF/F, but this is in counts" in refusal("predict model.h5 spikes.nwb --out result.csv")


def test_nwb_as_suite2p_writes_it(new_nwb, write_nwb):
    file, neuropil = new_nwb(trials=TRIALS), RNG.random(TRACES.shape)
    table = add_plane(file, iscell=np.c_[[1.0, 0, 1, 1, 1, 1], np.full(6, 0.5)])
    for group, values in {
        "Fluorescence": TRACES + 0.7 * neuropil,
        "Neuropil": neuropil,
        "Deconvolved": TRACES.clip(0),
    }.items():
        add_traces(file, table, values, group, "plane0", "lumens")
    samples = read_samples(write_nwb(file), "side", neurons="VISp")
    assert (samples.left_out, samples.activity_unit) == ({1: "not a cell"}, "lumens")
    np.testing.assert_allclose(samples.X, FRAMES.mean(axis=1)[:, samples.neurons], atol=1e-5)
    deconvolved = read_samples("session.nwb", "side", activity="deconvolved")
    np.testing.assert_allclose(deconvolved.X, FRAMES.clip(0).mean(axis=1)[:, samples.neurons], atol=1e-5)


def test_two_series_of_the_same_cells_are_a_question(new_nwb):
    file = new_nwb(trials=TRIALS)
    table = add_plane(file)
    for name in ("morning", "evening"):
        add_traces(file, table, TRACES, name=name)
    with pytest.raises(ValueError, match=r"same cells.*--activity"):
        read_samples(file, "side")
    assert read_samples(file, "side", activity="evening").X.shape == (40, 6)


def test_gaps_and_invalid_times_in_imaging(new_nwb):
    file, kept = new_nwb(trials=TRIALS), np.arange(640) // 16 != 3
    add_traces(file, add_plane(file), TRACES[kept], timestamps=np.arange(640)[kept] / 8)
    file.add_invalid_time_interval(10.5, 10.6)
    assert read_samples(file, "side").rows.tolist() == [0, 1, 2, 4, *range(6, 40)]


class Trap:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_a_suite2p_folder_is_never_unpickled(here):
    write_plane("suite2p/plane0", TRACES, [1, 1, 0, 1, 1, 1])
    np.save("suite2p/plane0/ops.npy", {"trap": Trap(), "fs": 8})
    np.save("suite2p/plane0/stat.npy", [Trap()])
    TRIALS.to_csv("trials.csv", index=False)
    samples = read_samples("suite2p", "side", trials="trials.csv")
    np.testing.assert_allclose(samples.X, np.delete(FRAMES.mean(axis=1), 2, axis=1), atol=1e-5)
    assert samples.left_out == {2: "not a cell"} and not (here / "ran").exists()
    deconvolved = read_samples("suite2p/plane0", "side", trials="trials.csv", activity="spks", neurons=[2])
    np.testing.assert_allclose(deconvolved.X[2], FRAMES[:, :, 2].clip(0).mean(axis=1), atol=1e-6)


def test_suite2ps_frames_are_timed_in_any_of_three_ways(here):
    write_plane("plane0", TRACES)
    (here / "plane0/ops.npy").unlink()
    TRIALS.assign(start_time=TRIALS["start_time"] + 100)[["start_time", "side"]].to_csv(
        "late.csv", index=False
    )
    pd.DataFrame({"start_frame": 16 * np.arange(40), "side": SIDE}).to_csv("frames.csv", index=False)
    np.savetxt("times.csv", 100 + np.arange(640) / 8)
    with pytest.raises(ValueError, match=r"--sample-rate.*--frame-times"):
        read_recording("plane0")
    for options in (
        {"trials": "late.csv", "frame_times": "times.csv"},
        {"trials": "frames.csv", "sample_rate": 8},
    ):
        np.testing.assert_allclose(
            read_samples("plane0", "side", window=(0, 2), **options).X, FRAMES.mean(axis=1), atol=1e-5
        )


def test_behavior_with_a_row_for_each_frame():
    savemat("Fall.mat", write_plane("plane0", TRACES) | {"ops": {"fs": 8.0}})
    pd.DataFrame({"position": np.arange(640) / 7}).to_csv("path.csv", index=False)
    for path in ("plane0", "Fall.mat"):
        samples = read_samples(path, "position", behavior="path.csv")
        np.testing.assert_allclose(samples.X, TRACES[:-1], atol=1e-5)
        np.testing.assert_allclose(samples.y, np.arange(639) / 7)


def test_real_fluorescence_decodes_alike_in_every_format(shared_data, new_nwb, write_nwb, run):
    source = shared_data / "recordings/fluorescence.npz"
    with np.load(source) as arrays:
        X, y = arrays["X"], arrays["y"]
    traces, starts = X.transpose(0, 2, 1).reshape(-1, 56), 49 / 16 * np.arange(128)
    trials = pd.DataFrame(
        {"start_time": starts, "stop_time": starts + 49 / 16, "onset": starts + 1, "direction": y}
    )
    file = new_nwb(trials=trials)
    add_traces(file, add_plane(file, n_cells=56), traces, rate=16.0)
    write_nwb(file)
    write_plane("suite2p/plane0", traces, rate=16.0)
    trials.to_csv("trials.csv", index=False)
    for window, event in [("", ""), ("--window 0 2", "--align onset")]:
        expected = run(f"decode {source} {window} --json")["accuracy"]
        assert expected >= 0.73
        for path in ("session.nwb", "suite2p --trials trials.csv"):
            found = run(f"decode {path} --target direction {window} {event} --json")["accuracy"]
            assert found == pytest.approx(expected, abs=0.02) and found >= 0.73
