"""Activity that arrives as text, a line for each time bin."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from ..core.checks import Floats
from .matching import find_by_label
from .tables.cells import SUMMARY, number_in, plain_row
from .tables.layout import fullest, has_labels, header_names, is_data, is_row_of_units
from .tables.text import find_separator, split_lines

Line = tuple[int, str]


def read_bins(
    lines: Iterable[str], n_neurons: int, labels: Sequence[Any] | None = None
) -> Iterator[Floats | None]:
    """Yield each line's numbers as soon as it comes, and None for an empty line.

    Titles and a header may come first. Of the header's columns, those in ``labels`` are read.
    """
    header, separator, body = _read_head(enumerate(lines, 1), n_neurons, labels)
    columns, width = list(range(n_neurons)), n_neurons
    is_first = True
    for number, line, cells in _without_totals(body, separator):
        if not line.strip() or (header and not any(cells)):
            yield None
            continue
        if is_first and header:
            if is_row_of_units(cells):
                continue
            if labels is not None:
                header = header_names(header, len(cells), bool(cells[-1]))
                columns, width = find_by_label(labels, header), len(header)
        is_first = False
        if len(cells) != width:
            raise ValueError(f"Line {number} has {len(cells)} values, where {width} are wanted.")
        try:
            values = np.array([number_in(cells[column], separator in ";\t") for column in columns])
        except ValueError as error:
            raise ValueError(f"Line {number} must hold numbers: {error}.") from None
        yield values


def _read_head(
    lines: Iterator[Line], n_neurons: int, labels: Sequence[Any] | None
) -> tuple[list[str], str, Iterator[Line]]:
    """The header's cells or none, the separator, and the lines below. No line is read before it is needed."""
    above: list[list[str]] = []
    for number, line in lines:
        if not line.strip():
            continue
        separator = find_separator([line])
        cells = _cells(line, separator)
        has_extra_cells = len(cells) > n_neurons and not all(map(str.isdigit, cells))
        if has_labels(cells, labels) or (has_extra_cells and _names_all(cells, labels)):
            return cells, separator, lines
        if is_data(cells):
            header = above[fullest(above)] if above else []
            return header if len(header) == len(cells) else [], separator, chain([(number, line)], lines)
        above.append(cells)
    if above:
        if labels is not None:
            find_by_label(labels, above[fullest(above)])  # names those that are missing
        raise ValueError(f"No line of the input holds {n_neurons} numbers.")
    return [], ",", lines


def _names_all(cells: list[str], labels: Sequence[Any] | None) -> bool:
    return labels is not None and set(map(str, labels)) <= set(cells)


def _without_totals(lines: Iterable[Line], separator: str) -> Iterator[tuple[int, str, list[str]]]:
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
    return plain_row(next(split_lines([line], separator)))
