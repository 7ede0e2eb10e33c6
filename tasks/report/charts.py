"""The kinds of figure: intervals, opposed bars and a matrix."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from discordant.tasks.report.svg import BLUE, INK, MUTED, ORANGE, Axis, Canvas, shortened, text_width, widest

ROW = 20
PLOT = 420
MOST_ROWS = 50  # beyond this a figure is no longer read; the tables have the rest


@dataclass(frozen=True)
class Estimate:
    label: str
    value: float
    low: float | None
    high: float | None
    colour: str
    note: str = ""


def interval_chart(
    title: str,
    subtitle: str,
    rows: Sequence[Estimate],
    tick: Callable[[float], str],
    legend: Sequence[tuple[str, str]] = (),
    reference: float | None = None,
) -> str:
    """A forest plot, with a dashed line at `reference`."""
    labels = [shortened(row.label) for row in rows]
    left, top = 26 + widest(labels), Canvas.TOP
    bottom = top + ROW * len(rows)
    marks = [mark for row in rows for mark in (row.low, row.value, row.high) if mark is not None]
    axis = Axis.around(marks + ([] if reference is None else [reference]), left, left + PLOT)
    canvas = Canvas(axis.end + 32 + widest(row.note for row in rows), bottom + 32 + 22 * bool(legend), title, subtitle)
    canvas.x_grid(axis, top, bottom, tick)
    if reference is not None:
        canvas.line([(axis(reference), top), (axis(reference), bottom)], INK, dashed=True)
    for number, (row, label) in enumerate(zip(rows, labels, strict=True)):
        y = top + ROW * (number + 0.5)
        canvas.text(left - 10, y, label, "end")
        if row.low is not None and row.high is not None:
            canvas.line([(axis(row.low), y), (axis(row.high), y)], row.colour, 2)
        canvas.dot(axis(row.value), y, row.colour)
        canvas.text(axis.end + 12, y, row.note, colour=MUTED)
    canvas.legend(16, bottom + 38, [entry for entry in legend if any(row.colour == entry[0] for row in rows)])
    return canvas.svg()


def opposed_bars(title: str, subtitle: str, rows: Sequence[tuple[str, int, int]], sides: tuple[str, str]) -> str:
    """For each label, a count to the left and a count to the right."""
    labels = [shortened(label) for label, _, _ in rows]
    room = 8 + widest(f"{count:,}" for _, *counts in rows for count in counts)
    left, top = 26 + widest(labels), Canvas.TOP + 16
    most_left, most_right = max(1, *(row[1] for row in rows)), max(1, *(row[2] for row in rows))
    axis = Axis(-most_left, most_right, left + room, left + room + PLOT)
    canvas = Canvas(axis.end + room + 24, top + ROW * len(rows) + 14, title, subtitle)
    zero = axis(0)
    canvas.text(zero - 6, top - 10, sides[0], "end", ORANGE, bold=True)
    canvas.text(zero + 6, top - 10, sides[1], "start", BLUE, bold=True)
    for number, (label, (_, lost, gained)) in enumerate(zip(labels, rows, strict=True)):
        y = top + ROW * (number + 0.5)
        canvas.text(left - 10, y, label, "end")
        canvas.box(axis(-lost), y - 7, zero - axis(-lost), 14, ORANGE)
        canvas.box(zero, y - 7, axis(gained) - zero, 14, BLUE)
        canvas.text(axis(-lost) - 5, y, f"{lost:,}", "end", MUTED, 11)
        canvas.text(axis(gained) + 5, y, f"{gained:,}", "start", MUTED, 11)
    canvas.line([(zero, top), (zero, top + ROW * len(rows))], INK)
    return canvas.svg()


@dataclass(frozen=True)
class Cell:
    colour: str
    strength: float = 1
    text: str = ""


def matrix_chart(
    title: str,
    subtitle: str,
    names: Sequence[str],
    cell: Callable[[int, int], Cell | None],
    legend: Sequence[tuple[str, str]] = (),
) -> str:
    """A square of `names` against `names`. Cells show their text while there is room for it."""
    labels, roomy = [shortened(name) for name in names], len(names) <= 20
    cells = {(row, column): cell(row, column) for row in range(len(names)) for column in range(len(names))}
    width = max(34, 6 + widest((each.text for each in cells.values() if each), 10)) if roomy else 14
    height, size = (24, 12) if roomy else (14, 10)
    left, top = 26 + widest(labels, size), Canvas.TOP + 10 + 0.85 * widest(labels, size)
    right = max(left + width * (number + 1) + 0.5 * text_width(label, size) for number, label in enumerate(labels))
    bottom = top + height * len(names)
    canvas = Canvas(right + 16, bottom + 16 + 22 * bool(legend), title, subtitle)
    for number, label in enumerate(labels):
        canvas.text(left - 8, top + height * (number + 0.5), label, "end", size=size)
        canvas.text(left + width * (number + 0.5), top - 6, label, size=size, angle=-60)
    for (row, column), each in cells.items():
        if each is not None:
            x, y = left + width * column, top + height * row
            canvas.box(x, y, width - 1, height - 1, each.colour, each.strength)
            if roomy:
                dark = each.colour in (BLUE, ORANGE) and each.strength > 0.7
                canvas.text(x + width / 2, y + height / 2, each.text, "middle", "#ffffff" if dark else INK, 10)
    canvas.legend(16, bottom + 20, legend)
    return canvas.svg()
