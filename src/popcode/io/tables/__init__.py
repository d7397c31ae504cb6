"""Tables in CSV, TSV, Excel and Parquet files, as people and spreadsheets save them."""

from .reading import read_table
from .writing import WRITTEN_SUFFIXES, write_chunks, write_table

__all__ = ["WRITTEN_SUFFIXES", "read_table", "write_chunks", "write_table"]
