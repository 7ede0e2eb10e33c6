"""The history's figures and tables of single nights."""

import datetime as dt
from collections.abc import Iterator, Sequence
from itertools import pairwise

from discordant.configs.words import capital, counted, joined, share
from discordant.tasks.report.document import Block, Grid, Numeric, Paragraph, Top, rows_to_build
from discordant.tasks.report.history.timeline import CHART_NIGHTS, DatedPanel, Mark, Timeline
from discordant.tasks.report.phrases import UNDEFINED, Units
from discordant.tasks.report.svg import BLUE, GREY, INK, ORANGE, shortened
from discordant.tasks.results.history import History, MetricScale, NightSummary
from discordant.tasks.results.night import PENDING

TABLE_NIGHTS, MOST_MODELS, MOST_METRICS = 100, 12, 4
MODELS_PER_TABLE = 4
LONGEST_GAP = 3  # more missing nights than these share a row
COLOURS = {"fail": ORANGE, "behind": ORANGE, "inconclusive": GREY, "pass": BLUE, "ahead": BLUE}
LEGEND = [
    (BLUE, "passed, or ahead"),
    (ORANGE, "worse than its baseline that night"),
    (GREY, "inconclusive on that night alone"),
]
UNREMARKABLE = ("pass", "can't be told apart")


def test_set_changes(nights: Sequence[NightSummary]) -> list[dt.date] | None:
    """Return the nights that have another test set than the one before; None if that is the rule and no event."""
    changes = [night.date for before, night in pairwise(nights) if night.test_set != before.test_set]
    return None if len(changes) > max(1, len(nights) / 2) else changes


def units_of(metric: MetricScale, nights: Sequence[NightSummary]) -> Units:
    """Return the units in which a metric's recent nights are written."""
    points = (point for night in nights[-TABLE_NIGHTS:] for point in night.points if point.metric == metric.name)
    return Units.fitting(metric.percent, ((point.low, point.high) for point in points))


def _breaks(history: History, nights: Sequence[NightSummary]) -> list[dt.date]:
    return [] if history.pool else test_set_changes(nights) or []


def _shown_models(nights: Sequence[NightSummary], top: Top) -> tuple[list[str], list[Block]]:
    """Return the most recent models, of one night those that were ever worse first; and a note if there are more."""
    troubled = {model for night in nights for model, said in night.verdicts.items() if COLOURS.get(said) == ORANGE}
    recent = (model for night in reversed(nights) for model in sorted(night.models, key=lambda m: m not in troubled))
    models, most = list(dict.fromkeys(recent)), rows_to_build(top, 0) or MOST_MODELS
    if len(models) <= most:
        return models, []
    note = f"These are the {most:,} most recent of {len(models):,} models; --top all shows all."
    return models[:most], [Paragraph(note)]


def over_time(history: History, top: Top) -> Iterator[Block]:
    """Yield a figure of the models' nights for each metric."""
    nights = history.nights[-rows_to_build(top, CHART_NIGHTS) :]
    (models, note), breaks = _shown_models(nights, top), _breaks(history, nights)
    colours, legend = COLOURS, LEGEND
    if history.pool:  # a night that would pass alone is no pass of the pool
        colours, legend = COLOURS | {"pass": GREY}, [LEGEND[1], (GREY, "decides nothing alone")]
    for number, metric in enumerate(nights[-1].metrics[: rows_to_build(top, MOST_METRICS)], 1):
        marks: dict[str, list[Mark]] = {model: [] for model in models}
        for night in nights:
            for point in night.points:
                if point.metric == metric.name and point.model in marks:
                    colour = colours.get(night.verdicts.get(point.model, ""), INK)
                    marks[point.model].append(Mark(night.date, point.estimate, point.low, point.high, colour))
        if panels := [DatedPanel(shortened(model), of_model) for model, of_model in marks.items() if of_model]:
            title = f"{capital(metric.title)} over time{'' if metric.higher_is_better else ' (lower is better)'}"
            subtitle = f"With each night's interval.{' The test set changed at each dashed line.' if breaks else ''}"
            tick = units_of(metric, nights).tick
            yield Timeline(f"history-{number}", title, subtitle, panels, tick, breaks, legend=legend)
    yield from note


