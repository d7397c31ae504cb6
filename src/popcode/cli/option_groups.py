"""Groups of options that ``decode``, ``fit`` and ``predict`` share."""

import functools
import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from ..io.selection import Selection
    from ..recordings.samples import Samples

File = Annotated[
    Path, typer.Argument(help="A table, an NPZ, HDF5, MAT or NWB file, or a Phy folder.", show_default=False)
]


Model = Annotated[
    Path, typer.Argument(help="A decoder that popcode fit or pc.save wrote.", show_default=False)
]


def _option(metavar: str, text: str, *flags: str) -> Any:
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
        _option("NAME", "The column, array or series to decode; y by default. Repeat it for 2-D."),
    ] = None
    period: Annotated[
        float | None, _option("NUMBER", "The target is an angle with this period, such as 360.")
    ] = None
    where: Annotated[
        list[str] | None,
        _option("COLUMN=A,B", "Keep the rows or trials with one of these values. May be repeated."),
    ] = None
    neurons: Annotated[
        list[str] | None,
        _option("A,B", "The columns or units to use: labels, patterns (unit_*) or a quality (good)."),
    ] = None
    activity: Annotated[
        str | None, _option("NAME", "The array of activity or of spike times; X by default.")
    ] = None
    groups: Annotated[
        str | None, _option("NAME", "The column or array that numbers trials, runs or sessions.")
    ] = None
    duration: Annotated[
        str | None, _option("SECONDS", "The time that a row covers, or its column or array.")
    ] = None
    sheet: Annotated[str | None, _option("NAME", "The sheet of a workbook.")] = None
    window: Annotated[
        tuple[float, float] | None,
        _option("START STOP", "Count spikes over these seconds from each trial's event."),
    ] = None
    align: Annotated[
        str | None, _option("COLUMN", "The times of that event; the trial's start by default.")
    ] = None
    bin_width: Annotated[
        float | None, _option("SECONDS", "Count spikes in time bins of this width.", "--bin")
    ] = None
    intervals: Annotated[str | None, _option("NAME", "The NWB interval table with the trials.")] = None
    trials: Annotated[Path | None, _option("TABLE", "A table of trials, for a file of spike times.")] = None
    behavior: Annotated[
        Path | None, _option("TABLE", "A table of time and behavior, for a file of spike times.")
    ] = None
    time_unit: Annotated[
        str | None, _option("s|ms|us", "The unit of spike times in a table or an array.")
    ] = None
    sample_rate: Annotated[float | None, _option("HZ", "The rate, where spike times are sample numbers.")] = (
        None
    )

    def selection(self) -> "Selection":
        from ..io.selection import Selection

        where: dict[str, list[str]] = {}
        for condition in self.where or []:
            column, equals, values = condition.partition("=")
            if not equals:
                raise ValueError(
                    f"--where must be COLUMN=VALUE, as in response=correct, but got {condition!r}."
                )
            where.setdefault(column.strip(), []).extend(values.split(","))
        try:
            duration: float | str | None = float(self.duration or "")
        except ValueError:
            duration = self.duration
        parsed: dict[str, Any] = {
            "target": _split(self.target),
            "neurons": _split(self.neurons),
            "where": where or None,
            "duration": duration,
        }
        return Selection(**vars(self) | parsed)

    def given(self) -> dict[str, Any]:
        """The options that were set."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def inputs(self, *files: Path) -> list[Path]:
        """Every file that is read, which no output may replace."""
        from ..io.phy import phy_folder

        return [phy_folder(file) or file for file in (*files, self.trials, self.behavior) if file is not None]


@dataclass
class Recipe:
    """Which decoder to make."""

    kind: Annotated[
        str | None,
        _option("classes|continuous", "What a numeric target is. By default, a few values are classes."),
    ] = None
    decoder: Annotated[
        str,
        _option("NAME", "bayes (each row alone; the default), or for time bins: sequence, kalman or linear."),
    ] = "bayes"
    noise: Annotated[
        str, _option("NAME", "auto (the default), poisson, negative_binomial, gaussian or correlated.")
    ] = "auto"
    prior: Annotated[str, _option("empirical|uniform", "The prior; empirical by default.")] = "empirical"
    units: Annotated[str, _option("counts|hz", "What the rows hold; counts by default.")] = "counts"
    causal: Annotated[bool, typer.Option("--causal", help="A sequence decoder uses no later bins.")] = False
    history: Annotated[int, _option("BINS", "The past bins that a linear decoder reads; 0 by default.")] = 0

    def kind_of(self, samples: "Samples") -> str:
        return samples.kind(self.kind or (None if self.decoder == "bayes" else "continuous"))

    def build(self, samples: "Samples") -> Any:
        """The unfitted decoder."""
        import popcode as pc

        from ..core.checks import check_option

        check_option("--decoder", self.decoder, ("bayes", "sequence", "kalman", "linear"))
        if self.units == "hz" and samples.starts is not None:
            raise ValueError("--units hz is for files of rates. Spike times are always counted.")
        duration = samples.usual_duration or 1.0
        settings: Any = {"noise": self.noise, "prior": self.prior, "units": self.units, "duration": duration}
        if self.kind_of(samples) == "classes":
            if self.decoder != "bayes":
                raise ValueError(f"--decoder {self.decoder} is for a continuous target, and not for classes.")
            return pc.DiscreteDecoder(**settings)
        if self.decoder in ("kalman", "linear"):
            if samples.period:
                raise ValueError(f"--decoder {self.decoder} can't decode an angle. Use bayes or sequence.")
            return pc.KalmanDecoder() if self.decoder == "kalman" else pc.LinearDecoder(self.history)
        if samples.period and len(samples.target) > 1:
            raise ValueError(
                f"A period is for one angle, but the target has {len(samples.target)} dimensions."
            )
        single = pc.ContinuousDecoder(pc.Circle(samples.period, 120) if samples.period else None, **settings)
        return single if self.decoder == "bayes" else pc.SequenceDecoder(single, smooth=not self.causal)


def _split(values: list[str] | None) -> list[str] | None:
    return [part.strip() for value in values for part in value.split(",")] if values else None
