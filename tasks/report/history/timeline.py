"""The figures over dates, with a panel for each model or check."""

import datetime as dt
from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import ClassVar

from discordant.tasks.report.document import Figure
from discordant.tasks.report.svg import GRID, INK, MUTED, PHONE, Axis, Canvas, widest

PLOT_WIDTH, PANEL_GAP = 680, 32
CHART_NIGHTS = 366


@dataclass(frozen=True)
class Mark:
    date: dt.date
    value: float
    low: float | None  # None where there is no interval, as while a pool's nights are too few
    high: float | None
    colour: str


@dataclass(frozen=True)
class DatedPanel:
    name: str
    marks: Sequence[Mark]
    limit: float = 0  # of a check
    decided: dt.date | None = None


@dataclass(frozen=True)
class _Panels(Figure[DatedPanel]):
    tick: Callable[[float], str]
    height: ClassVar[int]  # of a panel

    def _values(self, panel: DatedPanel) -> list[float]:
        """Return the values that a panel's vertical axis must hold."""
        raise NotImplementedError

    def _plot(self, canvas: Canvas, panel: DatedPanel, x: Axis, y: Axis, days: range, narrow: bool) -> None:
        raise NotImplementedError

    def draw(self, narrow: bool) -> Canvas:
        dates = [mark.date.toordinal() for panel in self.rows for mark in panel.marks]
        bottoms = [Canvas.TOP + (self.height + PANEL_GAP) * (number + 1) - 8 for number in range(len(self.rows))]
        axes = [
            Axis.around(self._values(panel), bottom, bottom - self.height)
            for panel, bottom in zip(self.rows, bottoms, strict=True)
        ]
        left = 26 + widest((self.tick(tick) for y in axes for tick in y.ticks()), 11)
        x = Axis(min(dates) - 0.5, max(dates) + 0.5, left, PHONE - 40 if narrow else left + PLOT_WIDTH)
        canvas = Canvas(x.end + 40, bottoms[-1] + 32, self.title, self.subtitle)
        days = _date_ticks(min(dates), max(dates), narrow)
        for panel, y in zip(self.rows, axes, strict=True):
            canvas.text(left, y.end - 11, panel.name, bold=True)
            canvas.y_grid(y, x.start, x.end, self.tick)
            self._plot(canvas, panel, x, y, days, narrow)
        for day in days:
            canvas.text(x(day), bottoms[-1] + 14, str(dt.date.fromordinal(day)), "middle", MUTED, 11)
        return canvas


@dataclass(frozen=True)
class Timeline(_Panels):
    """Each night's value with its interval. All panels have the same axes."""

    breaks: Sequence[dt.date]  # a dashed line stands before each, and no line joins the marks across it
    height = 110

    def _values(self, panel: DatedPanel) -> list[float]:
        marks = (mark for other in self.rows for mark in other.marks)
        return [value for mark in marks for value in (mark.low, mark.value, mark.high) if value is not None]

    def _plot(self, canvas: Canvas, panel: DatedPanel, x: Axis, y: Axis, days: range, narrow: bool) -> None:
        for day in days:
            canvas.line([(x(day), y.start), (x(day), y.end)], GRID)
        for edge in (date.toordinal() - 0.5 for date in self.breaks):
            if x.low < edge < x.high:
                canvas.line([(x(edge), y.start), (x(edge), y.end)], INK, dashed=True)
        for _, joined in groupby(panel.marks, key=lambda mark: bisect(self.breaks, mark.date)):
            canvas.line([(x(mark.date.toordinal()), y(mark.value)) for mark in joined], MUTED, 0.75)
        crowded = x.high - x.low > (31 if narrow else 91)
        for mark in panel.marks:
            across = x(mark.date.toordinal())
            if mark.low is not None and mark.high is not None:
                canvas.box(across - 1, y(mark.high), 2, y(mark.low) - y(mark.high), mark.colour, 0.45)
            canvas.dot(across, y(mark.value), mark.colour, 1.8 if crowded else 3.2)


class Closing(_Panels):
    """An interval that narrows night by night, and the limit that it must clear."""

    height = 170

    def _values(self, panel: DatedPanel) -> list[float]:
        # The first nights' intervals may run off the axis, or they would flatten all the later ones.
        intervals = [(mark.low, mark.high) for mark in panel.marks[len(panel.marks) // 8 :]]
        limits = [limit or 0 for interval in intervals if None not in interval for limit in interval]
        return [0, panel.limit, *(mark.value for mark in panel.marks), *limits]

    def _plot(self, canvas: Canvas, panel: DatedPanel, x: Axis, y: Axis, days: range, narrow: bool) -> None:
        marks, colour = panel.marks, panel.marks[-1].colour
        shifts = (-0.1, 0.1) if len(marks) == 1 else (0.0,)
        placed = [(x(mark.date.toordinal() + shift), mark) for mark in marks for shift in shifts]
        upper = [(across, y(y.high if mark.high is None else mark.high)) for across, mark in placed]
        lower = [(across, y(y.low if mark.low is None else mark.low)) for across, mark in placed]
        canvas.area([*upper, *reversed(lower)], colour)
        values = [(x(mark.date.toordinal()), y(mark.value)) for mark in marks]
        canvas.line(values, colour, 1.5)
        canvas.dot(*values[-1], colour)
        canvas.line([(x.start, y(panel.limit)), (x.end, y(panel.limit))], INK, 1.5)
        canvas.text(x.end + 6, y(panel.limit), "limit", colour=INK, size=11)
        if panel.decided and panel.decided >= marks[0].date:
            across = x(panel.decided.toordinal())
            canvas.line([(across, y.start), (across, y.end)], INK, dashed=True)
            canvas.text(across - 5, y.end + 10, "decided", "end", size=11)


def _date_ticks(first: int, last: int, narrow: bool) -> range:
    """Return at most 8 days to write out, or 3 on a phone: whole weeks apart, where a week has no room for more."""
    span = last - first
    step = 7 * (span // 49 + 1) if span >= 15 else 1 if span < 8 else 2
    days = range(first, last + 1, step)
    return days[:: (len(days) + 2) // 3] if narrow else days
