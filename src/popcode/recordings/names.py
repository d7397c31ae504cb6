"""Find columns, arrays and units by the names that people type."""

import fnmatch
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..core.checks import near_names


def key(name: object) -> str:
    """A name without its case and spacing, so that ``Unit 7`` is ``unit_7``."""
    is_whole = isinstance(name, float) and name.is_integer()  # MATLAB has 7.0 for 7
    return re.sub(r"[\s_]+", "", (f"{name:.0f}" if is_whole else str(name)).casefold())


def spaced(name: object) -> str:
    """A name with a space at each hump of its camel case."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))


def words(name: object) -> str:
    """The words of a name, in lower case with spaces between: ``lickCount_2`` has ``lick count``."""
    return re.sub(r"[^a-z]+", " ", spaced(name).lower()).strip()


def last_part(path: object) -> str:
    """The `key` of what follows the last dot or slash in a name."""
    return key(re.split(r"[./]", str(path))[-1])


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


def matching(patterns: Any, labels: Iterable[Any], what: str) -> np.ndarray:
    """Whether each label fits one of ``patterns``, as in `fitting`. Each must fit some label."""
    labels = list(labels)
    chosen = np.zeros(len(labels), dtype=bool)
    for pattern in as_list(patterns):
        if not (fits := fitting(pattern, labels)).any():
            raise ValueError(f"There is no {what} {pattern!r}. {near_names(pattern, labels)}")
        chosen |= fits
    return chosen


def fitting(pattern: object, labels: Sequence[Any]) -> np.ndarray:
    """Whether each label is ``pattern``, in which ``*`` stands for anything and ``_`` ends a word.

    Examples
    --------
    >>> fitting("ch_*", ["ch_1", "Ch 2", "ch3", "choice"]).tolist()
    [True, True, True, False]
    """
    is_equal = np.array([key(label) == key(pattern) for label in labels], dtype=bool)
    if is_equal.any():
        return is_equal
    fits = re.compile(fnmatch.translate(_underscored(pattern))).match
    return np.array([any(map(fits, _spellings(label))) for label in labels], dtype=bool)


def _underscored(name: object) -> str:
    return re.sub(r"[\s_]+", "_", str(name).casefold())


def _spellings(label: object) -> tuple[str, ...]:
    return _underscored(label), key(label), re.sub(r"(?<=[a-z])(?=\d)", "_", _underscored(spaced(label)))
