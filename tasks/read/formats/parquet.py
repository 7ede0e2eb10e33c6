"""Parquet, which later steps read where it lies."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from discordant.tasks.io.location import Location, is_remote
from discordant.tasks.read.formats.base import FileFormat
from discordant.tasks.read.formats.columnar import damage_reported, lazy_table
from discordant.tasks.read.table import FormatOptions, Source, Table, column_key


class Parquet(FileFormat):
    """Apache Parquet."""

    title = "Parquet"
    suffixes = (".parquet", ".pq")

    def open(self, path: Path, shown: str, options: FormatOptions) -> Table:
        """Open a file, with its schema if it needs no copy."""
        with damage_reported(shown):
            frame = self.scan([str(path)])
            table = lazy_table(frame, shown)
            schema, rows = frame.collect_schema(), frame.select(pl.len()).collect(engine="in-memory").item()
        # Without rows, or with a name that Polars takes for a pattern, the file must go through `batches`.
        usable = rows and list(schema) == table.columns and not any(name == "*" or name[:1] == "^" for name in schema)
        return replace(table, schema=schema, rows=rows) if usable else table

    def scan(self, paths: Sequence[str]) -> pl.LazyFrame:
        """Scan the files as one table."""
        return pl.scan_parquet(list(paths), glob=False, hive_partitioning=False)

    def scan_source(self, source: Source) -> tuple[pl.LazyFrame, list[str]] | None:
        """Scan files on a disk or on S3. A condition then skips folders, and row groups by their statistics."""
        options = Location.of(source.files[0]).storage_options()
        if is_remote(source.files[0]) and not options:
            return None
        scan = partial(pl.scan_parquet, glob=False, storage_options=options or None)
        own = scan(source.files[0], hive_partitioning=False).collect_schema()
        added = [key for key in source.folders if column_key(key) not in map(column_key, own)]
        folders = {key: own.get(key, pl.String()) for key in source.folders}  # as text, so that 007 isn't 7
        frame = scan(list(source.files), schema=own, hive_partitioning=bool(folders), hive_schema=folders or None)
        return frame.drop(folders.keys() - {*own, *added}), added
