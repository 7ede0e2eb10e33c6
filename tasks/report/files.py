"""A result as the files that hold it."""

import io
import json
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import polars as pl

from discordant.configs.presenting import ReportOptions
from discordant.stats.gate import Decision
from discordant.tasks.io.digests import digest_bytes
from discordant.tasks.io.faults import reported
from discordant.tasks.io.output import REPORT_FILE, RUN_FILE
from discordant.tasks.report.document import Document, Figure, Paragraph, cut
from discordant.tasks.report.junit import JUNIT_FILE, junit_xml
from discordant.tasks.report.latex import latex_table
from discordant.tasks.report.markdown import escape, report_markdown, summary_markdown
from discordant.tasks.report.page import page_html
from discordant.tasks.report.spreadsheet import spreadsheet_csv
from discordant.tasks.results.record import GateRecord

SUMMARY_FILE, PAGE_FILE = "summary.md", "report.html"


def render_files(
    tables: Mapping[str, pl.DataFrame],
    run: Mapping[str, Any],
    report: Callable[[], Document],
    written: Mapping[str, str] | None = None,
) -> dict[str, bytes]:
    """Return each file's path and content. `run.json` comes first, and lists the others with their digests.

    `written` has the digests of further files, which the caller has made. A file that can't be rendered costs no
    other: it is left out, and named among the record's warnings.
    """
    faults: list[str] = []
    asked = report_options(run)
    with ThreadPoolExecutor(1) as aside:  # Polars needs no GIL, and the wording nothing else
        contents, document = aside.map(_parquet, tables.values()), report()
        texts = page_files(document, asked, REPORT_FILE, PAGE_FILE, faults)
    files = {f"{name}.parquet": content for name, content in zip(tables, contents, strict=True)}
    with reported(f"{SUMMARY_FILE} is left out", faults):
        texts[SUMMARY_FILE] = summary_markdown(document).encode()
    for paper in document.paper_tables if "latex" in asked.format else ():
        with reported(f"{paper.name}.tex is left out", faults):
            texts[f"{paper.name}.tex"] = latex_table(paper, asked.top).encode()
    for name, table in tables.items() if "csv" in asked.format else ():
        with reported(f"{name}.csv is left out", faults):
            files[f"{name}.csv"] = spreadsheet_csv(table)
    # A night of a pool decides nothing, so its series has the file.
    if "junit" in asked.format and run.get("night", {}).get("looks", 1) == 1:
        with reported(f"{JUNIT_FILE} is left out", faults):
            texts[JUNIT_FILE] = junit_xml(document.title, decision_of(run))
    files |= texts
    digests = {name: digest_bytes([content]) for name, content in files.items()}
    warnings = [*run["warnings"], *document.faults, *faults]
    record = {**run, "warnings": warnings, "files": {**digests, **(written or {})}}
    return {RUN_FILE: json.dumps(record, indent=2, allow_nan=False).encode() + b"\n"} | files


def page_files(
    document: Document, asked: ReportOptions, markdown: str, page: str, faults: list[str]
) -> dict[str, bytes]:
    """Render the figures, the Markdown and, if asked for, the page. One that fails is named in `faults`."""
    files = {}
    for figure in (block for block in cut(document.blocks, asked.top) if isinstance(block, Figure)):
        with reported(f"figures/{figure.name}.svg is left out", faults):
            files[f"figures/{figure.name}.svg"] = figure.svg().encode()
    html = {}
    if "html" in asked.format:
        with reported(f"{page} is left out", faults):
            html[page] = page_html(document).encode()
    # The Markdown is always there, as a folder is known for an output by it.
    with reported(f"{markdown} has no report", faults):
        named = replace(document, warnings=[*document.warnings, *faults])
        return files | {markdown: report_markdown(named, asked.top).encode()} | html
    return files | {markdown: f"{escape(faults[-1])}\n".encode()} | html


def document_or_outcome(build: Callable[[], Document], outcome: str | None) -> Document:
    """Build a report, or if that fails one that gives the outcome and names the fault."""
    faults: list[str] = []
    with reported("The report couldn't be worded, though its tables are whole", faults):
        return build()
    opening = [Paragraph(faults[0], f"Verdict: {outcome}." if outcome else "No report.")]
    return Document("Discordant", opening, outcome=outcome, faults=faults)


def decision_of(run: Mapping[str, Any]) -> Decision | None:
    """Return the decision of a run's own gate."""
    return GateRecord.model_validate(run["gate"]).decision if run.get("gate") else None


def report_options(run: Mapping[str, Any]) -> ReportOptions:
    """Return the options of a run's report."""
    return ReportOptions.model_construct(
        **{name: value for name, value in run["settings"].items() if name in ReportOptions.model_fields}
    )


def _parquet(table: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    table.write_parquet(buffer, compression_level=1)  # a quarter quicker than the default, and hardly larger
    return buffer.getvalue()
