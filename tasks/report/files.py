"""A result as the files that hold it."""

import io
import json
from collections.abc import Mapping
from typing import Any

import polars as pl

from discordant.tasks.io.digests import digest_bytes
from discordant.tasks.io.output import REPORT_FILE, RUN_FILE
from discordant.tasks.report.document import Document


def render_files(tables: Mapping[str, pl.DataFrame], run: Mapping[str, Any], document: Document) -> dict[str, bytes]:
    """Each file's path and content. `run.json` comes first, and lists the others with their digests."""
    files = {}
    for name, table in tables.items():
        buffer = io.BytesIO()
        table.write_parquet(buffer)
        files[f"{name}.parquet"] = buffer.getvalue()
    files |= {f"figures/{figure.name}.svg": figure.svg.encode() for figure in document.figures}
    files[REPORT_FILE] = document.markdown().encode()
    record = {**run, "files": {name: digest_bytes([content]) for name, content in files.items()}}
    return {RUN_FILE: json.dumps(record, indent=2, allow_nan=False).encode() + b"\n"} | files
