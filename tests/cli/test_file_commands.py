import io
import shlex

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import popcode as pc
from popcode.io import arrays, predictions
from popcode.io.lines import read_bins

RNG = np.random.default_rng(0)
SIDE = RNG.choice(["left", "right"], 60)
RATES = RNG.poisson(np.where(SIDE[:, None] == "left", [9, 3, 5], [3, 9, 5])) / 2
TABLE = pd.DataFrame(RATES).add_prefix("unit_").assign(side=SIDE)
ANGLE = np.cumsum(RNG.normal(0, 12, 500)) % 360
COUNTS = RNG.poisson(np.exp(1.5 * np.cos(np.radians(ANGLE[:, None] - np.arange(0, 360, 30)))))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("table.csv", index=False)
    np.savez("angle.npz", X=COUNTS, y=ANGLE, duration=0.1, period=360, groups=np.arange(500) // 100)


@pytest.fixture
def stream(run, monkeypatch):
    def stream(text, encoding="utf-8"):
        monkeypatch.setattr(
            "sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(text.encode(encoding))))
        )
        return run("stream model.h5").splitlines()

    return stream


@pytest.fixture
def session():
    """Spike times of two units, whose rates tell the side from 1 to 2 s into each trial."""
    starts = 3.0 * np.arange(60)
    times = [np.repeat(starts + 1, (2 * own).astype(int)) for own in RATES.T[:2]]
    spikes = pd.concat(
        pd.DataFrame({"unit": 7 + k, "time": own + RNG.random(len(own))}) for k, own in enumerate(times)
    )
    spikes.to_csv("spikes.csv", index=False)
    pd.DataFrame({"start": starts, "stop": starts + 3, "side": SIDE}).to_csv("trials.csv", index=False)


def test_decode_gives_the_library_result(run):
    result = run("decode table.csv --target side --json")
    expected = pc.cross_validate(pc.DiscreteDecoder(), RATES, SIDE).to_dict()
    assert {name: result[name] for name in expected} == expected
    assert "Took 'side' as 2 classes" in run("decode table.csv --target side")


def test_an_untidy_table_gives_the_clean_result_in_every_command(run, stream, tmp_path):
    untidy = TABLE.assign(
        side=[[label, label.upper(), f"{label.title()} "][row % 3] for row, label in enumerate(SIDE)]
    )
    text = "Mouse 3\n\n" + untidy.to_csv(sep=";", decimal=",").replace("\n7;", "\n;;;;\n7;")
    (tmp_path / "untidy.csv").write_text(text, encoding="utf-16")

    def results(name):
        run(f"fit {name} --target side --out model.h5")
        run(f"predict model.h5 {name} --out result.csv")
        scores, facts = run(f"decode {name} --target side --json"), run(f"inspect {name} --json")
        return scores["log_loss"], facts["neurons"], facts["columns"], (tmp_path / "result.csv").read_text()

    assert results("untidy.csv") == results("table.csv")
    assert stream(text, "utf-16") == stream(TABLE.to_csv(index=False))


def test_an_angle_and_its_sequence(run):
    single, sequence = run("decode angle.npz --json"), run("decode angle.npz --decoder sequence --json")
    assert (single["n_samples"], single["n_neurons"], single["period"]) == (500, 12, 360)
    assert sequence["rms_error"] < single["rms_error"] < 25
    assert 0.8 < single["coverage_90"] < 0.97


def test_the_report_names_what_was_left_out(run, tmp_path):
    TABLE.assign(trial=range(60)).to_csv("table.csv", index=False)
    assert run("decode table.csv --target side --out report --permutations 19 --json")["p_value"] == 0.05
    assert "counts the rows" in (tmp_path / "report/report.html").read_text(encoding="utf-8")


def test_predict_and_stream_match_neurons_by_name(run, stream):
    run("fit table.csv --target side --out model.h5")
    shuffled = TABLE.iloc[:, ::-1].rename(columns=str.upper)
    shuffled.to_csv("new.csv", index=False)
    run("predict model.h5 new.csv --out result.h5")
    decoder = pc.DiscreteDecoder().fit(RATES, SIDE)
    with h5py.File("result.h5") as file:
        assert file["prediction"].asstr()[()].tolist() == decoder.predict(RATES).tolist()
        np.testing.assert_allclose(file["probability"], decoder.predict_proba(RATES))
    assert stream(shuffled.to_csv(index=False, sep=";", decimal=",")) == decoder.predict(RATES).tolist()
    assert stream("9 1 nan\n1 9 2\n") == ["left", "right"]
    assert stream("") == []


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--decoder sequence --causal",
        "--decoder kalman",
        "--decoder movement",
        "--decoder linear --history 2",
    ],
)
def test_chunks_from_disk_and_a_stream_equal_the_whole(run, stream, monkeypatch, options):
    monkeypatch.setattr(arrays, "LARGE_BYTES", 10_000)
    monkeypatch.setattr(predictions, "CHUNK_CELLS", 2000)
    groups = np.arange(500) // 100
    with h5py.File("data.h5", "w") as file:
        file.update({"X": COUNTS, "y": np.cos(np.radians(ANGLE)), "duration": 0.1, "groups": groups})
    run(f"fit data.h5 --out model.h5 {options}")
    run("predict model.h5 data.h5 --out result.csv")
    expected = pc.load("model.h5").predict(COUNTS, **({"groups": groups} if options else {}))
    np.testing.assert_allclose(pd.read_csv("result.csv")["prediction"], expected, atol=1e-9)
    text = "\n".join(
        pd.DataFrame(part).to_csv(header=False, index=False) for part in np.split(COUNTS[:200], 2)
    )
    np.testing.assert_allclose(np.array(stream(text), float), expected[:200], atol=1e-7)


