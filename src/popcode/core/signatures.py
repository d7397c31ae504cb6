"""Which arguments an estimator's methods take."""

import inspect
from collections.abc import Iterable
from functools import cache
from typing import Any


def takes(estimator: Any, method: str, name: str) -> bool:
    """Whether the method's own signature has this argument."""
    return name in _parameters(getattr(type(estimator), method, None))


def accepted(estimator: Any, method: str, names: Iterable[str]) -> list[str]:
    """Those of ``names`` that the method `takes`."""
    return [name for name in names if takes(estimator, method, name)]


@cache
def _parameters(function: Any) -> frozenset[str]:
    return frozenset(inspect.signature(function).parameters if callable(function) else ())
