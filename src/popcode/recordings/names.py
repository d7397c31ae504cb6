"""Find columns, rows and units by the names that people type."""

import fnmatch
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import near_names


def key(name: object) -> str:
    """A name without its case and spacing, so that ``Unit 7`` is ``unit_7``."""
    return re.sub(r"[\s_]+", "", str(name).casefold())


def look_up(name: object, names: Iterable[Any]) -> list[Any]:
    """The names equal to ``name``; or else those equal by `key`, whole or in their last part."""
    names, wanted = list(names), key(name)
    return (
        [each for each in names if str(each) == str(name)]
        or [each for each in names if key(each) == wanted]
        or [each for each in names if key(each).endswith((f".{wanted}", f"/{wanted}"))]
    )


def find(name: object, names: Iterable[Any], what: str) -> Any:
    """The one of ``names`` that is meant. ``what`` says what they are, for the error."""
    names = list(names)
    found = look_up(name, names)
    if len(found) > 1:
        raise ValueError(f"More than one {what} is named {name!r}: {', '.join(map(repr, found))}.")
    if not found:
        raise ValueError(f"There is no {what} {name!r}. {near_names(name, names) if names else ''}".strip())
    return found[0]


def first_of(usual: Iterable[str], names: Iterable[Any]) -> Any:
    """The first of some usual names that exactly one of ``names`` has, or None."""
    by_key: dict[str, list[Any]] = {}
    for name in names:
        by_key.setdefault(key(name), []).append(name)
    return next((by_key[key(each)][0] for each in usual if len(by_key.get(key(each), ())) == 1), None)


def as_list(values: Any) -> list[Any]:
    """One value or several, as a list."""
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def is_among(column: pd.Series, values: Any) -> np.ndarray:
    """Whether each cell is one of ``values``, which may be typed as text. Each must occur."""
    codes, present = pd.factorize(column)
    spelled = [_spelling(value) for value in present]
    wanted = [_spelling(value) for value in as_list(values)]
    for value, spelling in zip(as_list(values), wanted, strict=True):
        if spelling not in spelled:
            raise ValueError(f"No row has {column.name} = {value!r}. {near_names(value, present)}")
    return np.isin(codes, [code for code, spelling in enumerate(spelled) if spelling in wanted])


def rows_where(table: pd.DataFrame, where: Mapping[str, Any] | None) -> np.ndarray:
    """Whether each row has one of the given values in every column named."""
    chosen = np.ones(len(table), dtype=bool)
    for name, values in (where or {}).items():
        chosen &= is_among(table[find(name, table.columns, "column")], values)
    if where and not chosen.any():
        raise ValueError(f"No row meets all of {dict(where)}.")
    return chosen


def matching(patterns: Any, labels: Iterable[Any], what: str) -> np.ndarray:
    """Whether each label is one of ``patterns``, in which ``*`` stands for anything. Each must match."""
    labels = list(labels)
    keys = np.array([key(label) for label in labels])
    chosen = np.zeros(len(labels), dtype=bool)
    for pattern in as_list(patterns):
        fits = keys == key(pattern)
        if not fits.any():
            fits = np.isin(keys, fnmatch.filter(keys.tolist(), key(pattern)))
        if not fits.any():
            raise ValueError(f"There is no {what} {pattern!r}. {near_names(pattern, labels)}")
        chosen |= fits
    return chosen


def _spelling(value: Any) -> float | str:
    text = key(value)
    try:
        return float({"true": 1, "false": 0}.get(text, text))  # type: ignore[arg-type]
    except ValueError:
        return text
