import json

import pandas as pd
import pytest
from PIL import Image

from popcode.cli.app import main


def run(*arguments):
    with pytest.raises(SystemExit) as exit:
        main(["prosthesis", *map(str, arguments)])
    return exit.value.code


def test_prints_a_table_and_writes_paths_trials_and_an_animation(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert run("--decoder", "linear", "--trials", 1, "--gif", "cursor.gif") == 0
    assert capsys.readouterr().out.splitlines()[-1].startswith("linear")
    assert pd.read_csv("popcode-prosthesis/trials.csv")["success"].tolist() == [True]
    with Image.open("cursor.gif") as animation, Image.open("popcode-prosthesis/paths.png") as paths:
        assert animation.n_frames > 10 and paths.width > 100


def test_reaches_in_space_with_a_click_and_learns(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    options = "--decoder linear --dims 3 --click --learn-every 2 --trials 4 --gif cursor.gif"
    assert run(*options.split()) == 0
    assert "false" in capsys.readouterr().out
    trials = pd.read_csv("popcode-prosthesis/trials.csv")
    assert trials["success"].any() and trials["target_z"].any() and "false_click" in trials


def test_json_has_null_without_a_success(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert (
        run(
            "--json",
            "--neurons",
            1,
            "--trials",
            1,
            "--delay",
            1,
            "--bin-width",
            1,
            "--decoder",
            "population_vector",
        )
        == 0
    )
    figures = json.loads(capsys.readouterr().out)["decoders"]["population_vector"]
    assert (figures["success_rate"], figures["time_to_target"], figures["path_efficiency"]) == (0, None, None)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--decoder", "kalmann"], "'kalman'"),
        (["--gif", "a.mp4"], ".gif"),
        (["--bin-width", 20], "at most 2"),
    ],
)
def test_a_mistake_is_one_line(arguments, message, capsys):
    assert run(*arguments) == 1
    assert message in capsys.readouterr().err
