"""Writes that either finish or leave the old file as it was."""

import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from .outputs import check_replaceable

_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_unfinished: set[str] = set()  # the temporary folders of the writes in progress


def check_output(path: str | os.PathLike, inputs: Iterable[str | os.PathLike] = ()) -> None:
    """Raise a ValueError if writing ``path`` would replace an input, a folder or a device.

    An input that is a folder protects the files that lie directly in it.
    """
    path = Path(path)
    if not path.exists():
        return
    if not path.is_file():
        raise ValueError(f"The output {path} is a folder or a device. Give the name of a file.")
    for source in map(Path, inputs):
        if source.exists() and any(map(source.samefile, [path, path.parent, path.resolve().parent])):
            raise ValueError(f"The output {path} would replace the input {source}. Choose another name.")


@contextmanager
def atomic_write(path: str | os.PathLike, inputs: Iterable[str | os.PathLike] = ()) -> Iterator[Path]:
    """Yield a temporary path, which becomes ``path`` if the block ends without an error.

    Parameters
    ----------
    path : path
        The file to write. Missing folders are made. The temporary file has the same name, so
        writers that choose a format by its suffix work.
    inputs : iterable of paths
        Files or folders that the output was made from, and must not replace.
    """
    check_output(path, inputs)
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with _temporary_folder(target.parent) as folder:
        temporary = Path(folder, Path(path).name)
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            check_replaceable(Path(path), temporary)
            shutil.copymode(target, temporary)
        temporary.replace(target)


@contextmanager
def _temporary_folder(parent: Path) -> Iterator[str]:
    """A hidden folder that is removed even if the process is told to end, as a job scheduler tells it."""
    is_main = threading.current_thread() is threading.main_thread()
    unhandled = [each for each in _ENDING_SIGNALS if is_main and signal.getsignal(each) == signal.SIG_DFL]
    folder = tempfile.mkdtemp(dir=parent, prefix=".popcode-")
    _unfinished.add(folder)
    for each in unhandled:
        signal.signal(each, _clean_up_and_end)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        _unfinished.discard(folder)
        for each in unhandled:
            signal.signal(each, signal.SIG_DFL)


def _clean_up_and_end(number: int, frame: object) -> None:
    for folder in list(_unfinished):
        shutil.rmtree(folder, ignore_errors=True)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


@contextmanager
def atomic_hdf5(path: str | os.PathLike, inputs: Iterable[str | os.PathLike] = ()) -> Iterator[Any]:
    """As `atomic_write`, but yields an open HDF5 file. A full disk raises an OSError."""
    with atomic_write(path, inputs) as temporary, temporary.open("w+b") as raw, hdf5_in(raw) as file:
        yield file


@contextmanager
def hdf5_in(raw: IO[bytes]) -> Iterator[Any]:
    """A new HDF5 file in an open Python file, since HDF5's own driver can't close on a full disk."""
    import h5py

    file = h5py.File(raw, "w")
    try:
        yield file
    except BaseException:
        with suppress(OSError, SystemError):  # closing fails again, and would hide the cause
            file.close()
        raise
    file.close()
