"""CSV files in which a user's labels stay text when a spreadsheet opens them."""

import os
from collections.abc import Iterable
from typing import Any

import pandas as pd

from popcode.io.atomic import atomic_write

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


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
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
