"""What a command says about the way that it read a file."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from .output import note

if TYPE_CHECKING:
    from ..recordings.samples import Samples

_MOST_NAMED = 8


def reading_of(samples: "Samples", kind: str | None = None) -> list[str]:
    """The size of the samples, what the target was taken for, and what else was assumed."""
    import numpy as np
    import pandas as pd

    from ..core.checks import listed

    n_rows, n_neurons = samples.X.shape
    about = "about " if np.ndim(samples.duration) else ""
    seconds = f" of {about}{samples.usual_duration:.4g} s" if samples.duration is not None else ""
    lines = [f"Read {n_rows:,} samples{seconds} × {n_neurons:,} neurons."]
    notes = list(samples.notes)
    if kind is not None:
        y = np.asarray(samples.y)
        if kind == "classes":
            codes, classes = pd.factorize(y, sort=True)
            if len(rare := classes[np.bincount(codes) == 1]):
                notes.append(f"These classes have one row each, and may be typing mistakes: {listed(rare)}.")
            taken = f"{len(classes):,} classes: {listed(classes)}"
        elif samples.period:
            taken = f"continuous, an angle with a period of {samples.period:g}"
        else:
            taken = "continuous, " + " and ".join(
                f"from {axis.min():.4g} to {axis.max():.4g}" for axis in np.atleast_2d(y.T)
            )
        may_differ = y.dtype.kind in "iuf" and y.ndim == 1 and not samples.period
        lines.append(
            f"Took {listed(samples.target)} as {taken}." + " (--kind and --period change this.)" * may_differ
        )
    return lines + notes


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
        (note if json else print)(line)
