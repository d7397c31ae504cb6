"""Times popcode beside a peer, in one run and for the same result."""

import importlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


def same_numbers(ours: Any, theirs: Any) -> None:
    np.testing.assert_allclose(np.asarray(ours), np.asarray(theirs), rtol=1e-7, atol=1e-9)


def counted(count: int, thing: str = "trial") -> str:
    return f"{count:,} {thing}{'s' * (count > 1)}"


@dataclass
class Comparison:
    """One job, done by popcode and by a peer.

    ``check`` gets both results and raises unless they agree; None is for jobs whose results differ by
    design, such as random draws. ``peer_share`` is the part of the job that ``theirs`` does, for a peer
    too slow or too large to do it all. ``target`` is the speed-up that we aim for.
    """

    work: str
    peer: str
    ours: Callable[[], Any]
    theirs: Callable[[], Any]
    target: float | None = None
    check: Callable[[Any, Any], None] | None = same_numbers
    peer_share: float = 1.0


@dataclass
class Figure:
    """A measurement with no peer, such as a latency or a peak of memory."""

    work: str
    value: float
    unit: str

    def __str__(self) -> str:
        return f"{self.work}: {self.value:.3g} {self.unit}"


@dataclass
class Result:
    """A comparison's outcome: our seconds, and how many times longer the peer took."""

    work: str
    peer: str
    seconds: float
    ratio: float
    target: float | None

    def __str__(self) -> str:
        target = f" (target {self.target:.3g}x)" if self.target else ""
        return f"{self.work}: {self.seconds * 1e3:.3g} ms, {self.ratio:.3g}x {self.peer}{target}"


def best_time(call: Callable[[], Any], budget: float = 0.3) -> float:
    """The shortest of the runs that fit in ``budget`` seconds: at least three, or one that takes over 2 s."""
    times, spent = list[float](), 0.0
    while spent < budget or (len(times) < 3 and spent < 2):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
        spent += times[-1]
    return min(times)


def measure(comparison: Comparison) -> Result:
    """Time popcode and the peer. A first run of each, not timed, warms up and is checked."""
    results = comparison.ours(), comparison.theirs()
    if comparison.check:
        comparison.check(*results)
    del results
    theirs = best_time(comparison.theirs) / comparison.peer_share
    time.sleep(0.15)  # the peer's BLAS threads spin for a while after their last job
    ours = best_time(comparison.ours)
    return Result(comparison.work, comparison.peer, ours, theirs / ours, comparison.target)


def run_area(area: str, word: str = "", only: list[str] | None = None) -> list[Result]:
    """Measure and print the work that has ``word``, or the first whose name starts with each of ``only``."""
    results, wanted = [], list(only or [])
    for each in importlib.import_module(f"benchmarks.{area}").comparisons():
        name = each.work if isinstance(each, Figure) else f"{each.work}, beside {each.peer}"
        found = [start for start in wanted if name.startswith(start)]
        if found or (only is None and word in each.work):
            results.append(measure(each) if isinstance(each, Comparison) else each)
            print(results[-1], flush=True)
        if found and not (wanted := [start for start in wanted if start not in found]):
            break
    if wanted:
        raise LookupError(f"The area {area} has no work that starts with {wanted}.")
    return [each for each in results if isinstance(each, Result)]
