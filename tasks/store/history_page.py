"""`history.md`: what the stored nights say together. It is made from the store alone, and can be made again."""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

from discordant.configs.errors import counted, listed
from discordant.configs.nightly import PREVIOUS
from discordant.tasks.report.document import Block, Bullets, Document, Figure, Grid, Paragraph, section
from discordant.tasks.report.phrases import UNDEFINED, Units, capital, joined
from discordant.tasks.report.svg import BLUE, GREY, ORANGE
from discordant.tasks.report.timeline import Mark, timeline_chart
from discordant.tasks.store.history import (
    CLEARED,
    WORSE,
    Regression,
    Summary,
    candidates_seen,
    read_history,
    regressions,
    stretches,
)
from discordant.tasks.store.series import HISTORY_FILE, MARK, NightReplacedError, Store

TABLE_NIGHTS, CHART_NIGHTS, MOST_MODELS, MOST_METRICS, MOST_REGRESSIONS = 100, 366, 12, 4, 20
MODELS_PER_TABLE = 4
COLOURS = dict.fromkeys(WORSE, ORANGE) | {"inconclusive": GREY}
LEGEND = [(ORANGE, "worse than its baseline that night"), (GREY, "inconclusive")]

Metric = Mapping[str, Any]


def write_history(store: Store) -> None:
    """It is written again if a night has changed meanwhile, so a slower run never leaves an older page."""
    written = None
    while (versions := store.backend.versions()) != written:
        with suppress(NightReplacedError):
            document = history_page(store.name, *read_history(store))
            files = {f"figures/{each.name}.svg": f"{each.svg}<!-- {MARK} -->\n".encode() for each in document.figures}
            store.put_files(files | {HISTORY_FILE: document.markdown().encode()})
            written = versions


def history_page(name: str, nights: Sequence[Summary], damaged: Sequence[dt.date]) -> Document:
    outdated = [night.date for night in nights if night.outdated]
    warnings = [
        f"Damaged in the store, and left out: {listed(damaged)}. Run those nights again." if damaged else "",
        f"The stored baselines of {listed(outdated)} have changed since. A backfill brings those nights up to date."
        if outdated
        else "",
    ]
    title, warnings = f"{name}: history", list(filter(None, warnings))
    if not nights:
        return Document(title, [], warnings)
    found = regressions(nights)
    told = [Bullets(["".join(_regression(each, nights)) for each in found[:MOST_REGRESSIONS]])]
    more = [Paragraph(f"These are the latest {MOST_REGRESSIONS} of {len(found):,}.")] * (len(found) > MOST_REGRESSIONS)
    body = [
        *section("Regressions", [*told, *more] if len(found) > 1 else []),
        *section("Over time", _figures(nights)),
        *section("Nights", _verdicts(nights)),
        *section(f"{capital(nights[-1].metrics[0]['title'])} by night", _values(nights)),
    ]
    return Document(title, _opening(nights, found), warnings, body)


def _opening(nights: Sequence[Summary], found: Sequence[Regression]) -> list[Block]:
    latest, current = nights[-1], stretches(nights)[-1]
    ongoing = [each for each in found if not each.ended and each.began in current and each.model in latest.models]
    blocks: list[Block] = []
    for each in ongoing[:3] or found[:1]:
        lead, rest = _regression(each, nights)
        blocks.append(Paragraph(rest, lead))
    if not found:
        unsure = sum(night.verdict == "inconclusive" for night in nights)
        compared = any(night.baselines for night in nights)
        lead = "No regression has been shown." if compared else "No night has been held against a baseline yet."
        blocks.append(Paragraph(f" The gate was inconclusive on {counted(unsure, 'night')}." if unsure else "", lead))

    seen, on = candidates_seen(nights, latest.test_set)
    sentences = [
        f"The store has {counted(len(nights), 'night')}, from {nights[0].date} to {latest.date}.",
        f"The latest verdict is: {latest.verdict}." if latest.verdict else "",
        f"The test set changed on {current[0].date}, and no regression is traced across that break."
        if len(current) < len(nights)
        else "",
        f"This test set has seen {counted(seen, 'different candidate')} on {counted(on, 'night')}.",
        "Its nights are not fresh evidence, and the best of many candidates looks better on it than it is."
        if seen > 1
        else "",
    ]
    return [*blocks, Paragraph(" ".join(filter(None, sentences)))]


def _regression(found: Regression, nights: Sequence[Summary]) -> tuple[str, str]:
    """A bold start, and the rest."""
    model, began, row = found.model, found.began, found.began.worst[found.model]
    metric = next(metric for metric in began.metrics if metric["name"] == row["metric"])
    units, interval = _units(metric, nights), (row["ci_low"], row["ci_high"])
    where = f" where {row['slice_by']} is {row['slice']}" if row.get("slice_by") else ""
    margin = f"; the margin is {units.amount(row['margin'])}" if "margin" in row else ""
    rest = (
        f" That night its {metric['title']}{where} differed from that of {began.baselines[model]} by "
        f"{units.gap(row['difference'], *interval)}{units.unit} (interval {units.gap_range(*interval)}{margin})."
    )
    if began.baseline == PREVIOUS:
        rest += " Later nights are held against their own previous run, so a pass doesn't mean that it has recovered."
        return f"{model} regressed on {began.date}.", rest

    if found.last_good:
        before, after = (night.points.get((metric["name"], model)) for night in (found.last_good, began))
        rest += f" Its last good night was {found.last_good.date}"
        if before and after and not where:
            rest += f", from which it went from {units.value(before.estimate)} to {units.value(after.estimate)}"
        rest += "."
    if found.doubtful_since:
        rest += f" The gate was inconclusive from {found.doubtful_since.date}, so it may have begun as early as that."
    if found.ended:
        rest += f" It was clear again on {found.ended.date}."
    elif found.last is not began:
        rest += f" It was still worse on {found.last.date}, and hasn't been cleared since."
    if found.last_good or found.doubtful_since:
        return f"{model} regressed on {began.date}.", rest
    return f"{model} was worse than its baseline from its first comparison, on {began.date}.", rest


