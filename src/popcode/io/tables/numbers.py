"""Numbers as countries spell them: ``1,234.5``, ``1.234,5`` and ``1 234,5``."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ...recordings import names
from .cells import distinct, is_number

_IN_THOUSANDS = {mark: re.compile(rf"[-+−]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+") for mark in ".,"}
_SECTION = re.compile(r"\d+\.(0|[1-9]\d*)")  # such as 1.10, which may be the tenth part of the first
_LOOKED_AT = 1000  # distinct cells of a column, which are enough to show its decimal mark


def shown_mark(columns: Iterable[pd.Series]) -> str | None:
    """The decimal mark that some cell shows, as ``0,5`` does. ``1,234`` may be in thousands."""
    cells = [cell for column in columns for cell in distinct(column)[:_LOOKED_AT] if is_number(cell)]
    for mark in ",.":
        has_decimals = re.compile(rf"[{mark}]\d+([eE][-+]?\d+)?$").search
        if any(has_decimals(cell) and not _IN_THOUSANDS[mark].fullmatch(cell) for cell in cells):
            return mark
    return None


def as_numbers(column: pd.Series, mark: str | None, is_continental: bool) -> pd.Series | None:
    """The numbers that a column of text spells, or None if it holds anything else.

    ``mark`` is the table's decimal mark, if that is known. ``is_continental`` makes a comma the likelier.
    """
    values = distinct(column)
    if not len(values):
        return column.astype(float)
    if not all(map(is_number, values)) or _are_sections(values):
        return None
    cells = column.dropna().str.replace("−", "-").str.replace(r" (?=\d{3}\b)", "", regex=True)
    if cells.str.contains(r",\d{3}\.").any():
        cells = cells.str.replace(",", "")
    elif mark == "," or (mark is None and is_continental):
        cells = _with_decimal_commas(cells, is_known=mark is not None)
    elif len(with_comma := cells[cells.str.contains(",")]):
        if mark is None or not with_comma.str.fullmatch(_IN_THOUSANDS[","]).all():
            raise _unclear_mark(with_comma, "comma")
        cells = cells.str.replace(",", "")
    numbers = pd.to_numeric(cells, errors="coerce")
    return None if numbers.isna().any() else numbers.reindex(column.index)


def as_lists(column: pd.Series) -> pd.Series | None:
    """The spike times or marks in a column whose cells list several, as ``[0.1, 0.2]`` and ``0.1 0.2`` do."""
    if not re.search(r"\b(spikes|spiketimes|times|marks|amplitudes|features)\b", names.words(column.name)):
        return None
    cells = column.map(lambda cell: cell if isinstance(cell, str) else "")
    # "1 234" and "1,5" are one number each.
    if not cells.str.contains(r"^\[|\.\d*[\s;,]+[-\d]|\d[\s;,]+\d+[\s;,]+\d{1,2}\b|(?:\d+[\s;,]+){3}").any():
        return None
    try:
        lists = [np.array(re.findall(r"[^][\s;,]+", cell), dtype=np.float64) for cell in cells]
    except ValueError:
        return None
    return pd.Series(lists, column.index, object)


def may_be_sections(numbers: np.ndarray) -> bool:
    """Whether a column that was read as numbers could have had both ``1.1`` and ``1.10``."""
    with np.errstate(invalid="ignore"):
        parts = (numbers % 1).round(6)
    return bool((parts == 0.1).any() and not ((numbers < 0) | ((parts > 0) & (parts < 0.1))).any())


def _with_decimal_commas(cells: pd.Series, is_known: bool) -> pd.Series:
    """Cells as Python spells them. A column may still have decimal points, if one of its cells shows that."""
    has_comma, has_point = cells.str.contains(","), cells.str.contains(".", regex=False)
    only_point = cells[has_point & ~has_comma]
    unclear = only_point[only_point.str.fullmatch(_IN_THOUSANDS["."]).astype(bool)]
    are_all_unclear = len(unclear) == len(only_point)
    if is_known and are_all_unclear:
        cells = cells.str.replace(".", "", regex=False)
    elif len(unclear) and not has_point.all() and (are_all_unclear or has_comma.any()):
        raise _unclear_mark(unclear, "point")
    return cells.str.replace(r"\.(?=.*,)", "", regex=True).str.replace(",", ".")


def _are_sections(cells: np.ndarray) -> bool:
    """Whether cells such as ``1.1`` and ``1.10`` are labels, which would be one as numbers."""
    spelled = set(cells)
    if not any(cell.endswith(".10") and cell[:-1] in spelled for cell in cells):
        return False
    return all(map(_SECTION.fullmatch, cells)) and not all(cell.startswith("0.") for cell in cells)


def _unclear_mark(cells: pd.Series, mark: str) -> ValueError:
    return ValueError(
        f"{cells.iloc[0]!r} in column {cells.name!r} may have a decimal {mark} or a thousands separator. "
        "Say which mark the decimals have (--decimal point or comma)"
    )
