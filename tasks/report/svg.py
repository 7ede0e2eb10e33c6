"""A canvas for the figures. Writing SVG directly is quick, and leaves every script's glyphs to the viewer's fonts."""

import html
import math
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from discordant.tasks.report.document import printable

PAPER, INK, MUTED, GRID, PALE = "#ffffff", "#1f2328", "#656d76", "#e2e5e9", "#eceef1"
# Blue is good, orange is bad and grey is not shown to be either. They are told apart in every common colour blindness.
BLUE, ORANGE, GREY = "#1f6fb5", "#d9661f", "#8b949e"
GREEN, PINK, GOLD, PURPLE, BROWN = "#1a8a6a", "#b85c99", "#b58900", "#8250df", "#8c6248"  # these pass no judgement
SERIES = (INK, GREEN, PINK, GOLD, PURPLE, BROWN)
# Each colour by its name on a page, and what it becomes on a dark one.
PALETTE = {
    "paper": (PAPER, "#14181d"),
    "ink": (INK, "#e6e9ed"),
    "muted": (MUTED, "#a2abb6"),
    "grid": (GRID, "#30363d"),
    "pale": (PALE, "#262c34"),
    "blue": (BLUE, "#6cb2f0"),
    "orange": (ORANGE, "#f0924f"),
    "grey": (GREY, "#7d8590"),
}
FONT_SIZE = 12
PHONE = 366  # the width of a narrow figure
LONGEST_LABEL = 44
NEAREST, FARTHEST = 1e-315, 5e307  # between which an axis's own arithmetic neither underflows nor overflows


def shortened(label: str, most: int = LONGEST_LABEL) -> str:
    """Cut in the middle, since names of one family differ at either end."""
    label, half = printable(label), most // 2
    return label if len(label) <= most else f"{label[: half - 1]}…{label[-half:]}"


def text_width(text: str, size: float = FONT_SIZE) -> float:
    """Return a generous guess at a text's width, since the font is the viewer's."""
    return size * sum(
        1.0 if unicodedata.east_asian_width(c) in "WF" or c in "MWmw@%" else 0.72 if c.isupper() else 0.6 for c in text
    )


def widest(texts: Iterable[str], size: float = FONT_SIZE) -> float:
    """Return the width of the widest text."""
    return max((text_width(text, size) for text in texts), default=0)


@dataclass(frozen=True)
class Axis:
    """Maps values onto pixels from `start` to `end`, with round ticks."""

    low: float
    high: float
    start: float
    end: float

    @classmethod
    def around(cls, values: Iterable[float], start: float, end: float) -> "Axis":
        """Return an axis that holds the values with a little room, from the pixel `start` to `end`."""
        finite = [value for value in values if math.isfinite(value)] or [0.0]
        low, high = (min(max(end, -FARTHEST), FARTHEST) for end in (min(finite), max(finite)))
        spread = high - low if high - low > 1e-9 * abs(high) else 0  # rounding errors are no spread
        room = max(0.05 * (spread or abs(high) or 1), NEAREST)
        # A share's axis stays within 0 and 100%.
        return cls(
            max(low - room, 0 if low > 0 else -math.inf), min(high + room, 1 if high <= 1 else math.inf), start, end
        )

    def __call__(self, value: float) -> float:
        value = min(max(value, self.low), self.high)  # an endless interval ends at the edge
        return self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start)

    def ticks(self) -> list[float]:
        """Return round values to mark."""
        rough = (self.high - self.low) / 7
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
        return [number * step for number in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]


