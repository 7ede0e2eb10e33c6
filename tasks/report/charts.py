"""The figures with a row for each model, slice or class: intervals, opposed bars and a matrix."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from discordant.tasks.report.document import Figure
from discordant.tasks.report.svg import (
    BLUE,
    INK,
    MUTED,
    ORANGE,
    PALE,
    PAPER,
    PHONE,
    Axis,
    Canvas,
    shortened,
    text_width,
    widest,
)

ROW = 20
PLOT = 420
MOST_ROWS = 50  # beyond this a figure is seldom read; the tables have the rest
MOST_IN_MATRIX = 100  # whatever --top says, since its cells grow with the square
ROOMY_MATRIX = 20  # up to which a cell has room for its text


@dataclass(frozen=True)
class Estimate:
    label: str
    value: float
    low: float | None
    high: float | None
    colour: str
    note: str = ""


@dataclass(frozen=True)
class Rule:
    """A vertical line across a chart."""

    value: float
    label: str = ""
    colour: str = INK


class _Rows:
    """The places of a chart's rows. Each label stands before its row or, if there is no room for that, above it."""

    def __init__(
        self, labels: Sequence[str], top: float, right: float, narrow: bool, long_labels: bool = False
    ) -> None:
        self._above, self._top = narrow or long_labels, top
        self._labels = [
            shortened(label, 52 if narrow else 100) if self._above else shortened(label) for label in labels
        ]
        self._height = ROW + 16 * self._above
        self.start = 28 if self._above else 26 + widest(self._labels)
        self.end = max(PHONE - right, PHONE / 2) if narrow else self.start + PLOT + 160 * long_labels
        self.bottom = top + self._height * len(labels)

    def label(self, canvas: Canvas, number: int, bold: bool = False) -> float:
        """Draw a row's label, and return the middle of the row."""
        y, label = self._top + self._height * (number + 1) - ROW / 2, self._labels[number]
        if self._above:
            canvas.box(14, y - 22, 0.85 * text_width(label), 14, PAPER)  # over the lines of the grid
            canvas.text(16, y - 15, label, bold=bold)
        else:
            canvas.text(self.start - 10, y, label, "end", bold=bold)
        return y


@dataclass(frozen=True)
class Intervals(Figure[Estimate]):
    """A forest plot."""

    tick: Callable[[float], str]
    rules: Sequence[Rule] = ()
    totals: Sequence[Estimate] = ()  # below the rows, and never cut
    long_labels: bool = False

    def draw(self, narrow: bool) -> Canvas:
        rows = [*self.rows, *self.totals]
        top = Canvas.TOP + (14 if any(rule.label for rule in self.rules) else 0)
        right = 24 + widest(row.note for row in rows)
        layout = _Rows([row.label for row in rows], top, right, narrow, self.long_labels)
        bottom = layout.bottom
        marks = [mark for row in rows for mark in (row.low, row.value, row.high) if mark is not None]
        axis = Axis.around([*marks, *(rule.value for rule in self.rules)], layout.start, layout.end)
        canvas = Canvas(axis.end + right, bottom + 28, self.title, self.subtitle)
        canvas.x_grid(axis, top, bottom, self.tick)
        middle = sum(rule.value for rule in self.rules) / max(len(self.rules), 1)
        for rule in self.rules:
            canvas.line([(axis(rule.value), top), (axis(rule.value), bottom)], rule.colour, dashed=True)
            # Labels point away from each other, so that those of close rules don't collide.
            ends = rule.value < middle and axis(rule.value) > text_width(rule.label, 11)
            canvas.text(axis(rule.value), top - 8, rule.label, "end" if ends else "start", rule.colour, 11)
        for number, row in enumerate(rows):
            y = layout.label(canvas, number, bold=number >= len(self.rows))
            if row.low is not None and row.high is not None:
                canvas.line([(axis(row.low), y), (axis(row.high), y)], row.colour, 2)
            canvas.dot(axis(row.value), y, row.colour)
            canvas.text(axis.end + 12, y, row.note, colour=MUTED)
        return canvas


