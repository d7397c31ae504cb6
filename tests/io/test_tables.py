import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from popcode.io.tables import read_table, write_chunks, write_table

CLEAN = pd.DataFrame(
    {
        "side": ["lick left", "lick right"] * 6,
        "unit_1": np.arange(12) * 0.25 - 1,
        "unit_2": [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8],
    }
)
TEXT = CLEAN.to_csv(index=False, lineterminator="\n")
HEADER, BODY = TEXT.split("\n", 1)


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "table.csv").write_bytes(text.encode(encoding))
    return read_table(tmp_path / "table.csv")


def assert_clean(table):
    pd.testing.assert_frame_equal(table, CLEAN, check_dtype=False)


SAVED = {
    "semicolons and decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "tabs and decimal commas": CLEAN.to_csv(index=False, sep="\t", decimal=","),
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "spaces": CLEAN.to_csv(index=False, sep=" "),
    "padding": TEXT.replace(",", " , "),
    "title": "Mouse 3, day 2\n\n" + TEXT,
    "padded title": "Mouse 3,,\n,,\n" + TEXT,
    "comments": "# Exported: today\n# rate, 30000, 1\n" + TEXT,
    "commented header": "# " + TEXT,
    "separator hint": "sep=,\n" + TEXT,
    "group names": "Trial,Rates,\n" + TEXT,
    "units": f"{HEADER}\n,Hz,Hz\n{BODY}",
    "empty rows": TEXT.replace("\nlick right", "\n\n,,\n  \nlick right") + ",,\n",
    "empty column": TEXT.replace("\n", ",\n"),
    "totals": TEXT + "Total,4.5,52\n",
    "index": CLEAN.to_csv(),
    "index saved twice": CLEAN.rename_axis("Unnamed: 0.1").reset_index().to_csv(),
    "row names from R": CLEAN.to_csv(sep="\t", index_label=False),
    "header from savetxt": "# " + CLEAN.to_csv(index=False, sep=" "),
    "case": TEXT.replace("lick left", "Lick Left", 2).replace("lick right", "LICK  RIGHT ", 3),
    "minus sign": TEXT.replace("-", "−"),
    "old line ends": TEXT.replace("\n", "\r"),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_as_people_save_it_equals_the_clean_one(tmp_path, name):
    assert_clean(read(tmp_path, SAVED[name]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings(tmp_path, encoding):
    table = read(tmp_path, TEXT.replace("side", "côté"), encoding)
    assert_clean(table.rename(columns={"côté": "side"}))


def test_changes_are_reported(tmp_path):
    assert "Unnamed: 0" in read(tmp_path, SAVED["index"]).attrs["left_out"]
    assert "'Lick Left', 'lick left' as one label" in " ".join(read(tmp_path, SAVED["case"]).attrs["notes"])


@pytest.mark.parametrize(
    ("text", "columns", "n_rows"),
    [
        ("  1   0.5\n 12  10.5\n  1  11.0\n", [0, 1], 3),
        ("left,1,2\nright,3,4\nleft,0,0\n", [0, 1, 2], 3),
        ("side,6,191\nleft,1,2\nright,3,4\n", ["side", "6", "191"], 2),
        (",0,1,2\n0,5,5,5\n1,7,7,7\n", ["0", "1", "2"], 2),
        ("audio,visual\nB,G\nG,\n", ["audio", "visual"], 2),
        ("who,audio,level\nP1,B,\nP1,G,1\nP2,G,2\n", ["who", "audio", "level"], 3),
        ("time\n0.5\n0.7\n", ["time"], 2),
        ("unit,time\n1,about 2\n1,3\n2,4\n", ["unit", "time"], 3),
    ],
)
def test_headers(tmp_path, text, columns, n_rows):
    table = read(tmp_path, text)
    assert (list(table), len(table)) == (columns, n_rows)


def test_none_is_a_label_and_a_spreadsheet_error_is_missing(tmp_path):
    table = read(tmp_path, "cue,rate\nNone,1\ntone,#DIV/0!\nNone,3\n")
    assert table["cue"].tolist() == ["None", "tone", "None"]
    np.testing.assert_array_equal(table["rate"], [1, np.nan, 3])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (HEADER, "no rows"),
        (TEXT[:-8], "row 13 has 1"),
        (TEXT + "lick left,1,2,3\n", "row 14 has 4"),
        ("a,b,a\n1,2,3\n", "named 'a'"),
        ("a\tb\n1\t1,234\n2\t5\n", "decimal comma or a thousands"),
    ],
)
def test_a_bad_table_gets_its_cause(tmp_path, text, message):
    with pytest.raises(ValueError, match=f"table.csv.*{message}"):
        read(tmp_path, text)


def test_a_workbook_with_notes_a_title_and_an_index(tmp_path):
    pytest.importorskip("python_calamine")
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"Read me": ["Mouse 3"]}).to_excel(book, sheet_name="notes", index=False)
        CLEAN.to_excel(book, sheet_name="trials", startrow=2, startcol=1)
        book.sheets["trials"]["B1"] = "Day 2"
    assert_clean(read_table(tmp_path / "book.xlsx"))
    with pytest.raises(ValueError, match="Did you mean 'trials'"):
        read_table(tmp_path / "book.xlsx", sheet="trial")


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet"])
def test_chunks_make_one_table(tmp_path, suffix):
    if suffix == ".parquet":
        pytest.importorskip("pyarrow")
    write_chunks([CLEAN[:5], CLEAN[5:]], tmp_path / f"out{suffix}")
    assert_clean(read_table(tmp_path / f"out{suffix}"))


