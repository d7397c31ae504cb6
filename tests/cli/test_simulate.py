import json
import re
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from popcode.cli.app import app

DATASETS = Path(__file__).parents[2] / "datasets"


def run(*arguments):
    return CliRunner().invoke(app, ["simulate", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize("kind", ["left-right", "heading"])
def test_every_format_holds_the_same_recording(kind, tmp_path):
    for suffix in "npz", "h5", "csv":
        printed = run(kind, "--out", tmp_path / f"a.{suffix}", "--samples", 30, "--neurons", 5, "--json")
    table, (target,) = pd.read_csv(tmp_path / "a.csv"), json.loads(printed.stdout)["targets"]
    with np.load(tmp_path / "a.npz") as arrays, h5py.File(tmp_path / "a.h5") as file:
        assert (
            set(file) == set(arrays) == {"X", "y", "duration"} | ({"period"} if kind == "heading" else set())
        )
        np.testing.assert_array_equal(file["X"], arrays["X"])
        np.testing.assert_array_equal(file["y"][()].astype(arrays["y"].dtype), arrays["y"])
        np.testing.assert_array_equal(table.drop(columns=target), arrays["X"])
        assert table[target].tolist() == pytest.approx(arrays["y"].tolist())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["maze"], "kind must be one of 'left-right'"),
        (["--noise", "pink"], "noise must be one of"),
        (["--samples", 0], "samples must be a whole number of at least 1"),
        (["--samples", 10**10], "must be at most 1,000,000,000"),
        (["--duration", -1], "duration must be finite and above 0"),
        (["--out", "a.txt"], "suffix of --out must be one of"),
    ],
)
def test_mistakes_are_named_and_write_nothing(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=message):
        run("--out", "a.npz", *arguments)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not DATASETS.exists(), reason="needs the repository's datasets folder")
def test_the_commands_in_the_readme_remake_the_data_sets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for command in re.findall(r"^popcode simulate (.*)$", (DATASETS / "README.md").read_text("utf-8"), re.M):
        run(*command.split())
    made = sorted((tmp_path / "datasets").iterdir())
    assert [path.name for path in made] == sorted(path.name for path in DATASETS.glob("*.[cn]*"))
    for path in made:
        if path.suffix == ".csv":
            pd.testing.assert_frame_equal(pd.read_csv(path), pd.read_csv(DATASETS / path.name))
            continue
        with np.load(path) as new, np.load(DATASETS / path.name) as old:
            for name in old:
                np.testing.assert_allclose(new[name], old[name])
