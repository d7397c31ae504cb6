"""One kind of error for every file that can't be read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class UnreadableFileError(ValueError):
    """A file is damaged or is not what its name says. The message names the file and the cause."""


@contextmanager
def reading(path: str | os.PathLike, form: str) -> Iterator[Path]:
    """Yield ``path``, and turn whatever its parser raises into one line that names it.

    Parsers meet a damaged file with all sorts of exceptions, from ``zlib.error`` to ``IndexError``.
    """
    path = Path(path)
    if not path.exists():
        raise FileNotFoundError(f"There is no file or folder {path}.")
    try:
        if path.is_file() and not path.stat().st_size:
            raise ValueError("the file is empty")
        yield path
    except (UnreadableFileError, ImportError, PermissionError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        hint = "" if type(error) is ValueError else " It may be cut short, or in another format."
        raise UnreadableFileError(f"Can't read {path} as {form}: {cause}.{hint}") from error
