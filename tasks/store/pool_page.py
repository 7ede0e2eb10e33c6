"""What the pool says, in words and figures: for the history, and for the end of a run."""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from discordant.configs.errors import counted
from discordant.tasks.report.closing import Approach, Band, Closing
from discordant.tasks.report.document import Block, Figure, Grid, Numeric, Paragraph
from discordant.tasks.report.phrases import Units, about, capital, level
from discordant.tasks.report.svg import shortened
from discordant.tasks.store.index import Check, Scale
from discordant.tasks.store.pool import Candidate, Pool, PooledCheck

MOST_CANDIDATES, MOST_PANELS, CHART_NIGHTS = 5, 8, 366


@dataclass(frozen=True)
class Decision:
    model: str
    verdict: str
    date: dt.date
    summary: str


def decisions(pool: Pool, metrics: Sequence[Scale]) -> list[Decision]:
    decided = [each for each in pool.candidates() if each.verdict != "inconclusive"]
    return [Decision(each.model, each.verdict, each.since, str(pool_verdict(each, metrics))) for each in decided]


def where(check: Check) -> str:
    return f" where {check.slice_by} is {check.slice}" if check.slice_by else ""


def pool_verdicts(pool: Pool, metrics: Sequence[Scale], date: dt.date = dt.date.max) -> list[Paragraph]:
    candidates = pool.candidates(date)
    if not candidates:
        return [Paragraph(" No night counts for the pool so far.", "Not decided yet.")]
    return [pool_verdict(candidate, metrics) for candidate in candidates[:MOST_CANDIDATES]]


def pool_verdict(candidate: Candidate, metrics: Sequence[Scale]) -> Paragraph:
    row = _telling(candidate)
    check, standing, metric = row.check, row.standing, _scale(row.check, metrics)
    units = Units.fitting(metric.percent, [row.interval])
    samples = max(each.check.samples for each in candidate.checks)
    start = f" Over {counted(row.nights, 'night')} and {counted(samples, 'sample')}, "
    subject = f"{check.baseline} in {metric.title}{where(check)}"
    limit = units.amount(check.margin or 0)

    def size(gain: float) -> str:
        return units.size(gain, standing.high - standing.low, unlike=check.margin or 0) + units.unit

    sure = f" That holds with {level((1 + check.confidence_level) / 2)} confidence, however often one looks."
    if standing.kept:
        side = "worse" if check.gain < 0 else "better"
        sure += f" That limit is from earlier nights; with the later ones, the gap is {size(check.gain)} {side}."
    if candidate.verdict == "pass":
        claim = f"at most {size(standing.low)} worse" if standing.low < 0 else f"at least {size(standing.low)} better"
        rest = f" All {len(candidate.checks)} checks pass; this is the closest." if len(candidate.checks) > 1 else ""
        text = f"{start}{check.model} is {claim} than {subject}; the margin is {limit}.{sure}{rest}"
        return Paragraph(text, f"Pass, decided on {candidate.since}.")
    if candidate.verdict == "fail":
        text = f"{start}{check.model} is at least {size(standing.high)} worse than {subject}; the margin is {limit}."
        return Paragraph(text + sure, f"Fail, decided on {candidate.since}.")

    if check.errors() is None:
        return Paragraph(f"{start}{metric.title}{where(check)} is undefined for {check.model}.", "Not decided yet.")
    reach = "any amount" if _is_boundless(row, metric) else f"up to {size(standing.low)}"
    text = f"{start}{check.model} could be {reach} worse than {subject}; the margin is {limit}."
    if candidate.before:
        text += f" An earlier {candidate.before} no longer holds since {candidate.since}."
    if check.too_few:
        text += " The two have differed too seldom to say much."
    if _is_boundless(row, metric):
        return Paragraph(text, "Not decided yet.")
    if not (needed := candidate.nights_needed):
        return Paragraph(f"{text} It is so close to the margin that more nights may not settle it.", "Not decided yet.")
    end = "fail" if check.gain < -(check.margin or 0) else "pass"
    text += f" The gate will then {end} if the gap stays as it is, which is a rough guess."
    if check.clusters:
        text += " It takes new clusters to come at the same rate; more nights of the same ones add little."
    return Paragraph(
        text, f"Not decided yet: it needs about {about(needed)} more {'night' if needed == 1 else 'nights'}."
    )


