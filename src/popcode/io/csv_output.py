"""CSV files in which a user's labels stay text when a spreadsheet opens them."""

import re
from typing import Any

import pandas as pd

_FORMULA = re.compile(r"(?![+-]?\d+(\.\d*)?\Z)[=+\-@\t\r]")  # a plain number is safe


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before every text cell or label that a spreadsheet would run as a formula."""
    table = table.rename(columns=_quote)
    return table.apply(lambda column: column.map(_quote) if column.dtype.kind in "OU" else column)


def _quote(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
