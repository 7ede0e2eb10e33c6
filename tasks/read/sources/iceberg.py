"""Iceberg tables, through pyiceberg and without a catalog."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.words import listed
from discordant.tasks.io.digests import digest
from discordant.tasks.io.listing import Found
from discordant.tasks.io.location import Location
from discordant.tasks.read.sources.lake_tables import LakeTable
from discordant.tasks.read.table import Source

if TYPE_CHECKING:
    from pyiceberg.table import StaticTable

_METADATA = r"(?:v(\d+)|(\d+)-[0-9a-f-]{36})(?:\.gz)?\.metadata\.json(?:\.gz)?"
_PROPERTIES = {
    "aws_endpoint_url": "s3.endpoint",
    "aws_region": "s3.region",
    "aws_access_key_id": "s3.access-key-id",
    "aws_secret_access_key": "s3.secret-access-key",
    "aws_session_token": "s3.session-token",
    "aws_skip_signature": "s3.anonymous",
}


class IcebergTables(LakeTable):
    """A table's folder, or one of its metadata files, as a catalog names it."""

    kind = "iceberg"
    title = "an Iceberg table"
    log = "metadata"
    log_file = rf"{_METADATA}|snap-\d+-.+\.avro"

    def root_named_by(self, file: Found) -> str | None:
        """Take a metadata file too."""
        if file.named and re.fullmatch(_METADATA, file.name):
            return file.folder.removesuffix(f"/{self.log}")
        return super().root_named_by(file)

    def pin_version(self, source: Source) -> Source:
        """Note the metadata file, and its current snapshot."""
        if not re.fullmatch(_METADATA, source.files[0].rpartition("/")[2]):
            root = Location.of(source.files[0])
            source = replace(source, files=((root / self.log / self._newest(root, source.shown)).text,))
        state = _load(source).metadata
        stamp = digest(str(state.table_uuid), state.current_snapshot_id, state.current_schema_id)
        return replace(source, version=str(state.current_snapshot_id), stamp=stamp)

    def live_rows(self, source: Source) -> pl.LazyFrame:
        """Scan that snapshot."""
        return pl.scan_iceberg(_load(source), storage_options=Location.of(source.files[0]).storage_options() or None)

    def _newest(self, root: Location, shown: str) -> str:
        by_number: dict[int, list[str]] = {}
        for name in self.log_files(root):
            if found := re.fullmatch(_METADATA, name):
                by_number.setdefault(int(found[1] or found[2]), []).append(name)
        newest = by_number[max(by_number)]
        # Two of the last number are rival commits, and two of the first are tables that shared the folder.
        for rivals in (newest, by_number.get(0, [])):
            if len(rivals) > 1:
                raise InputError(
                    f"{shown} has both {listed(rivals, most=2)}, so only its catalog knows which rows are live.",
                    "In place of the folder, give the metadata file that the catalog names.",
                )
        return newest[0]


def _load(source: Source) -> "StaticTable":
    from pyiceberg.table import StaticTable

    options = Location.of(source.files[0]).storage_options()
    properties = {_PROPERTIES[name]: value for name, value in options.items() if name in _PROPERTIES}
    return StaticTable.from_metadata(
        source.files[0], {**properties, "py-io-impl": "pyiceberg.io.pyarrow.PyArrowFileIO"}
    )
