"""Write a table atomically, whole or a chunk at a time."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from ...core.checks import check_option, require
from ..atomic import atomic_write
from ..csv_output import as_text

WRITTEN_SUFFIXES = (".csv", ".tsv", ".parquet")


def write_table(
    table: pd.DataFrame, path: str | os.PathLike, inputs: Iterable[str | os.PathLike] = ()
) -> None:
    """Write a table without its index, as the suffix says: ``.csv``, ``.tsv`` or ``.parquet``.

    The write is atomic, and never replaces one of ``inputs``. Labels stay text in a spreadsheet.
    """
    write_chunks([table], path, inputs)


def write_chunks(
    chunks: Iterable[pd.DataFrame], path: str | os.PathLike, inputs: Iterable[str | os.PathLike] = ()
) -> None:
    """As `write_table`, for a table whose rows come a chunk at a time."""
    suffix = check_option("A table's suffix", Path(path).suffix.lower(), WRITTEN_SUFFIXES)
    with atomic_write(path, inputs) as temporary:
        if suffix == ".parquet":
            _write_parquet(iter(chunks), temporary)
            return
        with temporary.open("w", encoding="utf-8", newline="") as file:
            for number, chunk in enumerate(chunks):
                as_text(chunk).to_csv(
                    file, sep="," if suffix == ".csv" else "\t", index=False, header=not number
                )


def _write_parquet(chunks: Iterator[pd.DataFrame], path: Path) -> None:
    arrow = require("pyarrow", "parquet")
    tables = (arrow.Table.from_pandas(chunk, preserve_index=False) for chunk in chunks)
    first = next(tables)
    with require("pyarrow.parquet", "parquet").ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
