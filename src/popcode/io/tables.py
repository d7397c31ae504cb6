"""Tables in CSV, TSV, Excel and Parquet files."""

import csv
import io
import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import pandas as pd

from ..core.checks import check_option, near_names, require
from .atomic import atomic_write
from .csv_output import as_text
from .errors import reading
from .layout import HEAD_ROWS, MISSING, find_layout, tidy

EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
WRITTEN_SUFFIXES = (".csv", ".tsv", ".parquet")
# A table has too few letters to tell one 8-bit code page from another, so only the commonest is offered.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def read_table(path: str | os.PathLike, *, sheet: str | None = None) -> pd.DataFrame:
    """Read a table as people and spreadsheets save it.

    Titles above the header, empty rows and columns, a row of totals and a saved index are left out.
    Decimal commas are read, and labels that differ only in case or spacing become one label.

    Parameters
    ----------
    path : path
        An Excel or Parquet file. Any other is read as text, in UTF-8, UTF-16 or Windows-1252, with
        commas, semicolons, tabs or spaces between its cells.
    sheet : str, optional
        The sheet of a workbook. By default, the first that holds a number.

    Returns
    -------
    DataFrame
        Without a header, the columns are 0, 1, 2, .... ``attrs["notes"]`` says what was changed,
        and ``attrs["left_out"]`` maps each dropped column to the reason.
    """
    with reading(path, "a table") as path:
        if path.suffix.lower() in EXCEL_SUFFIXES:
            return _read_workbook(path, sheet)
        if path.suffix.lower() in PARQUET_SUFFIXES:
            require("pyarrow", "parquet")
            table = pd.read_parquet(path)
            table = table.reset_index(drop=not any(table.index.names))
            return tidy(table, [str(name) for name in table.columns])
        return _read_text(path)


def write_table(
    table: pd.DataFrame, path: str | os.PathLike, inputs: Iterable[str | os.PathLike] = ()
) -> None:
    """Write a table without its index, as the suffix says: ``.csv``, ``.tsv`` or ``.parquet``.

    The write is atomic, and never replaces one of ``inputs``. Labels stay text in a spreadsheet.
    """
    write_chunks([table], path, inputs)


def write_chunks(
    chunks: Iterable[pd.DataFrame], path: str | os.PathLike, inputs: Iterable[str | os.PathLike] = ()
) -> None:
    """As `write_table`, for a table whose rows come a chunk at a time."""
    suffix = check_option("A table's suffix", Path(path).suffix.lower(), WRITTEN_SUFFIXES)
    with atomic_write(path, inputs) as temporary:
        if suffix == ".parquet":
            _write_parquet(iter(chunks), temporary)
            return
        with temporary.open("w", encoding="utf-8", newline="") as file:
            for number, chunk in enumerate(chunks):
                as_text(chunk).to_csv(
                    file, sep="," if suffix == ".csv" else "\t", index=False, header=not number
                )


def find_encoding(data: bytes) -> str:
    """The encoding of the text in these bytes."""
    import chardet

    encoding = chardet.detect(data, max_bytes=len(data) or 1, include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise ValueError("it is not text in UTF-8, UTF-16 or Windows-1252")
    return encoding


def find_separator(lines: list[str]) -> str:
    """The character between the cells of these lines."""
    import clevercsv

    dialect = clevercsv.Detector().detect("".join(lines), delimiters=[",", ";", "\t", " ", "|"])
    if dialect is None:
        raise ValueError("its columns are not separated by commas, semicolons, tabs or spaces")
    return dialect.delimiter or ","


def split_lines(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """The cells of each line. A run of spaces is one separator."""
    lines = map(str.strip, lines) if separator == " " else lines
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _read_text(path: Path) -> pd.DataFrame:
    data = path.read_bytes()
    text = io.TextIOWrapper(io.BytesIO(data), find_encoding(data))
    head = list(islice(text, HEAD_ROWS))
    filled = [line for line in head if line.strip()]
    # The last lines hold no title, and 2 kB of them are enough. A narrow table's top adds its header.
    n_lines = 2000 // max(map(len, head))
    top = filled[: min(3, len(filled) - n_lines)] if 0 < len(filled) - n_lines <= 3 * n_lines else []
    separator = find_separator(top + filled[-max(n_lines, 3) :])
    layout = find_layout(list(split_lines(head, separator)))
    text.seek(0)
    try:
        body = pd.read_csv(
            text,
            sep=r"\s+" if separator == " " else separator,
            header=None,
            skiprows=layout.first_row,
            skipinitialspace=True,
            keep_default_na=False,
            na_values=MISSING,
            low_memory=False,
        )
    except pd.errors.ParserError:
        _check_lengths(text, separator, layout.first_row)
        raise
    if body.iloc[:, -1].isna().any():
        _check_lengths(text, separator, layout.first_row)
    return tidy(body, layout.names, units=layout.units, decimal_comma=separator == ";")


def _check_lengths(text: io.TextIOWrapper, separator: str, first_row: int) -> None:
    """pandas pads a short row with NaN, which would hide a file that was cut short."""
    text.seek(0)
    width = None
    for number, row in islice(enumerate(split_lines(text, separator), 1), first_row, None):
        if "".join(row).strip() and len(row) != (width := width or len(row)):
            raise ValueError(
                f"the rows have {width} cells, but row {number} has {len(row)}. "
                "The file may be cut short, or that row is not part of the table"
            )


def _read_workbook(path: Path, sheet: str | None) -> pd.DataFrame:
    with require("python_calamine", "excel").CalamineWorkbook.from_path(path) as workbook:
        if sheet is not None and sheet not in workbook.sheet_names:
            raise ValueError(f"it has no sheet {sheet!r}. {near_names(sheet, workbook.sheet_names)}")
        for name in [sheet] if sheet else workbook.sheet_names:
            rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python()
            if any(isinstance(cell, int | float) for row in rows for cell in row):
                break
        is_one_of_many = len(workbook.sheet_names) > 1
    rows = [
        [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row] for row in rows
    ]
    layout = find_layout([list(map(str, row)) for row in rows[:HEAD_ROWS]])
    table = tidy(pd.DataFrame(rows[layout.first_row :]), layout.names, units=layout.units)
    if is_one_of_many:
        table.attrs["notes"].append(f"Read the sheet {name!r}.")
    return table


def _write_parquet(chunks: Iterator[pd.DataFrame], path: Path) -> None:
    arrow = require("pyarrow", "parquet")
    tables = (arrow.Table.from_pandas(chunk, preserve_index=False) for chunk in chunks)
    first = next(tables)
    with require("pyarrow.parquet", "parquet").ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
