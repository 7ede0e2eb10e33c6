"""A report as blocks of plain text and data. Its tables and figures are whole; each format cuts and escapes them."""

import sys
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Generic, Literal, Self, TypeAlias, TypeVar
from urllib.parse import quote

from discordant.configs.words import joined

if TYPE_CHECKING:
    from discordant.tasks.report.svg import Canvas

Top: TypeAlias = int | Literal["all"] | None  # rows to show; None leaves it to each table
RowT = TypeVar("RowT")


@dataclass(frozen=True)
class Limit:
    """How a long table or figure is cut, and the words that then say so."""

    most: int
    which: str  # "best", as in "the best 20 of 116 models"
    noun: str
    table: str = ""  # the output table that has all rows
    kept: Mapping[int, str] = field(default_factory=dict)  # rows that stay wherever they stand, with their names
    total: int = 0  # where even the whole holds only the first rows
    both_ends: bool = False

    def cut(self, count: int, top: Top) -> tuple[list[int], str]:
        """Return the places of the rows to show, and a sentence on what is left out."""
        most = count if top == "all" else min(top or self.most, count)
        from_end = most // 2 if self.both_ends else 0
        first = {*range(most - from_end), *range(count - from_end, count)}
        places, total = sorted({*first, *self.kept}), max(count, self.total)
        if len(places) == total:
            return places, ""
        also = joined(list(dict.fromkeys(name for place, name in self.kept.items() if place not in first)))
        shown = f"the {self.which} {most:,} of {total:,} {self.noun}" + (f", and {also}" if also else "")
        return places, f"Shown: {shown}" + (f"; {self.table}.parquet has all." if self.table else ".")


def rows_to_build(top: Top, usual: int = 100) -> int:
    """Return how many rows to build of a table that can be far longer than anyone reads."""
    return sys.maxsize if top == "all" else max(top or 0, usual)


def places_of(wanted: Collection[str], names: Iterable[str]) -> dict[int, str]:
    """Return the `wanted` names by their places, as `Limit.kept` takes them."""
    return {place: name for place, name in enumerate(names) if name in wanted}


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    text: str
    lead: str = ""  # in bold, before the text
    evidence: str = ""  # the part of the text that a page shows before its advice; by default all

    @property
    def after_lead(self) -> str:
        return f" {self.text}" if self.lead and self.text else self.text

    def __str__(self) -> str:
        return printable(self.lead + self.after_lead)


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


class Numeric(str):
    """The title of a column of numbers, which is aligned right."""

    sign = 0  # 1 where the highest is best and -1 where the lowest is, which a page then sorts first


class Plotted(str):
    """The cell of an interval, which a page also draws."""

    places: Sequence[float]  # of the lower limit, the estimate and the upper limit, from 0 to 100
    colour: str


class Passage(str):
    """A cell with a sample's text, which keeps its lines."""

    parts: Sequence[tuple[str, bool]]  # each with whether the other model's text lacks it
    is_paired = False  # whether it is one of two models' texts


class Best(str):
    """The cell of a model that could be the best, which is set in bold."""


class Link(str):
    """A cell that leads to a file beside the page."""

    target: str

    def __new__(cls, text: str, path: str) -> Self:
        link = super().__new__(cls, text)
        link.target = quote(path)
        return link


@dataclass(frozen=True)
class Grid:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    limit: Limit | None = None
    left_out: str = ""
    cards: bool = False  # whether a page gives each row a card, as long texts need


@dataclass(frozen=True)
class Figure(Generic[RowT]):
    """What a figure shows. Each kind of figure says how it is drawn."""

    name: str  # of its file; never from a user's text
    title: str
    subtitle: str
    rows: Sequence[RowT]
    legend: Sequence[tuple[str, str]] = field(default=(), kw_only=True)  # colours and their meanings
    limit: Limit | None = field(default=None, kw_only=True)
    left_out: str = field(default="", kw_only=True)

    def draw(self, narrow: bool) -> "Canvas":
        """Draw the rows."""
        raise NotImplementedError

    def svg(self, narrow: bool = False) -> str:
        """Return it as a whole SVG file. A `narrow` one is laid out for a phone."""
        return self.draw(narrow).svg(self.legend, self.left_out)


