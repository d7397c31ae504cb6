"""The examples, and the Python in the README and the docs, run as they stand."""

import re
import runpy
import shutil
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
import typer

import popcode as pc
from popcode.cli.app import app

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if BLOCK.search(page.read_text("utf-8"))
]
ARGUMENTS = {"mcgurk.py": ["--people", "1", "--folds", "2"]}
RECORDINGS = {"heading.py": "heading_tuning.npz"}


@pytest.fixture
def folder(request, tmp_path, monkeypatch):
    """An empty folder to run in. Public data come from the test data, and never from the network."""

    def prepare(source):
        monkeypatch.chdir(tmp_path)
        shutil.copytree(ROOT / "datasets", "datasets")
        monkeypatch.setenv("POPCODE_DATA_DIR", str(tmp_path / "cache"))
        if re.search(r"datasets\.(load_|fetch)", source):
            data = request.getfixturevalue("shared_data")
            shutil.copytree(data / "originals", "cache", copy_function=shutil.copyfile)
            Path("cache").chmod(0o700)
            shutil.copyfile(
                data / "files" / "licking.nwb",
                "cache/sub_anm00239123_ses_20170627T093549_ecephys_and_ogen.nwb",
            )

    monkeypatch.setattr("pooch.HTTPDownloader.__call__", lambda *_, **__: pytest.fail("tried to download"))
    monkeypatch.setitem(pc.Observer.__init__.__kwdefaults__, "n_starts", 1)  # these only save time
    monkeypatch.setattr("popcode.observers.long_table._MOST_REPEATS", 10)
    yield prepare
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, folder):
    source = "\n".join(BLOCK.findall(page.read_text("utf-8")))
    folder(source)
    names = {"__name__": "__main__"}
    exec(compile(source, str(page), "exec"), names)
    assert names["pc"] is pc


def test_the_commands_in_the_pages_and_their_options_exist():
    commands = typer.main.get_command(app).commands
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for name, rest in re.findall(
            r"(?:^|`|\| )popcode (\w+)([^`\n]*--[^`\n]*)", page.read_text("utf-8"), re.M
        ):
            known = {flag for each in commands[name].params for flag in each.opts + each.secondary_opts}
            assert set(re.findall(r"--[a-z-]+", rest)) <= known, f"{page.name}: popcode {name}{rest}"


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda script: script.name)
def test_example(script, folder, monkeypatch, capsys, request):
    folder(script.read_text("utf-8"))
    arguments = ARGUMENTS.get(script.name, [])
    if script.name in RECORDINGS:
        arguments = [str(next(request.getfixturevalue("shared_data").rglob(RECORDINGS[script.name])))]
    monkeypatch.setattr(sys, "argv", [script.name, *arguments])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out or list(Path().glob("*.p[nd][gf]"))
