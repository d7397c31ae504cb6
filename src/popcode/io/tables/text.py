"""Delimited text: its encoding, its separator and its cells."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import pandas as pd

from .cells import MISSING
from .layout import HEAD_ROWS
from .numbers import may_be_sections

# A table has too few letters to tell one 8-bit code page from another, so only the commonest is offered.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_PLAIN_DECIMAL = re.compile(r"\b0\.\d|\d\.(\d{1,2}|\d{4,})\b")  # one that can't be in thousands


class DelimitedText:
    """A text file of cells. ``head`` has those of its first rows."""

    def __init__(self, path: Path) -> None:
        self._data = path.read_bytes()
        self._text = io.TextIOWrapper(io.BytesIO(self._data), find_encoding(self._data))
        self._first_lines = list(islice(self._text, HEAD_ROWS))
        self.separator = find_separator(_telling_lines(self._first_lines))
        self.head = list(split_lines(self._first_lines, self.separator))

    def rows(self, first_row: int) -> Iterator[list[str]]:
        self._text.seek(0)
        return islice(split_lines(self._text, self.separator), first_row, None)

    def body(self, first_row: int, *, as_text: bool = False) -> pd.DataFrame:
        """The rows from one on. Numbers stay text where their spelling matters, which is slower."""
        first_lines = "".join(self._first_lines[first_row:])
        has_decimal_commas = self.separator != "," and re.search(r"\d,\d", first_lines)
        may_have_thousands = (
            self.separator == ";" and "." in first_lines and not _PLAIN_DECIMAL.search(first_lines)
        )
        body = self._parse(first_row, str if as_text or has_decimal_commas or may_have_thousands else None)
        if columns := self._columns_to_spell(body):
            body[columns] = self._parse(first_row, str, columns)
        return body

    def _columns_to_spell(self, body: pd.DataFrame) -> list[int]:
        """The columns of decimals that may be thousands beside decimal commas, or labels like 1.10."""
        decimals = [name for name, dtype in body.dtypes.items() if dtype.kind == "f"]
        if not decimals:
            return []
        text = (body[name].dropna().astype(str) for name, dtype in body.dtypes.items() if dtype.kind == "O")
        if any(cells.str.fullmatch(r"[-+\d.]+,\d+").any() for cells in text):
            return decimals
        if b".10" not in self._data.replace(b"\0", b""):  # UTF-16 has a zero byte after each of these
            return []
        return [name for name in decimals if may_be_sections(body[name].to_numpy())]

    def _parse(self, first_row: int, dtype: type | None, columns: list[int] | None = None) -> pd.DataFrame:
        self._text.seek(0)
        try:
            body = pd.read_csv(
                self._text,
                sep=r"\s+" if self.separator == " " else self.separator,
                header=None,
                skiprows=first_row,
                usecols=columns,
                dtype=dtype,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=list(MISSING),
                low_memory=False,
            )
        except pd.errors.ParserError:
            self._check_lengths(first_row)
            raise
        if body.iloc[:, -1].isna().any():
            self._check_lengths(first_row)
        return body

    def _check_lengths(self, first_row: int) -> None:
        """pandas pads a short row with NaN, which would hide a file that was cut short."""
        width = None
        for number, row in enumerate(self.rows(first_row), first_row + 1):
            if "".join(row).strip() and len(row) != (width := width or len(row)):
                raise ValueError(
                    f"the rows have {width} cells, but row {number} has {len(row)}. "
                    "The file may be cut short, or that row is not part of the table"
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


def _telling_lines(head: list[str]) -> list[str]:
    """The last lines hold no title, and 2 kB of them are enough. A narrow table's top adds its header."""
    filled, n_lines = [line for line in head if line.strip()], 2000 // max(map(len, head))
    top = filled[: min(3, len(filled) - n_lines)] if 0 < len(filled) - n_lines <= 3 * n_lines else []
    return top + filled[-max(n_lines, 3) :]
