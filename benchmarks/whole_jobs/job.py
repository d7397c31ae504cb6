"""What a whole job is made of, and how one is timed. Most take seconds, so each is run only once."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits


class Stopwatch:
    """The seconds since it was made, with the parts that stand for more work counted in full."""

    def __init__(self) -> None:
        self.start = time.perf_counter()

    @contextmanager
    def share(self, share: float) -> Iterator[None]:
        """For a block that does this share of a step whose time is proportional to its size."""
        began = time.perf_counter()
        yield
        self.start -= (time.perf_counter() - began) * (1 / share - 1)

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.start


@dataclass
class Peer:
    """A lab's script. ``check`` gets popcode's result and the script's, and raises if ours is worse.

    ``same_model`` names popcode's way to the script's own model, where that is not its default.
    """

    name: str
    run: Callable[[Path, Stopwatch], Any]
    check: Callable[[Any, Any], None]
    same_model: tuple[str, Callable[[Path], Any]] | None = None
    one_thread: bool = False  # True for a script that is faster so, as its NumPy's and SciPy's threads fight
    warms_up: bool = True  # False for a script that is slow and has nothing to compile

    def timed(self, path: Path) -> tuple[Any, float]:
        with threadpool_limits(1 if self.one_thread else None):
            stopwatch = Stopwatch()
            return self.run(path, stopwatch), stopwatch.seconds


@dataclass
class Job:
    """``write`` makes the input for a size in a folder, and ``commands`` are the job without Python."""

    name: str
    usual: int
    describe: Callable[[int], str]
    write: Callable[[Path, int], Path]
    ours: Callable[[Path], Any]
    peers: list[Peer]
    commands: Callable[[Path], list[list[Any]]]
