"""``--adapt`` and ``--save-state``, which ``predict`` and ``stream`` share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from .output import note

Adapt = Annotated[bool, typer.Option("--adapt", help="Follow changes in the channels, without labels.")]
SaveState = Annotated[
    Path | None,
    typer.Option(
        metavar="MODEL", help="With --adapt, save the adapted decoder here. Give it as MODEL to resume."
    ),
]


def check_state_file(path: Path | None, adapt: bool, others: list[Any]) -> None:
    """Refuse now what couldn't be saved at the end. The file may be a model, but none of ``others``."""
    from ..io import outputs
    from ..io.atomic import check_output

    if path is None:
        return
    if not adapt:
        raise ValueError("--save-state saves what --adapt learns, so give both.")
    check_output(path, others)
    if any(path.resolve() == Path(other).resolve() for other in others):
        raise ValueError(f"--save-state needs a file of its own, but {path} has another use here.")
    if path.is_file() and path.stat().st_size and not outputs.is_model(path, None):
        raise ValueError(f"{path} exists and is not a saved model, so --save-state won't replace it.")


def channel_lines(decoder: Any, labels: list[Any] | None) -> list[str]:
    """What an `AdaptiveDecoder` has found."""
    from ..core.checks import listed

    states = decoder.channels_["state"]
    states = states.set_axis(labels) if labels else states
    changed = states[~states.isin(["stable", "unused"])]
    lines = [f"{state.title()} channels: {listed(own.index)}." for state, own in changed.groupby(changed)]
    left = f"The channels hold {decoder.information_:.0%} of the information that they did in the fit."
    return [*lines, left] if lines else ["No channel has changed."]


@contextmanager
def warnings_as_notes(said: list[str]) -> Iterator[None]:
    """Print each of the decoder's warnings as a plain line, unless it is in ``said``, and add it there."""

    def show(message: Any, *_: Any) -> None:
        if str(message) not in said:
            said.append(str(message))
            note(str(message))

    with warnings.catch_warnings():
        warnings.simplefilter("always", RuntimeWarning)
        warnings.showwarning = show  # type: ignore[assignment]
        yield
