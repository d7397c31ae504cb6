"""The commands leave out bad rows and channels, and name them."""

import io

import numpy as np
import pandas as pd
import pytest

RNG = np.random.default_rng(0)
PLACE = np.sin(np.arange(900) / 9) + 0.5 * np.sin(np.arange(900) / 23)
COUNTS = pd.DataFrame(RNG.poisson(3 * np.exp(PLACE[:, None] * RNG.normal(0, 0.4, 12)))).add_prefix("unit_")


@pytest.fixture
def faulty(here):
    table = COUNTS.assign(place=PLACE)
    table.loc[5, "place"], table.loc[100, "place"] = np.nan, 65535
    table.loc[200, list(COUNTS)], table.loc[600:, "unit_2"] = 255, 0
    table.to_csv("faulty.csv", index=False)


@pytest.mark.parametrize("decoder", ["bayes", "kalman"])
@pytest.mark.usefixtures("faulty")
def test_decode_and_fit_name_the_files_rows_and_units(run, decoder):
    decoded = run(f"decode faulty.csv --target place --decoder {decoder} --json")
    assert (decoded["n_samples"], decoded["r2"] > 0.6) == (897, True)
    for result in decoded, run(f"fit faulty.csv --target place --decoder {decoder} --out model.h5 --json"):
        notes = " ".join(result["notes"])
        assert all(each in notes for each in ("tracking: 100 ", "artifact: 200 ", "'unit_2' in rows 600-899"))


@pytest.mark.usefixtures("faulty")
def test_no_robust_takes_every_value_at_its_word(run):
    result = run("decode faulty.csv --target place --decoder linear --no-robust --json")
    assert (result["n_samples"], result["r2"] < 0.1) == (899, True)


@pytest.mark.parametrize("decoder", ["bayes", "kalman"])
def test_predict_and_stream_leave_out_a_dead_channel(run, command, here, monkeypatch, decoder):
    COUNTS.assign(place=PLACE)[:600].to_csv("first.csv", index=False)
    run(f"fit first.csv --target place --decoder {decoder} --out model.h5")
    estimates, notes = {}, {}
    for name, value in ("dead", 0), ("missing", np.nan):
        COUNTS[600:].assign(unit_4=np.r_[COUNTS["unit_4"][600:602], [value] * 298]).to_csv(
            f"{name}.csv", index=False
        )
        notes[name] = " ".join(run(f"predict model.h5 {name}.csv --out {name}_out.csv --json")["notes"])
        estimates[name] = pd.read_csv(f"{name}_out.csv")["prediction"].to_numpy()
    assert ("'unit_4'" in notes["dead"], "'unit_4'" in notes["missing"]) == (True, False)
    np.testing.assert_allclose(estimates["dead"][200:], estimates["missing"][200:], atol=1e-3)

    monkeypatch.setattr("sys.stdin", io.StringIO((here / "dead.csv").read_text()))
    _, out, errors = command("stream", "model.h5")
    assert errors.count("'unit_4'") == 1
    np.testing.assert_allclose(np.loadtxt(io.StringIO(out)), estimates["dead"], atol=1e-5)


def test_real_units_that_stop_early(run, shared_data):
    line = f"decode {shared_data}/files/licking.nwb --target type --window 3 5 --json"
    every = run(line)
    assert every["log_loss"] < 1.25
    assert "while they were absent: 1 in rows" in " ".join(every["notes"])
    assert run(f"{line} --where response=correct")["accuracy"] >= 0.77
