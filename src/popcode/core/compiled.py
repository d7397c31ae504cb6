"""The one way in which popcode compiles a loop."""

import gc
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

SUMS = ("contract", "reassoc", "nsz")  # the flags that let a sum use SIMD


def compiled(function: Callable[..., Any] | None = None, *, fastmath: Any = ("contract",)) -> Any:
    """Compile with Numba, release the GIL, and keep the machine code on disk.

    Numba's own thread pools are each unsafe under either threads or ``fork``, so threads come from
    `popcode.core.parallel.run_tiles`. ``fastmath`` lists LLVM's flags, such as `SUMS`.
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


class _Compiling(event.Listener):
    """Explains the pause, the first time that the cache has no code for us, and shortens it.

    Numba makes so many objects that the garbage collector would take about a twentieth of the time.
    """

    is_explained = False
    paused_for: Any = None

    def on_start(self, started: event.Event) -> None:
        if not started.data["dispatcher"].py_func.__module__.startswith("popcode."):
            return
        if not self.is_explained:
            self.is_explained = True
            logging.getLogger("popcode").warning(
                "popcode is compiling its loops for this machine. This takes a few seconds, once."
            )
        if gc.isenabled():
            self.paused_for = started.data["dispatcher"]
            gc.disable()

    def on_end(self, ended: event.Event) -> None:
        if ended.data["dispatcher"] is self.paused_for:
            self.paused_for = None
            gc.enable()


event.register("numba:compile", _Compiling())
