"""A result as the files that hold it."""

import io
import json
from collections.abc import Mapping
from typing import Any

import polars as pl

from discordant.configs.presenting import Presenting
from discordant.tasks.io.digests import digest_bytes
from discordant.tasks.io.output import REPORT_FILE, RUN_FILE
from discordant.tasks.report.document import Document, Figure, Top, cut
from discordant.tasks.report.latex import latex_table
from discordant.tasks.report.markdown import report_markdown, summary_markdown
from discordant.tasks.report.page import page_html
from discordant.tasks.report.spreadsheet import spreadsheet_csv

SUMMARY_FILE, PAGE_FILE = "summary.md", "report.html"


def render_files(
    tables: Mapping[str, pl.DataFrame],
    run: Mapping[str, Any],
    document: Document,
    written: Mapping[str, str] | None = None,
) -> dict[str, bytes]:
    """Each file's path and content. `run.json` comes first, and lists the others with their digests.

    `written` has the digests of further files, which the caller has made.
    """
    asked = presenting(run)
    files = {f"{name}.parquet": _parquet(table) for name, table in tables.items()}
    texts = figure_files(document, asked.top)
    texts |= {REPORT_FILE: report_markdown(document, asked.top), SUMMARY_FILE: summary_markdown(document)}
    if "html" in asked.format:
        texts[PAGE_FILE] = page_html(document)
    if "latex" in asked.format:
        texts |= {f"{table.name}.tex": latex_table(table, asked.top) for table in document.paper_tables}
    if "csv" in asked.format:
        files |= {f"{name}.csv": spreadsheet_csv(table) for name, table in tables.items()}
    files |= {name: text.encode() for name, text in texts.items()}
    digests = {name: digest_bytes([content]) for name, content in files.items()}
    record = {**run, "files": {**digests, **(written or {})}}
    return {RUN_FILE: json.dumps(record, indent=2, allow_nan=False).encode() + b"\n"} | files


def presenting(run: Mapping[str, Any]) -> Presenting:
    return Presenting(**{name: value for name, value in run["settings"].items() if name in Presenting.model_fields})


def figure_files(document: Document, top: Top = None) -> dict[str, str]:
    """Those that the Markdown links to."""
    return {f"figures/{block.name}.svg": block.svg for block in cut(document.blocks, top) if isinstance(block, Figure)}


def _parquet(table: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    table.write_parquet(buffer)
    return buffer.getvalue()
