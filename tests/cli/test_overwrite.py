import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from popcode.io.outputs import is_like_the_new, replacing_only
from popcode.plots import save_figure

pytestmark = pytest.mark.usefixtures("tables")

RNG = np.random.default_rng(0)
SIDE = RNG.choice(["left", "right"], 40)
TABLE = pd.DataFrame(RNG.poisson(3, (40, 3))).add_prefix("unit_").assign(side=SIDE, angle=RNG.random(40))


@pytest.fixture
def tables(here, run):
    TABLE.to_csv("day1.csv", index=False)
    pd.DataFrame({"audio": [1.0], "audio_sd": 1, "visual": 2, "visual_sd": 1}).to_csv("cues.csv", index=False)
    run("fit day1.csv --target side --out model.h5")


@pytest.mark.parametrize(
    "line",
    [
        "fit day1.csv --target side --out day2.csv",
        "predict model.h5 day1.csv --out day2.csv",
        "predict model.h5 day1.csv --out day2.h5",
        "simulate --samples 20 --out day2.npz",
        "simulate --samples 20 --out day2.h5",
        "fuse cues.csv --out day2.csv",
    ],
)
def test_a_command_replaces_its_own_output_and_no_other(run, refusal, here, line):
    path = here / line.split()[-1]
    path.write_bytes(mine := b"row,prediction,notes\n1,left,mine\n")
    assert "--overwrite" in refusal(line) and path.read_bytes() == mine
    run(f"{line} --overwrite")
    assert path.read_bytes() != mine
    run(line.replace("20", "30"))


def test_one_kind_of_output_does_not_replace_another(run, refusal):
    run("predict model.h5 day1.csv --out result.h5")
    run("simulate --samples 20 --out simulated.h5")
    run("simulate --samples 20 --out simulated.csv")
    run("simulate --samples 20 --out simulated.csv")
    for line in (
        "fit day1.csv --target side --out result.h5",
        "predict model.h5 day1.csv --out simulated.h5",
        "simulate --out model.h5",
        "simulate --out simulated.csv",
    ):
        assert "--overwrite" in refusal(line)


def test_a_report_leaves_a_users_files_and_none_of_an_earlier_report(run, refusal, here):
    (here / "neurons.csv").write_text("mine")
    before = set(here.iterdir())
    assert "neurons.csv exists" in refusal("decode day1.csv --target side --out .")
    assert set(here.iterdir()) == before

    run("decode day1.csv --target side --permutations 9 --out report")
    (here / "report/figure_1.png").write_text("mine")
    (here / "report/confusion.csv").write_text("edited")
    run("decode day1.csv --target angle --out report")
    names = {path.name for path in (here / "report").iterdir()}
    assert {"estimates.png", "figure_1.png", "confusion.csv"} <= names
    assert not {"confusion.png", "permutations.png", "permutations.csv"} & names


@pytest.mark.parametrize("name", ["a.png", "a.pdf", "a.svg"])
def test_figures_are_known_by_their_creator(name):
    with replacing_only(is_like_the_new):
        for width in (1, 2):
            save_figure(Figure((width, 1)), name)
        Figure().savefig(name)
        with pytest.raises(ValueError, match="--overwrite"):
            save_figure(Figure(), name)


def test_a_labels_escape_codes_are_spelled_out(command):
    TABLE.assign(side=["\x1b[2Jleft", *SIDE[1:]]).rename(columns={"angle": "\x1b]0;a"}).to_csv(
        "a.csv", index=False
    )
    for arguments in (["inspect"], ["decode", "--target", "side"], ["decode", "--target", "none"]):
        printed = "".join(command(*arguments, "a.csv")[1:])
        assert "\\x1b" in printed and "\x1b" not in printed
