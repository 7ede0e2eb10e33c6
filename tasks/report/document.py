"""A report as blocks of plain text, and its Markdown. All text is escaped here, so users' text stays text."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    text: str
    lead: str = ""  # in bold, before the text

    def __str__(self) -> str:
        return printable(self.lead + self.text)


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Grid:
    header: Sequence[str]  # a title that starts with ">" is of a column of numbers, aligned right
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Figure:
    name: str  # of its file; never from a user's text
    description: str
    svg: str


Block: TypeAlias = Heading | Paragraph | Bullets | Grid | Figure


@dataclass(frozen=True)
class Document:
    title: str
    opening: Sequence[Block]  # the answer
    warnings: Sequence[str] = ()
    body: Sequence[Block] = ()
    glance: Sequence[Block] = field(default_factory=list)  # what the terminal shows after the opening

    @property
    def figures(self) -> list[Figure]:
        return [block for block in (*self.opening, *self.body) if isinstance(block, Figure)]

    def markdown(self, figures: bool = True) -> str:
        warnings = section("Warnings", [Bullets(self.warnings)] if self.warnings else [])
        blocks = [Heading(self.title, 1), *self.opening, *warnings, *self.body]
        return markdown(block for block in blocks if figures or not isinstance(block, Figure))


def section(title: str, blocks: Iterable[Block], level: int = 2) -> list[Block]:
    """A heading and its blocks, or nothing if there is nothing to say."""
    content = list(blocks)
    return [Heading(title, level), *content] if content else []


def printable(text: str) -> str:
    """Spells out the characters that would break a line, steer a terminal or reverse the text around them."""
    if text.isprintable():
        return text
    hidden = ("Cc", "Cf", "Cs", "Cn", "Zl", "Zp")
    return "".join(repr(c)[1:-1] if unicodedata.category(c) in hidden and c not in "\u200c\u200d" else c for c in text)


def escape(text: str) -> str:
    text = re.sub(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])", lambda found: "\\" + found[0], printable(text).strip())
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    # Hosts make links of these, and a pull-request comment would notify whoever has the name.
    text = re.sub(r"(?<!\w)@(?=\w)|:(?=//)|(?<=www)\.", lambda found: f"&#{ord(found[0])};", text)
    return re.sub(r"^([-+](?=\s|$)|\d+[.)](?=\s))", lambda found: f"{found[0][:-1]}\\{found[0][-1]}", text)


def markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(_block(block) for block in blocks) + "\n"


def _block(block: Block) -> str:
    match block:
        case Heading():
            return f"{'#' * block.level} {escape(block.text)}"
        case Paragraph():
            lead = f"**{escape(block.lead)}**" if block.lead else ""
            return lead + (" " if bool(lead) and block.text.startswith(" ") else "") + escape(block.text)
        case Bullets():
            return "\n".join(f"- {escape(item)}" for item in block.items)
        case Figure():
            return f"![{escape(block.description)}](figures/{block.name}.svg)"
        case Grid():
            rule = ["---:" if title.startswith(">") else "---" for title in block.header]
            lines = [[escape(title.removeprefix(">")) for title in block.header], rule]
            lines += [[escape(cell) for cell in row] for row in block.rows]
            return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
