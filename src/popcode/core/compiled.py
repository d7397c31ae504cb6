"""The one way in which popcode compiles a loop."""

import hashlib
import logging
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from numba.core import event
from numba.extending import is_jitted


def compiled(function: Callable[..., Any] | None = None, *, fastmath: Any = ("contract",)) -> Any:
    """Compile with Numba, release the GIL, and keep the machine code on disk.

    Numba's own thread pools are each unsafe under either threads or ``fork``, so threads come from
    `popcode.core.parallel.run_tiles`. ``fastmath`` lists LLVM's flags: add ``"reassoc"`` for a
    sum to use SIMD.
    """
    if function is None:
        return lambda function: compiled(function, fastmath=fastmath)
    dispatcher: Any = numba.njit(function, nogil=True, error_model="numpy", fastmath=set(fastmath))
    with suppress(RuntimeError, AttributeError, OSError):  # no writable folder, or NUMBA_DISABLE_JIT
        dispatcher.enable_caching()
        # Numba checks only the function's own file, and would keep stale code after a callee's changed.
        dispatcher._cache._cache_file._source_stamp = _source_digest(function.__module__)
    return dispatcher


@cache
def _source_digest(name: str) -> str:
    """A hash of a module's source, and of the modules whose compiled functions it has imported."""
    module = sys.modules[name]
    digest = hashlib.sha256(Path(str(module.__file__)).read_bytes())
    callees = {value.__module__ for value in vars(module).values() if is_jitted(value)}
    callees |= {value.__name__ for value in vars(module).values() if isinstance(value, ModuleType)}
    for callee in sorted(callees - {name}):
        if callee.startswith("popcode."):
            digest.update(_source_digest(callee).encode())
    return digest.hexdigest()


class _Notice(event.Listener):
    """Explains the pause, the first time that the cache has no code for us."""

    given = False

    def on_start(self, started: event.Event) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("popcode."):
            self.given = True
            logging.getLogger("popcode").warning(
                "popcode is compiling its loops for this machine. This takes a few seconds, once."
            )

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())