def nights_table(history: History, top: Top) -> Iterator[Block]:
    """Yield a row for every date, so that a night which was cancelled shows."""
    nights, pending, pool, lost = history.nights, history.pending, history.pool, [*history.lost, *history.forgotten]
    dates = sorted({*(night.date for night in nights), *pending, *history.damaged, *lost})
    most = rows_to_build(top, 0) or TABLE_NIGHTS
    shown, breaks = dates[-most:], _breaks(history, nights)
    recent = nights[-most - 1 :]
    stored = {night.date: (before, night) for before, night in zip([None, *recent], recent, strict=False)}
    pooled = {date: decision.verdict for date, decision in pool.decisions.items()} if pool else {}

    rows: list[dict[str, str]] = []
    for earlier, date in zip([None, *shown], shown, strict=False):
        if earlier:
            rows += _missing(earlier, date)
        cells = {"Night": str(date), "Verdict": "removed" if date in lost else "damaged"}
        cells["All nights so far"] = pooled.get(date, UNDEFINED)
        if date in stored:
            before, night = stored[date]
            cells |= {
                "Verdict": night.verdict or UNDEFINED,
                "Baseline": night.baseline or UNDEFINED,
                "Samples": f"{night.samples:,}",
                "Label coverage": share(night.coverage),
                "Notes": "; ".join(_notes(before, night, date in breaks, pool is not None)),
            }
        elif date in pending:
            verdict = "too few labels" if pending[date].final else PENDING
            cells |= {"Verdict": verdict, "Label coverage": share(pending[date].coverage)}
        rows.append(cells)

    header = ["Night", "Verdict", "Baseline", Numeric("Samples"), "Notes"]
    if pending or any(night.coverage is not None for night in recent):
        header.insert(4, Numeric("Label coverage"))
    if pool:
        header.insert(2, "All nights so far")
    if rows:
        titles = ["That night alone" if pool and title == "Verdict" else title for title in header]
        yield Grid(titles, [[cells.get(title, "") for title in header] for cells in reversed(rows)])
    if len(dates) > most:
        yield Paragraph(f"These are the latest {most:,} of {len(dates):,} nights.")


def _missing(earlier: dt.date, later: dt.date) -> list[dict[str, str]]:
    count = (later - earlier).days - 1
    if count > LONGEST_GAP:
        first, last = earlier + dt.timedelta(1), later - dt.timedelta(1)
        return [{"Night": f"{first} to {last}", "Verdict": "missing", "Notes": counted(count, "night")}]
    return [{"Night": str(earlier + dt.timedelta(day + 1)), "Verdict": "missing"} for day in range(count)]


def _notes(before: NightSummary | None, night: NightSummary, is_break: bool, pooled: bool) -> Iterator[str]:
    if is_break:
        yield "TEST SET CHANGED"
    if before and before.baseline != night.baseline:
        yield "NEW BASELINE"
    for model, version in sorted(night.versions.items()):
        if not before or before.versions.get(model) != version:
            yield f"{'NEW VERSION: ' if before and model in before.models else ''}{model} is {version}"
    if night.dropped:
        yield f"{counted(night.dropped, 'sample')} dropped"
    groups: dict[str, list[str]] = {}
    for model, verdict in sorted(night.verdicts.items()):
        if verdict not in UNREMARKABLE and not (pooled and verdict == "inconclusive"):
            groups.setdefault(verdict, []).append(model)
    if before:
        groups["new"] = sorted(night.models.keys() - before.models.keys())
        groups["gone"] = sorted(before.models.keys() - night.models.keys())
    yield from (f"{what}: {joined(models)}" for what, models in groups.items() if models)


def values_tables(history: History, top: Top) -> Iterator[Block]:
    """Yield the first metric by night and model, a few models to a table."""
    nights = history.nights[-(rows_to_build(top, 0) or TABLE_NIGHTS) :]
    metric, (models, note), breaks = nights[-1].metrics[0], _shown_models(nights, top), _breaks(history, nights)
    units = units_of(metric, nights)

    def cell(night: NightSummary, model: str) -> str:
        point = night.point(metric.name, model) if model in night.models else None
        return f"{units.value(point.estimate)} ({units.value_range(point.low, point.high)})" if point else ""

    for start in range(0, len(models), MODELS_PER_TABLE):
        shown, rows = models[start : start + MODELS_PER_TABLE], []
        for night in reversed(nights):
            if any(cells := [cell(night, model) for model in shown]):
                rows.append([str(night.date), *cells])
            if night.date in breaks:
                rows.append(["test set changed", *[""] * len(shown)])
        yield Grid(["Night", *map(Numeric, shown)], rows)
    yield from note
