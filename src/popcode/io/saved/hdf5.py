"""Python values as HDF5 nodes. The attribute ``type`` of a node says how to read it back."""

from collections.abc import Callable
from typing import Any

import h5py
import numpy as np
import pandas as pd

from .fields import Group
from .schema import schema_of

Restore = Callable[[str, dict[str, Any]], Any]  # from a class's name and the members, to the object

_SCALARS = {"bool": bool, "int": int, "float": float, "str": str, "bytes": bytes}
_SEQUENCES = {"list": list, "tuple": tuple}
_BEST_COMPRESSION = 1032  # deflate's limit: an array that claims more is not really in the file
_BIT_GENERATORS = {
    kind.__name__: kind
    for kind in (np.random.MT19937, np.random.PCG64, np.random.PCG64DXSM, np.random.Philox, np.random.SFC64)
}


def write_value(parent: h5py.Group, name: str, value: Any, keep_rows: bool) -> None:
    """Write ``value`` as the member ``name`` of a group."""
    kind, content = _take_apart(value, f"{parent.name.rstrip('/')}/{name}", keep_rows)
    if isinstance(content, dict):
        node = parent.create_group(name, track_order=True)
        node.attrs["members"] = len(content)
        for key, member in content.items():
            write_value(node, key, member, keep_rows)
    else:
        node = _write_array(parent, name, content)
    node.attrs["type"] = kind


def read_value(parent: h5py.Group, name: str, restore: Restore) -> Any:
    """Read what `write_value` wrote."""
    if not isinstance(parent.get(name, getlink=True), h5py.HardLink):
        raise ValueError(f"{name} is missing from {parent.name}, or is a link")
    node = parent[name]
    if h5py.h5o.get_info(node.id).rc > 1:  # shared nodes could make a loop
        raise ValueError(f"{node.name} is a link")
    if isinstance(node, h5py.Dataset):
        return _from_array(node.attrs["type"], _read_array(node))
    if len(node) != node.attrs["members"]:
        raise ValueError(f"{node.name} has {len(node)} of its {node.attrs['members']} members")
    return _from_members(node.attrs["type"], {key: read_value(node, key, restore) for key in node}, restore)


def _take_apart(value: Any, place: str, keep_rows: bool) -> tuple[str, np.ndarray | dict[str, Any]]:
    """The type name of a value, and its content as an array or as named members."""
    match value:
        case None:
            return "none", {}
        case np.generic() if value.dtype.kind in "biufSU":
            return "scalar", np.asarray(value)
        case bool() | int() | float() | str() | bytes():
            kind = next(name for name, scalar in _SCALARS.items() if isinstance(value, scalar))
            array = np.asarray(value)
            return kind, np.asarray(str(value)) if array.dtype == object else array  # seeds have 128 bits
        case np.ndarray() if value.dtype.kind in "biufcSU":
            return "array", value
        case np.ndarray() if value.dtype == object:
            return "object array", {"shape": value.shape, "items": value.ravel().tolist()}
        case list() | tuple() if type(value) in _SEQUENCES.values():
            if _is_uniform(value):
                return type(value).__name__, np.asarray(value)
            return type(value).__name__, {str(position): item for position, item in enumerate(value)}
        case Group():
            return "group", value
        case dict():
            return "dict", {"keys": list(value), "values": list(value.values())}
        case slice() | range():
            return type(value).__name__, {"start": value.start, "stop": value.stop, "step": value.step}
        case pd.Index():
            return "index", {"values": value.to_numpy(), "names": list(value.names)}
        case pd.Series():
            return "series", {"data": value.to_numpy(), "index": value.index, "name": value.name}
        case pd.DataFrame():
            data = [column.to_numpy() for _, column in value.items()]
            return "table", {"data": data, "index": value.index, "columns": value.columns}
        case _ if hasattr(value, "dims") and hasattr(value, "__array__"):  # pynapple's tuning curves
            return "array", np.asarray(value)
        case np.random.Generator():
            return "generator", {"state": value.bit_generator.state}
        case np.random.RandomState():
            return "random state", {"state": value.get_state()}
        case _ if schema := schema_of(value):
            return schema.cls.__name__, schema.store(value, keep_rows)
    raise ValueError(
        f"Cannot save {place}, a {type(value).__module__}.{type(value).__name__}: "
        "a saved model holds only plain data and popcode's own models."
    )


def _is_uniform(items: list | tuple) -> bool:
    """Whether the items can share one array and keep their types."""
    types = set(map(type, items))
    return types in ({float}, {str}) or (types == {int} and np.asarray(items).dtype.kind in "iu")


def _from_array(kind: str, array: np.ndarray) -> Any:
    if kind in _SCALARS:
        return _SCALARS[kind](array.item())
    if kind in _SEQUENCES:
        return _SEQUENCES[kind](array.tolist())
    if kind in ("array", "scalar"):
        return array if kind == "array" else array[()]
    raise ValueError(f"it holds data of the unknown type {kind!r}")


def _from_members(kind: str, members: dict[str, Any], restore: Restore) -> Any:
    match kind:
        case "group":
            return members
        case "none":
            return None
        case "object array":
            return np.fromiter(members["items"], dtype=object).reshape(members["shape"])
        case "list" | "tuple":
            return _SEQUENCES[kind](members[str(position)] for position in range(len(members)))
        case "dict":
            return dict(zip(members["keys"], members["values"], strict=True))
        case "slice" | "range":
            return (slice if kind == "slice" else range)(members["start"], members["stop"], members["step"])
        case "index":
            return pd.Index(members["values"].tolist()).set_names(members["names"])
        case "series":
            return pd.Series(**members)
        case "table":
            table = pd.DataFrame(dict(enumerate(members["data"])), index=members["index"])
            return table.set_axis(members["columns"], axis="columns")
        case "generator":
            bits = _BIT_GENERATORS[members["state"]["bit_generator"]]()
            bits.state = members["state"]
            return np.random.Generator(bits)
        case "random state":
            generator = np.random.RandomState()
            generator.set_state(members["state"])
            return generator
    return restore(kind, members)


def _write_array(parent: h5py.Group, name: str, array: np.ndarray) -> h5py.Dataset:
    if array.dtype.kind == "U":
        return parent.create_dataset(name, data=array.astype(object), dtype=h5py.string_dtype())
    is_sparse = array.size > 4096 and 2 * np.count_nonzero(array) < array.size
    node = parent.create_dataset(
        name, data=array, fletcher32=array.size > 1, compression=1 if is_sparse else None
    )
    if np.isfortran(array):
        node.attrs["order"] = "F"  # BLAS rounds differently in the other layout
    return node


def _read_array(node: h5py.Dataset) -> np.ndarray:
    if node.external or node.is_virtual or node.nbytes > _BEST_COMPRESSION * node.id.get_storage_size():
        raise ValueError(f"the data of {node.name} are not all in the file")
    if node.dtype == object:
        return np.asarray(node.asstr()[()], dtype=str)
    return np.asarray(node[()], order=node.attrs.get("order"))