def test_predict_counts_spikes_as_the_fit_did(run, session):
    run("fit spikes.csv --trials trials.csv --target side --window 1 2 --out model.h5")
    run("predict model.h5 spikes.csv --trials trials.csv --out result.csv")
    result, counts = pd.read_csv("result.csv"), 2 * RATES[:, :2]
    np.testing.assert_allclose(result["start"], 3 * np.arange(60) + 1)
    np.testing.assert_allclose(
        result["p(left)"], pc.DiscreteDecoder().fit(counts, SIDE).predict_proba(counts)[:, 0]
    )


def test_a_decoder_of_rates_gets_rates_from_spikes(run, session):
    rates = 4 * RATES[:, :2]
    decoder = pc.DiscreteDecoder(units="hz", duration=0.5).fit(pd.DataFrame(rates, columns=[7, 8]), SIDE)
    pc.save(decoder, "model.h5")
    assert run("inspect model.h5 --json")["n_neurons"] == 2
    run("predict model.h5 spikes.csv --trials trials.csv --window 0 2 --out result.csv")
    expected = decoder.predict_proba(rates / 4, duration=2)[:, 0]
    np.testing.assert_allclose(pd.read_csv("result.csv")["p(left)"], expected)


def test_behavior_in_two_dimensions(run, session):
    times = np.arange(0, 180, 0.05)
    pd.DataFrame({"time": times, "x": np.sin(times), "y": np.cos(times)}).to_csv("path.csv", index=False)
    result = run("decode spikes.csv --behavior path.csv --target x,y --bin 0.5 --decoder linear --json")
    assert (result["target"], result["duration"], result["split"]) == (
        ["x", "y"],
        0.5,
        "5 folds, by block of time",
    )


def test_a_duration_that_the_fit_did_not_know_is_not_applied(run):
    np.savez("bare.npz", X=COUNTS, y=ANGLE, period=360)
    run("fit bare.npz --out model.h5")
    run("predict model.h5 angle.npz --out result.h5")
    with h5py.File("result.h5") as file:
        np.testing.assert_allclose(file["prediction"], pc.load("model.h5").predict(COUNTS))


@pytest.mark.parametrize("name", ["table.csv", "angle.npz", "lab's file.mat"])
def test_the_line_that_inspect_suggests_runs(run, name):
    savemat("lab's file.mat", {"rates": RATES.T, "stimulus": SIDE == "left"})
    suggestion = run(f"inspect {shlex.quote(name)} --json")["suggestion"]
    assert "held out" in run(suggestion.removeprefix("popcode "))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("decode missing.csv --target side", "no file or folder missing.csv"),
        ("decode table.csv --target sides", "Did you mean 'side'"),
        ("decode table.csv --target side --kind continuous", "must be numbers"),
        ("decode table.csv --target side --where side", "COLUMN=VALUE"),
        ("decode angle.npz --decoder kalman", "can't decode an angle"),
        ("decode angle.npz --period 6.283", "period"),
        ("decode spikes.csv --target side", "--trials"),
        ("decode spikes.csv --trials trials.csv --target side --time-unit ms", "spikes miss the trials"),
        ("fit table.csv --target side --out table.csv", "would replace the input"),
        ("fit spikes.csv --trials trials.csv --target side --out trials.csv", "would replace the input"),
        ("predict model.h5 table.csv --out model.h5", "would replace the input"),
        ("predict model.h5 table.csv --out result.txt", "suffix must be one of"),
        ("predict model.h5 angle.npz --out result.h5", "fitted on 3 neurons"),
        ("predict model.h5 trials.csv --out result.h5", "lacks neurons"),
        ("predict table.csv table.csv --out result.h5", "table.csv"),
    ],
)
def test_a_mistake_gets_one_line(command, run, session, line, message):
    run("fit table.csv --target side --out model.h5")
    status, _, errors = command(*line.split())
    assert (status, errors.count("\n")) == (1, 1)
    assert message in errors


