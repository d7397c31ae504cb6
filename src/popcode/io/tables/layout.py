"""Where a lab's table has its header, in a file or in lines that arrive one at a time."""

import statistics
from collections.abc import Sequence
from itertools import filterfalse, islice
from typing import Any, NamedTuple

from ...recordings import names
from .cells import MISSING, is_number, is_unit, is_value, plain_row

HEAD_ROWS = 100  # the header is looked for among these
# A few small unit numbers could be a row's counts by chance. This many, or one this large, can't.
_SURE_IN_ORDER, _SURE_IN_ANY_ORDER, _SURE_NUMBER = 4, 10, 100
_SURE_FROM_0, _SURE_FROM_1 = 3, 8  # the same, for a row that counts up, with no labels to compare it to
_LAST_CELLS = 9  # of a column, which tell whether it holds numbers


class Layout(NamedTuple):
    """The names of a table's columns and their units, if it has them, and its first row of data."""

    names: list[str] | None
    units: list[str]
    first_row: int


def find_layout(rows: list[list[str]], labels: Sequence[Any] | None = None) -> Layout:
    """Find the header among a table's first rows: the fullest row of text above the numbers.

    ``labels`` are neurons that it is expected to name.
    """
    rows = list(map(plain_row, rows))
    fill = {at: len(row) - row.count("") for at, row in enumerate(rows) if any(row)}
    if not fill:
        raise ValueError("it has no rows")
    body = list(fill)[len(fill) // 2 :]
    numeric, usual = _numeric_columns([rows[at] for at in body]), statistics.median(fill[at] for at in body)
    wide = [at for at in fill if 2 * fill[at] > usual]
    first = next((at for at in wide if is_data(rows[at], numeric)), None)
    above = [at for at in wide if first is None or at < first]
    between = [at for at in fill if above and first is not None and above[0] < at < first]
    units = [at for at in between if is_row_of_units(rows[at])]
    above = [at for at in above if at not in units]
    if first is None:
        header = max(above, key=fill.__getitem__)
    elif all(fill[at] < fill[first] for at in above) and (
        has_labels(rows[first], labels) or _has_numbers_as_names(rows[first], rows[first + 1 :])
    ):
        header = first
    elif above:
        header = above[fullest([rows[at] for at in above])]
    else:
        return Layout(None, [], first)
    below = [at for at in fill if at > header and at not in units]
    if not below:
        raise ValueError("it has a header and no rows")
    is_last_filled = any(rows[at][-1] for at in below)
    return Layout(
        header_names(rows[header], len(rows[below[0]]), is_last_filled),
        rows[units[-1]] if units else [],
        below[0],
    )


def is_data(row: list[str], numeric: Sequence[int] | None = None) -> bool:
    """Whether most cells are numbers, in all columns or in the ``numeric`` ones. NaN counts as one."""
    cells = row if numeric is None else [row[at] for at in numeric if at < len(row)]
    cells = [cell for cell in cells if cell]
    return not row[0].startswith("#") and 2 * sum(map(is_value, cells)) > len(cells)


def is_row_of_units(row: list[str]) -> bool:
    return any(row) and all(is_unit(cell) for cell in row if cell)


def fullest(rows: list[list[str]]) -> int:
    """Which of the rows above the data is the header: the fullest, then the least numeric, then the last."""
    return max(
        reversed(range(len(rows))),
        key=lambda at: (len(rows[at]) - rows[at].count(""), -sum(map(is_number, rows[at]))),
    )


def has_labels(row: list[str], labels: Sequence[Any] | None) -> bool:
    """Whether a row names all of some neurons, and doesn't merely have counts that equal their numbers."""
    if labels is None or not set(map(names.key, labels)) <= set(map(names.key, row)):
        return False
    if not all(str(label).isdigit() for label in labels):
        return True
    numbers = [cell for cell in row if cell.isdigit()]
    needed = _SURE_IN_ORDER if numbers == list(map(str, labels)) else _SURE_IN_ANY_ORDER
    return len(labels) >= needed or (len(labels) > 1 and max(map(int, labels)) >= _SURE_NUMBER)


def header_names(header: list[str], width: int, is_last_filled: bool = True) -> list[str]:
    """A header's names for rows of ``width`` cells."""
    found = [header[0].lstrip("# ") or header[0], *header[1:]]
    if len(found) == width + 1 and found[0] == "#":  # as numpy.savetxt writes a header
        return found[1:]
    is_short = len(found) == width - 1 and is_last_filled  # R's write.table doesn't name its row names
    return ["", *found] if is_short else found


def _numeric_columns(rows: list[list[str]]) -> list[int]:
    upward = zip(*reversed(rows), strict=False)
    lasts = (list(islice(filterfalse(MISSING.__contains__, column), _LAST_CELLS)) for column in upward)
    return [at for at, cells in enumerate(lasts) if 2 * sum(map(is_value, cells)) > len(cells)]


def _has_numbers_as_names(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row such as ``side,6,191,206`` or ``0,1,2`` is a header of unit ids."""
    if len(set(row)) < len(row) or not all(cell.isdigit() for cell in row if cell and is_value(cell)):
        return False
    words = [(at, cell) for at, cell in enumerate(row) if cell and not cell.isdigit()]
    if words:
        return not any(other[at : at + 1] == [word] for at, word in words for other in below)
    ids = [int(cell) for cell in row if cell]
    is_long_enough = len(ids) >= {0: _SURE_FROM_0, 1: _SURE_FROM_1}.get(ids[0], len(ids) + 1)
    return is_long_enough and ids == list(range(ids[0], ids[0] + len(ids)))