def _is_boundless(row: PooledCheck, metric: Scale) -> bool:
    """Whether the interval is wider than a share can move, as while there is next to no evidence."""
    return metric.percent and max(-row.standing.low, row.standing.high) > 1


def _telling(candidate: Candidate) -> PooledCheck:
    """The check on which the verdict turns."""

    def closeness(row: PooledCheck) -> float:
        return (row.check.gain + (row.check.margin or 0)) / ((row.standing.high - row.standing.low) or 1)

    return min((row for row in candidate.checks if row.standing.verdict == candidate.verdict), key=closeness)


def _scale(check: Check, metrics: Sequence[Scale]) -> Scale:
    unknown = Scale(check.metric, check.metric, percent=False, higher_is_better=check.sign > 0)
    return next((metric for metric in metrics if metric.name == check.metric), unknown)


def pool_blocks(pool: Pool, metrics: Sequence[Scale]) -> Iterator[Block]:
    candidates = pool.candidates()
    latest = [row for candidate in candidates for row in candidate.checks]
    for number, name in enumerate(dict.fromkeys(row.check.metric for row in latest), 1):
        rows = [row for row in latest if row.check.metric == name and row.check.errors()]
        if rows:
            yield _figure(number, pool, rows, candidates, _scale(rows[0].check, metrics))
    if latest:
        interval = f"Limits, each at {level((1 + latest[0].check.confidence_level) / 2)}"
        header = ["Candidate", "Check", *map(Numeric, ["Nights", "Samples", "Difference", interval, "Margin"])]
        yield Grid([*header, "Verdict"], [_cells(row, _scale(row.check, metrics)) for row in latest])


def _cells(row: PooledCheck, metric: Scale) -> list[str]:
    check, units = row.check, Units.fitting(metric.percent, [row.interval])
    numbers = [f"{row.nights:,}", f"{check.samples:,}", units.gap(check.difference, *row.interval)]
    interval = "too wide to say" if _is_boundless(row, metric) else units.gap_range(*row.interval)
    numbers += [interval, units.amount(check.margin or 0)]
    return [check.model, metric.title + where(check), *numbers, row.standing.verdict]


def _figure(
    number: int, pool: Pool, latest: Sequence[PooledCheck], candidates: Sequence[Candidate], metric: Scale
) -> Figure:
    decided = {each.model: each.since for each in candidates if each.verdict != "inconclusive"}
    panels = []
    for check in (row.check for row in latest[:MOST_PANELS]):
        bands = []
        for row in pool.rows:
            if row.check.subject == check.subject:
                low, high = row.interval
                if row.check.difference is not None and low is not None and high is not None:
                    bands.append(Band(row.date, row.check.difference, low, high))
        name = f"{shortened(check.model)} − {shortened(check.baseline)}{shortened(where(check))}"
        panels.append(
            Approach(name, bands[-CHART_NIGHTS:], -check.sign * (check.margin or 0), decided.get(check.model))
        )
    units = Units(metric.percent)
    title = f"{capital(metric.title)} on all nights so far{units.in_unit}"
    subtitle = f"The gate passes once the whole band is {'above' if metric.higher_is_better else 'below'} the margin."
    left_out = f"Shown: {MOST_PANELS} of {len(latest):,} checks." if len(latest) > MOST_PANELS else ""
    return Figure(f"cumulative-{number}", title, Closing(title, subtitle, panels, units.gap_tick, left_out=left_out))
