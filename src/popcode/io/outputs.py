"""How a command knows its own earlier output, which is all that it may replace unasked."""

import filecmp
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

MODEL = "popcode model"
PREDICTIONS = "popcode predictions"
SIMULATION = "popcode simulation"
FIGURE = "popcode figure"
FIGURE_FORMATS = ("png", "pdf", "svg", "eps", "ps")  # those that can name their creator

# Whether an old file is of a command's own kind. The new one is there to compare, once it has been written.
Recognizer = Callable[[Path, Path | None], bool]

_recognizer: ContextVar[Recognizer | None] = ContextVar("recognizer", default=None)
_PREDICTION_COLUMN = re.compile(r"row|start|time|target_name|(prediction|sd)(_.+)?|p\(.*\)", re.DOTALL)


@contextmanager
def replacing_only(recognizer: Recognizer | None) -> Iterator[None]:
    """Within this block, popcode's writers replace only the files that are recognized. None allows any."""
    token = _recognizer.set(recognizer)
    try:
        yield
    finally:
        _recognizer.reset(token)


def check_replaceable(path: Path, new: Path | None = None) -> None:
    """Raise a ValueError if a file at ``path`` must stay. An empty one, or one equal to ``new``, may go."""
    recognizer = _recognizer.get()
    if recognizer is None or not path.is_file() or not path.stat().st_size:
        return
    if not (recognizer(path, new) or (new is not None and filecmp.cmp(path, new, shallow=False))):
        raise ValueError(
            f"{path} exists, and is not known as an earlier output of this kind. Choose another name, or "
            "give --overwrite to replace it."
        )


def is_model(old: Path, new: Path | None) -> bool:
    return _stated_format(old) == MODEL


def is_simulation(old: Path, new: Path | None) -> bool:
    """A simulated table looks like a lab's, so it is never taken for one."""
    return _stated_format(old) == SIMULATION


def is_prediction(old: Path, new: Path | None) -> bool:
    header = _header(old)
    has_our_columns = header[:1] == ["row"] and any(name.startswith("prediction") for name in header)
    has_our_columns &= any(name.startswith(("p(", "target_name", "prediction_")) for name in header)
    return _stated_format(old) == PREDICTIONS or (
        has_our_columns and all(map(_PREDICTION_COLUMN.fullmatch, header))
    )


def is_like_the_new(old: Path, new: Path | None) -> bool:
    """One of popcode's figures, or a table with the new one's header."""
    if old.suffix.lower()[1:] in FIGURE_FORMATS:
        return FIGURE.encode() in old.read_bytes()
    return new is not None and _header(old) == _header(new) != []


def _stated_format(path: Path) -> str | None:
    """An HDF5 file's ``format`` attribute, or a ZIP file's comment."""
    import h5py

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                return archive.comment.decode(errors="replace")
        with h5py.File(path, "r") as file:
            return str(file.attrs.get("format"))
    except (OSError, zipfile.BadZipFile):
        return None


def _header(path: Path) -> list[str]:
    """The names of a table's columns, as popcode writes them. Any other file has none."""
    import csv

    try:
        if path.suffix.lower() == ".parquet":
            import pyarrow.parquet

            return pyarrow.parquet.read_schema(path).names
        if path.suffix.lower() not in (".csv", ".tsv"):
            return []
        with path.open(encoding="utf-8", newline="") as file:
            return next(csv.reader(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ","), [])
    except (ValueError, OSError, csv.Error):
        return []
