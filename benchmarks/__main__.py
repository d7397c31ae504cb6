"""Run the benchmarks, each area in a process of its own."""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from .harness import run_area

NOT_AREAS = {"__init__", "__main__", "harness", "page", "accuracy", "null_designs", "observer_maxima"}
AREAS = sorted(path.stem for path in Path(__file__).parent.glob("*.py") if path.stem not in NOT_AREAS)
# Their peer needs an older JAX and pandas, so `make benchmark-hippocampus` runs them in another environment.
APART = ("clusterless", "regimes")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "areas", nargs="*", help=f"any of {', '.join(AREAS)}; by default, all but {', '.join(APART)}"
    )
    parser.add_argument("-k", default="", metavar="TEXT", help="only the work whose name has this text")
    parser.add_argument("--write", action="store_true", help="write the table and the chart of the docs")
    arguments = parser.parse_args()
    if arguments.write and (arguments.areas or arguments.k):
        parser.error("--write needs every benchmark")
    results = {}
    for area in arguments.areas or [each for each in AREAS if each not in APART]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            results[area] = process.submit(run_area, area, arguments.k).result()
    if arguments.write:
        from .page import write_page

        write_page(results)


if __name__ == "__main__":
    main()
