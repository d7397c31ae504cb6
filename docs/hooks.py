"""Fills the reference pages from the package itself, so that they can't fall behind it."""

import contextlib
import io
from types import ModuleType

import popcode
from popcode.cli.app import COMMANDS, main


def help_text(command):
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        main([command, "--help"])
    return f"## {command}\n\n```text\n{text.getvalue()}```"


def members(module):
    return {name: getattr(module, name) for name in module.__all__}


def entries(objects, level):
    """A mkdocstrings block for each object, in the order of the files that define them."""
    paths = sorted(f"{each.__module__}.{each.__name__}" for each in objects)
    return [f"::: {path}\n    options:\n      heading_level: {level}" for path in paths]


def on_page_markdown(markdown, page, **_):
    modules = {name: each for name, each in members(popcode).items() if isinstance(each, ModuleType)}
    top = [each for name, each in members(popcode).items() if name not in modules]
    blocks = []
    if page.file.name == "commands":
        blocks = [help_text(command) for command in COMMANDS]
    elif page.file.name == "api":
        blocks = entries(top, 2)
    elif page.file.name == "api-modules":
        for name, module in modules.items():
            blocks += [f"## pc.{name}", *entries([x for x in members(module).values() if x not in top], 3)]
    return "\n\n".join([markdown, *blocks])
