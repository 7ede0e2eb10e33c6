"""Delta Lake tables, through deltalake."""

from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from discordant.tasks.io.digests import digest
from discordant.tasks.io.location import Location
from discordant.tasks.read.sources.lake_tables import LakeTable
from discordant.tasks.read.table import Source

if TYPE_CHECKING:
    from deltalake import DeltaTable


class DeltaTables(LakeTable):
    """A table's folder."""

    kind = "delta"
    title = "a Delta Lake table"
    log = "_delta_log"

    def pin_version(self, source: Source) -> Source:
        """Note the last commit. A table that was made anew, or a copy, may have others under the same number."""
        table = _load(source)
        files = sorted(uri.rpartition("/")[2] for uri in table.file_uris())
        return replace(source, version=str(table.version()), stamp=digest(table.metadata().id, table.version(), files))

    def live_rows(self, source: Source) -> pl.LazyFrame:
        """Scan that version."""
        return pl.scan_delta(_load(source))


def _load(source: Source) -> "DeltaTable":
    from deltalake import DeltaTable

    root, version = Location.of(source.files[0]), int(source.version) if source.version else None
    return DeltaTable(root.text, version, root.storage_options() or None)
