import io
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import popcode as pc


@pytest.fixture
def estimates(tmp_path):
    path = tmp_path / "estimates.csv"
    path.write_text("trial,audio,audio_sd,visual,visual_sd\n=a,10,4,0,3\nb,350,4,,\nc,355,4,5,4\n")
    return path


def test_percepts_are_added_to_the_table(command, estimates):
    status, out, err = command("fuse", estimates)
    table = pd.read_csv(io.StringIO(out))
    assert status == 0 and "ForcedFusion" in err
    assert list(table["trial"]) == ["'=a", "b", "c"]
    assert_allclose(table[["percept_audio", "percept_audio_sd"]], [[3.6, 2.4], [350, 4], [180, 8**0.5]])


def test_options_choose_the_model(command, estimates, tmp_path):
    options = ["--p-common", 0.4, "--sigma-p", 20, "--visual-sd", 2, "--out", tmp_path / "out.csv", "--json"]
    _, out, _ = command("fuse", estimates, *options)
    expected = pc.CausalInference(0.4, 20).combine(
        pc.Estimate([10, 350, 355], 4), pc.Estimate([0, np.nan, 5], 2)
    )
    assert_allclose(json.loads(out)["table"]["percept_p_common"], expected.p_common)
    assert_allclose(pd.read_csv(tmp_path / "out.csv")["percept_audio"], expected.audio)


def test_angles_fuse_the_short_way(command, estimates):
    _, out, _ = command("fuse", estimates, "--period", 360, "--json")
    assert_allclose(json.loads(out)["table"]["percept_audio"], [3.6, 350, 0], atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "selection"], "needs --p-common, --sigma-p"),
        (["--sigma-o", 1, "--sigma-p", 3], "has no --sigma-p"),
        (["--model", "mean"], "must be one of 'forced'"),
        (["--audio-sd", 0], "In the audio estimates, sd must be above 0"),
        (["--period", 1e6], "each sd must be at least"),
        (["--period", 360, "--sigma-p", 3, "--sigma-p", 4], "Give --sigma-p once, or once for each --axis"),
        (["--axis", "x", "--axis", "X"], "--axis X would count those columns twice"),
        (["--cue", "audio"], "--cue audio would count those columns twice"),
    ],
)
def test_mistakes(command, estimates, options, message):
    status, _, err = command("fuse", estimates, *options)
    assert status == 1 and message in err


def test_the_input_is_not_replaced(command, estimates):
    before = estimates.read_text()
    assert command("fuse", estimates, "--out", estimates)[0] == 1 and estimates.read_text() == before


def test_further_cues_and_axes_are_named_in_the_result(command, tmp_path):
    values, names = np.random.default_rng(0).uniform(1, 5, (4, 3, 2, 2)), ["audio", "visual", "Touch"]
    columns = [f"{cue}_{axis}{part}" for cue in names for axis in ("x", "time") for part in ("", "_sd")]
    pd.DataFrame(values.reshape(4, -1), columns=columns).to_csv(tmp_path / "three.csv", index=False)
    options = [
        "--cue=touch",
        "--axis=x",
        "--axis=time",
        "--p-common=0.4",
        "--sigma-p=9",
        "--sigma-p=2",
        "--json",
    ]
    table = json.loads(command("fuse", tmp_path / "three.csv", *options)[1])["table"]
    cues = [pc.Estimate(values[:, k, :, 0], values[:, k, :, 1]) for k in range(3)]
    assert_allclose(
        table["percept_touch_time"], pc.CausalInference(0.4, [9, 2]).combine(*cues).estimates[:, 2, 1]
    )
