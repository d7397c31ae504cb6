import pandas as pd

from popcode.io import write_table


def test_formulas_become_text_and_numbers_stay_numbers(tmp_path):
    table = pd.DataFrame({"=1+1": ["@left", "-22.5"], "x": [-1.5, 2], "n": [-1, 2]}, index=["+a", "b"])
    write_table(table.rename_axis("-unit").reset_index(), tmp_path / "table.csv")
    lines = (tmp_path / "table.csv").read_text().splitlines()
    assert lines == ["'-unit,'=1+1,x,n", "'+a,'@left,-1.5,-1", "b,-22.5,2.0,2"]
