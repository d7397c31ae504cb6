import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from popcode.cli.app import app


def test_the_demo_draws_every_figure_and_its_results_agree_with_theory(tmp_path):
    result = CliRunner().invoke(app, ["demo", "--out", str(tmp_path), "--json"], catch_exceptions=False)
    report = json.loads(result.stdout)
    assert [Path(each).read_bytes()[:4] for each in report["figures"]] == [b"\x89PNG"] * 7
    code, sides, _, fusion, tracking, _, reaching = (
        list(part.values()) for part in report["results"].values()
    )
    assert code == pytest.approx([code[1], code[0], 0.9], rel=0.05)
    assert sides[0] < 0.75 < sides[1] < 0.99 < sides[2]
    assert fusion[0] > fusion[1] > fusion[2]
    assert fusion[3] == pytest.approx(0.5, abs=0.03)
    assert tracking[1] < tracking[0] / 2
    assert reaching == sorted(reaching)


def test_the_demo_prints_a_table_and_has_a_default_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("popcode.cli.demo.FIGURES", ["ridge-prior"])
    result = CliRunner().invoke(app, ["demo", "--format", "pdf"], catch_exceptions=False)
    assert "1-ridge-prior.pdf" in result.stdout
    assert (tmp_path / "popcode-demo" / "1-ridge-prior.pdf").read_bytes().startswith(b"%PDF")


def test_a_file_is_not_taken_for_the_folder(tmp_path, command):
    (tmp_path / "notes").write_text("mine")
    status, _, errors = command("demo", "--out", tmp_path / "notes")
    assert status == 2 and "is a file" in errors
