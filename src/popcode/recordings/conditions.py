"""Conditions that choose trials, time bins or units, as in ``response=correct`` and ``speed>5``."""

import operator
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.checks import near_names
from . import names

Where: TypeAlias = "Mapping[str, Any] | str | Iterable[str | Condition] | None"

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_CONDITION = re.compile(r"\s*(.+?)\s*(==|!=|>=|<=|=|>|<)\s*(.*?)\s*", re.DOTALL)


@dataclass(frozen=True)
class Condition:
    """That a column or a series is one of some values, none of them, or above or below one."""

    name: str
    relation: str
    values: tuple[Any, ...]

    def holds(self, column: ArrayLike) -> np.ndarray:
        """Whether each value meets the condition. A missing one meets none."""
        if np.ndim(column) > 1:
            raise ValueError(
                f"{self} needs one number for each row, but {self.name!r} has {np.shape(column)[1]}."
            )
        cells = pd.Series(column)
        if self.relation in _COMPARISONS:
            return self._compare(cells)
        codes, present = pd.factorize(cells)
        wanted = []
        for value in self.values:
            wanted += (equal := _equal_to(value, present))
            if not equal and self.relation == "=":
                raise ValueError(f"No row has {self.name} = {value!r}. {near_names(value, present)}")
        return np.isin(codes, wanted, invert=self.relation == "!=") & (codes >= 0)

    def _compare(self, cells: pd.Series) -> np.ndarray:
        if cells.dtype.kind not in "biuf":
            raise ValueError(f"{self} compares numbers, but {self.name!r} holds text. Use = or !=.")
        values = cells.to_numpy(np.float64, na_value=np.nan)
        holds = _COMPARISONS[self.relation](values, self.values[0])
        if not holds.any():
            raise ValueError(f"No row has {self}: it runs from {cells.min():.4g} to {cells.max():.4g}.")
        return holds

    def __str__(self) -> str:
        values = [f"{value:g}" if isinstance(value, float) else str(value) for value in self.values]
        return f"{self.name}{self.relation}{','.join(values)}"


def is_condition(text: object) -> bool:
    return bool(_CONDITION.fullmatch(str(text)))


def parse_conditions(where: Where) -> list[Condition]:
    """Conditions from their text, or from a mapping of column to values. Two ``=`` on a column allow both.

    Examples
    --------
    >>> list(map(str, parse_conditions(["speed > 5", "side=left", "side=right"])))
    ['speed>5', 'side=left,right']
    """
    if isinstance(where, Mapping):
        return [Condition(name, "=", tuple(names.as_list(values))) for name, values in where.items()]
    allowed: dict[str, list[Any]] = {}
    others = []
    for each in [] if where is None else names.as_list(where):
        condition = each if isinstance(each, Condition) else _parse(each)
        if condition.relation == "=":
            allowed.setdefault(condition.name, []).extend(condition.values)
        else:
            others.append(condition)
    return others + parse_conditions(allowed)


def rows_meeting(conditions: list[Condition], columns: Iterable[ArrayLike]) -> np.ndarray:
    """Whether each row meets every condition, given the column that each is about."""
    chosen = np.all([each.holds(column) for each, column in zip(conditions, columns, strict=True)], axis=0)
    if not chosen.any():
        raise ValueError(f"No row meets all of {' and '.join(map(str, conditions))}.")
    return chosen


def rows_where(table: pd.DataFrame, where: Where) -> np.ndarray:
    """Whether each row of a table meets every condition."""
    if not (conditions := parse_conditions(where)):
        return np.ones(len(table), dtype=bool)
    return rows_meeting(conditions, [table[names.find(each.name, table, "column")] for each in conditions])


def kept_note(chosen: np.ndarray, what: str, conditions: list[Condition]) -> str:
    return f"Kept {chosen.sum():,} of {len(chosen):,} {what}, with {' and '.join(map(str, conditions))}."


def _parse(text: str) -> Condition:
    if (match := _CONDITION.fullmatch(str(text))) is None:
        raise ValueError(
            "A condition (--where) must be COLUMN=VALUE or a comparison, as in response=correct or "
            f"'speed>5', but got {text!r}. Put it in quotes, or the shell takes the > for its own."
        )
    name, relation, value = match.groups()
    if relation not in _COMPARISONS:
        return Condition(name, relation.replace("==", "="), tuple(map(str.strip, value.split(","))))
    try:
        return Condition(name, relation, (float(value),))
    except ValueError:
        raise ValueError(
            f"In {text!r}, one number must follow {relation}. For a range, give two conditions."
        ) from None


def _equal_to(value: Any, present: Iterable[Any]) -> list[int]:
    """Which of a column's values are meant by one that may be typed as text, in any case."""
    present = list(present)
    return [at for at, each in enumerate(present) if str(each) == str(value)] or [
        at for at, each in enumerate(present) if _meaning(each) == _meaning(value)
    ]


def _meaning(value: Any) -> float | str:
    text = names.key(value)
    try:
        return float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return text
