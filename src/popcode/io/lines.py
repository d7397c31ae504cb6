"""Activity that arrives as text, a line for each time bin."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from ..core.checks import Floats
from ..recordings import names
from .layout import MISSING, SUMMARY, is_number
from .selection import Selection
from .tables import find_separator, split_lines

# A few small unit numbers could be a bin's counts by chance.
_SURE_IN_ORDER, _SURE_IN_ANY_ORDER, _SURE_NUMBER = 4, 10, 100


def read_bins(
    lines: Iterable[str], n_neurons: int, labels: Sequence[Any] | None = None
) -> Iterator[Floats | None]:
    """Yield each line's numbers as soon as it comes, and None for an empty line.

    Titles and a header may come first. Of the header's columns, those in ``labels`` are read.
    """
    numbered = enumerate(lines, 1)
    header: list[str] = []
    first_bin, separator = [], ","
    for number, line in numbered:
        if not line.strip():
            continue
        separator = find_separator([line])
        cells = _cells(line, separator)
        if _has_labels(cells, labels):
            header = cells
            break
        filled = [cell for cell in cells if cell]
        if 2 * sum(cell in MISSING or is_number(cell) for cell in filled) > len(filled):
            header = header if len(header) == len(cells) else []
            first_bin = [(number, line)]
            break
        header = cells if len(filled) >= sum(map(bool, header)) else header
    if header and labels is not None:
        columns, width = Selection(fitted_neurons=labels).pick(header), len(header)
    elif header and not first_bin:
        raise ValueError(f"No line of the input holds {n_neurons} numbers.")
    else:
        columns, width = list(range(n_neurons)), n_neurons

    for number, line, cells in _without_totals(chain(first_bin, numbered), separator):
        if not line.strip() or (header and not any(cells)):
            yield None
            continue
        if len(cells) != width:
            raise ValueError(f"Line {number} has {len(cells)} values, where {width} are wanted.")
        try:
            values = np.array([_number(cells[column], separator) for column in columns])
        except ValueError as error:
            raise ValueError(f"Line {number} must hold numbers: {error}.") from None
        yield values


def _without_totals(lines: Iterable[tuple[int, str]], separator: str) -> Iterator[tuple[int, str, list[str]]]:
    """Each line with its cells. What may be a row of totals waits, and is dropped if it is the last."""
    waiting, seen = list[tuple[int, str, list[str]]](), set()
    for number, line in lines:
        cells = _cells(line, separator)
        if any(cells):
            yield from waiting
            waiting = []
        may_be_totals = any(cells) and cells[0] not in seen and SUMMARY.fullmatch(cells[0])
        if may_be_totals:
            seen.add(cells[0])
        if may_be_totals or waiting:
            waiting.append((number, line, cells))
        else:
            yield number, line, cells


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(split_lines([line], separator))]


def _number(cell: str, separator: str) -> float:
    return np.nan if cell in MISSING else float(cell.replace(",", ".") if separator in ";\t" else cell)


def _has_labels(cells: list[str], labels: Sequence[Any] | None) -> bool:
    if labels is None or not set(map(names.key, labels)) <= set(map(names.key, cells)):
        return False
    if not all(cell.isdigit() for cell in cells):
        return True
    is_in_order = cells == list(map(str, labels))
    needed = _SURE_IN_ORDER if is_in_order else _SURE_IN_ANY_ORDER
    return len(labels) >= needed or (len(labels) > 1 and max(map(int, cells)) >= _SURE_NUMBER)
