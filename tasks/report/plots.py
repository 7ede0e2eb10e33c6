"""The figures with two axes: curves, and models as points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from discordant.tasks.report.document import Figure, RowT
from discordant.tasks.report.svg import (
    FARTHEST,
    GREY,
    MUTED,
    PHONE,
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


@dataclass(frozen=True)
class _Plot(Figure[RowT]):
    scales: tuple[AxisScale, AxisScale]

    def _frame(self, points: Sequence[Coordinates], narrow: bool) -> tuple[Canvas, Axis, Axis]:
        across, up = self.scales
        y = up.axis([point[1] for point in points], Canvas.TOP + 8 + HEIGHT, Canvas.TOP + 8)
        left = 44 + widest(map(up.tick, y.ticks()), 11)
        x = across.axis([point[0] for point in points], left, PHONE - 24 if narrow else left + WIDTH)
        canvas = Canvas(x.end + 24, y.start + 46, self.title, self.subtitle)
        canvas.x_grid(x, y.end, y.start, across.tick)
        canvas.y_grid(y, x.start, x.end, up.tick)
        spacing = " (logarithmic)" if isinstance(x, LogAxis) else ""
        canvas.text((left + x.end) / 2, y.start + 32, shortened(across.title) + spacing, "middle")
        canvas.text(22, y.end + HEIGHT / 2, shortened(up.title), "middle", angle=-90)
        return canvas, x, y


@dataclass(frozen=True)
class Curve:
    label: str
    points: Sequence[Coordinates]
    colour: str


@dataclass(frozen=True)
class Curves(_Plot[Curve]):
    guide: Sequence[Coordinates] = ()  # a dashed line, such as that of chance
    dotted: bool = False

    def draw(self, narrow: bool) -> Canvas:
        points = [*self.guide, *(point for curve in self.rows for point in curve.points)]
        canvas, x, y = self._frame(points, narrow)
        if self.guide:
            canvas.line([(x(across), y(up)) for across, up in self.guide], MUTED, dashed=True)
        for curve in reversed(self.rows):  # the first on top
            placed = [(x(across), y(up)) for across, up in curve.points]
            canvas.line(placed, curve.colour, 1.8)
            if self.dotted:
                for point in placed:
                    canvas.dot(*point, curve.colour, 2.8)
        return canvas


@dataclass(frozen=True)
class Spot:
    label: str
    point: Coordinates
    on_front: bool
    colour: str


class Scatter(_Plot[Spot]):
    """The spots of the front are joined. Those and the coloured ones are named, in order, where there is room."""

    def draw(self, narrow: bool) -> Canvas:
        canvas, x, y = self._frame([spot.point for spot in self.rows], narrow)
        placed = [(spot, x(spot.point[0]), y(spot.point[1])) for spot in self.rows]
        canvas.line(sorted((across, up) for spot, across, up in placed if spot.on_front), MUTED, dashed=True)
        for spot, across, up in reversed(placed):
            canvas.dot(across, up, spot.colour, tooltip=spot.label)
        taken = [(across - 4, across + 4, up) for _, across, up in placed]
        for spot, across, up in placed:
            if spot.colour == GREY and not spot.on_front:
                continue
            label = shortened(spot.label, 26) if narrow else shortened(spot.label)
            width = text_width(label, 11)
            middle = min(max(across - width / 2, x.start), canvas.width - width)
            for start, line in ((across + 7, up), (across - 7 - width, up), (middle, up - 12), (middle, up + 12)):
                end = start + width
                covers = any(start < right and left < end and abs(line - at) < 11 for left, right, at in taken)
                if x.start <= start and end <= canvas.width and not covers:
                    taken.append((start, end, line))
                    anchor = "start" if start > across else "end" if end < across else "middle"
                    at = {"start": start, "end": end, "middle": start + width / 2}[anchor]
                    canvas.text(at, line, label, anchor, size=11)
                    break
        return canvas
