"""``--overwrite``: without it, a command replaces only what it knows as its own earlier output."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from ..io import outputs

Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace files that are not this command's own earlier output.")
]

_RECOGNIZERS = {"fit": outputs.is_model, "predict": outputs.is_prediction, "simulate": outputs.is_simulation}


def with_overwrite(command: Callable[..., Any]) -> Callable[..., Any]:
    """Guard whatever a command with ``--out`` writes, unless it takes ``overwrite`` itself."""
    signature = inspect.signature(command)
    if "out" not in signature.parameters or "overwrite" in signature.parameters:
        return command

    @functools.wraps(command)
    def guarded(overwrite: bool = False, **values: Any) -> Any:
        recognizer = _RECOGNIZERS.get(command.__name__, outputs.is_like_the_new)
        with outputs.replacing_only(None if overwrite else recognizer):
            return command(**values)

    option = inspect.Parameter(
        "overwrite", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=Overwrite
    )
    guarded.__signature__ = signature.replace(parameters=[*signature.parameters.values(), option])  # type: ignore[attr-defined]
    guarded.__annotations__ = command.__annotations__ | {"overwrite": Overwrite}
    return guarded