@dataclass(frozen=True)
class Board:
    """One metric on one benchmark, as a visitor of the page can choose it."""

    blocks: Sequence["Block"]  # its leaderboard first
    facts: str  # JSON, for the page's script
    pairs: bytes  # as `page_data.py` packs them


@dataclass(frozen=True)
class Explorer:
    """On a page, the boards stand in place of `blocks`. They are made only for a page."""

    blocks: Sequence["Block"]
    boards: Callable[[], Iterable[Board]]


@dataclass(frozen=True)
class Variant:
    """What a page shows while its visitor has made this choice. None stands for any."""

    blocks: Sequence["Block"]
    scope: str  # the choice in words
    benchmark: str | None = ""  # by default, all together
    metric: str | None = None
    pair: tuple[str, str] | None = None


@dataclass(frozen=True)
class Scoped:
    """On a page, the variants stand in place of `blocks`, the verdict's own first. They are made only for a page."""

    blocks: Sequence["Block"]
    variants: Callable[[], Iterable[Variant]]


@dataclass(frozen=True)
class PaperTable:
    name: str  # of its file
    caption: str
    grid: Grid


Block: TypeAlias = Heading | Paragraph | Bullets | Grid | Figure[Any] | Explorer | Scoped
WithRows = TypeVar("WithRows", bound=Grid | Figure[Any])


@dataclass(frozen=True)
class Document:
    title: str  # names no data, so that Prefect may show it and a CI system knows it again
    opening: Sequence[Block]  # the answer
    warnings: Sequence[str] = ()  # but for those that the opening holds
    body: Sequence[Block] = ()
    glance: Sequence[Block] = ()  # what the terminal and the summary show after the opening and the warnings
    outcome: str | None = None  # the answer in a word, for programs
    details: Mapping[str, Any] = field(default_factory=dict)  # and the numbers behind it
    paper_tables: Sequence[PaperTable] = ()
    subject: str = ""  # the data, which a report has as its heading
    faults: Sequence[str] = ()  # that kept it from being built in full
    night: str = ""  # its date, by which a page leads to the history and to the nights around it
    nights: Mapping[str, str] = field(default_factory=dict)  # the path to which a page links each date

    @property
    def verdict(self) -> str:
        """The opening's sentences, as plain text."""
        return " ".join(str(block) for block in self.opening if isinstance(block, Paragraph))

    @property
    def blocks(self) -> list[Block]:
        warnings = section("Warnings", [Bullets(self.warnings)] if self.warnings else [])
        return [Heading(self.heading, 1), *self.opening, *warnings, *self.body]

    @property
    def heading(self) -> str:
        return self.subject or self.title


def cut(blocks: Iterable[Block], top: Top = None) -> Iterator[Block]:
    """Yield the blocks as a format without a script shows them."""
    for block in blocks:
        if isinstance(block, Explorer | Scoped):
            yield from cut(block.blocks, top)
        else:
            yield cut_rows(block, top) if isinstance(block, Grid | Figure) else block


def cut_rows(block: WithRows, top: Top) -> WithRows:
    """Return a table or a figure with the rows that `top` and its limit allow."""
    if block.limit is None:
        return block
    places, left_out = block.limit.cut(len(block.rows), top)
    return replace(block, rows=[block.rows[place] for place in places], limit=None, left_out=left_out)


def section(title: str, blocks: Iterable[Block], level: int = 2) -> list[Block]:
    """Return a heading and its blocks, or nothing if there is nothing to say."""
    content = list(blocks)
    return [Heading(title, level), *content] if content else []


def printable(text: str) -> str:
    """Spell out the characters that would break a line, steer a terminal or reverse the text around them."""
    if text.isprintable():
        return text
    hidden = ("Cc", "Cf", "Cs", "Cn", "Zl", "Zp")
    return "".join(repr(c)[1:-1] if unicodedata.category(c) in hidden and c not in "\u200c\u200d" else c for c in text)
