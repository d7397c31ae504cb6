"""The ``popcode`` command."""

import atexit
import gc
import importlib
import io
import sys
from typing import Annotated

import typer

from .. import __version__
from .output import note
from .overwrite import with_overwrite

COMMANDS = (
    "demo",
    "inspect",
    "decode",
    "timecourse",
    "replay",
    "fit",
    "predict",
    "stream",
    "simulate",
    "fuse",
    "behavior",
    "prosthesis",
)

# Plain help and errors: importing Rich would double the time that --help takes.
app = typer.Typer(
    no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)
for _name in COMMANDS:
    app.command(_name)(with_overwrite(getattr(importlib.import_module(f".{_name}", __package__), _name)))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"popcode {__version__}")
        raise typer.Exit


@app.callback()
def _popcode(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Decode neural populations, and fuse the decoded cues."""


def main(arguments: list[str] | None = None) -> None:
    """Run a command. A user's mistake ends in one line on standard error, and exit status 1."""
    try:
        app(arguments, prog_name="popcode")
    except (ValueError, OSError, ImportError, MemoryError) as error:
        note(f"Error: {' '.join(str(error).split())}")
        sys.exit(1)


def start() -> None:
    """Run `main` in a process that is ours alone."""
    # The collector would walk the scientific libraries' many objects as they load, and again at exit.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    main()
