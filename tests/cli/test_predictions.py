"""What ``predict`` writes, and how it finds the fit's neurons."""

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import popcode as pc

pytestmark = pytest.mark.usefixtures("here")

RNG = np.random.default_rng(0)
SIDE = RNG.choice(["left", "right"], 300)
X = RNG.poisson(np.where(SIDE[:, None] == "left", [12, 2] * 5, [2, 12] * 5)).astype(float)
TABLE = pd.DataFrame(X).add_prefix("unit_")


@pytest.fixture
def model(run):
    TABLE.assign(side=SIDE).to_csv("train.csv", index=False)
    run("fit train.csv --target side --out model.h5")


@pytest.mark.parametrize("row", [0, 150, 299])
@pytest.mark.parametrize("saved", ["empty", "NaN", "no header", "with its label", "parquet"])
def test_a_row_with_nothing_recorded_keeps_its_place(model, run, row, saved):
    table, name = TABLE.assign(side=SIDE) if saved == "with its label" else TABLE.copy(), "new.csv"
    table.loc[row] = np.nan
    if saved == "parquet":
        pytest.importorskip("pyarrow")
        table.to_parquet(name := "new.parquet")
    else:
        table.to_csv(
            name, index=False, header=saved != "no header", na_rep="nan" * (saved in ("NaN", "no header"))
        )
    run(f"predict model.h5 {name} --out result.csv")
    result = pd.read_csv("result.csv")
    assert result["row"].tolist() == list(range(300))
    assert np.delete(result["prediction"] == SIDE, row).all()
    assert result["p(left)"][row] == pytest.approx(np.mean(SIDE == "left"), abs=0.01)


def test_rows_that_were_chosen_say_which_they_are(model, run):
    TABLE.assign(time=np.arange(300) / 10, ok=np.arange(300) % 3).to_csv("new.csv", index=False)
    run("predict model.h5 new.csv --where 'ok>1' --out result.h5")
    with h5py.File("result.h5") as file:
        np.testing.assert_allclose([file["row"], 10 * file["time"][()]], [np.arange(2, 300, 3)] * 2)
        assert file["prediction"].attrs["target"].tolist() == ["side"]


def test_each_column_says_which_target_it_is(run):
    TABLE.assign(x=X[:, 0] + RNG.random(300), y=RNG.random(300)).to_csv("path.csv", index=False)
    results = []
    for target in ("y,x", "x"):
        run(f"fit path.csv --target {target} --out model.h5")
        run("predict model.h5 path.csv --out result.csv")
        results.append(pd.read_csv("result.csv"))
    assert list(results[0]) == ["row", "prediction_y", "prediction_x", "sd_y", "sd_x"]
    assert results[0]["prediction_y"].max() < 1 < results[0]["prediction_x"].max()
    assert (list(results[1]), results[1]["target_name"][0]) == (
        ["row", "prediction", "sd", "target_name"],
        "x",
    )


def test_every_trial_has_a_row_in_its_tables_order(run):
    starts = 2.0 * np.arange(300)
    spikes = [
        (unit, start + 0.5)
        for start, row in zip(starts, X, strict=True)
        for unit in (0, 1)
        for _ in range(int(row[unit]))
    ]
    pd.DataFrame(spikes, columns=["unit", "time"]).to_csv("spikes.csv", index=False)
    trials = pd.DataFrame({"start": starts, "side": SIDE})
    trials.to_csv("trials.csv", index=False)
    run("fit spikes.csv --trials trials.csv --target side --window 0 1 --out model.h5")
    trials.loc[[5, 7], "start"] = np.nan, 9000
    trials[::-1].to_csv("trials.csv", index=False)
    run("predict model.h5 spikes.csv --trials trials.csv --out result.csv")
    result = pd.read_csv("result.csv")[::-1]
    np.testing.assert_array_equal(result["start"], trials["start"])
    expected = pc.load("model.h5").predict_proba(np.where(trials[["start"]] < 999, X[:, :2], np.nan))
    np.testing.assert_allclose(result["p(left)"], expected[:, 0])


