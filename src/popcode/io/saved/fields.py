"""The named members of a stored object, checked as they are taken."""

import inspect
import numbers
from typing import Any

import numpy as np

from ...core.activity import label_neurons

_DTYPE_KINDS = {float: "f", int: "iu", bool: "b", object: "biufSUO"}


class Group(dict):
    """Members that are stored under their own names, unlike a user's dict, whose keys may be anything."""


class Fields:
    """Gives members only if they have the type and shape that is asked for.

    A shape is written as ``"neurons points"`` or ``"dims 3"``. A named size is set by `size`, or else by the
    first array that has it, and holds for the whole object.
    """

    def __init__(self, members: Any, path: str, sizes: dict[str, int] | None = None) -> None:
        if not isinstance(members, dict):
            raise ValueError(f"{path} must be a group")
        self.members, self.path, self.sizes = members, path, {} if sizes is None else sizes

    def has(self, name: str) -> bool:
        """Whether there is such a member, and it is not None."""
        return self.members.get(name) is not None

    def get(self, name: str, *types: Any) -> Any:
        """A member of one of the ``types``, or of any type."""
        if name not in self.members:
            raise ValueError(f"{self.path} lacks {name}")
        if types and not isinstance(self.members[name], types):
            raise ValueError(f"{self.path}/{name} can't be a {type(self.members[name]).__name__}")
        return self.members[name]

    def number(self, name: str, low: float = -np.inf, high: float = np.inf) -> Any:
        """A number from ``low`` to ``high``."""
        if not low <= (value := self.get(name, numbers.Real)) <= high:
            raise ValueError(f"{self.path}/{name} can't be {value}")
        return value

    def size(self, name: str, value: int) -> None:
        """Set a named size, or check it."""
        if self.sizes.setdefault(name, value) != value:
            raise ValueError(f"{self.path} has both {self.sizes[name]} and {value} {name}")

    def array(
        self, name: str, shape: str, dtype: type = float, *, optional: bool = False, finite: bool = True
    ) -> Any:
        """An array of ``float``, ``int``, ``bool`` or any ``object``. An ``optional`` one may be None."""
        if optional and self.get(name) is None:
            return None
        array, axes = self.get(name, np.ndarray), shape.split()
        sizes = [int(axis) if axis.isdigit() else self.sizes.get(axis, axis) for axis in axes]
        if array.ndim == len(axes):
            sizes = [
                size if isinstance(size, int) else self.sizes.setdefault(size, found)
                for size, found in zip(sizes, array.shape, strict=True)
            ]
        if list(array.shape) != sizes:
            raise ValueError(
                f"{self.path}/{name} has the shape {array.shape}, "
                f"and must be ({', '.join(axes)}) = {tuple(sizes)}"
            )
        if array.dtype.kind not in _DTYPE_KINDS[dtype]:
            raise ValueError(f"{self.path}/{name} must hold {dtype.__name__} values, but holds {array.dtype}")
        if dtype is float and finite and not np.isfinite(array).all():
            raise ValueError(f"{self.path}/{name} holds values that are not finite")
        return array.astype({float: np.float64, int: np.intp}.get(dtype, array.dtype), copy=False)

    def arrays(self, shapes: dict[str, str]) -> dict[str, Any]:
        """Arrays of floats, by their names and shapes."""
        return {name: self.array(name, shape) for name, shape in shapes.items()}

    def indices(self, name: str, shape: str, into: str) -> Any:
        """Whole numbers that each pick one of the named size ``into``."""
        array = self.array(name, shape, int)
        if array.size and not (array.min() >= 0 and array.max() < self.sizes[into]):
            raise ValueError(f"{self.path}/{name} points beyond the {self.sizes[into]} {into}")
        return array

    def group(self, name: str) -> "Fields":
        """The members of a member."""
        return Fields(self.get(name), f"{self.path}/{name}", self.sizes)

    def groups(self, name: str) -> list["Fields"]:
        """The members of each item of a list. A size that they set is their own."""
        items = enumerate(self.get(name, list))
        return [Fields(item, f"{self.path}/{name}/{k}", dict(self.sizes)) for k, item in items]

    def construct(self, cls: type) -> Any:
        """``cls``, called with the members that are named as its arguments."""
        return cls(**{name: self.get(name) for name in argument_names(cls)})

    def label_neurons(self, estimator: Any) -> None:
        """Give an estimator its ``n_features_in_`` and ``neuron_labels_``, and set the size "neurons"."""
        self.size("neurons", n_neurons := self.get("n_features_in_", numbers.Integral))
        label_neurons(estimator, n_neurons, self.array("neuron_labels_", "neurons", object, optional=True))


def argument_names(cls: type) -> list[str]:
    """The names of a constructor's arguments."""
    return list(inspect.signature(cls).parameters)


def attributes(value: Any, *names: str) -> Group:
    """Some of an object's attributes by name."""
    return Group({name: getattr(value, name) for name in names})


def arguments(value: Any, _keep_rows: bool = False) -> Group:
    """The constructor's arguments, of an object that keeps each under its own name."""
    return attributes(value, *argument_names(type(value)))
