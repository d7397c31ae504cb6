"""Tables with a row of spike times for each trial or unit, so that the rows differ in length."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...core.checks import listed
from ...recordings import names
from ...recordings.time_units import split_unit
from .cells import MISSING, is_number, number_in, plain_row
from .tidying import tidy

_TIMES_NAME = re.compile(r"(spikes?|spk)?(times?|timestamps?|ts?)?\d*")
_SURE_RISES = 10  # this many numbers in a row, each above the last, are no counts
_MOSTLY = 0.9  # of the steps between spike times are above zero, even where those were rounded


class Ragged(NamedTuple):
    """The header if there is one, the first row of data, and how many labels come before the times."""

    header: list[str] | None
    first_row: int
    n_labels: int


def find_ragged(rows: list[list[str]], decimal_comma: bool) -> Ragged | None:
    """The layout of a table's first rows, if each ends in a run of rising times."""
    if len({len(_trimmed(row)) for row in rows[len(rows) // 4 :] if any(row)}) < 2:
        return None
    rows = [_trimmed(plain_row(row)) for row in rows]
    first = next((at for at, row in enumerate(rows) if row and is_number(row[-1])), None)
    if first is None:
        return None
    header_row = next((at for at in range(first, -1, -1) if _n_named_as_times(rows[at], at == first)), None)
    if header_row is None:
        layout = _without_header(rows, first)
    else:
        header = rows[header_row]
        layout = Ragged(header, header_row + 1, len(header) - _n_named_as_times(header, header_row == first))
    return layout if layout and _are_spike_times(rows[layout.first_row :], layout, decimal_comma) else None


def ragged_table(rows: Iterable[list[str]], layout: Ragged, decimal_comma: bool) -> pd.DataFrame:
    """The rows of data as their labels, and a last column whose cells are arrays of times."""
    n_labels = layout.n_labels
    body = [_trimmed(plain_row(row)) for row in rows]
    while not body[-1]:
        body.pop()
    body = [row for row in body if row or not n_labels]  # with no labels, an empty row has no spikes
    stray = _stray_labels(body, n_labels)
    body = [row for row in body if not row or row[0] not in stray]
    cells = pd.DataFrame([(row + [""] * n_labels)[:n_labels] for row in body], dtype=object)
    cells[n_labels] = pd.Series([_times(row[n_labels:], decimal_comma) for row in body], dtype=object)
    header = layout.header or [*map(str, range(n_labels)), "spike_times"]
    unit = split_unit(header[n_labels])[1]
    table = tidy(cells, [*header[:n_labels], f"spike_times_{unit}" if unit else "spike_times"])
    table.attrs["notes"] += (
        [f"Left out the rows {listed(sorted(stray))}, which are no trials."] if stray else []
    )
    return table


def _stray_labels(rows: list[list[str]], n_labels: int) -> set[str]:
    """Remarks among the rows: those with no times, and a first cell that is alone where the others recur."""
    counts = Counter(row[0] for row in rows if row)
    if not n_labels or 2 * len(counts) > len(rows):
        return set()
    return {row[0] for row in rows if len(row) <= n_labels and counts[row[0]] == 1}


def _without_header(rows: list[list[str]], first: int) -> Ragged | None:
    """The layout around the ``first`` row that ends in a number. None if a header names other columns."""
    body = [row for row in rows[first:] if row]
    n_labels, labels = _count_labels(body), {row[0] for row in body}
    if any(len(row) > max(n_labels, 1) for row in rows[:first]):
        return None
    while first and len(rows[first - 1]) == n_labels > 0 and rows[first - 1][0] in labels:
        first -= 1  # a trial with no spikes
    return Ragged(None, first, n_labels)


def _trimmed(row: list[str]) -> list[str]:
    end = len(row)
    while end and row[end - 1].strip() in MISSING:
        end -= 1
    return row[:end]


def _times(cells: list[str], decimal_comma: bool) -> np.ndarray:
    return np.array([number_in(cell, decimal_comma) for cell in cells], dtype=np.float64)


def _n_named_as_times(row: list[str], is_numbered: bool) -> int:
    """How many cells at a row's end name spike times, as ``spikes``, ``t1, t2, t3`` or ``0, 1, 2`` do."""
    if is_numbered:
        n_cells = int(row[-1]) + 1 if row[-1].isdigit() else 0
        return n_cells if n_cells > 2 and row[-n_cells:] == list(map(str, range(n_cells))) else 0
    are_times = [bool(cell and _TIMES_NAME.fullmatch(names.key(split_unit(cell)[0]))) for cell in row]
    return [*reversed(are_times), False].index(False)


def _count_labels(rows: list[list[str]]) -> int:
    """The leading columns that are text, or whole numbers that recur, count the rows, or precede decimals."""
    has_decimals = any(re.search("[.,]", row[-1]) for row in rows)
    for at in range(min(map(len, rows))):
        cells = [row[at] for row in rows]
        if not all(map(is_number, cells)):
            continue
        if not all(cell.lstrip("-").isdigit() for cell in cells):
            return at
        counts_rows = set(np.diff(np.array(cells, dtype=int))) == {1}
        if not (has_decimals or counts_rows or 3 * len(set(cells)) <= len(cells)):
            return at
    return min(map(len, rows))


def _are_spike_times(rows: list[list[str]], layout: Ragged, decimal_comma: bool) -> bool:
    try:
        trains = [_times(row[layout.n_labels :], decimal_comma) for row in rows if row]
    except ValueError:
        return False
    steps, lengths = np.concatenate([[], *map(np.diff, trains)]), Counter(map(len, trains))
    if lengths.total() - max(lengths.values(), default=0) < 2 or len(steps) < 2:
        return False  # one odd row is damage
    rise = bool((steps >= 0).all())
    if layout.header is not None and len(layout.header) == layout.n_labels + 1:  # one name for all the times
        return rise or "spike" in names.key(layout.header[-1])
    return rise and bool(np.count_nonzero(steps) >= max(_SURE_RISES, _MOSTLY * len(steps)))