def test_a_label_that_looks_like_a_formula_stays_text(tmp_path):
    write_table(pd.DataFrame({"cue": ["=1+1", "+tone"], "n": [-1, 2]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1] == "'=1+1,-1"
    assert read_table(tmp_path / "out.csv")["cue"].tolist() == ["=1+1", "+tone"]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.sampled_from([(",", "."), (";", ","), ("\t", ","), (" ", ".")]), st.booleans())
def test_numbers_survive_any_dialect(tmp_path_factory, seed, dialect, index):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(0, 50, rng.integers(2, 9, 2)).round(4)).add_prefix("n")
    text = table.to_csv(sep=dialect[0], decimal=dialect[1], index=index and dialect[0] != " ")
    pd.testing.assert_frame_equal(read(tmp_path_factory.mktemp("t"), text), table)


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("a;b\n987;1\n1.234;2\n1.050,5;3\n", [987, 1234, 1050.5]),
        ("a;b\n987;0,5\n1.234;2\n12.000;3\n", [987, 1234, 12000]),
        ("a\tb\n987\t0,5\n1.234\t2\n", [987, 1234]),
        ("a;b\n987;0.5\n1.234;2\n", [987, 1.234]),
        ("a;b\n1.500;2.250\n1.234;2.000\n", [1.5, 1.234]),
        ('a,b\n987,0.5\n"1,234",2\n', [987, 1234]),
    ],
)
def test_thousands_are_told_from_decimals_by_the_whole_table(tmp_path, text, numbers):
    assert read(tmp_path, text)["a"].tolist() == numbers


def test_a_decimal_comma_far_down_counts_too(tmp_path):
    assert read(tmp_path, "a\tb\n" + "1.234\t2\n" * 200 + "987\t0,5\n")["a"][0] == 1234


def test_thousands_or_decimals_are_a_question_where_nothing_tells(tmp_path):
    with pytest.raises(ValueError, match=r"'1\.234' in column 'a'.*--decimal"):
        read(tmp_path, "a;b\n987;1\n1.234;2\n")
    assert [read_table(tmp_path / "table.csv", decimal=mark)["a"][1] for mark in ("point", "comma")] == [
        1.234,
        1234,
    ]


def test_labels_that_would_be_one_number_stay_two(tmp_path):
    table = read(tmp_path, "image,contrast,rate\n1.1,0.1,1.1\n1.10,0.10,1.10\n1.2,0.5,2\n")
    assert table.to_dict("list") == {
        "image": ["1.1", "1.10", "1.2"],
        "contrast": [0.1, 0.1, 0.5],
        "rate": [1.1, 1.1, 2],
    }


def test_merged_labels_and_a_hidden_first_sheet(tmp_path):
    pytest.importorskip("python_calamine")
    table = CLEAN.sort_values("side", kind="stable", ignore_index=True)
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        CLEAN[:3].to_excel(book, sheet_name="old", index=False)
        table.to_excel(book, sheet_name="trials", startrow=1, startcol=1, index=False)
        sheet = book.sheets["trials"]
        book.sheets["old"].sheet_state, sheet["B1"] = "hidden", "Mouse 3"
        for cells in ("B1:D1", "B3:B8", "B9:B14"):
            sheet.merge_cells(cells)
    pd.testing.assert_frame_equal(read_table(tmp_path / "book.xlsx"), table, check_dtype=False)
    assert len(read_table(tmp_path / "book.xlsx", sheet="old")) == 3
