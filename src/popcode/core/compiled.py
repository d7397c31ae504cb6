"""The one way in which popcode compiles a loop."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core import event


def compiled(function: Callable[..., Any] | None = None, *, fastmath: Any = ("contract",)) -> Any:
    """Compile with Numba, release the GIL, and keep the machine code on disk.

    Numba's own thread pools are each unsafe under either threads or ``fork``, so threads come from
    :func:`popcode.core.parallel.run_tiles`. ``fastmath`` lists LLVM's flags: add ``"reassoc"`` for a
    sum to use SIMD.
    """
    if function is None:
        return lambda function: compiled(function, fastmath=fastmath)
    dispatcher = numba.njit(function, nogil=True, error_model="numpy", fastmath=set(fastmath))
    with suppress(RuntimeError, AttributeError):  # no writable folder, or NUMBA_DISABLE_JIT
        dispatcher.enable_caching()
    return dispatcher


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
