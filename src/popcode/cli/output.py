"""What commands print: results on standard output, and everything else on standard error."""

import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any


def note(text: str) -> None:
    print(text, file=sys.stderr)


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
    body = [[f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(header, *body, strict=True)]
    if title:
        print(title)
    for row in (header, ["-" * width for width in widths], *body):
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
