import itertools
import json

import numpy as np
import pandas as pd
import pytest

import popcode as pc

BUTTONS = [-10, 0, 10]
QUICK = ["--models", "forced,ridge", "--jobs", 1, "--starts", 2]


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
