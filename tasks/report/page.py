"""A report as HTML: one file that loads nothing, or a cell's output in a notebook."""

import base64
import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from discordant.tasks.report.document import (
    Block,
    Document,
    Figure,
    Grid,
    Heading,
    Paragraph,
    Scoped,
    Top,
    Variant,
    cut,
    cut_rows,
    printable,
)
from discordant.tasks.report.standings import OVERLAP
from discordant.tasks.report.svg import PALETTE

if TYPE_CHECKING:
    from jinja2 import Environment

TEMPLATES = Path(__file__).with_name("templates")


def page_html(document: Document) -> str:
    """Write the report as one page.

    Its tables are whole. Its figures are cut as in the Markdown, since a longer one is no longer read.
    """
    script = (TEMPLATES / "page.js").read_text(encoding="utf-8")
    template = _environment().get_template("page.html")
    return template.render(
        document=document,
        opening=_advice_first(document.opening),
        overlap=OVERLAP,
        palette=PALETTE,
        script=script,
        script_digest=_base64(hashlib.sha256(script.encode()).digest()),
    )


def notebook_html(document: Document, top: Top = None) -> str:
    """Write the report for a notebook's cell, without a script."""
    return _environment().get_template("notebook.html").render(blocks=cut(document.blocks, top))


def _advice_first(opening: Iterable[Block]) -> list[Block]:
    """Keep one sentence of evidence beside the answer, and move the rest below what to do."""
    blocks = list(opening)
    if blocks and isinstance(first := blocks[0], Paragraph) and first.evidence:
        blocks[0] = replace(first, text=first.evidence)
        if rest := first.text.replace(first.evidence, "", 1).strip():
            last = max(place for place, block in enumerate(blocks) if isinstance(block, Paragraph) and block.lead)
            blocks.insert(last + 1, Paragraph(rest))
    return blocks


def _for_page(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        if isinstance(block, Grid):
            yield _verdict_first(cut_rows(block, "all"))
        else:
            yield cut_rows(block, None) if isinstance(block, Figure) else block


def _verdict_first(grid: Grid) -> Grid:
    """Move the verdicts next to the names, where a phone shows them."""
    place = {"Candidate": 1, "Model": 1, "Factor": 3}.get(grid.header[0])
    if place is None or grid.header[-1] != "Verdict":
        return grid
    header, *rows = ([*row[:place], row[-1], *row[place:-1]] for row in (grid.header, *grid.rows))
    return replace(grid, header=header, rows=rows)


def _variants(block: Scoped) -> Iterator[tuple[Variant, str, bool]]:
    """Yield those that say anything, each with its choice as JSON and whether it shows at first."""
    for number, variant in enumerate(block.variants()):
        if variant.blocks:
            pair = variant.pair and [printable(model) for model in variant.pair]
            choice = json.dumps({"benchmark": variant.benchmark, "metric": variant.metric, "pair": pair})
            scope = variant.scope if isinstance(variant.blocks[0], Heading) else ""
            yield replace(variant, blocks=list(_for_page(variant.blocks)), scope=scope), choice, number == 0


def _base64(content: bytes | str) -> str:
    return base64.b64encode(content.encode() if isinstance(content, str) else content).decode()


def _as_printed(value: Any) -> Any:
    """Make a value printable, unless it is marked as HTML, which has been through here already."""
    return printable(value) if isinstance(value, str) and not hasattr(value, "__html__") else value


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined  # only a run that asks for HTML waits for it

    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        finalize=_as_printed,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"base64": _base64, "variants": _variants, "for_page": _for_page}
    environment.filters["kind"] = lambda value: type(value).__name__
    return environment