@pytest.mark.parametrize("suffix", ["npz", "npy", "h5", "nwb", "mat", "xlsx", "parquet"])
@pytest.mark.parametrize("damage", ["cut short", "another format"])
def test_a_damaged_file_gets_one_line(command, tmp_path, suffix, damage):
    path = tmp_path / f"damaged.{suffix}"
    if suffix in ("xlsx", "parquet"):
        pytest.importorskip({"xlsx": "python_calamine", "parquet": "pyarrow"}[suffix])
        TABLE.to_excel(path) if suffix == "xlsx" else TABLE.to_parquet(path)
    elif suffix in ("h5", "nwb"):
        with h5py.File(path, "w") as file:
            file["X"] = COUNTS
    else:
        {"npz": np.savez, "npy": np.save, "mat": lambda path, X: savemat(path, {"X": X})}[suffix](
            path, COUNTS
        )
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2] if damage == "cut short" else TABLE.to_csv().encode())
    for name in ("inspect", "decode"):
        status, _, errors = command(name, path)
        assert (status, errors.count("\n")) == (1, 1)
        assert f"Can't read {path}" in errors


def test_a_failed_prediction_leaves_the_old_result(command, run, tmp_path, monkeypatch):
    monkeypatch.setattr(predictions, "CHUNK_CELLS", 2000)
    run("fit angle.npz --out model.h5")
    np.savez("bad.npz", X=np.vstack([COUNTS, np.full(12, np.inf)]))
    (tmp_path / "result.h5").write_text("old")
    assert command("predict", "model.h5", "bad.npz", "--out", "result.h5")[0] == 1
    assert (tmp_path / "result.h5").read_text() == "old"


def test_a_cluster_gives_the_same_results(run, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(arrays, "LARGE_BYTES", 10_000)
    monkeypatch.setattr(predictions, "CHUNK_CELLS", 20_000)

    def results(option):
        run(f"fit angle.npz --out model.h5 {option}")
        run(f"predict model.h5 angle.npz --out result.csv {option}")
        return [
            run(f"decode angle.npz --json {option}")["rms_error"],
            *pd.read_csv("result.csv")["prediction"],
        ]

    settings = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **settings) as cluster:
        remote = results(f"--scheduler {cluster.scheduler_address}")
    np.testing.assert_allclose(remote, results(""), rtol=1e-6)


def test_real_recordings(run, shared_data):
    assert run(f"decode {shared_data}/recordings/left_right.csv --target side --json")["accuracy"] > 0.8
    licks = run(
        f"decode {shared_data}/files/licking.nwb --target type --where response=correct --window 3 5 --json"
    )
    assert (licks["n_samples"], list(licks["unstable_units"])) == (175, ["1", "2", "3"])
    assert licks["accuracy"] > 0.75
    hand = run(
        f"decode {shared_data}/originals/m1_stevenson_2011.mat --target handVel --decoder linear --json"
    )
    assert (hand["n_samples"], hand["n_neurons"]) == (15_536, 171)
    assert hand["r2"] > 0.4


def test_a_phy_folder_is_protected_when_one_of_its_files_names_it(command, session, tmp_path):
    spikes = pd.read_csv("spikes.csv")
    np.save("spike_times.npy", (spikes["time"] * 1000).astype(int))
    np.save("spike_clusters.npy", spikes["unit"])
    (tmp_path / "params.py").write_text("sample_rate = 1\nsample_rate = float(1000)\n")
    assert pc.read_spikes("params.py").span[1] == pytest.approx(spikes["time"].max(), abs=1e-3)
    line = "fit params.py --trials trials.csv --target side --out spike_clusters.npy"
    assert "would replace the input" in command(*line.split())[2]


def test_predict_takes_the_axes_and_columns_as_the_fit_did(run):
    np.savez("cube.npz", X=np.stack([RATES.T, RATES.T], axis=1) / 2, y=SIDE)
    np.savetxt("bare.csv", RATES, delimiter=",")
    run("fit cube.npz --out cube.h5")
    run("predict cube.h5 cube.npz --out cube.csv")
    run("fit table.csv --target side --out model.h5")
    run("predict model.h5 bare.csv --out result.csv")
    pd.testing.assert_frame_equal(pd.read_csv("cube.csv"), pd.read_csv("result.csv"))


