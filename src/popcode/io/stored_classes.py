"""The classes that a saved model may name, and the state that is kept of their objects."""

import copyreg
import importlib
import pkgutil
from collections.abc import Iterator
from functools import cache, cached_property
from types import ModuleType
from typing import Any

import popcode

_FOLDERS = ("core", "encoding", "decoding", "fusion", "observers", "recordings")
_PREFIXES = tuple(f"popcode.{folder}." for folder in _FOLDERS)
# A user may give one of these as a decoder's `cv`. They hold nothing but their arguments.
_SPLITTERS = (
    "GroupKFold",
    "GroupShuffleSplit",
    "KFold",
    "LeaveOneGroupOut",
    "LeaveOneOut",
    "PredefinedSplit",
    "ShuffleSplit",
    "StratifiedGroupKFold",
    "StratifiedKFold",
    "StratifiedShuffleSplit",
    "TimeSeriesSplit",
)


@cache
def find_class(name: str) -> type | None:
    """Find a class by its bare name, so that files outlive a move between modules."""
    if name in _SPLITTERS:
        return getattr(importlib.import_module("sklearn.model_selection"), name)
    for module in _modules(name):
        found = getattr(module, name, None)
        if isinstance(found, type) and found.__name__ == name and found.__module__.startswith(_PREFIXES):
            return found
    return None


def state_of(instance: Any) -> dict[str, Any]:
    """The attributes of an object, less its caches and scikit-learn's routing requests."""
    if isinstance(instance, tuple):
        return instance._asdict()  # type: ignore[attr-defined]
    kind = type(instance)
    own = instance.__getstate__() if "__getstate__" in vars(kind) else getattr(instance, "__dict__", {})
    slots = {name: getattr(instance, name) for name in copyreg._slotnames(kind)}  # type: ignore[attr-defined]
    return {
        name: value
        for name, value in (own | slots).items()
        if name != "_metadata_request" and not isinstance(getattr(kind, name, None), cached_property)
    }


def restore(name: str, state: dict[str, Any]) -> Any:
    """Make an object of the named class from its state, without calling its constructor."""
    kind = find_class(name)
    if kind is None:
        raise ValueError(f"it names the class {name!r}, which is not one of popcode's")
    if issubclass(kind, tuple):
        return kind(**state)
    instance: Any = object.__new__(kind)
    for attribute, value in state.items():
        object.__setattr__(instance, attribute, value)
    return instance


def _modules(name: str) -> Iterator[ModuleType]:
    if name in dir(popcode):
        yield popcode
        return
    for folder in _FOLDERS:
        package = importlib.import_module(f"popcode.{folder}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            yield importlib.import_module(module.name)