def _units(metric: Metric, nights: Sequence[Summary]) -> Units:
    widths = sorted(
        point.high - point.low
        for night in nights[-TABLE_NIGHTS:]
        for (name, _), point in night.points.items()
        if name == metric["name"] and point.low is not None and point.high is not None
    )
    return Units(metric["percent"], widths[len(widths) // 2] if widths else None)


def _shown_models(nights: Sequence[Summary]) -> tuple[list[str], list[Block]]:
    """The most recent models, of one night those that were ever worse first; and a note if there are more."""
    troubled = {model for night in nights for model in night.worst}
    recent = (model for night in reversed(nights) for model in sorted(night.models, key=lambda m: m not in troubled))
    models = list(dict.fromkeys(recent))
    note = Paragraph(
        f"These are the {MOST_MODELS} most recent of {len(models):,} models; a query of the store has all."
    )
    return models[:MOST_MODELS], [note] * (len(models) > MOST_MODELS)


def _figures(nights: Sequence[Summary]) -> Iterator[Block]:
    nights = nights[-CHART_NIGHTS:]
    (models, note), parts = _shown_models(nights), stretches(nights)
    for number, metric in enumerate(nights[-1].metrics[:MOST_METRICS], 1):
        panels = {model: marks for model in models if (marks := list(_marks(metric, model, parts)))}
        if not panels:
            continue
        title = f"{capital(metric['title'])} over time" + (
            " (lower is better)" if not metric["higher_is_better"] else ""
        )
        subtitle = "With each night's interval." + (
            " The test set changed at each dashed line." if len(parts) > 1 else ""
        )
        breaks = [part[0].date for part in parts[1:]]
        chart = timeline_chart(title, subtitle, panels, breaks, _units(metric, nights).tick, LEGEND)
        yield Figure(f"history-{number}", title, chart)
    yield from note


def _marks(metric: Metric, model: str, parts: Sequence[Sequence[Summary]]) -> Iterator[Mark]:
    for stretch, part in enumerate(parts):
        for night in part:
            if point := night.points.get((metric["name"], model)):
                colour = COLOURS.get(night.verdicts.get(model, ""), BLUE)
                yield Mark(night.date, point.estimate, point.low, point.high, colour, stretch)


def _verdicts(nights: Sequence[Summary]) -> Iterator[Block]:
    pairs = list(pairwise([None, *nights]))[-TABLE_NIGHTS:]
    rows = [
        [
            str(night.date),
            night.verdict or UNDEFINED,
            night.baseline or UNDEFINED,
            f"{night.samples:,}",
            _notes(before, night),
        ]
        for before, night in reversed(pairs)
        if night
    ]
    yield Grid(["Night", "Verdict", "Baseline", ">Samples", "Notes"], rows)
    if len(nights) > TABLE_NIGHTS:
        yield Paragraph(f"These are the latest {TABLE_NIGHTS} of {len(nights):,} nights.")


def _notes(before: Summary | None, night: Summary) -> str:
    groups: dict[str, list[str]] = {}
    for model, verdict in sorted(night.verdicts.items()):
        if verdict == "ahead" or verdict not in CLEARED:
            groups.setdefault(verdict, []).append(model)
    notes = []
    if before:
        groups["new"] = sorted(night.models.keys() - before.models.keys())
        groups["gone"] = sorted(before.models.keys() - night.models.keys())
        notes += ["TEST SET CHANGED"] * (before.test_set != night.test_set)
        if skipped := (night.date - before.date).days - 1:
            notes.append(f"after {counted(skipped, 'night')} without a run")
    notes += [f"{counted(night.dropped, 'sample')} dropped"] * bool(night.dropped)
    return "; ".join([*notes, *(f"{what}: {joined(models)}" for what, models in groups.items() if models)])


def _values(nights: Sequence[Summary]) -> Iterator[Block]:
    nights = nights[-TABLE_NIGHTS:]
    metric, (models, note) = nights[-1].metrics[0], _shown_models(nights)
    units = _units(metric, nights)

    def cell(night: Summary, model: str) -> str:
        point = night.points.get((metric["name"], model))
        return f"{units.value(point.estimate)} ({units.value_range(point.low, point.high)})" if point else ""

    for start in range(0, len(models), MODELS_PER_TABLE):
        shown, rows = models[start : start + MODELS_PER_TABLE], list[list[str]]()
        for part in reversed(stretches(nights)):
            rows += [["test set changed", *[""] * len(shown)]] * bool(rows)
            rows += [[str(night.date), *(cell(night, model) for model in shown)] for night in reversed(part)]
        yield Grid(["Night", *(f">{model}" for model in shown)], rows)
    yield from note
