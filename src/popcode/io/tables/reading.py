"""Read a table in any format: find its header, then tidy its cells."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ...core.checks import check_option, require
from ..errors import reading
from .layout import HEAD_ROWS, Layout, find_layout
from .ragged import find_ragged, ragged_table
from .text import DelimitedText
from .tidying import tidy
from .workbooks import EXCEL_SUFFIXES, sheet_rows

PARQUET_SUFFIXES = (".parquet", ".pq")
_DECIMAL_MARKS = {"point": ".", "comma": ","}


def read_table(
    path: str | os.PathLike, *, sheet: str | None = None, decimal: str | None = None
) -> pd.DataFrame:
    """Read a table as people and spreadsheets save it.

    Titles above the header, empty rows and columns, a row of totals and a saved index are left out.
    Decimal commas are read, and labels that differ only in case or spacing become one label.

    Parameters
    ----------
    path : path
        An Excel or Parquet file. Any other is read as text, in UTF-8, UTF-16 or Windows-1252, with
        commas, semicolons, tabs or spaces between its cells.
    sheet : str, optional
        The sheet of a workbook. By default, the first visible one that holds a number.
    decimal : {"point", "comma"}, optional
        The decimal mark, where the cells don't show it.

    Returns
    -------
    DataFrame
        Without a header, the columns are 0, 1, 2, .... Rows that end in runs of spike times get a column
        of arrays. ``attrs["notes"]`` says what was changed, and ``attrs["left_out"]`` maps each dropped
        column to the reason.
    """
    return TableReader(sheet, decimal).read(path)


@dataclass
class TableReader:
    """`read_table`, with what a prediction adds: the ``labels`` to expect, and a place for every row."""

    sheet: str | None = None
    decimal: str | None = None
    labels: Sequence[Any] | None = None
    keep_empty_rows: bool = False

    def read(self, path: str | os.PathLike) -> pd.DataFrame:
        if self.decimal is not None:
            check_option("The decimal mark", self.decimal, _DECIMAL_MARKS)
        with reading(path, "a table") as path:
            if path.suffix.lower() in EXCEL_SUFFIXES:
                return self._workbook(path)
            if path.suffix.lower() in PARQUET_SUFFIXES:
                require("pyarrow", "parquet")
                table = pd.read_parquet(path)
                return self.from_frame(table.reset_index(drop=not any(table.index.names)))
            return self._text(path)

    def from_frame(self, table: pd.DataFrame) -> pd.DataFrame:
        """Tidy a table whose format has a header of its own."""
        return self._tidy(table, Layout([str(name) for name in table.columns], [], 0))

    def _tidy(self, body: pd.DataFrame, layout: Layout, is_continental: bool = False) -> pd.DataFrame:
        return tidy(
            body,
            layout.names,
            units=layout.units,
            mark=_DECIMAL_MARKS.get(self.decimal or ""),
            is_continental=is_continental,
            keep_empty_rows=self.keep_empty_rows,
        )

    def _layout(self, head: list[list[str]]) -> Layout:
        layout = find_layout(head, self.labels)
        first, width = layout.first_row, len(head[layout.first_row])
        while self.keep_empty_rows and first and len(head[first - 1]) == width and not any(head[first - 1]):
            first -= 1
        return layout._replace(first_row=first)

    def _text(self, path: Path) -> pd.DataFrame:
        text = DelimitedText(path)
        if ragged := find_ragged(text.head, text.separator != ","):
            return ragged_table(text.rows(ragged.first_row), ragged, text.separator != ",")
        layout = self._layout(text.head)
        body = text.body(layout.first_row, as_text=self.decimal == "comma")
        return self._tidy(body, layout, is_continental=text.separator == ";")

    def _workbook(self, path: Path) -> pd.DataFrame:
        rows, notes = sheet_rows(path, self.sheet)
        head = [list(map(str, row)) for row in rows[:HEAD_ROWS]]
        if ragged := find_ragged(head, False):
            table = ragged_table((list(map(str, row)) for row in rows[ragged.first_row :]), ragged, False)
        else:
            layout = self._layout(head)
            table = self._tidy(pd.DataFrame(rows[layout.first_row :]), layout)
        table.attrs["notes"] += notes
        return table
