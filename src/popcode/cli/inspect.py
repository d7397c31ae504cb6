"""``popcode inspect``."""

import shlex
from typing import Any

from .account import tell, unstable_lines
from .option_groups import File, Reading, with_options
from .options import Json
from .output import print_json, print_table, say

_MOST_ROWS = 40
_FLAGS = ("activity", "sheet", "decimal", "absent", "axes", "time_unit", "sample_rate", "frame_times")


@with_options("reading", Reading, only=_FLAGS)
def inspect(file: File, reading: Reading, json: Json = False) -> None:
    """Say what a file holds, and which decode line to run next."""
    from ..io.summary import describe

    given = reading.given()
    facts = describe(file, **given)
    options = facts.pop("options")
    words = ["popcode", "decode", str(file)]
    words += [word for name, value in given.items() for word in (f"--{name.replace('_', '-')}", str(value))]
    facts["suggestion"] = None if options is None else shlex.join(words + options)
    if json:
        print_json(facts)
        return
    if facts["holds"] == "decoder":
        say(f"A saved {facts['decoder']} of {facts['n_neurons']:,} neurons.")
        say(f"\nNext: {shlex.join(['popcode', 'predict', str(file)])} FILE --out RESULT")
        return
    {"table": _print_columns, "arrays": _print_arrays}.get(facts["holds"], _print_recording)(facts)
    tell(facts["notes"], json)
    if facts["suggestion"]:
        say(f"\nNext: {facts['suggestion']}")
        if facts.get("intervals"):
            say("--window START STOP takes a part of each trial, and --where COLUMN=VALUE picks trials.")
            say("With a --window, popcode timecourse decodes each brain area bin by bin.")
    elif facts["holds"] in ("spikes", "traces"):
        say("\nIt has nothing to decode. Add a table of trials, or of behavior over time:")
        say(f"Next: {shlex.join(words)} --trials TABLE --target COLUMN --window START STOP")
        say(f"  or: {shlex.join(words)} --behavior TABLE --target COLUMN")
    else:
        say(f"\nNext: {shlex.join(words)} --target NAME")


def _print_recording(facts: dict[str, Any]) -> None:
    from ..core.checks import listed

    span = ", from {:g} to {:g} s".format(*facts["span"]) if facts["span"] else ""
    if facts.get("n_marks"):
        say(
            f"{facts['n_units']:,} electrodes with {facts['n_spikes']:,} unsorted spikes of "
            f"{facts['n_marks']} marks each{span}. Electrodes: {listed(facts['units'])}."
        )
    elif facts["holds"] == "spikes":
        say(
            f"{facts['n_units']:,} units with {facts['n_spikes']:,} spikes{span}. "
            f"Units: {listed(facts['units'])}."
        )
        tell(unstable_lines(facts["unstable_units"]), json=False)
    else:
        say(
            f"{facts['n_units']:,} imaged regions in {facts['n_frames']:,} frames, "
            f"{facts['frame_rate']:.4g} a second{span}. The traces are in {facts['activity_unit']}."
        )
    _print_rows("About the units", ["column", "values"], list(facts["unit_info"].items()))
    for name, table in facts["intervals"].items():
        _print_rows(
            f"Intervals {name!r}, {table['n_rows']:,} rows",
            ["column", "values"],
            list(table["columns"].items()),
        )
    _print_rows("Behavior", ["series"], [[name] for name in facts["series"]])


def _print_columns(facts: dict[str, Any]) -> None:
    from ..core.checks import listed

    say(
        f"A table of {facts['n_rows']:,} rows. {facts['n_neurons']:,} columns look like neurons: "
        f"{listed(facts['neurons'])}."
    )
    _print_rows("The other columns", ["column", "values"], list(facts["columns"].items()))


def _print_arrays(facts: dict[str, Any]) -> None:
    rows = [
        (
            name,
            " × ".join(map(str, array["shape"])) or "1",
            array["type"],
            f"{array['sum']:.10g}" if "sum" in array else "",
        )
        for name, array in facts["arrays"].items()
    ]
    say(f"{len(rows):,} arrays.")
    _print_rows("", ["array", "shape", "type", "sum"], rows)


def _print_rows(title: str, header: list[str], rows: list[Any]) -> None:
    if rows:
        say()
        print_table(header, rows[:_MOST_ROWS], title)
    if len(rows) > _MOST_ROWS:
        say(f"and {len(rows) - _MOST_ROWS:,} more, which --json lists")
