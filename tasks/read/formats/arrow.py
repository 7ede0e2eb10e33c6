"""Arrow IPC, also called Feather."""

from pathlib import Path

import polars as pl

from discordant.tasks.read.formats.base import FileFormat
from discordant.tasks.read.formats.columnar import damage_reported, lazy_table
from discordant.tasks.read.table import FormatOptions, Table

_STREAM_START = b"\xff\xff\xff\xff"


class Arrow(FileFormat):
    """Arrow's file format, and its stream format, which Hugging Face's datasets write under the same suffix."""

    title = "Arrow IPC"
    suffixes = (".arrow", ".feather", ".ipc")

    def open(self, path: Path, shown: str, options: FormatOptions) -> Table:
        """Open a file of either kind. Polars has no call that reads both."""
        with path.open("rb") as file, damage_reported(shown):
            if file.read(len(_STREAM_START)) == _STREAM_START:
                return lazy_table(pl.read_ipc_stream(path.read_bytes()).lazy(), shown)
            return lazy_table(pl.scan_ipc(path, glob=False, hive_partitioning=False), shown)
