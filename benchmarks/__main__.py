"""Run the benchmarks, each area in a process of its own."""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from .harness import Result, run_area
from .page import SHOWN, write_table

NOT_AREAS = {"__init__", "__main__", "harness", "page", "accuracy", "null_designs", "observer_maxima"}
AREAS = sorted(path.stem for path in Path(__file__).parent.glob("*.py") if path.stem not in NOT_AREAS)
# Their peer needs an older JAX and pandas, so `make benchmark-hippocampus` runs them in another environment.
APART = ("clusterless", "regimes")


def run_apart(area: str, word: str, only: list[str] | None = None) -> list[Result]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(run_area, area, word, only).result()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "areas", nargs="*", help=f"any of {', '.join(AREAS)}; by default, all but {', '.join(APART)}"
    )
    parser.add_argument("-k", default="", metavar="TEXT", help="only the work whose name has this text")
    parser.add_argument(
        "--write", nargs="+", choices=SHOWN, default=[], help="measure and write these tables of the manual"
    )
    arguments = parser.parse_args()
    if arguments.write and (arguments.areas or arguments.k):
        parser.error("--write chooses its own benchmarks")
    for name in arguments.write:
        results = [each for area, only in SHOWN[name].items() for each in run_apart(area, "", only)]
        write_table(name, results)
    if not arguments.write:
        for area in arguments.areas or [each for each in AREAS if each not in APART]:
            run_apart(area, arguments.k)


if __name__ == "__main__":
    main()
