"""The figures with two axes: curves, and models as points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from discordant.tasks.report.document import Chart
from discordant.tasks.report.svg import (
    BLUE,
    FARTHEST,
    GREY,
    MUTED,
    Axis,
    Canvas,
    LogAxis,
    shortened,
    text_width,
    widest,
)

Coordinates: TypeAlias = tuple[float, float]

WIDTH, HEIGHT = 520, 340
WIDE_RANGE = 100  # values that span more than this factor get a logarithmic axis, where one is allowed


@dataclass(frozen=True)
class AxisScale:
    title: str
    tick: Callable[[float], str]
    limits: tuple[float, float] | None = None  # by default, those of the values
    may_be_logarithmic: bool = False

    def axis(self, values: Sequence[float], start: float, end: float) -> Axis:
        """Return an axis for the values, from the pixel `start` to `end`."""
        if self.limits:
            return Axis(*self.limits, start, end)
        if self.may_be_logarithmic and 0 < WIDE_RANGE * min(values) < max(values) < FARTHEST:
            return LogAxis(min(values) / 1.3, max(values) * 1.3, start, end)
        return Axis.around(values, start, end)


def _frame(
    title: str, subtitle: str, scales: tuple[AxisScale, AxisScale], points: Sequence[Coordinates]
) -> tuple[Canvas, Axis, Axis]:
    across, up = scales
    y = up.axis([point[1] for point in points], Canvas.TOP + 8 + HEIGHT, Canvas.TOP + 8)
    left = 44 + widest(map(up.tick, y.ticks()), 11)
    x = across.axis([point[0] for point in points], left, left + WIDTH)
    canvas = Canvas(x.end + 32, y.start + 46, title, subtitle)
    canvas.x_grid(x, y.end, y.start, across.tick)
    canvas.y_grid(y, x.start, x.end, up.tick)
    spacing = " (logarithmic)" if isinstance(x, LogAxis) else ""
    canvas.text(left + WIDTH / 2, y.start + 32, shortened(across.title) + spacing, "middle")
    canvas.text(22, y.end + HEIGHT / 2, shortened(up.title), "middle", angle=-90)
    return canvas, x, y


@dataclass(frozen=True)
class Curve:
    label: str
    points: Sequence[Coordinates]
    colour: str


@dataclass(frozen=True)
class Curves(Chart[Curve]):
    scales: tuple[AxisScale, AxisScale]
    guide: Sequence[Coordinates] = ()  # a dashed line, such as that of chance
    dotted: bool = False

    def svg(self) -> str:
        points = [*self.guide, *(point for curve in self.rows for point in curve.points)]
        canvas, x, y = _frame(self.title, self.subtitle, self.scales, points)
        if self.guide:
            canvas.line([(x(across), y(up)) for across, up in self.guide], MUTED, dashed=True)
        for curve in reversed(self.rows):  # the first on top
            placed = [(x(across), y(up)) for across, up in curve.points]
            canvas.line(placed, curve.colour, 1.8)
            if self.dotted:
                for point in placed:
                    canvas.dot(*point, curve.colour, 2.8)
        canvas.add_legend([(curve.colour, shortened(curve.label)) for curve in self.rows])
        canvas.add_note(self.left_out)
        return canvas.svg()


@dataclass(frozen=True)
class Spot:
    label: str
    point: Coordinates
    on_front: bool


@dataclass(frozen=True)
class Scatter(Chart[Spot]):
    """The spots of the front are joined, and named while there is room."""

    scales: tuple[AxisScale, AxisScale]

    def svg(self) -> str:
        canvas, x, y = _frame(self.title, self.subtitle, self.scales, [spot.point for spot in self.rows])
        placed = [(spot, x(spot.point[0]), y(spot.point[1])) for spot in self.rows]
        canvas.line(sorted((across, up) for spot, across, up in placed if spot.on_front), BLUE, 1.2)
        for spot, across, up in sorted(placed, key=lambda placed_spot: placed_spot[0].on_front):
            canvas.dot(across, up, BLUE if spot.on_front else GREY, tooltip=spot.label)
        taken: list[tuple[float, float, float]] = []
        for spot, across, up in placed:
            label = shortened(spot.label)
            width = text_width(label, 11)
            start = across + 7 if across + 7 + width < canvas.width else across - 7 - width
            crowded = any(start < end and begin < start + width and abs(up - line) < 13 for begin, end, line in taken)
            if spot.on_front and not crowded:
                taken.append((start, start + width, up))
                anchor = "start" if start > across else "end"
                canvas.text(across + (7 if anchor == "start" else -7), up - 9, label, anchor, size=11)
        canvas.add_legend(self.legend)
        return canvas.svg()
