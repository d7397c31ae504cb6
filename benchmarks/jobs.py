"""Five jobs from file to result, beside what a lab would run today, at a usual size and ten times that."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .commands import POPCODE, run
from .harness import Figure, Result
from .whole_jobs import areas, imaging, later_day, observers, replay
from .whole_jobs.job import Job, Stopwatch

JOBS = [areas.JOB, imaging.JOB, observers.JOB, replay.JOB, later_day.JOB]
TARGET = 3


def timed(call: Callable[[Path], Any], path: Path) -> tuple[Any, float]:
    stopwatch = Stopwatch()
    return call(path), stopwatch.seconds


def against_peers(job: Job, work: str, path: Path) -> Iterator[Result]:
    default = timed(job.ours, path)
    for peer in job.peers:
        ours, seconds = timed(peer.same_model[1], path) if peer.same_model else default
        theirs, their_seconds = peer.timed(path)
        peer.check(ours, theirs)
        model = f", {peer.same_model[0]}" if peer.same_model else ""
        yield Result(work + model, peer.name, seconds, their_seconds / seconds, TARGET)


def warm_up(job: Job, path: Path) -> None:
    """So that neither side is timed while it imports or compiles."""
    job.ours(path)
    for peer in job.peers:
        if peer.same_model:
            peer.same_model[1](path)
        if peer.warms_up:
            peer.timed(path)


def measure(job: Job, folder: Path) -> Iterator[Result | Figure]:
    warm_up(job, job.write(folder, job.usual // 3))
    seconds = []
    for size, name in (job.usual, "usual size"), (10 * job.usual, "ten times"):
        (folder / name).mkdir()
        path = job.write(folder / name, size)
        results = list(against_peers(job, f"{job.name}, {name}: {job.describe(size)}", path))
        seconds.append(results[0].seconds)
        yield from results
    yield Figure(f"{job.name}: ten times the work takes", seconds[1] / seconds[0], "times as long")
    stopwatch = Stopwatch()
    for words in job.commands(folder / "usual size" / path.name):
        run(*POPCODE, *words)
    yield Figure(f"{job.name}, by the command, with start-up and what it writes", stopwatch.seconds, "s")


def comparisons() -> Iterator[Result | Figure]:
    for job in JOBS:
        with tempfile.TemporaryDirectory() as folder:
            yield from measure(job, Path(folder))
