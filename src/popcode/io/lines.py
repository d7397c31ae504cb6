"""Activity that arrives as text, a line for each time bin."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..core.checks import Floats
from .layout import MISSING
from .selection import Selection
from .tables import find_separator, split_lines


def read_bins(
    lines: Iterable[str], n_neurons: int, labels: Sequence[Any] | None = None
) -> Iterator[Floats | None]:
    """Yield each line's numbers as soon as it comes, and None for an empty line.

    The first line may be a header. Its columns are then matched to ``labels``, and the others are ignored.
    """
    separator, columns, width = None, list(range(n_neurons)), n_neurons
    for number, line in enumerate(lines, 1):
        if not line.strip():
            yield None
            continue
        is_first = separator is None
        separator = separator or find_separator([line])
        cells = [cell.strip() for cell in next(split_lines([line.removeprefix("\ufeff")], separator))]
        if is_first and _is_header(cells, labels, separator):
            if labels is not None:
                columns, width = Selection(fitted_neurons=labels).pick(cells), len(cells)
            continue
        if len(cells) != width:
            raise ValueError(f"Line {number} has {len(cells)} values, where {width} are wanted.")
        try:
            values = np.array([_number(cells[column], separator) for column in columns])
        except ValueError as error:
            raise ValueError(f"Line {number} must hold numbers: {error}.") from None
        yield values


def _number(cell: str, separator: str) -> float:
    return np.nan if cell in MISSING else float(cell.replace(",", ".") if separator in ";\t" else cell)


def _is_header(cells: list[str], labels: Sequence[Any] | None, separator: str) -> bool:
    """Whether a first line has names: text, or all of the fitted units' numbers."""
    try:
        for cell in cells:
            _number(cell, separator)
    except ValueError:
        return True
    return labels is not None and len(labels) > 3 and set(map(str, labels)) <= set(cells)