@dataclass(frozen=True)
class Change:
    label: str
    broken: int
    fixed: int


@dataclass(frozen=True)
class OpposedBars(Figure[Change]):
    """For each label, the samples broken to the left, and those fixed to the right."""

    def draw(self, narrow: bool) -> Canvas:
        most_broken, most_fixed = max(row.broken for row in self.rows), max(row.fixed for row in self.rows)
        room = 8 + text_width(f"{max(most_broken, most_fixed):,}")
        top = Canvas.TOP + 16
        layout = _Rows([row.label for row in self.rows], top, 2 * room + 24, narrow)
        axis = Axis(-max(most_broken, 1), max(most_fixed, 1), layout.start + room, layout.end + room)
        canvas = Canvas(axis.end + room + 24, layout.bottom + 14, self.title, self.subtitle)
        zero = axis(0)
        canvas.text(zero - 6, top - 10, "broken", "end", ORANGE, bold=True)
        canvas.text(zero + 6, top - 10, "fixed", "start", BLUE, bold=True)
        canvas.line([(zero, top), (zero, layout.bottom)], INK)
        for number, row in enumerate(self.rows):
            y = layout.label(canvas, number)
            canvas.box(axis(-row.broken), y - 7, zero - axis(-row.broken), 14, ORANGE)
            canvas.box(zero, y - 7, axis(row.fixed) - zero, 14, BLUE)
            canvas.text(axis(-row.broken) - 5, y, f"{row.broken:,}", "end", MUTED, 11)
            canvas.text(axis(row.fixed) + 5, y, f"{row.fixed:,}", "start", MUTED, 11)
        return canvas


@dataclass(frozen=True)
class Cell:
    colour: str
    strength: float = 1
    text: str = ""


@dataclass(frozen=True)
class Matrix(Figure[str]):
    """A square of names against names. Cells show their text while there is room for it."""

    cell: Callable[[str, str], Cell | None]  # of a row and a column. Of many names, few are drawn
    scale: Sequence[Cell] = ()  # the steps of a colour scale

    @property
    def cells(self) -> dict[tuple[str, str], Cell]:
        """The cells that aren't empty."""
        return {(a, b): cell for a in self.rows for b in self.rows if (cell := self.cell(a, b))}

    def draw(self, narrow: bool) -> Canvas:
        labels, roomy = [shortened(name) for name in self.rows], len(self.rows) <= ROOMY_MATRIX
        places = {name: place for place, name in enumerate(self.rows)}
        cells = {(places[a], places[b]): cell for (a, b), cell in self.cells.items()}
        width = max(34, 6 + widest((cell.text for cell in cells.values()), 10)) if roomy else 14
        height, size = (24, 12) if roomy else (14, 10)
        left, top = 26 + widest(labels, size), Canvas.TOP + 10 + 0.85 * widest(labels, size)
        right = max(left + width * (number + 1) + 0.5 * text_width(label, size) for number, label in enumerate(labels))
        canvas = Canvas(right + 16, top + height * len(labels) + 12, self.title, self.subtitle)
        for number, label in enumerate(labels):
            canvas.text(left - 8, top + height * (number + 0.5), label, "end", size=size)
            canvas.text(left + width * (number + 0.5), top - 6, label, size=size, angle=-60)
        for (row, column), cell in cells.items():
            _draw_cell(canvas, cell, left + width * column, top + height * row, (width, height), with_text=roomy)
        if self.scale:
            y = canvas.add_room(16 + 36 * len(self.scale), 28)
            for number, step in enumerate(self.scale):
                _draw_cell(canvas, step, 16 + 36 * number, y, (37, 19), with_text=True)
        return canvas


def _draw_cell(canvas: Canvas, cell: Cell, x: float, y: float, size: tuple[float, float], *, with_text: bool) -> None:
    width, height = size
    canvas.box(x, y, width - 1, height - 1, cell.colour, cell.strength)
    if with_text:
        strong = cell.colour != PALE and cell.strength > 0.7
        canvas.text(x + width / 2, y + height / 2, cell.text, "middle", PAPER if strong else INK, 10)
