"""A report as Markdown. All text is escaped here, so users' text stays text, in a comment on GitHub too."""

import re
from collections.abc import Iterable

from discordant.configs.words import counted, sentences
from discordant.tasks.report.document import (
    Best,
    Block,
    Bullets,
    Document,
    Figure,
    Grid,
    Heading,
    Link,
    Numeric,
    Paragraph,
    Passage,
    Top,
    cut,
    printable,
)

SUMMARY_ROWS = SUMMARY_WARNINGS = 5
MARKUP = re.compile(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])")
LIST_MARKER = re.compile(r"^([-+](?=\s|$)|\d+[.)](?=\s))")
ADDRESS = re.compile(r":(?=//)|(?<=www)\.")
# GitHub looks for these in the text once it is rendered, where an escape no longer shows. A zero-width space does.
REFERENCE = re.compile(
    r"""(?<![A-Za-z0-9])@(?=\w)     # a mention
      | @(?=[\w.-]*[A-Za-z])        # an email address, but not pass@5 or prod@2026-03-01
      | (?:\#|(?i:gh)-)(?=\d)       # an issue
      | :(?=[\w+-]+:)               # an emoji
    """,
    re.VERBOSE,
)
ZERO_WIDTH_SPACE = "\u200b"


def report_markdown(document: Document, top: Top = None, *, figures: bool = True) -> str:
    """Write the whole report."""
    return _markdown(block for block in cut(document.blocks, top) if figures or not isinstance(block, Figure))


def summary_markdown(document: Document) -> str:
    """Write the opening: short enough for a comment on a pull request, and with no image."""
    blocks = [Heading(document.heading, 3), *document.opening]
    if warnings := list(document.warnings[:SUMMARY_WARNINGS]):
        if more := len(document.warnings) - len(warnings):
            warnings.append(f"The full report has {counted(more, 'more warning')}.")
        blocks += [Paragraph("", "Warnings"), Bullets(warnings)]
    blocks += document.glance
    return _markdown(block for block in cut(blocks, SUMMARY_ROWS) if not isinstance(block, Figure))


def escape(text: str) -> str:
    """Make a user's text plain text in Markdown, with no markup, link or mention."""
    text = REFERENCE.sub(rf"\g<0>{ZERO_WIDTH_SPACE}", printable(text).strip())
    text = MARKUP.sub(r"\\\g<0>", text)
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    text = ADDRESS.sub(lambda found: f"&#{ord(found[0])};", text)
    return LIST_MARKER.sub(lambda found: f"{found[0][:-1]}\\{found[0][-1]}", text)


def _markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_block, blocks)) + "\n"


def _block(block: Block) -> str:
    match block:
        case Heading():
            return f"{'#' * block.level} {escape(block.text)}"
        case Paragraph(lead=""):
            return escape(block.text)
        case Paragraph():
            return sentences(f"**{escape(block.lead)}**", escape(block.text))
        case Bullets():
            return "\n".join(f"- {escape(item)}" for item in block.items)
        case Figure():
            return f"![{escape(block.title)}](figures/{block.name}.svg)"
        case Grid():
            return _table(block)
    raise TypeError(f"{type(block).__name__} must be cut first")


def _table(grid: Grid) -> str:
    rule = ["---:" if isinstance(title, Numeric) else "---" for title in grid.header]
    rows = [list(map(_cell, row)) for row in grid.rows]
    lines = [f"| {' | '.join(cells)} |" for cells in ([*map(escape, grid.header)], rule, *rows)]
    if grid.left_out:
        lines += ["", escape(grid.left_out)]
    return "\n".join(lines)


def _cell(cell: str) -> str:
    if isinstance(cell, Link):
        return f"[{escape(cell)}]({cell.target})"
    if isinstance(cell, Passage):
        return "".join(_passage_part(text, marked) for text, marked in cell.parts)
    return f"**{escape(cell)}**" if isinstance(cell, Best) else escape(cell)


def _passage_part(text: str, marked: bool) -> str:
    """Mark it with tags, as stars would not always close beside punctuation."""
    written = "<br>".join(escape(line) + " " * line.endswith(" ") for line in text.split("\n"))
    return f"<b>{written}</b>" if marked else written
