"""A report as HTML: one file that loads nothing, or a cell's output in a notebook."""

import base64
import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from discordant.tasks.report.document import (
    Block,
    Board,
    Document,
    Explorer,
    Figure,
    Grid,
    Top,
    cut,
    printable,
)
from discordant.tasks.report.page_data import pack_pairs
from discordant.tasks.report.relations import direction
from discordant.tasks.report.svg import PALETTE

if TYPE_CHECKING:
    from jinja2 import Environment

TEMPLATES = Path(__file__).with_name("templates")


@dataclass(frozen=True)
class ShownBoard:
    facts: str  # JSON, for the script
    pairs: str
    tables: list[Block]
    figures: list[Block]


def page_html(document: Document) -> str:
    """Write the report as one page.

    Its tables are whole. Its figures are cut as in the Markdown, since a longer one is no longer read.
    """
    body = list(_for_page(document.body))
    boards = [_shown(board) for block in body if isinstance(block, Explorer) for board in block.boards()]
    script = (TEMPLATES / "page.js").read_text(encoding="utf-8")
    template = _environment().get_template("page.html")
    return template.render(
        document=document,
        opening=list(_for_page(document.opening)),
        body=body,
        boards=boards,
        palette=PALETTE,
        script=script,
        script_digest=_base64(hashlib.sha256(script.encode()).digest()),
    )


def notebook_html(document: Document, top: Top = None) -> str:
    """Write the report for a notebook's cell, without a script."""
    return _environment().get_template("notebook.html").render(blocks=cut(document.blocks, top))


def _for_page(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        if isinstance(block, Explorer):
            yield block
        else:
            yield from cut([block], "all" if isinstance(block, Grid) else None)


def _shown(board: Board) -> ShownBoard:
    metric, blocks = board.metric, list(_for_page(board.blocks))
    models = list(metric.by_model)
    facts = {
        "benchmark": board.benchmark or "",
        "metric": metric.name,
        "title": printable(metric.title),
        "unit": metric.units.in_unit,
        "direction": printable(direction(metric)),
        "countsNote": board.counts_note,
        "models": [printable(model) for model in models],
        "pair": [printable(model) for model in board.pair or models[:2]],
    }
    first_figure = next((place for place, block in enumerate(blocks) if isinstance(block, Figure)), len(blocks))
    return ShownBoard(json.dumps(facts), _base64(pack_pairs(metric)), blocks[:first_figure], blocks[first_figure:])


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
    environment.filters |= {"base64": _base64, "kind": lambda value: type(value).__name__}
    return environment
