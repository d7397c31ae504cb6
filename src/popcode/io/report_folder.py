"""A report's folder. Its page lists the files beside it, so that a later report replaces those alone."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from .atomic import atomic_write, check_output
from .outputs import check_replaceable, replacing_only

PAGE = "report.html"
_LIST = re.compile(rb'<meta name="popcode-files" content="([^"]*)">')
_ENTRY = re.compile(r"(\w+\.(?:png|csv))=([0-9a-f]+)")


def file_list(files: Mapping[str, bytes]) -> str:
    """Each file's name and hash, for the page. A file that its user has changed since is theirs."""
    return " ".join(f"{name}={_hash(content)}" for name, content in files.items())


def check_report_folder(folder: Path, names: Iterable[str], inputs: Iterable[Any], overwrite: bool) -> None:
    """Raise a ValueError unless files of these names may be written in a folder."""
    if folder.is_file():
        raise ValueError(f"The report needs a folder, but {folder} is a file.")
    own, inputs = _earlier_files(folder), list(inputs)
    with replacing_only(None if overwrite else lambda old, new: old.name in own):
        for name in names:
            check_output(folder / name, inputs)
            check_replaceable(folder / name)


def replace_report(folder: Path, files: Mapping[str, bytes], inputs: list[Any], overwrite: bool) -> None:
    """Write a report in place of an earlier one. A refusal comes first, and changes nothing."""
    check_report_folder(folder, files, inputs, overwrite)
    stale = [folder / name for name in _earlier_files(folder) if name not in files]
    for name, content in files.items():
        with atomic_write(folder / name) as temporary:
            temporary.write_bytes(content)
    for path in stale:
        if not any(Path(source).exists() and path.samefile(source) for source in inputs):
            path.unlink()


def _earlier_files(folder: Path) -> set[str]:
    """The page of an earlier report, and those of its files that are as it left them."""
    listing = _LIST.search((folder / PAGE).read_bytes()) if (folder / PAGE).is_file() else None
    if listing is None:
        return set()
    entries = _ENTRY.findall(listing[1].decode(errors="replace"))
    present = [(name, known) for name, known in entries if (folder / name).is_file()]
    return {PAGE, *(name for name, known in present if _hash((folder / name).read_bytes()) == known)}


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