@pytest.mark.parametrize("label_is_first", [True, False])
@pytest.mark.parametrize("label", [SIDE, (SIDE == "left") * 1], ids=["text", "numbers"])
@pytest.mark.parametrize("headed", ["fit", "predict"])
def test_a_table_with_no_header_is_matched_by_position(run, label_is_first, label, headed):
    table = pd.DataFrame(X, columns=range(1, 11))
    table.insert(0 if label_is_first else 10, "side", label)
    for name in ("fit", "predict"):
        table.to_csv(f"{name}.csv", index=False, header=name == headed)
    run(f"fit fit.csv --target {'side' if headed == 'fit' else 0 if label_is_first else 10} --out model.h5")
    run("predict model.h5 predict.csv --out result.csv")
    assert pd.read_csv("result.csv")["prediction"].tolist() == label.tolist()


def test_a_header_of_numbers_alone_is_no_row(run, refusal):
    table = pd.DataFrame(X, columns=range(1, 11))
    table.assign(side=SIDE).to_csv("train.csv", index=False)
    run("fit train.csv --target side --out model.h5")
    table.iloc[:, ::-1].to_csv("new.csv", index=False)
    run("predict model.h5 new.csv --out result.csv")
    assert pd.read_csv("result.csv")["prediction"].tolist() == SIDE.tolist()
    np.savetxt("wide.csv", np.c_[X, X[:, :2]], delimiter=",")
    assert "fitted on 10 neurons" in refusal("predict model.h5 wide.csv --out result.csv")


@pytest.mark.parametrize("form", ["cells", "array", "chosen", "table"])
def test_unnamed_units_of_another_number_are_refused(run, refusal, form):
    def write(name, n_units):
        counts = RNG.poisson(3, (40, n_units))
        if form == "table":
            pd.DataFrame(counts).assign(side=SIDE[:40]).to_csv(f"{name}.csv", index=False)
            return f"{name}.csv"
        if form != "cells":
            savemat(f"{name}.mat", {"X": counts, "side": SIDE[:40]})
            return f"{name}.mat"
        cells = np.array([np.repeat(np.arange(40) + 0.5, own) for own in counts.T], dtype=object)
        savemat(f"{name}.mat", {"spike_times": cells})
        return f"{name}.mat --trials trials.csv"

    pd.DataFrame({"start": range(40), "stop": range(1, 41), "side": SIDE[:40]}).to_csv(
        "trials.csv", index=False
    )
    run(f"fit {write('a', 35)} --target side --out model.h5 {'--neurons 3,5' * (form == 'chosen')}")
    run(f"predict model.h5 {write('b', 35)} --out result.csv")
    assert "37" in refusal(f"predict model.h5 {write('c', 37)} --out result.csv")


def test_a_fit_with_few_settings_reads_as_it_did(run):
    """These are the settings that 0.1.0 kept."""
    decoder = pc.DiscreteDecoder().fit(X, SIDE)
    pd.DataFrame(X).assign(side=SIDE).iloc[:, [10, *range(10)]].to_csv("bare.csv", header=False, index=False)
    np.savez("cube.npz", X=np.stack([X.T, 0 * X.T]))
    np.savez("wide.npz", X=np.c_[X[:, :1], X])
    for name, settings in {
        "bare.csv": {"target": ["0"], "labels": list(range(1, 11))},
        "cube.npz": {"target": ["y"], "labels": None, "selection": {"axes": (2, 1, 0)}},
        "wide.npz": {"target": ["y"], "labels": None, "selection": {"neurons": list(map(str, range(1, 11)))}},
    }.items():
        pc.save(decoder, "model.h5", settings=settings)
        run(f"predict model.h5 {name} --out result.csv")
        assert pd.read_csv("result.csv")["prediction"].tolist() == SIDE.tolist()
