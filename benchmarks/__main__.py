import argparse
import importlib

from .harness import Figure, measure

parser = argparse.ArgumentParser()
parser.add_argument("areas", nargs="+")
parser.add_argument("-k", default="", help="only the work whose name has this text")
arguments = parser.parse_args()
for area in arguments.areas:
    for each in importlib.import_module(f"benchmarks.{area}").comparisons():
        if arguments.k not in each.work:
            continue
        if isinstance(each, Figure):
            print(f"{each.work}: {each.value:.3g} {each.unit}", flush=True)
            continue
        ours, theirs = measure(each)
        target = f" (target {each.target:g}x)" if each.target else ""
        print(f"{each.work}: {ours * 1e3:.3g} ms, {theirs / ours:.3g}x {each.peer}{target}", flush=True)
