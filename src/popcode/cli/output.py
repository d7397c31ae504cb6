"""What commands print: results on standard output, and everything else on standard error."""

import json
import math
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")  # also those that reverse text


def visible(text: str) -> str:
    """Text with its control characters spelled out, so that a file's labels can't drive the terminal."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def say(text: str = "") -> None:
    """Print lines that may hold a file's text."""
    print(*map(visible, text.split("\n")), sep="\n")


def note(text: str) -> None:
    print(*map(visible, text.split("\n")), sep="\n", file=sys.stderr)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_json(result: Mapping[str, Any]) -> None:
    """Print strict JSON, with null for NaN and infinity."""
    print(json.dumps(_plain(result), indent=2, default=str))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]], title: str | None = None) -> None:
    """Print aligned columns. Cells are never wrapped, cut or read as markup."""
    body = [
        [f"{cell:.4g}" if isinstance(cell, float) else visible(str(cell)) for cell in row] for row in rows
    ]
    header = list(map(visible, header))
    widths = [max(map(len, column)) for column in zip(header, *body, strict=True)]
    if title:
        say(title)
    for row in (header, ["-" * width for width in widths], *body):
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