def test_predict_writes_the_sd_of_a_kalman_filter(run):
    np.savez("move.npz", X=COUNTS, y=np.cos(np.radians(ANGLE)))
    run("fit move.npz --decoder kalman --out model.h5")
    run("predict model.h5 move.npz --out result.csv")
    expected = pc.load("model.h5").predict(COUNTS, return_std=True)
    np.testing.assert_allclose(pd.read_csv("result.csv")[["prediction", "sd"]].T, expected)


@pytest.mark.parametrize("name", ["result.h5", "result.csv"])
def test_a_full_disk_leaves_the_old_result(run, command, name, tmp_path):
    resource = pytest.importorskip("resource")
    np.savez("many.npz", X=np.tile(RATES, (500, 1)))
    run("fit table.csv --target side --out model.h5")
    run(f"predict model.h5 table.csv --out {name}")
    old, limits = (tmp_path / name).read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
    try:
        status, _, errors = command("predict", "model.h5", "many.npz", "--out", name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (status, errors.count("\n"), (tmp_path / name).read_bytes()) == (1, 1, old)


def test_counts_that_happen_to_be_the_unit_numbers_are_not_a_header():
    lines = ["2,1,4,3", "0,0,0,9"]
    assert np.array(list(read_bins(lines, 4, [1, 2, 3, 4]))).tolist() == [[2, 1, 4, 3], [0, 0, 0, 9]]
    assert np.array(list(read_bins(["191,6", "0,9"], 2, [6, 191]))).tolist() == [[9, 0]]


def test_predict_mistakes_no_column_for_another(run, command):
    np.savez("areas.npz", X=RATES, y=SIDE, neurons=["V1", "V1", "LGN"])
    run("fit areas.npz --out model.h5")
    run("predict model.h5 areas.npz --out result.csv")
    expected = pc.load("model.h5").predict_proba(RATES)[:, 0]
    np.testing.assert_allclose(pd.read_csv("result.csv")["p(left)"], expected)
    np.savez("few.npz", X=RATES[:3, :2], y=SIDE[:3])
    assert "fitted on 3 neurons" in command("predict", "model.h5", "few.npz", "--out", "result.csv")[2]


@pytest.mark.parametrize("name", ["sequence", "movement", "kalman", "linear"])
def test_a_long_run_is_written_as_it_would_be_whole(run, monkeypatch, tmp_path, name):
    monkeypatch.setattr(arrays, "LARGE_BYTES", 1000)
    np.savez("path.npz", X=COUNTS, y=np.cos(np.radians(ANGLE)), groups=np.arange(500) // 400)
    run(f"fit path.npz --decoder {name} --out model.h5")
    run("predict model.h5 path.npz --out whole.csv")
    before = set(tmp_path.iterdir())
    monkeypatch.setattr(predictions, "LONG_RUN", 70)
    run("predict model.h5 path.npz --out parts.csv")
    pd.testing.assert_frame_equal(pd.read_csv("parts.csv"), pd.read_csv("whole.csv"))
    assert set(tmp_path.iterdir()) - before == {tmp_path / "parts.csv"}


@pytest.mark.parametrize(
    "options", ["", "--decoder sequence", "--decoder kalman --permutations 2", "--out report"]
)
def test_decode_leaves_a_large_file_on_disk(run, monkeypatch, options):
    monkeypatch.setattr(arrays, "LARGE_BYTES", 10_000)
    X, y = COUNTS.copy(), np.cos(np.radians(ANGLE))
    X[250:, 3], y[100:120] = 0, np.nan
    with h5py.File("data.h5", "w") as file:
        file.update({"X": X, "y": y, "duration": 0.1})
    expected = run(f"decode data.h5 --json {options}")
    monkeypatch.setattr("popcode.io.disk_array.MOST_LOADED_BYTES", 100)
    monkeypatch.setattr("popcode.core.activity.BLOCK_CELLS", 1000)
    monkeypatch.delattr("popcode.io.disk_array.DiskArray.__array__")
    found = run(f"decode data.h5 --json {options}")
    assert found["unstable_units"] == expected["unstable_units"] == {"3": "vanishes"}
    assert found["p_value"] == expected["p_value"]
    for name in ("rms_error", "coverage_90", "log_loss"):
        assert found[name] == pytest.approx(expected[name], rel=1e-5)


def test_a_stream_leaves_out_a_last_row_of_totals_but_no_class_of_that_name():
    def bins(*rows):
        return [each.tolist() for each in read_bins(["side,a,b", *rows], 2, ["a", "b"])]

    assert bins("left,1,2", "right,3,4", "Total,4,6", ",,") == [[1, 2], [3, 4]]
    assert bins("average,1,2", "high,3,4", "average,5,6") == [[1, 2], [3, 4], [5, 6]]
