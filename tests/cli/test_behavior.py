import itertools
import json

import numpy as np
import pandas as pd
import pytest

import popcode as pc

BUTTONS = [-10, 0, 10]
QUICK = ["--models", "forced,ridge", "--jobs", 1, "--starts", 2, "--veridical"]


@pytest.fixture
def reports(tmp_path):
    design = pd.DataFrame([*itertools.product([-8, 8], [-8, 8, np.nan])] * 150, columns=["audio", "visual"])
    design[["report_audio", "report_visual", "report_common"]] = np.nan
    person = pc.Observer(pc.RidgePrior(4), BUTTONS, parameters={"sigma_a": 6, "sigma_v": 4, "criterion": 3})
    person.simulate(design).assign(Subject="../$x$").to_csv(tmp_path / "reports.csv", index=False)
    return tmp_path / "reports.csv"


def test_the_true_model_is_found(command, reports):
    options = [
        "--fix",
        "sigma_d=inf",
        "--fix",
        "sigma_p=inf",
        "--free",
        "audio_gain",
        "--cv",
        3,
        "--intervals",
    ]
    status, out, err = command("behavior", reports, *QUICK, *options, "--json")
    result = json.loads(out)
    assert status == 0 and "boundaries at -5, 5" in err
    assert (result["best"], result["choices"], result["criterion"]) == ("ridge", BUTTONS, "cv_log_likelihood")
    fitted = {row["parameter"]: row for row in result["parameters"] if row["model"] == "ridge"}
    assert fitted["sigma_o"]["estimate"] == pytest.approx(4, rel=0.15)
    assert fitted["audio_gain"]["low"] < fitted["audio_gain"]["estimate"] < fitted["audio_gain"]["high"]


def test_tables_and_figures(command, reports, tmp_path):
    status, out, _ = command("behavior", reports, *QUICK, "--recover", 1, "--out", tmp_path / "out")
    assert status == 0 and "Parameters of ridge" in out and "Recovery of ridge" in out
    tables = ["summary", "fits", "parameters", "parameter_recovery", "model_recovery"]
    figures = ["comparison", "01-_x_-reports", "01-_x_-bias", "01-_x_-same"]
    expected = {f"{name}.csv" for name in tables} | {f"{name}.png" for name in figures}
    assert {path.name for path in (tmp_path / "out").iterdir()} == expected


def test_left_and_right_reports_of_a_group(command, tmp_path, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, path, **__: path.touch())  # it is slow
    design = pd.DataFrame(
        [(s + half, s - half, level) for s in (-8, -3, 0, 3, 8) for half in (-2, 2) for level in (1, 2)]
        + [row for s in (-8, -3, 3, 8) for row in ((s, None, None), (None, s, 1), (None, s, 2))],
        columns=["audio", "visual", "visual_level"],
    )
    design = pd.concat([design] * 40).assign(
        report_audio=np.nan, report_visual=np.nan, tactile=1, hand="left"
    )
    person = pc.Observer(
        pc.ForcedFusion(), [1, 2], parameters={"sigma_a": 5, "sigma_v[1]": 3, "sigma_v[2]": 7}
    )
    pd.concat(person.simulate(design, k).assign(subject=k) for k in range(2)).to_csv(
        tmp_path / "sides.csv", index=False
    )
    options = (
        "--models",
        "forced,segregation",
        "--jobs",
        1,
        "--starts",
        1,
        "--n-intervals",
        2,
        "--json",
        "--out",
        tmp_path / "out",
    )
    status, out, err = command("behavior", tmp_path / "sides.csv", *options)
    result = json.loads(out)
    assert status == 0 and "boundaries at 0 " in err and "Not using the columns 'tactile', 'hand'" in err
    assert [row["model"] for row in result["group"]] == ["forced", "segregation"]
    assert len(result["optimality"]) == 8 and min(row["p_value"] for row in result["optimality"]) > 0.001
    assert result["psychometric"][0]["sigma"] == pytest.approx(
        result["psychometric"][0]["threshold"] / 2**0.5
    )
    written = {path.name for path in (tmp_path / "out").iterdir()}
    assert {
        "group.csv",
        "group.png",
        "optimality.png",
        "psychometric.csv",
        "02-1-psychometric.png",
    } <= written


def test_parts_reach_the_observers(command, tmp_path):
    angles = np.resize([0, 90, 180, 350], 400)
    person = pc.Observer(pc.Segregation(), space=pc.Circle(360), parameters={"sigma_v": 6})
    person.simulate(pd.DataFrame({"audio": np.nan, "visual": angles})).to_csv(
        tmp_path / "angles.csv", index=False
    )
    options = "--models", "segregation", "--jobs", 1, "--starts", 1, "--fix", "sigma_motor=0", "--json"
    status, _, err = command("behavior", tmp_path / "angles.csv", *options)
    assert status == 1 and "--period" in err
    _, out, _ = command("behavior", tmp_path / "angles.csv", *options, "--period", 360, "--noise", "cosine")
    fitted = {row["parameter"]: row["estimate"] for row in json.loads(out)["parameters"]}
    assert fitted["sigma_v"] == pytest.approx(6, rel=0.15) and fitted["weber_v"] < 0.02


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--fix", "lapse"], "--fix takes a parameter's name, '='"),
        (["--fix", "lapse=some"], "lapse must hold real numbers"),
        (["--by", "sigma_o=delay"], "needs a column 'delay'"),
        (["--free", "gain"], "None of these models has a parameter 'gain'"),
        (["--choices", "-10,10"], "must be one of the choices"),
    ],
)
def test_mistakes(command, reports, options, message):
    status, _, err = command("behavior", reports, *QUICK, *options)
    assert status == 1 and message in err


def test_labeled_reports_ask_for_their_order(tmp_path, command):
    (tmp_path / "trials.csv").write_text("audio,visual,report_audio\nB,G,D\nB,B,B\n")
    status, _, errors = command("behavior", tmp_path / "trials.csv")
    assert status == 1 and "'D', 'B'" in errors and "--choices" in errors and "continuous" not in errors