class LogAxis(Axis):
    def __call__(self, value: float) -> float:
        return Axis(math.log(self.low), math.log(self.high), self.start, self.end)(math.log(value))

    def ticks(self) -> list[float]:
        powers = range(math.ceil(math.log10(self.low)), math.floor(math.log10(self.high)) + 1)
        return [10.0**power for power in powers[:: 1 + len(powers) // 8]]


class Canvas:
    """Content starts at `Canvas.TOP`, below the title and subtitle."""

    TOP = 62

    def __init__(self, width: float, height: float, title: str, subtitle: str) -> None:
        self.width, self.height = max(width, PHONE), height
        self._title, self._parts, self._dot_colours = title, list[str](), set[str]()
        titles, subtitles = self._lines(title, 15), self._lines(subtitle, FONT_SIZE)
        self._top = -17 * max(len(titles) + len(subtitles) - 2, 0)  # further lines grow upwards
        for number, line in enumerate(titles):
            self.text(16, self._top + 24 + 17 * number, line, size=15, bold=True)
        for number, line in enumerate(subtitles, len(titles)):
            self.text(16, self._top + 26 + 17 * number, line, colour=MUTED)

    def _lines(self, text: str, size: float) -> list[str]:
        text = printable(text)
        return textwrap.wrap(text, int(len(text) * (self.width - 16) / text_width(text, size))) if text else []

    def text(
        self,
        x: float,
        y: float,
        text: str,
        anchor: str = "start",
        colour: str = INK,
        size: float = FONT_SIZE,
        bold: bool = False,
        angle: float = 0,
    ) -> None:
        """Draw one line of text. `y` is the middle of the line."""
        if not text:
            return
        style = f'text-anchor="{anchor}" fill="{colour}" font-size="{size:g}"' + (' font-weight="bold"' if bold else "")
        place = f'transform="translate({x:.1f} {y:.1f}) rotate({angle:g})" y="{0.35 * size:.1f}"'
        self._parts.append(f"<text {place} {style}>{html.escape(printable(text), quote=False)}</text>")

    def line(self, points: Sequence[tuple[float, float]], colour: str, width: float = 1, dashed: bool = False) -> None:
        """Draw a line through the points."""
        dashes = ' stroke-dasharray="4 3"' if dashed else ""
        self._parts.append(
            f'<polyline points="{_points(points)}" fill="none" stroke="{colour}" stroke-width="{width:g}"{dashes}/>'
        )

    def area(self, points: Sequence[tuple[float, float]], colour: str, opacity: float = 0.15) -> None:
        """Fill the polygon of the points."""
        self._parts.append(f'<polygon points="{_points(points)}" fill="{colour}" fill-opacity="{opacity:g}"/>')

    def box(self, x: float, y: float, width: float, height: float, colour: str, opacity: float = 1) -> None:
        """Fill a rectangle."""
        faded = f' fill-opacity="{opacity:.2f}"' if opacity < 1 else ""
        self._parts.append(
            f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}"{faded}/>'
        )

    def dot(self, x: float, y: float, colour: str, radius: float = 3.5, tooltip: str = "") -> None:
        """Draw a dot."""
        self._dot_colours.add(colour)
        end = f"><title>{html.escape(printable(tooltip))}</title></circle>" if tooltip else "/>"
        self._parts.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius:g}" fill="{colour}"{end}')

    def x_grid(self, axis: Axis, top: float, bottom: float, label: Callable[[float], str]) -> None:
        """Draw a vertical line and a label at each tick."""
        ticks = axis.ticks()
        crowding = len(ticks) * (8 + widest(map(label, ticks), 11)) / (axis.end - axis.start)
        for tick in ticks[:: math.ceil(crowding) or 1]:
            self.line([(axis(tick), top), (axis(tick), bottom)], GRID)
            self.text(axis(tick), bottom + 12, label(tick), "middle", MUTED, 11)

    def y_grid(self, axis: Axis, left: float, right: float, label: Callable[[float], str]) -> None:
        """Draw a horizontal line and a label at each tick."""
        for tick in axis.ticks():
            self.line([(left, axis(tick)), (right, axis(tick))], GRID)
            self.text(left - 6, axis(tick), label(tick), "end", MUTED, 11)

    def add_room(self, width: float, height: float) -> float:
        """Make room at the bottom, and return where it starts."""
        self.width, self.height = max(self.width, width + 16), self.height + height
        return self.height - height

    def _add_legend(self, entries: Sequence[tuple[str, str]]) -> None:
        """Add colours and their meanings at the bottom, in as many rows as they need."""
        x, y = self.width, 0.0
        for colour, meaning in entries:
            width = 30 + text_width(meaning, 11)
            if x + width > self.width:
                x, y = 16, self.add_room(width, 22) + 8
            self.box(x, y - 5, 10, 10, colour)
            self.text(x + 15, y, meaning, size=11)
            x += width

    def svg(self, legend: Sequence[tuple[str, str]], note: str) -> str:
        """Add the legend and a note in small text, and return the whole SVG file."""
        # Where there are dots, only their colours need explaining.
        self._add_legend([entry for entry in legend if entry[0] in self._dot_colours or not self._dot_colours])
        for line in self._lines(note, 11):
            self.text(16, self.add_room(0, 18) + 6, line, colour=MUTED, size=11)
        width, height = math.ceil(self.width), math.ceil(self.height - self._top)
        head = (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 {self._top} {width} {height}" role="img" font-family="Helvetica, Arial, sans-serif">\n'
            f"<title>{html.escape(printable(self._title))}</title>\n"
            f'<rect y="{self._top}" width="{width}" height="{height}" fill="{PAPER}"/>'
        )
        return "\n".join([head, *self._parts, "</svg>\n"])


def _points(points: Sequence[tuple[float, float]]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
