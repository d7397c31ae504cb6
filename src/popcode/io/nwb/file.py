"""Open an NWB file, and find the tables and series in it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
from hdmf.backends.warnings import BrokenLinkWarning
from hdmf.common import DynamicTable
from hdmf.container import Container
from pynwb import NWBHDF5IO, NWBFile, TimeSeries, available_namespaces, get_manager

from ...core.checks import require
from ..errors import reading

_FOLDERS = ("acquisition", "processing", "intervals", "events", "stimulus", "analysis", "scratch")
_NAMED_TABLES = ("trials", "epochs", "invalid_times")


@contextmanager
def opened(source: Path | NWBFile, notes: list[str]) -> Iterator[NWBFile]:
    """A file, open within the block. One that came open stays so. Broken links go in ``notes``."""
    if isinstance(source, NWBFile):
        yield source
        return
    with reading(source, "NWB 2"), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")  # all but the broken links are advice to the file's writer
        with _reader(source) as reader:
            yield _read(reader, caught)
        notes += _broken_links(caught)


def contents(file: NWBFile) -> dict[str, Any]:
    """Every table and series, by its path. One that is linked to from several places has the first."""
    tops = {"units": file.units} | {f"intervals/{name}": getattr(file, name) for name in _NAMED_TABLES}
    for folder in _FOLDERS:
        place = "stimulus/presentation" if folder == "stimulus" else folder
        tops |= {f"{place}/{name}": part for name, part in (getattr(file, folder, None) or {}).items()}
    found: dict[int, tuple[str, Any]] = {}
    for top, container in tops.items():
        for path, part in _within(top, container):
            found.setdefault(id(part), (path, part))
    return dict(found.values())


def _within(path: str, container: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(container, DynamicTable | TimeSeries):
        yield path, container
    elif isinstance(container, Container):
        # What is linked from another file is a field, but no child.
        linked = [
            part for field in container.fields.values() if isinstance(field, dict) for part in field.values()
        ]
        for part in [*linked, *container.children]:
            yield from _within(f"{path}/{getattr(part, 'name', '')}", part)


def _reader(path: Path) -> Any:
    if path.is_dir():
        return require("hdmf_zarr", "zarr").NWBZarrIO(str(path), "r")
    with h5py.File(path, "r") as file:
        if "neurodata_type" not in file.attrs or "nwb_version" not in file.attrs:
            raise ValueError("it has no NWBFile at its root. It may be NWB 1, which must be converted first")
        has_extensions = not set(file.get("specifications", ())) <= set(available_namespaces())
    # Only an extension needs a schema of the file's own, and building one takes as long as the reading.
    return NWBHDF5IO(path, "r", manager=None if has_extensions else get_manager(copy=False))


def _read(reader: Any, caught: list[warnings.WarningMessage]) -> NWBFile:
    try:
        return reader.read()
    except Exception as error:
        # pynwb's own message holds a dump of the whole part that it could not build.
        place, cause = getattr(error.args[0], "path", "") if error.args else "", (error, *error.args)[-1]
        cause = "a part that the schema requires is missing" if isinstance(error, AttributeError) else cause
        where = f" in {place.removeprefix('root/')}" if place else ""
        raise ValueError(
            " ".join([*_broken_links(caught), f"pynwb finds it invalid{where}: {cause}"])
        ) from error


def _broken_links(caught: list[warnings.WarningMessage]) -> list[str]:
    places = [
        str(each.message).rpartition(" at ")[2] for each in caught if each.category is BrokenLinkWarning
    ]
    return [f"{place} links to a file or a part that is missing." for place in dict.fromkeys(places)]
