"""What a command says about the way that it read a file."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from .output import note, say

if TYPE_CHECKING:
    from ..recordings.samples import Samples

_MOST_NAMED = 8


def reading_of(samples: "Samples", kind: str | None = None) -> list[str]:
    """The size of the samples, what the target was taken for, and what else was assumed."""
    import numpy as np
    import pandas as pd

    from ..core.checks import listed

    n_rows, n_neurons, *n_bins = samples.X.shape
    about = "about " if np.ndim(samples.duration) else ""
    seconds = f" of {about}{samples.usual_duration:.4g} s" if samples.duration is not None else ""
    unit = f", in {samples.activity_unit}" if samples.are_traces else ""
    sources = "electrodes" if getattr(samples, "has_marks", False) else "neurons"
    lines = [f"Read {n_rows:,} samples{seconds} × {n_neurons:,} {sources}{unit}."]
    if n_bins:
        lines = [f"Read {n_rows:,} trials × {n_neurons:,} neurons × {n_bins[0]:,} bins{seconds}{unit}."]
    notes = list(samples.notes)
    if kind is not None:
        y = np.asarray(samples.y)
        if kind == "classes":
            codes, classes = pd.factorize(y, sort=True)
            if len(rare := classes[np.bincount(codes) == 1]):
                notes.append(f"These classes have one row each, and may be typing mistakes: {listed(rare)}.")
            taken = f"{len(classes):,} classes: {listed(classes)}"
        else:
            taken = "continuous, " + " and ".join(_range_of(samples, k) for k in range(len(samples.target)))
        may_differ = y.dtype.kind in "iuf" and y.ndim == 1 and not samples.period
        lines.append(
            f"Took {listed(samples.target)} as {taken}." + " (--kind and --period change this.)" * may_differ
        )
    return lines + notes


def _range_of(samples: "Samples", dimension: int) -> str:
    if states := samples.states.get(samples.target[dimension]):
        return "either " + " or ".join(map(str, states.values()))
    if period := samples.periods[dimension]:
        return f"an angle with a period of {period:g}"
    assert samples.y is not None
    values = samples.y.reshape(len(samples.y), -1)[:, dimension]
    return f"from {values.min():.4g} to {values.max():.4g}"


def left_out_lines(reasons: Mapping[Any, str]) -> list[str]:
    """A line for each reason, which names its columns or units."""
    return [f"Left out ({reason}): {names}." for reason, names in _by_reason(reasons, _MOST_NAMED)]


def unstable_lines(verdicts: Mapping[Any, str], most: int = _MOST_NAMED) -> list[str]:
    """A line each for the units that appear, vanish and drift."""
    return [
        f"Unstable: the firing {verdict} in unit {names}." for verdict, names in _by_reason(verdicts, most)
    ]


def _by_reason(reasons: Mapping[Any, str], most: int) -> list[tuple[str, str]]:
    from ..core.checks import listed

    by_reason: dict[str, list[Any]] = {}
    for name, reason in reasons.items():
        by_reason.setdefault(reason, []).append(name)
    return [(reason, listed(names, most)) for reason, names in by_reason.items()]


def tell(lines: Iterable[str], json: bool) -> None:
    """Print lines for people. Beside JSON they go to standard error."""
    for line in lines:
        (note if json else say)(line)
