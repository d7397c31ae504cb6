"""Columns as codes, and rows with the same codes as groups, at a fraction of pandas's cost for each call."""

from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import Floats, Indices
from ..kernels.compiled import compiled


def _are_numbers(column: Any) -> bool:
    """Whether a column is a plain array of numbers, which needs none of pandas's slower functions."""
    return type(column) is np.ndarray and column.dtype.kind in "iuf"


def is_given(column: Any) -> np.ndarray:
    """Where a column is not blank."""
    return column == column if _are_numbers(column) else np.asarray(pd.notna(column))


def coded(column: Any) -> tuple[Indices, Any]:
    """Each row's place among the column's sorted values, from 1, with 0 for a blank; and those values."""
    if _are_numbers(column):
        numbers = np.ascontiguousarray(column, dtype=np.float64).view()
        numbers.setflags(write=False)  # as pandas may, and each kind of array would be compiled for
        codes, values = _few_codes(numbers)
        if len(codes):
            return codes, values.astype(column.dtype, copy=False)
    codes, values = pd.factorize(column)
    places, values = pd.factorize(values, sort=True)
    return np.append(places + 1, 0).take(codes), values


@compiled
def _few_codes(numbers: Floats) -> tuple[np.ndarray, Floats]:
    """`coded` for up to 255 different numbers, by a hash table. With more, there are no codes."""
    codes, slots = np.empty(len(numbers), dtype=np.uint8), np.zeros(2048, dtype=np.uint8)
    seen, count = np.empty(256), 0
    for i in range(len(numbers)):
        value, code = numbers[i] + 0.0, np.uint8(0)  # the sum turns -0.0 into 0.0
        if value == value:
            bits = np.float64(value).view(np.uint64)
            slot = (bits ^ bits >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(53)
            while slots[slot] and seen[slots[slot]] != value:
                slot = (slot + np.uint64(1)) & np.uint64(2047)
            if not slots[slot]:
                if count == 255:
                    return codes[:0], seen[:0]
                count += 1
                slots[slot], seen[count] = count, value
            code = slots[slot]
        codes[i] = code
    places, values = np.zeros(256, dtype=np.uint8), np.empty(count)
    for k in range(1, count + 1):
        for other in range(1, count + 1):
            places[k] += seen[other] <= seen[k]
        values[places[k] - 1] = seen[k]
    for i in range(len(codes)):
        codes[i] = places[codes[i]]
    return codes, values


def group_rows(*codes: Indices) -> tuple[Indices, Indices]:
    """The group of each row of codes that are at least 0, and a row of each group, in the codes' order."""
    groups, n_groups = np.zeros(len(codes[0]), dtype=np.intp), 1
    for code in codes:
        n_groups = _subdivide(groups, n_groups, code.view(np.uint8) if code.dtype == bool else code)
        if n_groups > 4 * len(groups) + 256:
            distinct, groups = np.unique(groups, return_inverse=True)
            n_groups = len(distinct)
    return groups, _renumber(groups, n_groups)


@compiled
def _subdivide(groups: Indices, n_groups: int, codes: np.ndarray) -> int:
    """Split the groups by their rows' codes, in place. Returns how many there may now be."""
    if not len(codes):
        return n_groups
    smallest = largest = codes[0]
    for row in range(len(codes)):
        smallest, largest = min(smallest, codes[row]), max(largest, codes[row])
    if smallest == largest:
        return n_groups
    n_codes = int(largest) + 1
    for row in range(len(codes)):
        groups[row] = groups[row] * n_codes + codes[row]
    return n_groups * n_codes


@compiled
def _renumber(groups: Indices, n_groups: int) -> Indices:
    """Close the gaps between the groups' numbers, in place. Returns a row of each group."""
    if n_groups == 1:
        return np.full(min(len(groups), 1), 0)
    examples, numbers, count = np.full(n_groups, -1), np.empty(n_groups, dtype=np.intp), 0
    for row in range(len(groups)):
        examples[np.uintp(groups[row])] = row
    for group in range(n_groups):
        if examples[group] >= 0:
            examples[count], numbers[group] = examples[group], count
            count += 1
    for row in range(len(groups)):
        groups[row] = numbers[np.uintp(groups[row])]
    return examples[:count]


@compiled
def any_in_group(marks: np.ndarray, groups: Indices, n_groups: int) -> np.ndarray:
    """For each row of ``marks``, (kinds, rows), whether each group has one."""
    found = np.zeros((len(marks), n_groups), dtype=np.bool_)
    for k in range(len(marks)):
        n_marked = n_found = 0
        for row in range(len(groups)):
            n_marked += marks[k, row]
        for row in range(len(groups) if n_marked else 0):
            if marks[k, row] and not found[k, groups[row]]:
                found[k, groups[row]] = True
                n_found += 1
                if n_found == n_groups:
                    break
    return found
