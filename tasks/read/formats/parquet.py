"""Parquet, which later steps read where it lies."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from discordant.tasks.read.formats.base import FileFormat
from discordant.tasks.read.formats.columnar import damage_reported, lazy_table
from discordant.tasks.read.table import FormatOptions, Table


class Parquet(FileFormat):
    """Apache Parquet."""

    title = "Parquet"
    suffixes = (".parquet", ".pq")

    def open(self, path: Path, shown: str, options: FormatOptions) -> Table:
        """Open a file, with its schema if it needs no copy."""
        with damage_reported(shown):
            frame = self.scan([str(path)])
            table = lazy_table(frame, shown)
            names, rows = frame.collect_schema().names(), frame.select(pl.len()).collect().item()
        # Without rows, or with a name that Polars takes for a pattern, the file must go through `batches`.
        usable = rows and names == list(table.columns) and not any(name == "*" or name[:1] == "^" for name in names)
        return replace(table, schema=frame.collect_schema()) if usable else table

    def scan(self, paths: Sequence[str]) -> pl.LazyFrame:
        """Scan the files as one table."""
        return pl.scan_parquet(list(paths), glob=False, hive_partitioning=False)
