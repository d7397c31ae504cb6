"""The one way in which popcode compiles a loop."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial, update_wrapper
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.extending import typeof_impl

SUMS = ("contract", "reassoc", "nsz")  # the fastmath flags that let a sum use SIMD

# Numba notices a change only in a function's own file, and would run stale code after a change to a callee
# or a constant in another. So each function's name in the cache holds a hash of this whole folder.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_VERSION = hashlib.sha256(_SOURCES).hexdigest()[:12]


def compiled(function: Callable[..., Any] | None = None, *, fastmath: Any = ("contract",)) -> Any:
    """Compile with Numba, release the GIL, and keep the machine code on disk.

    The result can be called from Python and from other compiled functions. Threads come from
    `popcode.core.parallel`, because each of Numba's own pools is unsafe under either threads or ``fork``.
    ``fastmath`` lists LLVM's flags, such as `SUMS`.
    """
    if function is None:
        return partial(compiled, fastmath=fastmath)
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return np.errstate(all="ignore")(function)  # compiled arithmetic doesn't warn either
    return _Loop(function, set(fastmath))


class _Loop:
    """A compiled function that runs whether or not its code can be cached."""

    def __init__(self, function: Callable[..., Any], fastmath: set[str]) -> None:
        update_wrapper(self, function)
        function.__qualname__ += f"_{_VERSION}"
        jit: Any = partial(
            numba.njit, function, nogil=True, error_model="numpy", fastmath=fastmath, no_cfunc_wrapper=True
        )
        self.callee = jit(no_cpython_wrapper=True)  # becomes part of its compiled callers' code and cache
        self.run = self.uncached = jit()
        with suppress(RuntimeError):  # there is no writable folder for a cache
            self.run = jit(cache=True)

    def __call__(self, *arguments: Any) -> Any:
        try:
            return self.run(*arguments)
        except OSError:  # the cache can't be read or written, as on a full disk
            self.run = self.uncached
            return self.run(*arguments)

    def __reduce__(self) -> str:
        """Travel to worker processes by name, as a function does."""
        return self.__qualname__  # type: ignore[attr-defined]


typeof_impl.register(_Loop)(lambda loop, context: typeof_impl(loop.callee, context))


@cache
def _explain_the_pause() -> None:
    logging.getLogger("popcode").warning(
        "popcode is compiling its loops for this machine. This takes a few seconds, once."
    )


class _CompileListener(event.Listener):
    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("popcode."):
            _explain_the_pause()

    def on_end(self, ended: event.Event) -> None:
        """There is nothing more to say."""


event.register("numba:compile", _CompileListener())
