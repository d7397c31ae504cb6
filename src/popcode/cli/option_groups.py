"""The options that say how to read a file, and the way that a command takes a group of options."""

import functools
import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from ..io.selection import Selection

File = Annotated[
    Path,
    typer.Argument(
        help="A table, an NPZ, HDF5, MAT or NWB file, or a Phy or suite2p folder.", show_default=False
    ),
]


Model = Annotated[
    Path, typer.Argument(help="A decoder that popcode fit or pc.save wrote.", show_default=False)
]


def option(metavar: str, text: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text, show_default=False)


def with_options(name: str, group: type, only: Collection[str] | None = None) -> Callable[[Any], Any]:
    """Give a command the fields of ``group`` as options, and pass them to it as its argument ``name``."""
    fields = [
        each for each in inspect.signature(group).parameters.values() if only is None or each.name in only
    ]

    def decorate(command: Any) -> Any:
        @functools.wraps(command)
        def wrapper(**values: Any) -> Any:
            values[name] = group(**{field.name: values.pop(field.name) for field in fields})
            return command(**values)

        parameters = [
            each.replace(kind=each.KEYWORD_ONLY)
            for own in inspect.signature(command).parameters.values()
            for each in (fields if own.name == name else [own])
        ]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
        return wrapper

    return decorate


@dataclass
class Reading:
    """How to read a file."""

    target: Annotated[
        list[str] | None,
        option("NAME", "The column, array or series to decode; y by default. Repeat it for several."),
    ] = None
    period: Annotated[
        float | None, option("NUMBER", "The target is an angle with this period, such as 360; 0 for none.")
    ] = None
    where: Annotated[
        list[str] | None,
        option(
            "CONDITION",
            "Keep the rows, trials or bins that meet it: side=left,right or 'speed>5'. Repeatable.",
        ),
    ] = None
    neurons: Annotated[
        list[str] | None,
        option(
            "A,B",
            "The columns or units to use: labels, patterns (unit_*), an area (VISp) or a quality (good).",
        ),
    ] = None
    activity: Annotated[
        str | None,
        option(
            "NAME", "The array, traces or table of units that has the activity; marks for unsorted spikes."
        ),
    ] = None
    groups: Annotated[
        str | None, option("NAME", "The column or array that numbers trials, runs or sessions.")
    ] = None
    duration: Annotated[
        str | None, option("SECONDS", "The time that a row covers, or its column or array.")
    ] = None
    units: Annotated[
        str | None, option("UNIT", "What rows hold: counts (the default), hz, or the unit of traces (dF/F).")
    ] = None
    sheet: Annotated[str | None, option("NAME", "The sheet of a workbook.")] = None
    decimal: Annotated[str | None, option("point|comma", "A table's decimal mark, if it is unclear.")] = None
    absent: Annotated[
        str | None, option("zero|missing", "What a long table means by no row for a trial and unit.")
    ] = None
    axes: Annotated[str | None, option("A,B", "What an array's axes are, of trials, neurons and time.")] = (
        None
    )
    window: Annotated[
        tuple[float, float] | None,
        option("START STOP", "Take the activity over these seconds from each trial's event."),
    ] = None
    baseline: Annotated[
        tuple[float, float] | None,
        option("START STOP", "Subtract each trace's mean over these seconds from the event."),
    ] = None
    align: Annotated[
        str | None, option("COLUMN", "The times of that event; the trial's start by default.")
    ] = None
    bin_width: Annotated[
        float | None, option("SECONDS", "Take the activity in time bins of this width.", "--bin")
    ] = None
    intervals: Annotated[str | None, option("NAME", "The NWB interval table with the trials.")] = None
    trials: Annotated[Path | None, option("TABLE", "A table of trials, for spike times or traces.")] = None
    behavior: Annotated[
        Path | None, option("TABLE", "A table of time and behavior, for spike times or traces.")
    ] = None
    time_unit: Annotated[str | None, option("s|ms|us", "The unit of spike times in a table or an array.")] = (
        None
    )
    sample_rate: Annotated[
        float | None, option("HZ", "The rate of sample numbers, of suite2p's frames, or of an array's bins.")
    ] = None
    frame_times: Annotated[Path | None, option("FILE", "The time of each of suite2p's frames.")] = None

    def selection(self) -> "Selection":
        from ..io.selection import Selection

        try:
            duration: float | str | None = float(self.duration or "")
        except ValueError:
            duration = self.duration
        parsed: dict[str, Any] = {
            "target": _split(self.target),
            "neurons": _split(self.neurons),
            "duration": duration,
        }
        return Selection(**vars(self) | parsed)

    def given(self) -> dict[str, Any]:
        """The options that were set."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def in_words(self) -> dict[str, Any]:
        """The same, with lists as text."""
        return {
            name: ", ".join(map(str, value)) if isinstance(value, list | tuple) else value
            for name, value in self.given().items()
        }

    def inputs(self, *files: Path) -> list[Path]:
        """Every file that is read, which no output may replace."""
        from ..io.contents import folders_of

        given = (*files, self.trials, self.behavior, self.frame_times)
        return [source for file in given if file is not None for source in folders_of(file)]


def _split(values: list[str] | None) -> list[str] | None:
    return [part.strip() for value in values for part in value.split(",")] if values else None
