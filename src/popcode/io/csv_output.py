"""CSV files in which a user's labels stay text when a spreadsheet opens them."""

import os
import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from .atomic import atomic_write

_FORMULA = re.compile(r"(?![+-]?\d+(\.\d*)?\Z)[=+\-@\t\r]")  # a plain number is safe


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before every text cell or label that a spreadsheet would run as a formula."""
    table = table.rename(index=_quote, columns=_quote).rename_axis(index=_quote)
    return table.apply(lambda column: column.map(_quote) if column.dtype.kind in "OU" else column)


def write_csv(
    table: pd.DataFrame,
    path: str | os.PathLike,
    inputs: Iterable[str | os.PathLike] = (),
    index: bool = False,
) -> None:
    """Write a table atomically, with its labels kept as text."""
    with atomic_write(path, inputs) as temporary:
        as_text(table).to_csv(temporary, index=index)


def _quote(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
