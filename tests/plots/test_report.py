import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import popcode as pc
from popcode.plots.report import write_report

MARKUP = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A report on classes in which every text from the user is markup, a formula or broken math."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("report")
    y = np.tile([MARKUP, "=1+1", r"$\frac$ 左"], 20)
    X = pd.DataFrame(rng.poisson(np.tile([[9, 1], [1, 9], [5, 5]], (20, 1))), columns=[MARKUP, "@unit"])
    decoder = pc.DiscreteDecoder("poisson", shrinkage=1, calibrate=False)
    write_report(
        folder,
        pc.cross_validate(decoder, X, y),
        decoder=decoder.fit(X, y),
        X=X,
        y=y,
        permutation=pc.permutation_test(decoder, X, y, n_permutations=99),
        title=MARKUP,
        target=MARKUP,
        notes=[MARKUP],
        left_out={"trial": "counts the rows", MARKUP: MARKUP},
        settings={MARKUP: [MARKUP]},
    )
    return folder


@pytest.fixture
def null_result():
    rng = np.random.default_rng(0)
    return pc.cross_validate(Ridge(), rng.normal(size=(50, 2)), np.sin(np.arange(50) / 3))


def test_the_page_has_every_part_and_needs_no_other_file(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    accuracy = pd.read_csv(folder / "scores.csv", index_col="score").loc["accuracy", "value"]
    for part in (
        f"Accuracy is {accuracy:.3f}",
        "p = 0.01",
        "counts the rows",
        "@unit",
        "poisson",
        np.__version__,
    ):
        assert part in page
    sources = re.findall(r'(?:src|href)="(.{22})', page)
    assert sources == ["data:image/png;base64,"] * len(list(folder.glob("*.png")))
    assert {"calibration", "confusion", "neurons", "permutations", "tuning_2"} <= {
        p.stem for p in folder.glob("*.png")
    }


def test_labels_stay_text_in_the_page_and_the_tables(folder):
    assert "<script" not in (folder / "report.html").read_text(encoding="utf-8")
    assert "'=1+1" in pd.read_csv(folder / "predictions.csv")["true"].tolist()
    for table in folder.glob("*.csv"):
        cells = pd.read_csv(table, header=None, dtype=str).stack().dropna()
        assert not cells.str.match("[=@]").any()


def test_a_null_result_is_called_one(null_result, tmp_path):
    page = write_report(tmp_path / "new", null_result).read_text(encoding="utf-8")
    assert "not clearly better than chance" in page
    assert "states no uncertainty" in page
    assert (tmp_path / "new" / "trace.png").exists()


def test_a_report_never_replaces_its_input(null_result, tmp_path):
    source = tmp_path / "predictions.csv"
    source.write_text("mine")
    with pytest.raises(ValueError, match="would replace the input"):
        write_report(tmp_path, null_result, inputs=[source])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
